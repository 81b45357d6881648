#include "policies/verify/ring_shares.h"

#include <math.h>

#include "policies/verify/network.h"

enum { MAX_PATH = 255 };

/* One flow on one link between switches. */
struct crossing {
	uint32_t channel, ring;
	uint32_t mbps; /* that the flow could carry by itself */
};

typedef VEC(struct crossing) crossing_list;

/* False, with nothing added, if the flow does not arrive. */
static bool add_crossings(const struct network *network, const struct wiring *wiring, uint32_t ring,
			  const struct ring_flow *flow, crossing_list *crossings)
{
	unsigned from = network->lids->base[flow->from], to = network->lids->base[flow->to];
	size_t start = crossings->count;

	if (!from || !to || to >= network->routes->stride || network->exit[from] == NONE || network->exit[to] == NONE)
		return false;
	uint32_t row = network->exit[from] / network->width;
	uint32_t mbps = MIN(wiring->mbps[network_port(network, network->exit[from])],
			    wiring->mbps[network_port(network, network->exit[to])]);

	for (unsigned hops = 0; row != NO_ROW && hops < MAX_PATH; hops++) {
		uint32_t channel = network_channel(network, row, routes_table(network->routes, row)[to]);

		if (channel == network->exit[to])
			return true;
		vec_push(crossings, (struct crossing){ channel, ring, mbps });
		row = network->next[channel];
	}
	crossings->count = start;
	return false;
}

static int by_channel(const void *left, const void *right)
{
	const struct crossing *a = left, *b = right;

	return a->channel != b->channel ? COMPARE(a->channel, b->channel) : COMPARE(a->ring, b->ring);
}

static int by_value(const void *left, const void *right)
{
	return COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}

/* Two rings that meet, each in a half. */
typedef VEC(uint64_t) meeting_list;

static void share_link(const struct crossing *first, size_t count, uint32_t mbps, struct ring_share *shares,
		       meeting_list *meetings)
{
	for (const struct crossing *one = first; one < first + count; one++) {
		shares[one->ring].bandwidth =
			MIN(shares[one->ring].bandwidth, (double)mbps / (double)count / one->mbps);
		if (one > first && one[-1].ring == one->ring)
			continue;
		for (const struct crossing *other = first; other < first + count; other++)
			if (other->ring != one->ring && (other == first || other[-1].ring != other->ring))
				vec_push(meetings, (uint64_t)one->ring << 32 | other->ring);
	}
}

static void list_sharers(struct arena *arena, meeting_list *meetings, struct ring_share *shares)
{
	uint32_t *next = arena_array(arena, uint32_t, meetings->count);

	vec_sort(meetings, by_value);
	vec_each(meeting, meetings) {
		struct ring_share *share = &shares[*meeting >> 32];

		if (meeting > meetings->items && meeting[-1] == *meeting)
			continue;
		if (!share->sharers.count++)
			share->sharers.items = next;
		*next++ = (uint32_t)*meeting;
	}
}

struct ring_share *ring_shares_measure(struct arena *arena, const struct scope *scope, const struct tables *tables,
				       enum tables_origin origin, const struct rings *rings)
{
	g_autoptr(arena_t) scratch = arena_new();
	g_autoptr(wiring_t) wiring =
		tables->wiring ? wiring_ref(tables->wiring) : wiring_read(scope->fabric, tables->routes);
	const struct network *network = network_new(scratch, scope, tables, (enum network_view)origin);
	struct ring_share *shares = arena_array(arena, struct ring_share, rings->list.count);
	crossing_list crossings = { 0 };
	meeting_list meetings = { 0 };

	for (uint32_t ring = 0; ring < rings->list.count; ring++) {
		shares[ring].bandwidth = rings->list.items[ring].ports.count ? 1 : NAN;
		vec_each(flow, &rings->list.items[ring].flows)
			if (!flow->is_idle && !add_crossings(network, wiring, ring, flow, &crossings))
				shares[ring].bandwidth = 0;
	}
	vec_sort(&crossings, by_channel);
	for (size_t first = 0, end = 0; first < crossings.count; first = end) {
		uint32_t channel = crossings.items[first].channel;

		while (end < crossings.count && crossings.items[end].channel == channel)
			end++;
		share_link(crossings.items + first, end - first, wiring->mbps[network_port(network, channel)], shares,
			   &meetings);
	}
	list_sharers(arena, &meetings, shares);
	vec_free(&crossings);
	vec_free(&meetings);
	return shares;
}
