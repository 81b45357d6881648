#include "policies/routing/inherited/overrides.h"

#include "schema/base/bitset.h"

enum { ATTEMPTS = 32 };
enum { UNCHANGED = 0 }; /* in place of a lane: an override never leads onto lane 0 */

/* The lanes for the packets that cross a new branch. */
struct lane_choice {
	unsigned leaving; /* from the new switch's own hosts */
	unsigned onwards; /* the same packets, after the next switch */
	unsigned arriving;
};

struct tree_search {
	struct lane_draft *draft;
	struct scheme *scheme;
	const struct held_routes *routes;
	uint64_t (*taken)[PORT_NUMBERS / 64]; /* by link: the ports by which held paths go on from it */
	bool displacing;                      /* overrides may lie on those turns too */
	override_vec added;
};

static int by_guid(const void *guid, const void *vertex)
{
	return COMPARE(*(const uint64_t *)guid, ((const struct vertex *)vertex)->guid);
}

/* In scheme->override_lanes. NULL if the graph has no such turn. */
static uint8_t *place_of(struct arena *arena, struct scheme *scheme, const struct override *override)
{
	const struct graph *graph = scheme->graph;
	const struct vertex *vertex = bsearch(&override->guid, graph->switches, graph->size, sizeof *vertex, by_guid);

	if (!vertex || MAX(override->in, override->out) > vertex->port_count)
		return NULL;
	size_t row = (size_t)(vertex - graph->switches), ports = vertex->port_count + 1U;

	if (!scheme->override_lanes)
		scheme->override_lanes = arena_array(arena, uint8_t *, graph->size);
	if (!scheme->override_lanes[row])
		scheme->override_lanes[row] = arena_alloc(arena, ports, ports);
	return &scheme->override_lanes[row][override->in * ports + override->out];
}

void overrides_add(struct arena *arena, struct scheme *scheme, const struct override *more, size_t count)
{
	struct overrides *overrides = &scheme->overrides;
	struct override *list = arena_array(arena, struct override, overrides->count + count + 1);

	for (uint32_t i = 0; i < overrides->count; i++)
		list[i] = overrides->list[i];
	overrides->list = list;
	for (size_t i = 0; i < count; i++) {
		if (more[i].lane >= scheme->vl_count)
			continue;
		uint8_t *place = place_of(arena, scheme, &more[i]);

		list[overrides->count++] = more[i];
		if (place)
			*place = more[i].lane;
	}
}

bool overrides_lie_on(const struct scheme *scheme, const uint8_t *column, uint32_t row)
{
	const struct link *links = scheme->graph->links;
	uint32_t in = column_link(scheme->graph, column, row), out;

	for (unsigned hops = 0; in != NONE && hops < MAX_HOPS; hops++, in = out) {
		out = column_link(scheme->graph, column, links[in].to);
		if (out != NONE && scheme_override(scheme, links[in].to, links[in].far_port, links[out].port))
			return true;
	}
	return false;
}

static bool is_on_sl_0(const struct tree_search *search, uint32_t row, uint32_t destination)
{
	return search->routes->sls[(size_t)destination * search->draft->graph->size + row] & 1;
}

static void note_taken_turns(struct tree_search *search)
{
	const struct graph *graph = search->draft->graph;

	for (uint32_t to = 0; to < graph->destination_count; to++)
		for (uint32_t row = 0; row < graph->size; row++) {
			const uint8_t *column = search->routes->columns[to];
			uint32_t in = is_on_sl_0(search, row, to) ? column_link(graph, column, row) : NONE, out;

			for (unsigned hops = 0; in != NONE && hops < MAX_HOPS; hops++, in = out) {
				out = column_link(graph, column, graph->links[in].to);
				if (out != NONE)
					bitset_add(search->taken[in], graph->links[out].port);
			}
		}
}

/* `in` is NONE for a switch's own hosts. A turn that has an override keeps it. */
static void add_override(struct tree_search *search, uint32_t in, uint32_t out, unsigned lane)
{
	const struct graph *graph = search->draft->graph;
	const struct link *link = &graph->links[out];

	if (lane == UNCHANGED || (in != NONE && !search->displacing && bitset_has(search->taken[in], link->port)))
		return;
	const struct override override = { graph->switches[link->from].guid, in == NONE ? 0 : graph->links[in].far_port,
					   link->port, (uint8_t)lane };
	uint8_t *place = place_of(search->draft->arena, search->scheme, &override);

	if (*place == UNCHANGED) {
		*place = override.lane;
		vec_push(&search->added, override);
	}
}

