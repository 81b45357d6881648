/* The declared cables, by port. */
#pragma once

#include "schema/spec/spec.h"

struct wiring {
	const struct spec_topology *topology;
	uint32_t *first; /* by declared node, and one more: port n is at ends[first + n] */
	uint32_t *ends;  /* twice the index of the link, plus which end; or NONE */
};

/* The tables live in the arena. */
struct wiring wiring_build(struct arena *arena, const struct spec_topology *topology);

/* One more than the highest port of a declared node that has a cable; 0 if none has. */
static inline unsigned wiring_port_limit(const struct wiring *wiring, uint32_t declared)
{
	return wiring->first[declared + 1] - wiring->first[declared];
}

/* An entry of `ends`. `declared` may be NONE. */
static inline uint32_t wiring_end(const struct wiring *wiring, uint32_t declared, unsigned number)
{
	if (declared == NONE || number >= wiring_port_limit(wiring, declared))
		return NONE;
	return wiring->ends[wiring->first[declared] + number];
}

/* What should be at the other end of a port's cable, or NULL. */
static inline const struct spec_port *wiring_far(const struct wiring *wiring, uint32_t declared, unsigned number)
{
	uint32_t end = wiring_end(wiring, declared, number);

	return end == NONE ? NULL : &wiring->topology->links.items[end / 2].ends[1 - end % 2];
}
