#include "schema/fabric/attribute_table.h"

/* Other nodes take the port that the packet arrived by. */
static unsigned switch_port_number(const struct fabric *fabric, uint32_t port)
{
	return port_on_switch(fabric, port) ? fabric_port(fabric, port)->number : 0;
}

static unsigned entries_in_block(unsigned capacity, unsigned block, unsigned block_size)
{
	return capacity > block * block_size ? MIN(capacity - block * block_size, block_size) : 0;
}

static bool always(const struct fabric *fabric G_GNUC_UNUSED, uint32_t port G_GNUC_UNUSED)
{
	return true;
}

static bool is_switch_port0(const struct fabric *fabric, uint32_t port)
{
	return port_on_switch(fabric, port) && !fabric_port(fabric, port)->number;
}

static bool is_external_switch_port(const struct fabric *fabric, uint32_t port)
{
	return port_on_switch(fabric, port) && fabric_port(fabric, port)->number;
}

static bool has_lanes(const struct fabric *fabric, uint32_t port)
{
	if (is_switch_port0(fabric, port))
		return field_get(port_node(fabric, port)->switch_info, SI_ENHANCED_PORT0);
	return fabric_port(fabric, port)->peer != NONE;
}

/* P_KeyTable */

static bool pkeys_in_use(const struct fabric *fabric, uint32_t port)
{
	return port_is_endport(fabric, port) || port_hides_device(fabric, port);
}

static unsigned pkey_blocks(const struct fabric *fabric, uint32_t port)
{
	return (port_pkey_capacity(fabric, port) + PKEY_BLOCK_SIZE - 1) / PKEY_BLOCK_SIZE;
}

uint32_t pkey_modifier(const struct fabric *fabric, uint32_t port, unsigned block)
{
	return switch_port_number(fabric, port) << 16 | block;
}

static unsigned pkey_entries(const struct fabric *fabric, uint32_t port, uint32_t modifier)
{
	return entries_in_block(port_pkey_capacity(fabric, port), modifier & 0xffff, PKEY_BLOCK_SIZE);
}

/* 0x8000 is as empty as 0. */
static uint16_t pkey_at(const uint8_t *data, unsigned index)
{
	uint16_t key = (uint16_t)field_get(data, block_entry16(index));

	return key & PKEY_BASE ? key : 0;
}

static void read_pkeys(const struct fabric *fabric, uint32_t port, uint32_t modifier, uint8_t *data)
{
	const struct port *holder = fabric_port(fabric, port);
	unsigned block = modifier & 0xffff;

	for (unsigned i = 0; holder->pkeys && i < entries_in_block(holder->pkey_count, block, PKEY_BLOCK_SIZE); i++)
		field_set(data, block_entry16(i), holder->pkeys[block * PKEY_BLOCK_SIZE + i]);
}

static void store_pkeys(struct fabric *fabric, uint32_t port, uint32_t modifier, const uint8_t *data)
{
	struct port *holder = fabric_port(fabric, port);

	if (!holder->pkeys || holder->pkey_count != port_pkey_capacity(fabric, port))
		port_reserve_pkeys(fabric, port);
	for (unsigned i = 0; i < pkey_entries(fabric, port, modifier); i++)
		holder->pkeys[(modifier & 0xffff) * PKEY_BLOCK_SIZE + i] = pkey_at(data, i);
}

static bool pkeys_agree(const struct fabric *fabric, uint32_t port, uint32_t modifier, const uint8_t *a,
			const uint8_t *b)
{
	for (unsigned i = 0; i < pkey_entries(fabric, port, modifier); i++)
		if (pkey_at(a, i) != pkey_at(b, i))
			return false;
	return true;
}

static struct table_memory pkey_memory(const struct fabric *fabric, uint32_t port)
{
	const struct port *holder = fabric_port(fabric, port);

	return (struct table_memory){ holder->pkeys, holder->pkey_count, sizeof *holder->pkeys };
}

static void reserve_pkeys(struct fabric *fabric, uint32_t port, unsigned units G_GNUC_UNUSED)
{
	port_reserve_pkeys(fabric, port);
}

static void drop_pkeys(struct fabric *fabric, uint32_t port)
{
	g_clear_pointer(&fabric_port(fabric, port)->pkeys, g_free);
	fabric_port(fabric, port)->pkey_count = 0;
}

