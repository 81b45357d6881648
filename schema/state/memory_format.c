/*
 * The stored memory: gzip around a line of text that gives the version, then one little-endian GVariant.
 * A large fabric has 100,000 records and the daemon saves before each grant, which rules out JSON. So since version 4
 * zstd does the compressing, and the gzip stays for its checksum and so that any release can read the version.
 * Since version 5, more of the same may follow, each with only what has changed.
 */
#include "schema/base/gzip.h"
#include "schema/base/text.h"
#include "schema/base/zstd.h"
#include "schema/state/jobs.h"
#include "schema/state/roster.h"

#define MAGIC "fabctl memory "
#define LID_TYPE "(tqyyt)"
#define UNKEPT_TYPE "(ttuuqy)"
#define HOLD_TYPE "(tybuxs)"
#define DISABLED_TYPE "(tytyss)"
#define NEIGHBOUR_TYPE "(tyt)"
#define MANAGER_TYPE "(tq)"
#define QUARANTINED_TYPE "(tytyxss)"
#define MEMBERS_1 "tsaya" LID_TYPE "a" UNKEPT_TYPE "a" NEIGHBOUR_TYPE "a" HOLD_TYPE "a" DISABLED_TYPE
#define MEMBERS_2 MEMBERS_1 "a" MANAGER_TYPE ROSTER_TYPE
#define MEMBERS_3 MEMBERS_2 "a" QUARANTINED_TYPE "b"

enum { VERSION = 5, FIRST_IN_ZSTD = 4, SIZE_LIMIT = 1 << 30 };
enum member {
	REVISION,
	DIGEST,
	ROUTING,
	LIDS,
	UNKEPT,
	NEIGHBOURS,
	HOLDS,
	DISABLED,
	MANAGERS,
	ROSTER,
	QUARANTINE,
	TAKEN_OVER,
	DELEGATED,
	JOBS,
	MEMBER_COUNT
};

static const char *const type_of_version[VERSION + 1] = {
	[1] = "(" MEMBERS_1 ")",  [2] = "(" MEMBERS_2 ")",   [3] = "(" MEMBERS_3 ")",
	[4] = "(" MEMBERS_3 "s)", [5] = "(" MEMBERS_3 "ss)",
};

/* The long lists are copied whole, so these structs are part of the format. */
G_STATIC_ASSERT(sizeof(struct remembered_lid) == 24 && offsetof(struct remembered_lid, switch_guid) == 16);
G_STATIC_ASSERT(sizeof(struct unkept_fields) == 32 && offsetof(struct unkept_fields, port_number) == 26);
G_STATIC_ASSERT(sizeof(struct neighbour) == 24 && offsetof(struct neighbour, port_guid) == 16);
G_STATIC_ASSERT(sizeof(struct known_manager) == 16 && offsetof(struct known_manager, lid) == 8);

/* Copies records without their padding, bytes [from, to) of each, which may hold anything. */
static GVariant *pack(const char *type, const void *items, size_t count, size_t size, size_t from, size_t to)
{
	g_autofree uint8_t *copy = g_memdup2(items, count * size);

	for (size_t i = 0; i < count; i++)
		memset(copy + i * size + from, 0, to - from);
	return g_variant_new_fixed_array(G_VARIANT_TYPE(type), copy, count, size);
}

#define PACK(type, vec, from, to) pack(type, (vec)->items, (vec)->count, sizeof *(vec)->items, from, to)

static GVariant *pack_holds(const struct memory *memory)
{
	GVariantBuilder list;

	g_variant_builder_init(&list, G_VARIANT_TYPE("a" HOLD_TYPE));
	vec_each(hold, &memory->holds) {
		g_autofree char *reason = g_utf8_make_valid(hold->reason, -1);

		g_variant_builder_add(&list, HOLD_TYPE, hold->node_guid, hold->port_number, hold->disabled, hold->cause,
				      hold->since, reason);
	}
	return g_variant_builder_end(&list);
}

