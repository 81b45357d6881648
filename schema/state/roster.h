/*
 * The endports that a manager has met: what each is called, where it is cabled, and which P_Keys it holds. A host
 * cannot change its entry by changing its description, and keeps it while it is out of sight. Immutable once built.
 */
#pragma once

#include "schema/base/arena.h"
#include "schema/fabric/fabric.h"
#include "schema/state/memory.h"

/* These two are stored: add values only at the end. */
enum name_status {
	NAME_NONE,    /* it has given only factory descriptions, or names that it may not have */
	NAME_CLAIMED, /* it may be false, so it gives no P_Key that the host does not hold */
	NAME_ACCEPTED,
};

enum keys_source {
	KEYS_UNKNOWN,
	KEYS_OF_SWITCH_PORT, /* all that was left of its partitions; the host has been given none since */
	KEYS_OF_HOST,
};

/* A P_Key table without its trailing zeros. */
struct pkey_table {
	const uint16_t *keys;
	unsigned count;
};

struct roster_entry {
	struct port_place place;
	uint64_t port_guid;
	struct port_place cable; /* the switch port that it was last cabled to, or zeros */
	const char *name;        /* a host's description by `name_status`, or ""; a switch's latest */
	struct pkey_table held;  /* by `keys_source` */
	struct pkey_table sent;  /* being written to it, so it may hold these too */
	uint8_t node_type;
	uint8_t name_status;
	uint8_t keys_source;
	bool may_be_up;      /* its link has not been seen to be down */
	bool may_be_renamed; /* by another master, since it last gave this name */
};

struct roster {
	VEC(struct roster_entry) entries;
	bool complete;         /* whatever a silent switch hides has an entry, with its keys */
	bool inherits_dispute; /* an earlier master refused some name, and no apply has accepted any since */

	/* Private. */
	struct shared_arena *store; /* of the names and the tables. Equal tables are one */
	struct roster_index *index; /* shared with its revisions */
	bool is_renamed;            /* it has other names or cables than the first with that index */
};

/* With the flags of `like`, unless that is NULL, and no entries. */
struct roster *roster_new(const struct roster *like);
/* Copies the entry's name and tables. Does nothing if its place has an entry. */
void roster_add(struct roster *roster, struct roster_entry entry);
/* A copy whose entries roster_replace() may change. It shares the names, the tables and the index, so none is added. */
struct roster *roster_revise(const struct roster *roster);
/* For a place that has an entry. */
void roster_replace(struct roster *roster, struct roster_entry entry);
struct roster *roster_ref(struct roster *roster);
void roster_unref(struct roster *roster);
typedef struct roster roster_t;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(roster_t, roster_unref)

/* NULL if it has none. */
const struct roster_entry *roster_find(const struct roster *roster, struct port_place place);

/* The same for any port of a node: one with a name, if there is such. */
const struct roster_entry *roster_find_node(const struct roster *roster, const struct node *node);

/* Whether both have the same ports in the same order, with the same names and cables. */
bool roster_same_names(const struct roster *a, const struct roster *b);
/* For two such: the index of the next entry from `from` on that says something else of its P_Keys; or the count. */
size_t roster_next_difference(const struct roster *a, const struct roster *b, size_t from);

#define roster_each_difference(at, a, b) \
	for (size_t at = 0; (at = roster_next_difference(a, b, at)) < (a)->entries.count; at++)

struct pkey_table pkey_table_of(const uint16_t *keys, unsigned size);

/* The stored form, as a part of the memory. */
#define ROSTER_ENTRY_TYPE "(tttuuyyyyyyy)"
#define ROSTER_TYPE "(a" ROSTER_ENTRY_TYPE "saaqbb)"
GVariant *roster_pack(const struct roster *roster);
struct roster *roster_unpack(GVariant *value);
