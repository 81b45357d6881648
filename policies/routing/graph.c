#include "policies/routing/graph.h"

#include "policies/routing/stages.h"

/* Lists the ports by which routes may leave a switch, and the rows that they lead to. Returns how many. */
static unsigned list_exits(const struct graph *graph, const struct scope *scope, uint32_t first_port, uint8_t *numbers,
			   uint16_t *far_rows)
{
	const struct wiring wiring = *graph->wiring;
	const struct vertex vertex = graph->switches[wiring.switch_ports[first_port].row];
	unsigned count = 0;

	for (unsigned number = 1; vertex.stage != NONE && number <= vertex.port_count; number++) {
		const struct switch_port *far = stages_far_end(scope, &wiring, first_port + number);

		if (far && (graph->use[first_port + number] != USE_DRAINED ||
			    graph->switches[far->row].stage != vertex.stage)) {
			far_rows[count] = far->row;
			numbers[count++] = (uint8_t)number;
		}
	}
	return count;
}

static void add_links_of(struct graph *graph, const struct routing_request *request, uint32_t row)
{
	const struct wiring wiring = *graph->wiring;
	const uint32_t first_port = fabric_node(request->scope->fabric, request->installed->switches[row])->first_port;
	uint8_t numbers[PORT_NUMBERS], parallels[PORT_NUMBERS] = { 0 };
	uint16_t far_rows[PORT_NUMBERS];
	const unsigned count = list_exits(graph, request->scope, first_port, numbers, far_rows);

	memset(graph->link_at[row], 0xff, sizeof graph->link_at[row]);
	for (unsigned i = 0; i < count; i++) {
		uint32_t port = first_port + numbers[i];
		uint16_t lesser = 0;

		/* For so few, counting with vector instructions beats any sort. */
		for (unsigned other = 0; other < count; other++)
			lesser = (uint16_t)(lesser + (far_rows[other] < far_rows[i]));
		uint32_t link = graph->link_count + lesser + parallels[lesser]++;

		graph->links[link] =
			(struct link){ .from = (uint16_t)row,
				       .to = far_rows[i],
				       .mbps = wiring.mbps[port],
				       .port = numbers[i],
				       .far_port = (uint8_t)wiring.switch_ports[wiring.peer[port]].number };
		graph->link_at[row][numbers[i]] = link;
	}
	graph->switches[row].first_link = graph->link_count;
	graph->switches[row].end_link = graph->link_count += count;
}

