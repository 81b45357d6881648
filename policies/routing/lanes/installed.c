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
	for (uint32_t i = 0; scheme->wish && i < graph->destination_count; i++)
		if (!known[i])
			scheme->wish(scheme, graph->destinations[i].row, i, columns[i]);
	return columns;
}

static struct weave *weave_for(const struct installed *installed, uint8_t *const *wishes)
{
	return weave_new(installed->job->arena, installed->scheme, weave_affordable_trees(installed->scheme), wishes);
}

/* Takes what it can of the wishes, and returns the entries left out. As a rule they are sound together. */
static uint32_t adopt(const struct installed *installed, struct weave *weave, uint8_t *const *wishes, bool tree_first)
{
	bool open = scheme_has_open_pairs(installed->scheme);
	uint32_t gaps;

	for (bool at_once = !open;; at_once = false) {
		weave_restart(weave);
		if (tree_first)
			escape_grow(weave, installed->root, installed->tree);
		if (!at_once)
			return weave_adopt(weave, wishes, open);
		if (weave_adopt_all(weave, wishes, &gaps))
			return gaps;
	}
}

static struct weave *complete(struct weave *weave, uint8_t *const *wishes, uint32_t gaps)
{
	if (2 * (uint64_t)gaps < (uint64_t)weave->model_count * weave->graph->size)
		weave_calibrate(weave);
	return weave_fill_gaps(weave, wishes) ? weave : NULL;
}

/* A spanning tree that must fit the installed routes moves none of them, but there may be no such tree. */
static struct weave *repair_around_routes(const struct installed *installed, uint8_t *const *wishes, bool allow_gaps)
{
	struct weave *weave = weave_for(installed, wishes);
	uint32_t gaps = adopt(installed, weave, wishes, false);

	if ((gaps && !allow_gaps) || !escape_grow(weave, installed->root, installed->tree))
		return NULL;
	return complete(weave, wishes, gaps);
}

/* Room for the tree on an SL moves many of that SL's routes, so only those get it that need it. */
static struct weave *repair_around_tree(const struct installed *installed, uint8_t *const *wishes)
{
	for (unsigned stuck_sls = 0;;) {
		struct weave *weave = weave_for(installed, wishes);

		weave->tree_sls |= stuck_sls;
		if (complete(weave, wishes, adopt(installed, weave, wishes, true)))
			return weave;
		if (!(weave->stuck_sls & ~weave->tree_sls))
			return NULL;
		stuck_sls |= weave->stuck_sls;
	}
}

struct weave *installed_whole(const struct installed *installed)
{
	return repair_around_routes(installed, installed_columns(installed->job, installed->scheme), false);
}

struct weave *installed_repair(const struct installed *installed)
{
	uint8_t **wishes = installed_columns(installed->job, installed->scheme);
	struct weave *weave = repair_around_routes(installed, wishes, true);

	return weave ? weave : repair_around_tree(installed, wishes);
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
static uint8_t **towards_hosts(const struct routing_job *job, uint8_t *const *wishes, bool from_hosts)
{
	const struct graph *graph = job->graph;
	uint8_t **columns = arena_array(job->arena, uint8_t *, graph->destination_count + 1);

	for (uint32_t i = 0; i < graph->destination_count; i++) {
		const struct destination *destination = &graph->destinations[i];

		columns[i] = memset(arena_array(job->arena, uint8_t, graph->size), NO_WAY, graph->size);
		for (uint32_t row = 0; destination->kind != DESTINATION_SWITCH && row < graph->size; row++)
			if (!from_hosts || graph->switches[row].hosts)
				copy_way(graph, destination->row, wishes[i], columns[i], row);
	}
	return columns;
}

static uint64_t count_moved(const struct weave *weave, uint8_t *const *columns)
{
	uint64_t moved = 0;

	for (uint32_t i = 0; i < weave->graph->destination_count; i++)
		for (uint32_t row = 0; row < weave->graph->size; row++)
			moved += columns[i][row] != NO_WAY && columns[i][row] != weave->columns[weave->model[i]][row];
	return moved;
}

struct contest {
	const struct installed *installed;
	uint8_t **wishes, **to_hosts, **between_hosts;
	uint32_t root; /* with `tree`, the wish for the next attempt */
	uint8_t *tree;
	struct weave *best;
	uint64_t moved_between, moved_to; /* of its entries */
};

static void enter(struct contest *contest, struct weave *weave)
{
	if (!weave)
		return;
	uint64_t between = count_moved(weave, contest->between_hosts), to = count_moved(weave, contest->to_hosts);

	if (!contest->best || between < contest->moved_between ||
	    (between == contest->moved_between && to < contest->moved_to)) {
		contest->best = weave;
		contest->moved_between = between;
		contest->moved_to = to;
	}
}

/* `first` has the first claim; then `second`, which includes it or is NULL; then the spanning tree; then the rest. */
static struct weave *repair_by_rank(struct contest *contest, uint8_t *const *first, uint8_t *const *second)
{
	struct weave *weave = weave_for(contest->installed, contest->wishes);
	uint32_t gaps = adopt(contest->installed, weave, first, false);

