#include "controller/cli/cli.h"

static const struct command *const commands[] = { NULL };

const struct command_group convert_commands = { "Migration", commands };
