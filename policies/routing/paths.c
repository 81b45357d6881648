/*
 * A switch's label follows from those of its neighbours, and just one set of labels agrees with itself everywhere. So
 * they are recomputed until none changes, starting from any that are at hand, for a strip of destinations at a time.
 */
#include "policies/routing/paths.h"

#include "schema/base/bitset.h"
#include "schema/base/blob.h"
#include "schema/base/parallel.h"

enum { STRIP = 64, LAST_LABEL = 2 * PATHS_MAX_HOPS + 1 };

/* The memory of a `struct paths`, and all that its labels and digests follow from. */
struct paths_basis {
	struct arena *arena;
	uint32_t size;
	uint64_t *weights; /* by row, for the digests */
	/* The neighbours of a row, each once: those up from first[2 * row], those down from first[2 * row + 1]. */
	uint32_t *first;
	uint16_t *neighbours;
	uint64_t *pinned; /* by row, a set of destinations: must go down, or the root would have no way. Or NULL */
};

struct search {
	struct paths *paths;
	const struct paths *earlier;        /* whose labels and digests it started from, or NULL */
	const bool *doubtful;               /* by row: may disagree with its neighbours */
	bool *relabelled[PARALLEL_WORKERS]; /* by row */
};

static uint8_t *strip_of(const struct paths *paths, uint32_t row, size_t strip)
{
	return paths->labels + row * paths->stride + strip * STRIP;
}

/* True if a label changed. */
static bool relabel(struct paths *paths, uint32_t row, size_t strip)
{
	const struct paths_basis *basis = paths->basis;
	const uint32_t *first = basis->first + 2 * row;
	uint8_t up[STRIP], down[STRIP], *labels = strip_of(paths, row, strip);

	memset(up, PATHS_NO_WAY, STRIP);
	memset(down, PATHS_NO_WAY, STRIP);
	for (uint32_t n = first[0]; n < first[1]; n++) {
		const uint8_t *there = strip_of(paths, basis->neighbours[n], strip);

		for (unsigned i = 0; i < STRIP; i++)
			up[i] = MIN(up[i], there[i]);
	}
	for (uint32_t n = first[1]; n < first[2]; n++) {
		const uint8_t *there = strip_of(paths, basis->neighbours[n], strip);

		for (unsigned i = 0; i < STRIP; i++) {
			uint8_t if_odd = there[i] | (uint8_t)((there[i] & 1) - 1);

			down[i] = MIN(down[i], if_odd);
		}
	}
	if (basis->pinned)
		bitset_each(i, basis->pinned + row * (paths->stride / STRIP) + strip, STRIP)
			up[i] = PATHS_NO_WAY;
	for (unsigned i = 0; i < STRIP; i++) {
		uint8_t by_up = up[i] | 1, by_down = down[i], nearest = MIN(by_up, by_down);

		up[i] = nearest >= LAST_LABEL ? PATHS_NO_WAY : (uint8_t)(nearest + 1 + (by_down < by_up));
	}
	if (row / STRIP == strip)
		up[row % STRIP] = 1;
	if (!memcmp(labels, up, STRIP))
		return false;
	memcpy(labels, up, STRIP);
	return true;
}

static void digest_strip(const struct search *search, uint32_t row, size_t strip)
{
	static const uint8_t nothing[STRIP];
	const uint8_t *now = strip_of(search->paths, row, strip);
	const uint8_t *before = search->earlier ? strip_of(search->earlier, row, strip) : nothing;
	uint64_t *digests = search->paths->digests + strip * STRIP, weight = search->paths->basis->weights[row];

	for (unsigned i = 0; i < STRIP; i++)
		digests[i] += weight * (uint64_t)(now[i] - before[i]);
}

static void settle_strip(void *context, size_t strip, unsigned worker)
{
	const struct search *search = context;
	const struct paths_basis *basis = search->paths->basis;
	uint32_t size = basis->size;
	g_autofree bool *doubtful = g_memdup2(search->doubtful, size), *changed = g_new0(bool, size);

	for (bool backwards = false; memchr(doubtful, true, size); backwards = !backwards)
		for (uint32_t i = 0; i < size; i++) {
			uint32_t row = backwards ? size - 1 - i : i;

			if (!doubtful[row])
				continue;
			doubtful[row] = false;
			if (!relabel(search->paths, row, strip))
				continue;
			changed[row] = search->relabelled[worker][row] = true;
			for (uint32_t n = basis->first[2 * row], end = basis->first[2 * row + 2]; n < end; n++)
				doubtful[basis->neighbours[n]] = true;
		}
	for (uint32_t row = 0; row < size; row++)
		if (changed[row] || !search->earlier)
			digest_strip(search, row, strip);
}

static bool has_same_neighbours(const struct paths_basis *a, const struct paths_basis *b, uint32_t row)
{
	const uint32_t *x = a->first + 2 * row, *y = b->first + 2 * row;

	return x[1] - x[0] == y[1] - y[0] && x[2] - x[0] == y[2] - y[0] &&
	       !memcmp(a->neighbours + x[0], b->neighbours + y[0], (x[2] - x[0]) * sizeof *a->neighbours);
}

static void mark_disturbed(struct paths *paths, const bool *relabelled)
{
	const struct paths_basis *basis = paths->basis;

	for (uint32_t row = 0; row < basis->size; row++) {
		paths->disturbed[row] |= relabelled[row];
		for (uint32_t n = basis->first[2 * row]; relabelled[row] && n < basis->first[2 * row + 2]; n++)
			paths->disturbed[basis->neighbours[n]] = true;
	}
}

