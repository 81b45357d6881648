#include "controller/fabric/mad/pipeline.h"

#include "schema/fabric/attribute_table.h"

enum { SLOW_SET_MS = 1000 };

struct smp_pipeline {
	struct transport *transport;
	struct mad_engine *engine;
	struct smp_counters counters;
};

void smp_encode(const struct smp_request *request, struct mad_attempt *attempt)
{
	uint8_t *mad = attempt->mad;

	if (request->slow_set && request->method == UMAD_METHOD_SET)
		attempt->timeout_ms = MAX(attempt->timeout_ms, SLOW_SET_MS);
	attempt->to.lid = LID_PERMISSIVE;
	field_set(mad, MAD_METHOD, request->method);
	field_set(mad, SMP_HOP_COUNT, request->path.hops);
	field_set(mad, MAD_ATTRIBUTE, request->attribute);
	field_set(mad, MAD_MODIFIER, request->modifier);
	field_set(mad, SMP_M_KEY, request->m_key);
	field_set(mad, SMP_DR_SLID, LID_PERMISSIVE);
	field_set(mad, SMP_DR_DLID, LID_PERMISSIVE);
	memcpy(mad + SMP_DATA_OFFSET, request->data, SMP_DATA_SIZE);
	memcpy(mad + SMP_PATH_OFFSET, request->path.ports, request->path.hops + 1U);
}

static bool encode_smp(void *context G_GNUC_UNUSED, const void *queued, struct mad_attempt *attempt)
{
	smp_encode(queued, attempt);
	return true;
}

static void finish_smp(void *context, const void *queued, const struct mad_reply *reply)
{
	const struct smp_request *request = queued;
	struct smp_counters *counters = context;

	if (reply->attempts) {
		++*(request->method == UMAD_METHOD_SET ? &counters->sets : &counters->gets);
		counters->retries += reply->attempts - 1;
	}
	counters->silent += reply->outcome == MAD_SILENT;
	request->done(request, &(struct smp_reply){ (enum smp_outcome)reply->outcome, reply->status, reply->attempts,
						    reply->mad ? reply->mad + SMP_DATA_OFFSET : NULL });
}

static const struct mad_client directed_routes = {
	.class = UMAD_CLASS_SUBN_DIRECTED_ROUTE,
	.class_version = 1,
	.request_size = sizeof(struct smp_request),
	.shortest_answer = SMP_DATA_OFFSET + SMP_DATA_SIZE,
	.busy_pause_ms = 10,
	.silences_to_give_up = 2,
	.encode = encode_smp,
	.done = finish_smp,
};

struct smp_pipeline *smp_pipeline_new(struct transport *transport, const struct spec_smp *limits)
{
	struct smp_pipeline *pipeline = g_new0(struct smp_pipeline, 1);

	pipeline->transport = transport;
	pipeline->engine = mad_engine_new(
		transport, &directed_routes, &pipeline->counters,
		(struct mad_limits){ limits->window, limits->window_per_node, limits->timeout_ms, limits->retries });
	return pipeline;
}

void smp_pipeline_free(struct smp_pipeline *pipeline)
{
	if (pipeline)
		mad_engine_free(pipeline->engine);
	g_free(pipeline);
}

void smp_submit(struct smp_pipeline *pipeline, const struct smp_request *request)
{
	mad_engine_submit(pipeline->engine, request->queue, request->probing, request);
}

bool smp_drain(struct smp_pipeline *pipeline, GError **error)
{
	return mad_engine_drain(pipeline->engine, error);
}

void smp_pause(struct smp_pipeline *pipeline, unsigned milliseconds)
{
	mad_engine_pause(pipeline->engine, milliseconds);
}

uint64_t smp_now(const struct smp_pipeline *pipeline)
{
	return pipeline->transport->ops->now(pipeline->transport);
}

const struct transport *smp_transport(const struct smp_pipeline *pipeline)
{
	return pipeline->transport;
}

const struct smp_counters *smp_counters(const struct smp_pipeline *pipeline)
{
	return &pipeline->counters;
}

/* Those that program a whole switch: its port 0, or many tables at once. NVIDIA's manager allows them as long. */
static bool is_slow_to_set(const struct fabric *fabric, uint32_t port, unsigned attribute, uint32_t modifier)
{
	return attribute == UMAD_SM_ATTR_PORT_INFO ? !fabric_port(fabric, port)->number
						   : modifier & smp_attribute(attribute)->set_only_bits;
}

bool smp_prepare(struct smp_request *request, const struct fabric *fabric, uint32_t port, unsigned attribute,
		 uint32_t modifier)
{
	*request = (struct smp_request){ .queue = fabric_port(fabric, port)->node,
					 .slow_set = is_slow_to_set(fabric, port, attribute, modifier),
					 .method = UMAD_METHOD_GET,
					 .attribute = (uint16_t)attribute,
					 .modifier = modifier,
					 .m_key = fabric_port(fabric, port_endport(fabric, port))->m_key,
					 .subject = port };
	return fabric_path_to(fabric, port, &request->path);
}
