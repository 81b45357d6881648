#include "policies/gate/evidence.h"

#include "policies/tenants.h"
#include "schema/base/bitset.h"
#include "schema/fabric/place.h"

bool link_is_past_init(const struct fabric *fabric, uint32_t port)
{
	uint32_t peer = fabric_port(fabric, port)->peer;

	return port_get(fabric, port, PI_STATE) > PORT_INIT &&
	       (peer == NONE || port_get(fabric, peer, PI_STATE) > PORT_INIT);
}

static uint32_t root_of(uint32_t *parent, uint32_t node)
{
	while (parent[node] != node)
		node = parent[node] = parent[parent[node]];
	return node;
}

static const uint32_t *find_cut_off(struct arena *arena, const struct fabric *fabric)
{
	size_t nodes = fabric->nodes.count;
	g_autofree uint32_t *parent = g_new(uint32_t, nodes);
	g_autofree uint32_t *hosts = g_new0(uint32_t, nodes);
	uint32_t *cut_off = arena_array(arena, uint32_t, nodes);
	uint32_t largest = 0;

	for (uint32_t n = 0; n < nodes; n++)
		parent[n] = n;
	for (uint32_t p = 0; p < fabric->ports.count; p++)
		if (port_is_isl(fabric, p) && link_is_past_init(fabric, p))
			parent[root_of(parent, fabric_port(fabric, p)->node)] =
				root_of(parent, fabric_port(fabric, fabric_port(fabric, p)->peer)->node);
	for (uint32_t p = 0; p < fabric->ports.count; p++) {
		if (!port_faces_endport(fabric, p) || !link_is_past_init(fabric, p))
			continue;
		uint32_t root = root_of(parent, fabric_port(fabric, p)->node);

		if (++hosts[root] > hosts[largest])
			largest = root;
	}
	for (uint32_t n = 0; n < nodes; n++)
		if (fabric_node(fabric, n)->type == NODE_SWITCH && root_of(parent, n) != largest)
			cut_off[n] = 1 + root_of(parent, n);
	return cut_off;
}

struct evidence evidence_gather(struct arena *arena, const struct fabric *fabric, const struct roster *roster)
{
	struct evidence evidence = { arena, fabric, .roster = roster };

	for (uint32_t p = 0; p < fabric->ports.count && !evidence.cut_off; p++)
		if (port_get(fabric, p, PI_STATE) <= PORT_INIT && port_is_isl(fabric, p))
			evidence.cut_off = find_cut_off(arena, fabric);
	return evidence;
}

bool evidence_in_service(const struct evidence *evidence, uint32_t port)
{
	const struct port *own = fabric_port(evidence->fabric, port);

	if (!own->number)
		return node_is_live(evidence->fabric, own->node);
	return link_is_past_init(evidence->fabric, port) &&
	       !(evidence->cut_off && own->peer != NONE &&
		 evidence->cut_off[fabric_port(evidence->fabric, own->peer)->node]);
}

struct port_place port_cable(const struct fabric *fabric, uint32_t port)
{
	uint32_t peer = fabric_port(fabric, port)->peer;

	return peer != NONE && port_on_switch(fabric, peer) ? port_place(fabric, peer) : (struct port_place){ 0 };
}

const struct roster_entry *evidence_entry(const struct evidence *evidence, uint32_t port)
{
	const struct roster_entry *entry = roster_find(evidence->roster, port_place(evidence->fabric, port));

	return entry && port_place_equal(entry->cable, port_cable(evidence->fabric, port)) ? entry : NULL;
}

struct pkey_table port_pkeys(const struct fabric *fabric, uint32_t port)
{
	return pkey_table_of(fabric_port(fabric, port)->pkeys, fabric_port(fabric, port)->pkey_count);
}

struct pkey_table port_pkeys_in(const struct fabric *fabric, const uint16_t *const *tables, uint32_t port)
{
	return pkey_table_of(tables[port], fabric_port(fabric, port)->pkey_count);
}

struct pkey_table evidence_usable(const struct evidence *evidence, uint32_t port)
{
	struct pkey_table own = port_pkeys(evidence->fabric, port);
	uint32_t peer = fabric_port(evidence->fabric, port)->peer;

	if (peer == NONE || !port_is_enforcing(evidence->fabric, peer) ||
	    table_covers(port_pkeys(evidence->fabric, peer), own))
		return own;
	uint16_t *usable = arena_array(evidence->arena, uint16_t, own.count);

	for (unsigned i = 0; i < own.count; i++)
		usable[i] = port_usable_key(evidence->fabric, port, own.keys[i]);
	return pkey_table_of(usable, own.count);
}

