#include "schema/fabric/vports.h"

#include "schema/base/text.h"
#include "schema/wire/nvidia.h"

bool port_offers_vports(const struct fabric *fabric, uint32_t port)
{
	return port_is_endport(fabric, port) && port_node(fabric, port)->type == NODE_ADAPTER &&
	       port_can2(fabric, port, CAP2_VIRTUALIZATION);
}

/* One past the highest index. */
static unsigned vport_end(const struct fabric *fabric, uint32_t port)
{
	const uint8_t *info = vendor_get(fabric, port, VENDOR_VIRTUALIZATION, 0);

	if (!info || !field_get(info, VIRTUALIZATION_ENABLED))
		return 0;
	return MIN(field_get(info, VIRTUALIZATION_TOP) + 1, MAX_VPORTS);
}

unsigned vport_state_blocks(const struct fabric *fabric, uint32_t port)
{
	return (vport_end(fabric, port) + VPORT_STATES_PER_BLOCK - 1) / VPORT_STATES_PER_BLOCK;
}

bool vports_are_known(const struct fabric *fabric, uint32_t port)
{
	for (unsigned block = 0; block < vport_state_blocks(fabric, port); block++)
		if (!vendor_get(fabric, port, VENDOR_VPORT_STATES, block))
			return false;
	return vendor_get(fabric, port, VENDOR_VIRTUALIZATION, 0);
}

unsigned vport_state(const struct fabric *fabric, uint32_t port, uint32_t vport)
{
	const uint8_t *states = vendor_get(fabric, port, VENDOR_VPORT_STATES, vport / VPORT_STATES_PER_BLOCK);

	return states ? field_get(states, vport_state_entry(vport)) : 0;
}

uint32_t vport_next(const struct fabric *fabric, uint32_t port, uint32_t after)
{
	for (uint32_t vport = after + 1, end = vport_end(fabric, port); vport < end; vport++)
		if (vport_state(fabric, port, vport) > PORT_DOWN)
			return vport;
	return NONE;
}

bool vport_is_identified(const struct fabric *fabric, uint32_t port, uint32_t vport)
{
	const uint8_t *first = vendor_get(fabric, port, VENDOR_VPORT_INFO, 0);
	const uint8_t *info = vendor_get(fabric, port, VENDOR_VPORT_INFO, vport);

	return first && info && field_get64(info, VPORT_GUID) &&
	       field_get64(info, VPORT_GUID) != field_get64(first, VPORT_GUID);
}

unsigned vport_pkey_capacity(const struct fabric *fabric, uint32_t port, uint32_t vport)
{
	const uint8_t *info = vendor_get(fabric, port, VENDOR_VNODE_INFO, vport);

	return info && field_get(info, VNODE_PARTITION_CAP) <= MAX_VPORT_PKEYS ? field_get(info, VNODE_PARTITION_CAP)
									       : 0;
}

static bool take_pkeys(struct vport *facts, const struct fabric *fabric, uint32_t port, uint32_t vport)
{
	unsigned capacity = vport_pkey_capacity(fabric, port, vport);

	for (unsigned i = 0; i < capacity; i++) {
		const uint8_t *block =
			vendor_get(fabric, port, VENDOR_VPORT_PKEYS, vport << VPORT_INDEX_SHIFT | i / PKEY_BLOCK_SIZE);

		if (!block)
			return false;
		uint16_t key = (uint16_t)field_get(block, block_entry16(i % PKEY_BLOCK_SIZE));

		if (key & PKEY_BASE)
			facts->pkeys[facts->pkey_count++] = key;
	}
	return capacity;
}

struct vport vport_read(const struct fabric *fabric, uint32_t port, uint32_t vport)
{
	struct vport facts = { .identified = vport_is_identified(fabric, port, vport) };
	const uint8_t *description = vendor_get(fabric, port, VENDOR_VNODE_DESCRIPTION, vport);

	if (!facts.identified)
		return facts;
	facts.guid = field_get64(vendor_get(fabric, port, VENDOR_VPORT_INFO, vport), VPORT_GUID);
	if (description)
		text_make_inert(g_strstrip(memcpy(facts.description, description, SMP_DATA_SIZE)));
	facts.has_pkeys = take_pkeys(&facts, fabric, port, vport);
	return facts;
}

void vport_format_pkeys(const struct vport *vport, GString *out)
{
	if (!vport->has_pkeys || !vport->pkey_count)
		g_string_append(out, vport->has_pkeys ? "none" : "unknown");
	for (unsigned i = 0; vport->has_pkeys && i < vport->pkey_count; i++)
		g_string_append_printf(out, "%s0x%04x", i ? " " : "", vport->pkeys[i]);
}
