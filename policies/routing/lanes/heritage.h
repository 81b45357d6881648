/*
 * Lanes that another manager laid out. Its routes are sound only on its SL-to-VL maps and with its path SLs, which
 * running connections go on using; so under `rebalance: manual` both take the place of the engine's own.
 */
#pragma once

#include "policies/routing/lanes/installed.h"
#include "policies/routing/lanes/record.h"

/* heritage.c. Each scheme is in the job's arena, and remembers the grid of the engine's `own`. */
/* The maps that the switches hold, with no path SLs yet. NULL if they keep nothing apart, or the file forbids them. */
struct scheme *heritage_from_maps(const struct routing_job *job, const struct scheme *own);
/* NULL if the file no longer grants its lanes. */
struct scheme *heritage_from_record(const struct routing_job *job, const struct scheme *own, const struct record *past);
/* Whether the engine's own lanes are those of the maps, and its own SLs those that were given, if any were. */
bool heritage_is_own(const struct routing_job *job, const struct scheme *maps, const struct scheme *own);
/*
 * An SL other than 0 that has the same lanes. If there is none, the next one beyond scheme->sl_count is given them, and
 * the caller may count it in. NO_SL if the file grants no more, or SL 0 has shunts already.
 */
unsigned heritage_twin_sl(const struct routing_job *job, struct scheme *scheme);
/* A LID that has no SLs gets those of another on its switch. */
void heritage_set_sls(const struct routing_job *job, struct scheme *scheme, const struct path_sls *sls);

/* How the SLs between hosts came about, in pairs of LIDs on different switches. */
struct provenance {
	uint64_t kept;   /* as the former manager gave them */
	uint64_t unused; /* which it gave, but which close a credit loop */
	uint64_t untold; /* which it did not give, if it gave any, though the two share a partition */
	bool were_sound; /* the unused ones close a loop only together with multicast */
};

/*
 * heritage_sls.c. Gives a scheme from the maps the SLs that were given, and for other paths SLs on which their
 * installed routes fit. Sets the spanning tree of `installed` to one that fits too, if need be by shunts.
 */
bool heritage_find_sls(struct installed *installed, struct scheme *scheme, struct provenance *provenance);

/* rotation.c. By destination: the SLs that `nue` would have given, if its installed `routes` are sound on any such. */
const uint8_t *rotation_find(const struct routing_job *job, struct weave *weave, uint8_t *const *routes);
