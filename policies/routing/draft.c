#include "policies/routing/draft.h"

/* A port's LIDs keep apart in groups of this many. More than that, few fabrics could. */
enum { SIBLING_GROUP = 16 };

bool draft_allows(const struct draft *draft, uint32_t row, unsigned port, const struct destination *destination)
{
	uint32_t link = draft->graph->link_at[row][port];

	if (row == destination->row)
		return port == destination->port;
	return link != NONE && paths_allow(&draft->paths, draft->graph, link, destination->row);
}

unsigned draft_overlap(const struct draft *draft, uint32_t link, const struct destination *destination)
{
	const struct link *links = draft->graph->links;
	unsigned group = MIN(1U << destination->lmc, SIBLING_GROUP), first = destination->lid & ~(group - 1);
	unsigned overlap = 0;

	for (unsigned lid = first; lid < first + group; lid++) {
		uint32_t other = lid == destination->lid ? NONE : draft_link(draft, links[link].from, lid);

		if (other != NONE)
			overlap += (other == link) + (links[other].to == links[link].to);
	}
	return overlap;
}

struct damage damage_new(const struct draft *draft)
{
	return (struct damage){ .lids = arena_array(draft->job->arena, uint8_t, draft->stride) };
}

void draft_clear(struct draft *draft, uint32_t row, const struct destination *destination, struct damage *damage)
{
	uint8_t *entry = draft_table(draft, row) + destination->lid;

	damage->dead +=
		*entry != LFT_NO_ROUTE && destination->endport != NONE && draft->graph->link_at[row][*entry] == NONE;
	damage->cleared++;
	damage->lids[destination->lid] = LID_MENDED;
	*entry = LFT_NO_ROUTE;
}

static void clear_forbidden_at(struct draft *draft, uint32_t row, struct damage *damage)
{
	const struct graph *graph = draft->graph;
	const uint8_t *table = draft_table(draft, row), *here = paths_labels(&draft->paths, row);
	const struct destination *end = graph->destinations + graph->destination_count;
	const uint8_t *there[PORT_NUMBERS];
	bool up[PORT_NUMBERS] = { 0 };

	/* A port with no link is taken to lead back here, which no path does. */
	for (unsigned port = 0; port < PORT_NUMBERS; port++)
		there[port] = here;
	graph_each_link(link, graph, row) {
		there[graph->links[link].port] = paths_labels(&draft->paths, graph->links[link].to);
		up[graph->links[link].port] = draft->paths.up[link];
	}
	for (const struct destination *destination = graph->destinations; destination < end; destination++) {
		unsigned port = table[destination->lid];
		uint32_t to = destination->row;

		if (G_UNLIKELY(!paths_step_allowed(here[to], there[port][to], up[port])) &&
		    (to != row || port != destination->port))
			draft_clear(draft, row, destination, damage);
	}
}

void draft_clear_forbidden(struct draft *draft, struct damage *damage)
{
	for (uint32_t row = 0; row < draft->graph->size; row++)
		if (graph_routes(draft->graph, row))
			clear_forbidden_at(draft, row, damage);
}

/* Lists up to `wanted` allowed links, from a place that varies with both switches. */
static unsigned list_choices(const struct draft *draft, uint32_t row, uint32_t to, unsigned wanted, uint32_t *choices)
{
	const struct vertex *vertex = &draft->graph->switches[row];
	unsigned degree = vertex->end_link - vertex->first_link, count = 0;
	unsigned here = paths_labels(&draft->paths, row)[to];
	uint32_t link = vertex->first_link + (row + to) % degree;

	for (unsigned tried = 0; tried < degree && count < wanted; tried++) {
		unsigned there = paths_labels(&draft->paths, draft->graph->links[link].to)[to];

		if (paths_step_allowed(here, there, draft->paths.up[link]))
			choices[count++] = link;
		if (++link == vertex->end_link)
			link = vertex->first_link;
	}
	return count;
}

static uint32_t least_overlapping(const struct draft *draft, const uint32_t *choices, unsigned count, unsigned first,
				  const struct destination *destination)
{
	uint32_t best = NONE;
	unsigned least = UINT_MAX;

	for (unsigned i = 0; i < count && least; i++) {
		uint32_t link = choices[(first + i) % count];
		unsigned overlap = draft_overlap(draft, link, destination);

		if (overlap < least) {
			best = link;
			least = overlap;
		}
	}
	return best;
}

static void fill_towards(struct draft *draft, uint32_t row, uint32_t to)
{
	const struct graph *graph = draft->graph;
	uint8_t *table = draft_table(draft, row);
	uint32_t choices[PORT_NUMBERS];
	unsigned count = 0, turn = 0;

	graph_each_destination(destination, graph, to) {
		if (table[destination->lid] != LFT_NO_ROUTE)
			continue;
		if (row == to) {
			table[destination->lid] = destination->port;
			continue;
		}
		if (!count) {
			count = list_choices(draft, row, to, graph->switches[to].places ? PORT_NUMBERS : 1, choices);
			turn = count > 1 ? (to * 7 + row) % count : 0;
		}
		uint32_t link =
			destination->lmc ? least_overlapping(draft, choices, count, turn, destination) : choices[turn];

		table[destination->lid] = graph->links[link].port;
		if (++turn == count)
			turn = 0;
	}
}

void draft_fill(struct draft *draft, const uint8_t *lids)
{
	const struct graph *graph = draft->graph;
	VEC(uint32_t) targets = { 0 };

	for (uint32_t to = 0; to < graph->size; to++)
		graph_each_destination(destination, graph, to)
			if (!lids || lids[destination->lid]) {
				vec_push(&targets, to);
				break;
			}
	for (uint32_t row = 0; row < graph->size; row++)
		if (graph_routes(graph, row))
			vec_each(to, &targets)
				fill_towards(draft, row, *to);
	vec_free(&targets);
}

void draft_clear_stray(struct draft *draft)
{
	const struct graph *graph = draft->graph;
	VEC(uint16_t) stray = { 0 };

	for (unsigned lid = 1; lid < draft->stride; lid++)
		if (graph->destination_of[lid] == NONE)
			vec_push(&stray, (uint16_t)lid);
	for (uint32_t row = 0; row < graph->size; row++)
		vec_each(lid, &stray) {
			uint32_t link = draft_link(draft, row, *lid);

			if (link == NONE || order_goes_up(&draft->order, &graph->links[link]))
				continue;
			uint32_t onward = draft_link(draft, graph->links[link].to, *lid);

			if (onward != NONE && order_goes_up(&draft->order, &graph->links[onward]))
				draft_table(draft, row)[*lid] = LFT_NO_ROUTE;
		}
	vec_free(&stray);
}

size_t draft_changed_blocks(const struct draft *draft)
{
	size_t changed = 0;

	for (size_t at = 0; at < (size_t)draft->graph->size * draft->stride; at += LFT_BLOCK_SIZE)
		changed += memcmp(draft->lft + at, draft->installed + at, LFT_BLOCK_SIZE) != 0;
	return changed;
}
