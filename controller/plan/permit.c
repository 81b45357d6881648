/* Whether a plan may be applied. */
#include <inttypes.h>

#include "controller/plan/plan.h"
#include "schema/base/text.h"

static bool refuse_finding(const struct plan *plan, enum finding_kind kind, const char *remedy, GError **error)
{
	vec_each(finding, &plan->findings.list)
		if (finding->kind == kind && finding->severity == SEVERITY_ERROR)
			return error_set_at(error, finding->at, "%s: %s; %s", finding->subject, finding->message,
					    remedy);
	return true;
}

#define IF_MEANT "; if that is meant, apply with --allow-disruption"

void plan_list_objections(const struct plan *plan, struct findings *objections)
{
	const struct spec_guardrails *guardrails = &plan->target->spec->guardrails;
	struct finding objection = { .kind = FINDING_GUARDRAIL, .severity = SEVERITY_ERROR, .subject = "protected" };

	for (size_t i = 0; plan->impact && i < plan->impact->protected_losses.count; i++) {
		const struct impact_loss *loss = &plan->impact->protected_losses.items[i];

		objection.at = loss->at;
		findings_add(objections, objection,
			     "partition %s is protected, and this would take it from %s" IF_MEANT,
			     loss->partition->name, loss->members.names);
	}
	objection.subject = "max_disrupted_ports";
	objection.at = guardrails->at;
	if (guardrails->max_disrupted_ports != NONE && plan->disrupted_ports > guardrails->max_disrupted_ports)
		findings_add(objections, objection,
			     "this would disrupt %s port%s, and max_disrupted_ports is %u" IF_MEANT,
			     text_count(plan->disrupted_ports).text, text_plural(plan->disrupted_ports),
			     guardrails->max_disrupted_ports);
}

bool plan_check_disruption(const struct plan *plan, bool allow_disruption, GError **error)
{
	g_auto(findings_t) objections = { 0 };

	if (!refuse_finding(plan, FINDING_GUARDRAIL, "nothing is applied while a guardrail is broken", error))
		return false;
	if (!allow_disruption)
		plan_list_objections(plan, &objections);
	return !objections.list.count ||
	       error_set_at(error, objections.list.items[0].at, "%s", objections.list.items[0].message);
}

bool plan_may_apply(const struct plan *plan, bool allow_disruption, GError **error)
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
			      "nothing is applied until one of the two is unplugged or has a GUID of its own", error) &&
	       plan_check_disruption(plan, allow_disruption, error);
}
