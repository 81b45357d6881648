#include "policies/target.h"

#include "policies/delegation/effective.h"
#include "policies/delegation/kept.h"
#include "policies/delegation/present.h"
#include "policies/fit.h"
#include "policies/gate/roster_update.h"
#include "policies/gate/unseen.h"
#include "policies/lids.h"
#include "policies/managers.h"
#include "policies/multicast/multicast.h"
#include "policies/partitions.h"
#include "policies/ports.h"
#include "policies/quarantine.h"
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

static struct routing *route(const struct target *target, const struct target_inputs *inputs,
			     const struct observed_routes *observed, struct findings *findings, GError **error)
{
	const struct scope scope = { target->spec, inputs->fabric, target->identity };
	struct lane_budget budget = qos_lane_budget(&scope);
	const struct target *previous = inputs->previous;
	const struct routing_request request = { .scope = &scope,
						 .lids = target->lids,
						 .installed = observed->tables,
						 .wiring = observed->wiring,
						 .memory = inputs->memory,
						 .given_sls = inputs->given_sls,
						 .rings = target->rings,
						 .moves = inputs->moves,
						 .max_sls = budget.sls,
						 .max_vls = budget.vls,
						 .previous = previous ? previous->routing : NULL };

	return routing_compute(&request, findings, error);
}

struct routing *target_rebalanced(const struct target *target, const struct target_inputs *inputs,
				  const struct observed_routes *observed, GError **error)
{
	g_auto(findings_t) ignored = { 0 };
	struct target_inputs afresh = *inputs;

	afresh.moves = MOVES_ALL;
	return route(target, &afresh, observed, &ignored, error);
}

bool target_verify(const struct target *target, const struct scope *scope, const struct tables *tables,
		   struct route_quality *quality, struct findings *findings, GError **error)
{
	g_auto(findings_t) faults = { 0 };

	quality->known = true;
	quality->sound = verify_tables(scope, tables, TABLES_INTENDED, &quality->verdict, &faults);
	if (quality->sound) {
		findings_append(findings, &faults);
		return true;
	}
	g_autoptr(GString) reasons = g_string_new(NULL);

	vec_each(fault, &faults.list)
		g_string_append_printf(reasons, "\n  %s: %s", fault->subject, fault->message);
	return error_set(error,
			 "the verifier rejects the routes of the %s engine, so nothing will be written; choose another "
			 "routing.engine, or mend the cabling:%s",
			 engine_name(target->routing->engine), reasons->str);
}

static bool add_names_and_lids(struct target *target, const struct target_inputs *inputs, struct findings *findings,
			       GError **error)
{
	const struct fabric *fabric = inputs->fabric;

	target->roster = inputs->gate.names.count
				 ? roster_accept_names(inputs->memory->roster, fabric, &inputs->gate.names)
				 : roster_ref(inputs->memory->roster);
	const struct memory memory = memory_for(target, inputs);

	target->identity = identity_resolve(target->arena, inputs->spec, fabric, &memory, inputs->today, findings);
	const struct scope scope = { inputs->spec, fabric, target->identity };

	target->stuck = stuck_restrict(target->arena, &scope, inputs->stuck, inputs->stuck_count);
	target->lids = lids_assign(&scope, inputs->memory, error);
	if (target->lids)
		target->hidden = hidden_find(target->arena, fabric, target->lids, inputs->memory);
	return target->lids;
}

static bool add_rings(struct target *target, const struct target_inputs *inputs, GError **error)
{
	if (inputs->spec->routing.traffic == TRAFFIC_UNIFORM)
		return true;
	g_autoptr(spec_t) spec =
		spec_with_delegated(inputs->spec, inputs->delegated ? inputs->delegated : inputs->memory->delegated);

	target->rings = rings_find(target->arena, &(struct scope){ spec, inputs->fabric, target->identity },
				   inputs->memory->jobs, error);
	return target->rings;
}

