/*
 * Greedy: each phase takes every block that it can without losing its safety. Blocks go whole, and are split only when
 * none can. If nothing at all can move, a phase withdraws entries that are in the way.
 */
#include "policies/verify/phases.h"

#include "policies/verify/flow.h"
#include "policies/verify/harmless.h"
#include "policies/verify/trees.h"
#include "policies/verify/withdrawal.h"

/* Waiting for whole blocks saves writes but takes phases. After this many, blocks are split as soon as that helps. */
enum { PATIENT_PHASES = 4 };

/*
 * Withdrawing a part of the conflicts often frees the rest. The first time it is one in 2^this, and each further time
 * the share doubles.
 */
enum { SPARING_ROUNDS = 4 };

/* Fewer than all only if the goals have that kind of loop themselves, so that no order can avoid one. */
enum checks { CHECK_ALL_LOOPS, CHECK_FORWARDING_LOOPS, CHECK_NONE };

struct planner {
	struct schedule *schedule;
	struct arena *arena;
	VEC(struct column) columns; /* those with entries pending, by LID */
	struct turns *settled;      /* of the multicast trees, and of all packets but those from upstream in a column */
	struct mixer *mixer;
	struct mixture *mixtures[LFT_BLOCK_SIZE];
	struct trail trail;
	uint64_t *waiting, *moving; /* by row: sets of the columns of the block at hand */
	unsigned rounds;            /* of withdrawing conflicts */
	enum checks checks;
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
		else if (unfinished)
			add_turns_of(planner, column, column->upstream, planner->settled);
	}
	planner->columns.count = kept;
}

static bool admit(struct planner *planner, uint32_t row, uint64_t columns)
{
	bool safe = true;

	for (uint64_t rest = columns; rest && safe && planner->checks != CHECK_NONE; rest &= rest - 1)
		safe = mixture_admit(planner->mixer, planner->mixtures[__builtin_ctzll(rest)], row);
	mixer_settle(planner->mixer, safe);
	if (safe)
		planner->moving[row] |= columns;
	return safe;
}

/* Writes a block as intended, but for a set of its columns that keep what they have now. */
static void write_block(struct planner *planner, const struct column *columns, uint32_t row, uint64_t staying)
{
	struct schedule *schedule = planner->schedule;
	unsigned block = columns->lid / LFT_BLOCK_SIZE;
	const uint8_t *entries = routes_table(schedule->intended, row) + block * LFT_BLOCK_SIZE;

	if (staying) {
		uint8_t *partial = arena_copy(schedule->arena, entries, LFT_BLOCK_SIZE);

		bitset_each(i, &staying, LFT_BLOCK_SIZE)
			partial[columns[i].lid % LFT_BLOCK_SIZE] = columns[i].now[row];
		entries = partial;
	}
	vec_push(&schedule->writes, (struct lft_write){ row, (uint16_t)block, (uint16_t)schedule->phases, entries });
}

static void move_entries(struct planner *planner, struct column *columns, uint32_t row)
{
	write_block(planner, columns, row, planner->waiting[row] & ~planner->moving[row]);
	bitset_each(i, &planner->moving[row], LFT_BLOCK_SIZE) {
		columns[i].now[row] = columns[i].goal[row];
		columns[i].pending--;
	}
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
			move_entries(planner, columns, row);
}

/* The first column after `first` that lies in another block. */
static size_t block_end(const struct planner *planner, size_t first)
{
	const struct column *columns = planner->columns.items;
	size_t end = first;

	while (end < planner->columns.count && columns[end].lid / LFT_BLOCK_SIZE == columns[first].lid / LFT_BLOCK_SIZE)
		end++;
	return end;
}

/* False if nothing can move. */
static bool fill_phase(struct planner *planner, bool split)
{
	size_t before = planner->schedule->writes.count;

	for (size_t first = 0, end; first < planner->columns.count; first = end) {
		end = block_end(planner, first);
		advance_block(planner, &planner->columns.items[first], (unsigned)(end - first), split);
	}
	return planner->schedule->writes.count > before;
}

