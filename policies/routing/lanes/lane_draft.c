#include "policies/routing/lanes/lane_draft.h"

#include <math.h>

/* Efforts count links looked at: a search for one destination looks at each. */
enum { PREFERENCE_EFFORT = 60000000, SEARCHING_EFFORT = 1500000, IMPROVING_EFFORT = 6000000, MAX_PASSES = 24 };
/* A pass that saves less than this many hops for each host pair on a link is the last. */
static const double WORTHWHILE = 0.001;

/*
 * A hop costs 1, and more on a link that is busy: gently above the mean load, which serves random traffic, and steeply
 * near the highest, which serves all-to-all traffic.
 */
static const double CROWDING = 0.5, PEAKING = 2;

static uint8_t **empty_columns(const struct lane_draft *draft)
{
	uint32_t rows = draft->graph->size;
	uint8_t **columns = arena_array(draft->arena, uint8_t *, draft->graph->destination_count + 1);
	uint8_t *ways = arena_alloc(draft->arena, draft->model_count + 1, rows);

	memset(ways, NO_WAY, (size_t)draft->model_count * rows);
	for (uint32_t i = 0; i < draft->model_count; i++)
		columns[draft->models[i]] = ways + (size_t)i * rows;
	return columns;
}

uint64_t lane_draft_affordable_trees(const struct scheme *scheme)
{
	uint64_t effort = scheme->preference ? PREFERENCE_EFFORT : SEARCHING_EFFORT;

	return MAX(effort / ((uint64_t)scheme->graph->size * scheme->graph->link_count + 1), 1);
}

static void share_if_alike(struct lane_draft *draft, uint32_t destination, uint32_t other, uint8_t *const *columns)
{
	bool alike = !columns || memcmp(columns[destination], columns[other], draft->graph->size) == 0;

	draft->model[destination] = alike ? other : destination;
}

static void choose_models_at(struct lane_draft *draft, uint32_t row, uint64_t trees, uint8_t *const *columns)
{
	const struct graph *graph = draft->graph;
	const struct vertex *vertex = &graph->switches[row];
	g_autofree uint32_t *hosts = g_new(uint32_t, vertex->end_destination - vertex->first_destination + 1);
	uint32_t count = 0;

	for (uint32_t i = vertex->first_destination; i < vertex->end_destination; i++) {
		if (graph->destinations[i].kind == DESTINATION_SWITCH)
			continue;
		hosts[count] = i;
		share_if_alike(draft, i, hosts[count % trees], columns);
		draft->weight[draft->model[i]]++;
		count++;
	}
	for (uint32_t i = vertex->first_destination; i < vertex->end_destination; i++)
		if (graph->destinations[i].kind == DESTINATION_SWITCH)
			share_if_alike(draft, i, count ? hosts[0] : vertex->first_destination, columns);
}

/* One destination of each switch in turn, so that none gets all the early choices. Those with no hosts come last. */
static void order_models(struct lane_draft *draft)
{
	const struct graph *graph = draft->graph;
	uint32_t most = 0;

	for (uint32_t row = 0; row < graph->size; row++)
		most = MAX(most, graph->switches[row].end_destination - graph->switches[row].first_destination);
	for (unsigned idle = 0; idle < 2; idle++)
		for (uint32_t offset = 0; offset < most; offset++)
			for (uint32_t row = 0; row < graph->size; row++) {
				uint32_t i = graph->switches[row].first_destination + offset;

				if (i < graph->switches[row].end_destination && draft->model[i] == i &&
				    (draft->weight[i] == 0) == idle)
					draft->models[draft->model_count++] = i;
			}
}

static void unite_sls(struct lane_draft *draft)
{
	const struct graph *graph = draft->graph;

	draft->sls = arena_array(draft->arena, uint16_t *, graph->destination_count + 1);
	for (uint32_t i = 0; i < draft->model_count; i++)
		draft->sls[draft->models[i]] = arena_array(draft->arena, uint16_t, graph->size);
	for (uint32_t i = 0; i < graph->destination_count; i++)
		for (uint32_t row = 0; row < graph->size; row++)
			draft->sls[draft->model[i]][row] |=
				MAX(draft->scheme->sl_sets[(size_t)i * graph->size + row], 1);
}

unsigned lane_draft_sls_towards(const struct lane_draft *draft, uint32_t model)
{
	unsigned sls = 0;

	for (uint32_t row = 0; row < draft->graph->size; row++)
		if (row != draft->graph->destinations[model].row)
			sls |= draft->sls[model][row];
	return MAX(sls, 1);
}

static void set_scale(struct lane_draft *draft, double mean, double peak)
{
	draft->per_mean = 1 / MAX(mean, 1);
	draft->per_peak = 1 / MAX(peak, 1);
	for (uint32_t link = 0; link < draft->graph->link_count; link++)
		lane_draft_add_load(draft, link, 0);
}

