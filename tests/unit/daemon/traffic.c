#include "tests/unit/daemon/traffic.h"

enum { LANES = 8, MAX_HOPS = 64, LOOPED = NONE - 1 };

/* A queue is port * LANES + VL. */
struct dependency {
	uint32_t from, to;
};

struct following {
	const struct fabric *devices;
	VEC(struct dependency) dependencies;
};

bool traffic_flows(const struct fabric *devices, uint32_t port)
{
	uint32_t peer = fabric_port(devices, port)->peer;

	return peer != NONE && port_get(devices, port, PI_STATE) == PORT_ACTIVE &&
	       port_get(devices, peer, PI_STATE) == PORT_ACTIVE;
}

static uint32_t queue_for(const struct fabric *devices, uint32_t in, uint32_t out, const unsigned *sl)
{
	const struct port *port = fabric_port(devices, out);

	return out * LANES +
	       (sl && port->sl2vl ? field_get(port->sl2vl[fabric_port(devices, in)->number], sl2vl_entry(*sl)) : 0);
}

/* Returns the port at which the packet arrives, NONE or LOOPED. */
static uint32_t send_packet(struct following *following, uint32_t in, unsigned lid, const unsigned *sl)
{
	const struct fabric *devices = following->devices;
	uint32_t queue = NONE;

	for (unsigned hops = 0; port_on_switch(devices, in); hops++) {
		const struct node *node = port_node(devices, in);
		unsigned number = node_forwards(node, lid);

		if (hops == MAX_HOPS)
			return LOOPED;
		if (!number || number > node->port_count || !traffic_flows(devices, node->first_port + number))
			return NONE;
		uint32_t out = node->first_port + number, next = queue_for(devices, in, out, sl);

		if (queue != NONE && port_is_isl(devices, out))
			vec_push(&following->dependencies, (struct dependency){ queue, next });
		queue = next;
		in = fabric_port(devices, out)->peer;
	}
	return in;
}

static bool copies_to(const struct fabric *devices, uint32_t port, unsigned mlid_offset)
{
	const struct node *node = port_node(devices, port);
	unsigned number = fabric_port(devices, port)->number;

	return mlid_offset < node->mft_size && traffic_flows(devices, port) &&
	       node->mft[mlid_offset * node_mft_positions(node) + number / 16] >> number % 16 & 1;
}

/* Marks in `arrived` each port by which a copy enters a node. */
static void flood(struct following *following, uint32_t first, unsigned mlid_offset, const unsigned *sl, bool *arrived)
{
	const struct fabric *devices = following->devices;
	VEC(struct dependency) copies = { 0 }; /* from a queue, to the port that it feeds */

	vec_push(&copies, (struct dependency){ NONE, first });
	while (copies.count) {
		const struct dependency copy = copies.items[--copies.count];

		fabric_each_port(out, port_node(devices, copy.to)) {
			if (out == copy.to || !copies_to(devices, out, mlid_offset))
				continue;
			uint32_t queue = queue_for(devices, copy.to, out, sl), peer = fabric_port(devices, out)->peer;

			if (copy.from != NONE)
				vec_push(&following->dependencies, (struct dependency){ copy.from, queue });
			if (!arrived[peer] && port_on_switch(devices, peer))
				vec_push(&copies, (struct dependency){ queue, peer });
			arrived[peer] = true;
		}
	}
	vec_free(&copies);
}

uint64_t traffic_multicast(const struct fabric *devices, const uint32_t *hosts, unsigned host_count, unsigned sender,
			   unsigned mlid_offset)
{
	struct following following = { .devices = devices };
	g_autofree bool *arrived = g_new0(bool, devices->ports.count);
	uint64_t reached = 0;

	flood(&following, fabric_port(devices, hosts[sender])->peer, mlid_offset, NULL, arrived);
	for (unsigned host = 0; host < host_count; host++)
		reached |= (uint64_t)arrived[hosts[host]] << host;
	vec_free(&following.dependencies);
	return reached;
}

/* Strips the dependencies on queues that wait for nothing, until none or only cycles are left. */
static bool has_cycle(struct following *following)
{
	size_t queues = following->devices->ports.count * LANES, before;
	g_autofree bool *waits = g_new(bool, queues);

	do {
		before = following->dependencies.count;
		memset(waits, 0, queues);
		vec_each(dependency, &following->dependencies)
			waits[dependency->from] = true;
		following->dependencies.count = 0;
		for (size_t i = 0; i < before; i++)
			if (waits[following->dependencies.items[i].to])
				following->dependencies.items[following->dependencies.count++] =
					following->dependencies.items[i];
	} while (following->dependencies.count < before);
	return before;
}

static unsigned path_sl(const struct routes *sls, uint64_t switch_guid, unsigned lid)
{
	for (uint32_t row = 0; sls && lid < sls->stride && row < sls->switch_count; row++)
		if (sls->guids[row] == switch_guid)
			return routes_path_sl(sls, row, lid);
	return 0;
}

struct traffic traffic_follow(const struct fabric *devices, const uint32_t *hosts, unsigned host_count,
			      const struct routes *sls)
{
	struct following following = { .devices = devices };
	struct traffic traffic = { 0 };

	for (unsigned from = 0; from < host_count; from++) {
		if (!traffic_flows(devices, hosts[from]))
			continue;
		uint32_t in = fabric_port(devices, hosts[from])->peer;
		g_autofree bool *arrived = g_new0(bool, devices->ports.count);

		flood(&following, in, 0, sls ? &(unsigned){ 0 } : NULL, arrived);
		for (unsigned to = 0; to < host_count; to++) {
			unsigned lid = port_get(devices, hosts[to], PI_LID);
			unsigned sl = path_sl(sls, port_node(devices, in)->guid, lid);
			uint32_t end = send_packet(&following, in, lid, sls ? &sl : NULL);

			traffic.reaches[from] |= (uint64_t)(end == hosts[to]) << to;
			traffic.forwarding_loop |= end == LOOPED;
		}
	}
	traffic.credit_loop = has_cycle(&following);
	vec_free(&following.dependencies);
	return traffic;
}
