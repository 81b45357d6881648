#include "policies/routing/repair.h"

#include "policies/routing/balance.h"
#include "policies/routing/digest.h"

/* By LID. */
enum { STILL_BLOCKED = 1 << 0, JUST_FREED = 1 << 1 };

static bool home_is_allowed(const struct draft *draft, uint32_t row, const struct displaced *entry)
{
	uint32_t destination = entry->lid < draft->stride ? draft->graph->destination_of[entry->lid] : NONE;

	return destination != NONE && draft_allows(draft, row, entry->home, &draft->graph->destinations[destination]);
}

/* Visits the entries of one switch that the history has as displaced. */
#define each_displaced(entry, record)                                               \
	for (const struct displaced *entry = (record) ? (record)->displaced : NULL; \
	     entry && entry < (record)->displaced + (record)->displaced_count; entry++)

/* Entries that moved only to share out a failure's load go home together with those that the failure blocked. */
static void send_home(struct draft *draft, const struct comparison *comparison)
{
	const struct graph *graph = draft->graph;
	g_autofree uint8_t *state = g_malloc0(UINT16_MAX + 1);

	for (uint32_t row = 0; row < graph->size; row++)
		each_displaced(entry, comparison->of[row])
			if (entry->blocked && graph_routes(graph, row))
				state[entry->lid] |= home_is_allowed(draft, row, entry) ? JUST_FREED : STILL_BLOCKED;
	for (uint32_t row = 0; row < graph->size; row++)
		each_displaced(entry, comparison->of[row])
			if (state[entry->lid] != STILL_BLOCKED && home_is_allowed(draft, row, entry))
				draft_set(draft, row, entry->lid, entry->home);
}

void repair_mark_arrivals(const struct draft *draft, const struct comparison *comparison, struct damage *damage)
{
	const struct graph *graph = draft->graph;

	for (uint32_t i = 0; i < graph->destination_count; i++) {
		const struct destination *destination = &graph->destinations[i];
		unsigned old = draft_installed(draft, destination->row)[destination->lid];

		if (destination->kind == DESTINATION_SWITCH || comparison->foreign[destination->row] ||
		    !damage->lids[destination->lid])
			continue;
		if (old == LFT_NO_ROUTE || (old != destination->port && graph->link_at[destination->row][old] != NONE))
			damage->lids[destination->lid] = LID_ARRIVED;
	}
}

static enum doubt doubt_from(const struct draft *draft, const struct comparison *comparison, uint32_t row)
{
	const struct switch_history *past = comparison->of[row];

	if (!past || past->after != digest_of_sum(comparison->sums[row]) || past->exits != draft->exits[row])
		return DOUBT_FULL;
	return draft->paths.disturbed && draft->paths.disturbed[row] ? DOUBT_HALF : DOUBT_NONE;
}

/* If the entries were made for the memo's paths, they are in doubt only where those have been disturbed. */
static enum doubt doubt_to(const struct draft *draft, const struct comparison *comparison, uint32_t row)
{
	const struct switch_history *past = comparison->of[row];

	if (past && past->approaches == draft->approaches[row])
		return DOUBT_NONE;
	return past && draft->paths.disturbed &&
			       past->approaches == draft_approaches(draft, &draft->job->earlier->paths, row)
		       ? DOUBT_HALF
		       : DOUBT_FULL;
}

/* Looks only at what can have changed, which for one cable is a few switches' tables and a few switches' LIDs. */
static void clear_forbidden(struct draft *draft, const struct comparison *comparison, struct damage *damage)
{
	g_autofree uint8_t *from = g_malloc(draft->graph->size), *to = g_malloc(draft->graph->size);

	for (uint32_t row = 0; row < draft->graph->size; row++) {
		from[row] = doubt_from(draft, comparison, row);
		to[row] = doubt_to(draft, comparison, row);
	}
	draft_clear_forbidden(draft, from, to, damage);
}

static int by_lid(const void *a, const void *b)
{
	return COMPARE(((const struct displaced *)a)->lid, ((const struct displaced *)b)->lid);
}

/* An entry stays on record until it is seen to be at home, in case the writes are cut short. */
static void list_displaced(const struct draft *draft, uint32_t row, const struct comparison *comparison,
			   const struct damage *damage, struct switch_history *into)
{
	const uint8_t *table = draft_table(draft, row), *installed = draft_installed(draft, row);
	const struct switch_history *past = comparison->of[row];
	VEC(struct displaced) list = { 0 };

	each_displaced(entry, past)
		if (entry->lid < draft->stride && damage->lids[entry->lid] != LID_ARRIVED &&
		    (table[entry->lid] != entry->home || installed[entry->lid] != entry->home))
			vec_push(&list, *entry);
	size_t known = list.count;

	table_each_difference(lid, table, comparison->foreign[row] ? table : installed, draft->stride) {
		struct displaced entry = { .lid = (uint16_t)lid, .home = installed[lid] };

		if (entry.home != LFT_NO_ROUTE && damage->lids[lid] != LID_ARRIVED &&
		    !(known && bsearch(&entry, list.items, known, sizeof entry, by_lid)))
			vec_push(&list, entry);
	}
	vec_sort(&list, by_lid);
	vec_each(entry, &list)
		entry->blocked = !home_is_allowed(draft, row, entry);
	into->displaced = arena_adopt(draft->job->arena, list.items, g_free);
	into->displaced_count = list.count;
}

/* Where no entry of a LID awaits a link, nothing would tell the others when to go home: they are at home now. */
static void forget_unblocked(const struct draft *draft, struct switch_history *records)
{
	g_autofree bool *blocked = g_new0(bool, draft->stride);

	for (uint32_t row = 0; row < draft->graph->size; row++)
		for (size_t i = 0; i < records[row].displaced_count; i++)
			blocked[records[row].displaced[i].lid] |= records[row].displaced[i].blocked;
	for (uint32_t row = 0; row < draft->graph->size; row++) {
		struct displaced *entries = records[row].displaced;
		size_t kept = 0;

		for (size_t i = 0; i < records[row].displaced_count; i++)
			if (blocked[entries[i].lid] || draft_table(draft, row)[entries[i].lid] == entries[i].home)
				entries[kept++] = entries[i];
		records[row].displaced_count = kept;
	}
}

struct switch_history *repair_tables(struct draft *draft, const struct comparison *comparison)
{
	struct switch_history *records = arena_array(draft->job->arena, struct switch_history, draft->graph->size);
	struct damage damage = damage_new(draft);

	send_home(draft, comparison);
	clear_forbidden(draft, comparison, &damage);
	repair_mark_arrivals(draft, comparison, &damage);
	for (unsigned lid = 0; comparison->recast && lid < draft->stride; lid++)
		if (comparison->recast[lid])
			damage.lids[lid] = LID_ARRIVED;
	balance_mend(draft, &damage, true);
	draft_clear_stray(draft);
	for (uint32_t row = 0; row < draft->graph->size; row++)
		if (graph_routes(draft->graph, row))
			list_displaced(draft, row, comparison, &damage, &records[row]);
	forget_unblocked(draft, records);
	return records;
}
