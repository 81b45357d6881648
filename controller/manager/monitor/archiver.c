#include "controller/manager/monitor/archiver.h"

#include <stdatomic.h>
#include <sys/statvfs.h>

#include "schema/base/parallel.h"
#include "schema/base/text.h"

enum { MOST_WAITING_EVENTS = 50000, MOST_WAITING_SAMPLES = 3, MOST_WAITING_ROUTES = 64, RESERVED_BYTES = 256 << 20 };

#define RETRY_PAUSE (5 * G_TIME_SPAN_SECOND)
#define THINNING_PAUSE G_TIME_SPAN_MINUTE

struct waiting_sample {
	int64_t time, observed;
	struct port_rises *ports;
	size_t count;
};

struct waiting_routes {
	int64_t time;
	GBytes *record;
	bool is_routine;
};

struct archiver {
	struct daemon *daemon;
	char *state_dir;
	GThread *thread;
	atomic_bool is_failing;

	/* The thread's own. */
	struct archive *archive; /* or NULL */
	bool has_opened;
	json_t *unstored; /* events */
	int64_t thin_at;  /* on the monotonic clock */
	char *failure;    /* of the last attempt, or NULL */
	char *set_aside;  /* what became of the last damaged file, or NULL */

	GMutex lock;
	GCond wake, flushed;
	json_t *events;
	GQueue samples, routes;
	uint64_t flushes_asked, flushes_done;
	size_t room, dropped; /* for events */
	bool stopping;
};

static void free_sample(void *data)
{
	g_free(((struct waiting_sample *)data)->ports);
	g_free(data);
}

static void take_event(void *context, json_t *event, bool minor)
{
	struct archiver *archiver = context;

	if (minor)
		return;
	g_mutex_lock(&archiver->lock);
	if (json_array_size(archiver->events) < archiver->room)
		json_array_append(archiver->events, event);
	else
		archiver->dropped++;
	g_cond_signal(&archiver->wake);
	g_mutex_unlock(&archiver->lock);
}

void archiver_add_rises(struct archiver *archiver, int64_t time, int64_t observed, struct port_rises *ports,
			size_t count)
{
	const struct waiting_sample sample = { time, observed, ports, count };

	g_mutex_lock(&archiver->lock);
	g_queue_push_tail(&archiver->samples, g_memdup2(&sample, sizeof sample));
	if (archiver->samples.length > MOST_WAITING_SAMPLES)
		free_sample(g_queue_pop_head(&archiver->samples));
	g_cond_signal(&archiver->wake);
	g_mutex_unlock(&archiver->lock);
}

static void free_routes(void *data)
{
	g_bytes_unref(((struct waiting_routes *)data)->record);
	g_free(data);
}

void archiver_add_old_routes(struct archiver *archiver, int64_t time, GBytes *record, bool is_routine)
{
	const struct waiting_routes routes = { time, record, is_routine };

	g_mutex_lock(&archiver->lock);
	g_queue_push_tail(&archiver->routes, g_memdup2(&routes, sizeof routes));
	if (archiver->routes.length > MOST_WAITING_ROUTES)
		free_routes(g_queue_pop_head(&archiver->routes));
	g_cond_signal(&archiver->wake);
	g_mutex_unlock(&archiver->lock);
}

void archiver_flush(struct archiver *archiver, int64_t until)
{
	g_mutex_lock(&archiver->lock);
	uint64_t asked = ++archiver->flushes_asked;

	g_cond_signal(&archiver->wake);
	while (archiver->flushes_done < asked)
		if (!g_cond_wait_until(&archiver->flushed, &archiver->lock, until))
			break;
	g_mutex_unlock(&archiver->lock);
}

bool archiver_is_failing(const struct archiver *archiver)
{
	return archiver->is_failing;
}

static void announce(const struct archiver *archiver, enum log_level level, const char *message)
{
	struct finding finding = { FINDING_STATE, SEVERITY_WARNING, .subject = ARCHIVE_NAME };
	g_auto(findings_t) findings = { 0 };

	journal_add(daemon_journal(archiver->daemon), (struct event){ level, "history", .subject = ARCHIVE_NAME }, "%s",
		    message);
	if (archiver->failure)
		findings_add(&findings, finding, "%s", archiver->failure);
	if (archiver->set_aside)
		findings_add(&findings, finding, "%s", archiver->set_aside);
	daemon_report(archiver->daemon, REPORTER_ARCHIVER, &findings);
}

