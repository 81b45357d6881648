/* Requests for PortInfo and SwitchInfo, which are set field by field. */
#pragma once

#include "schema/fabric/attribute_table.h"

uint32_t port_info_modifier(const struct fabric *fabric, uint32_t port);

/* The body of a Set that changes nothing, from the latest reply. A reply itself is no valid Set. */
void port_info_unchanged(const struct fabric *fabric, uint32_t port, uint8_t *data);
void switch_info_unchanged(const struct node *node, uint8_t *data);
