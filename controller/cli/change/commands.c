#include "controller/cli/change/commands.h"

static const struct command *const commands[] = { &validate_command, &plan_command, &apply_command, &show_command,
						  NULL };

const struct command_group change_commands = { "Changing the fabric", commands };
