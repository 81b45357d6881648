/*
 * A revision: all that operators have asked for at one moment, as a value with a parent. Its large parts are texts of
 * their own, named by their hashes, so that revisions share them. A zeroed one stands for an empty log.
 */
#pragma once

#include <jansson.h>

#include "schema/base/error.h"

enum { HASH_SIZE = 65 }; /* SHA-256 in hexadecimal, and its NUL */

enum revision_part {
	PART_SPEC,
	PART_DRAINS,
	PART_QUARANTINE,
	PART_NAMES,
	PART_DISABLED,
	PART_DELEGATED,
	PART_JOBS,
	PART_COUNT
};

/* What a revision has asked for that its parent had not. These are stored. */
enum revision_change {
	CHANGES_SPEC = 1 << 0, /* other than by a commit */
	CHANGES_SPEC_BY_COMMIT = 1 << 1,
	CHANGES_DRAINS = 1 << 2,
	CHANGES_QUARANTINE = 1 << 3,
	CHANGES_NAMES = 1 << 4, /* it accepts one that was in dispute */
	CHANGES_TIMER = 1 << 5,
	CHANGES_DELEGATED = 1 << 6,
	CHANGES_JOBS = 1 << 7,
	/* Programs make these, many a minute. */
	CHANGES_BY_CLIENTS = CHANGES_DELEGATED | CHANGES_JOBS,
};

/* It only ever rises. These are stored. */
enum revision_outcome {
	REVISION_PENDING, /* being sent to the standbys. It is not in the log yet, and no Set has gone out */
	REVISION_APPLYING,
	REVISION_INCOMPLETE,
	REVISION_COMPLETE,
};

/* All inert. */
struct authorship {
	char source[16]; /* "commit", "apply", "reload", "rollback", "drain" and so on */
	char author[128];
	char note[256]; /* a commit's subject, or what was done and why; or "" */
};

/* A commit of the branch that the managers follow. */
struct commit_mark {
	char id[HASH_SIZE];    /* "" if there is none */
	uint64_t depth;        /* how many commits lead to it, so it rises along the branch */
	char files[HASH_SIZE]; /* the hash of its spec's files */
};

struct revision {
	uint64_t number;
	char id[HASH_SIZE], parent[HASH_SIZE]; /* the id is the hash of its document */
	int64_t time_ms;                       /* Unix time, like the other one */
	struct authorship by;
	char plan[256];   /* a summary */
	unsigned changes; /* enum revision_change */

	char parts[PART_COUNT][HASH_SIZE]; /* "" for one that is empty */
	char digest[HASH_SIZE];            /* of its spec */
	uint64_t spec_since;               /* the revision that brought that spec */
	uint64_t earlier;                  /* the last one with the spec before that; or 0 */
	char earlier_digest[HASH_SIZE];
	struct commit_mark
		commit;       /* the last that was taken. An apply or a rollback since may have replaced its spec */
	int64_t revert_at_ms; /* unless it is confirmed first; or 0 */
	uint64_t revert_to;
	char overrules[HASH_SIZE]; /* the head of a log that an operator has given up for this one; or "" */

	enum revision_outcome outcome; /* no part of the document */
};

/* Copies the texts, cut to fit. `note` may be NULL. */
struct authorship authorship_of(const char *source, const char *author, const char *note);

void text_hash(const char *text, char hash[HASH_SIZE]);
/* One line of JSON, to be released with g_free(). Fills in the id. */
char *revision_encode(struct revision *revision);
bool revision_decode(const char *document, struct revision *revision, GError **error);

json_t *commit_mark_to_json(const struct commit_mark *mark);
struct commit_mark commit_mark_from_json(const json_t *json);

static inline bool revision_is_by_clients(const struct revision *revision)
{
	return revision->changes && !(revision->changes & ~CHANGES_BY_CLIENTS);
}

/* Its note and its plan, in one line. Release with g_free(). */
char *revision_summary(const struct revision *revision);
/* 24 bits of its id, and never 0. */
uint32_t revision_print(const struct revision *revision);