struct pkey_table evidence_held(const struct evidence *evidence, uint32_t port)
{
	if (evidence_in_service(evidence, port))
		return evidence_usable(evidence, port);
	const struct roster_entry *entry = evidence_entry(evidence, port);

	return entry && entry->keys_source == KEYS_OF_HOST ? entry->held : (struct pkey_table){ 0 };
}

struct pkey_table evidence_last(const struct evidence *evidence, uint32_t port)
{
	const struct fabric *fabric = evidence->fabric;
	const struct roster_entry *entry = evidence_entry(evidence, port);
	uint32_t peer = fabric_port(fabric, port)->peer;

	if (entry &&
	    (entry->keys_source == KEYS_OF_SWITCH_PORT || (entry->keys_source && !link_is_past_init(fabric, port))))
		return entry->held;
	if (link_is_past_init(fabric, port))
		return evidence_usable(evidence, port);
	if (peer == NONE || !port_can_enforce(fabric, peer))
		return (struct pkey_table){ 0 };
	struct pkey_table left = port_pkeys(fabric, peer);

	/* That is the factory's. */
	return left.count == 1 && left.keys[0] == (PKEY_DEFAULT | PKEY_FULL) ? (struct pkey_table){ 0 } : left;
}

const uint64_t *evidence_split_keys(const struct evidence *evidence)
{
	const struct fabric *fabric = evidence->fabric;
	uint64_t *keys = arena_array(evidence->arena, uint64_t, bitset_words(PKEY_BASE + 1));
	struct idmap parts = { 0 }; /* by key: the last in which it was seen */

	for (uint32_t p = 0; evidence->cut_off && p < fabric->ports.count; p++) {
		if (!port_is_host(fabric, p) || !link_is_past_init(fabric, p) || fabric_port(fabric, p)->peer == NONE)
			continue;
		uint32_t part = evidence->cut_off[fabric_port(fabric, fabric_port(fabric, p)->peer)->node];
		struct pkey_table usable = evidence_usable(evidence, p);

		for (unsigned i = 0; i < usable.count; i++) {
			uint16_t base = usable.keys[i] & PKEY_BASE;

			if (!base || base == PKEY_DEFAULT)
				continue;
			if (idmap_get(&parts, base) != NONE && idmap_get(&parts, base) != part)
				bitset_add(keys, base);
			idmap_put(&parts, base, part);
		}
	}
	idmap_clear(&parts);
	return keys;
}

void tenancy_note(struct tenancy *tenancy, struct pkey_table table)
{
	tenancy->has_tenant_key |= table_has_tenant_key(table);
	tenancy->has_limited_host |= table.count && !(table_find(table, PKEY_DEFAULT) & PKEY_FULL);
}

struct tenancy evidence_tenancy(const struct evidence *evidence)
{
	const struct fabric *fabric = evidence->fabric;
	struct tenancy tenancy = evidence->at_rest;

	fabric_each_port_in(p, fabric, evidence->focus)
	{
		if (tenancy_has_tenants(tenancy))
			break;
		if (!port_is_host(fabric, p))
			continue;
		struct pkey_table last = evidence_last(evidence, p);

		/* A host keeps its table while its switch restarts. That is no reason for a grant, but is for care. */
		tenancy_note(&tenancy, last.count ? last : port_pkeys(fabric, p));
	}
	vec_each(entry, &evidence->roster->entries) {
		/* Only a fabric with tenants keeps a host waiting, and the wait has wiped out its keys. */
		if (entry->keys_source == KEYS_OF_SWITCH_PORT)
			return (struct tenancy){ true, true };
		if (!tenancy_has_tenants(tenancy) && entry >= evidence->roster->entries.items + evidence->seen &&
		    fabric_find_node(fabric, entry->place.node_guid) == NONE)
			tenancy_note(&tenancy, entry->held);
	}
	return tenancy;
}

bool table_covers(struct pkey_table table, struct pkey_table part)
{
	for (unsigned i = 0; i < part.count; i++)
		if (part.keys[i] & ~table_find(table, part.keys[i]))
			return false;
	return true;
}

bool table_same_keys(struct pkey_table a, struct pkey_table b)
{
	return table_covers(a, b) && table_covers(b, a);
}

bool table_has_tenant_key(struct pkey_table table)
{
	for (unsigned i = 0; i < table.count; i++)
		if (table.keys[i] && (table.keys[i] & PKEY_BASE) != PKEY_DEFAULT)
			return true;
	return false;
}
