/* The error of one node that cannot hold the spec, so that the rest of the fabric could be planned without it. */
#pragma once

#include "schema/base/error.h"

/* Makes the error that has just been set one of that kind. Returns false. */
bool error_set_misfit(GError **error, uint32_t node);
/* The node's index in the fabric that was planned; NONE for any other kind of error. */
uint32_t error_misfit(const GError *error);
