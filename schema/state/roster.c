#include "schema/state/roster.h"

#include "schema/base/shared_arena.h"
#include "schema/base/text.h"

/* Part of the stored format. */
struct stored_entry {
	uint64_t node_guid, port_guid, switch_guid;
	uint32_t held, sent; /* tables by their number from 1, or 0 */
	uint8_t port_number, switch_port, node_type, name_status, keys_source, may_be_up, may_be_renamed;
	uint8_t padding;
};
G_STATIC_ASSERT(sizeof(struct stored_entry) == 40);

struct roster_index {
	struct idmap by_place;
};

struct roster *roster_new(const struct roster *like)
{
	struct roster *roster = g_atomic_rc_box_new0(struct roster);

	roster->store = shared_arena_new();
	roster->index = g_atomic_rc_box_new0(struct roster_index);
	if (like) {
		roster->complete = like->complete;
		roster->inherits_dispute = like->inherits_dispute;
		vec_reserve(&roster->entries, like->entries.count);
		idmap_reserve(&roster->index->by_place, like->entries.count);
	}
	return roster;
}

struct roster *roster_revise(const struct roster *roster)
{
	struct roster *next = g_atomic_rc_box_dup(sizeof *roster, (struct roster *)roster);

	vec_unshare(&next->entries);
	shared_arena_ref(next->store);
	next->index = g_atomic_rc_box_acquire(next->index);
	return next;
}

struct roster *roster_ref(struct roster *roster)
{
	return g_atomic_rc_box_acquire(roster);
}

static void roster_clear(void *data)
{
	struct roster *roster = data;

	vec_free(&roster->entries);
	g_atomic_rc_box_release_full(roster->index, (GDestroyNotify)idmap_clear);
	shared_arena_unref(roster->store);
}

void roster_unref(struct roster *roster)
{
	if (roster)
		g_atomic_rc_box_release_full(roster, roster_clear);
}

struct pkey_table pkey_table_of(const uint16_t *keys, unsigned size)
{
	static const uint16_t zeros[8];

	while (keys && size >= G_N_ELEMENTS(zeros) && !memcmp(keys + size - G_N_ELEMENTS(zeros), zeros, sizeof zeros))
		size -= (unsigned)G_N_ELEMENTS(zeros);
	while (keys && size && !keys[size - 1])
		size--;
	return (struct pkey_table){ keys, keys ? size : 0 };
}

static bool tables_equal(struct pkey_table a, struct pkey_table b)
{
	return a.count == b.count &&
	       (a.keys == b.keys || !a.count || !memcmp(a.keys, b.keys, a.count * sizeof *a.keys));
}

/* Gives the roster's own copy of a table. `likely` is one that it has, since neighbours mostly hold the same. */
static struct pkey_table share_table(struct roster *roster, struct pkey_table table, struct pkey_table likely)
{
	if (!table.count)
		return (struct pkey_table){ 0 };
	if (tables_equal(table, likely))
		return likely;
	return (struct pkey_table){ shared_arena_intern(roster->store, table.keys, table.count * sizeof *table.keys),
				    table.count };
}

static struct roster_entry adopt(struct roster *roster, struct roster_entry entry, const struct roster_entry *near)
{
	entry.name = near && g_str_equal(near->name, entry.name)
			     ? near->name
			     : shared_arena_copy(roster->store, entry.name, strlen(entry.name) + 1);
	entry.held = share_table(roster, entry.held, near ? near->held : (struct pkey_table){ 0 });
	entry.sent = share_table(roster, entry.sent, near ? near->sent : (struct pkey_table){ 0 });
	return entry;
}

void roster_add(struct roster *roster, struct roster_entry entry)
{
	if (roster_find(roster, entry.place))
		return;
	entry = adopt(roster, entry, roster->entries.count ? vec_last(&roster->entries) : NULL);
	idmap_put(&roster->index->by_place, port_place_id(entry.place), (uint32_t)roster->entries.count);
	vec_push(&roster->entries, entry);
}

static bool same_name(const struct roster_entry *a, const struct roster_entry *b)
{
	return port_place_equal(a->place, b->place) && a->port_guid == b->port_guid &&
	       port_place_equal(a->cable, b->cable) && (a->name == b->name || g_str_equal(a->name, b->name)) &&
	       a->node_type == b->node_type && a->name_status == b->name_status &&
	       a->may_be_renamed == b->may_be_renamed;
}

void roster_replace(struct roster *roster, struct roster_entry entry)
{
	struct roster_entry *own = (struct roster_entry *)roster_find(roster, entry.place);

	roster->is_renamed |= !same_name(own, &entry);
	*own = adopt(roster, entry, own);
}

bool roster_same_names(const struct roster *a, const struct roster *b)
{
	if (a->index == b->index && !a->is_renamed && !b->is_renamed)
		return true;
	if (a->entries.count != b->entries.count)
		return false;
	for (size_t i = 0; a != b && i < a->entries.count; i++)
		if (!same_name(&a->entries.items[i], &b->entries.items[i]))
			return false;
	return true;
}

size_t roster_next_difference(const struct roster *a, const struct roster *b, size_t from)
{
	for (size_t i = from; a != b && i < a->entries.count; i++) {
		const struct roster_entry *one = &a->entries.items[i], *other = &b->entries.items[i];

		if (!tables_equal(one->held, other->held) || !tables_equal(one->sent, other->sent) ||
		    one->keys_source != other->keys_source || one->may_be_up != other->may_be_up)
			return i;
	}
	return a->entries.count;
}

