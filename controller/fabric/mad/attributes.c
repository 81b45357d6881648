#include "controller/fabric/mad/attributes.h"

/* Other nodes take the port that the packet arrived by. */
static unsigned switch_port_number(const struct fabric *fabric, uint32_t port)
{
	return port_on_switch(fabric, port) ? fabric_port(fabric, port)->number : 0;
}

uint32_t port_info_modifier(const struct fabric *fabric, uint32_t port)
{
	return fabric_port(fabric, port)->number |
	       (port_can(fabric, port, CAP_EXTENDED_SPEEDS) ? PORT_INFO_EXTENDED_SPEEDS : 0);
}

uint32_t pkey_modifier(const struct fabric *fabric, uint32_t port, unsigned block)
{
	return switch_port_number(fabric, port) << 16 | block;
}

uint32_t sl2vl_modifier(const struct fabric *fabric, uint32_t port, unsigned in)
{
	return in << 8 | switch_port_number(fabric, port);
}

uint32_t vlarb_modifier(const struct fabric *fabric, uint32_t port, unsigned block)
{
	return (block + 1) << 16 | fabric_port(fabric, port)->number;
}

uint32_t mft_modifier(unsigned block, unsigned position)
{
	return position << 28 | block;
}

static unsigned entries_in_block(unsigned capacity, unsigned block, unsigned block_size)
{
	return capacity > block * block_size ? MIN(capacity - block * block_size, block_size) : 0;
}