/* Leaves only the present routes in the graph, which keeps its order. False if they have a loop. */
static bool drain(struct planner *planner)
{
	const struct proof *proof = planner->schedule->proof;
	struct mixer *mixer = planner->mixer;

	turns_copy(mixer->turns, planner->settled);
	vec_each(column, &planner->columns)
		add_turns_of(planner, column, column->upstream, mixer->turns);
	if (mixer->order) {
		turn_order_relax(mixer->order);
		return true;
	}
	mixer->order = turn_order_new(mixer->turns, proof && proof_orders(proof, mixer->turns) ? proof->place : NULL);
	if (mixer->order)
		arena_adopt(planner->arena, mixer->order, (GDestroyNotify)turn_order_free);
	return mixer->order;
}

/* False if no entry can be written safely. */
static bool add_phase(struct planner *planner)
{
	if (planner->checks == CHECK_ALL_LOOPS && !drain(planner))
		return false;
	if (!(planner->schedule->phases < PATIENT_PHASES && fill_phase(planner, false)) && !fill_phase(planner, true))
		return false;
	planner->schedule->phases++;
	return true;
}

static void add_withdrawal_phase(struct planner *planner, withdrawal_list *list)
{
	struct schedule *schedule = planner->schedule;
	struct column *columns = planner->columns.items;
	uint32_t rows = schedule->network->rows;
	g_autofree uint64_t *touched =
		g_new0(uint64_t, bitset_words(schedule->intended->stride / LFT_BLOCK_SIZE * rows));

	schedule->paused_pairs += withdrawals_make(planner->arena, planner->mixer, columns, list);
	vec_each(entry, list)
		bitset_add(touched, columns[entry->column].lid / LFT_BLOCK_SIZE * rows + entry->row);
	for (size_t first = 0, end; first < planner->columns.count; first = end) {
		end = block_end(planner, first);
		for (uint32_t row = 0; row < rows; row++) {
			uint64_t staying = 0;

			if (!bitset_has(touched, columns[first].lid / LFT_BLOCK_SIZE * rows + row))
				continue;
			for (size_t i = first; i < end; i++)
				staying |= (uint64_t)(columns[i].now[row] != columns[i].goal[row]) << (i - first);
			write_block(planner, &columns[first], row, staying);
		}
	}
	schedule->phases++;
}

static void note_disruption(struct schedule *schedule, const char *reason)
{
	if (!schedule->disruption)
		schedule->disruption = reason;
}

static void report_present_loop(struct planner *planner)
{
	struct schedule *schedule = planner->schedule;
	const struct turns *turns = planner->mixer->turns;
	struct cycle cycle = { 0 };

	turns_find_cycle(turns, &cycle);
	note_disruption(schedule,
			arena_printf(schedule->arena, "%sthe installed routes have a loop until they are replaced: %s",
				     turns->lanes > 1 ? "on the new routes' lanes, " : "",
				     cycle_text(planner->arena, schedule->network, turns->lanes, &cycle)));
	vec_free(&cycle.vertices);
}

static bool find_conflicts(struct planner *planner, withdrawal_list *list)
{
	return withdrawals_find_conflicts(planner->mixer, planner->settled, planner->columns.items,
					  planner->columns.count, list);
}

/* Ends it at one stroke, and before any link comes up, since old entries for such a link may be what closes it. */
static void end_present_loop(struct planner *planner)
{
	withdrawal_list list = { 0 };

	report_present_loop(planner);
	if (find_conflicts(planner, &list) && list.count) {
		add_withdrawal_phase(planner, &list);
		planner->schedule->links_phase = planner->schedule->phases;
	} else {
		planner->checks = CHECK_FORWARDING_LOOPS;
	}
	vec_free(&list);
}

/* For when add_phase() fails. */
static void make_way(struct planner *planner)
{
	struct mixer *mixer = planner->mixer;
	withdrawal_list list = { 0 };

	if (planner->checks == CHECK_ALL_LOOPS && !mixer->order) {
		end_present_loop(planner);
		return;
	}
	bool loop_in_the_way = mixer->order && turn_order_obstacle(mixer->order)->vertices.count;

	if (loop_in_the_way)
		withdrawals_find_futile(mixer, planner->columns.items, planner->columns.count, &list);
	if (loop_in_the_way && !list.count && find_conflicts(planner, &list) && list.count &&
	    planner->rounds < SPARING_ROUNDS)
		list.count = 1 + ((list.count - 1) >> (SPARING_ROUNDS - planner->rounds++));
	if (list.count) {
		add_withdrawal_phase(planner, &list);
	} else if (!mixer->may_cut_off) {
		mixer->may_cut_off = true;
		note_disruption(planner->schedule,
				"some new routes cross a switch that cannot forward them until its LinearFDBTop rises");
	} else {
		planner->checks++;
		mixer->order = NULL;
		note_disruption(planner->schedule, "the new routes have a loop on the lanes and links that are in use");
	}
	vec_free(&list);
}

