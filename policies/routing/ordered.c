/*
 * The engines that need only one lane: fat-tree, up-down and min-hop. They differ in how they order the switches. This
 * file decides whether the installed tables are kept, repaired or replaced.
 */
#include "policies/routing/balance.h"
#include "policies/routing/channels.h"
#include "policies/routing/keep.h"
#include "policies/routing/lanes/installed.h"
#include "policies/routing/repair.h"
#include "policies/routing/rings/exchange.h"

/* Table entries looked at in the search for a root that suits routes that somebody else made. */
enum { ROOT_EFFORT = 20000000 };

struct run {
	struct routing_job *job;
	const struct graph *graph;
	const struct history *past; /* or NULL */
	struct comparison comparison;
	struct tiers tiers;
	bool tree;
	uint32_t usual_root; /* NONE until needed */
};

/* Tables, and what to remember if they are chosen. */
struct outcome {
	struct draft draft;
	struct history *history;
	uint32_t uniform_peak; /* as in a job */
};

static uint32_t usual_root(struct run *run)
{
	if (run->usual_root == NONE)
		run->usual_root = run->tree ? tiers_best_leaf(run->graph, &run->tiers) : order_centre(run->graph);
	return run->usual_root;
}

/* The row of the remembered root, or NONE while that is away or drained. */
static uint32_t remembered_root(const struct run *run)
{
	for (uint32_t row = 0; run->past && row < run->graph->size; row++)
		if (run->graph->switches[row].guid == run->past->root && run->graph->switches[row].stage == 0)
			return row;
	return NONE;
}

static struct draft draft_from(struct run *run, uint32_t root, const uint8_t *levels)
{
	struct arena *arena = run->job->arena;
	struct draft draft = {
		.job = run->job,
		.graph = run->graph,
		.stride = run->job->result->routes->stride,
		.routes = run->job->result->routes,
		.installed = run->job->request->installed,
	};

	if (run->tree) {
		draft.tiers = &run->tiers;
		draft.order = order_tree(arena, run->graph, &run->tiers, root);
	} else {
		draft.levels = levels ? levels : order_levels_from(arena, run->graph, root);
		draft.order = order_levels(arena, run->graph, draft.levels, root);
	}
	return draft;
}

/* With the order that the installed tables were made for, as far as the links still allow it. */
static struct draft draft_as_before(struct run *run)
{
	uint32_t root = remembered_root(run);

	if (!run->past || run->tree)
		return draft_from(run, root == NONE ? usual_root(run) : root, NULL);
	uint8_t *levels = arena_array(run->job->arena, uint8_t, run->graph->size);
	uint32_t lowest = NONE;

	for (uint32_t row = 0; row < run->graph->size; row++) {
		levels[row] = run->comparison.of[row] ? run->comparison.of[row]->level : UINT8_MAX;
		if (run->graph->switches[row].stage == 0 && (lowest == NONE || levels[row] < levels[lowest]))
			lowest = row;
	}
	return draft_from(run, root == NONE ? lowest : root, levels);
}

static bool lengthens_host_paths(const struct graph *graph, const struct paths *ordered, const struct paths *shortest)
{
	for (uint32_t from = 0; from < graph->size; from++)
		for (uint32_t to = 0; graph->switches[from].places && to < graph->size; to++)
			if (graph->switches[to].places &&
			    paths_hops(ordered, from, to) > paths_hops(shortest, from, to))
				return true;
	return false;
}

/* Min-hop obeys the order too where that costs the hosts nothing, since it rules out a credit loop. */
static bool find_paths(struct draft *draft, GError **error)
{
	const struct routing_job *job = draft->job;

	draft->paths = paths_find(job->arena, job->graph, &draft->order, job->earlier ? &job->earlier->paths : NULL);
	if (job->engine == ENGINE_MIN_HOP) {
		struct paths shortest = paths_find(job->arena, job->graph, NULL, NULL);

		draft->unordered = lengthens_host_paths(job->graph, &draft->paths, &shortest);
		if (draft->unordered)
			draft->paths = shortest;
	}
	draft_digest_paths(draft);
	return draft->paths.complete ||
	       error_set(error, "%s cannot route this fabric: some paths would cross more than %d links; add cables",
			 engine_name(job->engine), PATHS_MAX_HOPS);
}

static bool route_afresh(struct run *run, struct outcome *outcome, GError **error)
{
	outcome->draft = draft_from(run, usual_root(run), NULL);
	if (!find_paths(&outcome->draft, error))
		return false;
	balance_afresh(&outcome->draft);
	if (run->job->request->rings && run->tree && !outcome->draft.unordered)
		outcome->uniform_peak = exchange_routes(&outcome->draft, run->job->request->rings);
	draft_clear_stray(&outcome->draft);
	outcome->history = history_record(&outcome->draft, NULL, &run->comparison, NULL);
	return true;
}

