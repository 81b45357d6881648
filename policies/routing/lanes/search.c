/*
 * Grows the tree of one destination outwards. A switch joins by its cheapest link whose turns are admitted. If some
 * switch can join by none, the search is repeated with that switch pinned to a path that is known to be admitted.
 */
#include "policies/routing/lanes/lane_draft.h"

#include <math.h>

enum { CAREFUL_ROUNDS = 6 };     /* in which only one stranded switch is pinned */
static const double LOYALTY = 1; /* the hops that it is worth to keep a preferred way */

struct offer {
	double cost;
	uint32_t row;
};

struct search {
	struct lane_draft *draft;
	const struct graph *graph;
	const struct scheme *scheme;
	uint32_t routed; /* switches */
	uint32_t home, weight;
	const uint16_t *sls; /* the model's, or NULL */
	double inertia;      /* the price of leaving the preferred link */
	double cost;         /* of the load that this tree has added */
	size_t mark;
	uint32_t joined;
	/* By row. */
	uint8_t *column, *escape;
	uint8_t *attempt; /* the tree of the last round, which left switches stranded */
	bool *diverted;   /* its path is not that of the attempt */
	bool *descends;   /* its path enters a lower stage */
	bool *pinned, *visited;
	double *offered; /* the least price yet; 0 once it has joined */
	double *floor;   /* its path's price when last added up, which has only risen since; infinite until it joins */
	uint32_t *preferred; /* a link, or NONE */
	uint16_t *lanes;     /* at [row * sl_count + sl]: the set on which such packets leave */
	uint32_t *chain;
	int64_t *flow;
	bool *tried; /* by link */
	struct offer *heap;
	uint32_t heap_size;
};

struct search *search_new(struct lane_draft *draft)
{
	struct arena *arena = draft->arena;
	struct search *search = arena_array(arena, struct search, 1);
	uint32_t rows = draft->graph->size, links = draft->graph->link_count;

	*search = (struct search){
		.draft = draft,
		.graph = draft->graph,
		.scheme = draft->scheme,
		.column = arena_array(arena, uint8_t, rows),
		.escape = arena_array(arena, uint8_t, rows),
		.attempt = arena_array(arena, uint8_t, rows),
		.diverted = arena_array(arena, bool, rows),
		.descends = arena_array(arena, bool, rows),
		.pinned = arena_array(arena, bool, rows),
		.visited = arena_array(arena, bool, rows),
		.offered = arena_array(arena, double, rows),
		.floor = arena_array(arena, double, rows),
		.preferred = arena_array(arena, uint32_t, rows),
		.lanes = arena_array(arena, uint16_t, (size_t)rows * draft->scheme->sl_count),
		.chain = arena_array(arena, uint32_t, rows),
		.flow = arena_array(arena, int64_t, rows),
		.tried = arena_array(arena, bool, links + 1),
		.heap = arena_array(arena, struct offer, links + 1),
	};
	for (uint32_t row = 0; row < rows; row++)
		search->routed += graph_routes(draft->graph, row);
	return search;
}

static void heap_push(struct search *search, struct offer offer)
{
	uint32_t at = search->heap_size++;

	for (; at && offer.cost < search->heap[(at - 1) / 2].cost; at = (at - 1) / 2)
		search->heap[at] = search->heap[(at - 1) / 2];
	search->heap[at] = offer;
}

static uint32_t heap_pop(struct search *search)
{
	struct offer *heap = search->heap, last = heap[--search->heap_size];
	uint32_t row = heap[0].row, at = 0;

	for (uint32_t child = 1; child < search->heap_size; at = child, child = 2 * at + 1) {
		child += child + 1 < search->heap_size && heap[child + 1].cost < heap[child].cost;
		if (last.cost <= heap[child].cost)
			break;
		heap[at] = heap[child];
	}
	heap[at] = last;
	return row;
}

static inline bool has_joined(const struct search *search, uint32_t row)
{
	return search->column[row] != NO_WAY || row == search->home;
}

enum step { STEP_TAKE, STEP_NOTE, STEP_DROP };

