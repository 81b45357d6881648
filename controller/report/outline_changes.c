/* The sections of a plan that say what changes, and for whom. */
#include "controller/report/groups.h"
#include "controller/report/outline_parts.h"
#include "controller/report/words.h"
#include "policies/settings/settings.h"
#include "schema/base/text.h"

static void add_change(struct outline *outline, enum section_name section, const struct change *change)
{
	outline_add_row(outline, section,
			(struct row){ (char)change->action,
				      arena_printf(outline->arena, "%s %s", change->subject, change->text), NULL,
				      change->disruption });
}

static void add_group(struct outline *outline, enum section_name section, const GPtrArray *group)
{
	const struct change *first = group->pdata[0];
	const char *subjects =
		change_group_subjects(outline->arena, group, first->pkey ? MEMBERS_WIDTH : SUBJECTS_WIDTH);

	outline->folded = true;
	outline_add_row(outline, section,
			(struct row){ (char)first->action,
				      arena_printf(outline->arena, "%s %s", subjects, first->summary),
				      counted(outline->arena, group->len, "change"), first->disruption });
}

/* They come folded, except that partitions may change alike. */
static void add_settings(struct outline *outline, const struct report *report, enum section_name section, bool verbose)
{
	g_auto(change_groups_t) groups = change_groups_new();
	struct arena *arena = outline->arena;

	vec_each(item, &report->changes)
		if (item->key && (item->origin == ORIGIN_DRIFT) == (section == SECTION_DRIFT))
			change_groups_add(&groups, &item->change);
	for (guint g = 0; g < groups.list->len; g++) {
		const GPtrArray *group = groups.list->pdata[g];
		bool folds = !verbose && group->len > 1 && ((const struct change *)group->pdata[0])->pkey;

		for (guint i = 0; i < (folds ? 1 : group->len); i++) {
			const struct change *change = group->pdata[i];
			const char *subject =
				folds ? change_group_subjects(arena, group, MEMBERS_WIDTH) : change->subject;
			const char *place = change->at.file && !folds
						    ? arena_printf(arena, "%s:%u", change->at.file, change->at.line)
						    : NULL;

			outline_add_row(outline, section,
					(struct row){ (char)change->action, setting_line(arena, subject, change->text),
						      place, NULL });
		}
	}
}

static void add_changes(struct outline *outline, const struct report *report, enum section_name section, bool verbose)
{
	g_auto(change_groups_t) groups = change_groups_new();

	add_settings(outline, report, section, verbose);
	vec_each(item, &report->changes)
		if (!item->key && (item->origin == ORIGIN_DRIFT) == (section == SECTION_DRIFT))
			change_groups_add(&groups, &item->change);
	for (guint g = 0; g < groups.list->len; g++) {
		const GPtrArray *group = groups.list->pdata[g];

		if (!verbose && group->len > 1)
			add_group(outline, section, group);
		else
			for (guint i = 0; i < group->len; i++)
				add_change(outline, section, group->pdata[i]);
	}
}

/* One row for each thing that running jobs will notice. */
static void add_disruptions(struct outline *outline, const struct report *report)
{
	g_autoptr(GHashTable) counts = g_hash_table_new(g_str_hash, g_str_equal);
	g_autoptr(GPtrArray) order = g_ptr_array_new();

	vec_each(item, &report->changes) {
		gpointer disruption = (gpointer)item->change.disruption;
		size_t *count = disruption ? g_hash_table_lookup(counts, disruption) : NULL;

		if (disruption && !count) {
			g_hash_table_insert(counts, disruption, count = arena_array(outline->arena, size_t, 1));
			g_ptr_array_add(order, disruption);
		}
		if (count)
			++*count;
	}
	for (guint i = 0; i < order->len; i++) {
		const size_t *count = g_hash_table_lookup(counts, order->pdata[i]);

		outline_add_row(outline, SECTION_IMPACT,
				(struct row){ MARK_DISRUPTION, order->pdata[i],
					      counted(outline->arena, *count, "change"), NULL });
	}
}

static void add_impact(struct outline *outline, const struct report *report)
{
	struct arena *arena = outline->arena;

	vec_each(group, &report->impact.groups) {
		const char *text = arena_printf(arena, "%s %s talk to %s", group->a.names,
						group->gained ? "will be able to" : "will no longer be able to",
						group->within ? "one another" : group->b.names);

		outline_add_row(outline, SECTION_IMPACT,
				(struct row){ group->gained ? CHANGE_ADD : CHANGE_REMOVE, text,
					      counted(arena, group->pairs, "pair"), NULL });
	}
	if (report->impact.groups_omitted)
		outline_add_row(outline, SECTION_IMPACT,
				(struct row){ .mark = MARK_PLAIN,
					      .text = arena_printf(
						      arena, "and %s; in all, %s gained and %s lost",
						      counted(arena, report->impact.groups_omitted, "smaller group"),
						      counted(arena, report->impact.pairs_gained, "pair"),
						      text_count(report->impact.pairs_lost).text) });
	if (!report->impact.pairs_gained && !report->impact.pairs_lost)
		outline_add_row(outline, SECTION_IMPACT,
				(struct row){ .mark = MARK_PLAIN, .text = "No host gains or loses a partner." });
}

void outline_add_changes(struct outline *outline, const struct report *report, bool verbose)
{
	bool has_memberships = report->impact.pairs_gained || report->impact.pairs_lost;

	vec_each(item, &report->changes)
		has_memberships |= item->change.kind == FINDING_PARTITION && !item->key;
	add_changes(outline, report, SECTION_CHANGES, verbose);
	add_changes(outline, report, SECTION_DRIFT, verbose);
	if (has_memberships)
		add_impact(outline, report);
	add_disruptions(outline, report);
}
