/* Who can talk to whom, worked out once for each distinct set of P_Keys and not for each port. */
#pragma once

#include "policies/cabling/identity.h"

/* Sorted by partition, each once, with PKEY_FULL set for a full member. */
struct key_set {
	const uint16_t *keys;
	size_t count;
};

/* Distinct sets, numbered from 0. */
struct key_sets {
	struct arena *arena;
	GHashTable *numbers;
	GArray *list; /* of struct key_set */
};

struct key_sets key_sets_new(struct arena *arena);
/* The number of the set in a P_Key table. */
uint32_t key_sets_add(struct key_sets *sets, const uint16_t *table, size_t count);
/* The same for a port: its table in `tables`, or the one that it holds where either is NULL. */
uint32_t key_sets_add_port(struct key_sets *sets, const struct fabric *fabric, const uint16_t *const *tables,
			   uint32_t port);

static inline struct key_set key_sets_get(const struct key_sets *sets, uint32_t number)
{
	return g_array_index(sets->list, struct key_set, number);
}

/* The set's key for a partition, or 0. */
uint16_t key_set_find(struct key_set set, uint16_t pkey);
/* A partition in which holders of the two can talk, since one of them is a full member; or 0. */
uint16_t key_set_bridge(struct key_set a, struct key_set b);

struct reach;

/* For `count` parties, each with its set. The result lives in the arena, and borrows `parties`. */
struct reach *reach_new(struct arena *arena, const struct key_set *parties, size_t count);
/* Overwrites a bitset with the parties that this one can talk to. */
void reach_row(const struct reach *reach, uint32_t party, uint64_t *row);

/* The names of a bitset of ports, folded and cut short. */
const char *ports_summary(struct arena *arena, const struct scope *scope, const uint64_t *ports);
