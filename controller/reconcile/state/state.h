/* The state directory: the memory, the lock and the control socket of one subnet. */
#pragma once

#include "schema/fabric/finding.h"
#include "schema/state/memory.h"

/* `given`, else $FABCTL_STATE_DIR, else NULL. A simulation uses no other. */
const char *state_named_directory(const char *given);
/* That one, else /var/lib/fabctl for root and under $XDG_STATE_HOME for others. */
char *state_directory(const char *given);

/* Makes the directory, for its owner only, and takes the writer's lock. Returns a descriptor to close, or -1. */
int state_lock(const char *directory, const char *purpose, GError **error);

/* Fails if it exists and is closed to this user, so that it does not pass for an empty one. */
bool state_may_read(const char *directory, GError **error);

/* Whether it is, or would be, on a file system that is mounted read-only. */
bool state_is_read_only(const char *directory);
/* For a daemon there. `lock` is -1 if there is no lock to take, and so none that another could hold. */
bool state_lock_read_only(const char *directory, int *lock, GError **error);

/*
 * Whether a run, simulated or not, may write to the directory; if so, marks it as that kind. A simulation may not
 * write where a real fabric's memory is, or the next daemon would start from a spec that was only tried out. For
 * the same reason, a real run discards what a simulation has left.
 */
bool state_claim(const char *directory, bool simulated);
bool state_is_simulated(const char *directory);
bool state_has_memory(const char *directory);

/* Whether a daemon went on managing the fabric after it had failed to store its memory or its spec. */
bool state_is_outdated(const char *directory);
/* The mark is an empty file, which a full disk still takes. */
void state_mark_outdated(const char *directory, bool outdated);

/*
 * A missing file gives an empty memory; so does a damaged one, with a finding. One that a later release wrote is an
 * error. Creates nothing.
 */
struct memory *state_load_memory(const char *directory, struct findings *findings, GError **error);
bool state_save_memory(const char *directory, const struct memory *memory, GError **error);
