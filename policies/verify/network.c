#include "policies/verify/network.h"

#include "schema/fabric/switch_ports.h"

bool link_is_permitted(const struct scope *scope, uint32_t port)
{
	return link_carries(scope, port, VIEW_INTENDED);
}

/* A link carries packets if both its ends do. */
static bool end_carries(const struct scope *scope, uint32_t port, enum network_view view)
{
	if (view == VIEW_INTENDED)
		return scope->identity->use[port] < USE_ISOLATED;
	return !(view == VIEW_CHANGING && scope->identity->use[port] == USE_ISOLATED) &&
	       port_get(scope->fabric, port, PI_STATE) == PORT_ACTIVE;
}

bool link_carries(const struct scope *scope, uint32_t port, enum network_view view)
{
	uint32_t peer = fabric_port(scope->fabric, port)->peer;

	return peer != NONE && end_carries(scope, port, view) && end_carries(scope, peer, view);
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
	for (unsigned set = 0; set <= SENDER_ANY; set++)
		if (set & kind)
			network->crowd[row][set] += kind == SENDER_HOST ? CROWD_HOST : CROWD_SERVICE;
	for (unsigned lid = base; lid < base + (1U << network->lids->lmc[endport]); lid++)
		network->exit[lid] = channel;
}

/* The cables of the switches, read once and in order: the fabric's ports are too large to visit at random. */
struct cables {
	struct switch_port *ports;
	uint32_t *peer; /* by port */
	bool *carries;  /* by port: it is a switch's, and this end does */
};

static struct cables read_cables(struct arena *arena, const struct network *network, enum network_view view)
{
	const struct fabric *fabric = network->scope->fabric;
	struct cables cables = { arena_adopt(arena, switch_ports_new(fabric, network->routes), g_free),
				 arena_array(arena, uint32_t, fabric->ports.count),
				 arena_array(arena, bool, fabric->ports.count) };

	for (uint32_t row = 0; row < network->rows; row++) {
		switch_ports_prefetch(fabric, network->routes, row + 1);
		fabric_each_port(port, network_switch(network, row)) {
			cables.peer[port] = fabric_port(fabric, port)->peer;
			cables.carries[port] = end_carries(network->scope, port, view);
		}
	}
	return cables;
}

/* Spreads out from the manager's switch, since what lies behind a forbidden link is not meant to be reached. */
static void add_senders(struct network *network, const struct cables *cables, enum network_view view)
{
	const struct scope *scope = network->scope;
	uint32_t start = channel_at(network, scope->fabric->local_port), tail = 0;

	if (start == NONE)
		return;
	g_autofree uint32_t *queue = g_new(uint32_t, network->rows);
	bool *seen = network->reached;

	seen[queue[tail++] = start / network->width] = true;
	for (uint32_t head = 0; head < tail; head++) {
		const struct node *node = network_switch(network, queue[head]);

		add_sender(network, queue[head], 0, node->first_port);
		for (unsigned number = 1; number <= node->port_count; number++) {
			uint32_t port = node->first_port + number, peer = cables->peer[port];

			if (peer == NONE || (view != VIEW_CHANGING && !(end_carries(scope, port, VIEW_INTENDED) &&
									end_carries(scope, peer, VIEW_INTENDED))))
				continue;
			uint32_t row = cables->ports[peer].row;

			if (row == NO_SWITCH_ROW && cables->carries[port] && end_carries(scope, peer, view))
				add_sender(network, queue[head], number, peer);
			else if (row != NO_SWITCH_ROW && !seen[row])
				seen[queue[tail++] = row] = true;
		}
	}
}

static void add_links(struct network *network, const struct cables *cables)
{
	for (uint32_t row = 0; row < network->rows; row++) {
		const struct node *node = network_switch(network, row);

		for (unsigned number = 1; number <= node->port_count; number++) {
			uint32_t port = node->first_port + number, peer = cables->peer[port];

			if (peer == NONE || !cables->carries[port] || !cables->carries[peer])
				continue;
			network->next[row * network->width + number] = cables->ports[peer].row;
			network->arrival[row * network->width + number] = (uint8_t)cables->ports[peer].number;
		}
	}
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
	g_autoptr(arena_t) scratch = arena_new();
	struct cables cables = read_cables(scratch, network, view);

	add_links(network, &cables);
	add_senders(network, &cables, view);
	return network;
}
