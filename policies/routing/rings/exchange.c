#include "policies/routing/rings/exchange.h"

#include "policies/routing/rings/descent.h"
#include "policies/routing/rings/pairs.h"

enum { FORWARD_EFFORT = 1500, BACKWARD_EFFORT = 40 }; /* for each flow */

/* Part of `peers`. */
struct span {
	uint32_t first, count;
};

/* One destination. */
struct host {
	const struct destination *like; /* whose routes it is to have */
	const struct destination *kept; /* the same, without the moves that are on trial */
	uint32_t flows[2];              /* that end here, forwards and backwards; or NONE */
	struct span peers;              /* those that it can exchange with, and itself */
	struct span rail;               /* of those, the same adapter of each server */
};

struct exchanger {
	struct mover mover;
	struct flows *flows;
	const struct graph *graph;
	unsigned depth; /* the hops from the destinations to where their trunks meet */
	struct host *hosts;
	uint32_t *peers;
	VEC(uint32_t) on_trial; /* hosts, perhaps more than once */
};

/* A path's links that this round or an earlier one decides: those within `depth` of an end. Returns how many. */
static unsigned outer_links(struct exchanger *exchanger, uint32_t index, const struct destination *like,
			    uint32_t *links)
{
	const struct flow *flow = &exchanger->flows->items[index];
	unsigned count = MIN(flow->hops, 2 * exchanger->depth + 2);

	flows_follow(exchanger->flows->draft, flow, like, links);
	for (unsigned i = count / 2; count < flow->hops && i < count; i++)
		links[i] = links[i + flow->hops - count];
	exchanger->mover.effort -= flow->hops;
	return count;
}

static void place_flow(struct exchanger *exchanger, uint32_t flow, const struct destination *like)
{
	uint32_t links[PATHS_MAX_HOPS];

	contention_place(exchanger->mover.contention, flow, links, outer_links(exchanger, flow, like, links));
}

static void place_flows_to(struct exchanger *exchanger, const struct host *host)
{
	for (unsigned half = 0; half < 2; half++)
		if (host->flows[half] != NONE)
			place_flow(exchanger, host->flows[half], host->like);
}

static void swap(struct exchanger *exchanger, struct host *a, struct host *b)
{
	const struct destination *like = a->like;

	a->like = b->like;
	b->like = like;
	place_flows_to(exchanger, a);
	place_flows_to(exchanger, b);
}

/* The link that this round decides on the flow's way up. The other host's flow makes no room on it. */
static uint32_t link_up(struct exchanger *exchanger, const struct flow *flow, const struct destination *like)
{
	const struct draft *draft = exchanger->flows->draft;
	uint32_t link = flows_link(draft, flow->from->row, flow->to, like);

	for (unsigned hop = 0; hop < exchanger->depth; hop++)
		link = flows_link(draft, draft->graph->links[link].to, flow->to, like);
	exchanger->mover.effort -= exchanger->depth + 1;
	return link;
}

static bool is_on(const struct contention *contention, uint32_t flow, uint32_t link)
{
	channel_each_passage(passage, contention,
			     contention_channel(contention, flow, link)) if (contention->passages[passage].flow ==
									     flow) return true;
	return false;
}

/* Takes the first exchange that lowers the excess, or else the best. */
static bool move(struct mover *mover, uint32_t index, uint32_t link)
{
	struct exchanger *exchanger = (struct exchanger *)mover;
	struct contention *contention = mover->contention;
	const struct flow *flow = &exchanger->flows->items[index];
	struct host *host = &exchanger->hosts[flow->to - exchanger->graph->destinations], *best = NULL;
	struct span peers = mover->is_retry ? host->peers : host->rail;
	uint32_t start = mover_draw(mover, peers.count), present = link_up(exchanger, flow, host->like);
	int64_t before = contention->excess, least = INT64_MAX;
	size_t crowded = contention->crowded.count;

	for (uint32_t i = 0; i < peers.count && least >= before; i++) {
		struct host *peer = &exchanger->hosts[exchanger->peers[peers.first + (start + i) % peers.count]];
		uint32_t up = link_up(exchanger, flow, peer->like);

		if (peer == host || up == link ||
		    before - 1 + (up == present ? 0 : contention_rise(contention, index, up)) >= least)
			continue;
		swap(exchanger, host, peer);
		if (contention->excess < least && !is_on(contention, index, link)) {
			least = contention->excess;
			best = peer;
		}
		if (least >= before) {
			swap(exchanger, host, peer);
			contention->crowded.count = crowded;
		}
	}
	if (!best)
		return false;
	if (least >= before)
		swap(exchanger, host, best);
	vec_push(&exchanger->on_trial, (uint32_t)(host - exchanger->hosts));
	vec_push(&exchanger->on_trial, (uint32_t)(best - exchanger->hosts));
	return true;
}

