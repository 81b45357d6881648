/* The SL of each path, by its two LIDs. No switch holds it: only the SA that hands it out knows. */
#pragma once

#include "schema/base/arena.h"
#include "schema/base/blob.h"

enum { NO_SL = UINT8_MAX };

struct path_sls {
	struct arena *arena;
	unsigned top;   /* the highest LID covered */
	uint8_t **from; /* by source LID: NULL, or by destination LID an SL or NO_SL */
};

/* With no SL known. NULL if a row for each of so many sources would take too much memory. */
struct path_sls *path_sls_new(unsigned top, unsigned sources);
/* A copy in which sources with equal rows share them, and which therefore must not be changed. */
struct path_sls *path_sls_compact(const struct path_sls *sls);
/* A compact copy up to a higher top, in which each LID has the SLs of like[lid]. Like LID 0, and gaps, give SL 0. */
struct path_sls *path_sls_extend(const struct path_sls *sls, unsigned top, const uint16_t *like);
void path_sls_free(struct path_sls *sls);
typedef struct path_sls path_sls_t;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(path_sls_t, path_sls_free)

static inline unsigned path_sls_get(const struct path_sls *sls, unsigned source, unsigned destination)
{
	return source <= sls->top && destination <= sls->top && sls->from[source] ? sls->from[source][destination]
										  : NO_SL;
}

void path_sls_set(struct path_sls *sls, unsigned source, unsigned destination, unsigned sl);
/* One more than the highest SL; 0 if none is known. */
unsigned path_sls_span(const struct path_sls *sls);

/* Shared rows are stored once. */
void path_sls_store(const struct path_sls *sls, GByteArray *blob);
/* Compact; or NULL, and the reader has failed. */
struct path_sls *path_sls_recall(struct blob_reader *reader);