static void mend(struct run *run, struct outcome *outcome)
{
	const struct switch_history *displaced = repair_tables(&outcome->draft, &run->comparison);

	outcome->history = history_record(&outcome->draft, run->past, &run->comparison, displaced);
	if (run->past) {
		outcome->history->root = run->past->root;
		outcome->history->inexact =
			!run->comparison.whole && (run->past->inexact || run->comparison.foreign_count);
	}
}

/* Gives a draft tables of its own, starting as the installed ones. */
static void set_aside(struct draft *draft)
{
	draft->routes = arena_adopt(draft->job->arena, routes_share(draft->installed), (GDestroyNotify)routes_free);
}

static void adopt(struct outcome *outcome, const struct outcome *aside)
{
	struct routes *routes = outcome->draft.routes;

	*outcome = *aside;
	outcome->draft.routes = routes;
	routes_take_tables(routes, aside->draft.routes);
}

/* Whether these are the tables that the last run set out to install. */
static bool was_intended(const struct run *run, const struct history *history)
{
	if (!run->past || run->past->count != history->count)
		return false;
	for (size_t i = 0; i < history->count; i++)
		if (run->past->switches[i].after != history->switches[i].after)
			return false;
	return true;
}

/* No switch delivers any LID, as after power-on. */
static bool nothing_installed(const struct run *run)
{
	const struct graph *graph = run->graph;

	for (uint32_t i = 0; i < graph->destination_count; i++)
		if (routes_table(run->job->request->installed,
				 graph->destinations[i].row)[graph->destinations[i].lid] == graph->destinations[i].port)
			return false;
	return true;
}

/* For installed tables of unknown origin: they stay if they are about as good as new ones, and save many writes. */
static bool route_by_contest(struct run *run, struct outcome *outcome, GError **error)
{
	if (!route_afresh(run, outcome, error))
		return false;
	if (was_intended(run, outcome->history) || nothing_installed(run))
		return true;
	size_t fresh_writes = draft_changed_blocks(&outcome->draft);

	if (!fresh_writes)
		return true;
	struct outcome mended = { .draft = draft_as_before(run) };

	if (!find_paths(&mended.draft, NULL))
		return true;
	set_aside(&mended.draft);
	mend(run, &mended);
	size_t mended_writes = draft_changed_blocks(&mended.draft);

	if (fresh_writes > 2 * mended_writes && (run->past || !mended_writes) &&
	    balance_rivals(&mended.draft, &outcome->draft))
		adopt(outcome, &mended);
	return true;
}

static bool route_automatically(struct run *run, struct outcome *outcome, GError **error)
{
	const struct comparison *now = &run->comparison;

	run->job->result->awaits_rebalance = false;
	if (!run->past)
		return route_by_contest(run, outcome, error);
	if (run->past->lmc != run->job->request->scope->spec->subnet.lmc || run->job->traffic_has_changed)
		return route_afresh(run, outcome, error);
	/* A better balance costs these engines no more than a repair, so MOVES_NEEDED does not put it off. */
	run->job->result->may_move_fewer = true;
	uint32_t root = remembered_root(run);
	bool root_is_no_leaf =
		run->tree && root != NONE && run->tiers.tier[root] && now->whole && root != usual_root(run);

	if (now->gained || root_is_no_leaf)
		return route_afresh(run, outcome, error);
	/* While links are away, a few strange tables are a switch that restarted, or writes that were cut short. */
	if (now->slowed ||
	    (now->whole ? now->foreign_count || run->past->inexact : now->foreign_count > 1 + run->graph->size / 8))
		return route_by_contest(run, outcome, error);
	outcome->draft = draft_as_before(run);
	if (!find_paths(&outcome->draft, error))
		return false;
	mend(run, outcome);
	return true;
}

/* Whoever made the routes chose a root too, and the entries that we add must agree with theirs. */
static bool keep_with_some_root(struct run *run, struct draft *draft, enum keep_scope scope)
{
	int64_t effort = ROOT_EFFORT;

	for (uint32_t root = 0; root < run->graph->size && effort > 0; root++) {
		if (run->graph->switches[root].stage)
			continue;
		struct draft other = draft_from(run, root, NULL);

		effort -= (int64_t)run->graph->size * (draft->stride + run->graph->link_count);
		other.routes = draft->routes;
		if (find_paths(&other, NULL) && keep_tables(&other, &run->comparison, scope)) {
			*draft = other;
			return true;
		}
	}
	return false;
}