const struct roster_entry *roster_find(const struct roster *roster, struct port_place place)
{
	uint32_t index = idmap_get(&roster->index->by_place, port_place_id(place));

	return index == NONE ? NULL : &roster->entries.items[index];
}

const struct roster_entry *roster_find_node(const struct roster *roster, const struct node *node)
{
	const struct roster_entry *found = NULL;

	if (node->type == NODE_SWITCH)
		return roster_find(roster, (struct port_place){ node->guid, 0 });
	for (unsigned number = 1; number <= node->port_count && !(found && found->name_status); number++) {
		const struct roster_entry *entry =
			roster_find(roster, (struct port_place){ node->guid, (uint8_t)number });

		found = entry ? entry : found;
	}
	return found;
}

/* The distinct tables of a roster, in the order of their first use. */
struct table_list {
	GPtrArray *variants;
	struct idmap numbers; /* by the address of the keys */
};

static uint32_t number_table(struct table_list *list, struct pkey_table table)
{
	uint32_t number = table.count ? idmap_get(&list->numbers, (uintptr_t)table.keys) : 0;

	if (number != NONE)
		return number;
	g_ptr_array_add(list->variants,
			g_variant_new_fixed_array(G_VARIANT_TYPE_UINT16, table.keys, table.count, sizeof *table.keys));
	idmap_put(&list->numbers, (uintptr_t)table.keys, list->variants->len);
	return list->variants->len;
}

GVariant *roster_pack(const struct roster *roster)
{
	size_t count = roster->entries.count;
	g_autoptr(GPtrArray) variants = g_ptr_array_new();
	struct table_list list = { .variants = variants };
	g_autofree struct stored_entry *stored = g_new(struct stored_entry, count + 1);
	g_autoptr(GString) names = g_string_new(NULL);

	for (size_t i = 0; i < count; i++) {
		const struct roster_entry *entry = &roster->entries.items[i];
		uint32_t held = number_table(&list, entry->held);

		stored[i] = (struct stored_entry){
			entry->place.node_guid,
			entry->port_guid,
			entry->cable.node_guid,
			held,
			number_table(&list, entry->sent),
			entry->place.port_number,
			entry->cable.port_number,
			entry->node_type,
			entry->name_status,
			entry->keys_source,
			entry->may_be_up,
			entry->may_be_renamed,
			0,
		};
		g_string_append_c(g_string_append(names, entry->name), '\n');
	}
	GVariant *tables = g_variant_new_array(G_VARIANT_TYPE("aq"), (GVariant **)variants->pdata, variants->len);

	idmap_clear(&list.numbers);
	return g_variant_new(
		"(@a" ROSTER_ENTRY_TYPE "s@aaqbb)",
		g_variant_new_fixed_array(G_VARIANT_TYPE(ROSTER_ENTRY_TYPE), stored, count, sizeof *stored), names->str,
		tables, roster->complete, roster->inherits_dispute);
}

static struct pkey_table unpack_table(struct arena *arena, GVariant *tables, uint32_t number)
{
	gsize count = 0;

	if (!number || number > g_variant_n_children(tables))
		return (struct pkey_table){ 0 };
	GVariant *table =
		arena_adopt(arena, g_variant_get_child_value(tables, number - 1), (GDestroyNotify)g_variant_unref);
	const uint16_t *keys = g_variant_get_fixed_array(table, &count, sizeof *keys);

	return pkey_table_of(keys, (unsigned)MIN(count, UINT16_MAX));
}

struct roster *roster_unpack(GVariant *value)
{
	struct roster *roster = roster_new(NULL);
	g_autoptr(arena_t) arena = arena_new();
	g_autoptr(GVariant) list = NULL;
	g_autoptr(GVariant) tables = NULL;
	g_autofree char *text = NULL;
	gboolean complete = FALSE;
	gboolean inherits_dispute = FALSE;
	gsize count = 0;

	g_variant_get(value, "(@a" ROSTER_ENTRY_TYPE "s@aaqbb)", &list, &text, &tables, &complete, &inherits_dispute);
	const struct stored_entry *stored = g_variant_get_fixed_array(list, &count, sizeof *stored);
	char *rest = text;

	roster->complete = complete;
	roster->inherits_dispute = inherits_dispute;
	for (const struct stored_entry *end = stored + count; rest && stored < end; stored++) {
		char name[SMP_DATA_SIZE + 1];

		g_strlcpy(name, strsep(&rest, "\n"), sizeof name);
		text_make_inert(name);
		roster_add(roster, (struct roster_entry){ { stored->node_guid, stored->port_number },
							  stored->port_guid,
							  { stored->switch_guid, stored->switch_port },
							  name,
							  unpack_table(arena, tables, stored->held),
							  unpack_table(arena, tables, stored->sent),
							  CLAMP(stored->node_type, NODE_ADAPTER, NODE_ROUTER),
							  MIN(stored->name_status, NAME_ACCEPTED),
							  MIN(stored->keys_source, KEYS_OF_HOST),
							  stored->may_be_up,
							  stored->may_be_renamed });
	}
	return roster;
}
