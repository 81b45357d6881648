#include "policies/verify/order.h"

struct step {
	uint32_t vertex, turn;
};

struct order {
	struct turns *turns;
	struct turns *refused; /* turns that close a cycle with no help from a trial, and so always will */
	uint32_t *place;       /* by vertex */
	uint32_t *vertex;      /* by place */
	uint32_t *trial_turns; /* by vertex: how many of its turns are on trial */
	bool *reached;         /* by vertex; all false between searches */
	VEC(struct step) trial, path;
	VEC(uint32_t) found;
	struct cycle obstacle;
};

/* Places the vertices by the length of the longest path to them, which most turns yet to come will agree with. */
static bool sort_vertices(struct order *order)
{
	const struct turns *turns = order->turns;
	g_autofree uint32_t *waiting = g_new0(uint32_t, turns->vertices);
	uint32_t placed = 0;

	for (uint32_t vertex = 0; vertex < turns->vertices; vertex++)
		bitset_each(turn, turns_from(turns, vertex), turns->fan)
			waiting[turns_target(turns, vertex, turn)]++;
	for (uint32_t vertex = 0; vertex < turns->vertices; vertex++)
		if (!waiting[vertex])
			order->vertex[placed++] = vertex;
	for (uint32_t place = 0; place < placed; place++) {
		uint32_t vertex = order->vertex[place];

		order->place[vertex] = place;
		bitset_each(turn, turns_from(turns, vertex), turns->fan) {
			uint32_t next = turns_target(turns, vertex, turn);

			if (!--waiting[next])
				order->vertex[placed++] = next;
		}
	}
	return placed == turns->vertices;
}

struct order *order_new(struct turns *turns)
{
	g_autoptr(order_t) order = g_new0(struct order, 1);

	order->turns = turns;
	order->refused = turns_new(turns->network, turns->lanes);
	order->place = g_new(uint32_t, turns->vertices);
	order->vertex = g_new(uint32_t, turns->vertices);
	order->trial_turns = g_new0(uint32_t, turns->vertices);
	order->reached = g_new0(bool, turns->vertices);
	return sort_vertices(order) ? g_steal_pointer(&order) : NULL;
}

void order_free(struct order *order)
{
	if (!order)
		return;
	turns_free(order->refused);
	g_free(order->place);
	g_free(order->vertex);
	g_free(order->trial_turns);
	g_free(order->reached);
	vec_free(&order->trial);
	vec_free(&order->path);
	vec_free(&order->found);
	vec_free(&order->obstacle.vertices);
	g_free(order);
}

static void enter(struct order *order, uint32_t vertex)
{
	order->reached[vertex] = true;
	vec_push(&order->found, vertex);
	vec_push(&order->path, (struct step){ vertex, 0 });
}

/* Marks what `from` leads to, among the vertices placed before `to`. If it leads to `to`, leaves the path there. */
static bool leads_to(struct order *order, uint32_t from, uint32_t to)
{
	const struct turns *turns = order->turns;

	order->path.count = order->found.count = 0;
	enter(order, from);
	while (order->path.count && !order->reached[to]) {
		struct step *step = vec_last(&order->path);
		uint32_t turn = bitset_next(turns_from(turns, step->vertex), turns->fan, step->turn);

		if (turn >= turns->fan) {
			order->path.count--;
			continue;
		}
		uint32_t next = turns_target(turns, step->vertex, turn);

		step->turn = turn + 1;
		if (!order->reached[next] && order->place[next] <= order->place[to])
			enter(order, next);
	}
	return order->reached[to];
}

/* Within a range of places, moves the marked vertices behind the others. */
static void shift_reached(struct order *order, uint32_t first, uint32_t last)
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

static void note_refusal(struct order *order, uint32_t vertex, uint32_t turn)
{
	bool lasting = true;

	vec_each(step, &order->path)
		lasting &= !order->trial_turns[step->vertex];
	if (lasting)
		bitset_add(turns_from(order->refused, vertex), turn);
	if (lasting || !order->obstacle.vertices.count) {
		order->obstacle.vertices.count = 0;
		vec_each(step, &order->path)
			vec_push(&order->obstacle.vertices, step->vertex);
	}
}

bool order_admit(struct order *order, uint32_t vertex, uint32_t turn)
{
	uint32_t next = turns_target(order->turns, vertex, turn);

	if (order->place[next] <= order->place[vertex]) {
		if (bitset_has(turns_from(order->refused, vertex), turn))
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

void order_settle(struct order *order, bool keep)
{
	vec_each(step, &order->trial) {
		order->trial_turns[step->vertex] = 0;
		if (!keep)
			bitset_remove(turns_from(order->turns, step->vertex), step->turn);
	}
	order->trial.count = 0;
}

const struct cycle *order_obstacle(const struct order *order)
{
	return &order->obstacle;
}
