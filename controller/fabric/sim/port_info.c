/* PortInfo. As on a real device, a Set keeps its valid fields even when another gets it refused. */
#include "controller/fabric/sim/internal.h"

enum { EXTENDED_SPEEDS_OFF = 30 };

struct change {
	struct access *access;
	uint8_t *info;
	bool refused;
};

static uint32_t wanted(const struct change *change, unsigned field)
{
	return field_get(change->access->wanted, field);
}

static void keep(struct change *change, unsigned field)
{
	field_set(change->info, field, field_get64(change->access->wanted, field));
}

/* True if the value changed. */
static bool keep_within(struct change *change, unsigned field, unsigned highest)
{
	uint32_t before = field_get(change->info, field);

	if (wanted(change, field) && wanted(change, field) <= highest)
		keep(change, field);
	else
		change->refused = true;
	return field_get(change->info, field) != before;
}

/* Zero leaves the mask, and all ones enables everything supported. */
static void keep_enabled(struct change *change, unsigned field, unsigned supported_field)
{
	uint32_t value = wanted(change, field);
	uint32_t supported = field_get(change->info, supported_field);

	if (value == (1U << field_bits(field)) - 1)
		field_set(change->info, field, supported);
	else if (field == PI_SPEED_EXT_ENABLED && value == EXTENDED_SPEEDS_OFF)
		field_set(change->info, field, 0);
	else if (value & ~supported)
		change->refused = true;
	else if (value)
		keep(change, field);
}

static void set_endport_fields(struct change *change, bool is_base_port0)
{
	static const unsigned plain[] = { PI_M_KEY, PI_GID_PREFIX,    PI_M_KEY_LEASE, PI_M_KEY_PROTECTION,
					  PI_SM_SL, PI_SUBNET_TIMEOUT };
	static const unsigned violations[] = { PI_M_KEY_VIOLATIONS, PI_P_KEY_VIOLATIONS, PI_Q_KEY_VIOLATIONS };

	for (size_t i = 0; i < G_N_ELEMENTS(plain); i++)
		keep(change, plain[i]);
	for (size_t i = 0; i < G_N_ELEMENTS(violations); i++)
		if (!wanted(change, violations[i]))
			keep(change, violations[i]);
	keep_within(change, PI_LID, LID_UNICAST_MAX);
	keep_within(change, PI_SM_LID, LID_UNICAST_MAX);
	if (is_base_port0 && wanted(change, PI_LMC) > field_get(change->info, PI_LMC))
		change->refused = true;
	else
		keep(change, PI_LMC);
	fabric_port(change->access->sim->fabric, change->access->port)->m_key = field_get64(change->info, PI_M_KEY);
}

/* True if the MTU or the number of VLs changed. */
static bool set_link_fields(struct change *change)
{
	static const unsigned plain[] = { PI_VL_HIGH_LIMIT, PI_VL_STALL_COUNT, PI_HOQ_LIFE, PI_PHYSICAL_ERRORS,
					  PI_OVERRUN_ERRORS };
	const struct access *access = change->access;

	for (size_t i = 0; i < G_N_ELEMENTS(plain); i++)
		keep(change, plain[i]);
	keep_enabled(change, PI_WIDTH_ENABLED, PI_WIDTH_SUPPORTED);
	keep_enabled(change, PI_SPEED_ENABLED, PI_SPEED_SUPPORTED);
	if (access->modifier & PORT_INFO_EXTENDED_SPEEDS) {
		keep_enabled(change, PI_SPEED_EXT_ENABLED, PI_SPEED_EXT_SUPPORTED);
		keep_enabled(change, PI_SPEED_EXT2_ENABLED, PI_SPEED_EXT2_SUPPORTED);
	}
	if (wanted(change, PI_LINK_DOWN_DEFAULT))
		keep_within(change, PI_LINK_DOWN_DEFAULT, PHYSICAL_POLLING);
	if (access->node->type == NODE_SWITCH && access->port != access->node->first_port) {
		if (field_get(access->node->switch_info, SI_CAN_ENFORCE_INBOUND))
			keep(change, PI_ENFORCE_INBOUND);
		if (field_get(access->node->switch_info, SI_CAN_ENFORCE_OUTBOUND))
			keep(change, PI_ENFORCE_OUTBOUND);
	}
	bool new_mtu = keep_within(change, PI_NEIGHBOR_MTU, field_get(change->info, PI_MTU_CAP));
	bool new_vls = wanted(change, PI_OPERATIONAL_VLS) &&
		       keep_within(change, PI_OPERATIONAL_VLS, field_get(change->info, PI_VL_CAP));

	return new_mtu || new_vls;
}

