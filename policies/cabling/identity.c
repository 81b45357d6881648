#include "policies/cabling/description.h"
#include "policies/cabling/internal.h"

static uint32_t *unset_indexes(struct arena *arena, size_t count)
{
	return memset(arena_array(arena, uint32_t, count + 1), 0xff, count * sizeof(uint32_t));
}

uint32_t index_find_alias(const struct name_index *index, const char *description)
{
	char buffer[SMP_DATA_SIZE + 1];

	return GPOINTER_TO_UINT(g_hash_table_lookup(index->by_alias, description_friendly(description, buffer))) - 1;
}

bool index_is_anonymous(const struct name_index *index, uint32_t node)
{
	return index->next_alike[index->first_alike[node]] != NONE || description_is_factory(index->alias[node]);
}

static void index_aliases(struct arena *arena, struct name_index *index, const struct fabric *fabric,
			  const struct host_name *names)
{
	for (uint32_t n = 0; n < fabric->nodes.count; n++) {
		char buffer[SMP_DATA_SIZE + 1];
		const char *alias = description_friendly(names[n].text, buffer) == buffer ? arena_strdup(arena, buffer)
											  : names[n].text;
		uint32_t first = GPOINTER_TO_UINT(g_hash_table_lookup(index->by_alias, alias)) - 1;

		index->alias[n] = alias;
		index->first_alike[n] = first == NONE ? n : first;
		if (first == NONE) {
			g_hash_table_insert(index->by_alias, (char *)alias, GUINT_TO_POINTER(n + 1));
		} else {
			index->next_alike[n] = index->next_alike[first];
			index->next_alike[first] = n;
		}
	}
}

static void index_claims(struct name_index *index, const struct spec_topology *topology, const struct fabric *fabric)
{
	for (uint32_t d = 0; d < topology->nodes.count; d++) {
		const struct spec_node *node = &topology->nodes.items[d];
		uint32_t first = index_find_alias(index, node->description ? node->description : node->name);

		if (first != NONE)
			index->claim[first] = index->claim[first] == NONE ? d : CLAIM_SHARED;
	}
	/* Backwards, since the first of each list holds the claim of all, and comes before them. */
	for (uint32_t n = (uint32_t)fabric->nodes.count; n-- > 0;) {
		uint32_t claim = index->claim[index->first_alike[n]];
		bool fits = claim < CLAIM_SHARED && topology->nodes.items[claim].type == fabric_node(fabric, n)->type;

		index->claim[n] = fits ? claim : NONE;
	}
}

static char *lower_alias(const char *description)
{
	char buffer[SMP_DATA_SIZE + 1];

	return g_ascii_strdown(description_friendly(description, buffer), -1);
}

/* Cabling sheets often give a switch's host name in another letter case. */
static void index_claims_in_any_case(struct name_index *index, const struct spec_topology *topology,
				     const struct fabric *fabric)
{
	g_autoptr(GHashTable) unclaimed = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	g_autofree bool *claimed = g_new0(bool, topology->nodes.count + 1);

	for (uint32_t n = 0; n < fabric->nodes.count; n++)
		if (index->claim[n] != NONE)
			claimed[index->claim[n]] = true;
	for (uint32_t d = 0; d < topology->nodes.count; d++) {
		const struct spec_node *node = &topology->nodes.items[d];

		if (node->type != NODE_SWITCH || claimed[d])
			continue;
		char *key = lower_alias(node->description ? node->description : node->name);

		g_hash_table_insert(unclaimed, key,
				    GUINT_TO_POINTER(g_hash_table_contains(unclaimed, key) ? 0 : d + 1));
	}
	for (uint32_t n = 0; g_hash_table_size(unclaimed) && n < fabric->nodes.count; n++) {
		if (fabric_node(fabric, n)->type != NODE_SWITCH || index->claim[n] != NONE)
			continue;
		g_autofree char *key = lower_alias(fabric_node(fabric, n)->description);

		index->claim[n] = GPOINTER_TO_UINT(g_hash_table_lookup(unclaimed, key)) - 1;
	}
}

static struct name_index *index_new(struct arena *arena, const struct spec_topology *topology,
				    const struct fabric *fabric, const struct host_name *names)
{
	struct name_index *index = arena_array(arena, struct name_index, 1);
	size_t nodes = fabric->nodes.count;

	*index = (struct name_index){
		.cables = cable_index_build(arena, topology),
		.by_alias = arena_table_by_string(arena),
		.alias = arena_array(arena, const char *, nodes),
		.first_alike = unset_indexes(arena, nodes),
		.next_alike = unset_indexes(arena, nodes),
		.claim = unset_indexes(arena, nodes),
		.chassis = unset_indexes(arena, nodes),
		.replaced = arena_array(arena, bool, nodes),
		.contested = arena_array(arena, bool, topology->nodes.count),
		.port_excepted = arena_array(arena, bool, fabric->ports.count),
		.port_under_work = arena_array(arena, bool, fabric->ports.count),
		.declared_excepted = arena_array(arena, bool, topology->nodes.count),
		.link_excepted = arena_array(arena, bool, topology->links.count),
	};
	index_aliases(arena, index, fabric, names);
	index_claims(index, topology, fabric);
	index_claims_in_any_case(index, topology, fabric);
	return index;
}

struct identity *identity_resolve(struct arena *arena, const struct spec *spec, const struct fabric *fabric,
				  const struct memory *memory, uint32_t today, struct findings *findings)
{
	struct identity *identity = arena_array(arena, struct identity, 1);
	struct host_name *names = identity_name_hosts(arena, spec, fabric, memory ? memory->roster : NULL);
	struct scope scope = { spec, fabric, identity };
	size_t nodes = fabric->nodes.count;

	*identity = (struct identity){
		.host_name = names,
		.name = arena_array(arena, const char *, nodes),
		.declared = unset_indexes(arena, nodes),
		.basis = arena_array(arena, enum identity_basis, nodes),
		.role = arena_array(arena, enum role, nodes),
		.distrusted = arena_array(arena, bool, nodes),
		.found = unset_indexes(arena, spec->topology.nodes.count),
		.use = arena_array(arena, uint8_t, fabric->ports.count),
		.quarantined = arena_array(arena, bool, fabric->ports.count),
		.index = index_new(arena, &spec->topology, fabric, names),
	};
	identity_match(&scope, identity);
	identity_accept_declared_names(arena, &scope, identity);
	identity_find_chassis(&scope);
	identity_name(arena, &scope, identity);
	identity_restrict(arena, &scope, memory, today, findings);
	identity_isolate(&scope);
	identity_isolate_planes(&scope);
	return identity;
}

uint32_t node_with_guid(const struct fabric *fabric, uint64_t guid)
{
	uint32_t node = fabric_find_node(fabric, guid);
	uint32_t port = node == NONE ? fabric_find_port(fabric, guid) : NONE;

	return port == NONE ? node : fabric_port(fabric, port)->node;
}

uint32_t port_of_declared(const struct scope *scope, struct spec_port port)
{
	uint32_t found = scope->identity->found[port.node];

	if (found == NONE || port.number > fabric_node(scope->fabric, found)->port_count)
		return NONE;
	return fabric_node(scope->fabric, found)->first_port + port.number;
}
