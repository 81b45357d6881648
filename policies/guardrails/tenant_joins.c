#include "policies/guardrails/tenant_joins.h"

#include "policies/guardrails/cohorts.h"
#include "policies/partitions.h"
#include "schema/base/bitset.h"

struct draft {
	uint16_t bridge;
	uint64_t *tenants; /* by P_Key */
	uint64_t *cohorts;
};

struct search {
	const struct cohorts *cohorts;
	struct key_set *kept; /* by cohort: its own tenants that it stays in */
	uint64_t *shared;     /* a bitset, by P_Key */
	VEC(struct draft) drafts;
	struct idmap by_bridge; /* into `drafts` */
};

enum { PKEY_COUNT = PKEY_BASE + 1 };

static bool is_tenants_key(uint16_t key)
{
	return (key & PKEY_BASE) != PKEY_DEFAULT;
}

static struct key_set find_kept(struct arena *arena, struct key_set before, struct key_set after)
{
	uint16_t *kept = arena_array(arena, uint16_t, before.count);
	uint16_t level = 0;
	size_t count = 0;

	for (size_t i = 0; i < before.count; i++)
		if (is_tenants_key(before.keys[i]))
			level |= before.keys[i] & PKEY_FULL;
	for (size_t i = 0; i < before.count; i++) {
		uint16_t key = before.keys[i];

		if (is_tenants_key(key) && (key & PKEY_FULL) == level && key_set_find(after, key))
			kept[count++] = key;
	}
	return (struct key_set){ kept, count };
}

struct member_count {
	uint32_t full, limited;
};

/* By P_Key. `sets` is by cohort. */
static struct member_count *count_members(const struct cohorts *cohorts, const struct key_set *sets)
{
	struct member_count *counts = arena_array(cohorts->arena, struct member_count, PKEY_COUNT);

	for (uint32_t cohort = 0; cohort < cohorts->count; cohort++)
		for (size_t i = 0; i < sets[cohort].count; i++) {
			uint16_t key = sets[cohort].keys[i];
			struct member_count *count = &counts[key & PKEY_BASE];

			*(key & PKEY_FULL ? &count->full : &count->limited) += (uint32_t)cohorts->size[cohort];
		}
	return counts;
}

static uint64_t *find_shared_partitions(const struct cohorts *cohorts)
{
	const struct member_count *had = count_members(cohorts, cohorts->before);
	const struct member_count *has = count_members(cohorts, cohorts->after);
	uint64_t *shared = arena_array(cohorts->arena, uint64_t, bitset_words(PKEY_COUNT));

	for (size_t pkey = 0; pkey < PKEY_COUNT; pkey++)
		if (has[pkey].limited > has[pkey].full && (had[pkey].limited > had[pkey].full || !had[pkey].full))
			bitset_add(shared, pkey);
	return shared;
}

static uint32_t add_draft(struct search *search, uint16_t bridge)
{
	vec_push(&search->drafts,
		 (struct draft){ bridge, arena_array(search->cohorts->arena, uint64_t, bitset_words(PKEY_COUNT)),
				 cohorts_none(search->cohorts) });
	return (uint32_t)search->drafts.count - 1;
}

/* A tenant that one cohort stays in, and the other does not come to be in; or 0. */
static uint16_t tenant_apart(const struct search *search, uint32_t one, uint32_t other)
{
	for (size_t i = 0; i < search->kept[one].count; i++)
		if (!key_set_find(search->cohorts->after[other], search->kept[one].keys[i]))
			return search->kept[one].keys[i] & PKEY_BASE;
	return 0;
}

/* For two cohorts that come to talk. */
static void note_pair(struct search *search, uint32_t a, uint32_t b)
{
	uint16_t ours = tenant_apart(search, a, b), theirs = tenant_apart(search, b, a);

	if (!ours || !theirs)
		return;
	uint16_t bridge = key_set_bridge(search->cohorts->after[a], search->cohorts->after[b]);

	if (idmap_get(&search->by_bridge, bridge) == NONE)
		idmap_put(&search->by_bridge, bridge, add_draft(search, bridge));
	struct draft *draft = &search->drafts.items[idmap_get(&search->by_bridge, bridge)];

	bitset_add(draft->tenants, ours);
	bitset_add(draft->tenants, theirs);
	bitset_add(draft->cohorts, a);
	bitset_add(draft->cohorts, b);
}

