#include "policies/routing/rings/detours.h"

#include "policies/routing/rings/descent.h"
#include "policies/routing/rings/pairs.h"

/* Links to look at: for each new flow, for each running one that may move, and in any case. A repair waits meanwhile.
 */
enum { NEW_EFFORT = 20000, RUNNING_EFFORT = 2000, LEAST_EFFORT = 2000000 };
/* Past its first switch, a search gives up on a switch after this many links that were no better. */
enum { PATIENCE = 3 };
enum { MOST_HARM = 60 };

/* What a path pays for each of its links. Each outweighs any sum of those below it. */
#define COST_HARM (UINT64_C(1) << 50)    /* crowds flows that cannot give way */
#define COST_PAIRS (UINT64_C(1) << 43)   /* passes the ceiling of the pairs' load */
#define COST_EXCESS (UINT64_C(1) << 34)  /* crowds any */
#define COST_DIVERTS (UINT64_C(1) << 27) /* takes other switches' senders off the trunk too */
#define COST_SHARES (UINT64_C(1) << 10)  /* for each flow that is there already */
#define COST_ENTRY UINT64_C(1)           /* is not the engine's own */
#define COST_NO_WAY (UINT64_C(1) << 62)

static const double PAIR_TOLERANCE = 1.05;
/* Of all pairs of hosts, the share that may leave their trunks before new flows prefer the engine's own paths. */
static const double MOST_DIVERTED = 0.02;

/* The best way on from one switch. */
struct way {
	uint64_t cost;
	uint32_t link;
	uint32_t search;     /* the last that has been here */
	uint32_t own_search; /* the last whose flow the engine's own entries lead through here */
};

/* A move that has reached the tables. */
struct rewrite {
	uint32_t flow;
	uint32_t replaced[PATHS_MAX_HOPS]; /* the path that they had */
};

struct chooser {
	struct mover mover;
	struct flows *flows;
	struct draft *draft;
	const struct routes *own;
	struct pair_load *pairs;
	VEC(uint32_t) on_trial; /* flows, each once */
	bool *is_on_trial;
	VEC(struct rewrite) rewrites; /* for the ring in hand, oldest first */

	/* By a switch's first link and a turn: the link to try. Flows that fill the planes in one order leave the same
	 * ones free everywhere, for the jobs to come. */
	uint32_t *by_plane;
	bool packs;

	/* Of the search in hand. */
	struct way *ways; /* by row */
	uint32_t search, flow, avoided, senders;
	uint32_t written[PATHS_MAX_HOPS]; /* the flow's path in the tables */
};

static uint32_t own_link(const struct chooser *chooser, uint32_t row, const struct flow *flow)
{
	return chooser->draft->graph->link_at[row][routes_table(chooser->own, row)[flow->to->lid]];
}

/* For crowding a channel: the more servers would run slower, the more. 0 if a flow there can give way. */
static unsigned harm_of(const struct contention *contention, uint32_t channel)
{
	const struct flows *flows = contention->flows;
	unsigned harm = 1;

	channel_each_passage(passage, contention, channel)
	{
		const struct flow *flow = &flows->items[contention->passages[passage].flow];

		if (flow->may_move)
			return 0;
		harm += flows->rings->list.items[flow->ring].servers;
	}
	return MIN(harm, MOST_HARM);
}

static uint64_t cost_of(struct chooser *chooser, uint32_t link, unsigned hop, uint32_t own)
{
	const struct contention *contention = chooser->mover.contention;
	const struct link *links = chooser->draft->graph->links;
	uint32_t rise = contention_rise(contention, chooser->flow, link);
	uint64_t cost = contention->channels[link].load * COST_SHARES;

	if (rise)
		cost += COST_HARM * harm_of(contention, link) + COST_EXCESS * MIN(rise, 8) +
			COST_SHARES * mover_draw(&chooser->mover, 16);
	if (link != chooser->written[hop] &&
	    chooser->pairs->pairs[link] + chooser->senders > chooser->pairs->ceiling[link])
		cost += COST_PAIRS;
	if (link == own)
		return cost;
	if (hop && chooser->ways[links[link].from].own_search == chooser->search && links[link].to != links[own].to)
		cost += COST_DIVERTS;
	return cost + COST_ENTRY;
}

