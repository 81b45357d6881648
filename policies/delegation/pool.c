#include "policies/delegation/pool.h"

#include <inttypes.h>

#include "policies/gate/unseen.h"
#include "policies/tenants.h"
#include "policies/traffic/servers.h"
#include "schema/base/bitset.h"
#include "schema/fabric/place.h"
#include "schema/spec/arguments.h"

struct pool *pool_new(struct arena *arena, const struct scope *scope, const struct memory *memory,
		      const struct spec *other, uint32_t today)
{
	const struct gate_inputs inputs = { scope, memory, .manager = scope->fabric->local_port, .today = today };
	struct pool *pool = arena_array(arena, struct pool, 1);

	*pool = (struct pool){ arena,
			       project_scope(arena, &inputs, other ? other : scope->spec,
					     fabric_with_unseen(arena, &inputs, true, true), memory->roster),
			       *scope, .roster = memory->roster };
	pool->cache = select_cache_new(arena, &pool->scope);
	pool->ports = arena_array(arena, const uint64_t *, pool->scope.spec->delegations.count);
	return pool;
}

/* After a runaway pattern no plan can be made either, and that reports it. */
bool pool_has(struct pool *pool, const struct spec_delegation *delegation, uint32_t port)
{
	const uint64_t **ports = &pool->ports[delegation - pool->scope.spec->delegations.items];

	if (!*ports)
		*ports = delegation_ports(pool->arena, &pool->scope, pool->cache, delegation, NULL, NULL);
	return port != NONE && *ports && bitset_has(*ports, port);
}

uint32_t pool_find_port(const struct pool *pool, uint64_t guid)
{
	uint32_t port = guid ? fabric_find_port(pool->scope.fabric, guid) : NONE;

	return port != NONE && port_is_endport(pool->scope.fabric, port) ? port : NONE;
}

const char *pool_name_guid(const struct pool *pool, uint64_t guid)
{
	uint32_t port = pool_find_port(pool, guid);

	return port == NONE ? arena_printf(pool->arena, "0x%016" PRIx64, guid)
			    : port_name(pool->arena, &pool->scope, port);
}

uint64_t pool_find_holder(struct pool *pool, const struct spec_delegation *delegation, uint64_t guid)
{
	uint64_t holder = pool_find_port(pool, guid) != NONE ? guid
			  : pool->find_alias                 ? pool->find_alias(pool->context, guid)
							     : 0;

	return pool_has(pool, delegation, pool_find_port(pool, holder)) ? holder : 0;
}

/* A name that a host merely claims must not bring it into the partition of the host that has that name. */
static bool name_is_proved(const struct pool *pool, uint32_t port)
{
	const struct identity *identity = pool->scope.identity;
	uint32_t node = fabric_port(pool->scope.fabric, port)->node;
	const struct roster_entry *entry = roster_find(pool->roster, port_place(pool->scope.fabric, port));

	if (identity->distrusted[node])
		return false;
	return identity->basis[node] == BASIS_GUID || identity->basis[node] == BASIS_POSITION ||
	       (entry && entry->name_status == NAME_ACCEPTED && !identity->host_name[node].may_be_outdated);
}

bool pool_refuse_stranger(const struct spec_delegation *delegation, const char *name, GError **error)
{
	return delegation_refuse(error, REFUSED_OUT_OF_BOUNDS,
				 "%s is not among the ports of the delegation `%s`; check it, or have it added to "
				 "`ports` in the fabric's file",
				 name, delegation->name);
}

struct choice {
	struct pool *pool;
	const struct spec_delegation *delegation;
	bool to_add;
	pool_ports *ports;
	uint32_t stranger; /* a port that is selected and may not be added; or NONE */
};

/* `name` is that of a server, or of one of its adapters. */
static bool choose_host(struct choice *choice, const char *name, const struct selector *selector, GError **error)
{
	struct pool *pool = choice->pool;
	size_t before = choice->ports->count;
	g_autofree char *server = g_strndup(name, server_name_length(name));

	if (!pool->servers)
		pool->servers = servers_index(pool->arena, &pool->scope);
	const GArray *ports = g_hash_table_lookup(pool->servers, server);

	for (guint i = 0; ports && i < ports->len; i++) {
		uint32_t port = g_array_index(ports, uint32_t, i);
		const char *adapter = pool->scope.identity->name[fabric_port(pool->scope.fabric, port)->node];

		if (!g_str_equal(name, server) && !g_str_equal(name, adapter))
			continue;
		if (selector && selector->ports.count &&
		    !memchr(selector->ports.items, fabric_port(pool->scope.fabric, port)->number,
			    selector->ports.count))
			continue;
		if (!choice->to_add || (pool_has(pool, choice->delegation, port) && name_is_proved(pool, port)))
			vec_push(choice->ports, port);
	}
	return choice->ports->count > before || (!choice->to_add && !selector) ||
	       pool_refuse_stranger(choice->delegation, arena_printf(pool->arena, "`%.100s`", name), error);
}

static void choose_port(void *context, uint32_t port, const struct selector *selector G_GNUC_UNUSED)
{
	struct choice *choice = context;

	if (!port_is_host(choice->pool->scope.fabric, port))
		return;
	vec_push(choice->ports, port);
	if (choice->to_add && !pool_has(choice->pool, choice->delegation, port))
		choice->stranger = port;
}

bool pool_select(struct pool *pool, const struct spec_delegation *delegation, const struct member_request *member,
		 bool to_add, pool_ports *ports, GError **error)
{
	struct choice choice = { pool, delegation, to_add, ports, NONE };
	g_autoptr(GError) cause = NULL;
	struct selectors selectors;
	size_t before = ports->count;

	if (member->host)
		return choose_host(&choice, member->host, NULL, error);
	if (!arguments_read_selectors(pool->arena, pool->scope.spec, (const char *const[]){ member->selector, NULL },
				      &selectors, &cause))
		return delegation_refuse(error, REFUSED_INVALID, "%s", cause->message);
	if (selectors.items->kind == SELECT_NAMES) {
		vec_each(name, &selectors.items->names)
			if (!choose_host(&choice, *name, selectors.items, error))
				return false;
		return true;
	}
	/* The cache is for one selection at a time. */
	pool_has(pool, delegation, NONE);
	if (!select_cached(pool->cache, &selectors, choose_port, &choice, NULL, &cause))
		return delegation_refuse(error, REFUSED_INVALID, "%s", cause->message);
	if (choice.stranger != NONE)
		return pool_refuse_stranger(delegation, port_name(pool->arena, &pool->scope, choice.stranger), error);
	return ports->count > before ||
	       delegation_refuse(error, REFUSED_INVALID, "`%s` selects no host; write it as in the file's partitions",
				 member->selector);
}
