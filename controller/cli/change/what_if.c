#include "controller/cli/change/what_if.h"

#include "controller/cli/change/terminal.h"
#include "controller/cli/output.h"
#include "controller/report/what_if.h"
#include "schema/base/log.h"

struct question {
	bool tries_each;
	char **names; /* all but `any`; or NULL */
};

static void question_clear(struct question *question)
{
	g_strfreev(question->names);
}

typedef struct question question_t;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(question_t, question_clear)

static struct question question_of(const struct options *options)
{
	g_autoptr(GStrvBuilder) names = g_strv_builder_new();
	struct question question = { 0 };

	for (char **word = options->without; *word; word++) {
		if (g_str_equal(*word, WITHOUT_ANY))
			question.tries_each = true;
		else
			g_strv_builder_add(names, *word);
	}
	question.names = g_strv_builder_end(names);
	if (!*question.names)
		g_clear_pointer(&question.names, g_strfreev);
	return question;
}

static bool find_places(const struct plan *plan, char **names, struct failure *failure, GError **error)
{
	const struct scope scope = plan_scope(plan);

	for (char **name = names; *name; name++) {
		uint32_t port = NONE;

		if (!session_find_without(&scope, *name, &port, error))
			return false;
		if (fabric_port(plan->fabric, port)->number && fabric_port(plan->fabric, port)->peer == NONE)
			log_warning("--without %s: that port has no link as it is", *name);
		vec_push(&failure->places, port);
	}
	return true;
}

static struct what_if *try_named(const struct planning *planning, char **names, bool *loses_local_port, GError **error)
{
	g_autoptr(baseline_t) baseline = baseline_new(planning->plan, &planning->request.inputs);
	g_auto(failure_t) failure = { 0 };

	if (!find_places(planning->plan, names, &failure, error))
		return NULL;
	failure_try_in_full(&failure, baseline);
	*loses_local_port = failure.loses_local_port;
	return what_if_of_named(baseline, &failure);
}

static struct what_if *try_each(const struct planning *planning, char **already_down)
{
	g_autoptr(baseline_t) baseline = baseline_new(planning->plan, &planning->request.inputs);
	g_auto(failure_list) failures = single_failures_try(baseline, terminal_show_failures);

	terminal_clear_progress();
	return what_if_of_each(baseline, &failures, (const char *const *)already_down);
}

static enum baseline_kind baseline_kind_of(const struct planning *planning)
{
	for (uint32_t node = 0; node < planning->plan->fabric->nodes.count; node++)
		if (node_is_live(planning->plan->fabric, node))
			return report_has_work(planning->report) ? BASELINE_PLANNED : BASELINE_INSTALLED;
	return BASELINE_COLD;
}

static bool plan_the_rest(struct planning *planning, char **names, GError **error)
{
	if (!session_suppose(&planning->session, names, error) || !planning_run(planning, error))
		return false;
	/* The routes that a failure moves have not strayed. */
	vec_each(item, &planning->report->changes)
		if (item->origin == ORIGIN_DRIFT && item->change.kind == FINDING_ROUTING)
			item->origin = ORIGIN_UNKNOWN;
	return true;
}

/* People get the answer, and the errors that were there before the failure. */
static bool print_for_people(const struct report *whole, const struct what_if *what_if,
			     const struct report_style *style, GError **error)
{
	g_autoptr(report_t) shown = report_new(REPORT_PLAN, whole->file, whole->digest);

	shown->census = whole->census;
	shown->what_if = what_if;
	vec_each(finding, &whole->findings.list)
		if (finding->severity == SEVERITY_ERROR || style->verbose)
			findings_add(&shown->findings, *finding, "%s", finding->message);
	return cli_print_report(shown, style, error);
}

/* Programs get the answer beside the plan for the rest, or if that is NULL, for the whole fabric. */
static bool print(const struct report *whole, const struct report *rest, const struct what_if *what_if,
		  const struct report_style *style, GError **error)
{
	struct report shown = rest ? *rest : *whole;

	if (style->format == FORMAT_TEXT || style->format == FORMAT_MARKDOWN)
		return print_for_people(whole, what_if, style, error);
	shown.what_if = what_if;
	return cli_print_report(&shown, style, error);
}

/* The device that is asked about may be the very one that cannot hold the spec. */
static bool plan_only_the_rest(struct planning *planning, const struct question *question, const GError *cause,
			       const struct report_style *style, GError **error)
{
	if (question->tries_each || !planning->session.fabric || !plan_the_rest(planning, question->names, NULL))
		return error_set(error, "%s", cause->message);
	log_warning("there is nothing to compare with, so this is the plan for what is left. The whole fabric has no "
		    "plan: %s",
		    cause->message);
	return cli_print_report(planning->report, style, error);
}

bool what_if_run(struct planning *planning, const struct options *options, GError **error)
{
	g_auto(question_t) question = question_of(options);
	g_autoptr(what_if_t) what_if = NULL;
	g_autoptr(GError) cause = NULL;
	bool loses_local_port = false;

	if (!planning_run(planning, &cause))
		return plan_only_the_rest(planning, &question, cause, &options->style, error);
	enum baseline_kind baseline = baseline_kind_of(planning);

	if (!question.tries_each && !(what_if = try_named(planning, question.names, &loses_local_port, error)))
		return false;
	/* From a port that is cut off, discovery would find only what is cut off with it. */
	bool plans_rest = question.names && (!loses_local_port || options->sim_save);
	g_autoptr(report_t) whole = plans_rest ? g_steal_pointer(&planning->report) : NULL;

	if (plans_rest && !plan_the_rest(planning, question.names, &cause) && question.tries_each)
		return error_set(error, "%s", cause->message);
	if (question.tries_each)
		what_if = try_each(planning, question.names);
	what_if->baseline = baseline;
	return print(whole ? whole : planning->report, plans_rest ? planning->report : NULL, what_if, &options->style,
		     error) &&
	       (!cause || error_set(error, "%s", cause->message));
}
