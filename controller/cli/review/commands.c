#include "controller/cli/review/commands.h"

#include "controller/capture/command.h"

static const struct command *const commands[] = { &capture_command, &audit_command, &snapshot_command, NULL };

const struct command_group review_commands = { "Reading the fabric (safe beside any manager)", commands };
