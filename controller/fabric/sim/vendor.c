/* The attributes of schema/fabric/vendor.h. A device has those that its record holds, and takes a Set of none. */
#include "controller/fabric/sim/internal.h"
#include "schema/fabric/vendor_facts.h"

static bool is_indexed_by_vport(enum vendor_item item)
{
	return item == VENDOR_VPORT_INFO || item == VENDOR_VNODE_INFO || item == VENDOR_VNODE_DESCRIPTION;
}

static bool node_has(const struct fabric *fabric, const struct node *node, enum vendor_item item)
{
	if (TOPIC_VIRTUAL_PORTS >> item & 1)
		item = VENDOR_VIRTUALIZATION;
	fabric_each_port(p, node)
		if (vendor_get(fabric, p, item, 0))
			return true;
	return false;
}

/* VENDOR_ITEM_COUNT if there is none. */
static enum vendor_item item_of(const uint8_t *mad)
{
	unsigned class = field_get(mad, MAD_CLASS), attribute = field_get(mad, MAD_ATTRIBUTE);
	enum vendor_item item = 0;

	if (class == UMAD_CLASS_SUBN_LID_ROUTED)
		class = UMAD_CLASS_SUBN_DIRECTED_ROUTE;
	for (; item < VENDOR_ITEM_COUNT; item++) {
		const struct vendor_layout *layout = vendor_layout(item);

		if (item != VENDOR_PERFORMANCE_CLASS && layout->class == class && layout->attribute == attribute &&
		    (attribute != NVIDIA_ATTR_REGISTER || layout->modifier == field_get(mad, MAD_MODIFIER)))
			break;
	}
	return item;
}

bool vendor_is_addressed(const struct message *message)
{
	return field_get(message->data, MAD_CLASS) == CLASS_NVIDIA || item_of(message->data) != VENDOR_ITEM_COUNT;
}

static bool is_sound_register_request(enum vendor_item item, const uint8_t *mad)
{
	const uint8_t *data = mad + REGISTER_OFFSET;

	if (field_get(mad + NVIDIA_DATA_OFFSET, REGISTER_BLOCK))
		return false;
	if (item == VENDOR_TEMPERATURE)
		return !field_get(data, MTMP_SENSOR);
	if (field_get(data, REGISTER_NUMBERING) != NUMBERING_INFINIBAND)
		return false;
	if (item == VENDOR_MODULE)
		return field_get(data, PDDR_PAGE) == PDDR_PAGE_MODULE &&
		       field_get(data, PDDR_POWER_UNIT) == POWER_IN_MICROWATTS;
	return field_get(data, PPCNT_GROUP) == PPCNT_GROUP_STATISTICS && !field_get(data, PPCNT_CLEAR);
}

/* An adapter answers for the port that the packet came in by, and for no other. */
static uint32_t numbered_port(const struct fabric *fabric, uint32_t arrival, unsigned number)
{
	const struct node *node = port_node(fabric, arrival);

	if (node->type == NODE_SWITCH)
		return number <= node->port_count ? node->first_port + number : NONE;
	return !number || number == fabric_port(fabric, arrival)->number ? arrival : NONE;
}

/* The port that a request is about, or NONE if it is invalid. */
static uint32_t locate(const struct sim *sim, const struct message *message, enum vendor_item item, uint32_t *index)
{
	const struct vendor_layout *layout = vendor_layout(item);
	const uint8_t *data = message->data + layout->offset;
	uint32_t modifier = field_get(message->data, MAD_MODIFIER);

	if (item == VENDOR_EXTENDED_PORT_INFO || item == VENDOR_FEC_MODE)
		return numbered_port(sim->fabric, message->port, modifier);
	if (item == VENDOR_FEC_COUNTERS)
		return numbered_port(sim->fabric, message->port, field_get(data, PERF_PORT_SELECT));
	if (layout->attribute == NVIDIA_ATTR_REGISTER && !is_sound_register_request(item, message->data))
		return NONE;
	if (item == VENDOR_MODULE || item == VENDOR_ERROR_RATES)
		return numbered_port(sim->fabric, message->port, field_get(data, REGISTER_PORT));
	if (is_indexed_by_vport(item) && sim_node_of(sim, message->port)->quirks.vport_index_is_low)
		modifier <<= VPORT_INDEX_SHIFT;
	if (is_indexed_by_vport(item)) {
		*index = modifier >> VPORT_INDEX_SHIFT;
		return modifier & UINT16_MAX ? NONE : message->port;
	}
	*index = modifier ^ layout->modifier;
	return message->port;
}

