/* `fabctl health`. */
#include "controller/cli/observe/commands.h"
#include "controller/cli/output.h"
#include "controller/observe/explain/crossings.h"
#include "controller/observe/explain/hosts.h"
#include "policies/cabling/summary.h"
#include "schema/base/log.h"

enum { DEFAULT_TOP = 10, LONGEST_SAMPLE_MS = 24 * HOUR_MS };

static char *interval;
static int top = DEFAULT_TOP;

static const GOptionEntry entries[] = {
	{ "interval", 'i', 0, G_OPTION_ARG_FILENAME, (void *)&interval, "Judge rates, from two readings this far apart",
	  "30s" },
	{ "top", 'n', 0, G_OPTION_ARG_INT, &top, "List up to this many links, and always those over a threshold",
	  "10" },
	G_OPTION_ENTRY_NULL,
};

bool observe_parse_interval(const char *text, unsigned *milliseconds, GError **error)
{
	static const struct {
		const char *name;
		double milliseconds;
	} units[] = { { "", 1000 }, { "ms", 1 }, { "s", 1000 }, { "min", 60000 }, { "h", HOUR_MS } };
	char *unit = NULL;
	double number = g_ascii_strtod(text, &unit);

	for (size_t i = 0; i < G_N_ELEMENTS(units); i++) {
		double value = number * units[i].milliseconds;

		if (g_str_equal(unit, units[i].name) && value >= 1 && value <= LONGEST_SAMPLE_MS) {
			*milliseconds = (unsigned)value;
			return true;
		}
	}
	return error_set(error, "--interval %s: give a duration from 1ms to 24h, in ms, s, min or h", text);
}

/* *began is when the reading did. */
static struct reading *take_reading(struct session *session, const uint64_t *ports, struct counter_history *history,
				    uint64_t *began, GError **error)
{
	const struct spec_smp *limits = &session->spec->subnet.manager.smp;

	*began = session->transport->ops->now(session->transport);
	struct reading *readings =
		counters_read(session->fabric, session->transport,
			      &(struct reader_options){
				      .timeout_ms = limits->timeout_ms, .retries = limits->retries, .ports = ports },
			      error);

	/* All at one time, so that a sample of over an hour loses nothing. */
	if (readings)
		counter_history_add(history, session->fabric, readings, 0, UINT32_MAX);
	return readings;
}

struct health *observe_health_of(struct session *session, const struct scope *scope, const uint64_t *ports,
				 unsigned sample_ms, GError **error)
{
	g_auto(counter_history_t) history = { 0 };
	g_autofree struct reading *first = NULL;
	g_autoptr(vendor_answers_t) earlier = NULL;
	uint64_t began = 0, ended = 0;

	if (!node_is_live(session->fabric, fabric_port(session->fabric, session->fabric->local_port)->node)) {
		error_set(error,
			  "%s is not Active, and counters can be read only on a fabric that is up; run `fabctl apply` "
			  "or a subnet manager first",
			  session->transport->name);
		return NULL;
	}
	if (sample_ms) {
		if (!(first = take_reading(session, ports, &history, &began, error)) ||
		    !session_survey(session, TOPIC_HEALTH, ports, error))
			return NULL;
		earlier = vendor_answers_ref(session->fabric->vendor);
		log_info("reading the counters again in %g s", sample_ms / 1000.0);
		smp_pause(session->smp, sample_ms);
	}
	g_autofree struct reading *readings = take_reading(session, ports, &history, &ended, error);

	if (!readings || !session_survey(session, TOPIC_HEALTH, ports, error))
		return NULL;
	/* One reading gives no rate. */
	for (uint32_t port = 0; first && port < session->fabric->ports.count; port++)
		if (first[port].outcome == READING_SILENT)
			readings[port].outcome = READING_SILENT;
	return health_judge(&(struct health_inputs){ scope,
						     readings,
						     &history,
						     sample_ms ? JUDGE_SAMPLE : JUDGE_TOTALS,
						     sample_ms ? ended - began : 0,
						     { earlier, ended - began },
						     ports });
}

