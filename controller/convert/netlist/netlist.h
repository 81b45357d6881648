/* Named nodes and cables, from a fabric or from another tool's file, written as the `topology` of a fabric.yaml. */
#pragma once

#include "schema/fabric/finding.h"
#include "schema/spec/spec.h"

struct netlist_node {
	const char *name;        /* unique, inert and not empty; taken literally */
	const char *description; /* or NULL */
	enum node_type type;
	uint64_t guid; /* 0: not pinned */
	enum role role;
};

/* No port may be in two. */
struct netlist_cable {
	struct spec_port ends[2]; /* `node` is an index in the netlist's nodes */
	struct link_rate rate;    /* zero where unknown */
	const char *doubt;        /* or NULL: why it may be wrong. Such a cable gets a line and a comment of its own */
};

/* A zeroed one is empty. It borrows its strings. */
struct netlist {
	VEC(struct netlist_node) nodes;
	VEC(struct netlist_cable) cables;
};

/* Gives the switches their roles, if they form a tree of two or three tiers; else changes nothing. */
void netlist_guess_roles(struct netlist *netlist);
/* Sets `doubt` on the cables that break the pattern of the rest, with a warning for each. Guess the roles first. */
void netlist_doubt_cables(struct netlist *netlist, struct findings *findings);
/* Appends "topology:" and its keys, in ranges and meshes. The order of the nodes and cables makes no difference. */
void netlist_format(const struct netlist *netlist, GString *out);
void netlist_clear(struct netlist *netlist);

typedef struct netlist netlist_t;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(netlist_t, netlist_clear)
