#include "controller/manager/daemon/views.h"

#include "controller/manager/daemon/agenda.h"
#include "controller/manager/daemon/alarms.h"
#include "controller/manager/daemon/configuration.h"
#include "controller/manager/daemon/exclusions.h"
#include "controller/manager/daemon/leases.h"
#include "controller/manager/daemon/m_key.h"
#include "controller/manager/daemon/model.h"
#include "controller/manager/daemon/peers.h"
#include "controller/manager/daemon/port_events.h"
#include "controller/manager/daemon/replication.h"
#include "controller/manager/daemon/role.h"
#include "controller/manager/daemon/storage.h"
#include "schema/base/text.h"
#include "schema/state/jobs.h"

struct published {
	struct daemon_state state; /* first, so that one converts to the other */
	struct baseline *baseline;
};

struct views {
	GHashTable *drift; /* the kinds and subjects of the errors that have been logged; or NULL */
	GMutex lock;       /* over all the rest */
	struct published *published;
	struct daemon_counters counters;
	struct findings reported[REPORTER_COUNT];
	struct branch_status branch;
	bool has_news; /* in those two */
};

static void clear_published(void *data)
{
	struct published *published = data;

	baseline_unref(published->baseline);
	spec_unref(published->state.spec);
	findings_clear(&published->state.findings);
	findings_clear(&published->state.standbys);
	vec_free(&published->state.holds);
	vec_free(&published->state.quarantine);
	vec_free(&published->state.peers);
	delegated_unref((struct delegated *)published->state.delegated);
	jobs_unref(published->state.jobs);
	roster_unref(published->state.roster);
}

static void release_published(struct published *published)
{
	if (published)
		g_atomic_rc_box_release_full(published, clear_published);
}

struct views *views_new(void)
{
	struct views *views = g_new0(struct views, 1);

	g_mutex_init(&views->lock);
	return views;
}

void views_free(struct views *views)
{
	release_published(views->published);
	for (enum reporter reporter = 0; reporter < REPORTER_COUNT; reporter++)
		findings_clear(&views->reported[reporter]);
	g_clear_pointer(&views->drift, g_hash_table_unref);
	g_mutex_clear(&views->lock);
	g_free(views);
}

void views_set_findings(struct daemon *daemon, enum reporter reporter, const struct findings *findings)
{
	struct views *views = daemon->views;

	g_mutex_lock(&views->lock);
	findings_clear(&views->reported[reporter]);
	findings_append(&views->reported[reporter], findings);
	views->has_news = true;
	g_mutex_unlock(&views->lock);
	responder_wake(daemon->responder, WAKE_LOOK);
}

void views_set_branch(struct daemon *daemon, const struct branch_status *status)
{
	struct views *views = daemon->views;

	g_mutex_lock(&views->lock);
	views->branch = *status;
	views->has_news = true;
	g_mutex_unlock(&views->lock);
	responder_wake(daemon->responder, WAKE_LOOK);
}

/* While Git is only out of reach, the fabric is still as it was last asked to be. */
static void report_branch(const struct daemon_state *state, struct findings *findings)
{
	enum branch_problem problem = state->branch_status.problem;
	bool is_fault = problem != BRANCH_UNREACHABLE && problem != BRANCH_WAITING;

	if (problem)
		findings_add(findings,
			     (struct finding){ FINDING_STATE, is_fault ? SEVERITY_ERROR : SEVERITY_WARNING,
					       .subject = "git" },
			     "the last good revision stays in force, because %s", state->branch_status.reason);
}

static void gather_findings(const struct daemon *daemon, struct daemon_state *state)
{
	struct findings *findings = &state->findings;

	alarms_report(daemon, findings);
	findings_append(findings, storage_findings(daemon));
	findings_append(findings, model_findings(daemon));
	g_mutex_lock(&daemon->views->lock);
	for (enum reporter reporter = 0; reporter < REPORTER_COUNT; reporter++)
		findings_append(findings, &daemon->views->reported[reporter]);
	state->branch_status = daemon->views->branch;
	g_mutex_unlock(&daemon->views->lock);
	report_branch(state, findings);
	replication_report(daemon, &state->standbys);
	findings_append(findings, &state->standbys);
	configuration_report(daemon, findings);
	exclusions_report(daemon, findings);
	peers_report(daemon, findings);
	m_key_report(daemon, findings);
	leases_report(daemon, findings);
	findings_sort(findings);
}

static enum sync_state judge_sync(const struct daemon *daemon, const struct findings *findings)
{
	if (!role_watches(daemon))
		return SYNC_UNKNOWN;
	if (agenda_failures(daemon))
		return SYNC_FAILING;
	if (agenda_cause(daemon) || model_has_changed(daemon) || agenda_time(daemon, TASK_RETRY) != NEVER ||
	    agenda_is_soon(daemon, TASK_REBALANCE))
		return SYNC_CONVERGING;
	return findings_count(findings, SEVERITY_ERROR) ? SYNC_DRIFTED : SYNC_IN_SYNC;
}

