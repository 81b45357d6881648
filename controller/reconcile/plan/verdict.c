/* Whether a plan may be applied. */
#include <inttypes.h>

#include "controller/reconcile/plan/plan.h"
#include "policies/gate/rest.h"
#include "policies/managers.h"
#include "policies/obstacles.h"
#include "schema/base/text.h"

bool refuse_for(const struct findings *reasons, GError **error)
{
	return !reasons->list.count ||
	       error_set_at(error, reasons->list.items[0].at, "%s", reasons->list.items[0].message);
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

void plan_list_refusals(const struct plan *plan, bool allow_disruption, struct findings *reasons)
{
	findings_append(reasons, &plan->target->gate->refusals);
	if (!allow_disruption)
		plan_list_objections(plan, reasons);
}

bool plan_passes_gate(const struct plan *plan, bool allow_disruption, GError **error)
{
	g_auto(findings_t) reasons = { 0 };

	plan_list_refusals(plan, allow_disruption, &reasons);
	return refuse_for(&reasons, error);
}

/* A link cannot be activated from one end. */
static bool is_left_down(const struct plan *plan, uint32_t port)
{
	enum port_fault fault = fabric_port(plan->fabric, port)->fault;

	return (fault == FAULT_SILENT || fault == FAULT_NONSENSE) && plan->target->identity->use[port] < USE_ISOLATED &&
	       port_get(plan->fabric, port, PI_STATE) < PORT_ACTIVE;
}

static bool brings_every_link_up(const struct plan *plan, GError **error)
{
	const struct scope scope = plan_scope(plan);
	const struct rest *rest = plan->target->gate->rest;
	uint32_t example = NONE;
	size_t down = 0;

	fabric_each_port_in(port, plan->fabric, rest ? rest->others : NULL) if (is_left_down(plan, port) && !down++)
		example = port;
	if (!down)
		return true;
	g_autoptr(arena_t) arena = arena_new();

	return error_set(error,
			 "%s link%s down, with whatever lies beyond, because the device on %s gives no usable answer; "
			 "restart it, raise subnet.manager.smp.timeout if it is slow, or disable the port",
			 text_count(down).text, down == 1 ? " stays" : "s stay", port_name(arena, &scope, example));
}

bool plan_is_whole(const struct plan *plan, GError **error)
{
	size_t waiting = plan->target->gate->waiting;

	if (waiting)
		return error_set(error, "%s port%s the spec's P_Keys yet; the findings say why",
				 text_count(waiting).text, waiting == 1 ? " does not have" : "s do not have");
	return brings_every_link_up(plan, error);
}

/* Release with g_free(). */
static char *place_of_manager(const struct plan *plan, const struct manager *manager)
{
	uint32_t port = fabric_find_port(plan->fabric, manager->port_guid);

	return g_strdup_printf("%s (port GUID 0x%016" PRIx64 ")",
			       port == NONE ? "an unknown node"
					    : plan->target->identity->name[fabric_port(plan->fabric, port)->node],
			       manager->port_guid);
}

void plan_list_silent_masters(const struct plan *plan, struct findings *reasons)
{
	vec_each(manager, &plan->fabric->managers) {
		if (manager->answered || !managers_seems_to_be_master(plan->fabric, manager->port_guid))
			continue;
		g_autofree char *place = place_of_manager(plan, manager);

		findings_add(reasons, (struct finding){ FINDING_MANAGER, SEVERITY_ERROR, .subject = place },
			     "the subnet's manager, on %s, does not answer but still runs, so it may only be busy; "
			     "try again in a minute, stop it, or give --ignore-silent-manager",
			     place);
	}
}

static void list_errors(const struct plan *plan, enum finding_kind kind, const char *remedy, struct findings *reasons)
{
	vec_each(finding, &plan->findings.list)
		if (finding->kind == kind && finding->severity == SEVERITY_ERROR)
			findings_add(reasons, *finding, "%s: %s; %s", finding->subject, finding->message, remedy);
}

void plan_list_hindrances(const struct plan *plan, struct findings *reasons)
{
	vec_each(manager, &plan->fabric->managers) {
		/* One that is discovering is about to be master. */
		if (!manager->answered || (manager->state != SM_MASTER && manager->state != SM_DISCOVERING))
			continue;
		g_autofree char *place = place_of_manager(plan, manager);

		findings_add(
			reasons, (struct finding){ FINDING_MANAGER, SEVERITY_ERROR, .subject = place },
			"another subnet manager is %s, on %s, and would fight this apply; stop it first, or if it is "
			"fabctl's daemon, work on its host with its --state-dir. `plan` and `audit` are safe beside it",
			sm_state_name(manager->state), place);
	}
	list_errors(plan, FINDING_DUPLICATE_GUID,
		    "nothing is applied until one of the two is unplugged or has a GUID of its own", reasons);
	list_errors(plan, FINDING_TAKEOVER, OBSTACLES_OVERRIDE, reasons);
}
