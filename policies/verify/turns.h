/*
 * The channel dependency graph. A vertex is a channel on one lane, numbered channel * lanes + lane; an edge is a turn
 * that some packet takes at the switch where that channel ends. A cycle is a credit loop.
 */
#pragma once

#include "policies/verify/network.h"
#include "schema/base/bitset.h"

struct turns {
	const struct network *network;
	uint32_t lanes, vertices;
	uint32_t fan;   /* the vertices of one switch */
	uint32_t words; /* for each vertex */
	uint64_t *bits; /* by vertex: the set of its turns, each numbered port number * lanes + lane */
};

struct cycle {
	VEC(uint32_t) vertices;
};

struct turns *turns_new(const struct network *network, unsigned lanes);
void turns_free(struct turns *turns);
typedef struct turns turns_t;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(turns_t, turns_free)

static inline uint64_t *turns_from(const struct turns *turns, uint32_t vertex)
{
	return turns->bits + (size_t)vertex * turns->words;
}

/* The vertex that a turn leads to. */
static inline uint32_t turns_target(const struct turns *turns, uint32_t vertex, uint32_t turn)
{
	return turns->network->next[vertex / turns->lanes] * turns->fan + turn;
}

void turns_clear(struct turns *turns);
void turns_copy(struct turns *turns, const struct turns *from);
void turns_merge(struct turns *turns, const struct turns *more);
/* True if there is a cycle. Then `cycle`, unless NULL, gets a short one, which the caller frees. */
bool turns_find_cycle(const struct turns *turns, struct cycle *cycle);
/* "leaf01:5 -> spine01:2 -> leaf02:5 -> spine02:1 -> leaf01:5", in the arena. */
const char *cycle_text(struct arena *arena, const struct network *network, unsigned lanes, const struct cycle *cycle);