/* The class must have ClassPortInfo, and only a device that has some of it has the class. */
static uint16_t refuse(const struct sim *sim, struct message *message)
{
	const struct node *node = port_node(sim->fabric, message->port);
	bool has_registers =
		node_has(sim->fabric, node, VENDOR_TEMPERATURE) || node_has(sim->fabric, node, VENDOR_MODULE);
	unsigned attribute = field_get(message->data, MAD_ATTRIBUTE);

	if (attribute == UMAD_ATTR_CLASS_PORT_INFO &&
	    (has_registers || node_has(sim->fabric, node, VENDOR_FIRMWARE_BY_LID)))
		return 0;
	return attribute == NVIDIA_ATTR_REGISTER && has_registers ? NVIDIA_STATUS_NO_REGISTER : STATUS_UNSUPPORTED;
}

static uint16_t access_item(const struct sim *sim, struct message *message)
{
	enum vendor_item item = item_of(message->data);
	uint32_t index = 0;

	if (field_get(message->data, MAD_CLASS_VERSION) != 1)
		return UMAD_STATUS_BAD_VERSION;
	if (field_get(message->data, MAD_METHOD) != UMAD_METHOD_GET)
		return STATUS_UNSUPPORTED;
	if (item == VENDOR_ITEM_COUNT)
		return refuse(sim, message);
	uint32_t port = locate(sim, message, item, &index);
	const uint8_t *held = port == NONE ? NULL : vendor_get(sim->fabric, port, item, index);

	if (!held)
		return node_has(sim->fabric, port_node(sim->fabric, message->port), item) ? STATUS_INVALID
											  : refuse(sim, message);
	memcpy(message->data + vendor_layout(item)->offset, held, vendor_layout(item)->size);
	if (item == VENDOR_FIRMWARE_BY_LID)
		field_set(message->data + NVIDIA_DATA_OFFSET, HW_DEVICE_ID,
			  field_get(port_node(sim->fabric, port)->info, NI_DEVICE_ID));
	return 0;
}

bool vendor_answer(struct sim *sim, struct message *message, uint16_t *status)
{
	*status = access_item(sim, message);
	sim->totals.vendor_requests++;
	sim->totals.sets += field_get(message->data, MAD_METHOD) == UMAD_METHOD_SET;
	return *status != STATUS_UNSUPPORTED || !sim_node_of(sim, message->port)->quirks.drops_unknown;
}

static void add_capability(struct fabric *fabric, uint32_t port, enum port_capability2 capability)
{
	uint8_t *info = fabric_port(fabric, port_endport(fabric, port))->info;

	field_set(info, PI_CAPABILITIES, field_get(info, PI_CAPABILITIES) | CAP_CAPABILITIES2);
	field_set(info, PI_CAPABILITIES2, field_get(info, PI_CAPABILITIES2) | capability);
}

void vendor_advertise(struct sim *sim, uint32_t port)
{
	if (vendor_get(sim->fabric, port, VENDOR_VIRTUALIZATION, 0))
		add_capability(sim->fabric, port, CAP2_VIRTUALIZATION);
	if (vendor_get(sim->fabric, port, VENDOR_FEC_MODE, 0))
		add_capability(sim->fabric, port, CAP2_PORT_INFO_EXTENDED);
}

void sim_set_vendor(struct sim *sim, uint32_t port, enum vendor_item item, uint32_t index, const uint8_t *data)
{
	sim_lock(sim);
	vendor_put(sim->fabric, port, item, index, data);
	vendor_advertise(sim, port);
	sim_unlock(sim);
}
