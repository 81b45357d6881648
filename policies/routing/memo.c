#include "policies/routing/memo.h"

struct routing_memo *memo_new(void)
{
	struct routing_memo *memo = g_atomic_rc_box_new0(struct routing_memo);

	memo->arena = arena_new();
	return memo;
}

void memo_fill(struct routing_memo *memo, const struct routes *routes, const uint64_t *sums, const struct paths *paths,
	       const struct tally *tally)
{
	memo->routes = arena_adopt(memo->arena, routes_share(routes), (GDestroyNotify)routes_free);
	memo->sums = arena_copy(memo->arena, sums, routes->switch_count * sizeof *sums);
	if (paths) {
		memo->paths = *paths;
		paths_keep(memo->arena, paths);
	}
	if (!tally || !tally->senders)
		return;
	memo->tally.senders = arena_copy(memo->arena, tally->senders, memo->graph->size * sizeof(uint32_t));
	for (unsigned i = 0; i < TRAFFIC_CLASSES; i++)
		if (tally->load[i])
			memo->tally.load[i] =
				arena_copy(memo->arena, tally->load[i], memo->graph->link_count * sizeof(uint32_t));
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
