/* Judging rules, on a real fabric or on the one that the file implies. A rule costs what its own ports do. */
#pragma once

#include "policies/guardrails/guardrails.h"
#include "policies/guardrails/reach.h"

struct port_list {
	uint32_t *items;
	size_t count, capacity;
};

/* A select_visitor that appends to a port_list. */
void port_list_add(void *list, uint32_t port, const struct selector *selector);

/*
 * Without a fabric, a port may hold more keys than are known. Two ports may then talk if the `kind` of one, a single
 * bit, is in the `reaches` of the other.
 */
struct doubt {
	uint8_t kind, reaches;
};

/* How many ports on each side of a rule are members of a partition, and how many of those are full members. */
struct key_holders {
	uint32_t members[2], full[2];
};

struct judge {
	const struct scope *scope;
	const struct key_sets *sets;
	const uint32_t *set_of;     /* by endport: a number in `sets` */
	const struct doubt *doubts; /* by endport, for `always` only; or NULL */
	struct breaches *breaches;  /* or NULL */
	struct findings *findings;
	const struct spec_partition **partitions; /* by the low 15 bits of a P_Key; NULL where none is declared */
	struct key_holders *holders;              /* likewise; zero between rules */
};

/* The result lives in the arena. */
struct judge judge_new(struct arena *arena, const struct scope *scope, const struct key_sets *sets,
		       const uint32_t *set_of, struct breaches *breaches, struct findings *findings);

/* `ports` has those of `from` and of `to`, in any order and perhaps repeated. Each is left sorted and distinct. */
void judge_never(const struct judge *judge, const struct spec_reach_rule *rule, struct port_list ports[2]);
void judge_always(const struct judge *judge, const struct spec_reach_rule *rule, struct port_list ports[2]);
void judge_exclusive(const struct judge *judge);

/* What rules.c and exclusive.c share. */

/* Sorts, and drops repeats. */
void port_list_sort(struct port_list *list);
/* The names, folded and cut short. */
const char *judge_names(struct arena *arena, const struct judge *judge, const struct port_list *ports);
/* Copies the sides, if breaches are wanted. */
void judge_add_breach(const struct judge *judge, uint16_t pkey, const struct port_list sides[2]);
void judge_report(const struct judge *judge, const char *subject, struct position at, const char *message);

/* Ports, each filed under a number. */
struct filed_ports {
	struct filed_port {
		uint32_t number, port;
	} * items;
	size_t count, capacity;
};

/* By number, then by port. */
void filed_ports_sort(struct filed_ports *filed);
/* Overwrites `ports` with those from *next on that have this number, and moves *next past them. */
void filed_ports_take(const struct filed_ports *filed, size_t *next, uint32_t number, struct port_list *ports);
