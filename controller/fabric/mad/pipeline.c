#include "controller/fabric/mad/pipeline.h"

#include "schema/spec/bounds.h"

enum {
	MAX_WINDOW = MAX_SMP_WINDOW,
	MAX_ATTEMPTS = MAX_SMP_RETRIES + 1,
	BACKLOG = 16384,
	SILENCES_TO_GIVE_UP = 2,
	DEADLINE_MARGIN_MS = 50, /* the transport's own timeout should come first */
	BUSY_PAUSE_MS = 10,      /* doubled for each attempt that a device has answered with Busy */
	SLOW_SET_MS = 500,       /* for a Set that programs many tables at once */
	/* A TID is a serial number, the attempt and the slot, so a late answer to an earlier attempt still counts. */
	TID_ATTEMPT_SHIFT = 8,
	TID_SERIAL_SHIFT = 12,
	TID_ATTEMPT_MASK = (MAX_ATTEMPTS - 1) << TID_ATTEMPT_SHIFT,
};

struct waiting {
	struct smp_request request;
	uint32_t next;
};

struct queue {
	uint32_t first, last; /* in `waiting` */
	uint32_t next_ready;
	uint32_t epoch; /* the drain in which `silences` were counted */
	uint8_t in_flight, silences;
	bool ready;
};

struct slot {
	struct smp_request request;
	uint64_t deadline;
	uint32_t tid;
	unsigned attempts;
	bool busy;
};

struct smp_pipeline {
	struct transport *transport;
	struct spec_smp limits;
	struct smp_counters counters;
	VEC(struct waiting) waiting;
	uint32_t first_free;
	size_t backlog;
	VEC(struct queue) queues;
	uint32_t first_ready, last_ready; /* queues with work and room, served in turn */
	struct slot slots[MAX_WINDOW];
	unsigned in_flight;
	unsigned overdue_packets;
	uint32_t serial, epoch;
	bool running;
	GError *broken;
};

static uint64_t now(const struct smp_pipeline *pipeline)
{
	return pipeline->transport->ops->now(pipeline->transport);
}

struct smp_pipeline *smp_pipeline_new(struct transport *transport, const struct spec_smp *limits)
{
	struct smp_pipeline *pipeline = g_new0(struct smp_pipeline, 1);

	pipeline->transport = transport;
	pipeline->limits = (struct spec_smp){ .window = CLAMP(limits->window, 1, MAX_WINDOW),
					      .window_per_node = CLAMP(limits->window_per_node, 1, MAX_WINDOW),
					      .timeout_ms = MAX(limits->timeout_ms, 1),
					      .retries = MIN(limits->retries, MAX_ATTEMPTS - 1) };
	pipeline->first_free = pipeline->first_ready = NONE;
	/* Answers meant for an earlier pipeline on this transport must not match. */
	pipeline->serial = (uint32_t)now(pipeline) * 1021;
	return pipeline;
}

void smp_pipeline_free(struct smp_pipeline *pipeline)
{
	if (!pipeline)
		return;
	vec_free(&pipeline->waiting);
	vec_free(&pipeline->queues);
	g_clear_error(&pipeline->broken);
	g_free(pipeline);
}

static void offer(struct smp_pipeline *pipeline, uint32_t id)
{
	struct queue *queue = &pipeline->queues.items[id];

	if (queue->ready || queue->first == NONE || queue->in_flight >= pipeline->limits.window_per_node)
		return;
	queue->ready = true;
	queue->next_ready = NONE;
	if (pipeline->first_ready == NONE)
		pipeline->first_ready = id;
	else
		pipeline->queues.items[pipeline->last_ready].next_ready = id;
	pipeline->last_ready = id;
}

static void finish(struct smp_pipeline *pipeline, struct slot *slot, struct smp_reply reply)
{
	struct queue *queue = &pipeline->queues.items[slot->request.queue];

	if (reply.outcome != SMP_SILENT)
		queue->silences = 0;
	else if (!slot->request.probing && queue->silences < SILENCES_TO_GIVE_UP)
		queue->silences++;
	pipeline->counters.silent += reply.outcome == SMP_SILENT;
	queue->in_flight--;
	pipeline->in_flight--;
	offer(pipeline, slot->request.queue);
	reply.attempts = slot->attempts;
	slot->request.done(&slot->request, &reply);
	slot->busy = false;
}

