/* A what-if in words. */
#include "controller/report/groups.h"
#include "controller/report/outline_parts.h"
#include "controller/report/rings.h"
#include "controller/report/what_if_ranking.h"
#include "controller/report/what_if_sentence.h"
#include "controller/report/words.h"
#include "policies/cabling/summary.h"
#include "schema/base/text.h"

enum { PARTITIONS_SHOWN = 8 };

G_GNUC_PRINTF(4, 5)
static void add_row(struct outline *outline, enum section_name section, char mark, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	const char *text = arena_vprintf(outline->arena, format, args);

	va_end(args);
	outline_add_row(outline, section, (struct row){ mark, .text = text });
}

static const char *folded(struct outline *outline, const name_list *names, bool verbose)
{
	return names_summary_within(outline->arena, names->items, names->count, verbose ? SIZE_MAX : MEMBERS_WIDTH);
}

static void add_cut_off(struct outline *outline, const struct reported_failure *failure, bool verbose)
{
	size_t shown = verbose ? failure->partitions.count : MIN(failure->partitions.count, PARTITIONS_SHOWN);

	if (failure->hosts.count)
		add_row(outline, SECTION_CUT_OFF, CHANGE_REMOVE, "%s", folded(outline, &failure->hosts, verbose));
	if (failure->switches.count)
		add_row(outline, SECTION_CUT_OFF, CHANGE_REMOVE, "%s %s",
			failure->switches.count == 1 ? "switch" : "switches",
			folded(outline, &failure->switches, verbose));
	for (size_t i = 0; i < shown; i++) {
		const struct partition_loss *loss = &failure->partitions.items[i];
		bool has_all = loss->hosts.count == failure->hosts.count;

		add_row(outline, SECTION_CUT_OFF, MARK_PLAIN, "Partition %s loses %s of its %s%s%s", loss->name,
			text_count(loss->hosts.count).text, counted(outline->arena, loss->members, "host port"),
			has_all ? "." : ": ", has_all ? "" : folded(outline, &loss->hosts, verbose));
	}
	if (shown < failure->partitions.count)
		add_row(outline, SECTION_CUT_OFF, MARK_PLAIN, "and %s; -v lists each",
			counted(outline->arena, failure->partitions.count - shown, "more partition"));
}

static void add_manager(struct outline *outline, const struct what_if *what_if, const struct reported_failure *failure)
{
	if (failure->standby)
		add_row(outline, SECTION_REROUTE, MARK_DISRUPTION,
			"The manager on %s is cut off, so a standby must take over first. There is one on %s.",
			what_if->manager, failure->standby);
	else
		add_row(outline, SECTION_REROUTE, MARK_DISRUPTION,
			"The manager on %s is cut off, and the rest has no standby. Nothing is rerouted until a "
			"manager "
			"runs there.",
			what_if->manager);
}

static void add_new_routes(struct outline *outline, const struct what_if *what_if,
			   const struct reported_failure *failure)
{
	const uint64_t *load = what_if->busiest_load;

	if (!g_str_equal(failure->engine, what_if->engine))
		add_row(outline, SECTION_REROUTE, MARK_DISRUPTION, "The engine changes from %s to %s: %s.",
			what_if->engine, failure->engine, what_if->engine_reason);
	if (failure->moves_path_sls)
		add_row(outline, SECTION_REROUTE, MARK_DISRUPTION,
			"Paths get new SLs. Running jobs keep their old SLs, and can deadlock until they reconnect.");
	vec_each(warning, &failure->warnings)
		add_row(outline, SECTION_REROUTE, MARK_DISRUPTION, "%s", *warning);
	if (failure->switches_rewritten)
		add_row(outline, SECTION_REROUTE, MARK_PLAIN, "The %s engine rewrites %s on %s.", failure->engine,
			counted(outline->arena, failure->routes_rewritten, "route"),
			counted(outline->arena, failure->switches_rewritten, "switch"));
	else
		add_row(outline, SECTION_REROUTE, MARK_PLAIN, "No route has to change.");
	if (load[ROUTES_AFTER] > load[ROUTES_BEFORE])
		add_row(outline, SECTION_REROUTE, MARK_PLAIN,
			"The load of the busiest link rises from %s to %s, on %s.",
			text_count(load[ROUTES_BEFORE]).text, counted(outline->arena, load[ROUTES_AFTER], "host pair"),
			what_if->busiest_link);
}

static void add_reasons(struct outline *outline, const char *unroutable)
{
	g_auto(GStrv) lines = g_strsplit(unroutable, "\n", -1);

	for (char **line = lines; *line; line++)
		add_row(outline, SECTION_REROUTE, MARK_DISRUPTION, "%s", *line);
}

static void add_named(struct outline *outline, const struct what_if *what_if, bool verbose)
{
	const struct reported_failure *failure = what_if->failures.items;

	outline->headline = failure_sentence(outline->arena, what_if, failure);
	add_cut_off(outline, failure, verbose);
	if (failure->loses_manager && (failure->engine || failure->unroutable))
		add_manager(outline, what_if, failure);
	if (failure->unroutable)
		add_reasons(outline, failure->unroutable);
	if (failure->engine)
		add_new_routes(outline, what_if, failure);
	rings_add_to_outline(outline, what_if->store, verbose);
}

void what_if_add_to_outline(struct outline *outline, const struct what_if *what_if, bool verbose)
{
	static const char *const caveats[] = {
		[BASELINE_PLANNED] = "The figures are for the fabric and its routes once the file is applied. `fabctl "
				     "plan` shows what that "
				     "changes.",
		[BASELINE_COLD] =
			"The fabric has no routes yet. The figures are for the routes that fabctl would install.",
	};
	struct section *sections = outline->sections;

	sections[SECTION_CUT_OFF].title = "Cut off for good";
	sections[SECTION_REROUTE].title = "Reroute";
	sections[SECTION_WORST].title = "The worst of each kind";
	sections[SECTION_BARE_SWITCHES].title = "Switches without hosts";
	sections[SECTION_CABLES].title = "Cables between switches";
	sections[SECTION_SWITCHES_WITH_HOSTS].title = "Switches with hosts";
	sections[SECTION_BASELINE].title = "Note";
	sections[SECTION_FINDINGS].title = "Findings that are there already";
	sections[SECTION_RINGS].is_background = false;
	(what_if->tries_each ? ranking_add_to_outline : add_named)(outline, what_if, verbose);
	if (caveats[what_if->baseline])
		add_row(outline, SECTION_BASELINE, MARK_PLAIN, "%s", caveats[what_if->baseline]);
}
