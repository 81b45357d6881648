/* `fabctl trace`. */
#include "controller/observe/trace/trace.h"
#include "controller/cli/observe/commands.h"
#include "controller/cli/output.h"
#include "schema/base/log.h"

static int chosen_sl = G_MININT;

static const GOptionEntry entries[] = {
	{ "sl", 0, 0, G_OPTION_ARG_INT, &chosen_sl, "Show the lanes of this service level, not the partition's",
	  "0-15" },
	G_OPTION_ENTRY_NULL,
};

static bool find_by_lid(const struct fabric *fabric, const char *number, uint32_t *port, GError **error)
{
	g_autoptr(lid_map_t) lids = lid_map_installed(fabric);
	bool is_hex = !g_ascii_strncasecmp(number, "0x", 2);
	guint64 lid = 0;

	if (g_ascii_string_to_unsigned(is_hex ? number + 2 : number, is_hex ? 16 : 10, 1, LID_UNICAST_MAX, &lid,
				       NULL) &&
	    (*port = lids->owner[lid]) != NONE)
		return true;
	return error_set(error, "no port has LID %s; name the node instead", number);
}

static bool find_end(const struct scope *scope, const char *text, uint32_t *port, GError **error)
{
	if (g_str_has_prefix(text, "lid:"))
		return find_by_lid(scope->fabric, text + strlen("lid:"), port, error);
	if (!identity_lookup(scope, text, port, error)) {
		if (g_ascii_string_to_unsigned(text, 10, 1, LID_UNICAST_MAX, NULL, NULL))
			g_prefix_error(error, "if a LID is meant, write lid:%s; ", text);
		return false;
	}
	*port = port_endport(scope->fabric, *port);
	return port_is_endport(scope->fabric, *port) ||
	       error_set(error, "`%s` is not cabled to this subnet; name another port", text);
}

/* The fabric does not store which SL a path has, so this works it out as the SA would. */
static unsigned choose_sl(const struct session *session, const struct trace *trace)
{
	g_auto(findings_t) ignored = { 0 };
	g_auto(observed_routes_t) observed = { 0 };
	struct plan_inputs inputs = session_plan_inputs(session);

	if (chosen_sl != G_MININT)
		return (unsigned)chosen_sl;
	inputs.target.gate.mode = GATE_AUDIT;
	g_autoptr(target_t) target =
		trace->has_file ? target_compute(&inputs.target, TARGET_PORTS, &observed, &ignored, NULL) : NULL;

	if (trace->has_file && !target)
		log_warning("the file cannot be applied to this fabric, so the SL shown is the partition's; see "
			    "`fabctl plan`");
	return trace_default_sl(trace, target);
}

/* Without counters, a trace is still worth having. The result lives in the arena. */
static const struct explanation *judge_hops(struct arena *arena, struct session *session, const struct trace *trace)
{
	const struct fabric *fabric = trace->scope->fabric;
	struct host_list *ends = arena_array(arena, struct host_list, 1);
	const struct crossings *crossings = crossings_find(arena, fabric, trace->ends, 2);
	g_autoptr(GError) error = NULL;

	if (!trace->ways[0].hop_count && !trace->ways[1].hop_count)
		return NULL;
	struct health *health = observe_health_of(session, trace->scope, crossings->ports, 0, &error);

	if (error)
		log_warning("no hop is judged by its counters: %s", error->message);
	else if (health->ports_silent)
		log_warning("%zu of the ports on the way gave no counters; see `fabctl health`", health->ports_silent);
	/* With no hosts, no link is compared with another host's: any two may talk, however unlike. */
	return explain(arena,
		       &(struct explain_inputs){ trace->scope, ends, crossings,
						 .health = arena_adopt(arena, health, (GDestroyNotify)health_unref) });
}

static bool print(const struct trace *trace, enum format format, GError **error)
{
	g_autoptr(GString) out = g_string_new(NULL);

	if (format == FORMAT_JSON)
		return cli_print_json(trace_to_json(trace), error);
	trace_render_text(trace, out);
	return cli_print(out, error);
}

static enum exit_status run(const struct options *options, GError **error)
{
	g_autoptr(arena_t) arena = arena_new();
	g_auto(session_t) session = { .topics = TOPIC_ADAPTIVE_ROUTING | TOPIC_FDR10 };
	bool is_default = false;

	if (chosen_sl != G_MININT && (chosen_sl < 0 || chosen_sl >= SL_COUNT)) {
		error_set(error, "--sl %d: give a service level from 0 to 15", chosen_sl);
		return EXIT_ERROR;
	}
	g_autoptr(spec_t) spec = observe_load_spec(options, &is_default, error);

	if (!spec || !session_open(&session, options, spec, false, error) ||
	    !session_discover(&session, DISCOVER_PKEYS | DISCOVER_LFT, error))
		return EXIT_ERROR;
	if (session.cabling_only)
		log_warning("%s gives only the cabling, so nothing is routed; trace the fabric, a snapshot, or what "
			    "`fabctl apply --sim-save FILE` leaves",
			    options->sim);
	const struct scope scope = session_scope(&session, arena);
	struct trace trace = { .scope = &scope, .has_file = !is_default };

	if (!find_end(&scope, options->arguments[0], &trace.ends[0], error) ||
	    !find_end(&scope, options->arguments[1], &trace.ends[1], error))
		return EXIT_ERROR;
	if (trace.ends[0] == trace.ends[1]) {
		error_set(error, "both ends are %s; name two different ports", port_name(arena, &scope, trace.ends[0]));
		return EXIT_ERROR;
	}
	if (!trace_permission(arena, &trace, error) ||
	    !trace_ways(arena, &trace, choose_sl(&session, &trace), session.smp, error))
		return EXIT_ERROR;
	trace.explanation = judge_hops(arena, &session, &trace);
	if (!print(&trace, options->style.format, error) || !session_save_sim(&session, error))
		return EXIT_ERROR;
	return trace_connects(&trace) ? EXIT_FINE : EXIT_DRIFT;
}

const struct command trace_command = {
	.name = "trace",
	.arguments = "A B",
	.summary = "Show the hops between two ports, and whether they may talk",
	.min_arguments = 2,
	.max_arguments = 2,
	.option_sets = OPTIONS_FILE | OPTIONS_FABRIC | OPTIONS_STATE,
	.formats = FORMATS_TEXT_OR_JSON,
	.entries = entries,
	.run = run,
};