static void transmit(struct smp_pipeline *pipeline, struct slot *slot)
{
	const struct smp_request *request = &slot->request;
	uint8_t mad[MAD_SIZE] = { 0 };
	const struct mad_packet packet = { .address.lid = LID_PERMISSIVE, .data = mad, .length = sizeof mad };
	unsigned timeout = pipeline->limits.timeout_ms;

	if (request->attribute == UMAD_SM_ATTR_SLVL_TABLE && request->modifier & (SL2VL_ALL_INPUTS | SL2VL_ALL_OUTPUTS))
		timeout = MAX(timeout, SLOW_SET_MS);
	slot->tid = (slot->tid & ~(uint32_t)TID_ATTEMPT_MASK) | slot->attempts++ << TID_ATTEMPT_SHIFT;
	field_set(mad, MAD_BASE_VERSION, UMAD_BASE_VERSION);
	field_set(mad, MAD_CLASS, UMAD_CLASS_SUBN_DIRECTED_ROUTE);
	field_set(mad, MAD_CLASS_VERSION, 1);
	field_set(mad, MAD_METHOD, request->method);
	field_set(mad, SMP_HOP_COUNT, request->path.hops);
	field_set(mad, MAD_TID_LOW, slot->tid);
	field_set(mad, MAD_ATTRIBUTE, request->attribute);
	field_set(mad, MAD_MODIFIER, request->modifier);
	field_set(mad, SMP_M_KEY, request->m_key);
	field_set(mad, SMP_DR_SLID, LID_PERMISSIVE);
	field_set(mad, SMP_DR_DLID, LID_PERMISSIVE);
	memcpy(mad + SMP_DATA_OFFSET, request->data, SMP_DATA_SIZE);
	memcpy(mad + SMP_PATH_OFFSET, request->path.ports, request->path.hops + 1U);
	if (pipeline->broken ||
	    !pipeline->transport->ops->send(pipeline->transport, &packet, timeout, &pipeline->broken))
		finish(pipeline, slot, (struct smp_reply){ .outcome = SMP_SILENT });
	else
		slot->deadline = now(pipeline) + timeout + DEADLINE_MARGIN_MS;
}

static bool retry(struct smp_pipeline *pipeline, struct slot *slot)
{
	if (slot->attempts > pipeline->limits.retries || pipeline->broken)
		return false;
	pipeline->counters.retries++;
	transmit(pipeline, slot);
	return true;
}

static void time_out(struct smp_pipeline *pipeline, struct slot *slot)
{
	if (!retry(pipeline, slot))
		finish(pipeline, slot, (struct smp_reply){ .outcome = SMP_SILENT });
}

static void launch_next(struct smp_pipeline *pipeline)
{
	uint32_t id = pipeline->first_ready;
	struct queue *queue = &pipeline->queues.items[id];
	uint32_t taken = queue->first;
	struct slot *slot = pipeline->slots;

	while (slot->busy)
		slot++;
	*slot = (struct slot){ .request = pipeline->waiting.items[taken].request,
			       .tid = ++pipeline->serial << TID_SERIAL_SHIFT | (uint32_t)(slot - pipeline->slots),
			       .busy = true };
	queue->first = pipeline->waiting.items[taken].next;
	pipeline->waiting.items[taken].next = pipeline->first_free;
	pipeline->first_free = taken;
	pipeline->backlog--;

	pipeline->first_ready = queue->next_ready;
	queue->ready = false;
	queue->in_flight++;
	pipeline->in_flight++;
	offer(pipeline, id);
	if (queue->epoch != pipeline->epoch)
		queue->silences = 0;
	queue->epoch = pipeline->epoch;
	if (queue->silences >= SILENCES_TO_GIVE_UP || pipeline->broken) {
		finish(pipeline, slot, (struct smp_reply){ .outcome = SMP_SILENT });
		return;
	}
	++*(slot->request.method == UMAD_METHOD_SET ? &pipeline->counters.sets : &pipeline->counters.gets);
	transmit(pipeline, slot);
}

static void take_packet(struct smp_pipeline *pipeline, const struct mad_packet *packet)
{
	const uint8_t *mad = packet->data;
	uint32_t tid = field_get(mad, MAD_TID_LOW);
	struct slot *slot = &pipeline->slots[MIN(tid & 0xff, MAX_WINDOW - 1)];

	if (field_get(mad, MAD_CLASS) != UMAD_CLASS_SUBN_DIRECTED_ROUTE || !slot->busy ||
	    (tid ^ slot->tid) & ~(uint32_t)TID_ATTEMPT_MASK)
		return;
	if (packet->timed_out) {
		if (tid == slot->tid)
			time_out(pipeline, slot);
		return;
	}
	if (packet->length < SMP_DATA_OFFSET + SMP_DATA_SIZE || field_get(mad, MAD_METHOD) != UMAD_METHOD_GET_RESP ||
	    field_get(mad, MAD_ATTRIBUTE) != slot->request.attribute)
		return;
	uint16_t status = (uint16_t)smp_status(mad);

	if (status & UMAD_STATUS_BUSY && slot->attempts <= pipeline->limits.retries)
		slot->deadline =
			now(pipeline) + MIN((unsigned)BUSY_PAUSE_MS << slot->attempts, pipeline->limits.timeout_ms);
	else if (status & UMAD_STATUS_BUSY)
		finish(pipeline, slot, (struct smp_reply){ .outcome = SMP_SILENT });
	else
		finish(pipeline, slot,
		       (struct smp_reply){ status ? SMP_REFUSED : SMP_ANSWERED, status,
					   .data = mad + SMP_DATA_OFFSET });
}

