/*
 * Greedy: each phase takes every block that it can without losing its safety. Blocks go whole, and are split only when
 * none can. If nothing at all can move, the promises are given up one at a time, credit loops first.
 */
#include "policies/verify/phases.h"

#include "policies/verify/flow.h"
#include "policies/verify/harmless.h"
#include "policies/verify/mixture.h"
#include "policies/verify/trees.h"

/* Waiting for whole blocks saves writes but takes phases. After this many, blocks are split as soon as that helps. */
enum { PATIENT_PHASES = 4 };

enum care { CARE_ALL_LOOPS, CARE_FORWARDING, CARE_NONE };

struct planner {
	struct schedule *schedule;
	struct arena *arena;
	VEC(struct column) columns; /* those with entries pending, by LID */
	struct turns *settled;      /* of the multicast trees, and of all packets but those from upstream in a column */
	struct mixer *mixer;
	struct mixture *mixtures[LFT_BLOCK_SIZE];
	struct trail trail;
	uint64_t *waiting, *moving; /* by row: sets of the columns of the block at hand */
	enum care care;
};

/* Sets `now` and `goal`. The tables lie far apart, so each visit to one serves many columns. */
static void read_columns(struct planner *planner)
{
	const struct schedule *schedule = planner->schedule;
	const struct column *columns = planner->columns.items;

	for (size_t first = 0; first < planner->columns.count; first += LFT_BLOCK_SIZE) {
		const struct column *end = columns + MIN(first + LFT_BLOCK_SIZE, planner->columns.count);

		for (uint32_t row = 0; row < schedule->network->rows; row++) {
			const uint8_t *goal = routes_table(schedule->intended, row);
			const uint8_t *now =
				schedule->live[row] ? routes_table(schedule->installed->routes, row) : goal;

			for (const struct column *column = columns + first; column < end; column++) {
				column->now[row] = now[column->lid];
				column->goal[row] = goal[column->lid];
			}
		}
	}
}

/* An entry above its switch's top has no route, whatever is written. */
static void count_pending(struct planner *planner, struct column *column)
{
	const struct network *network = planner->schedule->network;

	for (uint32_t row = 0; row < network->rows; row++) {
		if (column->now[row] == column->goal[row])
			continue;
		if (column->lid <= node_lft_top(network_switch(network, row))) {
			column->pending++;
			continue;
		}
		if (column->intended == column->goal)
			column->intended = arena_copy(planner->arena, column->goal, network->rows);
		column->now[row] = column->goal[row] = LFT_NO_ROUTE;
	}
}

static void add_columns(struct planner *planner, const uint64_t *lids)
{
	uint32_t rows = planner->schedule->network->rows;

	bitset_each(lid, lids, planner->schedule->intended->stride) {
		uint8_t *now = arena_array(planner->arena, uint8_t, rows * 2);

		vec_push(&planner->columns,
			 (struct column){ .lid = lid, .now = now, .goal = now + rows, .intended = now + rows });
	}
	read_columns(planner);
	vec_each(column, &planner->columns) {
		count_pending(planner, column);
		column_find_upstream(planner->arena, planner->mixer, column);
	}
}

static void add_turns_of(struct planner *planner, const struct column *column, const uint64_t *sources,
			 struct turns *turns)
{
	planner->trail.lid = column->lid;
	planner->trail.entries[0] = column->now;
	planner->trail.sources = sources;
	walk_lid(planner->mixer->walk, &planner->trail, turns);
}

/* The packets that meet no pending entry take the same turns throughout. */
static void settle_bystanders(struct planner *planner)
{
	size_t words = bitset_words(planner->schedule->network->rows);
	uint64_t *others = arena_array(planner->arena, uint64_t, words);

	vec_each(column, &planner->columns) {
		for (size_t word = 0; word < words; word++)
			others[word] = ~column->upstream[word];
		add_turns_of(planner, column, others, planner->settled);
	}
}

static void retire_columns(struct planner *planner)
{
	size_t kept = 0;
	bool unfinished = false;

	vec_each(column, &planner->columns)
		unfinished |= column->pending > 0;
	vec_each(column, &planner->columns) {
		if (column->pending)
			planner->columns.items[kept++] = *column;
		else if (unfinished && planner->care == CARE_ALL_LOOPS)
			add_turns_of(planner, column, column->upstream, planner->settled);
	}
	planner->columns.count = kept;
}

static bool admit(struct planner *planner, uint32_t row, uint64_t columns)
{
	bool safe = true;

	for (uint64_t rest = columns; rest && safe && planner->care != CARE_NONE; rest &= rest - 1)
		safe = mixture_admit(planner->mixer, planner->mixtures[__builtin_ctzll(rest)], row);
	mixer_settle(planner->mixer, safe);
	if (safe)
		planner->moving[row] |= columns;
	return safe;
}

