/* A channel dependency graph that refuses any turn that would close a cycle. Turns are counted, so they can go. */
#pragma once

#include "policies/routing/graph.h"

/* One lane of one link. */
struct channel {
	uint32_t link, lane;
};

struct dependencies;

/* With `separate`, no turn changes lane. Lives in the arena. */
struct dependencies *dependencies_new(struct arena *arena, const struct graph *graph, unsigned lanes, bool separate);

/* Adds one use of a turn, on trial. False, and nothing is added, if it would close a cycle or has been seen to. */
bool dependencies_take(struct dependencies *self, struct channel from, struct channel to);
/* The same, but adds nothing to a turn that is in use. */
bool dependencies_hold(struct dependencies *self, struct channel from, struct channel to);
/* Takes away a use that was kept. */
void dependencies_drop(struct dependencies *self, struct channel from, struct channel to);

/* Any set of turns that each lead to a higher place closes no cycle. Places change as turns are added. */
double dependencies_place(const struct dependencies *self, struct channel channel);

/* Trials nest: each begins with a mark, and ends by undoing or keeping what was added since. */
size_t dependencies_mark(const struct dependencies *self);
void dependencies_undo(struct dependencies *self, size_t mark);
void dependencies_keep(struct dependencies *self, size_t mark);

/* Gives the turns that were refused another chance. */
void dependencies_forgive(struct dependencies *self);
/* From now on a turn is also refused if clearing it takes too long. The more work has been done, the sooner. */
void dependencies_ration(struct dependencies *self);

/* While frozen, only turns that are in use are admitted. */
void dependencies_freeze(struct dependencies *self, bool frozen);

/* Admits every turn unseen, until dependencies_settle(). */
void dependencies_trust(struct dependencies *self);
/* Checks them all at once. If they close a cycle it returns false, and the whole is of no more use. */
bool dependencies_settle(struct dependencies *self);
