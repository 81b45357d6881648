/* Reading nodes and their ports. */
#include "controller/fabric/discover/sweep.h"
#include "controller/fabric/mad/attributes.h"

enum { PORT_ACTIVE_DEFER = PORT_ACTIVE + 1 };

static void got_description(const struct smp_request *request, const struct smp_reply *reply)
{
	struct sweep *sweep = request->context;
	struct node *node = port_node(sweep->fabric, request->subject);

	if (reply->outcome != SMP_REFUSED && sweep_answered(sweep, request, reply))
		node_set_description(node, (const char *)reply->data, SMP_DATA_SIZE);
}

/* A switch whose LID or top is not as we left it has restarted, or has had another manager. */
static void forget_rest_of_switch(struct sweep *sweep, uint32_t port)
{
	struct node *node = port_node(sweep->fabric, port);

	node->known &= (uint8_t) ~(KNOWN_LFT | KNOWN_MFT);
	fabric_each_port(p, node)
		fabric_port(sweep->fabric, p)->known &= sweep->ports.items[p].fresh ? KNOWN_PORT_INFO | KNOWN_PEER : 0;
}

static void got_switch_info(const struct smp_request *request, const struct smp_reply *reply)
{
	struct sweep *sweep = request->context;
	struct node *node = port_node(sweep->fabric, request->subject);

	if (!sweep_answered(sweep, request, reply))
		return;
	if (node->known & KNOWN_LFT &&
	    field_get(reply->data, SI_LINEAR_TOP) != field_get(node->switch_info, SI_LINEAR_TOP))
		forget_rest_of_switch(sweep, request->subject);
	memcpy(node->switch_info, reply->data, SMP_DATA_SIZE);
	if (field_get(node->switch_info, SI_LINEAR_CAP) < LFT_BLOCK_SIZE)
		sweep_give_up(sweep, fabric_port(sweep->fabric, request->subject)->node, FAULT_NONSENSE);
}

/* At protection 1 a wrong key gets an answer, with the key blanked. Returns true if it has asked again. */
static bool learn_m_key(struct sweep *sweep, const struct smp_request *request, const uint8_t *info)
{
	struct port *port = fabric_port(sweep->fabric, request->subject);
	struct smp_request again = *request;

	port->m_key = field_get64(info, PI_M_KEY);
	if (port->m_key || field_get(info, PI_M_KEY_PROTECTION) != 1)
		return false;
	while (sweep_m_key(sweep, port->guid, again.detail++, &again.m_key)) {
		if (again.m_key != request->m_key) {
			sweep_submit(sweep, &again, request->done);
			return true;
		}
	}
	return false;
}

/* An endport is first read before its capabilities are known, and may then leave these out. True if it has asked. */
static bool ask_for_extended_speeds(struct sweep *sweep, const struct smp_request *request, const uint8_t *info)
{
	if (request->modifier & PORT_INFO_EXTENDED_SPEEDS || field_get(info, PI_SPEED_EXT_ACTIVE) ||
	    !(field_get(info, PI_CAPABILITIES) & CAP_EXTENDED_SPEEDS))
		return false;
	struct smp_request again = *request;

	again.modifier |= PORT_INFO_EXTENDED_SPEEDS;
	sweep_submit(sweep, &again, request->done);
	return true;
}

static void note_link_state(struct sweep *sweep, uint32_t index, unsigned state_before)
{
	struct port *port = fabric_port(sweep->fabric, index);
	struct port_notes *notes = &sweep->ports.items[index];
	unsigned state = field_get(port->info, PI_STATE);

	if (state <= PORT_DOWN) {
		/* Keep the model while our own link is down: the fabric is still there. */
		if (index != sweep->fabric->local_port)
			sweep_unlink(sweep, index);
		port->fault = FAULT_NONE;
		port->fault_guid = 0;
		port->known = KNOWN_PORT_INFO | KNOWN_PEER;
		notes->probed = false;
	} else if (port->peer == NONE ? !notes->probed
				      : !notes->fresh && (state == PORT_INIT || state != state_before)) {
		port->known = KNOWN_PORT_INFO;
	}
}

/* The LFT may be unknown just because the restart made a Set fail. */
static bool lid_betrays_restart(const struct fabric *fabric, uint32_t port, unsigned lid)
{
	unsigned before = port_get(fabric, port, PI_LID);

	return lid != before && (before || port_node(fabric, port)->known & KNOWN_LFT);
}

/* Its switch port tells of a restart only if that is read first. */
static void note_adapter_state(struct sweep *sweep, uint32_t index, unsigned state_before)
{
	unsigned state = port_get(sweep->fabric, index, PI_STATE);

	if (state != state_before || (state == PORT_INIT && !sweep->ports.items[index].fresh))
		fabric_port(sweep->fabric, index)->known &= KNOWN_PORT_INFO | KNOWN_PEER;
}

/* Not in a state that does not exist, nor while it is switched off, whatever state it claims. */
static bool can_have_link(const struct port *port)
{
	unsigned state = field_get(port->info, PI_STATE);

	return state && state <= PORT_ACTIVE_DEFER &&
	       (!port->number || field_get(port->info, PI_PHYSICAL_STATE) != PHYSICAL_DISABLED);
}

