#include "schema/base/shared_arena.h"

#include "schema/base/arena.h"

struct shared_arena {
	GMutex lock;
	struct arena *arena;
	GHashTable *interned; /* of GBytes */
};

struct shared_arena *shared_arena_new(void)
{
	struct shared_arena *shared = g_atomic_rc_box_new0(struct shared_arena);

	g_mutex_init(&shared->lock);
	shared->arena = arena_new();
	shared->interned = g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, NULL);
	return shared;
}

struct shared_arena *shared_arena_ref(struct shared_arena *shared)
{
	return g_atomic_rc_box_acquire(shared);
}

static void shared_arena_clear(void *data)
{
	struct shared_arena *shared = data;

	g_hash_table_unref(shared->interned);
	arena_free(shared->arena);
	g_mutex_clear(&shared->lock);
}

void shared_arena_unref(struct shared_arena *shared)
{
	g_atomic_rc_box_release_full(shared, shared_arena_clear);
}

const void *shared_arena_copy(struct shared_arena *shared, const void *data, size_t size)
{
	g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&shared->lock);

	return arena_copy(shared->arena, data, size);
}

const void *shared_arena_intern(struct shared_arena *shared, const void *data, size_t size)
{
	g_autoptr(GBytes) wanted = g_bytes_new_static(data, size);
	g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&shared->lock);
	GBytes *own = g_hash_table_lookup(shared->interned, wanted);

	if (!own) {
		own = g_bytes_new_static(arena_copy(shared->arena, data, size), size);
		g_hash_table_add(shared->interned, own);
	}
	return g_bytes_get_data(own, NULL);
}
