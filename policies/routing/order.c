#include "policies/routing/order.h"

enum { CENTRE_SAMPLES = 256 };

#define NOT_WAITING UINT64_MAX

/* The switches that wait for a rank, as a tournament: each inner cell holds the least key below it. */
struct queue {
	uint32_t size;
	uint64_t *keys;
};

/* The key's lowest bits are the row. A lower key for a row replaces a higher one. */
static void queue_offer(struct queue *queue, uint32_t row, uint64_t key)
{
	for (size_t cell = queue->size + row; cell && key < queue->keys[cell]; cell /= 2)
		queue->keys[cell] = key;
}

static uint32_t queue_take(struct queue *queue)
{
	if (queue->keys[1] == NOT_WAITING)
		return NONE;
	uint32_t row = queue->keys[1] & UINT16_MAX;

	queue->keys[queue->size + row] = NOT_WAITING;
	for (size_t cell = (queue->size + row) / 2; cell; cell /= 2)
		queue->keys[cell] = MIN(queue->keys[2 * cell], queue->keys[2 * cell + 1]);
	return row;
}

/* The lowest is taken first: climbing, from the bottom; then descending, from the top. */
static uint64_t tier_priority(const struct tiers *tiers, const struct link *link)
{
	unsigned tier = tiers->tier[link->to];

	return tier > tiers->tier[link->from] ? tier : 2 * TIER_MAX + 1 - tier;
}

static uint32_t link_to_parent(const struct graph *graph, const struct order *order, uint32_t row)
{
	uint32_t best = NONE;

	graph_each_link(link, graph, row) {
		const struct link *candidate = &graph->links[link];

		if (!order_goes_up(order, candidate))
			continue;
		if (best == NONE || order->rank[candidate->to] < order->rank[graph->links[best].to] ||
		    (candidate->to == graph->links[best].to && candidate->mbps > graph->links[best].mbps))
			best = link;
	}
	return best;
}

static struct order grow(struct arena *arena, const struct graph *graph, const struct tiers *tiers,
			 const uint8_t *level, uint32_t root)
{
	struct order order = {
		.root = root,
		.rank = memset(arena_array(arena, uint32_t, graph->size), 0xff, graph->size * sizeof(uint32_t)),
		.parent = arena_array(arena, uint32_t, graph->size),
	};
	struct queue queue = { graph->size, arena_array(arena, uint64_t, 2 * graph->size) };
	uint32_t count = 0;

	memset(queue.keys, 0xff, 2 * graph->size * sizeof *queue.keys);
	for (uint32_t row = root; row != NONE; row = queue_take(&queue)) {
		order.rank[row] = count++;
		graph_each_link(link, graph, row) {
			uint32_t next = graph->links[link].to;
			uint64_t priority = tiers ? tier_priority(tiers, &graph->links[link]) : 0;

			if (order.rank[next] == NONE)
				queue_offer(&queue, next,
					    (uint64_t)graph->switches[next].stage << 32 | priority << 24 |
						    (uint64_t)level[next] << 16 | next);
		}
	}
	for (uint32_t row = 0; row < graph->size; row++)
		order.parent[row] = link_to_parent(graph, &order, row);
	return order;
}

struct order order_tree(struct arena *arena, const struct graph *graph, const struct tiers *tiers, uint32_t root)
{
	return grow(arena, graph, tiers, order_levels_from(arena, graph, root), root);
}

struct order order_levels(struct arena *arena, const struct graph *graph, const uint8_t *level, uint32_t root)
{
	return grow(arena, graph, NULL, level, root);
}

uint8_t *order_levels_from(struct arena *arena, const struct graph *graph, uint32_t root)
{
	g_autofree uint32_t *distance = g_new(uint32_t, graph->size);
	uint8_t *level = arena_array(arena, uint8_t, graph->size);

	graph_distances(graph, root, distance);
	for (uint32_t row = 0; row < graph->size; row++)
		level[row] = (uint8_t)MIN(distance[row], UINT8_MAX);
	return level;
}

uint32_t order_centre(const struct graph *graph)
{
	g_autofree uint32_t *distance = g_new(uint32_t, graph->size);
	uint32_t best = NONE;
	uint64_t best_sum = UINT64_MAX;

	for (uint32_t row = 0, tried = 0; row < graph->size && tried < CENTRE_SAMPLES; row++) {
		uint64_t sum = 0;

		if (graph->switches[row].stage)
			continue;
		tried++;
		graph_distances(graph, row, distance);
		for (uint32_t other = 0; other < graph->size; other++)
			sum += (uint64_t)distance[other] * graph->switches[other].places;
		if (sum < best_sum) {
			best = row;
			best_sum = sum;
		}
	}
	return best;
}

void order_export_tree(const struct graph *graph, const struct order *order, struct routes *routes)
{
	for (uint32_t row = 0; row < graph->size; row++)
		routes->tree_port[row] =
			order->parent[row] == NONE ? LFT_NO_ROUTE : graph->links[order->parent[row]].port;
	routes->tree_port[order->root] = 0;
}
