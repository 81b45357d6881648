/*
 * A port is at rest while it holds just what the spec gives it and, if it is a host's, is in service under a name that
 * needs no proof. The gate has nothing to withhold from such a port, nor to learn from it but its keys, whatever
 * becomes of the others. So the next decision may pass over it, unless its table or its memberships have changed.
 */
#pragma once

#include "policies/gate/grants.h"

struct rest {
	uint64_t *others;        /* a bitset of the ports that are not at rest, with their peers */
	uint64_t *hosts;         /* a bitset of the hosts' ports that are */
	const uint32_t *cut_off; /* as in the evidence */
	size_t seen;             /* how many of the roster's entries, from its first, are of ports in sight */
};

/* As evidence_gather(), but with a base it takes what that has found for the ports outside the focus. */
struct evidence rest_gather_evidence(struct arena *arena, const struct gate_inputs *inputs);
/* Once the gate has its tables. The result lives in the arena. */
const struct rest *rest_find(struct arena *arena, const struct facts *facts, const struct gate *gate, size_t seen);
