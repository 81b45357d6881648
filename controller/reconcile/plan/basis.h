/*
 * What a plan leaves for the next. If only P_Keys have changed since, in the spec, the memory or the fabric, that one
 * looks at just the ports concerned, and takes the rest over. Its Sets, findings and target are those of a full plan.
 * This is the one place that judges whether it may.
 */
#pragma once

#include "controller/reconcile/plan/unkept.h"

/* It never changes once its plan has been returned. */
struct plan_basis {
	struct target *target;
	struct findings cabling;
	struct unkept_tally unkept_by_ports; /* in their settings and QoS tables, none of which needed a Set */
	struct unkept_tally unkept_by_switches;
	bool writes_routes; /* or trees */

	/* What the plan was made from. */
	struct memory *memory; /* a brief copy */
	struct keyring keyring;
	uint32_t today;
	enum route_moves moves;
	enum reregistration reregistration;
	GBytes *demand; /* or NULL */
};

/* For the daemon's ordinary work. Anything else is rare, or has reasons of its own to look at every port. */
bool basis_is_possible(const struct plan_inputs *inputs);
/* NULL where the target allows no shortcut. The planner fills in what it finds. */
struct plan_basis *basis_new(const struct plan_inputs *inputs, struct target *target);
struct plan_basis *basis_ref(struct plan_basis *basis);
void basis_unref(struct plan_basis *basis);

/* Whether the identity of the basis's target is that of these inputs too. */
bool basis_keeps_names(const struct plan_inputs *inputs);
/* Whether they differ from their basis in P_Keys and multicast groups at most. */
bool basis_holds(const struct plan_inputs *inputs);
/* For inputs whose basis holds: whether its routes and trees do too, and are in place. */
bool basis_keeps_routes(const struct plan_inputs *inputs);
/* Likewise. The focus lives in the arena. */
struct shortcut basis_shortcut(struct arena *arena, const struct plan_inputs *inputs);
/* Whether a target that has followed the shortcut leaves every port's settings as the basis has them. */
bool shortcut_keeps_settings(const struct shortcut *shortcut, const struct target *target, const struct fabric *fabric);