struct health *observe_health(struct session *session, const struct scope *scope, unsigned sample_ms, GError **error)
{
	return observe_health_of(session, scope, NULL, sample_ms, error);
}

void observe_warn_of_simulation(const struct session *session)
{
	if (session->sim)
		log_warning("%s holds no counters, so this says nothing of the real cables",
			    session->options->sim ? session->options->sim : "the simulation for --without");
}

/* Those on the links that the hosts' routes cross. */
static const uint64_t *choose_ports(struct arena *arena, const struct scope *scope, const struct memory *memory,
				    char **words, GError **error)
{
	struct host_list hosts;

	if (!host_list_select(arena, scope, memory->jobs, memory->roster, (const char *const *)words, &hosts, error))
		return NULL;
	if (!hosts.ports.count && !error_set(error, "none of these hosts is in the fabric; see `fabctl events`"))
		return NULL;
	const struct crossings *crossings = crossings_find(arena, scope->fabric, hosts.ports.items, hosts.ports.count);

	if (hosts.missing.count)
		log_warning("not in the fabric: %s", names_summary(arena, hosts.missing.items, hosts.missing.count));
	if (crossings->dead_ends.count)
		log_warning("some routes among these hosts do not arrive; `fabctl explain` says where");
	return crossings->ports;
}

static void warn_of_idle_thresholds(const struct spec *spec, bool as_rates)
{
	vec_each(threshold, &spec->health.thresholds)
		if (as_rates ? !threshold->per_hour && threshold->total : !threshold->total && threshold->per_hour)
			log_warning("%s:%u: the limit on %s is judged only %s --interval", threshold->at.file,
				    threshold->at.line, counter_name(threshold->counter),
				    as_rates ? "without" : "with");
}

static bool print(const struct health *health, const struct report_style *style, GError **error)
{
	g_autoptr(GString) out = g_string_new(NULL);

	if (style->format == FORMAT_JSON)
		return cli_print_json(health_to_json(health, (size_t)top), error);
	health_render_text(health, (size_t)top, style->colour, out);
	return cli_print(out, error);
}

static enum exit_status run(const struct options *options, GError **error)
{
	g_autoptr(arena_t) arena = arena_new();
	g_auto(session_t) session = { 0 };
	unsigned sample_ms = 0;

	if ((interval && !observe_parse_interval(interval, &sample_ms, error)) ||
	    (top < 0 && !error_set(error, "--top %d: give a number of links", top)))
		return EXIT_ERROR;
	g_autoptr(spec_t) spec = observe_load_spec(options, NULL, error);

	if (!spec || !session_open(&session, options, spec, false, error) ||
	    !session_discover(&session, DISCOVER_PKEYS | (options->argument_count ? DISCOVER_LFT : 0), error))
		return EXIT_ERROR;
	warn_of_idle_thresholds(spec, sample_ms);
	observe_warn_of_simulation(&session);
	const struct scope scope = session_scope(&session, arena);
	const uint64_t *ports = NULL;

	if (options->argument_count &&
	    !(ports = choose_ports(arena, &scope, session.memory, options->arguments, error)))
		return EXIT_ERROR;
	g_autoptr(health_t) health = observe_health_of(&session, &scope, ports, sample_ms, error);

	if (!health || !print(health, &options->style, error) || !session_save_sim(&session, error))
		return EXIT_ERROR;
	if (health->passed_links || health->heat.list.count)
		return EXIT_DRIFT;
	return health->ports_silent || health->rates_unknown ? EXIT_ERROR : EXIT_FINE;
}

const struct command health_command = {
	.name = "health",
	.arguments = "[SELECTOR...]",
	.summary = "Rank the links by their errors and their congestion",
	.max_arguments = G_MAXUINT,
	.option_sets = OPTIONS_FILE | OPTIONS_FABRIC | OPTIONS_STATE,
	.formats = FORMATS_TEXT_OR_JSON,
	.entries = entries,
	.run = run,
};
