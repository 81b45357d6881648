/* A pass of the pipeline: the same discover, plan and apply as the commands', on what has changed. */
#include "controller/manager/daemon/core.h"
#include "controller/reconcile/execute/apply.h"
#include "controller/reconcile/state/keyfile.h"
#include "controller/reconcile/state/state.h"
#include "controller/report/drift.h"
#include "controller/report/json.h"
#include "schema/base/date.h"
#include "schema/base/text.h"

enum {
	FIRST_RETRY_MS = 50,
	LONGEST_RETRY_MS = 30000,
	SHORT_WAIT_MS = 250,
	REREGISTER_RETRIES = 2,
	JOIN_BATCH_MS = 10,     /* the least time between two updates of the multicast trees */
	JOIN_PUBLISH_MS = 2000, /* how late views may show those trees */
	CHANGES_KEPT_AS_EVENTS = 8,
};

struct plan_inputs reconcile_inputs(const struct daemon *daemon)
{
	return (struct plan_inputs){ .target = { .spec = daemon->regime.spec,
						 .fabric = daemon->fabric,
						 .memory = daemon->memory,
						 .keyring = &daemon->regime.keyring,
						 .given_sls = daemon->given_sls,
						 .today = date_today(),
						 .stuck = daemon->stuck.items,
						 .stuck_count = daemon->stuck.count,
						 .previous = daemon->target },
				     .reregistration = REREGISTER_NEW };
}

bool reconcile_save_memory(struct daemon *daemon, GError **error)
{
	g_autoptr(GError) cause = NULL;

	state_save_memory(daemon->config.state_dir, daemon->memory, &cause);
	daemon_alarm(daemon, ALARM_MEMORY, cause ? cause->message : NULL);
	if (daemon->state_outdated && !daemon->began_outdated && !cause && !daemon->alarms[ALARM_STORE])
		state_mark_outdated(daemon->config.state_dir, daemon->state_outdated = false);
	return !cause || error_set(error, "%s", cause->message);
}

static void retry_later(struct daemon *daemon)
{
	uint64_t delay = (uint64_t)FIRST_RETRY_MS << MIN(daemon->failures, 16);

	daemon->failures++;
	daemon->counters.failed_reconciles++;
	daemon->retry_at = daemon_now(daemon) + MIN(delay, LONGEST_RETRY_MS);
}

static void settle(struct daemon *daemon)
{
	g_clear_pointer(&daemon->cause, g_free);
	daemon->retry_at = 0;
	daemon->changed = daemon->isl_lost = false;
	daemon->today = date_today();
	daemon->view_due = true;
	findings_clear(&daemon->findings);
}

static void name_cause(struct daemon *daemon)
{
	if (daemon->changed)
		daemon_want_pass(daemon, "a difference found by %s",
				 daemon->noticed_by ? daemon->noticed_by : "a read");
	daemon_want_pass(daemon, "retry");
}

/* Brings the model up to date. If that fails, or another manager should be master, the role changes. */
static bool survey(struct daemon *daemon, GError **error)
{
	g_autoptr(GError) cause = NULL;
	bool fresh = daemon->changed && !daemon->stale && daemon->regime.proven && !daemon->failures;
	bool fine = fresh || watch_refresh(daemon, &cause);

	if (fine && daemon->changed)
		watch_note_links(daemon);
	name_cause(daemon);
	fine = fine && (!daemon->stale || watch_refresh(daemon, &cause)) &&
	       election_check_rivals(daemon, !daemon->regime.proven ? PEERS_ALL : PEERS_NEW, &cause);
	if (fine)
		return daemon_require_master(daemon, error);
	daemon_lose_fabric(daemon, cause);
	return error_set(error, "%s", cause->message);
}

/* What a pass has sent so far. */
struct sending {
	struct daemon *daemon;
	struct apply_result result;
	GError *failure;
};

static bool keep_going(void *context, enum stage stage G_GNUC_UNUSED, size_t done G_GNUC_UNUSED,
		       size_t total G_GNUC_UNUSED)
{
	return !((struct daemon *)context)->stopping;
}

/* Before the Sets, since the risk lasts only while they go out. */
static void log_disruptions(struct daemon *daemon, const struct plan *plan)
{
	const struct event event = { .level = LOG_LEVEL_WARNING, .kind = "disruption" };

	if (plan->sets.count && plan->target->routing->forced_moves)
		journal_add(daemon->journal, event, "%s", plan->target->routing->forced_moves);
	vec_each(change, &plan->changes) {
		if (change->kind != FINDING_ROUTING || !change->disruption)
			continue;
		journal_add(daemon->journal, event, "the routing changes although %s", change->disruption);
		return;
	}
}

