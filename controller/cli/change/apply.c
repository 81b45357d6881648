/* `apply`: plan, get approval, carry out; and again while that brings more of the fabric into sight. */
#include <stdio.h>

#include "controller/cli/change/apply.h"
#include "controller/cli/change/commands.h"
#include "controller/cli/change/planning.h"
#include "controller/cli/change/terminal.h"
#include "controller/cli/change/training.h"
#include "controller/cli/output.h"
#include "schema/spec/arguments.h"

/* Each round can switch on one more layer of ports. */
enum { MAX_ROUNDS = 8 };

static gboolean auto_approve;
static char *confirm_within;

const GOptionEntry apply_entries[] = {
	{ "auto-approve", 0, 0, G_OPTION_ARG_NONE, &auto_approve, "Do not ask first", NULL },
	{ "confirm-within", 0, 0, G_OPTION_ARG_FILENAME, (void *)&confirm_within,
	  "Have the daemon revert this, unless `fabctl confirm` comes in time", "DURATION" },
	G_OPTION_ENTRY_NULL,
};

struct applying {
	const struct options *options;
	struct planning planning;
	struct saved_plan *saved; /* or NULL */
	struct report *outcome;   /* of all rounds; NULL until one has been approved */
	struct findings findings; /* about the Sets */
	bool again;
};

static void applying_clear(struct applying *applying)
{
	planning_close(&applying->planning);
	saved_plan_free(applying->saved);
	report_free(applying->outcome);
	findings_clear(&applying->findings);
}

typedef struct applying applying_t;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(applying_t, applying_clear)

static bool must_ask(const struct applying *applying)
{
	return !applying->saved && !auto_approve && report_has_work(applying->planning.report);
}

/* Where stdout is for another format, a person who is asked still gets to read the plan. */
static bool show_plan(const struct applying *applying, GError **error)
{
	const struct report *plan = applying->planning.report;
	g_autoptr(GString) text = g_string_new(NULL);

	if (applying->options->style.format == FORMAT_TEXT)
		return cli_print_report(plan, &applying->options->style, error);
	if (must_ask(applying)) {
		report_render(plan, &(struct report_style){ .verbose = applying->options->style.verbose }, text);
		fputs(text->str, stderr);
	}
	return true;
}

static bool is_allowed(const struct planning *planning, GError **error)
{
	return !planning->report->refusal || error_set(error, "%s", planning->report->refusal);
}

/* The fabric may change while a person thinks, so their answer is treated as a saved plan. */
static bool ask(struct planning *planning, GError **error)
{
	g_autoptr(saved_plan_t) shown = planning_save(planning);

	planning->names_approved = true;
	return terminal_confirm(error) && planning_run(planning, error) && planning_matches(planning, shown, error) &&
	       is_allowed(planning, error);
}

static bool get_approval(struct applying *applying, GError **error)
{
	struct planning *planning = &applying->planning;

	if (applying->saved && !planning_matches(planning, applying->saved, error))
		return false;
	return show_plan(applying, error) && is_allowed(planning, error) &&
	       (!must_ask(applying) || ask(planning, error));
}

/* The first round's report becomes the outcome, and later ones add to it. */
static struct report *begin_outcome(struct applying *applying)
{
	struct planning *planning = &applying->planning;

	if (applying->outcome) {
		vec_each(item, &planning->report->changes)
			report_add_change(applying->outcome, &item->change, item->origin);
	} else {
		applying->outcome = g_steal_pointer(&planning->report);
		applying->outcome->kind = REPORT_APPLY;
		applying->outcome->sets = 0;
	}
	return applying->outcome;
}

static bool carry_out(struct applying *applying, GError **error)
{
	struct planning *planning = &applying->planning;
	struct report *outcome = begin_outcome(applying);
	/* A daemon carries on whatever happens to its client. */
	struct apply_options options = planning->session.client ? (struct apply_options){ 0 } : terminal_begin_apply();
	struct apply_result result = { 0 };
	bool complete = session_apply(&planning->session, &planning->request, planning->plan, options, &result, error);
	bool interrupted = terminal_end_apply();

	outcome->revision =
		planning->session.keeps_state || planning->session.client ? planning->session.head.number : 0;
	outcome->sets += result.sent;
	outcome->failed_sets += result.failed;
	findings_append(&applying->findings, &result.findings);
	findings_clear(&result.findings);
	applying->again = result.replan;
	if (!interrupted || (complete && !result.replan))
		return complete;
	g_clear_error(error);
	return error_set(error, "interrupted; the fabric is partly changed, and another apply will finish the work");
}

static void note_unfinished(struct applying *applying)
{
	findings_add(&applying->findings, (struct finding){ .kind = FINDING_PORT, .severity = SEVERITY_WARNING },
		     "ports were switched on, and what lies behind them was not in the plan; plan and apply again");
}

