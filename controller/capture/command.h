#pragma once

#include "controller/cli/cli.h"

extern const struct command capture_command;
