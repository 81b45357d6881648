/* Declared cabling against the real one. */
#pragma once

#include "policies/cabling/identity.h"

/*
 * Adds the link-*, node-* and duplicate-guid findings. Ports with a fault are reported even where the file declares
 * no topology. `today` is YYYYMMDD.
 */
void cabling_check(const struct scope *scope, uint32_t today, struct findings *findings);
