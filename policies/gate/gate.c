#include "policies/gate/gate.h"

#include "policies/gate/contradiction.h"
#include "policies/gate/joins.h"
#include "policies/gate/objections.h"
#include "policies/gate/rest.h"
#include "policies/gate/roster_update.h"
#include "policies/tenants.h"

static void gate_clear(void *data)
{
	struct gate *gate = data;

	roster_unref(gate->roster);
	findings_clear(&gate->objections);
	findings_clear(&gate->refusals);
}

/* If the hidden hosts cannot hold the spec, they count as having no right to any key. */
static struct projection project_with_hidden(struct arena *arena, const struct gate_inputs *inputs, bool hides_switch)
{
	const struct fabric *whole = fabric_with_unseen(arena, inputs, hides_switch, false);
	struct projection projection = project(arena, inputs, inputs->scope->spec, whole, inputs->memory->roster);

	return projection.tables ? projection : (struct projection){ *inputs->scope, inputs->declared };
}

static bool claims_need_proof(const struct facts *facts)
{
	const struct scope *scope = facts->inputs->scope;
	bool needed = tenancy_has_tenants(facts->tenancy) || facts->evidence->roster->inherits_dispute;

	for (uint32_t n = 0; n < scope->fabric->nodes.count; n++)
		needed |= scope->identity->host_name[n].dispute == DISPUTE_SHARED ||
			  scope->identity->host_name[n].may_be_outdated;
	return needed;
}

static const uint16_t *const *project_without_claims(struct arena *arena, const struct gate_inputs *inputs)
{
	const struct scope *scope = inputs->scope;
	g_autoptr(roster_t) nameless = roster_without_claims(inputs->memory->roster, scope);

	if (!nameless)
		return NULL;
	const uint16_t *const *tables = project(arena, inputs, scope->spec, scope->fabric, nameless).tables;

	return tables ? tables : arena_array(arena, const uint16_t *, scope->fabric->ports.count);
}

static bool disputes_names(const struct scope *scope, const struct roster *next)
{
	for (uint32_t n = 0; n < scope->fabric->nodes.count; n++)
		if (scope->identity->host_name[n].dispute && scope->identity->host_name[n].dispute != DISPUTE_SHARED)
			return true;
	vec_each(entry, &next->entries)
		if (entry->name_status == NAME_CLAIMED && entry->may_be_up)
			return true;
	return false;
}

/* Hosts that are kept apart may be tenants' whose keys are all out of sight. */
static bool may_join_tenants(const struct spec *spec, struct tenancy tenancy)
{
	return spec_has_tenants(spec) || tenancy_has_tenants(tenancy) ||
	       (spec_is_open(spec) && tenancy.has_limited_host);
}

struct gate *gate_decide(struct arena *arena, const struct gate_inputs *inputs, struct findings *findings,
			 GError **error)
{
	const struct scope *scope = inputs->scope;
	const struct gate_request *request = inputs->request;
	struct gate *gate = arena_adopt(arena, arena_array(arena, struct gate, 1), gate_clear);
	g_autoptr(arena_t) scratch = arena_new();
	g_auto(breaches_t) breaches = { 0 };
	g_auto(findings_t) broken = { 0 };
	const struct evidence evidence = rest_gather_evidence(scratch, inputs);
	bool hides_switch = fabric_hides_switch(scope, evidence.roster, evidence.focus);
	const struct projection with_hidden = project_with_hidden(scratch, inputs, hides_switch);
	struct facts facts = { inputs, &evidence, &with_hidden, &breaches, .hides_switch = hides_switch };

	if (!guardrails_check(&with_hidden.scope, with_hidden.tables, &breaches, &broken, error))
		return NULL;
	findings_append(findings, &broken);
	gate->max_disrupted_ports = NONE;
	gate->spec_is_refused = request->spec_is_refused;
	gate->is_other_fabric = spec_is_for_other_fabric(scope);
	if (gate->is_other_fabric)
		findings_add(
			&gate->refusals,
			(struct finding){ FINDING_GUARDRAIL, SEVERITY_ERROR, "topology",
					  .at = scope->spec->topology.at },
			"this file is for another fabric: none of the switches that it declares is here; check the "
			"file, and -C, -P and --state-dir");
	gate->pkeys = arena_copy(arena, inputs->declared, scope->fabric->ports.count * sizeof *gate->pkeys);
	grants_revoke_from_silent(arena, &facts, gate->pkeys);
	if (request->mode == GATE_AUDIT)
		return gate;
	facts.tenancy = evidence_tenancy(&evidence);
	if (request->is_change)
		objections_raise(gate, inputs, &evidence, facts.tenancy, &with_hidden, &broken);
	if (request->is_reviewed)
		gate->tenant_joins = joins_foresee(arena, inputs);
	facts.is_frozen = request->mode == GATE_DOUBT && may_join_tenants(scope->spec, facts.tenancy);
	if (claims_need_proof(&facts))
		facts.nameless = project_without_claims(scratch, inputs);
	grants_withhold(arena, &facts, gate, findings);
	gate->contradicted = request->mode == GATE_DOUBT && spec_is_contradicted(&facts);
	size_t seen = 0;

	gate->roster = roster_record(&facts, gate->pkeys, &seen);
	gate->disputes_names = disputes_names(scope, gate->roster);
	if (request->mode == GATE_ENFORCE)
		gate->rest = rest_find(arena, &facts, gate, seen);
	return gate;
}

struct accepted_names gate_names_to_accept(const struct scope *scope, bool even_shared)
{
	const struct fabric *fabric = scope->fabric;
	g_autoptr(GHashTable) bearers = g_hash_table_new(g_str_hash, g_str_equal);
	struct accepted_names names = { 0 };

	/* A host that has gone back to its factory's description, as in a reboot, has not given its name up. */
	for (uint32_t n = 0; n < fabric->nodes.count; n++) {
		const struct host_name *known = &scope->identity->host_name[n];
		const char *name = known->dispute ? fabric_node(fabric, n)->description : known->text;

		g_hash_table_insert(bearers, (char *)name,
				    GUINT_TO_POINTER(GPOINTER_TO_UINT(g_hash_table_lookup(bearers, name)) + 1));
	}
	for (uint32_t n = 0; n < fabric->nodes.count; n++) {
		const struct host_name *known = &scope->identity->host_name[n];
		struct accepted_name name = { .node_guid = fabric_node(fabric, n)->guid,
					      .was_disputed = known->dispute };

		g_strlcpy(name.name, known->dispute ? fabric_node(fabric, n)->description : known->text,
			  sizeof name.name);
		if ((known->dispute || host_name_needs_proof(known)) &&
		    (even_shared || GPOINTER_TO_UINT(g_hash_table_lookup(bearers, name.name)) == 1))
			vec_push(&names, name);
	}
	return names;
}
