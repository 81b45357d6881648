#include "controller/manager/daemon/reconciler.h"

#include <inttypes.h>
#include <malloc.h>

#include "controller/manager/daemon/agenda.h"
#include "controller/manager/daemon/alarms.h"
#include "controller/manager/daemon/background.h"
#include "controller/manager/daemon/drains.h"
#include "controller/manager/daemon/election.h"
#include "controller/manager/daemon/failed_sets.h"
#include "controller/manager/daemon/flapping.h"
#include "controller/manager/daemon/misfits.h"
#include "controller/manager/daemon/model.h"
#include "controller/manager/daemon/pass_log.h"
#include "controller/manager/daemon/port_events.h"
#include "controller/manager/daemon/role.h"
#include "controller/manager/daemon/sa_sync.h"
#include "controller/manager/daemon/storage.h"
#include "controller/manager/daemon/succession.h"
#include "controller/manager/daemon/views.h"
#include "controller/manager/daemon/watch.h"
#include "controller/reconcile/plan/basis.h"
#include "controller/reconcile/state/keyfile.h"
#include "controller/report/drift.h"
#include "schema/base/date.h"
#include "schema/base/text.h"

enum {
	SWEEP_BEFORE_RETRY_MS = 25,
	SHORT_WAIT_MS = 250,
	JOIN_BATCH_MS = 10,     /* the least time between two updates of the multicast trees */
	JOIN_PUBLISH_MS = 2000, /* how late views may show those trees */
	BASIS_DELAY_MS = 100,   /* one event often follows another, and is not to wait for a plan that nobody needs */
	FIRST_REBALANCE_REST_MS = 2000, /* after one that came to nothing; it doubles with each further one */
	LONGEST_REBALANCE_REST_MS = 10 * 60 * 1000,
};

struct reconciler {
	uint64_t work_began;
	uint64_t trees_rest_until, rebalance_rest_until;
	unsigned rebalances; /* begun since the routes last had nothing to gain */
	uint32_t today;      /* of the last pass */
	bool is_drift;       /* the next pass has no cause but that something differs from what the last one left */
	bool isl_lost;       /* since then, so traffic waits for new routes */
};

struct reconciler *reconciler_new(void)
{
	return g_new0(struct reconciler, 1);
}

void reconciler_free(struct reconciler *reconciler)
{
	g_free(reconciler);
}

void reconciler_begin_work(struct daemon *daemon)
{
	daemon->reconciler->work_began = daemon_now(daemon);
}

bool reconciler_is_due(const struct daemon *daemon)
{
	return agenda_cause(daemon) || model_has_changed(daemon) || agenda_is_due(daemon, TASK_RETRY);
}

void reconciler_check_date(struct daemon *daemon)
{
	if (daemon->reconciler->today != date_today())
		agenda_want_pass(daemon, "a new day");
}

void reconciler_publish(struct daemon *daemon)
{
	model_freeze(daemon);
	sa_sync_publish(daemon, fabric_ref(model_baseline(daemon)->fabric), model_target(daemon));
}

static void settle(struct daemon *daemon, struct target *target)
{
	agenda_end_pass(daemon);
	watch_end_pass(daemon);
	agenda_set(daemon, TASK_REBALANCE, NEVER);
	model_settle(daemon, target);
	daemon->reconciler->isl_lost = daemon->reconciler->is_drift = false;
	daemon->reconciler->today = date_today();
}

static void name_cause(struct daemon *daemon)
{
	daemon->reconciler->is_drift = model_has_changed(daemon) && !agenda_cause(daemon) && !agenda_failures(daemon);
	if (model_has_changed(daemon))
		agenda_want_pass(daemon, "a difference found by %s",
				 model_noticed_by(daemon) ? model_noticed_by(daemon) : "a read");
	agenda_want_pass(daemon, "retry");
}

/* Brings the model up to date. If that fails, or another manager should be master, the role changes. */
static bool survey(struct daemon *daemon, const struct pass *pass, GError **error)
{
	g_autoptr(GError) cause = NULL;
	bool is_accepted = configuration_is_accepted(daemon);
	bool is_fresh = model_has_changed(daemon) && !model_is_stale(daemon) && is_accepted && !agenda_failures(daemon);
	bool fine = is_fresh || watch_refresh(daemon, &cause);

	if (fine && model_has_changed(daemon)) {
		daemon->reconciler->isl_lost |= watch_note_links(daemon);
		watch_follow_up(daemon);
	}
	name_cause(daemon);
	fine = fine && (!model_is_stale(daemon) || watch_refresh(daemon, &cause)) &&
	       election_check_rivals(daemon, is_accepted && !*pass->by.source ? PEERS_NEW : PEERS_ALL, &cause) &&
	       (!model_is_stale(daemon) || !is_master(daemon) || watch_refresh(daemon, &cause));
	if (fine && is_master(daemon))
		daemon->reconciler->isl_lost |= watch_note_links(daemon);
	if (fine)
		return election_require_master(daemon, error);
	election_lose_fabric(daemon, cause);
	return error_set(error, "%s", cause->message);
}

