#include "controller/fabric/mad/engine.h"

#include "schema/base/idmap.h"
#include "schema/base/vec.h"
#include "schema/spec/bounds.h"

enum {
	MAX_WINDOW = MAX_SMP_WINDOW,
	MAX_ATTEMPTS = MAX_SMP_RETRIES + 1,
	BACKLOG = 16384,
	DEADLINE_MARGIN_MS = 50, /* the transport's own timeout should come first */
	/* A TID is a serial number, a variant and the slot. An answer counts whatever its variant. */
	TID_VARIANT_SHIFT = 8,
	TID_SERIAL_SHIFT = 12,
	TID_VARIANT_MASK = (MAX_ATTEMPTS - 1) << TID_VARIANT_SHIFT,
};

struct waiting {
	uint32_t next;
	bool probing;
};

struct queue {
	uint32_t first, last; /* in `waiting` */
	uint32_t next_ready;
	uint32_t epoch; /* the drain in which `silences` were counted */
	uint8_t in_flight, silences;
	bool ready;
};

struct slot {
	uint64_t deadline;
	uint32_t queue, tid;
	unsigned attempts;
	uint16_t lid, attribute; /* that the answer must have */
	bool probing, busy;
	bool awaited; /* the transport may still hold `tid`: only its report of a timeout says that it does not */
};

struct mad_engine {
	struct transport *transport;
	const struct mad_client *client;
	void *context;
	struct mad_limits limits;
	VEC(struct waiting) waiting;
	VEC(uint8_t) waiting_requests; /* one for each of `waiting` */
	uint32_t first_free;
	size_t backlog;
	VEC(struct queue) queues;
	uint32_t first_ready, last_ready; /* queues with work and room, served in turn */
	struct slot slots[MAX_WINDOW];
	uint8_t *slot_requests; /* one for each slot: unlike those that wait, they stay put during a callback */
	unsigned in_flight;
	unsigned overdue_packets;
	uint32_t serial, epoch;
	bool running;
	GError *broken;
};

static const struct mad_reply silence = { .outcome = MAD_SILENT };

static uint64_t now(const struct mad_engine *engine)
{
	return engine->transport->ops->now(engine->transport);
}

static void *waiting_request(const struct mad_engine *engine, uint32_t index)
{
	return engine->waiting_requests.items + index * engine->client->request_size;
}

static void *slot_request(const struct mad_engine *engine, const struct slot *slot)
{
	return engine->slot_requests + (slot - engine->slots) * engine->client->request_size;
}

struct mad_engine *mad_engine_new(struct transport *transport, const struct mad_client *client, void *context,
				  struct mad_limits limits)
{
	struct mad_engine *engine = g_new0(struct mad_engine, 1);

	engine->transport = transport;
	engine->client = client;
	engine->context = context;
	engine->limits = (struct mad_limits){ .window = CLAMP(limits.window, 1, MAX_WINDOW),
					      .window_per_queue = CLAMP(limits.window_per_queue, 1, MAX_WINDOW),
					      .timeout_ms = MAX(limits.timeout_ms, 1),
					      .retries = MIN(limits.retries, MAX_ATTEMPTS - 1) };
	engine->slot_requests = g_malloc_n(engine->limits.window, client->request_size);
	engine->first_free = engine->first_ready = NONE;
	/* Answers meant for an earlier engine on this transport must not match. */
	engine->serial = (uint32_t)now(engine) * 1021;
	return engine;
}

void mad_engine_free(struct mad_engine *engine)
{
	if (!engine)
		return;
	vec_free(&engine->waiting);
	vec_free(&engine->waiting_requests);
	vec_free(&engine->queues);
	g_free(engine->slot_requests);
	g_clear_error(&engine->broken);
	g_free(engine);
}

static void offer(struct mad_engine *engine, uint32_t id)
{
	struct queue *queue = &engine->queues.items[id];

	if (queue->ready || queue->first == NONE || queue->in_flight >= engine->limits.window_per_queue)
		return;
	queue->ready = true;
	queue->next_ready = NONE;
	if (engine->first_ready == NONE)
		engine->first_ready = id;
	else
		engine->queues.items[engine->last_ready].next_ready = id;
	engine->last_ready = id;
}

