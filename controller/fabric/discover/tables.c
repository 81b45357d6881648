/* Reading tables. Each is marked known as it is asked for; the failure of any block makes it unknown again. */
#include "controller/fabric/discover/sweep.h"

static void got_block(const struct smp_request *request, const struct smp_reply *reply)
{
	struct sweep *sweep = request->context;
	const struct attribute *table = smp_attribute(request->attribute);
	uint32_t port = request->subject;
	uint8_t optional = table->is_optional && table->is_optional(sweep->fabric, port) ? table->known : 0;
	uint8_t *refused = &sweep->ports.items[port].refused;

	if (reply->outcome == SMP_REFUSED)
		*refused |= optional;
	/* No policy can manage a table of which a part was refused, whichever parts answer before or after. */
	if (*refused & optional)
		table->drop(sweep->fabric, port);
	else if (sweep_answered(sweep, request, reply))
		table->store(sweep->fabric, port, request->modifier, reply->data);
}

static void read_blocks(struct sweep *sweep, const struct attribute *table, uint32_t port, unsigned first,
			smp_callback *done)
{
	for (unsigned index = first, end = table->blocks(sweep->fabric, port); index < end; index++) {
		uint32_t modifier = table->modifier(sweep->fabric, port, index);

		if (modifier != NONE)
			sweep_get(sweep, port, table->id, modifier, done);
	}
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

/* False if the port's maps must be read in full, as when its last sample did not do. */
static bool sample_maps(struct sweep *sweep, const struct attribute *maps, uint32_t port)
{
	const struct fabric *fabric = sweep->fabric;
	uint8_t *known = &fabric_port(fabric, port)->known;
	bool sample = sweep->options->tables & DISCOVER_SAMPLE_MAPS && maps->blocks(fabric, port) > 2 &&
		      !(*known & KNOWN_BY_SAMPLE) &&
		      !port_is_absent(fabric, port_endport(fabric, port) + sampled_input(fabric, port, 0)) &&
		      !port_is_absent(fabric, port_endport(fabric, port) + sampled_input(fabric, port, 1));

	*known = (uint8_t)(sample ? *known | KNOWN_BY_SAMPLE : *known & ~KNOWN_BY_SAMPLE);
	for (unsigned i = 0; sample && i < 2; i++)
		sweep_get(sweep, port, maps->id, sl2vl_modifier(fabric, port, sampled_input(fabric, port, i)),
			  got_block);
	return sample;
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

static void got_mft_block(const struct smp_request *request, const struct smp_reply *reply)
{
	static const uint8_t empty[SMP_DATA_SIZE];
	struct sweep *sweep = request->context;

	if (reply->outcome != SMP_REFUSED)
		got_block(request, reply);
	if (reply->outcome == SMP_ANSWERED && memcmp(reply->data, empty, sizeof empty) != 0)
		sweep->mft_blocks = MAX(sweep->mft_blocks, (request->modifier & 0x1ff) + 2);
}

/* Even a table that is known may have to grow. */
static void read_mft(struct sweep *sweep, const struct attribute *mft, uint32_t port, bool was_known)
{
	unsigned blocks = mft_blocks_in_use(sweep, port_node(sweep->fabric, port));

	if (!was_known)
		mft->drop(sweep->fabric, port);
	unsigned held = mft->blocks(sweep->fabric, port);

	mft->reserve(sweep->fabric, port, blocks);
	read_blocks(sweep, mft, port, held, got_mft_block);
}

static void read_table(struct sweep *sweep, const struct attribute *table, uint32_t port)
{
	uint8_t *known = attribute_known(table, sweep->fabric, port);
	bool was_known = *known & table->known;

	/* A companion's node need not be among the pending ones. */
	if (!was_known)
		fabric_touch(sweep->fabric, fabric_port(sweep->fabric, port)->node);
	*known |= table->known;
	if (table->id == UMAD_SM_ATTR_MCAST_FT) {
		read_mft(sweep, table, port, was_known);
		return;
	}
	if (was_known || (table->id == UMAD_SM_ATTR_SLVL_TABLE && sample_maps(sweep, table, port)))
		return;
	/* A switch's table may have shrunk. */
	if (table->scope == ATTRIBUTE_OF_SWITCH) {
		table->drop(sweep->fabric, port);
		table->reserve(sweep->fabric, port, table->blocks(sweep->fabric, port));
	}
	read_blocks(sweep, table, port, 0, got_block);
}

/* The switch port that faces an endport has its P_Keys read along with it. Any other port is its own companion. */
static uint32_t companion(const struct fabric *fabric, const struct attribute *table, uint32_t port)
{
	uint32_t peer = fabric_port(fabric, port)->peer;

	return table->group == TABLES_PKEYS && peer != NONE && !port_on_switch(fabric, port) &&
			       port_on_switch(fabric, peer)
		       ? peer
		       : port;
}

static bool table_unknown(const struct fabric *fabric, const struct attribute *table, const struct node *node)
{
	if (table->scope == ATTRIBUTE_OF_SWITCH)
		return node->type == NODE_SWITCH && !(node->known & table->known) &&
		       table->is_in_use(fabric, node->first_port);
	fabric_each_port(p, node)
		if (!(fabric_port(fabric, p)->known & fabric_port(fabric, companion(fabric, table, p))->known &
		      table->known) &&
		    table->is_in_use(fabric, p))
			return true;
	return false;
}

bool tables_unknown(const struct sweep *sweep, const struct node *node)
{
	if (node->type == NODE_SWITCH && sweep->options->tables & DISCOVER_MFT &&
	    node->mft_size < mft_blocks_in_use(sweep, node) * MFT_BLOCK_SIZE)
		return true;
	attribute_each_table(table)
		if (sweep->options->tables & table->group && table_unknown(sweep->fabric, table, node))
			return true;
	return false;
}

void tables_read(struct sweep *sweep, uint32_t index)
{
	const struct fabric *fabric = sweep->fabric;

	fabric_each_port(p, fabric_node(fabric, index)) {
		if (!sweep_can_reach(sweep, p))
			continue;
		attribute_each_table(table) {
			if (!(sweep->options->tables & table->group) || !table->is_in_use(fabric, p))
				continue;
			read_table(sweep, table, p);
			if (companion(fabric, table, p) != p)
				read_table(sweep, table, companion(fabric, table, p));
		}
	}
}

/* A manager that gives no answer may just have stopped. */
static void got_capabilities(const struct smp_request *request, const struct smp_reply *reply)
{
	struct fabric *fabric = ((struct sweep *)request->context)->fabric;
	struct port *port = fabric_port(fabric, request->subject);

	if (reply->outcome != SMP_ANSWERED)
		return;
	field_set(port->info, PI_CAPABILITIES, field_get(reply->data, PI_CAPABILITIES));
	fabric_touch(fabric, port->node);
}

static void got_sm_info(const struct smp_request *request, const struct smp_reply *reply)
{
	struct sweep *sweep = request->context;
	struct manager *manager = &sweep->fabric->managers.items[request->detail];

	if (reply->outcome != SMP_ANSWERED || field_get(reply->data, SMI_STATE) > SM_MASTER) {
		struct smp_request check = *request;

		check.attribute = UMAD_SM_ATTR_PORT_INFO;
		sweep_submit(sweep, &check, got_capabilities);
		return;
	}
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
