#include "controller/report/rings.h"

#include <math.h>

#include "controller/report/json_words.h"
#include "policies/cabling/summary.h"
#include "schema/base/json.h"
#include "schema/base/text.h"

enum { RINGS_SHOWN = 12 };

static const char *title_of(struct report *report, const struct ring *ring)
{
	return report_keep(report, ring_title(report->arena, ring));
}

static int slowest_first(const void *left, const void *right)
{
	const struct reported_ring *a = left, *b = right;
	int order = COMPARE(a->bandwidth[ROUTES_AFTER], b->bandwidth[ROUTES_AFTER]);

	return order ? order : text_compare_natural(a->name, b->name);
}

void rings_add_to_report(struct report *report, const struct plan *plan)
{
	const struct ring_share *moments[ROUTE_MOMENTS] = { plan->rings.before, plan->rings.after,
							    plan->rings.rebalanced };
	const struct rings *rings = plan->target->rings;

	if (!plan->rings.after)
		return;
	report->rings.items = arena_array(report->arena, struct reported_ring, rings->list.count);
	for (size_t i = 0; i < rings->list.count; i++) {
		const struct ring_share *after = &plan->rings.after[i];
		struct reported_ring ring = { title_of(report, &rings->list.items[i]), rings->list.items[i].servers,
					      .sharers.items =
						      arena_array(report->arena, const char *, after->sharers.count) };

		for (unsigned moment = 0; moment < ROUTE_MOMENTS; moment++)
			ring.bandwidth[moment] = moments[moment] ? moments[moment][i].bandwidth : NAN;
		vec_each(other, &after->sharers)
			ring.sharers.items[ring.sharers.count++] = title_of(report, &rings->list.items[*other]);
		if (!isnan(after->bandwidth))
			report->rings.items[report->rings.count++] = ring;
	}
	vec_sort(&report->rings, slowest_first);
}

json_t *rings_to_json(const struct report *report)
{
	json_t *list = json_array();

	vec_each(ring, &report->rings) {
		json_t *sharers = json_array();
		json_t *object = json_pack("{s:s, s:I}", "name", ring->name, "servers", (json_int_t)ring->servers);

		for (unsigned moment = 0; moment < ROUTE_MOMENTS; moment++)
			json_object_set_new(object, moment_words[moment], json_real_or_null(ring->bandwidth[moment]));
		vec_each(name, &ring->sharers)
			json_array_append_new(sharers, json_string(*name));
		json_object_set_new(object, "shares_links_with", sharers);
		json_array_append_new(list, object);
	}
	return list;
}

void rings_from_json(struct report *report, const json_t *list)
{
	report->rings.items = arena_array(report->arena, struct reported_ring, json_array_size(list));
	for (size_t i = 0; i < json_array_size(list); i++) {
		const json_t *object = json_array_get(list, i), *sharers = json_object_get(object, "shares_links_with");
		struct reported_ring ring = {
			report_keep(report, json_text_of(object, "name")), json_count_of(object, "servers"),
			.sharers.items = arena_array(report->arena, const char *, json_array_size(sharers))
		};

		for (unsigned moment = 0; moment < ROUTE_MOMENTS; moment++) {
			const json_t *figure = json_object_get(object, moment_words[moment]);

			ring.bandwidth[moment] = json_is_number(figure) ? json_number_value(figure) : NAN;
		}
		for (; json_is_string(json_array_get(sharers, ring.sharers.count)); ring.sharers.count++)
			ring.sharers.items[ring.sharers.count] =
				report_keep(report, json_string_value(json_array_get(sharers, ring.sharers.count)));
		report->rings.items[report->rings.count++] = ring;
	}
}

static bool differ(double a, double b)
{
	return fabs(a - b) >= 0.005;
}

static struct row ring_row(struct arena *arena, const struct reported_ring *ring)
{
	double before = ring->bandwidth[ROUTES_BEFORE], after = ring->bandwidth[ROUTES_AFTER];
	double rebalanced = ring->bandwidth[ROUTES_REBALANCED];
	g_autoptr(GString) text = g_string_new(NULL);

	g_string_printf(text, "%s, %s servers: ", ring->name, text_count(ring->servers).text);
	if (differ(before, after))
		g_string_append_printf(text, "%.0f%% now, ", 100 * before);
	g_string_append_printf(text, "%.0f%%%s", 100 * after, differ(before, after) ? " after" : "");
	if (differ(rebalanced, after))
		g_string_append_printf(text, ", %.0f%% with --rebalance", 100 * rebalanced);
	return (struct row){ .mark = MARK_PLAIN,
			     .text = arena_strdup(arena, text->str),
			     .note = ring->sharers.count ? arena_printf(arena, "shares links with %s",
									names_summary(arena, ring->sharers.items,
										      ring->sharers.count))
							 : NULL };
}

void rings_add_to_outline(struct outline *outline, const struct report *report, bool verbose)
{
	size_t shown = verbose || report->rings.count <= RINGS_SHOWN + 1 ? report->rings.count : RINGS_SHOWN;
	struct section *section = &outline->sections[SECTION_RINGS];

	for (size_t i = 0; i < shown; i++)
		vec_push(&section->rows, ring_row(outline->arena, &report->rings.items[i]));
	if (shown == report->rings.count)
		return;
	vec_push(&section->rows,
		 (struct row){ .mark = MARK_PLAIN,
			       .text = arena_printf(outline->arena, "%s more: at least %.0f%%",
						    text_count(report->rings.count - shown).text,
						    100 * report->rings.items[shown].bandwidth[ROUTES_AFTER]) });
	outline->folded = true;
}
