#include "policies/guardrails/cohorts.h"

#include "policies/tenants.h"
#include "schema/base/bitset.h"

struct cohorts cohorts_find(struct arena *arena, const struct scope *scope, const uint16_t *const *before,
			    const uint16_t *const *after)
{
	const struct fabric *fabric = scope->fabric;
	size_t ports = fabric->ports.count;
	struct key_sets sets = key_sets_new(arena);
	uint32_t no_keys = key_sets_add(&sets, NULL, 0);
	struct idmap by_sets = { 0 };
	struct cohorts c = { .arena = arena,
			     .scope = scope,
			     .of_port = arena_array(arena, uint32_t, ports),
			     .before = arena_array(arena, struct key_set, ports),
			     .after = arena_array(arena, struct key_set, ports),
			     .size = arena_array(arena, uint64_t, ports) };

	for (uint32_t p = 0; p < ports; p++) {
		c.of_port[p] = NONE;
		/* The switch port of a silent host stands for it. */
		if (!port_is_host(fabric, p) && !(port_hides_device(fabric, p) && after && after[p]))
			continue;
		bool cold = !(before && before[p]) && port_get(fabric, p, PI_STATE) != PORT_ACTIVE;
		uint32_t was = cold ? no_keys : key_sets_add_port(&sets, fabric, before, p);
		uint32_t will =
			scope->identity->use[p] >= USE_ISOLATED ? no_keys : key_sets_add_port(&sets, fabric, after, p);
		uint64_t id = (uint64_t)(was + 1) << 32 | will;

		c.of_port[p] = idmap_get(&by_sets, id);
		if (c.of_port[p] == NONE) {
			c.before[c.count] = key_sets_get(&sets, was);
			c.after[c.count] = key_sets_get(&sets, will);
			c.of_port[p] = (uint32_t)c.count++;
			idmap_put(&by_sets, id, c.of_port[p]);
		}
		c.size[c.of_port[p]]++;
	}
	idmap_clear(&by_sets);
	return c;
}

uint64_t *cohorts_none(const struct cohorts *cohorts)
{
	return arena_array(cohorts->arena, uint64_t, bitset_words(cohorts->count));
}

const char *cohorts_summary(struct arena *arena, const struct cohorts *cohorts, const uint64_t *set)
{
	size_t size = cohorts->scope->fabric->ports.count;
	g_autofree uint64_t *ports = g_new0(uint64_t, bitset_words(size));

	for (uint32_t p = 0; p < size; p++)
		if (cohorts->of_port[p] != NONE && bitset_has(set, cohorts->of_port[p]))
			bitset_add(ports, p);
	return ports_summary(arena, cohorts->scope, ports);
}
