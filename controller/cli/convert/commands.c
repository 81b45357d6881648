#include "controller/cli/convert/commands.h"

static const struct command *const commands[] = { &import_command, &export_command, NULL };

const struct command_group convert_commands = { "Migration", commands };
