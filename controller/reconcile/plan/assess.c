#include "controller/reconcile/plan/assess.h"

#include "policies/obstacles.h"
#include "schema/fabric/planes.h"

static struct route_quality judge(const struct scope *scope, const struct tables *tables, enum tables_origin origin,
				  bool with_bandwidth, struct findings *findings)
{
	struct route_quality quality = { .known = true };

	quality.sound = verify_tables(scope, tables, origin, &quality.verdict, findings);
	if (with_bandwidth)
		quality.bandwidth = verify_bandwidth(scope, tables, origin);
	return quality;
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

void assess_installed(const struct builder *builder, const struct lid_map *lids)
{
	struct plan *plan = builder->plan;
	const struct routes *intended = plan->target->routing->routes;

	if (!carries_traffic(plan->fabric))
		return;
	bool is_whole_story = !obstacles_hide_routes(&builder->scope, &plan->installed);

	if (fabric_runs_planes(plan->fabric))
		return;
	g_autoptr(routes_t) wider = lids->top > intended->top ? routes_installed(plan->fabric, lids->top) : NULL;
	struct routes routes = wider ? *wider : *plan->observed.tables;
	const struct routing_request as_installed = { .scope = &builder->scope,
						      .lids = plan->target->lids,
						      .installed = plan->observed.tables,
						      .memory = builder->inputs->target.memory };
	bool same_lanes = plan->target->routing->continues && !plan->target->routing->moves_path_sls;
	g_autoptr(routing_t) earlier = wider || same_lanes ? NULL : routing_recall(&as_installed);

	if (earlier)
		routes.lanes = earlier->routes->lanes;
	else if (!wider && has_our_lanes(builder))
		routes.lanes = intended->lanes;
	plan->before = judge(&builder->scope, &(struct tables){ .lids = lids, .routes = &routes }, TABLES_INSTALLED,
			     builder->inputs->kind == PLAN_REVIEW, &plan->installed);
	if (plan->target->rings && builder->inputs->kind == PLAN_REVIEW && is_whole_story)
		plan->rings.before = ring_shares_measure(plan->arena, &builder->scope,
							 &(struct tables){ .lids = lids, .routes = &routes },
							 TABLES_INSTALLED, plan->target->rings);
	/* A fault of the static tables is one all the same. */
	plan->before.known = is_whole_story || !plan->before.sound;
}

static void assess_rebalance(const struct builder *builder)
{
	struct plan *plan = builder->plan;
	g_autoptr(routing_t) fresh = target_rebalanced(plan->target, &builder->inputs->target, &plan->observed, NULL);
	g_auto(findings_t) ignored = { 0 };

	if (fresh)
		plan->rebalanced =
			judge(&builder->scope, &(struct tables){ .lids = plan->target->lids, .routes = fresh->routes },
			      TABLES_INTENDED, true, &ignored);
}

/* Tenants and jobs that came one by one may have less than a fresh start would give them. */
static void assess_rings(const struct builder *builder, const struct tables *intended)
{
	struct plan *plan = builder->plan;
	const struct rings *rings = plan->target->rings;
	bool some_are_slow = false;

	plan->rings.after = ring_shares_measure(plan->arena, &builder->scope, intended, TABLES_INTENDED, rings);
	for (size_t i = 0; i < rings->list.count; i++)
		some_are_slow |= plan->rings.after[i].bandwidth < 1;
	g_autoptr(routing_t) fresh =
		some_are_slow && plan->before.known && builder->inputs->target.moves != MOVES_ALL
			? target_rebalanced(plan->target, &builder->inputs->target, &plan->observed, NULL)
			: NULL;

	if (fresh)
		plan->rings.rebalanced =
			ring_shares_measure(plan->arena, &builder->scope,
					    &(struct tables){ .lids = plan->target->lids, .routes = fresh->routes },
					    TABLES_INTENDED, rings);
}

bool assess_intended(const struct builder *builder, GError **error)
{
	struct plan *plan = builder->plan;
	const struct target *target = plan->target;
	const struct tables intended = plan_intended_tables(builder);

	if (!plan->after.known &&
	    !target_verify(target, &builder->scope, &intended, &plan->after, &plan->findings, error))
		return false;
	plan->after.bandwidth = verify_bandwidth(&builder->scope, &intended, TABLES_INTENDED);
	if (target->rings)
		assess_rings(builder, &intended);
	plan->impact = impact_compute(plan->arena, &builder->scope, NULL, target->pkeys);
	if (plan->before.known && target->spec->routing.rebalance == REBALANCE_MANUAL &&
	    builder->inputs->target.moves != MOVES_ALL)
		assess_rebalance(builder);
	return true;
}
