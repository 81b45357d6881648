/*
 * What devices have answered to questions that not all of them know, as the bytes that they sent. Answers go by node
 * GUID, so they outlive indexes, and copies of a fabric share them. vendor_facts.h says what they mean.
 */
#pragma once

#include "schema/fabric/fabric.h"

/* Snapshots hold these numbers: add, but never reorder. */
enum vendor_item {
	VENDOR_FIRMWARE,
	VENDOR_FIRMWARE_BY_LID, /* the same block from the vendor's own class, which older devices need */
	VENDOR_ADAPTIVE_ROUTING,
	VENDOR_EXTENDED_PORT_INFO,
	VENDOR_VIRTUALIZATION,
	VENDOR_VPORT_STATES,      /* by block */
	VENDOR_VPORT_INFO,        /* by vport */
	VENDOR_VNODE_INFO,        /* by vport */
	VENDOR_VNODE_DESCRIPTION, /* by vport */
	VENDOR_VPORT_PKEYS,       /* by vport << 16 | block */
	VENDOR_TEMPERATURE,
	VENDOR_MODULE,
	VENDOR_ERROR_RATES,
	VENDOR_PERFORMANCE_CLASS,
	VENDOR_FEC_MODE,
	VENDOR_FEC_COUNTERS,
	VENDOR_ITEM_COUNT,
};

/* Sets of items, with a bit for each. */
enum vendor_topic {
	TOPIC_FIRMWARE = 1 << VENDOR_FIRMWARE | 1 << VENDOR_FIRMWARE_BY_LID,
	TOPIC_ADAPTIVE_ROUTING = 1 << VENDOR_ADAPTIVE_ROUTING,
	TOPIC_FDR10 = 1 << VENDOR_EXTENDED_PORT_INFO,
	TOPIC_VIRTUAL_PORTS = 1 << VENDOR_VIRTUALIZATION | 1 << VENDOR_VPORT_STATES | 1 << VENDOR_VPORT_INFO |
			      1 << VENDOR_VNODE_INFO | 1 << VENDOR_VNODE_DESCRIPTION | 1 << VENDOR_VPORT_PKEYS,
	TOPIC_TEMPERATURE = 1 << VENDOR_TEMPERATURE,
	TOPIC_CABLES = 1 << VENDOR_MODULE,
	TOPIC_FEC = 1 << VENDOR_PERFORMANCE_CLASS | 1 << VENDOR_FEC_MODE | 1 << VENDOR_FEC_COUNTERS, /* all standard */
	TOPIC_BIT_ERRORS = 1 << VENDOR_ERROR_RATES | TOPIC_FEC,
	TOPIC_INVENTORY = TOPIC_FIRMWARE | TOPIC_ADAPTIVE_ROUTING | TOPIC_FDR10 | TOPIC_VIRTUAL_PORTS |
			  TOPIC_TEMPERATURE | TOPIC_CABLES,
};

/* Where an item travels, and how much of it is kept. */
struct vendor_layout {
	uint8_t class;
	uint16_t attribute;
	uint16_t modifier;    /* where that is always the same */
	uint8_t offset, size; /* in the MAD */
	bool of_node;         /* so any of its ports stands for it */
};

const struct vendor_layout *vendor_layout(enum vendor_item item);

struct vendor_answer {
	uint64_t node_guid;
	uint32_t index;
	uint8_t port_number, item; /* the port is 0 for a node's item */
	uint8_t data[];
};

/* NULL if unknown. */
const uint8_t *vendor_get(const struct fabric *fabric, uint32_t port, enum vendor_item item, uint32_t index);
/* Copies as many bytes as the item's layout says. */
void vendor_put(struct fabric *fabric, uint32_t port, enum vendor_item item, uint32_t index, const uint8_t *data);
/* Drops every answer about these topics, and that they were asked for. */
void vendor_forget(struct fabric *fabric, unsigned topics);

/* Whether devices were asked. If they were, the lack of an answer is worth a mention. */
bool vendor_was_asked(const struct fabric *fabric, unsigned topics);
void vendor_note_asked(struct fabric *fabric, unsigned topics);

/* Every answer, in a fixed order. It borrows them. */
GPtrArray *vendor_list(const struct fabric *fabric);

/* Both take NULL. */
struct vendor_answers *vendor_answers_ref(struct vendor_answers *answers);
void vendor_answers_unref(struct vendor_answers *answers);
typedef struct vendor_answers vendor_answers_t;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(vendor_answers_t, vendor_answers_unref)