/* The paths that stay on SL 0 and begin with this link, whose first lane is another now. */
static bool hold_first_hops(const struct tree_search *search, uint32_t link)
{
	const struct graph *graph = search->draft->graph;
	uint32_t row = graph->links[link].from;

	for (uint32_t to = 0; to < graph->destination_count; to++) {
		const uint8_t *column = search->routes->columns[to];

		if (is_on_sl_0(search, row, to) && column_link(graph, column, row) == link &&
		    (search->routes->twin == NO_SL || !overrides_lie_on(search->scheme, column, row)) &&
		    !layers_hold_path(search->draft, column, row, 0))
			return false;
	}
	return true;
}

static void undo(struct tree_search *search, size_t mark, size_t added)
{
	dependencies_undo(search->draft->dependencies, mark);
	while (search->added.count > added)
		*place_of(search->draft->arena, search->scheme, &search->added.items[--search->added.count]) =
			UNCHANGED;
}

static bool try_branch(struct tree_search *search, uint32_t link, struct lane_choice lanes)
{
	struct lane_draft *draft = search->draft;
	const struct graph *graph = draft->graph;
	size_t mark = dependencies_mark(draft->dependencies), added = search->added.count;
	uint32_t back = graph->links[link].back;

	add_override(search, NONE, back, lanes.leaving);
	graph_each_link(other, graph, graph->links[link].from)
		if (tree_has_branch(graph, draft->tree, other)) {
			add_override(search, back, other, lanes.onwards);
			add_override(search, graph->links[other].back, link, lanes.arriving);
		}
	if ((lanes.leaving == UNCHANGED || hold_first_hops(search, back)) && escape_branch(draft, link))
		return true;
	undo(search, mark, added);
	return false;
}

/* Adds every switch that can join with these lanes. Returns whether there was one. */
static bool add_switches(struct tree_search *search, struct lane_choice lanes)
{
	const struct graph *graph = search->draft->graph;
	bool any = false;

	dependencies_forgive(search->draft->dependencies);
	for (uint32_t link = 0; link < graph->link_count; link++)
		if (escape_has(search->draft, graph->links[link].from) &&
		    !escape_has(search->draft, graph->links[link].to))
			any |= try_branch(search, link, lanes);
	return any;
}

/* The least change first. Behind a leaf, a switch needs a lane earlier than its early one, and a later late one. */
static bool add_any_switch(struct tree_search *search, bool displacing)
{
	unsigned count = search->scheme->vl_count;

	search->displacing = displacing;
	for (unsigned depth = 0; depth < count; depth++)
		for (unsigned early = 0; early <= depth; early++)
			for (unsigned late = 0; late <= depth; late++)
				for (unsigned onwards = 0; MAX(early, late) == depth && onwards <= early; onwards++)
					if (add_switches(search,
							 (struct lane_choice){ early, onwards,
									       late ? count - late : UNCHANGED }))
						return true;
	return false;
}

static bool grow(struct tree_search *search, uint32_t root, const uint8_t *preference)
{
	size_t mark = dependencies_mark(search->draft->dependencies);

	dependencies_forgive(search->draft->dependencies);
	escape_begin(search->draft, root, preference);
	while (!escape_is_whole(search->draft))
		if (!add_any_switch(search, false) &&
		    (search->routes->twin == NO_SL || !add_any_switch(search, true))) {
			undo(search, mark, 0);
			return false;
		}
	return true;
}

/* A switch that was left out is the next root. */
static bool grow_from_some_root(struct tree_search *search, uint32_t *root, const uint8_t *preference)
{
	const struct graph *graph = search->draft->graph;

	for (unsigned attempt = 0; attempt < ATTEMPTS; attempt++) {
		if (grow(search, *root, preference))
			return true;
		for (uint32_t row = 0, strays = 0; row < graph->size; row++)
			if (graph_routes(graph, row) && !escape_has(search->draft, row) &&
			    !graph->switches[row].stage && blob_mix(attempt, row) % ++strays == 0)
				*root = row;
	}
	return false;
}

bool overrides_finish_tree(struct lane_draft *draft, struct scheme *scheme, const struct held_routes *routes,
			   uint32_t *root, uint8_t *tree)
{
	const struct graph *graph = draft->graph;
	g_autofree void *taken = g_malloc0_n(graph->link_count + 1, PORT_NUMBERS / 8);
	struct tree_search search = { .draft = draft, .scheme = scheme, .routes = routes, .taken = taken };

	note_taken_turns(&search);
	uint32_t tried = *root;
	bool found = grow_from_some_root(&search, &tried, tree);

	if (found) {
		*root = tried;
		memcpy(tree, draft->tree, graph->size);
		overrides_add(draft->arena, scheme, search.added.items, search.added.count);
	}
	vec_free(&search.added);
	return found;
}