/* Before there are routes: as if paths had three hops. */
static void guess_scale(struct lane_draft *draft)
{
	const struct graph *graph = draft->graph;
	double places = 0, lids = 0;

	for (uint32_t row = 0; row < graph->size; row++)
		places += graph->switches[row].places;
	for (uint32_t i = 0; i < draft->model_count; i++)
		lids += draft->weight[draft->models[i]];
	double mean = 3 * places * lids / MAX(graph->link_count, 1);

	set_scale(draft, mean, 4 * mean);
}

struct lane_draft *lane_draft_new(struct arena *arena, const struct scheme *scheme, uint64_t trees,
				  uint8_t *const *columns)
{
	const struct graph *graph = scheme->graph;
	struct lane_draft *draft = arena_array(arena, struct lane_draft, 1);
	uint32_t fastest = 1;

	*draft = (struct lane_draft){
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
		choose_models_at(draft, row, trees, columns);
	order_models(draft);
	if (scheme->sl_sets)
		unite_sls(draft);
	for (uint32_t link = 0; link < graph->link_count; link++)
		fastest = MAX(fastest, graph->links[link].mbps);
	for (uint32_t link = 0; link < graph->link_count; link++)
		draft->slowness[link] = (double)fastest / graph->links[link].mbps;
	draft->columns = empty_columns(draft);
	draft->search = search_new(draft);
	guess_scale(draft);
	return draft;
}

uint8_t **lane_draft_restart(struct lane_draft *draft)
{
	const struct scheme *scheme = draft->scheme;
	uint8_t **former = draft->columns;

	draft->columns = empty_columns(draft);
	draft->dependencies = dependencies_new(draft->arena, draft->graph, scheme->vl_count, !scheme->lane);
	memset(draft->load, 0, draft->graph->link_count * sizeof *draft->load);
	guess_scale(draft);
	return former;
}

void lane_draft_write_table(const struct lane_draft *draft, struct routes *routes, uint32_t row)
{
	const struct graph *graph = draft->graph;
	uint8_t *table = routes_edit(routes, row);

	memset(table + 1, LFT_NO_ROUTE, routes->stride - 1);
	for (uint32_t i = 0; i < graph->destination_count; i++) {
		const struct destination *destination = &graph->destinations[i];
		uint32_t link = column_link(graph, draft->columns[draft->model[i]], row);

		table[destination->lid] = link == NONE ? destination->port : graph->links[link].port;
	}
}

/* The cost of a link's load; *price gets its derivative. */
static inline double link_cost(const struct lane_draft *draft, uint32_t link, double *price)
{
	double pairs = (double)draft->load[link], busy = pairs * draft->slowness[link];
	double crowding = busy * draft->per_mean, peaking = busy * draft->per_peak;

	crowding *= CROWDING * crowding;
	for (unsigned i = 0; i < 4; i++)
		peaking *= peaking;
	peaking *= PEAKING;
	*price = 1 + crowding + peaking;
	return pairs * (1 + crowding * (1.0 / 3) + peaking * (1.0 / 17));
}

double lane_draft_add_load(struct lane_draft *draft, uint32_t link, int64_t pairs)
{
	double before = link_cost(draft, link, &draft->price[link]);

	draft->load[link] += pairs;
	return link_cost(draft, link, &draft->price[link]) - before;
}

struct strain lane_draft_strain(const struct lane_draft *draft)
{
	double peak = 0, squares = 0;

	for (uint32_t link = 0; link < draft->graph->link_count; link++) {
		double busy = (double)draft->load[link] * draft->slowness[link];

		squares += busy * busy;
		peak = MAX(peak, busy);
	}
	return (struct strain){ peak, sqrt(squares / MAX(draft->graph->link_count, 1)) };
}

void lane_draft_calibrate(struct lane_draft *draft)
{
	double sum = 0;

	for (uint32_t link = 0; link < draft->graph->link_count; link++)
		sum += (double)draft->load[link] * draft->slowness[link];
	set_scale(draft, sum / MAX(draft->graph->link_count, 1), lane_draft_strain(draft).peak);
}

void lane_draft_improve(struct lane_draft *draft, double inertia, unsigned least_passes)
{
	const struct graph *graph = draft->graph;
	uint64_t passes = IMPROVING_EFFORT / ((uint64_t)draft->model_count * graph->link_count + 1);

	if (draft->dependencies)
		dependencies_ration(draft->dependencies);
	for (uint64_t pass = 0; pass < CLAMP(passes, least_passes, MAX_PASSES); pass++) {
		double saved = 0;

		lane_draft_calibrate(draft);
		if (draft->dependencies)
			dependencies_forgive(draft->dependencies);
		for (uint32_t i = 0; i < draft->model_count; i++)
			saved += search_improve(draft, draft->models[i], inertia);
		if (saved * draft->per_mean <= WORTHWHILE * graph->link_count)
			return;
	}
}