static void note_outcome(struct archiver *archiver, const GError *error)
{
	if (!error == !archiver->failure)
		return;
	archiver->is_failing = error;
	g_free(archiver->failure);
	archiver->failure = error ? g_strconcat("no history is being stored: ", error->message, NULL) : NULL;
	announce(archiver, error ? LOG_LEVEL_WARNING : LOG_LEVEL_INFO,
		 error ? archiver->failure : "the history is being stored again");
}

/* The memory and the revisions share the disk, and the fabric needs those. */
static bool check_room(const struct archiver *archiver, GError **error)
{
	struct statvfs disk;

	if (statvfs(archiver->state_dir, &disk))
		return true;
	uint64_t reserve = MIN(disk.f_blocks * disk.f_frsize / 10, RESERVED_BYTES);

	return disk.f_bavail * disk.f_frsize >= reserve ||
	       error_set(error,
			 "%s has less than %s MiB free, which is left for the manager's own state; make room, or "
			 "shorten health.history",
			 archiver->state_dir, text_count(MAX(reserve >> 20, 1)).text);
}

static bool open_archive(struct archiver *archiver, GError **error)
{
	/* Whoever has moved or removed the file expects a new one. */
	if (archiver->archive && !archive_has_moved(archiver->archive))
		return true;
	g_clear_pointer(&archiver->archive, archive_close);
	g_autoptr(archive_t) archive = archive_open_writer(archiver->state_dir, error);

	if (!archive)
		return false;
	if (!archiver->has_opened) {
		json_t *earlier =
			archive_verify(archive, error)
				? archive_events(archive, &(struct event_filter){ .limit = EVENTS_KEPT }, error)
				: NULL;

		if (!earlier)
			return false;
		journal_recall(daemon_journal(archiver->daemon), earlier);
	}
	archiver->has_opened = true;
	archiver->archive = g_steal_pointer(&archive);
	return true;
}

static bool thin(struct archiver *archiver, GError **error)
{
	g_autoptr(daemon_view_t) view = daemon_view(archiver->daemon);
	/* A daemon that has no role yet may be about to get the spec in force from another manager. */
	int64_t now = g_get_real_time(), keep = view->state->role == DAEMON_DISCOVERING
							? now
							: (int64_t)view->state->spec->health.history_ms * 1000;

	archiver->thin_at = g_get_monotonic_time() + THINNING_PAUSE;
	return archive_thin(archiver->archive, now, keep, error);
}

/* Thinning comes first, since it may make the room. */
static bool store(struct archiver *archiver, const struct waiting_sample *sample, const struct waiting_routes *routes,
		  GError **error)
{
	if (!open_archive(archiver, error) ||
	    ((sample || archiver->failure || g_get_monotonic_time() >= archiver->thin_at) && !thin(archiver, error)) ||
	    !check_room(archiver, error) || !archive_add_events(archiver->archive, archiver->unstored, error))
		return false;
	json_array_clear(archiver->unstored);
	if (routes &&
	    !archive_add_old_routes(archiver->archive, routes->time, routes->record, routes->is_routine, error))
		return false;
	return !sample || archive_add_rises(archiver->archive, sample->time, sample->observed, sample->ports,
					    sample->count, error);
}

/* If that works it clears the error, which says what is damaged. */
static bool set_aside(struct archiver *archiver, GError **error)
{
	g_autoptr(GError) damage = g_steal_pointer(error);

	g_clear_pointer(&archiver->archive, archive_close);
	g_autofree char *name = archive_set_aside(archiver->state_dir, error);

	if (!name)
		return false;
	g_free(archiver->set_aside);
	archiver->set_aside =
		g_strdup_printf("%s, so a new history begins; the file is kept as %s", damage->message, name);
	announce(archiver, LOG_LEVEL_WARNING, archiver->set_aside);
	return true;
}

