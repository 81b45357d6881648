#include "controller/observe/explain/crossings.h"

#include "schema/base/bitset.h"

/* Routes to one LID that have come to the same switch, and so go on together. */
struct bundle {
	uint32_t node;
	uint32_t from; /* the source of one */
	uint64_t routes;
};

typedef VEC(struct bundle) bundles;

struct search {
	const struct fabric *fabric;
	struct crossings *crossings;
	bundles sources, here, next;
	uint32_t *slot;         /* by node: where it may be in the list being built */
	struct idmap dead_ends; /* by port */
};

bool port_passes_traffic(const struct fabric *fabric, uint32_t port)
{
	uint32_t peer = fabric_port(fabric, port)->peer;

	return peer != NONE && port_get(fabric, port, PI_STATE) == PORT_ACTIVE &&
	       port_get(fabric, peer, PI_STATE) == PORT_ACTIVE;
}

/* The switch's port 0 if it keeps the packet, or has no route. */
static uint32_t exit_port(const struct node *node, unsigned lid)
{
	unsigned number = node_forwards(node, lid);

	return node->first_port + (number <= node->port_count ? number : 0);
}

void route_follow(const struct fabric *fabric, uint32_t from, uint32_t to, struct route *route)
{
	unsigned lid = port_get(fabric, to, PI_LID);
	uint32_t out = from;

	for (route->hop_count = 0; route->hop_count < G_N_ELEMENTS(route->hops) && port_passes_traffic(fabric, out);) {
		uint32_t peer = fabric_port(fabric, out)->peer;

		route->hops[route->hop_count++] = out;
		if (!port_on_switch(fabric, peer))
			return;
		out = exit_port(port_node(fabric, peer), lid);
	}
}

static void join(struct search *search, bundles *list, struct bundle bundle)
{
	uint32_t slot = search->slot[bundle.node];

	if (slot < list->count && list->items[slot].node == bundle.node) {
		list->items[slot].routes += bundle.routes;
		return;
	}
	search->slot[bundle.node] = (uint32_t)list->count;
	vec_push(list, bundle);
}

static void end_at(struct search *search, struct dead_end end)
{
	uint32_t index = idmap_get(&search->dead_ends, end.port);

	if (index != NONE) {
		search->crossings->dead_ends.items[index].routes += end.routes;
		return;
	}
	idmap_put(&search->dead_ends, end.port, (uint32_t)search->crossings->dead_ends.count);
	vec_push(&search->crossings->dead_ends, end);
}

/* The switch at which an endport's packets start to be forwarded, or NONE. */
static uint32_t first_switch(const struct fabric *fabric, uint32_t endport)
{
	if (port_on_switch(fabric, endport))
		return fabric_port(fabric, endport)->node;
	uint32_t peer = fabric_port(fabric, endport)->peer;

	return port_passes_traffic(fabric, endport) && port_on_switch(fabric, peer) ? fabric_port(fabric, peer)->node
										    : NONE;
}

static void advance(struct search *search, struct bundle bundle, uint32_t to, unsigned lid, bool is_too_long)
{
	const struct fabric *fabric = search->fabric;
	const struct node *node = fabric_node(fabric, bundle.node);
	uint32_t out = is_too_long ? node->first_port : exit_port(node, lid);
	uint32_t peer = fabric_port(fabric, out)->peer;

	if (out == to)
		return;
	if (!port_passes_traffic(fabric, out) || (peer != to && !port_on_switch(fabric, peer))) {
		end_at(search, (struct dead_end){ out, bundle.from, to, bundle.routes });
		return;
	}
	search->crossings->routes[out] += bundle.routes;
	bundle.node = fabric_port(fabric, peer)->node;
	if (peer != to)
		join(search, &search->next, bundle);
}

static void follow_all(struct search *search, uint32_t to, unsigned lid)
{
	uint32_t own = first_switch(search->fabric, to);

	search->next.count = 0;
	vec_each(source, &search->sources)
		if (source->routes > (source->node == own))
			vec_push(&search->next,
				 (struct bundle){ source->node, source->from, source->routes - (source->node == own) });
	for (unsigned hops = 0; search->next.count; hops++) {
		bundles spare = search->here;

		search->here = search->next;
		search->next = spare;
		search->next.count = 0;
		vec_each(bundle, &search->here)
			advance(search, *bundle, to, lid, hops > SMP_MAX_HOPS);
	}
}

static unsigned lid_count(const struct fabric *fabric, uint32_t endport)
{
	return 1U << port_get(fabric, endport, PI_LMC);
}

static void add_link(struct crossings *crossings, const struct fabric *fabric, uint32_t port)
{
	uint32_t peer = fabric_port(fabric, port)->peer;

	if (peer == NONE || bitset_has(crossings->ports, port))
		return;
	vec_push(&crossings->links, MIN(port, peer));
	bitset_add(crossings->ports, port);
	bitset_add(crossings->ports, peer);
	bitset_add(crossings->ports, port_endport(fabric, port));
	bitset_add(crossings->ports, port_endport(fabric, peer));
}

const struct crossings *crossings_find(struct arena *arena, const struct fabric *fabric, const uint32_t *endports,
				       size_t count)
{
	struct crossings *crossings = arena_array(arena, struct crossings, 1);
	g_autofree uint32_t *slot = g_new0(uint32_t, fabric->nodes.count);
	struct search search = { fabric, crossings, .slot = slot };
	uint64_t lids = 0;

	crossings->routes = arena_array(arena, uint64_t, fabric->ports.count);
	crossings->ports = arena_array(arena, uint64_t, bitset_words(fabric->ports.count));
	for (const uint32_t *port = endports; port < endports + count; port++) {
		add_link(crossings, fabric, *port);
		if (first_switch(fabric, *port) != NONE)
			join(&search, &search.sources, (struct bundle){ first_switch(fabric, *port), *port, 1 });
		lids += lid_count(fabric, *port);
	}
	for (const uint32_t *port = endports; port < endports + count; port++) {
		crossings->route_count += lids - lid_count(fabric, *port);
		if (port_passes_traffic(fabric, *port))
			crossings->routes[*port] = lids - lid_count(fabric, *port);
		/* A port that is cut off at its own link says nothing about the switches' tables. */
		for (unsigned i = 0; first_switch(fabric, *port) != NONE && i < lid_count(fabric, *port); i++)
			follow_all(&search, *port, port_get(fabric, *port, PI_LID) + i);
	}
	for (uint32_t port = 0; port < fabric->ports.count; port++)
		if (crossings->routes[port])
			add_link(crossings, fabric, port);
	arena_adopt(arena, crossings->links.items, g_free);
	arena_adopt(arena, crossings->dead_ends.items, g_free);
	vec_free(&search.sources);
	vec_free(&search.here);
	vec_free(&search.next);
	idmap_clear(&search.dead_ends);
	return crossings;
}
