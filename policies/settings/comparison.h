/* What the files that compare two specs share. */
#pragma once

#include "policies/cabling/select.h"
#include "policies/settings/keys.h"
#include "policies/settings/settings.h"

enum side { BEFORE, AFTER, SIDES };

/* An entry and its counterpart. Either may be NULL. */
struct pair {
	const struct entry *entries[SIDES];
};

/* Pairs that change alike. */
struct line {
	char action;
	const struct key *key; /* for '~' */
	GPtrArray *pairs;
};

struct risk {
	const char *sentence;
	GPtrArray *names;
};

struct comparison {
	struct arena *arena;
	const struct spec *specs[SIDES];
	const struct target *target; /* or NULL */
	struct scope scope;
	struct select_cache *cache; /* made when it is first needed */
	VEC(struct setting_change) changes;
	VEC(struct risk) risks;
	/* Of the section in hand. */
	const struct section *section;
	GPtrArray *lines;
	GHashTable *line_by_text;
};

static inline struct value value_in(const struct comparison *c, const struct key *key, const struct pair *pair,
				    enum side side)
{
	return value_of(c->arena, c->specs[side], key, pair->entries[side]->data);
}

/* pairs.c, for the section in hand */

typedef LIST(struct pair) pair_list;

/* Each gets an id of its own. Those of an ordered list go by their numbers. */
entry_list list_entries(const struct comparison *c, enum side side);
/* First the entries that go, and then those of the later spec, each in the order of its file. */
pair_list pair_entries(const struct comparison *c, const entry_list *before, const entry_list *after);

/* describe.c */

/* Its name, or else its label; or NULL. */
const char *entry_title(const struct entry *entry);
/* Those of one side of some pairs, folded. */
const char *entry_titles(const struct comparison *c, const GPtrArray *pairs, enum side side);
/*
 * What follows the subject, or NULL if a list turns out to have nothing to say. `pair` is one of `pairs`. If those are
 * NULL, an individual value reads "*", so that the text is the same for all that can share a line.
 */
const char *describe_line(struct comparison *c, const struct line *line, const struct pair *pair,
			  const GPtrArray *pairs);
