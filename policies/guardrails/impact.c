#include "policies/guardrails/impact.h"

#include "policies/guardrails/cohorts.h"
#include "schema/base/bitset.h"

/* The cohorts that gain, or lose, exactly the same ones. */
struct party {
	uint64_t *members;
	const uint64_t *peers;
	uint64_t size, peer_size;
	uint32_t order;
};

struct draft {
	const uint64_t *a, *b;
	uint64_t pairs;
	uint32_t order;
};

typedef VEC(struct party) party_list;

static uint64_t ports_in(const struct cohorts *c, const uint64_t *set)
{
	uint64_t size = 0;

	bitset_each(cohort, set, c->count)
		size += c->size[cohort];
	return size;
}

static struct impact_side side_of(struct arena *arena, const struct cohorts *c, const uint64_t *set)
{
	return (struct impact_side){ cohorts_summary(arena, c, set), ports_in(c, set) };
}

static int by_peers(const void *left, const void *right)
{
	const struct party *a = left;
	const struct party *b = right;

	return a->peer_size != b->peer_size ? COMPARE(b->peer_size, a->peer_size) : COMPARE(a->order, b->order);
}

/* For the pairs that can talk in `with` and not in `without`. Those with the most peers come first. */
static party_list find_parties(const struct cohorts *c, const struct reach *with, const struct reach *without)
{
	g_autoptr(GHashTable) by_row =
		g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, NULL);
	size_t words = bitset_words(c->count);
	uint64_t *row = cohorts_none(c);
	uint64_t *other = cohorts_none(c);
	party_list parties = { 0 };

	for (uint32_t cohort = 0; cohort < c->count; cohort++) {
		reach_row(with, cohort, row);
		reach_row(without, cohort, other);
		for (size_t word = 0; word < words; word++)
			row[word] &= ~other[word];
		if (bitset_next(row, c->count, 0) == c->count)
			continue;
		g_autoptr(GBytes) key = g_bytes_new(row, words * sizeof *row);
		size_t number = GPOINTER_TO_SIZE(g_hash_table_lookup(by_row, key));

		if (!number) {
			vec_push(&parties, (struct party){ .members = cohorts_none(c),
							   .peers = arena_copy(c->arena, row, words * sizeof *row),
							   .peer_size = ports_in(c, row),
							   .order = cohort });
			number = parties.count;
			g_hash_table_insert(by_row, g_bytes_ref(key), GSIZE_TO_POINTER(number));
		}
		bitset_add(parties.items[number - 1].members, cohort);
		parties.items[number - 1].size += c->size[cohort];
	}
	vec_sort(&parties, by_peers);
	return parties;
}

static int by_pairs(const void *left, const void *right)
{
	const struct draft *a = left;
	const struct draft *b = right;

	return a->pairs != b->pairs ? COMPARE(b->pairs, a->pairs) : COMPARE(a->order, b->order);
}

/* Each pair is in one group: that of whichever of its two parties comes first. Returns how many pairs there are. */
static uint64_t add_groups(struct arena *arena, struct impact *impact, const struct cohorts *c, party_list parties,
			   bool gained)
{
	VEC(struct draft) drafts = { 0 };
	uint64_t *done = cohorts_none(c);
	uint64_t total = 0;

	vec_each(party, &parties) {
		uint64_t *rest = cohorts_none(c);

		for (size_t word = 0; word < bitset_words(c->count); word++) {
			done[word] |= party->members[word];
			rest[word] = party->peers[word] & ~done[word];
		}
		uint64_t across = party->size * ports_in(c, rest);
		uint64_t within = bitset_has(party->peers, party->order) ? party->size * (party->size - 1) / 2 : 0;

		if (within)
			vec_push(&drafts, (struct draft){ party->members, party->members, within, 2 * party->order });
		if (across)
			vec_push(&drafts, (struct draft){ party->members, rest, across, 2 * party->order + 1 });
		total += within + across;
	}
	vec_sort(&drafts, by_pairs);
	for (size_t i = 0; i < MIN(drafts.count, IMPACT_MAX_GROUPS); i++) {
		const struct draft *draft = &drafts.items[i];

		impact->groups.items[impact->groups.count++] =
			(struct impact_group){ gained, draft->a == draft->b, side_of(arena, c, draft->a),
					       side_of(arena, c, draft->b), draft->pairs };
	}
	impact->groups_omitted += drafts.count - MIN(drafts.count, IMPACT_MAX_GROUPS);
	vec_free(&drafts);
	vec_free(&parties);
	return total;
}

struct impact *impact_compute(struct arena *arena, const struct scope *scope, const uint16_t *const *before,
			      const uint16_t *const *after)
{
	g_autoptr(arena_t) scratch = arena_new();
	struct impact *impact = arena_array(arena, struct impact, 1);
	struct cohorts c = cohorts_find(scratch, scope, before, after);
	const struct reach *was = reach_new(scratch, c.before, c.count);
	const struct reach *will = reach_new(scratch, c.after, c.count);

	impact->groups.items = arena_array(arena, struct impact_group, 2 * IMPACT_MAX_GROUPS);
	impact->pairs_lost = add_groups(arena, impact, &c, find_parties(&c, was, will), false);
	impact->pairs_gained = add_groups(arena, impact, &c, find_parties(&c, will, was), true);
	return impact;
}