static void add_links(struct graph *graph, const struct routing_request *request)
{
	size_t most = 0;

	for (uint32_t row = 0; row < graph->size; row++)
		most += graph->switches[row].port_count;
	graph->links = arena_adopt(graph->arena, g_new(struct link, most + 1), g_free);
	graph->link_at = arena_adopt(graph->arena, g_malloc_n(graph->size + 1, sizeof *graph->link_at), g_free);
	for (uint32_t row = 0; row < graph->size; row++)
		add_links_of(graph, request, row);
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

static void add_destinations_of(struct graph *graph, const struct routing_request *request,
				const struct idmap *absentees, const bool *storage, uint32_t row)
{
	const struct scope *scope = request->scope;
	const struct node *node = fabric_node(scope->fabric, request->installed->switches[row]);
	const struct wiring wiring = *graph->wiring;

	for (unsigned number = 0; number <= node->port_count; number++) {
		uint32_t port = node->first_port + number, endport = number ? wiring.peer[port] : port, absentee;
		bool usable = !number || (endport != NONE && graph->use[port] <= USE_DRAINED);

		if (usable && number && wiring.switch_ports[endport].row != NO_ROW)
			continue;
		struct destination first = { .row = row, .endport = NONE, .port = (uint8_t)number };

		if (usable) {
			first.endport = endport;
			first.lid = request->lids->base[endport];
			first.lmc = request->lids->lmc[endport];
			if (!number || switch_faces_aggregation(scope->fabric, node, number))
				first.kind = DESTINATION_SWITCH;
			else
				first.kind = storage[endport] ? DESTINATION_STORAGE : DESTINATION_COMPUTE;
		} else if ((absentee = idmap_get(absentees, port)) != NONE) {
			first.lid = request->memory->lids.items[absentee].lid;
			first.lmc = request->memory->lids.items[absentee].lmc;
		}
		if (first.lid)
			add_lids(graph, request->installed, first);
	}
}

static void add_destinations(struct graph *graph, const struct routing_request *request)
{
	uint32_t stride = request->installed->stride;
	g_autofree bool *storage = find_storage(request->scope);
	struct idmap absentees = { 0 };

	graph->destinations = arena_array(graph->arena, struct destination, stride);
	graph->destination_of = memset(arena_array(graph->arena, uint32_t, stride), 0xff, stride * sizeof(uint32_t));
	find_absentees(request, &absentees);
	for (uint32_t row = 0; row < graph->size; row++) {
		graph->switches[row].first_destination = graph->destination_count;
		if (graph_routes(graph, row))
			add_destinations_of(graph, request, &absentees, storage, row);
		graph->switches[row].end_destination = graph->destination_count;
	}
	idmap_clear(&absentees);
}

static bool same_vertex(const struct vertex *a, const struct vertex *b)
{
	return a->guid == b->guid && a->role == b->role && a->stage == b->stage;
}

static bool same_destination(const struct destination *a, const struct destination *b)
{
	return a->row == b->row && a->endport == b->endport && a->lid == b->lid && a->port == b->port &&
	       a->kind == b->kind && a->lmc == b->lmc && a->offset == b->offset;
}

/* Needs no links yet. */
static bool same_graph(const struct graph *a, const struct graph *b)
{
	if (a->size != b->size || a->stride != b->stride || a->destination_count != b->destination_count ||
	    !wiring_same_cables(a->wiring, b->wiring) || memcmp(a->use, b->use, a->wiring->count) != 0)
		return false;
	for (uint32_t row = 0; row < a->size; row++)
		if (!same_vertex(&a->switches[row], &b->switches[row]))
			return false;
	for (uint32_t i = 0; i < a->destination_count; i++)
		if (!same_destination(&a->destinations[i], &b->destinations[i]))
			return false;
	return true;
}

static void add_switches(struct graph *graph, const struct routing_request *request, struct findings *findings)
{
	const uint32_t *stages = stages_assign(graph->arena, request, graph->wiring, findings);

	graph->switches = arena_array(graph->arena, struct vertex, graph->size + 1);
	for (uint32_t row = 0; row < graph->size; row++) {
		uint32_t node = request->installed->switches[row];

		graph->switches[row] = (struct vertex){
			.guid = fabric_node(request->scope->fabric, node)->guid,
			.role = request->scope->identity->role[node],
			.stage = stages[row],
			.port_count = fabric_node(request->scope->fabric, node)->port_count,
		};
	}
}

struct graph *graph_build(const struct routing_request *request, struct graph *earlier, struct findings *findings)
{
	g_autoptr(graph_t) graph = g_atomic_rc_box_new0(struct graph);
	struct wiring *wiring =
		request->wiring ? wiring_ref(request->wiring) : wiring_read(request->scope->fabric, request->installed);

	graph->arena = arena_new();
	graph->size = request->installed->switch_count;
	graph->stride = request->installed->stride;
	graph->wiring = arena_adopt(graph->arena, wiring, (GDestroyNotify)wiring_free);
	graph->use = arena_copy(graph->arena, request->scope->identity->use, wiring->count);
	add_switches(graph, request, findings);
	add_destinations(graph, request);
	if (earlier && same_graph(graph, earlier))
		return graph_ref(earlier);
	add_links(graph, request);
	return g_steal_pointer(&graph);
}

struct graph *graph_ref(const struct graph *graph)
{
	return g_atomic_rc_box_acquire((struct graph *)graph);
}

static void graph_clear(void *graph)
{
	arena_free(((struct graph *)graph)->arena);
}

void graph_unref(struct graph *graph)
{
	if (graph)
		g_atomic_rc_box_release_full(graph, graph_clear);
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
