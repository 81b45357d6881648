/* Finds path SLs on which another manager's routes close no credit loop, and leave room for a spanning tree. */
#include "policies/partitions.h"
#include "policies/qos_lanes.h"
#include "policies/routing/inherited/internal.h"
#include "policies/routing/inherited/overrides.h"

struct switch_pair {
	uint32_t a, b;
	unsigned hops;
};

/* One way of going about it: a set of these. */
enum approach {
	KEEP_GIVEN = 1 << 0,     /* it fails unless the routes are sound on the SLs that were given */
	BOTH_WAYS = 1 << 1,      /* an SL must suit the way back too */
	TREE_FIRST = 1 << 2,     /* else the tree must make do with the room that the routes leave */
	LONGEST_FIRST = 1 << 3,  /* of the paths whose SLs are to be chosen */
	IGNORE_GIVEN = 1 << 4,   /* unsound as a whole, they may only be in the way */
	ROTATED = 1 << 5,        /* paths get the SLs that `nue` would have given */
	WITH_OVERRIDES = 1 << 6, /* the tree may have overrides, even if older connections could hold other SLs */
	LAST_RESORT = 1 << 7,    /* a path that fits no lane will be replaced */
};

/* From the best outcome to the worst. Which order packs the lanes better depends on the cabling. */
static const unsigned approaches[] = {
	KEEP_GIVEN | BOTH_WAYS,
	KEEP_GIVEN | ROTATED,
	KEEP_GIVEN,
	BOTH_WAYS | TREE_FIRST,
	BOTH_WAYS | TREE_FIRST | LONGEST_FIRST,
	BOTH_WAYS,
	ROTATED,
	TREE_FIRST,
	TREE_FIRST | LONGEST_FIRST,
	WITH_OVERRIDES,
	BOTH_WAYS | TREE_FIRST | IGNORE_GIVEN,
	TREE_FIRST | IGNORE_GIVEN,
	BOTH_WAYS | TREE_FIRST | LAST_RESORT,
	TREE_FIRST | LAST_RESORT,
};

struct dealer {
	const struct graph *graph;
	const struct path_sls *given; /* or NULL */
	uint8_t lane_sl[SL_COUNT];    /* by real SL, of whichever class. One that no class has stands for itself */
	struct lane_draft *draft;
	struct scheme *scheme;         /* the draft's */
	const uint8_t *rotation;       /* or NULL */
	struct held_routes routes;     /* the installed ones, as far as this approach has got */
	VEC(struct switch_pair) pairs; /* of switches with hosts, the nearest first */
	bool given_are_sound;          /* without multicast, as some approach has shown */
	bool only_one_way;             /* and then only if each direction has its own */
	uint32_t root;                 /* of the tree to prefer */
	uint8_t *tree;
	/* Of one approach. */
	unsigned approach;
	struct path_sls *sls;
	struct provenance provenance;
};

#define each_host(i, graph, row)                                                                                     \
	for (uint32_t i = (graph)->switches[row].first_destination; i < (graph)->switches[row].end_destination; i++) \
		if ((graph)->destinations[i].kind != DESTINATION_SWITCH)

static uint16_t *held_on(const struct dealer *dealer, uint32_t row, uint32_t destination)
{
	return &dealer->routes.sls[(size_t)destination * dealer->graph->size + row];
}

static bool hold(const struct dealer *dealer, uint32_t row, uint32_t destination, unsigned sl)
{
	return *held_on(dealer, row, destination) >> sl & 1 ||
	       layers_hold_path(dealer->draft, dealer->routes.columns[destination], row, sl);
}

static bool hold_path(const struct dealer *dealer, uint32_t from, uint32_t to, unsigned sl, bool both_ways)
{
	const struct destination *destinations = dealer->graph->destinations;

	return sl < dealer->draft->scheme->sl_count && hold(dealer, destinations[from].row, to, sl) &&
	       (!both_ways || hold(dealer, destinations[to].row, from, sl));
}

