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
	FUTILE_TRIES = 64, /* in a row, after which a repair leaves a LID alone for this round */
	LIGHT_SHARE = 400, /* a flow is light if it has at most one in this many of the hosts */
};

/* A link may carry this much more than its peers before it counts as busy. */
static const double SLACK = 1.02;
/* Each round looks at links down to this share of the last round's level, the worst first. */
static const double DESCENT = 0.9;
/* What it is worth to keep off other hosts' links, against evening out the load. */
static const double COLLISION_WEIGHT = 1.0;

/* Of a group of links that could carry each other's traffic. */
struct share {
	uint64_t load;
	double capacity;
	double fair; /* the weighted load above which one of them is busy */
};

/* Of the path from a switch to the LID at hand. */
enum outlook { OUTLOOK_UNKNOWN, OUTLOOK_LOST, OUTLOOK_CLEAR, OUTLOOK_BUSY };

struct search {
	struct traffic *traffic;
	struct draft *draft;
	const struct graph *graph;
	uint32_t *group;         /* by link: its peers and itself */
	struct share *shares;    /* by group */
	VEC(uint32_t) excessive; /* links with more than their share as a round starts; then the busy ones */
	double level;            /* the weighted load that a link must also pass to be busy in this round */
	bool *busy;              /* by traffic_exit() */
	uint8_t *outlooks;       /* by row, and one more for nowhere */
	double unit;             /* 1 over the load of one host's own link */
	int64_t effort;
	size_t *allowance; /* NULL if every entry is free */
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
	bool busy = load > search->shares[search->group[link]].fair && load > search->level;

	search->busy[traffic_exit(search->traffic, at->from, at->port)] = busy;
	return busy;
}

/*
 * In a tree, a link's peers are those that join the same switch to the tier above, in the same direction. Group 0 has
 * the links without peers.
 */
static void find_peers(struct search *search)
{
	const struct graph *graph = search->graph;
	const uint8_t *tier = search->draft->tiers->tier;

	for (uint32_t link = 0; link < graph->link_count; link++) {
		uint32_t from = graph->links[link].from, to = graph->links[link].to;

		if (tier[from] != tier[to])
			search->group[link] = tier[to] > tier[from] ? 2 * from + 1 : 2 * to + 2;
		search->shares[search->group[link]].capacity += 1 / search->traffic->cost[link];
	}
}

/* In a tree, no link is busy while it carries no more than each host's own link does. */
static void find_fair_shares(struct search *search)
{
	struct share *shares = search->shares, *end = shares + 2 * search->graph->size + 1;

	for (struct share *share = shares; share < end; share++)
		*share = (struct share){ .capacity = share->capacity, .fair = search->traffic->sender_total };
	for (uint32_t link = 0; link < search->graph->link_count; link++)
		shares[search->group[link]].load += search->traffic->load[link];
	for (struct share *share = shares + 1; share < end; share++)
		if (share->load)
			share->fair = MAX(share->fair, SLACK * (double)share->load / share->capacity);
}

