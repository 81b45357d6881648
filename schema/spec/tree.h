/* A YAML document as a tree that remembers where each value was written. Scalars stay text. */
#pragma once

#include "schema/base/arena.h"
#include "schema/base/diag.h"

/* TREE_EMPTY: a key with nothing after it, `~` or `null`. */
enum tree_kind { TREE_EMPTY, TREE_SCALAR, TREE_LIST, TREE_MAP };

/* An alias is its anchor's node, so nodes may be shared. */
struct tree {
	struct position at;
	const char *text;          /* of a scalar; "" otherwise */
	const struct tree **items; /* a map's alternate between keys, in lower case, and values */
	uint32_t count;
	uint32_t capacity; /* 0, unless tree_merge() made the node and may extend it */
	enum tree_kind kind;
};

/* Shared by the files of one spec, so that the limits hold for all together. */
struct tree_reader {
	struct arena *arena;
	struct diags *diags;
	size_t values, aliased_values;
};

/* NULL, with an error reported, if there is no document to go on with. `file` must outlive the tree. */
const struct tree *tree_parse(struct tree_reader *reader, const char *file, const char *text);

/* The value of a key, or NULL. `map` may be NULL or of any kind. */
const struct tree *tree_get(const struct tree *map, const char *key);

/* Lists append and maps merge. A scalar in both is reported, and the first is kept. `first` may be NULL. */
const struct tree *tree_merge(struct tree_reader *reader, const char *key, const struct tree *first,
			      const struct tree *second);

/* For messages: a scalar in backticks, else "a list", "a mapping" or "nothing". */
struct tree_text {
	char text[112];
};
struct tree_text tree_describe(const struct tree *tree);
