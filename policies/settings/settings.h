/* What one spec means that another does not, key by key and in the words of fabric.yaml. */
#pragma once

#include "policies/target.h"

/* One line: "partition acme", "ipoib true -> false, so its IPoIB broadcast group goes". */
struct setting_change {
	char action;            /* '+', '-' or '~' */
	enum finding_kind kind; /* what it is about */
	const char *key;        /* the path in fabric.yaml, without names: "partitions.ipoib" */
	const char *subject, *text;
	struct position at; /* in the later spec, if that has the place */
	uint16_t pkey;      /* of a partition; else 0 */
};

/* It lives in the arena, and borrows positions from the later spec. */
struct setting_changes {
	LIST(struct setting_change) list;
	LIST(const char *) risks; /* how safety is lowered: each a sentence without its full stop */
};

/*
 * `target` and `fabric` are both NULL, or those of a plan of `after`. Then members that are named one by one are left
 * out where that plan has all their ports join or leave, since its changes of ports say so already.
 */
struct setting_changes settings_compare(struct arena *arena, const struct spec *before, const struct spec *after,
					const struct target *target, const struct fabric *fabric);
/* Whether the two have one digest, but differ in what that leaves out: the limits on included files. */
bool settings_differ_beyond_digest(const struct spec *a, const struct spec *b);
/* "partition acme: ipoib true -> false", or "partition globex (0x0020)". */
const char *setting_line(struct arena *arena, const char *subject, const char *text);
