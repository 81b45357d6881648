#include "policies/settings/members.h"

#include <inttypes.h>

#include "policies/cabling/summary.h"
#include "schema/base/text.h"

enum { NAMES_WIDTH = 600 };

struct members members_new(struct arena *arena)
{
	return (struct members){ arena, arena_pointers(arena), arena_table_by_string(arena) };
}

void members_add(struct members *members, const struct member *member)
{
	if (g_hash_table_add(members->ids, (char *)member->id))
		g_ptr_array_add(members->list, arena_copy(members->arena, member, sizeof *member));
}

void members_add_word(struct members *members, const char *word)
{
	members_add(members, &(struct member){ .id = word, .text = word });
}

/* No name holds a tab, so none passes for a keyword, or for another name with a port. */
static void add_name(struct members *members, const struct selector *selector, const char *name, uint8_t port)
{
	const char *prefix = selector->kind == SELECT_AT ? "at:" : "";

	members_add(members,
		    &(struct member){ .id = arena_printf(members->arena, "%s\t%s\t%u", prefix, name, port),
				      .text = port ? arena_printf(members->arena, "%s%s:%u", prefix, name, port) : name,
				      .folds = true,
				      .selector = selector,
				      .name = name,
				      .port = port });
}

static void add_selector(struct members *members, const struct spec *spec, const struct selector *selector)
{
	struct arena *arena = members->arena;
	const char *guid = NULL;

	switch (selector->kind) {
	case SELECT_NAMES:
	case SELECT_AT:
		vec_each(name, &selector->names)
			for (size_t i = 0; i < MAX(selector->ports.count, 1); i++)
				add_name(members, selector, *name,
					 selector->ports.count ? selector->ports.items[i] : 0);
		break;
	case SELECT_GUID:
		guid = arena_printf(arena, "0x%016" PRIx64, selector->guid);
		members_add(members, &(struct member){ guid, guid, .folds = true, .selector = selector });
		break;
	case SELECT_GROUP:
		members_add_word(members, arena_printf(arena, "group:%s", spec->groups.items[selector->group].name));
		break;
	case SELECT_PATTERN:
		members_add_word(members, selector->text);
		break;
	default:
		members_add_word(members, arena_adopt(arena, g_ascii_strdown(selector->text, -1), g_free));
	}
}

void members_add_selectors(struct members *members, const struct spec *spec, const struct selectors *selectors)
{
	vec_each(selector, selectors)
		add_selector(members, spec, selector);
}

static void write_out(struct members *members, const struct spec *spec, const struct selectors *selectors,
		      GHashTable *seen)
{
	vec_each(selector, selectors) {
		if (selector->kind != SELECT_GROUP)
			add_selector(members, spec, selector);
		else if (g_hash_table_add(seen, &spec->groups.items[selector->group]))
			write_out(members, spec, &spec->groups.items[selector->group].members, seen);
	}
}

void members_add_written_out(struct members *members, const struct spec *spec, const struct selectors *selectors)
{
	g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);

	write_out(members, spec, selectors, seen);
}

struct members members_written_out(struct arena *arena, const struct spec *spec, const struct selectors *selectors)
{
	struct members members = members_new(arena);

	members_add_written_out(&members, spec, selectors);
	return members;
}

bool selectors_read_alike(const struct spec *spec, const struct selectors *selectors, const struct spec *other_spec,
			  const struct selectors *others)
{
	if (selectors->count != others->count)
		return false;
	for (size_t i = 0; i < selectors->count; i++) {
		const struct selector *one = &selectors->items[i];
		const struct selector *other = &others->items[i];

		if (!g_str_equal(one->text, other->text) ||
		    (one->kind == SELECT_GROUP &&
		     !selectors_read_alike(spec, &spec->groups.items[one->group].members, other_spec,
					   &other_spec->groups.items[other->group].members)))
			return false;
	}
	return true;
}

bool members_cover(const struct members *whole, const struct members *part)
{
	if (g_hash_table_contains(whole->ids, "all"))
		return true;
	for (guint i = 0; i < part->list->len; i++)
		if (!g_hash_table_contains(whole->ids, ((const struct member *)part->list->pdata[i])->id))
			return false;
	return true;
}

struct members members_without(const struct members *members, const struct members *other)
{
	struct members rest = members_new(members->arena);

	for (guint i = 0; i < members->list->len; i++) {
		const struct member *member = members->list->pdata[i];

		if (!g_hash_table_contains(other->ids, member->id))
			members_add(&rest, member);
	}
	return rest;
}

const char *names_text(struct arena *arena, const GPtrArray *names)
{
	g_autoptr(GHashTable) distinct = g_hash_table_new(g_str_hash, g_str_equal);
	guint count = 0;

	for (guint i = 0; i < names->len; i++)
		g_hash_table_add(distinct, names->pdata[i]);
	g_autofree const char **list = (const char **)g_hash_table_get_keys_as_array(distinct, &count);

	return count == 1 ? list[0] : names_summary_within(arena, list, count, NAMES_WIDTH);
}

/* Adds to the array. */
static const char *join(struct arena *arena, GPtrArray *texts, const char *separator)
{
	g_ptr_array_add(texts, NULL);
	return arena_adopt(arena, g_strjoinv(separator, (char **)texts->pdata), g_free);
}

const char *members_text(const struct members *members)
{
	g_autoptr(GPtrArray) words = g_ptr_array_new();
	g_autoptr(GPtrArray) names = g_ptr_array_new();

	for (guint i = 0; i < members->list->len; i++) {
		const struct member *member = members->list->pdata[i];

		g_ptr_array_add(member->folds ? names : words, (char *)member->text);
	}
	if (names->len)
		g_ptr_array_add(words, (char *)names_text(members->arena, names));
	return join(members->arena, words, ", ");
}

const char *members_identity(const struct members *members)
{
	g_autoptr(GPtrArray) ids = g_ptr_array_new();

	for (guint i = 0; i < members->list->len; i++)
		g_ptr_array_add(ids, (char *)((const struct member *)members->list->pdata[i])->id);
	g_ptr_array_sort(ids, text_by_bytes);
	return join(members->arena, ids, "\n");
}
