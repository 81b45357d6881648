#include "policies/routing/lanes/lanes.h"

#include "policies/qos.h"
#include "policies/routing/digest.h"
#include "policies/routing/inherited/inherited.h"
#include "policies/routing/order.h"
#include "schema/base/text.h"

static const double INERTIA = 0.5;   /* the hops that an installed entry is worth when links return */
static const double TOLERANCE = 1.1; /* how much more strain than fresh tables those of unknown origin may have */

struct run {
	struct routing_job *job;
	const struct graph *graph;
	const struct scheme *scheme;     /* the engine's own */
	const struct record *past;       /* NULL too if its lanes were inherited, and are being given up */
	uint32_t routed, blank, foreign; /* switches: all, those with empty tables, and with tables that are not ours */
};

static struct installed with_remembered_tree(const struct run *run, const struct scheme *scheme)
{
	const struct graph *graph = run->graph;
	uint8_t *tree = arena_array(run->job->arena, uint8_t, graph->size);
	struct installed installed = { run->job, scheme, NONE, tree, NULL };

	for (uint32_t row = 0; row < graph->size; row++) {
		const struct switch_record *record = run->past ? run->past->of[row] : NULL;

		tree[row] = record ? way_of(graph, graph->link_at[row][record->tree_port]) : NO_WAY;
		if (record && !record->tree_port && !graph->switches[row].stage)
			installed.root = row;
	}
	if (installed.root == NONE)
		installed.root = order_centre(graph);
	return installed;
}

static void count_tables(struct run *run)
{
	const struct routes *installed = run->job->request->installed;

	for (uint32_t row = 0; row < run->graph->size; row++) {
		if (!graph_routes(run->graph, row))
			continue;
		uint32_t digest = digest_table(routes_table(installed, row), installed->stride);

		run->routed++;
		run->blank += !digest;
		run->foreign += !run->past || !run->past->of[row] || run->past->of[row]->digest != digest;
	}
}

/* A few strange tables are switches that restarted, or writes that were cut short. */
static bool tables_are_ours(const struct run *run)
{
	return run->past && run->foreign <= 1 + run->routed / 8;
}

static void give_up_inherited(struct run *run)
{
	if (!run->past || !run->past->inherited.path_sls)
		return;
	run->job->result->moves_path_sls |= 2 * run->blank <= run->routed;
	run->past = NULL;
}

static struct kept keep_on(const struct run *run, const struct scheme *scheme)
{
	struct installed installed = with_remembered_tree(run, scheme);
	struct kept kept;

	kept.draft = installed_keep(&installed, &kept.moved);
	return kept;
}

static const struct lane_draft *keep_manually(struct run *run)
{
	const struct routing_request *request = run->job->request;
	bool inherited = run->past && run->past->inherited.path_sls;
	const struct scheme *scheme = inherited ? inherited_from_record(run->job, run->scheme, run->past) : NULL;
	struct kept kept = scheme ? keep_on(run, scheme) : (struct kept){ 0 };
	/* With a memory but no past, the file has changed the engine. */
	bool by_another =
		run->past ? !tables_are_ours(run) : !request->memory || !request->memory->routing || request->given_sls;

	if (!kept.draft) {
		give_up_inherited(run);
		kept = keep_on(run, run->scheme);
	}
	if (by_another) {
		const struct installed own = with_remembered_tree(run, run->scheme);

		inherited_take_over(run->job, &own, run->past, &kept);
	}
	if (kept.moved)
		routing_warn_of_moves(run->job);
	return kept.draft;
}

/* After links have returned, routes move onto them; once all are back, the fabric is routed afresh. Both are slow. */
static const struct lane_draft *repair(const struct run *run)
{
	struct routing_job *job = run->job;
	struct installed installed = with_remembered_tree(run, run->scheme);
	uint32_t cabling, links = lanes_count_links(run->graph, &cabling);
	bool due = job->improvement_due || links > run->past->links || lanes_healed(job, run->past);
	bool improves = due && job->request->moves == MOVES_WORTHWHILE;
	struct lane_draft *draft = improves && links >= run->past->most_links ? NULL : installed_repair(&installed);

	if (draft && improves)
		lane_draft_improve(draft, INERTIA, 0);
	job->result->may_improve = draft && due && job->request->moves == MOVES_NEEDED;
	job->result->may_move_fewer = improves;
	job->result->awaits_rebalance &= !improves;
	return draft;
}

static bool same_routes(const struct lane_draft *a, const struct lane_draft *b)
{
	for (uint32_t i = 0; i < a->graph->destination_count; i++)
		if (memcmp(a->columns[a->model[i]], b->columns[b->model[i]], a->graph->size) != 0)
			return false;
	return true;
}

/* For a standby that takes over, or a lost state directory: tables that are whole and nearly as good as fresh stay. */
static const struct lane_draft *installed_if_good(const struct run *run, const struct lane_draft *fresh)
{
	const struct lane_draft *installed =
		installed_whole(&(struct installed){ run->job, run->scheme, fresh->root, fresh->tree, NULL });

	if (!installed || same_routes(installed, fresh))
		return fresh;
	struct strain has = lane_draft_strain(installed), best = lane_draft_strain(fresh);

	return has.peak <= TOLERANCE * best.peak && has.typical <= TOLERANCE * best.typical ? installed : fresh;
}

bool lanes_healed(const struct routing_job *job, const struct record *past)
{
	uint32_t cabling;

	return lanes_count_links(job->graph, &cabling) >= past->most_links && cabling != past->cabling;
}

static bool same_grid(const struct grid *a, const struct grid *b)
{
	return a->dimensions == b->dimensions && !memcmp(a->size, b->size, a->dimensions * sizeof *a->size) &&
	       !memcmp(a->wraps, b->wraps, a->dimensions * sizeof *a->wraps);
}

enum course { COURSE_AFRESH, COURSE_COMPARE, COURSE_REPAIR, COURSE_KEEP };

static enum course choose_course(const struct run *run)
{
	const struct routing_request *request = run->job->request;
	const struct record *past = run->past;

	if (request->moves == MOVES_ALL || 2 * run->blank > run->routed)
		return COURSE_AFRESH;
	if (request->scope->spec->routing.rebalance == REBALANCE_MANUAL ||
	    (run->job->as_before && past && past->inherited.path_sls))
		return COURSE_KEEP;
	/* Tables say nothing of SLs that were chosen freely. */
	if (!past)
		return scheme_has_open_pairs(run->scheme) ? COURSE_AFRESH : COURSE_COMPARE;
	if (past->inherited.path_sls || past->sl_count != run->scheme->sl_count ||
	    past->vl_count != run->scheme->vl_count || !same_grid(&past->grid, &run->scheme->grid))
		return COURSE_AFRESH;
	return tables_are_ours(run) ? COURSE_REPAIR : COURSE_AFRESH;
}

void lanes_route(struct routing_job *job, const struct scheme *scheme, const struct record *past)
{
	struct run run = { .job = job, .graph = job->graph, .scheme = scheme, .past = past };

	count_tables(&run);
	enum course course = choose_course(&run);
	const struct lane_draft *draft = course == COURSE_KEEP ? keep_manually(&run) : NULL;

	if (course == COURSE_REPAIR)
		draft = repair(&run);
	if (!draft) {
		draft = lane_draft_afresh(job->arena, scheme);
		job->result->awaits_rebalance = false;
	}
	if (draft->scheme == scheme)
		give_up_inherited(&run);
	lanes_publish(job, course == COURSE_COMPARE ? installed_if_good(&run, draft) : draft, run.past);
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
