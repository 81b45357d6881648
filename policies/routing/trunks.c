#include "policies/routing/trunks.h"

struct planter {
	struct traffic *traffic;
	struct draft *draft;
	const struct graph *graph;
	const uint32_t *plane;     /* by row */
	uint32_t *trunks_across;   /* by row */
	uint32_t *trunks_in_plane; /* by plane */
	const uint32_t *senders;

	/* For the switch whose hosts are being routed: by row, the allowed links that enter it. */
	uint32_t *feeders, *first_feeder, *end_feeder;
	uint32_t sender_count; /* the other switches that have senders */
	bool *fed;             /* some sender's packets can enter it */

	/* For one LID. */
	uint32_t *chosen; /* by row: a link, or NONE */
	uint32_t *flow;
	uint32_t *joined, joined_count; /* rows, each after the one that it forwards to */
	bool *settled;
	uint32_t senders_joined;
};

static void find_feeders(struct planter *planter, uint32_t to)
{
	const struct graph *graph = planter->graph;
	uint32_t *queue = planter->joined, length = 1, count = 0;
	g_autofree uint8_t *label = g_malloc(graph->size);
	g_autofree bool *queued = g_new0(bool, graph->size);

	for (uint32_t row = 0; row < graph->size; row++)
		label[row] = paths_labels(&planter->draft->paths, row)[to];
	queue[0] = to;
	for (uint32_t head = 0; head < length; head++) {
		uint32_t row = queue[head];

		planter->first_feeder[row] = count;
		graph_each_link(link, graph, row) {
			const struct link *out = &graph->links[link];

			if (label[out->to] <= label[row] ||
			    !paths_step_allowed(label[out->to], label[row], planter->draft->paths.up[out->back]))
				continue;
			planter->feeders[count++] = out->back;
			if (!queued[out->to])
				queue[length++] = out->to;
			queued[out->to] = true;
		}
		planter->end_feeder[row] = count;
	}
	planter->sender_count = 0;
	/* From the far end, drop the links that no sender's packets can take. */
	while (length--) {
		uint32_t row = queue[length], kept = planter->first_feeder[row];

		for (uint32_t i = kept; i < planter->end_feeder[row]; i++) {
			uint32_t from = graph->links[planter->feeders[i]].from;

			if (planter->senders[from] || planter->fed[from])
				planter->feeders[kept++] = planter->feeders[i];
		}
		planter->sender_count += length && planter->senders[row];
		planter->end_feeder[row] = kept;
		planter->fed[row] = kept > planter->first_feeder[row];
	}
}

/* How busy a link would be with more traffic. A link that a sibling LID takes is the last resort. */
static double burden(const struct planter *planter, uint32_t link, uint32_t more, const struct destination *destination)
{
	double load = ((double)planter->traffic->load[link] + more) * planter->traffic->cost[link];

	return destination->lmc ? load + 1e12 * draft_overlap(planter->draft, link, destination) : load;
}

/* Between equally loaded links: the emptier switch if that matters, else an order that is the same in each pod. */
static bool goes_before(const struct planter *planter, uint32_t a, uint32_t b, bool by_use, uint32_t after)
{
	uint32_t x = planter->graph->links[a].from, y = planter->graph->links[b].from;
	const uint32_t *plane = planter->plane;

	if (by_use && planter->trunks_across[x] != planter->trunks_across[y])
		return planter->trunks_across[x] < planter->trunks_across[y];
	if (by_use && planter->trunks_in_plane[plane[x]] != planter->trunks_in_plane[plane[y]])
		return planter->trunks_in_plane[plane[x]] < planter->trunks_in_plane[plane[y]];
	/* Wrapping round, so that it starts behind the plane `after`. */
	return plane[x] - after - 1 < plane[y] - after - 1;
}

/* Of a link into `row`: how far the switch that it comes from is already used by the port's other LIDs. */
static unsigned sibling_crossings(const struct planter *planter, const uint32_t *siblings, uint32_t link,
				  const struct destination *destination)
{
	unsigned crossings = 0;

	for (unsigned i = 0; siblings && i < destination->offset; i++)
		if (siblings[i] != NONE)
			crossings += (siblings[i] == link) +
				     (planter->graph->links[siblings[i]].from == planter->graph->links[link].from);
	return crossings;
}

