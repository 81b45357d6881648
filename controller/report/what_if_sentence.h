/* One failure in one sentence. Results live in the arena. */
#pragma once

#include "controller/report/what_if.h"

/* "Without spine1: 7,744 pairs are cut off until rerouted; bandwidth falls from 73.5% to 66.6%." */
const char *failure_sentence(struct arena *arena, const struct what_if *what_if,
			     const struct reported_failure *failure);
/* "bandwidth falls from 73.5% to 66.6%", for a failure that is rerouted. */
const char *bandwidth_clause(struct arena *arena, const struct what_if *what_if,
			     const struct reported_failure *failure);
/* "66.6%" */
const char *percent_text(struct arena *arena, double share);
