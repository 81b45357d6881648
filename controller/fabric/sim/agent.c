/* What an endport does with a MAD that has reached it: its own agents answer some, and transports get the rest. */
#include "controller/fabric/sim/internal.h"

enum {
	NOTICE_URGENT = 1,
	NOTICE_SECURITY = 2,
	NOTICE_INFORMATIONAL = 4,
	/* An impostor answers late, so that the recorded owner of its GUID wins a race between the two. */
	IMPOSTOR_DELAY_MS = 20,
};

static void make_reply(struct message *message, uint16_t status)
{
	field_set(message->data, MAD_METHOD, UMAD_METHOD_GET_RESP);
	field_set(message->data, MAD_STATUS, status);
	if (message_is_directed(message))
		field_set(message->data, SMP_RETURNING, 1);
}

static void reply(struct sim *sim, struct message *message, uint16_t status)
{
	const struct sim_quirks *quirks = &sim_node_of(sim, message->port)->quirks;
	unsigned delay_ms = field_get(message->data, MAD_METHOD) == UMAD_METHOD_SET ? quirks->set_ms : quirks->get_ms;

	make_reply(message, status);
	message->port = port_endport(sim->fabric, message->port);
	if (delay_ms && message_is_smp(message))
		clock_schedule(sim, delay_ms, (struct event){ .kind = EVENT_DEPARTURE, .message = message });
	else
		forward_send(sim, message);
}

void agent_raise_trap(struct sim *sim, uint32_t endport, unsigned number, unsigned change_flags)
{
	const uint8_t *info = fabric_port(sim->fabric, endport)->info;
	uint8_t mad[MAD_SIZE] = { 1, UMAD_CLASS_SUBN_LID_ROUTED, 1, UMAD_METHOD_TRAP };
	uint8_t *notice = mad + SMP_DATA_OFFSET;
	unsigned lid = field_get(info, PI_LID);

	if (!field_get(info, PI_SM_LID) || sim_node_of(sim, endport)->off || sim_node_of(sim, endport)->silent)
		return;
	field_set(mad, MAD_TID_LOW, ++sim->totals.traps);
	field_set(mad, MAD_ATTRIBUTE, UMAD_ATTR_NOTICE);
	field_set(notice, NOTICE_IS_GENERIC, 1);
	field_set(notice, NOTICE_PRODUCER, port_node(sim->fabric, endport)->type);
	field_set(notice, NOTICE_TRAP_NUMBER, number);
	field_set(notice, NOTICE_ISSUER_LID, lid);
	if (number == UMAD_SM_LINK_STATE_CHANGED_TRAP) {
		field_set(notice, NOTICE_TYPE, NOTICE_URGENT);
		field_set(notice, NOTICE_128_LID, lid);
	} else if (number == UMAD_SM_LOCAL_CHANGES_TRAP) {
		field_set(notice, NOTICE_TYPE, NOTICE_INFORMATIONAL);
		field_set(notice, NOTICE_144_LID, lid);
		field_set(notice, NOTICE_144_CAPABILITIES, field_get(info, PI_CAPABILITIES));
		field_set(notice, NOTICE_144_LOCAL_CHANGES, change_flags != 0);
		field_set(notice, NOTICE_144_CHANGE_FLAGS, change_flags);
	} else {
		field_set(notice, NOTICE_TYPE, NOTICE_SECURITY);
	}
	struct message *message = message_new(endport, mad, sizeof mad);

	message->address = (struct mad_address){ .lid = (uint16_t)field_get(info, PI_SM_LID),
						 .sl = (uint8_t)field_get(info, PI_SM_SL) };
	forward_send(sim, message);
}

static bool key_opens(const uint8_t *info, const struct message *message)
{
	uint64_t key = field_get64(info, PI_M_KEY);

	return !key || key == field_get64(message->data, SMP_M_KEY);
}

/* False if the SMP is to be dropped. */
static bool check_m_key(struct sim *sim, uint32_t endport, const struct message *message)
{
	uint8_t *info = fabric_port(sim->fabric, endport)->info;
	uint64_t *expiry = &sim->ports[endport].lease_expiry;

	if (*expiry && sim->now >= *expiry) {
		field_set(info, PI_M_KEY_PROTECTION, 0);
		*expiry = 0;
	}
	if (key_opens(info, message)) {
		*expiry = 0;
		return true;
	}
	if (field_get(message->data, MAD_METHOD) == UMAD_METHOD_GET && field_get(info, PI_M_KEY_PROTECTION) < 2)
		return true;
	sim->totals.bad_keys++;
	field_set(info, PI_M_KEY_VIOLATIONS, MIN(field_get(info, PI_M_KEY_VIOLATIONS) + 1, UINT16_MAX));
	if (!*expiry && field_get(info, PI_M_KEY_LEASE))
		*expiry = sim->now + field_get(info, PI_M_KEY_LEASE) * 1000;
	agent_raise_trap(sim, endport, UMAD_SM_BAD_MKEY_TRAP, 0);
	return false;
}

