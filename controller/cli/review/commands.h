#pragma once

#include "controller/cli/cli.h"

extern const struct command audit_command, snapshot_command;
