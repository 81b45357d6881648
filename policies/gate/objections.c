#include "policies/gate/objections.h"

#include "policies/guardrails/guardrails.h"
#include "policies/guardrails/reach.h"
#include "policies/tenants.h"
#include "schema/base/bitset.h"

/* From one set of P_Key tables to another. See keys_before() and keys_after(). */
struct step {
	const struct scope *scope;
	const struct evidence *evidence;         /* where it starts from what the fabric holds; else NULL */
	const uint16_t *const *from, *const *to; /* by port */
	const uint64_t *differing;               /* a bitset outside which it changes nothing; or NULL */
};

struct review {
	struct arena *arena; /* scratch */
	struct gate *gate;
	const struct gate_inputs *inputs;
	const struct spec *incoming, *outgoing;
	/* From what the fabric holds; and, if that is another, from what the outgoing spec gives every known host. */
	struct step steps[2];
	unsigned step_count;
	struct projection from, to; /* of that second step; without tables if there is none */
};

static bool has_trusted_host(const struct scope *scope, uint32_t node)
{
	fabric_each_port(p, fabric_node(scope->fabric, node)) {
		uint32_t host = port_faces_endport(scope->fabric, p)
					? fabric_port(scope->fabric, fabric_port(scope->fabric, p)->peer)->node
					: NONE;

		if (host != NONE && scope->identity->declared[host] != NONE && !scope->identity->distrusted[host] &&
		    scope->identity->basis[host] != BASIS_POSITION)
			return true;
	}
	return false;
}

bool spec_is_for_other_fabric(const struct scope *scope)
{
	bool declares_switch = false;

	for (uint32_t d = 0; d < scope->spec->topology.nodes.count; d++) {
		uint32_t found = scope->identity->found[d];

		if (scope->spec->topology.nodes.items[d].type != NODE_SWITCH)
			continue;
		/* One with another GUID than the file's has been replaced, if its hosts are the file's. */
		if (found != NONE && (!scope->identity->distrusted[found] || has_trusted_host(scope, found)))
			return false;
		declares_switch = true;
	}
	return declares_switch;
}

static struct finding objection(const char *subject, struct position at)
{
	return (struct finding){ .kind = FINDING_GUARDRAIL, .severity = SEVERITY_ERROR, .subject = subject, .at = at };
}

/* Like keys_before(), it is empty for all but the hosts. The switch port of a silent host stands for it. */
static struct pkey_table keys_after(const struct step *step, uint32_t port)
{
	const struct fabric *fabric = step->scope->fabric;
	bool stands_in = step->evidence && port_hides_device(fabric, port) && !port_is_quarantined(step->scope, port);

	return port_is_host(fabric, port) || stands_in ? port_pkeys_in(fabric, step->to, port)
						       : (struct pkey_table){ 0 };
}

static struct pkey_table keys_before(const struct step *step, uint32_t port)
{
	const struct fabric *fabric = step->scope->fabric;

	if (!step->evidence)
		return port_is_host(fabric, port) ? port_pkeys_in(fabric, step->from, port) : (struct pkey_table){ 0 };
	if (port_is_quarantined(step->scope, port))
		return keys_after(step, port);
	if (port_is_host(fabric, port) && step->to[port])
		return evidence_last(step->evidence, port);
	return port_hides_device(fabric, port) && step->to[port] ? port_pkeys(fabric, port) : (struct pkey_table){ 0 };
}

static void add_step_between_specs(struct review *review)
{
	const struct gate_inputs *inputs = review->inputs;
	const struct fabric *whole = fabric_with_unseen(review->arena, inputs, true, true);
	struct projection from = project_keys(review->arena, inputs, review->outgoing, whole);
	struct projection to = project_keys(review->arena, inputs, review->incoming, whole);

	if (!from.tables || !to.tables)
		return;
	uint64_t *differing = arena_array(review->arena, uint64_t, bitset_words(whole->ports.count));

	for (uint32_t p = 0; p < whole->ports.count; p++)
		if (from.tables[p] != to.tables[p])
			bitset_add(differing, p);
	review->steps[review->step_count++] =
		(struct step){ &review->from.scope, NULL, from.tables, to.tables, differing };
	review->from = from;
	review->to = to;
}

