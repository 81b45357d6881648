#include "policies/cabling/cable_index.h"

struct cable_index cable_index_build(struct arena *arena, const struct spec_topology *topology)
{
	size_t nodes = topology->nodes.count;
	struct cable_index cables = { .topology = topology, .first = arena_array(arena, uint32_t, nodes + 1) };

	vec_each(link, &topology->links)
		for (unsigned side = 0; side < 2; side++) {
			uint32_t *limit = &cables.first[link->ends[side].node + 1];

			*limit = MAX(*limit, link->ends[side].number + 1U);
		}
	for (size_t node = 0; node < nodes; node++)
		cables.first[node + 1] += cables.first[node];
	cables.ends = arena_array(arena, uint32_t, cables.first[nodes] + 1);
	memset(cables.ends, 0xff, cables.first[nodes] * sizeof *cables.ends);
	for (uint32_t end = 0; end < 2 * topology->links.count; end++) {
		const struct spec_port *port = &topology->links.items[end / 2].ends[end % 2];

		cables.ends[cables.first[port->node] + port->number] = end;
	}
	return cables;
}
