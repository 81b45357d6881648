/* Typed growable arrays. A zeroed one is empty. Growing moves the items, so keep indexes, not pointers. */
#pragma once

#include <glib.h>
#include <stdlib.h>
#include <string.h>

#define VEC(type)                \
	struct {                 \
		type *items;     \
		size_t count;    \
		size_t capacity; \
	}

static inline void *vec_grown(void *items, size_t needed, size_t *capacity, size_t size)
{
	if (needed <= *capacity)
		return items;
	*capacity = MAX(needed, MAX(*capacity * 2, 4));
	return g_realloc_n(items, *capacity, size);
}

#define vec_reserve(vec, needed) \
	((vec)->items = vec_grown((vec)->items, (needed), &(vec)->capacity, sizeof(__typeof__(*(vec)->items))))
/* The item must not be read from the same vector. */
#define vec_push(vec, ...) \
	(vec_reserve(vec, (vec)->count + 1), (vec)->items[(vec)->count] = (__VA_ARGS__), (void)(vec)->count++)
#define vec_last(vec) (&(vec)->items[(vec)->count - 1])
#define vec_each(item, vec) for (__auto_type item = (vec)->items; item && item < (vec)->items + (vec)->count; item++)
#define vec_sort(vec, compare) \
	((vec)->count > 1 ? qsort((vec)->items, (vec)->count, sizeof(__typeof__(*(vec)->items)), (compare)) : (void)0)
/* For a vector that has been copied as a value: gives it items of its own. */
#define vec_unshare(vec) \
	((vec)->items = g_memdup2((vec)->items, (vec)->count * sizeof *(vec)->items), (vec)->capacity = (vec)->count)

#define vec_free(vec) (g_free((vec)->items), (void)memset((vec), 0, sizeof *(vec)))

/* For comparison functions: -1, 0 or 1. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))
