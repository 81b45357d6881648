/* The spanning tree: multicast is cut from it, and a route that finds no other way falls back on it. */
#include "policies/routing/lanes/lane_draft.h"

/* An attempt may look at each link for each link that it tries. Patience is in attempts that reach no more switches. */
enum { SEEKING_EFFORT = 1000000000, PATIENCE = 300 };

struct growth {
	struct lane_draft *draft;
	const uint8_t *preference;
	uint32_t *members; /* in the order of joining */
	uint32_t count;
	size_t mark; /* of the turns before the tree's */
};

bool escape_has(const struct lane_draft *draft, uint32_t row)
{
	return row == draft->root || draft->tree[row] != NO_WAY;
}

/* The set of lanes on which packets of an SL cross a branch. */
static unsigned lanes_on(const struct lane_draft *draft, uint32_t branch, unsigned sl)
{
	const struct scheme *scheme = draft->scheme;
	const struct graph *graph = draft->graph;
	unsigned lanes = 1U << scheme_lane(scheme, NONE, branch, sl);

	if (!scheme->lane)
		return lanes;
	graph_each_link(link, graph, graph->links[branch].from)
		if (link != branch && tree_has_branch(graph, draft->tree, link))
			lanes |= 1U << scheme_lane(scheme, graph->links[link].back, branch, sl);
	return lanes;
}

static bool take_turns_from(struct lane_draft *draft, struct channel from, unsigned sl)
{
	const struct graph *graph = draft->graph;

	graph_each_link(out, graph, graph->links[from.link].to)
		if (out != graph->links[from.link].back && tree_has_branch(graph, draft->tree, out) &&
		    !dependencies_take(draft->dependencies, from,
				       (struct channel){ out, scheme_lane(draft->scheme, from.link, out, sl) }))
			return false;
	return true;
}

static bool take_turns_after(struct lane_draft *draft, uint32_t in)
{
	for (unsigned sls = draft->tree_sls; sls; sls &= sls - 1) {
		unsigned sl = (unsigned)__builtin_ctz(sls);

		for (unsigned lanes = lanes_on(draft, in, sl); lanes; lanes &= lanes - 1)
			if (!take_turns_from(draft, (struct channel){ in, (uint32_t)__builtin_ctz(lanes) }, sl))
				return false;
	}
	return true;
}

/* The member's other branches may gain lanes by it. */
bool escape_branch(struct lane_draft *draft, uint32_t link)
{
	const struct graph *graph = draft->graph;
	const struct link *cable = &graph->links[link];
	size_t mark = dependencies_mark(draft->dependencies);

	if (escape_has(draft, cable->to) || graph->switches[cable->to].stage < graph->switches[cable->from].stage)
		return false;
	draft->tree[cable->to] = way_of(graph, cable->back);
	graph_each_link(other, graph, cable->from)
		if (tree_has_branch(graph, draft->tree, other) &&
		    !(take_turns_after(draft, graph->links[other].back) && take_turns_after(draft, other))) {
			dependencies_undo(draft->dependencies, mark);
			draft->tree[cable->to] = NO_WAY;
			return false;
		}
	return true;
}

static bool branch_out(struct growth *growth, uint32_t link)
{
	if (!escape_branch(growth->draft, link))
		return false;
	growth->members[growth->count++] = growth->draft->graph->links[link].to;
	return true;
}

/* Adds all that hangs by preferred links from the members from `first` on. */
static void follow_preference(struct growth *growth, uint32_t first)
{
	const struct graph *graph = growth->draft->graph;

	for (uint32_t i = first; growth->preference && i < growth->count; i++)
		graph_each_link(link, graph, growth->members[i])
			if (tree_has_branch(graph, growth->preference, link))
				branch_out(growth, link);
}

static void plant(struct growth *growth, uint32_t root)
{
	struct lane_draft *draft = growth->draft;

	memset(draft->tree, NO_WAY, draft->graph->size);
	draft->root = growth->members[0] = root;
	growth->count = 1;
	growth->mark = dependencies_mark(draft->dependencies);
}

bool escape_is_whole(const struct lane_draft *draft)
{
	for (uint32_t row = 0; row < draft->graph->size; row++)
		if (graph_routes(draft->graph, row) && !escape_has(draft, row))
			return false;
	return true;
}

/* Keeps the turns of a tree that reaches every switch, and drops those of any other. */
static bool finish(const struct growth *growth)
{
	struct lane_draft *draft = growth->draft;

	if (!escape_is_whole(draft)) {
		dependencies_undo(draft->dependencies, growth->mark);
		dependencies_forgive(draft->dependencies);
		return false;
	}
	dependencies_keep(draft->dependencies, growth->mark);
	return true;
}

