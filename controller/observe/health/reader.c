#include "controller/observe/health/reader.h"

#include "controller/fabric/mad/engine.h"
#include "schema/base/bitset.h"

/* Devices asked at once. Each has one request at a time, since a slow processor answers for all of its ports. */
enum { WINDOW = 32, SECOND_MASK_SHIFT = 16 };

enum {
	ALL_COUNTERS = (1 << PORT_COUNTER_COUNT) - 1,
	TRAFFIC_COUNTERS = ALL_COUNTERS & ~((1 << COUNTER_COUNT) - 1),
};

enum question { ASK_CLASS, ASK_BASIC, ASK_EXTENDED, ASK_TO_CLEAR };

/* A request to one device's agent, with what its earlier answers have told. Each answer leads to the next. */
struct visit {
	uint32_t endport, port;
	enum question question;
	uint32_t offered, wide;
};

struct reader {
	const struct fabric *fabric;
	const struct reader_options *options;
	struct reading *readings;
	struct mad_engine *engine;
	uint16_t pkey_index;
	bool stopping; /* nothing more is asked, but what has been is waited for */
};

uint64_t reading_top(const struct reading *reading, unsigned counter)
{
	return reading->wide >> counter & 1 ? UINT64_MAX
					    : (UINT64_C(1) << field_bits(counter_layout(counter)->basic)) - 1;
}

/* The first port to be read from `from` on that this agent answers for, or NONE. */
static uint32_t next_port(const struct reader *reader, uint32_t endport, uint32_t from)
{
	const struct fabric *fabric = reader->fabric;
	const uint64_t *wanted = reader->options->ports;
	uint32_t last = endport + (port_on_switch(fabric, endport) ? port_node(fabric, endport)->port_count : 0);

	for (uint32_t port = from; port <= last; port++)
		if (fabric_port(fabric, port)->peer != NONE && (!wanted || bitset_has(wanted, port)))
			return port;
	return NONE;
}

static uint32_t to_clear(const struct reader *reader, const struct visit *visit)
{
	return reader->readings[visit->port].saturated & reader->options->clear_saturated & ~visit->wide;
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

static bool encode_question(void *context, const void *request, struct mad_attempt *attempt)
{
	struct reader *reader = context;
	const struct visit *visit = request;
	uint8_t *data = attempt->mad + PERF_DATA_OFFSET;

	attempt->to = (struct mad_address){ .lid = (uint16_t)port_get(reader->fabric, visit->endport, PI_LID),
					    .qpn = 1,
					    .pkey_index = reader->pkey_index };
	field_set(attempt->mad, MAD_METHOD, visit->question == ASK_TO_CLEAR ? UMAD_METHOD_SET : UMAD_METHOD_GET);
	field_set(attempt->mad, MAD_ATTRIBUTE, attribute_of(visit->question));
	if (visit->question != ASK_CLASS)
		field_set(data, PERF_PORT_SELECT, fabric_port(reader->fabric, visit->port)->number);
	if (visit->question == ASK_TO_CLEAR)
		select_counters(data, to_clear(reader, visit));
	reader->stopping |= reader->options->stop && reader->options->stop(reader->options->context);
	return !reader->stopping;
}

static void ask(struct reader *reader, struct visit *visit, enum question question)
{
	visit->question = question;
	mad_engine_submit(reader->engine, 0, false, visit);
}

static void begin_visit(struct reader *reader, uint32_t endport)
{
	uint32_t first = next_port(reader, endport, endport);

	for (uint32_t port = first; port != NONE; port = next_port(reader, endport, port + 1))
		reader->readings[port].outcome = READING_SILENT;
	if (first != NONE)
		ask(reader, &(struct visit){ .endport = endport, .port = first }, ASK_CLASS);
}

static void begin_port(struct reader *reader, struct visit *visit, uint32_t from)
{
	visit->port = next_port(reader, visit->endport, from);
	if (visit->port != NONE)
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
		reading->saturated |= (uint32_t)(reading->values[counter] == reading_top(reading, counter)) << counter;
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
		reading->saturated &= ~reading->cleared;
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
static void take_reply(void *context, const void *request, const struct mad_reply *reply)
{
	struct visit visit = *(const struct visit *)request;

	if (reply->outcome != MAD_SILENT)
		take_answer(context, &visit, reply->outcome == MAD_ANSWERED ? reply->mad + PERF_DATA_OFFSET : NULL);
}

static const struct mad_client performance = {
	.class = UMAD_CLASS_PERF_MGMT,
	.class_version = 1,
	.request_size = sizeof(struct visit),
	.shortest_answer = MAD_SIZE,
	.busy_pause_ms = 10,
	.encode = encode_question,
	.done = take_reply,
};

struct reading *counters_read(const struct fabric *fabric, struct transport *transport,
			      const struct reader_options *options, GError **error)
{
	g_autofree struct reading *readings = g_new0(struct reading, fabric->ports.count);
	struct reader reader = { fabric, options, readings, .pkey_index = fabric_default_pkey_index(fabric) };
	g_autoptr(mad_engine_t) engine = reader.engine =
		mad_engine_new(transport, &performance, &reader,
			       (struct mad_limits){ WINDOW, WINDOW, options->timeout_ms, options->retries });

	for (uint32_t port = 0; port < fabric->ports.count; port++)
		if (port_has_agents(fabric, port))
			begin_visit(&reader, port);
	if (!mad_engine_drain(engine, error))
		return NULL;
	if (!reader.stopping)
		return g_steal_pointer(&readings);
	error_set(error, "stopped before every counter was read");
	return NULL;
}
