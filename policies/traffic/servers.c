#include "policies/traffic/servers.h"

#include "policies/cabling/description.h"
#include "policies/cabling/select.h"
#include "policies/tenants.h"
#include "schema/base/bitset.h"

struct choice {
	struct arena *arena;
	const struct scope *scope;
	struct select_cache *cache;
	GHashTable *servers; /* NULL until it is needed */
	uint64_t *chosen;    /* by port */
	port_list *ports;
	GPtrArray *missing;
	size_t matches;
};

size_t server_name_length(const char *adapter)
{
	return description_is_factory(adapter) ? strlen(adapter) : strcspn(adapter, " @");
}

GHashTable *servers_index(struct arena *arena, const struct scope *scope)
{
	GHashTable *servers = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_array_unref);

	for (uint32_t port = 0; port < scope->fabric->ports.count; port++) {
		if (!port_is_host(scope->fabric, port))
			continue;
		const char *adapter = scope->identity->name[fabric_port(scope->fabric, port)->node];
		g_autofree char *name = g_strndup(adapter, server_name_length(adapter));
		GArray *ports = g_hash_table_lookup(servers, name);

		if (!ports)
			g_hash_table_insert(servers, g_steal_pointer(&name),
					    ports = g_array_new(FALSE, FALSE, sizeof port));
		g_array_append_val(ports, port);
	}
	return arena_adopt(arena, servers, (GDestroyNotify)g_hash_table_unref);
}

static gint by_name(gconstpointer left, gconstpointer right, gpointer context)
{
	const struct scope *scope = context;
	const struct port *a = fabric_port(scope->fabric, *(const uint32_t *)left);
	const struct port *b = fabric_port(scope->fabric, *(const uint32_t *)right);
	int order = strverscmp(scope->identity->name[a->node], scope->identity->name[b->node]);

	return order ? order : COMPARE(a->number, b->number);
}

void ports_sort_by_name(const struct scope *scope, uint32_t *ports, size_t count)
{
	g_qsort_with_data(ports, (gint)count, sizeof *ports, by_name, (void *)scope);
}

static void choose(void *context, uint32_t port, const struct selector *selector G_GNUC_UNUSED)
{
	struct choice *choice = context;

	if (!port_is_host(choice->scope->fabric, port))
		return;
	choice->matches++;
	if (!bitset_has(choice->chosen, port))
		vec_push(choice->ports, port);
	bitset_add(choice->chosen, port);
}

static void choose_server(struct choice *choice, const struct selector *selector)
{
	if (!choice->servers)
		choice->servers = servers_index(choice->arena, choice->scope);
	const GArray *ports = g_hash_table_lookup(choice->servers, selector->names.items[0]);

	for (guint i = 0; ports && i < ports->len; i++) {
		uint32_t port = g_array_index(ports, uint32_t, i);

		if (choice->scope->identity->use[port] == USE_ISOLATED)
			continue;
		if (!selector->ports.count ||
		    memchr(selector->ports.items, fabric_port(choice->scope->fabric, port)->number,
			   selector->ports.count))
			choose(choice, port, selector);
	}
}

/* A selector of names must have just one. */
static bool choose_by(struct choice *choice, struct selector selector, GError **error)
{
	size_t first = choice->ports->count;

	choice->matches = 0;
	if (!select_cached(choice->cache, &(struct selectors){ &selector, 1 }, choose, choice, NULL, error))
		return false;
	if (selector.kind == SELECT_NAMES)
		choose_server(choice, &selector);
	if (choice->ports->count > first)
		ports_sort_by_name(choice->scope, choice->ports->items + first, choice->ports->count - first);
	if (!choice->matches)
		g_ptr_array_add(choice->missing, (char *)selector.text);
	return true;
}

bool servers_select(const struct scope *scope, const struct selectors *selectors, port_list *ports, GPtrArray *missing,
		    GError **error)
{
	g_autoptr(arena_t) arena = arena_new();
	struct choice choice = { arena,
				 scope,
				 select_cache_new(arena, scope),
				 .chosen = arena_array(arena, uint64_t, bitset_words(scope->fabric->ports.count)),
				 .ports = ports,
				 .missing = missing };

	vec_each(selector, selectors) {
		if (selector->kind != SELECT_NAMES && !choose_by(&choice, *selector, error))
			return false;
		for (size_t i = 0; selector->kind == SELECT_NAMES && i < selector->names.count; i++) {
			struct selector one = *selector;

			one.names.items += i;
			one.names.count = 1;
			one.text = selector->names.count > 1 ? one.names.items[0] : selector->text;
			if (!choose_by(&choice, one, error))
				return false;
		}
	}
	return true;
}
