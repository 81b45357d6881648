/*
 * Dimension order. A path's SL has a bit for each ring whose dateline it crosses on a whole torus, and the bit of a
 * link's dimension picks its lane. The SL depends on coordinates alone, so no failure changes it.
 */
#include "policies/routing/lanes/grid.h"
#include "policies/routing/lanes/lanes.h"

static const char NO_GRID[] = "the cabling is no torus, mesh or hypercube";

struct torus {
	const struct layout *layout;
	const char *name;
	uint8_t sl_bit[MAX_DIMENSIONS]; /* 0 where there is no ring long enough to deadlock */
	unsigned sl_count;
	uint32_t (*links)[MAX_DIMENSIONS][2]; /* by row: the first link down and up each dimension, or NONE */
};

static const char *describe(struct arena *arena, const struct grid *grid)
{
	g_autoptr(GString) sizes = g_string_new(NULL);
	bool wraps = false, binary = true;

	for (unsigned i = 0; i < grid->dimensions; i++) {
		g_string_append_printf(sizes, "%s%u", i ? "x" : "", grid->size[i]);
		wraps |= grid->wraps[i];
		binary &= grid->size[i] == 2;
	}
	if (binary)
		return arena_printf(arena, "a hypercube of %u dimensions", grid->dimensions);
	if (grid->dimensions == 1)
		return arena_printf(arena, "a %s of %s switches", wraps ? "ring" : "line", sizes->str);
	return arena_printf(arena, "a %s of %s switches", wraps ? "torus" : "mesh", sizes->str);
}

/* False if there is no layout, or the file grants it too few lanes. */
static bool take_layout(const struct routing_job *job, const struct layout *layout, struct torus *torus,
			const char **why)
{
	if (!layout)
		return false;
	*torus = (struct torus){ .layout = layout, .name = describe(job->arena, &layout->grid), .sl_count = 1 };
	for (unsigned i = 0; i < layout->grid.dimensions; i++)
		if (layout->grid.wraps[i] && layout->grid.size[i] > 4) {
			torus->sl_bit[i] = (uint8_t)torus->sl_count;
			torus->sl_count *= 2;
		}
	*why = arena_printf(job->arena, "the cabling is %s", torus->name);
	/* On one lane, `auto` prefers the engine that is made for it. */
	bool asked = job->request->scope->spec->routing.engine == ENGINE_TORUS;

	return lanes_check_budget(job, torus->name, torus->sl_count, torus->sl_count == 1 && asked ? 1 : 2, why);
}

static bool survey(const struct routing_job *job, const struct record *past, struct torus *torus, const char **why)
{
	return take_layout(job, layout_recall(job->arena, job->graph, past), torus, why) ||
	       take_layout(job, layout_find_grid(job->arena, job->graph), torus, why) ||
	       take_layout(job, layout_find_hypercube(job->arena, job->graph), torus, why);
}

/* The same both ways. Pairs that are half a ring apart take the two halves in turn. */
static bool crosses_dateline(const struct grid *grid, unsigned dimension, unsigned a, unsigned b)
{
	unsigned twice = 2 * (MAX(a, b) - MIN(a, b)), size = grid->size[dimension];

	return grid->wraps[dimension] && (twice > size || (twice == size && MIN(a, b) % 2));
}

static uint8_t *pair_sls(const struct routing_job *job, const struct torus *torus)
{
	const struct layout *layout = torus->layout;
	size_t size = job->graph->size;
	uint8_t *sls = arena_alloc(job->arena, size, size);
	g_autofree unsigned *at = g_new(unsigned, size);

	for (unsigned i = 0; i < layout->grid.dimensions; i++) {
		for (uint32_t row = 0; row < size; row++)
			at[row] = layout_coordinate(layout, layout->position[row], i);
		for (uint32_t a = 0; a < size; a++)
			for (uint32_t b = 0; b < size; b++)
				if (crosses_dateline(&layout->grid, i, at[a], at[b]))
					sls[a * size + b] |= torus->sl_bit[i];
	}
	return sls;
}

/* A ring of four is a square: it needs no dateline if paths to the far corner all take the same pair of sides first. */
static bool goes_up(const struct grid *grid, unsigned dimension, unsigned from, unsigned to, bool avoid_dateline)
{
	bool square = grid->wraps[dimension] && grid->size[dimension] == 4;

	if (square && (from ^ to) == 2)
		return from % 2 == 0;
	return (to > from) != ((square || !avoid_dateline) && crosses_dateline(grid, dimension, from, to));
}

/* The first link of a way along one ring to a coordinate; NONE if it is broken, or crosses a drained switch. */
static uint32_t along_ring(const struct scheme *scheme, uint32_t row, uint32_t home, unsigned dimension, bool up)
{
	const struct torus *torus = scheme->context;
	const struct layout *layout = torus->layout;
	const struct graph *graph = scheme->graph;
	unsigned goal = layout_coordinate(layout, layout->position[home], dimension);
	uint32_t first = torus->links[row][dimension][up];

	for (uint32_t link = first; link != NONE; link = torus->links[row][dimension][up]) {
		row = graph->links[link].to;
		if (graph->switches[row].stage && row != home)
			break;
		if (layout_coordinate(layout, layout->position[row], dimension) == goal)
			return first;
	}
	return NONE;
}

