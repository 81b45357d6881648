#include "policies/verify/harmless.h"

enum era { OLD, NEW, ERAS };

static uint32_t channel_in(const struct schedule *schedule, enum era era, uint32_t row, unsigned lid)
{
	const struct routes *routes =
		era == OLD && schedule->live[row] ? schedule->installed->routes : schedule->intended;

	return network_channel(schedule->network, row, routes_table(routes, row)[lid]);
}

/* Whether packets that take a channel, and the installed routes from there on, arrive. */
static bool arrives_as_before(const struct schedule *schedule, uint32_t channel, unsigned lid)
{
	const struct network *network = schedule->network;

	for (uint32_t hops = 0; network->next[channel] != NO_ROW && hops < network->rows; hops++)
		channel = channel_in(schedule, OLD, network->next[channel], lid);
	return channel == network->exit[lid];
}

static bool take_turn(const struct schedule *schedule, struct turns *turns, uint32_t from, uint32_t to)
{
	if (schedule->network->next[to] == NO_ROW)
		return true;
	if (schedule->proof->place[from] >= schedule->proof->place[to])
		return false;
	bitset_add(turns_from(turns, from), to - schedule->network->next[from] * schedule->network->width);
	return true;
}

/* The turns out of an entry, and those into it, from either value to either. */
static bool take_turns(const struct schedule *schedule, struct turns *turns, uint32_t row, unsigned lid)
{
	const struct network *network = schedule->network;

	for (enum era era = OLD; era < ERAS; era++) {
		uint32_t channel = channel_in(schedule, era, row, lid), far = network->next[channel];

		for (enum era there = OLD; far != NO_ROW && there < ERAS; there++)
			if (!take_turn(schedule, turns, channel, channel_in(schedule, there, far, lid)))
				return false;
	}
	/* The proof has the turns into the new value, and a neighbour that changes adds its own. */
	uint32_t old = channel_in(schedule, OLD, row, lid);

	if (network->next[old] == NO_ROW)
		return true;
	for (uint32_t out = row * network->width; out < (row + 1) * network->width; out++)
		if (network->next[out] != NO_ROW &&
		    routes_table(schedule->intended, network->next[out])[lid] == network->arrival[out] &&
		    !take_turn(schedule, turns, network_reverse(network, out), old))
			return false;
	return true;
}

/*
 * If each new entry of a switch whose old route arrives leads to another such switch, a packet that would have arrived
 * never leaves those switches. With no loop to go round, it arrives.
 */
static bool cuts_nobody_off(const struct schedule *schedule, uint32_t row, unsigned lid)
{
	return !arrives_as_before(schedule, channel_in(schedule, OLD, row, lid), lid) ||
	       arrives_as_before(schedule, channel_in(schedule, NEW, row, lid), lid);
}

void harmless_sift(const struct schedule *schedule, struct turns *turns, uint64_t *delicate)
{
	vec_each(entry, schedule->differences)
		if (!bitset_has(delicate, entry->lid) && !cuts_nobody_off(schedule, entry->row, entry->lid))
			bitset_add(delicate, entry->lid);
	vec_each(entry, schedule->differences)
		if (!bitset_has(delicate, entry->lid) && !take_turns(schedule, turns, entry->row, entry->lid))
			bitset_add(delicate, entry->lid);
}
