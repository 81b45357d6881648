/* What a plan decides that later plans must know. */
#include "controller/reconcile/execute/apply.h"
#include "policies/ports.h"
#include "schema/fabric/place.h"

static bool is_superseded(const struct remembered_lid *entry, const struct plan *plan)
{
	const struct lid_map *lids = plan->target->lids;
	uint32_t port = fabric_find_port(plan->fabric, entry->port_guid);

	if (port != NONE && lids->base[port])
		return true;
	for (unsigned lid = entry->lid; lid < entry->lid + (1U << MIN(entry->lmc, 7)); lid++)
		if (!lid || lid > LID_UNICAST_MAX || lids->owner[lid] != NONE)
			return true;
	return false;
}

static int by_lid(const void *a, const void *b)
{
	return COMPARE(((const struct remembered_lid *)a)->lid, ((const struct remembered_lid *)b)->lid);
}

static void remember_lids(const struct plan *plan, struct memory *memory)
{
	const struct fabric *fabric = plan->fabric;
	const struct lid_map *lids = plan->target->lids;
	size_t absent = 0;

	vec_each(entry, &memory->lids)
		if (!is_superseded(entry, plan))
			memory->lids.items[absent++] = *entry;
	memory->lids.count = absent;
	for (unsigned lid = 1; lid <= lids->top; lid++) {
		uint32_t p = lids->owner[lid];

		if (p == NONE || lids->base[p] != lid)
			continue;
		uint32_t peer = fabric_port(fabric, p)->peer;
		bool on_switch = peer != NONE && port_on_switch(fabric, peer);

		vec_push(&memory->lids,
			 (struct remembered_lid){ .port_guid = fabric_port(fabric, p)->guid,
						  .lid = (uint16_t)lid,
						  .lmc = lids->lmc[p],
						  .switch_port = on_switch ? fabric_port(fabric, peer)->number : 0,
						  .switch_guid = on_switch ? port_node(fabric, peer)->guid : 0 });
	}
	if (absent)
		vec_sort(&memory->lids, by_lid);
}

static bool faces_held_switch(const struct fabric *fabric, const struct memory *memory, const struct port *port)
{
	vec_each(hold, &memory->holds)
		if (!hold->port_number && hold->node_guid == port_node(fabric, port->peer)->guid)
			return true;
	return false;
}

/* M_Keys need them all. Without those, only the ports that tell where a drained switch was while it is away. */
static void remember_neighbours(const struct fabric *fabric, struct memory *memory, bool all)
{
	size_t unseen = 0;

	vec_each(entry, &memory->neighbours) {
		uint32_t port = fabric_find_place(fabric, entry->place);

		if (fabric_find_node(fabric, entry->place.node_guid) == NONE ||
		    (port != NONE && fabric_port(fabric, port)->peer == NONE))
			memory->neighbours.items[unseen++] = *entry;
	}
	memory->neighbours.count = unseen;
	for (uint32_t p = 0; p < fabric->ports.count; p++) {
		const struct port *port = fabric_port(fabric, p);

		if (port->peer != NONE && (port_on_switch(fabric, p) || p == fabric->local_port) &&
		    (all || faces_held_switch(fabric, memory, port)))
			vec_push(&memory->neighbours,
				 (struct neighbour){ { port_node(fabric, p)->guid, port->number },
						     fabric_port(fabric, port_endport(fabric, port->peer))->guid });
	}
}

static void remember_disabling(const struct plan *plan, uint32_t port, struct memory *memory)
{
	const struct fabric *fabric = plan->fabric;
	uint32_t peer = fabric_port(fabric, port)->peer;
	struct disabled_port record = { .place = { port_node(fabric, port)->guid, fabric_port(fabric, port)->number } };

	if (peer != NONE) {
		record.peer = (struct port_place){ port_node(fabric, peer)->guid, fabric_port(fabric, peer)->number };
		g_strlcpy(record.peer_name, plan->target->identity->name[fabric_port(fabric, peer)->node],
			  sizeof record.peer_name);
		g_strlcpy(record.peer_description, port_node(fabric, peer)->description,
			  sizeof record.peer_description);
	}
	vec_push(&memory->disabled, record);
}

