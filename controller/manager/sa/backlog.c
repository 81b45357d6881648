#include "controller/manager/sa/backlog.h"

#include <string.h>

enum { MAX_WAITING = 8 }; /* for each requester */

struct job {
	struct mad_packet packet;
	uint8_t data[];
};

/* One requester's jobs. The first stays here while it is being answered. */
struct line {
	unsigned requester;
	GQueue jobs;
};

struct backlog {
	backlog_handler *handle;
	void *context;
	GThread *thread; /* started by the first job */
	GMutex lock;
	GCond wake;
	GHashTable *lines; /* by requester */
	GQueue turns;      /* lines, which are served a job at a time */
	int stopping;
};

static void line_free(void *data)
{
	struct line *line = data;

	g_queue_clear_full(&line->jobs, g_free);
	g_free(line);
}

static void serve_turn(struct backlog *backlog)
{
	struct line *line = g_queue_pop_head(&backlog->turns);
	struct job *job = g_queue_peek_head(&line->jobs);

	g_mutex_unlock(&backlog->lock);
	backlog->handle(backlog->context, &job->packet, &backlog->stopping);
	g_mutex_lock(&backlog->lock);
	g_free(g_queue_pop_head(&line->jobs));
	if (line->jobs.length)
		g_queue_push_tail(&backlog->turns, line);
	else
		g_hash_table_remove(backlog->lines, GUINT_TO_POINTER(line->requester));
}

static void *run(void *data)
{
	struct backlog *backlog = data;

	g_mutex_lock(&backlog->lock);
	while (!g_atomic_int_get(&backlog->stopping)) {
		if (backlog->turns.length)
			serve_turn(backlog);
		else
			g_cond_wait(&backlog->wake, &backlog->lock);
	}
	g_mutex_unlock(&backlog->lock);
	return NULL;
}

struct backlog *backlog_new(backlog_handler *handle, void *context)
{
	struct backlog *backlog = g_new0(struct backlog, 1);

	backlog->handle = handle;
	backlog->context = context;
	backlog->lines = g_hash_table_new_full(NULL, NULL, NULL, line_free);
	g_mutex_init(&backlog->lock);
	g_cond_init(&backlog->wake);
	return backlog;
}

void backlog_free(struct backlog *backlog)
{
	g_mutex_lock(&backlog->lock);
	g_atomic_int_set(&backlog->stopping, 1);
	g_cond_signal(&backlog->wake);
	g_mutex_unlock(&backlog->lock);
	if (backlog->thread)
		g_thread_join(backlog->thread);
	g_queue_clear(&backlog->turns);
	g_hash_table_unref(backlog->lines);
	g_cond_clear(&backlog->wake);
	g_mutex_clear(&backlog->lock);
	g_free(backlog);
}

static bool has_room(const struct line *line, const struct mad_packet *packet)
{
	for (const GList *link = line->jobs.head; link; link = link->next)
		if (!memcmp(((const struct job *)link->data)->data, packet->data, MAD_HEADER_SIZE))
			return false;
	return line->jobs.length < MAX_WAITING;
}

bool backlog_add(struct backlog *backlog, unsigned requester, const struct mad_packet *packet)
{
	G_GNUC_UNUSED g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&backlog->lock);
	struct line *line = g_hash_table_lookup(backlog->lines, GUINT_TO_POINTER(requester));

	if (line && !has_room(line, packet))
		return false;
	if (!line) {
		line = g_new0(struct line, 1);
		line->requester = requester;
		g_hash_table_insert(backlog->lines, GUINT_TO_POINTER(requester), line);
		g_queue_push_tail(&backlog->turns, line);
	}
	struct job *job = g_malloc(sizeof *job + packet->length);

	job->packet = *packet;
	job->packet.data = memcpy(job->data, packet->data, packet->length);
	g_queue_push_tail(&line->jobs, job);
	if (!backlog->thread)
		backlog->thread = g_thread_new("sa-tables", run, backlog);
	g_cond_signal(&backlog->wake);
	return true;
}
