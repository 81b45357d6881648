/* An observed fabric in a file: versioned, compressed, and free of keys. */
#pragma once

#include "schema/fabric/fabric.h"
#include "schema/state/memory.h"

/* A zeroed one is empty. */
struct snapshot {
	struct fabric *fabric; /* with its `known` bits, faults and managers */
	struct memory *memory; /* so that a plan made offline equals one made on the fabric; or NULL */
	int64_t taken;         /* Unix time; 0 for a dump */
};

GBytes *snapshot_encode(const struct fabric *fabric, const struct memory *memory, int64_t taken);
bool snapshot_decode(const char *name, GBytes *bytes, struct snapshot *snapshot, GError **error);
/* Reads a snapshot or a dump, whichever the file holds. */
bool snapshot_load(const char *path, struct snapshot *snapshot, GError **error);
void snapshot_clear(struct snapshot *snapshot);

typedef struct snapshot snapshot_t;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(snapshot_t, snapshot_clear)
