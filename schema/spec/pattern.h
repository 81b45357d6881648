/* The /PCRE2/ selector, with bounded matching. */
#pragma once

#include "schema/base/arena.h"
#include "schema/base/error.h"

enum pattern_result { PATTERN_NO_MATCH, PATTERN_MATCH, PATTERN_RUNAWAY };

struct pattern;

/* `text` has no slashes around it. The arena owns the result. */
const struct pattern *pattern_compile(struct arena *arena, const char *text, GError **error);
/* Strings that each name which matches must contain, and then NULL. There may be none. */
const char *const *pattern_literals(const struct pattern *pattern);
/* Unanchored. A caller must treat PATTERN_RUNAWAY as an error. Safe from any thread. */
enum pattern_result pattern_match(const struct pattern *pattern, const char *name);
