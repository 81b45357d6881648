#include "policies/delegation/outcome.h"

#include "policies/gate/evidence.h"
#include "policies/gate/unseen.h"
#include "policies/tenants.h"
#include "schema/fabric/place.h"

struct check {
	struct pool *pool;
	const struct delegated *delegated;
	const struct delegation_request *request;
	uint16_t pkey; /* or 0, for every key of the request's delegation */
	bool hides_switch;
	struct idmap wanted; /* by membership_id(): the key */
};

static bool concerns_key(const struct check *check, uint16_t key)
{
	if (check->pkey)
		return (key & PKEY_BASE) == check->pkey;
	vec_each(delegation, &check->pool->scope.spec->delegations)
		if (delegation_has_pkey(delegation, key & PKEY_BASE))
			return !check->request->delegation || g_str_equal(check->request->delegation, delegation->name);
	return false;
}

static void list_wanted(struct check *check)
{
	struct pool *pool = check->pool;

	delegated_each(partition, check->delegated) {
		const struct spec_delegation *delegation = delegation_of(pool->scope.spec, partition);

		for (size_t i = 0; delegation && concerns_key(check, partition->pkey) && i < partition->members.count;
		     i++) {
			const struct delegated_member *member = &partition->members.items[i];
			uint32_t port = pool_find_port(pool, member->port_guid);
			uint64_t id = membership_id(port, partition->pkey);

			if (pool_has(pool, delegation, port) && !port_is_quarantined(&pool->scope, port) &&
			    (member->full || idmap_get(&check->wanted, id) == NONE))
				idmap_put(&check->wanted, id, partition->pkey | (member->full ? PKEY_FULL : 0));
		}
	}
}

static bool holds_wanted(const struct check *check, uint32_t port, struct pkey_table usable)
{
	for (unsigned i = 0; i < usable.count; i++)
		if (usable.keys[i] && concerns_key(check, usable.keys[i]) &&
		    idmap_get(&check->wanted, membership_id(port, usable.keys[i])) != usable.keys[i])
			return false;
	/* A removal that no longer finds its partition is done once no port has a key too many. */
	if (!check->pkey && check->request->verb != DELEGATE_RESTORE)
		return true;
	delegated_each(partition, check->delegated) {
		uint32_t key = idmap_get(&check->wanted, membership_id(port, partition->pkey));

		if (key != NONE && table_find(usable, partition->pkey) != key)
			return false;
	}
	return true;
}

/* Why the port does not have its keys; or NULL. */
static const char *find_lack(const struct check *check, const struct evidence *evidence, uint32_t port)
{
	const struct pool *pool = check->pool;
	const struct fabric *fabric = pool->in_sight.fabric;

	if (port < fabric->ports.count && port_is_endport(fabric, port))
		return port_get(fabric, port, PI_STATE) <= PORT_INIT ||
				       holds_wanted(check, port, evidence_usable(evidence, port))
			       ? NULL
			       : "does not have it yet";
	const struct roster_entry *entry = roster_find(pool->roster, port_place(pool->scope.fabric, port));

	if (!entry || !entry_may_be_hidden(fabric, pool->roster, entry, check->hides_switch))
		return NULL;
	uint32_t cable = fabric_find_place(fabric, entry->cable);
	bool is_right = cable != NONE && port_is_enforcing(fabric, cable)
				? holds_wanted(check, port, port_pkeys(fabric, cable))
				: entry->keys_source == KEYS_OF_HOST && holds_wanted(check, port, entry->held) &&
					  (!entry->sent.count || holds_wanted(check, port, entry->sent));

	return is_right ? NULL : "is up, and cannot be reached";
}

/* For a port of which the roster knows nothing: whether a device that does not answer may be it, with the key. */
static bool stranger_may_hold(const struct check *check)
{
	const struct pool *pool = check->pool;
	const struct fabric *fabric = pool->in_sight.fabric;

	for (uint32_t p = 0; !pool->roster->complete && p < fabric->ports.count; p++)
		if (port_hides_device(fabric, p) && fabric_port(pool->scope.fabric, p)->peer == NONE &&
		    (!port_is_enforcing(fabric, p) || !holds_wanted(check, p, port_pkeys(fabric, p))))
			return true;
	return false;
}

bool edit_is_on_ports(struct pool *pool, const struct delegated *delegated, const struct delegation_request *request,
		      const struct edit *edit, GError **error)
{
	const struct evidence evidence = { pool->arena, pool->in_sight.fabric, .roster = pool->roster };
	struct check check = { pool, delegated, request, .pkey = edit->pkey,
			       .hides_switch = fabric_hides_switch(&pool->in_sight, pool->roster, NULL) };
	size_t count = edit->concerns_all ? pool->scope.fabric->ports.count : edit->ports.count;
	const char *lack = NULL;
	bool has_stranger = edit->concerns_all;
	uint32_t port = NONE;

	list_wanted(&check);
	for (size_t i = 0; !lack && i < count; i++) {
		port = edit->concerns_all ? (uint32_t)i : pool_find_port(pool, edit->ports.items[i]);
		if (port != NONE && port_is_host(pool->scope.fabric, port))
			lack = find_lack(&check, &evidence, port);
		has_stranger |= port == NONE;
	}
	if (!lack && has_stranger && stranger_may_hold(&check)) {
		lack = "may be behind a device that does not answer";
		port = NONE;
	}
	idmap_clear(&check.wanted);
	if (!lack)
		return true;
	const struct spec_delegation *delegation =
		request->delegation ? spec_find_delegation(pool->scope.spec, request->delegation) : NULL;
	bool may_name = port != NONE && (request->by_operator || (delegation && pool_has(pool, delegation, port)));

	return delegation_refuse(
		error, REFUSED_UNFINISHED,
		"the change is stored, but %s %s; the manager keeps trying, and `fabctl status` says why",
		may_name ? port_name(pool->arena, &pool->scope, port) : "a port", lack);
}