unsigned vlarb_entries(const struct fabric *fabric, uint32_t port, unsigned block)
{
	if (vl_count(port_get(fabric, port, PI_VL_CAP)) < 2)
		return 0;
	return entries_in_block(port_get(fabric, port, block < 2 ? PI_VLARB_LOW_CAP : PI_VLARB_HIGH_CAP), block % 2,
				VLARB_BLOCK_SIZE);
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

static void store_pkeys(struct fabric *fabric, uint32_t port, uint32_t modifier, const uint8_t *data)
{
	struct port *holder = fabric_port(fabric, port);

	if (!holder->pkeys || holder->pkey_count != port_pkey_capacity(fabric, port))
		port_reserve_pkeys(fabric, port);
	for (unsigned i = 0; i < pkey_entries(fabric, port, modifier); i++)
		holder->pkeys[(modifier & 0xffff) * PKEY_BLOCK_SIZE + i] = pkey_at(data, i);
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

static void store_mft(struct node *node, uint32_t modifier, const uint8_t *data)
{
	unsigned first = (modifier & 0x1ff) * MFT_BLOCK_SIZE;

	node_reserve_mft(node, first + MFT_BLOCK_SIZE);
	for (unsigned i = 0; i < MFT_BLOCK_SIZE; i++)
		node->mft[(first + i) * node_mft_positions(node) + (modifier >> 28)] =
			(uint16_t)field_get(data, block_entry16(i));
}

void attribute_store_table(struct fabric *fabric, uint32_t port, unsigned attribute, uint32_t modifier,
			   const uint8_t *data)
{
	struct node *node = port_node(fabric, port);

	switch (attribute) {
	case UMAD_SM_ATTR_PKEY_TABLE:
		store_pkeys(fabric, port, modifier, data);
		break;
	case UMAD_SM_ATTR_SLVL_TABLE:
		store_sl2vl(fabric, port, modifier, data);
		break;
	case UMAD_SM_ATTR_VL_ARB_TABLE:
		port_reserve_vlarb(fabric, port);
		memcpy(fabric_port(fabric, port)->vlarb[(modifier >> 16) - 1], data,
		       2 * vlarb_entries(fabric, port, (modifier >> 16) - 1));
		break;
	case UMAD_SM_ATTR_LINEAR_FT:
		node_reserve_lft(node, (modifier + 1) * LFT_BLOCK_SIZE);
		memcpy(node->lft + modifier * LFT_BLOCK_SIZE, data, LFT_BLOCK_SIZE);
		break;
	default:
		store_mft(node, modifier, data);
	}
}

bool attribute_tables_agree(const struct fabric *fabric, uint32_t port, unsigned attribute, uint32_t modifier,
			    const uint8_t *a, const uint8_t *b)
{
	switch (attribute) {
	case UMAD_SM_ATTR_PKEY_TABLE:
		for (unsigned i = 0; i < pkey_entries(fabric, port, modifier); i++)
			if (pkey_at(a, i) != pkey_at(b, i))
				return false;
		return true;
	case UMAD_SM_ATTR_SLVL_TABLE:
		return !memcmp(a, b, SL2VL_SIZE);
	case UMAD_SM_ATTR_VL_ARB_TABLE:
		/* An entry with no weight is skipped, whatever its VL. */
		for (unsigned i = 0; i < vlarb_entries(fabric, port, (modifier >> 16) - 1); i++)
			if (a[2 * i + 1] != b[2 * i + 1] || (a[2 * i + 1] && (a[2 * i] ^ b[2 * i]) & 0xf))
				return false;
		return true;
	case UMAD_SM_ATTR_LINEAR_FT:
		/* LID 0 is never forwarded. */
		return !memcmp(a + !modifier, b + !modifier, LFT_BLOCK_SIZE - !modifier);
	default:
		return !memcmp(a, b, SMP_DATA_SIZE);
	}
}

void attribute_forget(struct fabric *fabric, uint32_t port, unsigned attribute)
{
	static const struct {
		uint16_t attribute;
		uint8_t of_port, of_node;
	} bits[] = {
		{ UMAD_SM_ATTR_PORT_INFO, KNOWN_PORT_INFO, 0 },
		{ UMAD_SM_ATTR_PKEY_TABLE, KNOWN_PKEYS, 0 },
		{ UMAD_SM_ATTR_SLVL_TABLE, KNOWN_SL2VL, 0 },
		{ UMAD_SM_ATTR_VL_ARB_TABLE, KNOWN_VLARB, 0 },
		{ UMAD_SM_ATTR_SWITCH_INFO, 0, KNOWN_SWITCH_INFO },
		{ UMAD_SM_ATTR_LINEAR_FT, 0, KNOWN_LFT },
		{ UMAD_SM_ATTR_MCAST_FT, 0, KNOWN_MFT },
		{ UMAD_SM_ATTR_NODE_DESC, 0, KNOWN_DESCRIPTION },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(bits); i++) {
		if (bits[i].attribute == attribute) {
			fabric_port(fabric, port)->known &= (uint8_t)~bits[i].of_port;
			port_node(fabric, port)->known &= (uint8_t)~bits[i].of_node;
		}
	}
}

void port_info_unchanged(const struct fabric *fabric, uint32_t port, uint8_t *data)
{
	static const unsigned zero_means_no_change[] = {
		PI_STATE,         PI_PHYSICAL_STATE,    PI_LINK_DOWN_DEFAULT,  PI_WIDTH_ENABLED,
		PI_SPEED_ENABLED, PI_SPEED_EXT_ENABLED, PI_SPEED_EXT2_ENABLED, PI_CLIENT_REREGISTER,
	};

	memcpy(data, fabric_port(fabric, port)->info, SMP_DATA_SIZE);
	for (size_t i = 0; i < G_N_ELEMENTS(zero_means_no_change); i++)
		field_set(data, zero_means_no_change[i], 0);
	/* A port that is down may report no MTU, or one that it cannot do, but every Set needs a valid one. */
	if (!mtu_bytes(field_get(data, PI_NEIGHBOR_MTU)) ||
	    field_get(data, PI_NEIGHBOR_MTU) > field_get(data, PI_MTU_CAP))
		field_set(data, PI_NEIGHBOR_MTU, MAX(field_get(data, PI_MTU_CAP), 1));
}

void switch_info_unchanged(const struct node *node, uint8_t *data)
{
	memcpy(data, node->switch_info, SMP_DATA_SIZE);
	field_set(data, SI_PORT_STATE_CHANGE, 0);
	field_set(data, SI_LINEAR_TOP, node_lft_top(node));
}