static void write_block(struct planner *planner, struct column *columns, uint32_t row)
{
	struct schedule *schedule = planner->schedule;
	unsigned block = columns->lid / LFT_BLOCK_SIZE;
	const uint8_t *entries = routes_table(schedule->intended, row) + block * LFT_BLOCK_SIZE;
	uint64_t staying = planner->waiting[row] & ~planner->moving[row];

	if (staying) {
		uint8_t *partial = arena_copy(schedule->arena, entries, LFT_BLOCK_SIZE);

		bitset_each(i, &staying, LFT_BLOCK_SIZE)
			partial[columns[i].lid % LFT_BLOCK_SIZE] = columns[i].now[row];
		entries = partial;
	}
	bitset_each(i, &planner->moving[row], LFT_BLOCK_SIZE) {
		columns[i].now[row] = columns[i].goal[row];
		columns[i].pending--;
	}
	vec_push(&schedule->writes, (struct lft_write){ row, (uint16_t)block, (uint16_t)schedule->phases, entries });
}

/* Adds to the phase what it can take of one block, on every switch. */
static void advance_block(struct planner *planner, struct column *columns, unsigned count, bool split)
{
	uint32_t rows = planner->schedule->network->rows;

	memset(planner->waiting, 0, rows * sizeof *planner->waiting);
	memset(planner->moving, 0, rows * sizeof *planner->moving);
	for (unsigned i = 0; i < count; i++) {
		if (!planner->mixtures[i])
			planner->mixtures[i] = mixture_new(planner->arena, planner->mixer);
		mixture_start(planner->mixer, planner->mixtures[i], &columns[i]);
		bitset_each(row, columns[i].upstream, rows)
			planner->waiting[row] |= (uint64_t)(columns[i].now[row] != columns[i].goal[row]) << i;
	}
	for (uint32_t row = 0; row < rows; row++)
		if (planner->waiting[row])
			admit(planner, row, planner->waiting[row]);
	for (uint32_t row = 0; split && row < rows; row++)
		for (uint64_t rest = planner->waiting[row] & ~planner->moving[row]; rest; rest &= rest - 1)
			admit(planner, row, rest & -rest);
	for (uint32_t row = 0; row < rows; row++)
		if (planner->moving[row])
			write_block(planner, columns, row);
}

/* False if nothing can move. */
static bool fill_phase(struct planner *planner, bool split)
{
	struct column *columns = planner->columns.items;
	size_t before = planner->schedule->writes.count;

	for (size_t first = 0, end = 0; first < planner->columns.count; first = end) {
		while (end < planner->columns.count &&
		       columns[end].lid / LFT_BLOCK_SIZE == columns[first].lid / LFT_BLOCK_SIZE)
			end++;
		advance_block(planner, &columns[first], (unsigned)(end - first), split);
	}
	return planner->schedule->writes.count > before;
}

static void care_less(struct planner *planner, const char *reason, const struct cycle *cycle)
{
	struct schedule *schedule = planner->schedule;

	planner->care++;
	planner->mixer->order = NULL;
	if (schedule->disruption)
		return;
	schedule->disruption = reason;
	if (cycle)
		schedule->disruption =
			arena_printf(schedule->arena, "%s: %s", reason,
				     cycle_text(planner->arena, schedule->network, planner->settled->lanes, cycle));
}

static void report_present_loop(struct planner *planner, const struct turns *turns)
{
	struct cycle cycle = { 0 };

	turns_find_cycle(turns, &cycle);
	care_less(planner,
		  turns->lanes > 1
			  ? "on the new routes' lanes, the installed routes have a loop until they are replaced"
			  : "the installed routes have a loop until they are replaced",
		  &cycle);
	vec_free(&cycle.vertices);
}

/* Leaves only the present routes in the graph. It is a part of what it was, so its order holds. */
static void drain(struct planner *planner)
{
	const struct proof *proof = planner->schedule->proof;
	struct mixer *mixer = planner->mixer;

	turns_copy(mixer->turns, planner->settled);
	vec_each(column, &planner->columns)
		add_turns_of(planner, column, column->upstream, mixer->turns);
	if (mixer->order) {
		turn_order_relax(mixer->order);
		return;
	}
	mixer->order = turn_order_new(mixer->turns, proof && proof_orders(proof, mixer->turns) ? proof->place : NULL);
	if (mixer->order)
		arena_adopt(planner->arena, mixer->order, (GDestroyNotify)turn_order_free);
	else
		report_present_loop(planner, mixer->turns);
}