/* The recursion is as deep as the path is long. */
static uint64_t search_from(struct chooser *chooser, uint32_t row, unsigned hop) // NOLINT(misc-no-recursion)
{
	const struct flow *flow = &chooser->flows->items[chooser->flow];
	const struct graph *graph = chooser->draft->graph;
	const struct vertex *vertex = &graph->switches[row];
	struct way *way = &chooser->ways[row];

	if (row == flow->to->row)
		return 0;
	if (way->search == chooser->search)
		return way->cost;
	uint32_t own = own_link(chooser, row, flow), degree = vertex->end_link - vertex->first_link;
	bool packs = !hop && chooser->packs;
	unsigned failures = 0;

	way->search = chooser->search;
	way->cost = COST_NO_WAY;
	for (uint32_t turn = packs;
	     turn <= degree && way->cost >= COST_SHARES && (!hop || failures < PATIENCE || way->cost >= COST_HARM);
	     turn++) {
		uint32_t link = turn ? chooser->by_plane[vertex->first_link + turn - 1] : own;

		chooser->mover.effort--;
		if ((turn && link == own && !packs) || link == chooser->avoided ||
		    !paths_allow(&chooser->draft->paths, graph, link, flow->to->row))
			continue;
		uint64_t cost = cost_of(chooser, link, hop, own);

		if (cost >= way->cost)
			continue;
		uint64_t onward = search_from(chooser, graph->links[link].to, hop + 1);

		if (onward >= way->cost - cost) {
			failures++;
			continue;
		}
		way->cost = cost + onward;
		way->link = link;
	}
	return way->cost;
}

static bool move(struct mover *mover, uint32_t index, uint32_t avoided)
{
	struct chooser *chooser = (struct chooser *)mover;
	const struct flow *flow = &chooser->flows->items[index];
	const struct link *graph_links = chooser->draft->graph->links;
	uint32_t links[PATHS_MAX_HOPS];

	chooser->search++;
	chooser->flow = index;
	chooser->avoided = avoided;
	chooser->senders = pair_load_senders(chooser->pairs, flow);
	flows_follow(chooser->draft, flow, flow->to, chooser->written);
	for (uint32_t row = flow->from->row; row != flow->to->row; row = graph_links[own_link(chooser, row, flow)].to)
		chooser->ways[row].own_search = chooser->search;
	if (!chooser->is_on_trial[index])
		vec_push(&chooser->on_trial, index);
	chooser->is_on_trial[index] = true;
	contention_place(mover->contention, index, NULL, 0);
	if (search_from(chooser, flow->from->row, 0) == COST_NO_WAY)
		return false;
	for (uint32_t hop = 0, row = flow->from->row; hop < flow->hops; row = graph_links[links[hop++]].to)
		links[hop] = chooser->ways[row].link;
	contention_place(mover->contention, index, links, flow->hops);
	return true;
}

/* Sets `replaced` to the path that the tables had. */
static void write_path(struct chooser *chooser, const struct flow *flow, const uint32_t *links, uint32_t *replaced)
{
	const struct link *graph_links = chooser->draft->graph->links;
	unsigned lid = flow->to->lid;

	flows_follow(chooser->draft, flow, flow->to, replaced);
	if (!memcmp(links, replaced, flow->hops * sizeof *links))
		return;
	pair_load_count(chooser->pairs, flow->to, -1);
	for (unsigned hop = 0; hop < flow->hops; hop++) {
		uint32_t row = graph_links[replaced[hop]].from;

		draft_set(chooser->draft, row, lid, routes_table(chooser->own, row)[lid]);
	}
	for (unsigned hop = 0; hop < flow->hops; hop++)
		draft_set(chooser->draft, graph_links[links[hop]].from, lid, graph_links[links[hop]].port);
	pair_load_count(chooser->pairs, flow->to, 1);
}

static void place_as_written(struct chooser *chooser, uint32_t index)
{
	const struct flow *flow = &chooser->flows->items[index];
	uint32_t links[PATHS_MAX_HOPS];

	flows_follow(chooser->draft, flow, flow->to, links);
	contention_place(chooser->mover.contention, index, links, flow->hops);
}

