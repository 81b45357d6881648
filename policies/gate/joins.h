/* The tenants that a change brings together, now or when hosts that are down return. */
#pragma once

#include "policies/gate/gate.h"

/* The result lives in the arena. */
struct tenant_joins joins_foresee(struct arena *arena, const struct gate_inputs *inputs);
