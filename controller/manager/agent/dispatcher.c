#include "controller/manager/agent/dispatcher.h"

#include <infiniband/umad_sa.h>
#include <string.h>

#include "schema/wire/nvidia.h"

enum {
	TICK_MS = 250,
	LEND_US =
		2000, /* how long the listener leaves the device to a busy channel, so how late a request may be read */
	BACKLOG_LIMIT = 4096,
	CATCH_UP_MS = 3000, /* enough to get through all the requests that the kernel will queue */
};

struct response {
	struct mad_packet packet;
	uint8_t data[MAD_SIZE];
};

struct mailbox {
	struct transport transport; /* first, so that one converts to the other */
	struct dispatcher *dispatcher;
	GQueue backlog;
	struct response current;
};

struct dispatcher {
	GRWLock device_lock; /* against its replacement, for those who do not have the turn to read */
	struct transport *device;
	struct dispatcher_hooks hooks;
	uint64_t next_tick; /* belongs to whoever is reading */
	GThread *listener;

	GMutex lock;
	GCond news;      /* for channels: a response, or the turn to read is free */
	GCond interrupt; /* for the listener */
	struct mailbox mailboxes[CHANNEL_COUNT];
	bool reading, stopping;
	bool behind;      /* the last read gave a request, so more may be queued */
	unsigned waiting; /* for `news`, which costs a system call to broadcast */
	unsigned uses;    /* by the SMP channel */
	GError *broken;
};

/* Such queries are sent by the thread that sends SMPs, and never at the same time. */
static bool answers_path_query(const struct mad_packet *packet)
{
	return field_get(packet->data, MAD_CLASS) == UMAD_CLASS_SUBN_ADM &&
	       field_get(packet->data, MAD_ATTRIBUTE) == UMAD_SA_ATTR_PATH_REC &&
	       field_get(packet->data, MAD_METHOD) == (packet->timed_out ? UMAD_METHOD_GET : UMAD_METHOD_GET_RESP);
}

/* It alone sends Gets of these two SMP attributes by LID. */
static bool answers_monitor(const struct mad_packet *packet)
{
	unsigned class = field_get(packet->data, MAD_CLASS), attribute = field_get(packet->data, MAD_ATTRIBUTE);

	return class == UMAD_CLASS_PERF_MGMT || class == CLASS_NVIDIA ||
	       (class == UMAD_CLASS_SUBN_LID_ROUTED &&
		(attribute == SMP_ATTR_GENERAL_INFO || attribute == UMAD_SM_ATTR_PORT_INFO_EXT));
}

static struct mailbox *mailbox_for(struct dispatcher *dispatcher, const struct mad_packet *packet)
{
	unsigned class = field_get(packet->data, MAD_CLASS);

	if (!packet->timed_out && !(field_get(packet->data, MAD_METHOD) & UMAD_METHOD_RESP_MASK))
		return NULL;
	if (answers_monitor(packet))
		return &dispatcher->mailboxes[CHANNEL_PERFORMANCE];
	if (class == UMAD_CLASS_SUBN_DIRECTED_ROUTE || class == UMAD_CLASS_SUBN_LID_ROUTED ||
	    answers_path_query(packet))
		return &dispatcher->mailboxes[CHANNEL_SMP];
	return NULL;
}

static void keep(struct response *response, const struct mad_packet *packet)
{
	response->packet = *packet;
	response->packet.length = MIN(packet->length, MAD_SIZE);
	response->packet.data = memcpy(response->data, packet->data, response->packet.length);
}

static void post(struct mailbox *mailbox, const struct mad_packet *packet)
{
	if (mailbox->backlog.length >= BACKLOG_LIMIT)
		return;
	struct response *response = g_new0(struct response, 1);

	keep(response, packet);
	g_queue_push_tail(&mailbox->backlog, response);
}

