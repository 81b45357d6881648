/* Each device's firmware, each port's cable and each virtual port, from a fabric that has been surveyed. */
#pragma once

#include <jansson.h>

#include "policies/cabling/identity.h"

/* The other formats are made from this. A member is null if it is unknown, and absent if it does not apply. */
json_t *inventory_to_json(const struct scope *scope, const struct findings *findings);
void inventory_render_text(const json_t *inventory, GString *out);
/* One table for all three kinds of row. No cell is a formula. */
void inventory_render_csv(const json_t *inventory, GString *out);