/* Follows a switch's packets until they meet others of their SL and lane, whose turns are counted already. */
static inline bool follow_sl(struct search *search, const uint8_t *column, uint32_t row, unsigned sl, enum step step)
{
	const struct graph *graph = search->graph;
	struct dependencies *dependencies = search->draft->dependencies;
	struct channel here = { column_link(graph, column, row), 0 }, next;

	for (here.lane = scheme_lane(search->scheme, NONE, here.link, sl);; here = next) {
		uint16_t *lanes = &search->lanes[row * search->scheme->sl_count + sl];

		row = graph->links[here.link].to;
		if (*lanes >> here.lane & 1 || row == search->home)
			return true;
		if (step != STEP_TAKE)
			*lanes |= (uint16_t)(1U << here.lane);
		next.link = column_link(graph, column, row);
		next.lane = scheme_lane(search->scheme, here.link, next.link, sl);
		if (step == STEP_DROP)
			dependencies_drop(dependencies, here, next);
		else if (step == STEP_TAKE && !dependencies_take(dependencies, here, next))
			return false;
	}
}

static inline bool follow(struct search *search, const uint8_t *column, uint32_t row, enum step step)
{
	if (!search->sls)
		return follow_sl(search, column, row, scheme_sl(search->scheme, row, search->home), step);
	for (unsigned sls = search->sls[row]; sls; sls &= sls - 1)
		if (!follow_sl(search, column, row, (unsigned)__builtin_ctz(sls), step))
			return false;
	return true;
}

/* The far end of the link must have joined. */
static bool join(struct search *search, uint32_t link)
{
	const struct graph *graph = search->graph;
	struct dependencies *dependencies = search->draft->dependencies;
	uint32_t row = graph->links[link].from, far = graph->links[link].to;

	if (graph->switches[far].stage > graph->switches[row].stage && search->descends[far])
		return false;
	search->column[row] = way_of(graph, link);
	if (dependencies) {
		size_t mark = dependencies_mark(dependencies);

		if (!follow(search, search->column, row, STEP_TAKE)) {
			dependencies_undo(dependencies, mark);
			search->column[row] = NO_WAY;
			return false;
		}
		follow(search, search->column, row, STEP_NOTE);
	}
	search->descends[row] = search->descends[far] || graph->switches[far].stage < graph->switches[row].stage;
	search->diverted[row] = search->diverted[far] || search->column[row] != search->attempt[row];
	search->joined++;
	return true;
}

/* Joins a switch, and first those on its way, as `column` says. */
static void join_along(struct search *search, const uint8_t *column, uint32_t row)
{
	const struct graph *graph = search->graph;
	uint32_t length = 0;

	while (!has_joined(search, row) && !search->visited[row] && column[row] != NO_WAY) {
		search->visited[row] = true;
		search->chain[length] = column_link(graph, column, row);
		row = graph->links[search->chain[length++]].to;
	}
	bool open = has_joined(search, row) && !(column == search->attempt && search->diverted[row]);

	while (open && length)
		open = join(search, search->chain[--length]);
}

/* Adds the load of a column that has no loop, or takes it away. Returns the change in cost. */
static double weigh(struct search *search, const uint8_t *column, int sign)
{
	const struct graph *graph = search->graph;
	uint32_t *feeders = memset(search->chain, 0, graph->size * sizeof *search->chain);
	double cost = 0;

	if (!search->weight)
		return 0;
	for (uint32_t row = 0; row < graph->size; row++) {
		search->flow[row] = sign * (int64_t)search->weight * graph->switches[row].places;
		if (column[row] != NO_WAY)
			feeders[graph->links[column_link(graph, column, row)].to]++;
	}
	for (uint32_t first = 0; first < graph->size; first++)
		for (uint32_t row = first; !feeders[row] && column[row] != NO_WAY; feeders[row]--) {
			uint32_t link = column_link(graph, column, row);

			cost += lane_draft_add_load(search->draft, link, search->flow[row]);
			search->flow[graph->links[link].to] += search->flow[row];
			feeders[row] = NONE;
			row = graph->links[link].to;
		}
	return cost;
}

static inline double path_price(struct search *search, uint32_t first)
{
	const struct graph *graph = search->graph;
	double price = 0;

	for (uint32_t row = first; row != search->home;) {
		uint32_t link = graph->switches[row].first_link + search->column[row];

		price += search->draft->price[link];
		row = graph->links[link].to;
	}
	return search->floor[first] = price;
}

static inline double hop_price(const struct search *search, uint32_t row, uint32_t link)
{
	return search->draft->price[link] + (search->preferred[row] != link ? search->inertia : 0);
}

static void offer_neighbours(struct search *search, uint32_t row)
{
	const struct graph *graph = search->graph;
	double price = path_price(search, row);

	search->offered[row] = 0;
	graph_each_link(link, graph, row) {
		uint32_t far = graph->links[link].to;
		double cost = price + hop_price(search, far, graph->links[link].back);

		if (cost < search->offered[far]) {
			search->offered[far] = cost;
			heap_push(search, (struct offer){ cost, far });
		}
	}
}

