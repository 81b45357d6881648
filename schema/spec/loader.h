/* The parts of the loader: tables of keys, the walk that reads a tree by them, and the sections that use it. */
#pragma once

#include "schema/spec/spec.h"
#include "schema/spec/tree.h"

/* Appends to a LIST. Its room is its count rounded up to a power of two. */
#define list_add(arena, list, ...)                                                                            \
	((list)->items = list_grown(arena, (list)->items, (list)->count, sizeof(__typeof__(*(list)->items))), \
	 (list)->items[(list)->count] = (__VA_ARGS__), (void)(list)->count++)
void *list_grown(struct arena *arena, void *items, size_t count, size_t size);

/* Names that other parts of the file refer to. */
struct registry {
	const char *noun, *section;        /* "group", "groups" */
	GHashTable *index;                 /* name to position in `entries` */
	LIST(const struct tree *) entries; /* where each was declared */
	LIST(const char *) names;
};

struct loader {
	struct spec *spec;
	struct arena *arena;   /* the spec's */
	struct arena *scratch; /* lasts for the load */
	struct diags *diags;
	GChecksum *digest;
	GChecksum *settings_digest; /* while it reads a section that counts for that; else NULL */
	struct registry nodes, groups, partitions, delegations, classes, mgids;
	GHashTable *patterns; /* by text */
	struct idmap cabled;  /* node and port number to an index in topology.links */
	struct idmap node_guids;
	GHashTable *excepted; /* "node:port" to the position of its exception */
	size_t expanded, suggestions, errors;
};

struct field;
/* Turns a scalar into a number. Returns false without a report: the walk makes it, from the field's `hint`. */
typedef bool field_parser(const struct field *field, const char *text, uint64_t *value);
/* Reads a value into `target`, and reports what is wrong with it. */
typedef bool field_reader(struct loader *loader, const struct field *field, const struct tree *value, void *target);

/* One key of a mapping. Keys are read in the order of their table, which ends with a zeroed one. */
struct field {
	const char *key;
	size_t offset, size; /* of the target, in the structure being filled */
	/* One of these three, or none for a key that the caller reads itself. */
	field_parser *parse;
	field_reader *read;
	const struct field *fields; /* of a nested mapping */
	bool list;                  /* `read` is called for each entry; a lone scalar is a list of one */
	bool required;
	uint64_t min, max, unit;
	const char *const *keywords;
	const char *hint; /* what to write instead */
};

#define INTO(type, member) .offset = offsetof(type, member), .size = sizeof(((type *)0)->member)

/* loader.c */

/* False if anything in the mapping was wrong. `what` names it in messages. */
bool read_mapping(struct loader *loader, const char *what, const struct field *fields, const struct tree *map,
		  void *target);
/* For a key that the table left to the caller. An absent key is fine. */
bool read_key(struct loader *loader, const struct field *field, const struct tree *map, void *target);
/* Calls the field's `read` for each entry. */
field_reader read_list;
bool read_number(struct loader *loader, const struct field *field, const struct tree *value, uint64_t *number);
/* Whether the value is a scalar with some text. */
bool expect_text(struct loader *loader, const struct field *field, const struct tree *value);
/* To a const char *. A name must be printable; prose is made so. */
field_reader read_name, read_prose;

/* Reports an error and returns false. */
bool reject(struct loader *loader, struct position at, const char *format, ...) G_GNUC_PRINTF(3, 4);
/* "file:line:column". */
const char *place(struct loader *loader, struct position at);
/* "did you mean `x`? If not, ", or "". */
const char *suggest(struct loader *loader, const char *word, const char *const *choices, size_t count);

/* The digest is of values as they were understood, so spelling does not change it. */
void digest_number(struct loader *loader, uint64_t number);
void digest_text(struct loader *loader, const char *text);