static bool keep_going(void *context, enum stage stage G_GNUC_UNUSED, size_t done G_GNUC_UNUSED,
		       size_t total G_GNUC_UNUSED)
{
	return !((struct daemon *)context)->stopping;
}

static bool brings_hosts_up(const struct plan *plan)
{
	vec_each(set, &plan->sets)
		if (set->stage == STAGE_REREGISTER ||
		    (set->stage == STAGE_ACTIVATE && !port_on_switch(plan->fabric, set->port)))
			return true;
	return false;
}

/* A memory that cannot be stored is an alarm, and no reason to leave routes broken. */
static bool prepare(void *context, const struct plan *plan, bool must_store, GError **error G_GNUC_UNUSED)
{
	struct daemon *daemon = context;

	pass_log_warnings(daemon->journal, plan);
	if (must_store)
		storage_save_memory(daemon, NULL);
	if (plan->target->gate && (!sa_sync_is_published(daemon) || brings_hosts_up(plan)))
		sa_sync_publish(daemon, fabric_freeze(model_fabric(daemon)), plan->target);
	return true;
}

static struct subnet subnet_of(struct daemon *daemon)
{
	return (struct subnet){ model_fabric(daemon),
				storage_memory(daemon),
				daemon->smp,
				{ keep_going, daemon, failed_sets_handling, failed_sets_note, SHORT_WAIT_MS },
				prepare,
				daemon };
}

/* Adds to the outcome. After a failure it sends nothing. */
static void execute(struct daemon *daemon, const struct request *request, const struct plan *plan,
		    struct pass_outcome *outcome)
{
	const struct subnet subnet = subnet_of(daemon);
	struct apply_result earlier = outcome->result;

	if (outcome->failure)
		return;
	driver_execute(request, plan, &subnet, &outcome->result, &outcome->failure);
	outcome->changes += plan->changes.count;
	outcome->moved_entries += outcome->result.sent ? plan->moved_entries : 0;
	outcome->sets += plan->sets.count;
	outcome->result.sent += earlier.sent;
	findings_append(&outcome->result.findings, &earlier.findings);
	findings_clear(&earlier.findings);
}

/* After a lost ISL, the routes go first. Returns that plan, if there was one. */
static struct plan *reroute(struct daemon *daemon, struct plan_inputs inputs, struct pass_outcome *outcome)
{
	struct request request = { .inputs = inputs };

	if (!daemon->reconciler->isl_lost || configuration_current(daemon)->state != SPEC_ACTIVE ||
	    !model_target(daemon) || !plan_can_reroute(model_target(daemon)))
		return NULL;
	request.inputs.kind = PLAN_REROUTE;
	request.inputs.routes_only = true;
	g_autoptr(plan_t) plan = driver_plan(&request, NULL);

	if (!plan || !plan->sets.count)
		return NULL;
	execute(daemon, &request, plan, outcome);
	pass_log_changes(daemon->journal, plan, agenda_cause(daemon), outcome->failure);
	return g_steal_pointer(&plan);
}

/* Reports what a paused pass has left undone. */
static void report_withheld(struct daemon *daemon)
{
	g_autoptr(plan_t) plan = driver_plan(&(struct request){ .inputs = model_plan_inputs(daemon) }, NULL);

	if (!plan)
		return;
	findings_clear(model_findings(daemon));
	plan_drift(plan, model_findings(daemon));
}

static void count_pass(struct daemon *daemon)
{
	struct daemon_counters *counters = &daemon->counters;

	counters->reconciles++;
	counters->last_reconcile = g_get_real_time() / G_USEC_PER_SEC;
	counters->last_reconcile_seconds = (double)(daemon_now(daemon) - daemon->reconciler->work_began) / 1000;
	counters->reconcile_seconds += counters->last_reconcile_seconds;
}