/* SLtoVLMappingTable: a block for each input port. */

static unsigned sl2vl_blocks(const struct fabric *fabric, uint32_t port)
{
	return port_can(fabric, port, CAP_SL_MAPPING) ? port_sl2vl_count(fabric, port) : 0;
}

uint32_t sl2vl_modifier(const struct fabric *fabric, uint32_t port, unsigned in)
{
	return in << 8 | switch_port_number(fabric, port);
}

static uint32_t sl2vl_block(const struct fabric *fabric, uint32_t port, unsigned in)
{
	return in && port_is_absent(fabric, port_endport(fabric, port) + in) ? NONE : sl2vl_modifier(fabric, port, in);
}

static void read_sl2vl(const struct fabric *fabric, uint32_t port, uint32_t modifier, uint8_t *data)
{
	const struct port *holder = fabric_port(fabric, port);

	if (holder->sl2vl)
		memcpy(data, holder->sl2vl[holder->on_switch ? modifier >> 8 & 0xff : 0], SL2VL_SIZE);
}

static void store_sl2vl(struct fabric *fabric, uint32_t port, uint32_t modifier, const uint8_t *data)
{
	const struct node *node = port_node(fabric, port);
	uint32_t first = modifier & SL2VL_ALL_OUTPUTS ? node->first_port : port;
	uint32_t last = modifier & SL2VL_ALL_OUTPUTS ? node->first_port + node->port_count : port;
	unsigned first_in = modifier & SL2VL_ALL_INPUTS ? 0 : modifier >> 8 & 0xff;
	unsigned last_in = modifier & SL2VL_ALL_INPUTS ? node->port_count : first_in;

	port_reserve_sl2vl(fabric, port);
	for (uint32_t out = first; out <= last; out++)
		for (unsigned in = first_in; in <= last_in && fabric_port(fabric, out)->sl2vl; in++)
			memcpy(fabric_port(fabric, out)->sl2vl[in], data, SL2VL_SIZE);
}

static struct table_memory sl2vl_memory(const struct fabric *fabric, uint32_t port)
{
	void *maps = fabric_port(fabric, port)->sl2vl;

	return (struct table_memory){ maps, maps ? port_sl2vl_count(fabric, port) : 0, SL2VL_SIZE };
}

static void reserve_sl2vl(struct fabric *fabric, uint32_t port, unsigned units G_GNUC_UNUSED)
{
	port_reserve_sl2vl(fabric, port);
}

static void drop_sl2vl(struct fabric *fabric, uint32_t port)
{
	g_clear_pointer(&fabric_port(fabric, port)->sl2vl, g_free);
}

/* VLArbitrationTable */

static unsigned vlarb_blocks(const struct fabric *fabric G_GNUC_UNUSED, uint32_t port G_GNUC_UNUSED)
{
	return VLARB_BLOCKS;
}

uint32_t vlarb_modifier(const struct fabric *fabric, uint32_t port, unsigned block)
{
	return (block + 1) << 16 | fabric_port(fabric, port)->number;
}

unsigned vlarb_entries(const struct fabric *fabric, uint32_t port, unsigned block)
{
	if (vl_count(port_get(fabric, port, PI_VL_CAP)) < 2)
		return 0;
	return entries_in_block(port_get(fabric, port, block < 2 ? PI_VLARB_LOW_CAP : PI_VLARB_HIGH_CAP), block % 2,
				VLARB_BLOCK_SIZE);
}

static uint32_t vlarb_block(const struct fabric *fabric, uint32_t port, unsigned block)
{
	return vlarb_entries(fabric, port, block) ? vlarb_modifier(fabric, port, block) : NONE;
}

static void read_vlarb(const struct fabric *fabric, uint32_t port, uint32_t modifier, uint8_t *data)
{
	if (fabric_port(fabric, port)->vlarb)
		memcpy(data, fabric_port(fabric, port)->vlarb[(modifier >> 16) - 1], SMP_DATA_SIZE);
}

static void store_vlarb(struct fabric *fabric, uint32_t port, uint32_t modifier, const uint8_t *data)
{
	unsigned block = (modifier >> 16) - 1;

	port_reserve_vlarb(fabric, port);
	memcpy(fabric_port(fabric, port)->vlarb[block], data, 2 * vlarb_entries(fabric, port, block));
}

