/* The files of a bug report, which are gathered in a directory of their own and then packed. */
#pragma once

#include "schema/spec/spec.h"

struct bundle;

struct bundle *bundle_new(GError **error);
/* Removes the directory. */
void bundle_free(struct bundle *bundle);
typedef struct bundle bundle_t;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(bundle_t, bundle_free)

/* Where to write a member, by its name within the bundle. The bundle owns the result. */
const char *bundle_path(struct bundle *bundle, const char *name);
/* These leave their failure for bundle_pack() to report. */
void bundle_add(struct bundle *bundle, const char *name, const void *data, size_t size);
/* The spec's files, under their absolute paths, so that includes still work. The key file is not one of them. */
void bundle_add_spec(struct bundle *bundle, const struct spec *spec);
/* The versions of fabctl and the kernel, and the adapters with their firmware. */
void bundle_add_machine(struct bundle *bundle);

/* Writes a gzipped tar archive. */
bool bundle_pack(struct bundle *bundle, const char *path, GError **error);