static void schedule_next(struct daemon *daemon, const struct plan *plan, const struct apply_result *result)
{
	if (result->settled) {
		agenda_forget_failures(daemon);
		sa_sync_write_aliases(daemon);
		agenda_set(daemon, TASK_BASIS, daemon_now(daemon) + BASIS_DELAY_MS);
		if (plan->target->routing->may_improve && configuration_current(daemon)->state == SPEC_ACTIVE)
			agenda_set(daemon, TASK_REBALANCE, daemon_now(daemon));
		else
			daemon->reconciler->rebalances = 0;
	} else if (result->links_train && !result->failed) {
		model_mark_stale(daemon, "a restart of links");
		agenda_want_pass(daemon, "links were restarted");
	} else {
		/* The likeliest cause is a link that went down, perhaps with its trap. */
		agenda_note_failure(daemon);
		agenda_advance(daemon, TASK_SWEEP, agenda_time(daemon, TASK_RETRY) - SWEEP_BEFORE_RETRY_MS);
	}
	if (result->replan)
		agenda_want_pass(daemon, "ports were enabled");
}

static void finish_pass(struct daemon *daemon, const struct plan *plan, const struct pass_outcome *outcome)
{
	g_autofree char *cause = g_strdup(agenda_cause(daemon));
	const struct apply_result *result = &outcome->result;
	struct self self = responder_self(daemon->responder);
	bool is_drift = daemon->reconciler->is_drift;
	self.disputes_names = plan->target->gate->disputes_names;
	responder_set_self(daemon->responder, &self);
	alarm_set(daemon, ALARM_PLAN, NULL);
	count_pass(daemon);
	/* They were read for the takeover, and nothing would keep them up to date. */
	if (storage_memory(daemon)->has_taken_over &&
	    vendor_was_asked(model_fabric(daemon), TOPIC_ADAPTIVE_ROUTING | TOPIC_VIRTUAL_PORTS))
		vendor_forget(model_fabric(daemon), TOPIC_ADAPTIVE_ROUTING | TOPIC_VIRTUAL_PORTS);
	settle(daemon, plan->target);
	model_set_basis(daemon, outcome->failure ? NULL : plan->basis);
	reconciler_publish(daemon);
	sa_sync_end_pass(daemon, result->settled);
	pass_log_changes(daemon->journal, plan, cause, outcome->failure || result->links_train);
	port_events_log_reroute(daemon, outcome->moved_entries, cause);
	pass_log_outcome(daemon->journal, outcome, cause, daemon->counters.last_reconcile_seconds);
	storage_save_memory(daemon, NULL);
	if (outcome->failure || !result->links_train)
		recorder_note_outcome(daemon, plan,
				      !outcome->failure && plan_is_whole(plan, NULL) &&
					      !configuration_is_paused(daemon) &&
					      !configuration_leaves_partitions(daemon));
	if (is_drift)
		pass_log_drift(daemon->journal, plan, cause);
	findings_append(model_findings(daemon), &plan->findings);
	if (result->settled && configuration_is_paused(daemon) && !configuration_leaves_partitions(daemon))
		report_withheld(daemon);
	findings_append(model_findings(daemon), &result->findings);
	failed_sets_review(daemon, result->settled);
	schedule_next(daemon, plan, result);
}

static void give_up_pass(struct daemon *daemon, const GError *cause)
{
	settle(daemon, NULL);
	if (failed_sets_isolate(daemon, cause) || misfits_note(daemon, cause))
		return;
	if (configuration_previous(daemon)) {
		admission_refuse(daemon, cause);
	} else {
		alarm_set(daemon, ALARM_PLAN, cause->message);
		agenda_note_failure(daemon);
	}
}

static bool plan_and_execute(struct daemon *daemon, const struct pass *pass, struct pass_outcome *outcome,
			     GError **error)
{
	g_autoptr(arena_t) arena = arena_new();
	g_autoptr(GError) unstored = NULL;
	struct keyring keyring = *current_keys(daemon);
	struct plan_inputs inputs = model_plan_inputs(daemon);
	struct request request;

	inputs.target.multicast = sa_multicast_demand(daemon->sa, arena);
	g_autoptr(plan_t) routes = reroute(daemon, inputs, outcome);

	if (routes && !outcome->failure)
		inputs.target.previous = routes->target;
	/* No port may get a key that is stored nowhere. */
	if (!keyfile_remember(daemon->config.state_dir, &keyring, &unstored))
		keyring.manages_m_key = false;
	alarm_set(daemon, ALARM_KEYS, unstored ? unstored->message : NULL);
	inputs.target.keyring = &keyring;
	inputs.reregistration = sa_sync_begin_pass(daemon);
	g_autoptr(plan_t) plan = admission_plan(daemon, pass, inputs, &request, error);

	if (!plan && routes)
		journal_add(daemon->journal,
			    (struct event){ .level = LOG_LEVEL_INFO, .kind = "change", .cause = agenda_cause(daemon) },
			    "%s Set%s sent to repair routes, ahead of the rest of the plan",
			    text_count(outcome->result.sent).text, text_plural(outcome->result.sent));
	if (!plan) {
		port_events_log_reroute(daemon, outcome->moved_entries, agenda_cause(daemon));
		return false;
	}
	execute(daemon, &request, plan, outcome);
	finish_pass(daemon, plan, outcome);
	if (pass->result)
		pass_describe(plan, outcome, model_findings(daemon), pass->result);
	return true;
}

