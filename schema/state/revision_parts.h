/*
 * The parts of a revision other than its spec, as lines of JSON. Writing gives NULL for an empty part, and else a text
 * to release with g_free(). Reading takes NULL too, and skips what is no record.
 */
#pragma once

#include "schema/state/roster.h"

/* A hold for flapping is no drain: it soon ends by itself, and each master judges it anew. */
static inline bool hold_is_drain(const struct hold *hold)
{
	return hold->cause != HOLD_FLAPPING;
}

char *part_write_drains(const struct memory *memory);
hold_list part_read_drains(const char *text);

char *part_write_quarantine(const struct memory *memory);
quarantine_list part_read_quarantine(const char *text);

/* The hosts whose names are accepted, with their cables and no P_Keys. */
char *part_write_names(const struct roster *roster);
/* Whether their parts would have the same records, in whichever order. */
bool part_names_equal(const struct roster *a, const struct roster *b);
struct roster *part_read_names(const char *text);

char *part_write_disabled(const disabled_list *ports);
disabled_list part_read_disabled(const char *text);