static void describe_node(const struct fabric *fabric, uint32_t arrival, uint8_t *node_info)
{
	memcpy(node_info, port_node(fabric, arrival)->info, SMP_DATA_SIZE);
	field_set(node_info, NI_PORT_GUID, fabric_port(fabric, port_endport(fabric, arrival))->guid);
	field_set(node_info, NI_LOCAL_PORT, fabric_port(fabric, arrival)->number);
}

static struct access access_for(struct sim *sim, struct message *message, uint32_t arrival)
{
	return (struct access){ .sim = sim,
				.node = port_node(sim->fabric, arrival),
				.arrival = arrival,
				.port = port_endport(sim->fabric, arrival),
				.modifier = field_get(message->data, MAD_MODIFIER),
				.reply = message->data + SMP_DATA_OFFSET };
}

static uint16_t access_attribute(struct access *access, unsigned attribute)
{
	if (smp_attribute(attribute)->scope == ATTRIBUTE_OF_SWITCH && access->node->type != NODE_SWITCH)
		return STATUS_UNSUPPORTED;
	switch (attribute) {
	case UMAD_SM_ATTR_NODE_DESC:
		memcpy(access->reply, access->node->description, SMP_DATA_SIZE);
		break;
	case UMAD_SM_ATTR_NODE_INFO:
		describe_node(access->sim->fabric, access->arrival, access->reply);
		break;
	case UMAD_SM_ATTR_PORT_INFO:
		return access_port_info(access);
	case UMAD_SM_ATTR_PKEY_TABLE:
		return access_pkeys(access);
	case UMAD_SM_ATTR_SLVL_TABLE:
		return access_sl2vl(access);
	case UMAD_SM_ATTR_VL_ARB_TABLE:
		return access_vlarb(access);
	case UMAD_SM_ATTR_GUID_INFO:
		return access_guids(access);
	case UMAD_SM_ATTR_SWITCH_INFO:
		return access_switch_info(access);
	case UMAD_SM_ATTR_LINEAR_FT:
		return access_lft(access);
	case UMAD_SM_ATTR_MCAST_FT:
		return access_mft(access);
	default:
		return STATUS_UNSUPPORTED;
	}
	return access->wanted ? STATUS_UNSUPPORTED : access->modifier ? STATUS_INVALID : 0;
}

/* An SMP holds its place until its answer is read or the clock moves on. */
static bool join_vl15_queue(struct sim *sim, struct message *message)
{
	struct node_extra *node = sim_node_of(sim, message->port);

	if (node->queued_at != sim->now)
		node->queued = 0;
	if (node->queued >= (sim->faults.vl15_depth ? sim->faults.vl15_depth : SIM_VL15_DEPTH)) {
		sim->totals.overflows++;
		performance_count(sim, message->port, COUNTER_VL15_DROPS);
		return false;
	}
	node->queued++;
	message->held_at = node->queued_at = sim->now;
	message->held_node = fabric_port(sim->fabric, message->port)->node;
	return true;
}

/* A device answers before it restarts a link, so the answer leaves although the link is down by now. */
static void reply_across_restart(struct sim *sim, struct message *message, uint16_t status)
{
	uint8_t *info = fabric_port(sim->fabric, message->port)->info;

	if (sim->faults.lose_bounce_replies || field_get(info, PI_PHYSICAL_STATE) != PHYSICAL_POLLING ||
	    sim_chance(sim, sim->faults.loss)) {
		g_free(message);
		return;
	}
	make_reply(message, status);
	message->port = port_endport(sim->fabric, message->port);
	field_set(info, PI_STATE, PORT_INIT);
	forward_now(sim, message);
	field_set(info, PI_STATE, PORT_DOWN);
}

/* True if the node's defect has dealt with the message. */
static bool fumble_set(struct sim *sim, struct message *message)
{
	const struct sim_defect *defect = &sim_node_of(sim, message->port)->defect;
	unsigned attribute = field_get(message->data, MAD_ATTRIBUTE);

	if (defect->manner == SIM_OBEYS || field_get(message->data, MAD_METHOD) != UMAD_METHOD_SET ||
	    (defect->attribute && defect->attribute != attribute) || sim_chance(sim, defect->obedience))
		return false;
	struct access access = access_for(sim, message, message->port);

	sim->totals.sets++;
	sim->totals.refused += defect->manner == SIM_REFUSES;
	if (defect->manner == SIM_DROPS) {
		g_free(message);
		return true;
	}
	if (defect->manner != SIM_PRETENDS) {
		memset(access.reply, 0, SMP_DATA_SIZE);
		access_attribute(&access, attribute);
	}
	reply(sim, message, defect->manner == SIM_REFUSES ? STATUS_INVALID : 0);
	return true;
}