/* At today's prices, which include what this tree has added. NONE if every link to the tree has been refused. */
static uint32_t cheapest_link(struct search *search, uint32_t row, double *cost)
{
	const struct graph *graph = search->graph;
	uint32_t best = NONE;
	double least = G_MAXDOUBLE;

	graph_each_link(link, graph, row) {
		uint32_t far = graph->links[link].to;
		double price = hop_price(search, row, link);

		if (price + search->floor[far] >= least || search->tried[link])
			continue;
		price += path_price(search, far);
		if (price < least) {
			least = price;
			best = link;
		}
	}
	*cost = least;
	return best;
}

static void carry_hosts(struct search *search, uint32_t row)
{
	int64_t pairs = (int64_t)search->weight * search->graph->switches[row].places;

	while (pairs && row != search->home) {
		uint32_t link = column_link(search->graph, search->column, row);

		search->cost += lane_draft_add_load(search->draft, link, pairs);
		row = search->graph->links[link].to;
	}
}

static void spread(struct search *search)
{
	const struct graph *graph = search->graph;

	search->heap_size = 0;
	memset(search->tried, 0, graph->link_count);
	for (uint32_t row = 0; row < graph->size; row++) {
		search->floor[row] = has_joined(search, row) ? 0 : INFINITY;
		search->offered[row] = has_joined(search, row) ? 0 : G_MAXDOUBLE;
	}
	if (search->joined == 1)
		offer_neighbours(search, search->home);
	for (uint32_t row = 0; search->joined > 1 && row < graph->size; row++)
		if (!has_joined(search, row) && cheapest_link(search, row, &search->offered[row]) != NONE)
			heap_push(search, (struct offer){ search->offered[row], row });
	while (search->heap_size) {
		double cost;
		uint32_t row = heap_pop(search),
			 link = has_joined(search, row) ? NONE : cheapest_link(search, row, &cost);

		if (link == NONE)
			continue;
		search->tried[link] = true;
		if (join(search, link)) {
			carry_hosts(search, row);
			offer_neighbours(search, row);
		} else if (cheapest_link(search, row, &search->offered[row]) != NONE) {
			heap_push(search, (struct offer){ search->offered[row], row });
		}
	}
}

static void forget_lanes(struct search *search)
{
	memset(search->lanes, 0, (size_t)search->graph->size * search->scheme->sl_count * sizeof *search->lanes);
}

/* Takes the model's load off the links, and returns what that saves. Its turns stay until it is replaced. */
static double begin(struct search *search, uint32_t model, const uint8_t *preference, double inertia)
{
	struct lane_draft *draft = search->draft;

	search->home = search->graph->destinations[model].row;
	search->weight = draft->weight[model];
	search->sls = draft->sls ? draft->sls[model] : NULL;
	search->inertia = preference ? inertia : 0;
	for (uint32_t row = 0; preference && row < search->graph->size; row++)
		search->preferred[row] = column_link(search->graph, preference, row);
	search->mark = draft->dependencies ? dependencies_mark(draft->dependencies) : 0;
	memset(search->attempt, NO_WAY, search->graph->size);
	return -weigh(search, draft->columns[model], -1);
}

/* Starts a tree with the pinned switches on `safe`, and then all that `kept` allows; either may be NULL. The paths of
 * the last attempt that these leave alone are not sought again. */
static void sow(struct search *search, const uint8_t *safe, const uint8_t *kept)
{
	uint32_t rows = search->graph->size;

	memset(search->column, NO_WAY, rows);
	memset(search->visited, 0, rows);
	forget_lanes(search);
	search->descends[search->home] = search->diverted[search->home] = false;
	search->joined = 1;
	for (uint32_t row = 0; safe && row < rows; row++)
		if (search->pinned[row])
			join_along(search, safe, row);
	for (uint32_t row = 0; kept && row < rows; row++)
		join_along(search, kept, row);
	memset(search->visited, 0, rows);
	for (uint32_t row = 0; row < rows; row++)
		join_along(search, search->attempt, row);
	search->cost = weigh(search, search->column, 1);
}

static void abandon(struct search *search)
{
	weigh(search, search->column, -1);
	if (search->draft->dependencies)
		dependencies_undo(search->draft->dependencies, search->mark);
}

static void replace(struct search *search, uint8_t *column)
{
	if (search->draft->dependencies) {
		dependencies_keep(search->draft->dependencies, search->mark);
		forget_lanes(search);
		for (uint32_t row = 0; row < search->graph->size; row++)
			if (column[row] != NO_WAY)
				follow(search, column, row, STEP_DROP);
	}
	memcpy(column, search->column, search->graph->size);
}

