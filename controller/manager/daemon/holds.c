/* Links and switches that are out of service for a reason that is not in the file. */
#include "controller/manager/daemon/core.h"
#include "schema/base/text.h"

static struct port_place hold_place(const struct hold *hold)
{
	return (struct port_place){ hold->node_guid, hold->port_number };
}

static bool is_at(const struct hold *hold, struct port_place place)
{
	return hold->node_guid == place.node_guid && hold->port_number == place.port_number;
}

struct hold *holds_find(const struct daemon *daemon, struct port_place place)
{
	uint32_t port = fabric_find_place(daemon->fabric, place);
	uint32_t peer = port == NONE ? NONE : fabric_port(daemon->fabric, port)->peer;

	vec_each(hold, &daemon->memory->holds)
		if (is_at(hold, place) || (peer != NONE && is_at(hold, port_place(daemon->fabric, peer))))
			return hold;
	return NULL;
}

struct host_count {
	const struct fabric *fabric;
	const uint8_t *use;
	size_t hosts;
};

static bool count_host(void *context, uint32_t port, uint32_t peer)
{
	struct host_count *count = context;
	const struct port *far = fabric_port(count->fabric, peer);

	if (count->use[port] != USE_NORMAL)
		return false;
	count->hosts += !far->on_switch && !node_is_aggregation(count->fabric, far->node);
	return true;
}

/* How many hosts the manager reaches over links in normal use, with these holds. */
static size_t count_connected(const struct daemon *daemon, struct hold *holds, size_t count)
{
	g_autoptr(arena_t) arena = arena_new();
	struct memory memory = *daemon->memory;

	memory.holds.items = holds;
	memory.holds.count = count;
	struct host_count connected = { daemon->fabric, daemon_scope(daemon, arena, &memory).identity->use, 0 };

	fabric_walk(daemon->fabric, count_host, &connected);
	return connected.hosts;
}

static bool check_cap(const struct daemon *daemon, enum hold_cause cause, GError **error)
{
	const struct spec *spec = daemon->regime.spec;
	unsigned cap = cause == HOLD_HEALTH ? spec->health.max_links : spec->subnet.manager.flapping.max_links;
	unsigned held = 0;

	vec_each(hold, &daemon->memory->holds)
		held += hold->cause == cause;
	if (cause == HOLD_OPERATOR || held < cap)
		return true;
	return error_set(error, "%u link%s out of service for %s already, which is %s.max_links; mend one, or raise it",
			 held, held == 1 ? " is" : "s are", hold_cause_name(cause),
			 cause == HOLD_HEALTH ? "health" : "subnet.manager.flapping");
}

/* A stuck switch goes on sending by a link that is disabled, however many others it has. */
static bool check_stuck_routes(const struct daemon *daemon, const struct plan *trial, GError **error)
{
	uint64_t lost = trial->after.verdict.unreachable_host_pairs;
	struct plan_inputs inputs = reconcile_inputs(daemon);
	g_autoptr(plan_t) present = lost ? plan_build(&inputs, NULL) : NULL;

	if (!present || lost <= present->after.verdict.unreachable_host_pairs)
		return true;
	lost -= present->after.verdict.unreachable_host_pairs;
	return error_set(error,
			 "that would cut off %s host pair%s that a stuck switch cannot reroute; mend that switch first",
			 text_count(lost).text, text_plural(lost));
}

bool holds_permit(struct daemon *daemon, const struct hold *hold, GError **error)
{
	struct memory *memory = daemon->memory;

	if (!check_cap(daemon, hold->cause, error))
		return false;
	size_t before = count_connected(daemon, memory->holds.items, memory->holds.count);

	vec_push(&memory->holds, *hold);
	size_t after = count_connected(daemon, memory->holds.items, memory->holds.count);
	struct plan_inputs inputs = reconcile_inputs(daemon);
	g_autoptr(plan_t) trial = after < before ? NULL : plan_build(&inputs, error);

	memory->holds.count--;
	if (after < before)
		return error_set(error,
				 "that would cut off %s host port%s; if that is meant, add an exception to the file",
				 text_count(before - after).text, text_plural(before - after));
	return trial && check_stuck_routes(daemon, trial, error);
}

