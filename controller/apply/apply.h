/* Carrying out a plan. */
#pragma once

#include "controller/mad/pipeline.h"
#include "controller/plan/plan.h"

struct apply_options {
	/* Optional. Called now and then; returning false stops the apply once the Sets in flight are done. */
	bool (*progress)(void *context, enum stage stage, size_t done, size_t total);
	void *context;
};

struct apply_result {
	size_t sent;
	size_t failed;
	/* The first port, or port 0 of a switch, that answered but did not take a Set that routes wait for; or NONE. */
	uint32_t refuser;
	bool replan;              /* ports were enabled, so there may be more fabric to discover */
	struct findings findings; /* each failure, and each field that was not kept */
};

/* Notes what the plan decides: LIDs, routing, disabled ports and the spec. Store the memory before applying. */
void apply_remember(const struct plan *plan, struct memory *memory);

/*
 * Sends the Sets, checks every reply, and updates the model from it; `fabric` is the plan's own. Fields that are not
 * kept go into the memory. After a failure, what is in doubt is marked unknown, and only what is still safe goes on:
 * nothing is granted until all is revoked, and no link is activated on tables that are incomplete.
 * True if every Set took effect. The caller clears result->findings either way.
 */
bool apply_plan(const struct plan *plan, struct fabric *fabric, struct memory *memory, struct smp_pipeline *smp,
		const struct apply_options *options, struct apply_result *result, GError **error);
