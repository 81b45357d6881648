/* A tile is one block of 64 LIDs on every switch. It fits in the cache, so the tables are read a tile at a time. */
#pragma once

#include "policies/verify/turns.h"

enum { TILE = LFT_BLOCK_SIZE };

/* A tile is an array of these, by row. Its entries lie within the network's width. */
typedef uint8_t tile_row[TILE];

/* Blocks beyond the tables have no routes. */
void tile_load(tile_row *tile, const struct network *network, const struct routes *routes, unsigned block);
/*
 * Adds to a graph of one lane the turns that packets to a set of the tile's LIDs take at the switch after `row`.
 * Returns those of the LIDs that lead to no switch.
 */
uint64_t tile_add_turns(tile_row *tile, struct turns *graph, uint32_t row, uint64_t lids);
