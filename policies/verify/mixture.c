#include "policies/verify/mixture.h"

/* Which packets can arrive at a switch. */
enum {
	CARRIES_ANY = 1 << 0,
	CARRIES_PROTECTED = 1 << 1, /* those of a sender that reaches the LID both now and in the end */
};

enum fate { FATE_UNKNOWN, FATE_LOST, FATE_DELIVERED };

struct mixture {
	const struct column *column;
	struct trail trail;
	uint8_t *second;  /* by row: the goal of a switch that is being written, else its present entry */
	uint8_t *carries; /* by row */
	/* The ways that lead to a switch, now or in the end, are feeders[first_feeder[row]] up to the next row's. */
	uint32_t *first_feeder, *feeders;
};

struct undo {
	uint8_t *at;
	uint8_t was;
};

struct scratch {
	VEC(struct undo) journal;
	uint32_t *stack;
	uint8_t *fate_now, *fate_intended; /* by row */
	uint64_t *entered, *left;          /* by row: the last search that did so */
	uint64_t search;
};

static void release_scratch(void *scratch)
{
	vec_free(&((struct scratch *)scratch)->journal);
}

struct mixer *mixer_new(struct arena *arena, const struct network *network, const struct routes *lanes)
{
	struct mixer *mixer = arena_array(arena, struct mixer, 1);
	struct scratch *scratch = arena_adopt(arena, arena_array(arena, struct scratch, 1), release_scratch);

	scratch->stack = arena_array(arena, uint32_t, network->rows * 2 + 1);
	scratch->fate_now = arena_array(arena, uint8_t, network->rows);
	scratch->fate_intended = arena_array(arena, uint8_t, network->rows);
	scratch->entered = arena_array(arena, uint64_t, network->rows);
	scratch->left = arena_array(arena, uint64_t, network->rows);
	*mixer = (struct mixer){ .network = network, .walk = walk_new(arena, network, lanes), .scratch = scratch };
	return mixer;
}

struct mixture *mixture_new(struct arena *arena, const struct mixer *mixer)
{
	struct mixture *mixture = arena_array(arena, struct mixture, 1);
	uint32_t rows = mixer->network->rows;

	mixture->trail = walk_new_trail(arena, mixer->walk, 1);
	mixture->second = arena_array(arena, uint8_t, rows);
	mixture->carries = arena_array(arena, uint8_t, rows);
	mixture->first_feeder = arena_array(arena, uint32_t, rows + 2);
	mixture->feeders = arena_array(arena, uint32_t, rows * 2);
	return mixture;
}

static uint32_t next_row(const struct network *network, const uint8_t *entries, uint32_t row)
{
	return network->next[network_channel(network, row, entries[row])];
}

/* Whether a packet gets from a switch to the LID's owner. `fates` remembers the answers for these entries. */
static bool delivers(const struct mixer *mixer, unsigned lid, const uint8_t *entries, uint8_t *fates, uint32_t row)
{
	const struct network *network = mixer->network;
	uint32_t *path = mixer->scratch->stack, length = 0;
	uint8_t fate = FATE_LOST;

	for (; row != NO_ROW && !fates[row]; row = next_row(network, entries, row)) {
		fates[path[length++] = row] = FATE_LOST;
		if (network_channel(network, row, entries[row]) == network->exit[lid])
			fate = FATE_DELIVERED;
	}
	if (row != NO_ROW)
		fate = fates[row];
	while (length)
		fates[path[--length]] = fate;
	return fate == FATE_DELIVERED;
}

void mixer_find_arrivals(const struct mixer *mixer, unsigned lid, const uint8_t *entries, uint64_t *rows)
{
	uint8_t *fates = memset(mixer->scratch->fate_now, FATE_UNKNOWN, mixer->network->rows);

	memset(rows, 0, bitset_words(mixer->network->rows) * sizeof *rows);
	for (uint32_t row = 0; row < mixer->network->rows; row++)
		if (delivers(mixer, lid, entries, fates, row))
			bitset_add(rows, row);
}

void column_find_upstream(struct arena *arena, const struct mixer *mixer, struct column *column)
{
	enum { UNSEEN, CLEAR, UPSTREAM };
	const struct network *network = mixer->network;
	uint32_t *path = mixer->scratch->stack;
	uint8_t *marks = mixer->scratch->fate_now;

	column->upstream = arena_array(arena, uint64_t, bitset_words(network->rows));
	for (uint32_t row = 0; row < network->rows; row++)
		marks[row] = column->now[row] != column->goal[row] ? UPSTREAM : UNSEEN;
	for (uint32_t source = 0; source < network->rows; source++) {
		uint32_t row = source, length = 0;

		for (; row != NO_ROW && marks[row] == UNSEEN; row = next_row(network, column->now, row))
			marks[path[length++] = row] = CLEAR;
		while (length && row != NO_ROW && marks[row] == UPSTREAM)
			marks[path[--length]] = UPSTREAM;
		if (marks[source] == UPSTREAM)
			bitset_add(column->upstream, source);
	}
}

static void mark_present_traffic(struct mixer *mixer, struct mixture *mixture)
{
	const struct network *network = mixer->network;
	const struct column *column = mixture->column;
	struct scratch *scratch = mixer->scratch;
	unsigned audience = network_audience(network, column->lid);

	memset(mixture->carries, 0, network->rows);
	memset(scratch->fate_now, FATE_UNKNOWN, network->rows);
	memset(scratch->fate_intended, FATE_UNKNOWN, network->rows);
	bitset_each(source, column->upstream, network->rows) {
		uint8_t carries = CARRIES_ANY;

		if (!network->crowd[source][audience])
			continue;
		if (!mixer->may_cut_off && delivers(mixer, column->lid, column->now, scratch->fate_now, source) &&
		    delivers(mixer, column->lid, column->intended, scratch->fate_intended, source))
			carries |= CARRIES_PROTECTED;
		for (uint32_t row = source; row != NO_ROW && carries & ~mixture->carries[row];
		     row = next_row(network, column->now, row))
			mixture->carries[row] |= carries;
	}
}

