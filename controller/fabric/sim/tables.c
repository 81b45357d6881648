/*
 * SwitchInfo, and the attributes that are blocks of a table. A device judges modifiers and capacities for itself, and
 * only then uses the attribute's row, so that it catches the mistakes of a manager that goes by the rows.
 */
#include "controller/fabric/sim/internal.h"
#include "schema/fabric/devices.h"

enum { SI_DEFAULT_PORTS = FIELD(64, 24), GUID_BLOCK_SIZE = 8 };

/* What a block holds until it is first written. Above the top that is junk: here, a port that exists. */
static uint8_t unwritten_lft_entry(const struct node *node, unsigned block)
{
	if (block <= node_lft_top(node) / LFT_BLOCK_SIZE)
		return LFT_NO_ROUTE;
	return (uint8_t)(((node->guid >> 4) + block) % (node->port_count + 1U));
}

/* Grows by half at least, because a large table arrives a block at a time. */
static void hold_lft(struct node *node, unsigned entries)
{
	unsigned held = node->lft_size;

	if (entries <= held)
		return;
	node_reserve_lft(node, MAX(entries, MIN(held + held / 2, field_get(node->switch_info, SI_LINEAR_CAP))));
	for (; held < node->lft_size; held += LFT_BLOCK_SIZE)
		memset(node->lft + held, unwritten_lft_entry(node, held / LFT_BLOCK_SIZE), LFT_BLOCK_SIZE);
}

static uint16_t set_switch_info(struct access *access)
{
	uint8_t *info = access->node->switch_info;
	unsigned top = field_get(access->wanted, SI_LINEAR_TOP);
	unsigned multicast_top = field_get(access->wanted, SI_MULTICAST_TOP);
	bool has_multicast_top = port_can(access->sim->fabric, access->port, CAP_MULTICAST_TOP);

	if (top >= field_get(info, SI_LINEAR_CAP) || top > LID_UNICAST_MAX)
		return STATUS_INVALID;
	if (has_multicast_top && multicast_top &&
	    (multicast_top < LID_UNICAST_MAX || multicast_top > LID_UNICAST_MAX + field_get(info, SI_MULTICAST_CAP)))
		return STATUS_INVALID;
	if (sim_node_of(access->sim, access->port)->quirks.refuses_multicast_top &&
	    multicast_top != field_get(info, SI_MULTICAST_TOP))
		return STATUS_INVALID;
	hold_lft(access->node, MAX(top, node_lft_top(access->node)) + 1);
	field_set(info, SI_LINEAR_TOP, top);
	field_set(info, SI_LIFETIME, field_get(access->wanted, SI_LIFETIME));
	field_set(info, SI_DEFAULT_PORTS, field_get(access->wanted, SI_DEFAULT_PORTS));
	if (has_multicast_top)
		field_set(info, SI_MULTICAST_TOP, multicast_top);
	if (field_get(access->wanted, SI_PORT_STATE_CHANGE))
		field_set(info, SI_PORT_STATE_CHANGE, 0);
	return 0;
}

uint16_t access_switch_info(struct access *access)
{
	uint16_t status = access->wanted ? set_switch_info(access) : 0;

	memcpy(access->reply, access->node->switch_info, SMP_DATA_SIZE);
	return status;
}

/* Stores the first `size` bytes of a Set, and answers with what is then held. */
static uint16_t exchange(struct access *access, uint8_t *held, size_t size)
{
	if (access->wanted)
		memcpy(held, access->wanted, size);
	memcpy(access->reply, held, size);
	return 0;
}

/* The same by the attribute's row, once the modifier has been judged. `kept` is what a Set leaves, or NULL. */
static uint16_t exchange_block(struct access *access, unsigned attribute, uint32_t modifier, const uint8_t *kept)
{
	if (kept)
		smp_attribute(attribute)->store(access->sim->fabric, access->port, modifier, kept);
	attribute_read_block(access->sim->fabric, access->port, attribute, modifier, access->reply);
	return 0;
}

/* How many entries of a block lie within a table's capacity. */
static unsigned entries_in_block(unsigned capacity, uint64_t block, unsigned block_size)
{
	return block * block_size < capacity ? (unsigned)MIN(capacity - block * block_size, block_size) : 0;
}

uint16_t access_lft(struct access *access)
{
	struct node *node = access->node;
	unsigned first = access->modifier * LFT_BLOCK_SIZE;

	if (!entries_in_block(MIN(field_get(node->switch_info, SI_LINEAR_CAP), LID_UNICAST_MAX + 1), access->modifier,
			      LFT_BLOCK_SIZE))
		return STATUS_INVALID;
	if (sim_node_of(access->sim, access->port)->quirks.lft_ends_at_top && first > node_lft_top(node))
		return STATUS_INVALID;
	if (!access->wanted && first >= node->lft_size) {
		memset(access->reply, unwritten_lft_entry(node, access->modifier), LFT_BLOCK_SIZE);
		return 0;
	}
	hold_lft(node, first + LFT_BLOCK_SIZE);
	return exchange(access, node->lft + first, LFT_BLOCK_SIZE);
}

