#include "controller/fabric/discover/discover.h"
#include "controller/reconcile/plan/builder.h"
#include "controller/reconcile/plan/fit.h"
#include "policies/cabling/cabling.h"
#include "policies/managers.h"
#include "policies/multicast/multicast.h"
#include "policies/takeover.h"
#include "schema/base/bitset.h"

static struct plan *plan_new(const struct fabric *fabric)
{
	struct plan *plan = g_new0(struct plan, 1);

	plan->arena = arena_new();
	plan->fabric = fabric;
	return plan;
}

void plan_free(struct plan *plan)
{
	if (!plan)
		return;
	vec_free(&plan->sets);
	vec_free(&plan->changes);
	findings_clear(&plan->findings);
	findings_clear(&plan->installed);
	target_unref(plan->target);
	arena_free(plan->arena);
	g_free(plan);
}

static struct builder builder_for(struct plan *plan, const struct plan_inputs *inputs)
{
	size_t words = bitset_words(plan->fabric->ports.count);

	return (struct builder){ .plan = plan,
				 .inputs = inputs,
				 .scope = plan_scope(plan),
				 .known_unkept = { .memory = inputs->target.memory },
				 .disrupted = arena_array(plan->arena, uint64_t, words),
				 .isls = arena_array(plan->arena, uint64_t, words) };
}

static struct route_quality judge(const struct scope *scope, const struct tables *tables, enum tables_origin origin,
				  bool with_bandwidth, struct findings *findings)
{
	struct route_quality quality = { .known = true };

	quality.sound = verify_tables(scope, tables, origin, &quality.verdict, findings);
	if (with_bandwidth)
		quality.bandwidth = verify_bandwidth(scope, tables, origin);
	return quality;
}

/* The verifier's full judgement, for tables that have no quick proof or whose figures are wanted. */
static bool judge_intended(struct plan *plan, const struct tables *intended, bool with_bandwidth, GError **error)
{
	const struct scope scope = plan_scope(plan);
	g_auto(findings_t) faults = { 0 };

	plan->after = judge(&scope, intended, TABLES_INTENDED, with_bandwidth, &faults);
	if (plan->after.sound) {
		findings_append(&plan->findings, &faults);
		return true;
	}
	g_autoptr(GString) reasons = g_string_new(NULL);

	vec_each(fault, &faults.list)
		g_string_append_printf(reasons, "\n  %s: %s", fault->subject, fault->message);
	return error_set(error,
			 "the verifier rejects the routes of the %s engine, so nothing will be written; choose another "
			 "routing.engine, or mend the cabling:%s",
			 engine_name(plan->target->routing->engine), reasons->str);
}

static bool carries_traffic(const struct fabric *fabric)
{
	for (uint32_t n = 0; n < fabric->nodes.count; n++)
		if (node_is_live(fabric, n))
			return true;
	return false;
}

/* Path SLs are not stored in the fabric. Tables have our lanes if we remember routing it, or they look like ours. */
static bool has_our_lanes(const struct builder *builder)
{
	const struct memory *memory = builder->inputs->target.memory;
	const struct routing *routing = builder->plan->target->routing;
	bool inherited = routing->routes->lanes.sl_by_lids;

	return (memory && memory->routing) || (!routing->moves_path_sls && (inherited || lanes_are_mapped(builder)));
}

static void assess_installed(const struct builder *builder, const struct lid_map *lids, bool with_bandwidth)
{
	struct plan *plan = builder->plan;
	const struct scope scope = plan_scope(plan);
	const struct routes *intended = plan->target->routing->routes;
	g_autoptr(routes_t) wider = lids->top > intended->top ? routes_installed(plan->fabric, lids->top) : NULL;
	struct routes routes = wider ? *wider : *plan->target->installed;
	const struct routing_request as_installed = { .scope = &scope,
						      .lids = plan->target->lids,
						      .installed = plan->target->installed,
						      .memory = builder->inputs->target.memory };
	bool same_lanes = plan->target->routing->continues && !plan->target->routing->moves_path_sls;
	g_autoptr(routing_t) earlier = wider || same_lanes ? NULL : routing_recall(&as_installed);

	if (earlier)
		routes.lanes = earlier->routes->lanes;
	else if (!wider && has_our_lanes(builder))
		routes.lanes = intended->lanes;
	plan->before = judge(&scope, &(struct tables){ .lids = lids, .routes = &routes }, TABLES_INSTALLED,
			     with_bandwidth, &plan->installed);
}

