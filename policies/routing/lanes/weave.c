#include "policies/routing/lanes/weave.h"

#include <math.h>

/* Efforts count links looked at: a search for one destination looks at each. */
enum { WISHING_EFFORT = 60000000, SEARCHING_EFFORT = 1500000, IMPROVING_EFFORT = 6000000, MAX_PASSES = 24 };
/* A pass that saves less than this many hops for each host pair on a link is the last. */
static const double WORTHWHILE = 0.001;

/*
 * A hop costs 1, and more on a link that is busy: gently above the mean load, which serves random traffic, and steeply
 * near the highest, which serves all-to-all traffic.
 */
static const double CROWDING = 0.5, PEAKING = 2;

static uint8_t **empty_columns(const struct weave *weave)
{
	uint32_t rows = weave->graph->size;
	uint8_t **columns = arena_array(weave->arena, uint8_t *, weave->graph->destination_count + 1);
	uint8_t *ways = arena_alloc(weave->arena, weave->model_count + 1, rows);

	memset(ways, NO_WAY, (size_t)weave->model_count * rows);
	for (uint32_t i = 0; i < weave->model_count; i++)
		columns[weave->models[i]] = ways + (size_t)i * rows;
	return columns;
}

uint64_t weave_affordable_trees(const struct scheme *scheme)
{
	uint64_t effort = scheme->wish ? WISHING_EFFORT : SEARCHING_EFFORT;

	return MAX(effort / ((uint64_t)scheme->graph->size * scheme->graph->link_count + 1), 1);
}

static void share_if_alike(struct weave *weave, uint32_t destination, uint32_t other, uint8_t *const *columns)
{
	bool alike = !columns || memcmp(columns[destination], columns[other], weave->graph->size) == 0;

	weave->model[destination] = alike ? other : destination;
}

static void choose_models_at(struct weave *weave, uint32_t row, uint64_t trees, uint8_t *const *columns)
{
	const struct graph *graph = weave->graph;
	const struct vertex *vertex = &graph->switches[row];
	g_autofree uint32_t *hosts = g_new(uint32_t, vertex->end_destination - vertex->first_destination + 1);
	uint32_t count = 0;

	for (uint32_t i = vertex->first_destination; i < vertex->end_destination; i++) {
		if (graph->destinations[i].kind == DESTINATION_SWITCH)
			continue;
		hosts[count] = i;
		share_if_alike(weave, i, hosts[count % trees], columns);
		weave->weight[weave->model[i]]++;
		count++;
	}
	for (uint32_t i = vertex->first_destination; i < vertex->end_destination; i++)
		if (graph->destinations[i].kind == DESTINATION_SWITCH)
			share_if_alike(weave, i, count ? hosts[0] : vertex->first_destination, columns);
}

/* One destination of each switch in turn, so that none gets all the early choices. Those with no hosts come last. */
static void order_models(struct weave *weave)
{
	const struct graph *graph = weave->graph;
	uint32_t most = 0;

	for (uint32_t row = 0; row < graph->size; row++)
		most = MAX(most, graph->switches[row].end_destination - graph->switches[row].first_destination);
	for (unsigned idle = 0; idle < 2; idle++)
		for (uint32_t offset = 0; offset < most; offset++)
			for (uint32_t row = 0; row < graph->size; row++) {
				uint32_t i = graph->switches[row].first_destination + offset;

				if (i < graph->switches[row].end_destination && weave->model[i] == i &&
				    (weave->weight[i] == 0) == idle)
					weave->models[weave->model_count++] = i;
			}
}

static void unite_sls(struct weave *weave)
{
	const struct graph *graph = weave->graph;

	weave->sls = arena_array(weave->arena, uint16_t *, graph->destination_count + 1);
	for (uint32_t i = 0; i < weave->model_count; i++)
		weave->sls[weave->models[i]] = arena_array(weave->arena, uint16_t, graph->size);
	for (uint32_t i = 0; i < graph->destination_count; i++)
		for (uint32_t row = 0; row < graph->size; row++)
			weave->sls[weave->model[i]][row] |=
				MAX(weave->scheme->sl_sets[(size_t)i * graph->size + row], 1);
}

unsigned weave_sls_towards(const struct weave *weave, uint32_t model)
{
	unsigned sls = 0;

	for (uint32_t row = 0; row < weave->graph->size; row++)
		if (row != weave->graph->destinations[model].row)
			sls |= weave->sls[model][row];
	return MAX(sls, 1);
}

static void set_scale(struct weave *weave, double mean, double peak)
{
	weave->per_mean = 1 / MAX(mean, 1);
	weave->per_peak = 1 / MAX(peak, 1);
	for (uint32_t link = 0; link < weave->graph->link_count; link++)
		weave_add_load(weave, link, 0);
}

/* Before there are routes: as if paths had three hops. */
static void guess_scale(struct weave *weave)
{
	const struct graph *graph = weave->graph;
	double places = 0, lids = 0;

	for (uint32_t row = 0; row < graph->size; row++)
		places += graph->switches[row].places;
	for (uint32_t i = 0; i < weave->model_count; i++)
		lids += weave->weight[weave->models[i]];
	double mean = 3 * places * lids / MAX(graph->link_count, 1);

	set_scale(weave, mean, 4 * mean);
}