static void finish(struct mad_engine *engine, struct slot *slot, struct mad_reply reply)
{
	struct queue *queue = &engine->queues.items[slot->queue];

	if (reply.outcome != MAD_SILENT)
		queue->silences = 0;
	else if (!slot->probing && queue->silences < engine->client->silences_to_give_up)
		queue->silences++;
	queue->in_flight--;
	engine->in_flight--;
	offer(engine, slot->queue);
	reply.attempts = slot->attempts;
	engine->client->done(engine->context, slot_request(engine, slot), &reply);
	slot->busy = false;
}

static bool transmit(struct mad_engine *engine, struct slot *slot)
{
	struct mad_attempt attempt = { .timeout_ms = engine->limits.timeout_ms };

	if (engine->broken || !engine->client->encode(engine->context, slot_request(engine, slot), &attempt))
		return false;
	const struct mad_packet packet = { .address = attempt.to, .data = attempt.mad, .length = MAD_SIZE };

	/*
	 * The kernel passes on only an answer that it awaits, so a slow one gets through only if the next attempt has
	 * the same TID. But it refuses a TID that it still awaits.
	 */
	if (slot->awaited)
		slot->tid += 1 << TID_VARIANT_SHIFT;
	slot->awaited = true;
	slot->attempts++;
	slot->lid = attempt.to.lid;
	slot->attribute = (uint16_t)field_get(attempt.mad, MAD_ATTRIBUTE);
	field_set(attempt.mad, MAD_BASE_VERSION, UMAD_BASE_VERSION);
	field_set(attempt.mad, MAD_CLASS, engine->client->class);
	field_set(attempt.mad, MAD_CLASS_VERSION, engine->client->class_version);
	field_set(attempt.mad, MAD_TID_LOW, slot->tid);
	if (!engine->transport->ops->send(engine->transport, &packet, attempt.timeout_ms, &engine->broken))
		return false;
	slot->deadline = now(engine) + attempt.timeout_ms + DEADLINE_MARGIN_MS;
	return true;
}

static void time_out(struct mad_engine *engine, struct slot *slot)
{
	if (slot->attempts > engine->limits.retries || !transmit(engine, slot))
		finish(engine, slot, silence);
}

static void launch_next(struct mad_engine *engine)
{
	uint32_t id = engine->first_ready;
	struct queue *queue = &engine->queues.items[id];
	uint32_t taken = queue->first;
	struct slot *slot = engine->slots;

	while (slot->busy)
		slot++;
	*slot = (struct slot){ .queue = id,
			       .tid = ++engine->serial << TID_SERIAL_SHIFT | (uint32_t)(slot - engine->slots),
			       .probing = engine->waiting.items[taken].probing,
			       .busy = true };
	memcpy(slot_request(engine, slot), waiting_request(engine, taken), engine->client->request_size);
	queue->first = engine->waiting.items[taken].next;
	engine->waiting.items[taken].next = engine->first_free;
	engine->first_free = taken;
	engine->backlog--;

	engine->first_ready = queue->next_ready;
	queue->ready = false;
	queue->in_flight++;
	engine->in_flight++;
	offer(engine, id);
	if (queue->epoch != engine->epoch)
		queue->silences = 0;
	queue->epoch = engine->epoch;
	bool given_up = queue->silences && queue->silences == engine->client->silences_to_give_up;

	if (given_up || !transmit(engine, slot))
		finish(engine, slot, silence);
}

static bool is_answer(const struct mad_engine *engine, const struct slot *slot, const struct mad_packet *packet)
{
	return packet->length >= engine->client->shortest_answer &&
	       (slot->lid == LID_PERMISSIVE || packet->address.lid == slot->lid) &&
	       field_get(packet->data, MAD_METHOD) == UMAD_METHOD_GET_RESP &&
	       field_get(packet->data, MAD_ATTRIBUTE) == slot->attribute;
}