static bool is_tenants(const struct step *step, uint32_t port)
{
	return table_has_tenant_key(keys_before(step, port)) || table_has_tenant_key(keys_after(step, port));
}

/* Ports that hold the same keys as each other, both before and after. */
struct cohort {
	uint32_t port;
	uint32_t before, after; /* numbers of key sets */
	bool is_raised;         /* to a full member of the default partition */
};

typedef VEC(struct cohort) cohort_list;

static bool is_raised(const struct review *review, const struct step *step, uint32_t port)
{
	/* Where nothing is known of a port, the outgoing spec says what it had. */
	return table_find(keys_after(step, port), PKEY_DEFAULT) & PKEY_FULL &&
	       (keys_before(step, port).count || !review->outgoing) &&
	       !(table_find(keys_before(step, port), PKEY_DEFAULT) & PKEY_FULL);
}

static bool raises_any(const struct review *review, const struct step *step)
{
	fabric_each_port_in(p, step->scope->fabric, step->differing) if (is_raised(review, step, p)) return true;
	return false;
}

static cohort_list list_tenants_cohorts(const struct review *review, const struct step *step, struct key_sets *sets)
{
	cohort_list cohorts = { 0 };
	struct idmap listed = { 0 };

	for (uint32_t p = 0; p < step->scope->fabric->ports.count; p++) {
		if (p == review->inputs->manager || !is_tenants(step, p))
			continue;
		const struct pkey_table before = keys_before(step, p), after = keys_after(step, p);
		struct cohort cohort = { p, key_sets_add(sets, before.keys, before.count),
					 key_sets_add(sets, after.keys, after.count), is_raised(review, step, p) };
		uint64_t id = (uint64_t)(cohort.before + 1) << 32 | cohort.after;

		if (idmap_get(&listed, id) != NONE)
			continue;
		idmap_put(&listed, id, p);
		vec_push(&cohorts, cohort);
	}
	idmap_clear(&listed);
	return cohorts;
}

/* The default partition has the highest key, so it is the bridge only where there is no other. */
static bool come_to_talk(const struct key_sets *sets, const struct cohort *a, const struct cohort *b)
{
	return a != b && !key_set_bridge(key_sets_get(sets, a->before), key_sets_get(sets, b->before)) &&
	       key_set_bridge(key_sets_get(sets, a->after), key_sets_get(sets, b->after)) == PKEY_DEFAULT;
}

/* Returns whether it has objected. A host that is in no tenant may serve them all. */
static bool check_default_partition(const struct review *review, const struct step *step)
{
	struct key_sets sets = key_sets_new(review->arena);
	const struct cohort *one = NULL;
	const struct cohort *other = NULL;
	cohort_list cohorts = raises_any(review, step) ? list_tenants_cohorts(review, step, &sets) : (cohort_list){ 0 };

	vec_each(raised, &cohorts)
		for (size_t i = 0; raised->is_raised && !one && i < cohorts.count; i++)
			if (come_to_talk(&sets, raised, &cohorts.items[i])) {
				one = raised;
				other = &cohorts.items[i];
			}
	if (one)
		findings_add(
			&review->gate->objections, objection("tenants", review->incoming->partitions.items[0].at),
			"this would let hosts of different tenants talk through the default partition, such as %s, "
			"which becomes a full member, and %s" GATE_IF_MEANT,
			port_name(review->arena, step->scope, one->port),
			port_name(review->arena, step->scope, other->port));
	vec_free(&cohorts);
	return one;
}

/* With no memory of the fabric, a switch that does not answer counts as enforcing. */
static bool may_be_enforced(const struct review *review)
{
	const struct gate_inputs *inputs = review->inputs;
	const struct fabric *fabric = inputs->scope->fabric;

	if (review->outgoing && review->outgoing->subnet.enforce_partitions)
		return true;
	for (uint32_t p = 0; p < fabric->ports.count; p++)
		if (port_faces_endport(fabric, p) && port_get(fabric, p, PI_STATE) > PORT_INIT &&
		    (port_get(fabric, p, PI_ENFORCE_INBOUND) || port_get(fabric, p, PI_ENFORCE_OUTBOUND)))
			return true;
	return !inputs->memory->revision && fabric_hides_switch(inputs->scope, inputs->memory->roster, NULL);
}

