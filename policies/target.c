#include "policies/target.h"

#include "policies/gate/roster_update.h"
#include "policies/lids.h"
#include "policies/managers.h"
#include "policies/multicast/multicast.h"
#include "policies/partitions.h"
#include "policies/ports.h"
#include "policies/verify/proof.h"

/* The port that `self` means: ours, unless we are only looking at a fabric that another runs. */
static uint32_t manager_port(const struct target_inputs *inputs)
{
	return inputs->beside_manager ? managers_master_port(inputs->fabric) : inputs->fabric->local_port;
}

/* Borrows all that it holds. */
static struct memory memory_for(const struct target *target, const struct target_inputs *inputs)
{
	struct memory memory = *inputs->memory;

	memory.roster = target->roster;
	return memory;
}

static struct routing *route(const struct target *target, const struct target_inputs *inputs, bool rebalance,
			     struct findings *findings, GError **error)
{
	const struct scope scope = { target->spec, inputs->fabric, target->identity };
	struct lane_budget budget = qos_lane_budget(&scope);
	const struct target *previous = inputs->previous;
	g_autoptr(routes_t) unfitted =
		previous && previous->ideal
			? stuck_unfit_routes(target->installed, previous->routing->routes, previous->ideal)
			: NULL;
	const struct routing_request request = { .scope = &scope,
						 .lids = target->lids,
						 .installed = unfitted ? unfitted : target->installed,
						 .wiring = target->wiring,
						 .memory = inputs->memory,
						 .given_sls = inputs->given_sls,
						 .rebalance = rebalance,
						 .max_sls = budget.sls,
						 .max_vls = budget.vls,
						 .previous = previous ? previous->routing : NULL };

	if (inputs->keep_routes && budget.vls == 1) {
		struct routing *as_installed = g_new0(struct routing, 1);

		as_installed->routes = routes_share(target->installed);
		return as_installed;
	}
	return routing_compute(&request, findings, error);
}

struct routing *target_rebalanced(const struct target *target, const struct target_inputs *inputs, GError **error)
{
	g_auto(findings_t) ignored = { 0 };

	return route(target, inputs, true, &ignored, error);
}

struct target *target_route(const struct target_inputs *inputs, struct findings *findings, GError **error)
{
	g_autoptr(target_t) target = g_atomic_rc_box_new0(struct target);
	const struct fabric *fabric = inputs->fabric;

	target->arena = arena_new();
	target->spec = spec_ref(inputs->spec);
	target->roster = inputs->gate.names.count
				 ? roster_accept_names(inputs->memory->roster, fabric, &inputs->gate.names)
				 : roster_ref(inputs->memory->roster);
	const struct memory memory = memory_for(target, inputs);

	target->identity = identity_resolve(target->arena, inputs->spec, fabric, &memory, inputs->today, findings);
	const struct scope scope = { inputs->spec, fabric, target->identity };

	target->stuck = stuck_restrict(target->arena, &scope, inputs->stuck, inputs->stuck_count);
	target->lids = lids_assign(&scope, inputs->memory, error);
	if (!target->lids)
		return NULL;

	target->installed = routes_installed_like(fabric, lids_table_top(fabric, target->lids, inputs->memory),
						  inputs->previous ? inputs->previous->routing->routes : NULL);
	target->wiring = wiring_read(fabric, target->installed);
	target->routing = route(target, inputs, inputs->rebalance, findings, error);
	if (!target->routing)
		return NULL;

	if (inputs->multicast)
		target->multicast = multicast_compute(&scope, target->routing->routes, inputs->multicast, findings);
	return g_steal_pointer(&target);
}

bool target_add_ports(struct target *target, const struct target_inputs *inputs, struct findings *findings,
		      GError **error)
{
	const struct scope scope = { inputs->spec, inputs->fabric, target->identity };

	const struct memory memory = memory_for(target, inputs);
	const struct gate_inputs step = { &scope,
					  &memory,
					  &inputs->gate,
					  partitions_compute(target->arena, &scope, manager_port(inputs), findings,
							     error),
					  manager_port(inputs),
					  inputs->today };

	target->gate = step.declared ? gate_decide(target->arena, &step, findings, error) : NULL;
	if (!target->gate)
		return false;
	target->pkeys = target->gate->pkeys;
	target->qos = qos_compile(target->arena, &scope, target->routing->routes, findings, error);
	return target->qos && ports_prepare(target, inputs, findings, error);
}

struct target *target_compute(const struct target_inputs *inputs, struct findings *findings, GError **error)
{
	g_autoptr(target_t) target = target_route(inputs, findings, error);

	return target && target_add_ports(target, inputs, findings, error) ? g_steal_pointer(&target) : NULL;
}

void target_drop_installed(struct target *target)
{
	g_clear_pointer(&target->installed, routes_free);
	g_clear_pointer(&target->wiring, wiring_free);
}

struct target *target_ref(struct target *target)
{
	return g_atomic_rc_box_acquire(target);
}

static void target_clear(void *data)
{
	struct target *target = data;

	proof_free(target->proof);
	multicast_routes_free(target->multicast);
	routing_free(target->routing);
	target_drop_installed(target);
	routes_free(target->ideal);
	lid_map_free(target->lids);
	roster_unref(target->roster);
	arena_free(target->arena);
	spec_unref(target->spec);
}

void target_unref(struct target *target)
{
	if (target)
		g_atomic_rc_box_release_full(target, target_clear);
}
