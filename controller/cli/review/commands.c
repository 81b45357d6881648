#include "controller/cli/review/commands.h"

static const struct command *const commands[] = { &audit_command, &snapshot_command, NULL };

const struct command_group review_commands = { "Reading the fabric (safe beside any manager)", commands };