/* The next link of the trunk, into `row`, or NONE at the top. `pending` LIDs still need a link into this switch. */
static uint32_t extend_trunk(const struct planter *planter, uint32_t row, const struct destination *destination,
			     const uint32_t *siblings, unsigned pending)
{
	uint32_t ties[PORT_NUMBERS], after = NONE, best = NONE;
	unsigned tie_count = 0;
	double least = 0;

	for (uint32_t i = planter->first_feeder[row]; i < planter->end_feeder[row]; i++) {
		uint32_t link = planter->feeders[i];

		if (!planter->fed[planter->graph->links[link].from])
			continue;
		double load = burden(planter, link, planter->traffic->sender_total, destination) +
			      1e12 * sibling_crossings(planter, siblings, link, destination);

		if (!tie_count || load < least) {
			least = load;
			tie_count = 0;
		}
		if (load <= least)
			ties[tie_count++] = link;
	}
	if (siblings && destination->offset && siblings[destination->offset - 1] != NONE)
		after = planter->plane[planter->graph->links[siblings[destination->offset - 1]].from];
	for (unsigned i = 0; i < tie_count; i++)
		if (best == NONE || goes_before(planter, ties[i], best, pending < tie_count, after))
			best = ties[i];
	return best;
}

/* Joins to a switch of the trunk every switch that can reach it and has not joined further up. */
static void flood(struct planter *planter, uint32_t top, const struct destination *destination)
{
	for (uint32_t head = planter->joined_count, row = top;; row = planter->joined[head++]) {
		planter->settled[row] = true;
		for (uint32_t i = planter->first_feeder[row]; i < planter->end_feeder[row]; i++) {
			uint32_t link = planter->feeders[i], from = planter->graph->links[link].from;
			uint32_t *chosen = &planter->chosen[from];

			if (*chosen == NONE) {
				planter->joined[planter->joined_count++] = from;
				planter->senders_joined += planter->senders[from] > 0;
			} else if (planter->settled[from] ||
				   burden(planter, link, 1, destination) >= burden(planter, *chosen, 1, destination)) {
				continue;
			}
			*chosen = link;
		}
		if (head == planter->joined_count)
			return;
	}
}

/* Passes a switch's flow on, and makes its entry if it has any. */
static void commit(struct planter *planter, uint32_t row, unsigned lid)
{
	const struct link *link = &planter->graph->links[planter->chosen[row]];
	uint32_t flow = planter->flow[row] + planter->senders[row];

	if (flow) {
		draft_table(planter->draft, row)[lid] = link->port;
		planter->traffic->load[planter->chosen[row]] += flow;
		planter->flow[link->to] += flow;
	}
	planter->flow[row] = 0;
	planter->chosen[row] = NONE;
	planter->settled[row] = false;
}

/* For each earlier LID of the port: the link into its switch that most senders' packets for it take. */
static void find_sibling_trunks(const struct planter *planter, const struct destination *destination,
				uint32_t *siblings)
{
	const struct graph *graph = planter->graph;

	for (unsigned i = 0; i < destination->offset; i++) {
		const struct destination *sibling = destination - destination->offset + i;
		uint32_t most = 0;

		siblings[i] = NONE;
		if (sibling < graph->destinations || sibling->row != destination->row)
			continue;
		traffic_trace(planter->traffic, sibling);
		graph_each_link(out, graph, destination->row) {
			uint32_t from = graph->links[out].to, link = graph->links[out].back;

			if (planter->traffic->flow[from] > most &&
			    draft_link(planter->draft, from, sibling->lid) == link) {
				most = planter->traffic->flow[from];
				siblings[i] = link;
			}
		}
	}
}

