/* Carrying out a plan. */
#pragma once

#include "controller/fabric/mad/pipeline.h"
#include "controller/reconcile/plan/plan.h"

enum handling {
	HANDLING_SEND,
	HANDLING_READ_BACK, /* if it is a table: the reply alone is not believed */
	HANDLING_WITHHOLD,  /* it is known to fail, and holds back as little as is safe */
};

/* Each function is optional. */
struct apply_options {
	/* Called now and then; returning false stops the apply once the Sets in flight are done. */
	bool (*progress)(void *context, enum stage stage, size_t done, size_t total);
	void *context;
	enum handling (*handling)(void *context, const struct plan *plan, const struct set *set);
	void (*failed)(void *context, const struct plan *plan, const struct set *set, const char *what_happened);
	unsigned
		training_ms; /* if not 0: how long a restarted link may take, before the rest is left to a later plan */
};

struct apply_result {
	size_t sent;
	size_t failed;
	bool settled;             /* every Set took effect, but those withheld and the few that depend on them */
	bool replan;              /* ports were enabled, so there may be more fabric to discover */
	bool links_train;         /* it stopped at `training_ms`, which is no failure */
	struct findings findings; /* each failure, and each field that was not kept */
};

/* The enum stuck_part that a switch's failure to take this Set amounts to; 0 if the routes hold without it. */
unsigned set_stuck_part(const struct plan *plan, const struct set *set);
/* At both its ends. */
bool link_is_active(const struct fabric *fabric, uint32_t port);

/* Notes what the plan decides: LIDs, routing, disabled ports, the roster and the spec. Store the memory before
 * applying. */
void apply_remember(const struct plan *plan, struct memory *memory);
/* Of that, just the LIDs and the neighbours. A plan serves as a basis only after this. */
void apply_remember_places(const struct plan *plan, struct memory *memory);

/* The ports that will be disabled by fabctl's doing, once the plan has been carried out. Release with vec_free(). */
disabled_list apply_list_disabled(const struct plan *plan, const struct memory *memory);

/*
 * Sends the Sets, checks every reply, and updates the model from it; `fabric` is the plan's own. Fields that are not
 * kept go into the memory. After a failure, what is in doubt is marked unknown, and only what is still safe goes on:
 * nothing is granted until all is revoked, and no link is activated on tables that are incomplete.
 * True if every Set took effect. The caller clears result->findings either way.
 */
bool apply_plan(const struct plan *plan, struct fabric *fabric, struct memory *memory, struct smp_pipeline *smp,
		const struct apply_options *options, struct apply_result *result, GError **error);
