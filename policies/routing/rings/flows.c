#include "policies/routing/rings/flows.h"

const struct destination *flows_destination(const struct draft *draft, uint32_t port)
{
	unsigned lid = draft->job->request->lids->base[port];
	uint32_t index = lid < draft->stride ? draft->graph->destination_of[lid] : NONE;

	return index == NONE ? NULL : &draft->graph->destinations[index];
}

/* The rate that most links have, if there is one. */
static uint32_t usual_mbps(const struct graph *graph)
{
	uint32_t mbps = 1, lead = 0;

	for (const struct link *link = graph->links; link < graph->links + graph->link_count; link++) {
		mbps = lead ? mbps : link->mbps;
		lead = link->mbps == mbps ? lead + 1 : lead - 1;
	}
	return mbps;
}

static struct flow flow_between(const struct draft *draft, const struct destination *from, const struct destination *to,
				uint32_t ring, bool is_idle)
{
	return (struct flow){ from, to, ring, (uint8_t)paths_hops(&draft->paths, from->row, to->row),
			      .is_idle = is_idle };
}

struct flows *flows_new(struct arena *arena, struct draft *draft, const struct rings *rings)
{
	const struct graph *graph = draft->graph;
	struct flows *flows = arena_array(arena, struct flows, 1);
	uint32_t ring_count = (uint32_t)rings->list.count, usual = usual_mbps(graph);
	size_t most = 0;

	vec_each(ring, &rings->list)
		most += ring->flows.count;
	*flows = (struct flows){ draft,
				 rings,
				 .ring_count = ring_count,
				 .items = arena_array(arena, struct flow, 2 * most),
				 .first = arena_array(arena, uint32_t, 2 * (size_t)ring_count + 1),
				 .rate = arena_array(arena, uint32_t, graph->link_count) };
	for (uint32_t ring = 0; ring < ring_count; ring++) {
		vec_each(flow, &rings->list.items[ring].flows) {
			const struct destination *from = flows_destination(draft, flow->from);
			const struct destination *to = flows_destination(draft, flow->to);

			if (from && to)
				flows->items[flows->count++] = flow_between(draft, from, to, ring, flow->is_idle);
		}
		flows->first[ring + 1] = flows->count;
	}
	for (const struct flow *flow = flows->items; flow < flows->items + flows->count; flow++)
		flows->items[flows->count + (flow - flows->items)] =
			flow_between(draft, flow->to, flow->from, ring_count + flow->ring, flow->is_idle);
	for (uint32_t ring = 1; ring <= ring_count; ring++)
		flows->first[ring_count + ring] = flows->count + flows->first[ring];
	for (uint32_t link = 0; link < graph->link_count; link++)
		flows->rate[link] = (uint32_t)CLAMP((uint64_t)graph->links[link].mbps * RATE_UNIT / usual, 1,
						    RATE_UNIT * RATE_UNIT);
	return flows;
}

void flows_follow(const struct draft *draft, const struct flow *flow, const struct destination *like, uint32_t *links)
{
	for (uint32_t hop = 0, row = flow->from->row; hop < flow->hops; hop++) {
		links[hop] = flows_link(draft, row, flow->to, like);
		row = draft->graph->links[links[hop]].to;
	}
}
