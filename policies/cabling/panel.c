/* The labels on the front panels of switches whose cages hold several ports. */
#include "policies/cabling/identity.h"
#include "schema/fabric/vendor_facts.h"

enum { DEVICE_QUANTUM = 0xd2f0, DEVICE_QUANTUM_2 = 0xd2f2, DEVICE_QUANTUM_3 = 0xd2f4 };

const char *port_label(struct arena *arena, const struct fabric *fabric, uint32_t port)
{
	const struct node *node = port_node(fabric, port);
	unsigned number = fabric_port(fabric, port)->number;
	unsigned device = field_get(node->info, NI_DEVICE_ID);
	/* An odd port at the end is the internal one of the aggregation node. */
	unsigned external = node->port_count & ~1U;

	if (node->type != NODE_SWITCH || !number-- || number >= external)
		return NULL;
	if (device == DEVICE_QUANTUM_2 && external == 128)
		return arena_printf(arena, "cage %u/%u/%u", number / 4 + 1, number / 2 % 2 + 1, number % 2 + 1);
	if (device == DEVICE_QUANTUM_2 || device == DEVICE_QUANTUM_3 || (device == DEVICE_QUANTUM && external == 80))
		return arena_printf(arena, "cage %u/%u", number / 2 + 1, number % 2 + 1);
	return NULL;
}

const char *port_label_and_cable(struct arena *arena, const struct fabric *fabric, uint32_t port)
{
	const char *label = port_label(arena, fabric, port);
	const struct module module = port_module(fabric, port);

	if (!*module.serial)
		return label;
	return arena_printf(arena, "%s%scable %s", label ? label : "", label ? ", " : "", module.serial);
}
