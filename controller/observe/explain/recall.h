/* What the state directory has stored about some links, as explain() takes it. */
#pragma once

#include "controller/observe/explain/explain.h"

/*
 * Explains the inputs with the history in `state_dir` since `since_ms`; for 0, since the job began, else for a day.
 * `state_dir` may be NULL. A history that cannot be read is left out, and the explanation says so.
 */
const struct explanation *explain_with_history(struct arena *arena, const struct explain_inputs *inputs,
					       const char *state_dir, int64_t since_ms);
