/*
 * A proof that intended tables on one lane are sound, which the next one can build on. It shows two things:
 *
 *   1. at every switch that the manager reaches, each entry for an owned LID leads to a switch or to the owner;
 *   2. the channels have an order that every turn follows, whether or not any packet takes that turn.
 *
 * By 2 there is no loop of either kind, so by 1 every packet arrives. Both concern only an entry and its neighbours,
 * so the work after a change is proportional to it.
 */
#pragma once

#include "policies/verify/turns.h"

struct proof {
	struct arena *arena;
	struct network *network; /* without its scope and LIDs */
	struct turns *turns;     /* of all entries and multicast trees, and perhaps of earlier ones too */
	uint32_t *place;         /* by channel: every turn leads to a higher one */
};

/*
 * `earlier` is the proof of any other tables, or NULL. Returns NULL if there is no such proof. That is no verdict:
 * verify_tables() asks for less, and explains.
 */
struct proof *proof_make(const struct scope *scope, const struct tables *tables, const struct proof *earlier);
/* Whether a graph of one lane, on a network of the same rows and width, keeps to the proof's order. */
bool proof_orders(const struct proof *proof, const struct turns *turns);
void proof_free(struct proof *proof);
typedef struct proof proof_t;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(proof_t, proof_free)
