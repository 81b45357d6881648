/* The new specs. Other revisions, such as drains and jobs, matter only by the routes that they move. */
#include "controller/observe/explain/analysis.h"
#include "policies/cabling/summary.h"
#include "schema/base/bitset.h"
#include "schema/fabric/place.h"

static const char *const deeds[SETTING_CHANGE_COUNT] = {
	[LOWER_MTU] = "lowered the MTU of",
	[OTHER_LANES] = "changed the lanes or their arbitration at",
	[FEWER_PARTITIONS] = "took a membership from",
};

/* Appends what the revision did in this way to the ports on the hosts' links. */
static void describe_change(const struct analysis *analysis, const struct reroute *record, enum setting_change change,
			    GString *out)
{
	VEC(const char *) names = { 0 };

	vec_each(changed, &record->changed) {
		uint32_t port = changed->change == change ? fabric_find_place(analysis->fabric, changed->place) : NONE;

		if (port != NONE && bitset_has(analysis->inputs->crossings->ports, port))
			vec_push(&names, port_name(analysis->arena, analysis->scope, port));
	}
	if (names.count)
		g_string_append_printf(out, "; it %s %s", deeds[change],
				       names_summary(analysis->arena, names.items, names.count));
	vec_free(&names);
}

static void report(const struct analysis *analysis, const struct revision *revision)
{
	struct arena *arena = analysis->arena;
	g_autofree char *summary = revision_summary(revision);
	g_autoptr(GString) done = g_string_new(NULL);
	struct cause cause = { CAUSE_REVISION,
			       RANK_CONTEXT,
			       (double)revision->number,
			       NONE,
			       arena_printf(arena, "revision %" G_GUINT64_FORMAT, revision->number),
			       .time_ms = revision->time_ms };

	vec_each(record, &analysis->inputs->history->reroutes)
		for (enum setting_change change = 0;
		     record->revision == revision->number && change < SETTING_CHANGE_COUNT; change++)
			describe_change(analysis, record, change, done);
	cause.evidence = arena_printf(arena, "%s by %s at %s%s%s", revision->by.source, revision->by.author,
				      analysis_time(arena, revision->time_ms), done->len ? "" : ": ",
				      done->len ? done->str : summary);
	if (done->len) {
		cause.rank = RANK_REVISION;
		cause.remedy = arena_printf(arena,
					    "see `fabctl diff %" G_GUINT64_FORMAT " %" G_GUINT64_FORMAT
					    "`; if it was not meant, mend the file or use `fabctl rollback`",
					    revision->number - 1, revision->number);
	}
	analysis_add(analysis, cause);
}

void find_revisions(const struct analysis *analysis)
{
	vec_each(revision, &analysis->inputs->history->revisions)
		if (revision->spec_since == revision->number)
			report(analysis, revision);
}
