#include "policies/routing/lanes/lanes.h"

#include "policies/qos.h"
#include "policies/routing/history.h"
#include "policies/routing/order.h"
#include "schema/base/text.h"

enum { ROOTS_TO_TRY = 4 };
static const double INERTIA = 0.5; /* the hops that an installed entry is worth when links return */

struct run {
	struct routing_job *job;
	const struct graph *graph;
	const struct scheme *scheme;
	const struct record *past;
};

/* Takes what it can of the wishes before it looks for any other way. Returns the models that have gaps. */
static uint32_t adopt_wishes(struct weave *weave, uint8_t *const *wishes, bool hold, bool *whole)
{
	size_t mark = dependencies_mark(weave->dependencies);
	uint32_t gaps = 0;

	if (hold)
		layers_assign(weave, wishes);
	for (uint32_t i = 0; i < weave->model_count; i++) {
		whole[i] = search_adopt(weave, weave->models[i], wishes[weave->models[i]]);
		gaps += !whole[i];
	}
	dependencies_undo(weave->dependencies, mark);
	dependencies_forgive(weave->dependencies);
	return gaps;
}

static bool fill_gaps(struct weave *weave, uint8_t *const *wishes, const bool *whole)
{
	for (uint32_t i = 0; i < weave->model_count; i++)
		if (!(whole && whole[i]) &&
		    !search_complete(weave, weave->models[i], wishes ? wishes[weave->models[i]] : NULL))
			return false;
	return true;
}

static void make_wishes(struct weave *weave)
{
	const struct scheme *scheme = weave->scheme;

	if (!scheme->wish) {
		fill_gaps(weave, NULL, NULL);
		weave_improve(weave, 0);
		return;
	}
	for (uint32_t i = 0; i < weave->model_count; i++) {
		uint32_t model = weave->models[i];

		scheme->wish(scheme, weave->graph->destinations[model].row, model, weave->columns[model]);
	}
}

static bool has_open_pairs(const struct scheme *scheme)
{
	return scheme->pair_sl && memchr(scheme->pair_sl, NO_SL, (size_t)scheme->graph->size * scheme->graph->size);
}

static bool route_afresh_from(const struct run *run, uint32_t root)
{
	g_autoptr(arena_t) arena = arena_new();
	const struct scheme *scheme = run->scheme;
	struct weave *weave = weave_new(arena, scheme, true);
	bool *whole = arena_array(arena, bool, weave->model_count + 1);
	uint8_t *tree = NULL;

	make_wishes(weave);
	uint8_t **wishes = weave_restart(weave);

	if (scheme->wish) {
		tree = memset(arena_array(arena, uint8_t, run->graph->size), NO_WAY, run->graph->size);
		scheme->wish(scheme, root, NONE, tree);
	}
	/* The trials leave no trace, so that the same SLs give the same routes when they are only remembered. */
	if (has_open_pairs(scheme)) {
		escape_grow(weave, root, tree);
		layers_assign(weave, wishes);
		weave_restart(weave);
	}
	escape_grow(weave, root, tree);
	uint32_t gaps = adopt_wishes(weave, wishes, true, whole);

	if (!fill_gaps(weave, wishes, whole))
		return false;
	if (gaps || (scheme->wish && !scheme->exact))
		weave_improve(weave, 0);
	lanes_publish(run->job, weave, run->past);
	return true;
}

static bool route_afresh(const struct run *run)
{
	const struct graph *graph = run->graph;
	uint32_t root = order_centre(graph);

	for (unsigned tries = 0; tries < ROOTS_TO_TRY; tries++) {
		if (route_afresh_from(run, root))
			return true;
		root += graph->size / ROOTS_TO_TRY;
		do
			root = (root + 1) % graph->size;
		while (graph->switches[root].stage);
	}
	return false;
}

