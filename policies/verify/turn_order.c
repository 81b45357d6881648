#include "policies/verify/turn_order.h"

struct step {
	uint32_t vertex, turn;
};

struct turn_order {
	struct turns *turns;
	struct idmap refused;  /* by key_of(): turns that close a cycle with no help from a trial, and so always will */
	uint32_t *place;       /* by vertex */
	uint32_t *vertex;      /* by place */
	uint32_t *trial_turns; /* by vertex: how many of its turns are on trial */
	bool *reached;         /* by vertex; all false between searches */
	uint64_t *seen;        /* by row, a set numbered like turns: the vertices that this search has come to */
	VEC(struct step) trial;
	VEC(uint32_t) found;
	VEC(uint32_t) finder; /* for each that was found, the index of the one that leads to it; NONE for the first */
	struct cycle obstacle;
};

/* The vertices are peeled off from the end of the order, in rounds. */
struct peeling {
	/* By row, sets numbered like turns: its vertices that are peeled, and those whose reverse is not placed yet. */
	uint64_t *peeled, *waiting;
	uint64_t *arriving;       /* by vertex: the turns of its reverse. Those at one switch so lie together */
	VEC(uint32_t) changed;    /* the rows that lost a vertex in this round */
	uint32_t *changed_in;     /* by row: the last round in which it did */
	uint32_t round, unplaced; /* the next vertex takes the place before `unplaced` */
};

static void place_vertex(struct turn_order *order, struct peeling *peeling, uint32_t vertex)
{
	order->place[vertex] = --peeling->unplaced;
	order->vertex[peeling->unplaced] = vertex;
}

/* Places the vertices that have no turn, and lets the others wait at the switch that they lead to. */
static void start_peeling(struct turn_order *order, struct peeling *peeling)
{
	const struct turns *turns = order->turns;
	const struct network *network = turns->network;
	const size_t words = turns->words, lanes = turns->lanes;

	for (uint32_t channel = 0, vertex = 0; channel < network->channels; channel++)
		for (uint32_t lane = 0; lane < lanes; lane++, vertex++) {
			size_t row = network->next[channel], back = network->arrival[channel] * lanes + lane;
			uint64_t any = 0;

			for (size_t word = 0; row != NO_ROW && word < words; word++)
				any |= peeling->arriving[(row * turns->fan + back) * words + word] =
					turns_from(turns, vertex)[word];
			if (any)
				bitset_add(peeling->waiting + row * words, back);
			else
				place_vertex(order, peeling, vertex);
		}
}

/* Places the vertices that enter a switch, and lead only to what was peeled in earlier rounds. */
static void place_arrivals(struct turn_order *order, struct peeling *peeling, uint32_t row)
{
	const struct turns *turns = order->turns;
	const size_t words = turns->words;
	const uint64_t *peeled = peeling->peeled + row * words;

	bitset_each(back, peeling->waiting + row * words, turns->fan) {
		const uint64_t *arriving = peeling->arriving + ((size_t)row * turns->fan + back) * words;
		uint64_t left = 0;

		for (size_t word = 0; word < words; word++)
			left |= arriving[word] & ~peeled[word];
		if (left)
			continue;
		uint32_t channel = network_reverse(turns->network, row * turns->network->width + back / turns->lanes);

		bitset_remove(peeling->waiting + row * words, back);
		place_vertex(order, peeling, channel * turns->lanes + back % turns->lanes);
	}
}

/* Peels the vertices that the last round placed, before `end`, and tries those that lead to their switches. */
static void peel_round(struct turn_order *order, struct peeling *peeling, uint32_t end)
{
	const struct turns *turns = order->turns;

	peeling->round++;
	peeling->changed.count = 0;
	for (uint32_t place = peeling->unplaced; place < end; place++) {
		uint32_t row = order->vertex[place] / turns->fan;

		bitset_add(peeling->peeled + row * turns->words, order->vertex[place] % turns->fan);
		if (peeling->changed_in[row] != peeling->round)
			vec_push(&peeling->changed, row);
		peeling->changed_in[row] = peeling->round;
	}
	vec_each(row, &peeling->changed)
		place_arrivals(order, peeling, *row);
}

/* Places the vertices by the length of the longest path from them, which most turns yet to come will agree with. */
static bool sort_vertices(struct turn_order *order)
{
	const struct turns *turns = order->turns;
	size_t rows = turns->network->rows;
	g_autoptr(arena_t) arena = arena_new();
	struct peeling peeling = {
		.peeled = arena_array(arena, uint64_t, rows * turns->words),
		.waiting = arena_array(arena, uint64_t, rows * turns->words),
		.arriving = arena_array(arena, uint64_t, (size_t)turns->vertices * turns->words),
		.changed_in = arena_array(arena, uint32_t, rows),
		.unplaced = turns->vertices,
	};

	start_peeling(order, &peeling);
	for (uint32_t end = turns->vertices; peeling.unplaced < end;) {
		uint32_t start = peeling.unplaced;

		peel_round(order, &peeling, end);
		end = start;
	}
	vec_free(&peeling.changed);
	return !peeling.unplaced;
}

bool turn_order_places(struct turns *turns, uint32_t *place)
{
	g_autofree uint32_t *vertex = g_new(uint32_t, turns->vertices);

	return sort_vertices(&(struct turn_order){ .turns = turns, .place = place, .vertex = vertex });
}

struct turn_order *turn_order_new(struct turns *turns, const uint32_t *place)
{
	g_autoptr(turn_order_t) order = g_new0(struct turn_order, 1);

