/* guardrails.never, guardrails.always and exclusive partitions: who must, and must not, be able to talk. */
#pragma once

#include "policies/cabling/identity.h"

/*
 * Ports that a P_Key joins against a rule, in rising order. Of a `never`: those of `from` and of `to` that are in a
 * forbidden pair through this key. Of an exclusive partition: sides[0] has those that are in another too, and sides[1]
 * is empty.
 */
struct breach {
	uint16_t pkey; /* the low 15 bits */
	LIST(uint32_t) sides[2];
};

/* A zeroed one is empty. */
struct breaches {
	struct arena *arena;
	VEC(struct breach) list;
};

void breaches_clear(struct breaches *breaches);
typedef struct breaches breaches_t;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(breaches_t, breaches_clear)

/* Whether the spec has a `never`, an `always` or an exclusive partition. */
bool guardrails_has_rules(const struct spec *spec);

/*
 * For `validate`: adds an error for each rule that the file breaks whatever the fabric holds. It judges the declared
 * nodes, and the names, GUIDs and places in selectors. Returns false if it added one.
 */
bool guardrails_check_spec(const struct spec *spec, struct diags *diags);

/*
 * For `plan`: adds a `guardrail` error for each rule that these tables break, and for each pair of exclusive partitions
 * that share a port. `breaches`, unless NULL, gains one for each partition that joins the sides of a `never`, and one
 * for each exclusive partition that shares a port.
 *
 * `pkeys` is by port, each table laid out like the port's own (target.pkeys); NULL leaves a port with what it holds.
 * The tables may hold keys that the spec does not declare. Fails only on a runaway pattern.
 */
bool guardrails_check(const struct scope *scope, const uint16_t *const *pkeys, struct breaches *breaches,
		      struct findings *findings, GError **error);
