/* What nodes and ports are called, and finding them by that. */
#include <inttypes.h>

#include "policies/cabling/description.h"
#include "policies/cabling/internal.h"
#include "schema/base/text.h"

enum {
	GUID_DIGITS = 16,
	DEVICE_QUANTUM = 0xd2f0,
	DEVICE_QUANTUM_2 = 0xd2f2,
	DEVICE_QUANTUM_3 = 0xd2f4,
	SUGGESTIONS = 3,
};

/* The GUID in "0x<digits>", in 16 bare digits or in "text@<16 digits>"; else 0. */
static uint64_t guid_in_name(const char *name)
{
	const char *at = strrchr(name, '@');
	bool prefixed = !at && name[0] == '0' && g_ascii_tolower(name[1]) == 'x';
	const char *digits = at ? at + 1 : name + (prefixed ? 2 : 0);
	guint64 guid = 0;

	if (!prefixed && strlen(digits) != GUID_DIGITS)
		return 0;
	return g_ascii_string_to_unsigned(digits, 16, 1, UINT64_MAX, &guid, NULL) ? guid : 0;
}

uint32_t node_with_guid_name(const struct scope *scope, const char *name)
{
	uint64_t guid = guid_in_name(name);

	return guid ? node_with_guid(scope->fabric, guid) : NONE;
}

bool node_goes_by(const struct scope *scope, uint32_t node, const char *name)
{
	const struct identity *identity = scope->identity;
	uint32_t declared = spec_find_node(scope->spec, name);

	if (declared != NONE)
		return identity->found[declared] == node;
	return node_with_guid_name(scope, name) == node ||
	       (identity->declared[node] == NONE &&
		index_find_alias(identity->index, name) == identity->index->first_alike[node]);
}

bool absentee_goes_by(const struct scope *scope, const struct absentee *absentee, const char *name)
{
	char friendly[2][SMP_DATA_SIZE + 1];
	uint32_t declared = spec_find_node(scope->spec, name);
	const struct spec_node *node = declared == NONE ? NULL : declared_node(scope, declared);
	uint64_t guid = node ? node->guid : guid_in_name(name);
	const struct port *near = fabric_port(scope->fabric, absentee->behind);
	const struct spec_port *seat =
		wiring_far(&scope->identity->index->wiring, scope->identity->declared[near->node], near->number);

	if (g_str_equal(name, absentee->name) || (seat && seat->node == declared))
		return true;
	if (guid)
		return guid == absentee->node_guid || guid == absentee->port_guid;
	return g_str_equal(description_friendly(node && node->description ? node->description : name, friendly[0]),
			   description_friendly(absentee->description, friendly[1]));
}

void identity_name(struct arena *arena, const struct scope *scope, struct identity *identity)
{
	const struct name_index *index = identity->index;

	for (uint32_t n = 0; n < scope->fabric->nodes.count; n++) {
		const char *alias = index->alias[n];
		uint64_t guid = fabric_node(scope->fabric, n)->guid;

		if (identity->declared[n] != NONE)
			identity->name[n] = declared_node(scope, identity->declared[n])->name;
		else if (!*alias)
			identity->name[n] = arena_printf(arena, "0x%016" PRIx64, guid);
		else if (index->next_alike[index->first_alike[n]] != NONE || guid_in_name(alias) ||
			 spec_find_node(scope->spec, alias) != NONE)
			identity->name[n] = arena_printf(arena, "%s@%016" PRIx64, alias, guid);
		else
			identity->name[n] = alias;
	}
}

const char *port_name(struct arena *arena, const struct scope *scope, uint32_t port)
{
	const struct port *named = fabric_port(scope->fabric, port);
	const char *name = scope->identity->name[named->node];

	if (!named->number ||
	    (port_is_endport(scope->fabric, port) && node_count_endports(scope->fabric, named->node) == 1))
		return arena_strdup(arena, name);
	return arena_printf(arena, "%s:%u", name, named->number);
}

const char *port_label(struct arena *arena, const struct fabric *fabric, uint32_t port)
{
	const struct node *node = port_node(fabric, port);
	unsigned number = fabric_port(fabric, port)->number;
	unsigned device = field_get(node->info, NI_DEVICE_ID);
	/* An odd port at the end is the internal one of the aggregation node. */
	unsigned external = node->port_count & ~1U;

	if (node->type != NODE_SWITCH || !number-- || number >= external)
		return NULL;
	if (device == DEVICE_QUANTUM_2 && external == 128)
		return arena_printf(arena, "cage %u/%u/%u", number / 4 + 1, number / 2 % 2 + 1, number % 2 + 1);
	if (device == DEVICE_QUANTUM_2 || device == DEVICE_QUANTUM_3 || (device == DEVICE_QUANTUM && external == 80))
		return arena_printf(arena, "cage %u/%u", number / 2 + 1, number % 2 + 1);
	return NULL;
}

