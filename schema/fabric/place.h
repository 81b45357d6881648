/* A port by its node's GUID and its number, which outlive the indexes of one fabric. */
#pragma once

#include "schema/fabric/fabric.h"
#include "schema/state/memory.h"

static inline struct port_place port_place(const struct fabric *fabric, uint32_t port)
{
	return (struct port_place){ port_node(fabric, port)->guid, fabric_port(fabric, port)->number };
}

/* NONE if there is no such port. */
static inline uint32_t fabric_find_place(const struct fabric *fabric, struct port_place place)
{
	uint32_t node = fabric_find_node(fabric, place.node_guid);

	if (node == NONE || place.port_number > fabric_node(fabric, node)->port_count)
		return NONE;
	return fabric_node(fabric, node)->first_port + place.port_number;
}
