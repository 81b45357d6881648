#include "controller/cli/cli.h"

static const struct command *const commands[] = { NULL };

const struct command_group review_commands = { "Auditing", commands };
