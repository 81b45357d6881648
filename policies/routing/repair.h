/* Mends the installed tables: what a failure broke moves, and moves back when it can. */
#pragma once

#include "policies/routing/history.h"

/*
 * The draft starts as the installed tables, and ends with only allowed entries. Returns, by row and in the arena, the
 * entries that are now away from home.
 */
struct switch_history *repair_tables(struct draft *draft, const struct comparison *comparison);
/* Marks the hosts that are new in their place: their switch is as we left it, yet does not deliver to them. */
void repair_mark_arrivals(const struct draft *draft, const struct comparison *comparison, struct damage *damage);
