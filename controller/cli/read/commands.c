#include "controller/cli/read/commands.h"

static const struct command *const commands[] = { &capture_command, &audit_command, &snapshot_command, NULL };

const struct command_group read_commands = { "Reading the fabric (safe beside any manager)", commands };
