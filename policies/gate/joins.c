#include "policies/gate/joins.h"

#include "policies/gate/unseen.h"
#include "policies/tenants.h"

/* By port: for a host that is not in service, what the outgoing spec would give it. NULL for any other. */
static const uint16_t *const *tables_of_idle_hosts(struct arena *arena, const struct gate_inputs *inputs,
						   const struct fabric *whole)
{
	const uint16_t **tables = arena_array(arena, const uint16_t *, whole->ports.count);
	struct projection outgoing = { 0 };

	for (uint32_t p = 0; p < whole->ports.count; p++) {
		if (!port_is_host(whole, p) || port_get(whole, p, PI_STATE) == PORT_ACTIVE)
			continue;
		if (!outgoing.tables)
			outgoing = project_keys(arena, inputs, inputs->request->outgoing, whole);
		if (!outgoing.tables)
			return NULL;
		tables[p] = outgoing.tables[p];
	}
	return tables;
}

struct tenant_joins joins_foresee(struct arena *arena, const struct gate_inputs *inputs)
{
	const struct scope *scope = inputs->scope;

	if (!spec_has_tenants(scope->spec) && !fabric_has_tenants(scope->fabric))
		return (struct tenant_joins){ 0 };
	g_autoptr(arena_t) scratch = arena_new();

	if (inputs->request->outgoing) {
		const struct fabric *whole = fabric_with_unseen(scratch, inputs, true, true);
		const struct projection after = project_keys(scratch, inputs, scope->spec, whole);
		const uint16_t *const *before = tables_of_idle_hosts(scratch, inputs, whole);

		if (before && after.tables)
			return tenant_joins_find(arena, &after.scope, before, after.tables);
	}
	return tenant_joins_find(arena, scope, NULL, inputs->declared);
}
