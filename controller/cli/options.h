/* Parsing a command's options. */
#pragma once

#include "controller/cli/cli.h"

/* `argv` lacks the command's own word. --help prints and exits. Call options_clear() whatever the result. */
bool options_parse(struct options *options, const struct command *command, char **argv, GError **error);
void options_clear(struct options *options);
void options_print_help(const struct command *command);
