#include "policies/guardrails/implied.h"

#include "policies/cabling/cable_index.h"

/* Stand-ins get GUIDs from here up: a locally administered range, which no vendor assigns. */
#define FIRST_MADE_UP_GUID UINT64_C(0xfefffffe00000000)

struct stand_in {
	const char *label; /* for one that has no name; else NULL */
	uint8_t known;
};

struct builder {
	struct arena *arena;
	const struct spec *spec;
	struct fabric *fabric;
	VEC(const struct selector *) selectors; /* all that bear on guardrails, in groups or not */
	VEC(struct stand_in) nodes;
	GHashTable *by_name; /* of the undeclared nodes */
	unsigned switch_ports, host_ports;
};

static void collect(struct builder *b, const struct selectors *selectors)
{
	vec_each(selector, selectors) {
		unsigned *most = selector->kind == SELECT_AT ? &b->switch_ports : &b->host_ports;

		vec_push(&b->selectors, selector);
		vec_each(number, &selector->ports)
			*most = MAX(*most, *number);
	}
}

static void collect_all(struct builder *b)
{
	vec_each(group, &b->spec->groups)
		collect(b, &group->members);
	vec_each(partition, &b->spec->partitions) {
		collect(b, &partition->full);
		collect(b, &partition->full_except);
		collect(b, &partition->limited);
	}
	vec_each(rule, &b->spec->guardrails.never) {
		collect(b, &rule->from);
		collect(b, &rule->to);
	}
	vec_each(rule, &b->spec->guardrails.always) {
		collect(b, &rule->from);
		collect(b, &rule->to);
	}
}

static uint32_t add_node(struct builder *b, enum node_type type, unsigned ports, uint64_t guid, const char *description,
			 struct stand_in stand_in)
{
	ports = MAX(ports, type == NODE_SWITCH ? b->switch_ports : b->host_ports);
	uint32_t node = fabric_add_node(b->fabric, guid ? guid : FIRST_MADE_UP_GUID + b->nodes.count, type, ports);

	node_set_description(fabric_node(b->fabric, node), description, strlen(description));
	vec_push(&b->nodes, stand_in);
	return node;
}

static uint32_t port_at(const struct builder *b, uint32_t node, unsigned number)
{
	return fabric_node(b->fabric, node)->first_port + number;
}

/* A port takes part only if it is cabled, so one whose place is unknown is cabled to itself. */
static uint32_t plug(struct builder *b, uint32_t node, unsigned number)
{
	uint32_t port = port_at(b, node, number);

	if (fabric_port(b->fabric, port)->peer == NONE)
		fabric_link(b->fabric, port, port);
	return port;
}

static uint32_t add_nameless(struct builder *b, const char *label, uint8_t known)
{
	return plug(b, add_node(b, NODE_ADAPTER, 1, 0, "", (struct stand_in){ label, known }), 1);
}

/* Each gets the index that it has in the file. */
static void add_declared(struct builder *b)
{
	const struct spec_topology *topology = &b->spec->topology;
	struct cable_index cables = cable_index_build(b->arena, topology);

	for (uint32_t d = 0; d < topology->nodes.count; d++) {
		const struct spec_node *node = &topology->nodes.items[d];
		unsigned limit = cable_index_port_limit(&cables, d);

		add_node(b, node->type, limit ? limit - 1 : 1, node->guid,
			 node->description ? node->description : node->name,
			 (struct stand_in){ NULL, limit ? HANDLE_NAME | HANDLE_PLACE : HANDLE_NAME });
		if (!limit && node->type != NODE_SWITCH)
			plug(b, d, 1);
	}
	vec_each(link, &topology->links)
		fabric_link(b->fabric, port_at(b, link->ends[0].node, link->ends[0].number),
			    port_at(b, link->ends[1].node, link->ends[1].number));
}

static uint32_t named_node(struct builder *b, const char *name, enum node_type type)
{
	uint32_t node = spec_find_node(b->spec, name);

	if (node == NONE)
		node = GPOINTER_TO_UINT(g_hash_table_lookup(b->by_name, name)) - 1;
	if (node == NONE) {
		node = add_node(b, type, 1, 0, name, (struct stand_in){ NULL, HANDLE_NAME });
		g_hash_table_insert(b->by_name, (gpointer)name, GUINT_TO_POINTER(node + 1));
	}
	return node;
}

static void add_places(struct builder *b, const struct selector *selector)
{
	vec_each(name, &selector->names) {
		uint32_t node = named_node(b, *name, NODE_SWITCH);

		vec_each(number, &selector->ports) {
			if (fabric_node(b->fabric, node)->type != NODE_SWITCH ||
			    fabric_port(b->fabric, port_at(b, node, *number))->peer != NONE)
				continue;
			uint32_t host =
				add_nameless(b, arena_printf(b->arena, "at:%s:%u", *name, *number), HANDLE_PLACE);

			fabric_link(b->fabric, port_at(b, node, *number), host);
		}
	}
}