/* Gives the path between two destinations this SL, if its turns can be held on it. */
static bool try_sl(struct dealer *dealer, uint32_t from, uint32_t to, unsigned sl, bool both_ways)
{
	const struct destination *source = &dealer->graph->destinations[from],
				 *target = &dealer->graph->destinations[to];
	struct dependencies *dependencies = dealer->draft->dependencies;
	size_t mark = dependencies_mark(dependencies);

	if (!hold_path(dealer, from, to, sl, both_ways)) {
		dependencies_undo(dependencies, mark);
		return false;
	}
	dependencies_keep(dependencies, mark);
	*held_on(dealer, source->row, to) |= (uint16_t)(1U << sl);
	*held_on(dealer, target->row, from) |= (uint16_t)((unsigned)both_ways << sl);
	path_sls_set(dealer->sls, source->lid, target->lid, sl);
	return true;
}

/* The preferred SL, else the one on which the path adds the fewest turns; or NO_SL. */
static unsigned choose_sl(struct dealer *dealer, uint32_t from, uint32_t to, unsigned preferred, bool both_ways)
{
	struct dependencies *dependencies = dealer->draft->dependencies;
	size_t mark = dependencies_mark(dependencies), fewest = SIZE_MAX;
	unsigned best = NO_SL;

	if (try_sl(dealer, from, to, preferred, both_ways))
		return preferred;
	for (unsigned sl = 0; sl < dealer->draft->scheme->sl_count && fewest; sl++) {
		size_t turns =
			hold_path(dealer, from, to, sl, both_ways) ? dependencies_mark(dependencies) - mark : SIZE_MAX;

		dependencies_undo(dependencies, mark);
		if (turns < fewest) {
			fewest = turns;
			best = sl;
		}
	}
	return try_sl(dealer, from, to, best, both_ways) ? best : NO_SL;
}

static unsigned sl_between(const struct dealer *dealer, const struct path_sls *sls, uint32_t from, uint32_t to)
{
	return path_sls_get(sls, dealer->graph->destinations[from].lid, dealer->graph->destinations[to].lid);
}

/* As a lane SL; or NO_SL. */
static unsigned given_between(const struct dealer *dealer, uint32_t from, uint32_t to)
{
	unsigned sl = dealer->given ? sl_between(dealer, dealer->given, from, to) : NO_SL;

	return sl < SL_COUNT ? dealer->lane_sl[sl] : NO_SL;
}

static void take_given(struct dealer *dealer, uint32_t from_row, uint32_t to_row)
{
	each_host(from, dealer->graph, from_row)
	{
		each_host(to, dealer->graph, to_row)
		{
			unsigned sl = given_between(dealer, from, to);

			if (sl != NO_SL && !(dealer->approach & IGNORE_GIVEN) &&
			    try_sl(dealer, from, to, sl, dealer->approach & BOTH_WAYS))
				dealer->provenance.kept++;
			else
				dealer->provenance.unused += sl != NO_SL;
		}
	}
}

/* Its route will change, so its SL need not. */
static void leave_misfit(struct dealer *dealer, uint32_t from, uint32_t to)
{
	const struct destination *destinations = dealer->graph->destinations;
	unsigned sl = given_between(dealer, from, to);

	if (sl >= dealer->draft->scheme->sl_count)
		return;
	path_sls_set(dealer->sls, destinations[from].lid, destinations[to].lid, sl);
	dealer->provenance.unused--;
	dealer->provenance.kept++;
}

/* The paths between two switches are much alike, so each first tries the SL of its way back, or of the one before. */
static bool choose_the_rest(struct dealer *dealer, uint32_t from_row, uint32_t to_row)
{
	unsigned latest = NO_SL;

	each_host(from, dealer->graph, from_row)
	{
		each_host(to, dealer->graph, to_row)
		{
			unsigned sl = sl_between(dealer, dealer->sls, from, to);
			unsigned back = sl_between(dealer, dealer->sls, to, from);
			unsigned preferred = back == NO_SL ? latest : back;

			if (sl == NO_SL)
				sl = choose_sl(dealer, from, to,
					       dealer->approach & ROTATED ? dealer->rotation[to] : preferred,
					       dealer->approach & BOTH_WAYS);
			if (sl == NO_SL && !(dealer->approach & LAST_RESORT))
				return false;
			if (sl == NO_SL)
				leave_misfit(dealer, from, to);
			else
				latest = sl;
		}
	}
	return true;
}

