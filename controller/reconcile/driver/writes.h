/* What a plan writes, by GUID, so that it can be compared with one that was made from another discovery. */
#pragma once

#include "controller/reconcile/plan/plan.h"

/* All that a plan does to one attribute block, however many Sets that takes. */
struct block_write {
	uint64_t node_guid;
	uint32_t modifier;
	uint32_t fields; /* as in struct set; the other fields are zero in `before` and `after`, and so is the M_Key */
	uint16_t attribute;
	uint8_t port_number;
	uint8_t before[SMP_DATA_SIZE], after[SMP_DATA_SIZE];
};

typedef VEC(struct block_write) write_list;

int block_write_compare(const void *left, const void *right);
/* In that order. */
write_list plan_list_writes(const struct plan *plan);
/*
 * Of what the blocks are to hold. It leaves out what only a daemon can plan: M_Keys, which never leave it, and
 * multicast trees and requests to register, which follow its SA. Release with g_free().
 */
char *plan_digest(const struct plan *plan);
