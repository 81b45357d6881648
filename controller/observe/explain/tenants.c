#include "controller/observe/explain/tenants.h"

#include "policies/tenants.h"
#include "schema/base/bitset.h"
#include "schema/base/text.h"

struct member {
	uint32_t port;
	bool is_full;
};

struct tenant {
	const char *name;
	VEC(struct member) members;
	VEC(struct member) sources; /* those on one switch have the same routes, so one of each kind stands for them */
	struct idmap has_source;
};

struct tenants {
	VEC(struct tenant) list;
};

static void free_tenants(void *data)
{
	struct tenants *tenants = data;

	vec_each(tenant, &tenants->list) {
		vec_free(&tenant->members);
		vec_free(&tenant->sources);
		idmap_clear(&tenant->has_source);
	}
	vec_free(&tenants->list);
}

static void add_member(const struct fabric *fabric, struct tenant *tenant, struct member member)
{
	uint64_t key =
		(uint64_t)fabric_port(fabric, fabric_port(fabric, member.port)->peer)->node << 1 | member.is_full;

	vec_push(&tenant->members, member);
	if (idmap_get(&tenant->has_source, key) == NONE)
		vec_push(&tenant->sources, member);
	idmap_put(&tenant->has_source, key, 0);
}

static const char *partition_name(const struct analysis *analysis, uint16_t pkey)
{
	const struct spec_partition *declared = spec_find_partition(analysis->scope->spec, pkey);

	return declared ? arena_printf(analysis->arena, "partition %s", declared->name)
			: arena_printf(analysis->arena, "partition 0x%04x", pkey);
}

static void add_partitions(const struct analysis *analysis, const uint64_t *others, struct tenants *tenants)
{
	struct idmap by_pkey = { 0 };

	bitset_each(p, others, analysis->fabric->ports.count) {
		const struct port *port = fabric_port(analysis->fabric, p);

		for (unsigned i = 0; port->pkeys && i < port->pkey_count; i++) {
			uint16_t pkey = port->pkeys[i] & PKEY_BASE;

			if (!pkey || pkey == PKEY_DEFAULT)
				continue;
			if (idmap_get(&by_pkey, pkey) == NONE) {
				idmap_put(&by_pkey, pkey, (uint32_t)tenants->list.count);
				vec_push(&tenants->list, (struct tenant){ .name = partition_name(analysis, pkey) });
			}
			add_member(analysis->fabric, &tenants->list.items[idmap_get(&by_pkey, pkey)],
				   (struct member){ p, port->pkeys[i] & PKEY_FULL });
		}
	}
	idmap_clear(&by_pkey);
}

static void add_jobs(const struct analysis *analysis, const uint64_t *others, struct tenants *tenants)
{
	jobs_each(job, analysis->inputs->jobs)
	{
		struct tenant tenant = { .name = arena_printf(analysis->arena, "job %s", job->name) };

		vec_each(guid, &job->port_guids) {
			uint32_t port = fabric_find_port(analysis->fabric, *guid);

			if (port != NONE && bitset_has(others, port))
				add_member(analysis->fabric, &tenant, (struct member){ port, true });
		}
		vec_push(&tenants->list, tenant);
	}
}

static int by_name(const void *a, const void *b)
{
	return text_compare_natural(((const struct tenant *)a)->name, ((const struct tenant *)b)->name);
}

const struct tenants *tenants_find(const struct analysis *analysis)
{
	const struct fabric *fabric = analysis->fabric;
	struct tenants *tenants =
		arena_adopt(analysis->arena, arena_array(analysis->arena, struct tenants, 1), free_tenants);
	uint64_t *others = arena_array(analysis->arena, uint64_t, bitset_words(fabric->ports.count));

	for (uint32_t p = 0; p < fabric->ports.count; p++)
		if (port_is_host(fabric, p) && port_passes_traffic(fabric, p))
			bitset_add(others, p);
	vec_each(port, &analysis->inputs->hosts->ports)
		bitset_remove(others, *port);
	add_partitions(analysis, others, tenants);
	add_jobs(analysis, others, tenants);
	vec_sort(&tenants->list, by_name);
	return tenants;
}

static bool crosses(const struct fabric *fabric, const struct tenant *tenant, uint32_t port)
{
	struct route route;

	vec_each(to, &tenant->members) {
		if (node_forwards(port_node(fabric, port), port_get(fabric, to->port, PI_LID)) !=
		    fabric_port(fabric, port)->number)
			continue;
		vec_each(from, &tenant->sources) {
			if (from->port == to->port || !(from->is_full || to->is_full))
				continue;
			route_follow(fabric, from->port, to->port, &route);
			for (unsigned i = 0; i < route.hop_count; i++)
				if (route.hops[i] == port)
					return true;
		}
	}
	return false;
}

void tenants_name_sharers(const struct analysis *analysis, const struct tenants *tenants, struct cause *cause)
{
	if (!port_is_isl(analysis->fabric, cause->port))
		return;
	cause->shared_with.items = arena_array(analysis->arena, const char *, tenants->list.count);
	vec_each(tenant, &tenants->list)
		if (crosses(analysis->fabric, tenant, cause->port))
			cause->shared_with.items[cause->shared_with.count++] = tenant->name;
}
