#include "policies/routing/lanes/shunts.h"

#include "schema/base/bitset.h"

enum { ATTEMPTS = 32 };
enum { UNCHANGED = 0 }; /* in place of a lane: a shunt never leads onto lane 0 */

/* The lanes for the packets that cross a new branch. */
struct lane_choice {
	unsigned leaving; /* from the new switch's own hosts */
	unsigned onwards; /* the same packets, after the next switch */
	unsigned arriving;
};

struct shunter {
	struct weave *weave;
	struct scheme *scheme;
	const struct held_routes *routes;
	uint64_t (*taken)[PORT_NUMBERS / 64]; /* by link: the ports by which held paths go on from it */
	bool displacing;                      /* shunts may lie on those turns too */
	shunt_vec added;
};

static int by_guid(const void *guid, const void *vertex)
{
	return COMPARE(*(const uint64_t *)guid, ((const struct vertex *)vertex)->guid);
}

/* In scheme->shunt_lanes. NULL if the graph has no such turn. */
static uint8_t *place_of(struct arena *arena, struct scheme *scheme, const struct shunt *shunt)
{
	const struct graph *graph = scheme->graph;
	const struct vertex *vertex = bsearch(&shunt->guid, graph->switches, graph->size, sizeof *vertex, by_guid);

	if (!vertex || MAX(shunt->in, shunt->out) > vertex->port_count)
		return NULL;
	size_t row = (size_t)(vertex - graph->switches), ports = vertex->port_count + 1U;

	if (!scheme->shunt_lanes)
		scheme->shunt_lanes = arena_array(arena, uint8_t *, graph->size);
	if (!scheme->shunt_lanes[row])
		scheme->shunt_lanes[row] = arena_alloc(arena, ports, ports);
	return &scheme->shunt_lanes[row][shunt->in * ports + shunt->out];
}

void shunts_add(struct arena *arena, struct scheme *scheme, const struct shunt *more, size_t count)
{
	struct shunts *shunts = &scheme->shunts;
	struct shunt *list = arena_array(arena, struct shunt, shunts->count + count + 1);

	for (uint32_t i = 0; i < shunts->count; i++)
		list[i] = shunts->list[i];
	shunts->list = list;
	for (size_t i = 0; i < count; i++) {
		if (more[i].lane >= scheme->vl_count)
			continue;
		uint8_t *place = place_of(arena, scheme, &more[i]);

		list[shunts->count++] = more[i];
		if (place)
			*place = more[i].lane;
	}
}

bool shunts_lie_on(const struct scheme *scheme, const uint8_t *column, uint32_t row)
{
	const struct link *links = scheme->graph->links;
	uint32_t in = column_link(scheme->graph, column, row), out;

	for (unsigned hops = 0; in != NONE && hops < MAX_HOPS; hops++, in = out) {
		out = column_link(scheme->graph, column, links[in].to);
		if (out != NONE && scheme_shunt(scheme, links[in].to, links[in].far_port, links[out].port))
			return true;
	}
	return false;
}

static bool is_on_sl_0(const struct shunter *shunter, uint32_t row, uint32_t destination)
{
	return shunter->routes->sls[(size_t)destination * shunter->weave->graph->size + row] & 1;
}

static void note_taken_turns(struct shunter *shunter)
{
	const struct graph *graph = shunter->weave->graph;

	for (uint32_t to = 0; to < graph->destination_count; to++)
		for (uint32_t row = 0; row < graph->size; row++) {
			const uint8_t *column = shunter->routes->columns[to];
			uint32_t in = is_on_sl_0(shunter, row, to) ? column_link(graph, column, row) : NONE, out;

			for (unsigned hops = 0; in != NONE && hops < MAX_HOPS; hops++, in = out) {
				out = column_link(graph, column, graph->links[in].to);
				if (out != NONE)
					bitset_add(shunter->taken[in], graph->links[out].port);
			}
		}
}

/* `in` is NONE for a switch's own hosts. A turn that has a shunt keeps it. */
static void add_shunt(struct shunter *shunter, uint32_t in, uint32_t out, unsigned lane)
{
	const struct graph *graph = shunter->weave->graph;
	const struct link *link = &graph->links[out];

	if (lane == UNCHANGED || (in != NONE && !shunter->displacing && bitset_has(shunter->taken[in], link->port)))
		return;
	const struct shunt shunt = { graph->switches[link->from].guid, in == NONE ? 0 : graph->links[in].far_port,
				     link->port, (uint8_t)lane };
	uint8_t *place = place_of(shunter->weave->arena, shunter->scheme, &shunt);

	if (*place == UNCHANGED) {
		*place = shunt.lane;
		vec_push(&shunter->added, shunt);
	}
}