/* Gives `name`, which must outlive the load, the next index. False if it has one. */
bool declare(struct loader *loader, struct registry *registry, const char *name, const struct tree *where);
/* The index, or NONE. */
uint32_t declared_index(const struct registry *registry, const char *name);
/* The same, but reports a name that is not declared. */
uint32_t resolve(struct loader *loader, const struct registry *registry, const char *name, const struct tree *where);
/* Reads a value that is such a name. */
bool read_reference(struct loader *loader, const struct field *field, const struct registry *registry,
		    const struct tree *value, uint32_t *index);

/* values.c */

#define MILLISECONDS UINT64_C(1000000)
#define SECONDS (1000 * MILLISECONDS)
enum { LIFETIME_INFINITE = 31 };

field_parser parse_integer, parse_boolean, parse_keyword, parse_guid, parse_prefix, parse_pkey, parse_duration,
	parse_timeout, parse_lifetime, parse_mtu, parse_rate, parse_vls, parse_width, parse_date;

/* Decimal without leading zeros, or hexadecimal after 0x. */
bool integer_from_text(const char *text, uint64_t *value);
bool guid_from_text(const char *text, uint64_t *guid);

#define INTEGER(low, high) .parse = parse_integer, .min = (low), .max = (high)
#define KEYWORD(list) .parse = parse_keyword, .keywords = (list)
#define BOOLEAN .parse = parse_boolean, .hint = "true or false"
#define GUID .parse = parse_guid, .hint = "a GUID, as 0x0002c90300a1b2c3, 0002c90300a1b2c3 or 0002:c903:00a1:b2c3"
#define PKEY .parse = parse_pkey, .hint = "a P_Key from 0x0001 to 0x7fff"
#define MTU .parse = parse_mtu, .hint = "a size in bytes: 256, 512, 1024, 2048 or 4096"
#define RATE                                                                                                         \
	.parse = parse_rate,                                                                                         \
	.hint = "a rate in Gb/s: 2.5, 5, 10, 14, 20, 25, 28, 30, 40, 50, 56, 60, 80, 100, 112, 120, 168, 200, 300, " \
		"400, 600, 800 or 1200"
/* Stored in milliseconds. */
#define DURATION(low, high, range)                                                  \
	.parse = parse_duration, .unit = MILLISECONDS, .min = (low), .max = (high), \
	.hint = "a duration with its unit (ms, s, min, h), from " range
#define PERIOD DURATION(MILLISECONDS, 720 * (3600 * SECONDS), "1ms to 720h")
#define SELECTORS .read = read_selector, .list = true

/* selectors.c */

/* The names of an expression with ranges, charged to the file's limit; or NULL. */
GPtrArray *expand_names(struct loader *loader, const struct tree *where, const char *text);

/* "NAMES" or "NAMES:PORTS". */
struct named_ports {
	GPtrArray *names;
	uint8_t ports[UINT8_MAX];
	size_t port_count;
};
bool expand_ports(struct loader *loader, const struct tree *where, const char *text, struct named_ports *result);

/* Appends to a struct selectors. */
field_reader read_selector;

/* The sections. The target of each is its member of the spec. */
field_reader read_subnet, read_topology, read_qos, read_routing, read_guardrails, read_health;
/* These two take the whole file, since they have work to do even where their key is absent. */
void read_groups(struct loader *loader, const struct tree *root);
void read_partitions(struct loader *loader, const struct tree *root);
/* Both once the partitions are known. */
void read_delegations(struct loader *loader, const struct tree *root);
void read_qos_rules(struct loader *loader, const struct tree *qos);
/* "0x10" or "0x10-0x1f", up to the field's `max`. */
bool read_id_range(struct loader *loader, const struct field *field, const struct tree *value, struct id_range *range);

/* Whether it has the signature of IPv4 or IPv6, after which comes a P_Key. */
bool is_ipoib_mgid(const uint8_t *mgid);

/* Appends to topology.links. */
field_reader read_link;
extern const struct field link_rate_fields[];
/* Appends to topology.firmware, once the groups are known. */
field_reader read_firmware;

/* Warnings about a spec that has no errors. */
void advise(struct loader *loader);