static void plant(struct planter *planter, const struct destination *destination, unsigned pending)
{
	uint32_t trunk[PATHS_MAX_HOPS + 1] = { destination->row }, starts[PATHS_MAX_HOPS + 1], siblings[1 << 7];
	unsigned height = 0;

	planter->senders_joined = 0;
	find_sibling_trunks(planter, destination, siblings);
	for (uint32_t link; (link = extend_trunk(planter, trunk[height], destination, height ? NULL : siblings,
						 height ? 1 : pending)) != NONE;) {
		uint32_t row = trunk[++height] = planter->graph->links[link].from;

		planter->chosen[row] = link;
		planter->settled[row] = true;
		planter->senders_joined += planter->senders[row] > 0;
		planter->trunks_across[row]++;
		planter->trunks_in_plane[planter->plane[row]] += height == 1;
	}
	planter->joined_count = 0;
	/* Those who could join only at the last switch have no use for the trunk, and take their links in turn. */
	for (unsigned level = height; level; level--) {
		starts[level] = planter->joined_count;
		if (planter->senders_joined < planter->sender_count)
			flood(planter, trunk[level], destination);
	}
	starts[0] = planter->joined_count;
	for (unsigned level = height; level; level--) {
		for (uint32_t i = starts[level - 1]; i > starts[level]; i--)
			commit(planter, planter->joined[i - 1], destination->lid);
		commit(planter, trunk[level], destination->lid);
	}
	planter->flow[destination->row] = 0;
}

static bool is_wanted(const struct planter *planter, const struct destination *destination, const uint8_t *lids)
{
	return traffic_includes(planter->traffic, destination) && (!lids || lids[destination->lid] == LID_ARRIVED);
}

struct batch {
	const char *name; /* the first of its hosts' */
	uint32_t row, count;
};

/* Jobs number their ranks in the order of host names, and so do we. */
static int by_host_name(const void *a, const void *b)
{
	const struct batch *x = a, *y = b;
	int order = strverscmp(x->name, y->name);

	return order ? order : COMPARE(x->row, y->row);
}

static struct batch batch_at(const struct planter *planter, uint32_t row, const uint8_t *lids)
{
	const struct scope *scope = planter->draft->job->request->scope;
	struct batch batch = { "~", row, 0 };

	graph_each_destination(destination, planter->graph, row) {
		if (!is_wanted(planter, destination, lids))
			continue;
		batch.count++;
		if (destination->endport == NONE)
			continue;
		const char *name = scope->identity->name[fabric_port(scope->fabric, destination->endport)->node];

		if (strverscmp(name, batch.name) < 0)
			batch.name = name;
	}
	return batch;
}

static struct planter planter_new(struct arena *arena, struct traffic *traffic)
{
	const struct graph *graph = traffic->draft->graph;
	const struct tiers *tiers = traffic->draft->tiers;
	struct planter planter = {
		.traffic = traffic,
		.draft = traffic->draft,
		.graph = graph,
		.plane = tiers_planes(arena, graph, tiers),
		.trunks_across = arena_array(arena, uint32_t, graph->size),
		.trunks_in_plane = arena_array(arena, uint32_t, graph->size),
		.senders = traffic->senders,
		.feeders = arena_array(arena, uint32_t, graph->link_count + 1),
		.first_feeder = arena_array(arena, uint32_t, graph->size),
		.end_feeder = arena_array(arena, uint32_t, graph->size),
		.fed = arena_array(arena, bool, graph->size),
		.chosen = arena_array(arena, uint32_t, graph->size),
		.flow = arena_array(arena, uint32_t, graph->size),
		.joined = arena_array(arena, uint32_t, graph->size),
		.settled = arena_array(arena, bool, graph->size),
	};

	memset(planter.chosen, 0xff, graph->size * sizeof *planter.chosen);
	/* Around hosts that are already routed, the load stands in for the trunks. */
	for (uint32_t link = 0; link < graph->link_count; link++)
		planter.trunks_across[graph->links[link].from] += traffic->load[link];
	for (uint32_t row = 0; row < graph->size; row++)
		planter.trunks_across[row] /= MAX(traffic->sender_total, 1);
	return planter;
}

void trunks_plant(struct traffic *traffic, const uint8_t *lids)
{
	g_autoptr(arena_t) arena = arena_new();
	struct planter planter = planter_new(arena, traffic);
	VEC(struct batch) batches = { 0 };

	for (uint32_t row = 0; row < planter.graph->size; row++) {
		struct batch batch = batch_at(&planter, row, lids);

		if (batch.count)
			vec_push(&batches, batch);
	}
	vec_sort(&batches, by_host_name);
	vec_each(batch, &batches) {
		find_feeders(&planter, batch->row);
		graph_each_destination(destination, planter.graph, batch->row)
			if (is_wanted(&planter, destination, lids))
				plant(&planter, destination, batch->count--);
	}
	vec_free(&batches);
}
