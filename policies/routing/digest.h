/* Digests by which a later run knows the tables that it made. Each is folded from a sum over the table's blocks. */
#pragma once

#include "schema/base/arena.h"
#include "schema/fabric/routes.h"

uint32_t digest_table(const uint8_t *table, uint32_t stride);
/* By row, in the arena. With the sums of `known` routes, else NULL, it reads only the blocks that may differ. */
uint64_t *digest_sums(struct arena *arena, const struct routes *routes, const struct routes *known,
		      const uint64_t *known_sums);

static inline uint32_t digest_of_sum(uint64_t sum)
{
	return (uint32_t)(sum ^ sum >> 32);
}