static void answer_smp(struct sim *sim, struct message *message)
{
	uint32_t endport = port_endport(sim->fabric, message->port);
	bool is_set = field_get(message->data, MAD_METHOD) == UMAD_METHOD_SET;
	bool was_up = sim_link_is_up(sim, message->port);
	uint8_t wanted[SMP_DATA_SIZE];
	struct access access = access_for(sim, message, message->port);
	struct sim_set set = { .node = fabric_port(sim->fabric, endport)->node,
			       .modifier = access.modifier,
			       .data = wanted,
			       .attribute = (uint16_t)field_get(message->data, MAD_ATTRIBUTE) };

	access.wanted = is_set ? wanted : NULL;
	memcpy(wanted, access.reply, sizeof wanted);
	memset(access.reply, 0, sizeof wanted);
	set.status = field_get(message->data, MAD_CLASS_VERSION) == 1 ? access_attribute(&access, set.attribute)
								      : UMAD_STATUS_BAD_VERSION;
	set.port = access.port;
	if (!is_set && set.attribute == UMAD_SM_ATTR_PORT_INFO && field_get(access.reply, PI_M_KEY_PROTECTION) &&
	    !key_opens(access.reply, message))
		field_set(access.reply, PI_M_KEY, 0);
	sim->totals.sets += is_set;
	sim->totals.gets += !is_set;
	sim->totals.refused += set.status != 0;
	if (was_up && !sim_link_is_up(sim, message->port) && field_get(message->data, SMP_HOP_COUNT))
		reply_across_restart(sim, message, set.status);
	else
		reply(sim, message, set.status);
	if (is_set && sim->observer)
		sim->observer(sim, &set, sim->observer_context);
}

struct manager *agent_recorded_manager(const struct sim *sim, uint32_t endport)
{
	vec_each(manager, &sim->fabric->managers)
		if (manager->port_guid == fabric_port(sim->fabric, endport)->guid)
			return manager;
	return NULL;
}

static bool takes_handover(const struct sim *sim, const struct message *message, const struct manager *manager)
{
	return field_get(message->data, MAD_METHOD) == UMAD_METHOD_SET &&
	       field_get(message->data, MAD_MODIFIER) == SM_CONTROL_HANDOVER && manager->state == SM_STANDBY &&
	       sim_node_of(sim, message->port)->defect.manner == SIM_OBEYS;
}

static void answer_as_recorded(struct sim *sim, struct message *message, struct manager *manager)
{
	uint8_t *data = message->data + SMP_DATA_OFFSET;

	if (!manager->answered) {
		g_free(message);
		return;
	}
	if (takes_handover(sim, message, manager))
		manager->state = SM_MASTER;
	memset(data, 0, SMP_DATA_SIZE);
	field_set(data, SMI_GUID, manager->port_guid);
	field_set(data, SMI_KEY, manager->sm_key);
	/* Its heartbeat goes on, or a standby would take it for hung. */
	field_set(data, SMI_ACTIVITY, manager->activity + (sim->now - SIM_EPOCH_MS) / 1000);
	field_set(data, SMI_PRIORITY, manager->priority);
	field_set(data, SMI_STATE, manager->state);
	reply(sim, message, 0);
}

static bool is_get_or_set(const struct message *message)
{
	unsigned method = field_get(message->data, MAD_METHOD);

	return method == UMAD_METHOD_GET || method == UMAD_METHOD_SET;
}

/* SMInfo, traps and the SA class pass the device by. Any transport stands in for a subscriber's own queue pair. */
static void hand_to_software(struct sim *sim, struct message *message, uint32_t endport)
{
	bool is_smp = message_is_smp(message);
	bool is_report = field_get(message->data, MAD_METHOD) == UMAD_METHOD_REPORT;
	struct attachment *taker = attachment_at(sim, endport, !is_report);
	struct manager *recorded = is_smp ? agent_recorded_manager(sim, endport) : NULL;

	if (taker && (is_smp || field_get(message->data, MAD_CLASS) == UMAD_CLASS_SUBN_ADM))
		attachment_enqueue(taker, message);
	else if (!is_get_or_set(message))
		g_free(message);
	else if (recorded)
		answer_as_recorded(sim, message, recorded);
	else
		reply(sim, message, STATUS_UNSUPPORTED);
}

