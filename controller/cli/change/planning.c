#include "controller/cli/change/planning.h"

#include "controller/reconcile/state/record.h"
#include "controller/reconcile/state/state.h"
#include "controller/report/headline.h"
#include "controller/report/risks.h"
#include "controller/report/settings.h"
#include "policies/gate/masters.h"
#include "policies/gate/roster_update.h"
#include "schema/base/text.h"
#include "schema/spec/load.h"

/* A change that mends a broken file must still get its plan, so an earlier file with errors is only a warning. */
static void load_base(struct planning *planning, const char *path)
{
	g_auto(diags_t) diags = { 0 };

	planning->base = spec_load_file(path, &diags);
	vec_each(diag, &diags.list) {
		if (diag->severity != SEVERITY_ERROR)
			continue;
		findings_add(&planning->session.findings,
			     (struct finding){ .kind = FINDING_STATE, .severity = SEVERITY_WARNING, .subject = path },
			     "the earlier file does not load, so drift is not shown apart: %s", diag->message);
		return;
	}
}

bool planning_open(struct planning *planning, const struct options *options, struct spec *spec, const char *base_file,
		   bool writer, GError **error)
{
	struct session *session = &planning->session;
	if (base_file && !g_file_test(base_file, G_FILE_TEST_EXISTS))
		return error_set(error, "--base %s: no such file; name the fabric.yaml from before this change",
				 base_file);
	session->prefer_daemon = true;
	if (!session_open(session, options, spec, writer, error) || !session_read_log(session, error))
		return false;
	struct spec *last = session->stored.spec;

	if (base_file)
		load_base(planning, base_file);
	else
		planning->base = spec_ref(last);
	planning->outgoing = spec_ref(last && !session->stored.unproven ? last : base_file ? planning->base : NULL);
	return true;
}

static bool changes_routes(const struct plan *plan)
{
	vec_each(set, &plan->sets)
		if (set->attribute == UMAD_SM_ATTR_LINEAR_FT)
			return true;
	return false;
}

/* What the earlier file would change too is drift. */
static struct report *report_against_base(const struct planning *planning, struct plan_inputs inputs)
{
	const struct session *session = &planning->session;
	const char *base_digest = planning->base ? planning->base->digest : session->memory->spec_digest;
	g_autoptr(plan_t) base = NULL;

	if (g_str_equal(base_digest, session->spec->digest) && !planning->choices.rebalance && !planning->names.count)
		return report_of_plan(planning->plan, planning->plan);
	if (planning->base && planning->plan->changes.count) {
		inputs.target.spec = planning->base;
		inputs.target.moves = MOVES_WORTHWHILE;
		inputs.target.gate = (struct gate_request){ 0 };
		/* Routes that do not change need not be computed twice. */
		inputs.kind = changes_routes(planning->plan) ? PLAN_ENFORCE : PLAN_AUDIT;
		base = driver_plan(&(struct request){ .inputs = inputs }, NULL);
	}
	return report_of_plan(planning->plan, base);
}

/* No key leaves a daemon, so it only says how many ports it would change. */
static void add_key_changes(struct report *report, size_t ports)
{
	g_autofree char *subject = g_strdup_printf("%s port%s", text_count(ports).text, text_plural(ports));
	struct change change = { .action = CHANGE_MODIFY,
				 .kind = FINDING_MANAGER,
				 .port = NONE,
				 .subject = subject,
				 .text = "will get another M_Key, protection level or lease" };

	report_add_change(report, &change, ORIGIN_UNKNOWN);
	report->sets += ports;
}

static void forget_plan(struct planning *planning)
{
	g_clear_pointer(&planning->plan, plan_free);
	g_clear_pointer(&planning->report, report_free);
}

/* Returns whether another manager may know more. A running daemon looks after its own roster. */
static bool doubt_roster(struct session *session)
{
	struct memory *memory = session->memory;
	struct past_masters masters = past_masters_find(session->fabric, NULL, memory, 0);

	bool is_doubted =
		!session->daemon.master &&
		(masters.known || masters.stranger || (session->state_dir && state_is_outdated(session->state_dir)) ||
		 roster_is_overtaken(memory->roster, session->fabric, session->spec->subnet.enforce_partitions));

	if (is_doubted)
		memory_set_roster(memory, roster_forget_keys(memory->roster));
	return is_doubted || session->stored.doubt;
}

