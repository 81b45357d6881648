#include "policies/routing/lanes/lanes.h"

#include "policies/qos.h"
#include "policies/routing/digest.h"
#include "policies/routing/order.h"
#include "schema/base/text.h"

static const double INERTIA = 0.5;   /* the hops that an installed entry is worth when links return */
static const double TOLERANCE = 1.1; /* how much more strain than fresh tables those of unknown origin may have */

struct run {
	struct routing_job *job;
	const struct graph *graph;
	const struct scheme *scheme;
	const struct record *past;
	/* The spanning tree to keep, as far as it goes. */
	uint32_t root;
	const uint8_t *tree;
};

/* By destination. One that no switch has a route to gets the scheme's own wish. */
static uint8_t **read_installed(const struct run *run)
{
	const struct graph *graph = run->graph;
	uint8_t **columns = arena_array(run->job->arena, uint8_t *, graph->destination_count + 1);
	uint8_t *ways = arena_alloc(run->job->arena, graph->destination_count + 1, graph->size);
	g_autofree bool *known = g_new0(bool, graph->destination_count + 1);

	for (uint32_t i = 0; i < graph->destination_count; i++)
		columns[i] = ways + (size_t)i * graph->size;
	for (uint32_t row = 0; row < graph->size; row++) {
		const uint8_t *table = routes_table(run->job->request->installed, row);
		uint8_t way_at[PORT_NUMBERS];

		for (unsigned port = 0; port < PORT_NUMBERS; port++)
			way_at[port] = way_of(graph, graph->link_at[row][port]);
		for (uint32_t i = 0; i < graph->destination_count; i++) {
			const struct destination *destination = &graph->destinations[i];
			uint8_t way = destination->row == row ? NO_WAY : way_at[table[destination->lid]];

			columns[i][row] = way;
			known[i] |= way != NO_WAY;
		}
	}
	for (uint32_t i = 0; run->scheme->wish && i < graph->destination_count; i++)
		if (!known[i])
			run->scheme->wish(run->scheme, graph->destinations[i].row, i, columns[i]);
	return columns;
}

/* Takes what it can of the installed routes, and returns the entries left out. As a rule they are sound together. */
static uint32_t adopt_installed(const struct run *run, struct weave *weave, uint8_t *const *wishes, bool tree_first)
{
	bool open = scheme_has_open_pairs(run->scheme);
	uint32_t gaps;

	for (bool at_once = !open;; at_once = false) {
		weave_restart(weave);
		if (tree_first)
			escape_grow(weave, run->root, run->tree);
		if (!at_once)
			return weave_adopt(weave, wishes, open);
		if (weave_adopt_all(weave, wishes, &gaps))
			return gaps;
	}
}

static void recall_tree(struct run *run)
{
	const struct graph *graph = run->graph;
	uint8_t *tree = arena_array(run->job->arena, uint8_t, graph->size);

	run->tree = tree;
	run->root = NONE;
	for (uint32_t row = 0; row < graph->size; row++) {
		const struct switch_record *record = run->past ? run->past->of[row] : NULL;

		tree[row] = record ? way_of(graph, graph->link_at[row][record->tree_port]) : NO_WAY;
		if (record && !record->tree_port && !graph->switches[row].stage)
			run->root = row;
	}
	if (run->root == NONE)
		run->root = order_centre(graph);
}

/*
 * A spanning tree that must fit the installed routes moves none of them, but there may be no such tree. NULL if the
 * routes cannot be completed, or have gaps and must not.
 */
static struct weave *repair(const struct run *run, bool tree_first, bool allow_gaps)
{
	uint8_t **wishes = read_installed(run);
	struct weave *weave = weave_new(run->job->arena, run->scheme, weave_affordable_trees(run->scheme), wishes);
	uint32_t gaps = adopt_installed(run, weave, wishes, tree_first);

	if ((gaps && !allow_gaps) || (!tree_first && !escape_grow(weave, run->root, run->tree)))
		return NULL;
	if (2 * (uint64_t)gaps < (uint64_t)weave->model_count * run->graph->size)
		weave_calibrate(weave);
	return weave_fill_gaps(weave, wishes) ? weave : NULL;
}

static bool arrives_as_installed(const struct run *run, uint32_t row, const struct destination *destination)
{
	for (unsigned hops = 0; hops < MAX_HOPS && row != destination->row; hops++) {
		uint32_t link =
			run->graph->link_at[row][routes_table(run->job->request->installed, row)[destination->lid]];

		if (link == NONE)
			return false;
		row = run->graph->links[link].to;
	}
	return row == destination->row;
}

