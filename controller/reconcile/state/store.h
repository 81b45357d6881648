/* The spec in force, kept in the state directory so that a restart neither undoes an apply nor needs a good file. */
#pragma once

#include "schema/base/error.h"
#include "schema/fabric/finding.h"
#include "schema/spec/spec.h"

struct stored_spec {
	struct spec *spec; /* a reference, or NULL if none is stored */
	bool applied;      /* it came from `fabctl apply`, and not from the daemon's file */
	char followed[65]; /* the digest of the daemon's file when this came into force, or "" */
	bool unproven;     /* no plan has been made from it, and there was no earlier one */
	bool paused;
	bool partitions_held; /* changes of membership wait for an operator's word */
};

/* A missing file gives none. So does a damaged one, with a finding. One that a later release wrote is an error. */
bool store_load(const char *state_dir, struct stored_spec *stored, struct findings *findings, GError **error);
bool store_save(const char *state_dir, const struct stored_spec *stored, GError **error);

/* For an apply with no daemon, under the lock and before any Set: the next `fabctl run` starts from this spec. */
bool store_note_apply(const char *state_dir, struct spec *spec, GError **error);
