/* Reading tables. Each is marked known as it is asked for; the failure of any block makes it unknown again. */
#include "controller/fabric/discover/sweep.h"
#include "controller/fabric/mad/attributes.h"

/* Which table of a port this is, as enum port_known, if the port may well have none; else 0. */
static unsigned optional_table(const struct fabric *fabric, uint32_t port, unsigned attribute)
{
	if (attribute == UMAD_SM_ATTR_PKEY_TABLE)
		return port_endport(fabric, port) != port ? KNOWN_PKEYS : 0;
	return attribute == UMAD_SM_ATTR_SLVL_TABLE     ? KNOWN_SL2VL
	       : attribute == UMAD_SM_ATTR_VL_ARB_TABLE ? KNOWN_VLARB
							: 0;
}

/* No policy can manage a table of which a part was refused, whichever parts answer before or after. */
static void drop_table(struct port *port, unsigned table)
{
	if (table == KNOWN_SL2VL) {
		g_clear_pointer(&port->sl2vl, g_free);
	} else if (table == KNOWN_VLARB) {
		g_clear_pointer(&port->vlarb, g_free);
	} else {
		g_clear_pointer(&port->pkeys, g_free);
		port->pkey_count = 0;
	}
}

static void got_block(const struct smp_request *request, const struct smp_reply *reply)
{
	static const uint8_t empty[SMP_DATA_SIZE];
	struct sweep *sweep = request->context;

	unsigned optional = optional_table(sweep->fabric, request->subject, request->attribute);
	uint8_t *refused = &sweep->ports.items[request->subject].refused;

	if (reply->outcome == SMP_REFUSED)
		*refused |= (uint8_t)optional;
	if (*refused & optional) {
		drop_table(fabric_port(sweep->fabric, request->subject), optional);
		return;
	}
	if ((reply->outcome == SMP_REFUSED && request->attribute == UMAD_SM_ATTR_MCAST_FT) ||
	    !sweep_answered(sweep, request, reply))
		return;
	attribute_store_table(sweep->fabric, request->subject, request->attribute, request->modifier, reply->data);
	if (request->attribute == UMAD_SM_ATTR_MCAST_FT && memcmp(reply->data, empty, sizeof empty) != 0)
		sweep->mft_blocks = MAX(sweep->mft_blocks, (request->modifier & 0x1ff) + 2);
}

static bool claim(uint8_t *known, unsigned part)
{
	bool was_known = *known & part;

	*known |= (uint8_t)part;
	return !was_known;
}

static void read_pkeys(struct sweep *sweep, uint32_t port)
{
	const struct fabric *fabric = sweep->fabric;

	if (!claim(&fabric_port(fabric, port)->known, KNOWN_PKEYS))
		return;
	for (unsigned block = 0; block * PKEY_BLOCK_SIZE < port_pkey_capacity(fabric, port); block++)
		sweep_get(sweep, port, UMAD_SM_ATTR_PKEY_TABLE, pkey_modifier(fabric, port, block), got_block);
}

/* Between them, the samples of a switch come in by nearly all its ports. */
static unsigned sampled_input(const struct fabric *fabric, uint32_t port, unsigned sample)
{
	unsigned number = fabric_port(fabric, port)->number;

	return sample ? number % port_node(fabric, port)->port_count + 1 : number != 1;
}

static bool has_samples(const struct port *port)
{
	return port->known & KNOWN_BY_SAMPLE && port->known & KNOWN_SL2VL && port->sl2vl;
}

void tables_settle_samples(struct fabric *fabric, const struct node *node)
{
	bool uniform = true;

	fabric_each_port(p, node) {
		struct port *port = fabric_port(fabric, p);

		uniform &= !has_samples(port) || !memcmp(port->sl2vl[sampled_input(fabric, p, 0)],
							 port->sl2vl[sampled_input(fabric, p, 1)], SL2VL_SIZE);
	}
	fabric_each_port(p, node) {
		struct port *port = fabric_port(fabric, p);

		if (has_samples(port) && !uniform)
			port->known &= (uint8_t)~KNOWN_SL2VL;
		for (unsigned in = 0; has_samples(port) && in <= node->port_count; in++)
			memmove(port->sl2vl[in], port->sl2vl[sampled_input(fabric, p, 0)], SL2VL_SIZE);
	}
}

