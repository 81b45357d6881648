#include "policies/verify/transition.h"

struct transition transition_plan(struct arena *arena, const struct scope *scope, const struct tables *installed,
				  const struct tables *intended)
{
	const struct routes *routes = intended->routes;
	VEC(struct lft_write) writes = { 0 };

	for (unsigned first = 0; first < routes->stride; first += LFT_BLOCK_SIZE)
		for (uint32_t row = 0; row < routes->switch_count; row++) {
			const uint8_t *entries = routes_table(routes, row) + first;
			unsigned top = node_lft_top(fabric_node(scope->fabric, routes->switches[row]));

			if (top < MIN(first + LFT_BLOCK_SIZE - 1, routes->top) ||
			    memcmp(entries, routes_table(installed->routes, row) + first, LFT_BLOCK_SIZE) != 0)
				vec_push(&writes,
					 (struct lft_write){ row, (uint16_t)(first / LFT_BLOCK_SIZE), 0, entries });
		}
	return (struct transition){ .writes = arena_adopt(arena, writes.items, g_free),
				    .count = writes.count,
				    .phases = writes.count > 0 };
}
