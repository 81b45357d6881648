/* Memory that is released all at once. Like every allocator here, it aborts when memory runs out. */
#pragma once

#include <glib.h>

struct arena;

struct arena *arena_new(void);
void arena_free(struct arena *arena);

/* Zeroed, and aligned for any type. */
void *arena_alloc(struct arena *arena, size_t count, size_t size);
#define arena_array(arena, type, count) ((type *)arena_alloc((arena), (count), sizeof(type)))

void *arena_copy(struct arena *arena, const void *data, size_t size);
char *arena_strdup(struct arena *arena, const char *text);
char *arena_printf(struct arena *arena, const char *format, ...) G_GNUC_PRINTF(2, 3);
char *arena_vprintf(struct arena *arena, const char *format, va_list args) G_GNUC_PRINTF(2, 0);

/* Calls destroy(object) when the arena is freed, the latest first. Returns object. */
void *arena_adopt(struct arena *arena, void *object, GDestroyNotify destroy);

typedef struct arena arena_t;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(arena_t, arena_free)
/* Empty containers that go with the arena, and own nothing of what is put in them. */
GPtrArray *arena_pointers(struct arena *arena);
GHashTable *arena_table_by_string(struct arena *arena);
