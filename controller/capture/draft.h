/* Named nodes and cables, from a fabric or from another tool's file, written as the `topology` of a fabric.yaml. */
#pragma once

#include "schema/fabric/finding.h"
#include "schema/spec/spec.h"

struct draft_node {
	const char *name;        /* unique, inert and not empty; taken literally */
	const char *description; /* or NULL */
	enum node_type type;
	uint64_t guid; /* 0: not pinned */
	enum role role;
};

/* No port may be in two. */
struct draft_cable {
	struct spec_port ends[2]; /* `node` is an index in the draft's nodes */
	struct link_rate rate;    /* zero where unknown */
	const char *doubt;        /* or NULL: why it may be wrong. Such a cable gets a line and a comment of its own */
};

/* A zeroed one is empty. It borrows its strings. */
struct draft {
	VEC(struct draft_node) nodes;
	VEC(struct draft_cable) cables;
};

/* Gives the switches their roles, if they form a tree of two or three tiers; else changes nothing. */
void draft_guess_roles(struct draft *draft);
/* Sets `doubt` on the cables that break the pattern of the rest, with a warning for each. Guess the roles first. */
void draft_doubt_cables(struct draft *draft, struct findings *findings);
/* Appends "topology:" and its keys, in ranges and meshes. The order of the nodes and cables makes no difference. */
void draft_format(const struct draft *draft, GString *out);
void draft_clear(struct draft *draft);

typedef struct draft draft_t;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(draft_t, draft_clear)
