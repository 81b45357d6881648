#include "controller/observe/health/reader.h"

/* Devices asked at once. Each has one request at a time, since a slow processor answers for all of its ports. */
enum { WINDOW = 32, LONGEST_WAIT_MS = 100, SECOND_MASK_SHIFT = 16 };

enum {
	ALL_COUNTERS = (1 << PORT_COUNTER_COUNT) - 1,
	TRAFFIC_COUNTERS = ALL_COUNTERS & ~((1 << COUNTER_COUNT) - 1),
};

enum question { ASK_CLASS, ASK_BASIC, ASK_EXTENDED, ASK_TO_CLEAR };

/* The talk with one device's agent. */
struct visit {
	uint32_t endport; /* NONE in a free slot */
	uint32_t port;
	enum question question;
	uint32_t offered, wide;
	uint32_t tid;
	unsigned attempts;
	uint64_t deadline;
};

struct reader {
	const struct fabric *fabric;
	struct transport *transport;
	const struct reader_options *options;
	struct reading *readings;
	struct visit visits[WINDOW];
	unsigned busy;
	uint32_t next_endport, next_tid;
	uint16_t pkey_index;
	bool stopping; /* nothing more is asked, but what has been is waited for */
	GError *broken;
};

uint64_t reading_top(const struct reading *reading, unsigned counter)
{
	return reading->wide >> counter & 1 ? UINT64_MAX
					    : (UINT64_C(1) << field_bits(counter_layout(counter)->basic)) - 1;
}

/* Every agent is in the default partition. Only a full member reaches the limited ones. */
static uint16_t default_pkey_index(const struct fabric *fabric)
{
	const struct port *local = fabric_port(fabric, fabric->local_port);
	uint16_t index = 0;

	for (uint16_t i = 0; local->pkeys && i < local->pkey_count; i++) {
		if (local->pkeys[i] == (PKEY_DEFAULT | PKEY_FULL))
			return i;
		if (local->pkeys[i] == PKEY_DEFAULT)
			index = i;
	}
	return index;
}

static bool has_agent(const struct fabric *fabric, uint32_t port)
{
	unsigned lid = port_get(fabric, port, PI_LID);

	if (!port_is_endport(fabric, port) || !lid || lid > LID_UNICAST_MAX)
		return false;
	if (port_on_switch(fabric, port))
		return node_is_live(fabric, fabric_port(fabric, port)->node);
	return port_get(fabric, port, PI_STATE) == PORT_ACTIVE;
}

/* The first cabled port from `from` on that this agent answers for, or NONE. */
static uint32_t next_port(const struct fabric *fabric, uint32_t endport, uint32_t from)
{
	uint32_t last = endport + (port_on_switch(fabric, endport) ? port_node(fabric, endport)->port_count : 0);

	for (uint32_t port = from; port <= last; port++)
		if (fabric_port(fabric, port)->peer != NONE)
			return port;
	return NONE;
}

static uint32_t to_clear(const struct reader *reader, const struct visit *visit)
{
	return reader->readings[visit->port].stuck & reader->options->clear_stuck & ~visit->wide;
}

static void select_counters(uint8_t *data, uint32_t counters)
{
	uint32_t select = 0;

	for (unsigned counter = 0; counter < PORT_COUNTER_COUNT; counter++)
		select |= (counters >> counter & 1) << counter_layout(counter)->basic_bit;
	field_set(data, PERF_COUNTER_SELECT, select);
	field_set(data, PERF_COUNTER_SELECT2, select >> SECOND_MASK_SHIFT);
}

static unsigned attribute_of(enum question question)
{
	if (question == ASK_CLASS)
		return UMAD_ATTR_CLASS_PORT_INFO;
	return question == ASK_EXTENDED ? PERF_ATTR_PORT_COUNTERS_EXTENDED : PERF_ATTR_PORT_COUNTERS;
}

static void end_visit(struct reader *reader, struct visit *visit)
{
	reader->busy -= visit->endport != NONE;
	visit->endport = NONE;
}

