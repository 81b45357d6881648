#include "policies/routing/lanes/groups.h"

#include "schema/base/bitset.h"

struct finder {
	const struct graph *graph;
	struct groups *groups;
	uint32_t *ties; /* by row: its neighbours among the switches being counted; all 0 in between */
	uint32_t *members;
};

static void count_ties(struct finder *finder, uint32_t row, int change)
{
	graph_each_link(link, finder->graph, row)
		if (!link_is_parallel(finder->graph, link))
			finder->ties[finder->graph->links[link].to] += (uint32_t)change;
}

/* The neighbours of a switch that have no group yet, each counted as often as it has ties. */
static uint32_t tied_neighbours(const struct finder *finder, uint32_t row)
{
	const struct graph *graph = finder->graph;
	uint32_t count = 0;

	graph_each_link(link, graph, row)
		if (!link_is_parallel(graph, link) && finder->groups->of[graph->links[link].to] == NONE)
			count += finder->ties[graph->links[link].to];
	return count;
}

/* The free switch with the most cables into the group, and then with the most neighbours that have some too. */
static uint32_t best_recruit(const struct finder *finder, uint32_t size)
{
	const struct graph *graph = finder->graph;
	uint32_t best = NONE;
	uint64_t best_score = 0;

	for (uint32_t i = 0; i < MIN(size, 3); i++)
		graph_each_link(link, graph, finder->members[i]) {
			uint32_t row = graph->links[link].to;

			if (finder->groups->of[row] != NONE || 2 * finder->ties[row] <= size)
				continue;
			uint64_t score = (uint64_t)finder->ties[row] << 32 | tied_neighbours(finder, row);

			if (score > best_score) {
				best_score = score;
				best = row;
			}
		}
	return best;
}

static void gather_clique(struct finder *finder, uint32_t row)
{
	uint32_t size = 0;

	for (; row != NONE; row = best_recruit(finder, size)) {
		finder->groups->of[finder->members[size++] = row] = finder->groups->count;
		count_ties(finder, row, 1);
	}
	while (size)
		count_ties(finder, finder->members[--size], -1);
	finder->groups->count++;
}

static int by_key(const void *a, const void *b)
{
	const uint32_t *x = a, *y = b;

	return x[0] != y[0] ? COMPARE(x[0], y[0]) : COMPARE(x[1], y[1]);
}

/* Global cables can form cliques too, so the switches in the fewest triangles, which are in no doubt, go first. */
static void find_cliques(struct finder *finder)
{
	const struct graph *graph = finder->graph;
	g_autofree uint32_t *order = g_new0(uint32_t, 2 * graph->size);

	for (uint32_t row = 0; row < graph->size; row++) {
		count_ties(finder, row, 1);
		graph_each_link(link, graph, row)
			if (!link_is_parallel(graph, link))
				order[2 * row] += tied_neighbours(finder, graph->links[link].to);
		count_ties(finder, row, -1);
		order[2 * row] = order[2 * row] ? order[2 * row] : NONE;
		order[2 * row + 1] = row;
	}
	qsort(order, graph->size, 2 * sizeof *order, by_key);
	for (uint32_t i = 0; i < graph->size; i++)
		if (graph_routes(graph, order[2 * i + 1]) && finder->groups->of[order[2 * i + 1]] == NONE)
			gather_clique(finder, order[2 * i + 1]);
}

/* In a dragonfly+, only spines have global cables, and they have no hosts. */
static void find_trees(struct finder *finder)
{
	const struct graph *graph = finder->graph;
	struct groups *groups = finder->groups;

	for (uint32_t first = 0; first < graph->size; first++) {
		if (!graph_routes(graph, first) || groups->of[first] != NONE)
			continue;
		groups->of[finder->members[0] = first] = groups->count;
		for (uint32_t head = 0, tail = 1; head < tail; head++)
			graph_each_link(link, graph, finder->members[head]) {
				uint32_t near = graph->links[link].from, far = graph->links[link].to;

				if (groups->of[far] == NONE &&
				    (graph->switches[near].places || graph->switches[far].places))
					groups->of[finder->members[tail++] = far] = groups->count;
			}
		groups->count++;
	}
}

static bool is_plausible(const struct graph *graph, const struct groups *groups)
{
	g_autofree uint32_t *sizes = g_new0(uint32_t, groups->count + 1);
	g_autofree uint64_t *joined = g_new0(uint64_t, bitset_words(groups->count * groups->count) + 1);
	uint32_t largest = 0, switches = 0, in_full_groups = 0, full_groups = 0;

	for (uint32_t row = 0; row < graph->size; row++)
		if (groups->of[row] != NONE) {
			sizes[groups->of[row]]++;
			largest = MAX(largest, sizes[groups->of[row]]);
			switches++;
		}
	for (uint32_t group = 0; group < groups->count; group++) {
		sizes[group] = sizes[group] >= 3 && 2 * sizes[group] >= largest ? sizes[group] : 0;
		in_full_groups += sizes[group];
		full_groups += sizes[group] > 0;
	}
	for (const struct link *link = graph->links; link < graph->links + graph->link_count; link++) {
		uint32_t from = groups->of[link->from], to = groups->of[link->to];

		if (from != to && sizes[from] && sizes[to])
			bitset_add(joined, from * groups->count + to);
	}
	return full_groups >= 2 && 10 * in_full_groups >= 9 * switches &&
	       4 * bitset_count(joined, groups->count * groups->count) >= 3 * (size_t)full_groups * (full_groups - 1);
}

bool groups_find(struct arena *arena, const struct graph *graph, struct groups *groups)
{
	struct finder finder = { graph, groups, arena_array(arena, uint32_t, graph->size + 1),
				 arena_array(arena, uint32_t, graph->size + 1) };
	uint32_t *of = arena_array(arena, uint32_t, graph->size + 1);

	for (unsigned plus = 2; plus--;) {
		*groups = (struct groups){ .of = memset(of, 0xff, graph->size * sizeof *of), .plus = plus };
		if (plus)
			find_trees(&finder);
		else
			find_cliques(&finder);
		if (is_plausible(graph, groups))
			return true;
	}
	return false;
}
