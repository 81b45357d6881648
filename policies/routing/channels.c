#include "policies/routing/channels.h"

#include "schema/base/bitset.h"

/* Links visited in the search for a tree, before it gives up. */
enum { TREE_EFFORT = 20000000 };

struct channels channels_collect(const struct draft *draft)
{
	const struct graph *graph = draft->graph;
	struct channels turns = { graph, g_malloc0_n(graph->link_count + 1, sizeof *turns.onward) };

	for (uint32_t row = 0; row < graph->size; row++)
		for (unsigned lid = 1; lid < draft->stride; lid++) {
			uint32_t link = draft_link(draft, row, lid);

			if (link != NONE)
				bitset_add(turns.onward[link], draft_table(draft, graph->links[link].to)[lid]);
		}
	return turns;
}

void channels_clear(struct channels *turns)
{
	g_clear_pointer(&turns->onward, g_free);
}

/* Visits each link that packets take after `link`. */
#define each_onward(next, turns, link)                                        \
	graph_each_link(next, (turns)->graph, (turns)->graph->links[link].to) \
		if (bitset_has((turns)->onward[link], (turns)->graph->links[next].port))

uint32_t channels_find_loop(const struct channels *turns)
{
	uint32_t count = turns->graph->link_count, length = 0;
	g_autofree uint32_t *waiting = g_new0(uint32_t, count + 1), *queue = g_new(uint32_t, count + 1);

	for (uint32_t link = 0; link < count; link++)
		each_onward(next, turns, link)
			waiting[next]++;
	for (uint32_t link = 0; link < count; link++)
		if (!waiting[link])
			queue[length++] = link;
	for (uint32_t head = 0; head < length; head++)
		each_onward(next, turns, queue[head])
			if (!--waiting[next])
				queue[length++] = next;
	for (uint32_t link = 0; link < count; link++)
		if (waiting[link])
			return link;
	return NONE;
}

/* Adds the turns between a link out of a switch and that switch's links on the tree, both ways. */
static void add_branch(struct channels *turns, bool *on_tree, uint32_t link)
{
	const struct link *links = turns->graph->links;

	graph_each_link(other, turns->graph, links[link].from)
		if (on_tree[other]) {
			bitset_add(turns->onward[links[other].back], links[link].port);
			bitset_add(turns->onward[links[link].back], links[other].port);
		}
	on_tree[link] = true;
}

static bool own_tree_fits(const struct channels *turns, const struct order *order)
{
	const struct graph *graph = turns->graph;
	g_autofree void *copy = g_memdup2(turns->onward, (graph->link_count + 1) * sizeof *turns->onward);
	g_autofree bool *on_tree = g_new0(bool, graph->link_count + 1);
	struct channels with_tree = { graph, copy };

	for (uint32_t row = 0; row < graph->size; row++)
		if (order->parent[row] != NONE) {
			add_branch(&with_tree, on_tree, order->parent[row]);
			add_branch(&with_tree, on_tree, graph->links[order->parent[row]].back);
		}
	return channels_find_loop(&with_tree) == NONE;
}

/* Extends the tree by a link, unless that closes a loop. */
static bool try_branch(struct channels *turns, bool *on_tree, uint32_t link)
{
	const struct graph *graph = turns->graph;
	uint32_t row = graph->links[link].from, first = graph->switches[row].first_link;
	uint64_t saved[PORT_NUMBERS][PORT_NUMBERS / 64];

	graph_each_link(out, graph, row)
		memcpy(saved[out - first], turns->onward[graph->links[out].back], sizeof saved[0]);
	add_branch(turns, on_tree, link);
	if (channels_find_loop(turns) == NONE) {
		on_tree[graph->links[link].back] = true;
		return true;
	}
	graph_each_link(out, graph, row)
		memcpy(turns->onward[graph->links[out].back], saved[out - first], sizeof saved[0]);
	on_tree[link] = false;
	return false;
}

bool channels_fit_tree(struct channels *turns, struct order *order)
{
	const struct graph *graph = turns->graph;
	g_autofree bool *on_tree = g_new0(bool, graph->link_count + 1);
	g_autofree uint32_t *queue = g_new(uint32_t, graph->size), *parent = g_new(uint32_t, graph->size);
	uint32_t length = 1;
	int64_t effort = TREE_EFFORT;

	if (own_tree_fits(turns, order))
		return true;
	memset(parent, 0xff, graph->size * sizeof *parent);
	queue[0] = order->root;
	for (uint32_t head = 0; head < length; head++)
		graph_each_link(link, graph, queue[head]) {
			uint32_t next = graph->links[link].to;

			if (next == order->root || parent[next] != NONE ||
			    graph->switches[next].stage < graph->switches[queue[head]].stage)
				continue;
			if ((effort -= graph->link_count) < 0)
				return false;
			if (try_branch(turns, on_tree, link)) {
				parent[next] = graph->links[link].back;
				queue[length++] = next;
			}
		}
	for (uint32_t row = 0; row < graph->size; row++)
		if ((parent[row] == NONE) != (order->parent[row] == NONE))
			return false;
	memcpy(order->parent, parent, graph->size * sizeof *parent);
	return true;
}
