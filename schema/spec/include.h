/* An entry of `include`, and the limit that it may put on its files. */
#pragma once

#include "schema/spec/tree.h"

/* A zeroed one allows everything. */
struct include_limit {
	unsigned sections; /* a bit for each that `only` lists */
	bool exclusive;    /* each partition must be */
};

struct include_entry {
	const struct tree *path; /* a scalar with some text; NULL if the entry gives none */
	struct include_limit limit;
	struct position at;
};

/* Reports what is wrong with the entry. */
struct include_entry include_entry_read(struct tree_reader *reader, const struct tree *value);

/* Reports all that a file holds beyond the entry's limit. `root` is a mapping, with aliases and `<<` resolved. */
void include_check_file(struct tree_reader *reader, const struct include_entry *entry, const struct tree *root);

bool include_limit_lists(struct include_limit limit, const char *section);
