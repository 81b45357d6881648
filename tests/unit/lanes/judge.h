/* Judges a lab by the forwarding tables and SL-to-VL maps that its devices hold, and the SLs that the SA would give. */
#pragma once

#include "tests/support/lab.h"

/* What one plan did. */
struct outcome {
	enum engine engine;
	struct lanes lanes; /* the counts alone */
	struct verdict verdict;
	bool needs_sa, moves_path_sls, disruptive;
	size_t sets, map_sets;
	size_t moved_entries; /* that had a route, to a LID that has an owner */
	uint64_t path_sls;    /* a digest of those to LIDs that have an owner */
	char said[2048];      /* the reason and the findings, a line each */
};

/*
 * Plans, with every host in one multicast group, and applies. Fails the test unless the devices then route each class
 * soundly and on lanes of its own, the SLs are symmetric, and a second plan is empty.
 */
struct outcome apply_and_judge(struct lab *lab);

/* Groups of leaves and spines; spine i of each group is cabled to spine i of every other. */
struct fabric *topology_dragonfly_plus(unsigned groups, unsigned leaves, unsigned spines);
/* `sizes` ends with 0. */
struct fabric *topology_mesh(const unsigned *sizes);
