/* Specs for tests. */
#pragma once

#include "schema/spec/spec.h"

/* Replaces *spec, which may be NULL, with the spec of "version: 1" and this text. An error in it is fatal. */
void spec_replace(struct spec **spec, const char *yaml);
