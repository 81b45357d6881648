/* A fabric with LIDs and tables to judge, and simple routings of the tests' own. */
#pragma once

#include "policies/verify/transition.h"
#include "tests/support/test.h"
#include "tests/support/topologies.h"

struct rig {
	struct arena *arena; /* owns everything here, and every table made for it */
	struct fabric *fabric;
	struct identity *identity;
	struct scope scope;
	struct lid_map *lids;
	struct findings findings; /* of the last rig_verify() */
	struct verdict verdict;
	struct proof *proof; /* of the last replay() that had one */
};

/* Takes the fabric. Adapters get 2^lmc LIDs each; with `rand`, there are gaps between ports' LIDs. */
struct rig *rig_new(struct fabric *fabric, unsigned lmc, GRand *rand);
void rig_free(struct rig *rig);
typedef struct rig rig_t;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(rig_t, rig_free)

/* Switches that each have hosts on their lowest ports, then a cable to the next and one from the previous. */
struct fabric *ring_of(unsigned switches, unsigned hosts_each);

void rig_set_link(struct rig *rig, uint32_t port, enum port_state state);
void rig_set_use(struct rig *rig, uint32_t port, enum port_use use);
void rig_activate(struct rig *rig);
/* Puts the tables in the switches, and raises their tops. */
void rig_install(struct rig *rig, const struct routes *routes);

struct routes *rig_empty_routes(struct rig *rig);
struct routes *rig_copy_routes(struct rig *rig, const struct routes *routes);
/* Up/down routes from a root row over the permitted links; the seed chooses among equal ports. Sets tree_port. */
struct routes *rig_up_down(struct rig *rig, uint32_t root, uint32_t seed);
/* On ring_of(): everything goes one way round. */
struct routes *rig_one_way(struct rig *rig);
/* Gives one-way routes two lanes: packets use lane 1 until they reach sw0, and lane 0 from there. */
void rig_add_dateline(struct rig *rig, struct routes *routes);

uint32_t rig_row(const struct rig *rig, const struct routes *routes, const char *name);
unsigned rig_lid(const struct rig *rig, const char *name);
uint8_t *rig_entry(const struct rig *rig, struct routes *routes, const char *at, const char *to);

bool rig_verify(struct rig *rig, const struct routes *routes, enum tables_origin origin);
bool rig_verify_tables(struct rig *rig, struct tables tables, enum tables_origin origin);
/* "subject: message" of the first finding of that kind and severity, or NULL. */
const char *rig_finding(struct rig *rig, enum finding_kind kind, enum severity severity);
