/* The fabric map: one web page that needs no other resource. Its markup, style and scripts are under page/. */
#pragma once

#include "controller/observe/health/health.h"

struct map_inputs {
	const struct scope *scope;
	const struct findings *findings;
	const struct health *health; /* or NULL; perhaps of an earlier state of the fabric */
	bool has_file;               /* else there is nothing to drift from */
	const char *live;            /* a daemon's role and state, which makes the page ask it for news; or NULL */
	bool cabling_only;           /* the ports' settings are a simulator's, and are left out */
	bool planned;                /* they are a simulator's, to which the file has been applied */
	const char *const *without;  /* what a what-if has taken away, ending with NULL; or NULL */
	hold_list holds;             /* these two are borrowed */
	quarantine_list quarantine;
	json_t *answers; /* a report's, by question: see answers.h. Or NULL */
};

/* What the page draws, as JSON that is safe inside HTML. It holds no key. page/model.js describes it. */
GString *map_data(const struct map_inputs *inputs);
/* Appends the page. */
void map_page(const GString *data, GString *out);
