/* Many names in a few words. */
#pragma once

#include "schema/base/arena.h"

/* The names folded into ranges, and cut short if still long: "gpu[001-032] mlx5_0, stor01 and 12 more". */
const char *names_summary(struct arena *arena, const char *const *names, size_t count);
/* The same, with at most `enough` characters of names, unless the first alone is longer. */
const char *names_summary_within(struct arena *arena, const char *const *names, size_t count, size_t enough);
