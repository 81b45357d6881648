#include "policies/routing/digest.h"

#include "schema/base/bitset.h"
#include "schema/base/blob.h"
#include "schema/base/parallel.h"

/* Empty entries add nothing, so a table keeps its digest as the highest LID rises. */
static uint64_t sum_entries(const uint8_t *table, uint64_t first, uint64_t count)
{
	uint64_t sum = 0;

	for (uint64_t at = first; at < first + count; at += sizeof(uint64_t)) {
		uint64_t word;

		memcpy(&word, table + at, sizeof word);
		sum += blob_mix(0, ~GUINT64_FROM_LE(word)) * (at + 1);
	}
	return sum;
}

uint32_t digest_table(const uint8_t *table, uint32_t stride)
{
	return digest_of_sum(sum_entries(table, 0, stride));
}

/* Turns the sum of one table into that of another. False if summing that one afresh is quicker. */
static bool adjust_sum(uint64_t *sum, const uint8_t *from, const uint8_t *to, uint32_t stride)
{
	const uint64_t *suspect = table_suspect_blocks(from, to);
	uint32_t blocks = stride / LFT_BLOCK_SIZE;

	if (from != to && bitset_count(suspect, blocks) > blocks / 2)
		return false;
	bitset_each(block, suspect, blocks)
		*sum += sum_entries(to, block * LFT_BLOCK_SIZE, LFT_BLOCK_SIZE) -
			sum_entries(from, block * LFT_BLOCK_SIZE, LFT_BLOCK_SIZE);
	return true;
}

struct summing {
	const struct routes *routes;
	VEC(uint32_t) rows;
	uint64_t *sums;
};

static void sum_table(void *context, size_t index, unsigned worker G_GNUC_UNUSED)
{
	const struct summing *summing = context;
	uint32_t row = summing->rows.items[index];

	summing->sums[row] = sum_entries(routes_table(summing->routes, row), 0, summing->routes->stride);
}

uint64_t *digest_sums(struct arena *arena, const struct routes *routes, const struct routes *known,
		      const uint64_t *known_sums)
{
	struct summing summing = { .routes = routes, .sums = arena_array(arena, uint64_t, routes->switch_count) };
	uint32_t known_rows = known_sums && known->stride == routes->stride ? known->switch_count : 0;

	for (uint32_t row = 0; row < routes->switch_count; row++) {
		summing.sums[row] = row < known_rows ? known_sums[row] : 0;
		if (row >= known_rows || !adjust_sum(&summing.sums[row], routes_table(known, row),
						     routes_table(routes, row), routes->stride))
			vec_push(&summing.rows, row);
	}
	parallel_each(summing.rows.count, summing.rows.count * routes->stride / 8, sum_table, &summing);
	vec_free(&summing.rows);
	return summing.sums;
}
