/* The commands that lead to a change of the fabric. */
#pragma once

#include "controller/cli/cli.h"

extern const struct command validate_command, plan_command, apply_command, show_command;
