/*
 * Lets hosts whose trunks meet on the way down exchange the routes that lead there. Each link keeps its number of
 * trunks, so each host keeps its own way down and uniform traffic sees no change, while the rings' flows move apart.
 * It works outwards from the leaves, one tier at a time.
 */
#pragma once

#include "policies/routing/draft.h"

/* For tables that have just been balanced. Returns the pair_load_peak() that they had. */
uint32_t exchange_routes(struct draft *draft, const struct rings *rings);
