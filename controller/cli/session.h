/* What a one-shot command works with: the spec, the keys, the memory, and the fabric that the options name. */
#pragma once

#include "controller/cli/cli.h"
#include "controller/fabric/discover/discover.h"
#include "controller/fabric/discover/survey.h"
#include "controller/fabric/mad/pcap.h"
#include "controller/fabric/sim/sim.h"
#include "controller/manager/control/client.h"
#include "controller/reconcile/driver/driver.h"
#include "controller/reconcile/state/store.h"

/* For `plan`, the word of --without that stands for each cable and switch in turn. */
#define WITHOUT_ANY "any"

/* A zeroed one is closed. */
struct session {
	bool prefer_daemon; /* set before opening: see the fabric as a running daemon does. A writer always would */
	unsigned topics;    /* set before discovering: what to survey as well, enum vendor_topic */
	const struct options *options;
	struct spec *spec;
	struct keyring keyring;
	char *state_dir; /* NULL under --sim unless one was named: a simulation must not touch a real fabric's memory */
	struct memory *memory;
	struct findings findings; /* about the state directory */
	struct sim *sim;          /* or NULL */
	bool cabling_only;        /* simulated from a dump or a declaration, so its settings and tables are made up */
	struct pcap_file *pcap;   /* or NULL */
	struct transport *transport;
	struct smp_pipeline *smp;
	struct fabric *fabric;
	struct path_sls *given_sls;    /* by the master's SA, where the spec needs them; or NULL */
	struct client *client;         /* a running daemon, which then stands in for the transport; or NULL */
	struct daemon_snapshot daemon; /* what it last said; its fabric and memory have moved to the members above */
	bool keeps_state;              /* it may write to state_dir */
	struct revision_log *log;      /* these three from session_read_log() */
	struct revision head;
	struct stored_spec stored;
	uint64_t confirm_within_ms, rollback_to; /* of its apply, as in struct change_options */
	bool locked;
	int lock;
};

/* Loads -f, or fabric.yaml, and prints its diagnostics. If `optional`, no -f gives the default spec. */
struct spec *session_load_spec(const struct options *options, bool optional, GError **error);

/* Takes a new reference to the spec. Opens the fabric, and sends nothing. A writer takes the lock. */
bool session_open(struct session *session, const struct options *options, struct spec *spec, bool writer,
		  GError **error);
/* For a plan: reads what is in force, and gives the memory its drains and its quarantine. */
bool session_read_log(struct session *session, GError **error);
/* Fills or updates session->fabric, with the tables named: enum discover_tables. */
bool session_discover(struct session *session, unsigned tables, GError **error);
/* The same, having first forgotten the whole fabric. */
bool session_rediscover(struct session *session, unsigned tables, GError **error);
/* The port that a word of --without means. */
bool session_find_without(const struct scope *scope, const char *name, uint32_t *port, GError **error);
/* Goes on with a simulation of what has been discovered, less these nodes and ports. Rediscover afterwards. */
bool session_suppose(struct session *session, char **without, GError **error);
/* Reads what a snapshot holds. */
bool session_discover_for_snapshot(struct session *session, GError **error);
/* Asks about these topics, at the ports in a bitset or at all for NULL. Through a daemon it asks nothing. */
bool session_survey(struct session *session, unsigned topics, const uint64_t *ports, GError **error);
/* Reads the cables that the findings about the cabling will name. */
bool session_survey_cables(struct session *session, GError **error);
/* session_discover() for an audit, and then that. */
bool session_discover_for_audit(struct session *session, GError **error);
/* For a command whose result would otherwise pass for the whole fabric. */
void session_warn_of_faults(const struct session *session);
/* Names for what the session has discovered. */
struct scope session_scope(const struct session *session, struct arena *arena);
/* The inputs for a plan of what has been discovered, for a person to read. */
struct plan_inputs session_plan_inputs(const struct session *session);

/* Adds every reason to refuse the plan: the gate's, and with no daemon, what is unfit for a one-shot apply. */
void session_list_refusals(const struct session *session, const struct request *request, const struct plan *plan,
			   struct findings *reasons);
/*
 * Executes the plan, and stores the memory before and after. With a daemon running, has that do it, and send nothing
 * but this plan. The caller clears result->findings either way.
 */
bool session_apply(struct session *session, const struct request *request, const struct plan *plan,
		   struct apply_options options, struct apply_result *result, GError **error);
/* Writes --sim-save, if it was given. */
bool session_save_sim(struct session *session, GError **error);
void session_close(struct session *session);

typedef struct session session_t;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(session_t, session_close)
