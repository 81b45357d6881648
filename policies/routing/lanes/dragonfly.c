/*
 * Minimal routes: within the group, across one global cable, and within the next. The hop after a global cable is on
 * a lane of its own. Switches know that from the port that a packet came in by, so one SL will do.
 */
#include "policies/routing/lanes/groups.h"
#include "policies/routing/lanes/lanes.h"

enum kind { KIND_EDGE, KIND_LOCAL, KIND_GLOBAL };

/* A search outwards from one switch, which takes no global cable while a local one is left. */
struct sweep {
	uint32_t *queue;
	uint32_t *distance; /* global cables in the high half, hops in the low */
	uint32_t *branch;   /* by which link of that switch, counted from the one that the destination favours */
	uint32_t *equals;   /* the ways found that are as good */
};

enum { GLOBAL_HOP = 1 << 16, LEAST_VLS = 2 };

static uint32_t branch_of(const struct scheme *scheme, uint32_t link, uint32_t destination)
{
	const struct sweep *sweep = scheme->context;
	uint32_t row = scheme->graph->links[link].from;
	const struct vertex *home = &scheme->graph->switches[row];

	return sweep->distance[row] ? sweep->branch[row]
				    : (link - home->first_link + destination) % (home->end_link - home->first_link);
}

/*
 * Paths to one destination converge on one last link, since a destination's flows share its own link anyway, and then
 * meet fewer others. Among ways that are still equal, a hash of the destination picks one.
 */
static void reach(const struct scheme *scheme, uint32_t link, uint32_t destination, uint8_t *column, uint32_t *tail)
{
	const struct sweep *sweep = scheme->context;
	const struct link *cable = &scheme->graph->links[link];
	uint32_t distance = sweep->distance[cable->from] + 1 + (scheme->kind[link] == KIND_GLOBAL ? GLOBAL_HOP : 0);
	uint32_t branch = branch_of(scheme, link, destination), far = cable->to;

	if (sweep->distance[far] == NONE)
		sweep->queue[(*tail)++] = far;
	if (distance < sweep->distance[far] || (distance == sweep->distance[far] && branch < sweep->branch[far])) {
		sweep->distance[far] = distance;
		sweep->branch[far] = branch;
		sweep->equals[far] = 0;
	}
	if (distance == sweep->distance[far] && branch == sweep->branch[far] &&
	    blob_mix(blob_mix(1, destination), link) % ++sweep->equals[far] == 0)
		column[far] = way_of(scheme->graph, cable->back);
}

static void preference(const struct scheme *scheme, uint32_t home, uint32_t destination, uint8_t *column)
{
	const struct graph *graph = scheme->graph;
	const struct sweep *sweep = scheme->context;
	uint32_t tail = 1, local = 0, global = 0;

	memset(sweep->distance, 0xff, graph->size * sizeof *sweep->distance);
	sweep->distance[sweep->queue[0] = home] = 0;
	while (global < tail) {
		for (; local < tail; local++)
			graph_each_link(link, graph, sweep->queue[local])
				if (scheme->kind[link] == KIND_LOCAL)
					reach(scheme, link, destination, column, &tail);
		for (; global < local; global++)
			graph_each_link(link, graph, sweep->queue[global])
				if (scheme->kind[link] == KIND_GLOBAL)
					reach(scheme, link, destination, column, &tail);
	}
}

/* The groups of last time, unless there is more to go by now. Where none can be told, a new switch is alone. */
static const uint32_t *choose_groups(const struct routing_job *job, const struct record *past)
{
	const struct graph *graph = job->graph;
	uint32_t *known = arena_array(job->arena, uint32_t, graph->size), unused = 0;
	struct groups groups;
	bool news = !past || lanes_healed(job, past);

	for (uint32_t i = 0; past && i < past->count; i++)
		unused = MAX(unused, past->switches[i].position + 1);
	for (uint32_t row = 0; row < graph->size; row++) {
		known[row] = past && past->of[row] ? past->of[row]->position : unused + row;
		news |= known[row] == unused + row && graph_routes(graph, row);
	}
	return news && groups_find(job->arena, graph, &groups) ? groups.of : known;
}

/* A third lane, if granted, sets the first hop apart: that makes room for short cuts, and for ways round failures. */
static void map_lanes(const struct routing_job *job, struct scheme *scheme)
{
	scheme->vl_count = MIN(job->request->max_vls, 3);
	scheme->lane = arena_alloc(job->arena, PORT_KINDS, sizeof *scheme->lane);
	for (enum kind out = KIND_LOCAL; out <= KIND_GLOBAL; out++) {
		scheme->lane[KIND_GLOBAL][out][0] = 1;
		scheme->lane[KIND_LOCAL][out][0] = scheme->vl_count > 2 ? 2 : 0;
	}
}

static bool route(struct routing_job *job, GError **error G_GNUC_UNUSED)
{
	const struct graph *graph = job->graph;
	const struct record *past = record_recall(job);
	struct sweep sweep = { arena_array(job->arena, uint32_t, graph->size),
			       arena_array(job->arena, uint32_t, graph->size),
			       arena_array(job->arena, uint32_t, graph->size),
			       arena_array(job->arena, uint32_t, graph->size) };
	struct scheme scheme = {
		.graph = graph,
		.sl_count = 1,
		.kind = arena_array(job->arena, uint8_t, graph->link_count + 1),
		.preference = preference,
		.context = &sweep,
		.position = choose_groups(job, past),
	};

	for (uint32_t link = 0; link < graph->link_count; link++)
		scheme.kind[link] = scheme.position[graph->links[link].from] == scheme.position[graph->links[link].to]
					    ? KIND_LOCAL
					    : KIND_GLOBAL;
	map_lanes(job, &scheme);
	lanes_route(job, &scheme, past);
	return true;
}

static bool is_dragonfly(const struct routing_job *job, const char **why)
{
	struct groups groups;

	if (job->request->scope->spec->routing.engine == ENGINE_DRAGONFLY)
		*why = "the cabling is no dragonfly: it has no groups of like size with cables between most pairs";
	if (!groups_find(job->arena, job->graph, &groups))
		return false;
	const char *name = arena_printf(job->arena, "a dragonfly%s of %u groups", groups.plus ? "+" : "", groups.count);

	*why = arena_printf(job->arena, "the cabling is %s", name);
	return lanes_check_budget(job, name, 1, LEAST_VLS, why);
}

const struct routing_engine dragonfly_engine = { ENGINE_DRAGONFLY, true, is_dragonfly, route, LEAST_VLS };
