/* Which ports to disable, and which of those that fabctl disabled to enable again. */
#pragma once

#include "policies/cabling/identity.h"
#include "schema/state/memory.h"

/* Sets *state to the physical state that an external port should be given, if any. `today` is YYYYMMDD. */
bool power_choose(const struct scope *scope, const struct memory *memory, uint32_t today, uint32_t port, uint8_t *state,
		  struct findings *findings, GError **error);
