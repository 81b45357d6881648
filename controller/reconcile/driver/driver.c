#include "controller/reconcile/driver/driver.h"

#include "controller/reconcile/driver/writes.h"
#include "controller/reconcile/plan/fields.h"
#include "policies/tenants.h"

struct plan *driver_plan(const struct request *request, GError **error)
{
	const struct target_inputs *inputs = &request->inputs.target;

	if (request->inputs.kind == PLAN_MULTICAST)
		return plan_multicast(inputs->fabric, (struct target *)inputs->previous, inputs->multicast,
				      inputs->memory, error);
	return plan_build(&request->inputs, error);
}

bool driver_admit(const struct request *request, const struct plan *plan, GError **error)
{
	if (request->inputs.kind == PLAN_AUDIT)
		return error_set(error, "an audit is never applied");
	if (request->is_judged && !plan_passes_gate(plan, request->allow_disruption, error))
		return false;
	g_autofree char *digest = request->approved ? plan_digest(plan) : NULL;

	return !digest || g_str_equal(digest, request->approved) ||
	       error_set(error, "the plan is stale: the fabric has changed since, and would now need other Sets. "
				"Nothing was changed; plan again");
}

/* Returns whether the memory must be stored before the Sets. */
static bool remember(const struct plan *plan, struct memory *memory)
{
	size_t lids = memory->lids.count;
	size_t disabled = memory->disabled.count;
	bool must_store = plan->target->roster != memory->roster;

	/* Who holds which key matters after a crash only where keys keep hosts apart. */
	bool has_tenants = spec_has_tenants(plan->target->spec);

	apply_remember(plan, memory);
	vec_each(set, &plan->sets)
		must_store |= (set->stage == STAGE_GRANT && has_tenants) || set->fields & MANAGED_M_KEY;
	return must_store || memory->lids.count > lids || memory->disabled.count > disabled;
}

bool driver_execute(const struct request *request, const struct plan *plan, const struct subnet *subnet,
		    struct apply_result *outcome, GError **error)
{
	*outcome = (struct apply_result){ 0 };
	if (!driver_admit(request, plan, error))
		return false;
	/* Trees decide nothing, and their target is an earlier plan's. */
	bool must_store = request->inputs.kind != PLAN_MULTICAST && remember(plan, subnet->memory);

	return (!subnet->prepare || subnet->prepare(subnet->context, plan, must_store, error)) &&
	       apply_plan(plan, subnet->fabric, subnet->memory, subnet->smp, &subnet->options, outcome, error);
}
