#include "controller/manager/daemon/pass_log.h"

#include "controller/observe/archive/archive.h"
#include "controller/report/json.h"
#include "schema/base/text.h"
#include "schema/fabric/place.h"

enum { CHANGES_KEPT_AS_EVENTS = 8 };

void pass_log_warnings(struct journal *journal, const struct plan *plan)
{
	const struct event event = { .level = LOG_LEVEL_WARNING, .kind = "disruption" };

	vec_each(finding, &plan->findings.list)
		if (finding->kind == FINDING_MANAGER && !g_strcmp0(finding->subject, "takeover"))
			journal_add(journal, (struct event){ .level = LOG_LEVEL_WARNING, .kind = "takeover" }, "%s",
				    finding->message);
	if (plan->sets.count && plan->target->routing->forced_moves)
		journal_add(journal, event, "%s", plan->target->routing->forced_moves);
	vec_each(change, &plan->changes) {
		if (change->kind != FINDING_ROUTING || !change->disruption)
			continue;
		journal_add(journal, event, "the routing changes although %s", change->disruption);
		return;
	}
}

static json_t *ports_of(const struct plan *plan, const struct change *change)
{
	const char *name = plan->target->identity->name[fabric_port(plan->fabric, change->port)->node];

	return json_pack("[o]", event_port(port_place(plan->fabric, change->port), name));
}

void pass_log_changes(struct journal *journal, const struct plan *plan, const char *cause, bool failed)
{
	struct event event = { .level = LOG_LEVEL_INFO, .kind = "change", .cause = cause, .routine = true };

	event.minor = plan->changes.count > CHANGES_KEPT_AS_EVENTS;
	vec_each(change, &plan->changes) {
		event.subject = change->subject;
		event.ports = event.minor ? NULL : ports_of(plan, change);
		journal_add(journal, event, "%s%s", change->text, failed ? " (attempted)" : "");
	}
}

void pass_log_drift(struct journal *journal, const struct plan *plan, const char *cause)
{
	const struct change *first = NULL;
	size_t count = 0;

	vec_each(change, &plan->changes)
		if (change->drift && !count++)
			first = change;
	if (first)
		journal_add(journal,
			    (struct event){ LOG_LEVEL_WARNING, "drift", first->subject, .cause = cause,
					    .ports = ports_of(plan, first) },
			    "%s; %s such difference%s being put right", first->drift, text_count(count).text,
			    count == 1 ? " is" : "s are");
}

void pass_log_outcome(struct journal *journal, const struct pass_outcome *outcome, const char *cause, double seconds)
{
	const struct apply_result *result = &outcome->result;
	const struct event event = { .level = outcome->failure ? LOG_LEVEL_ERROR : LOG_LEVEL_INFO,
				     .kind = "reconcile",
				     .cause = cause,
				     .routine = !outcome->failure };

	if (outcome->failure && result->failed)
		journal_add(journal, event, "%s of %s Sets failed, and will be tried again; the first on %s: %s",
			    text_count(result->failed).text, text_count(outcome->sets).text,
			    result->findings.list.items[0].subject, result->findings.list.items[0].message);
	else if (outcome->failure && result->settled)
		journal_add(journal, event, "%s", outcome->failure->message);
	else if (outcome->failure || result->links_train)
		journal_add(journal, event, "stopped after %s of %s Sets%s", text_count(result->sent).text,
			    text_count(outcome->sets).text, result->links_train ? ", until links have trained" : "");
	else
		journal_add(journal, event, "%s change%s, %s Set%s, %.0f ms", text_count(outcome->changes).text,
			    text_plural(outcome->changes), text_count(result->sent).text, text_plural(result->sent),
			    seconds * 1000);
}

void pass_describe(const struct plan *plan, const struct pass_outcome *outcome, const struct findings *findings,
		   json_t *out)
{
	json_t *changes = json_array();
	g_autoptr(GError) withheld = NULL;

	if (outcome->result.links_train && !outcome->failure)
		json_object_set_new(out, "training", json_true());
	if (!outcome->failure && !plan_is_whole(plan, &withheld))
		json_object_set_new(out, "withheld", json_string(withheld->message));
	vec_each(change, &plan->changes)
		json_array_append_new(changes, change_to_json(change));
	json_object_update_new(out, json_pack("{s:I, s:I, s:b, s:o, s:o}", "sets", (json_int_t)outcome->result.sent,
					      "failed", (json_int_t)outcome->result.failed, "complete",
					      !outcome->failure && !withheld, "changes", changes, "findings",
					      findings_to_json(findings)));
}
