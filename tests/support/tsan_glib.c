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

/* GLib makes its lock on error domains at the first error, and publishes it by an atomic that cannot be wrapped. */
__attribute__((constructor)) static void make_error_lock(void)
{
	g_error_free(g_error_new_literal(G_FILE_ERROR, 0, ""));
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

/* Whoever drops the last reference comes after all who dropped theirs. */
gboolean g_atomic_ref_count_dec(gatomicrefcount *arc)
{
	return __atomic_fetch_sub(arc, 1, __ATOMIC_ACQ_REL) == 1;
}

static void follow_others(void *object)
{
	__tsan_release(object);
	__tsan_acquire(object);
}

void g_bytes_unref(GBytes *bytes)
{
	if (bytes)
		follow_others(bytes);
	REAL(g_bytes_unref)(bytes);
}

gpointer g_bytes_unref_to_data(GBytes *bytes, gsize *size)
{
	follow_others(bytes);
	return REAL(g_bytes_unref_to_data)(bytes, size);
}

void g_async_queue_push(GAsyncQueue *queue, gpointer data)
{
	__tsan_release(data);
	REAL(g_async_queue_push)(queue, data);
}

gpointer g_async_queue_pop(GAsyncQueue *queue)
{
	void *data = REAL(g_async_queue_pop)(queue);

	__tsan_acquire(data);
	return data;
}

gpointer g_async_queue_timeout_pop(GAsyncQueue *queue, guint64 timeout)
{
	void *data = REAL(g_async_queue_timeout_pop)(queue, timeout);

	if (data)
		__tsan_acquire(data);
	return data;
}

gpointer g_async_queue_try_pop(GAsyncQueue *queue)
{
	return g_async_queue_timeout_pop(queue, 0);
}

/* GLib's queues free their own links, under their own lock. */
const char *__tsan_default_suppressions(void); /* NOLINT: the sanitizer's name */
const char *__tsan_default_suppressions(void)  /* NOLINT */
{
	return "race:g_queue_pop_tail\n";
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