/* The other ports' maps were read without the rows for packets that come in by a port which did not exist. */
static void forget_maps(struct sweep *sweep, uint32_t port)
{
	fabric_each_port(p, port_node(sweep->fabric, port))
		sweep_doubt(sweep, p, KNOWN_SL2VL);
}

static void got_port_info(const struct smp_request *request, const struct smp_reply *reply)
{
	struct sweep *sweep = request->context;
	struct fabric *fabric = sweep->fabric;
	uint32_t index = request->subject;
	struct port *port = fabric_port(fabric, index);
	bool is_external = port_endport(fabric, index) != index;
	unsigned state_before = field_get(port->info, PI_STATE);

	if (is_external && reply->outcome == SMP_REFUSED) {
		/* See port_is_absent(). */
		memset(port->info, 0, SMP_DATA_SIZE);
		field_set(port->info, PI_STATE, PORT_DOWN);
	} else if (!sweep_answered(sweep, request, reply) ||
		   (!is_external && (ask_for_extended_speeds(sweep, request, reply->data) ||
				     learn_m_key(sweep, request, reply->data)))) {
		return;
	} else {
		if (!port->number && lid_betrays_restart(fabric, index, field_get(reply->data, PI_LID)))
			forget_rest_of_switch(sweep, index);
		bool was_absent = is_external && state_before == PORT_DOWN && port_is_absent(fabric, index);

		memcpy(port->info, reply->data, SMP_DATA_SIZE);
		if (was_absent && !port_is_absent(fabric, index))
			forget_maps(sweep, index);
		if (!can_have_link(port))
			field_set(port->info, PI_STATE, PORT_DOWN);
	}
	port->known |= KNOWN_PORT_INFO;
	if (port->number && (is_external || index == fabric->local_port))
		note_link_state(sweep, index, state_before);
	else if (port->number)
		note_adapter_state(sweep, index, state_before);
	sweep->ports.items[index].fresh = true;
}

static bool port_known(const struct sweep *sweep, uint32_t port, unsigned part)
{
	return fabric_port(sweep->fabric, port)->known & part;
}

/* Asks for a part of a node, unless it is known. A failure makes it unknown again. */
static void read_node_part(struct sweep *sweep, uint32_t port, enum node_known part, unsigned attribute,
			   smp_callback *done)
{
	struct node *node = port_node(sweep->fabric, port);

	if (node->known & part)
		return;
	node->known |= (uint8_t)part;
	sweep_get(sweep, port, attribute, 0, done);
}

static void read_port(struct sweep *sweep, uint32_t port)
{
	const struct fabric *fabric = sweep->fabric;
	bool leads_on = port_on_switch(fabric, port) ? fabric_port(fabric, port)->number : port == fabric->local_port;

	if (!port_known(sweep, port, KNOWN_PORT_INFO))
		sweep_get(sweep, port, UMAD_SM_ATTR_PORT_INFO, port_info_modifier(fabric, port), got_port_info);
	else if (leads_on && !port_known(sweep, port, KNOWN_PEER) && port_get(fabric, port, PI_STATE) > PORT_DOWN)
		links_probe(sweep, port);
}

/* Answers add nodes and move the arrays while this runs, so it holds no pointer across a request. */
static void read_endport(struct sweep *sweep, uint32_t endport)
{
	const struct fabric *fabric = sweep->fabric;
	bool had_info = port_known(sweep, endport, KNOWN_PORT_INFO);
	uint32_t last = port_on_switch(fabric, endport) ? endport + port_node(fabric, endport)->port_count : endport;

	read_node_part(sweep, endport, KNOWN_DESCRIPTION, UMAD_SM_ATTR_NODE_DESC, got_description);
	if (last != endport)
		read_node_part(sweep, endport, KNOWN_SWITCH_INFO, UMAD_SM_ATTR_SWITCH_INFO, got_switch_info);
	read_port(sweep, endport);
	/* Port 0 holds the key and the capabilities that are needed to ask for the others. */
	for (uint32_t p = endport + 1; had_info && p <= last; p++)
		read_port(sweep, p);
}

bool nodes_unknown(const struct sweep *sweep, const struct node *node)
{
	const struct fabric *fabric = sweep->fabric;
	bool is_switch = node->type == NODE_SWITCH;

	if (!(node->known & KNOWN_DESCRIPTION) || (is_switch && !(node->known & KNOWN_SWITCH_INFO)))
		return true;
	fabric_each_port(p, node) {
		bool leads_on = is_switch ? p != node->first_port : p == fabric->local_port;
		unsigned needed = KNOWN_PORT_INFO | (leads_on ? KNOWN_PEER : 0);

		if (needed & ~(unsigned)fabric_port(fabric, p)->known && (is_switch || port_is_endport(fabric, p)))
			return true;
	}
	return false;
}

void nodes_read(struct sweep *sweep, uint32_t node)
{
	const struct fabric *fabric = sweep->fabric;

	fabric_each_port(p, fabric_node(fabric, node))
		if (port_is_endport(fabric, p) && sweep_can_reach(sweep, p))
			read_endport(sweep, p);
}
