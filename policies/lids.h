/* Assigning LIDs. One that is in use does not move, and a port that is away finds its own still free. */
#pragma once

#include "policies/cabling/identity.h"
#include "schema/fabric/routes.h"

struct lid_map *lids_assign(const struct scope *scope, const struct memory *memory, GError **error);

/* The highest LID that the tables should cover: that includes the LIDs kept for ports that are away. */
unsigned lids_table_top(const struct fabric *fabric, const struct lid_map *lids, const struct memory *memory,
			unsigned hidden_top);
