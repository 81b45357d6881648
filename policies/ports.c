#include "policies/ports.h"

#include "schema/fabric/path.h"

enum { VL_STALL_COUNT = 7, ERROR_THRESHOLD = 8 };

struct work {
	struct target *target;
	const struct target_inputs *inputs;
	struct scope scope;
	struct findings *findings;
	struct idmap duplicated; /* GUIDs that a second device claims */
};

static void want_address(const struct work *work, uint32_t port, uint8_t *info)
{
	const struct fabric *fabric = work->scope.fabric;
	const struct spec_subnet *subnet = &work->scope.spec->subnet;
	const struct lid_map *lids = work->target->lids;
	const struct keyring *keyring = work->inputs->keyring;

	field_set(info, PI_GID_PREFIX, subnet->prefix);
	field_set(info, PI_LID, lids->base[port]);
	field_set(info, PI_LMC, lids->lmc[port]);
	field_set(info, PI_SUBNET_TIMEOUT, subnet->timeout);
	if (!work->inputs->beside_manager) {
		field_set(info, PI_SM_LID, lids->base[fabric->local_port]);
		field_set(info, PI_SM_SL, 0);
	}
	if (keyring->manages_m_key) {
		uint64_t key = keyring_m_key(keyring, 0, fabric_port(fabric, port)->guid);

		field_set(info, PI_M_KEY, key);
		field_set(info, PI_M_KEY_PROTECTION, key ? subnet->manager.m_key_protection : 0);
		field_set(info, PI_M_KEY_LEASE, key ? subnet->manager.m_key_lease_s : 0);
	}
}

static unsigned common_capability(const struct fabric *fabric, uint32_t port, unsigned field, unsigned limit)
{
	unsigned there = port_get(fabric, fabric_port(fabric, port)->peer, field);

	return CLAMP(MIN(port_get(fabric, port, field), there), 1, limit);
}

static unsigned wanted_vls(const struct work *work, uint32_t port)
{
	const struct fabric *fabric = work->scope.fabric;
	const struct spec *spec = work->scope.spec;
	unsigned most = common_capability(fabric, port, PI_VL_CAP, vl_code(spec->qos.vls ? spec->qos.vls : 15));
	unsigned now = port_get(fabric, port, PI_OPERATIONAL_VLS);
	uint32_t peer = fabric_port(fabric, port)->peer;
	bool is_working = port_get(fabric, port, PI_STATE) > PORT_INIT && now && now <= most &&
			  now == port_get(fabric, peer, PI_OPERATIONAL_VLS);

	/* A file that says nothing of lanes is no reason to bounce a link. */
	return is_working && !spec->qos.vls && !qos_manages_tables(spec) ? now : most;
}

/* A switch that has the tables but advertises neither direction is asked for both: its reply tells. */
static void want_enforcement(const struct work *work, uint32_t port, uint8_t *info)
{
	const uint8_t *switch_info = port_node(work->scope.fabric, port)->switch_info;
	bool enforces = work->target->pkeys[port];
	bool inbound = field_get(switch_info, SI_CAN_ENFORCE_INBOUND);
	bool outbound = field_get(switch_info, SI_CAN_ENFORCE_OUTBOUND);

	field_set(info, PI_ENFORCE_INBOUND, enforces && (inbound || !outbound));
	field_set(info, PI_ENFORCE_OUTBOUND, enforces && (outbound || !inbound));
}

/* With one GUID on two adapters there is no telling which the file means, so neither is let in anew. */
static bool is_impersonated(const struct work *work, uint32_t port)
{
	const struct fabric *fabric = work->scope.fabric;

	return work->duplicated.count && !port_on_switch(fabric, port) && port != fabric->local_port &&
	       (idmap_get(&work->duplicated, fabric_port(fabric, port)->guid) != NONE ||
		idmap_get(&work->duplicated, port_node(fabric, port)->guid) != NONE);
}

static void want_link(const struct work *work, uint32_t port, uint8_t *info)
{
	const struct fabric *fabric = work->scope.fabric;
	const struct spec_subnet *subnet = &work->scope.spec->subnet;
	uint32_t peer = fabric_port(fabric, port)->peer;
	unsigned high_limit = 0;

	field_set(info, PI_NEIGHBOR_MTU, common_capability(fabric, port, PI_MTU_CAP, mtu_code(subnet->mtu)));
	field_set(info, PI_OPERATIONAL_VLS, wanted_vls(work, port));
	field_set(info, PI_PHYSICAL_ERRORS, ERROR_THRESHOLD);
	field_set(info, PI_OVERRUN_ERRORS, ERROR_THRESHOLD);
	if (qos_high_limit(work->target->qos, fabric, port, &high_limit))
		field_set(info, PI_VL_HIGH_LIMIT, high_limit);
	if (port_on_switch(fabric, port)) {
		field_set(info, PI_HOQ_LIFE,
			  port_on_switch(fabric, peer) ? subnet->queue_lifetime : subnet->host_queue_lifetime);
		field_set(info, PI_VL_STALL_COUNT, VL_STALL_COUNT);
		want_enforcement(work, port, info);
	}
	if (!is_impersonated(work, port) && !is_impersonated(work, peer))
		field_set(info, PI_STATE, PORT_ACTIVE);
}

