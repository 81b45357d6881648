/* Between attributes on the wire and the model. Discovery and apply share this, since both get the same replies. */
#pragma once

#include "schema/fabric/fabric.h"

uint32_t port_info_modifier(const struct fabric *fabric, uint32_t port);
uint32_t pkey_modifier(const struct fabric *fabric, uint32_t port, unsigned block);
uint32_t sl2vl_modifier(const struct fabric *fabric, uint32_t port, unsigned in);
/* `block` counts from 0. */
uint32_t vlarb_modifier(const struct fabric *fabric, uint32_t port, unsigned block);
uint32_t mft_modifier(unsigned block, unsigned position);

/* How many entries of an arbitration block exist. */
unsigned vlarb_entries(const struct fabric *fabric, uint32_t port, unsigned block);

/* Keeps a block of any table in the model. The modifier must be one of ours, never a device's echo. */
void attribute_store_table(struct fabric *fabric, uint32_t port, unsigned attribute, uint32_t modifier,
			   const uint8_t *data);
/* Whether two blocks of a table agree, in the entries that exist. */
bool attribute_tables_agree(const struct fabric *fabric, uint32_t port, unsigned attribute, uint32_t modifier,
			    const uint8_t *a, const uint8_t *b);
/* Marks an attribute, or the whole table, as unknown. */
void attribute_forget(struct fabric *fabric, uint32_t port, unsigned attribute);

/* The body of a Set that changes nothing, from the latest reply. A reply itself is no valid Set. */
void port_info_unchanged(const struct fabric *fabric, uint32_t port, uint8_t *data);
void switch_info_unchanged(const struct node *node, uint8_t *data);
