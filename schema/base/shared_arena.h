/* Constant bytes that several values share, and that last until the last of those has gone. Any thread may add some. */
#pragma once

#include <glib.h>

struct shared_arena *shared_arena_new(void);
struct shared_arena *shared_arena_ref(struct shared_arena *shared);
void shared_arena_unref(struct shared_arena *shared);

const void *shared_arena_copy(struct shared_arena *shared, const void *data, size_t size);
/* Slower, but bytes that have been interned before take no more room. */
const void *shared_arena_intern(struct shared_arena *shared, const void *data, size_t size);