/* Takes the turn to read, and drops the lock meanwhile. True if it put a response into `own->current`. */
static bool read_device(struct dispatcher *dispatcher, struct mailbox *own, unsigned wait_ms)
{
	struct transport *device = dispatcher->device;
	struct mad_packet packet;
	GError *error = NULL;

	dispatcher->reading = true;
	g_mutex_unlock(&dispatcher->lock);
	enum transport_event event = device->ops->receive(device, &packet, MIN(wait_ms, TICK_MS), &error);
	bool arrived = event == TRANSPORT_PACKET && packet.length >= MAD_HEADER_SIZE;
	struct mailbox *mailbox = arrived ? mailbox_for(dispatcher, &packet) : NULL;
	uint64_t now = device->ops->now(device);

	if (arrived && !mailbox)
		dispatcher->hooks.packet(dispatcher->hooks.context, &packet);
	if (now >= dispatcher->next_tick) {
		dispatcher->next_tick = now + TICK_MS;
		dispatcher->hooks.tick(dispatcher->hooks.context);
	}
	g_mutex_lock(&dispatcher->lock);
	if (mailbox && mailbox == own)
		keep(&own->current, &packet);
	else if (mailbox)
		post(mailbox, &packet);
	dispatcher->uses += mailbox == &dispatcher->mailboxes[CHANNEL_SMP];
	if (event == TRANSPORT_BROKEN) {
		if (!error)
			error_set(&error, "%s is gone", device->name);
		dispatcher->broken = error;
		dispatcher->hooks.broken(dispatcher->hooks.context);
	}
	dispatcher->behind = arrived && !mailbox;
	dispatcher->reading = false;
	if (dispatcher->waiting)
		g_cond_broadcast(&dispatcher->news);
	return mailbox && mailbox == own;
}

static uint64_t channel_now(struct transport *transport)
{
	struct dispatcher *dispatcher = ((struct mailbox *)transport)->dispatcher;

	g_rw_lock_reader_lock(&dispatcher->device_lock);
	uint64_t now = dispatcher->device->ops->now(dispatcher->device);

	g_rw_lock_reader_unlock(&dispatcher->device_lock);
	return now;
}

static bool collect(struct mailbox *mailbox)
{
	g_autofree struct response *response = g_queue_pop_head(&mailbox->backlog);

	if (response)
		keep(&mailbox->current, &response->packet);
	return response;
}

static void await_news(struct dispatcher *dispatcher, unsigned wait_ms)
{
	dispatcher->waiting++;
	g_cond_wait_until(&dispatcher->news, &dispatcher->lock, g_get_monotonic_time() + (gint64)wait_ms * 1000);
	dispatcher->waiting--;
}

static enum transport_event channel_receive(struct transport *transport, struct mad_packet *packet, unsigned wait_ms,
					    GError **error)
{
	struct mailbox *mailbox = (struct mailbox *)transport;
	struct dispatcher *dispatcher = mailbox->dispatcher;
	uint64_t deadline = channel_now(transport) + wait_ms;
	bool for_smps = mailbox == &dispatcher->mailboxes[CHANNEL_SMP];
	bool found;

	g_mutex_lock(&dispatcher->lock);
	dispatcher->uses += for_smps;
	while (!(found = collect(mailbox)) && !dispatcher->broken) {
		if (dispatcher->reading || (!for_smps && dispatcher->listener))
			await_news(dispatcher, wait_ms);
		else if ((found = read_device(dispatcher, mailbox, wait_ms)))
			break;
		uint64_t now = channel_now(transport);

		/* Answers queue with requests. A storm of those must not make healthy devices look silent. */
		if (now >= deadline + (dispatcher->behind ? CATCH_UP_MS : 0)) {
			found = collect(mailbox);
			break;
		}
		wait_ms = now < deadline ? (unsigned)(deadline - now) : 1;
	}
	g_mutex_unlock(&dispatcher->lock);
	if (!found)
		return dispatcher_check(dispatcher, error) ? TRANSPORT_IDLE : TRANSPORT_BROKEN;
	*packet = mailbox->current.packet;
	return TRANSPORT_PACKET;
}

static bool channel_send(struct transport *transport, const struct mad_packet *packet, unsigned timeout_ms,
			 GError **error)
{
	struct dispatcher *dispatcher = ((struct mailbox *)transport)->dispatcher;

	g_rw_lock_reader_lock(&dispatcher->device_lock);
	bool sent = dispatcher->device->ops->send(dispatcher->device, packet, timeout_ms, error);

	g_rw_lock_reader_unlock(&dispatcher->device_lock);
	return sent;
}

static bool channel_serve(struct transport *transport, bool serving, GError **error)
{
	struct dispatcher *dispatcher = ((struct mailbox *)transport)->dispatcher;

	g_rw_lock_reader_lock(&dispatcher->device_lock);
	bool done = dispatcher->device->ops->serve(dispatcher->device, serving, error);

	g_rw_lock_reader_unlock(&dispatcher->device_lock);
	return done;
}

static void channel_close(struct transport *transport G_GNUC_UNUSED)
{
}