static bool send_sets(void *context, const struct plan *plan)
{
	struct sending *sending = context;
	struct daemon *daemon = sending->daemon;
	const struct apply_options options = { keep_going, daemon, refusals_handling, refusals_note_failure };
	struct apply_result earlier = sending->result;

	if (sending->failure)
		return false;
	if (!earlier.sent)
		log_disruptions(daemon, plan);
	apply_plan(plan, daemon->fabric, daemon->memory, daemon->smp, &options, &sending->result, &sending->failure);
	sending->result.sent += earlier.sent;
	findings_append(&sending->result.findings, &earlier.findings);
	findings_clear(&earlier.findings);
	return !sending->failure;
}

/* For when the plan that had the head start fails or is replaced, so that no Set goes unrecorded. */
static void log_head_start(struct daemon *daemon, const struct apply_result *result)
{
	if (result->sent)
		journal_add(daemon->journal,
			    (struct event){ .level = LOG_LEVEL_INFO, .kind = "change", .cause = daemon->cause },
			    "%s Set%s sent to repair routes, ahead of the rest of the plan",
			    text_count(result->sent).text, text_plural(result->sent));
}

static struct plan *make_plan(struct daemon *daemon, const struct pass *pass, struct sending *sending, GError **error)
{
	g_autoptr(arena_t) arena = arena_new();
	g_autoptr(GError) unstored = NULL;
	struct keyring keyring = daemon->regime.keyring;
	struct plan_inputs inputs = reconcile_inputs(daemon);

	if (!keyfile_remember(daemon->config.state_dir, &keyring, &unstored))
		keyring.manages_m_key = false;
	daemon_alarm(daemon, ALARM_KEYS, unstored ? unstored->message : NULL);
	inputs.target.keyring = &keyring;
	inputs.target.multicast = sa_multicast_demand(daemon->sa, arena);
	inputs.target.moves = pass->options.rebalance ? MOVES_ALL : MOVES_WORTHWHILE;
	inputs.reregistration = daemon->reregister ? REREGISTER_ALL : REREGISTER_NEW;
	g_autoptr(plan_t) reroute = NULL;

	if (daemon->isl_lost && daemon->regime.proven && !pass->result && daemon->target &&
	    plan_can_reroute(daemon->target)) {
		inputs.kind = PLAN_REROUTE;
		reroute = plan_build(&inputs, NULL);
		inputs.kind = PLAN_ENFORCE;
	}
	if (reroute && reroute->sets.count) {
		apply_remember(reroute, daemon->memory);
		inputs.target.previous = reroute->target;
		if (!send_sets(sending, reroute))
			inputs.target.previous = daemon->target;
	}
	struct plan *plan = admission_plan(daemon, pass, inputs, error);

	daemon->keys_withheld = daemon->paused || regime_holds_partitions(daemon);
	return plan;
}

static bool brings_hosts_up(const struct plan *plan)
{
	vec_each(set, &plan->sets)
		if (set->stage == STAGE_REREGISTER ||
		    (set->stage == STAGE_ACTIVATE && !port_on_switch(plan->fabric, set->port)))
			return true;
	return false;
}

/* What cannot be read back from the fabric after a crash must be on disk first. The rest can wait for the Sets. */
static void remember(struct daemon *daemon, const struct plan *plan)
{
	struct memory *memory = daemon->memory;
	size_t lids = memory->lids.count;
	size_t disabled = memory->disabled.count;
	bool sets_keys = plan->target->roster != memory->roster;

	apply_remember(plan, memory);
	vec_each(set, &plan->sets)
		sets_keys |= set->stage == STAGE_GRANT ||
			     (set->stage == STAGE_ADDRESS && daemon->regime.keyring.manages_m_key);
	if (memory->lids.count > lids || memory->disabled.count > disabled || sets_keys)
		reconcile_save_memory(daemon, NULL);
}

static void log_pass(struct daemon *daemon, const struct plan *plan, const struct apply_result *result,
		     const char *cause, const GError *failure)
{
	struct event event = { .level = LOG_LEVEL_INFO, .kind = "change", .cause = cause };

	event.minor = plan->changes.count > CHANGES_KEPT_AS_EVENTS;
	vec_each(change, &plan->changes) {
		event.subject = change->subject;
		journal_add(daemon->journal, event, "%s%s", change->text, failure ? " (attempted)" : "");
	}
	event = (struct event){ .level = failure ? LOG_LEVEL_ERROR : LOG_LEVEL_INFO,
				.kind = "reconcile",
				.cause = cause };
	if (failure && result->failed)
		journal_add(daemon->journal, event,
			    "%s of %s Sets failed, and will be tried again; the first on %s: %s",
			    text_count(result->failed).text, text_count(plan->sets.count).text,
			    result->findings.list.items[0].subject, result->findings.list.items[0].message);
	else if (failure && result->settled)
		journal_add(daemon->journal, event, "%s", failure->message);
	else if (failure)
		journal_add(daemon->journal, event, "stopped after %s of %s Sets", text_count(result->sent).text,
			    text_count(plan->sets.count).text);
	else
		journal_add(daemon->journal, event, "%s change%s, %s Set%s, %.0f ms",
			    text_count(plan->changes.count).text, text_plural(plan->changes.count),
			    text_count(result->sent).text, text_plural(result->sent),
			    daemon->counters.last_reconcile_seconds * 1000);
}