static void transmit(struct reader *reader, struct visit *visit)
{
	if (reader->stopping) {
		end_visit(reader, visit);
		return;
	}
	const struct fabric *fabric = reader->fabric;
	struct transport *transport = reader->transport;
	uint8_t mad[MAD_SIZE] = { 0 };
	const struct mad_packet packet = { .address = { .lid = (uint16_t)port_get(fabric, visit->endport, PI_LID),
							.qpn = 1,
							.pkey_index = reader->pkey_index },
					   .data = mad,
					   .length = MAD_SIZE };

	visit->tid = reader->next_tid++;
	visit->attempts++;
	field_set(mad, MAD_BASE_VERSION, 1);
	field_set(mad, MAD_CLASS, UMAD_CLASS_PERF_MGMT);
	field_set(mad, MAD_CLASS_VERSION, 1);
	field_set(mad, MAD_METHOD, visit->question == ASK_TO_CLEAR ? UMAD_METHOD_SET : UMAD_METHOD_GET);
	field_set(mad, MAD_TID_LOW, visit->tid);
	field_set(mad, MAD_ATTRIBUTE, attribute_of(visit->question));
	if (visit->question != ASK_CLASS)
		field_set(mad + PERF_DATA_OFFSET, PERF_PORT_SELECT, fabric_port(fabric, visit->port)->number);
	if (visit->question == ASK_TO_CLEAR)
		select_counters(mad + PERF_DATA_OFFSET, to_clear(reader, visit));
	/* The transport normally reports a timeout first; this covers the losses that it keeps quiet about. */
	visit->deadline = transport->ops->now(transport) + 2ULL * reader->options->timeout_ms;
	if (!reader->broken)
		transport->ops->send(transport, &packet, reader->options->timeout_ms, &reader->broken);
}

static void ask(struct reader *reader, struct visit *visit, enum question question)
{
	visit->question = question;
	visit->attempts = 0;
	transmit(reader, visit);
}

/* Moves the slot on to the next device, if one is left. */
static void begin_visit(struct reader *reader, struct visit *visit)
{
	const struct fabric *fabric = reader->fabric;

	end_visit(reader, visit);
	while (reader->next_endport < fabric->ports.count) {
		uint32_t endport = reader->next_endport++;
		uint32_t first = has_agent(fabric, endport) ? next_port(fabric, endport, endport) : NONE;

		if (first == NONE)
			continue;
		for (uint32_t port = first; port != NONE; port = next_port(fabric, endport, port + 1))
			reader->readings[port].outcome = READING_SILENT;
		*visit = (struct visit){ .endport = endport, .port = first };
		reader->busy++;
		ask(reader, visit, ASK_CLASS);
		return;
	}
}

static void begin_port(struct reader *reader, struct visit *visit, uint32_t from)
{
	visit->port = next_port(reader->fabric, visit->endport, from);
	if (visit->port == NONE)
		begin_visit(reader, visit);
	else
		ask(reader, visit, visit->wide == ALL_COUNTERS ? ASK_EXTENDED : ASK_BASIC);
}

/* An agent may refuse ClassPortInfo, and then has just the counters that all have. */
static void note_capabilities(struct visit *visit, const uint8_t *data)
{
	uint32_t capabilities = data ? field_get(data, PERF_CAPABILITIES) : 0;

	if (capabilities & (PERF_CAP_EXTENDED | PERF_CAP_EXTENDED_NO_IETF))
		visit->wide =
			field_get(data, PERF_CAPABILITIES2) & PERF_CAP2_ALL_EXTENDED ? ALL_COUNTERS : TRAFFIC_COUNTERS;
	visit->offered = ALL_COUNTERS;
	if (!(capabilities & PERF_CAP_TRANSMIT_WAIT))
		visit->offered &= ~(1U << COUNTER_TRANSMIT_WAIT);
}

static void note_values(struct reading *reading, const struct visit *visit, const uint8_t *data)
{
	bool extended = visit->question == ASK_EXTENDED;
	uint32_t held = visit->offered & (extended ? visit->wide : ~visit->wide);

	reading->wide = visit->wide;
	reading->offered |= held;
	for (unsigned counter = 0; counter < PORT_COUNTER_COUNT; counter++) {
		const struct counter_layout *layout = counter_layout(counter);

		if (!(held >> counter & 1))
			continue;
		reading->values[counter] = field_get64(data, extended ? layout->extended : layout->basic);
		reading->stuck |= (uint32_t)(reading->values[counter] == reading_top(reading, counter)) << counter;
	}
	reading->outcome = READING_TAKEN;
}

