/*
 * Switches whose tables cannot be written. Each is drained, so that the engine routes round it. What must still cross
 * it, or starts there, goes by the tables that it has, and the others' tables are fitted to those.
 */
#pragma once

#include "policies/cabling/identity.h"
#include "schema/fabric/routes.h"

enum stuck_part {
	STUCK_ROUTES = 1 << 0,   /* its LFT and LinearFDBTop */
	STUCK_TREES = 1 << 1,    /* its MFT and MulticastFDBTop */
	STUCK_LANES = 1 << 2,    /* its SL-to-VL maps, so nothing may cross it */
	STUCK_ISOLATED = 1 << 3, /* no fit was safe, so its links to other switches are to go down */
};

struct stuck_switch {
	uint64_t guid;
	unsigned parts; /* enum stuck_part */
};

/* What may enter a stuck switch and leave it for another. Each bit helps some pairs, and may close a credit loop. */
enum transit {
	TRANSIT_HOSTS = 1 << 0,    /* packets to hosts, and multicast */
	TRANSIT_SWITCHES = 1 << 1, /* packets to switches */
	TRANSIT_DETOURS = 1 << 2,  /* by ways that the engine did not choose, where its own do not arrive */
};

/* Takes their links out of use. Returns each node's enum stuck_part, in the arena; NULL if none of them is there. */
uint8_t *stuck_restrict(struct arena *arena, const struct scope *scope, const struct stuck_switch *switches,
			size_t count);

/* Gives the stuck switches their installed tables, and changes the entries that those lead astray. */
void stuck_fit_routes(const struct scope *scope, const uint8_t *stuck, const struct lid_map *lids,
		      const struct routes *installed, unsigned transit, struct routes *routes);
/*
 * What an engine is shown as installed after a fit: its own tables, wherever a switch holds what the fit made of them.
 * It would take the fitted ones for another manager's, and route afresh.
 */
struct routes *stuck_unfit_routes(const struct routes *installed, const struct routes *fitted,
				  const struct routes *ideal);
/* Hangs each stuck switch at the edge of the spanning tree from the link that its multicast table uses. */
void stuck_rehang(const struct scope *scope, const uint8_t *stuck, struct routes *routes);
/* Gives the stuck switches their installed trees, and sends them nothing that they would pass on astray. */
void stuck_fit_trees(const struct scope *scope, const uint8_t *stuck, const struct routes *routes, unsigned transit,
		     struct multicast_routes *trees);
