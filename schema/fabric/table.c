#include "schema/fabric/table.h"

#include <stdatomic.h>

#include "schema/base/bitset.h"

enum {
	BLOCK_SET_WORDS = (LID_UNICAST_MAX + 1) / LFT_BLOCK_SIZE / 64 + 1,
	LONG_STEP = 16 * LFT_BLOCK_SIZE, /* entries to compare at once, since tables mostly agree */
};

/* Lies before the entries. Those start on a cache line, so that each block fills just one. */
struct header {
	void *allocation;
	uint64_t written[BLOCK_SET_WORDS]; /* the blocks, since it was copied */
	uint64_t original;                 /* the edition that it was copied from, or 0 if `written` is incomplete */
	_Atomic uint64_t edition;          /* names the present entries; 0 until the first copy of them is made */
	gatomicrefcount references;
};

static struct header *header_of(const uint8_t *table)
{
	return (struct header *)(void *)table - 1;
}

/* Its entries are undefined. */
static uint8_t *allocate(uint32_t stride)
{
	uint8_t *allocation = g_malloc(sizeof(struct header) + LFT_BLOCK_SIZE + stride);
	uint8_t *table = allocation + sizeof(struct header);

	table += -(uintptr_t)table % LFT_BLOCK_SIZE;
	*header_of(table) = (struct header){ .allocation = allocation };
	g_atomic_ref_count_init(&header_of(table)->references);
	return table;
}

const uint8_t *table_new(uint32_t stride)
{
	return memset(allocate(stride), LFT_NO_ROUTE, stride);
}

const uint8_t *table_ref(const uint8_t *table)
{
	g_atomic_ref_count_inc(&header_of(table)->references);
	return table;
}

void table_unref(const uint8_t *table)
{
	if (g_atomic_ref_count_dec(&header_of(table)->references))
		g_free(header_of(table)->allocation);
}

static uint64_t edition_of(const uint8_t *table)
{
	static _Atomic uint64_t latest;
	uint64_t none = 0;

	if (!header_of(table)->edition)
		atomic_compare_exchange_strong(&header_of(table)->edition, &none, ++latest);
	return header_of(table)->edition;
}

static uint8_t *open_for_writing(const uint8_t **table, uint32_t stride)
{
	struct header *header = header_of(*table);

	if (g_atomic_ref_count_compare(&header->references, 1)) {
		atomic_store_explicit(&header->edition, 0, memory_order_relaxed);
		return (uint8_t *)*table;
	}
	uint8_t *copy = memcpy(allocate(stride), *table, stride);

	header_of(copy)->original = edition_of(*table);
	table_unref(*table);
	*table = copy;
	return copy;
}

void table_set(const uint8_t **table, uint32_t stride, unsigned lid, uint8_t port)
{
	open_for_writing(table, stride)[lid] = port;
	bitset_add(header_of(*table)->written, lid / LFT_BLOCK_SIZE);
}

uint8_t *table_edit(const uint8_t **table, uint32_t stride)
{
	uint8_t *entries = open_for_writing(table, stride);

	header_of(entries)->original = 0;
	return entries;
}

static bool is_copy_of(const uint8_t *copy, const uint8_t *original)
{
	return header_of(copy)->original && header_of(copy)->original == header_of(original)->edition;
}

static const uint64_t no_blocks[BLOCK_SET_WORDS];
static const uint64_t all_blocks[BLOCK_SET_WORDS] = { [0 ... BLOCK_SET_WORDS - 1] = UINT64_MAX };

const uint64_t *table_suspect_blocks(const uint8_t *a, const uint8_t *b)
{
	if (a == b)
		return no_blocks;
	if (is_copy_of(a, b))
		return header_of(a)->written;
	return is_copy_of(b, a) ? header_of(b)->written : all_blocks;
}

/* The first LID from `lid` on, within its block, at which the tables differ; or the start of the next block. */
static unsigned difference_in_block(const uint8_t *a, const uint8_t *b, unsigned lid)
{
	do {
		unsigned first = lid / 8 * 8;
		uint64_t x, y;

		memcpy(&x, a + first, sizeof x);
		memcpy(&y, b + first, sizeof y);
		uint64_t differing = GUINT64_FROM_LE(x ^ y) >> (lid - first) * 8;

		if (differing)
			return lid + (unsigned)__builtin_ctzll(differing) / 8;
		lid = first + 8;
	} while (lid % LFT_BLOCK_SIZE);
	return lid;
}

unsigned table_difference(const uint8_t *a, const uint8_t *b, unsigned lid, unsigned stride)
{
	if (a == b)
		return stride;
	const uint64_t *suspect = table_suspect_blocks(a, b);

	while (lid < stride) {
		unsigned block = lid / LFT_BLOCK_SIZE;

		if (!bitset_has(suspect, block))
			lid = bitset_next(suspect, stride / LFT_BLOCK_SIZE, block) * LFT_BLOCK_SIZE;
		else if (suspect == all_blocks && lid % LONG_STEP == 0 && lid + LONG_STEP <= stride &&
			 !memcmp(a + lid, b + lid, LONG_STEP))
			lid += LONG_STEP;
		else if ((lid = difference_in_block(a, b, lid)) / LFT_BLOCK_SIZE == block)
			return lid;
	}
	return stride;
}

/* The entries that a switch has in effect are those from 1 to just below this. */
static unsigned end_in_effect(const struct node *node, unsigned top)
{
	return MAX(MIN(MIN(top, node_lft_top(node)) + 1, node->lft_size), 1);
}

static bool lacks_routes(const uint8_t *entries, size_t first, size_t end)
{
	return first >= end ||
	       (entries[first] == LFT_NO_ROUTE && !memcmp(entries + first, entries + first + 1, end - first - 1));
}

const uint8_t *table_read(const struct node *node, unsigned top, uint32_t stride)
{
	unsigned end = end_in_effect(node, top);
	uint8_t *table = allocate(stride);

	table[0] = LFT_NO_ROUTE;
	if (end > 1)
		memcpy(table + 1, node->lft + 1, end - 1);
	memset(table + end, LFT_NO_ROUTE, stride - end);
	return table;
}

bool table_is_installed(const uint8_t *table, const struct node *node, unsigned top, uint32_t stride)
{
	unsigned end = end_in_effect(node, top);

	return table[0] == LFT_NO_ROUTE && lacks_routes(table, end, stride) &&
	       (table == node->lft || end == 1 || !memcmp(table + 1, node->lft + 1, end - 1));
}

bool table_none_installed(const struct node *node, unsigned top)
{
	return lacks_routes(node->lft, 1, end_in_effect(node, top));
}

static void release(void *table)
{
	table_unref(table);
}

void table_lend(const uint8_t *table, uint32_t stride, struct node *node)
{
	if (node->lft == table || node->lft_size != stride || memcmp(node->lft, table, stride) != 0)
		return;
	node_drop_lft(node);
	node->lft_owner = g_bytes_new_with_free_func(table, stride, release, (void *)table_ref(table));
	node->lft = (uint8_t *)table;
	node->lft_size = stride;
}