/* An entry with no weight is skipped, whatever its VL. */
static bool vlarbs_agree(const struct fabric *fabric, uint32_t port, uint32_t modifier, const uint8_t *a,
			 const uint8_t *b)
{
	for (unsigned i = 0; i < vlarb_entries(fabric, port, (modifier >> 16) - 1); i++)
		if (a[2 * i + 1] != b[2 * i + 1] || (a[2 * i + 1] && (a[2 * i] ^ b[2 * i]) & 0xf))
			return false;
	return true;
}

static struct table_memory vlarb_memory(const struct fabric *fabric, uint32_t port)
{
	return (struct table_memory){ fabric_port(fabric, port)->vlarb, VLARB_BLOCKS, SMP_DATA_SIZE };
}

static void reserve_vlarb(struct fabric *fabric, uint32_t port, unsigned units G_GNUC_UNUSED)
{
	port_reserve_vlarb(fabric, port);
}

static void drop_vlarb(struct fabric *fabric, uint32_t port)
{
	g_clear_pointer(&fabric_port(fabric, port)->vlarb, g_free);
}

/* LinearForwardingTable: the blocks up to the top. */

static unsigned lft_blocks(const struct fabric *fabric, uint32_t port)
{
	const struct node *node = port_node(fabric, port);
	unsigned top = MIN(node_lft_top(node), field_get(node->switch_info, SI_LINEAR_CAP) - 1);

	return top ? top / LFT_BLOCK_SIZE + 1 : 0;
}

static uint32_t lft_block(const struct fabric *fabric G_GNUC_UNUSED, uint32_t port G_GNUC_UNUSED, unsigned block)
{
	return block;
}

static void read_lft(const struct fabric *fabric, uint32_t port, uint32_t block, uint8_t *data)
{
	const struct node *node = port_node(fabric, port);
	unsigned entries = entries_in_block(MIN(node_lft_top(node) + 1, node->lft_size), block, LFT_BLOCK_SIZE);

	memset(data, LFT_NO_ROUTE, LFT_BLOCK_SIZE);
	if (entries)
		memcpy(data, node->lft + block * LFT_BLOCK_SIZE, entries);
	if (!block)
		data[0] = LFT_NO_ROUTE;
}

static void store_lft(struct fabric *fabric, uint32_t port, uint32_t block, const uint8_t *data)
{
	struct node *node = port_node(fabric, port);

	node_reserve_lft(node, (block + 1) * LFT_BLOCK_SIZE);
	memcpy(node->lft + block * LFT_BLOCK_SIZE, data, LFT_BLOCK_SIZE);
}

/* LID 0 is never forwarded. */
static bool lfts_agree(const struct fabric *fabric G_GNUC_UNUSED, uint32_t port G_GNUC_UNUSED, uint32_t block,
		       const uint8_t *a, const uint8_t *b)
{
	return !memcmp(a + !block, b + !block, LFT_BLOCK_SIZE - !block);
}

static struct table_memory lft_memory(const struct fabric *fabric, uint32_t port)
{
	const struct node *node = port_node(fabric, port);

	return (struct table_memory){ node->lft, node->lft_size / LFT_BLOCK_SIZE, LFT_BLOCK_SIZE };
}

static void reserve_lft(struct fabric *fabric, uint32_t port, unsigned blocks)
{
	node_reserve_lft(port_node(fabric, port), blocks * LFT_BLOCK_SIZE);
}

static void drop_lft(struct fabric *fabric, uint32_t port)
{
	node_drop_lft(port_node(fabric, port));
}

/* MulticastForwardingTable: the MLIDs that the model has room for, with a block for each position. */

static unsigned mft_blocks(const struct fabric *fabric, uint32_t port)
{
	return port_node(fabric, port)->mft_size / MFT_BLOCK_SIZE * node_mft_positions(port_node(fabric, port));
}

uint32_t mft_modifier(unsigned block, unsigned position)
{
	return position << 28 | block;
}

static uint32_t mft_block(const struct fabric *fabric, uint32_t port, unsigned index)
{
	unsigned positions = node_mft_positions(port_node(fabric, port));

	return mft_modifier(index / positions, index % positions);
}

static void read_mft(const struct fabric *fabric, uint32_t port, uint32_t modifier, uint8_t *data)
{
	const struct node *node = port_node(fabric, port);
	unsigned first = (modifier & 0x1ff) * MFT_BLOCK_SIZE;

	for (unsigned i = 0; first < node->mft_size && i < MFT_BLOCK_SIZE; i++)
		field_set(data, block_entry16(i), node->mft[(first + i) * node_mft_positions(node) + (modifier >> 28)]);
}

