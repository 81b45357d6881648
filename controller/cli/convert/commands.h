/* The commands that read and write other tools' files. */
#pragma once

#include "controller/cli/cli.h"

extern const struct command import_command, export_command;
