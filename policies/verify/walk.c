#include "policies/verify/walk.h"

enum { MAX_LANE_SLS = 16, MAX_LANES = 15 };

/* Packets of one SL that leave a switch by one of its two entries, on a set of lanes. */
struct departure {
	uint32_t row;
	uint8_t choice, sl;
	uint16_t lanes;
};

struct walk {
	struct turns *turns;
	const struct routes *routes;
	uint16_t *first_lanes[SENDER_ANY + 1]; /* by audience, at [channel * sl_count + sl]; 0 until needed */
	uint16_t *seen;                        /* sets of lanes, at [(row * 2 + choice) * sl_count + sl] */
	struct departure *stack;
	size_t depth;
	struct arena *arena;
};

struct walk *walk_new(struct arena *arena, struct turns *turns, const struct routes *routes)
{
	struct walk *walk = arena_array(arena, struct walk, 1);
	size_t states = (size_t)routes->switch_count * 2 * routes->lanes.sl_count;

	*walk = (struct walk){ .turns = turns, .routes = routes, .arena = arena };
	walk->seen = arena_array(arena, uint16_t, states);
	walk->stack = arena_array(arena, struct departure, states * turns->lanes);
	return walk;
}

static unsigned lane_of(const struct walk *walk, uint32_t row, unsigned in, unsigned out, unsigned sl)
{
	if (!walk->routes->lanes.vl)
		return sl;
	return routes_vl(walk->routes, row, network_switch(walk->turns->network, row)->port_count, in, out, sl);
}

/* The lanes on which the packets of a switch's own senders leave it. */
static unsigned first_lanes(struct walk *walk, uint32_t row, unsigned out, unsigned sl, unsigned audience)
{
	const struct network *network = walk->turns->network;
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

static void depart(struct walk *walk, uint32_t row, unsigned choice, unsigned sl, unsigned lanes)
{
	uint16_t *seen = &walk->seen[(row * 2 + choice) * walk->routes->lanes.sl_count + sl];

	lanes &= ~(unsigned)*seen;
	*seen |= (uint16_t)lanes;
	if (lanes)
		walk->stack[walk->depth++] = (struct departure){ row, (uint8_t)choice, (uint8_t)sl, (uint16_t)lanes };
}

/* The port by which an entry leads to another switch; 0 if it does not, or if it repeats the first choice. */
static unsigned onward_port(const struct network *network, const struct choices *choices, uint32_t row, unsigned choice)
{
	unsigned entry = choices->entries[choice][row * choices->step];

	if (choice && entry == choices->entries[0][row * choices->step])
		return 0;
	return network->next[network_channel(network, row, entry)] == NO_ROW ? 0 : entry;
}

static void advance(struct walk *walk, struct departure from, const struct choices *choices)
{
	struct turns *turns = walk->turns;
	const struct network *network = turns->network;
	uint32_t channel = from.row * network->width + choices->entries[from.choice][from.row * choices->step];
	uint32_t row = network->next[channel];

	for (unsigned choice = 0; choice < 2; choice++) {
		unsigned out = onward_port(network, choices, row, choice);

		if (!out)
			continue;
		unsigned lane = lane_of(walk, row, network->arrival[channel], out, from.sl);

		for (unsigned lanes = from.lanes; lanes; lanes &= lanes - 1)
			bitset_add(turns_from(turns, channel * turns->lanes + (unsigned)__builtin_ctz(lanes)),
				   out * turns->lanes + lane);
		depart(walk, row, choice, from.sl, 1U << lane);
	}
}

void walk_lid(struct walk *walk, unsigned lid, const struct choices *choices)
{
	const struct network *network = walk->turns->network;
	unsigned audience = network_audience(network, lid);

	memset(walk->seen, 0, sizeof *walk->seen * network->rows * 2 * walk->routes->lanes.sl_count);
	for (uint32_t row = 0; row < network->rows; row++) {
		if (!network->crowd[row][audience])
			continue;
		unsigned sl = routes_path_sl(walk->routes, row, lid);

		for (unsigned choice = 0; choice < 2; choice++) {
			unsigned out = onward_port(network, choices, row, choice);

			if (out)
				depart(walk, row, choice, sl, first_lanes(walk, row, out, sl, audience));
		}
		while (walk->depth)
			advance(walk, walk->stack[--walk->depth], choices);
	}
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
	for (uint32_t row = 0; lanes->vl && row < network->rows; row++) {
		size_t ports = network_switch(network, row)->port_count + 1U;

		if (!all_below(lanes->vl[row], ports * ports * lanes->sl_count, lanes->vl_count))
			return false;
	}
	return lanes->vl || lanes->sl_count <= lanes->vl_count;
}
