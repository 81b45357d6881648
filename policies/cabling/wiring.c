#include "policies/cabling/wiring.h"

struct wiring wiring_build(struct arena *arena, const struct spec_topology *topology)
{
	size_t nodes = topology->nodes.count;
	struct wiring wiring = { .topology = topology, .first = arena_array(arena, uint32_t, nodes + 1) };

	vec_each(link, &topology->links)
		for (unsigned side = 0; side < 2; side++) {
			uint32_t *limit = &wiring.first[link->ends[side].node + 1];

			*limit = MAX(*limit, link->ends[side].number + 1U);
		}
	for (size_t node = 0; node < nodes; node++)
		wiring.first[node + 1] += wiring.first[node];
	wiring.ends = arena_array(arena, uint32_t, wiring.first[nodes] + 1);
	memset(wiring.ends, 0xff, wiring.first[nodes] * sizeof *wiring.ends);
	for (uint32_t end = 0; end < 2 * topology->links.count; end++) {
		const struct spec_port *port = &topology->links.items[end / 2].ends[end % 2];

		wiring.ends[wiring.first[port->node] + port->number] = end;
	}
	return wiring;
}
