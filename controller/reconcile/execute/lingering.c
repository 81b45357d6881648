#include "controller/reconcile/execute/lingering.h"

#include "policies/partitions.h"
#include "policies/tenants.h"
#include "schema/base/bitset.h"

void lingering_add(uint64_t *keys, const struct plan *plan, uint32_t index)
{
	const struct fabric *fabric = plan->fabric;
	const struct port *port = fabric_port(fabric, index);
	/*
	 * A host's key is of use only if the other end has it too, unless that is a switch that lets everything pass.
	 * A switch port's always is: root on its host can put the key back.
	 */
	bool has_guard = !port->on_switch && port->peer != NONE &&
			 (!port_on_switch(fabric, port->peer) || port_is_enforcing(fabric, port->peer));
	const struct port *guard = has_guard ? fabric_port(fabric, port->peer) : port;

	/* A switch's own port is no tenant. */
	for (unsigned i = 0; port->number && i < port->pkey_count; i++) {
		uint16_t usable = port->pkeys[i] & pkeys_find(guard->pkeys, guard->pkey_count, port->pkeys[i]);

		if (usable & ~pkeys_find(plan->target->pkeys[index], port->pkey_count, usable))
			bitset_add(keys, usable & PKEY_BASE);
	}
}

bool lingering_is_granted(const uint64_t *keys, const struct plan *plan, const struct set *set)
{
	const struct port *port = fabric_port(plan->fabric, set->port);

	for (unsigned i = 0; i < PKEY_BLOCK_SIZE; i++) {
		uint16_t key = (uint16_t)field_get(set->data, block_entry16(i));

		if (bitset_has(keys, key & PKEY_BASE) && key & ~pkeys_find(port->pkeys, port->pkey_count, key))
			return true;
	}
	return false;
}
