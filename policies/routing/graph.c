#include "policies/routing/graph.h"

#include "policies/routing/stages.h"

static int by_far_switch(const void *a, const void *b)
{
	const struct link *x = a, *y = b;

	return x->to != y->to ? COMPARE(x->to, y->to) : COMPARE(x->port, y->port);
}

static void add_links_of(struct graph *graph, const struct routing_request *request, const struct switch_port *ports,
			 uint32_t row)
{
	const struct fabric *fabric = request->scope->fabric;
	const struct node *node = fabric_node(fabric, request->installed->switches[row]);
	const struct port *own = fabric_port(fabric, node->first_port);
	struct vertex *vertex = &graph->switches[row];

	switch_ports_prefetch(fabric, request->installed, row + 1);
	vertex->first_link = graph->link_count;
	fabric_each_port(port, node) {
		const struct switch_port *far = stages_far_end(request->scope, ports, port);

		if (!far || !graph_routes(graph, row) ||
		    (request->scope->identity->use[port] == USE_DRAINED &&
		     graph->switches[far->row].stage == vertex->stage))
			continue;
		graph->links[graph->link_count++] = (struct link){
			.from = row,
			.to = far->row,
			.far_port = (uint8_t)far->number,
			.mbps = MAX(link_rate_mbps(link_rate_decode(fabric_port(fabric, port)->info, own->info)), 1),
			.port = fabric_port(fabric, port)->number,
		};
	}
	vertex->end_link = graph->link_count;
	qsort(graph->links + vertex->first_link, vertex->end_link - vertex->first_link, sizeof *graph->links,
	      by_far_switch);
	memset(graph->link_at[row], 0xff, sizeof graph->link_at[row]);
	graph_each_link(link, graph, row)
		graph->link_at[row][graph->links[link].port] = link;
}

static void add_links(struct arena *arena, struct graph *graph, const struct routing_request *request,
		      const struct switch_port *ports)
{
	size_t most = 0;

	for (uint32_t row = 0; row < graph->size; row++)
		most += graph->switches[row].port_count;
	graph->links = arena_array(arena, struct link, most + 1);
	graph->link_at = arena_alloc(arena, graph->size + 1, sizeof *graph->link_at);
	for (uint32_t row = 0; row < graph->size; row++)
		add_links_of(graph, request, ports, row);
	for (struct link *link = graph->links; link < graph->links + graph->link_count; link++)
		link->back = graph->link_at[link->to][link->far_port];
}

static void add_lids(struct graph *graph, const struct routes *installed, struct destination first)
{
	struct vertex *vertex = &graph->switches[first.row];
	bool present = first.endport != NONE;

	for (unsigned offset = 0; offset < 1U << first.lmc && first.lid + offset <= installed->top; offset++) {
		struct destination *destination = &graph->destinations[graph->destination_count];

		if (graph->destination_of[first.lid + offset] != NONE)
			continue;
		*destination = first;
		destination->lid = (uint16_t)(first.lid + offset);
		destination->offset = (uint8_t)offset;
		graph->destination_of[destination->lid] = graph->destination_count++;
	}
	if (first.kind == DESTINATION_SWITCH)
		return;
	vertex->places++;
	vertex->hosts += present;
	graph->hosts += present;
}

static enum destination_kind kind_of(const struct scope *scope, const struct node *node, unsigned number,
				     uint32_t endport)
{
	enum role role = scope->identity->role[fabric_port(scope->fabric, endport)->node];

	if (!number || switch_faces_aggregation(scope->fabric, node, number))
		return DESTINATION_SWITCH;
	return role == ROLE_STORAGE || role == ROLE_SERVICE ? DESTINATION_STORAGE : DESTINATION_COMPUTE;
}

static bool lids_are_vacant(const struct routing_request *request, const struct remembered_lid *range)
{
	if (!range->lid || range->lmc > 7 || range->lid % (1U << range->lmc) || range->lid > request->installed->top)
		return false;
	for (unsigned offset = 0; offset < 1U << range->lmc; offset++)
		if (request->lids->owner[range->lid + offset] != NONE)
			return false;
	return true;
}