/* Reports what a paused pass has left undone. */
static void report_withheld(struct daemon *daemon)
{
	struct plan_inputs inputs = reconcile_inputs(daemon);
	g_autoptr(plan_t) plan = plan_build(&inputs, NULL);

	if (!plan)
		return;
	findings_clear(&daemon->findings);
	plan_drift(plan, &daemon->findings);
}

static void describe_result(const struct daemon *daemon, const struct plan *plan, const struct apply_result *result,
			    bool complete, json_t *out)
{
	json_t *changes = json_array();
	json_t *findings = json_array();
	g_autoptr(GError) withheld = NULL;

	if (complete && !plan_is_whole(plan, &withheld)) {
		json_object_set_new(out, "withheld", json_string(withheld->message));
		complete = false;
	}
	vec_each(change, &plan->changes)
		json_array_append_new(changes, change_to_json(change));
	vec_each(finding, &daemon->findings.list)
		json_array_append_new(findings, finding_to_json(finding));
	json_object_update_new(out, json_pack("{s:I, s:I, s:b, s:o, s:o}", "sets", (json_int_t)result->sent, "failed",
					      (json_int_t)result->failed, "complete", complete, "changes", changes,
					      "findings", findings));
}

static void count_pass(struct daemon *daemon)
{
	struct daemon_counters *counters = &daemon->counters;

	counters->reconciles++;
	counters->last_reconcile = g_get_real_time() / G_USEC_PER_SEC;
	counters->last_reconcile_seconds = (double)(daemon_now(daemon) - daemon->work_began) / 1000;
	counters->reconcile_seconds += counters->last_reconcile_seconds;
}

/* Before the first Set, since the findings last only until the next pass. */
static void log_takeover(struct daemon *daemon, const struct plan *plan)
{
	vec_each(finding, &plan->findings.list)
		if (finding->kind == FINDING_MANAGER && !g_strcmp0(finding->subject, "takeover"))
			journal_add(daemon->journal, (struct event){ .level = LOG_LEVEL_WARNING, .kind = "takeover" },
				    "%s", finding->message);
}

static void carry_out(struct daemon *daemon, const struct plan *plan, const struct pass *pass, struct sending *sending)
{
	g_autofree char *cause = g_steal_pointer(&daemon->cause);
	const struct apply_result *result = &sending->result;

	log_takeover(daemon, plan);
	remember(daemon, plan);
	if (!daemon->sa_published || brings_hosts_up(plan))
		publish_to_sa(daemon, plan->target);
	bool complete = send_sets(sending, plan);

	count_pass(daemon);
	settle(daemon);
	target_unref(daemon->target);
	daemon->target = target_ref(plan->target);
	/* One port that keeps failing must not make every host register over and over. */
	daemon->reregister &= !result->settled && daemon->failures < REREGISTER_RETRIES;
	daemon->disputes_names = plan->target->gate->disputes_names;
	election_describe_self(daemon);
	publish_to_all(daemon);
	log_pass(daemon, plan, result, cause, sending->failure);
	reconcile_save_memory(daemon, NULL);
	findings_append(&daemon->findings, &plan->findings);
	if (result->settled && daemon->paused && !regime_holds_partitions(daemon))
		report_withheld(daemon);
	findings_append(&daemon->findings, &result->findings);
	refusals_review(daemon, result->settled);
	if (result->settled) {
		daemon->failures = 0;
		registry_write_aliases(daemon);
	} else {
		/* The likeliest cause is a link that went down, perhaps with its trap. */
		retry_later(daemon);
		daemon->sweep_at = MIN(daemon->sweep_at, daemon->retry_at - FIRST_RETRY_MS / 2);
	}
	if (daemon->groups_changed)
		daemon_want_pass(daemon, "a multicast group's settings changed");
	if (result->replan)
		daemon_want_pass(daemon, "ports were enabled");
	if (pass->result)
		describe_result(daemon, plan, result, complete, pass->result);
}

static void give_up_pass(struct daemon *daemon, const GError *cause)
{
	bool had_fallback = daemon->fallback.spec;

	settle(daemon);
	g_clear_pointer(&daemon->target, target_unref);
	if (refusals_note_misfit(daemon, cause) || outcasts_note_misfit(daemon, cause))
		return;
	if (had_fallback) {
		regime_refuse(daemon, cause);
	} else {
		daemon_alarm(daemon, ALARM_PLAN, cause->message);
		retry_later(daemon);
	}
}

