/* Records that describe the SA, and the fabric's nodes, ports, links and managers. */
#include "controller/manager/sa/request.h"

enum {
	NODE_INFO_SIZE = 40,
	SWITCH_INFO_SIZE = 20,
	RESPONSE_TIME = 16, /* 268 ms */
	CAN_GET_AND_SET_NOTICES = 1 << 1,
	CAN_SEND_ONLY_FULL_JOIN = 1 << 12,
	CAN_RATE_2X = 1 << 13,
	CAN_RATE_HDR = 1 << 15,
	CAN_RATE_NDR = 1 << 17,
	PIR_CAPABILITIES_COMPONENT = 7,
	PIR_CAPABILITIES2_COMPONENT = 53,
	LR_TO_LID_COMPONENT = 3,
};

static unsigned get_class_port_info(struct request *request)
{
	uint8_t record[CLASS_PORT_INFO_SIZE] = { 0 };

	field_set(record, CPI_BASE_VERSION, UMAD_BASE_VERSION);
	field_set(record, CPI_CLASS_VERSION, UMAD_SA_CLASS_VERSION);
	field_set(record, CPI_CAPABILITIES,
		  CAN_GET_AND_SET_NOTICES | UMAD_SA_CAP_MASK_IS_UD_MCAST_SUP | UMAD_SA_CAP_MASK_IS_MULTIPATH_SUP |
			  UMAD_SA_CAP_MASK_IS_PORTINFO_CAP_MASK_MATCH_SUP);
	field_set(record, CPI_CAPABILITIES2,
		  UMAD_SA_CAP_MASK2_IS_QOS_SUP | UMAD_SA_CAP_MASK2_IS_MCAST_TOP_SUP |
			  UMAD_SA_CAP_MASK2_IS_ADDITIONAL_GUID_SUP | UMAD_SA_CAP_MASK2_IS_FULL_PORTINFO_REC_SUP |
			  UMAD_SA_CAP_MASK2_IS_EXT_SPEEDS_SUP | UMAD_SA_CAP_MASK2_IS_PORT_INFO_CAPMASK2_MATCH_SUP |
			  CAN_SEND_ONLY_FULL_JOIN | CAN_RATE_2X | CAN_RATE_HDR | CAN_RATE_NDR);
	field_set(record, CPI_RESPONSE_TIME, RESPONSE_TIME);
	field_set(record, CPI_REDIRECT_QPN, 1);
	field_set(record, CPI_REDIRECT_Q_KEY, UMAD_QKEY);
	field_set(record, CPI_TRAP_Q_KEY, UMAD_QKEY);
	request_add(request, record);
	return UMAD_SA_STATUS_SUCCESS;
}

const struct record_type class_port_info_type = {
	.attribute = UMAD_ATTR_CLASS_PORT_INFO,
	.size = CLASS_PORT_INFO_SIZE,
	.get_only = true,
	.list = get_class_port_info,
};

static void describe_node(struct request *request, uint32_t port, uint8_t *record)
{
	const struct fabric *fabric = request->view->fabric;
	const struct node *node = port_node(fabric, port);
	uint8_t *info = record + RECORD_ATTRIBUTE_AT;

	memcpy(info, node->info, NODE_INFO_SIZE);
	field_set(info, NI_PORT_GUID, fabric_port(fabric, port)->guid);
	field_set(info, NI_LOCAL_PORT, fabric_port(fabric, port)->number);
	memcpy(record + NR_DESCRIPTION_AT, node->description, strnlen(node->description, SMP_DATA_SIZE));
	request_offer(request, record);
}

const struct record_type node_record_type = {
	.attribute = UMAD_SA_ATTR_NODE_REC,
	.size = NODE_RECORD_SIZE,
	.components = COMPONENT_WIDTHS(16, 16, 8, 8, 8, 8, 64, 64, 64, 16, 16, 32, 8, 24, 512),
	.unmatched = COMPONENT(1),
	.list = request_each_endport,
	.describe = describe_node,
};

/* A bit of the modifier asks for ports that have at least these capabilities, instead of exactly these. */
static bool has_capabilities(const struct request *request, const uint8_t *info, unsigned component,
			     unsigned modifier_bit, unsigned field)
{
	uint32_t wanted = field_get(request->record + RECORD_ATTRIBUTE_AT, field);
	bool at_least = field_get(request->packet->data, MAD_MODIFIER) >> modifier_bit & 1;

	return !request_has(request, COMPONENT(component)) ||
	       (field_get(info, field) & (at_least ? wanted : UINT32_MAX)) == wanted;
}