uint16_t access_mft(struct access *access)
{
	struct node *node = access->node;
	unsigned position = access->modifier >> 28;
	unsigned block = access->modifier & 0x0fffffff;
	unsigned capacity = MIN(field_get(node->switch_info, SI_MULTICAST_CAP), LID_PERMISSIVE - LID_MULTICAST_BASE);
	unsigned entries = entries_in_block(capacity, block, MFT_BLOCK_SIZE);

	if (!entries || position >= node_mft_positions(node))
		return STATUS_INVALID;
	unsigned real_ports =
		(1U << MIN(node->port_count + 1U - position * MFT_POSITION_PORTS, MFT_POSITION_PORTS)) - 1;
	uint8_t kept[SMP_DATA_SIZE] = { 0 };

	for (unsigned i = 0; access->wanted && i < entries; i++)
		field_set(kept, block_entry16(i), field_get(access->wanted, block_entry16(i)) & real_ports);
	return exchange_block(access, UMAD_SM_ATTR_MCAST_FT, access->modifier, access->wanted ? kept : NULL);
}

/* On a switch the modifier names the port. An adapter's tables are those of the port that the SMP came in by. */
static bool select_port(struct access *access, unsigned number)
{
	if (access->node->type != NODE_SWITCH)
		return true;
	if (number > access->node->port_count)
		return false;
	access->port = access->node->first_port + number;
	return true;
}

uint16_t access_pkeys(struct access *access)
{
	unsigned block = access->modifier & 0xffff;

	if (!select_port(access, access->modifier >> 16))
		return STATUS_INVALID;
	struct port *port = fabric_port(access->sim->fabric, access->port);
	unsigned entries = entries_in_block(port->pkey_count, block, PKEY_BLOCK_SIZE);

	if (!entries)
		return STATUS_INVALID;
	/* Unlike the model, a device keeps 0x8000 as it is. */
	for (unsigned i = 0; access->wanted && i < entries; i++)
		port->pkeys[block * PKEY_BLOCK_SIZE + i] = (uint16_t)field_get(access->wanted, block_entry16(i));
	return exchange_block(access, UMAD_SM_ATTR_PKEY_TABLE, block, NULL);
}

uint16_t access_sl2vl(struct access *access)
{
	struct fabric *fabric = access->sim->fabric;
	const struct node *node = access->node;
	uint32_t modifier = node->type == NODE_SWITCH ? access->modifier : 0;
	bool all_inputs = modifier & SL2VL_ALL_INPUTS;
	bool all_outputs = modifier & SL2VL_ALL_OUTPUTS;
	unsigned in = modifier >> 8 & 0xff;

	if (!port_can(fabric, access->port, CAP_SL_MAPPING))
		return STATUS_UNSUPPORTED;
	if (!select_port(access, modifier & 0xff) || in > node->port_count || modifier >> 18 ||
	    ((all_inputs || all_outputs) && !(field_get(node->switch_info, SI_OPTIMIZED_SL2VL) & 1)))
		return STATUS_INVALID;
	uint32_t last_port = all_outputs ? node->first_port + node->port_count : access->port;

	for (uint32_t port = all_outputs ? node->first_port : access->port; port <= last_port; port++)
		device_fill_tables(fabric, port, KNOWN_SL2VL);
	return exchange_block(access, UMAD_SM_ATTR_SLVL_TABLE, modifier, access->wanted);
}

uint16_t access_vlarb(struct access *access)
{
	struct fabric *fabric = access->sim->fabric;
	unsigned block = (access->modifier >> 16) - 1;

	if (!select_port(access, access->modifier & 0xffff) || block >= VLARB_BLOCKS)
		return STATUS_INVALID;
	if (vl_count(port_get(fabric, access->port, PI_VL_CAP)) < 2 ||
	    (access->port == access->node->first_port && !field_get(access->node->switch_info, SI_ENHANCED_PORT0)))
		return STATUS_UNSUPPORTED;
	unsigned capacity = port_get(fabric, access->port, block < 2 ? PI_VLARB_LOW_CAP : PI_VLARB_HIGH_CAP);
	unsigned entries = entries_in_block(capacity, block % 2, VLARB_BLOCK_SIZE);

	if (!entries)
		return STATUS_INVALID;
	device_fill_tables(fabric, access->port, KNOWN_VLARB);
	return exchange(access, fabric_port(fabric, access->port)->vlarb[block], entries * sizeof(uint16_t));
}

uint16_t access_guids(struct access *access)
{
	const struct port *port = fabric_port(access->sim->fabric, access->port);
	unsigned capacity = field_get(port->info, PI_GUID_CAP);
	unsigned entries = entries_in_block(capacity, access->modifier, GUID_BLOCK_SIZE);
	uint8_t **guids = &access->sim->ports[access->port].alias_guids;

	if (!entries)
		return STATUS_INVALID;
	if (!*guids)
		*guids = g_malloc0_n(capacity, sizeof(uint64_t));
	exchange(access, *guids + access->modifier * SMP_DATA_SIZE, entries * sizeof(uint64_t));
	if (!access->modifier)
		field_set(access->reply, FIELD(0, 64), port->guid);
	return 0;
}