static void attempt(struct archiver *archiver, const struct waiting_sample *sample, const struct waiting_routes *routes)
{
	g_autoptr(GError) error = NULL;

	/* A disk that damages a new file too must not be filled with such files. */
	if (!store(archiver, sample, routes, &error) && archive_is_damage(error) &&
	    !(archiver->failure && archiver->set_aside) && set_aside(archiver, &error))
		store(archiver, sample, routes, &error);
	note_outcome(archiver, error);
}

/* With the lock held. After a failure only time, or a sample, brings another attempt. */
static void await_work(struct archiver *archiver)
{
	int64_t until = g_get_monotonic_time() + (archiver->failure ? RETRY_PAUSE : THINNING_PAUSE);

	archiver->room = MOST_WAITING_EVENTS - MIN(json_array_size(archiver->unstored), MOST_WAITING_EVENTS);
	while (!archiver->stopping && !archiver->samples.length && !archiver->routes.length &&
	       archiver->flushes_done == archiver->flushes_asked &&
	       (archiver->failure || !json_array_size(archiver->events)))
		if (!g_cond_wait_until(&archiver->wake, &archiver->lock, until))
			break;
}

static void *serve(void *context)
{
	struct archiver *archiver = context;

	thread_yield_to_the_loop();
	attempt(archiver, NULL, NULL);
	for (bool is_last = false; !is_last;) {
		json_t *empty = json_array();

		g_mutex_lock(&archiver->lock);
		await_work(archiver);
		struct waiting_sample *sample = g_queue_pop_head(&archiver->samples);
		struct waiting_routes *routes = g_queue_pop_head(&archiver->routes);
		bool is_all = !archiver->samples.length && !archiver->routes.length;
		uint64_t flushes = is_all ? archiver->flushes_asked : archiver->flushes_done;
		json_auto_t *events = archiver->events;
		size_t dropped = archiver->failure ? 0 : archiver->dropped;

		archiver->events = empty;
		archiver->dropped -= dropped;
		is_last = archiver->stopping && is_all;
		g_mutex_unlock(&archiver->lock);
		json_array_extend(archiver->unstored, events);
		if (dropped) {
			g_autofree char *message = g_strdup_printf("%s event%s could not be stored",
								   text_count(dropped).text, text_plural(dropped));

			announce(archiver, LOG_LEVEL_WARNING, message);
		}
		attempt(archiver, sample, routes);
		g_clear_pointer(&sample, free_sample);
		g_clear_pointer(&routes, free_routes);
		g_mutex_lock(&archiver->lock);
		archiver->flushes_done = flushes;
		g_cond_broadcast(&archiver->flushed);
		g_mutex_unlock(&archiver->lock);
	}
	archive_close(archiver->archive);
	return NULL;
}

struct archiver *archiver_start(struct daemon *daemon, const char *state_dir)
{
	struct archiver *archiver = g_new(struct archiver, 1);

	*archiver = (struct archiver){ daemon, g_strdup(state_dir), .unstored = json_array(), .events = json_array(),
				       .room = MOST_WAITING_EVENTS };
	g_mutex_init(&archiver->lock);
	g_cond_init(&archiver->wake);
	g_cond_init(&archiver->flushed);
	journal_listen(daemon_journal(daemon), take_event, archiver);
	archiver->thread = g_thread_new("history", serve, archiver);
	return archiver;
}

void archiver_free(struct archiver *archiver)
{
	if (!archiver)
		return;
	journal_stop_listening(daemon_journal(archiver->daemon), archiver);
	g_mutex_lock(&archiver->lock);
	archiver->stopping = true;
	g_cond_signal(&archiver->wake);
	g_mutex_unlock(&archiver->lock);
	g_thread_join(archiver->thread);
	json_decref(archiver->events);
	json_decref(archiver->unstored);
	g_free(archiver->failure);
	g_free(archiver->set_aside);
	g_free(archiver->state_dir);
	g_mutex_clear(&archiver->lock);
	g_cond_clear(&archiver->wake);
	g_cond_clear(&archiver->flushed);
	g_free(archiver);
}