void escape_begin(struct lane_draft *draft, uint32_t root, const uint8_t *preference)
{
	g_autofree uint32_t *members = g_new(uint32_t, draft->graph->size);
	struct growth growth = { .draft = draft, .preference = preference, .members = members };

	plant(&growth, root);
	follow_preference(&growth, 0);
}

static bool grow_in_breadth(struct growth *growth, uint32_t root)
{
	plant(growth, root);
	follow_preference(growth, 0);
	for (uint32_t i = 0; i < growth->count; i++)
		graph_each_link(link, growth->draft->graph, growth->members[i])
			if (branch_out(growth, link))
				follow_preference(growth, growth->count - 1);
	return finish(growth);
}

bool escape_grow(struct lane_draft *draft, uint32_t root, const uint8_t *preference)
{
	g_autofree uint32_t *members = g_new(uint32_t, draft->graph->size);

	return grow_in_breadth(&(struct growth){ .draft = draft, .preference = preference, .members = members }, root);
}

/* Of the links from members to other switches that have not been tried, the most urgent; or NONE. */
static uint32_t most_urgent(const struct growth *growth, const uint64_t *urgency)
{
	const struct graph *graph = growth->draft->graph;
	uint32_t best = NONE;

	for (uint32_t i = 0; i < growth->count; i++)
		graph_each_link(link, graph, growth->members[i])
			if (urgency[link] && (best == NONE || urgency[link] > urgency[best]) &&
			    !escape_has(growth->draft, graph->links[link].to))
				best = link;
	return best;
}

static bool is_on(const struct graph *graph, const uint8_t *tree, uint32_t row)
{
	graph_each_link(link, graph, row)
		if (tree_has_branch(graph, tree, link))
			return true;
	return false;
}

/* Grows from a switch that the preferred tree leaves out, along that where it can. `noise` makes the other choices. */
static bool grow_variant(struct growth *growth, uint32_t root, uint64_t noise, uint64_t *urgency)
{
	const struct graph *graph = growth->draft->graph;
	uint32_t stray = root;

	for (uint32_t row = 0, strays = 0; row < graph->size; row++)
		if (graph_routes(graph, row) && !is_on(graph, growth->preference, row) &&
		    blob_mix(noise, row) % ++strays == 0)
			stray = row;
	for (uint32_t link = 0; link < graph->link_count; link++)
		urgency[link] = (uint64_t)tree_has_branch(graph, growth->preference, link) << 32 |
				(uint32_t)blob_mix(noise, link) | 1;
	plant(growth, graph->switches[stray].stage ? root : stray);
	for (uint32_t link; (link = most_urgent(growth, urgency)) != NONE; urgency[link] = 0)
		branch_out(growth, link);
	return finish(growth);
}

/*
 * Other roots come first, since they give shallow trees. After that a switch that was left out goes first in the next
 * attempt, so that the branches in its way must find other places.
 */
bool escape_seek(struct lane_draft *draft, uint32_t *root, uint8_t *tree)
{
	const struct graph *graph = draft->graph;
	g_autofree uint32_t *members = g_new(uint32_t, graph->size);
	g_autofree uint64_t *urgency = g_new(uint64_t, graph->link_count + 1);
	g_autofree uint8_t *latest = g_memdup2(tree, graph->size);
	struct growth growth = { .draft = draft, .preference = latest, .members = members };
	uint64_t affordable = SEEKING_EFFORT / ((uint64_t)graph->link_count * graph->link_count + 1), last_gain = 0;
	uint64_t roots = MIN(graph->size, affordable / 2);
	bool found = grow_in_breadth(&growth, *root);
	uint32_t reached = 0;

	for (uint64_t attempt = 0;; attempt++) {
		if (growth.count >= reached)
			memcpy(latest, draft->tree, graph->size);
		if (growth.count > reached) {
			reached = growth.count;
			last_gain = attempt;
			*root = draft->root;
			memcpy(tree, draft->tree, graph->size);
		}
		if (found || attempt >= MIN(affordable, MAX(last_gain, roots) + PATIENCE))
			return found;
		growth.preference = attempt < roots ? NULL : latest;
		if (attempt >= roots)
			found = grow_variant(&growth, *root, blob_mix(1, attempt), urgency);
		else if (!graph->switches[attempt].stage)
			found = grow_in_breadth(&growth, (uint32_t)attempt);
	}
}

void escape_column(const struct lane_draft *draft, uint32_t row, uint8_t *column)
{
	const struct graph *graph = draft->graph;

	memcpy(column, draft->tree, graph->size);
	column[row] = NO_WAY;
	while (row != draft->root) {
		const struct link *up = &graph->links[column_link(graph, draft->tree, row)];

		column[up->to] = way_of(graph, up->back);
		row = up->to;
	}
}
