#include "policies/routing/graph.h"

#include "policies/routing/stages.h"

/* Lists the ports by which routes may leave a switch, each as the far row and then the port number. Returns how many.
 */
static unsigned list_exits(const struct graph *graph, const struct scope *scope, const struct wiring *wiring,
			   uint32_t first_port, int32_t *exits)
{
	const struct vertex *vertex = &graph->switches[wiring->jacks[first_port].row];
	unsigned count = 0;

	for (unsigned number = 1, last = vertex->port_count; vertex->stage != NONE && number <= last; number++) {
		const struct jack *far = stages_far_end(scope, wiring, first_port + number);

		if (far && (scope->identity->use[first_port + number] != USE_DRAINED ||
			    graph->switches[far->row].stage != vertex->stage))
			exits[count++] = (int32_t)(far->row * PORT_NUMBERS + number);
	}
	return count;
}

static void add_links_of(struct graph *graph, const struct routing_request *request, const struct wiring *wiring,
			 uint32_t row)
{
	uint32_t first_port = fabric_node(request->scope->fabric, request->installed->switches[row])->first_port;
	int32_t exits[PORT_NUMBERS];
	const unsigned count = list_exits(graph, request->scope, wiring, first_port, exits);

	memset(graph->link_at[row], 0xff, sizeof graph->link_at[row]);
	for (unsigned i = 0; i < count; i++) {
		uint32_t link = graph->link_count, number = (uint32_t)exits[i] % PORT_NUMBERS;
		struct jack far = wiring->jacks[wiring->peer[first_port + number]];

		/* For so few, counting the lesser ones with vector instructions beats any sort. */
		for (unsigned other = 0; other < count; other++)
			link += exits[other] < exits[i];
		graph->links[link] = (struct link){ .from = row,
						    .to = far.row,
						    .mbps = wiring->mbps[first_port + number],
						    .port = (uint8_t)number,
						    .far_port = far.number };
		graph->link_at[row][number] = link;
	}
	graph->switches[row].first_link = graph->link_count;
	graph->switches[row].end_link = graph->link_count += count;
}

static void add_links(struct arena *arena, struct graph *graph, const struct routing_request *request,
		      const struct wiring *wiring)
{
	size_t most = 0;

	for (uint32_t row = 0; row < graph->size; row++)
		most += graph->switches[row].port_count;
	graph->links = arena_adopt(arena, g_new(struct link, most + 1), g_free);
	graph->link_at = arena_adopt(arena, g_malloc_n(graph->size + 1, sizeof *graph->link_at), g_free);
	for (uint32_t row = 0; row < graph->size; row++)
		add_links_of(graph, request, wiring, row);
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

/* By port: it is one of a storage or service host. Most fabrics have few, so this reads few nodes. */
static bool *find_storage(const struct scope *scope)
{
	bool *storage = g_new0(bool, scope->fabric->ports.count + 1);

	for (uint32_t node = 0; node < scope->fabric->nodes.count; node++)
		if (scope->identity->role[node] == ROLE_STORAGE || scope->identity->role[node] == ROLE_SERVICE)
			fabric_each_port(port, fabric_node(scope->fabric, node))
				storage[port] = true;
	return storage;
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

static void add_destinations_of(struct graph *graph, const struct routing_request *request, const struct wiring *wiring,
				const struct idmap *absentees, const bool *storage, uint32_t row)
{
	const struct scope *scope = request->scope;
	const struct node *node = fabric_node(scope->fabric, request->installed->switches[row]);

	for (unsigned number = 0; number <= node->port_count; number++) {
		if (graph->link_at[row][number] != NONE)
			continue;
		struct destination first = { .row = row, .endport = NONE, .port = (uint8_t)number };
		uint32_t port = node->first_port + number, endport = number ? wiring->peer[port] : port, absentee;
		bool usable = endport != NONE && scope->identity->use[port] <= USE_DRAINED;

		if (!number || (usable && wiring->jacks[endport].row == NO_ROW)) {
			first.endport = endport;
			first.lid = request->lids->base[endport];
			first.lmc = request->lids->lmc[endport];
			if (!number || switch_faces_aggregation(scope->fabric, node, number))
				first.kind = DESTINATION_SWITCH;
			else
				first.kind = storage[endport] ? DESTINATION_STORAGE : DESTINATION_COMPUTE;
		} else if (!usable && (absentee = idmap_get(absentees, port)) != NONE) {
			first.lid = request->memory->lids.items[absentee].lid;
			first.lmc = request->memory->lids.items[absentee].lmc;
		}
		if (first.lid)
			add_lids(graph, request->installed, first);
	}
}

static void add_destinations(struct arena *arena, struct graph *graph, const struct routing_request *request,
			     const struct wiring *wiring)
{
	uint32_t stride = request->installed->stride;
	g_autofree bool *storage = find_storage(request->scope);
	struct idmap absentees = { 0 };

	graph->destinations = arena_array(arena, struct destination, stride);
	graph->destination_of = memset(arena_array(arena, uint32_t, stride), 0xff, stride * sizeof(uint32_t));
	find_absentees(request, &absentees);
	for (uint32_t row = 0; row < graph->size; row++) {
		graph->switches[row].first_destination = graph->destination_count;
		if (graph_routes(graph, row))
			add_destinations_of(graph, request, wiring, &absentees, storage, row);
		graph->switches[row].end_destination = graph->destination_count;
	}
	idmap_clear(&absentees);
}

struct graph *graph_build(struct arena *arena, const struct routing_request *request, struct findings *findings)
{
	struct graph *graph = arena_array(arena, struct graph, 1);
	g_autoptr(wiring_t) own = request->wiring ? NULL : wiring_read(request->scope->fabric, request->installed);
	const struct wiring *wiring = own ? own : request->wiring;
	const uint32_t *stages = stages_assign(arena, request, wiring, findings);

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
	add_links(arena, graph, request, wiring);
	add_destinations(arena, graph, request, wiring);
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
