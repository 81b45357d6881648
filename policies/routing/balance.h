/* Completes a draft's tables, with the hosts' traffic spread evenly. */
#pragma once

#include "policies/routing/traffic.h"

/* Routes every destination from nothing. The result depends on neither the installed tables nor the LIDs' values. */
void balance_afresh(struct draft *draft);
/* Replaces what was cleared. With `relieve`, it may move a few more entries of the same LIDs off busy links. */
void balance_mend(struct draft *draft, const struct damage *damage, bool relieve);
/* Whether a draft is within a tenth as good as another, for each class of traffic. */
bool balance_rivals(struct draft *draft, struct draft *standard);
