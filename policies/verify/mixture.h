/*
 * The entries for one LID during one phase, in which a switch that is being written may forward by its present entry or
 * by its goal. Decides whether one more switch can join the phase. Joining only ever adds paths, so every check is
 * incremental, and a trial that fails is undone from a journal.
 */
#pragma once

#include "policies/verify/walk.h"

/* The entries for a LID that changes, each by row. */
struct column {
	unsigned lid;
	uint32_t pending; /* the rows at which `now` is not `goal` yet */
	uint8_t *now;
	uint8_t *goal;      /* as far as it can take effect: no route above a switch's top */
	uint8_t *intended;  /* the same array, unless a top is in the way */
	uint64_t *upstream; /* the set of rows whose packets met a pending entry at the start. No others ever will */
	uint64_t *paused;   /* the set of rows whose senders a withdrawal has cut off; or NULL */
};

/* What all the mixtures of a phase share. */
struct mixer {
	const struct network *network;
	struct walk *walk;
	struct turns *turns;      /* of all traffic, as far as the phase has grown */
	struct turn_order *order; /* guards `turns`. NULL: credit loops go unchecked */
	bool may_cut_off;         /* only loops are refused */
	struct scratch *scratch;
};

struct mixture;

/* Both live in the arena. The caller sets the mixer's turns and order. */
struct mixer *mixer_new(struct arena *arena, const struct network *network, const struct routes *lanes);
struct mixture *mixture_new(struct arena *arena, const struct mixer *mixer);

/* Sets `upstream` from the entries, in the arena. */
void column_find_upstream(struct arena *arena, const struct mixer *mixer, struct column *column);

/* Sets, in `rows`, just the switches from which these entries for a LID lead to its owner. */
void mixer_find_arrivals(const struct mixer *mixer, unsigned lid, const uint8_t *entries, uint64_t *rows);

/* Begins with no switch being written. The mixer's graph must already hold the column's present turns. */
void mixture_start(struct mixer *mixer, struct mixture *mixture, const struct column *column);
/* Lets a switch use its goal too, on trial. False if that could make a loop, or cut off a pair that it must not. */
bool mixture_admit(struct mixer *mixer, struct mixture *mixture, uint32_t row);
/* Ends the trial of everything admitted since the last; after a refusal it must not be kept. */
void mixer_settle(struct mixer *mixer, bool keep);