/* The paths that stay on SL 0 and begin with this link, whose first lane is another now. */
static bool hold_first_hops(const struct shunter *shunter, uint32_t link)
{
	const struct graph *graph = shunter->weave->graph;
	uint32_t row = graph->links[link].from;

	for (uint32_t to = 0; to < graph->destination_count; to++) {
		const uint8_t *column = shunter->routes->columns[to];

		if (is_on_sl_0(shunter, row, to) && column_link(graph, column, row) == link &&
		    (shunter->routes->twin == NO_SL || !shunts_lie_on(shunter->scheme, column, row)) &&
		    !layers_hold_path(shunter->weave, column, row, 0))
			return false;
	}
	return true;
}

static void undo(struct shunter *shunter, size_t mark, size_t added)
{
	dependencies_undo(shunter->weave->dependencies, mark);
	while (shunter->added.count > added)
		*place_of(shunter->weave->arena, shunter->scheme, &shunter->added.items[--shunter->added.count]) =
			UNCHANGED;
}

static bool try_branch(struct shunter *shunter, uint32_t link, struct lane_choice lanes)
{
	struct weave *weave = shunter->weave;
	const struct graph *graph = weave->graph;
	size_t mark = dependencies_mark(weave->dependencies), added = shunter->added.count;
	uint32_t back = graph->links[link].back;

	add_shunt(shunter, NONE, back, lanes.leaving);
	graph_each_link(other, graph, graph->links[link].from)
		if (tree_has_branch(graph, weave->tree, other)) {
			add_shunt(shunter, back, other, lanes.onwards);
			add_shunt(shunter, graph->links[other].back, link, lanes.arriving);
		}
	if ((lanes.leaving == UNCHANGED || hold_first_hops(shunter, back)) && escape_branch(weave, link))
		return true;
	undo(shunter, mark, added);
	return false;
}

/* Adds every switch that can join with these lanes. Returns whether there was one. */
static bool add_switches(struct shunter *shunter, struct lane_choice lanes)
{
	const struct graph *graph = shunter->weave->graph;
	bool any = false;

	dependencies_forgive(shunter->weave->dependencies);
	for (uint32_t link = 0; link < graph->link_count; link++)
		if (escape_has(shunter->weave, graph->links[link].from) &&
		    !escape_has(shunter->weave, graph->links[link].to))
			any |= try_branch(shunter, link, lanes);
	return any;
}

/* The least change first. Behind a leaf, a switch needs a lane earlier than its early one, and a later late one. */
static bool add_any_switch(struct shunter *shunter, bool displacing)
{
	unsigned count = shunter->scheme->vl_count;

	shunter->displacing = displacing;
	for (unsigned depth = 0; depth < count; depth++)
		for (unsigned early = 0; early <= depth; early++)
			for (unsigned late = 0; late <= depth; late++)
				for (unsigned onwards = 0; MAX(early, late) == depth && onwards <= early; onwards++)
					if (add_switches(shunter,
							 (struct lane_choice){ early, onwards,
									       late ? count - late : UNCHANGED }))
						return true;
	return false;
}

static bool grow(struct shunter *shunter, uint32_t root, const uint8_t *wish)
{
	size_t mark = dependencies_mark(shunter->weave->dependencies);

	dependencies_forgive(shunter->weave->dependencies);
	escape_begin(shunter->weave, root, wish);
	while (!escape_is_whole(shunter->weave))
		if (!add_any_switch(shunter, false) &&
		    (shunter->routes->twin == NO_SL || !add_any_switch(shunter, true))) {
			undo(shunter, mark, 0);
			return false;
		}
	return true;
}

/* A switch that was left out is the next root. */
static bool grow_from_some_root(struct shunter *shunter, uint32_t *root, const uint8_t *wish)
{
	const struct graph *graph = shunter->weave->graph;

	for (unsigned attempt = 0; attempt < ATTEMPTS; attempt++) {
		if (grow(shunter, *root, wish))
			return true;
		for (uint32_t row = 0, strays = 0; row < graph->size; row++)
			if (graph_routes(graph, row) && !escape_has(shunter->weave, row) &&
			    !graph->switches[row].stage && blob_mix(attempt, row) % ++strays == 0)
				*root = row;
	}
	return false;
}

bool shunts_finish_tree(struct weave *weave, struct scheme *scheme, const struct held_routes *routes, uint32_t *root,
			uint8_t *tree)
{
	const struct graph *graph = weave->graph;
	g_autofree void *taken = g_malloc0_n(graph->link_count + 1, PORT_NUMBERS / 8);
	struct shunter shunter = { .weave = weave, .scheme = scheme, .routes = routes, .taken = taken };

	note_taken_turns(&shunter);
	uint32_t tried = *root;
	bool found = grow_from_some_root(&shunter, &tried, tree);

	if (found) {
		*root = tried;
		memcpy(tree, weave->tree, graph->size);
		shunts_add(weave->arena, scheme, shunter.added.items, shunter.added.count);
	}
	vec_free(&shunter.added);
	return found;
}
