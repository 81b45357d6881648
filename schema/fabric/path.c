#include "schema/fabric/path.h"

static bool is_local_switch(const struct fabric *fabric, uint32_t port)
{
	return port_on_switch(fabric, port) && port_endport(fabric, port) == fabric->local_port;
}

void fabric_walk(const struct fabric *fabric, cable_visitor *visit, void *context)
{
	g_autofree uint32_t *queue = g_new(uint32_t, fabric->nodes.count);
	g_autofree bool *entered = g_new0(bool, fabric->nodes.count);
	size_t count = 1;

	queue[0] = fabric_port(fabric, fabric->local_port)->node;
	entered[queue[0]] = true;
	for (size_t head = 0; head < count; head++) {
		const struct node *node = fabric_node(fabric, queue[head]);

		fabric_each_port(p, node) {
			uint32_t peer = fabric_port(fabric, p)->peer;

			if (peer == NONE || (node->type != NODE_SWITCH && p != fabric->local_port))
				continue;
			const struct port *far = fabric_port(fabric, peer);

			if (!far->on_switch) {
				visit(context, p, peer);
			} else if (!entered[far->node] && visit(context, p, peer)) {
				entered[far->node] = true;
				queue[count++] = far->node;
			}
		}
	}
}

static bool note_via(void *fabric, uint32_t port, uint32_t peer)
{
	if (port_on_switch(fabric, peer))
		port_node(fabric, peer)->via = port;
	return true;
}

void fabric_find_paths(struct fabric *fabric)
{
	g_autofree uint32_t *before = g_new(uint32_t, fabric->nodes.count);

	for (uint32_t n = 0; n < fabric->nodes.count; n++) {
		before[n] = fabric_node(fabric, n)->via;
		fabric_node(fabric, n)->via = NONE;
	}
	if (fabric->local_port != NONE)
		fabric_walk(fabric, note_via, fabric);
	for (uint32_t n = 0; n < fabric->nodes.count; n++)
		if (fabric_node(fabric, n)->via != before[n])
			fabric_touch(fabric, n);
}

bool fabric_path_through(const struct fabric *fabric, uint32_t port, struct dr_path *path)
{
	uint8_t backwards[SMP_MAX_HOPS];
	uint8_t hops = 0;

	for (;; port = port_node(fabric, port)->via) {
		if (port == NONE || hops == SMP_MAX_HOPS)
			return false;
		backwards[hops++] = fabric_port(fabric, port)->number;
		if (port == fabric->local_port || is_local_switch(fabric, port))
			break;
	}
	*path = (struct dr_path){ .hops = hops };
	for (uint8_t hop = 0; hop < hops; hop++)
		path->ports[hops - hop] = backwards[hop];
	return true;
}

bool fabric_path_to(const struct fabric *fabric, uint32_t port, struct dr_path *path)
{
	if (port == fabric->local_port || is_local_switch(fabric, port)) {
		*path = (struct dr_path){ 0 };
		return true;
	}
	return fabric_path_through(
		fabric, port_on_switch(fabric, port) ? port_node(fabric, port)->via : fabric_port(fabric, port)->peer,
		path);
}

static unsigned hops_to(const struct fabric *fabric, uint32_t port)
{
	struct dr_path path;

	return port != NONE && fabric_path_to(fabric, port, &path) ? path.hops : SMP_MAX_HOPS + 1;
}

uint32_t fabric_near_end(const struct fabric *fabric, uint32_t port, unsigned *hops)
{
	uint32_t peer = fabric_port(fabric, port)->peer;
	unsigned here = hops_to(fabric, port);
	unsigned there = hops_to(fabric, peer);

	if (hops)
		*hops = MIN(here, there);
	if (peer == NONE || here != there)
		return here <= there ? port : peer;
	if (port_node(fabric, port) == port_node(fabric, peer))
		return MIN(port, peer);
	return port_node(fabric, port)->guid < port_node(fabric, peer)->guid ? port : peer;
}
