#include "policies/routing/trunks.h"

/* Trunks that are left over when each link has its share are spread out, if there are this many links to each. */
enum { CROWDING = 8 };

struct feeder {
	uint32_t link;
	uint16_t from;
	uint8_t port;
};

/* One switch's part in the routes of one LID. */
struct junction {
	uint8_t *table;
	uint32_t chosen; /* a link, or NONE; with its port and far end */
	uint32_t flow;
	uint16_t senders, to;
	uint8_t port;
	uint8_t level; /* of the trunk, at which it joined; 0 on the trunk itself */
};

struct planter {
	struct traffic *traffic;
	struct draft *draft;
	const struct graph *graph;
	const uint32_t *plane;     /* by row */
	uint32_t *trunks_across;   /* by row */
	double *trunks_due;        /* by row: its fair share of all that are to be planted, less those that are */
	uint32_t *trunks_in_plane; /* by plane */
	const uint32_t *senders;
	bool knows_all; /* else more hosts may arrive, and no trunk can be called left over */

	/* For the switch whose hosts are being routed: by row, the allowed links that enter it. */
	struct feeder *feeders;
	uint32_t *first_feeder, *end_feeder;
	uint8_t *label;        /* by row, towards that switch */
	unsigned farthest;     /* the hops from any sender */
	bool *stale;           /* by row: its feeders were listed under other labels */
	uint32_t sender_count; /* the other switches that have senders */
	bool *fed;             /* some sender's packets can enter it */

	/* For one LID. */
	struct junction *junctions;     /* by row */
	uint32_t *joined, joined_count; /* rows with feeders, each after the one that it forwards to */
	uint32_t *tips, tip_count;      /* the other rows that have joined, which are most */
	uint32_t senders_joined;
};

static void doubt_neighbours(struct planter *planter, uint32_t row)
{
	graph_each_link(link, planter->graph, row)
		planter->stale[planter->graph->links[link].to] = true;
}

/* Switches that follow each other by name are mostly cabled alike, so few labels differ. */
static void read_labels(struct planter *planter, uint32_t to)
{
	uint32_t size = planter->graph->size;
	unsigned farthest = 0;

	for (uint32_t row = 0; row < size; row++) {
		uint8_t label = paths_labels(&planter->draft->paths, row)[to];

		if (planter->senders[row])
			farthest = MAX(farthest, label / 2U);
		if (label == planter->label[row])
			continue;
		planter->label[row] = label;
		planter->stale[row] = true;
		doubt_neighbours(planter, row);
	}
	if (farthest != planter->farthest)
		memset(planter->stale, true, size);
	planter->farthest = farthest;
}

/* Lists the allowed links into a switch that some sender's packets can take. Those further out must be known. */
static void list_feeders(struct planter *planter, uint32_t row)
{
	const struct graph *graph = planter->graph;
	const struct draft *draft = planter->draft;
	const uint8_t *label = planter->label;
	uint32_t first = graph->switches[row].first_link, end = first;

	for (uint32_t link = first; label[row] / 2 < planter->farthest && link < graph->switches[row].end_link;
	     link++) {
		const struct link *out = &graph->links[link];
		bool up = !draft->unordered && !draft->paths.up[link];

		if (paths_step_allowed(label[out->to], label[row], up) &&
		    (planter->senders[out->to] || planter->fed[out->to]))
			planter->feeders[end++] = (struct feeder){ out->back, (uint16_t)out->to, out->far_port };
	}
	planter->first_feeder[row] = first;
	planter->end_feeder[row] = end;
	planter->stale[row] = false;
	if (planter->fed[row] != (end > first))
		doubt_neighbours(planter, row);
	planter->fed[row] = end > first;
}

