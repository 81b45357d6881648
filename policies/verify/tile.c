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

/* False if the entry leads to no switch. */
static inline bool add_turn(tile_row *tile, const uint16_t *next, uint64_t *turns, size_t words, size_t port,
			    size_t slot)
{
	if (G_UNLIKELY(next[port] == NO_ROW))
		return false;
	size_t turn = tile[next[port]][slot];

	/* Nearly every turn is known already, and reading it holds up nothing. */
	if (G_UNLIKELY(!bitset_has(turns + port * words, turn)))
		bitset_add(turns + port * words, turn);
	return true;
}

uint64_t tile_add_turns(tile_row *tile, struct turns *graph, uint32_t row, uint64_t lids)
{
	const uint32_t first = row * graph->network->width;
	const size_t words = graph->words;
	const uint16_t *next = graph->network->next + first;
	const uint8_t *entries = tile[row];
	uint64_t *turns = turns_from(graph, first), leaving = 0;

	if (lids == UINT64_MAX) {
#pragma GCC unroll 8
		for (size_t slot = 0; slot < TILE; slot++)
			if (!add_turn(tile, next, turns, words, entries[slot], slot))
				leaving |= UINT64_C(1) << slot;
		return leaving;
	}
	for (; lids; lids &= lids - 1) {
		size_t slot = (size_t)__builtin_ctzll(lids);

		if (!add_turn(tile, next, turns, words, entries[slot], slot))
			leaving |= lids & -lids;
	}
	return leaving;
}
