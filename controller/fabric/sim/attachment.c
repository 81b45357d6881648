/* A transport into the simulator. It follows the rules of the kernel's MAD layer. */
#include "controller/fabric/sim/internal.h"

enum { MAX_UNREAD = 200000, RMPP_ACTIVE = FIELD(215, 1) };

struct message *message_new(uint32_t port, const uint8_t *data, size_t length)
{
	struct message *message = g_malloc(sizeof *message + MAX(length, MAD_SIZE));

	*message = (struct message){ .link.data = message, .port = port, .held_node = NONE, .length = length };
	memcpy(message->data, data, length);
	if (length < MAD_SIZE)
		memset(message->data + length, 0, MAD_SIZE - length);
	return message;
}

/* Never 0. */
static uint64_t transaction_of(const struct message *message)
{
	return (uint64_t)(field_get(message->data, MAD_CLASS) + 1) << 32 | field_get(message->data, MAD_TID_LOW);
}

struct attachment *attachment_at(const struct sim *sim, uint32_t endport, bool serving)
{
	vec_each(each, &sim->attachments)
		if ((*each)->port == endport && !(*each)->broken && (!serving || (*each)->serving))
			return *each;
	return NULL;
}

void attachment_enqueue(struct attachment *attachment, struct message *message)
{
	if (attachment->inbox.length >= MAX_UNREAD) {
		g_free(message);
		return;
	}
	g_queue_push_tail_link(&attachment->inbox, &message->link);
	if (attachment->waiting)
		pthread_cond_broadcast(&attachment->sim->changed);
}

static bool stop_awaiting(struct attachment *attachment, uint64_t transaction)
{
	if (attachment->sending == transaction) {
		attachment->sending = 0;
		return true;
	}
	return g_hash_table_remove(attachment->awaited, &transaction);
}

bool attachment_take_response(struct sim *sim, struct message *message)
{
	uint32_t id = (uint32_t)(field_get64(message->data, MAD_TID) >> 32);

	vec_each(each, &sim->attachments) {
		if ((*each)->id == id && (*each)->port == port_endport(sim->fabric, message->port) &&
		    stop_awaiting(*each, transaction_of(message))) {
			attachment_enqueue(*each, message);
			return true;
		}
	}
	return false;
}

void attachment_time_out(struct event *event)
{
	struct attachment *attachment = event->attachment;
	void *key = NULL;

	/* Stolen, because removal would cancel an event that has already left the clock. */
	g_hash_table_steal_extended(attachment->awaited, &event->transaction, &key, NULL);
	g_free(key);
	attachment_enqueue(attachment, event->message);
}

void attachment_break(struct attachment *attachment)
{
	attachment->broken = true;
	pthread_cond_broadcast(&attachment->sim->changed);
}

static bool check_working(const struct attachment *attachment, GError **error)
{
	return !attachment->broken || error_set(error, "%s: the device is gone", attachment->transport.name);
}

static bool is_rmpp(const struct message *message)
{
	return field_get(message->data, MAD_CLASS) == UMAD_CLASS_SUBN_ADM && field_get(message->data, RMPP_ACTIVE);
}

static const char *directed_route_flaw(const struct attachment *attachment, const struct message *message)
{
	const struct fabric *fabric = attachment->sim->fabric;
	unsigned hops = field_get(message->data, SMP_HOP_COUNT);
	bool returning = message_is_response(message);

	if (hops > SMP_MAX_HOPS)
		return "its route has more than 63 hops";
	if (field_get(message->data, SMP_RETURNING) != returning)
		return "its direction bit contradicts its method";
	if (field_get(message->data, SMP_HOP_POINTER) != (returning ? hops + 1 : 0))
		return "its hop pointer is not at the start of its route";
	unsigned first = message->data[returning ? SMP_RETURN_PATH_OFFSET + hops : SMP_PATH_OFFSET + 1];

	if (hops && !port_on_switch(fabric, attachment->port) && first != fabric_port(fabric, attachment->port)->number)
		return "its first hop is not the local port";
	return NULL;
}

