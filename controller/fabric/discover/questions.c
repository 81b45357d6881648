#include "controller/fabric/discover/questions.h"

#include "controller/fabric/mad/pipeline.h"
#include "schema/fabric/counters.h"
#include "schema/fabric/vendor_facts.h"
#include "schema/fabric/vports.h"

static bool is_cabled(const struct fabric *fabric, uint32_t port)
{
	return fabric_port(fabric, port)->peer != NONE;
}

/* Slower links have no need of FEC, and their symbol errors tell enough. */
static bool is_fast(const struct fabric *fabric, uint32_t port)
{
	return is_cabled(fabric, port) && port_rate(fabric, port).speed >= SPEED_HDR;
}

static bool has_fast_port(const struct fabric *fabric, const struct node *node)
{
	fabric_each_port(p, node)
		if (is_fast(fabric, p))
			return true;
	return false;
}

/* For the items that have no index. */
static bool applies(const struct fabric *fabric, uint32_t port, enum vendor_item item)
{
	const struct node *node = port_node(fabric, port);
	bool has_fec_mode = port_can2(fabric, port, CAP2_PORT_INFO_EXTENDED);

	switch (item) {
	case VENDOR_FIRMWARE_BY_LID:
		return node_is_nvidia(node) && !vendor_get(fabric, port, VENDOR_FIRMWARE, 0);
	case VENDOR_ADAPTIVE_ROUTING:
		return node_is_nvidia(node) && node->type == NODE_SWITCH && node_lft_top(node);
	case VENDOR_EXTENDED_PORT_INFO:
		return node_is_nvidia(node) && is_cabled(fabric, port) && port_rate(fabric, port).speed == SPEED_QDR;
	case VENDOR_VIRTUALIZATION:
		return port_offers_vports(fabric, port) && port_get(fabric, port, PI_STATE) > PORT_INIT;
	case VENDOR_MODULE:
		/* The cable of a link that is down is the one that somebody will look for. */
		return node_is_nvidia(node) && fabric_port(fabric, port)->number && !port_is_absent(fabric, port);
	case VENDOR_ERROR_RATES:
		return node_is_nvidia(node) && is_fast(fabric, port);
	case VENDOR_PERFORMANCE_CLASS:
		return has_fec_mode && has_fast_port(fabric, node);
	case VENDOR_FEC_MODE:
		return has_fec_mode && is_fast(fabric, port);
	case VENDOR_FEC_COUNTERS:
		return port_counts_rs_fec(fabric, port);
	default:
		return node_is_nvidia(node);
	}
}

static uint32_t next_identified(const struct fabric *fabric, uint32_t port, uint32_t from)
{
	uint32_t vport = vport_next(fabric, port, from ? from - 1 : 0);

	while (vport != NONE && !vport_is_identified(fabric, port, vport))
		vport = vport_next(fabric, port, vport);
	return vport;
}

static uint32_t next_pkey_block(const struct fabric *fabric, uint32_t port, uint32_t from)
{
	for (uint32_t vport = next_identified(fabric, port, from >> VPORT_INDEX_SHIFT); vport != NONE;
	     vport = next_identified(fabric, port, vport + 1)) {
		uint32_t index = MAX(from, vport << VPORT_INDEX_SHIFT);

		if ((index & UINT16_MAX) * PKEY_BLOCK_SIZE < vport_pkey_capacity(fabric, port, vport))
			return index;
	}
	return NONE;
}

uint32_t question_next(const struct fabric *fabric, uint32_t port, enum vendor_item item, uint32_t from)
{
	if (!port_is_endport(fabric, port_endport(fabric, port)))
		return NONE;
	if (vendor_layout(item)->class != UMAD_CLASS_SUBN_DIRECTED_ROUTE &&
	    !(port_has_agents(fabric, fabric->local_port) && port_has_agents(fabric, port_endport(fabric, port))))
		return NONE;
	switch (item) {
	case VENDOR_VPORT_STATES:
		return from < vport_state_blocks(fabric, port) ? from : NONE;
	case VENDOR_VPORT_INFO:
		/* Vport 0 is read to compare the others with. */
		return from ? vport_next(fabric, port, from - 1) : vport_next(fabric, port, 0) == NONE ? NONE : 0;
	case VENDOR_VNODE_INFO:
	case VENDOR_VNODE_DESCRIPTION:
		return next_identified(fabric, port, from);
	case VENDOR_VPORT_PKEYS:
		return next_pkey_block(fabric, port, from);
	default:
		return !from && applies(fabric, port, item) ? 0 : NONE;
	}
}

static uint32_t modifier_of(const struct question *question, unsigned port_number)
{
	switch (question->item) {
	case VENDOR_EXTENDED_PORT_INFO:
	case VENDOR_FEC_MODE:
		return port_number;
	case VENDOR_VPORT_INFO:
	case VENDOR_VNODE_INFO:
	case VENDOR_VNODE_DESCRIPTION:
		return question->index << VPORT_INDEX_SHIFT;
	default:
		return vendor_layout(question->item)->modifier | question->index;
	}
}

/* The field of the data that names the port, or 0. */
static unsigned port_field(enum vendor_item item)
{
	if (item == VENDOR_MODULE || item == VENDOR_ERROR_RATES)
		return REGISTER_PORT;
	return item == VENDOR_FEC_COUNTERS ? PERF_PORT_SELECT : 0;
}

static void fill_data(enum vendor_item item, unsigned port_number, uint8_t *data)
{
	if (port_field(item))
		field_set(data, port_field(item), port_number);
	if (port_field(item) == REGISTER_PORT)
		field_set(data, REGISTER_NUMBERING, NUMBERING_INFINIBAND);
	if (item == VENDOR_ERROR_RATES)
		field_set(data, PPCNT_GROUP, PPCNT_GROUP_STATISTICS);
	if (item == VENDOR_MODULE) {
		field_set(data, PDDR_PAGE, PDDR_PAGE_MODULE);
		field_set(data, PDDR_POWER_UNIT, POWER_IN_MICROWATTS);
	}
}

bool question_encode(const struct fabric *fabric, const struct question *question, bool by_lid,
		     struct mad_attempt *attempt)
{
	const struct vendor_layout *layout = vendor_layout(question->item);
	uint32_t endport = port_endport(fabric, question->port);
	unsigned number = fabric_port(fabric, question->port)->number;
	bool is_smp = layout->class == UMAD_CLASS_SUBN_DIRECTED_ROUTE;
	struct smp_request request;

	if (is_smp && !by_lid) {
		if (!smp_prepare(&request, fabric, question->port, layout->attribute, modifier_of(question, number)))
			return false;
		smp_encode(&request, attempt);
		return true;
	}
	attempt->to = (struct mad_address){ .lid = (uint16_t)port_get(fabric, endport, PI_LID),
					    .qpn = !is_smp,
					    .pkey_index = is_smp ? 0 : fabric_default_pkey_index(fabric) };
	field_set(attempt->mad, MAD_METHOD, UMAD_METHOD_GET);
	field_set(attempt->mad, MAD_ATTRIBUTE, layout->attribute);
	field_set(attempt->mad, MAD_MODIFIER, modifier_of(question, number));
	if (is_smp)
		field_set(attempt->mad, SMP_M_KEY, fabric_port(fabric, endport)->m_key);
	fill_data(question->item, number, attempt->mad + layout->offset);
	return port_has_agents(fabric, endport);
}

bool question_is_answered(const struct fabric *fabric, const struct question *question, const uint8_t *data)
{
	return !port_field(question->item) ||
	       field_get(data, port_field(question->item)) == fabric_port(fabric, question->port)->number;
}
