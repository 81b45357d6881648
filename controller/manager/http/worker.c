#include "controller/manager/http/worker.h"

#include "controller/manager/http/questions.h"
#include "schema/base/parallel.h"

struct worker {
	struct pages *pages;
	GThread *thread;

	GMutex lock;
	GCond wake;
	GQueue errands; /* at most one for each connection */
	bool stopping;
};

/* NULL once it is stopping and none is left. */
static struct errand *await_errand(struct worker *worker, bool *stopping)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&worker->lock);

	while (!worker->stopping && !worker->errands.length)
		g_cond_wait(&worker->wake, &worker->lock);
	*stopping = worker->stopping;
	return g_queue_pop_head(&worker->errands);
}

static void *work(void *context)
{
	struct worker *worker = context;
	bool stopping;

	thread_yield_to_the_loop();
	for (struct errand *errand; (errand = await_errand(worker, &stopping));) {
		errand->page = stopping ? page_of_text(MHD_HTTP_SERVICE_UNAVAILABLE, "the daemon is stopping\n")
					: question_answer(worker->pages, &errand->request);
		MHD_resume_connection(errand->connection);
	}
	return NULL;
}

struct worker *worker_start(struct pages *pages)
{
	struct worker *worker = g_new0(struct worker, 1);

	worker->pages = pages;
	g_mutex_init(&worker->lock);
	g_cond_init(&worker->wake);
	worker->thread = g_thread_new("questions", work, worker);
	return worker;
}

bool worker_take(struct worker *worker, struct errand *errand)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&worker->lock);

	if (worker->stopping)
		return false;
	MHD_suspend_connection(errand->connection);
	g_queue_push_tail(&worker->errands, errand);
	g_cond_signal(&worker->wake);
	return true;
}

void worker_stop(struct worker *worker)
{
	g_mutex_lock(&worker->lock);
	worker->stopping = true;
	g_cond_signal(&worker->wake);
	g_mutex_unlock(&worker->lock);
	g_thread_join(worker->thread);
}

void worker_free(struct worker *worker)
{
	g_mutex_clear(&worker->lock);
	g_cond_clear(&worker->wake);
	g_free(worker);
}
