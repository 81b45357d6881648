/* What nodes and ports are called, and what a name in the file means. */
#include <inttypes.h>

#include "policies/cabling/description.h"
#include "policies/cabling/internal.h"

enum { GUID_DIGITS = 16 };

uint64_t guid_in_name(const char *name)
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

static uint64_t last_guid_behind(const struct memory *memory, struct port_place place)
{
	vec_each(entry, &memory->lids)
		if (entry->switch_guid == place.node_guid && entry->switch_port == place.port_number)
			return entry->port_guid;
	return 0;
}

bool disabled_peer_goes_by(const struct scope *scope, const struct memory *memory, const struct disabled_port *record,
			   const char *name)
{
	char friendly[2][SMP_DATA_SIZE + 1];
	uint32_t declared = spec_find_node(scope->spec, name);
	const struct spec_node *node = declared == NONE ? NULL : declared_node(scope, declared);
	uint64_t guid = node ? node->guid : guid_in_name(name);
	uint32_t near = fabric_find_node(scope->fabric, record->place.node_guid);
	const struct spec_port *seat =
		cable_index_far(&scope->identity->index->cables, near == NONE ? NONE : scope->identity->declared[near],
				record->place.port_number);

	if (g_str_equal(name, record->peer_name) || (seat && seat->node == declared))
		return true;
	if (guid)
		return guid == record->peer.node_guid || guid == last_guid_behind(memory, record->place);
	return g_str_equal(description_friendly(node && node->description ? node->description : name, friendly[0]),
			   description_friendly(record->peer_description, friendly[1]));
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

struct finding port_finding(struct arena *arena, const struct scope *scope, uint32_t port, enum finding_kind kind,
			    enum severity severity)
{
	const struct port *about = fabric_port(scope->fabric, port);
	uint32_t declared = scope->identity->declared[about->node];
	uint32_t end = cable_index_end(&scope->identity->index->cables, declared, about->number);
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
