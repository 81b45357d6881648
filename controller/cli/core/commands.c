#include "controller/cli/cli.h"

static const struct command *const commands[] = { NULL };

const struct command_group core_commands = { "Changing the fabric", commands };
