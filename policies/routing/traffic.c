#include "policies/routing/traffic.h"

void traffic_init(struct traffic *traffic, struct draft *draft)
{
	const struct graph *graph = draft->graph;
	struct arena *arena = draft->job->arena;
	double total = 0;

	*traffic = (struct traffic){
		.draft = draft,
		.load = arena_array(arena, uint32_t, graph->link_count + 1),
		.cost = arena_array(arena, double, graph->link_count + 1),
		.sources.items = arena_array(arena, uint32_t, graph->size),
		.flow = arena_array(arena, uint32_t, graph->size),
		.carriers = arena_array(arena, uint32_t, graph->size),
		.waiting = arena_array(arena, uint32_t, graph->size),
		.wave = arena_array(arena, uint32_t, graph->size + 1),
		.next_wave = arena_array(arena, uint32_t, graph->size + 1),
	};
	for (uint32_t row = 0; row < graph->size; row++)
		if (graph->switches[row].hosts)
			traffic->sources.items[traffic->sources.count++] = row;
	for (uint32_t link = 0; link < graph->link_count; link++)
		total += graph->links[link].mbps;
	for (uint32_t link = 0; link < graph->link_count; link++)
		traffic->cost[link] = total / graph->link_count / graph->links[link].mbps;
}

bool traffic_next_class(const struct graph *graph, struct traffic_class *class)
{
	bool more = false;

	if (class->kind == DESTINATION_COMPUTE) {
		class->kind = DESTINATION_STORAGE;
		return true;
	}
	*class = (struct traffic_class){ DESTINATION_COMPUTE, class->offset + 1 };
	for (uint32_t i = 0; i < graph->destination_count && !more; i++)
		more = graph->destinations[i].offset == class->offset;
	return more;
}

/* Moves hosts one hop from `row`, into the next wave. Returns that wave's new length. */
static inline uint32_t advance(struct traffic *traffic, uint32_t row, unsigned lid, uint32_t hosts, uint32_t length)
{
	uint32_t link = draft_link(traffic->draft, row, lid);

	if (link == NONE)
		return length;
	uint32_t next = traffic->draft->graph->links[link].to;

	if (!traffic->flow[row])
		traffic->carriers[traffic->carrier_count++] = row;
	traffic->flow[row] += hosts;
	traffic->next_wave[length] = next;
	length += !traffic->waiting[next];
	traffic->waiting[next] += hosts;
	return length;
}

void traffic_trace(struct traffic *traffic, const struct destination *destination)
{
	const struct vertex *switches = traffic->draft->graph->switches;
	uint32_t length = 0;

	while (traffic->carrier_count)
		traffic->flow[traffic->carriers[--traffic->carrier_count]] = 0;
	vec_each(source, &traffic->sources)
		length = advance(traffic, *source, destination->lid, switches[*source].hosts, length);
	while (length) {
		uint32_t *wave = traffic->next_wave, count = length;

		traffic->next_wave = traffic->wave;
		traffic->wave = wave;
		length = 0;
		for (uint32_t i = 0; i < count; i++) {
			uint32_t hosts = traffic->waiting[wave[i]];

			traffic->waiting[wave[i]] = 0;
			length = advance(traffic, wave[i], destination->lid, hosts, length);
		}
	}
}

struct traffic_figures traffic_count(struct traffic *traffic, const uint8_t *lids)
{
	const struct graph *graph = traffic->draft->graph;
	struct traffic_figures figures = { 0 };

	memset(traffic->load, 0, graph->link_count * sizeof *traffic->load);
	for (uint32_t i = 0; i < graph->destination_count; i++) {
		const struct destination *destination = &graph->destinations[i];

		if (!traffic_includes(traffic, destination) || destination->endport == NONE ||
		    (lids && lids[destination->lid] == LID_ARRIVED))
			continue;
		traffic_trace(traffic, destination);
		for (uint32_t *row = traffic->carriers; row < traffic->carriers + traffic->carrier_count; row++)
			traffic->load[draft_link(traffic->draft, *row, destination->lid)] += traffic->flow[*row];
		figures.links += traffic->carrier_count;
	}
	for (uint32_t link = 0; link < graph->link_count; link++)
		figures.busiest = MAX(figures.busiest, traffic->load[link] * traffic->cost[link]);
	return figures;
}
