/* What managers send each other: a line of JSON, and perhaps revisions. */
#pragma once

#include "controller/reconcile/state/revision_log.h"

/* A zeroed one is empty. */
struct letter {
	json_t *head;
	GBytes *body; /* or NULL */
};

void letter_clear(struct letter *letter);
typedef struct letter letter_t;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(letter_t, letter_clear)

GBytes *letter_encode(const struct letter *letter);
/* Its head is NULL if the bytes are no letter. */
struct letter letter_decode(GBytes *bytes);
uint64_t letter_number(const struct letter *letter, const char *key);

/*
 * Adds the revisions after `after` and up to `last`, or as many as make one shipment. They cost what differs from
 * revision `after`, which the receiver must have too, unless that is 0.
 */
bool shipment_pack(struct revision_log *log, uint64_t after, uint64_t last, struct letter *letter, GError **error);
/* Writes them to a log whose head is `expected_head`, in place of whatever it has after theirs begin. */
bool shipment_unpack(struct revision_log *log, const struct letter *letter, const char *expected_head, GError **error);
/* Whether it ends with `last`. */
bool shipment_is_final(const struct letter *letter);
