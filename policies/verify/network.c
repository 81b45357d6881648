#include "policies/verify/network.h"

bool link_is_permitted(const struct scope *scope, uint32_t port)
{
	return link_carries(scope, port, VIEW_INTENDED);
}

/* A link carries packets if both its ends do. */
static bool end_carries(enum port_use use, bool active, enum network_view view)
{
	if (view == VIEW_INTENDED)
		return use < USE_ISOLATED;
	return active && !(view == VIEW_CHANGING && use == USE_ISOLATED);
}

static bool port_carries(const struct scope *scope, uint32_t port, enum network_view view)
{
	return end_carries(scope->identity->use[port],
			   view != VIEW_INTENDED && port_get(scope->fabric, port, PI_STATE) == PORT_ACTIVE, view);
}

bool link_carries(const struct scope *scope, uint32_t port, enum network_view view)
{
	uint32_t peer = fabric_port(scope->fabric, port)->peer;

	return peer != NONE && port_carries(scope, port, view) && port_carries(scope, peer, view);
}

/* The channel of a switch port, or of the switch port that another is cabled to. NONE if there is no such switch. */
static uint32_t channel_at(const struct network *network, uint32_t port)
{
	const struct fabric *fabric = network->scope->fabric;

	if (port != NONE && !port_on_switch(fabric, port))
		port = fabric_port(fabric, port)->peer;
	if (port == NONE || !port_on_switch(fabric, port))
		return NONE;
	const struct port *at = fabric_port(fabric, port);

	return network->routes->row[at->node] * network->width + at->number;
}

uint32_t network_exit(const struct network *network, uint32_t endport)
{
	uint32_t channel = channel_at(network, endport);

	return channel != NONE && network->sender[channel] ? channel : NONE;
}

static void join(struct network *network, uint32_t channel, const struct port *far)
{
	network->next[channel] = (uint16_t)network->routes->row[far->node];
	network->arrival[channel] = far->number;
}

void network_connect(struct network *network, uint32_t port)
{
	const struct fabric *fabric = network->scope->fabric;
	const struct port *near = fabric_port(fabric, port);

	join(network, channel_at(network, port), fabric_port(fabric, near->peer));
	join(network, channel_at(network, near->peer), near);
}

static void add_sender(struct network *network, uint32_t row, unsigned number, uint32_t endport)
{
	uint32_t channel = row * network->width + number;
	const struct fabric *fabric = network->scope->fabric;
	unsigned base = network->lids->base[endport], kind = SENDER_HOST;

	if (!base)
		return;
	if (!number || switch_faces_aggregation(fabric, network_switch(network, row), number))
		kind = endport == fabric->local_port ? SENDER_MANAGER : SENDER_SERVICE;
	network->sender[channel] = (uint8_t)kind;
	network->crowd[row][kind] += kind == SENDER_HOST ? CROWD_HOST : CROWD_SERVICE;
	for (unsigned lid = base; lid < base + (1U << network->lids->lmc[endport]); lid++)
		network->exit[lid] = channel;
}

struct spread {
	struct network *network;
	struct wiring wiring;
	enum network_view view;
	uint32_t *queue, tail;
};

/* Adds the links of a switch. If the manager reaches it, adds its senders too, and queues its neighbours. */
static void add_switch(struct spread *spread, uint32_t row)
{
	struct network *network = spread->network;
	const struct node *node = network_switch(network, row);
	const struct wiring wiring = spread->wiring;
	const enum network_view view = spread->view;
	const uint8_t *use = network->scope->identity->use;
	const uint32_t first = node->first_port, last = node->port_count;
	uint16_t *next = network->next + row * network->width;
	uint8_t *arrival = network->arrival + row * network->width;
	bool *reached = network->reached;

	if (reached[row])
		add_sender(network, row, 0, first);
	for (uint32_t number = 1; number <= last; number++) {
		uint32_t port = first + number, peer = wiring.peer[port];

		if (peer == NONE)
			continue;
		const struct switch_port far = wiring.switch_ports[peer];
		bool carries = end_carries(use[port], wiring.active[port], view);
		bool reaches = reached[row] && (view == VIEW_CHANGING || MAX(use[port], use[peer]) < USE_ISOLATED);

		if (far.row == NO_ROW) {
			if (reaches && carries && port_carries(network->scope, peer, view))
				add_sender(network, row, number, peer);
			continue;
		}
		if (carries && end_carries(use[peer], wiring.active[peer], view)) {
			next[number] = far.row;
			arrival[number] = (uint8_t)far.number;
		}
		if (reaches && !reached[far.row])
			reached[spread->queue[spread->tail++] = far.row] = true;
	}
	/* A set has its lowest kind and the rest. */
	for (unsigned set = 1; set <= SENDER_ANY; set++)
		network->crowd[row][set] = network->crowd[row][set & -set] + network->crowd[row][set & (set - 1)];
}

/* Spreads out from the manager's switch, since what lies behind a forbidden link is not meant to be reached. */
static void add_switches(struct network *network, const struct wiring *wiring, enum network_view view)
{
	const struct fabric *fabric = network->scope->fabric;
	g_autoptr(wiring_t) own = wiring ? NULL : wiring_read(fabric, network->routes);
	g_autofree uint32_t *queue = g_new(uint32_t, network->rows);
	struct spread spread = { network, wiring ? *wiring : *own, view, queue, 0 };
	uint32_t start = channel_at(network, fabric->local_port);

	if (start != NONE)
		network->reached[spread.queue[spread.tail++] = start / network->width] = true;
	for (uint32_t head = 0; head < spread.tail; head++)
		add_switch(&spread, spread.queue[head]);
	for (uint32_t row = 0; row < network->rows; row++)
		if (!network->reached[row])
			add_switch(&spread, row);
}

static void *filled(struct arena *arena, size_t count, size_t size)
{
	return memset(arena_alloc(arena, count + 1, size), 0xff, count * size);
}

struct network *network_new(struct arena *arena, const struct scope *scope, const struct tables *tables,
			    enum network_view view)
{
	struct network *network = arena_array(arena, struct network, 1);

	*network = (struct network){
		.scope = scope, .routes = tables->routes, .lids = tables->lids, .rows = tables->routes->switch_count
	};
	network->width = 2;
	for (uint32_t row = 0; row < network->rows; row++)
		network->width = MAX(network->width, network_switch(network, row)->port_count + 2U);
	network->channels = network->rows * network->width;
	network->next = filled(arena, network->channels, sizeof *network->next);
	network->arrival = arena_array(arena, uint8_t, network->channels);
	network->sender = arena_array(arena, uint8_t, network->channels);
	network->reached = arena_array(arena, bool, network->rows);
	network->crowd = arena_alloc(arena, network->rows, sizeof *network->crowd);
	network->exit =
		filled(arena, MAX(tables->routes->stride, tables->lids->top + LFT_BLOCK_SIZE), sizeof(uint32_t));
	add_switches(network, tables->wiring, view);
	return network;
}