static bool deal_to_hosts(struct dealer *dealer)
{
	size_t count = dealer->pairs.count;

	vec_each(pair, &dealer->pairs) {
		take_given(dealer, pair->a, pair->b);
		take_given(dealer, pair->b, pair->a);
	}
	if (dealer->approach & KEEP_GIVEN) {
		if (dealer->provenance.unused || !dealer->provenance.kept)
			return false;
		dealer->given_are_sound = true;
		dealer->only_one_way = !(dealer->approach & BOTH_WAYS);
	}
	for (size_t i = 0; i < count; i++) {
		const struct switch_pair *pair =
			&dealer->pairs.items[dealer->approach & LONGEST_FIRST ? count - 1 - i : i];

		if (!choose_the_rest(dealer, pair->a, pair->b) || !choose_the_rest(dealer, pair->b, pair->a))
			return false;
	}
	return true;
}

static bool choose_switch_sl(struct dealer *dealer, uint32_t row, uint32_t to)
{
	const struct vertex *vertex = &dealer->graph->switches[row];

	return vertex->first_destination == vertex->end_destination ||
	       choose_sl(dealer, vertex->first_destination, to, NO_SL, false) != NO_SL;
}

/* Lets a switch that no host's packets cross follow a settled one, on any SL: by its installed link, or by any. */
static bool settle(struct dealer *dealer, uint32_t row, uint32_t to, const bool *settled, bool any_link)
{
	const struct graph *graph = dealer->graph;
	uint8_t *column = dealer->routes.columns[to], installed = column[row];

	graph_each_link(link, graph, row) {
		column[row] = way_of(graph, link);
		if ((any_link || column[row] == installed) && settled[graph->links[link].to] &&
		    choose_switch_sl(dealer, row, to))
			return true;
	}
	column[row] = installed;
	return false;
}

/* A switch with hosts will send as its first host does. Any other gets an SL here, and if need be another route. */
static void deal_to_switches(struct dealer *dealer, uint32_t to)
{
	const struct graph *graph = dealer->graph;
	const uint8_t *column = dealer->routes.columns[to];
	g_autofree bool *settled = g_new0(bool, graph->size);

	settled[graph->destinations[to].row] = true;
	for (uint32_t first = 0; first < graph->size; first++)
		for (uint32_t row = first; graph->switches[first].places && !settled[row] && column[row] != NO_WAY;
		     row = graph->links[column_link(graph, column, row)].to) {
			settled[row] = true;
			if (!graph->switches[row].places)
				choose_switch_sl(dealer, row, to);
		}
	for (unsigned idle_rounds = 0; idle_rounds < 2;) {
		bool any = false;

		for (uint32_t row = 0; row < graph->size; row++)
			if (!settled[row] && !graph->switches[row].places &&
			    settle(dealer, row, to, settled, idle_rounds))
				any = settled[row] = true;
		idle_rounds = any ? 0 : idle_rounds + 1;
	}
}

static bool find_tree(struct dealer *dealer)
{
	dependencies_forgive(dealer->draft->dependencies);
	return escape_seek(dealer->draft, &dealer->root, dealer->tree);
}

/* Then they were not drawn at random, as `dfsssp` draws its answers, and no connection holds any other. */
static bool sls_go_by_destination(const struct dealer *dealer)
{
	for (uint32_t to = 0; to < dealer->graph->destination_count; to++) {
		unsigned sls = 0;

		for (uint32_t row = 0; row < dealer->graph->size; row++)
			sls |= *held_on(dealer, row, to);
		if (sls & (sls - 1))
			return false;
	}
	return true;
}

