/* The running jobs, for people and for scripts. The roster names their ports, and `jobs` may be NULL. */
#pragma once

#include "schema/base/arena.h"
#include "schema/state/jobs.h"
#include "schema/state/roster.h"

/* An array of {name, since, servers[], ports[]}, the oldest first. */
json_t *jobs_to_json(const struct jobs *jobs, const struct roster *roster);
/* One of those as "4711, on gpu[001-004]", in the arena. */
const char *job_describe(struct arena *arena, const json_t *job);
/* A table of them all. */
void jobs_render(const json_t *jobs, GString *out);
