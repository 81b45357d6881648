/* Which cable was last seen in which port, so that a swap shows even when every link is as declared. */
#pragma once

#include "policies/cabling/identity.h"

struct serials;

struct serials *serials_new(void);
/* From a file that `fabctl inventory --format json` wrote. */
struct serials *serials_load(const char *path, GError **error);
void serials_free(struct serials *serials);
typedef struct serials serials_t;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(serials_t, serials_free)

/* Adds a finding for each cable that is in another's place, and then notes them all. An empty port forgets nothing. */
void serials_update(struct serials *serials, const struct scope *scope, struct findings *findings);
