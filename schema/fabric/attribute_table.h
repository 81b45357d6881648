/*
 * The attributes that fabctl knows, a row for each: how one lies on the wire and in the model. Discovery, the writer,
 * the comparison of models, snapshots and the simulator go by the rows.
 *
 * Whatever its scope, an attribute is addressed by a port; a node's by any of its ports. A modifier must be valid, so
 * never pass a device's echo.
 */
#pragma once

#include "schema/fabric/fabric.h"

enum attribute_scope { ATTRIBUTE_OF_NODE, ATTRIBUTE_OF_SWITCH, ATTRIBUTE_OF_PORT };

/* Tables are discovered in groups, since few commands need all. */
enum table_group { TABLES_PKEYS = 1 << 0, TABLES_LFT = 1 << 1, TABLES_QOS = 1 << 2, TABLES_MFT = 1 << 3 };

/* A table as the model holds it. */
struct table_memory {
	void *data; /* or NULL */
	uint32_t units, unit_size;
};

struct attribute {
	uint8_t class;
	uint16_t id;
	uint8_t size; /* of the attribute, or of one block of a table */
	enum attribute_scope scope;
	uint8_t known;     /* its bit in enum port_known or enum node_known, by its scope; 0 if the model has none */
	const char *name;  /* the specification's */
	const char *title; /* of a table, for people */
	/* Keeps a reply in the model. NULL if there is nothing to set. */
	void (*store)(struct fabric *fabric, uint32_t port, uint32_t modifier, const uint8_t *data);

	/* The rest is for tables. */
	enum table_group group;
	bool advisory;          /* the fabric works even if a device does not keep it */
	uint32_t set_only_bits; /* of a modifier: they make one Set write many blocks, which takes a device long */
	/* Whether discovery reads it at this port. */
	bool (*is_in_use)(const struct fabric *fabric, uint32_t port);
	/* Whether a sound device may refuse it at this port. NULL: never. */
	bool (*is_optional)(const struct fabric *fabric, uint32_t port);
	unsigned (*blocks)(const struct fabric *fabric, uint32_t port);
	/* For an index below blocks(). NONE if the device lacks that block. */
	uint32_t (*modifier)(const struct fabric *fabric, uint32_t port, unsigned index);
	/* Into zeros. */
	void (*read)(const struct fabric *fabric, uint32_t port, uint32_t modifier, uint8_t *data);
	/* NULL if every byte counts. */
	bool (*agree)(const struct fabric *fabric, uint32_t port, uint32_t modifier, const uint8_t *a,
		      const uint8_t *b);

	struct table_memory (*memory)(const struct fabric *fabric, uint32_t port);
	/* A port's table takes the size that its device reports, whatever `units` is. */
	void (*reserve)(struct fabric *fabric, uint32_t port, unsigned units);
	void (*drop)(struct fabric *fabric, uint32_t port);
	unsigned max_units; /* 0 if their number follows from the node, so that a snapshot need not give it */
	bool in_words;      /* the memory is of 16-bit words in host order */
};

/* The tables come first, in the order in which snapshots hold them. */
extern const struct attribute attribute_rows[];

#define attribute_each_table(table) for (const struct attribute *table = attribute_rows; table->group; table++)

/* Never NULL: an unknown attribute has a row with just a name. */
const struct attribute *attribute_find(unsigned class, unsigned id);

static inline const struct attribute *smp_attribute(unsigned id)
{
	return attribute_find(UMAD_CLASS_SUBN_LID_ROUTED, id);
}

/* The byte that holds an attribute's `known` bit. */
static inline uint8_t *attribute_known(const struct attribute *attribute, const struct fabric *fabric, uint32_t port)
{
	return attribute->scope == ATTRIBUTE_OF_PORT ? &fabric_port(fabric, port)->known
						     : &port_node(fabric, port)->known;
}

/* Whether a table has changed between two models whose ports have the same indexes and whose SwitchInfo agrees. */
bool table_has_changed(const struct attribute *table, const struct fabric *before, const struct fabric *after,
		       uint32_t port);

/* These take the id of an SMP attribute. */

/* "P_KeyTable" */
const char *smp_attribute_name(unsigned id);
/* "the P_Key table", or "the configuration" for what is no table. */
const char *attribute_title(unsigned id);
/* Fills SMP_DATA_SIZE bytes with a block of a table as on the wire. What the model lacks is empty. */
void attribute_read_block(const struct fabric *fabric, uint32_t port, unsigned id, uint32_t modifier, uint8_t *data);
/* Whether two blocks of a table agree, in the entries that exist. */
bool attribute_tables_agree(const struct fabric *fabric, uint32_t port, unsigned id, uint32_t modifier,
			    const uint8_t *a, const uint8_t *b);
/* Marks an attribute, or the whole table, as unknown. */
void attribute_forget(struct fabric *fabric, uint32_t port, unsigned id);

uint32_t pkey_modifier(const struct fabric *fabric, uint32_t port, unsigned block);
uint32_t sl2vl_modifier(const struct fabric *fabric, uint32_t port, unsigned in);
/* `block` counts from 0. */
uint32_t vlarb_modifier(const struct fabric *fabric, uint32_t port, unsigned block);
uint32_t mft_modifier(unsigned block, unsigned position);
/* How many entries of an arbitration block exist. */
unsigned vlarb_entries(const struct fabric *fabric, uint32_t port, unsigned block);
