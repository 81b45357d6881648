/* Who is master, by the standard's SMInfo protocol. Every change of role goes through here. */
#pragma once

#include "controller/manager/daemon/peers.h"

struct election *election_new(void);
void election_free(struct election *election);

/* Stands again, from a fresh discovery. */
void election_restart(struct daemon *daemon, const char *why);
/* The local port failed: the same, once it is back. */
void election_lose_fabric(struct daemon *daemon, const GError *cause);
bool election_run(struct daemon *daemon, GError **error);
/* Carries out the order that the role has noted. */
void election_obey(struct daemon *daemon);
/* A standby's poll of its master. */
bool election_poll_master(struct daemon *daemon, GError **error);
/* A master's look at the other managers. It may step down. */
bool election_check_rivals(struct daemon *daemon, enum peer_choice choice, GError **error);
/* Whether a lesser master has yet to hand over, so that writing would be a fight. */
bool election_awaits_rival(const struct daemon *daemon);
bool election_require_master(const struct daemon *daemon, GError **error);