static void add_names(struct builder *b, const struct selector *selector)
{
	vec_each(name, &selector->names) {
		uint32_t node = named_node(b, *name, NODE_ADAPTER);

		if (fabric_node(b->fabric, node)->type == NODE_SWITCH || b->nodes.items[node].known & HANDLE_PLACE)
			continue;
		if (!selector->ports.count)
			plug(b, node, 1);
		vec_each(number, &selector->ports)
			plug(b, node, *number);
	}
}

static void add_guid(struct builder *b, const struct selector *selector)
{
	uint32_t node = fabric_find_node(b->fabric, selector->guid);
	uint32_t port = NONE;

	if (fabric_find_port(b->fabric, selector->guid) != NONE)
		return;
	if (node != NONE) {
		b->nodes.items[node].known |= HANDLE_GUID;
		fabric_each_port(p, fabric_node(b->fabric, node))
			if (port == NONE && port_is_endport(b->fabric, p))
				port = p;
	}
	fabric_set_port_guid(b->fabric, port == NONE ? add_nameless(b, selector->text, HANDLE_GUID) : port,
			     selector->guid);
}

const struct implied *implied_build(struct arena *arena, const struct spec *spec)
{
	struct fabric *fabric = arena_adopt(arena, fabric_new(), (GDestroyNotify)fabric_unref);
	struct builder b = { .arena = arena, .spec = spec, .fabric = fabric, .by_name = arena_table_by_string(arena) };
	struct implied *implied = arena_array(arena, struct implied, 1);

	implied->patterns = arena_table_by_string(arena);
	collect_all(&b);
	add_declared(&b);
	vec_each(selector, &b.selectors)
		if ((*selector)->kind == SELECT_AT)
			add_places(&b, *selector);
	vec_each(each, &b.selectors) {
		const struct selector *selector = *each;

		if (selector->kind == SELECT_NAMES)
			add_names(&b, selector);
		else if (selector->kind == SELECT_GUID)
			add_guid(&b, selector);
		else if (selector->kind == SELECT_PATTERN && !g_hash_table_contains(implied->patterns, selector->text))
			g_hash_table_insert(implied->patterns, (gpointer)selector->text,
					    GUINT_TO_POINTER(add_nameless(&b, selector->text, 0)));
	}
	uint32_t self = add_nameless(&b, "self", 0);
	/* With no local port yet, nothing is isolated. */
	struct identity *identity = identity_resolve(arena, spec, fabric, NULL, 0, NULL);

	fabric->local_port = self;
	implied->known = arena_array(arena, uint8_t, b.nodes.count);
	for (uint32_t n = 0; n < b.nodes.count; n++) {
		implied->known[n] = b.nodes.items[n].known;
		identity->distrusted[n] = b.nodes.items[n].label != NULL;
		if (b.nodes.items[n].label)
			identity->name[n] = b.nodes.items[n].label;
	}
	implied->scope = (struct scope){ spec, fabric, identity };
	implied->cache = select_cache_new(arena, &implied->scope);
	vec_free(&b.selectors);
	vec_free(&b.nodes);
	return implied;
}

static unsigned visit_stand_ins(const struct implied *implied, const struct selectors *selectors, select_visitor *visit,
				void *context, struct idmap *groups_seen)
{
	unsigned handles = 0;

	vec_each(selector, selectors) {
		if (selector->kind == SELECT_PATTERN)
			visit(context, GPOINTER_TO_UINT(g_hash_table_lookup(implied->patterns, selector->text)),
			      selector);
		if (selector->kind == SELECT_NAMES || selector->kind == SELECT_PATTERN) {
			handles |= HANDLE_NAME;
		} else if (selector->kind == SELECT_GUID) {
			handles |= HANDLE_GUID;
		} else if (selector->kind == SELECT_AT) {
			handles |= HANDLE_PLACE;
		} else if (selector->kind == SELECT_GROUP && idmap_get(groups_seen, selector->group) == NONE) {
			idmap_put(groups_seen, selector->group, 0);
			handles |= visit_stand_ins(implied, &implied->scope.spec->groups.items[selector->group].members,
						   visit, context, groups_seen);
		}
	}
	return handles;
}

bool implied_select(const struct implied *implied, const struct selectors *selectors, select_visitor *visit,
		    void *context, unsigned *handles, GError **error)
{
	struct idmap groups_seen = { 0 };

	*handles |= visit_stand_ins(implied, selectors, visit, context, &groups_seen);
	idmap_clear(&groups_seen);
	return select_cached(implied->cache, selectors, visit, context, NULL, error);
}
