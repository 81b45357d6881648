#include "policies/routing/refine.h"

#include <math.h>

enum {
	ROUNDS = 24,
	REPAIR_ROUNDS = 8,
	/* In steps: a link priced or traced. */
	BASE_EFFORT = 8000000,
	ENTRIES_PER_STEP = 32, /* large tables earn some more */
	REPAIR_BASE_EFFORT = 200000,
	EFFORT_PER_MOVE = 500,
};

/* A link may carry this much more than its peers before it counts as busy. */
static const double SLACK = 1.02;
/* Each round looks at links down to this share of the last round's level, the worst first. */
static const double DESCENT = 0.9;
/* What it is worth to keep off other hosts' links, against evening out the load. */
static const double COLLISION_WEIGHT = 1.0;

struct search {
	struct traffic *traffic;
	struct draft *draft;
	const struct graph *graph;
	double *fair; /* by link: the weighted load above which it is busy */
	double level; /* and for this round, on any link */
	bool *busy;   /* by traffic_exit() */
	double unit;  /* 1 over the load of one host's own link */
	int64_t effort;
	size_t *allowance; /* NULL if every entry is free */
	/* Unless NULL, by LID: the only rows whose entry may differ from the installed one, each folded onto a bit. */
	const uint64_t *edited;
};

static double weighted_load(const struct search *search, uint32_t link)
{
	return search->traffic->load[link] * search->traffic->cost[link];
}

/* To be called whenever a link's load or a threshold changes. Returns whether the link is busy. */
static bool rate_link(struct search *search, uint32_t link)
{
	const struct link *at = &search->graph->links[link];
	double load = weighted_load(search, link);
	bool busy = load > search->fair[link] && load > search->level;

	search->busy[traffic_exit(search->traffic, at->from, at->port)] = busy;
	return busy;
}

/* In a tree, a link's peers are those that join the same switch to the tier above, in the same direction. */
static void share_among_peers(struct search *search, uint32_t row, bool inwards)
{
	const struct graph *graph = search->graph;
	const uint8_t *tier = search->draft->tiers->tier;
	double load = 0, capacity = 0;

	for (int pass = 0; pass < 2; pass++)
		graph_each_link(out, graph, row) {
			uint32_t link = inwards ? graph->links[out].back : out;

			if (tier[graph->links[out].to] <= tier[row])
				continue;
			if (pass) {
				search->fair[link] = MAX(search->fair[link], SLACK * load / capacity);
			} else {
				load += search->traffic->load[link];
				capacity += 1 / search->traffic->cost[link];
			}
		}
}

/* No link is busy while it carries no more than each host's own link does. */
static void find_fair_shares(struct search *search)
{
	for (uint32_t link = 0; link < search->graph->link_count; link++)
		search->fair[link] = search->draft->tiers ? search->traffic->sender_total : 0;
	for (uint32_t row = 0; search->draft->tiers && row < search->graph->size; row++) {
		share_among_peers(search, row, false);
		share_among_peers(search, row, true);
	}
}

/*
 * What adding `hosts` to a link costs. The first part rises steeply with its load, which evens that out. The second
 * counts the pairs that are bound elsewhere: only those compete, since a host receives one flow at a time.
 */
static double price(const struct search *search, uint32_t link, uint32_t hosts, uint32_t same_destination)
{
	double scale = search->traffic->cost[link] * search->unit, load = search->traffic->load[link];
	double before = load * scale, after = (load + hosts) * scale;
	double a2 = after * after, b2 = before * before;

	return (before + after) * (a2 * a2 + a2 * b2 + b2 * b2) / 6 +
	       COLLISION_WEIGHT * (load - same_destination) * scale;
}

/*
 * Gives up once it passes `limit`. The price is infinite if the path does not arrive, or comes back to its start:
 * entries that a false history has vouched for can lead anywhere.
 */
static double price_path(struct search *search, uint32_t link, const struct destination *destination, uint32_t hosts,
			 double limit)
{
	uint32_t start = search->graph->links[link].from, hops = 0;
	double sum = price(search, link, hosts, 0);

	for (uint32_t row; sum < limit && (row = search->graph->links[link].to) != destination->row;) {
		link = draft_link(search->draft, row, destination->lid);
		if (link == NONE || row == start || ++hops > PATHS_MAX_HOPS)
			return INFINITY;
		sum += price(search, link, hosts, search->traffic->flow[row]);
	}
	search->effort -= hops + 1;
	return sum;
}