/* With no memory of the fabric, hosts that some manager has kept apart may be tenants' that wait for their keys. */
static bool may_hide_tenants(const struct review *review, const struct evidence *evidence)
{
	for (uint32_t p = 0; !review->inputs->memory->revision && p < evidence->fabric->ports.count; p++)
		if (port_is_host(evidence->fabric, p) && port_get(evidence->fabric, p, PI_STATE) > PORT_INIT &&
		    table_find(evidence_usable(evidence, p), PKEY_DEFAULT) == PKEY_DEFAULT)
			return true;
	return false;
}

static bool has_several_tenants(const struct review *review)
{
	uint16_t first = 0;

	for (const struct step *step = review->steps; step < review->steps + review->step_count; step++)
		for (uint32_t p = 0; p < step->scope->fabric->ports.count; p++) {
			const struct pkey_table before = keys_before(step, p);

			for (unsigned i = 0; i < before.count; i++) {
				uint16_t key = before.keys[i] & PKEY_BASE;

				if (!key || key == PKEY_DEFAULT || key == first)
					continue;
				if (first)
					return true;
				first = key;
			}
		}
	return false;
}

/* What no file may do to a fabric with tenants unasked, whatever its guardrails. */
static void check_tenants(const struct review *review, const struct evidence *evidence, struct tenancy tenancy)
{
	const struct spec *incoming = review->incoming;
	const struct spec_partition *standard = &incoming->partitions.items[0];
	const bool has_tenants[2] = { tenancy_has_tenants(tenancy),
				      review->outgoing && spec_has_tenants(review->outgoing) };
	struct findings *objections = &review->gate->objections;

	if (!has_tenants[0] && !has_tenants[1]) {
		if (spec_is_open(incoming) && may_hide_tenants(review, evidence))
			findings_add(objections, objection("tenants", standard->at),
				     "the fabric's hosts are kept apart, and this would let every host talk to every "
				     "other" GATE_IF_MEANT);
		return;
	}
	if (standard->implied && !spec_has_partitions(incoming)) {
		findings_add(
			objections, objection("tenants", standard->at),
			"the fabric has tenants, and this spec has no partitions, so every host could talk to every "
			"other; check that the file is whole, and is the right one" GATE_IF_MEANT);
	} else if (spec_is_open(incoming)) {
		findings_add(objections, objection("tenants", standard->at),
			     "the fabric has tenants, and this would make every host a full member of the default "
			     "partition, so that all could talk" GATE_IF_MEANT);
	} else {
		for (unsigned s = 0; s < review->step_count; s++)
			if (has_tenants[s] && check_default_partition(review, &review->steps[s]))
				break;
		/* Nothing would be left for the next change, or another manager, to be judged by. */
		if (!spec_has_partitions(incoming) && has_several_tenants(review))
			findings_add(
				objections, objection("tenants", standard->at),
				"this would remove every tenant at once; check that the file is whole" GATE_IF_MEANT);
	}
	if (!incoming->subnet.enforce_partitions && may_be_enforced(review))
		findings_add(objections, objection("enforce_partitions", incoming->subnet.at),
			     "this would switch enforcement off on a fabric that has tenants, so that only each host's "
			     "own adapter keeps it out of the others' partitions" GATE_IF_MEANT);
}

/* By P_Key: the ports that lose it in this step, or fall from full to limited. */
static void find_losses(struct arena *arena, const struct step *step, const uint64_t *guarded, uint64_t **losers)
{
	size_t ports = step->scope->fabric->ports.count;

	fabric_each_port_in(p, step->scope->fabric, step->differing)
	{
		const struct pkey_table before = keys_before(step, p);

		for (unsigned i = 0; i < before.count; i++) {
			uint16_t key = before.keys[i];

			if (!bitset_has(guarded, key & PKEY_BASE) || !(key & ~table_find(keys_after(step, p), key)))
				continue;
			if (!losers[key & PKEY_BASE])
				losers[key & PKEY_BASE] = arena_array(arena, uint64_t, bitset_words(ports));
			bitset_add(losers[key & PKEY_BASE], p);
		}
	}
}

