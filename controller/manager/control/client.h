/* Talking to a running daemon, which is then the fabric's one writer. */
#pragma once

#include <jansson.h>

#include "policies/gate/gate.h"
#include "policies/stuck.h"
#include "schema/fabric/snapshot.h"

struct client;

/* NULL with no error if no daemon listens in that directory. A client may make any number of calls. */
struct client *client_connect(const char *state_dir, GError **error);
void client_free(struct client *client);
typedef struct client client_t;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(client_t, client_free)

/* Takes over `arguments`, an object or NULL. Waits for the result, however long the fabric takes. */
json_t *client_call(struct client *client, const char *command, json_t *arguments, GError **error);

/* The port GUID of the directory's daemon. 0 if there is none, it only observes, or it does not answer promptly. */
uint64_t client_find_manager(const char *state_dir);

/* The spec that a daemon enforces. */
struct spec_version {
	uint64_t revision;
	char digest[65];
};

/* Start from a zeroed one. Release `snapshot` and `stuck`. */
struct daemon_snapshot {
	struct snapshot snapshot; /* the fabric and the memory */
	struct spec_version version;
	bool master;       /* if not, a plan is one made beside another manager */
	char refusal[512]; /* why it would refuse any apply of the spec; or empty */
	/*
	 * No key leaves the daemon. Plan with KEYRING_DEFAULT, which leaves M_Keys alone, and show this as one more
	 * change: the number of ports whose M_Key, protection or lease the spec and its key file would alter.
	 */
	size_t m_key_changes;
	VEC(struct stuck_switch) stuck; /* that its plans go round */
};

/* The fabric as the daemon sees it after a sweep, with every table that the spec in `bundle` needs. NULL: its own. */
bool client_snapshot(struct client *client, json_t *bundle, struct daemon_snapshot *result, GError **error);

struct client_apply_options {
	bool rebalance, allow_disruption;
	struct spec_version
		seen; /* from the snapshot that the user approved; if another is in force, nothing changes */
	struct accepted_names names;
	const char *approved; /* the plan_digest() of the plan; if the daemon's has another, nothing changes */
	uint64_t confirm_within_ms, rollback_to; /* as in struct change_options */
};

/*
 * Makes the daemon adopt the spec, store it and reconcile. The result is {"sets", "failed", "complete", "revision",
 * "digest", "confirm_by", "changes": [...], "findings": [...], "standbys": [...]}. The lists are as in a plan's JSON;
 * the last has a finding for each standby that may lack the revision. On an error the spec that was in
 * force stays. If "complete" is false the new one is in force, and the daemon keeps trying; if that
 * is because ports wait for P_Keys, "withheld" says so.
 */
json_t *client_apply(struct client *client, json_t *bundle, const struct client_apply_options *options, GError **error);
