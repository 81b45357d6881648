/* Each packet goes its old way as far as the first entry that differs. Only from there on does its load move. */
#include "policies/routing/recount.h"

struct recount {
	struct traffic *traffic;
	const struct graph *graph;
	const struct routes *routes;
	const struct routing_memo *memo;
	bool *counted;     /* by LID: it is of the class */
	uint32_t *earlier; /* by the memo's links: the load that stays on them */
	int64_t effort;    /* in entries that may still be read */
};

static bool is_counted(const struct traffic *traffic, const struct graph *graph, unsigned lid)
{
	return graph->destination_of[lid] != NONE &&
	       traffic_includes(traffic, &graph->destinations[graph->destination_of[lid]]);
}

static bool list_lids(struct recount *recount)
{
	for (unsigned lid = 0; lid < recount->routes->stride; lid++) {
		recount->counted[lid] = is_counted(recount->traffic, recount->graph, lid);
		if (recount->counted[lid] != is_counted(recount->traffic, recount->memo->graph, lid))
			return false;
	}
	return true;
}

/* The same link in another graph, or NONE. */
static uint32_t counterpart(const struct link *link, const struct graph *other)
{
	uint32_t there = other->link_at[link->from][link->port];

	return there != NONE && other->links[there].to == link->to ? there : NONE;
}

/* Whether every entry that names a link which only one graph has is among those that differ. */
static bool lone_link_is_covered(struct recount *recount, const struct link *link)
{
	const uint8_t *now = routes_table(recount->routes, link->from);
	const uint8_t *before = routes_table(recount->memo->routes, link->from);

	for (unsigned lid = 0; lid < recount->routes->stride; lid++)
		if (now[lid] == link->port && before[lid] == link->port && recount->counted[lid])
			return false;
	return (recount->effort -= recount->routes->stride / 8) >= 0;
}

/* False if the path is a loop, which a false history can vouch for. */
static bool add_along(const struct graph *graph, const struct routes *routes, uint32_t *load, uint32_t row,
		      unsigned lid, uint32_t hosts)
{
	for (unsigned hops = 0; hops <= PATHS_MAX_HOPS; hops++) {
		uint32_t link = graph->link_at[row][routes_table(routes, row)[lid]];

		if (link == NONE)
			return true;
		load[link] += hosts;
		row = graph->links[link].to;
	}
	return false;
}

static bool move_flow(struct recount *recount, uint32_t row, unsigned lid)
{
	recount->traffic->entries_read = 0;
	uint32_t hosts = traffic_flow_at(recount->traffic, row, lid, recount->memo->routes, UINT32_MAX);

	recount->effort -= (int64_t)recount->traffic->entries_read;
	if (!hosts || recount->effort < 0)
		return recount->effort >= 0;
	return add_along(recount->memo->graph, recount->memo->routes, recount->earlier, row, lid, -hosts) &&
	       add_along(recount->graph, recount->routes, recount->traffic->load, row, lid, hosts);
}

static bool move_flows(struct recount *recount)
{
	const struct routes *now = recount->routes, *before = recount->memo->routes;

	memset(recount->traffic->load, 0, recount->graph->link_count * sizeof *recount->traffic->load);
	for (uint32_t row = 0; row < now->switch_count; row++)
		table_each_difference(lid, routes_table(now, row), routes_table(before, row), now->stride)
			if (recount->counted[lid] && !move_flow(recount, row, lid))
				return false;
	return true;
}

/* Whether a switch has the same links in both graphs, which then come in the same order. */
static bool keeps_links(const struct graph *now, const struct graph *before, uint32_t row)
{
	const struct link *was = before->links + before->switches[row].first_link;

	if (now->switches[row].end_link - now->switches[row].first_link !=
	    before->switches[row].end_link - before->switches[row].first_link)
		return false;
	graph_each_link(link, now, row) {
		if (now->links[link].to != was->to || now->links[link].port != was->port)
			return false;
		was++;
	}
	return true;
}

static bool carry_over_at(struct recount *recount, uint32_t row)
{
	const struct graph *now = recount->graph, *before = recount->memo->graph;
	uint32_t was = before->switches[row].first_link;

	if (keeps_links(now, before, row)) {
		graph_each_link(link, now, row)
			recount->traffic->load[link] += recount->earlier[was++];
		return true;
	}
	graph_each_link(link, now, row) {
		if ((was = counterpart(&now->links[link], before)) != NONE)
			recount->traffic->load[link] += recount->earlier[was];
		else if (!lone_link_is_covered(recount, &now->links[link]))
			return false;
	}
	graph_each_link(link, before, row)
		if (counterpart(&before->links[link], now) == NONE &&
		    !lone_link_is_covered(recount, &before->links[link]))
			return false;
	return true;
}

static bool carry_over(struct recount *recount)
{
	for (uint32_t row = 0; row < recount->graph->size; row++)
		if (!carry_over_at(recount, row))
			return false;
	return true;
}

bool recount_traffic(struct traffic *traffic)
{
	const struct draft *draft = traffic->draft;
	const struct routing_memo *memo = draft->job->earlier;
	const uint32_t *load = memo ? memo->tally.load[traffic_class_index(traffic->class)] : NULL;
	uint32_t size = draft->graph->size;

	if (!load || memo->graph->size != size || memo->routes->stride != draft->stride ||
	    memcmp(memo->tally.senders, traffic->senders, size * sizeof *traffic->senders) != 0)
		return false;
	g_autoptr(arena_t) arena = arena_new();
	struct recount recount = {
		.traffic = traffic,
		.graph = draft->graph,
		.routes = draft->routes,
		.memo = memo,
		.counted = arena_array(arena, bool, draft->stride),
		.earlier = arena_copy(arena, load, memo->graph->link_count * sizeof *load),
		.effort = 100000 + (int64_t)size * draft->stride / 4,
	};

	return list_lids(&recount) && move_flows(&recount) && carry_over(&recount);
}
