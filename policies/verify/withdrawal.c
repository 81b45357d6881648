#include "policies/verify/withdrawal.h"

static uint32_t next_row(const struct network *network, const struct column *column, uint32_t row)
{
	return network->next[network_channel(network, row, column->now[row])];
}

static uint32_t senders_at(const struct network *network, unsigned lid, uint32_t row)
{
	uint32_t crowd = network->crowd[row][network_audience(network, lid)];

	return (crowd & CROWD_HOSTS) + crowd / CROWD_SERVICE;
}

static bool can_be_withdrawn(const struct network *network, const struct column *column, uint32_t row)
{
	return column->now[row] != column->goal[row] && next_row(network, column, row) != NO_ROW;
}

void withdrawals_find_futile(const struct mixer *mixer, const struct column *columns, size_t count,
			     withdrawal_list *list)
{
	const struct network *network = mixer->network;
	g_autofree uint64_t *arrivals = g_new(uint64_t, bitset_words(network->rows));

	for (uint32_t i = 0; i < count; i++) {
		mixer_find_arrivals(mixer, columns[i].lid, columns[i].now, arrivals);
		bitset_each(row, columns[i].upstream, network->rows)
			if (can_be_withdrawn(network, &columns[i], row) && !bitset_has(arrivals, row))
				vec_push(list, (struct withdrawal){ i, row, 0 });
	}
}

static int by_senders(const void *left, const void *right)
{
	const struct withdrawal *a = left, *b = right;

	if (a->senders != b->senders)
		return COMPARE(a->senders, b->senders);
	return a->column != b->column ? COMPARE(a->column, b->column) : COMPARE(a->row, b->row);
}

/* Replaces the list with the entries of one column that could be withdrawn, the least used first. */
static void list_candidates(const struct mixer *mixer, const struct column *column, uint32_t index,
			    withdrawal_list *list)
{
	const struct network *network = mixer->network;
	g_autofree uint32_t *senders = g_new0(uint32_t, network->rows);
	g_autofree uint64_t *arrivals = g_new(uint64_t, bitset_words(network->rows));

	mixer_find_arrivals(mixer, column->lid, column->now, arrivals);
	bitset_each(source, arrivals, network->rows)
		for (uint32_t row = source; row != NO_ROW; row = next_row(network, column, row))
			senders[row] += senders_at(network, column->lid, source);
	list->count = 0;
	bitset_each(row, column->upstream, network->rows)
		if (can_be_withdrawn(network, column, row))
			vec_push(list, (struct withdrawal){ index, row, senders[row] });
	vec_sort(list, by_senders);
}

static void add_goal_turns(const struct mixer *mixer, struct trail *trail, const struct column *column)
{
	trail->lid = column->lid;
	trail->entries[0] = column->goal;
	trail->sources = column->upstream;
	walk_lid(mixer->walk, trail, mixer->turns);
}

/* Goes backwards: starts from the goals, and lets in beside them as many of the present entries as close no loop. */
bool withdrawals_find_conflicts(const struct mixer *mixer, const struct turns *settled, const struct column *columns,
				size_t count, withdrawal_list *list)
{
	g_autoptr(arena_t) arena = arena_new();
	g_autoptr(turns_t) turns = turns_new(mixer->network, settled->lanes);
	struct mixer backwards = *mixer;
	struct trail trail = walk_new_trail(arena, mixer->walk, 1);
	struct mixture *mixture = mixture_new(arena, mixer);
	withdrawal_list candidates = { 0 };

	backwards.turns = turns;
	backwards.may_cut_off = true;
	turns_copy(turns, settled);
	for (size_t i = 0; i < count; i++)
		add_goal_turns(&backwards, &trail, &columns[i]);
	g_autoptr(turn_order_t) order = backwards.order = turn_order_new(turns, NULL);

	for (uint32_t i = 0; order && i < count; i++) {
		struct column reversed = columns[i];

		reversed.now = columns[i].goal;
		reversed.goal = columns[i].now;
		list_candidates(mixer, &columns[i], i, &candidates);
		mixture_start(&backwards, mixture, &reversed);
		for (size_t k = candidates.count; k--;) {
			bool stays = mixture_admit(&backwards, mixture, candidates.items[k].row);

			mixer_settle(&backwards, stays);
			if (!stays)
				vec_push(list, candidates.items[k]);
		}
	}
	vec_free(&candidates);
	vec_sort(list, by_senders);
	return order;
}

static uint64_t withdraw_from_column(struct arena *arena, const struct mixer *mixer, struct column *column,
				     const struct withdrawal *entries, size_t count)
{
	size_t words = bitset_words(mixer->network->rows);
	g_autofree uint64_t *before = g_new(uint64_t, 3 * words);
	uint64_t *after = before + words, *at_last = after + words, pairs = 0;

	mixer_find_arrivals(mixer, column->lid, column->now, before);
	for (size_t i = 0; i < count; i++) {
		column->now[entries[i].row] = LFT_NO_ROUTE;
		column->pending -= column->goal[entries[i].row] == LFT_NO_ROUTE;
	}
	mixer_find_arrivals(mixer, column->lid, column->now, after);
	mixer_find_arrivals(mixer, column->lid, column->intended, at_last);
	if (!column->paused)
		column->paused = arena_array(arena, uint64_t, words);
	bitset_each(source, before, mixer->network->rows) {
		if (bitset_has(after, source) || !bitset_has(at_last, source) || bitset_has(column->paused, source))
			continue;
		bitset_add(column->paused, source);
		pairs += senders_at(mixer->network, column->lid, source);
	}
	return pairs;
}

static int by_column(const void *a, const void *b)
{
	return COMPARE(((const struct withdrawal *)a)->column, ((const struct withdrawal *)b)->column);
}

uint64_t withdrawals_make(struct arena *arena, const struct mixer *mixer, struct column *columns, withdrawal_list *list)
{
	uint64_t pairs = 0;

	vec_sort(list, by_column);
	for (size_t first = 0, end = 0; first < list->count; first = end) {
		const struct withdrawal *entries = &list->items[first];

		while (end < list->count && list->items[end].column == entries->column)
			end++;
		pairs += withdraw_from_column(arena, mixer, &columns[entries->column], entries, end - first);
	}
	return pairs;
}
