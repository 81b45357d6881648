/* `fabctl report`. */
#include <unistd.h>

#include "controller/cli/observe/commands.h"
#include "controller/cli/output.h"
#include "controller/cli/simulation.h"
#include "controller/observe/explain/recall.h"
#include "controller/observe/map/answers.h"
#include "controller/observe/map/map.h"
#include "controller/report/drift.h"
#include "policies/cabling/cabling.h"
#include "schema/base/date.h"
#include "schema/base/file.h"
#include "schema/base/log.h"
#include "schema/base/since.h"
#include "schema/fabric/place.h"

enum { PLOTTED_LINKS = 10 };

typedef VEC(struct port_place) place_list;

static char *output, *since, **explained;

static const GOptionEntry entries[] = {
	{ "output", 'o', 0, G_OPTION_ARG_FILENAME, (void *)&output, "Write the page here", "FILE.html" },
	{ "explain", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, (void *)&explained,
	  "Draw the routes of these hosts, and why they are slow", "SELECTOR" },
	{ "since", 0, 0, G_OPTION_ARG_FILENAME, (void *)&since, "How far --explain looks back", "TIME" },
	G_OPTION_ENTRY_NULL,
};

/* A fabric that cannot hold the file is when a map is wanted most, so that is a finding and not a failure. */
static void audit(const struct session *session, const struct scope *scope, struct findings *findings)
{
	g_autoptr(GError) error = NULL;
	struct request request = { .inputs = session_plan_inputs(session) };

	request.inputs.kind = PLAN_AUDIT;
	g_autoptr(plan_t) plan = driver_plan(&request, &error);

	if (plan) {
		if (session->cabling_only)
			findings_append(findings, &plan->findings);
		else
			plan_drift(plan, findings);
		return;
	}
	cabling_check(scope, date_today(), findings);
	findings_add(findings,
		     (struct finding){ .kind = FINDING_STATE, .severity = SEVERITY_ERROR, .subject = "audit" },
		     "only the cabling could be checked: %s", error->message);
}

/*
 * A declared fabric has no routes or partitions, and a what-if has routes into what was taken away. Both are simulated,
 * so they can be drawn as a manager would leave them.
 */
static bool apply_to_simulator(struct session *session, struct findings *findings)
{
	g_autoptr(GError) error = NULL;
	struct request request = { .inputs = session_plan_inputs(session) };
	const struct subnet subnet = { session->fabric, session->memory, session->smp, .prepare = NULL };
	struct apply_result result = { 0 };

	g_assert(session->sim);
	request.inputs.kind = PLAN_ENFORCE;
	g_autoptr(plan_t) plan = driver_plan(&request, &error);
	bool applied = plan && driver_execute(&request, plan, &subnet, &result, &error);

	findings_clear(&result.findings);
	if (applied)
		session->cabling_only = false;
	else
		findings_add(findings,
			     (struct finding){ .kind = FINDING_STATE, .severity = SEVERITY_ERROR, .subject = "plan" },
			     "the planned routes and partitions cannot be shown: %s", error->message);
	return applied;
}

static void add_link(place_list *places, const struct fabric *fabric, uint32_t port)
{
	vec_push(places, port_place(fabric, port));
	if (fabric_port(fabric, port)->peer != NONE)
		vec_push(places, port_place(fabric, fabric_port(fabric, port)->peer));
}

/* The page cannot ask for more later, so it gets the counters of the links that a reader will look at first. */
static void add_history(const char *state_dir, const struct map_inputs *map, const struct explanation *explanation)
{
	const struct fabric *fabric = map->scope->fabric;
	g_autoptr(GError) error = NULL;
	g_autoptr(archive_t) archive = archive_open(state_dir, &error);
	place_list places = { 0 };

	for (size_t i = 0; map->health && i < MIN(map->health->links.count, PLOTTED_LINKS); i++)
		add_link(&places, fabric, map->health->links.items[i].ends[0].port);
	for (size_t i = 0; explanation && i < MIN(explanation->causes.count, PLOTTED_LINKS); i++)
		if (explanation->causes.items[i].port != NONE)
			add_link(&places, fabric, explanation->causes.items[i].port);
	if (!archive || !map_store_history(map->answers, archive, places.items, places.count, &error))
		log_warning("the map has no history: %s", error->message);
	vec_free(&places);
}

