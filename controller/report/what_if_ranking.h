/* The answer to `--without any`: the worst failure of each kind, and a table of each kind. */
#pragma once

#include "controller/report/what_if.h"

void ranking_add_to_outline(struct outline *outline, const struct what_if *what_if, bool verbose);