/* Maps each empty switch port to the remembered LIDs of the host that was last there. */
static void find_absentees(const struct routing_request *request, struct idmap *by_port)
{
	const struct fabric *fabric = request->scope->fabric;

	if (!request->memory)
		return;
	vec_each(range, &request->memory->lids) {
		if (!range->switch_port || !lids_are_vacant(request, range))
			continue;
		uint32_t node = fabric_find_node(fabric, range->switch_guid);

		if (node != NONE && range->switch_port <= fabric_node(fabric, node)->port_count)
			idmap_put(by_port, fabric_node(fabric, node)->first_port + range->switch_port,
				  (uint32_t)(range - request->memory->lids.items));
	}
}

static void add_destinations_of(struct graph *graph, const struct routing_request *request,
				const struct idmap *absentees, uint32_t row)
{
	const struct scope *scope = request->scope;
	const struct node *node = fabric_node(scope->fabric, request->installed->switches[row]);

	fabric_each_port(port, node) {
		if (graph->link_at[row][port - node->first_port] != NONE)
			continue;
		const struct port *here = fabric_port(scope->fabric, port);
		struct destination first = { .row = row, .endport = NONE, .port = here->number };
		uint32_t endport = here->number ? here->peer : port, absentee;

		fabric_prefetch_peer(scope->fabric, port);
		if (!here->number ||
		    (port_faces_endport(scope->fabric, port) && scope->identity->use[port] <= USE_DRAINED)) {
			first.endport = endport;
			first.lid = request->lids->base[endport];
			first.lmc = request->lids->lmc[endport];
			first.kind = kind_of(scope, node, here->number, endport);
		} else if ((endport == NONE || scope->identity->use[port] > USE_DRAINED) &&
			   (absentee = idmap_get(absentees, port)) != NONE) {
			first.lid = request->memory->lids.items[absentee].lid;
			first.lmc = request->memory->lids.items[absentee].lmc;
		}
		if (first.lid)
			add_lids(graph, request->installed, first);
	}
}

static void add_destinations(struct arena *arena, struct graph *graph, const struct routing_request *request)
{
	uint32_t stride = request->installed->stride;
	struct idmap absentees = { 0 };

	graph->destinations = arena_array(arena, struct destination, stride);
	graph->destination_of = memset(arena_array(arena, uint32_t, stride), 0xff, stride * sizeof(uint32_t));
	find_absentees(request, &absentees);
	for (uint32_t row = 0; row < graph->size; row++) {
		graph->switches[row].first_destination = graph->destination_count;
		if (graph_routes(graph, row))
			add_destinations_of(graph, request, &absentees, row);
		graph->switches[row].end_destination = graph->destination_count;
	}
	idmap_clear(&absentees);
}

struct graph *graph_build(struct arena *arena, const struct routing_request *request, struct findings *findings)
{
	struct graph *graph = arena_array(arena, struct graph, 1);
	g_autofree struct switch_port *ports = switch_ports_new(request->scope->fabric, request->installed);
	const uint32_t *stages = stages_assign(arena, request, ports, findings);

	graph->size = request->installed->switch_count;
	graph->switches = arena_array(arena, struct vertex, graph->size + 1);
	for (uint32_t row = 0; row < graph->size; row++) {
		uint32_t node = request->installed->switches[row];

		graph->switches[row] = (struct vertex){
			.guid = fabric_node(request->scope->fabric, node)->guid,
			.role = request->scope->identity->role[node],
			.stage = stages[row],
			.port_count = fabric_node(request->scope->fabric, node)->port_count,
		};
	}
	add_links(arena, graph, request, ports);
	add_destinations(arena, graph, request);
	return graph;
}

void graph_distances(const struct graph *graph, uint32_t from, uint32_t *distance)
{
	g_autofree uint32_t *queue = g_new(uint32_t, graph->size);

	memset(distance, 0xff, graph->size * sizeof *distance);
	distance[from] = 0;
	queue[0] = from;
	for (uint32_t head = 0, tail = 1; head < tail; head++)
		graph_each_link(link, graph, queue[head]) {
			uint32_t next = graph->links[link].to;

			if (distance[next] == NONE) {
				distance[next] = distance[queue[head]] + 1;
				queue[tail++] = next;
			}
		}
}
