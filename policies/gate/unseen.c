#include "policies/gate/unseen.h"

#include "policies/cabling/silent.h"
#include "policies/gate/rest.h"
#include "policies/partitions.h"
#include "schema/fabric/place.h"

/* Of a host that is put back. Real ones have no more ports, and the spec has fitted their tables before. */
enum { ASSUMED_PORTS = 4, ASSUMED_PKEYS = 512 };

static bool is_in_sight(const struct fabric *fabric, const struct roster_entry *entry)
{
	uint32_t port = fabric_find_place(fabric, entry->place);

	return port != NONE && port_is_endport(fabric, port);
}

static bool was_host_port(const struct fabric *fabric, const struct roster *roster, uint32_t port)
{
	vec_each(entry, &roster->entries)
		if (entry->may_be_up && port_place_equal(entry->cable, port_place(fabric, port)))
			return true;
	return false;
}

static bool port_hides_switch(const struct scope *scope, const struct roster *roster, uint32_t port)
{
	return port_hides_device(scope->fabric, port) && !port_faces_silent_host(scope, port) &&
	       !was_host_port(scope->fabric, roster, port);
}

bool fabric_hides_switch(const struct scope *scope, const struct roster *roster, const uint64_t *among)
{
	fabric_each_port_in(p, scope->fabric, among) if (port_hides_switch(scope, roster, p)) return true;
	return false;
}

bool roster_missed_holders(const struct fabric *fabric, const struct roster *roster, enum gate_mode mode,
			   const uint64_t *among)
{
	bool leaves_hosts = mode == GATE_PAUSED || mode == GATE_DOUBT;

	if (!roster->entries.count)
		return false;
	fabric_each_port_in(p, fabric, among)
	{
		if (!port_hides_device(fabric, p) &&
		    !(leaves_hosts && port_faces_endport(fabric, p) && port_get(fabric, p, PI_STATE) > PORT_INIT))
			continue;
		const struct roster_entry *beside =
			roster_find(roster, (struct port_place){ port_node(fabric, p)->guid, 0 });

		if (!beside || !beside->may_be_up)
			return true;
	}
	return false;
}

bool entry_is_hidden(const struct fabric *fabric, const struct roster_entry *entry, bool hides_switch)
{
	if (!entry->may_be_up || is_in_sight(fabric, entry))
		return false;
	uint32_t cable = fabric_find_place(fabric, entry->cable);

	return cable == NONE ? hides_switch : port_hides_device(fabric, cable);
}

bool entry_may_be_hidden(const struct fabric *fabric, const struct roster *roster, const struct roster_entry *entry,
			 bool hides_switch)
{
	struct roster_entry doubted = *entry;

	doubted.may_be_up |= !roster->complete;
	return entry_is_hidden(fabric, &doubted, hides_switch);
}

bool entry_is_cut_off(const struct fabric *fabric, const struct roster_entry *entry)
{
	return entry->may_be_up && entry->node_type != NODE_SWITCH && entry->cable.node_guid &&
	       !is_in_sight(fabric, entry) && fabric_find_node(fabric, entry->cable.node_guid) == NONE;
}

static void clear_borrowed(void *data)
{
	struct fabric *fabric = data;

	vec_free(&fabric->nodes);
	vec_free(&fabric->ports);
	vec_free(&fabric->stamps);
	idmap_clear(&fabric->node_by_guid);
	idmap_clear(&fabric->port_by_guid);
}

/* A copy that can grow, and borrows every table. */
static struct fabric *borrow(struct arena *arena, const struct fabric *fabric)
{
	struct fabric *copy = arena_adopt(arena, arena_copy(arena, fabric, sizeof *fabric), clear_borrowed);

	vec_unshare(&copy->nodes);
	vec_unshare(&copy->ports);
	vec_unshare(&copy->stamps);
	copy->node_by_guid = idmap_copy(&fabric->node_by_guid);
	copy->port_by_guid = idmap_copy(&fabric->port_by_guid);
	return copy;
}

/* Gives the port, or NONE if the node that is there has no such one. */
static uint32_t provide(struct fabric *fabric, struct port_place place, enum node_type type, const char *description)
{
	if (fabric_find_node(fabric, place.node_guid) == NONE) {
		struct node *node =
			fabric_node(fabric, fabric_add_node(fabric, place.node_guid, type,
							    type == NODE_SWITCH ? MAX_PORT_NUMBER : ASSUMED_PORTS));

		node_set_description(node, description, strlen(description));
		field_set(node->info, NI_PARTITION_CAP, ASSUMED_PKEYS);
	}
	return fabric_find_place(fabric, place);
}