/* A destination that no switch has a route to gets the scheme's own wish. */
static void read_installed(const struct run *run, struct weave *weave)
{
	const struct graph *graph = run->graph;
	g_autofree bool *known = g_new0(bool, graph->destination_count + 1);

	for (uint32_t row = 0; row < graph->size; row++) {
		const uint8_t *table = routes_table(run->job->request->installed, row);

		for (uint32_t i = 0; i < graph->destination_count; i++) {
			const struct destination *destination = &graph->destinations[i];

			if (destination->row != row)
				weave->columns[i][row] = way_of(graph, graph->link_at[row][table[destination->lid]]);
			known[i] |= weave->columns[i][row] != NO_WAY;
		}
	}
	for (uint32_t i = 0; run->scheme->wish && i < graph->destination_count; i++)
		if (!known[i])
			run->scheme->wish(run->scheme, graph->destinations[i].row, i, weave->columns[i]);
}

static bool regrow_tree(const struct run *run, struct weave *weave)
{
	const struct graph *graph = run->graph;
	uint8_t *wish = arena_array(weave->arena, uint8_t, graph->size);
	uint32_t root = NONE;

	for (uint32_t row = 0; row < graph->size; row++) {
		const struct switch_record *record = run->past ? run->past->of[row] : NULL;

		wish[row] = record ? way_of(graph, graph->link_at[row][record->tree_port]) : NO_WAY;
		if (record && !record->tree_port && !graph->switches[row].stage)
			root = row;
	}
	return escape_grow(weave, root == NONE ? order_centre(graph) : root, wish);
}

/* A spanning tree that must fit the installed routes moves none of them, but there may be no such tree. */
static bool repair(const struct run *run, bool tree_first)
{
	g_autoptr(arena_t) arena = arena_new();
	struct weave *weave = weave_new(arena, run->scheme, false);
	bool *whole = arena_array(arena, bool, weave->model_count + 1);
	uint32_t cabling;

	read_installed(run, weave);
	uint8_t **wishes = weave_restart(weave);

	if (tree_first)
		regrow_tree(run, weave);
	uint32_t gaps = adopt_wishes(weave, wishes, has_open_pairs(run->scheme), whole);

	if (!tree_first && !regrow_tree(run, weave))
		return false;
	if (gaps < weave->model_count)
		weave_calibrate(weave);
	if (!fill_gaps(weave, wishes, whole))
		return false;
	if (run->past && lanes_count_links(run->graph, &cabling) > run->past->links &&
	    run->job->request->scope->spec->routing.rebalance == REBALANCE_AUTO)
		weave_improve(weave, INERTIA);
	lanes_publish(run->job, weave, run->past);
	return true;
}

bool lanes_healed(const struct routing_job *job, const struct record *past)
{
	uint32_t cabling;

	return lanes_count_links(job->graph, &cabling) >= past->most_links && cabling != past->cabling;
}

static bool keeps_installed(const struct run *run)
{
	const struct graph *graph = run->graph;
	const struct routing_request *request = run->job->request;
	const struct record *past = run->past;
	uint32_t blank = 0, foreign = 0, routed = 0;

	for (uint32_t row = 0; row < graph->size; row++) {
		if (!graph_routes(graph, row))
			continue;
		uint32_t digest =
			history_table_digest(routes_table(request->installed, row), request->installed->stride);

		routed++;
		blank += !digest;
		foreign += !past || !past->of[row] || past->of[row]->digest != digest;
	}
	if (request->rebalance || 2 * blank > routed)
		return false;
	if (request->scope->spec->routing.rebalance == REBALANCE_MANUAL)
		return true;
	if (!past || past->sl_count != run->scheme->sl_count || past->vl_count != run->scheme->vl_count ||
	    past->mapped != !!run->scheme->lane || lanes_healed(run->job, past))
		return false;
	/* A few strange tables are switches that restarted, or writes that were cut short. */
	return foreign <= 1 + routed / 8;
}

bool lanes_route(struct routing_job *job, const struct scheme *scheme, const struct record *past)
{
	const struct run run = { job, job->graph, scheme, past };

	return (keeps_installed(&run) && (repair(&run, false) || repair(&run, true))) || route_afresh(&run);
}

bool lanes_check_budget(const struct routing_job *job, const char *shape, unsigned sls, unsigned vls, const char **why)
{
	const struct routing_request *request = job->request;

	if (sls <= request->max_sls && vls <= request->max_vls)
		return true;
	*why = arena_printf(job->arena, "%s needs %u SL%s and %u VL%s in each class, but %s", shape, sls,
			    text_plural(sls), vls, text_plural(vls), qos_explain_budget(job->arena, request->scope));
	return false;
}