static bool apply_rounds(struct applying *applying, GError **error)
{
	for (unsigned round = 1;; round++) {
		if (!planning_run(&applying->planning, error))
			return false;
		if (round > 1 && !applying->planning.plan->sets.count)
			return true;
		if (round > 1 && (applying->saved || round > MAX_ROUNDS)) {
			note_unfinished(applying);
			return true;
		}
		if (!get_approval(applying, error) || !carry_out(applying, error))
			return false;
		if (!applying->again)
			return true;
		if (!await_enabled_links(&applying->planning.session, applying->planning.plan, error))
			return false;
		applying->planning.choices.rebalance = false;
		g_clear_pointer(&applying->planning.outgoing, spec_unref);
		applying->planning.outgoing = spec_ref(applying->planning.session.spec);
	}
}

/* What was wrong with the routes before is history by now, and text has shown the plan's findings already. */
static bool print_outcome(struct applying *applying, const GError *failure, GError **error)
{
	const struct report_style *style = &applying->options->style;
	struct report *outcome = applying->outcome;

	if (style->format == FORMAT_TEXT && !report_has_work(outcome) && !failure && !confirm_within)
		return true;
	findings_clear(&outcome->findings);
	if (style->format != FORMAT_TEXT && applying->planning.plan)
		findings_append(&outcome->findings, &applying->planning.plan->findings);
	if (style->format != FORMAT_TEXT)
		findings_append(&outcome->findings, &applying->planning.session.findings);
	findings_append(&outcome->findings, &applying->findings);
	findings_sort(&outcome->findings);
	outcome->refusal = failure ? report_keep(outcome, failure->message) : NULL;
	if (style->format == FORMAT_TEXT)
		putchar('\n');
	return cli_print_report(outcome, style, error);
}

/* A script or a pull request learns why in its own format. Text has the plan and the error already. */
static void print_refusal(struct applying *applying, const GError *failure)
{
	if (applying->options->style.format == FORMAT_TEXT || !applying->planning.report)
		return;
	begin_outcome(applying);
	print_outcome(applying, failure, NULL);
}

static struct spec *choose_spec(struct applying *applying, GError **error)
{
	const struct options *options = applying->options;
	struct plan_choices *choices = &applying->planning.choices;

	if (!options->argument_count)
		return session_load_spec(options, false, error);
	if (options->file || options->rebalance) {
		error_set(error, "a saved plan holds its own file and routes; leave out -f and --rebalance");
		return NULL;
	}
	applying->saved = saved_plan_load(options->arguments[0], error);
	if (!applying->saved)
		return NULL;
	applying->planning.names = applying->saved->names;
	applying->planning.names_approved = true;
	vec_unshare(&applying->planning.names);
	choices->rebalance = applying->saved->choices.rebalance;
	choices->allow_disruption |= applying->saved->choices.allow_disruption;
	return spec_ref(applying->saved->spec);
}

static bool open_for_apply(struct applying *applying, struct spec *spec, GError **error)
{
	struct session *session = &applying->planning.session;

	if (confirm_within &&
	    !arguments_read_duration("--confirm-within", confirm_within, &session->confirm_within_ms, error))
		return false;
	return planning_open(&applying->planning, applying->options, spec, NULL, true, error) &&
	       (!confirm_within || session->client ||
		error_set(error, "--confirm-within needs a running daemon, which keeps the time; start one with "
				 "`fabctl run`, or "
				 "name its --state-dir"));
}

static enum exit_status apply_spec(struct applying *applying, struct spec *spec, GError **error)
{
	if (!open_for_apply(applying, spec, error))
		return EXIT_ERROR;
	bool done = apply_rounds(applying, error) && plan_is_whole(applying->planning.plan, error);

	if (!applying->outcome) {
		print_refusal(applying, *error);
		return EXIT_ERROR;
	}
	/* Even half an apply is saved and reported; the first error is the one that is told. */
	done &= session_save_sim(&applying->planning.session, *error ? NULL : error);
	done &= print_outcome(applying, *error, *error ? NULL : error);
	return done ? EXIT_FINE : EXIT_ERROR;
}

static struct applying begin(const struct options *options)
{
	return (struct applying){ .options = options,
				  .planning.choices = { options->rebalance, options->allow_disruption } };
}

enum exit_status apply_earlier_spec(const struct options *options, struct spec *spec, uint64_t revision, GError **error)
{
	g_auto(applying_t) applying = begin(options);

	applying.planning.session.rollback_to = revision;
	return apply_spec(&applying, spec, error);
}

static enum exit_status run(const struct options *options, GError **error)
{
	g_auto(applying_t) applying = begin(options);
	g_autoptr(spec_t) spec = choose_spec(&applying, error);

	return spec ? apply_spec(&applying, spec, error) : EXIT_ERROR;
}

const struct command apply_command = {
	.name = "apply",
	.arguments = "[PLAN]",
	.summary = "Make the fabric match the file, or carry out a saved plan",
	.max_arguments = 1,
	.option_sets = OPTIONS_FILE | OPTIONS_FABRIC | OPTIONS_STATE | OPTIONS_CHOICES | OPTIONS_ALONE,
	.formats = FORMATS_FOR_PEOPLE,
	.entries = apply_entries,
	.run = run,
};
