/* Whether a plan may be applied. */
#include <inttypes.h>

#include "controller/reconcile/plan/plan.h"
#include "schema/base/text.h"

static bool refuse_finding(const struct plan *plan, enum finding_kind kind, const char *remedy, GError **error)
{
	vec_each(finding, &plan->findings.list)
		if (finding->kind == kind && finding->severity == SEVERITY_ERROR)
			return error_set_at(error, finding->at, "%s: %s; %s", finding->subject, finding->message,
					    remedy);
	return true;
}

void plan_list_objections(const struct plan *plan, struct findings *objections)
{
	const struct gate *gate = plan->target->gate;
	struct finding objection = { FINDING_GUARDRAIL, SEVERITY_ERROR, .subject = "max_disrupted_ports" };

	findings_append(objections, &gate->objections);
	if (!gate->cap_is_outgoing)
		objection.at = plan->target->spec->guardrails.at;
	if (gate->max_disrupted_ports != NONE && plan->disrupted_ports > gate->max_disrupted_ports)
		findings_add(objections, objection,
			     "this would disrupt %s port%s, and max_disrupted_ports is %u%s" GATE_IF_MEANT,
			     text_count(plan->disrupted_ports).text, text_plural(plan->disrupted_ports),
			     gate->max_disrupted_ports, gate->cap_is_outgoing ? " in the spec in force" : "");
}

bool plan_passes_gate(const struct plan *plan, bool allow_disruption, GError **error)
{
	g_auto(findings_t) reasons = { 0 };

	findings_append(&reasons, &plan->target->gate->refusals);
	if (!allow_disruption)
		plan_list_objections(plan, &reasons);
	return !reasons.list.count ||
	       error_set_at(error, reasons.list.items[0].at, "%s", reasons.list.items[0].message);
}

bool plan_is_whole(const struct plan *plan, GError **error)
{
	size_t waiting = plan->target->gate->waiting;

	return !waiting || error_set(error, "%s port%s the spec's P_Keys yet; the findings say why",
				     text_count(waiting).text, waiting == 1 ? " does not have" : "s do not have");
}

bool plan_may_run_alone(const struct plan *plan, GError **error)
{
	vec_each(manager, &plan->fabric->managers) {
		uint32_t port = fabric_find_port(plan->fabric, manager->port_guid);

		/* One that is discovering is about to be master. */
		if (manager->answered && (manager->state == SM_MASTER || manager->state == SM_DISCOVERING))
			return error_set(
				error,
				"another subnet manager is %s, on %s (port GUID 0x%016" PRIx64 "), and would fight "
				"this apply; stop it first. `plan` and `audit` are safe beside it",
				sm_state_name(manager->state),
				port == NONE ? "an unknown node"
					     : plan->target->identity->name[fabric_port(plan->fabric, port)->node],
				manager->port_guid);
	}
	return refuse_finding(plan, FINDING_DUPLICATE_GUID,
			      "nothing is applied until one of the two is unplugged or has a GUID of its own", error);
}