	if (second)
		weave_adopt(weave, second, false);
	if (!escape_seek(weave, &contest->root, contest->tree))
		return NULL;
	if (first != contest->wishes)
		gaps = weave_adopt(weave, contest->wishes, false);
	return complete(weave, contest->wishes, gaps);
}

static bool carries_all_hosts(const struct weave *weave)
{
	const struct graph *graph = weave->graph;

	for (uint32_t i = 0; i < graph->destination_count; i++)
		for (uint32_t row = 0; graph->destinations[i].kind != DESTINATION_SWITCH && row < graph->size; row++)
			if (graph->switches[row].hosts && row != graph->destinations[i].row &&
			    weave->columns[weave->model[i]][row] == NO_WAY)
				return false;
	return true;
}

/* Fills the gaps towards hosts, by turns that are in use wherever it can. A model that fails moves to the front. */
static bool extend_frugally(struct weave *weave, uint8_t *const *wishes)
{
	for (uint32_t i = 0; i < weave->model_count; i++) {
		uint32_t model = weave->models[i];

		if (!weave->weight[model]) {
			weave->gaps[i] = search_adopt(weave, model, wishes[model]);
			continue;
		}
		dependencies_freeze(weave->dependencies, true);
		weave->gaps[i] = search_extend(weave, model, wishes[model]);
		dependencies_freeze(weave->dependencies, false);
		if (weave->gaps[i] && (weave->gaps[i] = search_extend(weave, model, wishes[model]))) {
			memmove(weave->models + 1, weave->models, i * sizeof *weave->models);
			weave->models[0] = model;
			return false;
		}
	}
	return true;
}

/*
 * In a damaged tree, switches with no hosts must go down and up again, and a few such turns shut out all others. So
 * their routes are sought anew round the routes between hosts, if those are whole, with one root after another.
 */
static struct weave *repair_around_hosts(const struct contest *contest)
{
	const struct installed *installed = contest->installed;
	const struct graph *graph = installed->job->graph;
	uint32_t count = contest->best->model_count;
	g_autofree uint32_t *order = g_memdup2(contest->best->models, count * sizeof *order);
	uint64_t attempts = MIN(MOST_ATTEMPTS, 1 + ATTEMPTS_EFFORT / (1 + (uint64_t)count * graph->link_count));

	for (uint64_t attempt = 0; attempt < attempts; attempt++) {
		g_autoptr(arena_t) arena = arena_new();
		struct weave *weave =
			weave_new(arena, installed->scheme, weave_affordable_trees(installed->scheme), contest->wishes);
		uint32_t root = (uint32_t)(blob_mix(attempt, 1) % graph->size);

		memcpy(weave->models, order, count * sizeof *order);
		adopt(installed, weave, contest->between_hosts, false);
		if (!carries_all_hosts(weave))
			return NULL;
		if (((!graph->switches[root].stage && escape_grow(weave, root, NULL)) ||
		     escape_grow(weave, contest->root, contest->tree)) &&
		    extend_frugally(weave, contest->wishes)) {
			arena_adopt(installed->job->arena, g_steal_pointer(&arena), (GDestroyNotify)arena_free);
			return complete(weave, contest->wishes, 0);
		}
		memcpy(order, weave->models, count * sizeof *order);
	}
	return NULL;
}

static void wish_for_given_tree(struct contest *contest)
{
	const struct installed *installed = contest->installed;

	contest->root = installed->root;
	contest->tree = arena_copy(installed->job->arena, installed->tree, installed->job->graph->size);
}

struct weave *installed_keep(const struct installed *installed, uint64_t *moved)
{
	const struct routing_job *job = installed->job;
	struct contest contest = { .installed = installed,
				   .wishes = installed->columns ? installed->columns
								: installed_columns(job, installed->scheme) };

	contest.to_hosts = towards_hosts(job, contest.wishes, false);
	contest.between_hosts = towards_hosts(job, contest.wishes, true);
	wish_for_given_tree(&contest);
	enter(&contest, repair_by_rank(&contest, contest.wishes, NULL));
	if (!contest.best || contest.moved_to)
		enter(&contest, repair_by_rank(&contest, contest.between_hosts, contest.to_hosts));
	if (!contest.best || contest.moved_between)
		enter(&contest, repair_by_rank(&contest, contest.between_hosts, NULL));
	/* Filling the gaps round one tree may move routes that another leaves alone. */
	wish_for_given_tree(&contest);
	if (!contest.best || contest.moved_between)
		enter(&contest, repair_by_rank(&contest, contest.between_hosts, NULL));
	if (contest.best && contest.moved_between)
		enter(&contest, repair_around_hosts(&contest));
	if (!contest.best)
		enter(&contest, repair_around_tree(installed, contest.wishes));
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
	const struct weave *weave = installed_keep(&(struct installed){ job, &one_lane, root, tree, NULL }, &moved);

	if (moved)
		return false;
	escape_column(weave, root, tree);
	for (uint32_t row = 0; row < graph->size; row++) {
		parent[row] = column_link(graph, tree, row);
		if (graph_routes(graph, row))
			weave_write_table(weave, routes, row);
	}
	return true;
}
