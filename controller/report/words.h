/* Counts and lists, as a sentence has them. Results live in the arena. */
#pragma once

#include <stdint.h>

#include "schema/base/arena.h"

/* "1 port", "1,024 switches". */
const char *counted(struct arena *arena, uint64_t count, const char *noun);
/* "a", "a and b", "a, b and c". Past `most` words: "a, b and 7 more". */
const char *listed(struct arena *arena, const GPtrArray *words, unsigned most);
