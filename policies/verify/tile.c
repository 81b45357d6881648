#include "policies/verify/tile.h"

enum { PREFETCH_ROWS = 16 };

void tile_load(tile_row *tile, const struct network *network, const struct routes *routes, unsigned block)
{
	const uint8_t dead_end = (uint8_t)(network->width - 1);
	const uint32_t rows = network->rows, first = block * TILE;

	if (first >= routes->stride) {
		memset(tile, dead_end, rows * sizeof *tile);
		return;
	}
	for (uint32_t row = 0; row < rows; row++) {
		const uint8_t *restrict from = routes_table(routes, row) + first;
		uint8_t *restrict to = tile[row];

		if (row + PREFETCH_ROWS < rows)
			__builtin_prefetch(routes_table(routes, row + PREFETCH_ROWS) + first);
		for (unsigned slot = 0; slot < TILE; slot++)
			to[slot] = MIN(from[slot], dead_end);
	}
}

uint64_t tile_add_turns(tile_row *tile, struct turns *graph, uint32_t row, uint64_t lids)
{
	const uint32_t first = row * graph->network->width;
	const size_t words = graph->words;
	const uint16_t *restrict next = graph->network->next + first;
	uint64_t *restrict turns = turns_from(graph, first), leaving = 0;
	uint32_t bits[TILE], count = 0;

	/* Two loops are faster than one: no look-up waits for a store whose address comes from the one before. */
	for (; lids; lids &= lids - 1) {
		size_t slot = (size_t)__builtin_ctzll(lids), port = tile[row][slot], far = next[port];

		if (G_UNLIKELY(far == NO_ROW))
			leaving |= lids & -lids;
		else
			bits[count++] = (uint32_t)(port * words * 64 + tile[far][slot]);
	}
	/* Nearly every turn is known already, and reading it holds up nothing. */
	for (uint32_t i = 0; i < count; i++)
		if (G_UNLIKELY(!bitset_has(turns, bits[i])))
			bitset_add(turns, bits[i]);
	return leaving;
}