static void store_mft(struct fabric *fabric, uint32_t port, uint32_t modifier, const uint8_t *data)
{
	struct node *node = port_node(fabric, port);
	unsigned first = (modifier & 0x1ff) * MFT_BLOCK_SIZE;

	node_reserve_mft(node, first + MFT_BLOCK_SIZE);
	for (unsigned i = 0; i < MFT_BLOCK_SIZE; i++)
		node->mft[(first + i) * node_mft_positions(node) + (modifier >> 28)] =
			(uint16_t)field_get(data, block_entry16(i));
}

static struct table_memory mft_memory(const struct fabric *fabric, uint32_t port)
{
	const struct node *node = port_node(fabric, port);

	return (struct table_memory){ node->mft, node->mft_size / MFT_BLOCK_SIZE,
				      SMP_DATA_SIZE * node_mft_positions(node) };
}

static void reserve_mft(struct fabric *fabric, uint32_t port, unsigned blocks)
{
	node_reserve_mft(port_node(fabric, port), blocks * MFT_BLOCK_SIZE);
}

static void drop_mft(struct fabric *fabric, uint32_t port)
{
	g_clear_pointer(&port_node(fabric, port)->mft, g_free);
	port_node(fabric, port)->mft_size = 0;
}

static void store_port_info(struct fabric *fabric, uint32_t port, uint32_t modifier G_GNUC_UNUSED, const uint8_t *data)
{
	memcpy(fabric_port(fabric, port)->info, data, SMP_DATA_SIZE);
}

static void store_switch_info(struct fabric *fabric, uint32_t port, uint32_t modifier G_GNUC_UNUSED,
			      const uint8_t *data)
{
	memcpy(port_node(fabric, port)->switch_info, data, SMP_DATA_SIZE);
}

#define SMP(ID, SIZE, SCOPE, KNOWN, NAME)                                                                            \
	.class = UMAD_CLASS_SUBN_LID_ROUTED, .id = UMAD_SM_ATTR_##ID, .size = (SIZE), .scope = ATTRIBUTE_OF_##SCOPE, \
	.known = (KNOWN), .name = (NAME)

/* clang-format off */
const struct attribute attribute_rows[] = {
	{ SMP(PKEY_TABLE, SMP_DATA_SIZE, PORT, KNOWN_PKEYS, "P_KeyTable"), .title = "the P_Key table",
	  .group = TABLES_PKEYS, .is_in_use = pkeys_in_use, .is_optional = is_external_switch_port,
	  .blocks = pkey_blocks, .modifier = pkey_modifier,
	  .read = read_pkeys, .store = store_pkeys, .agree = pkeys_agree,
	  .memory = pkey_memory, .reserve = reserve_pkeys, .drop = drop_pkeys,
	  .max_units = UINT16_MAX, .in_words = true },
	{ SMP(SLVL_TABLE, SL2VL_SIZE, PORT, KNOWN_SL2VL, "SLtoVLMappingTable"), .title = "the SL-to-VL map",
	  .group = TABLES_QOS, .is_in_use = has_lanes, .is_optional = always, .advisory = true,
	  .blocks = sl2vl_blocks, .modifier = sl2vl_block, .set_only_bits = SL2VL_ALL_INPUTS | SL2VL_ALL_OUTPUTS,
	  .read = read_sl2vl, .store = store_sl2vl,
	  .memory = sl2vl_memory, .reserve = reserve_sl2vl, .drop = drop_sl2vl },
	{ SMP(VL_ARB_TABLE, SMP_DATA_SIZE, PORT, KNOWN_VLARB, "VLArbitrationTable"), .title = "the VL arbitration",
	  .group = TABLES_QOS, .is_in_use = has_lanes, .is_optional = always, .advisory = true,
	  .blocks = vlarb_blocks, .modifier = vlarb_block,
	  .read = read_vlarb, .store = store_vlarb, .agree = vlarbs_agree,
	  .memory = vlarb_memory, .reserve = reserve_vlarb, .drop = drop_vlarb },
	{ SMP(LINEAR_FT, LFT_BLOCK_SIZE, SWITCH, KNOWN_LFT, "LinearForwardingTable"), .title = "the forwarding table",
	  .group = TABLES_LFT, .is_in_use = is_switch_port0,
	  .blocks = lft_blocks, .modifier = lft_block,
	  .read = read_lft, .store = store_lft, .agree = lfts_agree,
	  .memory = lft_memory, .reserve = reserve_lft, .drop = drop_lft,
	  .max_units = (LID_PERMISSIVE + 1) / LFT_BLOCK_SIZE },
	{ SMP(MCAST_FT, SMP_DATA_SIZE, SWITCH, KNOWN_MFT, "MulticastForwardingTable"), .title = "the multicast table",
	  .group = TABLES_MFT, .is_in_use = is_switch_port0,
	  .blocks = mft_blocks, .modifier = mft_block,
	  .read = read_mft, .store = store_mft,
	  .memory = mft_memory, .reserve = reserve_mft, .drop = drop_mft,
	  .max_units = (LID_PERMISSIVE + 1 - LID_MULTICAST_BASE) / MFT_BLOCK_SIZE, .in_words = true },

	{ SMP(PORT_INFO, SMP_DATA_SIZE, PORT, KNOWN_PORT_INFO, "PortInfo"), .store = store_port_info },
	{ SMP(SWITCH_INFO, SMP_DATA_SIZE, SWITCH, KNOWN_SWITCH_INFO, "SwitchInfo"), .store = store_switch_info },
	{ SMP(NODE_INFO, SMP_DATA_SIZE, NODE, 0, "NodeInfo") },
	{ SMP(NODE_DESC, SMP_DATA_SIZE, NODE, KNOWN_DESCRIPTION, "NodeDescription") },
	{ SMP(GUID_INFO, SMP_DATA_SIZE, PORT, 0, "GUIDInfo") },
	{ SMP(SM_INFO, SMP_DATA_SIZE, PORT, 0, "SMInfo") },
	{ .name = "an unknown attribute" },
};
/* clang-format on */

