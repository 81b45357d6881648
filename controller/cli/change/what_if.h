/* `plan --without`. */
#pragma once

#include "controller/cli/change/planning.h"

/*
 * Runs a planning that has been opened without the failures in `options`, and prints what they would do. It leaves the
 * plan and the report that decide the exit status: those of what is left of the fabric, if that can be seen from here.
 */
bool what_if_run(struct planning *planning, const struct options *options, GError **error);