/* The SA key is 1 unless a key file sets it, so not even that key is given an M_Key. */
static void describe_ports(struct request *request, uint32_t endport, uint8_t *record)
{
	const struct fabric *fabric = request->view->fabric;
	uint8_t *info = record + RECORD_ATTRIBUTE_AT;

	endport_each_port(port, fabric, endport) {
		field_set(record, PIR_PORT, fabric_port(fabric, port)->number);
		memcpy(info, fabric_port(fabric, port)->info, SMP_DATA_SIZE);
		field_set(info, PI_M_KEY, 0);
		if (has_capabilities(request, info, PIR_CAPABILITIES_COMPONENT, 31, PI_CAPABILITIES) &&
		    has_capabilities(request, info, PIR_CAPABILITIES2_COMPONENT, 30, PI_CAPABILITIES2))
			request_offer(request, record);
	}
}

const struct record_type port_record_type = {
	.attribute = UMAD_SA_ATTR_PORT_INFO_REC,
	.size = PORT_RECORD_SIZE,
	.components = COMPONENT_WIDTHS(16, 8, 8, 64, 64, 16, 16, 32, 16, 16, 8, 8, 8, 8, 4, 4, 4, 4, 2, 3, 3, 4, 4, 4,
				       4, 4, 4, 8, 8, 8, 4, 4, 3, 5, 4, 1, 1, 1, 1, 16, 16, 16, 8, 1, 2, 5, 3, 5, 4, 4,
				       16, 8, 24, 16, 4, 4, 3, 5),
	.unmatched = COMPONENT(2) | COMPONENT(PIR_CAPABILITIES_COMPONENT) | COMPONENT(PIR_CAPABILITIES2_COMPONENT),
	.list = request_each_endport,
	.describe = describe_ports,
};

static void describe_links(struct request *request, uint32_t endport, uint8_t *record)
{
	const struct view *view = request->view;
	uint32_t wanted = view_port_of_lid(view, field_get(request->record, LR_TO_LID));

	endport_each_port(port, view->fabric, endport) {
		uint32_t peer = fabric_port(view->fabric, port)->peer;
		uint32_t far = peer == NONE ? NONE : port_endport(view->fabric, peer);

		if (!view_sees(view, request->requester, far) ||
		    (request_has(request, COMPONENT(LR_TO_LID_COMPONENT)) && far != wanted))
			continue;
		field_set(record, LR_FROM_PORT, fabric_port(view->fabric, port)->number);
		field_set(record, LR_TO_PORT, fabric_port(view->fabric, peer)->number);
		field_set(record, LR_TO_LID, view->lids->base[far]);
		request_offer(request, record);
	}
}

const struct record_type link_record_type = {
	.attribute = UMAD_SA_ATTR_LINK_REC,
	.size = LINK_RECORD_SIZE,
	.components = COMPONENT_WIDTHS(16, 8, 8, 16),
	.unmatched = COMPONENT(LR_TO_LID_COMPONENT),
	.list = request_each_endport,
	.describe = describe_links,
};

static void describe_switch(struct request *request, uint32_t port, uint8_t *record)
{
	const struct node *node = port_node(request->view->fabric, port);

	memcpy(record + RECORD_ATTRIBUTE_AT, node->switch_info, SWITCH_INFO_SIZE);
	if (node->type == NODE_SWITCH)
		request_offer(request, record);
}

const struct record_type switch_record_type = {
	.attribute = UMAD_SA_ATTR_SWITCH_INFO_REC,
	.size = SWITCH_RECORD_SIZE,
	.components = COMPONENT_WIDTHS(16, 16, 16, 16, 16, 16, 8, 8, 8, 5, 1, 2, 16, 16, 1, 1, 1, 1, 1, 11, 16),
	.unmatched = COMPONENT(1),
	.list = request_each_endport,
	.describe = describe_switch,
};

/* Other managers are as the last sweep found them. No SM_Key is given. */
static void describe_manager(struct request *request, uint32_t port, uint8_t *record)
{
	const struct view *view = request->view;
	struct manager found = { .port_guid = view_guid(view, port) };
	uint8_t *info = record + RECORD_ATTRIBUTE_AT;

	vec_each(manager, &view->fabric->managers)
		if (manager->port_guid == found.port_guid)
			found = *manager;
	if (port == view->fabric->local_port) {
		found.priority = found.answered ? found.priority : (uint8_t)view->spec->subnet.manager.priority;
		found.answered = true;
		found.state = SM_MASTER;
	}
	field_set(info, SMI_GUID, found.port_guid);
	field_set(info, SMI_ACTIVITY, found.activity);
	field_set(info, SMI_PRIORITY, found.priority);
	field_set(info, SMI_STATE, found.state);
	if (found.answered)
		request_offer(request, record);
}

const struct record_type manager_record_type = {
	.attribute = UMAD_SA_ATTR_SM_INFO_REC,
	.size = SM_RECORD_SIZE,
	.components = COMPONENT_WIDTHS(16, 16, 64, 64, 32, 4, 4),
	.unmatched = COMPONENT(1) | COMPONENT(3),
	.list = request_each_endport,
	.describe = describe_manager,
};