/* Adds to the load, or takes from it, from one switch to the destination. */
static void shift_load(struct search *search, uint32_t row, const struct destination *destination, int32_t hosts)
{
	while (row != destination->row) {
		uint32_t link = draft_link(search->draft, row, destination->lid);

		search->traffic->flow[row] += (uint32_t)hosts;
		search->traffic->load[link] += (uint32_t)hosts;
		rate_link(search, link);
		row = search->graph->links[link].to;
	}
}

/* Whether an entry is worth another look: its path arrives, and crosses a busy link if that is required. */
static bool is_worth_moving(const struct search *search, uint32_t row, const struct destination *destination,
			    bool if_busy)
{
	bool worth = !if_busy;

	for (unsigned hops = 0; row != destination->row; hops++) {
		uint32_t exit = traffic_exit(search->traffic, row, draft_table(search->draft, row)[destination->lid]);

		row = search->traffic->far[exit];
		if (row == search->graph->size || hops == PATHS_MAX_HOPS)
			return false;
		worth |= search->busy[exit];
	}
	return worth;
}

/* Moves one entry to its cheapest link, but never closer to the port's other LIDs. True if it moved. */
static bool reconsider(struct search *search, uint32_t row, const struct destination *destination)
{
	struct draft *draft = search->draft;
	uint32_t hosts = search->traffic->flow[row], current = draft_link(draft, row, destination->lid), best = current;
	unsigned overlap = destination->lmc ? draft_overlap(draft, current, destination) : 0;

	shift_load(search, row, destination, -(int32_t)hosts);
	double least = price_path(search, current, destination, hosts, G_MAXDOUBLE) * (1 - 1e-6);

	graph_each_link(link, search->graph, row) {
		if (link == current || !paths_allow(&draft->paths, search->graph, link, destination->row))
			continue;
		double cost = price_path(search, link, destination, hosts, least);

		if (cost < least && (!destination->lmc || draft_overlap(draft, link, destination) <= overlap)) {
			least = cost;
			best = link;
		}
	}
	draft_set(draft, row, destination->lid, search->graph->links[best].port);
	shift_load(search, row, destination, (int32_t)hosts);
	return best != current;
}

static unsigned improve(struct search *search, const struct destination *destination)
{
	struct traffic *traffic = search->traffic;
	unsigned moves = 0;

	traffic_trace(traffic, destination);
	search->effort -= traffic->carrier_count;
	/* From the back, so that large flows are tried whole before their sources are, one by one. */
	for (uint32_t i = traffic->carrier_count; i--;) {
		uint32_t row = traffic->carriers[i];

		if (search->edited && !(search->edited[destination->lid] >> row % 64 & 1))
			continue;
		bool rationed = search->allowance && draft_table(search->draft, row)[destination->lid] ==
							     draft_installed(search->draft, row)[destination->lid];

		if (!traffic->flow[row] || (rationed && !*search->allowance))
			continue;
		if (!is_worth_moving(search, row, destination, rationed || !search->allowance))
			continue;
		if (!reconsider(search, row, destination))
			continue;
		moves++;
		if (rationed)
			--*search->allowance;
	}
	/* Moves may have led flow through switches that the trace did not list. */
	if (moves)
		memset(traffic->flow, 0, search->graph->size * sizeof *traffic->flow);
	return moves;
}

/* Tries each marked LID. It starts at a different place each round, in case the effort runs out. */
static unsigned sweep(struct search *search, const uint8_t *lids, unsigned round)
{
	const struct graph *graph = search->graph;
	unsigned moves = 0;

	for (uint32_t i = 0; i < graph->destination_count && search->effort > 0; i++) {
		const struct destination *destination =
			&graph->destinations[(i + (uint64_t)round * graph->destination_count * 5 / 13) %
					     graph->destination_count];

		if (lids[destination->lid] && traffic_includes(search->traffic, destination))
			moves += improve(search, destination);
	}
	return moves;
}

