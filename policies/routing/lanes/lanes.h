/* The course that layered, torus and dragonfly share: keep what is installed, or else route afresh. */
#pragma once

#include "policies/routing/lanes/lane_draft.h"
#include "policies/routing/lanes/record.h"

/* Fills in the job's result and memory. `past` may be NULL. */
void lanes_route(struct routing_job *job, const struct scheme *scheme, const struct record *past);

/* Whether the fabric has regained every link that it ever had. */
bool lanes_healed(const struct routing_job *job, const struct record *past);

/* Unless the QoS policy grants so many, an error with the arithmetic. `shape` is "a 6x6x6 torus". */
bool lanes_check_budget(const struct routing_job *job, const char *shape, unsigned sls, unsigned vls, const char **why);

/* publish.c */
void lanes_publish(struct routing_job *job, const struct lane_draft *draft, const struct record *past);
/* The links in the main part of the fabric; *digest covers where each leads. */
uint32_t lanes_count_links(const struct graph *graph, uint32_t *digest);
