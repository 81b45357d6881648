/* P_Key tables: who is a member of what, and at which index. */
#pragma once

#include "policies/cabling/identity.h"

/*
 * Returns, by port and in the arena, the table that each should hold; NULL where it is not managed. A key that stays
 * keeps its index, since queue pairs hold indexes; only index 0 is ever reassigned. `manager` is the port that `self`
 * means. Fails if a port cannot hold its keys.
 */
const uint16_t **partitions_compute(struct arena *arena, const struct scope *scope, uint32_t manager,
				    struct findings *findings, GError **error);

/* Those tables, with what they were made from. It lives in the arena, and needs nothing of an earlier one. */
struct declared_keys {
	const uint16_t **tables;
	struct memberships *memberships; /* private */
};

/*
 * As partitions_compute(). `base` and `focus` are both NULL, or else `base` is for the same names and settings, and the
 * same fabric but for the P_Key tables of the ports in `focus`, which also has their peers and every faulty port. Then
 * only those are laid out anew, and the ports whose memberships differ, which are added to `focus`.
 */
const struct declared_keys *partitions_declare(struct arena *arena, const struct scope *scope, uint32_t manager,
					       const struct declared_keys *base, uint64_t *focus,
					       struct findings *findings, GError **error);

/* As partitions_compute(), but a port that cannot hold its keys is a finding. Such tables are only to be compared. */
const uint16_t **partitions_audit(struct arena *arena, const struct scope *scope, uint32_t manager,
				  struct findings *findings, GError **error);
/* The same with no findings, and with no claim on index 0, so that two claims are no error. NULL on a runaway pattern.
 */
const uint16_t **partitions_list_keys(struct arena *arena, const struct scope *scope, uint32_t manager);
/* A bitset, in the arena, of all the ports for which the first would fail. */
const uint64_t *partitions_find_misfits(struct arena *arena, const struct scope *scope, uint32_t manager);

/* The key with these low bits, full if the table has it both ways; or 0. */
uint16_t pkeys_find(const uint16_t *table, unsigned count, uint16_t key);
