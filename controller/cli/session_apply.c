/* A session's one write: directly, or through the daemon that is running. */
#include "controller/cli/session.h"
#include "controller/reconcile/driver/writes.h"
#include "controller/reconcile/state/keyfile.h"
#include "controller/reconcile/state/record.h"
#include "controller/reconcile/state/state.h"
#include "controller/report/json.h"
#include "policies/managers.h"
#include "policies/settings/settings.h"
#include "schema/base/json.h"
#include "schema/base/log.h"
#include "schema/spec/load.h"

bool session_read_log(struct session *session, GError **error)
{
	if (!session->state_dir)
		return true;
	session->log = revision_log_open(session->state_dir, session->keeps_state, &session->findings, error);
	if (!session->log || !store_load(session->state_dir, session->log, &session->stored, &session->findings, error))
		return false;
	session->head = revision_log_head(session->log);
	return session->client || record_restore(session->log, &session->head, session->memory, error);
}

static enum timer_request timer_of(const struct session *session)
{
	return record_timer_of_apply(session->confirm_within_ms, session->rollback_to);
}

/* A plan on a snapshot stands for the apply that the snapshot's own daemon will make. */
static bool has_daemon(const struct session *session)
{
	return session->client || (session->sim && managers_master_is_ours(session->fabric, session->memory));
}

void session_list_refusals(const struct session *session, const struct request *request, const struct plan *plan,
			   struct findings *reasons)
{
	g_autoptr(GError) timer = NULL;

	plan_list_refusals(plan, request->allow_disruption, reasons);
	if (!record_respects_timer(&session->head, session->spec->digest, timer_of(session), &timer))
		findings_add(reasons, (struct finding){ FINDING_STATE, SEVERITY_ERROR, .subject = "daemon" }, "%s",
			     timer->message);
	if (has_daemon(session))
		return;
	plan_list_hindrances(plan, reasons);
	if (!session->options->ignore_silent_manager)
		plan_list_silent_masters(plan, reasons);
}

/* Those about the Sets. The rest repeat the findings of the plan. */
static void take_findings(struct findings *findings, const json_t *list)
{
	g_auto(findings_t) all = { 0 };

	for (size_t i = 0; i < json_array_size(list); i++)
		findings_add_from_json(&all, json_array_get(list, i));
	vec_each(finding, &all.list)
		if (finding->kind == FINDING_PORT || finding->kind == FINDING_NOT_HONOURED ||
		    finding->kind == FINDING_STATE)
			findings_add(findings, *finding, "%s", finding->message);
}

static bool apply_through_daemon(struct session *session, const struct request *request, const struct plan *plan,
				 struct apply_result *result, GError **error)
{
	const struct target_inputs *inputs = &request->inputs.target;
	g_autofree char *approved = plan_digest(plan);
	const struct client_apply_options options = { inputs->moves == MOVES_ALL,
						      request->allow_disruption,
						      session->daemon.version,
						      inputs->gate.names,
						      approved,
						      session->confirm_within_ms,
						      session->rollback_to };
	json_t *bundle = spec_to_bundle(session->spec);
	json_auto_t *reply = client_apply(session->client, bundle, &options, error);

	json_decref(bundle);
	if (!reply)
		return false;
	bool complete = json_is_true(json_object_get(reply, "complete"));

	result->sent = (size_t)json_integer_value(json_object_get(reply, "sets"));
	result->failed = (size_t)json_integer_value(json_object_get(reply, "failed"));
	take_findings(&result->findings, json_object_get(reply, "findings"));
	for (size_t i = 0; i < json_array_size(json_object_get(reply, "standbys")); i++)
		findings_add_from_json(&result->findings, json_array_get(json_object_get(reply, "standbys"), i));
	if (*json_text_of(reply, "confirm_by"))
		findings_add(&result->findings,
			     (struct finding){ FINDING_STATE, SEVERITY_WARNING, .subject = "daemon" },
			     "this is reverted at %s, unless `fabctl confirm` comes first",
			     json_text_of(reply, "confirm_by"));
	session->head = revision_log_head(session->log);
	return complete ||
	       (*json_text_of(reply, "withheld")
			? error_set(error, "%s", json_text_of(reply, "withheld"))
			: error_set(error,
				    "the daemon has adopted the file, but could not make every change yet; it keeps "
				    "trying, and `fabctl status` shows how far it is"));
}