/* Makes the routes and the trees, and has them verified. */
static bool add_routes(struct target *target, const struct target_inputs *inputs,
		       const struct observed_routes *observed, struct findings *findings, GError **error)
{
	const struct scope scope = { inputs->spec, inputs->fabric, target->identity };

	target->routing = route(target, inputs, observed, findings, error);
	if (!target->routing)
		return false;
	if (inputs->multicast)
		target->multicast = multicast_compute(&scope, target->routing->routes, inputs->multicast, findings);
	const struct tables intended = { target->lids, target->routing->routes, target->multicast, inputs->multicast,
					 observed->wiring };

	target->proof = proof_make(&scope, &intended, inputs->previous ? inputs->previous->proof : NULL);
	return (target->proof || target_verify(target, &scope, &intended, &target->quality, findings, error)) &&
	       ((!target->stuck && !target->hidden.count) ||
		fit_tables(target, inputs, observed->tables, findings, error));
}

/* Only an engine knows which lanes the routes use, and the QoS tables depend on those. */
static bool keep_routes(struct target *target, const struct target_inputs *inputs,
			const struct observed_routes *observed, struct findings *findings, GError **error)
{
	if (qos_lane_budget(&(struct scope){ inputs->spec, inputs->fabric, target->identity }).vls > 1) {
		target->routing = route(target, inputs, observed, findings, error);
		return target->routing;
	}
	target->routing = g_new0(struct routing, 1);
	target->routing->routes = routes_share(observed->tables);
	return true;
}

/* Gives the delegated partitions to the target's spec, and those from before this change to the outgoing one. */
static void add_delegated(struct target *target, const struct target_inputs *inputs, const struct memory *memory,
			  struct gate_request *request, struct findings *objections)
{
	const struct scope scope = { inputs->spec, inputs->fabric, target->identity };
	const struct gate_inputs step = { &scope, memory, request, .today = inputs->today };
	g_autoptr(delegated_t) present =
		inputs->delegated ? delegated_ref(inputs->delegated) : delegated_find_present(&step, objections);

	target->delegated = delegated_keep(&step, present, objections);
	arena_adopt(target->arena, target->spec, (GDestroyNotify)spec_unref);
	target->spec = spec_with_delegated(inputs->spec, target->delegated);
	if (request->outgoing)
		request->outgoing = arena_adopt(target->arena, spec_with_delegated(request->outgoing, present),
						(GDestroyNotify)spec_unref);
}

static const uint16_t *const *declare_keys(struct target *target, const struct gate_inputs *step,
					   struct findings *findings, GError **error)
{
	const struct gate_base *base = step->base;

	if (step->request->mode == GATE_AUDIT)
		return partitions_audit(target->arena, step->scope, step->manager, findings, error);
	target->declared = partitions_declare(target->arena, step->scope, step->manager, base ? base->declared : NULL,
					      base ? base->focus : NULL, findings, error);
	return target->declared ? target->declared->tables : NULL;
}

/* `base` may be NULL. */
static bool add_keys(struct target *target, const struct target_inputs *inputs, const struct gate_base *base,
		     struct findings *findings, GError **error)
{
	struct memory memory = memory_for(target, inputs);
	struct gate_request request = inputs->gate;
	g_auto(findings_t) objections = { 0 };
	/* The master polices its clients' keys, and they change while an audit reads. */
	bool watches_clients = request.mode == GATE_AUDIT && inputs->beside_manager;

	if (watches_clients)
		request.members = MEMBERS_OF_FABRIC;
	if (roster_missed_holders(inputs->fabric, memory.roster, request.mode, base ? base->focus : NULL)) {
		memory.roster =
			arena_adopt(target->arena, roster_forget_keys(memory.roster), (GDestroyNotify)roster_unref);
		/* No port is at rest then. */
		if (base)
			bitset_fill(base->focus, inputs->fabric->ports.count);
		base = NULL;
	}
	add_delegated(target, inputs, &memory, &request, &objections);
	const struct scope scope = { target->spec, inputs->fabric, target->identity };
	struct gate_inputs step = { &scope, &memory, &request, NULL, manager_port(inputs), inputs->today, base };

