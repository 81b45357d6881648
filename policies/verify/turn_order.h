/* Keeps a dependency graph free of cycles while turns are added, by keeping its vertices in topological order. */
#pragma once

#include "policies/verify/turns.h"

struct turn_order;

/* NULL if the graph has a cycle already. `place` is an order that it is known to keep to, or NULL. */
struct turn_order *turn_order_new(struct turns *turns, const uint32_t *place);
void turn_order_free(struct turn_order *order);
typedef struct turn_order turn_order_t;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(turn_order_t, turn_order_free)

/* Just an order: sets each vertex's place, so that every turn leads to a higher one. False if there is a cycle. */
bool turn_order_places(struct turns *turns, uint32_t *place);

/* Adds, on trial, a turn that the graph lacks. False, and nothing is added, if it would close a cycle. */
bool turn_order_admit(struct turn_order *order, uint32_t vertex, uint32_t turn);
/* Ends the trial: its turns stay or go. */
void turn_order_settle(struct turn_order *order, bool keep);
/* After turns have been taken out of the graph: forgets what was refused. */
void turn_order_relax(struct turn_order *order);
/* A cycle for which a turn was refused; empty if none was. */
const struct cycle *turn_order_obstacle(const struct turn_order *order);