static void find_feeders(struct planter *planter, uint32_t to)
{
	read_labels(planter, to);
	for (unsigned hops = planter->farthest + 1; hops--;)
		for (uint32_t row = 0; row < planter->graph->size; row++)
			if (planter->stale[row] && planter->label[row] / 2 == hops)
				list_feeders(planter, row);
	planter->sender_count = (uint32_t)planter->traffic->sources.count - (planter->senders[to] > 0);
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

/* Whether a trunk that grows along this link rises to a higher tier. */
static bool climbs(const struct planter *planter, uint32_t link)
{
	const uint8_t *tier = planter->draft->tiers->tier;

	return tier[planter->graph->links[link].from] > tier[planter->graph->links[link].to];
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

/*
 * The next link of the trunk, into `row`, or NONE at the top. Sets *crowded if the link already has a trunk, and this
 * would be one of only a few to get another.
 */
static uint32_t extend_trunk(const struct planter *planter, uint32_t row, const struct destination *destination,
			     const uint32_t *siblings, bool *crowded)
{
	uint32_t ties[PORT_NUMBERS], after = NONE, best = NONE;
	unsigned choices = 0, tie_count = 0;
	double least = 0;

	for (uint32_t i = planter->first_feeder[row]; i < planter->end_feeder[row]; i++) {
		uint32_t link = planter->feeders[i].link;

		if (!planter->fed[planter->feeders[i].from])
			continue;
		double load = burden(planter, link, planter->traffic->sender_total, destination) +
			      1e12 * sibling_crossings(planter, siblings, link, destination);

		choices++;
		if (!tie_count || load < least) {
			least = load;
			tie_count = 0;
		}
		if (load <= least)
			ties[tie_count++] = link;
	}
	if (siblings && destination->offset && siblings[destination->offset - 1] != NONE)
		after = planter->plane[planter->graph->links[siblings[destination->offset - 1]].from];
	/* A leaf that will use all these links anyway takes them in the order that every other leaf does. */
	bool by_use = row != destination->row || planter->trunks_due[row] < tie_count;

	for (unsigned i = 0; i < tie_count; i++)
		if (best == NONE || goes_before(planter, ties[i], best, by_use, after))
			best = ties[i];
	if (best != NONE && climbs(planter, best))
		*crowded |= planter->traffic->load[best] >= planter->traffic->sender_total / 2 &&
			    MAX(planter->trunks_due[row], 1) * CROWDING <= choices;
	return best;
}

static void choose(struct junction *junction, uint32_t link, uint8_t port, uint32_t to)
{
	junction->chosen = link;
	junction->port = port;
	junction->to = (uint16_t)to;
}

static inline void prefetch_feeders(const struct planter *planter, uint32_t row)
{
	for (uint32_t i = planter->first_feeder[row]; i < planter->end_feeder[row]; i += 64 / sizeof(struct feeder))
		__builtin_prefetch(&planter->feeders[i]);
}

/* Joins to a switch of the trunk every switch that can reach it and has not joined further up. */
static void flood(struct planter *planter, uint32_t top, unsigned level, const struct destination *destination)
{
	struct junction *junctions = planter->junctions;
	const bool *fed = planter->fed;
	uint32_t *joined = planter->joined, *tips = planter->tips;
	uint32_t count = planter->joined_count, tip_count = planter->tip_count, senders = 0;

	for (uint32_t head = count, row = top;; row = joined[head++]) {
		const struct feeder *end = planter->feeders + planter->end_feeder[row];

		for (const struct feeder *next = planter->feeders + planter->first_feeder[row]; next < end; next++) {
			const struct feeder feeder = *next;
			struct junction *from = &junctions[feeder.from];

			if (from->chosen == NONE) {
				if (fed[feeder.from])
					prefetch_feeders(planter, joined[count++] = feeder.from);
				else
					tips[tip_count++] = feeder.from;
				senders += from->senders > 0;
				from->level = (uint8_t)level;
			} else if (from->level != level || burden(planter, feeder.link, 1, destination) >=
								   burden(planter, from->chosen, 1, destination)) {
				continue;
			}
			choose(from, feeder.link, feeder.port, row);
		}
		if (head == count)
			break;
	}
	planter->joined_count = count;
	planter->tip_count = tip_count;
	planter->senders_joined += senders;
}

/* Passes a switch's flow on, and makes its entry if it has any. */
static inline void commit(struct junction *junctions, uint32_t *load, uint32_t row, unsigned lid)
{
	const struct junction here = junctions[row];
	uint32_t flow = here.flow + here.senders;

	junctions[row].flow = 0;
	junctions[row].chosen = NONE;
	if (flow) {
		load[here.chosen] += flow;
		junctions[here.to].flow += flow;
		here.table[lid] = here.port;
	}
}

/* Those that joined by one switch follow each other, so their flow is summed before it is passed on. */
static void commit_tips(const struct planter *planter, unsigned lid)
{
	struct junction *junctions = planter->junctions;
	uint32_t *load = planter->traffic->load, to = 0, flow = 0;

	for (const uint32_t *tip = planter->tips, *end = tip + planter->tip_count; tip < end; tip++) {
		const struct junction here = junctions[*tip];

		junctions[*tip].chosen = NONE;
		if (here.to != to) {
			junctions[to].flow += flow;
			to = here.to;
			flow = 0;
		}
		flow += here.senders;
		load[here.chosen] += here.senders;
		here.table[lid] = here.port;
	}
	junctions[to].flow += flow;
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

/* Fills trunk[1] up to trunk[height] with links. Returns 0 for a LID that is better spread over all of them. */
static unsigned choose_trunk(struct planter *planter, const struct destination *destination, uint32_t *trunk)
{
	uint32_t siblings[1 << 7], row = destination->row;
	unsigned height = 0;

	find_sibling_trunks(planter, destination, siblings);
	for (;;) {
		bool crowded = false;
		uint32_t link = extend_trunk(planter, row, destination, height ? NULL : siblings, &crowded);

		planter->trunks_due[row]--;
		if (link == NONE)
			return height;
		if (crowded && planter->knows_all)
			break;
		trunk[++height] = link;
		row = planter->graph->links[link].from;
		planter->trunks_across[row]++;
		planter->trunks_in_plane[planter->plane[row]] += height == 1;
	}
	/* Those links count as taken, or the next LID would come the same way. */
	while (height)
		planter->traffic->load[trunk[height--]] += planter->traffic->sender_total;
	return 0;
}

static void plant(struct planter *planter, const struct destination *destination)
{
	const struct link *links = planter->graph->links;
	struct junction *junctions = planter->junctions;
	const uint32_t *joined = planter->joined;
	uint32_t *load = planter->traffic->load, lid = destination->lid;
	uint32_t trunk[PATHS_MAX_HOPS + 1], starts[PATHS_MAX_HOPS + 1];
	unsigned height = choose_trunk(planter, destination, trunk);

	planter->joined_count = planter->tip_count = planter->senders_joined = 0;
	for (unsigned level = height; level; level--) {
		uint32_t row = links[trunk[level]].from;

		choose(&junctions[row], trunk[level], links[trunk[level]].port, links[trunk[level]].to);
		junctions[row].level = 0;
		planter->senders_joined += planter->senders[row] > 0;
	}
	/* Those who could join only at the last switch have no use for the trunk, and take their links in turn. */
	for (unsigned level = height; level; level--) {
		starts[level] = planter->joined_count;
		if (planter->senders_joined < planter->sender_count)
			flood(planter, links[trunk[level]].from, level, destination);
	}
	starts[0] = planter->joined_count;
	commit_tips(planter, lid);
	for (unsigned level = height; level; level--) {
		for (uint32_t i = starts[level - 1]; i > starts[level]; i--)
			commit(junctions, load, joined[i - 1], lid);
		commit(junctions, load, links[trunk[level]].from, lid);
	}
	junctions[destination->row].flow = 0;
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
		.trunks_due = arena_array(arena, double, graph->size),
		.trunks_in_plane = arena_array(arena, uint32_t, graph->size),
		.senders = traffic->senders,
		.feeders = arena_array(arena, struct feeder, graph->link_count + 1),
		.first_feeder = arena_array(arena, uint32_t, graph->size),
		.end_feeder = arena_array(arena, uint32_t, graph->size),
		.fed = arena_array(arena, bool, graph->size),
		.label = arena_array(arena, uint8_t, graph->size),
		.stale = arena_array(arena, bool, graph->size),
		.junctions = arena_array(arena, struct junction, graph->size),
		.tips = arena_array(arena, uint32_t, graph->size),
		.joined = arena_array(arena, uint32_t, graph->size),
	};

	for (uint32_t row = 0; row < graph->size; row++)
		planter.junctions[row] = (struct junction){ .table = routes_edit(traffic->draft->routes, row),
							    .chosen = NONE,
							    .senders = (uint16_t)traffic->senders[row] };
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

		planter.trunks_due[row] = batch.count;
		if (batch.count)
			vec_push(&batches, batch);
	}
	planter.knows_all = !lids;
	tiers_share_upwards(planter.graph, planter.draft->tiers, planter.trunks_due);
	vec_sort(&batches, by_host_name);
	vec_each(batch, &batches) {
		find_feeders(&planter, batch->row);
		graph_each_destination(destination, planter.graph, batch->row)
			if (is_wanted(&planter, destination, lids))
				plant(&planter, destination);
	}
	vec_free(&batches);
}
