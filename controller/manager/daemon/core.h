/* The daemon's insides, shared by its parts. Whoever calls these holds the daemon's turn. */
#pragma once

#include <stdatomic.h>

#include "controller/fabric/discover/discover.h"
#include "controller/manager/daemon/daemon.h"
#include "controller/manager/daemon/dispatcher.h"
#include "controller/manager/daemon/journal.h"
#include "controller/manager/daemon/lease.h"
#include "controller/manager/daemon/m_key.h"
#include "controller/manager/daemon/responder.h"
#include "controller/manager/daemon/trust.h"
#include "controller/reconcile/execute/apply.h"
#include "controller/reconcile/plan/plan.h"
#include "schema/fabric/place.h"

#define NEVER UINT64_MAX

/* A spec, with its keys and where it came from. */
struct regime {
	struct spec *spec;
	struct keyring keyring;
	bool proven;       /* it has passed the gate */
	bool fits_fabric;  /* this process has seen that it is not for another */
	bool applied;      /* by `fabctl apply` */
	char followed[65]; /* the digest of the daemon's file when this came into force */
};

/* Standing faults of the daemon's own. Each is a finding for as long as it lasts. */
enum alarm {
	ALARM_DEVICE,
	ALARM_FILE,
	ALARM_REFUSED,
	ALARM_PLAN,
	ALARM_KEYS,
	ALARM_GENERATED_KEY,
	ALARM_MEMORY,
	ALARM_STORE,
	ALARM_REGISTRY,
	ALARM_COUNT,
};

/* Which other managers to ask for their SMInfo. */
enum peer_choice { PEERS_NEW, PEERS_ANSWERING, PEERS_ALL };

/* A link between switches that has dropped lately. */
struct flap {
	struct port_place place;
	VEC(uint64_t) drops; /* when, within the window */
	uint64_t hold_ms;    /* of its latest hold, or 0 */
	uint64_t release_at; /* 0 unless it is held */
	uint64_t forget_at;
};

/* A node or a link that discovery is told to leave out. */
struct outcast {
	struct port_place place;
	bool is_working_switch;
	char *name, *reason;
	char spec_digest[65]; /* of the spec that it failed under */
	uint64_t retrial_at;
};

/* The master that a standby has followed without a break, and whose spec it has therefore compared with its own. */
struct predecessor {
	unsigned lid; /* 0 if there is none */
	bool is_fabctl, disputed_names;
};

struct daemon {
	struct daemon_config config;
	int lock;
	struct dispatcher *dispatcher;
	struct transport *transport;
	struct smp_pipeline *smp;
	struct responder *responder;
	struct journal *journal;
	struct sa *sa;
	struct trust *trust;
	struct own_key *own_key;
	struct leases *leases;

	GThread *thread;
	GMutex turn_lock; /* turns are taken in order, so a busy loop cannot starve a request */
	GCond turn_passed;
	unsigned next_turn, current_turn;
	atomic_bool stopping;
	atomic_uint steps;

	struct regime regime;
	struct regime fallback; /* the one before, until the new one has passed the gate; its spec may be NULL */
	bool reload_due;
	bool paused;
	bool partitions_held; /* on a standby: they will be, if it takes over */
	bool store_was_damaged;
	bool lost_its_spec; /* nothing shows what was last in force here, until a master has taken note */
	bool state_outdated, began_outdated; /* by state_is_outdated(): now, and until a master has taken note */
	enum daemon_role role;
	VEC(struct peer) peers;
	enum sm_control control; /* accepted by the responder, and still to be obeyed; or 0 */
	uint64_t controller;
	uint64_t master_guid, master_heard; /* whom a standby waits on */
	unsigned polls;
	struct predecessor predecessor;
	bool disputes_names;        /* by the last plan */
	struct path_sls *given_sls; /* by another master's SA, until a pass has taken them over; or NULL */
	uint64_t ask_sls_at;
	uint64_t rival_deadline; /* how long we wait for a lesser master to hand over; 0 if none */

