#include "policies/stuck.h"

uint8_t *stuck_restrict(struct arena *arena, const struct scope *scope, const struct stuck_switch *switches,
			size_t count)
{
	const struct fabric *fabric = scope->fabric;
	uint8_t *use = scope->identity->use, *stuck = NULL;

	for (size_t i = 0; i < count; i++) {
		uint32_t node = fabric_find_node(fabric, switches[i].guid);
		uint8_t restriction = switches[i].parts & STUCK_ISOLATED ? USE_ISOLATED : USE_DRAINED;

		if (node == NONE || fabric_node(fabric, node)->type != NODE_SWITCH)
			continue;
		if (!stuck)
			stuck = arena_array(arena, uint8_t, fabric->nodes.count);
		stuck[node] |= (uint8_t)switches[i].parts;
		fabric_each_port(p, fabric_node(fabric, node))
			if (port_is_isl(fabric, p))
				use[p] = use[fabric_port(fabric, p)->peer] = MAX(use[p], restriction);
	}
	return stuck;
}