/* A record goes once its port is seen to be enabled, so an apply that is cut off loses none. */
static void remember_disabled_ports(const struct plan *plan, struct memory *memory)
{
	const struct fabric *fabric = plan->fabric;
	size_t kept = 0;

	vec_each(record, &memory->disabled) {
		uint32_t port = fabric_find_place(fabric, record->place);

		if (fabric_find_node(fabric, record->place.node_guid) == NONE ||
		    (port != NONE && port_get(fabric, port, PI_PHYSICAL_STATE) == PHYSICAL_DISABLED))
			memory->disabled.items[kept++] = *record;
	}
	memory->disabled.count = kept;
	vec_each(set, &plan->sets)
		if (set->stage == STAGE_POWER && field_get(set->data, PI_PHYSICAL_STATE) == PHYSICAL_DISABLED)
			remember_disabling(plan, set->port, memory);
}

disabled_list apply_list_disabled(const struct plan *plan, const struct memory *memory)
{
	struct memory after = { .disabled = memory->disabled };

	vec_unshare(&after.disabled);
	remember_disabled_ports(plan, &after);
	vec_each(set, &plan->sets) {
		if (set->stage != STAGE_POWER || field_get(set->data, PI_PHYSICAL_STATE) == PHYSICAL_DISABLED)
			continue;
		struct disabled_port *enabled = memory_find_disabled(&after, port_node(plan->fabric, set->port)->guid,
								     fabric_port(plan->fabric, set->port)->number);

		if (enabled)
			*enabled = after.disabled.items[--after.disabled.count];
	}
	return after.disabled;
}

static bool uses_m_keys(const struct plan *plan)
{
	uint8_t wanted[SMP_DATA_SIZE];

	port_wanted(plan->target, plan->fabric, plan->fabric->local_port, wanted);
	return field_get64(wanted, PI_M_KEY) != 0;
}

static bool same_places(const struct memory *a, const struct memory *b)
{
	bool same = a->lids.count == b->lids.count && a->neighbours.count == b->neighbours.count;

	for (size_t i = 0; same && i < a->lids.count; i++) {
		const struct remembered_lid *one = &a->lids.items[i], *other = &b->lids.items[i];

		same = one->port_guid == other->port_guid && one->lid == other->lid && one->lmc == other->lmc &&
		       one->switch_port == other->switch_port && one->switch_guid == other->switch_guid;
	}
	for (size_t i = 0; same && i < a->neighbours.count; i++)
		same = port_place_equal(a->neighbours.items[i].place, b->neighbours.items[i].place) &&
		       a->neighbours.items[i].port_guid == b->neighbours.items[i].port_guid;
	return same;
}

void apply_remember_places(const struct plan *plan, struct memory *memory)
{
	struct memory before = { .lids = memory->lids, .neighbours = memory->neighbours };

	/* The memory is as it was before the plan that this follows, and after it too. */
	if (plan->is_shortcut)
		return;
	vec_unshare(&before.lids);
	vec_unshare(&before.neighbours);
	remember_lids(plan, memory);
	if (plan->target->port_policy && (uses_m_keys(plan) || memory->holds.count))
		remember_neighbours(plan->fabric, memory, uses_m_keys(plan));
	memory->edition += !same_places(&before, memory);
	vec_free(&before.lids);
	vec_free(&before.neighbours);
}

void apply_remember(const struct plan *plan, struct memory *memory)
{
	const struct target *target = plan->target;

	/* Routes alone are written only while every LID is in place, and a whole plan follows them. */
	if (target->gate)
		apply_remember_places(plan, memory);
	remember_disabled_ports(plan, memory);
	g_clear_pointer(&memory->routing, g_bytes_unref);
	memory->routing = target->routing->memory ? g_bytes_ref(target->routing->memory) : NULL;
	if (!target->gate)
		return;
	memory_set_roster(memory, roster_ref(target->gate->roster));
	if (target->gate->spec_is_refused)
		return;
	memory_set_delegated(memory, delegated_ref(target->delegated));
	if (!g_str_equal(memory->spec_digest, target->spec->digest))
		memory->revision++;
	g_strlcpy(memory->spec_digest, target->spec->digest, sizeof memory->spec_digest);
}