/* Marks the LIDs that are forwarded into a busy link. False if none is busy. */
static bool mark_busy_lids(struct search *search, uint8_t *lids)
{
	const struct graph *graph = search->graph;
	bool any = false;

	memset(lids, 0, search->draft->stride);
	for (uint32_t row = 0; row < graph->size; row++) {
		const uint8_t *table = draft_table(search->draft, row);
		bool busy[PORT_NUMBERS] = { 0 }, here = false;

		graph_each_link(link, graph, row)
			here |= busy[graph->links[link].port] = rate_link(search, link);
		for (unsigned lid = 0; here && lid < search->draft->stride; lid++)
			lids[lid] |= busy[table[lid]];
		search->effort -= here ? search->draft->stride / 8 : 0;
		any |= here;
	}
	return any;
}

static struct search search_new(struct arena *arena, struct traffic *traffic)
{
	const struct graph *graph = traffic->draft->graph;
	unsigned lmc = traffic->draft->job->request->scope->spec->subnet.lmc;

	return (struct search){
		.traffic = traffic,
		.draft = traffic->draft,
		.graph = graph,
		.fair = arena_array(arena, double, graph->link_count + 1),
		.busy = arena_array(arena, bool, graph->size * traffic->width),
		.unit = 1.0 / MAX(traffic->sender_total, 1),
		.effort = (BASE_EFFORT + (int64_t)graph->size * graph->destination_count / ENTRIES_PER_STEP) >>
			  (traffic->class.offset ? lmc : 0),
	};
}

/* The highest weighted load among the links that carry more than their share. */
static double worst_excess(const struct search *search)
{
	double worst = 0;

	for (uint32_t link = 0; link < search->graph->link_count; link++)
		if (weighted_load(search, link) > search->fair[link])
			worst = MAX(worst, weighted_load(search, link));
	return worst;
}

void refine_all(struct traffic *traffic)
{
	g_autoptr(arena_t) arena = arena_new();
	g_autofree uint8_t *lids = g_malloc(traffic->draft->stride);
	struct search search = search_new(arena, traffic);

	search.level = G_MAXDOUBLE;
	for (unsigned round = 0; round < ROUNDS && search.effort > 0; round++) {
		find_fair_shares(&search);
		search.level = MIN(search.level, worst_excess(&search)) * DESCENT;
		if (!mark_busy_lids(&search, lids))
			return;
		if (!sweep(&search, lids, round) && search.level < traffic->sender_total)
			return;
	}
}

static uint64_t *find_edited(const struct draft *draft)
{
	uint64_t *edited = g_new0(uint64_t, draft->stride);

	for (uint32_t row = 0; row < draft->graph->size; row++)
		table_each_difference(lid, draft_table(draft, row), draft_installed(draft, row), draft->stride)
			edited[lid] |= UINT64_C(1) << row % 64;
	return edited;
}

void refine_repair(struct traffic *traffic, const uint8_t *lids, size_t *allowance)
{
	g_autoptr(arena_t) arena = arena_new();
	struct search search = search_new(arena, traffic);
	g_autofree uint8_t *busy = g_malloc(traffic->draft->stride);
	g_autofree uint64_t *edited = find_edited(traffic->draft);
	size_t nothing = 0;

	/* The entries that must change anyway go first. */
	search.allowance = &nothing;
	search.edited = edited;
	sweep(&search, lids, 0);
	search.edited = NULL;
	search.allowance = allowance;
	search.effort = MIN(search.effort, REPAIR_BASE_EFFORT + EFFORT_PER_MOVE * (int64_t)*allowance);
	search.level = G_MAXDOUBLE;
	for (unsigned round = 1; round < REPAIR_ROUNDS && search.effort > 0; round++) {
		find_fair_shares(&search);
		search.level = MIN(search.level, worst_excess(&search)) * DESCENT;
		if (!mark_busy_lids(&search, busy))
			return;
		for (unsigned lid = 0; lid < traffic->draft->stride; lid++)
			busy[lid] = busy[lid] && lids[lid];
		if (!sweep(&search, busy, round) && search.level < traffic->sender_total)
			return;
	}
}
