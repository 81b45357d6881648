/* The fabric that a file implies: its declared nodes, and a stand-in for each other thing that a selector names. */
#pragma once

#include "policies/cabling/select.h"

/* The ways to point at a port. Without a fabric, there is no telling whether two ways lead to the same one. */
enum handle { HANDLE_NAME = 1 << 0, HANDLE_GUID = 1 << 1, HANDLE_PLACE = 1 << 2 };

struct implied {
	struct scope scope;
	struct select_cache *cache;
	uint8_t *known;       /* by node: the handles by which the file knows it */
	GHashTable *patterns; /* the text of a pattern -> the port that stands for whatever it matches */
};

/* The result lives in the arena. */
const struct implied *implied_build(struct arena *arena, const struct spec *spec);

/* Like select_each(), and adds the handles that the selectors use to *handles. */
bool implied_select(const struct implied *implied, const struct selectors *selectors, select_visitor *visit,
		    void *context, unsigned *handles, GError **error);
