/*
 * The tables that settings.c goes by. A section lists its entries, such as the partitions, and has a row for each key.
 * Two values mean the same exactly if they read the same.
 */
#pragma once

#include "policies/settings/members.h"
#include "schema/fabric/finding.h"

struct key;

/* One key of one entry, in one of the two specs. */
struct value {
	struct arena *arena;
	const struct spec *spec;
	const struct key *key;
	const void *entry;
	const void *member; /* of the entry */
	uint64_t number;    /* in the member, if that is a number */
};

/* As a user would write it, or NULL if it is not set. */
typedef const char *value_reader(struct value value);
/* For a list whose order means nothing. */
typedef void list_reader(struct value value, struct members *members);
typedef bool value_test(struct value before, struct value after);

enum key_role {
	KEY_PLAIN,
	KEY_IDENTIFIES, /* entries with no name are the same if these keys are */
	KEY_LABELS,     /* the entry's name or label shows it */
	KEY_INDIVIDUAL, /* each entry has its own, so entries that share a line have these folded too */
};

/* A table ends with a zeroed one. */
struct key {
	const char *name;
	size_t offset, size; /* of the member; no size if the value depends on more than that */
	value_reader *read;  /* one of these two */
	list_reader *list;
	const char *const *keywords;
	enum key_role role;
	const char *unset;      /* how 0, NULL or an empty list reads. A new entry's line then leaves the key out */
	const void *usual;      /* the member's default, which that line leaves out too */
	enum membership grants; /* what a partition's list gives the ports that it selects */
	const char *once_set, *once_unset; /* what follows, where the name of the key does not say */
	value_test *weakens;
	const char *risk; /* if it does. "{}" stands for the names of the entries */
};

#define OF(type, field) .offset = offsetof(type, field), .size = sizeof(((type *)0)->field)

struct entry {
	const void *data;
	const char *name;  /* for its subject; or NULL */
	const char *label; /* what its line begins with when it comes or goes; or NULL */
	const char *id;    /* NULL: its identifying keys, or if there are none, its name */
	uint16_t pkey;     /* pairs the entries whose ids have no match; or 0 */
	struct position at;
};

typedef VEC(struct entry) entry_list;

struct section {
	const char *path;
	const char *noun; /* of an entry. NULL for a mapping, whose one entry is the spec */
	enum finding_kind kind;
	void (*list)(struct arena *arena, const struct spec *spec, entry_list *entries);
	const struct key *keys;
	bool folds;      /* entries that change alike share a line */
	bool is_ordered; /* the first entry that fits counts */
	bool is_cabling; /* long, and covered by the spec's settings_digest */
	/* Risks: of an entry that comes, of one that goes, and of the last one going. */
	const char *added, *removed, *emptied;
	/*
	 * If there is one, it alone decides on `removed`: whether the later spec, with these entries, loses nothing
	 * that an earlier one gave. Its counterpart may be NULL.
	 */
	bool (*is_kept)(const struct entry *earlier, const struct entry *counterpart, const struct spec *later,
			const entry_list *entries);
};

/* tenancy.c and topology.c have these tables, and sections.c the others. */
extern const struct section group_section, partition_section, delegation_section, protected_section, never_section,
	always_section, guardrail_section, include_section;
extern const struct section topology_section, switch_section, host_section, router_section, link_section,
	exception_section, firmware_section;
/* All of them, in the order in which they are shown, and then NULL. */
extern const struct section *const spec_sections[];

/* values.c */
value_reader as_number, as_hex, as_guid, as_flag, as_keyword, as_text, as_milliseconds, as_seconds, as_timeout,
	as_lifetime, as_rate, as_width, as_date, as_error_rate, as_id_ranges;
list_reader as_selectors;
/* What as_id_ranges() reads. */
typedef LIST(struct id_range) id_ranges;
/* Sorted, and with neighbours joined. */
id_ranges id_ranges_join(struct arena *arena, const id_ranges *ranges);

struct value value_of(struct arena *arena, const struct spec *spec, const struct key *key, const void *entry);
struct members value_members(struct value value);
const char *text_or_unset(const struct key *key, const char *text);
/* Either kind of key as one text, cut short if it is a long list; or NULL if it is not set. */
const char *value_text(struct value value);
/* "mtu 4096, rate 100": the keys whose values differ from those of `usual`. */
const char *values_beyond(struct value value, const struct key *keys, const void *entry, const void *usual);

/* risks.c. A cap of 0 is no cap. */
value_test is_lowered, is_raised, is_unset, cap_is_raised, selects_more, has_more_ids;
