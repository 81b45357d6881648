/* guardrails.never and guardrails.always: who must, and must not, be able to talk. */
#pragma once

#include "policies/cabling/identity.h"

/*
 * For `validate`: adds an error for each rule that the file breaks whatever the fabric holds. It judges the declared
 * nodes, and the names, GUIDs and places in selectors. Returns false if it added one.
 */
bool guardrails_check_spec(const struct spec *spec, struct diags *diags);

/*
 * For `plan`: adds a `guardrail` error for each rule that these tables break; such a plan must not be applied.
 * `pkeys` is by port, each table laid out like the port's own (target.pkeys); NULL leaves a port with what it
 * holds. Fails only on a runaway pattern.
 */
bool guardrails_check(const struct scope *scope, const uint16_t *const *pkeys, struct findings *findings,
		      GError **error);