static void describe_keys(const struct keyring *keys, struct daemon_state *state)
{
	bool is_generated = !keys->manages_m_key && keys->generated.use == GENERATED_ON;

	state->has_m_key = is_generated || (keys->manages_m_key && keys->m_keys[0].value);
	state->m_key_is_per_port = is_generated || (state->has_m_key && keys->m_keys[0].per_port);
	state->has_sm_key = keys->sm_key != KEYRING_DEFAULT.sm_key;
	state->has_sa_key = keys->sa_key != KEYRING_DEFAULT.sa_key;
}

static struct published *describe(const struct daemon *daemon)
{
	struct published *published = g_atomic_rc_box_new0(struct published);
	struct daemon_state *state = &published->state;

	*state = (struct daemon_state){ .role = role_get(daemon),
					.paused = configuration_is_paused(daemon),
					.partitions_held = configuration_leaves_partitions(daemon) && is_master(daemon),
					.port_guid = responder_self(daemon->responder).port_guid,
					.priority = configuration_priority(daemon),
					.spec = spec_ref(current_spec(daemon)),
					.revision = storage_memory(daemon)->revision,
					.head = *storage_head(daemon),
					.commit = configuration_commit(daemon),
					.branch = daemon->config.branch ? daemon->config.branch->name : NULL,
					.quarantine = storage_memory(daemon)->quarantine,
					.override = configuration_name_override(daemon, configuration_current(daemon)),
					.file = daemon->config.file,
					.key_file = daemon->config.key_file };
	vec_unshare(&state->quarantine);
	state->delegated = delegated_ref(storage_memory(daemon)->delegated);
	state->jobs = jobs_ref(storage_memory(daemon)->jobs);
	state->roster = roster_ref(storage_memory(daemon)->roster);
	describe_keys(current_keys(daemon), state);
	g_strlcpy(state->device, daemon->transport->name, sizeof state->device);
	published->baseline = baseline_ref(model_baseline(daemon));
	if (published->baseline) {
		state->fabric = published->baseline->fabric;
		state->target = published->baseline->target;
	}
	vec_each(hold, &storage_memory(daemon)->holds)
		vec_push(&state->holds, *hold);
	vec_each(peer, peers_list(daemon))
		vec_push(&state->peers, *peer);
	gather_findings(daemon, state);
	state->sync = judge_sync(daemon, &state->findings);
	return published;
}

static char *identify(const struct finding *finding)
{
	return g_strdup_printf("%d %s", finding->kind, finding->subject);
}

/* The daemon's own faults have events of their own. */
static bool is_drift(const struct finding *finding)
{
	return finding->severity == SEVERITY_ERROR && finding->kind != FINDING_STATE;
}

/* One event for all the errors that are new since the daemon last had nothing left to do. */
static void log_new_drift(struct daemon *daemon, const struct daemon_state *state)
{
	g_autoptr(GHashTable) before = g_steal_pointer(&daemon->views->drift);
	const struct finding *first = NULL;
	size_t count = 0;

	daemon->views->drift = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	vec_each(finding, &state->findings.list) {
		char *identity = is_drift(finding) ? identify(finding) : NULL;

		if (identity && !(before && g_hash_table_contains(before, identity)) && !count++)
			first = finding;
		if (identity)
			g_hash_table_add(daemon->views->drift, identity);
	}
	if (first)
		journal_add(daemon->journal,
			    (struct event){
				    LOG_LEVEL_WARNING, "drift", .subject = first->subject,
				    .ports = first->node_guid
						     ? event_ports_at(daemon, (struct port_place){ first->node_guid,
												   first->port_number })
						     : NULL },
			    "%s (%s new finding%s of drift in all)", first->message, text_count(count).text,
			    text_plural(count));
}

void views_publish(struct daemon *daemon)
{
	struct views *views = daemon->views;
	struct daemon_counters counters = daemon->counters;

	g_mutex_lock(&views->lock);
	bool has_news = views->has_news;

	views->has_news = false;
	g_mutex_unlock(&views->lock);
	struct published *fresh = agenda_take_view(daemon) || has_news ? describe(daemon) : NULL;

	if (fresh && fresh->state.sync != SYNC_UNKNOWN && fresh->state.sync != SYNC_CONVERGING)
		log_new_drift(daemon, &fresh->state);
	smp_counters_add(&counters.smp, daemon->smp);
	g_mutex_lock(&views->lock);
	struct published *old = fresh ? views->published : NULL;

	views->counters = counters;
	if (fresh)
		views->published = fresh;
	g_mutex_unlock(&views->lock);
	release_published(old);
}

struct daemon_view *views_take(struct daemon *daemon)
{
	struct daemon_view *view = g_atomic_rc_box_new0(struct daemon_view);

	g_mutex_lock(&daemon->views->lock);
	view->state = &((struct published *)g_atomic_rc_box_acquire(daemon->views->published))->state;
	view->counters = daemon->views->counters;
	g_mutex_unlock(&daemon->views->lock);
	view->counters.sa = sa_counters(daemon->sa);
	view->counters.traps = responder_trap_count(daemon->responder);
	view->events = journal_recent(daemon->journal);
	return view;
}

struct daemon_view *daemon_view_ref(struct daemon_view *view)
{
	return g_atomic_rc_box_acquire(view);
}

static void clear_view(void *data)
{
	struct daemon_view *view = data;

	release_published((struct published *)view->state);
	json_decref(view->events);
}

void daemon_view_unref(struct daemon_view *view)
{
	if (view)
		g_atomic_rc_box_release_full(view, clear_view);
}