/* A port whose sample did not do is read in full. */
static void read_maps(struct sweep *sweep, uint32_t port)
{
	const struct fabric *fabric = sweep->fabric;
	uint8_t *known = &fabric_port(fabric, port)->known;
	unsigned count = port_sl2vl_count(fabric, port);
	uint32_t port0 = port_endport(fabric, port);
	bool sample = sweep->options->tables & DISCOVER_SAMPLE_MAPS && count > 2 && !(*known & KNOWN_BY_SAMPLE) &&
		      !port_is_absent(fabric, port0 + sampled_input(fabric, port, 0)) &&
		      !port_is_absent(fabric, port0 + sampled_input(fabric, port, 1));

	*known = (uint8_t)(sample ? *known | KNOWN_BY_SAMPLE : *known & ~KNOWN_BY_SAMPLE);
	for (unsigned i = 0; i < (sample ? 2 : count); i++) {
		unsigned in = sample ? sampled_input(fabric, port, i) : i;

		if (!in || !port_is_absent(fabric, port0 + in))
			sweep_get(sweep, port, UMAD_SM_ATTR_SLVL_TABLE, sl2vl_modifier(fabric, port, in), got_block);
	}
}

static void read_qos(struct sweep *sweep, uint32_t port)
{
	const struct fabric *fabric = sweep->fabric;
	uint8_t *known = &fabric_port(fabric, port)->known;

	if (claim(known, KNOWN_SL2VL) && port_can(fabric, port, CAP_SL_MAPPING))
		read_maps(sweep, port);
	if (claim(known, KNOWN_VLARB))
		for (unsigned block = 0; block < VLARB_BLOCKS; block++)
			if (vlarb_entries(fabric, port, block))
				sweep_get(sweep, port, UMAD_SM_ATTR_VL_ARB_TABLE, vlarb_modifier(fabric, port, block),
					  got_block);
}

static void read_lft(struct sweep *sweep, struct node *node)
{
	unsigned top = MIN(node_lft_top(node), field_get(node->switch_info, SI_LINEAR_CAP) - 1);

	if (!claim(&node->known, KNOWN_LFT))
		return;
	node_drop_lft(node);
	if (!top)
		return;
	node_reserve_lft(node, top + 1);
	for (unsigned block = 0; block * LFT_BLOCK_SIZE <= top; block++)
		sweep_get(sweep, node->first_port, UMAD_SM_ATTR_LINEAR_FT, block, got_block);
}

/* Without a top, a whole table is thousands of Gets; MLIDs are handed out from the bottom, so stop at an empty block.
 */
static unsigned mft_blocks_in_use(const struct sweep *sweep, const struct node *node)
{
	unsigned top = field_get(node->switch_info, SI_MULTICAST_TOP);
	unsigned capacity = MIN(field_get(node->switch_info, SI_MULTICAST_CAP), LID_PERMISSIVE - LID_MULTICAST_BASE);
	unsigned blocks = MAX(sweep->mft_blocks, node->mft_size / MFT_BLOCK_SIZE);

	if (port_can(sweep->fabric, node->first_port, CAP_MULTICAST_TOP) && top >= LID_UNICAST_MAX)
		blocks = (top + MFT_BLOCK_SIZE - LID_MULTICAST_BASE) / MFT_BLOCK_SIZE;
	return MIN(blocks, (capacity + MFT_BLOCK_SIZE - 1) / MFT_BLOCK_SIZE);
}

static void read_mft(struct sweep *sweep, struct node *node)
{
	unsigned blocks = mft_blocks_in_use(sweep, node);
	unsigned first = node->mft_size / MFT_BLOCK_SIZE;

	if (claim(&node->known, KNOWN_MFT)) {
		g_clear_pointer(&node->mft, g_free);
		first = node->mft_size = 0;
	}
	node_reserve_mft(node, blocks * MFT_BLOCK_SIZE);
	for (unsigned block = first; block < blocks; block++)
		for (unsigned position = 0; position < node_mft_positions(node); position++)
			sweep_get(sweep, node->first_port, UMAD_SM_ATTR_MCAST_FT, mft_modifier(block, position),
				  got_block);
}

