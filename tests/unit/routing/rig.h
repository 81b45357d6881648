/* A fabric that is routed again and again, as the daemon does, while a test breaks and mends it. */
#pragma once

#include "policies/routing/routing.h"
#include "policies/verify/verify.h"

struct rig {
	struct fabric *whole; /* every node, and the tables that it holds. Tests cut and join cables here */
	struct spec *spec;
	struct memory *memory;
	unsigned next_lid;
	bool rebalance;

	/* Of the last rig_route(). Indexes are those of `seen`, the part that the manager reaches. */
	struct fabric *seen;
	struct arena *arena;
	struct scope scope;
	struct lid_map *lids;
	struct routes *installed;
	struct routing *routing;
	struct findings findings;
	struct verdict verdict;
	size_t changed, dead, blocks; /* entries of LIDs that have an owner; blocks of any */
};

/* Takes the fabric. `yaml` is what follows "version: 1" in the file. */
struct rig *rig_new(struct fabric *fabric, const char *yaml);
void rig_configure(struct rig *rig, const char *yaml);
void rig_free(struct rig *rig);
typedef struct rig rig_t;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(rig_t, rig_free)

/* Discovers, and gives LIDs to new ports. */
void rig_observe(struct rig *rig);
bool rig_compute(struct rig *rig, GError **error);
/* Keeps the memory, counts the changes, and writes the tables. */
void rig_install(struct rig *rig);
/* All three, and fails the test unless the verifier passes the tables and their multicast tree. */
void rig_route(struct rig *rig);
/* Also fails the test unless routing once more changes nothing. Keeps the counts of the first time. */
void rig_settle(struct rig *rig);

void rig_forget(struct rig *rig);
/* A switch's port, in `whole`, that is cabled to a switch or to a host other than the manager's; or NONE. */
uint32_t rig_pick_cable(const struct rig *rig, GRand *rand, bool to_switch);
/* Returns the port at the other end. */
uint32_t rig_cut(struct rig *rig, uint32_t port);
/* All the tables in `whole`, for comparing. */
GBytes *rig_tables(const struct rig *rig);
void rig_assert_tables(const struct rig *rig, GBytes *expected);
/* In `seen`: the port by which a switch forwards a LID. */
uint32_t rig_exit(const struct rig *rig, uint32_t node, unsigned lid);
/* The ports of `seen`, between switches, that one host's packets for a LID leave by. Returns how many. */
unsigned rig_path(const struct rig *rig, const char *from, unsigned lid, uint32_t *ports);
/* The first LID of a node with one endport. */
unsigned rig_lid(const struct rig *rig, const char *description);
/* How many LIDs of hosts a port of a switch forwards. */
unsigned rig_host_lids_through(const struct rig *rig, const char *description, unsigned number);
/* Whether the last routing gave a finding with this text. */
bool rig_reported(const struct rig *rig, const char *text);

/* The cables of a switch that is switched off. */
struct outage {
	uint32_t node;
	uint32_t peers[MAX_PORT_NUMBER + 1];
};

/* Cuts every cable of a switch in `whole`, which also loses its table. */
struct outage rig_power_off(struct rig *rig, uint32_t node);
void rig_power_on(struct rig *rig, const struct outage *outage);