struct finding port_finding(struct arena *arena, const struct scope *scope, uint32_t port, enum finding_kind kind,
			    enum severity severity)
{
	const struct port *about = fabric_port(scope->fabric, port);
	uint32_t declared = scope->identity->declared[about->node];
	uint32_t end = wiring_end(&scope->identity->index->wiring, declared, about->number);
	struct finding finding = { .kind = kind,
				   .severity = severity,
				   .subject = port_name(arena, scope, port),
				   .node_guid = fabric_node(scope->fabric, about->node)->guid,
				   .port_number = about->number };

	if (end != NONE)
		finding.at = scope->spec->topology.links.items[end / 2].at;
	else if (declared != NONE)
		finding.at = declared_node(scope, declared)->at;
	return finding;
}

static bool fail_unknown(const struct scope *scope, const char *name, GError **error)
{
	g_autoptr(GString) near = g_string_new(NULL);
	unsigned best = 3;
	unsigned count = 0;

	for (uint32_t n = 0; *name && n < scope->fabric->nodes.count; n++) {
		const char *other = scope->identity->name[n];
		unsigned apart = g_str_has_prefix(other, name) ? 0 : text_distance(name, other);

		if (apart < best) {
			best = apart;
			count = 0;
			g_string_truncate(near, 0);
		}
		if (apart == best && count++ < SUGGESTIONS)
			g_string_append_printf(near, "%s`%s`", near->len ? " or " : "", other);
	}
	if (near->len)
		return error_set(error, "no node is called `%s`; did you mean %s?", name, near->str);
	return error_set(error, "no node is called `%s`; give a name, a description or a GUID", name);
}

/* Leaves *node as NONE, with no error, if nothing has the name. */
static bool find_node(const struct scope *scope, const char *name, uint32_t *node, GError **error)
{
	const struct identity *identity = scope->identity;
	uint32_t declared = spec_find_node(scope->spec, name);

	if (declared != NONE) {
		*node = identity->found[declared];
		return *node != NONE || error_set(error, "`%s` is declared, but is not in the fabric", name);
	}
	*node = node_with_guid_name(scope, name);
	if (*node != NONE || !*name)
		return true;
	*node = index_find_alias(identity->index, name);
	if (*node == NONE || identity->index->next_alike[*node] == NONE)
		return true;
	return error_set(error, "several nodes describe themselves as `%s`; give a GUID, or a name such as `%s`", name,
			 identity->name[*node]);
}

static uint32_t first_endport(const struct fabric *fabric, uint32_t node)
{
	fabric_each_port(p, fabric_node(fabric, node))
		if (port_is_endport(fabric, p))
			return p;
	return fabric_node(fabric, node)->first_port;
}

bool identity_lookup(const struct scope *scope, const char *text, uint32_t *port, GError **error)
{
	const struct fabric *fabric = scope->fabric;
	const char *colon = strrchr(text, ':');
	uint32_t node = NONE;
	guint64 number = 0;

	if (!find_node(scope, text, &node, error))
		return false;
	if (node != NONE) {
		uint32_t by_guid = fabric_find_port(fabric, guid_in_name(text));

		*port = by_guid != NONE && fabric_port(fabric, by_guid)->node == node ? by_guid
										      : first_endport(fabric, node);
		return true;
	}
	if (!colon || !g_ascii_string_to_unsigned(colon + 1, 10, 0, UINT32_MAX, &number, NULL))
		return fail_unknown(scope, text, error);
	g_autofree char *name = g_strndup(text, (size_t)(colon - text));

	if (!find_node(scope, name, &node, error))
		return false;
	if (node == NONE)
		return fail_unknown(scope, name, error);
	const struct node *found = fabric_node(fabric, node);

	if (number > found->port_count || (!number && found->type != NODE_SWITCH))
		return error_set(error, "`%s` has no port %s; its ports are 1 to %u", name, colon + 1,
				 found->port_count);
	*port = found->first_port + (uint32_t)number;
	return true;
}
