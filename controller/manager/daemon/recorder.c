#include "controller/manager/daemon/recorder.h"

#include <inttypes.h>

#include "controller/manager/daemon/agenda.h"
#include "controller/manager/daemon/alarms.h"
#include "controller/manager/daemon/port_events.h"
#include "controller/manager/daemon/replication.h"
#include "controller/manager/daemon/storage.h"

bool recorder_pass_insists(const struct daemon *daemon, const struct pass *pass)
{
	return pass->confirms && configuration_is_held(daemon) && storage_memory(daemon)->managers.count;
}

static struct intent gather(const struct daemon *daemon, const struct pass *pass, const struct plan *plan, bool doubts)
{
	const struct loaded_spec *current = configuration_current(daemon);
	const struct revision *head = storage_head(daemon);
	struct intent intent = { .memory = storage_memory(daemon),
				 .plan = plan,
				 .names = pass->options.names,
				 .by = authorship_of("drain", "fabctl", agenda_cause(daemon)),
				 .timer = pass->timer,
				 .confirm_within_ms = pass->options.confirm_within_ms,
				 .overrules = *pass->overrules ? pass->overrules : NULL,
				 .insists = recorder_pass_insists(daemon, pass),
				 .now_ms = daemon_time(daemon),
				 .written = storage_written_names(daemon),
				 .outgoing = configuration_in_force(daemon) };

	if (!doubts || !head->number) {
		intent.spec = current->spec;
		intent.commit = current->commit;
		intent.delegated = plan->target->delegated;
	}
	if (*pass->by.source)
		intent.by = pass->by;
	else if (record_brings_spec(head, &intent))
		intent.by = *current->by.source ? current->by
						: authorship_of(current->applied ? "apply" : "reload", "unknown", NULL);
	else if (intent.insists)
		intent.by = record_authorship("resume", pass->options.author, "Confirms the spec in force");
	else if (record_list_changes(head, &intent) & CHANGES_QUARANTINE)
		intent.by = authorship_of("quarantine", "fabctl", agenda_cause(daemon));
	else if (record_list_changes(head, &intent) & CHANGES_DELEGATED)
		intent.by = authorship_of("partition", "fabctl", agenda_cause(daemon));
	else if (record_list_changes(head, &intent) == CHANGES_JOBS)
		intent.by = authorship_of("job", "fabctl", agenda_cause(daemon));
	return intent;
}

/* A spec from before the log is its first revision, so that there is something to go back to. */
static bool begin_log(struct daemon *daemon, GError **error)
{
	const struct loaded_spec *in_force = configuration_loaded_in_force(daemon);
	struct revision head = *storage_head(daemon);

	if (!in_force || *in_force->by.source || !record_is_beginning(&head, in_force->spec, storage_memory(daemon)))
		return true;
	if (!record_beginning(storage_log(daemon), &head, in_force->spec, in_force->applied, storage_memory(daemon),
			      daemon_time(daemon), error))
		return false;
	storage_set_head(daemon, &head);
	return true;
}

/*
 * Until the standbys have it, a revision is pending, and a crash undoes it. So a master that is killed never returns
 * with one that its successor has not heard of.
 */
static bool append(struct daemon *daemon, const struct intent *intent, bool vouches, GError **error)
{
	struct revision head = *storage_head(daemon);
	bool is_alone = !peers_list(daemon)->count;

	if (!record_revision(storage_log(daemon), &head, intent, is_alone ? REVISION_APPLYING : REVISION_PENDING,
			     error))
		return false;
	if (!is_alone) {
		replication_send_pending(daemon, &head, vouches);
		if (!revision_log_raise_outcome(storage_log(daemon), &head, REVISION_APPLYING, error))
			return false;
	}
	head.outcome = REVISION_APPLYING;
	storage_set_head(daemon, &head);
	return true;
}

static bool record(struct daemon *daemon, const struct pass *pass, const struct plan *plan, GError **error)
{
	bool is_refused = plan->target->gate->spec_is_refused;
	bool doubts = is_refused || (configuration_is_held(daemon) && !pass->confirms);

	if (!doubts && !begin_log(daemon, error))
		return false;
	/* A log must begin with some spec. One that is in doubt will do only for the sake of an operator's drain. */
	if (!storage_head(daemon)->number && (is_refused || (doubts && !*pass->by.source)))
		return true;
	const struct intent intent = gather(daemon, pass, plan, doubts);

	if (record_is_news(storage_head(daemon), &intent) &&
	    !append(daemon, &intent, !doubts && !configuration_is_paused(daemon), error))
		return false;
	/* The plan that is sent may be another, as under a pause. */
	if (intent.delegated)
		memory_set_delegated(storage_memory(daemon), delegated_ref(intent.delegated));
	return true;
}

bool recorder_record(struct daemon *daemon, const struct pass *pass, const struct plan *plan, bool is_refusable,
		     GError **error)
{
	g_autoptr(GError) cause = NULL;
	uint64_t before = storage_head(daemon)->number;
	bool had_failed = alarm_get(daemon, ALARM_LOG);

	if (!record(daemon, pass, plan, &cause) && is_refusable)
		return error_set(error, "%s", cause->message);
	storage_note_log(daemon, cause);
	if (g_str_equal(storage_head(daemon)->digest, plan->target->spec->digest))
		record_note_applied(storage_head(daemon), storage_memory(daemon));
	if (storage_head(daemon)->number != before || had_failed != (cause != NULL)) {
		configuration_attach(daemon);
		replication_finish(daemon);
	}
	return true;
}

void recorder_note_outcome(struct daemon *daemon, const struct plan *plan, bool is_complete)
{
	struct revision head = *storage_head(daemon);
	enum revision_outcome outcome = is_complete ? REVISION_COMPLETE : REVISION_INCOMPLETE;

	if (!head.number || head.outcome >= outcome || alarm_get(daemon, ALARM_LOG))
		return;
	g_autofree char *summary = revision_summary(&head);

	if (head.outcome == REVISION_APPLYING)
		journal_add(daemon->journal,
			    (struct event){ is_complete ? LOG_LEVEL_INFO : LOG_LEVEL_WARNING, "applied",
					    .cause = head.by.source, .revision = head.number,
					    .routine = is_complete && revision_is_by_clients(&head),
					    .ports = event_ports_of_plan(daemon, plan) },
			    "revision %" PRIu64 " by %s is in force%s: %s", head.number, head.by.author,
			    is_complete ? "" : ", but not all of it is on the fabric yet", summary);
	revision_log_raise_outcome(storage_log(daemon), &head, outcome, NULL);
	head.outcome = outcome;
	storage_set_head(daemon, &head);
	/* That of a client's change can wait for the next change, or the next poll. */
	if (!revision_is_by_clients(&head))
		agenda_advance(daemon, TASK_POLL, daemon_now(daemon));
}
