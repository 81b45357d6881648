/* Makes reports from plans and from a file's diagnostics. */
#include "controller/report/drift.h"
#include "controller/report/report.h"
#include "controller/report/rings.h"
#include "controller/report/risks.h"

struct census census_take(const struct fabric *fabric)
{
	struct census census = { 0 };

	for (uint32_t node = 0; node < fabric->nodes.count; node++) {
		enum node_type type = fabric_node(fabric, node)->type;

		census.hosts += type == NODE_ADAPTER && !node_is_aggregation(fabric, node);
		census.switches += type == NODE_SWITCH;
		census.routers += type == NODE_ROUTER;
	}
	for (uint32_t port = 0; port < fabric->ports.count; port++)
		census.links += fabric_port(fabric, port)->peer != NONE && fabric_port(fabric, port)->peer > port;
	return census;
}

static struct route_figures figures_of(struct report *report, const struct plan *plan,
				       const struct route_quality *quality)
{
	const struct verdict *verdict = &quality->verdict;
	struct scope scope = plan_scope(plan);

	if (!quality->known)
		return (struct route_figures){ 0 };
	return (struct route_figures){
		.known = true,
		.sound = quality->sound,
		.unreachable_pairs = verdict->unreachable_host_pairs,
		.busiest_load = verdict->busiest_link_load,
		.busiest_link =
			verdict->busiest_link == NONE ? NULL : port_name(report->arena, &scope, verdict->busiest_link),
		.bandwidth = quality->bandwidth,
		.mean_hops = verdict->mean_hops,
		.max_hops = verdict->max_hops,
	};
}

static struct report *report_begin(enum report_kind kind, const struct plan *plan)
{
	const struct spec *spec = plan->target->spec;
	struct report *report =
		report_new(kind, spec->sources.count ? spec->sources.items[0].path : "fabric.yaml", spec->digest);

	report->census = census_take(plan->fabric);
	report->routes[ROUTES_BEFORE] = figures_of(report, plan, &plan->before);
	return report;
}

/* Two files may name a port or a partition differently, so changes are matched by number where they have one. */
static guint change_hash(gconstpointer key)
{
	const struct change *change = key;

	return (change->port * 31 + change->kind) * 65599 + change->pkey;
}

static gboolean changes_match(gconstpointer left, gconstpointer right)
{
	const struct change *a = left;
	const struct change *b = right;

	return a->port == b->port && a->kind == b->kind && a->action == b->action && a->pkey == b->pkey &&
	       ((a->pkey && a->action == CHANGE_REMOVE) || g_str_equal(a->text, b->text));
}

static void add_changes(struct report *report, const struct plan *plan, const struct plan *base)
{
	g_autoptr(GHashTable) wanted_before = g_hash_table_new(change_hash, changes_match);

	if (base)
		vec_each(change, &base->changes)
			g_hash_table_add(wanted_before, change);
	vec_each(change, &plan->changes) {
		bool is_drift = g_hash_table_contains(wanted_before, change);

		report_add_change(report, change, !base ? ORIGIN_UNKNOWN : is_drift ? ORIGIN_DRIFT : ORIGIN_FILE);
	}
}

static void add_impact(struct report *report, const struct impact *impact)
{
	report->impact = (struct impact){ .pairs_gained = impact->pairs_gained,
					  .pairs_lost = impact->pairs_lost,
					  .groups.count = impact->groups.count,
					  .groups_omitted = impact->groups_omitted };
	report->impact.groups.items = arena_array(report->arena, struct impact_group, impact->groups.count);
	for (size_t i = 0; i < impact->groups.count; i++) {
		struct impact_group *group = &report->impact.groups.items[i];

		*group = impact->groups.items[i];
		group->a.names = report_keep(report, group->a.names);
		group->b.names = report_keep(report, group->b.names);
	}
}

static void add_delegations(struct report *report, const struct target *target)
{
	report->delegations.items =
		arena_array(report->arena, struct reported_delegation, target->spec->delegations.count);
	vec_each(delegation, &target->spec->delegations)
		report->delegations.items[report->delegations.count++] =
			(struct reported_delegation){ report_keep(report, delegation->name),
						      delegated_count(target->delegated, delegation->name) };
}

struct report *report_of_plan(const struct plan *plan, const struct plan *base)
{
	struct report *report = report_begin(REPORT_PLAN, plan);

	report->sets = plan->sets.count;
	report->disrupted_ports = plan->disrupted_ports;
	report->engine = engine_name(plan->target->routing->engine);
	report->engine_reason = report_keep(report, plan->target->routing->reason);
	report->routes[ROUTES_AFTER] = figures_of(report, plan, &plan->after);
	report->routes[ROUTES_REBALANCED] = figures_of(report, plan, &plan->rebalanced);
	rings_add_to_report(report, plan);
	add_changes(report, plan, base);
	add_delegations(report, plan->target);
	if (plan->impact) {
		add_impact(report, plan->impact);
		risks_add_tenant_joins(report, plan);
	}
	findings_append(&report->findings, &plan->findings);

	findings_append(&report->findings, &plan->installed);
	findings_sort(&report->findings);
	return report;
}

struct report *report_of_audit(const struct plan *plan, bool in_full)
{
	struct report *report = report_begin(REPORT_AUDIT, plan);

	(in_full ? plan_drift_in_full : plan_drift)(plan, &report->findings);
	vec_each(change, &plan->changes)
		if (change->drift && change->severity == SEVERITY_ERROR && change->kind != FINDING_ROUTING)
			report_add_change(report, change, ORIGIN_DRIFT);
	report->sets = plan->sets.count;
	return report;
}

struct report *report_of_cabling(const struct plan *plan, const char *source)
{
	struct report *report = report_begin(REPORT_AUDIT, plan);

	report->cabling_only = true;
	findings_append(&report->findings, &plan->findings);
	findings_add(&report->findings,
		     (struct finding){ .kind = FINDING_STATE, .severity = SEVERITY_WARNING, .subject = source },
		     "gives only the cabling, so port states, LIDs, partitions, QoS and routes are unknown; audit the "
		     "fabric or a snapshot for those");
	return report;
}

struct report *report_of_diags(const char *file, const struct diags *diags)
{
	struct report *report = report_new(REPORT_VALIDATE, file, "");

	vec_each(diag, &diags->list) {
		struct finding finding = { .severity = diag->severity,
					   .subject = diag->file ? diag->file : file,
					   .at = { diag->file, diag->line, diag->column } };

		findings_add(&report->findings, finding, "%s", diag->message);
	}
	return report;
}