static bool meets_override(const struct dealer *dealer, uint32_t from, uint32_t to)
{
	return overrides_lie_on(dealer->scheme, dealer->routes.columns[to], dealer->graph->destinations[from].row);
}

/* On the twin, a path has the lanes that it had. */
static void make_way_for_overrides(struct dealer *dealer)
{
	const struct destination *all = dealer->graph->destinations;

	for (uint32_t from = 0; from < dealer->graph->destination_count; from++)
		for (uint32_t to = 0; to < dealer->graph->destination_count; to++) {
			if (sl_between(dealer, dealer->sls, from, to) != 0 ||
			    !(meets_override(dealer, from, to) ||
			      (dealer->approach & BOTH_WAYS && meets_override(dealer, to, from))))
				continue;
			bool was_given = given_between(dealer, from, to) == 0;

			path_sls_set(dealer->sls, all[from].lid, all[to].lid, dealer->routes.twin);
			dealer->scheme->sl_count = MAX(dealer->scheme->sl_count, dealer->routes.twin + 1);
			dealer->provenance.kept -= was_given;
			dealer->provenance.unused += was_given;
		}
}

/* An SL-to-VL override endangers a connection on an SL that is not known, and `dfsssp` has many such. */
static bool fit_tree_to_routes(struct dealer *dealer)
{
	if (find_tree(dealer))
		return true;
	if (!(dealer->approach & (WITH_OVERRIDES | BOTH_WAYS) || dealer->scheme->overrides.count ||
	      sls_go_by_destination(dealer)) ||
	    !overrides_finish_tree(dealer->draft, dealer->scheme, &dealer->routes, &dealer->root, dealer->tree))
		return false;
	if (dealer->routes.twin != NO_SL)
		make_way_for_overrides(dealer);
	return true;
}

static bool deal(struct dealer *dealer, unsigned top)
{
	const struct graph *graph = dealer->graph;

	path_sls_free(dealer->sls);
	dealer->sls = path_sls_new(top, graph->destination_count);
	dealer->provenance = (struct provenance){ 0 };
	memset(dealer->routes.sls, 0, (size_t)graph->destination_count * graph->size * sizeof *dealer->routes.sls);
	lane_draft_restart(dealer->draft);
	if (!dealer->sls || (dealer->approach & TREE_FIRST && !find_tree(dealer)) || !deal_to_hosts(dealer) ||
	    (!(dealer->approach & TREE_FIRST) && !fit_tree_to_routes(dealer)))
		return false;
	for (uint32_t to = 0; to < graph->destination_count; to++)
		if (graph->destinations[to].kind != DESTINATION_SWITCH)
			deal_to_switches(dealer, to);
	return true;
}

/* To make SLs suit both ways that never did, many would change under running connections. */
static bool is_worth_trying(const struct dealer *dealer, unsigned approach)
{
	if (approach & ROTATED && !dealer->rotation)
		return false;
	if (approach & (KEEP_GIVEN | IGNORE_GIVEN))
		return dealer->given && !dealer->given_are_sound;
	return !(approach & BOTH_WAYS && dealer->only_one_way);
}

static int by_hops(const void *left, const void *right)
{
	const struct switch_pair *x = left, *y = right;

	return x->hops != y->hops ? COMPARE(x->hops, y->hops)
	       : x->a != y->a     ? COMPARE(x->a, y->a)
				  : COMPARE(x->b, y->b);
}

static void list_pairs(struct dealer *dealer)
{
	const struct graph *graph = dealer->graph;
	g_autofree uint32_t *distance = g_new(uint32_t, graph->size);

	for (uint32_t a = 0; a < graph->size; a++) {
		if (!graph->switches[a].places)
			continue;
		graph_distances(graph, a, distance);
		for (uint32_t b = a + 1; b < graph->size; b++)
			if (graph->switches[b].places)
				vec_push(&dealer->pairs, (struct switch_pair){ a, b, distance[b] });
	}
	vec_sort(&dealer->pairs, by_hops);
}