static void give_table(struct fabric *fabric, uint32_t port)
{
	static uint16_t empty[ASSUMED_PKEYS + PKEY_BLOCK_SIZE];
	struct port *holder = fabric_port(fabric, port);

	if (holder->pkeys)
		return;
	holder->pkeys = empty;
	holder->pkey_count = (uint16_t)MIN(port_pkey_capacity(fabric, port), ASSUMED_PKEYS);
}

static void put_back(struct fabric *fabric, const struct roster *roster, const struct roster_entry *entry)
{
	const struct roster_entry *its_switch = roster_find(roster, (struct port_place){ entry->cable.node_guid, 0 });
	uint32_t cable = provide(fabric, entry->cable, NODE_SWITCH, its_switch ? its_switch->name : "");

	if (cable == NONE || !port_on_switch(fabric, cable) || fabric_port(fabric, cable)->peer != NONE)
		return;
	give_table(fabric, port_endport(fabric, cable));
	uint32_t port = provide(fabric, entry->place, entry->node_type, entry->name);

	if (port == NONE || port_on_switch(fabric, port) || fabric_port(fabric, port)->peer != NONE)
		return;
	give_table(fabric, port);
	fabric_set_port_guid(fabric, port, entry->port_guid);
	fabric_link(fabric, cable, port);
}

const struct fabric *fabric_with_unseen(struct arena *arena, const struct gate_inputs *inputs, bool hides_switch,
					bool absent_too)
{
	const struct fabric *fabric = inputs->scope->fabric;
	const struct roster *roster = inputs->memory->roster;
	struct fabric *whole = NULL;

	for (size_t i = inputs->base ? inputs->base->gate->rest->seen : 0; i < roster->entries.count; i++) {
		const struct roster_entry *entry = &roster->entries.items[i];

		if (!entry->cable.node_guid || !entry->cable.port_number || !entry->place.port_number ||
		    (absent_too ? is_in_sight(fabric, entry) : !entry_is_hidden(fabric, entry, hides_switch)))
			continue;
		whole = whole ? whole : borrow(arena, fabric);
		put_back(whole, roster, entry);
	}
	return whole ? whole : fabric;
}

struct scope project_scope(struct arena *arena, const struct gate_inputs *inputs, const struct spec *spec,
			   const struct fabric *fabric, struct roster *roster)
{
	const struct scope *real = inputs->scope;
	struct memory memory = *inputs->memory;
	struct fabric unattached = *fabric;

	if (spec == real->spec && fabric == real->fabric && roster == memory.roster)
		return *real;
	/* No cable leads to a switch that was put back, which is no reason to isolate its hosts. */
	unattached.local_port = NONE;
	memory.roster = roster;
	const struct scope scope = { spec, fabric,
				     identity_resolve(arena, spec, &unattached, &memory, inputs->today, NULL) };

	memcpy(scope.identity->use, real->identity->use, real->fabric->ports.count);
	return scope;
}

struct projection project(struct arena *arena, const struct gate_inputs *inputs, const struct spec *spec,
			  const struct fabric *fabric, struct roster *roster)
{
	const struct gate_base *base = inputs->base;
	g_auto(findings_t) ignored = { 0 };

	/* The base's spec gives the same names, so the one that a change replaces costs no more than its own. */
	if (base && spec != inputs->scope->spec && g_str_equal(spec->digest, base->spec->digest) &&
	    fabric == inputs->scope->fabric && roster == inputs->memory->roster) {
		const struct scope same = { spec, fabric, inputs->scope->identity };
		uint64_t *focus = arena_copy(arena, base->focus, bitset_words(fabric->ports.count) * sizeof *focus);
		const struct declared_keys *declared =
			partitions_declare(arena, &same, inputs->manager, base->declared, focus, &ignored, NULL);

		return (struct projection){ same, declared ? declared->tables : NULL };
	}
	const struct scope scope = project_scope(arena, inputs, spec, fabric, roster);

	if (scope.identity == inputs->scope->identity)
		return (struct projection){ scope, inputs->declared };
	return (struct projection){ scope, partitions_compute(arena, &scope, inputs->manager, &ignored, NULL) };
}

struct projection project_keys(struct arena *arena, const struct gate_inputs *inputs, const struct spec *spec,
			       const struct fabric *fabric)
{
	struct projection projection = project(arena, inputs, spec, fabric, inputs->memory->roster);

	if (!projection.tables)
		projection.tables = partitions_list_keys(arena, &projection.scope, inputs->manager);
	return projection;
}