	struct fabric *fabric;
	struct memory *memory;
	struct target *target;                /* for `fabric` as it was at the last pass, or NULL */
	bool stale;                           /* parts of the fabric are marked to be read again */
	bool changed;                         /* what has been read differs from what the last pass left */
	bool isl_lost;                        /* among those differences, so traffic waits for new routes */
	bool poll_all;                        /* the next poll asks silent managers too */
	const char *stale_cause, *noticed_by; /* "trap", "sweep", ... */
	uint32_t rescan_first, rescan_end;    /* the nodes whose tables are among those parts */
	double rescan_cursor;                 /* in ports */
	VEC(uint64_t) acknowledged; /* switches whose PortStateChange was cleared after their ports were read */
	char *cause;                /* why a pass is due, or NULL if none is */
	uint64_t work_began;
	unsigned failures; /* in a row */
	uint32_t today;
	VEC(struct flap) flaps;
	VEC(struct outcast) outcasts;
	struct idmap outcast_places;
	struct fabric *last_fit; /* the fabric before a node ceased to fit the spec, until one fits again; or NULL */
	GHashTable *refusals;    /* NULL while there are none */
	VEC(struct stuck_switch) stuck; /* those of them that routes go round */
	unsigned rechecks;              /* of acknowledged switches, since the last trap or sweep */

	bool sa_published, multicast_due;
	bool keys_withheld;  /* from the last plan, so the ports may hold others than the target has */
	bool has_stood_by;   /* so what an earlier run saved of the SA's records is out of date */
	bool reregister;     /* every host must register again */
	bool groups_changed; /* so they must, in the next pass */
	atomic_uint registry_changes;
	atomic_bool registry_current; /* the file of the SA's records is */
	uint64_t registry_generation;
	VEC(struct alias_block) aliases; /* still to be written */

	uint64_t retry_at, poll_at, sweep_at, rescan_at, multicast_at, publish_at, registry_at;

	char *alarms[ALARM_COUNT];
	struct findings findings;       /* of the last pass */
	struct findings state_findings; /* about the state directory as it was found */
	struct daemon_counters counters;
	bool view_due;
	struct picture *picture;
	GMutex view_lock;
	struct findings health; /* this and the rest are under view_lock */
	bool health_changed;
	struct published *published;
	struct daemon_counters published_counters;
};

static inline const struct spec_manager *daemon_settings(const struct daemon *daemon)
{
	return &daemon->regime.spec->subnet.manager;
}

static inline uint64_t daemon_now(const struct daemon *daemon)
{
	return daemon->transport->ops->now(daemon->transport);
}

/* daemon.c */
void daemon_take_turn(struct daemon *daemon);
void daemon_end_turn(struct daemon *daemon);
/* Acts on the responder's inbox. */
void daemon_read_inbox(struct daemon *daemon);
void daemon_add_smps(struct smp_counters *total, const struct smp_pipeline *smp);
void daemon_renew_pipeline(struct daemon *daemon);
/* Asks for a pass of the pipeline. The first cause stands. */
void daemon_want_pass(struct daemon *daemon, const char *format, ...) G_GNUC_PRINTF(2, 3);
/* A NULL message clears it. */
void daemon_alarm(struct daemon *daemon, enum alarm alarm, const char *message);
/* The local port failed: starts over, once it is back. */
void daemon_lose_fabric(struct daemon *daemon, const GError *cause);
bool daemon_require_master(const struct daemon *daemon, GError **error);
/* Names for the fabric as it is now, with the holds of `memory`. */
struct scope daemon_scope(const struct daemon *daemon, struct arena *arena, const struct memory *memory);

/* election.c */
void election_enter(struct daemon *daemon, enum daemon_role role, const char *why);
/* Tells the responder what has changed about us. */
void election_describe_self(struct daemon *daemon);
struct self election_self(const struct daemon *daemon);
enum sm_state election_state(enum daemon_role role);
unsigned election_priority(const struct daemon *daemon);
bool election_run(struct daemon *daemon, GError **error);
void election_obey(struct daemon *daemon);
/* A standby's poll of its master. */
bool election_poll_master(struct daemon *daemon, GError **error);
/* A master's look at the other managers. It may step down. */
bool election_check_rivals(struct daemon *daemon, enum peer_choice choice, GError **error);