/* A base port 0 takes no state or MTU. */
static void want_port0(const struct work *work, uint32_t port, uint8_t *info)
{
	const struct fabric *fabric = work->scope.fabric;
	unsigned state = port_get(fabric, port, PI_STATE);
	unsigned high_limit = 0;

	if (!field_get(port_node(fabric, port)->switch_info, SI_ENHANCED_PORT0) || state < PORT_INIT)
		return;
	if (state == PORT_INIT && mtu_bytes(port_get(fabric, port, PI_MTU_CAP)))
		field_set(info, PI_NEIGHBOR_MTU, port_get(fabric, port, PI_MTU_CAP));
	if (qos_high_limit(work->target->qos, fabric, port, &high_limit))
		field_set(info, PI_VL_HIGH_LIMIT, high_limit);
	field_set(info, PI_STATE, PORT_ACTIVE);
}

static uint64_t last_guid_behind(const struct memory *memory, struct port_place place)
{
	vec_each(entry, &memory->lids)
		if (entry->switch_guid == place.node_guid && entry->switch_port == place.port_number)
			return entry->port_guid;
	return 0;
}

static bool far_end_stays_disabled(const struct work *work, uint32_t port, const struct disabled_port *record)
{
	const struct absentee far = { port, record->peer.node_guid,
				      last_guid_behind(work->inputs->memory, record->place), record->peer_name,
				      record->peer_description };

	vec_each(exception, &work->scope.spec->topology.exceptions)
		if (exception->state == EXCEPTION_DISABLED &&
		    (!exception->until || exception->until >= work->inputs->today) &&
		    (!exception->port_number || exception->port_number == record->peer.port_number) &&
		    absentee_goes_by(&work->scope, &far, exception->node))
			return true;
	vec_each(hold, &work->inputs->memory->holds)
		if (hold->disabled && hold->node_guid == record->peer.node_guid &&
		    (!hold->port_number || hold->port_number == record->peer.port_number))
			return true;
	return false;
}

static void want_enabled(const struct work *work, uint32_t port, uint8_t *info)
{
	const struct fabric *fabric = work->scope.fabric;
	const struct disabled_port *record = memory_find_disabled(work->inputs->memory, port_node(fabric, port)->guid,
								  fabric_port(fabric, port)->number);

	if (!record)
		findings_add(
			work->findings,
			port_finding(work->target->arena, &work->scope, port, FINDING_PORT, SEVERITY_WARNING),
			"was disabled by hand, and fabctl leaves it so; enable it with ibportstate, or list it under "
			"topology.exceptions as disabled");
	else if (!far_end_stays_disabled(work, port, record))
		field_set(info, PI_PHYSICAL_STATE, PHYSICAL_POLLING);
}

static bool want_disabled(const struct work *work, uint32_t port, uint8_t *info, GError **error)
{
	const struct fabric *fabric = work->scope.fabric;

	if (port == fabric->local_port)
		return error_set(
			error,
			"%s is to be disabled, but fabctl reaches the fabric by it; remove that exception, or run "
			"fabctl on another host",
			port_name(work->target->arena, &work->scope, port));
	if (port_on_switch(fabric, port) && fabric_near_end(fabric, port, NULL) == port)
		field_set(info, PI_PHYSICAL_STATE, PHYSICAL_DISABLED);
	return true;
}

static bool want_port(const struct work *work, uint32_t port, GError **error)
{
	const struct fabric *fabric = work->scope.fabric;
	const struct port *observed = fabric_port(fabric, port);
	struct port_target *target = &work->target->ports[port];
	enum port_use use = work->scope.identity->use[port];

	memcpy(target->info, observed->info, SMP_DATA_SIZE);
	target->pkeys = work->target->pkeys[port];
	target->managed = port_on_switch(fabric, port) || port_is_endport(fabric, port);
	if (!target->managed)
		return true;
	if (work->target->lids->base[port])
		want_address(work, port, target->info);
	if (!observed->number) {
		if (work->target->lids->base[port])
			want_port0(work, port, target->info);
	} else if (use == USE_DISABLED) {
		return want_disabled(work, port, target->info, error);
	} else if (observed->peer == NONE) {
		if (field_get(observed->info, PI_PHYSICAL_STATE) == PHYSICAL_DISABLED)
			want_enabled(work, port, target->info);
	} else if (use == USE_ISOLATED) {
		field_set(target->info, PI_STATE, PORT_INIT);
	} else {
		want_link(work, port, target->info);
	}
	return true;
}

bool ports_compute(struct target *target, const struct target_inputs *inputs, struct findings *findings, GError **error)
{
	const struct fabric *fabric = inputs->fabric;
	struct work work = { target, inputs, { inputs->spec, fabric, target->identity }, findings, { 0 } };
	bool computed = true;

	vec_each(port, &fabric->ports)
		if (port->fault == FAULT_DUPLICATE)
			idmap_put(&work.duplicated, port->fault_guid, port->node);
	target->ports = arena_array(target->arena, struct port_target, fabric->ports.count);
	for (uint32_t p = 0; computed && p < fabric->ports.count; p++) {
		fabric_prefetch_peer(fabric, p);
		computed = want_port(&work, p, error);
	}
	idmap_clear(&work.duplicated);
	return computed;
}
