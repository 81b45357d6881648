/*
 * GLib locks with futexes, and the packaged library is not instrumented, so ThreadSanitizer sees none of the order that
 * it imposes. A build with -Db_sanitize=thread links these wrappers, which report it.
 */
#include <dlfcn.h>
#include <glib.h>
#include <sanitizer/tsan_interface.h>

#define REAL(name) (((__typeof__(&(name)))dlsym(RTLD_NEXT, #name)))

static char pushed, finished; /* stand for the tasks of every thread pool */

static _Thread_local GDestroyNotify clear_box;

static __typeof__(&g_mutex_lock) real_lock, real_unlock;

/* These two are called too often to look up each time. */
__attribute__((constructor)) static void find_mutex_functions(void)
{
	real_lock = REAL(g_mutex_lock);
	real_unlock = REAL(g_mutex_unlock);
}

void g_mutex_lock(GMutex *mutex)
{
	(real_lock ? real_lock : REAL(g_mutex_lock))(mutex);
	__tsan_acquire(mutex);
}

void g_mutex_unlock(GMutex *mutex)
{
	__tsan_release(mutex);
	(real_unlock ? real_unlock : REAL(g_mutex_unlock))(mutex);
}

void g_cond_wait(GCond *cond, GMutex *mutex)
{
	__tsan_release(mutex);
	REAL(g_cond_wait)(cond, mutex);
	__tsan_acquire(mutex);
}

gboolean g_cond_wait_until(GCond *cond, GMutex *mutex, gint64 end_time)
{
	__tsan_release(mutex);
	gboolean signalled = REAL(g_cond_wait_until)(cond, mutex, end_time);

	__tsan_acquire(mutex);
	return signalled;
}

static void acquire_and_clear(void *box)
{
	__tsan_acquire(box);
	clear_box(box);
}

void g_atomic_rc_box_release_full(gpointer mem_block, GDestroyNotify clear_func)
{
	clear_box = clear_func;
	__tsan_release(mem_block);
	REAL(g_atomic_rc_box_release_full)(mem_block, acquire_and_clear);
}

struct pool_work {
	GFunc function;
	void *context;
};

static void run_task(void *task, void *context)
{
	const struct pool_work *work = context;

	__tsan_acquire(&pushed);
	work->function(task, work->context);
	__tsan_release(&finished);
}

GThreadPool *g_thread_pool_new(GFunc func, gpointer user_data, gint max_threads, gboolean exclusive, GError **error)
{
	struct pool_work *work = g_new(struct pool_work, 1);

	*work = (struct pool_work){ func, user_data };
	return REAL(g_thread_pool_new)(run_task, work, max_threads, exclusive, error);
}

gboolean g_thread_pool_push(GThreadPool *pool, gpointer data, GError **error)
{
	__tsan_release(&pushed);
	return REAL(g_thread_pool_push)(pool, data, error);
}

void g_thread_pool_free(GThreadPool *pool, gboolean immediate, gboolean wait_)
{
	REAL(g_thread_pool_free)(pool, immediate, wait_);
	__tsan_acquire(&finished);
}