struct dispatcher *dispatcher_new(struct transport *device, const struct dispatcher_hooks *hooks)
{
	static const struct transport_ops ops = { .send = channel_send,
						  .receive = channel_receive,
						  .now = channel_now,
						  .serve = channel_serve,
						  .close = channel_close };
	struct dispatcher *dispatcher = g_new0(struct dispatcher, 1);

	g_rw_lock_init(&dispatcher->device_lock);
	g_mutex_init(&dispatcher->lock);
	g_cond_init(&dispatcher->news);
	g_cond_init(&dispatcher->interrupt);
	dispatcher->device = device;
	dispatcher->hooks = *hooks;
	for (enum channel channel = 0; channel < CHANNEL_COUNT; channel++) {
		dispatcher->mailboxes[channel] = (struct mailbox){ .transport = *device, .dispatcher = dispatcher };
		dispatcher->mailboxes[channel].transport.ops = &ops;
	}
	return dispatcher;
}

void dispatcher_free(struct dispatcher *dispatcher)
{
	if (!dispatcher)
		return;
	dispatcher_stop_listener(dispatcher);
	transport_close(dispatcher->device);
	for (enum channel channel = 0; channel < CHANNEL_COUNT; channel++)
		g_queue_clear_full(&dispatcher->mailboxes[channel].backlog, g_free);
	g_clear_error(&dispatcher->broken);
	g_rw_lock_clear(&dispatcher->device_lock);
	g_mutex_clear(&dispatcher->lock);
	g_cond_clear(&dispatcher->news);
	g_cond_clear(&dispatcher->interrupt);
	g_free(dispatcher);
}

struct transport *dispatcher_channel(struct dispatcher *dispatcher, enum channel channel)
{
	return &dispatcher->mailboxes[channel].transport;
}

static void *listen_to_device(void *context)
{
	struct dispatcher *dispatcher = context;
	unsigned uses = 0;

	g_mutex_lock(&dispatcher->lock);
	while (!dispatcher->stopping) {
		if (dispatcher->broken) {
			g_cond_wait(&dispatcher->interrupt, &dispatcher->lock);
		} else if (dispatcher->reading || dispatcher->uses != uses) {
			uses = dispatcher->uses;
			g_cond_wait_until(&dispatcher->interrupt, &dispatcher->lock, g_get_monotonic_time() + LEND_US);
		} else {
			read_device(dispatcher, NULL, TICK_MS);
		}
	}
	g_mutex_unlock(&dispatcher->lock);
	return NULL;
}

void dispatcher_start_listener(struct dispatcher *dispatcher)
{
	g_mutex_lock(&dispatcher->lock);
	dispatcher->listener = g_thread_new("listener", listen_to_device, dispatcher);
	g_mutex_unlock(&dispatcher->lock);
}

void dispatcher_stop_listener(struct dispatcher *dispatcher)
{
	g_mutex_lock(&dispatcher->lock);
	GThread *listener = g_steal_pointer(&dispatcher->listener);

	dispatcher->stopping = true;
	g_cond_signal(&dispatcher->interrupt);
	g_mutex_unlock(&dispatcher->lock);
	if (listener)
		g_thread_join(listener);
}

bool dispatcher_read_once(struct dispatcher *dispatcher, unsigned wait_ms)
{
	g_mutex_lock(&dispatcher->lock);
	bool present = !dispatcher->broken;

	if (present)
		read_device(dispatcher, NULL, wait_ms);
	g_mutex_unlock(&dispatcher->lock);
	return present;
}

bool dispatcher_check(struct dispatcher *dispatcher, GError **error)
{
	g_mutex_lock(&dispatcher->lock);
	bool fine = !dispatcher->broken || error_set(error, "%s", dispatcher->broken->message);

	g_mutex_unlock(&dispatcher->lock);
	return fine;
}

void dispatcher_replace(struct dispatcher *dispatcher, struct transport *device)
{
	g_rw_lock_writer_lock(&dispatcher->device_lock);
	transport_close(dispatcher->device);
	dispatcher->device = device;
	g_rw_lock_writer_unlock(&dispatcher->device_lock);

	g_mutex_lock(&dispatcher->lock);
	g_clear_error(&dispatcher->broken);
	g_cond_signal(&dispatcher->interrupt);
	g_mutex_unlock(&dispatcher->lock);
}

unsigned dispatcher_activity(struct dispatcher *dispatcher)
{
	g_mutex_lock(&dispatcher->lock);
	unsigned uses = dispatcher->uses;

	g_mutex_unlock(&dispatcher->lock);
	return uses;
}
