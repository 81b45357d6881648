#include "policies/verify/walk.h"

enum { MAX_LANE_SLS = 16, MAX_LANES = 15 };

/* Packets of one SL that take one way out of a switch, on a set of lanes. */
struct departure {
	uint32_t way;
	uint16_t sl, lanes;
};

struct gain {
	uint16_t *set;
	uint16_t lanes;
};

struct walk {
	struct arena *arena;
	const struct network *network;
	const struct routes *routes;
	uint16_t *first_lanes[SENDER_ANY + 1]; /* by audience, at [channel * sl_count + sl]; 0 until needed */
	/* With SLs by pairs of LIDs: the LIDs that send from each switch, as lists that end with 0. */
	uint16_t *first_source, *next_source; /* by row; by LID */
	struct departure *stack;
	size_t depth;
	VEC(struct gain) trial;
	/* Of the branch being followed. */
	struct trail *trail;
	struct turns *turns;
	struct turn_order *order;
};

static size_t lane_sets(const struct walk *walk)
{
	return (size_t)walk->network->rows * 2 * walk->routes->lanes.sl_count;
}

static void release_walk(void *walk)
{
	vec_free(&((struct walk *)walk)->trial);
}

/* Of neighbours in a list that have the very same SLs, one stands for all. */
static void list_sources(struct walk *walk, const struct path_sls *sls)
{
	const struct network *network = walk->network;

	walk->first_source = arena_array(walk->arena, uint16_t, network->rows + 1);
	walk->next_source = arena_array(walk->arena, uint16_t, network->lids->top + 1);
	for (unsigned lid = 1; lid <= network->lids->top; lid++) {
		if (network->exit[lid] == NONE)
			continue;
		uint16_t *first = &walk->first_source[network->exit[lid] / network->width];

		if (*first && lid <= sls->top && sls->from[lid] == sls->from[*first])
			continue;
		walk->next_source[lid] = *first;
		*first = (uint16_t)lid;
	}
}

/* The set of SLs on which a switch's own senders send to a LID. */
static inline unsigned sls_from(const struct walk *walk, uint32_t row, unsigned lid)
{
	unsigned sls = 0;

	if (!walk->first_source || !walk->first_source[row])
		return 1U << routes_path_sl(walk->routes, row, lid);
	for (unsigned source = walk->first_source[row]; source; source = walk->next_source[source])
		sls |= 1U << routes_sl_between(walk->routes, row, source, lid);
	return sls;
}

struct walk *walk_new(struct arena *arena, const struct network *network, const struct routes *routes)
{
	struct walk *walk = arena_array(arena, struct walk, 1);

	*walk = (struct walk){ .arena = arena, .network = network, .routes = routes };
	walk->stack = arena_array(arena, struct departure, lane_sets(walk) * routes->lanes.vl_count);
	if (routes->lanes.sl_by_lids)
		list_sources(walk, routes->lanes.sl_by_lids);
	return arena_adopt(arena, walk, release_walk);
}

struct trail walk_new_trail(struct arena *arena, const struct walk *walk, size_t step)
{
	size_t size = bitset_words(walk->network->rows) * sizeof(uint64_t);

	return (struct trail){ .step = step,
			       .sources = memset(arena_alloc(arena, size, 1), 0xff, size),
			       .lanes = arena_array(arena, uint16_t, lane_sets(walk)) };
}

static inline unsigned lane_of(const struct walk *walk, uint32_t row, unsigned in, unsigned out, unsigned sl)
{
	if (!walk->routes->lanes.vl)
		return sl;
	return routes_vl(walk->routes, row, network_switch(walk->network, row)->port_count, in, out, sl);
}

/* The lanes on which the packets of a switch's own senders leave it. */
static inline unsigned first_lanes(struct walk *walk, uint32_t row, unsigned out, unsigned sl, unsigned audience)
{
	const struct network *network = walk->network;
	unsigned sl_count = walk->routes->lanes.sl_count;
	uint32_t first = row * network->width;

	if (!walk->routes->lanes.vl)
		return 1U << sl;
	if (!walk->first_lanes[audience])
		walk->first_lanes[audience] = arena_array(walk->arena, uint16_t, (size_t)network->channels * sl_count);
	uint16_t *lanes = &walk->first_lanes[audience][(size_t)(first + out) * sl_count + sl];

	if (!*lanes)
		for (unsigned in = 0; in < network->width; in++)
			if (network->sender[first + in] & audience)
				*lanes |= (uint16_t)(1U << lane_of(walk, row, in, out, sl));
	return *lanes;
}

static void depart(struct walk *walk, uint32_t way, unsigned sl, unsigned lanes)
{
	uint16_t *set = &walk->trail->lanes[way * walk->routes->lanes.sl_count + sl];
	uint16_t gained = (uint16_t)(lanes & ~(unsigned)*set);

	if (!gained)
		return;
	*set |= gained;
	walk->stack[walk->depth++] = (struct departure){ way, (uint16_t)sl, gained };
	vec_push(&walk->trial, (struct gain){ set, gained });
}

static unsigned entry_of(const struct trail *trail, uint32_t way)
{
	return trail->entries[way % 2][way / 2 * trail->step];
}

/* The port by which a way leads to another switch; 0 if it does not, or if it repeats the switch's first. */
static unsigned onward_port(const struct walk *walk, uint32_t way)
{
	unsigned entry = entry_of(walk->trail, way);

	if (way % 2 && entry == entry_of(walk->trail, way - 1))
		return 0;
	return walk->network->next[network_channel(walk->network, way / 2, entry)] == NO_ROW ? 0 : entry;
}

