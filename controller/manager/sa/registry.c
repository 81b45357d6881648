#include "controller/manager/sa/registry.h"

void tree_remove_if(GTree *tree, bool (*doomed)(void *value, const void *context), const void *context,
		    void (*drop)(void *value, const void *context))
{
	g_autoptr(GPtrArray) values = g_ptr_array_new();

	tree_each(node, tree)
		if (doomed(g_tree_node_value(node), context))
			g_ptr_array_add(values, g_tree_node_value(node));
	for (unsigned i = 0; i < values->len; i++)
		drop(values->pdata[i], context);
}

static unsigned quota_held(const struct quota *quota, uint64_t port_guid)
{
	uint32_t held = idmap_get(&quota->held, port_guid);

	return held == NONE ? 0 : held;
}

bool quota_allows(const struct quota *quota, uint64_t port_guid, unsigned limit)
{
	return !limit || quota_held(quota, port_guid) < limit;
}

void quota_add(struct quota *quota, uint64_t port_guid, int change)
{
	uint32_t held = quota_held(quota, port_guid) + change;

	idmap_put(&quota->held, port_guid, held ? held : NONE);
	quota->total += change;
}

static void quota_clear(struct quota *quota)
{
	idmap_clear(&quota->held);
	quota->total = 0;
}

struct registry *registry_new(void)
{
	struct registry *registry = g_new0(struct registry, 1);

	g_mutex_init(&registry->lock);
	registry->groups = groups_new();
	registry->services = services_new();
	registry->alias_tables = g_ptr_array_new_with_free_func(g_free);
	registry->subscriptions = subscriptions_new();
	registry->subscription_by_tid = g_hash_table_new(NULL, NULL);
	registry->notices = g_new0(struct notice, NOTICE_BACKLOG);
	return registry;
}

void registry_reset(struct registry *registry)
{
	registry->generation++;
	registry->wants_reregister = false;

	g_tree_remove_all(registry->groups);
	memset(registry->mlid_users, 0, sizeof registry->mlid_users);
	registry->first_free_mlid = 0;
	idmap_clear(&registry->solicited_mlid);
	quota_clear(&registry->memberships);
	idmap_clear(&registry->complaints);

	g_tree_remove_all(registry->services);
	quota_clear(&registry->service_quota);

	g_ptr_array_set_size(registry->alias_tables, 0);
	idmap_clear(&registry->table_by_port);
	idmap_clear(&registry->table_by_alias);
	vec_free(&registry->unwritten_tables);

	g_hash_table_remove_all(registry->subscription_by_tid);
	g_tree_remove_all(registry->subscriptions);
	registry->key_print = 0;
	quota_clear(&registry->subscription_quota);
}

void registry_free(struct registry *registry)
{
	registry_reset(registry);
	g_tree_unref(registry->groups);
	g_tree_unref(registry->services);
	g_ptr_array_unref(registry->alias_tables);
	g_tree_unref(registry->subscriptions);
	g_hash_table_unref(registry->subscription_by_tid);
	for (uint64_t i = 0; i < MIN(registry->notice_count, NOTICE_BACKLOG); i++)
		g_free(registry->notices[i].keys);
	g_free(registry->notices);
	g_mutex_clear(&registry->lock);
	g_free(registry);
}

uint32_t registry_find_port(const struct registry *registry, const struct view *view, uint64_t guid)
{
	uint64_t owner = alias_owner(registry, guid);

	return view_port_of_guid(view, owner ? owner : guid);
}

bool request_owns(const struct request *request, const uint8_t *gid)
{
	return registry_find_port(request->registry, request->view, field_get64(gid, GID_GUID)) == request->requester;
}

static bool is_active(const struct view *view, uint64_t port_guid)
{
	uint32_t port = view_port_of_guid(view, port_guid);

	/* A switch's base port 0 has no state of its own. */
	return port != NONE &&
	       (port_on_switch(view->fabric, port) || port_get(view->fabric, port, PI_STATE) >= PORT_ARMED);
}

bool turnover_keeps(const struct turnover *turnover, uint64_t port_guid)
{
	if (view_port_of_guid(turnover->after, port_guid) == NONE)
		return idmap_get(&turnover->after->hidden_by_guid, port_guid) != NONE;
	/* A port that neither view shows as Active was activated in between, if it has registered anything. */
	return is_active(turnover->after, port_guid) || (turnover->before && !is_active(turnover->before, port_guid));
}

bool turnover_keeps_member(const struct turnover *turnover, uint64_t port_guid, uint64_t guid, unsigned pkey)
{
	uint32_t port = view_port_of_guid(turnover->after, port_guid);

	return turnover_keeps(turnover, port_guid) &&
	       (guid == port_guid || alias_owner(turnover->registry, guid) == port_guid) &&
	       (port == NONE || !(pkey & PKEY_BASE) || keyset_find(turnover->after->ports[port].keys, pkey));
}

/* A port is announced once it can be talked to, and its departure once that is certain. */
static void announce_ports(const struct turnover *turnover)
{
	const struct view *before = turnover->before, *after = turnover->after;

	vec_each(port, &before->endports) {
		uint64_t guid = view_guid(before, *port);

		if (is_active(before, guid) && !turnover_keeps(turnover, guid))
			notice_port(turnover->registry, before, UMAD_SM_GID_OUT_OF_SERVICE_TRAP, *port, guid);
	}
	vec_each(port, &after->endports) {
		uint64_t guid = view_guid(after, *port);

		if (is_active(after, guid) && !is_active(before, guid))
			notice_port(turnover->registry, after, UMAD_SM_GID_IN_SERVICE_TRAP, *port, guid);
	}
}

void registry_follow(const struct turnover *turnover)
{
	subscriptions_follow(turnover);
	if (turnover->before && g_tree_nnodes(turnover->registry->subscriptions))
		announce_ports(turnover);
	aliases_follow(turnover);
	turnover->registry->aliases_dropped = false;
	services_follow(turnover);
	groups_follow(turnover);
}
