#include "schema/fabric/switch_ports.h"

struct switch_port *switch_ports_new(const struct fabric *fabric, const struct routes *routes)
{
	struct switch_port *ports = g_new(struct switch_port, fabric->ports.count + 1);

	memset(ports, 0xff, fabric->ports.count * sizeof *ports);
	for (uint32_t row = 0; row < routes->switch_count; row++) {
		const struct node *node = fabric_node(fabric, routes->switches[row]);

		for (unsigned number = 0; number <= node->port_count; number++)
			ports[node->first_port + number] = (struct switch_port){ (uint16_t)row, (uint16_t)number };
	}
	return ports;
}

void switch_ports_prefetch(const struct fabric *fabric, const struct routes *routes, uint32_t row)
{
	if (row >= routes->switch_count)
		return;
	fabric_each_port(port, fabric_node(fabric, routes->switches[row])) {
		__builtin_prefetch(&fabric_port(fabric, port)->peer);
		__builtin_prefetch(fabric_port(fabric, port)->info + SMP_DATA_SIZE / 2);
	}
}
