/* The `topology` section: nodes and exceptions. Its links are in links.c. */
#include <inttypes.h>

#include "schema/base/text.h"
#include "schema/spec/keywords.h"
#include "schema/spec/loader.h"

/* One entry of `switches`, `hosts` or `routers`. With ranges it is many nodes; GUIDs and descriptions pair in order. */
struct node_entry {
	GPtrArray *names, *descriptions;
	LIST(uint64_t) guids;
	enum role role;
};

static bool read_expression(struct loader *loader, const struct field *field, const struct tree *value, void *target)
{
	return expect_text(loader, field, value) && (*(GPtrArray **)target = expand_names(loader, value, value->text));
}

static bool read_guid(struct loader *loader, const struct field *field, const struct tree *value, void *target)
{
	struct node_entry *entry = target;
	uint64_t guid = 0;

	if (!read_number(loader, &(struct field){ field->key, GUID }, value, &guid))
		return false;
	list_add(loader->scratch, &entry->guids, guid);
	return true;
}

/* Indexed by enum role. */
static const char *const switch_roles[] = { "", "leaf", "spine", "core", NULL };
static const char *const host_roles[] = { "", "", "", "", "compute", "storage", "service", NULL };

static bool read_node_entry(struct loader *loader, const struct field *field, const struct tree *value,
			    struct node_entry *entry)
{
	const struct field fields[] = {
		{ "name", .offset = offsetof(struct node_entry, names), .read = read_expression, .required = true },
		{ "guid", .read = read_guid, .list = true },
		{ "description", .offset = offsetof(struct node_entry, descriptions), .read = read_expression },
		{ "role", INTO(struct node_entry, role), KEYWORD(field->keywords) },
		{ 0 },
	};

	if (value->kind == TREE_SCALAR)
		return read_expression(loader, field, value, &entry->names);
	return read_mapping(loader, field->key, fields, value, entry);
}

static bool check_pairing(struct loader *loader, const struct tree *entry, const char *key, size_t count, size_t names)
{
	return !count || count == names ||
	       reject(loader, tree_get(entry, key)->at, "`%s` gives %zu value%s for %zu name%s; give one for each name",
		      key, count, text_plural(count), names, text_plural(names));
}

static bool add_node(struct loader *loader, const struct tree *where, struct spec_node node)
{
	struct spec_topology *topology = &loader->spec->topology;
	uint32_t twin = node.guid ? idmap_get(&loader->node_guids, node.guid) : NONE;

	if (!declare(loader, &loader->nodes, node.name, where))
		return false;
	if (node.guid)
		idmap_put(&loader->node_guids, node.guid, (uint32_t)topology->nodes.count);
	list_add(loader->arena, &topology->nodes, node);
	return twin == NONE ||
	       reject(loader, tree_get(where, "guid")->at,
		      "the GUID 0x%016" PRIx64 " is already that of `%s` at %s; correct one of the two", node.guid,
		      topology->nodes.items[twin].name, place(loader, topology->nodes.items[twin].at));
}

/* The field's `min` is the type of node. */
static bool read_nodes(struct loader *loader, const struct field *field, const struct tree *value,
		       G_GNUC_UNUSED void *target)
{
	struct node_entry entry = { 0 };
	bool sound = read_node_entry(loader, field, value, &entry);
	g_autoptr(GPtrArray) names = entry.names;
	g_autoptr(GPtrArray) descriptions = entry.descriptions;

	if (!names)
		return false;
	sound = sound && check_pairing(loader, value, "guid", entry.guids.count, names->len) &&
		(!descriptions || descriptions->len == 1 ||
		 check_pairing(loader, value, "description", descriptions->len, names->len));
	/* A faulty entry still declares its names, so that the links to them are not reported too. */
	for (guint i = 0; i < names->len; i++) {
		const char *name = names->pdata[i];
		const char *description = sound && descriptions ? descriptions->pdata[i % descriptions->len] : name;
		struct spec_node node = {
			.name = arena_strdup(loader->arena, name),
			.description = g_str_equal(description, name) ? NULL : arena_strdup(loader->arena, description),
			.type = (enum node_type)field->min,
			.guid = sound && entry.guids.count ? entry.guids.items[i] : 0,
			.role = entry.role,
			.at = value->at,
		};

		if (sound || declared_index(&loader->nodes, name) == NONE)
			sound &= add_node(loader, value, node);
	}
	return sound;
}

