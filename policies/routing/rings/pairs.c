#include "policies/routing/rings/pairs.h"

static void list_senders(struct arena *arena, struct pair_load *load)
{
	const struct flows *flows = load->flows;
	const struct graph *graph = flows->draft->graph;
	uint32_t *place = arena_array(arena, uint32_t, graph->size); /* by row: 1 + its latest in `senders` */
	uint32_t count = 0;

	load->senders = arena_array(arena, struct ring_sender, graph->destination_count);
	for (uint32_t ring = 0; ring < flows->ring_count; ring++) {
		vec_each(port, &flows->rings->list.items[ring].ports) {
			const struct destination *member = flows_destination(flows->draft, *port);

			if (!member)
				continue;
			load->ring_of[member - graph->destinations] = ring;
			if (place[member->row] <= load->first_sender[ring]) {
				load->senders[count].row = member->row;
				place[member->row] = ++count;
			}
			load->senders[place[member->row] - 1].hosts++;
		}
		load->first_sender[ring + 1] = count;
	}
}

struct pair_load *pair_load_new(struct arena *arena, const struct flows *flows)
{
	const struct graph *graph = flows->draft->graph;
	struct pair_load *load = arena_array(arena, struct pair_load, 1);

	*load = (struct pair_load){ flows, arena_array(arena, uint32_t, graph->link_count),
				    arena_array(arena, uint32_t, graph->link_count),
				    .ring_of = arena_array(arena, uint32_t, graph->destination_count),
				    .first_sender = arena_array(arena, uint32_t, flows->ring_count + 1) };
	memset(load->ring_of, 0xff, graph->destination_count * sizeof *load->ring_of);
	list_senders(arena, load);
	for (const struct destination *to = graph->destinations; to < graph->destinations + graph->destination_count;
	     to++)
		pair_load_count(load, to, 1);
	return load;
}

uint32_t pair_load_peak(const struct pair_load *load)
{
	uint64_t peak = 0;

	for (uint32_t link = 0; link < load->flows->draft->graph->link_count; link++)
		peak = MAX(peak, (uint64_t)load->pairs[link] * RATE_UNIT / load->flows->rate[link]);
	return (uint32_t)MIN(peak, UINT32_MAX);
}

static inline uint32_t overload_of(const struct pair_load *load, uint32_t link)
{
	return load->pairs[link] > load->ceiling[link] ? load->pairs[link] - load->ceiling[link] : 0;
}

void pair_load_set_ceiling(struct pair_load *load, double peak)
{
	load->has_ceiling = true;
	load->overload = 0;
	for (uint32_t link = 0; link < load->flows->draft->graph->link_count; link++) {
		load->ceiling[link] = (uint32_t)MIN(peak * load->flows->rate[link] / RATE_UNIT, UINT32_MAX);
		load->overload += overload_of(load, link);
	}
}

void pair_load_count(struct pair_load *load, const struct destination *to, int sign)
{
	const struct draft *draft = load->flows->draft;
	uint32_t ring = load->ring_of[to - draft->graph->destinations];
	bool has_ceiling = load->has_ceiling;
	int64_t overload = 0;

	if (ring == NONE)
		return;
	for (uint32_t i = load->first_sender[ring]; i < load->first_sender[ring + 1]; i++)
		for (uint32_t row = load->senders[i].row; row != to->row;) {
			uint32_t link = draft_link(draft, row, to->lid);

			overload -= has_ceiling ? overload_of(load, link) : 0;
			load->pairs[link] += (uint32_t)sign * load->senders[i].hosts;
			overload += has_ceiling ? overload_of(load, link) : 0;
			row = draft->graph->links[link].to;
		}
	load->overload += overload;
}

/* Of the links from `link` on, whether one would be above its ceiling with more pairs. */
static bool leads_above_ceiling(const struct pair_load *load, uint32_t link, const struct destination *to,
				uint32_t more)
{
	const struct draft *draft = load->flows->draft;

	for (; load->pairs[link] + more <= load->ceiling[link];
	     link = draft_link(draft, draft->graph->links[link].to, to->lid))
		if (draft->graph->links[link].to == to->row)
			return false;
	return true;
}

static bool flow_crosses(const struct draft *draft, const struct flow *flow, uint32_t row)
{
	uint32_t at = flow->from->row;

	while (at != row && at != flow->to->row)
		at = draft->graph->links[draft_link(draft, at, flow->to->lid)].to;
	return at == row;
}

void pair_load_relieve(struct pair_load *load, const struct flow *flow)
{
	struct draft *draft = load->flows->draft;
	const struct destination *to = flow->to;

	for (uint32_t i = load->first_sender[flow->ring]; load->overload && i < load->first_sender[flow->ring + 1];
	     i++) {
		uint32_t row = load->senders[i].row;

		if (flow_crosses(draft, flow, row) ||
		    !leads_above_ceiling(load, draft_link(draft, row, to->lid), to, 0))
			continue;
		const struct vertex *vertex = &draft->graph->switches[row];
		uint32_t degree = vertex->end_link - vertex->first_link;

		/* Each destination starts at another link, or uniform traffic would gather on the first. */
		for (uint32_t turn = 0; turn < degree; turn++) {
			uint32_t link = vertex->first_link +
					(turn + row + (uint32_t)(to - draft->graph->destinations)) % degree;

			if (!paths_allow(&draft->paths, draft->graph, link, to->row) ||
			    leads_above_ceiling(load, link, to, load->senders[i].hosts))
				continue;
			pair_load_count(load, to, -1);
			draft_set(draft, row, to->lid, draft->graph->links[link].port);
			pair_load_count(load, to, 1);
			break;
		}
	}
}

uint32_t pair_load_senders(const struct pair_load *load, const struct flow *flow)
{
	for (uint32_t i = load->first_sender[flow->ring]; i < load->first_sender[flow->ring + 1]; i++)
		if (load->senders[i].row == flow->from->row)
			return load->senders[i].hosts;
	return 0;
}
