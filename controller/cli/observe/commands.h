/* The commands for troubleshooting, and what they share. */
#pragma once

#include "controller/cli/session.h"
#include "controller/observe/health/health.h"

extern const struct command health_command, inventory_command, trace_command, report_command, doctor_command;

/* The spec that -f names; else the one last applied to this fabric; else the default. *is_default may be NULL. */
struct spec *observe_load_spec(const struct options *options, bool *is_default, GError **error);
/* Judges the counters' totals or, unless `sample_ms` is 0, their rise over that long. Sends no Set. */
struct health *observe_health(struct session *session, const struct scope *scope, unsigned sample_ms, GError **error);