static struct gate_request request_change(struct planning *planning)
{
	const struct session *session = &planning->session;
	g_autoptr(arena_t) arena = arena_new();

	if (!planning->names_approved) {
		const struct scope scope = session_scope(session, arena);

		vec_free(&planning->names);
		planning->names = gate_names_to_accept(&scope, planning->choices.allow_disruption);
	}
	return (struct gate_request){ .is_change = true,
				      .is_reviewed = true,
				      .is_undo = session->rollback_to ||
						 record_is_undo(&session->head, planning->outgoing, session->spec),
				      .outgoing = planning->outgoing,
				      .names = planning->names };
}

static void add_refusals(const struct planning *planning)
{
	const struct session *session = &planning->session;
	struct report *report = planning->report;
	g_autoptr(GError) first = NULL;

	/* It comes first, since nothing that the other reasons ask for would help. */
	if (*session->daemon.refusal && !planning->is_what_if && report_has_work(report))
		findings_add(&report->refusals, (struct finding){ FINDING_STATE, SEVERITY_ERROR, .subject = "daemon" },
			     "%s", session->daemon.refusal);
	/* A what-if is not going to be applied, so it does not matter who manages the fabric. */
	if (planning->is_what_if)
		plan_list_refusals(planning->plan, planning->choices.allow_disruption, &report->refusals);
	else
		session_list_refusals(session, &planning->request, planning->plan, &report->refusals);
	if (planning->choices.allow_disruption)
		risks_add_objections(report, planning->plan);
	else
		plan_list_objections(planning->plan, &report->objections);
	if (!refuse_for(&report->refusals, &first))
		report->refusal = report_keep(report, first->message);
}

bool planning_run(struct planning *planning, GError **error)
{
	struct session *session = &planning->session;
	unsigned tables = plan_tables_needed(session->spec) | (planning->base ? plan_tables_needed(planning->base) : 0);

	forget_plan(planning);
	session->topics = plan_topics_needed(session->spec);
	if (!(session->fabric ? session_rediscover : session_discover)(session, tables, error) ||
	    !session_survey_cables(session, error))
		return false;
	bool is_doubted = doubt_roster(session);
	struct request *request = &planning->request;

	*request = (struct request){ session_plan_inputs(session), true,
				     .allow_disruption = planning->choices.allow_disruption };
	request->inputs.target.gate = request_change(planning);
	request->inputs.target.gate.members = is_doubted ? MEMBERS_DOUBTED : MEMBERS_RECORDED;
	if (planning->choices.rebalance)
		request->inputs.target.moves = MOVES_ALL;
	planning->plan = driver_plan(request, error);
	if (!planning->plan)
		return false;
	planning->report = report_against_base(planning, request->inputs);
	if (session->daemon.m_key_changes)
		add_key_changes(planning->report, session->daemon.m_key_changes);
	settings_add_to_report(planning->report, planning->plan, planning->base, planning->outgoing,
			       session->client ? session->daemon.version.digest : session->memory->spec_digest);
	findings_append(&planning->report->findings, &session->findings);
	findings_sort(&planning->report->findings);
	headline_add_to_report(planning->report, planning->plan);
	add_refusals(planning);
	return true;
}

struct saved_plan *planning_save(const struct planning *planning)
{
	struct saved_plan *saved = saved_plan_of(planning->plan, planning->session.memory, planning->choices);

	saved->names = planning->names;
	vec_unshare(&saved->names);
	saved->key_changes = planning->session.daemon.m_key_changes;
	return saved;
}

bool planning_matches(const struct planning *planning, const struct saved_plan *approved, GError **error)
{
	g_autoptr(GError) cause = NULL;

	if (planning->session.daemon.m_key_changes > approved->key_changes)
		error_set(&cause, "M_Keys now need changes that the plan does not have");
	else if (saved_plan_covers(approved, planning->plan, planning->report, planning->session.memory, &cause))
		return true;
	return error_set(error, "the plan is stale: %s. Nothing was changed; plan again", cause->message);
}

void planning_close(struct planning *planning)
{
	forget_plan(planning);
	g_clear_pointer(&planning->base, spec_unref);
	g_clear_pointer(&planning->outgoing, spec_unref);
	vec_free(&planning->names);
	session_close(&planning->session);
}
