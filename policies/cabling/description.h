/* What node descriptions mean. */
#pragma once

#include "schema/base/arena.h"
#include "schema/wire/smp.h"

#include <stdbool.h>

/*
 * The name in a managed switch's description: "leaf01" in "MF0;leaf01:MQM8700/U1", and "core/L03/U1" for the blade
 * "MF0;core:MCS8500/L03/U1". Any other description is returned as it is; otherwise the result is in `buffer`.
 */
const char *description_friendly(const char *description, char buffer[SMP_DATA_SIZE + 1]);

/* How many bytes of a director blade's description name its chassis; 0 for any other. */
size_t description_chassis(const char *description);

/* Whether it is one that devices come with, and so tells nothing about which device this is. */
bool description_is_factory(const char *description);
