#include "policies/ports.h"

#include "policies/generated_key.h"
#include "policies/power.h"

enum { VL_STALL_COUNT = 7, ERROR_THRESHOLD = 8 };

/* What the wanted settings depend on, besides the rest of the target and the fabric. */
struct port_policy {
	struct keyring keyring;
	bool beside_manager;
	struct idmap duplicated; /* GUIDs that a second device claims */
	uint8_t *power;          /* by port: the physical state to give it, or 0 */
};

struct work {
	const struct target *target;
	const struct port_policy *policy;
	struct scope scope;
};

static void want_address(const struct work *work, uint32_t port, uint8_t *info)
{
	const struct fabric *fabric = work->scope.fabric;
	const struct spec_subnet *subnet = &work->scope.spec->subnet;
	const struct lid_map *lids = work->target->lids;
	const struct keyring *keyring = &work->policy->keyring;

	field_set(info, PI_GID_PREFIX, subnet->prefix);
	field_set(info, PI_LID, lids->base[port]);
	field_set(info, PI_LMC, lids->lmc[port]);
	field_set(info, PI_SUBNET_TIMEOUT, subnet->timeout);
	if (!work->policy->beside_manager) {
		field_set(info, PI_SM_LID, lids->base[fabric->local_port]);
		field_set(info, PI_SM_SL, 0);
	}
	if (keyring->manages_m_key) {
		uint64_t key = keyring_m_key(keyring, 0, fabric_port(fabric, port)->guid);

		field_set(info, PI_M_KEY, key);
		field_set(info, PI_M_KEY_PROTECTION, key ? subnet->manager.m_key_protection : 0);
		field_set(info, PI_M_KEY_LEASE, key ? subnet->manager.m_key_lease_s : 0);
	} else {
		generated_key_want(&keyring->generated, work->scope.spec, fabric_port(fabric, port), info);
	}
}

static unsigned common_capability(const struct fabric *fabric, uint32_t port, unsigned field, unsigned limit)
{
	unsigned there = port_get(fabric, fabric_port(fabric, port)->peer, field);

	return CLAMP(MIN(port_get(fabric, port, field), there), 1, limit);
}

static unsigned link_mtu(const struct spec *spec, const struct fabric *fabric, uint32_t port)
{
	return common_capability(fabric, port, PI_MTU_CAP, mtu_code(spec->subnet.mtu));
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

	return work->policy->duplicated.count && !port_on_switch(fabric, port) && port != fabric->local_port &&
	       (idmap_get(&work->policy->duplicated, fabric_port(fabric, port)->guid) != NONE ||
		idmap_get(&work->policy->duplicated, port_node(fabric, port)->guid) != NONE);
}

static void want_link(const struct work *work, uint32_t port, uint8_t *info)
{
	const struct fabric *fabric = work->scope.fabric;
	const struct spec_subnet *subnet = &work->scope.spec->subnet;
	uint32_t peer = fabric_port(fabric, port)->peer;
	unsigned high_limit = 0;

	field_set(info, PI_NEIGHBOR_MTU, link_mtu(work->scope.spec, fabric, port));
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

bool port_wanted(const struct target *target, const struct fabric *fabric, uint32_t port, uint8_t info[SMP_DATA_SIZE])
{
	const struct work work = { target, target->port_policy, { target->spec, fabric, target->identity } };
	const struct port *observed = fabric_port(fabric, port);
	enum port_use use = target->identity->use[port];

	memcpy(info, observed->info, SMP_DATA_SIZE);
	if (!port_on_switch(fabric, port) && !port_is_endport(fabric, port))
		return false;
	if (target->lids->base[port])
		want_address(&work, port, info);
	if (!observed->number && target->lids->base[port])
		want_port0(&work, port, info);
	else if (work.policy->power[port])
		field_set(info, PI_PHYSICAL_STATE, work.policy->power[port]);
	else if (observed->peer != NONE && use == USE_ISOLATED)
		field_set(info, PI_STATE, PORT_INIT);
	else if (observed->peer != NONE && use != USE_DISABLED)
		want_link(&work, port, info);
	return true;
}

unsigned port_wanted_mtu(const struct target *target, const struct fabric *fabric, uint32_t port)
{
	return target->identity->use[port] >= USE_ISOLATED ? port_get(fabric, port, PI_NEIGHBOR_MTU)
							   : link_mtu(target->spec, fabric, port);
}

bool ports_prepare(struct target *target, const struct target_inputs *inputs, struct findings *findings, GError **error)
{
	const struct fabric *fabric = inputs->fabric;
	const struct scope scope = { inputs->spec, fabric, target->identity };
	struct port_policy *policy = arena_array(target->arena, struct port_policy, 1);

	policy->keyring = *inputs->keyring;
	policy->beside_manager = inputs->beside_manager;
	policy->power = arena_array(target->arena, uint8_t, fabric->ports.count);
	arena_adopt(target->arena, &policy->duplicated, (GDestroyNotify)idmap_clear);
	target->port_policy = policy;
	for (uint32_t p = 0; p < fabric->ports.count; p++) {
		const struct port *port = fabric_port(fabric, p);

		if (port->fault == FAULT_DUPLICATE)
			idmap_put(&policy->duplicated, port->fault_guid, port->node);
		if (port->number && (port->peer == NONE || target->identity->use[p] == USE_DISABLED) &&
		    !power_choose(&scope, inputs->memory, inputs->today, p, &policy->power[p], findings, error))
			return false;
	}
	return true;
}