/* False if there is none left to pin. */
static bool pin_stranded(struct search *search, const uint8_t *safe, bool all)
{
	const struct graph *graph = search->graph;
	bool any = false;

	for (uint32_t row = 0; row < graph->size && (all || !any); row++)
		if (graph_routes(graph, row) && !has_joined(search, row) && !search->pinned[row] &&
		    safe[row] != NO_WAY && has_joined(search, graph->links[column_link(graph, safe, row)].to))
			any = search->pinned[row] = true;
	return any;
}

/* On failure, nothing is left of the attempt. */
static bool grow(struct search *search, const uint8_t *safe, const uint8_t *kept)
{
	memset(search->pinned, 0, search->graph->size);
	for (unsigned round = 0;; round++) {
		sow(search, safe, kept);
		spread(search);
		if (search->joined == search->routed)
			return true;
		abandon(search);
		memcpy(search->attempt, search->column, search->graph->size);
		if (!pin_stranded(search, safe, round >= CAREFUL_ROUNDS))
			return false;
	}
}

uint32_t search_adopt(struct lane_draft *draft, uint32_t model, const uint8_t *preference)
{
	struct search *search = draft->search;

	begin(search, model, NULL, 0);
	sow(search, NULL, preference);
	replace(search, draft->columns[model]);
	return search->routed - search->joined;
}

uint32_t search_extend(struct lane_draft *draft, uint32_t model, const uint8_t *preference)
{
	struct search *search = draft->search;

	begin(search, model, preference, LOYALTY);
	sow(search, NULL, draft->columns[model]);
	spread(search);
	replace(search, draft->columns[model]);
	return search->routed - search->joined;
}

/*
 * A tree that keeps to the order of one lane's channels: each switch takes the latest that it can, which leaves the
 * most to those behind it. Unlike the spanning tree, it has no link that all destinations share. It is complete if the
 * spanning tree has room on that lane.
 */
static void find_ordered_tree(struct search *search, unsigned lane, uint8_t *column)
{
	const struct graph *graph = search->graph;
	double *latest = search->offered;

	memset(column, NO_WAY, graph->size);
	memset(search->visited, 0, graph->size);
	for (uint32_t row = 0; row < graph->size; row++)
		latest[row] = row == search->home ? G_MAXDOUBLE : -1;
	search->heap_size = 0;
	heap_push(search, (struct offer){ 0, search->home });
	while (search->heap_size) {
		uint32_t row = heap_pop(search);

		if (search->visited[row])
			continue;
		search->visited[row] = true;
		graph_each_link(link, graph, row) {
			uint32_t far = graph->links[link].to, back = graph->links[link].back;
			double place = dependencies_place(search->draft->dependencies, (struct channel){ back, lane });

			if (place < latest[row] && place > latest[far]) {
				latest[far] = place;
				column[far] = way_of(graph, back);
				heap_push(search, (struct offer){ -place, far });
			}
		}
	}
}

/* Of the lowest inherited SL that leads to a model. Under `nue` there is no other. */
static unsigned first_lane(const struct lane_draft *draft, uint32_t model)
{
	unsigned sl = (unsigned)__builtin_ctz(lane_draft_sls_towards(draft, model));

	return draft->scheme->lane[0][draft->scheme->kind[0]][sl];
}

bool search_complete(struct lane_draft *draft, uint32_t model, const uint8_t *preference)
{
	struct search *search = draft->search;
	bool grown = false;

	begin(search, model, preference, LOYALTY);
	if (draft->dependencies && (draft->scheme->vl_count == 1 || draft->sls)) {
		find_ordered_tree(search, draft->sls ? first_lane(draft, model) : 0, search->escape);
		grown = grow(search, search->escape, draft->columns[model]);
	}
	if (!grown && draft->dependencies)
		escape_column(draft, search->home, search->escape);
	if (!grown && !grow(search, search->escape, draft->columns[model]))
		return false;
	replace(search, draft->columns[model]);
	return true;
}

double search_improve(struct lane_draft *draft, uint32_t model, double inertia)
{
	struct search *search = draft->search;
	uint8_t *column = draft->columns[model];

	if (!draft->weight[model])
		return 0;
	double cost = begin(search, model, column, inertia);

	if (grow(search, column, NULL)) {
		if (search->cost < cost * (1 - 1e-6)) {
			replace(search, column);
			return cost - search->cost;
		}
		abandon(search);
	}
	weigh(search, column, 1);
	return 0;
}