static void check_protected(const struct review *review)
{
	const struct spec *specs[] = { review->incoming, review->outgoing ? review->outgoing : review->incoming };
	uint64_t *guarded = arena_array(review->arena, uint64_t, bitset_words(PKEY_BASE + 1));

	for (unsigned i = 0; i < G_N_ELEMENTS(specs); i++)
		vec_each(guard, &specs[i]->guardrails.protected_partitions)
			bitset_add(guarded, specs[i]->partitions.items[guard->partition].pkey);
	/* The step between the specs knows of more hosts, so it comes first. */
	for (unsigned s = review->step_count; s-- && bitset_count(guarded, PKEY_BASE + 1);) {
		g_autofree uint64_t **losers = g_new0(uint64_t *, PKEY_BASE + 1);

		find_losses(review->arena, &review->steps[s], guarded, losers);
		for (unsigned i = 0; i < G_N_ELEMENTS(specs); i++)
			vec_each(guard, &specs[i]->guardrails.protected_partitions) {
				const struct spec_partition *partition = &specs[i]->partitions.items[guard->partition];

				if (!losers[partition->pkey] || !bitset_has(guarded, partition->pkey))
					continue;
				bitset_remove(guarded, partition->pkey);
				findings_add(
					&review->gate->objections, objection("protected", guard->at),
					"partition %s is protected%s, and this would take it from %s" GATE_IF_MEANT,
					partition->name, i ? " by the spec in force" : "",
					ports_summary(review->arena, review->steps[s].scope, losers[partition->pkey]));
			}
	}
}

static GHashTable *new_text_set(struct arena *arena)
{
	return arena_adopt(arena, g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
			   (GDestroyNotify)g_hash_table_unref);
}

static char *rule_text(const struct spec_reach_rule *rule)
{
	GString *text = g_string_new(NULL);

	vec_each(selector, &rule->from)
		g_string_append_printf(text, "from %s\n", selector->text);
	vec_each(selector, &rule->to)
		g_string_append_printf(text, "to %s\n", selector->text);
	return g_string_free(text, FALSE);
}

/* Copies the rules that are not among `kept`, and gives their number. */
static size_t list_dropped(struct arena *arena, struct spec_reach_rule **rules, size_t count,
			   const struct spec_reach_rule *kept, size_t kept_count)
{
	GHashTable *texts = new_text_set(arena);
	struct spec_reach_rule *dropped = arena_array(arena, struct spec_reach_rule, count);
	size_t dropped_count = 0;

	for (size_t i = 0; i < kept_count; i++)
		g_hash_table_add(texts, rule_text(&kept[i]));
	for (size_t i = 0; i < count; i++) {
		g_autofree char *text = rule_text(&(*rules)[i]);

		if (!g_hash_table_contains(texts, text))
			dropped[dropped_count++] = (*rules)[i];
	}
	*rules = dropped;
	return dropped_count;
}

/* The messages of what the tables break, if there are tables. */
static GHashTable *list_breaches(struct arena *arena, const struct scope *scope, const uint16_t *const *tables)
{
	GHashTable *messages = new_text_set(arena);
	g_auto(findings_t) broken = { 0 };

	if (tables)
		guardrails_check(scope, tables, NULL, &broken, NULL);
	vec_each(finding, &broken.list)
		g_hash_table_add(messages, g_strdup(finding->message));
	return messages;
}

