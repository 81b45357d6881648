#include "tests/unit/sim/rig.h"

#include "schema/fabric/devices.h"

struct fabric *rig_fabric(void)
{
	struct fabric *fabric = fabric_new();
	uint32_t left = topology_add_switch(fabric, "left", 18);
	uint32_t right = topology_add_switch(fabric, "right", 4);

	topology_cable(fabric, left, topology_add_host(fabric, "a"));
	topology_cable(fabric, left, right);
	topology_cable(fabric, right, topology_add_host(fabric, "b"));
	uint32_t dual = device_add(fabric, 0xd0a100, NODE_ADAPTER, 2, "dual");

	for (unsigned number = 1; number <= 2; number++)
		device_cable(fabric, topology_port(fabric, "left", 2 + number),
			     fabric_node(fabric, dual)->first_port + number, (struct link_rate){ 4, SPEED_QDR });
	topology_finish(fabric);
	return fabric;
}

static int start(void **state, struct fabric *fabric)
{
	struct rig *rig = g_new0(struct rig, 1);

	rig->fabric = fabric;
	rig->sim = sim_new(fabric, SIM_CLOCK_VIRTUAL);
	rig->a = sim_attach(rig->sim, NONE);
	rig->b = sim_attach(rig->sim, rig_port(rig, "b", 1));
	rig->data = rig->mad + SMP_DATA_OFFSET;
	*state = rig;
	return 0;
}

int rig_cold(void **state)
{
	return start(state, rig_fabric());
}

int rig_live(void **state)
{
	static const struct {
		const char *name;
		uint8_t number, lft[LID_RIGHT + 1];
	} owners[] = { [LID_A] = { "a", 1, { 0 } },
		       { "b", 1, { 0 } },
		       { "left", 0, { 0xff, 1, 2, 0, 2 } },
		       { "right", 0, { 0xff, 1, 2, 1, 0 } } };
	struct fabric *fabric = rig_fabric();

	for (unsigned lid = LID_A; lid <= LID_RIGHT; lid++) {
		uint32_t port = topology_port(fabric, owners[lid].name, owners[lid].number);
		struct node *node = port_node(fabric, port);

		field_set(fabric_port(fabric, port)->info, PI_LID, lid);
		field_set(fabric_port(fabric, port)->info, PI_SM_LID, LID_A);
		if (node->type != NODE_SWITCH)
			continue;
		node_reserve_lft(node, LID_RIGHT + 1);
		memcpy(node->lft, owners[lid].lft, sizeof owners[lid].lft);
		field_set(node->switch_info, SI_LINEAR_TOP, LID_RIGHT);
		field_set(node->switch_info, SI_PORT_STATE_CHANGE, 0);
	}
	vec_each(port, &fabric->ports)
		if (field_get(port->info, PI_STATE) == PORT_INIT)
			field_set(port->info, PI_STATE, PORT_ACTIVE);
	return start(state, fabric);
}

int rig_free(void **state)
{
	struct rig *rig = *state;

	transport_close(rig->a);
	transport_close(rig->b);
	sim_free(rig->sim);
	g_free(rig);
	return 0;
}

uint32_t rig_port(const struct rig *rig, const char *node, unsigned number)
{
	return topology_port(rig->fabric, node, number);
}

unsigned rig_state(const struct rig *rig, const char *node, unsigned number)
{
	return port_get(rig->fabric, rig_port(rig, node, number), PI_STATE);
}

void rig_header(struct rig *rig, unsigned class, unsigned method, unsigned attribute, uint32_t modifier)
{
	memset(rig->mad, 0, SMP_DATA_OFFSET);
	field_set(rig->mad, MAD_BASE_VERSION, 1);
	field_set(rig->mad, MAD_CLASS, class);
	field_set(rig->mad, MAD_CLASS_VERSION, 1);
	field_set(rig->mad, MAD_METHOD, method);
	field_set(rig->mad, MAD_TID, ++rig->tid);
	field_set(rig->mad, MAD_ATTRIBUTE, attribute);
	field_set(rig->mad, MAD_MODIFIER, modifier);
	field_set(rig->mad, SMP_M_KEY, rig->m_key);
}

void rig_directed(struct rig *rig, const char *route, unsigned method, unsigned attribute, uint32_t modifier)
{
	rig_header(rig, UMAD_CLASS_SUBN_DIRECTED_ROUTE, method, attribute, modifier);
	field_set(rig->mad, SMP_HOP_COUNT, strlen(route));
	field_set(rig->mad, SMP_DR_SLID, LID_PERMISSIVE);
	field_set(rig->mad, SMP_DR_DLID, LID_PERMISSIVE);
	g_strlcpy((char *)rig->mad + SMP_PATH_OFFSET + 1, route, SMP_MAX_HOPS);
}

bool rig_send(struct rig *rig, unsigned lid, GError **error)
{
	bool is_smp = (field_get(rig->mad, MAD_CLASS) & 0x7f) == UMAD_CLASS_SUBN_LID_ROUTED;
	struct mad_packet packet = { .address = { .lid = (uint16_t)lid, .qpn = !is_smp },
				     .data = rig->mad,
				     .length = MAD_SIZE };

	return rig->a->ops->send(rig->a, &packet, TIMEOUT_MS, error);
}

int rig_answer(struct rig *rig)
{
	struct mad_packet packet;

	assert_int_equal(rig->a->ops->receive(rig->a, &packet, 2 * TIMEOUT_MS, NULL), TRANSPORT_PACKET);
	if (packet.timed_out)
		return SILENT;
	memcpy(rig->mad, packet.data, MAD_SIZE);
	return (int)smp_status(rig->mad);
}

static int exchange(struct rig *rig, const char *route, unsigned method, unsigned attribute, uint32_t modifier)
{
	rig_directed(rig, route, method, attribute, modifier);
	assert_true(rig_send(rig, LID_PERMISSIVE, NULL));
	return rig_answer(rig);
}

int rig_get(struct rig *rig, const char *route, unsigned attribute, uint32_t modifier)
{
	return exchange(rig, route, UMAD_METHOD_GET, attribute, modifier);
}

int rig_set(struct rig *rig, const char *route, unsigned attribute, uint32_t modifier)
{
	return exchange(rig, route, UMAD_METHOD_SET, attribute, modifier);
}

void rig_edit_port(struct rig *rig, const char *route, unsigned number)
{
	assert_int_equal(rig_get(rig, route, UMAD_SM_ATTR_PORT_INFO, number), 0);
	field_set(rig->data, PI_STATE, 0);
	field_set(rig->data, PI_PHYSICAL_STATE, 0);
	if (field_get(rig->data, PI_LID))
		return;
	field_set(rig->data, PI_LID, 9);
	field_set(rig->data, PI_SM_LID, 8);
}

int rig_set_port(struct rig *rig, const char *route, unsigned number, unsigned field, uint64_t value)
{
	rig_edit_port(rig, route, number);
	field_set(rig->data, field, value);
	return rig_set(rig, route, UMAD_SM_ATTR_PORT_INFO, number);
}

void rig_wait(struct rig *rig, unsigned milliseconds)
{
	struct mad_packet packet;

	assert_int_equal(rig->a->ops->receive(rig->a, &packet, milliseconds, NULL), TRANSPORT_IDLE);
}

struct mad_packet rig_expect(struct transport *transport, unsigned method)
{
	struct mad_packet packet;

	assert_int_equal(transport->ops->receive(transport, &packet, TIMEOUT_MS / 2, NULL), TRANSPORT_PACKET);
	assert_int_equal(field_get(packet.data, MAD_METHOD), method);
	return packet;
}