/* A ring that is broken cannot deadlock, so the long way round is as safe. The spanning tree avoids the datelines. */
static void preference(const struct scheme *scheme, uint32_t home, uint32_t destination, uint8_t *column)
{
	const struct layout *layout = ((const struct torus *)scheme->context)->layout;
	const struct graph *graph = scheme->graph;

	for (uint32_t row = 0; row < graph->size; row++) {
		if (row == home || !graph_routes(graph, row))
			continue;
		unsigned dimension = layout_first_difference(layout, layout->position[row], layout->position[home]);
		unsigned from = layout_coordinate(layout, layout->position[row], dimension);
		unsigned to = layout_coordinate(layout, layout->position[home], dimension);
		bool up = goes_up(&layout->grid, dimension, from, to, destination == NONE);
		uint32_t link = along_ring(scheme, row, home, dimension, up);

		if (link == NONE)
			link = along_ring(scheme, row, home, dimension, !up);
		if (link != NONE)
			column[row] = way_of(graph, parallel_link(graph, link, destination));
	}
}

/* Returns whether every switch and cable is there, and all are alike. */
static bool map_links(const struct routing_job *job, struct torus *torus, uint8_t *kind)
{
	const struct graph *graph = job->graph;
	const struct layout *layout = torus->layout;
	bool regular = true;

	torus->links = arena_alloc(job->arena, graph->size, sizeof *torus->links);
	memset(torus->links, 0xff, graph->size * sizeof *torus->links);
	for (uint32_t link = graph->link_count; link--;) {
		uint32_t from = layout->position[graph->links[link].from], to = layout->position[graph->links[link].to];
		unsigned dimension = layout_first_difference(layout, from, to);

		kind[link] = (uint8_t)(dimension + 1);
		torus->links[graph->links[link].from][dimension]
			    [layout_neighbour(layout, from, dimension, true) == to] = link;
		regular &= graph->links[link].mbps == graph->links[0].mbps;
	}
	for (uint32_t position = 0; regular && position < layout->cells; position++) {
		uint32_t row = layout->row[position];

		regular = row != NONE && !graph->switches[row].stage;
		for (unsigned i = 0; regular && i < layout->grid.dimensions; i++)
			regular = torus->links[row][i][true] != NONE ||
				  layout_neighbour(layout, position, i, true) == NONE;
	}
	return regular;
}

/* A way round a failure turns back to an earlier dimension. Where there are lanes to spare, that hop has its own. */
static void map_lanes(const struct routing_job *job, const struct torus *torus, struct scheme *scheme)
{
	unsigned plain = MIN(torus->sl_count, 2), sets = MIN(job->request->max_vls / plain, 2);

	scheme->vl_count = plain * sets;
	if (scheme->vl_count == 1)
		return;
	scheme->lane = arena_alloc(job->arena, PORT_KINDS, sizeof *scheme->lane);
	for (unsigned in = 0; in < PORT_KINDS; in++)
		for (unsigned out = 1; out < PORT_KINDS; out++)
			for (unsigned sl = 0; sl < torus->sl_count; sl++)
				scheme->lane[in][out][sl] =
					(uint8_t)(!!(sl & torus->sl_bit[out - 1]) + (sets > 1 && in > out ? plain : 0));
}

static bool route(struct routing_job *job, GError **error)
{
	const struct record *past = record_recall(job);
	struct torus torus;
	const char *why = NO_GRID;

	if (!survey(job, past, &torus, &why))
		return error_set(error,
				 "routing.engine: torus cannot route this fabric: %s; mend the cabling, or choose "
				 "afresh with `fabctl apply --rebalance`",
				 why);
	struct scheme scheme = {
		.graph = job->graph,
		.sl_count = torus.sl_count,
		.kind = arena_array(job->arena, uint8_t, job->graph->link_count + 1),
		.pair_sl = torus.sl_count > 1 ? pair_sls(job, &torus) : NULL,
		.preference = preference,
		.context = &torus,
		.grid = torus.layout->grid,
		.position = torus.layout->position,
	};

	scheme.exact = map_links(job, &torus, scheme.kind);
	map_lanes(job, &torus, &scheme);
	lanes_route(job, &scheme, past);
	return true;
}

static bool is_torus(const struct routing_job *job, const char **why)
{
	struct torus torus;

	if (job->request->scope->spec->routing.engine == ENGINE_TORUS)
		*why = NO_GRID;
	return survey(job, record_recall(job), &torus, why);
}

const struct routing_engine torus_engine = { ENGINE_TORUS, true, is_torus, route, 1 };
