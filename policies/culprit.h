/* An error that one node alone causes, so that the rest of the fabric could be planned without it. */
#pragma once

#include "schema/base/error.h"

/* Marks the error that has just been set. Returns false. */
bool error_blame(GError **error, uint32_t node);
/* The node's index in the fabric that was planned, or NONE. */
uint32_t error_culprit(const GError *error);
