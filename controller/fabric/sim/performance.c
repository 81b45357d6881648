/* The performance management agent. Devices from FDR on have 64-bit traffic counters, and from HDR on all are. */
#include "controller/fabric/sim/internal.h"

static uint64_t *counters_of(struct sim *sim, uint32_t port)
{
	if (!sim->ports[port].counters)
		sim->ports[port].counters = g_new0(uint64_t, PORT_COUNTER_COUNT);
	return sim->ports[port].counters;
}

void performance_count(struct sim *sim, uint32_t port, unsigned counter)
{
	counters_of(sim, port)[counter]++;
}

void sim_set_counter(struct sim *sim, uint32_t port, unsigned counter, uint64_t value)
{
	sim_lock(sim);
	counters_of(sim, port)[counter] = value;
	sim_unlock(sim);
}

static bool has_all_extended(const struct fabric *fabric, uint32_t endport)
{
	return port_can2(fabric, endport, CAP2_HDR);
}

static void describe_class(const struct fabric *fabric, uint32_t endport, uint8_t *data)
{
	memset(data, 0, PERF_DATA_SIZE);
	field_set(data, PERF_BASE_VERSION, 1);
	field_set(data, PERF_CLASS_VERSION, 1);
	field_set(data, PERF_CAPABILITIES,
		  PERF_CAP_TRANSMIT_WAIT | (port_can(fabric, endport, CAP_EXTENDED_SPEEDS) ? PERF_CAP_EXTENDED : 0) |
			  (port_can2(fabric, endport, CAP2_PORT_INFO_EXTENDED) ? PERF_CAP_RS_FEC : 0));
	field_set(data, PERF_CAPABILITIES2, has_all_extended(fabric, endport) ? PERF_CAP2_ALL_EXTENDED : 0);
}

static uint16_t access_counters(struct sim *sim, uint32_t endport, uint8_t *data, bool extended, bool clearing)
{
	const struct node *node = port_node(sim->fabric, endport);
	unsigned number = field_get(data, PERF_PORT_SELECT);
	uint32_t select = field_get(data, PERF_COUNTER_SELECT) |
			  field_get(data, extended ? PERF_EXTENDED_SELECT2 : PERF_COUNTER_SELECT2) << 16;

	if (node->type == NODE_SWITCH ? number > node->port_count : number != fabric_port(sim->fabric, endport)->number)
		return STATUS_INVALID;
	uint64_t *values = sim->ports[node->first_port + number].counters;

	memset(data + sizeof(uint32_t), 0, PERF_DATA_SIZE - sizeof(uint32_t));
	for (unsigned counter = 0; values && counter < PORT_COUNTER_COUNT; counter++) {
		const struct counter_layout *layout = counter_layout(counter);
		unsigned field = extended ? layout->extended : layout->basic;

		if (extended && counter < COUNTER_COUNT && !has_all_extended(sim->fabric, endport))
			continue;
		if (clearing && select >> (extended ? layout->extended_bit : layout->basic_bit) & 1)
			values[counter] = 0;
		field_set(data, field, MIN(values[counter], UINT64_MAX >> (64 - field_bits(field))));
	}
	return 0;
}

uint16_t performance_answer(struct sim *sim, struct message *message)
{
	uint32_t endport = port_endport(sim->fabric, message->port);
	uint8_t *data = message->data + PERF_DATA_OFFSET;
	unsigned attribute = field_get(message->data, MAD_ATTRIBUTE);
	bool is_set = field_get(message->data, MAD_METHOD) == UMAD_METHOD_SET;
	bool extended =
		attribute == PERF_ATTR_PORT_COUNTERS_EXTENDED && port_can(sim->fabric, endport, CAP_EXTENDED_SPEEDS);

	if (field_get(message->data, MAD_CLASS_VERSION) != 1)
		return UMAD_STATUS_BAD_VERSION;
	if (extended || attribute == PERF_ATTR_PORT_COUNTERS)
		return access_counters(sim, endport, data, extended, is_set);
	if (attribute != UMAD_ATTR_CLASS_PORT_INFO || is_set)
		return STATUS_UNSUPPORTED;
	describe_class(sim->fabric, endport, data);
	return 0;
}