/* A host's P_Keys, without the empty slots at the end. */
struct held_keys {
	const uint16_t *keys;
	unsigned count;
};

static bool share_a_partition(struct held_keys a, struct held_keys b)
{
	for (unsigned i = 0; i < a.count; i++) {
		uint16_t other = a.keys[i] & PKEY_BASE ? pkeys_find(b.keys, b.count, a.keys[i]) : 0;

		if (other && (a.keys[i] | other) & PKEY_FULL)
			return true;
	}
	return false;
}

/* An SA has no path for hosts that share no partition, but then they have no connection either. */
static uint64_t count_untold(const struct routing_job *job)
{
	const struct graph *graph = job->graph;
	const struct destination *all = graph->destinations;
	g_autofree struct held_keys *held = g_new0(struct held_keys, graph->destination_count + 1);
	uint64_t untold = 0;

	for (uint32_t i = 0; i < graph->destination_count; i++) {
		if (all[i].kind == DESTINATION_SWITCH || all[i].endport == NONE)
			continue;
		const struct port *port = fabric_port(job->request->scope->fabric, all[i].endport);

		held[i] = (struct held_keys){ port->pkeys, port->pkeys ? port->pkey_count : 0 };
		while (held[i].count && !held[i].keys[held[i].count - 1])
			held[i].count--;
	}
	for (uint32_t from = 0; from < graph->destination_count; from++)
		for (uint32_t to = 0; to < graph->destination_count; to++)
			untold += all[from].row != all[to].row &&
				  path_sls_get(job->request->given_sls, all[from].lid, all[to].lid) == NO_SL &&
				  share_a_partition(held[from], held[to]);
	return untold;
}

static void translate_sls(struct dealer *dealer, const struct scope *scope, const struct scheme *scheme)
{
	const struct lane_shares shares =
		lane_shares_allot(scope, &(struct lanes){ .sl_count = (uint8_t)scheme->sl_count, .vl_count = 1 });

	for (unsigned sl = 0; sl < SL_COUNT; sl++)
		dealer->lane_sl[sl] = shares.lane[sl] || shares.class_sls >> sl & 1 ? shares.lane[sl] : (uint8_t)sl;
}

bool inherited_find_sls(struct installed *installed, struct scheme *scheme, struct provenance *provenance)
{
	const struct routing_job *job = installed->job;
	const struct graph *graph = job->graph;
	g_autofree uint16_t *held = g_new(uint16_t, (size_t)graph->destination_count * graph->size + 1);
	struct dealer dealer = { .graph = graph,
				 .given = job->request->given_sls,
				 .draft = lane_draft_new(job->arena, scheme, 1, NULL),
				 .scheme = scheme,
				 .routes = { installed_columns(job, scheme), held, inherited_twin_sl(job, scheme) },
				 .root = installed->root,
				 .tree = arena_copy(job->arena, installed->tree, graph->size) };
	bool found = false;

	translate_sls(&dealer, job->request->scope, scheme);
	list_pairs(&dealer);
	dealer.rotation = rotation_find(job, dealer.draft, dealer.routes.columns);
	for (size_t i = 0; !found && i < G_N_ELEMENTS(approaches); i++) {
		dealer.approach = approaches[i];
		found = is_worth_trying(&dealer, approaches[i]) && deal(&dealer, job->request->installed->top);
	}
	vec_free(&dealer.pairs);
	g_autoptr(path_sls_t) sls = dealer.sls;

	if (!found)
		return false;
	g_autoptr(path_sls_t) compact = path_sls_compact(sls);

	scheme->both_ways = dealer.approach & BOTH_WAYS;
	inherited_set_sls(job, scheme, compact);
	installed->root = dealer.root;
	installed->tree = dealer.tree;
	installed->columns = dealer.routes.columns;
	*provenance = dealer.provenance;
	provenance->were_sound = dealer.given_are_sound;
	provenance->untold = dealer.given ? count_untold(job) : 0;
	return true;
}
