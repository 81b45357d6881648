/* The commands that record or judge a fabric, and send no Set. */
#pragma once

#include "controller/cli/cli.h"

extern const struct command capture_command, audit_command, snapshot_command;
