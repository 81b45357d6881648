/* Judging one rule, on a real fabric or on the one that the file implies. */
#pragma once

#include "policies/guardrails/reach.h"

struct judge {
	struct arena *arena;
	const struct scope *scope;
	const struct key_sets *sets;
	const uint32_t *set_of; /* by endport: a number in `sets` */
	const struct reach *reach;
};

struct judge judge_new(struct arena *arena, const struct scope *scope, const struct key_sets *sets,
		       const uint32_t *set_of);

/* How two bitsets of ports break a rule, in the judge's arena; NULL if they keep it. */
const char *judge_rule(const struct judge *judge, const struct spec_reach_rule *rule, bool must_talk,
		       const uint64_t *from, const uint64_t *to);
