/* The commands for troubleshooting, and what they share. */
#pragma once

#include "controller/cli/session.h"
#include "controller/observe/health/health.h"

extern const struct command events_command, explain_command, health_command, inventory_command, trace_command,
	report_command, doctor_command;

/* The spec that -f names; else the one last applied to this fabric; else the default. *is_default may be NULL. */
struct spec *observe_load_spec(const struct options *options, bool *is_default, GError **error);
/* Judges the counters' totals or, unless `sample_ms` is 0, their rise over that long. Sends no Set. */
struct health *observe_health(struct session *session, const struct scope *scope, unsigned sample_ms, GError **error);
/* The same for the ports in a bitset, which has both ends of each link. */
struct health *observe_health_of(struct session *session, const struct scope *scope, const uint64_t *ports,
				 unsigned sample_ms, GError **error);
/* The word after --interval. */
bool observe_parse_interval(const char *text, unsigned *milliseconds, GError **error);
/* Says so if the counters are a simulation's zeros. */
void observe_warn_of_simulation(const struct session *session);
