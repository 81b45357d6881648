/* Gives a copy of the model as much of a plan's result as routing looks at. */
#include "controller/reconcile/execute/apply.h"
#include "controller/reconcile/what_if/what_if.h"
#include "policies/managers.h"
#include "schema/fabric/devices.h"

static void install_lids_and_links(struct fabric *fabric, const struct target *target)
{
	for (uint32_t p = 0; p < fabric->ports.count; p++) {
		struct port *port = fabric_port(fabric, p);

		if (port_is_endport(fabric, p)) {
			field_set(port->info, PI_LID, target->lids->base[p]);
			field_set(port->info, PI_LMC, target->lids->lmc[p]);
		}
		if (port->peer == NONE)
			continue;
		if (target->identity->use[p] < USE_ISOLATED) {
			field_set(port->info, PI_STATE, PORT_ACTIVE);
			continue;
		}
		device_set_link(fabric, p, false);
		device_set_link(fabric, port->peer, false);
		fabric_unlink(fabric, p);
	}
}

static void install_routes(struct fabric *fabric, const struct routes *routes)
{
	for (uint32_t row = 0; row < routes->switch_count; row++) {
		struct node *node = fabric_node(fabric, routes->switches[row]);

		node_drop_lft(node);
		node_reserve_lft(node, routes->stride);
		memcpy(node->lft, routes_table(routes, row), routes->stride);
		field_set(node->switch_info, SI_LINEAR_TOP, routes->stride - 1);
	}
}

struct baseline *baseline_new(const struct plan *plan, const struct plan_inputs *inputs)
{
	struct baseline *baseline = g_new(struct baseline, 1);

	*baseline = (struct baseline){ .plan = plan,
				       .fabric = fabric_copy(plan->fabric),
				       .memory = memory_copy(inputs->target.memory),
				       .reroute = { .target = inputs->target, .kind = PLAN_REROUTE },
				       .manager = managers_master_port(plan->fabric) };
	install_lids_and_links(baseline->fabric, plan->target);
	install_routes(baseline->fabric, plan->target->routing->routes);
	apply_remember(plan, baseline->memory);
	baseline->reroute.target.memory = baseline->memory;
	baseline->reroute.target.previous = plan->target;
	baseline->reroute.target.moves = MOVES_WORTHWHILE;
	baseline->reroute.target.gate = (struct gate_request){ 0 };
	return baseline;
}

void baseline_free(struct baseline *baseline)
{
	if (!baseline)
		return;
	fabric_unref(baseline->fabric);
	memory_free(baseline->memory);
	g_free(baseline);
}

bool baseline_is_host(const struct baseline *baseline, uint32_t port)
{
	const struct port *at = fabric_port(baseline->fabric, port);

	return !at->on_switch && at->peer != NONE && baseline->plan->target->lids->base[port] &&
	       !node_is_aggregation(baseline->fabric, at->node);
}