static GVariant *pack_disabled(const struct memory *memory)
{
	GVariantBuilder list;

	g_variant_builder_init(&list, G_VARIANT_TYPE("a" DISABLED_TYPE));
	vec_each(port, &memory->disabled) {
		g_autofree char *name = g_utf8_make_valid(port->peer_name, -1);

		g_variant_builder_add(&list, DISABLED_TYPE, port->place.node_guid, port->place.port_number,
				      port->peer.node_guid, port->peer.port_number, name, port->peer_description);
	}
	return g_variant_builder_end(&list);
}

static GVariant *pack_quarantine(const struct memory *memory)
{
	GVariantBuilder list;

	g_variant_builder_init(&list, G_VARIANT_TYPE("a" QUARANTINED_TYPE));
	vec_each(port, &memory->quarantine) {
		g_autofree char *name = g_utf8_make_valid(port->name, -1);
		g_autofree char *reason = g_utf8_make_valid(port->reason, -1);

		g_variant_builder_add(&list, QUARANTINED_TYPE, port->place.node_guid, port->place.port_number,
				      port->cable.node_guid, port->cable.port_number, port->since, name, reason);
	}
	return g_variant_builder_end(&list);
}

/* Converts between host and stored byte order, either way. */
static GVariant *stored_order(GVariant *value)
{
	g_autoptr(GVariant) owned = g_variant_ref_sink(value);

	return G_BYTE_ORDER == G_LITTLE_ENDIAN ? g_steal_pointer(&owned) : g_variant_byteswap(owned);
}

GBytes *memory_encode(const struct memory *memory)
{
	gsize routing_size = 0;
	const void *routing = memory->routing ? g_bytes_get_data(memory->routing, &routing_size) : NULL;
	GVariant *members[MEMBER_COUNT] = {
		[REVISION] = g_variant_new_uint64(memory->revision),
		[DIGEST] = g_variant_new_string(memory->spec_digest),
		[ROUTING] = g_variant_new_fixed_array(G_VARIANT_TYPE_BYTE, routing, routing_size, 1),
		[LIDS] = PACK(LID_TYPE, &memory->lids, 12, 16),
		[UNKEPT] = PACK(UNKEPT_TYPE, &memory->unkept, 27, 32),
		[NEIGHBOURS] = PACK(NEIGHBOUR_TYPE, &memory->neighbours, 9, 16),
		[HOLDS] = pack_holds(memory),
		[DISABLED] = pack_disabled(memory),
		[MANAGERS] = PACK(MANAGER_TYPE, &memory->managers, 10, 16),
		[ROSTER] = roster_pack(memory->roster),
		[QUARANTINE] = pack_quarantine(memory),
		[TAKEN_OVER] = g_variant_new_boolean(memory->has_taken_over),
		[DELEGATED] = g_variant_new_string(memory->delegated ? delegated_encode(memory->delegated)->text : ""),
		[JOBS] = g_variant_new_string(memory->jobs ? memory->jobs->text : ""),
	};
	g_autoptr(GVariant) value = stored_order(g_variant_new_tuple(members, MEMBER_COUNT));
	g_autoptr(GString) plain = g_string_new(NULL);

	g_string_printf(plain, MAGIC "%d\n", VERSION);
	zstd_append(plain, g_variant_get_data(value), g_variant_get_size(value));
	return gzip_wrap(plain->str, plain->len);
}

GBytes *memory_encode_change(const struct memory *before, const struct memory *memory)
{
	if (before->edition != memory->edition || !memory_same_routing(before, memory) ||
	    !roster_same_names(before->roster, memory->roster))
		return NULL;
	g_autoptr(memory_t) change = memory_copy_brief(memory);

	g_clear_pointer(&change->routing, g_bytes_unref);
	memory_set_roster(change, roster_new(&(struct roster){ .complete = memory->roster->complete,
							       .inherits_dispute = memory->roster->inherits_dispute }));
	roster_each_difference(at, before->roster, memory->roster)
		roster_add(change->roster, memory->roster->entries.items[at]);
	return memory_encode(change);
}

