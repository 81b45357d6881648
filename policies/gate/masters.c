#include "policies/gate/masters.h"

#include "policies/tenants.h"
#include "schema/fabric/place.h"

/* The port has none after its host's restart. */
static unsigned own_lid(const struct fabric *fabric, const struct memory *memory)
{
	unsigned lid = port_get(fabric, fabric->local_port, PI_LID);

	for (size_t i = 0; !lid && i < memory->lids.count; i++)
		if (memory->lids.items[i].port_guid == fabric_port(fabric, fabric->local_port)->guid)
			lid = memory->lids.items[i].lid;
	return lid;
}

bool past_master_is_known(const struct memory *memory, unsigned lid)
{
	vec_each(manager, &memory->managers)
		if (manager->lid == lid)
			return true;
	return false;
}

bool port_has_run_manager(const struct fabric *fabric, const struct memory *memory, uint32_t port)
{
	unsigned lid = port_get(fabric, port, PI_LID);

	return memory_find_manager(memory, fabric_port(fabric, port)->guid) ||
	       (lid && lid == port_get(fabric, port, PI_SM_LID));
}

bool fabric_is_seen_open(const struct evidence *evidence, const struct memory *memory, uint32_t manager)
{
	const struct fabric *fabric = evidence->fabric;

	if (evidence_tenancy(evidence).has_limited_host)
		return false;
	for (uint32_t p = 0; p < fabric->ports.count; p++)
		if (port_is_host(fabric, p) && evidence_last(evidence, p).count && p != manager &&
		    !port_has_run_manager(fabric, memory, p))
			return true;
	return false;
}

struct past_masters past_masters_find(const struct fabric *fabric, const struct fabric *before,
				      const struct memory *memory, unsigned but_lid)
{
	unsigned own = own_lid(fabric, memory);
	struct past_masters masters = { 0 };

	/* Root on any other host can write its own port. */
	for (uint32_t n = 0; n < fabric->nodes.count; n++) {
		bool is_local = n == fabric_port(fabric, fabric->local_port)->node;

		if (!is_local && fabric_node(fabric, n)->type != NODE_SWITCH)
			continue;
		uint32_t port = is_local ? fabric->local_port : fabric_node(fabric, n)->first_port;
		uint32_t earlier = before ? fabric_find_place(before, port_place(fabric, port)) : NONE;
		unsigned lid = port_get(fabric, port, PI_SM_LID);

		if (!lid || lid > LID_UNICAST_MAX || lid == but_lid ||
		    (earlier != NONE && port_get(before, earlier, PI_SM_LID) == lid))
			continue;
		if (lid == own)
			masters.self = true;
		else if (past_master_is_known(memory, lid))
			masters.known = true;
		else
			masters.stranger = true;
	}
	return masters;
}
