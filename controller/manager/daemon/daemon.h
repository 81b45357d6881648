/*
 * The subnet manager. Its logic advances in steps, by the transport's clock, so that it can run on one thread against
 * the simulator; daemon_start() gives it threads of its own. Unless noted, any thread may call any of these, and those
 * that act queue a command for the loop and wait for it.
 */
#pragma once

#include "controller/manager/daemon/config.h"
#include "controller/manager/daemon/journal.h"
#include "controller/manager/daemon/view.h"

struct daemon;

/* Takes the state directory's lock and opens the device, but sends no SMP. The strings of `config` are borrowed. */
struct daemon *daemon_new(const struct daemon_config *config, GError **error);
/* Stops it, and leaves the fabric forwarding. */
void daemon_free(struct daemon *daemon);
typedef struct daemon daemon_t;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(daemon_t, daemon_free)

/* Runs it on threads of its own. The transport must be on the real clock. */
void daemon_start(struct daemon *daemon);
/* Or on the caller's, while that much time passes on the transport's clock, or until the device is gone. */
void daemon_run_for(struct daemon *daemon, unsigned milliseconds);
/* Ends the threads, cutting an apply short, and stores what the next start needs. */
void daemon_stop(struct daemon *daemon);

/* Never waits for the fabric. */
struct daemon_view *daemon_view(struct daemon *daemon);
/* 0 until the first step is done. From then on it keeps changing, unless the loop is stuck. */
unsigned daemon_pulse(struct daemon *daemon);
/* Whether the loop is at work, so that what can wait should. */
bool daemon_is_busy(struct daemon *daemon);
/*
 * A transport for one other thread, which receives the responses of the performance class, and nothing else. While
 * the device is gone it is broken, and afterwards it works again. The daemon owns it.
 */
struct transport *daemon_performance_transport(struct daemon *daemon);

struct journal *daemon_journal(struct daemon *daemon);
/* Replaces the findings that views show from that thread. Copies them, and never waits for the fabric. */
void daemon_report(struct daemon *daemon, enum reporter reporter, const struct findings *findings);

/* The same for what has come of following its branch. */
void daemon_report_branch(struct daemon *daemon, const struct branch_status *status);

/* These three return what client_apply() does. On an error the spec in force stays. */
json_t *daemon_reload(struct daemon *daemon, const struct change_options *options, GError **error);
/* Refuses unless the spec in force has that revision and digest, and the Sets are those that were approved. */
json_t *daemon_apply(struct daemon *daemon, struct spec *spec, const struct change_options *options, uint64_t revision,
		     const char *digest, GError **error);
/*
 * Refuses unless the commit's base is the last that was taken. A standby that gets its master's log takes none.
 * `is_refused` is set if the commit itself is at fault, and not the moment.
 */
json_t *daemon_take_commit(struct daemon *daemon, const struct commit *commit, const struct change_options *options,
			   bool by_operator, bool *is_refused, GError **error);
/* Returns at once; the outcome goes to the log. */
void daemon_reload_soon(struct daemon *daemon);
bool daemon_pause(struct daemon *daemon, GError **error);
/* Also confirms the spec where partitions are held, if the step to it passes the gate. */
bool daemon_resume(struct daemon *daemon, const struct change_options *options, GError **error);
/* Keeps the change that would otherwise be reverted. */
bool daemon_confirm(struct daemon *daemon, const char *author, GError **error);
/* Takes hosts out of every tenant; with a NULL reason, releases them. The result is an apply's, with "hosts". */
json_t *daemon_quarantine(struct daemon *daemon, const char *const *selectors, const char *reason, const char *author,
			  GError **error);

struct job_order {
	const char *name, *author;
	const char *const *selectors; /* of its hosts, in rank order; NULL ends it */
	bool moves_others;
};

/* The result is an apply's, with "job" and "changed"; for a start also "ports", "servers" and "ring_bandwidth". */
json_t *daemon_job(struct daemon *daemon, const struct job_order *order, GError **error);
/* The reply that client_snapshot() reads. A NULL spec is the one in force. */
json_t *daemon_snapshot(struct daemon *daemon, struct spec *spec, GError **error);

/*
 * Takes a link or a switch out of service, stores that, and reroutes. Refuses if a host would be cut off, if no sound
 * routes remain, or if the spec's cap for the hold's cause is reached. Fills in `since`.
 */
bool daemon_add_hold(struct daemon *daemon, const struct hold *hold, const char *author, GError **error);
/* By either end of the link, whatever the cause. */
bool daemon_remove_hold(struct daemon *daemon, struct port_place place, const char *author, GError **error);
/* The same for a link whose counters have stayed clean, unless an operator has taken its hold over. */
bool daemon_end_health_hold(struct daemon *daemon, struct port_place place, GError **error);