static void await_packet(struct smp_pipeline *pipeline)
{
	struct slot *oldest = NULL;
	struct mad_packet packet;

	for (struct slot *slot = pipeline->slots; slot < pipeline->slots + pipeline->limits.window; slot++)
		if (slot->busy && (!oldest || slot->deadline < oldest->deadline))
			oldest = slot;
	uint64_t time = now(pipeline);
	unsigned wait = oldest->deadline > time ? (unsigned)(oldest->deadline - time) : 0;

	/* If we were not running for a while, the answer may be here already: look at a window's worth first. */
	pipeline->overdue_packets = wait ? 0 : pipeline->overdue_packets + 1;
	if (!pipeline->broken && pipeline->overdue_packets <= 2 * pipeline->limits.window &&
	    pipeline->transport->ops->receive(pipeline->transport, &packet, wait, &pipeline->broken) ==
		    TRANSPORT_PACKET) {
		take_packet(pipeline, &packet);
	} else if (!wait || pipeline->broken) {
		pipeline->overdue_packets = 0;
		time_out(pipeline, oldest);
	}
}

static void step(struct smp_pipeline *pipeline)
{
	pipeline->running = true;
	while (pipeline->first_ready != NONE && pipeline->in_flight < pipeline->limits.window)
		launch_next(pipeline);
	if (pipeline->in_flight)
		await_packet(pipeline);
	pipeline->running = false;
}

void smp_submit(struct smp_pipeline *pipeline, const struct smp_request *request)
{
	const struct waiting waiting = { *request, NONE };
	uint32_t index = pipeline->first_free;

	if (index == NONE) {
		index = (uint32_t)pipeline->waiting.count;
		vec_push(&pipeline->waiting, waiting);
	} else {
		pipeline->first_free = pipeline->waiting.items[index].next;
		pipeline->waiting.items[index] = waiting;
	}
	while (pipeline->queues.count <= request->queue)
		vec_push(&pipeline->queues, (struct queue){ .first = NONE });
	struct queue *queue = &pipeline->queues.items[request->queue];

	*(queue->first == NONE ? &queue->first : &pipeline->waiting.items[queue->last].next) = index;
	queue->last = index;
	pipeline->backlog++;
	offer(pipeline, request->queue);
	while (!pipeline->running && pipeline->backlog >= BACKLOG)
		step(pipeline);
}

bool smp_drain(struct smp_pipeline *pipeline, GError **error)
{
	while (pipeline->backlog || pipeline->in_flight)
		step(pipeline);
	pipeline->epoch++;
	if (!pipeline->broken)
		return true;
	g_propagate_error(error, g_steal_pointer(&pipeline->broken));
	return false;
}

void smp_pause(struct smp_pipeline *pipeline, unsigned milliseconds)
{
	struct mad_packet ignored;

	for (uint64_t time = now(pipeline), end = time + milliseconds; time < end && !pipeline->broken;
	     time = now(pipeline))
		pipeline->transport->ops->receive(pipeline->transport, &ignored, (unsigned)(end - time),
						  &pipeline->broken);
}

const struct transport *smp_transport(const struct smp_pipeline *pipeline)
{
	return pipeline->transport;
}

const struct smp_counters *smp_counters(const struct smp_pipeline *pipeline)
{
	return &pipeline->counters;
}

bool smp_prepare(struct smp_request *request, const struct fabric *fabric, uint32_t port, unsigned attribute,
		 uint32_t modifier)
{
	*request = (struct smp_request){ .queue = fabric_port(fabric, port)->node,
					 .method = UMAD_METHOD_GET,
					 .attribute = (uint16_t)attribute,
					 .modifier = modifier,
					 .m_key = fabric_port(fabric, port_endport(fabric, port))->m_key,
					 .subject = port };
	return fabric_path_to(fabric, port, &request->path);
}
