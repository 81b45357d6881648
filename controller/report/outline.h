/* A report in words: titled sections of marked rows. Text and Markdown differ only in how they dress it. */
#pragma once

#include "controller/report/report.h"

/* What a row is, beyond the actions of a change. */
enum {
	MARK_PLAIN = ' ',
	MARK_DISRUPTION = '!',
	MARK_REFUSAL = 'x',
	MARK_ERROR = 'E',
	MARK_WARNING = 'W',
	MARK_INFO = 'I'
};

struct row {
	char mark; /* enum change_action, or one of the above */
	const char *text;
	const char *note;       /* of lesser interest; or NULL */
	const char *disruption; /* or NULL */
};

enum section_name {
	SECTION_REFUSALS,
	SECTION_RISKS,
	SECTION_CHANGES,
	SECTION_DRIFT,
	SECTION_IMPACT,
	SECTION_DELEGATED,
	SECTION_ROUTES,
	SECTION_CUT_OFF, /* these six, and the baseline, are a what-if's */
	SECTION_REROUTE,
	SECTION_WORST,
	SECTION_BARE_SWITCHES,
	SECTION_CABLES,
	SECTION_SWITCHES_WITH_HOSTS,
	SECTION_RINGS,
	SECTION_BASELINE,
	SECTION_FINDINGS,
	SECTION_COUNT,
};

struct section {
	const char *title;  /* fabctl's own words, so it needs no escaping */
	bool is_background; /* it tells how the fabric stands, and needs no attention */
	VEC(struct row) rows;
};

struct outline {
	struct arena *arena;
	struct section sections[SECTION_COUNT]; /* one with no rows is left out */
	const char *census;                     /* "512 hosts, 24 switches, 1,024 links" */
	const char *headline;                   /* the line to read if you read only one. It may hold names */
	const char *cost;                       /* of a plan with changes: "78 Sets"; else NULL */
	bool folded;                            /* some rows stand for many changes */
};

struct outline outline_of(const struct report *report, bool verbose);
void outline_clear(struct outline *outline);
typedef struct outline outline_t;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(outline_t, outline_clear)
