/* The jobs that are running. A value never changes once it is made, so any thread may read it. NULL stands for none. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "schema/base/vec.h"
#include "schema/state/revision.h"

enum { JOB_NAME_SIZE = 64 };

struct job {
	char name[JOB_NAME_SIZE]; /* inert */
	int64_t since;            /* Unix time */
	bool moves_others;        /* routes of running jobs may move to make room for it */
	VEC(uint64_t) port_guids; /* in rank order */
};

struct jobs {
	VEC(struct job) list; /* the oldest first. A port that is in several works for the newest */
	char *text;           /* the stored form: one line of JSON */
	char hash[HASH_SIZE]; /* of that */
};

#define jobs_each(job, jobs) \
	if (jobs)            \
		vec_each(job, &(jobs)->list)

const struct job *jobs_find(const struct jobs *jobs, const char *name);
/* With a copy of this one as the newest. It replaces any of its name, and any that is left with no port of its own. */
struct jobs *jobs_with(const struct jobs *jobs, const struct job *job);
struct jobs *jobs_without(const struct jobs *jobs, const char *name);
/* Takes NULL too, and skips what is no record. */
struct jobs *jobs_decode(const char *text);

struct jobs *jobs_ref(const struct jobs *jobs);
void jobs_unref(struct jobs *jobs);
typedef struct jobs jobs_t;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(jobs_t, jobs_unref)