enum method {
	FROM_PROOF, /* `settled` has the intended turns of the LIDs too. Gives up unless it is hitless */
	HITLESS,    /* gives up likewise */
	WITHDRAWING,
};

/* Orders the entries of some LIDs; `settled` has the turns of all others. If it gives up, it has added nothing. */
static bool plan_phases(struct schedule *schedule, const uint64_t *lids, struct turns *settled, enum method method)
{
	const struct network *network = schedule->network;
	const struct schedule before = *schedule;
	g_autoptr(arena_t) arena = arena_new();
	g_autoptr(turns_t) turns = turns_new(network, settled->lanes);
	struct planner planner = { .schedule = schedule, .arena = arena, .settled = settled };

	planner.mixer = mixer_new(arena, network, schedule->lanes);
	planner.mixer->turns = turns;
	planner.trail = walk_new_trail(arena, planner.mixer->walk, 1);
	planner.waiting = arena_array(arena, uint64_t, network->rows);
	planner.moving = arena_array(arena, uint64_t, network->rows);
	add_columns(&planner, lids);
	if (method != FROM_PROOF)
		settle_bystanders(&planner);
	for (retire_columns(&planner); planner.columns.count; retire_columns(&planner)) {
		if (add_phase(&planner))
			continue;
		if (method != WITHDRAWING)
			break;
		make_way(&planner);
	}
	bool finished = !planner.columns.count;

	vec_free(&planner.columns);
	if (!finished) {
		schedule->writes.count = before.writes.count;
		schedule->phases = before.phases;
	}
	return finished;
}

static void add_installed_trees(const struct schedule *schedule, struct turns *turns)
{
	trees_check(turns, &(struct tables){ .routes = schedule->lanes, .multicast = schedule->trees });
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
	if ((bitset_next(delicate, stride, 0) < stride && !plan_phases(schedule, delicate, settled, FROM_PROOF)) ||
	    (schedule->trees_change && schedule->phases == before.phases && turns_find_cycle(settled, NULL)))
		return false;
	write_other_blocks(schedule, before.writes.count, before.phases);
	return true;
}

static bool plan_in_full(struct schedule *schedule, enum method method)
{
	struct routes unchanged = *schedule->intended;

	unchanged.lanes = schedule->lanes->lanes;
	g_autoptr(flow_t) flow = flow_run(schedule->network, &unchanged, FLOW_QUICK, schedule->changed);

	add_installed_trees(schedule, flow->turns);
	return plan_phases(schedule, schedule->changed, flow->turns, method);
}

/* What the installed and the intended trees have in common closes no loop with either's routes. */
static void prune_trees(struct schedule *schedule)
{
	const struct network *network = schedule->network;
	const struct multicast_routes *old = schedule->trees, *new = schedule->intended_trees;
	struct multicast_routes *pruned =
		multicast_routes_new(network->scope->fabric, schedule->intended, old->mlid_count);

	for (uint32_t row = 0; new &&row < network->rows; row++) {
		size_t masks = (size_t)MIN(old->mlid_count, new->mlid_count) *
			       node_mft_positions(network_switch(network, row));

		for (size_t i = 0; i < masks; i++)
			pruned->mft[row][i] = old->mft[row][i] & new->mft[row][i];
	}
	schedule->trees = arena_adopt(schedule->arena, pruned, (GDestroyNotify)multicast_routes_free);
	note_disruption(schedule,
			"multicast pauses until its trees are rewritten, since the old ones could close a credit loop");
}

void schedule_phases(struct schedule *schedule)
{
	if (schedule->proof && plan_from_proof(schedule))
		return;
	if (schedule->trees_change) {
		if (plan_in_full(schedule, HITLESS))
			return;
		prune_trees(schedule);
	}
	plan_in_full(schedule, WITHDRAWING);
}

void schedule_write(struct schedule *schedule, uint32_t row, unsigned block, unsigned phase)
{
	vec_push(&schedule->writes,
		 (struct lft_write){ row, (uint16_t)block, (uint16_t)phase,
				     routes_table(schedule->intended, row) + block * LFT_BLOCK_SIZE });
}
