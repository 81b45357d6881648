/* Named nodes and cables, from a fabric or from another tool's file, written as the `topology` of a fabric.yaml. */
#pragma once

#include "schema/fabric/finding.h"
#include "schema/spec/spec.h"

struct sketch_node {
	const char *name;        /* unique, inert and not empty; taken literally */
	const char *description; /* or NULL */
	enum node_type type;
	uint64_t guid; /* 0: not pinned */
	enum role role;
};

/* No port may be in two. */
struct sketch_cable {
	struct spec_port ends[2]; /* `node` is an index in the sketch's nodes */
	struct link_rate rate;    /* zero where unknown */
	const char *doubt;        /* or NULL: why it may be wrong. Such a cable gets a line and a comment of its own */
};

/* A zeroed one is empty. It borrows its strings. */
struct sketch {
	VEC(struct sketch_node) nodes;
	VEC(struct sketch_cable) cables;
};

/* Gives the switches their roles, if they form a tree of two or three tiers; else changes nothing. */
void sketch_guess_roles(struct sketch *sketch);
/* Sets `doubt` on the cables that break the pattern of the rest, with a warning for each. Guess the roles first. */
void sketch_doubt_cables(struct sketch *sketch, struct findings *findings);
/* Appends "topology:" and its keys, in ranges and meshes. The order of the nodes and cables makes no difference. */
void sketch_format(const struct sketch *sketch, GString *out);
void sketch_clear(struct sketch *sketch);

typedef struct sketch sketch_t;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(sketch_t, sketch_clear)
