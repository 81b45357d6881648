/* What the files of this directory share. */
#pragma once

#include "policies/routing/inherited/inherited.h"

/* maps.c. Each scheme is in the job's arena, and remembers the grid of the engine's `own`. */
/* The maps that the switches hold, with no path SLs yet. NULL if they keep nothing apart, or the file forbids them. */
struct scheme *inherited_from_maps(const struct routing_job *job, const struct scheme *own);
/* Whether the engine's own lanes are those of the maps, and its own SLs those that were given, if any were. */
bool inherited_is_own(const struct routing_job *job, const struct scheme *maps, const struct scheme *own);
/*
 * An SL other than 0 that has the same lanes. If there is none, the next one beyond scheme->sl_count is given them, and
 * the caller may count it in. NO_SL if the file grants no more, or SL 0 has overrides already.
 */
unsigned inherited_twin_sl(const struct routing_job *job, struct scheme *scheme);
/* A LID that has no SLs gets those of another on its switch. */
void inherited_set_sls(const struct routing_job *job, struct scheme *scheme, const struct path_sls *sls);

/* How the SLs between hosts came about, in pairs of LIDs on different switches. */
struct provenance {
	uint64_t kept;   /* as the former manager gave them */
	uint64_t unused; /* which it gave, but which close a credit loop */
	uint64_t untold; /* which it did not give, if it gave any, though the two share a partition */
	bool were_sound; /* the unused ones close a loop only together with multicast */
};

/*
 * sls.c. Gives a scheme from the maps the SLs that were given, and for other paths SLs on which their
 * installed routes fit. Sets the spanning tree of `installed` to one that fits too, if need be by overrides.
 */
bool inherited_find_sls(struct installed *installed, struct scheme *scheme, struct provenance *provenance);

/* rotation.c. By destination: the SLs that `nue` would have given, if its installed `routes` are sound on any such. */
const uint8_t *rotation_find(const struct routing_job *job, struct lane_draft *draft, uint8_t *const *routes);
