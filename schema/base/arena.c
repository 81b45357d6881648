#include "schema/base/arena.h"

#include <stdalign.h>
#include <stdio.h>
#include <string.h>

enum { CHUNK_SIZE = 64 * 1024, LARGE_SIZE = CHUNK_SIZE / 8 };

struct adopted {
	void *object;
	GDestroyNotify destroy;
};

struct arena {
	GArray *adopted;
	char *next;
	size_t left;
};

struct arena *arena_new(void)
{
	struct arena *arena = g_new0(struct arena, 1);

	arena->adopted = g_array_new(FALSE, FALSE, sizeof(struct adopted));
	return arena;
}

void arena_free(struct arena *arena)
{
	if (!arena)
		return;
	for (guint i = arena->adopted->len; i-- > 0;) {
		const struct adopted *entry = &g_array_index(arena->adopted, struct adopted, i);

		entry->destroy(entry->object);
	}
	g_array_unref(arena->adopted);
	g_free(arena);
}

void *arena_adopt(struct arena *arena, void *object, GDestroyNotify destroy)
{
	struct adopted entry = { object, destroy };

	if (object)
		g_array_append_val(arena->adopted, entry);
	return object;
}

void *arena_alloc(struct arena *arena, size_t count, size_t size)
{
	size_t bytes = 0;

	if (!g_size_checked_mul(&bytes, count, size) || bytes > LARGE_SIZE)
		return arena_adopt(arena, g_malloc0_n(count, size), g_free);
	bytes = (MAX(bytes, 1) + alignof(max_align_t) - 1) & ~(alignof(max_align_t) - 1);
	if (bytes > arena->left) {
		arena->next = arena_adopt(arena, g_malloc0(CHUNK_SIZE), g_free);
		arena->left = CHUNK_SIZE;
	}
	arena->next += bytes;
	arena->left -= bytes;
	return arena->next - bytes;
}

void *arena_copy(struct arena *arena, const void *data, size_t size)
{
	if (size > LARGE_SIZE)
		return arena_adopt(arena, g_memdup2(data, size), g_free);
	void *copy = arena_alloc(arena, size, 1);

	return size ? memcpy(copy, data, size) : copy;
}

char *arena_strdup(struct arena *arena, const char *text)
{
	return text ? arena_copy(arena, text, strlen(text) + 1) : NULL;
}

char *arena_vprintf(struct arena *arena, const char *format, va_list args)
{
	char brief[256];
	va_list again;

	va_copy(again, args);
	size_t size = (size_t)g_vsnprintf(brief, sizeof brief, format, args) + 1;
	char *text = arena_alloc(arena, size, 1);

	if (size <= sizeof brief)
		memcpy(text, brief, size);
	else
		g_vsnprintf(text, size, format, again);
	va_end(again);
	return text;
}

char *arena_printf(struct arena *arena, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	char *text = arena_vprintf(arena, format, args);

	va_end(args);
	return text;
}

GPtrArray *arena_pointers(struct arena *arena)
{
	return arena_adopt(arena, g_ptr_array_new(), (GDestroyNotify)g_ptr_array_unref);
}

GHashTable *arena_table_by_string(struct arena *arena)
{
	return arena_adopt(arena, g_hash_table_new(g_str_hash, g_str_equal), (GDestroyNotify)g_hash_table_unref);
}