static void settle(struct paths *paths, const struct paths *earlier)
{
	uint32_t size = paths->basis->size;
	g_autofree bool *doubtful = g_new(bool, size), *relabelled = g_new0(bool, size *PARALLEL_WORKERS);
	struct search search = { .paths = paths, .earlier = earlier, .doubtful = doubtful };
	size_t effort = size * paths->stride / 16;

	for (uint32_t row = 0; row < size; row++) {
		doubtful[row] = !earlier || !has_same_neighbours(paths->basis, earlier->basis, row);
		effort += doubtful[row] * paths->stride;
	}
	if (earlier) {
		memcpy(paths->labels, earlier->labels, size * paths->stride);
		memcpy(paths->digests, earlier->digests, paths->stride * sizeof *paths->digests);
	} else {
		memset(paths->labels, PATHS_NO_WAY, size * paths->stride);
		memset(paths->digests, 0, paths->stride * sizeof *paths->digests);
	}
	for (unsigned i = 0; i < PARALLEL_WORKERS; i++)
		search.relabelled[i] = relabelled + i * size;
	parallel_each(paths->stride / STRIP, effort, settle_strip, &search);
	paths->disturbed = earlier ? arena_array(paths->basis->arena, bool, size) : NULL;
	for (unsigned i = 0; earlier && i < PARALLEL_WORKERS; i++)
		mark_disturbed(paths, search.relabelled[i]);
}

/*
 * A switch that has a way up as short as its way down keeps both, which closes it to traffic from above. Where that
 * leaves the root with no way, the switches on the tree between it and the destination must give up going up.
 */
static bool pin_stranded(struct paths *paths, const struct graph *graph, const struct order *order)
{
	struct paths_basis *basis = paths->basis;
	size_t words = paths->stride / STRIP;

	for (uint32_t to = 0; to < graph->size; to++) {
		if (!graph_routes(graph, to) || paths_labels(paths, order->root)[to] != PATHS_NO_WAY)
			continue;
		if (!basis->pinned)
			basis->pinned = arena_array(basis->arena, uint64_t, graph->size * words);
		for (uint32_t row = to; row != order->root; row = graph->links[order->parent[row]].to)
			bitset_add(basis->pinned + row * words, to);
	}
	return basis->pinned;
}

static bool joins_all(const struct paths *paths, const struct graph *graph)
{
	for (uint32_t row = 0; row < graph->size; row++) {
		const uint8_t *labels = paths_labels(paths, row), *gap = labels;

		for (; graph_routes(graph, row) && (gap = memchr(gap, PATHS_NO_WAY, labels + graph->size - gap)); gap++)
			if (graph_routes(graph, (uint32_t)(gap - labels)))
				return false;
	}
	return true;
}

static void list_neighbours(struct paths *paths, const struct graph *graph)
{
	struct paths_basis *basis = paths->basis;
	uint32_t count = 0;

	basis->size = graph->size;
	basis->weights = arena_array(basis->arena, uint64_t, graph->size);
	basis->first = arena_array(basis->arena, uint32_t, 2 * graph->size + 1);
	basis->neighbours = arena_array(basis->arena, uint16_t, graph->link_count);
	for (uint32_t row = 0; row < graph->size; row++) {
		basis->weights[row] = blob_mix(1, graph->switches[row].guid) | 1;
		for (unsigned down = 0; down < 2; down++) {
			graph_each_link(link, graph, row)
				if (paths->up[link] != down && !link_is_parallel(graph, link))
					basis->neighbours[count++] = (uint16_t)graph->links[link].to;
			basis->first[2 * row + down + 1] = count;
		}
	}
}

static bool can_start_from(const struct paths_basis *basis, const struct paths_basis *earlier)
{
	return !earlier->pinned && earlier->size == basis->size &&
	       !memcmp(earlier->weights, basis->weights, basis->size * sizeof *basis->weights);
}

struct paths paths_find(struct arena *arena, const struct graph *graph, const struct order *order,
			const struct paths *earlier)
{
	/* An odd number of strips spreads the rows of one over the whole cache. */
	struct paths paths = { .stride = ((graph->size + STRIP - 1) / STRIP | 1) * (size_t)STRIP,
			       .basis = g_atomic_rc_box_new0(struct paths_basis) };
	struct arena *own = paths.basis->arena = arena_new();

	paths_keep(arena, &paths);
	g_atomic_rc_box_release(paths.basis);
	paths.labels = arena_adopt(own, g_aligned_alloc(graph->size, paths.stride, STRIP), g_aligned_free);
	paths.digests = arena_array(own, uint64_t, paths.stride);
	paths.up = arena_array(own, bool, graph->link_count + 1);
	for (uint32_t link = 0; order && link < graph->link_count; link++)
		paths.up[link] = order_goes_up(order, &graph->links[link]);
	list_neighbours(&paths, graph);
	settle(&paths, earlier && earlier->basis && can_start_from(paths.basis, earlier->basis) ? earlier : NULL);
	if (order && pin_stranded(&paths, graph, order))
		settle(&paths, NULL);
	paths.complete = joins_all(&paths, graph);
	return paths;
}

static void clear_basis(void *basis)
{
	arena_free(((struct paths_basis *)basis)->arena);
}

static void release_basis(void *basis)
{
	g_atomic_rc_box_release_full(basis, clear_basis);
}

void paths_keep(struct arena *arena, const struct paths *paths)
{
	arena_adopt(arena, g_atomic_rc_box_acquire(paths->basis), release_basis);
}
