/*
 * Who talks to whom. A job or a tenant runs a ring among its servers: each adapter sends to the same adapter of the
 * next server, and the last server's send to the first's.
 */
#pragma once

#include "policies/traffic/servers.h"

struct job;
struct jobs;

struct ring_flow {
	uint32_t from, to; /* ports */
	bool is_idle;      /* a job has taken over, for as long as it runs */
};

struct ring {
	const char *name;
	bool is_job;
	bool moves_others; /* as in a job */
	uint32_t servers;
	LIST(uint32_t) ports; /* that work for it now; none if it is idle */
	LIST(struct ring_flow) flows;
};

/* No port is the end of two flows, nor starts two that are not idle. */
struct rings {
	LIST(struct ring) list; /* the largest first, in an order that depends on neither discovery nor LIDs */
};

#define JOB_PREFIX "job:"

/* A partition's name, or the prefix and a job's. */
static inline const char *ring_title(struct arena *arena, const struct ring *ring)
{
	return arena_printf(arena, "%s%s", ring->is_job ? JOB_PREFIX : "", ring->name);
}

/* Of hosts' ports in rank order: the servers go as they first appear. It lives in the arena, and has no name. */
struct ring ring_among(struct arena *arena, const struct scope *scope, const uint32_t *ports, size_t count);
/* Those of a job's ports that are up, in rank order and in the arena. Returns how many. */
size_t job_ports(struct arena *arena, const struct scope *scope, const struct job *job, uint32_t **ports);

/*
 * The rings of the jobs, and of each partition but the default one. A partition's has its full members by name, less
 * storage and service hosts, nameless ones, and those of smaller partitions; it is idle while one of them is in a job.
 * `jobs` may be NULL. Fails only on a runaway pattern.
 */
struct rings *rings_find(struct arena *arena, const struct scope *scope, const struct jobs *jobs, GError **error);
