/* The parts of cabling_check(). */
#pragma once

#include "policies/cabling/internal.h"

struct check {
	struct arena *arena; /* scratch */
	const struct scope *scope;
	const struct fabric *fabric;
	const struct identity *identity;
	const struct name_index *index;
	const struct spec_topology *topology;
	struct findings *findings;
	uint64_t *named; /* a bitset of the ports that check_place() has been asked for; or NULL */
};

void check_links(const struct check *check);
void check_nodes(const struct check *check);
void check_faults(const struct check *check);

/* Where to find a port in the rack: "leaf03:41 (cage 21/1, cable MT2310VS01234)". */
const char *check_place(const struct check *check, uint32_t port);
/* A finding about a declared node, found or not. */
struct finding check_declared_finding(const struct check *check, uint32_t declared, enum finding_kind kind);
