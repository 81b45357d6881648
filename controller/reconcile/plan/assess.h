/* The figures of a plan that a person reads, and the verdict on the installed routes. */
#pragma once

#include "controller/reconcile/plan/builder.h"

/* Sets `before` and `installed`, if the fabric carries traffic. */
void assess_installed(const struct builder *builder, const struct lid_map *lids);
/* Sets `after`, `rebalanced`, `impact`, and those of `rings`. Fails if the verifier rejects the routes. */
bool assess_intended(const struct builder *builder, GError **error);
