#include "controller/manager/daemon/role.h"

#include "controller/manager/daemon/agenda.h"

#define TO(role) (1U << DAEMON_##role)

/* DAEMON_DISCOVERING can follow any. */
static const struct {
	enum sm_state state;
	bool watches;
	unsigned successors;
} roles[] = {
	[DAEMON_DISCOVERING] = { SM_DISCOVERING, false, TO(STANDBY) | TO(MASTER) | TO(NOT_ACTIVE) | TO(OBSERVER) },
	[DAEMON_STANDBY] = { SM_STANDBY, false, TO(MASTER) | TO(NOT_ACTIVE) },
	[DAEMON_MASTER] = { SM_MASTER, true, TO(STANDBY) | TO(MASTER) },
	[DAEMON_NOT_ACTIVE] = { SM_NOT_ACTIVE, false, 0 },
	[DAEMON_OBSERVER] = { SM_NOT_ACTIVE, true, 0 },
};

struct role_machine {
	enum daemon_role now;
	struct order order;
};

struct role_machine *role_new(void)
{
	return g_new0(struct role_machine, 1);
}

void role_free(struct role_machine *role)
{
	g_free(role);
}

enum daemon_role role_get(const struct daemon *daemon)
{
	return daemon->role->now;
}

enum sm_state role_state(const struct daemon *daemon)
{
	return roles[role_get(daemon)].state;
}

bool role_watches(const struct daemon *daemon)
{
	return roles[role_get(daemon)].watches;
}

void role_enter(struct daemon *daemon, enum daemon_role next, const char *why)
{
	struct role_machine *role = daemon->role;
	struct self self = responder_self(daemon->responder);

	if (!(roles[role->now].successors >> next & 1))
		next = DAEMON_DISCOVERING;
	if (next != role->now)
		journal_add(daemon->journal, (struct event){ .level = LOG_LEVEL_INFO, .kind = "role", .cause = why },
			    "%s, was %s", daemon_role_name(next), daemon_role_name(role->now));
	role->now = next;
	agenda_want_view(daemon);
	/* An order has decided the state already. */
	if (!role_has_order(daemon))
		self.state = role_state(daemon);
	self.disputes_names = self.has_reviewed = false;
	responder_set_self(daemon->responder, &self);
}

void role_note_order(struct daemon *daemon, struct order order)
{
	daemon->role->order = order;
}

bool role_has_order(const struct daemon *daemon)
{
	return daemon->role->order.control;
}

struct order role_take_order(struct daemon *daemon)
{
	struct order order = daemon->role->order;

	daemon->role->order = (struct order){ 0 };
	return order;
}
