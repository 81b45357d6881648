/* What speaks against a spec's coming into force. */
#pragma once

#include "policies/gate/evidence.h"
#include "policies/gate/unseen.h"

/* Whether the file declares switches, none of which is in the fabric. */
bool spec_is_for_other_fabric(const struct scope *scope);

/*
 * Fills the gate's objections and refusals. `incoming` is the inputs' spec with the hidden hosts put back, and
 * `broken` is what its guardrails say of that.
 */
void objections_raise(struct gate *gate, const struct gate_inputs *inputs, const struct evidence *evidence,
		      struct tenancy tenancy, const struct projection *incoming, const struct findings *broken);