static bool has_qos_tables(const struct fabric *fabric, const struct node *node, uint32_t port)
{
	if (node->type == NODE_SWITCH && port == node->first_port)
		return field_get(node->switch_info, SI_ENHANCED_PORT0);
	return fabric_port(fabric, port)->peer != NONE;
}

/* The switch port that faces an endport has its P_Keys read along with it. */
static uint32_t facing_port(const struct fabric *fabric, uint32_t endport)
{
	uint32_t peer = fabric_port(fabric, endport)->peer;

	return peer != NONE && port_on_switch(fabric, peer) ? peer : endport;
}

bool tables_unknown(const struct sweep *sweep, const struct node *node)
{
	const struct fabric *fabric = sweep->fabric;
	unsigned wanted = sweep->options->tables;
	bool is_switch = node->type == NODE_SWITCH;

	if (is_switch && wanted & DISCOVER_LFT && !(node->known & KNOWN_LFT))
		return true;
	if (is_switch && wanted & DISCOVER_MFT &&
	    (!(node->known & KNOWN_MFT) || node->mft_size < mft_blocks_in_use(sweep, node) * MFT_BLOCK_SIZE))
		return true;
	fabric_each_port(p, node) {
		unsigned known = fabric_port(fabric, p)->known;

		if (wanted & DISCOVER_PKEYS && (is_switch ? p == node->first_port : port_is_endport(fabric, p)) &&
		    !(known & fabric_port(fabric, facing_port(fabric, p))->known & KNOWN_PKEYS))
			return true;
		if (wanted & DISCOVER_PKEYS && !(known & KNOWN_PKEYS) && port_hides_device(fabric, p))
			return true;
		if (wanted & DISCOVER_QOS && ~known & (KNOWN_SL2VL | KNOWN_VLARB) && has_qos_tables(fabric, node, p))
			return true;
	}
	return false;
}

void tables_read(struct sweep *sweep, uint32_t index)
{
	const struct fabric *fabric = sweep->fabric;
	struct node *node = fabric_node(fabric, index);
	unsigned wanted = sweep->options->tables;

	fabric_each_port(p, node) {
		bool is_port0 = node->type == NODE_SWITCH && p == node->first_port;

		if (!sweep_can_reach(sweep, p))
			continue;
		if (wanted & DISCOVER_PKEYS && port_is_endport(fabric, p)) {
			read_pkeys(sweep, p);
			read_pkeys(sweep, facing_port(fabric, p));
		}
		if (wanted & DISCOVER_PKEYS && port_hides_device(fabric, p))
			read_pkeys(sweep, p);
		if (wanted & DISCOVER_QOS && has_qos_tables(fabric, node, p))
			read_qos(sweep, p);
		if (wanted & DISCOVER_LFT && is_port0)
			read_lft(sweep, node);
		if (wanted & DISCOVER_MFT && is_port0)
			read_mft(sweep, node);
	}
}

static void got_sm_info(const struct smp_request *request, const struct smp_reply *reply)
{
	struct sweep *sweep = request->context;
	struct manager *manager = &sweep->fabric->managers.items[request->detail];

	if (reply->outcome != SMP_ANSWERED || field_get(reply->data, SMI_STATE) > SM_MASTER)
		return;
	manager->answered = true;
	manager->state = field_get(reply->data, SMI_STATE);
	manager->priority = (uint8_t)field_get(reply->data, SMI_PRIORITY);
	manager->activity = field_get(reply->data, SMI_ACTIVITY);
	manager->sm_key = field_get64(reply->data, SMI_KEY);
}

void tables_read_managers(struct sweep *sweep)
{
	struct fabric *fabric = sweep->fabric;
	struct smp_request request;

	fabric->managers.count = 0;
	for (uint32_t p = 0; p < fabric->ports.count; p++) {
		if (!port_is_endport(fabric, p) || !port_can(fabric, p, CAP_IS_SM) ||
		    !smp_prepare(&request, fabric, p, UMAD_SM_ATTR_SM_INFO, 0))
			continue;
		request.detail = (uint32_t)fabric->managers.count;
		vec_push(&fabric->managers, (struct manager){ .port_guid = fabric_port(fabric, p)->guid });
		sweep_submit(sweep, &request, got_sm_info);
	}
}