static void take_back(struct mover *mover)
{
	struct chooser *chooser = (struct chooser *)mover;

	vec_each(index, &chooser->on_trial) {
		place_as_written(chooser, *index);
		chooser->is_on_trial[*index] = false;
	}
	chooser->on_trial.count = 0;
}

static void undo_rewrites(struct chooser *chooser, size_t first)
{
	uint32_t unwanted[PATHS_MAX_HOPS];

	while (chooser->rewrites.count > first) {
		const struct rewrite *last = &chooser->rewrites.items[--chooser->rewrites.count];

		write_path(chooser, &chooser->flows->items[last->flow], last->replaced, unwanted);
		place_as_written(chooser, last->flow);
	}
}

/* A running flow that moves may arrive out of order, so it moves only if some ring gains. */
static void conclude(struct mover *mover, bool has_gained)
{
	struct chooser *chooser = (struct chooser *)mover;
	bool has_moved_running = false;

	vec_each(rewrite, &chooser->rewrites)
		has_moved_running |= !chooser->flows->items[rewrite->flow].is_new;
	if (has_moved_running && !has_gained)
		undo_rewrites(chooser, 0);
	chooser->rewrites.count = 0;
}

static bool keep(struct mover *mover, bool must)
{
	struct chooser *chooser = (struct chooser *)mover;
	int64_t overload = chooser->pairs->overload;
	size_t first = chooser->rewrites.count;
	uint32_t links[PATHS_MAX_HOPS];

	vec_each(index, &chooser->on_trial) {
		vec_push(&chooser->rewrites, (struct rewrite){ .flow = *index });
		contention_links(mover->contention, *index, links);
		write_path(chooser, &chooser->flows->items[*index], links, vec_last(&chooser->rewrites)->replaced);
	}
	if (must || chooser->pairs->overload <= overload) {
		take_back(mover);
		return true;
	}
	undo_rewrites(chooser, first);
	return false;
}

static struct pair_load *count_pairs(struct arena *arena, const struct flows *flows, const struct routes *own,
				     uint32_t uniform_peak)
{
	struct pair_load *pairs = pair_load_new(arena, flows);
	struct draft undetoured = *flows->draft;
	struct flows same = *flows;

	undetoured.routes = (struct routes *)own;
	same.draft = &undetoured;
	pair_load_set_ceiling(
		pairs, PAIR_TOLERANCE * (uniform_peak ? uniform_peak : pair_load_peak(pair_load_new(arena, &same))));
	return pairs;
}

/* Places the flows that stay, and holds each ring that has no other to its pace. Returns whether any flow should move.
 */
static bool place_running_flows(struct chooser *chooser)
{
	struct contention *contention = chooser->mover.contention;
	const struct flows *flows = chooser->flows;
	bool has_work = false;

	for (uint32_t index = 0; index < flows->count; index++)
		if (!flows->items[index].is_idle && !flows->items[index].is_new)
			place_as_written(chooser, index);
	for (uint32_t ring = 0; ring < flows->ring_count; ring++) {
		unsigned level = contention_level(contention, ring);
		bool has_new = false;

		for (const struct flow *flow = flows->items + flows->first[ring];
		     flow < flows->items + flows->first[ring + 1]; flow++) {
			has_new |= flow->is_new;
			has_work |= flow->is_new || (flow->may_move && level > 1);
			chooser->mover.effort += flow->is_new ? NEW_EFFORT : flow->may_move ? RUNNING_EFFORT : 0;
		}
		contention_set_limit(contention, ring, has_new ? NO_LIMIT : level);
	}
	return has_work;
}

static gint by_far_plane(gconstpointer left, gconstpointer right, gpointer planes)
{
	return COMPARE(((const uint32_t *)planes)[*(const uint32_t *)left],
		       ((const uint32_t *)planes)[*(const uint32_t *)right]);
}

