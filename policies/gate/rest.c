#include "policies/gate/rest.h"

#include "policies/tenants.h"

static struct tenancy tenancy_at_rest(const struct fabric *fabric, const struct gate_base *base)
{
	const uint16_t *const *tables = base->gate->pkeys;
	const uint16_t *latest = NULL;
	struct tenancy tenancy = { 0 };

	bitset_each(p, base->gate->rest->hosts, fabric->ports.count) {
		if (tables[p] == latest || bitset_has(base->focus, p))
			continue;
		latest = tables[p];
		tenancy_note(&tenancy, port_pkeys_in(fabric, tables, p));
		if (tenancy_has_tenants(tenancy))
			break;
	}
	return tenancy;
}

struct evidence rest_gather_evidence(struct arena *arena, const struct gate_inputs *inputs)
{
	const struct fabric *fabric = inputs->scope->fabric;
	const struct gate_base *base = inputs->base;

	if (!base)
		return evidence_gather(arena, fabric, inputs->memory->roster);
	return (struct evidence){ arena,
				  fabric,
				  inputs->memory->roster,
				  base->gate->rest->cut_off,
				  base->focus,
				  base->gate->rest->seen,
				  tenancy_at_rest(fabric, base) };
}

static bool holds_declared(const struct facts *facts, const struct gate *gate, uint32_t index)
{
	const struct port *port = fabric_port(facts->evidence->fabric, index);
	const uint16_t *table = gate->pkeys[index];

	return table == facts->inputs->declared[index] &&
	       (!table || !memcmp(table, port->pkeys, port->pkey_count * sizeof *table));
}

static bool is_at_rest(const struct facts *facts, const struct gate *gate, uint32_t index)
{
	const struct scope *scope = facts->inputs->scope;
	const struct port *port = fabric_port(scope->fabric, index);

	if (port->fault || port_is_quarantined(scope, index) || !holds_declared(facts, gate, index))
		return false;
	return port->on_switch || !port_is_endport(scope->fabric, index) ||
	       (gate->pkeys[index] && evidence_in_service(facts->evidence, index) &&
		!host_name_needs_proof(&scope->identity->host_name[port->node]) &&
		evidence_usable(facts->evidence, index).keys == port->pkeys);
}

const struct rest *rest_find(struct arena *arena, const struct facts *facts, const struct gate *gate, size_t seen)
{
	const struct evidence *evidence = facts->evidence;
	const struct fabric *fabric = evidence->fabric;
	size_t words = bitset_words(fabric->ports.count);
	struct rest *rest = arena_array(arena, struct rest, 1);

	rest->others = arena_array(arena, uint64_t, words);
	rest->hosts = arena_array(arena, uint64_t, words);
	rest->seen = seen;
	if (evidence->cut_off)
		rest->cut_off = arena_copy(arena, evidence->cut_off, fabric->nodes.count * sizeof *evidence->cut_off);
	for (size_t word = 0; evidence->focus && word < words; word++)
		rest->hosts[word] = facts->inputs->base->gate->rest->hosts[word] & ~evidence->focus[word];
	fabric_each_port_in(p, fabric, evidence->focus)
	{
		if (!is_at_rest(facts, gate, p))
			ports_add_link(rest->others, fabric, p);
		else if (port_is_host(fabric, p))
			bitset_add(rest->hosts, p);
	}
	return rest;
}
