/* Where a command's result goes. */
#pragma once

#include <jansson.h>

#include "controller/cli/cli.h"
#include "controller/report/report.h"

/* These write to stdout, and fail if they cannot. */
bool cli_print(const GString *text, GError **error);
/* Takes over the value. */
bool cli_print_json(json_t *json, GError **error);
bool cli_print_report(const struct report *report, const struct report_style *style, GError **error);

/* Refuses to write a result over one of the spec's files, or over the simulated fabric. `spec` may be NULL. */
bool output_spares_inputs(const char *path, const struct options *options, const struct spec *spec, GError **error);
/* The same for --sim-save, which may replace the file that the simulation came from. */
bool sim_save_spares_inputs(const struct options *options, const struct spec *spec, GError **error);