static void *unpack(GVariant *value, enum member member, size_t size, size_t *count)
{
	g_autoptr(GVariant) list = g_variant_get_child_value(value, member);
	const void *items = g_variant_get_fixed_array(list, count, size);

	return g_memdup2(items, *count * size);
}

#define UNPACK(value, member, vec) \
	((vec)->items = unpack(value, member, sizeof *(vec)->items, &(vec)->count), (vec)->capacity = (vec)->count)

static void unpack_holds(GVariant *value, struct memory *memory)
{
	g_autoptr(GVariant) list = g_variant_get_child_value(value, HOLDS);

	for (gsize i = 0; i < g_variant_n_children(list); i++) {
		struct hold hold = { 0 };
		g_autofree char *reason = NULL;
		gboolean disabled = FALSE;
		guint32 cause = 0;

		g_variant_get_child(list, i, HOLD_TYPE, &hold.node_guid, &hold.port_number, &disabled, &cause,
				    &hold.since, &reason);
		hold.disabled = disabled;
		hold.cause = cause <= HOLD_FLAPPING ? (enum hold_cause)cause : HOLD_OPERATOR;
		text_copy_inert(hold.reason, sizeof hold.reason, reason);
		vec_push(&memory->holds, hold);
	}
}

static void unpack_disabled(GVariant *value, struct memory *memory)
{
	g_autoptr(GVariant) list = g_variant_get_child_value(value, DISABLED);

	for (gsize i = 0; i < g_variant_n_children(list); i++) {
		struct disabled_port port = { 0 };
		g_autofree char *name = NULL;
		g_autofree char *description = NULL;

		g_variant_get_child(list, i, DISABLED_TYPE, &port.place.node_guid, &port.place.port_number,
				    &port.peer.node_guid, &port.peer.port_number, &name, &description);
		text_copy_inert(port.peer_name, sizeof port.peer_name, name);
		text_copy_inert(port.peer_description, sizeof port.peer_description, description);
		vec_push(&memory->disabled, port);
	}
}

static void unpack_quarantine(GVariant *value, struct memory *memory)
{
	g_autoptr(GVariant) list = g_variant_get_child_value(value, QUARANTINE);

	for (gsize i = 0; i < g_variant_n_children(list); i++) {
		struct quarantined_port port = { 0 };
		g_autofree char *name = NULL;
		g_autofree char *reason = NULL;

		g_variant_get_child(list, i, QUARANTINED_TYPE, &port.place.node_guid, &port.place.port_number,
				    &port.cable.node_guid, &port.cable.port_number, &port.since, &name, &reason);
		text_copy_inert(port.name, sizeof port.name, name);
		text_copy_inert(port.reason, sizeof port.reason, reason);
		vec_push(&memory->quarantine, port);
	}
}

static struct memory *unpack_memory(GVariant *value)
{
	struct memory *memory = memory_new();
	g_autofree char *digest = NULL;
	size_t routing_size = 0;
	void *routing = unpack(value, ROUTING, 1, &routing_size);

	g_variant_get_child(value, REVISION, "t", &memory->revision);
	g_variant_get_child(value, DIGEST, "s", &digest);
	text_copy_inert(memory->spec_digest, sizeof memory->spec_digest, digest);
	gboolean has_taken_over = *digest != '\0';