static void find_bridges(struct search *search)
{
	const struct cohorts *cohorts = search->cohorts;
	const struct reach *before = reach_new(cohorts->arena, cohorts->before, cohorts->count);
	const struct reach *after = reach_new(cohorts->arena, cohorts->after, cohorts->count);
	uint64_t *had = cohorts_none(cohorts), *has = cohorts_none(cohorts);

	for (uint32_t a = 0; a < cohorts->count; a++) {
		if (!search->kept[a].count)
			continue;
		reach_row(before, a, had);
		reach_row(after, a, has);
		bitset_each(b, has, a)
			if (!bitset_has(had, b))
				note_pair(search, a, (uint32_t)b);
	}
}

/* Lists a cohort's tenants after the change, or none unless it gains one that has not been told as a bridge. */
static size_t list_tenants(const struct search *search, uint32_t cohort, uint16_t *tenants)
{
	const struct key_set after = search->cohorts->after[cohort], kept = search->kept[cohort];
	bool gains = false;
	size_t count = 0;

	for (size_t i = 0; i < after.count; i++) {
		uint16_t key = after.keys[i];
		bool is_new = key & ~key_set_find(search->cohorts->before[cohort], key);
		bool is_member = key & PKEY_FULL || (!bitset_has(search->shared, key) &&
						     (key_set_find(kept, key) || (kept.count && is_new)));

		if (!is_tenants_key(key) || !is_member)
			continue;
		tenants[count++] = key & PKEY_BASE;
		gains |= is_new && idmap_get(&search->by_bridge, key & PKEY_BASE) == NONE;
	}
	return gains ? count : 0;
}

static void find_shared_hosts(struct search *search)
{
	g_autoptr(GHashTable) by_tenants =
		g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, NULL);
	g_autofree uint16_t *tenants = g_new(uint16_t, PKEY_COUNT);

	for (uint32_t cohort = 0; cohort < search->cohorts->count; cohort++) {
		size_t count = list_tenants(search, cohort, tenants);

		if (count < 2)
			continue;
		g_autoptr(GBytes) key = g_bytes_new(tenants, count * sizeof *tenants);
		size_t number = GPOINTER_TO_SIZE(g_hash_table_lookup(by_tenants, key));

		if (!number) {
			number = add_draft(search, 0) + 1;
			g_hash_table_insert(by_tenants, g_bytes_ref(key), GSIZE_TO_POINTER(number));
		}
		for (size_t i = 0; i < count; i++)
			bitset_add(search->drafts.items[number - 1].tenants, tenants[i]);
		bitset_add(search->drafts.items[number - 1].cohorts, cohort);
	}
}

static struct tenant_join join_of(struct arena *arena, const struct cohorts *cohorts, const struct draft *draft)
{
	struct tenant_join join = { draft->bridge, .hosts = cohorts_summary(arena, cohorts, draft->cohorts),
				    .tenants.items =
					    arena_array(arena, uint16_t, bitset_count(draft->tenants, PKEY_COUNT)) };

	bitset_each(tenant, draft->tenants, PKEY_COUNT)
		join.tenants.items[join.tenants.count++] = (uint16_t)tenant;
	return join;
}

struct tenant_joins tenant_joins_find(struct arena *arena, const struct scope *scope, const uint16_t *const *before,
				      const uint16_t *const *after)
{
	g_autoptr(arena_t) scratch = arena_new();
	const struct cohorts cohorts = cohorts_find(scratch, scope, before, after);
	struct search search = { &cohorts, arena_array(scratch, struct key_set, cohorts.count),
				 .shared = find_shared_partitions(&cohorts) };

	for (uint32_t cohort = 0; cohort < cohorts.count; cohort++)
		search.kept[cohort] = find_kept(scratch, cohorts.before[cohort], cohorts.after[cohort]);
	find_bridges(&search);
	find_shared_hosts(&search);
	struct tenant_joins tenant_joins = { .items = arena_array(arena, struct tenant_join, search.drafts.count) };

	vec_each(draft, &search.drafts)
		tenant_joins.items[tenant_joins.count++] = join_of(arena, &cohorts, draft);
	vec_free(&search.drafts);
	idmap_clear(&search.by_bridge);
	return tenant_joins;
}