bool reconciler_pass(struct daemon *daemon, const struct pass *pass, GError **error)
{
	g_autoptr(GError) cause = NULL;
	struct pass_outcome outcome = { 0 };
	const struct revision before = *storage_head(daemon);

	if (!survey(daemon, pass, error))
		return false;
	if ((pass->result || pass->confirms || *pass->by.source) && !g_str_equal(before.id, storage_head(daemon)->id))
		return error_set(
			error, "revision %" PRIu64 " has just arrived from another manager; look at it, and try again",
			storage_head(daemon)->number);
	succession_review(daemon);
	if (election_awaits_rival(daemon)) {
		settle(daemon, NULL);
		agenda_set(daemon, TASK_RETRY, daemon_now(daemon) + SHORT_WAIT_MS);
		model_freeze(daemon);
		return error_set(error,
				 "a second master has appeared, and has yet to hand over; try again in a moment");
	}
	agenda_want_view(daemon);
	views_publish(daemon);
	flapping_drain(daemon);
	if (!model_keeps_names(daemon))
		drains_review(daemon);
	port_events_begin_pass(daemon, pass->is_prepared);
	if (!watch_acknowledge(daemon, &cause) || !plan_and_execute(daemon, pass, &outcome, &cause)) {
		give_up_pass(daemon, cause);
		model_freeze(daemon);
	}
	findings_clear(&outcome.result.findings);
	g_clear_error(&outcome.failure);
	return !cause || error_set(error, "%s", cause->message);
}

/* What the next pass would ask for, but for the multicast groups. It points to `keyring`. */
static struct request request_between_passes(struct daemon *daemon, struct keyring *keyring)
{
	struct request request = admission_routine(daemon, model_plan_inputs(daemon));

	*keyring = *current_keys(daemon);
	keyring->manages_m_key &= !alarm_get(daemon, ALARM_KEYS);
	request.inputs.target.keyring = keyring;
	request.inputs.reregistration = sa_sync_begin_pass(daemon);
	return request;
}

void reconciler_renew_basis(struct daemon *daemon, bool yields)
{
	bool is_busy = yields || model_is_stale(daemon) || reconciler_is_due(daemon);

	agenda_set(daemon, TASK_BASIS, is_busy ? daemon_now(daemon) + BASIS_DELAY_MS : NEVER);
	if (is_busy || !model_target(daemon) || agenda_failures(daemon) ||
	    configuration_current(daemon)->state != SPEC_ACTIVE)
		return;
	g_autoptr(arena_t) arena = arena_new();
	struct keyring keyring;
	struct request request = request_between_passes(daemon, &keyring);

	request.inputs.target.multicast = sa_multicast_demand(daemon->sa, arena);
	model_offer_basis(daemon, &request.inputs);
	if (!basis_is_possible(&request.inputs) ||
	    (basis_holds(&request.inputs) && basis_keeps_routes(&request.inputs)))
		return;
	g_autoptr(plan_t) plan = driver_plan(&request, NULL);

	if (plan && !plan->sets.count) {
		apply_remember_places(plan, storage_memory(daemon));
		model_set_basis(daemon, plan->basis);
	}
	g_clear_pointer(&plan, plan_free);
	/* A large plan leaves the heap full of holes, which other threads cannot use. */
	malloc_trim(0);
}