	memory->routing = routing ? g_bytes_new_take(routing, routing_size) : NULL;
	UNPACK(value, LIDS, &memory->lids);
	UNPACK(value, UNKEPT, &memory->unkept);
	UNPACK(value, NEIGHBOURS, &memory->neighbours);
	unpack_holds(value, memory);
	unpack_disabled(value, memory);
	if (g_variant_n_children(value) > ROSTER) {
		g_autoptr(GVariant) roster = g_variant_get_child_value(value, ROSTER);

		UNPACK(value, MANAGERS, &memory->managers);
		memory_set_roster(memory, roster_unpack(roster));
	}
	if (g_variant_n_children(value) > QUARANTINE) {
		unpack_quarantine(value, memory);
		g_variant_get_child(value, TAKEN_OVER, "b", &has_taken_over);
	}
	if (g_variant_n_children(value) > DELEGATED) {
		g_autofree char *text = NULL;

		g_variant_get_child(value, DELEGATED, "s", &text);
		memory->delegated = *text ? delegated_decode(text) : NULL;
	}
	if (g_variant_n_children(value) > JOBS) {
		g_autofree char *text = NULL;

		g_variant_get_child(value, JOBS, "s", &text);
		memory->jobs = jobs_decode(text);
	}
	memory->has_taken_over = has_taken_over;
	memory_sort_unkept(memory);
	return memory;
}

static struct memory *decode(GBytes *plain, bool *newer, GError **error)
{
	gsize size = 0;
	char *end = NULL;

	const char *text = g_bytes_get_data(plain, &size);
	guint64 version = g_str_has_prefix(text, MAGIC) ? g_ascii_strtoull(text + strlen(MAGIC), &end, 10) : 0;

	if (!version || *end != '\n') {
		error_set(error, "it is not a fabctl memory");
		return NULL;
	}
	if (version > VERSION) {
		if (newer)
			*newer = true;
		error_set(error, "it has format version %" G_GUINT64_FORMAT ", and this fabctl reads up to %d", version,
			  VERSION);
		return NULL;
	}
	size -= (size_t)(++end - text);
	g_autoptr(GBytes) body =
		version < FIRST_IN_ZSTD ? g_bytes_new(end, size) : zstd_expand_bytes(end, size, SIZE_LIMIT);
	g_autoptr(GVariant) value =
		body ? stored_order(g_variant_new_from_bytes(G_VARIANT_TYPE(type_of_version[version]), body, FALSE))
		     : NULL;

	if (!value || !g_variant_is_normal_form(value)) {
		error_set(error, "it is damaged");
		return NULL;
	}
	return unpack_memory(value);
}

#define SWAP(a, b)                        \
	do {                              \
		__auto_type first_ = (a); \
		(a) = (b);                \
		(b) = first_;             \
	} while (0)

/* Gives `change` what it leaves out, from the memory before it. That one's roster is nobody else's yet. */
static bool complete_change(struct memory *change, struct memory *before, GError **error)
{
	vec_each(entry, &change->roster->entries) {
		if (!roster_find(before->roster, entry->place))
			return error_set(error, "it is damaged");
		roster_replace(before->roster, *entry);
	}
	before->roster->complete = change->roster->complete;
	before->roster->inherits_dispute = change->roster->inherits_dispute;
	SWAP(change->roster, before->roster);
	SWAP(change->routing, before->routing);
	SWAP(change->lids, before->lids);
	SWAP(change->unkept, before->unkept);
	SWAP(change->unkept_by_node, before->unkept_by_node);
	SWAP(change->neighbours, before->neighbours);
	return true;
}

struct memory *memory_decode(GBytes *bytes, bool *newer, GError **error)
{
	size_t at = 0;

	if (newer)
		*newer = false;
	g_autoptr(GBytes) whole = gzip_expand_first(bytes, &at, SIZE_LIMIT, error);
	g_autoptr(memory_t) memory = whole ? decode(whole, newer, error) : NULL;

	while (memory && at < g_bytes_get_size(bytes)) {
		bool is_cut_short = false;
		g_autoptr(GBytes) record = gzip_unwrap_next(bytes, &at, &is_cut_short);

		/* Its writer has not got to the end of it, and so has done nothing on the strength of it. */
		if (is_cut_short)
			break;
		if (!record) {
			error_set(error, "it is damaged in the record at byte %zu", at);
			return NULL;
		}
		g_autoptr(memory_t) next = decode(record, newer, error);

		if (!next || !complete_change(next, memory, error))
			return NULL;
		SWAP(memory, next);
	}
	return g_steal_pointer(&memory);
}