static void take_packet(struct mad_engine *engine, const struct mad_packet *packet)
{
	const uint8_t *mad = packet->data;
	uint32_t tid = field_get(mad, MAD_TID_LOW);
	struct slot *slot = &engine->slots[MIN(tid & 0xff, MAX_WINDOW - 1)];

	if (field_get(mad, MAD_CLASS) != engine->client->class || !slot->busy ||
	    (tid ^ slot->tid) & ~(uint32_t)TID_VARIANT_MASK)
		return;
	if (packet->timed_out && tid == slot->tid) {
		slot->awaited = false;
		time_out(engine, slot);
	}
	if (packet->timed_out || !is_answer(engine, slot, packet))
		return;
	uint16_t status = (uint16_t)smp_status(mad);

	if (status & UMAD_STATUS_BUSY && slot->attempts <= engine->limits.retries)
		slot->deadline =
			now(engine) + MIN(engine->client->busy_pause_ms << slot->attempts, engine->limits.timeout_ms);
	else if (status & UMAD_STATUS_BUSY)
		finish(engine, slot, silence);
	else
		finish(engine, slot,
		       (struct mad_reply){ status ? MAD_REFUSED : MAD_ANSWERED, status, .mad = mad,
					   .length = packet->length });
}

static void await_packet(struct mad_engine *engine)
{
	struct slot *oldest = NULL;
	struct mad_packet packet;

	for (struct slot *slot = engine->slots; slot < engine->slots + engine->limits.window; slot++)
		if (slot->busy && (!oldest || slot->deadline < oldest->deadline))
			oldest = slot;
	uint64_t time = now(engine);
	unsigned wait = oldest->deadline > time ? (unsigned)(oldest->deadline - time) : 0;

	/* If we were not running for a while, the answer may be here already: look at a window's worth first. */
	engine->overdue_packets = wait ? 0 : engine->overdue_packets + 1;
	if (!engine->broken && engine->overdue_packets <= 2 * engine->limits.window &&
	    engine->transport->ops->receive(engine->transport, &packet, wait, &engine->broken) == TRANSPORT_PACKET) {
		take_packet(engine, &packet);
	} else if (!wait || engine->broken) {
		engine->overdue_packets = 0;
		time_out(engine, oldest);
	}
}

static void step(struct mad_engine *engine)
{
	engine->running = true;
	while (engine->first_ready != NONE && engine->in_flight < engine->limits.window)
		launch_next(engine);
	if (engine->in_flight)
		await_packet(engine);
	engine->running = false;
}

void mad_engine_submit(struct mad_engine *engine, uint32_t id, bool probing, const void *request)
{
	const struct waiting waiting = { NONE, probing };
	uint32_t index = engine->first_free;

	if (index == NONE) {
		index = (uint32_t)engine->waiting.count;
		vec_push(&engine->waiting, waiting);
		vec_reserve(&engine->waiting_requests, engine->waiting.count * engine->client->request_size);
	} else {
		engine->first_free = engine->waiting.items[index].next;
		engine->waiting.items[index] = waiting;
	}
	memcpy(waiting_request(engine, index), request, engine->client->request_size);
	while (engine->queues.count <= id)
		vec_push(&engine->queues, (struct queue){ .first = NONE });
	struct queue *queue = &engine->queues.items[id];

	*(queue->first == NONE ? &queue->first : &engine->waiting.items[queue->last].next) = index;
	queue->last = index;
	engine->backlog++;
	offer(engine, id);
	while (!engine->running && engine->backlog >= BACKLOG)
		step(engine);
}

bool mad_engine_drain(struct mad_engine *engine, GError **error)
{
	while (engine->backlog || engine->in_flight)
		step(engine);
	engine->epoch++;
	if (!engine->broken)
		return true;
	g_propagate_error(error, g_steal_pointer(&engine->broken));
	return false;
}

void mad_engine_pause(struct mad_engine *engine, unsigned milliseconds)
{
	struct mad_packet ignored;

	for (uint64_t time = now(engine), end = time + milliseconds; time < end && !engine->broken; time = now(engine))
		engine->transport->ops->receive(engine->transport, &ignored, (unsigned)(end - time), &engine->broken);
}