static bool changes_entries_for_hosts(const struct draft *draft)
{
	const struct graph *graph = draft->graph;

	for (uint32_t row = 0; row < graph->size; row++)
		table_each_difference(lid, draft_table(draft, row), draft_installed(draft, row), draft->stride)
			if (draft_installed(draft, row)[lid] != LFT_NO_ROUTE && graph->destination_of[lid] != NONE &&
			    graph->destinations[graph->destination_of[lid]].kind != DESTINATION_SWITCH)
				return true;
	return false;
}

/* Slower than an order, but it judges each entry by itself, and so gives up only what would close a credit loop. */
static bool keep_entry_by_entry(struct draft *draft)
{
	if (!installed_keep_on_one_lane(draft->job, draft->routes, draft->order.root, draft->order.parent))
		return false;
	draft->tally = NULL;
	return true;
}

static bool keep_what_can_stay(struct run *run, struct draft *draft)
{
	bool by_another = !run->past || run->comparison.foreign_count;

	if (keep_tables(draft, &run->comparison, KEEP_ALL))
		return true;
	bool kept = keep_tables(draft, &run->comparison, KEEP_HOST_ROUTES);

	if (kept && !(by_another && changes_entries_for_hosts(draft)))
		return true;
	return keep_entry_by_entry(draft) || kept || keep_with_some_root(run, draft, KEEP_HOST_ROUTES) ||
	       keep_with_some_root(run, draft, KEEP_HOST_ROUTES_BY_TREE);
}

static bool changes_only_gaps(const struct draft *draft)
{
	for (uint32_t row = 0; row < draft->graph->size; row++)
		table_each_difference(lid, draft_table(draft, row), draft_installed(draft, row), draft->stride)
			if (draft_installed(draft, row)[lid] != LFT_NO_ROUTE)
				return false;
	return true;
}

static bool route_manually(struct run *run, struct outcome *outcome, GError **error)
{
	struct outcome kept = { .draft = draft_as_before(run) };

	/* New tables are best where they contradict nothing, as when their own installation was cut short. */
	if (!run->past || run->comparison.foreign_count) {
		if (!route_afresh(run, outcome, error))
			return false;
		if (nothing_installed(run) || was_intended(run, outcome->history) || changes_only_gaps(&outcome->draft))
			return true;
	}
	if (!find_paths(&kept.draft, error))
		return false;
	outcome->draft = kept.draft;
	set_aside(&kept.draft);
	if (!keep_what_can_stay(run, &kept.draft)) {
		if (run->job->request->moves != MOVES_FEWEST)
			routing_warn_of_moves(run->job);
		set_aside(&kept.draft);
		repair_tables(&kept.draft, &run->comparison);
	}
	kept.draft.exits = kept.draft.approaches = NULL;
	/* No link is awaited, so back under `rebalance: auto` each one that returns is a gain. */
	kept.history = history_record(&kept.draft, NULL, &run->comparison, NULL);
	kept.history->inexact = true;
	adopt(outcome, &kept);
	return true;
}

static bool check_unordered(struct draft *draft, GError **error)
{
	const struct routing_job *job = draft->job;
	const struct scope *scope = job->request->scope;
	g_auto(channels_t) turns = channels_collect(draft);
	uint32_t link = channels_find_loop(&turns);

	if (link == NONE)
		return channels_fit_tree(&turns, &draft->order) ||
		       error_set(error,
				 "routing.engine: min-hop cannot route this fabric: multicast would close a credit "
				 "loop with its shortest paths; use `auto` or `up-down`");
	uint32_t node = job->request->installed->switches[job->graph->links[link].from];

	return error_set(error,
			 "routing.engine: min-hop cannot route this fabric: its shortest paths form a credit loop, "
			 "which would block %s; use `auto` or `up-down`",
			 port_name(job->arena, scope,
				   fabric_node(scope->fabric, node)->first_port + job->graph->links[link].port));
}

/* Whether the ports lead from each switch, over links of the graph, to a root. */
static bool is_tree(const struct graph *graph, const uint8_t *ports)
{
	for (uint32_t first = 0; first < graph->size; first++)
		for (uint32_t row = first, hops = 0; graph_routes(graph, row) ? ports[row] : ports[row] != LFT_NO_ROUTE;
		     hops++) {
			uint32_t link = graph->link_at[row][ports[row]];

			if (link == NONE || hops == graph->size)
				return false;
			row = graph->links[link].to;
		}
	return true;
}

/* Whether the graph is the very one of the previous result, and that result's tables and history are in force. */
static bool repeats_previous(const struct routing_job *job)
{
	const struct routing_request *request = job->request;
	const struct routing *previous = request->previous;

	return previous && previous->graph == job->graph && !job->traffic_has_changed && job->recalled.left &&
	       !job->recalled.failed && g_bytes_equal(request->memory->routing, previous->memory) &&
	       request->scope->spec->routing.rebalance == previous->rebalance &&
	       memo_describes(job->earlier, request->installed);
}

