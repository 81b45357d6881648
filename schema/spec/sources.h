/* Gathers a spec's files, from disk or from a bundle, into one tree. */
#pragma once

#include <jansson.h>

#include "schema/spec/spec.h"
#include "schema/spec/tree.h"

/* Each fills spec->sources, and returns NULL if a file could not be read or parsed. */
const struct tree *sources_from_file(struct spec *spec, struct tree_reader *reader, const char *root, const char *path);
const struct tree *sources_from_text(struct spec *spec, struct tree_reader *reader, const char *name, const char *text);
const struct tree *sources_from_bundle(struct spec *spec, struct tree_reader *reader, const json_t *bundle);