static int64_t now_ms(void)
{
	return g_get_real_time() / 1000;
}

/* The next `fabctl run` starts from this spec. */
static bool store_spec(struct session *session, GError **error)
{
	struct stored_spec *stored = &session->stored;
	bool is_same = stored->spec && g_str_equal(stored->spec->digest, session->spec->digest) &&
		       !settings_differ_beyond_digest(stored->spec, session->spec);

	if (is_same && !stored->doubt && !stored->unproven && !stored->is_from_log)
		return true;
	spec_unref(stored->spec);
	stored->spec = spec_ref(session->spec);
	stored->applied = true;
	stored->doubt = DOUBT_NONE;
	stored->unproven = stored->is_from_log = false;
	stored->keeps_priority = session->rollback_to;
	stored->commit = session->head.commit;
	return store_save(session->state_dir, stored, &session->head, error);
}

/* What the hook of a one-shot apply needs. */
struct writer {
	struct session *session;
	struct accepted_names names;
};

/* Keys, LIDs and the revision must be on disk before any port holds them. */
static bool store_intent(void *context, const struct plan *plan, bool must_store G_GNUC_UNUSED, GError **error)
{
	const struct writer *writer = context;
	struct session *session = writer->session;
	const struct intent intent = { session->spec,
				       session->memory,
				       plan,
				       writer->names,
				       record_authorship_of_apply(NULL, session->rollback_to),
				       .timer = timer_of(session),
				       .now_ms = now_ms(),
				       .outgoing = session->stored.spec };
	g_autoptr(GError) cause = NULL;

	if (!keyfile_remember(session->state_dir, &session->keyring, error) ||
	    !state_save_memory(session->state_dir, session->memory, error) ||
	    (record_is_news(&session->head, &intent) &&
	     !record_revision(session->log, &session->head, &intent, REVISION_APPLYING, error)))
		return false;
	record_note_applied(&session->head, session->memory);
	if (store_spec(session, &cause))
		state_mark_outdated(session->state_dir, false);
	else
		log_warning("%s", cause->message);
	return true;
}

static bool begin_log(struct session *session, GError **error)
{
	const struct stored_spec *stored = &session->stored;

	return !session->keeps_state || !record_is_beginning(&session->head, stored->spec, session->memory) ||
	       record_beginning(session->log, &session->head, stored->spec, stored->applied, session->memory, now_ms(),
				error);
}

bool session_apply(struct session *session, const struct request *request, const struct plan *plan,
		   struct apply_options options, struct apply_result *result, GError **error)
{
	struct writer writer = { session, request->inputs.target.gate.names };
	const struct subnet subnet = {
		session->fabric, session->memory, session->smp, options, session->keeps_state ? store_intent : NULL,
		&writer
	};
	g_autoptr(GError) cause = NULL;
	g_auto(findings_t) reasons = { 0 };

	*result = (struct apply_result){ 0 };
	session_list_refusals(session, request, plan, &reasons);
	if (!refuse_for(&reasons, error))
		return false;
	if (session->client)
		return apply_through_daemon(session, request, plan, result, error);
	if (!begin_log(session, error))
		return false;
	bool applied = driver_execute(request, plan, &subnet, result, error);
	bool is_recorded = session->keeps_state && g_str_equal(session->head.digest, session->spec->digest);

	if (is_recorded)
		revision_log_raise_outcome(
			session->log, &session->head,
			applied && plan_is_whole(plan, NULL) ? REVISION_COMPLETE : REVISION_INCOMPLETE, NULL);
	if (is_recorded && !state_save_memory(session->state_dir, session->memory, &cause))
		findings_add(&result->findings,
			     (struct finding){ .kind = FINDING_STATE,
					       .severity = SEVERITY_WARNING,
					       .subject = session->state_dir },
			     "%s", cause->message);
	return applied;
}
