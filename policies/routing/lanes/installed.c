#include "policies/routing/lanes/installed.h"

/* The effort counts links looked at: a search for one destination looks at each. */
enum { MOST_ATTEMPTS = 500, ATTEMPTS_EFFORT = 50000000 };

uint8_t **installed_columns(const struct routing_job *job, const struct scheme *scheme)
{
	const struct graph *graph = job->graph;
	uint8_t **columns = arena_array(job->arena, uint8_t *, graph->destination_count + 1);
	uint8_t *ways = arena_alloc(job->arena, graph->destination_count + 1, graph->size);
	g_autofree bool *known = g_new0(bool, graph->destination_count + 1);

	for (uint32_t i = 0; i < graph->destination_count; i++)
		columns[i] = ways + (size_t)i * graph->size;
	for (uint32_t row = 0; row < graph->size; row++) {
		const uint8_t *table = routes_table(job->request->installed, row);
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
	for (uint32_t i = 0; scheme->preference && i < graph->destination_count; i++)
		if (!known[i])
			scheme->preference(scheme, graph->destinations[i].row, i, columns[i]);
	return columns;
}

static struct lane_draft *draft_for(const struct installed *installed, uint8_t *const *preferences)
{
	return lane_draft_new(installed->job->arena, installed->scheme, lane_draft_affordable_trees(installed->scheme),
			      preferences);
}

/* Takes what it can of the preferred routes, and returns the entries left out. As a rule they are sound together. */
static uint32_t adopt(const struct installed *installed, struct lane_draft *draft, uint8_t *const *preferences,
		      bool tree_first)
{
	bool open = scheme_has_open_pairs(installed->scheme);
	uint32_t gaps;

	for (bool at_once = !open;; at_once = false) {
		lane_draft_restart(draft);
		if (tree_first)
			escape_grow(draft, installed->root, installed->tree);
		if (!at_once)
			return lane_draft_adopt(draft, preferences, open);
		if (lane_draft_adopt_all(draft, preferences, &gaps))
			return gaps;
	}
}

static struct lane_draft *complete(struct lane_draft *draft, uint8_t *const *preferences, uint32_t gaps)
{
	if (2 * (uint64_t)gaps < (uint64_t)draft->model_count * draft->graph->size)
		lane_draft_calibrate(draft);
	return lane_draft_fill_gaps(draft, preferences) ? draft : NULL;
}

/* A spanning tree that must fit the installed routes moves none of them, but there may be no such tree. */
static struct lane_draft *repair_around_routes(const struct installed *installed, uint8_t *const *preferences,
					       bool allow_gaps)
{
	struct lane_draft *draft = draft_for(installed, preferences);
	uint32_t gaps = adopt(installed, draft, preferences, false);

	if ((gaps && !allow_gaps) || !escape_grow(draft, installed->root, installed->tree))
		return NULL;
	return complete(draft, preferences, gaps);
}

/* Room for the tree on an SL moves many of that SL's routes, so only those get it that need it. */
static struct lane_draft *repair_around_tree(const struct installed *installed, uint8_t *const *preferences)
{
	for (unsigned unrouted_sls = 0;;) {
		struct lane_draft *draft = draft_for(installed, preferences);

		draft->tree_sls |= unrouted_sls;
		if (complete(draft, preferences, adopt(installed, draft, preferences, true)))
			return draft;
		if (!(draft->unrouted_sls & ~draft->tree_sls))
			return NULL;
		unrouted_sls |= draft->unrouted_sls;
	}
}

struct lane_draft *installed_whole(const struct installed *installed)
{
	return repair_around_routes(installed, installed_columns(installed->job, installed->scheme), false);
}

struct lane_draft *installed_repair(const struct installed *installed)
{
	uint8_t **preferences = installed_columns(installed->job, installed->scheme);
	struct lane_draft *draft = repair_around_routes(installed, preferences, true);

	return draft ? draft : repair_around_tree(installed, preferences);
}

/* Copies from one column into another the way from a switch, if it leads home or to a way that is there already. */
static void copy_way(const struct graph *graph, uint32_t home, const uint8_t *from, uint8_t *to, uint32_t first)
{
	uint32_t row = first;

	for (unsigned hops = 0; row != home && to[row] == NO_WAY; hops++) {
		if (from[row] == NO_WAY || hops == MAX_HOPS)
			return;
		row = graph->links[column_link(graph, from, row)].to;
	}
	for (row = first; row != home && to[row] == NO_WAY; row = graph->links[column_link(graph, from, row)].to)
		to[row] = from[row];
}

/* The entries for hosts' LIDs that arrive: all of them, or just those that hosts' packets take. */
static uint8_t **towards_hosts(const struct routing_job *job, uint8_t *const *preferences, bool from_hosts)
{
	const struct graph *graph = job->graph;
	uint8_t **columns = arena_array(job->arena, uint8_t *, graph->destination_count + 1);

	for (uint32_t i = 0; i < graph->destination_count; i++) {
		const struct destination *destination = &graph->destinations[i];

		columns[i] = memset(arena_array(job->arena, uint8_t, graph->size), NO_WAY, graph->size);
		for (uint32_t row = 0; destination->kind != DESTINATION_SWITCH && row < graph->size; row++)
			if (!from_hosts || graph->switches[row].hosts)
				copy_way(graph, destination->row, preferences[i], columns[i], row);
	}
	return columns;
}

static uint64_t count_moved(const struct lane_draft *draft, uint8_t *const *columns)
{
	uint64_t moved = 0;

	for (uint32_t i = 0; i < draft->graph->destination_count; i++)
		for (uint32_t row = 0; row < draft->graph->size; row++)
			moved += columns[i][row] != NO_WAY && columns[i][row] != draft->columns[draft->model[i]][row];
	return moved;
}

struct contest {
	const struct installed *installed;
	uint8_t **preferences, **to_hosts, **between_hosts;
	uint32_t root; /* with `tree`, the preferred tree for the next attempt */
	uint8_t *tree;
	struct lane_draft *best;
	uint64_t moved_between, moved_to; /* of its entries */
};

static void enter(struct contest *contest, struct lane_draft *draft)
{
	if (!draft)
		return;
	uint64_t between = count_moved(draft, contest->between_hosts), to = count_moved(draft, contest->to_hosts);

	if (!contest->best || between < contest->moved_between ||
	    (between == contest->moved_between && to < contest->moved_to)) {
		contest->best = draft;
		contest->moved_between = between;
		contest->moved_to = to;
	}
}

/* `first` has the first claim; then `second`, which includes it or is NULL; then the spanning tree; then the rest. */
static struct lane_draft *repair_by_rank(struct contest *contest, uint8_t *const *first, uint8_t *const *second)
{
	struct lane_draft *draft = draft_for(contest->installed, contest->preferences);
	uint32_t gaps = adopt(contest->installed, draft, first, false);

	if (second)
		lane_draft_adopt(draft, second, false);
	if (!escape_seek(draft, &contest->root, contest->tree))
		return NULL;
	if (first != contest->preferences)
		gaps = lane_draft_adopt(draft, contest->preferences, false);
	return complete(draft, contest->preferences, gaps);
}

static bool carries_all_hosts(const struct lane_draft *draft)
{
	const struct graph *graph = draft->graph;

	for (uint32_t i = 0; i < graph->destination_count; i++)
		for (uint32_t row = 0; graph->destinations[i].kind != DESTINATION_SWITCH && row < graph->size; row++)
			if (graph->switches[row].hosts && row != graph->destinations[i].row &&
			    draft->columns[draft->model[i]][row] == NO_WAY)
				return false;
	return true;
}

/* Fills the gaps towards hosts, by turns that are in use wherever it can. A model that fails moves to the front. */
static bool extend_frugally(struct lane_draft *draft, uint8_t *const *preferences)
{
	for (uint32_t i = 0; i < draft->model_count; i++) {
		uint32_t model = draft->models[i];

		if (!draft->weight[model]) {
			draft->gaps[i] = search_adopt(draft, model, preferences[model]);
			continue;
		}
		dependencies_freeze(draft->dependencies, true);
		draft->gaps[i] = search_extend(draft, model, preferences[model]);
		dependencies_freeze(draft->dependencies, false);
		if (draft->gaps[i] && (draft->gaps[i] = search_extend(draft, model, preferences[model]))) {
			memmove(draft->models + 1, draft->models, i * sizeof *draft->models);
			draft->models[0] = model;
			return false;
		}
	}
	return true;
}

/*
 * In a damaged tree, switches with no hosts must go down and up again, and a few such turns shut out all others. So
 * their routes are sought anew round the routes between hosts, if those are whole, with one root after another.
 */
static struct lane_draft *repair_around_hosts(const struct contest *contest)
{
	const struct installed *installed = contest->installed;
	const struct graph *graph = installed->job->graph;
	uint32_t count = contest->best->model_count;
	g_autofree uint32_t *order = g_memdup2(contest->best->models, count * sizeof *order);
	uint64_t attempts = MIN(MOST_ATTEMPTS, 1 + ATTEMPTS_EFFORT / (1 + (uint64_t)count * graph->link_count));

	for (uint64_t attempt = 0; attempt < attempts; attempt++) {
		g_autoptr(arena_t) arena = arena_new();
		struct lane_draft *draft = lane_draft_new(
			arena, installed->scheme, lane_draft_affordable_trees(installed->scheme), contest->preferences);
		uint32_t root = (uint32_t)(blob_mix(attempt, 1) % graph->size);

		memcpy(draft->models, order, count * sizeof *order);
		adopt(installed, draft, contest->between_hosts, false);
		if (!carries_all_hosts(draft))
			return NULL;
		if (((!graph->switches[root].stage && escape_grow(draft, root, NULL)) ||
		     escape_grow(draft, contest->root, contest->tree)) &&
		    extend_frugally(draft, contest->preferences)) {
			arena_adopt(installed->job->arena, g_steal_pointer(&arena), (GDestroyNotify)arena_free);
			return complete(draft, contest->preferences, 0);
		}
		memcpy(order, draft->models, count * sizeof *order);
	}
	return NULL;
}

static void prefer_given_tree(struct contest *contest)
{
	const struct installed *installed = contest->installed;

	contest->root = installed->root;
	contest->tree = arena_copy(installed->job->arena, installed->tree, installed->job->graph->size);
}

struct lane_draft *installed_keep(const struct installed *installed, uint64_t *moved)
{
	const struct routing_job *job = installed->job;
	struct contest contest = { .installed = installed,
				   .preferences = installed->columns ? installed->columns
								     : installed_columns(job, installed->scheme) };

	contest.to_hosts = towards_hosts(job, contest.preferences, false);
	contest.between_hosts = towards_hosts(job, contest.preferences, true);
	prefer_given_tree(&contest);
	enter(&contest, repair_by_rank(&contest, contest.preferences, NULL));
	if (!contest.best || contest.moved_to)
		enter(&contest, repair_by_rank(&contest, contest.between_hosts, contest.to_hosts));
	if (!contest.best || contest.moved_between)
		enter(&contest, repair_by_rank(&contest, contest.between_hosts, NULL));
	/* Filling the gaps round one tree may move routes that another leaves alone. */
	prefer_given_tree(&contest);
	if (!contest.best || contest.moved_between)
		enter(&contest, repair_by_rank(&contest, contest.between_hosts, NULL));
	if (contest.best && contest.moved_between)
		enter(&contest, repair_around_hosts(&contest));
	if (!contest.best)
		enter(&contest, repair_around_tree(installed, contest.preferences));
	*moved = contest.best ? contest.moved_between : UINT64_MAX;
	return contest.best;
}

bool installed_keep_on_one_lane(const struct routing_job *job, struct routes *routes, uint32_t root, uint32_t *parent)
{
	const struct graph *graph = job->graph;
	const struct scheme one_lane = { .graph = graph, .sl_count = 1, .vl_count = 1 };
	uint8_t *tree = arena_array(job->arena, uint8_t, graph->size);
	uint64_t moved;

	for (uint32_t row = 0; row < graph->size; row++)
		tree[row] = way_of(graph, parent[row]);
	const struct lane_draft *draft =
		installed_keep(&(struct installed){ job, &one_lane, root, tree, NULL }, &moved);

	if (moved)
		return false;
	escape_column(draft, root, tree);
	for (uint32_t row = 0; row < graph->size; row++) {
		parent[row] = column_link(graph, tree, row);
		if (graph_routes(graph, row))
			lane_draft_write_table(draft, routes, row);
	}
	return true;
}
