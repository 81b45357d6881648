/* An index of texts by their runs of three and of six bytes, to find the few that may contain a string. */
#pragma once

#include <stdint.h>

#include "schema/base/arena.h"

struct ngrams;

/* The result lives in the arena, and keeps no pointer to the texts. */
struct ngrams *ngrams_new(struct arena *arena, const char *const *texts, size_t count);

/*
 * Indexes of texts, rising and distinct, among which is each one that contains all of `parts`. That list ends with
 * NULL. Parts of under three bytes rule nothing out.
 */
const uint32_t *ngrams_narrow(const struct ngrams *index, const char *const *parts, size_t *count);