static bool may_enter(const struct fabric *fabric, uint32_t port, unsigned state)
{
	const struct port *near = fabric_port(fabric, port);

	if (state != PORT_ARMED && state != PORT_ACTIVE)
		return false;
	if (field_get(near->info, PI_STATE) != state - 1)
		return false;
	return state == PORT_ARMED || !near->number ||
	       (near->peer != NONE && port_get(fabric, near->peer, PI_STATE) >= PORT_ARMED);
}

static void restart(struct change *change, unsigned physical)
{
	struct sim *sim = change->access->sim;
	uint32_t port = change->access->port;

	if (!fabric_port(sim->fabric, port)->number) {
		field_set(change->info, PI_STATE, PORT_INIT);
		return;
	}
	link_restart(sim, port);
	if (physical)
		field_set(change->info, PI_PHYSICAL_STATE, physical);
}

static void set_states(struct change *change, bool link_changed)
{
	const struct access *access = change->access;
	unsigned state = wanted(change, PI_STATE);
	unsigned physical = wanted(change, PI_PHYSICAL_STATE);
	bool is_port0 = access->port == access->node->first_port;
	bool disrupted = link_changed && !is_port0 && field_get(change->info, PI_STATE) >= PORT_ARMED;

	if (physical > PHYSICAL_DISABLED || (physical && (state > PORT_DOWN || is_port0))) {
		change->refused = true;
		physical = state = 0;
	}
	if (physical || state == PORT_DOWN || disrupted)
		restart(change, physical);
	if (state <= PORT_DOWN)
		return;
	if (may_enter(access->sim->fabric, access->port, state))
		field_set(change->info, PI_STATE, state);
	else
		change->refused = true;
}

static uint16_t set_port_info(struct access *access)
{
	const struct fabric *fabric = access->sim->fabric;
	struct change change = { .access = access, .info = fabric_port(fabric, access->port)->info };
	bool is_base_port0 =
		access->port == access->node->first_port && !field_get(access->node->switch_info, SI_ENHANCED_PORT0);

	if (access->port == port_endport(fabric, access->port))
		set_endport_fields(&change, is_base_port0);
	if (is_base_port0)
		change.refused |= wanted(&change, PI_STATE) || wanted(&change, PI_PHYSICAL_STATE);
	else
		set_states(&change, set_link_fields(&change));
	return change.refused ? STATUS_INVALID : 0;
}

uint16_t access_port_info(struct access *access)
{
	const struct fabric *fabric = access->sim->fabric;
	bool is_switch = access->node->type == NODE_SWITCH;
	uint32_t number = access->modifier & ~PORT_INFO_EXTENDED_SPEEDS;
	uint16_t status = 0;

	if (number > access->node->port_count)
		return STATUS_INVALID;
	if (number || is_switch)
		access->port = access->node->first_port + number;
	if (number != access->modifier && !port_can(fabric, access->port, CAP_EXTENDED_SPEEDS))
		return STATUS_INVALID;
	/* An adapter ignores a Set that comes through another of its ports, and reports success. */
	bool takes_set = access->wanted && (is_switch || access->port == access->arrival);

	if (takes_set)
		status = set_port_info(access);
	memcpy(access->reply, fabric_port(fabric, access->port)->info, SMP_DATA_SIZE);
	field_set(access->reply, PI_LOCAL_PORT, fabric_port(fabric, access->arrival)->number);
	if (number == access->modifier && sim_node_of(access->sim, access->port)->quirks.hides_extended_speeds) {
		field_set(access->reply, PI_SPEED_EXT_ACTIVE, 0);
		field_set(access->reply, PI_SPEED_EXT2_ACTIVE, 0);
	}
	bool reregisters = takes_set && field_get(access->wanted, PI_CLIENT_REREGISTER) &&
			   port_can(fabric, access->port, CAP_CLIENT_REREGISTER);

	field_set(access->reply, PI_CLIENT_REREGISTER, reregisters);
	access->sim->totals.reregisters += reregisters;
	return status;
}
