/* Which cable was last seen in which port, so that a swap shows even when every link is as declared. */
#pragma once

#include "policies/cabling/identity.h"

struct serials;

struct serials *serials_new(void);
/* From a file that `fabctl inventory --format json` or serials_save() wrote. */
struct serials *serials_load(const char *path, GError **error);
/* Writes only if a serial has been noted since the last try. */
bool serials_save(struct serials *serials, const char *path, GError **error);
void serials_free(struct serials *serials);
typedef struct serials serials_t;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(serials_t, serials_free)

/* The links at which a change would not show, since neither end has a serial both then and now. */
size_t serials_count_uncompared(const struct serials *serials, const struct fabric *fabric);
/* Adds a finding for each cable that is in another's place, and then notes them all. An empty port forgets nothing. */
void serials_update(struct serials *serials, const struct scope *scope, struct findings *findings);
