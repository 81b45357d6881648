/* The commands that run the daemon and talk to it. */
#pragma once

#include <jansson.h>

#include "controller/cli/cli.h"

extern const struct command run_command, status_command, token_command, partition_command, job_command;

/* Takes over `arguments`, as client_call() does. That no daemon runs is an error. */
json_t *ask_daemon(const struct options *options, const char *command, json_t *arguments, GError **error);
/* Appends a line for each of an array of findings, up to `limit`. */
void format_findings(const json_t *findings, size_t limit, GString *out);
/* Prints the result or the text, as the format asks, and warns of standbys that lack the revision. */
enum exit_status print_daemon_result(const struct options *options, json_t *result, const GString *text,
				     GError **error);