	order->turns = turns;
	order->place = g_new(uint32_t, turns->vertices);
	order->vertex = g_new(uint32_t, turns->vertices);
	order->trial_turns = g_new0(uint32_t, turns->vertices);
	order->reached = g_new0(bool, turns->vertices);
	order->seen = g_new(uint64_t, (size_t)turns->network->rows * turns->words + 1);
	for (uint32_t vertex = 0; place && vertex < turns->vertices; vertex++)
		order->vertex[order->place[vertex] = place[vertex]] = vertex;
	return place || sort_vertices(order) ? g_steal_pointer(&order) : NULL;
}

void turn_order_free(struct turn_order *order)
{
	if (!order)
		return;
	idmap_clear(&order->refused);
	g_free(order->place);
	g_free(order->vertex);
	g_free(order->trial_turns);
	g_free(order->reached);
	g_free(order->seen);
	vec_free(&order->trial);
	vec_free(&order->finder);
	vec_free(&order->found);
	vec_free(&order->obstacle.vertices);
	g_free(order);
}

static void enter(struct turn_order *order, uint32_t vertex, uint32_t finder)
{
	order->reached[vertex] = true;
	vec_push(&order->found, vertex);
	vec_push(&order->finder, finder);
}

/* A vertex that this one leads to, and that the search has not come to until now; or NONE. */
static uint32_t take_successor(struct turn_order *order, uint32_t vertex)
{
	const struct turns *turns = order->turns;
	uint32_t row = turns->network->next[vertex / turns->lanes];

	for (uint32_t word = 0; row != NO_ROW && word < turns->words; word++) {
		uint64_t *seen = &order->seen[row * turns->words + word],
			 left = turns_from(turns, vertex)[word] & ~*seen;

		if (left) {
			*seen |= left & -left;
			return row * turns->fan + word * 64 + (uint32_t)__builtin_ctzll(left);
		}
	}
	return NONE;
}

/*
 * Marks what `from` leads to, among the vertices placed before `to`. Stops once it has found `to`, and goes by breadth,
 * since most cycles are short.
 */
static bool leads_to(struct turn_order *order, uint32_t from, uint32_t to)
{
	const struct turns *turns = order->turns;

	order->finder.count = order->found.count = 0;
	memset(order->seen, 0, (size_t)turns->network->rows * turns->words * sizeof *order->seen);
	enter(order, from, NONE);
	for (uint32_t head = 0; head < order->found.count && !order->reached[to];) {
		uint32_t next = take_successor(order, order->found.items[head]);

		if (next == NONE)
			head++;
		else if (!order->reached[next] && order->place[next] <= order->place[to])
			enter(order, next, head);
	}
	return order->reached[to];
}

/* Within a range of places, moves the marked vertices behind the others. */
static void shift_reached(struct turn_order *order, uint32_t first, uint32_t last)
{
	uint32_t free_place = first;

	order->found.count = 0;
	for (uint32_t place = first; place <= last; place++) {
		uint32_t vertex = order->vertex[place];

		if (order->reached[vertex]) {
			vec_push(&order->found, vertex);
		} else {
			order->place[vertex] = free_place;
			order->vertex[free_place++] = vertex;
		}
	}
	vec_each(vertex, &order->found) {
		order->place[*vertex] = free_place;
		order->vertex[free_place++] = *vertex;
	}
}

static uint64_t key_of(uint32_t vertex, uint32_t turn)
{
	return (uint64_t)vertex << 32 | turn;
}

/* The cycle is the way to the last vertex that was found. */
static void note_refusal(struct turn_order *order, uint32_t vertex, uint32_t turn)
{
	uint32_t last = (uint32_t)order->found.count - 1, length = 0;
	bool lasting = true;

	for (uint32_t at = last; at != NONE; at = order->finder.items[at], length++)
		lasting &= !order->trial_turns[order->found.items[at]];
	if (lasting)
		idmap_put(&order->refused, key_of(vertex, turn), true);
	else if (order->obstacle.vertices.count)
		return;
	vec_reserve(&order->obstacle.vertices, length);
	order->obstacle.vertices.count = length;
	for (uint32_t at = last; at != NONE; at = order->finder.items[at])
		order->obstacle.vertices.items[--length] = order->found.items[at];
}

bool turn_order_admit(struct turn_order *order, uint32_t vertex, uint32_t turn)
{
	uint32_t next = turns_target(order->turns, vertex, turn);

	if (order->place[next] <= order->place[vertex]) {
		if (idmap_get(&order->refused, key_of(vertex, turn)) != NONE)
			return false;
		bool closes = leads_to(order, next, vertex);

		if (closes)
			note_refusal(order, vertex, turn);
		else
			shift_reached(order, order->place[next], order->place[vertex]);
		vec_each(found, &order->found)
			order->reached[*found] = false;
		if (closes)
			return false;
	}
	bitset_add(turns_from(order->turns, vertex), turn);
	order->trial_turns[vertex]++;
	vec_push(&order->trial, (struct step){ vertex, turn });
	return true;
}

void turn_order_settle(struct turn_order *order, bool keep)
{
	vec_each(step, &order->trial) {
		order->trial_turns[step->vertex] = 0;
		if (!keep)
			bitset_remove(turns_from(order->turns, step->vertex), step->turn);
	}
	order->trial.count = 0;
}

void turn_order_relax(struct turn_order *order)
{
	idmap_clear(&order->refused);
	order->obstacle.vertices.count = 0;
}

const struct cycle *turn_order_obstacle(const struct turn_order *order)
{
	return &order->obstacle;
}