const struct attribute *attribute_find(unsigned class, unsigned id)
{
	const struct attribute *row = attribute_rows;

	while (row->class && (row->id != id || row->class != class))
		row++;
	return row;
}

const char *smp_attribute_name(unsigned id)
{
	return smp_attribute(id)->name;
}

const char *attribute_title(unsigned id)
{
	return smp_attribute(id)->title ? smp_attribute(id)->title : "the configuration";
}

void attribute_read_block(const struct fabric *fabric, uint32_t port, unsigned id, uint32_t modifier, uint8_t *data)
{
	memset(data, 0, SMP_DATA_SIZE);
	smp_attribute(id)->read(fabric, port, modifier, data);
}

bool attribute_tables_agree(const struct fabric *fabric, uint32_t port, unsigned id, uint32_t modifier,
			    const uint8_t *a, const uint8_t *b)
{
	const struct attribute *table = smp_attribute(id);

	return table->agree ? table->agree(fabric, port, modifier, a, b) : !memcmp(a, b, table->size);
}

void attribute_forget(struct fabric *fabric, uint32_t port, unsigned id)
{
	const struct attribute *attribute = smp_attribute(id);

	*attribute_known(attribute, fabric, port) &= (uint8_t)~attribute->known;
	fabric_touch(fabric, fabric_port(fabric, port)->node);
}

bool table_has_changed(const struct attribute *table, const struct fabric *before, const struct fabric *after,
		       uint32_t port)
{
	struct table_memory then = table->memory(before, port), now = table->memory(after, port);

	if (then.units == now.units && !then.data == !now.data &&
	    (then.data == now.data || !memcmp(then.data, now.data, (size_t)now.units * now.unit_size)))
		return false;
	if (table->scope == ATTRIBUTE_OF_PORT)
		return true;
	/* A switch's memory may hold entries that are not in effect, and lack some that are empty. */
	unsigned blocks = MAX(table->blocks(before, port), table->blocks(after, port));

	for (unsigned index = 0; index < blocks; index++) {
		uint32_t modifier = table->modifier(after, port, index);
		uint8_t a[SMP_DATA_SIZE] = { 0 }, b[SMP_DATA_SIZE] = { 0 };

		if (modifier == NONE)
			continue;
		table->read(before, port, modifier, a);
		table->read(after, port, modifier, b);
		if (memcmp(a, b, sizeof a) != 0)
			return true;
	}
	return false;
}
