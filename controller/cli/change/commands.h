/* The commands that lead to a change of the fabric. */
#pragma once

#include "controller/cli/cli.h"
#include "controller/report/report.h"

extern const struct command validate_command, plan_command, apply_command, show_command;

#define FORMATS_FOR_PEOPLE (1 << FORMAT_TEXT | 1 << FORMAT_JSON | 1 << FORMAT_MARKDOWN)
#define FORMATS_FOR_CI (FORMATS_FOR_PEOPLE | 1 << FORMAT_JUNIT | 1 << FORMAT_SARIF)

bool print_report(const struct report *report, const struct report_style *style, GError **error);
/* Refuses to write a result over one of the spec's files, or over the simulated fabric. */
bool output_spares_inputs(const char *path, const struct options *options, const struct spec *spec, GError **error);