void reconciler_rebalance(struct daemon *daemon, bool yields)
{
	struct reconciler *reconciler = daemon->reconciler;
	enum background_state state = yields ? BACKGROUND_BUSY : background_poll(daemon, reconciler);
	uint64_t now = daemon_now(daemon);
	bool rests = state == BACKGROUND_FREE && reconciler->rebalances && now < reconciler->rebalance_rest_until;

	if (state == BACKGROUND_READY) {
		agenda_want_pass(daemon, "a better balance");
		reconciler_pass(daemon, &(struct pass){ .is_prepared = true }, NULL);
		return;
	}
	uint64_t next = state == BACKGROUND_FAILED ? NEVER : rests ? reconciler->rebalance_rest_until : now + SOON_MS;

	if ((next <= now + SOON_MS) != agenda_is_soon(daemon, TASK_REBALANCE))
		agenda_want_view(daemon);
	agenda_set(daemon, TASK_REBALANCE, next);
	if (state != BACKGROUND_FREE || rests)
		return;
	struct keyring keyring;
	struct request request = request_between_passes(daemon, &keyring);

	request.inputs.target.moves = MOVES_WORTHWHILE;
	reconciler->rebalance_rest_until =
		now +
		MIN((uint64_t)FIRST_REBALANCE_REST_MS << MIN(reconciler->rebalances, 16), LONGEST_REBALANCE_REST_MS);
	reconciler->rebalances++;
	background_start(daemon, reconciler, &request);
}

void reconciler_update_trees(struct daemon *daemon)
{
	g_autoptr(arena_t) arena = arena_new();
	struct request request = { .inputs = model_plan_inputs(daemon) };
	const struct subnet subnet = { model_fabric(daemon), storage_memory(daemon), .smp = daemon->smp };
	struct apply_result result = { 0 };
	uint64_t began = daemon_now(daemon);
	bool rests = began < daemon->reconciler->trees_rest_until;

	agenda_set(daemon, TASK_MULTICAST, rests ? daemon->reconciler->trees_rest_until : NEVER);
	if (rests || !model_target(daemon))
		return;
	/* After a failure parts of the model are unknown, so only a whole pass will do. */
	if (agenda_failures(daemon)) {
		agenda_want_pass(daemon, "multicast membership");
		daemon->reconciler->trees_rest_until = began + SHORT_WAIT_MS;
		return;
	}
	sa_sync_write_aliases(daemon);
	request.inputs.kind = PLAN_MULTICAST;
	request.inputs.target.multicast = sa_multicast_demand(daemon->sa, arena);
	g_autoptr(plan_t) plan = driver_plan(&request, NULL);

	if (!plan || !driver_execute(&request, plan, &subnet, &result, NULL))
		agenda_want_pass(daemon, "multicast membership");
	findings_clear(&result.findings);
	/* Joins that arrive meanwhile share the next update, and leave the loop half of its time. */
	daemon->reconciler->trees_rest_until = daemon_now(daemon) + MAX(daemon_now(daemon) - began, JOIN_BATCH_MS);
	if (!result.sent)
		return;
	model_advance(daemon);
	daemon->counters.multicast_updates++;
	agenda_advance(daemon, TASK_PUBLISH, daemon_now(daemon) + JOIN_PUBLISH_MS);
	journal_add(daemon->journal,
		    (struct event){
			    .level = LOG_LEVEL_INFO, .kind = "change", .cause = "multicast membership", .minor = true },
		    "%s block%s of multicast tables written", text_count(result.sent).text, text_plural(result.sent));
}

void reconciler_observe(struct daemon *daemon)
{
	g_autoptr(GError) error = NULL;

	watch_note_links(daemon);
	name_cause(daemon);
	g_autofree char *cause = g_strdup(agenda_cause(daemon));

	peers_ask_path_sls(daemon);
	/* The master answers one change with many of its own, so nothing that we hold can be trusted. */
	model_forget_everything(daemon);
	if (!model_discover(daemon, model_tables(daemon) | DISCOVER_MANAGERS, &error) ||
	    !model_survey(daemon, model_fabric(daemon), TOPIC_ADAPTIVE_ROUTING | TOPIC_VIRTUAL_PORTS, &error)) {
		election_lose_fabric(daemon, error);
		return;
	}
	struct request request = { .inputs = { model_plan_inputs(daemon).target, .kind = PLAN_AUDIT } };

	request.inputs.target.beside_manager = true;
	g_autoptr(plan_t) plan = driver_plan(&request, &error);

	count_pass(daemon);
	if (plan) {
		settle(daemon, plan->target);
		agenda_forget_failures(daemon);
		plan_drift(plan, model_findings(daemon));
		alarm_set(daemon, ALARM_PLAN, NULL);
		configuration_accept(daemon, NULL);
		succession_note_audit(daemon);
		size_t drift = findings_count(model_findings(daemon), SEVERITY_ERROR);

		journal_add(daemon->journal, (struct event){ .level = LOG_LEVEL_INFO, .kind = "audit", .cause = cause },
			    "%s finding%s of drift", text_count(drift).text, text_plural(drift));
	} else {
		give_up_pass(daemon, error);
	}
	model_freeze(daemon);
}
