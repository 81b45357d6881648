#include "controller/cli/cli.h"

static const struct command *const commands[] = { NULL };

const struct command_group observe_commands = { "Troubleshooting", commands };