/* Does what stays_as_it_is() would, without reading the history. */
static void repeat_previous(struct routing_job *job)
{
	memcpy(job->result->routes->tree_port, job->earlier->routes->tree_port, job->graph->size);
	g_byte_array_append(job->remember, job->recalled.next, (unsigned)job->recalled.left);
	job->result->memo = memo_ref(job->earlier);
}

/* Rings need the paths that the tables were made for. */
static struct routing_memo *memo_of_settled_tables(struct run *run)
{
	const struct routes *routes = run->job->result->routes;

	if (!run->job->request->rings)
		return memo_new(run->graph, routes, run->comparison.sums, NULL, NULL);
	run->tiers = tiers_find(run->job->arena, run->graph);
	run->tree = run->past->tree;
	struct draft draft = draft_as_before(run);
	bool is_obeyed = find_paths(&draft, NULL) && !draft.unordered;
	struct routing_memo *memo = memo_new(run->graph, routes, run->comparison.sums, &draft.paths, NULL);

	for (uint32_t row = 0; is_obeyed && row < run->graph->size; row++)
		is_obeyed = !graph_routes(run->graph, row) ||
			    (run->comparison.of[row]->exits == draft.exits[row] &&
			     run->comparison.of[row]->approaches == draft.approaches[row]);
	memo->offers_choices = is_obeyed;
	return memo;
}

/* Nothing has changed since the installed tables were made. */
static bool stays_as_it_is(struct run *run)
{
	const struct history *past = run->past;
	const struct routes *routes = run->job->result->routes;

	if (!past || run->job->traffic_has_changed || !run->comparison.settled || run->comparison.recast ||
	    past->inputs != run->comparison.inputs || past->tree_port_count != run->graph->size ||
	    !is_tree(run->graph, past->tree_ports))
		return false;
	memcpy(routes->tree_port, past->tree_ports, run->graph->size);
	history_encode(past, run->job->remember);
	if (memo_describes(run->job->earlier, routes) &&
	    !memcmp(run->job->earlier->routes->tree_port, routes->tree_port, run->graph->size))
		run->job->result->memo = memo_ref(run->job->earlier);
	else
		run->job->result->memo = memo_of_settled_tables(run);
	return true;
}

static bool route(struct routing_job *job, GError **error)
{
	struct run run = { .job = job, .graph = job->graph, .usual_root = NONE };
	struct outcome outcome = { 0 };
	const char *why;
	bool routed;

	if (repeats_previous(job)) {
		repeat_previous(job);
		return true;
	}
	run.past = history_decode(job->arena, job->recalled);
	run.comparison = history_compare(job, run.past);
	if (stays_as_it_is(&run))
		return true;
	run.tiers = tiers_find(job->arena, job->graph);
	run.tree =
		job->engine == ENGINE_FAT_TREE ||
		(run.past && !job->grown ? run.past->tree : tiers_form_tree(job->arena, job->graph, &run.tiers, &why));
	if (run.past && run.past->tree != run.tree) {
		run.past = NULL;
		run.comparison = history_compare(job, NULL);
	}
	if (job->request->moves == MOVES_ALL)
		routed = route_afresh(&run, &outcome, error);
	else if (job->request->scope->spec->routing.rebalance == REBALANCE_MANUAL ||
		 job->request->moves == MOVES_FEWEST)
		routed = route_manually(&run, &outcome, error);
	else
		routed = route_automatically(&run, &outcome, error);
	if (!routed || (outcome.draft.unordered && !check_unordered(&outcome.draft, error)))
		return false;
	order_export_tree(job->graph, &outcome.draft.order, job->result->routes);
	outcome.history->tree_ports = job->result->routes->tree_port;
	outcome.history->tree_port_count = job->graph->size;
	history_encode(outcome.history, job->remember);
	/* Else the memo would hold a second copy of each table that came out as it was. */
	routes_share_equal(job->result->routes, job->request->installed);
	job->result->memo = memo_new(job->graph, job->result->routes, outcome.history->sums, &outcome.draft.paths,
				     outcome.draft.tally);
	job->result->memo->offers_choices = outcome.draft.exits && !outcome.draft.unordered;
	job->uniform_peak = outcome.uniform_peak;
	return true;
}

static bool is_fat_tree(const struct routing_job *job, const char **why)
{
	struct tiers tiers = tiers_find(job->arena, job->graph);

	return tiers_form_tree(job->arena, job->graph, &tiers, why);
}

const struct routing_engine fat_tree_engine = { ENGINE_FAT_TREE, true, is_fat_tree, route, 1 };
const struct routing_engine up_down_engine = { ENGINE_UP_DOWN, false, NULL, route, 1 };
const struct routing_engine min_hop_engine = { ENGINE_MIN_HOP, false, NULL, route, 1 };
