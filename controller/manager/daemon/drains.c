#include "controller/manager/daemon/drains.h"

#include "controller/manager/daemon/agenda.h"
#include "controller/manager/daemon/configuration.h"
#include "controller/manager/daemon/model.h"
#include "controller/manager/daemon/port_events.h"
#include "controller/manager/daemon/storage.h"
#include "controller/reconcile/driver/driver.h"
#include "policies/cabling/summary.h"
#include "schema/base/text.h"
#include "schema/fabric/place.h"

struct exclusion *drains_find(const struct daemon *daemon, struct port_place place)
{
	const struct fabric *fabric = model_fabric(daemon);
	uint32_t port = fabric_find_place(fabric, place);
	uint32_t peer = port == NONE ? NONE : fabric_port(fabric, port)->peer;

	vec_each(row, exclusions_list(daemon))
		if (exclusion_is_drain(*row) &&
		    (port_place_equal((*row)->key.place, place) ||
		     (peer != NONE && port_place_equal((*row)->key.place, port_place(fabric, peer)))))
			return *row;
	return NULL;
}

bool drains_cover_work(const struct daemon *daemon, const struct fabric *fabric, uint32_t port)
{
	const uint32_t ends[] = { port, fabric_port(fabric, port)->peer };

	vec_each(hold, &storage_memory(daemon)->holds)
		for (size_t i = 0; hold->cause == HOLD_OPERATOR && i < G_N_ELEMENTS(ends); i++)
			if (hold->node_guid == port_node(fabric, ends[i])->guid &&
			    (!hold->port_number || hold->port_number == fabric_port(fabric, ends[i])->number))
				return true;
	return false;
}

static struct exclusion_key key_of(const struct hold *hold)
{
	return (struct exclusion_key){ { hold->node_guid, hold->port_number },
				       .cause = (enum exclusion_cause)hold->cause };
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
	struct memory memory = *storage_memory(daemon);

	memory.holds.items = holds;
	memory.holds.count = count;
	struct host_count connected = { model_fabric(daemon), model_scope(daemon, arena, &memory).identity->use, 0 };

	fabric_walk(model_fabric(daemon), count_host, &connected);
	return connected.hosts;
}

static bool check_cap(const struct daemon *daemon, enum hold_cause cause, GError **error)
{
	const struct spec *spec = current_spec(daemon);
	unsigned cap = cause == HOLD_HEALTH ? spec->health.max_links : spec->subnet.manager.flapping.max_links;
	unsigned held = 0;

	vec_each(hold, &storage_memory(daemon)->holds)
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
	struct request request = { .inputs = model_plan_inputs(daemon) };
	g_autoptr(plan_t) present = lost ? driver_plan(&request, NULL) : NULL;

	if (!present || lost <= present->after.verdict.unreachable_host_pairs)
		return true;
	lost -= present->after.verdict.unreachable_host_pairs;
	return error_set(error,
			 "that would cut off %s host pair%s that a stuck switch cannot reroute; mend that switch first",
			 text_count(lost).text, text_plural(lost));
}

/* A drain that someone forgot to end is the likeliest reason, so the others are named. */
static bool refuse_cut(const struct daemon *daemon, size_t ports, GError **error)
{
	g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
	g_autoptr(arena_t) arena = arena_new();

	vec_each(hold, &storage_memory(daemon)->holds)
		g_ptr_array_add(names, model_name(daemon, key_of(hold).place));
	const char *others = names->len
				     ? arena_printf(arena, ", with %s already out of service",
						    names_summary(arena, (const char *const *)names->pdata, names->len))
				     : "";

	return error_set(error, "that would cut off %s host port%s%s; if that is meant, add an exception to the file",
			 text_count(ports).text, text_plural(ports), others);
}

static bool permit(const struct daemon *daemon, const struct hold *hold, GError **error)
{
	struct memory memory = *storage_memory(daemon);
	size_t count = memory.holds.count;
	g_autofree struct hold *holds = g_new(struct hold, count + 1);
	struct request request = { .inputs = model_plan_inputs(daemon) };

	if (!check_cap(daemon, hold->cause, error))
		return false;
	for (size_t i = 0; i <= count; i++)
		holds[i] = i < count ? memory.holds.items[i] : *hold;
	size_t before = count_connected(daemon, holds, count);
	size_t after = count_connected(daemon, holds, count + 1);

	if (after < before)
		return refuse_cut(daemon, before - after, error);
	memory.holds.items = holds;
	memory.holds.count++;
	request.inputs.target.memory = &memory;
	g_autoptr(plan_t) trial = driver_plan(&request, error);

	return trial && check_stuck_routes(daemon, trial, error);
}