/* The switch that a way leads to, now or in the end, if that switch has yet to change; else NO_ROW. */
static uint32_t pending_target(const struct network *network, const struct column *column, uint32_t way)
{
	if (way % 2 && column->goal[way / 2] == column->now[way / 2])
		return NO_ROW;
	uint32_t row = next_row(network, way % 2 ? column->goal : column->now, way / 2);

	return row != NO_ROW && column->now[row] != column->goal[row] ? row : NO_ROW;
}

static void list_feeders(const struct network *network, struct mixture *mixture)
{
	const struct column *column = mixture->column;
	uint32_t *first = mixture->first_feeder, row;

	memset(first, 0, (network->rows + 2) * sizeof *first);
	bitset_each(from, column->upstream, network->rows)
		for (uint32_t way = from * 2; way < from * 2 + 2; way++)
			if ((row = pending_target(network, column, way)) != NO_ROW)
				first[row + 2]++;
	for (uint32_t at = 2, sum = 0; at < network->rows + 2; at++)
		first[at] = sum += first[at];
	bitset_each(from, column->upstream, network->rows)
		for (uint32_t way = from * 2; way < from * 2 + 2; way++)
			if ((row = pending_target(network, column, way)) != NO_ROW)
				mixture->feeders[first[row + 1]++] = way;
}

void mixture_start(struct mixer *mixer, struct mixture *mixture, const struct column *column)
{
	mixture->column = column;
	mixture->trail.lid = column->lid;
	mixture->trail.sources = column->upstream;
	mixture->trail.entries[0] = column->now;
	mixture->trail.entries[1] = memcpy(mixture->second, column->now, mixer->network->rows);
	mark_present_traffic(mixer, mixture);
	if (mixer->order) {
		list_feeders(mixer->network, mixture);
		walk_lid(mixer->walk, &mixture->trail, mixer->turns);
	}
}

static void set_on_trial(struct scratch *scratch, uint8_t *at, uint8_t value)
{
	vec_push(&scratch->journal, (struct undo){ at, *at });
	*at = value;
}

/* Passes on what a switch carries. False if protected packets can be lost. */
static bool spread_traffic(struct mixer *mixer, struct mixture *mixture, uint32_t start)
{
	const struct network *network = mixer->network;
	uint32_t *stack = mixer->scratch->stack, depth = 0;
	uint8_t carries = mixture->carries[start];

	for (stack[depth++] = start; depth;) {
		uint32_t row = stack[--depth];

		for (unsigned which = 0; which < 2; which++) {
			uint32_t channel = network_channel(network, row, mixture->trail.entries[which][row]);
			uint32_t next = network->next[channel];

			if (next == NO_ROW) {
				if (carries & CARRIES_PROTECTED && channel != network->exit[mixture->column->lid])
					return false;
			} else if (carries & ~mixture->carries[next]) {
				set_on_trial(mixer->scratch, &mixture->carries[next], mixture->carries[next] | carries);
				stack[depth++] = next;
			}
		}
	}
	return true;
}

/* Whether packets that leave a switch by its goal can run into a forwarding loop. */
static bool goal_can_loop(struct mixer *mixer, const struct mixture *mixture, uint32_t start)
{
	struct scratch *scratch = mixer->scratch;
	uint64_t search = ++scratch->search;
	uint32_t depth = 0;

	/* The stack holds the way by which each switch on the path is being left; the start's first is passed over. */
	scratch->entered[start] = search;
	for (scratch->stack[depth++] = start * 2 + 1; depth;) {
		uint32_t way = scratch->stack[depth - 1];
		uint32_t next = next_row(mixer->network, mixture->trail.entries[way % 2], way / 2);

		if (next != NO_ROW && scratch->left[next] != search) {
			if (scratch->entered[next] == search)
				return true;
			scratch->entered[next] = search;
			scratch->stack[depth++] = next * 2;
		} else if (way % 2) {
			scratch->left[way / 2] = search;
			depth--;
		} else {
			scratch->stack[depth - 1]++;
		}
	}
	return false;
}

bool mixture_admit(struct mixer *mixer, struct mixture *mixture, uint32_t row)
{
	const uint32_t *first = &mixture->first_feeder[row];

	set_on_trial(mixer->scratch, &mixture->second[row], mixture->column->goal[row]);
	if (!mixture->carries[row])
		return true;
	if (!spread_traffic(mixer, mixture, row))
		return false;
	if (!mixer->order)
		return !goal_can_loop(mixer, mixture, row);
	/* A forwarding loop is a credit loop too. */
	return walk_branch(mixer->walk, &mixture->trail, row, mixture->feeders + first[0], first[1] - first[0],
			   mixer->turns, mixer->order);
}

void mixer_settle(struct mixer *mixer, bool keep)
{
	struct scratch *scratch = mixer->scratch;

	for (size_t i = scratch->journal.count; !keep && i--;)
		*scratch->journal.items[i].at = scratch->journal.items[i].was;
	scratch->journal.count = 0;
	walk_settle(mixer->walk, keep);
	if (mixer->order)
		turn_order_settle(mixer->order, keep);
}