static void take_back(struct mover *mover)
{
	struct exchanger *exchanger = (struct exchanger *)mover;

	vec_each(index, &exchanger->on_trial) {
		exchanger->hosts[*index].like = exchanger->hosts[*index].kept;
		place_flows_to(exchanger, &exchanger->hosts[*index]);
	}
	exchanger->on_trial.count = 0;
}

/* All-to-all traffic that an exchange has crowded is left to the detours, which can move it sender by sender. */
static bool keep(struct mover *mover, bool must G_GNUC_UNUSED)
{
	struct exchanger *exchanger = (struct exchanger *)mover;

	vec_each(index, &exchanger->on_trial)
		exchanger->hosts[*index].kept = exchanger->hosts[*index].like;
	exchanger->on_trial.count = 0;
	return true;
}

/* A switch with hosts that is as far as any. */
static uint32_t farthest_sender(const struct draft *draft, uint32_t to)
{
	uint32_t farthest = to;

	for (uint32_t row = 0; row < draft->graph->size; row++)
		if (draft->graph->switches[row].places && graph_routes(draft->graph, row) &&
		    paths_hops(&draft->paths, row, to) > paths_hops(&draft->paths, farthest, to))
			farthest = row;
	return farthest;
}

/* The switch of its trunk that is `depth` hops before it. */
static uint32_t junction_of(const struct exchanger *exchanger, uint32_t sender, const struct destination *destination)
{
	const struct draft *draft = exchanger->flows->draft;
	uint32_t row = sender;

	while (paths_hops(&draft->paths, row, destination->row) > exchanger->depth)
		row = draft->graph->links[draft_link(draft, row, destination->lid)].to;
	return row;
}

struct peer {
	uint32_t group; /* peers have one junction, one kind and one LMC */
	uint32_t rail, host;
};

static int by_group_and_rail(const void *left, const void *right)
{
	const struct peer *a = left, *b = right;

	if (a->group != b->group)
		return COMPARE(a->group, b->group);
	return a->rail != b->rail ? COMPARE(a->rail, b->rail) : COMPARE(a->host, b->host);
}

static uint32_t rail_of(const struct scope *scope, const struct destination *host)
{
	if (host->endport == NONE)
		return 0;
	const char *name = scope->identity->name[fabric_port(scope->fabric, host->endport)->node];

	return g_str_hash(name + server_name_length(name));
}

/* The remembered range of a host that is away may have been cut short. */
static bool has_all_its_lids(const struct graph *graph, const struct destination *host)
{
	size_t last = (1U << host->lmc) - 1;

	return host->kind != DESTINATION_SWITCH && !host->offset &&
	       host + last < graph->destinations + graph->destination_count && host[last].offset == last &&
	       host[last].lid == host->lid + last;
}

static void find_peers(struct exchanger *exchanger)
{
	const struct graph *graph = exchanger->graph;
	const struct draft *draft = exchanger->flows->draft;
	VEC(struct peer) peers = { 0 };
	struct span group = { 0 }, rail = { 0 };

	for (uint32_t row = 0; row < graph->size; row++) {
		uint32_t sender = exchanger->depth && graph->switches[row].places ? farthest_sender(draft, row) : row;

		graph_each_destination(destination, graph, row)
			if (has_all_its_lids(graph, destination))
				vec_push(&peers, (struct peer){ junction_of(exchanger, sender, destination) << 16 |
									destination->kind << 8 | destination->lmc,
								rail_of(draft->job->request->scope, destination),
								(uint32_t)(destination - graph->destinations) });
	}
	vec_sort(&peers, by_group_and_rail);
	for (uint32_t i = 0; i < peers.count; i++) {
		const struct peer *peer = &peers.items[i];

		if (i == group.first + group.count)
			for (group = (struct span){ i, 1 };
			     i + group.count < peers.count && peer[group.count].group == peer->group;)
				group.count++;
		if (i == rail.first + rail.count)
			for (rail = (struct span){ i, 1 };
			     i + rail.count < group.first + group.count && peer[rail.count].rail == peer->rail;)
				rail.count++;
		exchanger->peers[i] = peer->host;
		exchanger->hosts[peer->host].peers = group;
		exchanger->hosts[peer->host].rail = rail;
	}
	vec_free(&peers);
}