/* Why the kernel would refuse to send it, or NULL. */
static const char *flaw_of(const struct attachment *attachment, const struct message *message)
{
	uint64_t transaction = transaction_of(message);

	if (message->length < MAD_HEADER_SIZE)
		return "it is shorter than a header";
	if (message->length > MAD_SIZE && !is_rmpp(message))
		return "it is longer than 256 bytes without RMPP";
	if (!message_is_response(message) && g_hash_table_size(attachment->awaited) &&
	    g_hash_table_contains(attachment->awaited, &transaction))
		return "its transaction ID is still in flight";
	return message_is_directed(message) ? directed_route_flaw(attachment, message) : NULL;
}

static void send_request(struct attachment *attachment, struct message *message, unsigned timeout_ms)
{
	struct sim *sim = attachment->sim;
	struct mad_address address = message->address;
	uint64_t transaction = transaction_of(message);
	uint8_t header[MAD_HEADER_SIZE];
	bool is_last = message_is_smp(message) && field_get(message->data, MAD_METHOD) == UMAD_METHOD_SET &&
		       sim->faults.sets_allowed && !--sim->faults.sets_allowed;

	field_set(message->data, MAD_TID, (uint64_t)attachment->id << 32 | (uint32_t)transaction);
	memcpy(header, message->data, sizeof header);
	/* Most requests are answered on the spot, and never need a timer. */
	attachment->sending = timeout_ms ? transaction : 0;
	forward_send(sim, message);
	if (attachment->sending) {
		struct event timeout = { .kind = EVENT_TIMEOUT, .attachment = attachment, .transaction = transaction };

		timeout.message = message_new(attachment->port, header, sizeof header);
		timeout.message->address = address;
		timeout.message->timed_out = true;
		g_hash_table_insert(attachment->awaited, g_memdup2(&transaction, sizeof transaction),
				    clock_schedule(sim, timeout_ms, timeout));
		attachment->sending = 0;
	}
	if (is_last)
		attachment_break(attachment);
}

static bool send_locked(struct attachment *attachment, const struct mad_packet *packet, unsigned timeout_ms,
			GError **error)
{
	struct message *message = message_new(attachment->port, packet->data, packet->length);
	const char *flaw = flaw_of(attachment, message);

	if (flaw) {
		g_free(message);
		return error_set(error, "%s: cannot send a MAD: %s", attachment->transport.name, flaw);
	}
	message->address = packet->address;
	if (!is_rmpp(message))
		message->length = MAD_SIZE;
	if (message_is_response(message))
		forward_send(attachment->sim, message);
	else
		send_request(attachment, message, timeout_ms);
	return true;
}

static bool sim_send(struct transport *transport, const struct mad_packet *packet, unsigned timeout_ms, GError **error)
{
	struct attachment *attachment = (struct attachment *)transport;

	sim_lock(attachment->sim);
	bool sent = check_working(attachment, error) && send_locked(attachment, packet, timeout_ms, error);

	sim_unlock(attachment->sim);
	return sent;
}

static void lend_next(struct attachment *attachment, struct mad_packet *packet)
{
	struct message *message = g_queue_pop_head_link(&attachment->inbox)->data;
	struct node_extra *holder = message->held_node == NONE ? NULL : &attachment->sim->nodes[message->held_node];

	if (holder && holder->queued && holder->queued_at == message->held_at)
		holder->queued--;
	attachment->lent = message;
	*packet = (struct mad_packet){ message->address, message->data, message->length, message->timed_out };
}

