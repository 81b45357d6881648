/* A session's one write: directly, or through the daemon that is running. */
#include "controller/cli/session.h"
#include "controller/reconcile/driver/writes.h"
#include "controller/reconcile/state/keyfile.h"
#include "controller/reconcile/state/state.h"
#include "controller/reconcile/state/store.h"
#include "controller/report/json.h"
#include "schema/base/json.h"
#include "schema/spec/load.h"

bool session_may_apply(const struct session *session, const struct request *request, const struct plan *plan,
		       GError **error)
{
	if (!session->client && (!plan_may_run_alone(plan, error) ||
				 (!session->options->ignore_silent_manager && !plan_has_no_silent_master(plan, error))))
		return false;
	return driver_admit(request, plan, error);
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
	const struct client_apply_options options = { inputs->moves == MOVES_ALL, request->allow_disruption,
						      session->daemon.version, inputs->gate.names, approved };
	json_t *bundle = spec_to_bundle(session->spec);
	json_auto_t *reply = client_apply(session->client, bundle, &options, error);

	json_decref(bundle);
	if (!reply)
		return false;
	bool complete = json_is_true(json_object_get(reply, "complete"));

	result->sent = (size_t)json_integer_value(json_object_get(reply, "sets"));
	result->failed = (size_t)json_integer_value(json_object_get(reply, "failed"));
	take_findings(&result->findings, json_object_get(reply, "findings"));
	return complete ||
	       (*json_text_of(reply, "withheld")
			? error_set(error, "%s", json_text_of(reply, "withheld"))
			: error_set(error,
				    "the daemon has adopted the file, but could not make every change yet; it keeps "
				    "trying, and `fabctl status` shows how far it is"));
}

/* Keys, LIDs and the spec must be on disk before any port holds them. */
static bool store_intent(void *context, const struct plan *plan G_GNUC_UNUSED, bool must_store G_GNUC_UNUSED,
			 GError **error)
{
	struct session *session = context;

	if (!keyfile_remember(session->state_dir, &session->keyring, error) ||
	    !state_save_memory(session->state_dir, session->memory, error) ||
	    !store_note_apply(session->state_dir, session->spec, error))
		return false;
	state_mark_outdated(session->state_dir, false);
	return true;
}

bool session_apply(struct session *session, const struct request *request, const struct plan *plan,
		   struct apply_options options, struct apply_result *result, GError **error)
{
	const struct subnet subnet = {
		session->fabric, session->memory, session->smp, options, session->keeps_state ? store_intent : NULL,
		session
	};
	g_autoptr(GError) cause = NULL;

	*result = (struct apply_result){ 0 };
	if (!session_may_apply(session, request, plan, error))
		return false;
	if (session->client)
		return apply_through_daemon(session, request, plan, result, error);
	bool applied = driver_execute(request, plan, &subnet, result, error);

	if (session->keeps_state && result->sent && !state_save_memory(session->state_dir, session->memory, &cause))
		findings_add(&result->findings,
			     (struct finding){ .kind = FINDING_STATE,
					       .severity = SEVERITY_WARNING,
					       .subject = session->state_dir },
			     "%s", cause->message);
	return applied;
}
