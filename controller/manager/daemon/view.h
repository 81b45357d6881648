/* The daemon at one moment. A view never changes, so any thread may read it for as long as it holds a reference. */
#pragma once

#include <jansson.h>

#include "controller/fabric/mad/pipeline.h"
#include "controller/manager/agent/responder.h"
#include "controller/manager/sa/sa.h"
#include "policies/managers.h"
#include "schema/state/revision.h"

enum daemon_role { DAEMON_DISCOVERING, DAEMON_STANDBY, DAEMON_MASTER, DAEMON_NOT_ACTIVE, DAEMON_OBSERVER };

enum sync_state {
	SYNC_UNKNOWN,    /* it is not watching the fabric */
	SYNC_CONVERGING, /* a change is on its way */
	SYNC_IN_SYNC,
	SYNC_DRIFTED, /* it has done what it may, and findings of severity error remain */
	SYNC_FAILING, /* the last attempt failed, and it will try again */
};

/* The threads that have findings of their own. */
enum reporter { REPORTER_MONITOR, REPORTER_ARCHIVER, REPORTER_COUNT };

struct daemon_counters {
	uint64_t reconciles, failed_reconciles, multicast_updates, sweeps, traps, rejected_calls;
	double last_reconcile_seconds, reconcile_seconds; /* from the first read to the last Set: latest, and sum */
	int64_t started, last_reconcile;                  /* Unix time, or 0 */
	struct smp_counters smp;
	struct sa_counters sa;
};

void smp_counters_add(struct smp_counters *total, const struct smp_pipeline *smp);

enum peer_log_state { LOG_UNKNOWN, LOG_SAME, LOG_BEHIND, LOG_DIVERGED, LOG_FAILED };

/* How another manager's log stood to this one's, when the two were last compared. */
struct peer_log {
	enum peer_log_state state;
	char ours[HASH_SIZE]; /* the head then */
	enum revision_outcome our_outcome;
	struct head_mark theirs;
	bool is_ahead; /* at the last comparison, its log was the one to stand */
	char diverged_head[HASH_SIZE];
	char quarantine_head[HASH_SIZE]; /* the last of those whose quarantines were taken on */
	char problem[768];               /* follows the peer's name */
	uint64_t retry_at;
};

/* Another subnet manager. */
struct peer {
	uint64_t port_guid;
	char name[96];
	bool answered; /* if not, the rest is unknown */
	enum sm_state state;
	uint32_t activity;
	uint8_t priority;
	bool shares_key;
	enum manager_permit permit;
	bool runs_subnet;   /* a fabctl master that only its P_Keys, or our memory of it, vouch for */
	uint32_t key_print; /* of its generated M_Key; 0 if it has none, or is not a fabctl */
	bool distrusts_us;  /* our master, if it has the spec that we have */
	char digest[65];    /* the start of its spec's, if it is a fabctl; else "" */
	bool withholds;     /* that fabctl is not enforcing all of its spec */
	bool disputes_names;
	struct head_mark head; /* these three as in struct self */
	unsigned doubt, managers;
	struct peer_log log;
	bool is_followed; /* the one that this daemon stands by for */
};

typedef VEC(struct peer) peer_list;

enum branch_problem {
	BRANCH_FINE,
	BRANCH_UNREACHABLE,
	BRANCH_REWRITTEN,
	BRANCH_UNSIGNED,
	BRANCH_INVALID,
	BRANCH_REFUSED,
	BRANCH_WAITING
};

/* What came of the last look at the branch that the daemon follows. */
struct branch_status {
	char tip[HASH_SIZE]; /* as last fetched, or "" */
	int64_t fetched;     /* Unix time, or 0 */
	enum branch_problem problem;
	char reason[1024];
};

/* What changes only when something happens. Two views with the same `state` differ only in counters and events. */
struct daemon_state {
	enum daemon_role role;
	enum sync_state sync;
	bool paused, partitions_held;
	char device[64];
	uint64_t port_guid; /* 0 until it has been read */
	unsigned priority;
	struct spec *spec;
	uint64_t revision; /* as in struct memory */
	struct revision head;
	struct commit_mark commit; /* the last that was taken */
	const char *override;      /* where the spec is from, unless that is the daemon's own file or branch */
	const char *branch;        /* the one that it follows, or NULL */
	struct branch_status branch_status;
	const char *file;      /* the one that it follows, or NULL */
	const char *key_file;  /* the one that overrides the spec's, or NULL */
	struct fabric *fabric; /* NULL before the first discovery. It holds M_Keys: never print them */
	struct target *target; /* made for `fabric`. NULL on a standby, and when no plan could be made */
	struct findings findings;
	struct findings standbys; /* of those, the ones about standbys that may lack a revision */
	VEC(struct hold) holds;
	quarantine_list quarantine;
	const struct delegated *delegated; /* or NULL */
	struct jobs *jobs;
	struct roster *roster;
	bool has_m_key, m_key_is_per_port, has_sm_key, has_sa_key; /* other than the defaults */
	peer_list peers;
};

struct daemon_view {
	const struct daemon_state *state;
	struct daemon_counters counters;
	json_t *events; /* as from journal_recent() */
};

struct daemon_view *daemon_view_ref(struct daemon_view *view);
void daemon_view_unref(struct daemon_view *view);
typedef struct daemon_view daemon_view_t;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(daemon_view_t, daemon_view_unref)

/* The number of the last revision; with no log yet, the memory's. */
uint64_t daemon_state_revision(const struct daemon_state *state);
/* Whether that revision holds the spec in force. A spec that came while the partitions are held is in none yet. */
bool daemon_state_spec_is_recorded(const struct daemon_state *state);
/* What `fabctl status --format json` prints. */
json_t *daemon_view_status(const struct daemon_view *view);

/* "leaf03:41", or by GUID for a node that is away. Release with g_free(). */
char *daemon_view_name(const struct daemon_view *view, struct port_place place);
/* The same in any fabric, and by its target's names. Both may be NULL. */
char *place_name(const struct fabric *fabric, const struct target *target, struct port_place place);

const char *daemon_role_name(enum daemon_role role);
const char *sync_state_name(enum sync_state sync);
const char *branch_problem_name(enum branch_problem problem);
const char *hold_cause_name(enum hold_cause cause);
