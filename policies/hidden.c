#include "policies/hidden.h"

/* A switch port that leads to a silent device. */
struct entrance {
	uint32_t port;
	uint64_t switch_guid; /* of the last hidden endport that it forwards to, or 0 */
	bool is_shared;       /* by the endports of several switches */
};

typedef VEC(struct entrance) entrance_list;

static uint64_t switch_of(const struct remembered_lid *range)
{
	return range->switch_port ? range->switch_guid : range->port_guid;
}

static bool is_out_of_sight(const struct fabric *fabric, const struct lid_map *lids, const struct remembered_lid *range)
{
	if (!range->lid || range->lmc > 7 || range->lid + (1U << range->lmc) - 1 > LID_UNICAST_MAX)
		return false;
	for (unsigned offset = 0; offset < 1U << range->lmc; offset++)
		if (lids->owner[range->lid + offset] != NONE)
			return false;
	return fabric_find_port(fabric, range->port_guid) == NONE && fabric_find_node(fabric, switch_of(range)) == NONE;
}

static bool forwards(const struct fabric *fabric, const struct entrance *entrance, const struct remembered_lid *range)
{
	return node_forwards(port_node(fabric, entrance->port), range->lid) ==
	       fabric_port(fabric, entrance->port)->number;
}

/* False if none forwards to the range. */
static bool note_entrances(const struct fabric *fabric, entrance_list *entrances, const struct remembered_lid *range)
{
	bool any = false;

	vec_each(entrance, entrances) {
		if (!forwards(fabric, entrance, range))
			continue;
		entrance->is_shared |= entrance->switch_guid && entrance->switch_guid != switch_of(range);
		entrance->switch_guid = switch_of(range);
		any = true;
	}
	return any;
}

struct hidden_endports hidden_find(struct arena *arena, const struct fabric *fabric, const struct lid_map *lids,
				   const struct memory *memory)
{
	VEC(struct hidden_endport) found = { 0 };
	entrance_list entrances = { 0 };
	size_t count = 0;
	unsigned top = 0;

	vec_each(range, &memory->lids)
		if (is_out_of_sight(fabric, lids, range))
			vec_push(&found, (struct hidden_endport){ *range, true });
	for (uint32_t port = 0; found.count && port < fabric->ports.count; port++)
		if (port_on_switch(fabric, port) && port_hides_device(fabric, port))
			vec_push(&entrances, (struct entrance){ .port = port });
	vec_each(endport, &found)
		if (note_entrances(fabric, &entrances, &endport->lids))
			found.items[count++] = *endport;
	found.count = count;
	vec_each(endport, &found) {
		top = MAX(top, hidden_last_lid(endport));
		vec_each(entrance, &entrances)
			endport->is_adjacent &= !(entrance->is_shared && forwards(fabric, entrance, &endport->lids));
	}
	vec_free(&entrances);
	return (struct hidden_endports){ arena_adopt(arena, found.items, g_free), count, top };
}
