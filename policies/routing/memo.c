#include "policies/routing/memo.h"

struct routing_memo *memo_new(const struct graph *graph, const struct routes *routes, const uint64_t *sums,
			      const struct paths *paths, const struct tally *tally)
{
	struct routing_memo *memo = g_atomic_rc_box_new0(struct routing_memo);

	memo->arena = arena_new();
	memo->graph = arena_adopt(memo->arena, graph_ref(graph), (GDestroyNotify)graph_unref);
	memo->routes = arena_adopt(memo->arena, routes_share(routes), (GDestroyNotify)routes_free);
	memcpy(memo->routes->tree_port, routes->tree_port, routes->switch_count);
	memo->sums = arena_copy(memo->arena, sums, routes->switch_count * sizeof *sums);
	if (paths) {
		memo->paths = *paths;
		paths_keep(memo->arena, paths);
	}
	if (!tally || !tally->senders)
		return memo;
	memo->tally.senders = arena_copy(memo->arena, tally->senders, memo->graph->size * sizeof(uint32_t));
	for (unsigned i = 0; i < TRAFFIC_CLASSES; i++)
		if (tally->load[i])
			memo->tally.load[i] =
				arena_copy(memo->arena, tally->load[i], memo->graph->link_count * sizeof(uint32_t));
	return memo;
}

bool memo_describes(const struct routing_memo *memo, const struct routes *routes)
{
	return memo && routes_are_shared(memo->routes, routes);
}

struct routing_memo *memo_ref(struct routing_memo *memo)
{
	return memo ? g_atomic_rc_box_acquire(memo) : NULL;
}

static void memo_clear(void *memo)
{
	arena_free(((struct routing_memo *)memo)->arena);
}

void memo_unref(struct routing_memo *memo)
{
	if (memo)
		g_atomic_rc_box_release_full(memo, memo_clear);
}
