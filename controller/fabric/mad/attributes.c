#include "controller/fabric/mad/attributes.h"

uint32_t port_info_modifier(const struct fabric *fabric, uint32_t port)
{
	return fabric_port(fabric, port)->number |
	       (port_can(fabric, port, CAP_EXTENDED_SPEEDS) ? PORT_INFO_EXTENDED_SPEEDS : 0);
}

void port_info_unchanged(const struct fabric *fabric, uint32_t port, uint8_t *data)
{
	static const unsigned zero_means_no_change[] = {
		PI_STATE,         PI_PHYSICAL_STATE,    PI_LINK_DOWN_DEFAULT,  PI_WIDTH_ENABLED,
		PI_SPEED_ENABLED, PI_SPEED_EXT_ENABLED, PI_SPEED_EXT2_ENABLED, PI_CLIENT_REREGISTER,
	};

	memcpy(data, fabric_port(fabric, port)->info, SMP_DATA_SIZE);
	for (size_t i = 0; i < G_N_ELEMENTS(zero_means_no_change); i++)
		field_set(data, zero_means_no_change[i], 0);
	/* A port that is down may report no MTU, or one that it cannot do, but every Set needs a valid one. */
	if (!mtu_bytes(field_get(data, PI_NEIGHBOR_MTU)) ||
	    field_get(data, PI_NEIGHBOR_MTU) > field_get(data, PI_MTU_CAP))
		field_set(data, PI_NEIGHBOR_MTU, MAX(field_get(data, PI_MTU_CAP), 1));
}

void switch_info_unchanged(const struct node *node, uint8_t *data)
{
	memcpy(data, node->switch_info, SMP_DATA_SIZE);
	field_set(data, SI_PORT_STATE_CHANGE, 0);
	field_set(data, SI_LINEAR_TOP, node_lft_top(node));
}
