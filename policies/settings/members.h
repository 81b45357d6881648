/* A list whose order and spelling mean nothing, as a set: "gpu[1-2]" is gpu1 and gpu2. */
#pragma once

#include "schema/base/vec.h"
#include "schema/spec/spec.h"

struct member {
	const char *id, *text;
	bool folds; /* into ranges */
	/* Where it names one node, one port or one place: the selector, and its part of that. Else NULL. */
	const struct selector *selector;
	const char *name;
	uint8_t port;
};

/* In the order of the file. It lives in its arena. */
struct members {
	struct arena *arena;
	GPtrArray *list; /* of struct member */
	GHashTable *ids;
};

struct members members_new(struct arena *arena);
void members_add(struct members *members, const struct member *member);
void members_add_word(struct members *members, const char *word);
/* A group is one member. */
void members_add_selectors(struct members *members, const struct spec *spec, const struct selectors *selectors);
/* With the members of each group in its place. */
void members_add_written_out(struct members *members, const struct spec *spec, const struct selectors *selectors);
struct members members_written_out(struct arena *arena, const struct spec *spec, const struct selectors *selectors);
/* Whether they and their groups are written the same, which spares expanding their ranges. */
bool selectors_read_alike(const struct spec *spec, const struct selectors *selectors, const struct spec *other_spec,
			  const struct selectors *others);
/* Whether it is certain, by the files alone, that `whole` selects all that `part` does. */
bool members_cover(const struct members *whole, const struct members *part);
/* Those that `other` lacks. */
struct members members_without(const struct members *members, const struct members *other);

/* Folded into ranges. A long one ends in "and 12 more". */
const char *members_text(const struct members *members);
/* The same for equal sets only. */
const char *members_identity(const struct members *members);
/* Any names, folded and cut short in the same way. */
const char *names_text(struct arena *arena, const GPtrArray *names);