/* peers.c */
/* Brings the list in line with the ports that have IsSM, and asks the chosen ones for their SMInfo. */
bool peers_survey(struct daemon *daemon, enum peer_choice choice, GError **error);
bool peers_ask(struct daemon *daemon, struct peer *peer, GError **error);
/* True if the peer accepted it. */
bool peers_control(struct daemon *daemon, uint64_t port_guid, enum sm_control control, enum sm_state own_state);
/* Asks the master for its path SLs, if the spec needs them and they have not been asked for lately. */
void peers_ask_path_sls(struct daemon *daemon);
/* Sends trap 144, which makes a master look at us again. */
void peers_announce(struct daemon *daemon);
struct peer *peers_find(const struct daemon *daemon, uint64_t port_guid);
bool peer_runs_other_spec(const struct daemon *daemon, const struct peer *peer);
/* Whether it is a fabctl that enforces the very spec that we have. */
bool peer_enforces_our_spec(const struct daemon *daemon, const struct peer *peer);
void peers_report(const struct daemon *daemon, struct findings *findings);

/* watch.c */
void watch_forget_everything(struct daemon *daemon);
/* Marks all of the fabric to be read again, and compared. */
void watch_doubt_everything(struct daemon *daemon, const char *cause);
void watch_trap(struct daemon *daemon, const struct trap *trap, bool muted);
/* Reads what is unknown, with the tables named. */
bool watch_discover(struct daemon *daemon, unsigned tables, GError **error);
unsigned watch_tables(const struct daemon *daemon);
/* Marks what the timers say is due to be read again. */
bool watch_timers(struct daemon *daemon, GError **error);
/* Marks the next few nodes, so that all are read once in each interval. True if that completes a round. */
bool watch_rescan(struct daemon *daemon);
bool watch_sweep(struct daemon *daemon, GError **error);
/* Reads what is marked, and sets `changed` if the fabric is not as the last pass left it. */
bool watch_refresh(struct daemon *daemon, GError **error);
/* Logs the links that have come and gone since the last pass, and counts the drops. */
void watch_note_links(struct daemon *daemon);
/* Clears PortStateChange wherever it is set. */
bool watch_acknowledge(struct daemon *daemon, GError **error);
/* Marks those switches' ports, since a change between the reading and the clearing would go unseen. */
void watch_recheck(struct daemon *daemon);

/* compare.c. LFTs and other large tables are compared only for the nodes from `first` up to `end`. */
bool fabric_differs(const struct fabric *before, const struct fabric *after, uint32_t first, uint32_t end);
/* A cable that has come, gone or been retrained. A lost one's `port` is in `before`; any other's in `after`. */
struct link_change {
	enum { LINK_LOST, LINK_FOUND, LINK_RETRAINED } kind;
	uint32_t port;
};
struct link_changes {
	VEC(struct link_change) list;
};
void fabric_compare_links(const struct fabric *before, const struct fabric *after, struct link_changes *changes);

/* reconcile.c */
struct pass {
	struct change_options options;
	bool confirms;  /* an operator says that this spec is the newest, so partitions need not be held */
	json_t *result; /* an object to fill, or NULL */
};
/* One pass of the pipeline, as master. Fails, with no Set sent, if no plan can be made or an unproven spec is refused.
 */
bool reconcile(struct daemon *daemon, const struct pass *pass, GError **error);
/* The same for an observer, which only reports. */
void reconcile_observe(struct daemon *daemon);
void reconcile_multicast(struct daemon *daemon);
struct plan_inputs reconcile_inputs(const struct daemon *daemon);
bool reconcile_save_memory(struct daemon *daemon, GError **error);

/* regime.c */
bool regime_start(struct daemon *daemon, GError **error);
void regime_clear(struct regime *regime);
bool regime_load_keys(const struct daemon *daemon, struct regime *regime, GError **error);
/* Whether a spec that is yet to be proved is the last good one again. */
bool regime_is_known_good(const struct daemon *daemon);
/* The new spec is good. Fails if it cannot be stored, unless there is no other to keep. */
bool regime_prove(struct daemon *daemon, GError **error);
/* It is not: back to the last good one. */
void regime_refuse(struct daemon *daemon, const GError *cause);
bool regime_store(struct daemon *daemon, GError **error);
/* Stored, since the manager whose spec may be newer may be gone after a restart. */
void regime_hold_partitions(struct daemon *daemon, bool held);
json_t *regime_reload(struct daemon *daemon, const struct change_options *options, bool by_operator, GError **error);
/* Whether P_Keys are left as they are, since the spec may be out of date or was refused. */
bool regime_holds_partitions(const struct daemon *daemon);
void regime_report(const struct daemon *daemon, struct findings *findings);

/* admission.c */

/* The plan that may be sent. A spec that is yet to be proved comes into force by it, or is the error. */
struct plan *admission_plan(struct daemon *daemon, const struct pass *pass, struct plan_inputs inputs, GError **error);