	step.declared = declare_keys(target, &step, findings, error);
	struct gate *gate = step.declared ? gate_decide(target->arena, &step, findings, error) : NULL;

	if (!gate)
		return false;
	findings_append(&gate->objections, &objections);
	if (watches_clients)
		delegated_excuse_switch_ports(target->arena, &scope, gate->pkeys);
	target->gate = gate;
	delegated_report(&scope, step.declared, findings);
	quarantine_report(&memory, findings);
	target->pkeys = target->gate->pkeys;
	return true;
}

static bool add_settings(struct target *target, const struct target_inputs *inputs, GError **error)
{
	const struct scope scope = { target->spec, inputs->fabric, target->identity };

	target->qos = qos_compile(target->arena, &scope, target->routing->routes, &target->lasting, error);
	return target->qos && ports_prepare(target, inputs, &target->lasting, error);
}

static struct target *compute(const struct target_inputs *inputs, enum target_parts parts, const struct gate_base *base,
			      struct observed_routes *observed, struct findings *findings, GError **error)
{
	g_autoptr(target_t) target = g_atomic_rc_box_new0(struct target);
	const struct fabric *fabric = inputs->fabric;

	target->arena = arena_new();
	target->spec = spec_ref(inputs->spec);
	if (!add_names_and_lids(target, inputs, &target->lasting, error) || !add_rings(target, inputs, error))
		return NULL;
	observed->tables =
		routes_installed_like(fabric, lids_table_top(fabric, target->lids, inputs->memory, target->hidden.top),
				      inputs->previous ? inputs->previous->routing->routes : NULL);
	observed->wiring = wiring_read(fabric, observed->tables);
	if (!(parts == TARGET_PORTS ? keep_routes : add_routes)(target, inputs, observed, &target->lasting, error) ||
	    (parts != TARGET_ROUTES &&
	     (!add_keys(target, inputs, base, findings, error) || !add_settings(target, inputs, error))))
		return NULL;
	findings_append(findings, &target->lasting);
	return g_steal_pointer(&target);
}

struct target *target_compute(const struct target_inputs *inputs, enum target_parts parts,
			      struct observed_routes *observed, struct findings *findings, GError **error)
{
	return compute(inputs, parts, NULL, observed, findings, error);
}

struct target *target_follow(const struct target_inputs *inputs, const struct shortcut *shortcut,
			     struct observed_routes *observed, struct findings *findings, GError **error)
{
	struct target *earlier = shortcut->base;
	const struct gate_base base = { earlier->gate, earlier->spec, earlier->declared, shortcut->focus };

	if (!shortcut->keeps_routes)
		return compute(inputs, TARGET_WHOLE, &base, observed, findings, error);
	g_autoptr(target_t) target = g_atomic_rc_box_dup(sizeof *earlier, earlier);

	target->origin = target_ref(earlier->origin ? earlier->origin : earlier);
	target->arena = arena_new();
	target->spec = spec_ref(inputs->spec);
	target->roster = roster_ref(inputs->memory->roster);
	target->delegated = NULL;
	findings_append(findings, &target->lasting);
	return add_keys(target, inputs, &base, findings, error) ? g_steal_pointer(&target) : NULL;
}

void observed_routes_clear(struct observed_routes *observed)
{
	g_clear_pointer(&observed->tables, routes_free);
	g_clear_pointer(&observed->wiring, wiring_free);
}

struct target *target_ref(struct target *target)
{
	return g_atomic_rc_box_acquire(target);
}

static void target_clear(void *data)
{
	struct target *target = data;

	if (!target->origin) {
		proof_free(target->proof);
		multicast_routes_free(target->multicast);
		routing_free(target->routing);
		lid_map_free(target->lids);
		findings_clear(&target->lasting);
	}
	roster_unref(target->roster);
	delegated_unref(target->delegated);
	arena_free(target->arena);
	spec_unref(target->spec);
	target_unref(target->origin);
}

void target_unref(struct target *target)
{
	if (target)
		g_atomic_rc_box_release_full(target, target_clear);
}
