/* The spanning tree: multicast is cut from it, and a route that finds no other way falls back on it. */
#include "policies/routing/lanes/weave.h"

enum { SEEKING_EFFORT = 20000000 }; /* switches times links, for each root */

struct growth {
	struct weave *weave;
	const uint8_t *wish;
	uint32_t *members; /* in the order of joining */
	uint32_t count;
};

static bool is_member(const struct weave *weave, uint32_t row)
{
	return row == weave->root || weave->tree[row] != NO_WAY;
}

static bool is_branch(const struct graph *graph, const uint8_t *tree, uint32_t link)
{
	return column_link(graph, tree, graph->links[link].from) == link ||
	       column_link(graph, tree, graph->links[link].to) == graph->links[link].back;
}

/* The set of lanes on which packets of an SL cross a branch. */
static unsigned lanes_on(const struct weave *weave, uint32_t branch, unsigned sl)
{
	const struct scheme *scheme = weave->scheme;
	const struct graph *graph = weave->graph;
	unsigned lanes = 1U << scheme_lane(scheme, NONE, branch, sl);

	if (!scheme->lane)
		return lanes;
	graph_each_link(link, graph, graph->links[branch].from)
		if (link != branch && is_branch(graph, weave->tree, link))
			lanes |= 1U << scheme_lane(scheme, graph->links[link].back, branch, sl);
	return lanes;
}

static bool take_turns_from(struct weave *weave, struct channel from, unsigned sl)
{
	const struct graph *graph = weave->graph;

	graph_each_link(out, graph, graph->links[from.link].to)
		if (out != graph->links[from.link].back && is_branch(graph, weave->tree, out) &&
		    !dependencies_take(weave->dependencies, from,
				       (struct channel){ out, scheme_lane(weave->scheme, from.link, out, sl) }))
			return false;
	return true;
}

static bool take_turns_after(struct weave *weave, uint32_t in)
{
	for (unsigned sl = 0; sl < weave->tree_sls; sl++)
		for (unsigned lanes = lanes_on(weave, in, sl); lanes; lanes &= lanes - 1)
			if (!take_turns_from(weave, (struct channel){ in, (uint32_t)__builtin_ctz(lanes) }, sl))
				return false;
	return true;
}

/* `link` leads from a member to a switch that is none. The member's other branches may gain lanes by it. */
static bool branch_out(struct growth *growth, uint32_t link)
{
	struct weave *weave = growth->weave;
	const struct graph *graph = weave->graph;
	const struct link *cable = &graph->links[link];
	size_t mark = dependencies_mark(weave->dependencies);

	if (is_member(weave, cable->to) || graph->switches[cable->to].stage < graph->switches[cable->from].stage)
		return false;
	weave->tree[cable->to] = way_of(graph, cable->back);
	graph_each_link(other, graph, cable->from)
		if (is_branch(graph, weave->tree, other) &&
		    !(take_turns_after(weave, graph->links[other].back) && take_turns_after(weave, other))) {
			dependencies_undo(weave->dependencies, mark);
			weave->tree[cable->to] = NO_WAY;
			return false;
		}
	growth->members[growth->count++] = cable->to;
	return true;
}

/* Adds all that hangs by wished links from the members from `first` on. */
static void follow_wish(struct growth *growth, uint32_t first)
{
	const struct graph *graph = growth->weave->graph;

	for (uint32_t i = first; growth->wish && i < growth->count; i++)
		graph_each_link(link, graph, growth->members[i])
			if (is_branch(graph, growth->wish, link))
				branch_out(growth, link);
}

/* Returns a switch that it could not reach, and then holds no turn; or NONE. */
static uint32_t grow(struct weave *weave, uint32_t root, const uint8_t *wish)
{
	const struct graph *graph = weave->graph;
	g_autofree uint32_t *members = g_new(uint32_t, graph->size);
	struct growth growth = { weave, wish, members, 1 };
	size_t mark = dependencies_mark(weave->dependencies);

	memset(weave->tree, NO_WAY, graph->size);
	weave->root = members[0] = root;
	follow_wish(&growth, 0);
	for (uint32_t i = 0; i < growth.count; i++)
		graph_each_link(link, graph, members[i])
			if (branch_out(&growth, link))
				follow_wish(&growth, growth.count - 1);
	for (uint32_t row = 0; row < graph->size; row++)
		if (graph_routes(graph, row) && !is_member(weave, row)) {
			dependencies_undo(weave->dependencies, mark);
			dependencies_forgive(weave->dependencies);
			return row;
		}
	dependencies_keep(weave->dependencies, mark);
	return NONE;
}

bool escape_grow(struct weave *weave, uint32_t root, const uint8_t *wish)
{
	return grow(weave, root, wish) == NONE;
}

static uint32_t count_branches(const struct graph *graph, const uint8_t *tree)
{
	uint32_t count = 0;

	for (uint32_t row = 0; row < graph->size; row++)
		count += tree[row] != NO_WAY;
	return count;
}

/* A switch that was left out is hard to reach, so it makes a good root. NONE once all have been tried. */
static uint32_t next_root(const struct graph *graph, bool *tried, uint32_t left_out)
{
	uint32_t root = left_out;

	for (uint32_t next = 0; tried[root] || graph->switches[root].stage; root = next++)
		if (next == graph->size)
			return NONE;
	tried[root] = true;
	return root;
}

bool escape_seek(struct weave *weave, uint32_t *root, uint8_t *tree)
{
	const struct graph *graph = weave->graph;
	g_autofree bool *tried = g_new0(bool, graph->size);
	uint64_t attempts = 2 + SEEKING_EFFORT / ((uint64_t)graph->size * graph->link_count + 1);
	const uint8_t *wish = tree;

	for (uint32_t from = *root; from != NONE && attempts--; wish = NULL) {
		uint32_t left_out = grow(weave, from, wish);

		if (wish || count_branches(graph, weave->tree) > count_branches(graph, tree)) {
			*root = from;
			memcpy(tree, weave->tree, graph->size);
		}
		if (left_out == NONE)
			return true;
		from = next_root(graph, tried, left_out);
	}
	return false;
}

void escape_column(const struct weave *weave, uint32_t row, uint8_t *column)
{
	const struct graph *graph = weave->graph;

	memcpy(column, weave->tree, graph->size);
	column[row] = NO_WAY;
	while (row != weave->root) {
		const struct link *up = &graph->links[column_link(graph, weave->tree, row)];

		column[up->to] = way_of(graph, up->back);
		row = up->to;
	}
}
