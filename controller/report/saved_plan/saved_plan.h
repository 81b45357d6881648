/*
 * A plan that has been approved, to be carried out later: the spec, what was shown, what was to be written and what
 * was there before. It holds no key. Applying one means planning afresh, and checking that the result is this plan.
 */
#pragma once

#include "controller/reconcile/driver/writes.h"
#include "controller/report/report.h"

/* A host port, so that it is known again if it reboots. */
struct saved_host {
	uint64_t port_guid;
	uint64_t standing; /* a checksum of where it is cabled and of the P_Keys that it was to hold */
};

struct plan_choices {
	bool rebalance, allow_disruption;
};

struct saved_plan {
	struct spec *spec;
	struct report *report; /* only in one that was read from a file */
	struct plan_choices choices;
	uint64_t revision;        /* of the spec that was in force, as in struct memory */
	char in_force_digest[65]; /* likewise */
	size_t key_changes; /* ports whose keys a daemon would change: no plan made through one has those writes */
	struct accepted_names names; /* the only ones that applying it accepts */
	write_list writes;
	VEC(struct saved_host) hosts;
};

struct saved_plan *saved_plan_of(const struct plan *plan, const struct memory *memory, struct plan_choices choices);
void saved_plan_free(struct saved_plan *saved);
typedef struct saved_plan saved_plan_t;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(saved_plan_t, saved_plan_free)

/*
 * Whether a fresh plan of the same spec is still the approved one. It may differ only in hosts that the approved plan
 * leaves alone: they may have gone, or need bringing back up as they were. `report` is that of the fresh plan.
 * The error says what has changed.
 */
bool saved_plan_covers(const struct saved_plan *approved, const struct plan *plan, const struct report *report,
		       const struct memory *memory, GError **error);

/* The stored form: versioned and compressed. */
GBytes *saved_plan_encode(const struct saved_plan *saved, const struct report *report);
struct saved_plan *saved_plan_decode(const char *name, GBytes *bytes, GError **error);
struct saved_plan *saved_plan_load(const char *path, GError **error);