static uint32_t *order_by_plane(struct arena *arena, const struct graph *graph)
{
	const struct tiers tiers = tiers_find(arena, graph);
	const uint32_t *planes = tiers_planes(arena, graph, &tiers);
	uint32_t *order = arena_array(arena, uint32_t, graph->link_count);
	uint32_t *far_planes = arena_array(arena, uint32_t, graph->link_count);

	for (uint32_t link = 0; link < graph->link_count; link++) {
		order[link] = link;
		far_planes[link] = planes[graph->links[link].to];
	}
	for (const struct vertex *vertex = graph->switches; vertex < graph->switches + graph->size; vertex++)
		if (vertex->places)
			g_qsort_with_data(order + vertex->first_link, (gint)(vertex->end_link - vertex->first_link),
					  sizeof *order, by_far_plane, far_planes);
	return order;
}

static uint32_t pairs_diverted(const struct chooser *chooser, const struct flow *flow)
{
	uint32_t row = flow->from->row;

	return flow->hops && draft_link(chooser->draft, row, flow->to->lid) != own_link(chooser, row, flow)
		       ? chooser->draft->graph->switches[row].hosts
		       : 0;
}

/* Once a flow has had to slow a ring, the others cost that ring no more, and so spare the rest. */
static void accept_harm(struct contention *contention, uint32_t flow)
{
	uint32_t links[PATHS_MAX_HOPS];

	for (unsigned hop = contention_links(contention, flow, links); hop--;)
		channel_each_passage(passage, contention, links[hop])
		{
			const struct flow *other = &contention->flows->items[contention->passages[passage].flow];

			if (!other->may_move && channel_excess(&contention->channels[links[hop]]))
				contention_set_limit(
					contention, other->ring,
					MAX(contention->limit[other->ring], contention_level(contention, other->ring)));
		}
}

/* Places the flow as it is. Returns whether it has its links to itself. */
static bool stands_alone(struct chooser *chooser, uint32_t index)
{
	uint32_t links[PATHS_MAX_HOPS];
	bool is_alone = true;

	place_as_written(chooser, index);
	for (unsigned hop = contention_links(chooser->mover.contention, index, links); hop--;)
		is_alone &= chooser->mover.contention->channels[links[hop]].load == 1;
	return is_alone;
}

static void place_new_flows(struct chooser *chooser, bool may_pack)
{
	const struct flows *flows = chooser->flows;
	double hosts = chooser->draft->graph->hosts, allowance = may_pack ? MOST_DIVERTED * hosts * hosts : 0;

	for (uint32_t index = 0; index < flows->count; index++)
		allowance -= pairs_diverted(chooser, &flows->items[index]);
	for (uint32_t index = 0; index < flows->count; index++) {
		if (!flows->items[index].is_new || !flows->items[index].hops)
			continue;
		chooser->packs = allowance > 0;
		if (!may_pack && stands_alone(chooser, index))
			continue;
		move(&chooser->mover, index, NONE);
		keep(&chooser->mover, true);
		conclude(&chooser->mover, true);
		if (chooser->ways[flows->items[index].from->row].cost >= COST_HARM)
			accept_harm(chooser->mover.contention, index);
		allowance -= pairs_diverted(chooser, &flows->items[index]);
	}
}

void detours_choose(struct flows *flows, const struct routes *own, uint32_t uniform_peak, bool may_pack)
{
	g_autoptr(arena_t) arena = arena_new();
	struct chooser chooser = { { contention_new(arena, flows), LEAST_EFFORT, .move = move, .keep = keep,
				     .take_back = take_back, .conclude = conclude },
				   flows,
				   flows->draft,
				   own,
				   .is_on_trial = arena_array(arena, bool, flows->count),
				   .ways = arena_array(arena, struct way, flows->draft->graph->size) };

	if (!place_running_flows(&chooser))
		return;
	chooser.pairs = count_pairs(arena, flows, own, uniform_peak);
	chooser.by_plane = order_by_plane(arena, flows->draft->graph);
	place_new_flows(&chooser, may_pack);
	descent_remove_excess(&chooser.mover);
	conclude(&chooser.mover, true);
	descent_lower_limits(&chooser.mover, 0, flows->ring_count);
	for (uint32_t index = 0; index < flows->count; index++)
		if (flows->items[index].may_move)
			pair_load_relieve(chooser.pairs, &flows->items[index]);
	vec_free(&chooser.on_trial);
	vec_free(&chooser.rewrites);
}