static bool take_turn(struct walk *walk, uint32_t vertex, uint32_t turn)
{
	return bitset_has(turns_from(walk->turns, vertex), turn) || turn_order_admit(walk->order, vertex, turn);
}

static bool advance(struct walk *walk, struct departure from)
{
	const struct network *network = walk->network;
	uint32_t channel = from.way / 2 * network->width + entry_of(walk->trail, from.way);
	uint32_t row = network->next[channel], lane_count = walk->turns->lanes;

	for (uint32_t way = row * 2; way < row * 2 + 2; way++) {
		unsigned out = onward_port(walk, way);

		if (!out)
			continue;
		unsigned lane = lane_of(walk, row, network->arrival[channel], out, from.sl);

		for (unsigned lanes = from.lanes; lanes; lanes &= lanes - 1)
			if (!take_turn(walk, channel * lane_count + (unsigned)__builtin_ctz(lanes),
				       out * lane_count + lane))
				return false;
		depart(walk, way, from.sl, 1U << lane);
	}
	return true;
}

bool walk_branch(struct walk *walk, struct trail *trail, uint32_t row, const uint32_t *feeders, size_t feeder_count,
		 struct turns *turns, struct turn_order *order)
{
	unsigned sl_count = walk->routes->lanes.sl_count, audience = network_audience(walk->network, trail->lid);

	walk->trail = trail;
	walk->turns = turns;
	walk->order = order;
	walk->depth = 0;
	for (size_t i = 0; i < feeder_count; i++)
		for (unsigned sl = 0; sl < sl_count; sl++) {
			uint16_t lanes = trail->lanes[feeders[i] * sl_count + sl];

			if (lanes && !advance(walk, (struct departure){ feeders[i], (uint16_t)sl, lanes }))
				return false;
		}
	unsigned out = onward_port(walk, row * 2 + 1);
	unsigned sls = out && walk->network->crowd[row][audience] ? sls_from(walk, row, trail->lid) : 0;

	for (; sls; sls &= sls - 1) {
		unsigned sl = (unsigned)__builtin_ctz(sls);

		depart(walk, row * 2 + 1, sl, first_lanes(walk, row, out, sl, audience));
	}
	while (walk->depth)
		if (!advance(walk, walk->stack[--walk->depth]))
			return false;
	return true;
}

/* Follows packets from a switch, until they join others that have been followed already. */
static inline void follow(const struct walk *walk, const struct network *network, const struct turns *graph,
			  const struct trail *path, uint32_t row, unsigned sl, unsigned lanes)
{
	const unsigned sl_count = walk->routes->lanes.sl_count;
	uint32_t channel = network_channel(network, row, entry_of(path, row * 2));

	while (lanes &= ~(unsigned)path->lanes[row * 2 * sl_count + sl]) {
		uint32_t from = channel;

		path->lanes[row * 2 * sl_count + sl] |= (uint16_t)lanes;
		row = network->next[from];
		unsigned out = entry_of(path, row * 2);

		channel = network_channel(network, row, out);
		if (network->next[channel] == NO_ROW)
			break;
		unsigned lane = lane_of(walk, row, network->arrival[from], out, sl);

		for (; lanes; lanes &= lanes - 1)
			bitset_add(turns_from(graph, from * graph->lanes + (unsigned)__builtin_ctz(lanes)),
				   out * graph->lanes + lane);
		lanes = 1U << lane;
	}
}

void walk_lid(struct walk *walk, struct trail *trail, struct turns *turns)
{
	/* Copies, which the compiler need not read again after each store. */
	const struct network network = *walk->network;
	const struct turns graph = *turns;
	const struct trail path = *trail;
	const unsigned audience = network_audience(&network, path.lid);

	memset(path.lanes, 0, lane_sets(walk) * sizeof *path.lanes);
	bitset_each(source, path.sources, network.rows) {
		unsigned out = entry_of(&path, source * 2);

		if (!network.crowd[source][audience] || network.next[network_channel(&network, source, out)] == NO_ROW)
			continue;
		for (unsigned sls = sls_from(walk, source, path.lid); sls; sls &= sls - 1) {
			unsigned sl = (unsigned)__builtin_ctz(sls);

			follow(walk, &network, &graph, &path, source, sl, first_lanes(walk, source, out, sl, audience));
		}
	}
}

void walk_settle(struct walk *walk, bool keep)
{
	if (!keep)
		vec_each(gain, &walk->trial)
			*gain->set &= (uint16_t)~gain->lanes;
	walk->trial.count = 0;
}

static bool all_below(const uint8_t *values, size_t count, unsigned limit)
{
	uint8_t highest = 0;

	for (size_t i = 0; i < count; i++)
		highest = MAX(highest, values[i]);
	return highest < limit;
}

bool lanes_in_range(const struct network *network, const struct routes *routes)
{
	const struct lanes *lanes = &routes->lanes;

	if (!lanes->sl_count || lanes->sl_count > MAX_LANE_SLS || !lanes->vl_count || lanes->vl_count > MAX_LANES)
		return false;
	if (lanes->path_sl && !all_below(lanes->path_sl, (size_t)network->rows * routes->stride, lanes->sl_count))
		return false;
	if (lanes->sl_by_lids && path_sls_span(lanes->sl_by_lids) > lanes->sl_count)
		return false;
	for (uint32_t row = 0; lanes->vl && row < network->rows; row++) {
		size_t ports = network_switch(network, row)->port_count + 1U;

		if (!all_below(lanes->vl[row], ports * ports * lanes->sl_count, lanes->vl_count))
			return false;
	}
	return lanes->vl || lanes->sl_count <= lanes->vl_count;
}