static void receive_response(struct sim *sim, struct message *message, uint32_t endport)
{
	if (attachment_take_response(sim, message))
		return;
	if (message_is_smp(message) && field_get(message->data, MAD_METHOD) == UMAD_METHOD_TRAP_REPRESS &&
	    check_m_key(sim, endport, message))
		sim->totals.represses++;
	g_free(message);
}

static void answer_vendor(struct sim *sim, struct message *message)
{
	uint16_t status = 0;

	if (vendor_answer(sim, message, &status))
		reply(sim, message, status);
	else
		g_free(message);
}

void agent_receive(struct sim *sim, struct message *message)
{
	uint32_t endport = port_endport(sim->fabric, message->port);
	bool is_smp = message_is_smp(message);
	bool is_vendor = vendor_is_addressed(message);
	bool is_general = !is_smp && (is_vendor || field_get(message->data, MAD_CLASS) == UMAD_CLASS_PERF_MGMT);
	bool for_device = is_get_or_set(message) &&
			  (is_smp ? field_get(message->data, MAD_ATTRIBUTE) != UMAD_SM_ATTR_SM_INFO : is_general);

	if (message_is_response(message)) {
		receive_response(sim, message, endport);
		return;
	}
	bool heard = field_get(message->data, MAD_BASE_VERSION) == 1 &&
		     !(sim_node_of(sim, endport)->silent && (is_smp || is_general));

	if (heard && !for_device)
		hand_to_software(sim, message, endport);
	else if (!heard || (is_smp && (!join_vl15_queue(sim, message) || !check_m_key(sim, endport, message))))
		g_free(message);
	else if (is_vendor)
		answer_vendor(sim, message);
	else if (is_general)
		reply(sim, message, performance_answer(sim, message));
	else if (!fumble_set(sim, message))
		answer_smp(sim, message);
}

/* The cabled port whose identity the device behind `port` claims, or NONE. */
static uint32_t claimed_port(const struct fabric *fabric, const struct port *port)
{
	uint32_t endport = fabric_find_port(fabric, port->fault_guid);
	uint32_t node = fabric_find_node(fabric, port->fault_guid);

	if (endport != NONE && !port_on_switch(fabric, endport))
		return endport;
	if (node == NONE)
		return NONE;
	fabric_each_port(p, fabric_node(fabric, node))
		if (fabric_port(fabric, p)->peer != NONE)
			return p;
	return NONE;
}

/* Answers a Get as the rightful owner would, but as a device with no manager and only the link to `near`. */
static uint16_t impersonate(struct sim *sim, struct message *message, const struct port *near, uint32_t claimed)
{
	unsigned attribute = field_get(message->data, MAD_ATTRIBUTE);
	struct access access = access_for(sim, message, claimed);
	uint16_t status = access_attribute(&access, attribute);
	uint8_t *answer = access.reply;

	if (attribute == UMAD_SM_ATTR_NODE_INFO && access.node->guid != near->fault_guid)
		field_set(answer, NI_NODE_GUID, ~near->fault_guid);
	if (attribute != UMAD_SM_ATTR_PORT_INFO)
		return status;
	field_set(answer, PI_CAPABILITIES, field_get(answer, PI_CAPABILITIES) & ~(uint32_t)CAP_IS_SM);
	if (access.port != access.node->first_port)
		field_set(answer, PI_STATE, access.port == claimed ? field_get(near->info, PI_STATE) : PORT_DOWN);
	return status;
}

void agent_imitate_fault(struct sim *sim, struct message *message, uint32_t port)
{
	const struct port *near = fabric_port(sim->fabric, port);
	uint32_t claimed = near->fault == FAULT_DUPLICATE ? claimed_port(sim->fabric, near) : NONE;

	if (field_get(message->data, MAD_METHOD) != UMAD_METHOD_GET ||
	    (near->fault != FAULT_NONSENSE && claimed == NONE)) {
		g_free(message);
		return;
	}
	/* All zeros is nonsense enough. There is no far end, so the answer starts from the near one. */
	memset(message->data + SMP_DATA_OFFSET, 0, SMP_DATA_SIZE);
	make_reply(message, claimed == NONE ? 0 : impersonate(sim, message, near, claimed));
	message->port = port_endport(sim->fabric, port);
	message->skipped_hops = 1;
	clock_schedule(sim, IMPOSTOR_DELAY_MS, (struct event){ .kind = EVENT_DEPARTURE, .message = message });
}