/* A rule that both specs have is judged by the incoming one's groups alone, or no host could change sides. */
static void check_dropped_rules(const struct review *review, const struct projection *outgoing,
				const struct projection *incoming)
{
	const struct spec_guardrails *kept = &review->incoming->guardrails;
	struct spec spec = *review->outgoing;
	struct spec_guardrails *dropped = &spec.guardrails;
	const struct scope scope = { &spec, outgoing->scope.fabric, outgoing->scope.identity };
	g_auto(findings_t) broken = { 0 };

	dropped->never.count = list_dropped(review->arena, &dropped->never.items, dropped->never.count,
					    kept->never.items, kept->never.count);
	dropped->always.count = list_dropped(review->arena, &dropped->always.items, dropped->always.count,
					     kept->always.items, kept->always.count);
	GHashTable *standing = list_breaches(review->arena, &scope, outgoing->tables);

	guardrails_check(&scope, incoming->tables, NULL, &broken, NULL);
	vec_each(finding, &broken.list)
		if (finding->kind == FINDING_GUARDRAIL && !g_hash_table_contains(standing, finding->message))
			findings_add(&review->gate->objections, *finding,
				     "this would break a rule of the spec in force: %s" GATE_IF_MEANT,
				     finding->message);
}

/* A rule that the outgoing spec breaks in just the same way is broken by the cabling, and not by this change. */
static void check_rules(const struct review *review, const struct projection *incoming, const struct findings *broken)
{
	struct projection outgoing = { 0 };

	if (review->outgoing && (broken->list.count || !review->to.tables))
		outgoing = project(review->arena, review->inputs, review->outgoing, incoming->scope.fabric,
				   review->inputs->memory->roster);
	GHashTable *standing = list_breaches(review->arena, &outgoing.scope, outgoing.tables);

	vec_each(finding, &broken->list)
		if (finding->kind == FINDING_GUARDRAIL && !g_hash_table_contains(standing, finding->message))
			findings_add(&review->gate->refusals, *finding,
				     "%s: %s; nothing is applied while a guardrail is broken", finding->subject,
				     finding->message);
	/* A dropped rule will not be there when a host that is off returns, so that host counts now. */
	if (review->to.tables)
		check_dropped_rules(review, &review->from, &review->to);
	else if (review->outgoing && review->outgoing != review->incoming)
		check_dropped_rules(review, &outgoing, incoming);
}

/* Whether a spec binds the change that replaces it. If not, nothing need be worked out from it. */
static bool binds_successor(const struct spec *spec)
{
	const struct spec_guardrails *guardrails = &spec->guardrails;

	vec_each(partition, &spec->partitions)
		if (partition->exclusive)
			return true;
	return spec_has_tenants(spec) || guardrails->never.count || guardrails->always.count ||
	       guardrails->protected_partitions.count;
}

static void choose_cap(const struct review *review)
{
	const struct spec_guardrails *guardrails = &review->incoming->guardrails;
	struct gate *gate = review->gate;

	if (review->outgoing && review->outgoing->guardrails.max_disrupted_ports < guardrails->max_disrupted_ports)
		guardrails = &review->outgoing->guardrails;
	gate->max_disrupted_ports = review->inputs->request->is_undo ? NONE : guardrails->max_disrupted_ports;
	gate->cap_is_outgoing = guardrails != &review->incoming->guardrails;
}

void objections_raise(struct gate *gate, const struct gate_inputs *inputs, const struct evidence *evidence,
		      struct tenancy tenancy, const struct projection *incoming, const struct findings *broken)
{
	g_autoptr(arena_t) arena = arena_new();
	struct review review = { arena, gate, inputs, inputs->scope->spec, inputs->request->outgoing, .step_count = 0 };

	if (review.outgoing && g_str_equal(review.outgoing->digest, review.incoming->digest))
		review.outgoing = review.incoming;
	bool has_rules = review.outgoing &&
			 (binds_successor(review.outgoing) || review.incoming->guardrails.protected_partitions.count);

	if (has_rules || tenancy_has_tenants(tenancy) || review.incoming->guardrails.protected_partitions.count)
		review.steps[review.step_count++] =
			(struct step){ inputs->scope, evidence, NULL, inputs->declared, evidence->focus };
	if (has_rules && review.outgoing != review.incoming)
		add_step_between_specs(&review);
	check_tenants(&review, evidence, tenancy);
	check_protected(&review);
	if (has_rules || broken->list.count)
		check_rules(&review, incoming, broken);
	choose_cap(&review);
}