/* Adds a phase, or else gives up a promise. */
static void plan_phase(struct planner *planner)
{
	if (planner->care == CARE_ALL_LOOPS)
		drain(planner);
	const struct turn_order *order = planner->mixer->order;

	if ((planner->schedule->phases < PATIENT_PHASES && fill_phase(planner, false)) || fill_phase(planner, true))
		planner->schedule->phases++;
	else if (order && turn_order_obstacle(order)->vertices.count)
		care_less(planner, "no order of writes was found that avoids a passing credit loop",
			  turn_order_obstacle(order));
	else
		care_less(planner,
			  "some new routes cross a switch that cannot forward them until its LinearFDBTop rises", NULL);
}

/*
 * Orders the entries of some LIDs. `settled` has the turns of all others and, if it comes from the proof, the intended
 * turns of these too. False if it gave up a promise; from a proof it stops there.
 */
static bool plan_phases(struct schedule *schedule, const uint64_t *lids, struct turns *settled, bool from_proof)
{
	const struct network *network = schedule->network;
	g_autoptr(arena_t) arena = arena_new();
	g_autoptr(turns_t) turns = turns_new(network, settled->lanes);
	struct planner planner = { .schedule = schedule, .arena = arena, .settled = settled };

	planner.mixer = mixer_new(arena, network, schedule->lanes);
	planner.mixer->turns = turns;
	planner.trail = walk_new_trail(arena, planner.mixer->walk, 1);
	planner.waiting = arena_array(arena, uint64_t, network->rows);
	planner.moving = arena_array(arena, uint64_t, network->rows);
	add_columns(&planner, lids);
	if (!from_proof)
		settle_bystanders(&planner);
	for (retire_columns(&planner); planner.columns.count && (!from_proof || planner.care == CARE_ALL_LOOPS);
	     retire_columns(&planner))
		plan_phase(&planner);
	vec_free(&planner.columns);
	return planner.care == CARE_ALL_LOOPS;
}

static void add_installed_trees(const struct schedule *schedule, struct turns *turns)
{
	trees_check(turns, &(struct tables){ .routes = schedule->lanes, .multicast = schedule->installed->multicast });
}

/* The blocks that no phase has written since `first` hold only harmless changes, and join the earliest. */
static void write_other_blocks(struct schedule *schedule, size_t first, unsigned phase)
{
	uint32_t rows = schedule->network->rows, blocks = schedule->intended->stride / LFT_BLOCK_SIZE * rows;
	g_autofree uint64_t *left = g_memdup2(schedule->in_effect, bitset_words(blocks) * sizeof *left);

	for (size_t i = first; i < schedule->writes.count; i++)
		bitset_remove(left, schedule->writes.items[i].block * rows + schedule->writes.items[i].row);
	bitset_each(at, left, blocks)
		schedule_write(schedule, at % rows, at / rows, phase);
	schedule->phases = MAX(schedule->phases, phase + 1);
}

/* Orders only what is not harmless. The proof has more turns than packets take, so this can fail, adding nothing. */
static bool plan_from_proof(struct schedule *schedule)
{
	const struct schedule before = *schedule;
	uint32_t stride = schedule->intended->stride;
	g_autofree uint64_t *delicate = g_new0(uint64_t, bitset_words(stride));
	g_autoptr(turns_t) settled = turns_new(schedule->network, 1);

	turns_copy(settled, schedule->proof->turns);
	harmless_sift(schedule, settled, delicate);
	if (schedule->trees_change)
		add_installed_trees(schedule, settled);
	if ((bitset_next(delicate, stride, 0) == stride || plan_phases(schedule, delicate, settled, true)) &&
	    !(schedule->trees_change && schedule->phases == before.phases && turns_find_cycle(settled, NULL))) {
		write_other_blocks(schedule, before.writes.count, before.phases);
		return true;
	}
	schedule->writes.count = before.writes.count;
	schedule->phases = before.phases;
	schedule->disruption = before.disruption;
	return false;
}

void schedule_phases(struct schedule *schedule)
{
	if (schedule->proof && plan_from_proof(schedule))
		return;
	struct routes unchanged = *schedule->intended;

	unchanged.lanes = schedule->lanes->lanes;
	g_autoptr(flow_t) flow = flow_run(schedule->network, &unchanged, FLOW_QUICK, schedule->changed);

	add_installed_trees(schedule, flow->turns);
	plan_phases(schedule, schedule->changed, flow->turns, false);
}

void schedule_write(struct schedule *schedule, uint32_t row, unsigned block, unsigned phase)
{
	vec_push(&schedule->writes,
		 (struct lft_write){ row, (uint16_t)block, (uint16_t)phase,
				     routes_table(schedule->intended, row) + block * LFT_BLOCK_SIZE });
}
