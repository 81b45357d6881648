#include "policies/guardrails/reach.h"

#include "policies/cabling/summary.h"
#include "schema/base/bitset.h"

struct reach {
	const struct key_set *parties;
	size_t words;
	/* By partition: the parties in it, and its full members. NULL where there are none. */
	uint64_t *members[PKEY_BASE + 1], *full[PKEY_BASE + 1];
};

struct key_sets key_sets_new(struct arena *arena)
{
	GHashTable *numbers = g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, NULL);

	return (struct key_sets){
		.arena = arena,
		.numbers = arena_adopt(arena, numbers, (GDestroyNotify)g_hash_table_unref),
		.list = arena_adopt(arena, g_array_new(FALSE, FALSE, sizeof(struct key_set)),
				    (GDestroyNotify)g_array_unref),
	};
}

static int by_partition(const void *left, const void *right)
{
	return COMPARE(*(const uint16_t *)left & PKEY_BASE, *(const uint16_t *)right & PKEY_BASE);
}

uint32_t key_sets_add(struct key_sets *sets, const uint16_t *table, size_t count)
{
	uint16_t *keys = g_new(uint16_t, count + 1);
	size_t used = 0;
	size_t distinct = 0;

	for (size_t i = 0; i < count; i++)
		if (table[i] & PKEY_BASE)
			keys[used++] = table[i];
	qsort(keys, used, sizeof *keys, by_partition);
	for (size_t i = 0; i < used; i++) {
		if (distinct && !by_partition(&keys[distinct - 1], &keys[i]))
			keys[distinct - 1] |= keys[i];
		else
			keys[distinct++] = keys[i];
	}
	GBytes *bytes = g_bytes_new_take(keys, distinct * sizeof *keys);
	uint32_t number = GPOINTER_TO_UINT(g_hash_table_lookup(sets->numbers, bytes));

	if (number) {
		g_bytes_unref(bytes);
		return number - 1;
	}
	struct key_set set = { g_bytes_get_data(bytes, NULL), distinct };

	g_array_append_val(sets->list, set);
	g_hash_table_insert(sets->numbers, bytes, GUINT_TO_POINTER(sets->list->len));
	return sets->list->len - 1;
}

uint32_t key_sets_add_port(struct key_sets *sets, const struct fabric *fabric, const uint16_t *const *tables,
			   uint32_t port)
{
	const struct port *holder = fabric_port(fabric, port);

	if (tables && tables[port])
		return key_sets_add(sets, tables[port], port_pkey_capacity(fabric, port));
	return key_sets_add(sets, holder->pkeys, holder->pkeys ? holder->pkey_count : 0);
}

uint16_t key_set_find(struct key_set set, uint16_t pkey)
{
	const uint16_t *key = set.count ? bsearch(&pkey, set.keys, set.count, sizeof pkey, by_partition) : NULL;

	return key ? *key : 0;
}

uint16_t key_set_bridge(struct key_set a, struct key_set b)
{
	for (size_t i = 0; i < a.count; i++) {
		uint16_t other = key_set_find(b, a.keys[i]);

		if (other && (other | a.keys[i]) & PKEY_FULL)
			return other & PKEY_BASE;
	}
	return 0;
}

static void enrol(struct arena *arena, const struct reach *reach, uint64_t **set, uint32_t party)
{
	if (!*set)
		*set = arena_array(arena, uint64_t, reach->words);
	bitset_add(*set, party);
}

struct reach *reach_new(struct arena *arena, const struct key_set *parties, size_t count)
{
	struct reach *reach = arena_array(arena, struct reach, 1);

	reach->parties = parties;
	reach->words = bitset_words(count);
	for (uint32_t party = 0; party < count; party++)
		for (size_t i = 0; i < parties[party].count; i++) {
			uint16_t key = parties[party].keys[i];

			enrol(arena, reach, &reach->members[key & PKEY_BASE], party);
			if (key & PKEY_FULL)
				enrol(arena, reach, &reach->full[key & PKEY_BASE], party);
		}
	return reach;
}

void reach_row(const struct reach *reach, uint32_t party, uint64_t *row)
{
	memset(row, 0, reach->words * sizeof *row);
	for (size_t i = 0; i < reach->parties[party].count; i++) {
		uint16_t key = reach->parties[party].keys[i];
		const uint64_t *peers = (key & PKEY_FULL ? reach->members : reach->full)[key & PKEY_BASE];

		for (size_t word = 0; peers && word < reach->words; word++)
			row[word] |= peers[word];
	}
}

const char *ports_summary(struct arena *arena, const struct scope *scope, const uint64_t *ports)
{
	g_autoptr(arena_t) scratch = arena_new();
	size_t size = scope->fabric->ports.count;
	const char **names = arena_array(scratch, const char *, bitset_count(ports, size));
	size_t count = 0;

	bitset_each(port, ports, size)
		names[count++] = port_name(scratch, scope, port);
	return names_summary(arena, names, count);
}
