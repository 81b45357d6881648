#include "schema/spec/include.h"

#include <arpa/inet.h>

#include "schema/spec/keywords.h"
#include "schema/spec/loader.h"

const char *const section_keywords[] = {
	"subnet", "topology", "groups", "partitions", "qos", "routing", "guardrails", "health", "delegations", NULL,
};

static bool read_path(struct loader *loader, const struct field *field, const struct tree *value, void *target)
{
	const struct field path = { field->key, .hint = "a path, such as \"tenants/*.yaml\"" };

	if (!expect_text(loader, &path, value))
		return false;
	((struct include_entry *)target)->path = value;
	return true;
}

static bool read_only(struct loader *loader, const struct field *field, const struct tree *value, void *target)
{
	uint64_t section = 0;

	if (!read_number(loader, &(struct field){ field->key, KEYWORD(section_keywords) }, value, &section))
		return false;
	((struct include_entry *)target)->limit.sections |= 1U << section;
	return true;
}

static const struct field entry_fields[] = {
	{ "path", .read = read_path, .required = true },
	{ "only", .read = read_only, .list = true, .required = true },
	{ "exclusive", INTO(struct include_entry, limit.exclusive), BOOLEAN },
	{ 0 },
};

struct include_entry include_entry_read(struct tree_reader *reader, const struct tree *value)
{
	/* How a spec is split into files is no part of its digest. */
	g_autoptr(GChecksum) unused = g_checksum_new(G_CHECKSUM_SHA256);
	struct loader loader = { .scratch = reader->arena, .diags = reader->diags, .digest = unused };
	struct include_entry entry = { .at = value->at };

	if (value->kind != TREE_MAP)
		read_path(&loader, &(struct field){ .key = "include" }, value, &entry);
	else if (!read_mapping(&loader, "include", entry_fields, value, &entry))
		entry.limit = (struct include_limit){ 0 }; /* The load fails, and half a limit would only add errors. */
	return entry;
}

bool include_limit_lists(struct include_limit limit, const char *section)
{
	for (unsigned i = 0; section_keywords[i]; i++)
		if (g_str_equal(section_keywords[i], section))
			return limit.sections >> i & 1;
	return false;
}

static const char *describe_limit(struct arena *arena, const struct include_entry *entry)
{
	g_autoptr(GString) listed = g_string_new(NULL);

	for (unsigned i = 0; section_keywords[i]; i++)
		if (entry->limit.sections >> i & 1)
			g_string_append_printf(listed, "%s%s", listed->len ? ", " : "", section_keywords[i]);
	return arena_printf(arena, "%s:%u:%u includes with `only: [%s]`", entry->at.file, entry->at.line,
			    entry->at.column, listed->str);
}

static void refuse(struct tree_reader *reader, const struct include_entry *entry, struct position at, const char *what)
{
	diags_error(reader->diags, at, "%s is not allowed in this file, which %s; remove it, or move it to %s", what,
		    describe_limit(reader->arena, entry), entry->at.file);
}

/* Whether a key is there and reads as this number. What does not read at all is reported by its section. */
static bool has_value(const struct tree *map, const struct field *field, uint64_t wanted)
{
	const struct tree *value = tree_get(map, field->key);
	uint64_t number = 0;

	return value && field->parse(field, value->text, &number) && number == wanted;
}

/* An IPoIB MGID holds a P_Key, so could claim the broadcast group of another partition. */
static void check_multicast(struct tree_reader *reader, const struct include_entry *entry, const struct tree *partition)
{
	const struct tree *groups = tree_get(partition, "multicast");

	for (uint32_t i = 0; groups && i < groups->count; i++) {
		const struct tree *text = tree_get(groups->items[i], "mgid");
		uint8_t mgid[sizeof(struct in6_addr)];

		if (!text || inet_pton(AF_INET6, text->text, mgid) != 1 || !is_ipoib_mgid(mgid))
			continue;
		unsigned pkey = (mgid[4] << 8 | mgid[5]) & PKEY_BASE;

		if (pkey && !has_value(partition, &(struct field){ "pkey", PKEY }, pkey))
			refuse(reader, entry, text->at, "an IPoIB group with another partition's P_Key");
	}
}

static void check_partition(struct tree_reader *reader, const struct include_entry *entry, const struct tree *partition)
{
	const struct tree *name = tree_get(partition, "name");

	check_multicast(reader, entry, partition);
	if ((name && !g_ascii_strcasecmp(name->text, "default")) ||
	    has_value(partition, &(struct field){ "pkey", PKEY }, PKEY_DEFAULT))
		refuse(reader, entry, partition->at, "the default partition (0x7fff)");
	else if (entry->limit.exclusive && !has_value(partition, &(struct field){ "exclusive", BOOLEAN }, true))
		diags_error(reader->diags, partition->at,
			    "this partition is not exclusive, but %s:%u:%u requires that of each one in this file; "
			    "add `exclusive: true`",
			    entry->at.file, entry->at.line, entry->at.column);
}

void include_check_file(struct tree_reader *reader, const struct include_entry *entry, const struct tree *root)
{
	for (uint32_t i = 0; entry->limit.sections && i < root->count; i += 2) {
		const struct tree *key = root->items[i];
		const struct tree *value = root->items[i + 1];
		const struct tree *cap = tree_get(value, "max_disrupted_ports");

		if (g_str_equal(key->text, "version"))
			continue;
		if (!include_limit_lists(entry->limit, key->text))
			refuse(reader, entry, key->at, tree_describe(key).text);
		else if (g_str_equal(key->text, "guardrails") && cap)
			refuse(reader, entry, cap->at, "`max_disrupted_ports`");
		else if (g_str_equal(key->text, "partitions") && value->kind == TREE_LIST)
			for (uint32_t p = 0; p < value->count; p++)
				check_partition(reader, entry, value->items[p]);
	}
}