/* What a live page would ask its daemon. The history is that of the real fabric, so a supposed one has none. */
static bool add_answers(struct session *session, const struct map_inputs *map, int64_t since_ms, GError **error)
{
	g_autoptr(arena_t) arena = arena_new();
	const char *state_dir = map->planned || map->without ? NULL : session->state_dir;
	const struct explanation *explanation = NULL;
	struct host_list hosts;

	if (explained) {
		if (map->cabling_only)
			return error_set(error, "--explain: only the cabling is known, so there are no routes to "
						"follow; use the fabric, or a snapshot");
		if (!session_survey(session, TOPIC_ADAPTIVE_ROUTING | TOPIC_FDR10, NULL, error) ||
		    !host_list_select(arena, map->scope, session->memory->jobs, session->memory->roster,
				      (const char *const *)explained, &hosts, error))
			return false;
		const struct explain_inputs inputs = { map->scope, &hosts,
						       crossings_find(arena, session->fabric, hosts.ports.items,
								      hosts.ports.count),
						       map->health, .jobs = session->memory->jobs };

		explanation = explain_with_history(arena, &inputs, state_dir, since_ms);
		json_object_set_new(map->answers, "explain", map_explanation(explanation));
	}
	if (state_dir)
		add_history(state_dir, map, explanation);
	return true;
}

static void add_health(struct findings *findings, const struct health *health)
{
	for (size_t i = 0; i < health->passed_links; i++)
		health_add_finding(findings, &health->links.items[i], NULL);
	findings_append(findings, &health->heat);
	health_note_gaps(findings, health);
}

static bool draw(struct session *session, bool has_file, int64_t since_ms, GString *page, GError **error)
{
	g_autoptr(arena_t) arena = arena_new();
	g_autoptr(GError) unread = NULL;
	g_auto(findings_t) findings = { 0 };
	json_auto_t *answers = json_object();
	const struct options *options = session->options;
	bool is_supposed = simulation_is_declared(options) || (options->without && !session->cabling_only);
	bool planned = has_file && is_supposed && apply_to_simulator(session, &findings);
	const struct scope scope = session_scope(session, arena);
	/* No snapshot holds counters, and the simulator's zeros would pass for health. */
	g_autoptr(health_t) health = session->sim ? NULL : observe_health(session, &scope, 0, &unread);

	if (unread)
		log_warning("the map has no counters: %s", unread->message);
	if (has_file)
		audit(session, &scope, &findings);
	else
		cabling_check(&scope, date_today(), &findings);
	if (health)
		add_health(&findings, health);
	findings_append(&findings, &session->findings);
	findings_sort(&findings);
	const struct map_inputs map = { &scope,
					&findings,
					health,
					has_file,
					.cabling_only = session->cabling_only,
					.planned = planned,
					.without = (const char *const *)options->without,
					.holds = session->memory->holds,
					.quarantine = session->memory->quarantine,
					.answers = answers };

	if (!add_answers(session, &map, since_ms, error))
		return false;
	g_autoptr(GString) data = map_data(&map);

	map_page(data, page);
	return true;
}

/* Leaves 0 if none is given. */
static bool read_since(int64_t *since_ms, GError **error)
{
	int64_t since_us = 0;

	if (!since)
		return true;
	if (!explained)
		return error_set(error, "--since says how far --explain looks back; give both, or neither");
	if (!since_parse(since, g_get_real_time(), &since_us, error)) {
		g_prefix_error(error, "--since: ");
		return false;
	}
	*since_ms = MAX(since_us / 1000, 1);
	return true;
}

static enum exit_status run(const struct options *options, GError **error)
{
	g_autoptr(GString) page = g_string_new(NULL);
	g_auto(session_t) session = { 0 };
	bool is_default = false;
	int64_t since_ms = 0;

	if (!output && isatty(STDOUT_FILENO)) {
		error_set(error, "the report is a web page; name its file, as in `fabctl report -o map.html`");
		return EXIT_ERROR;
	}
	g_autoptr(spec_t) spec = read_since(&since_ms, error) ? observe_load_spec(options, &is_default, error) : NULL;

	if (!spec || (output && !output_spares_inputs(output, options, spec, error)) ||
	    !session_open(&session, options, spec, false, error) || !session_discover_for_audit(&session, error) ||
	    !session_save_sim(&session, error))
		return EXIT_ERROR;
	if (!draw(&session, !is_default, since_ms, page, error) ||
	    !(output ? file_write(output, page->str, page->len, 0666, error) : cli_print(page, error)))
		return EXIT_ERROR;
	if (output)
		log_info("wrote %s; open it in a browser", output);
	return EXIT_FINE;
}

const struct command report_command = {
	.name = "report",
	.summary = "Write a map of the fabric and its findings, as one web page",
	.option_sets = OPTIONS_FILE | OPTIONS_FABRIC | OPTIONS_STATE,
	.entries = entries,
	.run = run,
};