static bool moves_host_routes(const struct run *run, const struct weave *weave)
{
	const struct graph *graph = run->graph;

	for (uint32_t i = 0; i < graph->destination_count; i++) {
		const struct destination *destination = &graph->destinations[i];

		for (uint32_t row = 0; destination->kind != DESTINATION_SWITCH && row < graph->size; row++) {
			uint32_t link = column_link(graph, weave->columns[weave->model[i]], row);
			uint8_t port = routes_table(run->job->request->installed, row)[destination->lid];

			if (link != NONE && graph->links[link].port != port &&
			    arrives_as_installed(run, row, destination))
				return true;
		}
	}
	return false;
}

static struct weave *keep_and_repair(struct run *run)
{
	uint32_t cabling;

	recall_tree(run);
	struct weave *weave = repair(run, false, true);

	if (!weave)
		weave = repair(run, true, true);
	if (weave && run->past && lanes_count_links(run->graph, &cabling) > run->past->links &&
	    run->job->request->scope->spec->routing.rebalance == REBALANCE_AUTO)
		weave_improve(weave, INERTIA, 0);
	return weave;
}

static bool same_routes(const struct weave *a, const struct weave *b)
{
	for (uint32_t i = 0; i < a->graph->destination_count; i++)
		if (memcmp(a->columns[a->model[i]], b->columns[b->model[i]], a->graph->size) != 0)
			return false;
	return true;
}

/* For a standby that takes over, or a lost state directory: tables that are whole and nearly as good as fresh stay. */
static const struct weave *installed_if_good(struct run *run, const struct weave *fresh)
{
	run->root = fresh->root;
	run->tree = fresh->tree;
	const struct weave *installed = repair(run, false, false);

	if (!installed || same_routes(installed, fresh))
		return fresh;
	struct strain has = weave_strain(installed), best = weave_strain(fresh);

	return has.peak <= TOLERANCE * best.peak && has.typical <= TOLERANCE * best.typical ? installed : fresh;
}

bool lanes_healed(const struct routing_job *job, const struct record *past)
{
	uint32_t cabling;

	return lanes_count_links(job->graph, &cabling) >= past->most_links && cabling != past->cabling;
}

enum course { COURSE_AFRESH, COURSE_COMPARE, COURSE_REPAIR };

static enum course choose_course(const struct run *run)
{
	const struct graph *graph = run->graph;
	const struct routing_request *request = run->job->request;
	const struct record *past = run->past;
	uint32_t blank = 0, foreign = 0, routed = 0;

	for (uint32_t row = 0; row < graph->size; row++) {
		if (!graph_routes(graph, row))
			continue;
		uint32_t digest = digest_table(routes_table(request->installed, row), request->installed->stride);

		routed++;
		blank += !digest;
		foreign += !past || !past->of[row] || past->of[row]->digest != digest;
	}
	if (request->rebalance || 2 * blank > routed)
		return COURSE_AFRESH;
	if (request->scope->spec->routing.rebalance == REBALANCE_MANUAL)
		return COURSE_REPAIR;
	/* Tables say nothing of SLs that were chosen freely. */
	if (!past)
		return scheme_has_open_pairs(run->scheme) ? COURSE_AFRESH : COURSE_COMPARE;
	if (past->sl_count != run->scheme->sl_count || past->vl_count != run->scheme->vl_count ||
	    lanes_healed(run->job, past))
		return COURSE_AFRESH;
	/* A few strange tables are switches that restarted, or writes that were cut short. */
	return foreign <= 1 + routed / 8 ? COURSE_REPAIR : COURSE_AFRESH;
}

void lanes_route(struct routing_job *job, const struct scheme *scheme, const struct record *past)
{
	struct run run = { .job = job, .graph = job->graph, .scheme = scheme, .past = past };
	enum course course = choose_course(&run);
	const struct weave *weave = course == COURSE_REPAIR ? keep_and_repair(&run) : NULL;

	if (!weave)
		weave = weave_afresh(job->arena, scheme);
	if (course == COURSE_REPAIR && job->request->scope->spec->routing.rebalance == REBALANCE_MANUAL &&
	    moves_host_routes(&run, weave))
		routing_warn_of_moves(job);
	lanes_publish(job, course == COURSE_COMPARE ? installed_if_good(&run, weave) : weave, past);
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
