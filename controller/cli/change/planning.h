/* What `plan` and `apply` share: from a spec to a plan and its report. */
#pragma once

#include "controller/cli/session.h"
#include "controller/report/saved_plan/saved_plan.h"

/* Start from a zeroed one, with `choices` filled in. */
struct planning {
	struct plan_choices choices;
	bool is_what_if;
	struct session session;
	struct spec *base;           /* the file as it was before this change, if that is known */
	struct spec *outgoing;       /* the spec in force, or failing that the base; or NULL */
	struct accepted_names names; /* those that the plan accepts */
	bool names_approved;         /* so a later plan accepts no others */
	struct request request;
	struct plan *plan;
	struct report *report;
};

/* The base is `base_file`, or if that is NULL, the spec last applied. */
bool planning_open(struct planning *planning, const struct options *options, struct spec *spec, const char *base_file,
		   bool writer, GError **error);
/* Reads the whole fabric afresh, and replaces the plan and the report. */
bool planning_run(struct planning *planning, GError **error);
/* The plan as it would be approved now. */
struct saved_plan *planning_save(const struct planning *planning);
/* Fails, and says what has changed, unless the plan is still the one that was approved. */
bool planning_matches(const struct planning *planning, const struct saved_plan *approved, GError **error);
void planning_close(struct planning *planning);

typedef struct planning planning_t;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(planning_t, planning_close)
