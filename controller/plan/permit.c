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

bool plan_check_disruption(const struct plan *plan, bool allow_disruption, GError **error)
{
	const struct spec_guardrails *guardrails = &plan->target->spec->guardrails;

	if (!refuse_finding(plan, FINDING_GUARDRAIL, "nothing is applied while a guardrail is broken", error))
		return false;
	if (allow_disruption)
		return true;
	if (plan->impact && plan->impact->protected_losses.count) {
		const struct impact_loss *loss = &plan->impact->protected_losses.items[0];

		return error_set_at(error, loss->at,
				    "partition %s is protected, and this would take it from %s; if that is meant, "
				    "apply with --allow-disruption",
				    loss->partition->name, loss->members.names);
	}
	if (guardrails->max_disrupted_ports != NONE && plan->disrupted_ports > guardrails->max_disrupted_ports)
		return error_set_at(error, guardrails->at,
				    "this would disrupt %s port%s, and max_disrupted_ports is %u; if that is meant, "
				    "apply with --allow-disruption",
				    text_count(plan->disrupted_ports).text, text_plural(plan->disrupted_ports),
				    guardrails->max_disrupted_ports);
	return true;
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
