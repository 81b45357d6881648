/* Gives each missing entry an allowed link, taking them in turn. */
#pragma once

#include "policies/routing/draft.h"

void fill_all(struct draft *draft);
/* The same, but quick where few are missing. Looks only at the blocks that the draft has written. */
void fill_few(struct draft *draft);
