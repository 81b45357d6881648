#include "policies/verify/network.h"

bool link_is_permitted(const struct scope *scope, uint32_t port)
{
	uint32_t peer = fabric_port(scope->fabric, port)->peer;

	return peer != NONE && scope->identity->use[port] < USE_ISOLATED && scope->identity->use[peer] < USE_ISOLATED;
}

bool link_carries(const struct scope *scope, uint32_t port, enum network_view view)
{
	uint32_t peer = fabric_port(scope->fabric, port)->peer;

	if (view == VIEW_INTENDED)
		return link_is_permitted(scope, port);
	if (peer == NONE || (view == VIEW_CHANGING && scope->identity->use[port] == USE_ISOLATED))
		return false;
	return port_get(scope->fabric, port, PI_STATE) == PORT_ACTIVE &&
	       port_get(scope->fabric, peer, PI_STATE) == PORT_ACTIVE;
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

static void add_sender(struct network *network, uint32_t channel, uint32_t endport)
{
	const struct fabric *fabric = network->scope->fabric;
	unsigned base = network->lids->base[endport], kind = SENDER_HOST;

	if (!base)
		return;
	if (port_on_switch(fabric, endport) || node_is_aggregation(fabric, fabric_port(fabric, endport)->node))
		kind = endport == fabric->local_port ? SENDER_MANAGER : SENDER_SERVICE;
	network->sender[channel] = (uint8_t)kind;
	for (unsigned set = 0; set <= SENDER_ANY; set++)
		if (set & kind)
			network->crowd[channel / network->width][set] +=
				kind == SENDER_HOST ? CROWD_HOST : CROWD_SERVICE;
	for (unsigned lid = base; lid < base + (1U << network->lids->lmc[endport]); lid++)
		network->exit[lid] = channel;
}

/* Spreads out from the manager's switch, since what lies behind a forbidden link is not meant to be reached. */
static void add_senders(struct network *network, enum network_view view)
{
	const struct fabric *fabric = network->scope->fabric;
	uint32_t start = channel_at(network, fabric->local_port), tail = 0;

	if (start == NONE)
		return;
	g_autofree uint32_t *queue = g_new(uint32_t, network->rows);
	bool *seen = network->reached;

	seen[queue[tail++] = start / network->width] = true;
	for (uint32_t head = 0; head < tail; head++) {
		const struct node *node = network_switch(network, queue[head]);
		uint32_t first = queue[head] * network->width;

		add_sender(network, first, node->first_port);
		for (unsigned number = 1; number <= node->port_count; number++) {
			uint32_t port = node->first_port + number, peer = fabric_port(fabric, port)->peer;

			if (view == VIEW_CHANGING ? peer == NONE : !link_is_permitted(network->scope, port))
				continue;
			uint32_t row = network->routes->row[fabric_port(fabric, peer)->node];

			if (row == NONE && link_carries(network->scope, port, view))
				add_sender(network, first + number, peer);
			else if (row != NONE && !seen[row])
				seen[queue[tail++] = row] = true;
		}
	}
}

static void add_links(struct network *network, enum network_view view)
{
	const struct fabric *fabric = network->scope->fabric;

	for (uint32_t row = 0; row < network->rows; row++) {
		const struct node *node = network_switch(network, row);

		for (unsigned number = 1; number <= node->port_count; number++) {
			uint32_t port = node->first_port + number, peer = fabric_port(fabric, port)->peer;

			if (peer == NONE || peer < port || !port_on_switch(fabric, peer))
				continue;
			if (link_carries(network->scope, port, view))
				network_connect(network, port);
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
	add_links(network, view);
	add_senders(network, view);
	return network;
}
