/*
 * One switch's linear forwarding table: a port number or LFT_NO_ROUTE for each LID below `stride`, in whole blocks.
 *
 * Tables are shared, and copied when a shared one is written. A copy knows its original and the blocks written since,
 * so comparing the two costs only those blocks. Every write passes through here, which is why the verifier may rely
 * on that without trusting the writer.
 */
#pragma once

#include "schema/fabric/fabric.h"

/* With no route. */
const uint8_t *table_new(uint32_t stride);
const uint8_t *table_ref(const uint8_t *table);
void table_unref(const uint8_t *table);

/* Both may replace *table. This counts as a write even if the entry had that value. */
void table_set(const uint8_t **table, uint32_t stride, unsigned lid, uint8_t port);
/* For writing at will, until the table is next shared. Any block may then differ from the original. */
uint8_t *table_edit(const uint8_t **table, uint32_t stride);

/* The set of blocks outside which two tables are known to be equal. Valid until either is written. */
const uint64_t *table_suspect_blocks(const uint8_t *a, const uint8_t *b);
/* The first LID from `lid` on at which two tables differ, or `stride`. */
unsigned table_difference(const uint8_t *a, const uint8_t *b, unsigned lid, unsigned stride);

#define table_each_difference(lid, a, b, stride)                               \
	for (unsigned lid = table_difference(a, b, 0, stride); lid < (stride); \
	     lid = table_difference(a, b, lid + 1, stride))

/* What a switch forwards now, up to `top`. */
const uint8_t *table_read(const struct node *node, unsigned top, uint32_t stride);
/* Whether table_read() would give these entries. */
bool table_is_installed(const uint8_t *table, const struct node *node, unsigned top, uint32_t stride);
/* Whether table_read() would give no route. */
bool table_none_installed(const struct node *node, unsigned top);
/* If the switch holds the same entries, it shares the table in their place until node_reserve_lft(). */
void table_lend(const uint8_t *table, uint32_t stride, struct node *node);
