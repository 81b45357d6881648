/* What the parts of explain() share. */
#pragma once

#include "controller/observe/explain/explain.h"

/* A host that restarts takes its link down once or twice. */
enum { FLAPPING_DROPS = 3 };

struct analysis {
	struct arena *arena;
	const struct scope *scope;
	const struct fabric *fabric;
	const struct explain_inputs *inputs;
	struct explanation *result;
};

/* The subject is the link at the cause's port, unless it has one. */
void analysis_add(const struct analysis *analysis, struct cause cause);
/* Something that may hide a cause, which makes the answer incomplete. */
void analysis_add_gap(const struct analysis *analysis, const char *subject, const char *evidence);
/* "leaf02:4 (cage 2/2)" */
const char *analysis_place(const struct analysis *analysis, uint32_t port);
/* A name as one word of a command that people will paste into a shell. */
const char *analysis_word(struct arena *arena, const char *name);
/* "2027-01-15T08:30:00Z" */
const char *analysis_time(struct arena *arena, int64_t time_ms);
/* Over what time the history's rises, or else the counters of the latest reading, were counted. */
const char *analysis_span(const struct analysis *analysis, bool of_history);

void find_errors(const struct analysis *analysis);
void find_slow_links(const struct analysis *analysis);
void find_congestion(const struct analysis *analysis);
void find_reroutes(const struct analysis *analysis);
void find_revisions(const struct analysis *analysis);
