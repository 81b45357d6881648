/* The daemon's role, as a state machine. election.h decides when it changes. */
#pragma once

#include "controller/manager/daemon/parts.h"

/* An SMInfo Set that the responder has accepted. */
struct order {
	enum sm_control control; /* 0 for none */
	uint64_t sender;
};

struct role_machine *role_new(void);
void role_free(struct role_machine *role);

enum daemon_role role_get(const struct daemon *daemon);
enum sm_state role_state(const struct daemon *daemon);
/* Whether it keeps the model up to date. */
bool role_watches(const struct daemon *daemon);
/* Logs the change, and shows it to other managers. A role that cannot follow the present one is reached by election. */
void role_enter(struct daemon *daemon, enum daemon_role next, const char *why);

void role_note_order(struct daemon *daemon, struct order order);
bool role_has_order(const struct daemon *daemon);
struct order role_take_order(struct daemon *daemon);

static inline bool is_master(const struct daemon *daemon)
{
	return role_get(daemon) == DAEMON_MASTER;
}
