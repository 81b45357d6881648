/* Who else's routes cross a link. */
#pragma once

#include "controller/observe/explain/analysis.h"

/* The other jobs, and the partitions but the default one, less the hosts being explained. It lives in the arena. */
const struct tenants *tenants_find(const struct analysis *analysis);
/* Fills in `shared_with`: those with a route between two members that leaves by the cause's port. */
void tenants_name_sharers(const struct analysis *analysis, const struct tenants *tenants, struct cause *cause);