static void assess_rebalance(struct plan *plan, const struct target_inputs *inputs)
{
	const struct scope scope = plan_scope(plan);
	g_autoptr(routing_t) fresh = target_rebalanced(plan->target, inputs, NULL);
	g_auto(findings_t) ignored = { 0 };

	if (fresh)
		plan->rebalanced =
			judge(&scope, &(struct tables){ .lids = plan->target->lids, .routes = fresh->routes },
			      TABLES_INTENDED, true, &ignored);
}

/* LIDs above the new tables are being given up, so the way there need not protect them. */
static void drop_lids_above(struct lid_map *lids, unsigned top)
{
	for (unsigned lid = top + 1; lid <= lids->top; lid++) {
		uint32_t port = lids->owner[lid];

		if (port == NONE)
			continue;
		for (unsigned owned = lids->base[port]; lids->owner[owned] == port;
		     owned = MIN(owned + 1, LID_UNICAST_MAX))
			lids->owner[owned] = NONE;
		lids->base[port] = lids->lmc[port] = 0;
	}
	while (lids->top && lids->owner[lids->top] == NONE)
		lids->top--;
}

static bool check_fabric(struct plan *plan, const struct plan_inputs *inputs, GError **error)
{
	const struct scope scope = plan_scope(plan);

	cabling_check(&scope, inputs->target.today, &plan->findings);
	if (!inputs->judge_only &&
	    (inputs->target.beside_manager || takeover_is_due(plan->fabric, inputs->target.memory)))
		takeover_check(plan->fabric, &plan->findings);
	if (!inputs->judge_only && inputs->assess)
		plan->impact = impact_compute(plan->arena, &scope, NULL, plan->target->pkeys);
	return inputs->as_daemon || managers_check(&scope, &plan->findings, error);
}

static bool plan_routes(struct builder *builder, struct lid_map *installed_lids, GError **error)
{
	const struct plan_inputs *inputs = builder->inputs;
	struct target *target = builder->plan->target;
	const struct target *previous = inputs->target.previous;
	g_autoptr(multicast_routes_t) trees =
		target->multicast ? multicast_routes_installed(builder->scope.fabric, target->installed) : NULL;
	const struct tables installed = { .lids = installed_lids, .routes = target->installed, .multicast = trees };
	struct tables intended = { target->lids, target->routing->routes, target->multicast, inputs->target.multicast,
				   target->wiring };

	target->proof = proof_make(&builder->scope, &intended, previous ? previous->proof : NULL);
	if ((!target->proof || inputs->assess) && !judge_intended(builder->plan, &intended, inputs->assess, error))
		return false;
	if (target->stuck && !fit_tables(builder->plan, intended.demand, error))
		return false;
	intended.multicast = target->multicast;
	drop_lids_above(installed_lids, target->installed->top);
	struct transition way =
		transition_plan(builder->plan->arena, &builder->scope, &installed, &intended, target->proof);

	if (target->stuck)
		fit_transition(builder->plan, &installed, &intended, &way);
	if (builder->plan->before.known && target->spec->routing.rebalance == REBALANCE_MANUAL &&
	    !inputs->target.rebalance)
		assess_rebalance(builder->plan, &inputs->target);
	diff_routes(builder, &way);
	if (target->multicast)
		diff_multicast(builder, target->multicast);
	return true;
}

/* Whether every LID is in place, no lane has to be mapped, and every cable and switch of the routes is in service. */
static bool tables_stand_alone(const struct builder *builder, const struct lid_map *installed)
{
	const struct plan *plan = builder->plan;
	const struct routing *routing = plan->target->routing;
	const struct lid_map *wanted = plan->target->lids;

	vec_each(set, &plan->sets)
		if (set->stage < STAGE_ROUTES)
			return false;
	for (size_t word = 0; word < bitset_words(plan->fabric->ports.count); word++)
		if (builder->isls[word])
			return false;
	return routing->routes->lanes.vl_count <= 1 && routing->routes->lanes.sl_count <= 1 &&
	       !routing->moves_path_sls && installed->top == wanted->top &&
	       !memcmp(installed->owner, wanted->owner, (wanted->top + 1U) * sizeof *wanted->owner);
}