static bool add_exception(struct loader *loader, struct spec_exception exception)
{
	char *subject = exception.port_number
				? arena_printf(loader->scratch, "%s:%u", exception.node, exception.port_number)
				: arena_strdup(loader->scratch, exception.node);
	const struct position *earlier = g_hash_table_lookup(loader->excepted, subject);

	if (earlier)
		return reject(loader, exception.at, "`%s` already has an exception at %s; keep one of the two", subject,
			      place(loader, *earlier));
	g_hash_table_insert(loader->excepted, subject, arena_copy(loader->scratch, &exception.at, sizeof exception.at));
	list_add(loader->arena, &loader->spec->topology.exceptions, exception);
	return true;
}

/* A port number that was forgotten would take a whole switch out of service. */
static void review_whole_node(struct loader *loader, const struct tree *value, const char *name)
{
	uint32_t node = declared_index(&loader->nodes, name);

	if (node != NONE && loader->spec->topology.nodes.items[node].type == NODE_SWITCH)
		diags_warning(loader->diags, value->at,
			      "%s has no port number, so means the whole switch; add one, or write `node` for `port`",
			      tree_describe(value).text);
}

/* The target is what the entry says of each of its ports. */
static bool read_excepted(struct loader *loader, const struct field *field, const struct tree *value, void *target)
{
	struct spec_exception exception = *(const struct spec_exception *)target;
	struct named_ports named;
	uint64_t guid = 0;
	bool sound = true;

	if (!expect_text(loader, field, value))
		return false;
	/* The last group of a GUID is not a port. */
	const char *text = guid_from_text(value->text, &guid) && declared_index(&loader->nodes, value->text) == NONE
				   ? arena_printf(loader->scratch, "0x%016" PRIx64, guid)
				   : value->text;

	if (!expand_ports(loader, value, text, &named))
		return false;
	g_autoptr(GPtrArray) names = named.names;

	for (guint i = 0; sound && i < names->len; i++) {
		const char *name = names->pdata[i];

		exception.node = declared_index(&loader->nodes, name) == NONE && guid_from_text(name, &guid)
					 ? arena_printf(loader->arena, "0x%016" PRIx64, guid)
					 : arena_strdup(loader->arena, name);
		if (!i && !named.port_count && g_str_equal(field->key, "port"))
			review_whole_node(loader, value, name);
		for (size_t port = 0; sound && port < MAX(named.port_count, 1); port++) {
			exception.port_number = named.port_count ? named.ports[port] : 0;
			sound = add_exception(loader, exception);
		}
	}
	return sound;
}

static const struct field exception_fields[] = {
	{ "state", INTO(struct spec_exception, state), KEYWORD(exception_state_keywords), .required = true },
	{ "reason", INTO(struct spec_exception, reason), .read = read_prose },
	{ "until", INTO(struct spec_exception, until), .parse = parse_date, .hint = "a date, as in 2027-01-15" },
	{ "port", .read = read_excepted, .list = true },
	{ "node", .read = read_excepted, .list = true },
	{ 0 },
};

static bool read_exception(struct loader *loader, const struct field *field, const struct tree *value,
			   G_GNUC_UNUSED void *target)
{
	struct spec_exception exception = { .reason = "", .at = value->at };

	return read_mapping(loader, field->key, exception_fields, value, &exception) &&
	       (tree_get(value, "port") || tree_get(value, "node") ||
		reject(loader, value->at, "this entry of `exceptions` has no `port` or `node`; add one"));
}

const char *const unexpected_keywords[] = { "report", "ignore", "isolate", NULL };

static const struct field topology_fields[] = {
	{ "unexpected", INTO(struct spec_topology, unexpected), KEYWORD(unexpected_keywords) },
	{ "link", INTO(struct spec_topology, rate), .fields = link_rate_fields },
	{ "switches", .read = read_nodes, .list = true, .min = NODE_SWITCH, .keywords = switch_roles },
	{ "hosts", .read = read_nodes, .list = true, .min = NODE_ADAPTER, .keywords = host_roles },
	{ "routers", .read = read_nodes, .list = true, .min = NODE_ROUTER, .keywords = host_roles },
	{ "links", .read = read_link, .list = true },
	{ "exceptions", .read = read_exception, .list = true },
	{ .key = "firmware" },
	{ 0 },
};

bool read_topology(struct loader *loader, const struct field *field, const struct tree *value, void *target)
{
	struct spec_topology *topology = target;

	topology->at = value->at;
	return read_mapping(loader, field->key, topology_fields, value, topology);
}
