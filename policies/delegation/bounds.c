#include "policies/delegation/bounds.h"

#include "policies/qos_lanes.h"
#include "policies/tenants.h"
#include "schema/base/bitset.h"

struct marking {
	const struct fabric *fabric;
	uint64_t *ports;
};

static void mark_host(void *context, uint32_t port, const struct selector *selector G_GNUC_UNUSED)
{
	struct marking *marking = context;

	if (port_is_host(marking->fabric, port))
		bitset_add(marking->ports, port);
}

uint64_t *delegation_ports(struct arena *arena, const struct scope *scope, struct select_cache *cache,
			   const struct spec_delegation *delegation, struct findings *findings, GError **error)
{
	struct marking marking = { scope->fabric,
				   arena_array(arena, uint64_t, bitset_words(scope->fabric->ports.count)) };

	return select_cached(cache, &delegation->ports, mark_host, &marking, findings, error) ? marking.ports : NULL;
}

const struct spec_delegation *delegation_of(const struct spec *spec, const struct delegated_partition *partition)
{
	const struct spec_delegation *delegation = spec_find_delegation(spec, partition->delegation);

	return delegation && delegation_has_pkey(delegation, partition->pkey) ? delegation : NULL;
}

uint16_t delegation_sls(const struct spec *spec, const struct spec_delegation *delegation)
{
	if (delegation->sls)
		return delegation->sls;
	return spec->qos.managed || qos_grants_lanes(spec) ? 1 : UINT16_MAX;
}

struct delegated_qos delegation_limit_qos(const struct spec *spec, const struct spec_delegation *delegation,
					  struct delegated_qos qos)
{
	unsigned sls = delegation_sls(spec, delegation);

	return (struct delegated_qos){ MIN(qos.mtu, delegation->max_mtu), MIN(qos.rate_mbps, delegation->max_rate_mbps),
				       sls >> qos.sl & 1 ? qos.sl : (uint8_t)__builtin_ctz(sls) };
}
