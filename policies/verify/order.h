/* Keeps a dependency graph free of cycles while turns are added, by keeping its vertices in topological order. */
#pragma once

#include "policies/verify/turns.h"

struct order;

/* NULL if the graph has a cycle already. */
struct order *order_new(struct turns *turns);
void order_free(struct order *order);
typedef struct order order_t;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(order_t, order_free)

/* Just an order: sets each vertex's place, so that every turn leads to a higher one. False if there is a cycle. */
bool order_places(struct turns *turns, uint32_t *place);

/* Adds, on trial, a turn that the graph lacks. False, and nothing is added, if it would close a cycle. */
bool order_admit(struct order *order, uint32_t vertex, uint32_t turn);
/* Ends the trial: its turns stay or go. */
void order_settle(struct order *order, bool keep);
/* After turns have been taken out of the graph: forgets what was refused. */
void order_relax(struct order *order);
/* A cycle for which a turn was refused; empty if none was. */
const struct cycle *order_obstacle(const struct order *order);
