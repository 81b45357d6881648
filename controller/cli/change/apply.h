/* `apply`, for a command that has found the spec in the log. */
#pragma once

#include "controller/cli/cli.h"
#include "schema/spec/spec.h"

extern const GOptionEntry apply_entries[];

enum exit_status apply_earlier_spec(const struct options *options, struct spec *spec, uint64_t revision,
				    GError **error);
