#include "controller/report/what_if_ranking.h"

#include "controller/report/outline_parts.h"
#include "controller/report/what_if_sentence.h"
#include "controller/report/words.h"
#include "policies/cabling/summary.h"
#include "schema/base/text.h"

enum { ROWS_SHOWN = 5, NAMES_WIDTH = 60 };

static const struct {
	enum section_name section;
	const char *noun;
} kinds[FAILURE_KINDS] = {
	[FAILURE_OF_BARE_SWITCH] = { SECTION_BARE_SWITCHES, "switch" },
	[FAILURE_OF_CABLE] = { SECTION_CABLES, "cable" },
	[FAILURE_OF_SWITCH_WITH_HOSTS] = { SECTION_SWITCHES_WITH_HOSTS, "switch" },
};

static void add_line(struct outline *outline, enum section_name section, const char *text, const char *note)
{
	outline_add_row(outline, section, (struct row){ MARK_PLAIN, text, .note = note });
}

static const char *columns(struct arena *arena, const char *bandwidth, const char *waiting, const char *lost,
			   const char *names)
{
	return arena_printf(arena, "%-10s %-20s %-16s %s", bandwidth, waiting, lost, names);
}

/* What the columns do not show; or NULL. */
static const char *remarks(struct arena *arena, const struct what_if *what_if, const struct reported_failure *failure)
{
	g_autoptr(GStrvBuilder) words = g_strv_builder_new();

	if (failure->unroutable)
		g_strv_builder_add(words, "cannot be routed");
	if (failure_splits(failure))
		g_strv_builder_add(words, "splits the fabric");
	if (failure->loses_manager)
		g_strv_builder_add(words, "cuts off the manager");
	if (failure->engine && !g_str_equal(failure->engine, what_if->engine))
		g_strv_builder_add(words, arena_printf(arena, "changes the engine to %s", failure->engine));
	if (failure->moves_path_sls)
		g_strv_builder_add(words, "changes path SLs");
	if (failure->warnings.count)
		g_strv_builder_add(words, "with a warning; name it in --without to read that");
	g_auto(GStrv) all = g_strv_builder_end(words);

	return *all ? arena_adopt(arena, g_strjoinv("; ", all), g_free) : NULL;
}

/* For failures that compare equal, of which the first has the most pairs that wait. */
static void add_alike(struct outline *outline, const struct what_if *what_if, const struct reported_failure *first,
		      size_t count)
{
	struct arena *arena = outline->arena;
	g_autofree const char **names = g_new(const char *, count);
	const char *waiting =
		arena_printf(arena, "%s%s", first[count - 1].pairs_waiting < first->pairs_waiting ? "up to " : "",
			     counted(arena, first->pairs_waiting, "pair"));

	for (size_t i = 0; i < count; i++)
		names[i] = first[i].name;
	add_line(outline, kinds[first->kind].section,
		 columns(arena, first->engine ? percent_text(arena, first->bandwidth) : "-",
			 first->pairs_waiting ? waiting : "-",
			 first->hosts.count ? counted(arena, first->hosts.count, "host port") : "-",
			 count == 1 && first->far_end ? arena_printf(arena, "%s to %s", first->name, first->far_end)
						      : names_summary_within(arena, names, count, NAMES_WIDTH)),
		 remarks(arena, what_if, first));
}

static void add_table(struct outline *outline, const struct what_if *what_if, const struct reported_failure *first,
		      const struct reported_failure *end, bool verbose)
{
	enum section_name section = kinds[first->kind].section;
	const char *noun = kinds[first->kind].noun;

	add_line(outline, section, columns(outline->arena, "bandwidth", "until rerouted", "for good", noun), NULL);
	for (unsigned rows = 0; first < end && (verbose || rows < ROWS_SHOWN); rows++) {
		size_t count = 1;

		while (!verbose && first + count < end && !failures_compare(first, first + count))
			count++;
		add_alike(outline, what_if, first, count);
		first += count;
	}
	if (first < end)
		add_line(outline, section,
			 arena_printf(outline->arena, "and %s more that rank lower; -v lists each",
				      text_count((size_t)(end - first)).text),
			 NULL);
}

/* Over all kinds. */
struct tally {
	size_t unroutable, splitting;
	const struct reported_failure *an_unroutable, *widest_split, *slowest;
};

static struct tally tally_of(const struct what_if *what_if)
{
	struct tally tally = { 0 };

	vec_each(failure, &what_if->failures) {
		if (failure->unroutable && !tally.unroutable++)
			tally.an_unroutable = failure;
		if (failure_splits(failure) &&
		    (!tally.splitting++ || failure->hosts.count > tally.widest_split->hosts.count))
			tally.widest_split = failure;
		if (failure->engine &&
		    (!tally.slowest || share_permille(failure->bandwidth) < share_permille(tally.slowest->bandwidth)))
			tally.slowest = failure;
	}
	return tally;
}

static const char *headline_of(struct arena *arena, const struct what_if *what_if)
{
	const struct tally tally = tally_of(what_if);
	g_autoptr(GString) text = g_string_new(NULL);

	if (!what_if->failures.count)
		return "The fabric has no switch, so there is no failure to try.";
	if (what_if->already_down)
		g_string_append_printf(text, "With %s down already: ", what_if->already_down);
	if (tally.splitting)
		g_string_append_printf(text, "%s split%s the fabric. The worst is %s, which cuts off %s.",
				       counted(arena, tally.splitting, "single failure"),
				       tally.splitting == 1 ? "s" : "", tally.widest_split->name,
				       counted(arena, tally.widest_split->hosts.count, "host port"));
	else
		g_string_append_printf(text, "%s single cable or switch splits the fabric.", text->len ? "no" : "No");
	if (tally.unroutable)
		g_string_append_printf(text, " After %s, such as %s, it can no longer be routed.",
				       counted(arena, tally.unroutable, "single failure"), tally.an_unroutable->name);
	if (tally.slowest && share_permille(tally.slowest->bandwidth) < share_permille(what_if->bandwidth))
		g_string_append_printf(text, " At worst, without %s, %s.", tally.slowest->name,
				       bandwidth_clause(arena, what_if, tally.slowest));
	return arena_strdup(arena, text->str);
}

void ranking_add_to_outline(struct outline *outline, const struct what_if *what_if, bool verbose)
{
	const struct reported_failure *all = what_if->failures.items;
	struct arena *arena = outline->arena;

	outline->headline = headline_of(arena, what_if);
	for (size_t first = 0, end = 0; first < what_if->failures.count; first = end) {
		while (end < what_if->failures.count && all[end].kind == all[first].kind)
			end++;
		add_line(outline, SECTION_WORST, failure_sentence(arena, what_if, &all[first]),
			 arena_printf(arena, "%s tried", counted(arena, end - first, kinds[all[first].kind].noun)));
		add_table(outline, what_if, all + first, all + end, verbose);
	}
	if (what_if->failures.count)
		add_line(outline, SECTION_WORST, "Without a host's cable: that one port is cut off for good.",
			 arena_printf(arena, "%s, not tried", counted(arena, what_if->host_ports, "cable")));
}