static enum transport_event sim_receive(struct transport *transport, struct mad_packet *packet, unsigned wait_ms,
					GError **error)
{
	struct attachment *attachment = (struct attachment *)transport;
	struct sim *sim = attachment->sim;
	enum transport_event event = TRANSPORT_IDLE;

	sim_lock(sim);
	g_clear_pointer(&attachment->lent, g_free);
	attachment->has_reader = true;
	attachment->thread = pthread_self();
	attachment->deadline = sim->now + wait_ms;
	while (!attachment->broken && !attachment->inbox.length && sim->now < attachment->deadline)
		clock_wait(sim, attachment);
	attachment->last_used = g_get_monotonic_time();
	if (!check_working(attachment, error)) {
		event = TRANSPORT_BROKEN;
	} else if (attachment->inbox.length) {
		lend_next(attachment, packet);
		event = TRANSPORT_PACKET;
	}
	sim_unlock(sim);
	return event;
}

static uint64_t sim_now(struct transport *transport)
{
	struct sim *sim = ((struct attachment *)transport)->sim;

	sim_lock(sim);
	uint64_t now = sim->now;

	sim_unlock(sim);
	return now;
}

static void set_serving(struct attachment *attachment, bool serving)
{
	struct sim *sim = attachment->sim;
	uint8_t *info = fabric_port(sim->fabric, attachment->port)->info;

	if (attachment->serving == serving)
		return;
	attachment->serving = serving;
	attachment->last_used = g_get_monotonic_time();
	bool is_sm = attachment_at(sim, attachment->port, true) || agent_recorded_manager(sim, attachment->port);

	field_set(info, PI_CAPABILITIES,
		  (field_get(info, PI_CAPABILITIES) & ~(uint32_t)CAP_IS_SM) | (is_sm ? CAP_IS_SM : 0));
	agent_raise_trap(sim, attachment->port, UMAD_SM_LOCAL_CHANGES_TRAP, 0);
}

static bool sim_serve(struct transport *transport, bool serving, GError **error)
{
	struct attachment *attachment = (struct attachment *)transport;

	sim_lock(attachment->sim);
	const struct attachment *holder = attachment_at(attachment->sim, attachment->port, true);
	bool allowed = !serving || check_working(attachment, error);

	if (allowed && serving && holder && holder != attachment)
		allowed = error_set(error,
				    "%s: another subnet manager is running on this port; stop it, or use another port",
				    transport->name);
	if (allowed)
		set_serving(attachment, serving);
	sim_unlock(attachment->sim);
	return allowed;
}

static void sim_close(struct transport *transport)
{
	struct attachment *attachment = (struct attachment *)transport;
	struct sim *sim = attachment->sim;
	size_t kept = 0;

	sim_lock(sim);
	set_serving(attachment, false);
	vec_each(each, &sim->attachments)
		if (*each != attachment)
			sim->attachments.items[kept++] = *each;
	sim->attachments.count = kept;
	g_hash_table_destroy(attachment->awaited);
	while (attachment->inbox.length)
		g_free(g_queue_pop_head_link(&attachment->inbox)->data);
	g_free(attachment->lent);
	g_free(attachment);
	pthread_cond_broadcast(&sim->changed);
	sim_unlock(sim);
}

static void cancel_timeout(void *event)
{
	clock_cancel(event);
}

struct transport *sim_attach(struct sim *sim, uint32_t port)
{
	static const struct transport_ops ops = { sim_send, sim_receive, sim_now, sim_serve, sim_close };
	struct attachment *attachment = g_new0(struct attachment, 1);

	sim_lock(sim);
	attachment->transport.ops = &ops;
	attachment->sim = sim;
	attachment->port = port_endport(sim->fabric, port == NONE ? sim->fabric->local_port : port);
	attachment->transport.port_guid = fabric_port(sim->fabric, attachment->port)->guid;
	attachment->id = ++sim->last_attachment_id;
	attachment->broken = sim_node_of(sim, attachment->port)->off;
	attachment->awaited = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, cancel_timeout);
	g_snprintf(attachment->transport.name, sizeof attachment->transport.name,
		   "simulated port 0x%016" G_GINT64_MODIFIER "x", attachment->transport.port_guid);
	vec_push(&sim->attachments, attachment);
	sim_unlock(sim);
	return &attachment->transport;
}