static void give_head_start(struct builder *builder, const struct lid_map *installed_lids)
{
	const struct head_start *head_start = builder->inputs->head_start;
	struct plan *plan = builder->plan;

	/* A switch that is stuck may have to lose its links before the others' tables are safe. */
	if (!plan->sets.count || plan->target->stuck || !tables_stand_alone(builder, installed_lids))
		return;
	builder_order_sets(builder);
	if (head_start->send(head_start->context, plan))
		plan->sets.count = 0;
}

struct plan *plan_build(const struct plan_inputs *inputs, GError **error)
{
	g_autoptr(plan_t) plan = plan_new(inputs->target.fabric);
	struct target_inputs target_inputs = inputs->target;

	target_inputs.keep_routes = inputs->judge_only;
	if (inputs->judge_only)
		target_inputs.gate = (struct gate_request){ .mode = GATE_AUDIT };
	plan->spec_refused = inputs->spec_refused;
	plan->target = target_route(&target_inputs, &plan->findings, error);
	if (!plan->target)
		return NULL;
	g_autoptr(lid_map_t) installed_lids = lid_map_installed(plan->fabric);
	struct builder builder = builder_for(plan, inputs);

	if (inputs->head_start) {
		if (!plan_routes(&builder, installed_lids, error))
			return NULL;
		give_head_start(&builder, installed_lids);
	}
	if (!target_add_ports(plan->target, &target_inputs, &plan->findings, error) ||
	    !check_fabric(plan, inputs, error))
		return NULL;
	if ((inputs->assess || inputs->judge_only) && carries_traffic(plan->fabric))
		assess_installed(&builder, installed_lids, !inputs->judge_only);
	if (!inputs->judge_only && !inputs->head_start && !plan_routes(&builder, installed_lids, error))
		return NULL;
	if (!inputs->judge_only)
		diff_names(&builder);
	diff_pkeys(&builder);
	diff_ports(&builder);
	diff_qos(&builder);
	builder_finish(&builder);
	return g_steal_pointer(&plan);
}

struct plan *plan_multicast(const struct fabric *fabric, struct target *target, const struct multicast_demand *demand,
			    const struct memory *memory, GError **error)
{
	g_autoptr(plan_t) plan = plan_new(fabric);
	const struct plan_inputs inputs = { .target.memory = memory };

	plan->target = target_ref(target);
	struct builder builder = builder_for(plan, &inputs);
	g_autoptr(multicast_routes_t) multicast =
		multicast_compute(&builder.scope, target->routing->routes, demand, &plan->findings);

	if (target->stuck && !fit_trees(plan, demand, multicast, error))
		return NULL;
	diff_multicast(&builder, multicast);
	const struct tables intended = { target->lids, target->routing->routes, multicast, demand, NULL };
	bool unproven = plan->sets.count && !target->stuck;
	g_autoptr(proof_t) proof = unproven ? proof_make(&builder.scope, &intended, target->proof) : NULL;

	if (unproven && !proof && !judge_intended(plan, &intended, false, error))
		return NULL;
	builder_finish(&builder);
	return g_steal_pointer(&plan);
}

unsigned plan_tables_needed(const struct spec *spec)
{
	return DISCOVER_PKEYS | DISCOVER_LFT | DISCOVER_MANAGERS | (qos_manages_tables(spec) ? DISCOVER_QOS : 0);
}

const char *stage_name(enum stage stage)
{
	static const char *const names[STAGE_COUNT] = {
		[STAGE_REVOKE] = "revoking P_Keys",
		[STAGE_GRANT] = "granting P_Keys",
		[STAGE_ADDRESS] = "assigning LIDs",
		[STAGE_SWITCH] = "configuring switches",
		[STAGE_LINK] = "configuring links",
		[STAGE_BOUNCE] = "restarting links",
		[STAGE_QOS] = "programming QoS",
		[STAGE_PRELOAD] = "loading new switches",
		[STAGE_ARM_ISLS] = "arming switch links",
		[STAGE_ACTIVATE_ISLS] = "activating switch links",
		[STAGE_ROUTES] = "writing routes",
		[STAGE_TOP] = "extending tables",
		[STAGE_MULTICAST] = "writing multicast trees",
		[STAGE_ARM] = "arming ports",
		[STAGE_ACTIVATE] = "activating ports",
		[STAGE_POWER] = "disabling and enabling ports",
		[STAGE_REREGISTER] = "asking hosts to register",
	};

	return names[stage];
}
