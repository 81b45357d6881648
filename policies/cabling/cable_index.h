/* The declared cables, by port. */
#pragma once

#include "schema/spec/spec.h"

struct cable_index {
	const struct spec_topology *topology;
	uint32_t *first; /* by declared node, and one more: port n is at ends[first + n] */
	uint32_t *ends;  /* twice the index of the link, plus which end; or NONE */
};

/* The tables live in the arena. */
struct cable_index cable_index_build(struct arena *arena, const struct spec_topology *topology);

/* One more than the highest port of a declared node that has a cable; 0 if none has. */
static inline unsigned cable_index_port_limit(const struct cable_index *cables, uint32_t declared)
{
	return cables->first[declared + 1] - cables->first[declared];
}

/* An entry of `ends`. `declared` may be NONE. */
static inline uint32_t cable_index_end(const struct cable_index *cables, uint32_t declared, unsigned number)
{
	if (declared == NONE || number >= cable_index_port_limit(cables, declared))
		return NONE;
	return cables->ends[cables->first[declared] + number];
}

/* What should be at the other end of a port's cable, or NULL. */
static inline const struct spec_port *cable_index_far(const struct cable_index *cables, uint32_t declared,
						      unsigned number)
{
	uint32_t end = cable_index_end(cables, declared, number);

	return end == NONE ? NULL : &cables->topology->links.items[end / 2].ends[1 - end % 2];
}