struct weave *weave_new(struct arena *arena, const struct scheme *scheme, uint64_t trees, uint8_t *const *columns)
{
	const struct graph *graph = scheme->graph;
	struct weave *weave = arena_array(arena, struct weave, 1);
	uint32_t fastest = 1;

	*weave = (struct weave){
		.arena = arena,
		.graph = graph,
		.scheme = scheme,
		.model = arena_array(arena, uint32_t, graph->destination_count + 1),
		.models = arena_array(arena, uint32_t, graph->destination_count + 1),
		.gaps = arena_array(arena, uint32_t, graph->destination_count + 1),
		.weight = arena_array(arena, uint32_t, graph->destination_count + 1),
		.tree = arena_array(arena, uint8_t, graph->size),
		.tree_sls = scheme->lane ? 1 : (1U << scheme->vl_count) - 1,
		.load = arena_array(arena, int64_t, graph->link_count + 1),
		.slowness = arena_array(arena, double, graph->link_count + 1),
		.price = arena_array(arena, double, graph->link_count + 1),
	};
	for (uint32_t row = 0; row < graph->size; row++)
		choose_models_at(weave, row, trees, columns);
	order_models(weave);
	if (scheme->sl_sets)
		unite_sls(weave);
	for (uint32_t link = 0; link < graph->link_count; link++)
		fastest = MAX(fastest, graph->links[link].mbps);
	for (uint32_t link = 0; link < graph->link_count; link++)
		weave->slowness[link] = (double)fastest / graph->links[link].mbps;
	weave->columns = empty_columns(weave);
	weave->search = search_new(weave);
	guess_scale(weave);
	return weave;
}

uint8_t **weave_restart(struct weave *weave)
{
	const struct scheme *scheme = weave->scheme;
	uint8_t **former = weave->columns;

	weave->columns = empty_columns(weave);
	weave->dependencies = dependencies_new(weave->arena, weave->graph, scheme->vl_count, !scheme->lane);
	memset(weave->load, 0, weave->graph->link_count * sizeof *weave->load);
	guess_scale(weave);
	return former;
}

void weave_write_table(const struct weave *weave, struct routes *routes, uint32_t row)
{
	const struct graph *graph = weave->graph;
	uint8_t *table = routes_edit(routes, row);

	memset(table + 1, LFT_NO_ROUTE, routes->stride - 1);
	for (uint32_t i = 0; i < graph->destination_count; i++) {
		const struct destination *destination = &graph->destinations[i];
		uint32_t link = column_link(graph, weave->columns[weave->model[i]], row);

		table[destination->lid] = link == NONE ? destination->port : graph->links[link].port;
	}
}

/* The cost of a link's load; *price gets its derivative. */
static inline double link_cost(const struct weave *weave, uint32_t link, double *price)
{
	double pairs = (double)weave->load[link], busy = pairs * weave->slowness[link];
	double crowding = busy * weave->per_mean, peaking = busy * weave->per_peak;

	crowding *= CROWDING * crowding;
	for (unsigned i = 0; i < 4; i++)
		peaking *= peaking;
	peaking *= PEAKING;
	*price = 1 + crowding + peaking;
	return pairs * (1 + crowding * (1.0 / 3) + peaking * (1.0 / 17));
}

double weave_add_load(struct weave *weave, uint32_t link, int64_t pairs)
{
	double before = link_cost(weave, link, &weave->price[link]);

	weave->load[link] += pairs;
	return link_cost(weave, link, &weave->price[link]) - before;
}

struct strain weave_strain(const struct weave *weave)
{
	double peak = 0, squares = 0;

	for (uint32_t link = 0; link < weave->graph->link_count; link++) {
		double busy = (double)weave->load[link] * weave->slowness[link];

		squares += busy * busy;
		peak = MAX(peak, busy);
	}
	return (struct strain){ peak, sqrt(squares / MAX(weave->graph->link_count, 1)) };
}

void weave_calibrate(struct weave *weave)
{
	double sum = 0;

	for (uint32_t link = 0; link < weave->graph->link_count; link++)
		sum += (double)weave->load[link] * weave->slowness[link];
	set_scale(weave, sum / MAX(weave->graph->link_count, 1), weave_strain(weave).peak);
}

void weave_improve(struct weave *weave, double inertia, unsigned least_passes)
{
	const struct graph *graph = weave->graph;
	uint64_t passes = IMPROVING_EFFORT / ((uint64_t)weave->model_count * graph->link_count + 1);

	if (weave->dependencies)
		dependencies_ration(weave->dependencies);
	for (uint64_t pass = 0; pass < CLAMP(passes, least_passes, MAX_PASSES); pass++) {
		double saved = 0;

		weave_calibrate(weave);
		if (weave->dependencies)
			dependencies_forgive(weave->dependencies);
		for (uint32_t i = 0; i < weave->model_count; i++)
			saved += search_improve(weave, weave->models[i], inertia);
		if (saved * weave->per_mean <= WORTHWHILE * graph->link_count)
			return;
	}
}
