/* Which of the spec's P_Keys each port gets now. */
#pragma once

#include "policies/gate/evidence.h"
#include "policies/gate/unseen.h"
#include "policies/guardrails/guardrails.h"

/* What the gate has found out before it comes to the ports. */
struct facts {
	const struct gate_inputs *inputs;
	const struct evidence *evidence;
	const struct projection *with_hidden; /* the spec, on the fabric with its hidden hosts put back */
	const struct breaches *breaches;      /* of that */
	const uint16_t *const *nameless;      /* the tables if no claim counted as a name; NULL if none is in doubt */
	struct tenancy tenancy;
	bool hides_switch;
	bool is_frozen; /* the spec is in doubt, and tenants are at stake */
};

/* Takes from the switch ports of silent hosts the keys that the roster shows them to have lost. Changes `tables`. */
void grants_revoke_from_silent(struct arena *arena, const struct facts *facts, const uint16_t **tables);

/* Turns gate->pkeys from what is declared into what is permitted, and reports the ports that wait. */
void grants_withhold(struct arena *arena, const struct facts *facts, struct gate *gate, struct findings *findings);

/*
 * Whether a host whose name is only a claim may have it: if it gains nothing by it, if it is new to the fabric, or if
 * that has no tenants yet.
 */
bool grants_confirm_claim(const struct facts *facts, uint32_t node);