bool drains_add(struct daemon *daemon, const struct hold *hold, GError **error)
{
	struct exclusion_key key = key_of(hold);
	struct exclusion *existing = drains_find(daemon, key.place);

	if (fabric_find_place(model_fabric(daemon), key.place) == NONE)
		return error_set(error, "it is not in the fabric now");
	/* An operator may take over what a rule has begun, so that it no longer ends by itself. */
	if (existing && (existing->key.cause == BY_OPERATOR || key.cause != BY_OPERATOR))
		return error_set(error, "it is out of service already (%s)", existing->reason);
	if (!permit(daemon, hold, error))
		return false;
	if (existing)
		drains_release(daemon, existing, "an operator's hold replaces it");
	exclusion_impose(daemon, exclusions_get(daemon, key), hold->disabled ? EXCLUDE_DISABLE : EXCLUDE_DRAIN,
			 hold->reason);
	return true;
}

void drains_release(struct daemon *daemon, struct exclusion *row, const char *why)
{
	g_autofree char *name = model_name(daemon, row->key.place);

	journal_add(daemon->journal,
		    (struct event){ .level = LOG_LEVEL_INFO,
				    .kind = "release",
				    .subject = name,
				    .cause = why,
				    .ports = event_ports_of_changed_place(daemon, row->key.place) },
		    "back in service");
	exclusion_lift(daemon, row);
	agenda_want_pass(daemon, "release of %s", name);
}

static bool knows_neighbour(const struct memory *memory, struct port_place place)
{
	vec_each(neighbour, &memory->neighbours)
		if (port_place_equal(neighbour->place, place))
			return true;
	return false;
}

/* Notes the switch as the neighbour of each port that the file cables to it, unless another has been seen there. */
static void locate_switch(const struct scope *scope, uint32_t declared, uint64_t guid, struct memory *memory)
{
	vec_each(link, &scope->spec->topology.links) {
		if (link->ends[0].node != declared && link->ends[1].node != declared)
			continue;
		struct spec_port far = link->ends[link->ends[0].node == declared];
		uint32_t node = scope->identity->found[far.node];

		if (node == NONE)
			continue;
		const struct port_place place = { fabric_node(scope->fabric, node)->guid, far.number };

		if (knows_neighbour(memory, place))
			continue;
		vec_push(&memory->neighbours, (struct neighbour){ place, guid });
		memory->edition++;
	}
}

/* Only the master that has seen a drained switch knows where it was. Any other goes by its name and the file. */
static void locate_absent_switches(struct daemon *daemon)
{
	g_autoptr(arena_t) arena = arena_new();
	struct memory *memory = storage_memory(daemon);
	struct scope scope = { 0 };

	vec_each(hold, &memory->holds) {
		uint32_t declared = spec_find_node(current_spec(daemon), hold->switch_name);

		if (declared == NONE || fabric_find_node(model_fabric(daemon), hold->node_guid) != NONE)
			continue;
		scope = scope.spec ? scope : model_scope(daemon, arena, memory);
		uint32_t replacement = scope.identity->found[declared];

		if (replacement == NONE || !node_is_live(scope.fabric, replacement))
			locate_switch(&scope, declared, hold->node_guid, memory);
	}
}

/* A switch that carries no traffic yet, on a cable that led to this absent one; or 0. */
static uint64_t find_replacement(const struct fabric *fabric, const struct memory *memory, uint64_t guid)
{
	if (fabric_find_node(fabric, guid) != NONE)
		return 0;
	vec_each(neighbour, &memory->neighbours) {
		uint32_t port = neighbour->port_guid == guid ? fabric_find_place(fabric, neighbour->place) : NONE;
		uint32_t peer = port == NONE ? NONE : fabric_port(fabric, port)->peer;

		if (peer != NONE && port_on_switch(fabric, peer) &&
		    !node_is_live(fabric, fabric_port(fabric, peer)->node))
			return port_node(fabric, peer)->guid;
	}
	return 0;
}

/* A new switch must not get routes as soon as its first cable is in, nor the old one's drain stay for ever. */
static void follow_replacements(struct daemon *daemon)
{
	const struct memory *memory = storage_memory(daemon);

	for (size_t h = memory->holds.count; h--;) {
		const struct hold old = memory->holds.items[h];
		struct exclusion_key key = key_of(&old);

		key.place.node_guid =
			old.port_number ? 0 : find_replacement(model_fabric(daemon), memory, old.node_guid);
		if (!key.place.node_guid)
			continue;
		exclusion_lift(daemon, exclusions_find(daemon, key_of(&old)));
		exclusion_impose(daemon, exclusions_get(daemon, key), old.disabled ? EXCLUDE_DISABLE : EXCLUDE_DRAIN,
				 old.reason);
	}
}

void drains_review(struct daemon *daemon)
{
	const struct memory *memory = storage_memory(daemon);

	if (!memory->holds.count)
		return;
	locate_absent_switches(daemon);
	follow_replacements(daemon);
	size_t possible = count_connected(daemon, NULL, 0);

	if (count_connected(daemon, memory->holds.items, memory->holds.count) == possible)
		return;
	/* Take the holds again, the oldest first, and drop each that costs a host. */
	for (size_t kept = 0; kept < memory->holds.count;)
		if (count_connected(daemon, memory->holds.items, kept + 1) == possible)
			kept++;
		else
			drains_release(daemon, exclusions_find(daemon, key_of(&memory->holds.items[kept])),
				       "hosts have no other way");
}
