#include "policies/routing/paths.h"

#include "schema/base/bitset.h"

/* A breadth-first search from all destinations at once. Each array has, for each switch, a set of destinations. */
struct search {
	const struct graph *graph;
	struct paths *paths;
	size_t words;
	uint64_t *seen;
	uint64_t *reached, *descends;           /* in the last round; and of those, by ways that only go down */
	uint64_t *next_reached, *next_descends; /* in this round */
	uint64_t *pinned;                       /* must go down, or the root would have no way */
};

static void unite(uint64_t *restrict into, const uint64_t *restrict from, size_t words)
{
	for (size_t word = 0; word < words; word++)
		into[word] |= from[word];
}

/* True if the switch reached another destination. */
static bool extend(struct search *search, uint32_t row, unsigned hops)
{
	const struct graph *graph = search->graph;
	size_t words = search->words, at = row * words;
	uint64_t *by_up = memset(search->next_reached + at, 0, words * sizeof(uint64_t));
	uint64_t *by_down = memset(search->next_descends + at, 0, words * sizeof(uint64_t));
	uint8_t *labels = search->paths->labels + (size_t)row * graph->size;
	bool any = false;

	graph_each_link(link, graph, row) {
		size_t far = graph->links[link].to * words;

		if (link_is_parallel(graph, link))
			continue;
		if (search->paths->up[link])
			unite(by_up, search->reached + far, words);
		else
			unite(by_down, search->descends + far, words);
	}
	for (size_t word = 0; word < words; word++) {
		uint64_t up = by_up[word] & ~search->seen[at + word] & ~search->pinned[at + word];
		uint64_t down = by_down[word] & ~search->seen[at + word] & ~up;

		by_up[word] = up | down;
		by_down[word] = down;
		search->seen[at + word] |= up | down;
		for (uint64_t rest = up | down; rest; rest &= rest - 1) {
			unsigned bit = (unsigned)__builtin_ctzll(rest);

			labels[word * 64 + bit] = (uint8_t)(hops * 2 + (down >> bit & 1));
			any = true;
		}
	}
	return any;
}

static void swap_sets(uint64_t **a, uint64_t **b)
{
	uint64_t *first = *a;

	*a = *b;
	*b = first;
}

static void run(struct search *search)
{
	uint32_t size = search->graph->size;
	size_t bytes = size * search->words * sizeof(uint64_t);
	bool more = true;

	memset(search->paths->labels, PATHS_NO_WAY, (size_t)size * size);
	memset(search->seen, 0, bytes);
	for (uint32_t row = 0; row < size; row++) {
		bitset_add(search->seen + row * search->words, row);
		search->paths->labels[(size_t)row * size + row] = 1;
	}
	memcpy(search->reached, search->seen, bytes);
	memcpy(search->descends, search->seen, bytes);
	for (unsigned hops = 1; more && hops <= PATHS_MAX_HOPS; hops++) {
		more = false;
		for (uint32_t row = 0; row < size; row++)
			more |= extend(search, row, hops);
		swap_sets(&search->reached, &search->next_reached);
		swap_sets(&search->descends, &search->next_descends);
	}
}

/*
 * A switch that has a way up as short as its way down keeps both, which closes it to traffic from above. Where that
 * leaves the root with no way, the switches on the tree between it and the destination must give up going up.
 */
static bool pin_stranded(struct search *search, const struct order *order)
{
	const struct graph *graph = search->graph;
	bool any = false;

	for (uint32_t to = 0; to < graph->size; to++) {
		if (!graph_routes(graph, to) || paths_labels(search->paths, order->root)[to] != PATHS_NO_WAY)
			continue;
		for (uint32_t row = to; row != order->root; row = graph->links[order->parent[row]].to)
			bitset_add(search->pinned + row * search->words, to);
		any = true;
	}
	return any;
}

struct paths paths_find(struct arena *arena, const struct graph *graph, const struct order *order)
{
	size_t words = bitset_words(graph->size), set = graph->size * words, routed = 0;
	g_autofree uint64_t *sets = g_new0(uint64_t, 6 * set);
	struct paths paths = {
		.size = graph->size,
		.labels = arena_alloc(arena, graph->size, graph->size),
		.up = arena_array(arena, bool, graph->link_count + 1),
	};
	struct search search = {
		graph, &paths, words, sets, sets + set, sets + 2 * set, sets + 3 * set, sets + 4 * set, sets + 5 * set,
	};

	for (uint32_t link = 0; order && link < graph->link_count; link++)
		paths.up[link] = order_goes_up(order, &graph->links[link]);
	run(&search);
	if (order && pin_stranded(&search, order))
		run(&search);
	for (uint32_t row = 0; row < graph->size; row++)
		routed += graph_routes(graph, row);
	paths.complete = true;
	for (uint32_t row = 0; row < graph->size; row++)
		if (graph_routes(graph, row) && bitset_count(search.seen + row * words, graph->size) != routed)
			paths.complete = false;
	return paths;
}
