/* Multicast forwarding: whether each group is a tree that joins its members, and which turns it takes. */
#pragma once

#include "policies/verify/turns.h"

/* The first of each kind of fault, and how many groups have it. */
struct tree_faults {
	size_t cyclic_groups, incomplete_groups;
	uint16_t cyclic_mlid, incomplete_mlid;
	uint32_t closing_port;         /* the switch port whose link closes the cycle */
	uint32_t member, other_member; /* two endports that the group does not join */
};

/* Adds the turns of `tables->multicast`, which may be NULL: from every lane, onto the one that lane SL 0 takes. */
struct tree_faults trees_check(struct turns *turns, const struct tables *tables);
