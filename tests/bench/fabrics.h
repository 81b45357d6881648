/* The fabrics that benchmarks run on. */
#pragma once

#include "schema/fabric/fabric.h"

/* `name` is a number of pods of 1,024 hosts, or the path of a dump or snapshot. */
struct fabric *bench_fabric(const char *name);
size_t bench_share_of_isls(const struct fabric *fabric, double percent);
