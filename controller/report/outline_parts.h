/* What fills an outline's sections. */
#pragma once

#include "controller/report/outline.h"

static inline void outline_add_row(struct outline *outline, enum section_name section, struct row row)
{
	vec_push(&outline->sections[section].rows, row);
}

void outline_add_refusals(struct outline *outline, const struct report *report);
/* The file's changes, the drift, and their impact. */
void outline_add_changes(struct outline *outline, const struct report *report, bool verbose);
void outline_add_routes(struct outline *outline, const struct report *report);
void outline_add_findings(struct outline *outline, const struct report *report, bool verbose);

/* Whether a plan changes any route, or its figures differ from one moment to another. */
bool outline_routes_are_news(const struct report *report);
/* A sentence, if `rebalance: manual` holds back a better bandwidth; else NULL. */
const char *outline_rebalance_gain(struct arena *arena, const struct report *report);
