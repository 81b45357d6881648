#include "schema/state/roster.h"

#include "schema/base/text.h"

/* Part of the stored format. */
struct stored_entry {
	uint64_t node_guid, port_guid, switch_guid;
	uint32_t held, sent; /* tables by their number from 1, or 0 */
	uint8_t port_number, switch_port, node_type, name_status, keys_source, may_be_up, may_be_renamed;
	uint8_t padding;
};
G_STATIC_ASSERT(sizeof(struct stored_entry) == 40);

struct roster *roster_new(const struct roster *like)
{
	struct roster *roster = g_atomic_rc_box_new0(struct roster);

	roster->arena = arena_new();
	roster->tables = g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, NULL);
	if (like) {
		roster->complete = like->complete;
		roster->inherits_dispute = like->inherits_dispute;
		vec_reserve(&roster->entries, like->entries.count);
	}
	return roster;
}

struct roster *roster_ref(struct roster *roster)
{
	return g_atomic_rc_box_acquire(roster);
}

static void roster_clear(void *data)
{
	struct roster *roster = data;

	vec_free(&roster->entries);
	idmap_clear(&roster->by_place);
	g_hash_table_unref(roster->tables);
	arena_free(roster->arena);
}

void roster_unref(struct roster *roster)
{
	if (roster)
		g_atomic_rc_box_release_full(roster, roster_clear);
}

struct pkey_table pkey_table_of(const uint16_t *keys, unsigned size)
{
	while (keys && size && !keys[size - 1])
		size--;
	return (struct pkey_table){ keys, keys ? size : 0 };
}

/* Gives the roster's own copy of a table, which equal ones share. */
static struct pkey_table share_table(struct roster *roster, struct pkey_table table)
{
	size_t size = table.count * sizeof *table.keys;
	void *own = NULL;

	if (!table.count)
		return (struct pkey_table){ 0 };
	/* Neighbours mostly hold the same. */
	if (roster->entries.count && vec_last(&roster->entries)->held.count == table.count &&
	    !memcmp(vec_last(&roster->entries)->held.keys, table.keys, size))
		return vec_last(&roster->entries)->held;
	g_autoptr(GBytes) bytes = g_bytes_new(table.keys, size);

	if (!g_hash_table_lookup_extended(roster->tables, bytes, &own, NULL)) {
		own = g_bytes_ref(bytes);
		g_hash_table_insert(roster->tables, own, GUINT_TO_POINTER(g_hash_table_size(roster->tables) + 1));
	}
	return (struct pkey_table){ g_bytes_get_data(own, NULL), table.count };
}

void roster_add(struct roster *roster, struct roster_entry entry)
{
	if (roster_find(roster, entry.place))
		return;
	entry.name = arena_strdup(roster->arena, entry.name);
	entry.held = share_table(roster, entry.held);
	entry.sent = share_table(roster, entry.sent);
	idmap_put(&roster->by_place, port_place_id(entry.place), (uint32_t)roster->entries.count);
	vec_push(&roster->entries, entry);
}

const struct roster_entry *roster_find(const struct roster *roster, struct port_place place)
{
	uint32_t index = idmap_get(&roster->by_place, port_place_id(place));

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

/* `numbers` is by the address of each table's keys. */
static GVariant *pack_tables(const struct roster *roster, GHashTable *numbers)
{
	guint count = g_hash_table_size(roster->tables);
	g_autofree GVariant **tables = g_new(GVariant *, count + 1);
	GHashTableIter each;
	void *bytes = NULL;
	void *number = NULL;

	g_hash_table_iter_init(&each, roster->tables);
	while (g_hash_table_iter_next(&each, &bytes, &number)) {
		tables[GPOINTER_TO_UINT(number) - 1] = g_variant_new_from_bytes(G_VARIANT_TYPE("aq"), bytes, TRUE);
		g_hash_table_insert(numbers, (void *)g_bytes_get_data(bytes, NULL), number);
	}
	return g_variant_new_array(G_VARIANT_TYPE("aq"), tables, count);
}

GVariant *roster_pack(const struct roster *roster)
{
	size_t count = roster->entries.count;
	g_autoptr(GHashTable) numbers = g_hash_table_new(NULL, NULL);
	GVariant *tables = pack_tables(roster, numbers);
	g_autofree struct stored_entry *stored = g_new(struct stored_entry, count + 1);
	g_autoptr(GString) names = g_string_new(NULL);

	for (size_t i = 0; i < count; i++) {
		const struct roster_entry *entry = &roster->entries.items[i];

		stored[i] = (struct stored_entry){
			entry->place.node_guid,
			entry->port_guid,
			entry->cable.node_guid,
			GPOINTER_TO_UINT(g_hash_table_lookup(numbers, entry->held.keys)),
			GPOINTER_TO_UINT(g_hash_table_lookup(numbers, entry->sent.keys)),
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