/* `data` is NULL for a refusal. */
static void take_answer(struct reader *reader, struct visit *visit, const uint8_t *data)
{
	struct reading *reading = &reader->readings[visit->port];

	if (visit->question == ASK_CLASS) {
		note_capabilities(visit, data);
		begin_port(reader, visit, visit->port);
		return;
	}
	if (!data && visit->question == ASK_EXTENDED && visit->wide == ALL_COUNTERS) {
		visit->wide = 0;
		ask(reader, visit, ASK_BASIC);
		return;
	}
	if (data && visit->question == ASK_TO_CLEAR) {
		reading->cleared = to_clear(reader, visit);
		reading->stuck &= ~reading->cleared;
	} else if (data) {
		note_values(reading, visit, data);
	}
	if (data && visit->question == ASK_BASIC && visit->wide)
		ask(reader, visit, ASK_EXTENDED);
	else if (visit->question != ASK_TO_CLEAR && to_clear(reader, visit))
		ask(reader, visit, ASK_TO_CLEAR);
	else
		begin_port(reader, visit, visit->port + 1);
}

/* A silent device's other ports are not tried, so that it costs one timeout and not one for each. */
static void take_silence(struct reader *reader, struct visit *visit)
{
	if (visit->attempts <= reader->options->retries)
		transmit(reader, visit);
	else
		begin_visit(reader, visit);
}

static void take_packet(struct reader *reader, const struct mad_packet *packet)
{
	if (field_get(packet->data, MAD_CLASS) != UMAD_CLASS_PERF_MGMT)
		return;
	for (struct visit *visit = reader->visits; visit < reader->visits + WINDOW; visit++) {
		if (visit->endport == NONE || visit->tid != field_get(packet->data, MAD_TID_LOW))
			continue;
		unsigned status = packet->timed_out ? UMAD_STATUS_BUSY : field_get(packet->data, MAD_STATUS);

		if (status & UMAD_STATUS_BUSY || packet->length < MAD_SIZE ||
		    field_get(packet->data, MAD_ATTRIBUTE) != attribute_of(visit->question))
			take_silence(reader, visit);
		else
			take_answer(reader, visit, status ? NULL : packet->data + PERF_DATA_OFFSET);
		return;
	}
}

static void wait_once(struct reader *reader)
{
	struct transport *transport = reader->transport;
	struct mad_packet packet;
	enum transport_event event = transport->ops->receive(transport, &packet, LONGEST_WAIT_MS, &reader->broken);
	uint64_t now = transport->ops->now(transport);

	if (event == TRANSPORT_PACKET)
		take_packet(reader, &packet);
	for (struct visit *visit = reader->visits; visit < reader->visits + WINDOW; visit++)
		if (visit->endport != NONE && now >= visit->deadline)
			take_silence(reader, visit);
}

struct reading *counters_read(const struct fabric *fabric, struct transport *transport,
			      const struct reader_options *options, GError **error)
{
	g_autofree struct reading *readings = g_new0(struct reading, fabric->ports.count);
	/* A late answer to an earlier round must not match a request of this one. */
	struct reader reader = { fabric,
				 transport,
				 options,
				 readings,
				 .next_tid = g_random_int(),
				 .pkey_index = default_pkey_index(fabric) };

	for (struct visit *visit = reader.visits; visit < reader.visits + WINDOW; visit++) {
		visit->endport = NONE;
		begin_visit(&reader, visit);
	}
	while (reader.busy && !reader.broken) {
		reader.stopping |= options->stop && options->stop(options->context);
		wait_once(&reader);
	}
	if (reader.stopping && !reader.broken)
		error_set(&reader.broken, "stopped before every counter was read");
	if (!reader.broken)
		return g_steal_pointer(&readings);
	g_propagate_error(error, reader.broken);
	return NULL;
}
