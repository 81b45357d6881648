/* Findings about virtual functions. There are none unless the adapters have been asked. */
#pragma once

#include "policies/cabling/identity.h"

/* Flags each that holds a P_Key which `pkeys`, a target's, does not give to its host. Warns of what is unknown. */
void virtual_ports_check(const struct scope *scope, const uint16_t *const *pkeys, struct findings *findings);
/* Tells of each with its P_Keys or, if there are more than `most`, of their number. */
void virtual_ports_describe(const struct scope *scope, size_t most, struct findings *findings);