static bool waits_for_rival(struct daemon *daemon, GError **error)
{
	if (daemon_now(daemon) >= daemon->rival_deadline)
		return false;
	settle(daemon);
	g_clear_pointer(&daemon->target, target_unref);
	daemon->retry_at = daemon_now(daemon) + SHORT_WAIT_MS;
	publish_picture(daemon);
	return !error_set(error, "a second master has appeared, and has yet to hand over; try again in a moment");
}

bool reconcile(struct daemon *daemon, const struct pass *pass, GError **error)
{
	g_autoptr(GError) cause = NULL;

	if (!survey(daemon, error))
		return false;
	succession_review(daemon);
	if (waits_for_rival(daemon, error))
		return false;
	daemon->view_due = true;
	publish_view(daemon);
	daemon->reregister |= daemon->groups_changed;
	daemon->groups_changed = false;
	flaps_hold(daemon);
	holds_review(daemon);
	struct sending sending = { .daemon = daemon };
	g_autoptr(plan_t) plan = watch_acknowledge(daemon, &cause) ? make_plan(daemon, pass, &sending, &cause) : NULL;

	if (plan) {
		daemon_alarm(daemon, ALARM_PLAN, NULL);
		carry_out(daemon, plan, pass, &sending);
	} else {
		log_head_start(daemon, &sending.result);
		give_up_pass(daemon, cause);
		publish_picture(daemon);
	}
	findings_clear(&sending.result.findings);
	g_clear_error(&sending.failure);
	return plan || error_set(error, "%s", cause->message);
}

void reconcile_multicast(struct daemon *daemon)
{
	g_autoptr(arena_t) arena = arena_new();
	g_autoptr(plan_t) plan = NULL;
	struct apply_result result = { 0 };
	uint64_t began = daemon_now(daemon);

	daemon->multicast_due = false;
	if (!daemon->target)
		return;
	/* After a failure parts of the model are unknown, so only a whole pass will do. */
	if (daemon->failures) {
		daemon_want_pass(daemon, "multicast membership");
		daemon->multicast_at = began + SHORT_WAIT_MS;
		return;
	}
	registry_write_aliases(daemon);
	plan = plan_multicast(daemon->fabric, daemon->target, sa_multicast_demand(daemon->sa, arena), daemon->memory,
			      NULL);
	if (!plan || !apply_plan(plan, daemon->fabric, daemon->memory, daemon->smp, NULL, &result, NULL))
		daemon_want_pass(daemon, "multicast membership");
	findings_clear(&result.findings);
	/* Joins that arrive meanwhile share the next update, and leave the loop half of its time. */
	daemon->multicast_at = daemon_now(daemon) + MAX(daemon_now(daemon) - began, JOIN_BATCH_MS);
	if (!result.sent)
		return;
	daemon->counters.multicast_updates++;
	daemon->publish_at = MIN(daemon->publish_at, daemon_now(daemon) + JOIN_PUBLISH_MS);
	journal_add(daemon->journal,
		    (struct event){
			    .level = LOG_LEVEL_INFO, .kind = "change", .cause = "multicast membership", .minor = true },
		    "%s block%s of multicast tables written", text_count(result.sent).text, text_plural(result.sent));
}

void reconcile_observe(struct daemon *daemon)
{
	g_autoptr(GError) error = NULL;

	watch_note_links(daemon);
	name_cause(daemon);
	g_autofree char *cause = g_steal_pointer(&daemon->cause);

	peers_ask_path_sls(daemon);
	/* The master answers one change with many of its own, so nothing that we hold can be trusted. */
	watch_forget_everything(daemon);
	if (!watch_discover(daemon, watch_tables(daemon) | DISCOVER_MANAGERS, &error)) {
		daemon_lose_fabric(daemon, error);
		return;
	}
	struct plan_inputs inputs = reconcile_inputs(daemon);

	inputs.reregistration = REREGISTER_NONE;
	inputs.kind = PLAN_AUDIT;
	inputs.target.beside_manager = true;
	g_autoptr(plan_t) plan = plan_build(&inputs, &error);

	count_pass(daemon);
	if (plan) {
		settle(daemon);
		daemon->failures = 0;
		daemon->target = target_ref(plan->target);
		plan_drift(plan, &daemon->findings);
		daemon_alarm(daemon, ALARM_PLAN, NULL);
		regime_prove(daemon, NULL);
		daemon->lost_its_spec = false;
		size_t drift = findings_count(&daemon->findings, SEVERITY_ERROR);

		journal_add(daemon->journal, (struct event){ .level = LOG_LEVEL_INFO, .kind = "audit", .cause = cause },
			    "%s finding%s of drift", text_count(drift).text, text_plural(drift));
	} else {
		give_up_pass(daemon, error);
	}
	publish_picture(daemon);
}
