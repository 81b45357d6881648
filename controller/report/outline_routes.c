/* The table of the routes' figures. */
#include "controller/report/outline_parts.h"
#include "controller/report/words.h"

enum figure { FIGURE_HEADING, FIGURE_PROOF, FIGURE_LOAD, FIGURE_BANDWIDTH, FIGURE_LENGTH, FIGURE_COUNT };

static const char *figure_text(struct arena *arena, const struct report *report, enum route_moment moment,
			       enum figure figure)
{
	static const char *const headings[ROUTE_MOMENTS] = { "now", "after", "with --rebalance" };
	const struct route_figures *routes = &report->routes[moment];

	switch (figure) {
	case FIGURE_HEADING:
		return headings[moment];
	case FIGURE_PROOF:
		if (routes->unreachable_pairs)
			return arena_printf(arena, "%s cut off", counted(arena, routes->unreachable_pairs, "pair"));
		return routes->sound ? "sound" : "not sound";
	case FIGURE_LOAD:
		return routes->busiest_link ? counted(arena, routes->busiest_load, "host pair") : NULL;
	case FIGURE_BANDWIDTH:
		return routes->bandwidth > 0 ? arena_printf(arena, "%.1f%% of link rate", routes->bandwidth * 100)
					     : NULL;
	default:
		return routes->max_hops
			       ? arena_printf(arena, "%.2f hops, at most %u", routes->mean_hops, routes->max_hops)
			       : NULL;
	}
}

static bool same_figures(const struct route_figures *a, const struct route_figures *b)
{
	return a->sound == b->sound && a->unreachable_pairs == b->unreachable_pairs &&
	       a->busiest_load == b->busiest_load && a->max_hops == b->max_hops &&
	       G_APPROX_VALUE(a->bandwidth, b->bandwidth, 5e-4) && G_APPROX_VALUE(a->mean_hops, b->mean_hops, 5e-3);
}

/* A column for each moment that differs from the one before it.  */
static unsigned moments_to_show(const struct report *report)
{
	const struct route_figures *previous = NULL;
	unsigned shown = 0;

	for (unsigned moment = 0; moment < ROUTE_MOMENTS; moment++) {
		const struct route_figures *routes = &report->routes[moment];

		if (routes->known && !(previous && same_figures(previous, routes))) {
			shown |= 1U << moment;
			previous = routes;
		}
	}
	return shown;
}

void outline_add_routes(struct outline *outline, const struct report *report)
{
	static const char *const labels[FIGURE_COUNT] = { "", "verdict", "busiest link", "bandwidth", "path length" };
	unsigned shown = moments_to_show(report);
	bool one_column = !(shown & (shown - 1));

	if (report->engine)
		outline_add_row(
			outline, SECTION_ROUTES,
			(struct row){ .mark = MARK_PLAIN,
				      .text = arena_printf(outline->arena, "%-14s%s%s%s", "engine", report->engine,
							   report->engine_reason ? ": " : "",
							   report->engine_reason ? report->engine_reason : "") });
	for (enum figure figure = one_column ? FIGURE_PROOF : FIGURE_HEADING; figure < FIGURE_COUNT; figure++) {
		g_autoptr(GString) line = g_string_new(NULL);
		const char *busiest = NULL;
		bool any = false;

		g_string_printf(line, "%-14s", labels[figure]);
		for (enum route_moment moment = 0; moment < ROUTE_MOMENTS; moment++) {
			if (!(shown >> moment & 1))
				continue;
			const char *text = figure_text(outline->arena, report, moment, figure);

			g_string_append_printf(line, "%-23s ", text ? text : "-");
			any |= text != NULL;
			if (figure == FIGURE_LOAD && moment != ROUTES_REBALANCED)
				busiest = report->routes[moment].busiest_link;
		}
		if (any)
			outline_add_row(outline, SECTION_ROUTES,
					(struct row){ MARK_PLAIN, arena_strdup(outline->arena, g_strchomp(line->str)),
						      busiest, NULL });
	}
	if (report->routes[ROUTES_REBALANCED].known && !(shown >> ROUTES_REBALANCED & 1))
		outline_add_row(outline, SECTION_ROUTES,
				(struct row){ .mark = MARK_PLAIN, .text = "--rebalance   would gain nothing" });
}

bool outline_routes_are_news(const struct report *report)
{
	unsigned shown = moments_to_show(report);

	vec_each(item, &report->changes)
		if (item->change.kind == FINDING_ROUTING)
			return true;
	return shown & (shown - 1);
}

const char *outline_rebalance_gain(struct arena *arena, const struct report *report)
{
	const struct route_figures *after = &report->routes[ROUTES_AFTER], *fresh = &report->routes[ROUTES_REBALANCED];

	if (!fresh->known || same_figures(after, fresh) || fresh->bandwidth < after->bandwidth + 1e-3)
		return NULL;
	return arena_printf(arena, "Rebalancing would raise bandwidth from %.1f%% to %.1f%%.", after->bandwidth * 100,
			    fresh->bandwidth * 100);
}