/* Lowers the level, below the highest weighted load among the links that carry more than their share. */
static void start_round(struct search *search)
{
	double worst = 0;

	if (search->draft->tiers)
		find_fair_shares(search);
	search->excessive.count = 0;
	for (uint32_t link = 0; link < search->graph->link_count; link++)
		if (weighted_load(search, link) > search->shares[search->group[link]].fair) {
			search->excessive.items[search->excessive.count++] = link;
			worst = MAX(worst, weighted_load(search, link));
		}
	search->level = MIN(search->level, worst) * DESCENT;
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

/* A way out of one switch, and the path that follows it. */
struct offer {
	uint32_t link;
	uint32_t row; /* as far as it is priced */
	double price;
};

/*
 * Prices the paths a hop at a time, so that their look-ups overlap, and gives up on those that pass `limit`. The price
 * is infinite if a path does not arrive, or comes back to its start: entries that a false history has vouched for can
 * lead anywhere.
 */
static void price_offers(struct search *search, struct offer *offers, unsigned count,
			 const struct destination *destination, uint32_t hosts, double limit)
{
	const struct traffic *traffic = search->traffic;
	const struct link *links = search->graph->links;
	struct offer *open[PORT_NUMBERS];
	uint32_t onward[PORT_NUMBERS], start = links[offers->link].from;

	for (unsigned i = 0; i < count; i++) {
		open[i] = &offers[i];
		open[i]->row = links[open[i]->link].to;
		open[i]->price = price(search, open[i]->link, hosts, 0);
	}
	for (unsigned hops = 1; count; hops++) {
		unsigned left = 0;

		search->effort -= count;
		for (unsigned i = 0; i < count; i++) {
			open[left] = open[i];
			left += (open[i]->price < limit) & (open[i]->row != destination->row);
		}
		for (unsigned i = 0; i < left; i++)
			onward[i] = draft_link(search->draft, open[i]->row, destination->lid);
		for (unsigned i = 0; i < left; i++) {
			if (onward[i] == NONE || open[i]->row == start || hops > PATHS_MAX_HOPS) {
				open[i]->price = INFINITY;
				continue;
			}
			open[i]->price += price(search, onward[i], hosts, traffic->flow[open[i]->row]);
			open[i]->row = links[onward[i]].to;
		}
		count = left;
	}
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

static void forget_outlooks(struct search *search, const struct destination *destination)
{
	memset(search->outlooks, OUTLOOK_UNKNOWN, search->graph->size);
	search->outlooks[search->graph->size] = OUTLOOK_LOST;
	search->outlooks[destination->row] = OUTLOOK_CLEAR;
}

/* A path counts as lost while it is being followed, which catches loops. */
static enum outlook outlook_from(struct search *search, uint32_t row, unsigned lid)
{
	uint32_t rows[PATHS_MAX_HOPS], exits[PATHS_MAX_HOPS], hops = 0;
	uint8_t *outlooks = search->outlooks;

	for (; !outlooks[row] && hops < PATHS_MAX_HOPS; row = search->traffic->far[exits[hops++]]) {
		outlooks[rows[hops] = row] = OUTLOOK_LOST;
		exits[hops] = traffic_exit(search->traffic, row, draft_table(search->draft, row)[lid]);
	}
	enum outlook outlook = outlooks[row] ? outlooks[row] : OUTLOOK_LOST;

	while (outlook != OUTLOOK_LOST && hops--)
		outlooks[rows[hops]] = outlook = search->busy[exits[hops]] ? OUTLOOK_BUSY : outlook;
	return outlook;
}

/* Leaves only the offer whose own link is the least loaded. */
static unsigned keep_emptiest(const struct search *search, struct offer *offers, unsigned count)
{
	for (unsigned i = 1; i < count; i++)
		if (weighted_load(search, offers[i].link) < weighted_load(search, offers->link))
			offers->link = offers[i].link;
	return MIN(count, 1);
}

enum breadth { ALL_LINKS, EMPTIEST_LINK };

/* Moves one entry to its cheapest link, but never closer to the port's other LIDs. True if it moved. */
static bool reconsider(struct search *search, uint32_t row, const struct destination *destination, enum breadth breadth)
{
	struct draft *draft = search->draft;
	uint32_t hosts = search->traffic->flow[row], current = draft_link(draft, row, destination->lid), best = current;
	unsigned overlap = destination->lmc ? draft_overlap(draft, current, destination) : 0;
	struct offer offers[PORT_NUMBERS];
	unsigned count = 0;

	shift_load(search, row, destination, -(int32_t)hosts);
	offers->link = current;
	price_offers(search, offers, 1, destination, hosts, G_MAXDOUBLE);
	double least = offers->price * (1 - 1e-6);

	graph_each_link(link, search->graph, row) {
		offers[count].link = link;
		count += link != current && paths_allow(&draft->paths, search->graph, link, destination->row);
	}
	if (breadth == EMPTIEST_LINK)
		count = keep_emptiest(search, offers, count);
	price_offers(search, offers, count, destination, hosts, least);
	for (const struct offer *offer = offers; offer < offers + count; offer++)
		if (offer->price < least &&
		    (!destination->lmc || draft_overlap(draft, offer->link, destination) <= overlap)) {
			least = offer->price;
			best = offer->link;
		}
	draft_set(draft, row, destination->lid, search->graph->links[best].port);
	shift_load(search, row, destination, (int32_t)hosts);
	return best != current;
}

/* Tries the entries of a set of rows, each folded onto a bit. */
static unsigned improve(struct search *search, const struct destination *destination, uint64_t rows)
{
	struct traffic *traffic = search->traffic;
	unsigned moves = 0, futile = 0;

	traffic_trace(traffic, destination);
	search->effort -= traffic->carrier_count;
	forget_outlooks(search, destination);
	/* From the back, so that large flows are tried whole before their sources are, one by one. */
	for (uint32_t i = traffic->carrier_count; i-- && futile < FUTILE_TRIES;) {
		uint32_t row = traffic->carriers[i];

		if (!(rows >> row % 64 & 1))
			continue;
		bool rationed = search->allowance && draft_table(search->draft, row)[destination->lid] ==
							     draft_installed(search->draft, row)[destination->lid];

		if (!traffic->flow[row] || (rationed && !*search->allowance))
			continue;
		enum outlook needed = rationed || !search->allowance ? OUTLOOK_BUSY : OUTLOOK_CLEAR;

		if (outlook_from(search, row, destination->lid) < needed)
			continue;
		futile += rationed;
		if (!reconsider(search, row, destination, ALL_LINKS))
			continue;
		futile = 0;
		forget_outlooks(search, destination);
		moves++;
		if (rationed)
			--*search->allowance;
	}
	return moves;
}

/* For a light flow, where the LID's other packets go matters too little to trace them, or to price every path. */
static void improve_light(struct search *search, const struct destination *destination, uint32_t start, uint32_t hosts)
{
	forget_outlooks(search, destination);
	if (outlook_from(search, start, destination->lid) == OUTLOOK_LOST)
		return;
	memset(search->traffic->flow, 0, search->graph->size * sizeof *search->traffic->flow);
	for (uint32_t row = start; row != destination->row;
	     row = search->graph->links[draft_link(search->draft, row, destination->lid)].to)
		search->traffic->flow[row] = hosts;
	reconsider(search, start, destination, EMPTIEST_LINK);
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
			moves += improve(search, destination, UINT64_MAX);
	}
	return moves;
}

/* Rates the links of a new round, and pays for looking through the tables of those that are busy. False if none is. */
static bool find_busy_links(struct search *search)
{
	uint32_t last_row = NONE;
	size_t count = 0;

	memset(search->busy, false, (size_t)search->graph->size * search->traffic->width);
	vec_each(link, &search->excessive) {
		if (!rate_link(search, *link))
			continue;
		search->excessive.items[count++] = *link;
		if (search->graph->links[*link].from != last_row)
			search->effort -= search->draft->stride / 8;
		last_row = search->graph->links[*link].from;
	}
	search->excessive.count = count;
	return count;
}

/* Marks the LIDs that are forwarded into one of them; with `only`, those that it marks and that hosts send that way. */
static void mark_busy_lids(const struct search *search, const uint8_t *only, uint8_t *lids)
{
	const struct link *links = search->graph->links;
	const uint32_t *link = search->excessive.items, *end = link + search->excessive.count;
	const unsigned stride = search->draft->stride;

	memset(lids, 0, stride);
	while (link < end) {
		uint32_t row = links[*link].from;
		const uint8_t *table = draft_table(search->draft, row);
		bool busy[PORT_NUMBERS] = { 0 };

		for (; link < end && links[*link].from == row; link++)
			busy[links[*link].port] = true;
		for (unsigned lid = 0; lid < stride; lid++)
			if (busy[table[lid]] && !lids[lid])
				lids[lid] = !only || (only[lid] && traffic_flow_at(search->traffic, row, lid, NULL, 0));
	}
}

static struct search search_new(struct arena *arena, struct traffic *traffic)
{
	const struct graph *graph = traffic->draft->graph;
	unsigned lmc = traffic->draft->job->request->scope->spec->subnet.lmc;
	struct search search = {
		.traffic = traffic,
		.draft = traffic->draft,
		.graph = graph,
		.group = arena_array(arena, uint32_t, graph->link_count),
		.shares = arena_array(arena, struct share, 2 * graph->size + 1),
		.excessive.items = arena_array(arena, uint32_t, graph->link_count),
		.level = G_MAXDOUBLE,
		.busy = arena_array(arena, bool, graph->size * traffic->width),
		.outlooks = arena_array(arena, uint8_t, graph->size + 1),
		.unit = 1.0 / MAX(traffic->sender_total, 1),
		.effort = (BASE_EFFORT + (int64_t)graph->size * graph->destination_count / ENTRIES_PER_STEP) >>
			  (traffic->class.offset ? lmc : 0),
	};

	if (traffic->draft->tiers)
		find_peers(&search);
	return search;
}

/* Works down from the busiest links. With `only`, it leaves alone the LIDs that that does not mark. */
static void relieve(struct search *search, unsigned first_round, unsigned end_round, const uint8_t *only)
{
	const unsigned stride = search->draft->stride;
	g_autofree uint8_t *lids = g_malloc(stride);

	for (unsigned round = first_round; round < end_round && search->effort > 0; round++) {
		start_round(search);
		if (!find_busy_links(search) || search->effort <= 0)
			return;
		mark_busy_lids(search, only, lids);
		if (!sweep(search, lids, round) && search->level < search->traffic->sender_total)
			return;
	}
}

void refine_all(struct traffic *traffic)
{
	g_autoptr(arena_t) arena = arena_new();
	struct search search = search_new(arena, traffic);

	relieve(&search, 0, ROUNDS, NULL);
}

/* The entries of one LID that differ from the installed ones. */
struct edits {
	uint64_t rows;  /* each folded onto a bit */
	uint32_t hosts; /* whose packets take them, while they are light and take only one; else NONE */
	uint32_t row;   /* that one */
};

/* Tries the entries that must change anyway, for the marked LIDs. */
static void improve_edited(struct search *search, const uint8_t *lids)
{
	const struct draft *draft = search->draft;
	const uint32_t light = search->traffic->sender_total / LIGHT_SHARE;
	g_autofree struct edits *edits = g_new0(struct edits, draft->stride);

	for (uint32_t row = 0; row < draft->graph->size; row++)
		table_each_difference(lid, draft_table(draft, row), draft_installed(draft, row), draft->stride) {
			struct edits *of = &edits[lid];
			uint32_t hosts = lids[lid] && of->hosts != NONE
						 ? traffic_flow_at(search->traffic, row, lid, NULL, light)
						 : 0;

			of->rows |= UINT64_C(1) << row % 64;
			if (hosts) {
				of->hosts = of->hosts || hosts > light ? NONE : hosts;
				of->row = row;
			}
		}
	for (uint32_t i = 0; i < draft->graph->destination_count && search->effort > 0; i++) {
		const struct destination *destination = &draft->graph->destinations[i];
		const struct edits *of = &edits[destination->lid];

		if (!lids[destination->lid] || !of->hosts || !traffic_includes(search->traffic, destination))
			continue;
		if (of->hosts == NONE || destination->lmc)
			improve(search, destination, of->rows);
		else
			improve_light(search, destination, of->row, of->hosts);
	}
}

void refine_repair(struct traffic *traffic, const uint8_t *lids, size_t *allowance)
{
	g_autoptr(arena_t) arena = arena_new();
	struct search search = search_new(arena, traffic);
	size_t nothing = 0;

	search.allowance = &nothing;
	improve_edited(&search, lids);
	search.allowance = allowance;
	search.effort = MIN(search.effort, REPAIR_BASE_EFFORT + EFFORT_PER_MOVE * (int64_t)*allowance);
	relieve(&search, 1, REPAIR_ROUNDS, lids);
}
