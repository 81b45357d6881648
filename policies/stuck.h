/*
 * Switches whose tables cannot be written. Each is drained, so that the engine routes round it. What must still cross
 * it, or starts there, goes by the tables that it has, and the others' tables are fitted to those (fit.h).
 */
#pragma once

#include "policies/cabling/identity.h"

enum stuck_part {
	STUCK_ROUTES = 1 << 0,   /* its LFT and LinearFDBTop */
	STUCK_TREES = 1 << 1,    /* its MFT and MulticastFDBTop */
	STUCK_LANES = 1 << 2,    /* its SL-to-VL maps, so nothing may cross it */
	STUCK_ISOLATED = 1 << 3, /* no fit was safe, so its links to other switches are to go down */
	STUCK_ANY = (1 << 4) - 1,
};

struct stuck_switch {
	uint64_t guid;
	unsigned parts; /* enum stuck_part */
};

/* Takes their links out of use. Returns each node's enum stuck_part, in the arena; NULL if none of them is there. */
uint8_t *stuck_restrict(struct arena *arena, const struct scope *scope, const struct stuck_switch *switches,
			size_t count);
