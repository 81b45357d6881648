/* Reading fabric.yaml. Each loader adds every problem to `diags`, and returns NULL if any of them is an error. */
#pragma once

#include <jansson.h>

#include "schema/spec/spec.h"

struct spec *spec_load_file(const char *path, struct diags *diags);
/* From a checkout, whose real path is `root`. Paths start there, and no file outside it is read. */
struct spec *spec_load_within(const char *root, const char *path, struct diags *diags);
/* One document with no includes. */
struct spec *spec_load_text(const char *name, const char *text, struct diags *diags);
/* What `version: 1` alone means. */
struct spec *spec_default(void);

/* A spec's files as one value, for saved plans, the state directory and the control socket. */
json_t *spec_to_bundle(const struct spec *spec);
/* Reads no file, and gives the same spec, paths and digest. */
struct spec *spec_load_bundle(const json_t *bundle, struct diags *diags);

/*
 * A selector for an expression from ranges_fold() or ranges_escape(), so that a node called "all" or "host:1" is still
 * read as a name. Release with g_free().
 */
char *selector_from_names(const char *expression);