/* succession.c */

/* Remembers a fabctl that could run this subnet. */
void succession_note_manager(struct daemon *daemon, const struct peer *peer);
/* For a standby, whenever its master has answered. */
void succession_follow(struct daemon *daemon, const struct peer *master);
/* For a manager that is not to be master yet, and has read the hosts' descriptions. */
void succession_learn_names(struct daemon *daemon);
/* For a master, before it plans: holds the partitions if another has written since it last looked. */
void succession_review(struct daemon *daemon);
/* Whether every manager that it remembers is there, and has the same spec. */
bool succession_is_agreed(const struct daemon *daemon);
/* Ends the hold on an operator's word, and forgets the managers that are gone. */
void succession_confirm(struct daemon *daemon);

/* holds.c */
/* Whether the hold is within its cap, and leaves every host connected and the routes sound. */
bool holds_permit(struct daemon *daemon, const struct hold *hold, GError **error);
void holds_add(struct daemon *daemon, const struct hold *hold);
void holds_remove(struct daemon *daemon, struct hold *hold, const char *why);
/* By either end of the link; or NULL. */
struct hold *holds_find(const struct daemon *daemon, struct port_place place);
/* Releases the holds on links that have become some host's only way. */
void holds_review(struct daemon *daemon);

/* flaps.c */
void flaps_note_drop(struct daemon *daemon, struct port_place place);
/* Holds the links that have dropped too often and are up again. */
void flaps_hold(struct daemon *daemon);
void flaps_expire(struct daemon *daemon);
void flaps_report(const struct daemon *daemon, struct findings *findings);
void flaps_clear(struct daemon *daemon);

/* outcasts.c */
/* Port 0 stands for its whole node. False if too much depends on that. */
bool outcasts_add(struct daemon *daemon, uint32_t port, const char *reason);
/* After a plan has failed. True if that was one node's doing, and the next pass goes without it. */
bool outcasts_note_misfit(struct daemon *daemon, const GError *cause);
/* Lets the next sweep find those that deserve another try. */
void outcasts_review(struct daemon *daemon);
void outcasts_report(const struct daemon *daemon, struct findings *findings);
void outcasts_clear(struct daemon *daemon);

/* refusals.c */
/* These two are for `struct apply_options`, with the daemon as the context. */
enum handling refusals_handling(void *context, const struct plan *plan, const struct set *set);
void refusals_note_failure(void *context, const struct plan *plan, const struct set *set, const char *what_happened);
/* After each pass, with its result's `settled`. */
void refusals_review(struct daemon *daemon, bool settled);
/* After a plan has failed. True if that was a stuck switch's doing, and the next pass isolates it. */
bool refusals_note_misfit(struct daemon *daemon, const GError *cause);
/* Lets the next pass try again those that deserve it. */
bool refusals_retry(struct daemon *daemon, GError **error);
/* Whether routes go round that switch. Any Set to it may cost a timeout. */
bool refusals_is_stuck(const struct daemon *daemon, uint64_t node_guid);
void refusals_report(const struct daemon *daemon, struct findings *findings);
void refusals_clear(struct daemon *daemon);

/* registry.c: what hosts have told the SA, across restarts. */
/* On becoming master. Decides whether hosts must register again. */
void registry_restore(struct daemon *daemon);
/* Any thread: the records are about to change. */
void registry_invalidate(struct daemon *daemon);
void registry_save(struct daemon *daemon);
/* Refuses records that a later release saved. */
bool registry_may_replace(const struct daemon *daemon, GError **error);
void registry_withdraw(struct daemon *daemon);
void registry_write_aliases(struct daemon *daemon);

/* publish.c */
/* Keeps a copy of the fabric and the target, for views and for comparing. */
void publish_picture(struct daemon *daemon);
/* That copy, or NULL. */
const struct fabric *published_fabric(const struct daemon *daemon);
/* "leaf03:41" as the last pass knew it, else by description or GUID. Release with g_free(). */
char *published_name(const struct daemon *daemon, struct port_place place);
void publish_to_sa(struct daemon *daemon, struct target *target);
/* Both of those, from one copy. There must be a target. */
void publish_to_all(struct daemon *daemon);
/* Updates what daemon_view() returns. */
void publish_view(struct daemon *daemon);
void publish_drop_picture(struct daemon *daemon);
void publish_clear(struct daemon *daemon);