/* A port's other LIDs go with its first, so they stay apart. */
static void write_exchanges(const struct exchanger *exchanger)
{
	struct draft *draft = exchanger->flows->draft;
	const struct graph *graph = exchanger->graph;
	g_autofree uint8_t *before = g_malloc(draft->stride);
	VEC(uint32_t) moved = { 0 };

	for (uint32_t i = 0; i < graph->destination_count; i++)
		if (exchanger->hosts[i].like != &graph->destinations[i])
			vec_push(&moved, i);
	for (uint32_t row = 0; moved.count && row < graph->size; row++) {
		uint8_t *table = graph_routes(graph, row) ? routes_edit(draft->routes, row) : NULL;

		if (table)
			memcpy(before, table, draft->stride);
		for (size_t i = 0; table && i < moved.count; i++) {
			const struct destination *to = &graph->destinations[moved.items[i]];
			const struct destination *like = exchanger->hosts[moved.items[i]].like;

			for (unsigned offset = 0; row != to->row && offset < 1U << to->lmc; offset++)
				if (like->row == to->row || draft_allows(draft, row, before[like->lid + offset], to))
					table[to->lid + offset] = before[like->lid + offset];
		}
	}
	vec_free(&moved);
}

static void descend(struct exchanger *exchanger, unsigned half, int64_t effort)
{
	struct flows *flows = exchanger->flows;

	for (uint32_t index = half * flows->count; index < (half + 1) * flows->count; index++) {
		struct flow *flow = &flows->items[index];
		struct host *host = &exchanger->hosts[flow->to - exchanger->graph->destinations];

		flow->may_move = flow->hops > 2 * exchanger->depth;
		if (flow->is_idle || !flow->hops)
			continue;
		host->flows[half] = index;
		place_flow(exchanger, index, host->like);
	}
	exchanger->mover.effort = effort * flows->count;
	descent_lower_limits(&exchanger->mover, half * flows->ring_count, (half + 1) * flows->ring_count);
}

static void exchange_at(struct flows *flows, unsigned depth)
{
	g_autoptr(arena_t) arena = arena_new();
	const struct graph *graph = flows->draft->graph;
	struct exchanger exchanger = { { contention_new(arena, flows), .move = move, .keep = keep,
					 .take_back = take_back },
				       flows,
				       graph,
				       depth,
				       arena_array(arena, struct host, graph->destination_count),
				       .peers = arena_array(arena, uint32_t, graph->destination_count) };

	for (uint32_t i = 0; i < graph->destination_count; i++)
		exchanger.hosts[i] =
			(struct host){ &graph->destinations[i], &graph->destinations[i], .flows = { NONE, NONE } };
	find_peers(&exchanger);
	descend(&exchanger, 0, FORWARD_EFFORT);
	/* Further in, each step costs more and gains less. */
	descend(&exchanger, 1, BACKWARD_EFFORT >> depth);
	write_exchanges(&exchanger);
	vec_free(&exchanger.on_trial);
}

uint32_t exchange_routes(struct draft *draft, const struct rings *rings)
{
	g_autoptr(arena_t) arena = arena_new();
	struct flows *flows = flows_new(arena, draft, rings);
	uint32_t peak = pair_load_peak(pair_load_new(arena, flows));
	unsigned hops = 0;

	for (uint32_t i = 0; i < flows->count; i++)
		hops = MAX(hops, flows->items[i].hops);
	for (unsigned depth = 0; 2 * depth < hops; depth++)
		exchange_at(flows, depth);
	draft->tally = NULL;
	return peak;
}