void holds_add(struct daemon *daemon, const struct hold *hold)
{
	g_autofree char *name = published_name(daemon, hold_place(hold));

	vec_push(&daemon->memory->holds, *hold);
	struct hold *added = vec_last(&daemon->memory->holds);

	added->since = g_get_real_time() / G_USEC_PER_SEC;
	added->reason[sizeof added->reason - 1] = '\0';
	text_make_inert(added->reason);
	journal_add(daemon->journal,
		    (struct event){ .level = LOG_LEVEL_WARNING,
				    .kind = "hold",
				    .subject = name,
				    .cause = hold_cause_name(hold->cause) },
		    "%s: %s", hold->disabled ? "disabled" : "drained", added->reason);
	daemon_want_pass(daemon, "hold on %s", name);
}

void holds_remove(struct daemon *daemon, struct hold *hold, const char *why)
{
	g_autofree char *name = published_name(daemon, hold_place(hold));
	struct memory *memory = daemon->memory;

	journal_add(daemon->journal,
		    (struct event){ .level = LOG_LEVEL_INFO, .kind = "release", .subject = name, .cause = why },
		    "back in service");
	memmove(hold, hold + 1, (size_t)(vec_last(&memory->holds) - hold) * sizeof *hold);
	memory->holds.count--;
	daemon_want_pass(daemon, "release of %s", name);
}

void holds_review(struct daemon *daemon)
{
	struct memory *memory = daemon->memory;
	size_t count = memory->holds.count;

	if (!count)
		return;
	size_t possible = count_connected(daemon, NULL, 0);

	if (count_connected(daemon, memory->holds.items, count) == possible)
		return;
	/* Take the holds again, the oldest first, and drop each that costs a host. */
	for (size_t kept = 0; kept < memory->holds.count;)
		if (count_connected(daemon, memory->holds.items, kept + 1) == possible)
			kept++;
		else
			holds_remove(daemon, &memory->holds.items[kept], "hosts have no other way");
}

static bool add_hold(struct daemon *daemon, const struct hold *hold, GError **error)
{
	uint32_t port = fabric_find_place(daemon->fabric, hold_place(hold));
	const struct hold *existing = holds_find(daemon, hold_place(hold));

	if (port == NONE)
		return error_set(error, "it is not in the fabric now");
	/* An operator may take over what a rule has begun, so that it no longer ends by itself. */
	if (existing && (existing->cause == HOLD_OPERATOR || hold->cause != HOLD_OPERATOR))
		return error_set(error, "it is out of service already (%s)", existing->reason);
	if (!holds_permit(daemon, hold, error))
		return false;
	if (existing)
		holds_remove(daemon, holds_find(daemon, hold_place(hold)), "an operator's hold replaces it");
	holds_add(daemon, hold);
	return true;
}

static bool remove_hold(struct daemon *daemon, struct port_place place, GError **error)
{
	struct hold *hold = holds_find(daemon, place);

	if (!hold)
		return error_set(error,
				 "the daemon has no hold on it; if the file's `exceptions` name it, edit the file");
	holds_remove(daemon, hold, "operator");
	return true;
}

static bool change_holds(struct daemon *daemon, const struct hold *added, struct port_place place, GError **error)
{
	daemon_take_turn(daemon);
	daemon->work_began = daemon_now(daemon);
	g_autofree char *name = published_name(daemon, place);
	bool done = daemon_require_master(daemon, error) && watch_refresh(daemon, error) &&
		    (added ? add_hold(daemon, added, error) : remove_hold(daemon, place, error)) &&
		    reconcile(daemon, &(struct pass){ 0 }, error);

	if (done && daemon->failures)
		done = error_set(error, "noted, but some Sets failed; the daemon keeps trying, see `fabctl status`");
	if (done && daemon->alarms[ALARM_MEMORY])
		done = error_set(error, "done, but a restart would undo it: %s", daemon->alarms[ALARM_MEMORY]);
	if (!done)
		g_prefix_error(error, "%s: ", name);
	daemon_end_turn(daemon);
	return done;
}

bool daemon_add_hold(struct daemon *daemon, const struct hold *hold, GError **error)
{
	return change_holds(daemon, hold, hold_place(hold), error);
}

bool daemon_remove_hold(struct daemon *daemon, struct port_place place, GError **error)
{
	return change_holds(daemon, NULL, place, error);
}
