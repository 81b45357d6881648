#include "policies/fit.h"

#include "policies/misfit.h"
#include "policies/multicast/multicast.h"
#include "policies/verify/proof.h"

static bool is_safe(const struct verdict *verdict)
{
	return !verdict->forwarding_loop && !verdict->credit_loop;
}

static bool try_transit(struct target *target, const struct target_inputs *inputs, const struct routes *installed,
			unsigned transit, struct findings *findings)
{
	const struct scope scope = { target->spec, inputs->fabric, target->identity };
	const struct multicast_demand *demand = inputs->multicast;
	struct routes *routes = target->routing->routes;
	g_auto(findings_t) faults = { 0 };

	stuck_fit_routes(&scope, target->stuck, target->lids, installed, transit, routes);
	if (demand) {
		g_auto(findings_t) repeated = { 0 };

		if (transit & TRANSIT_DETOURS || !transit)
			stuck_rehang(&scope, target->stuck, routes);
		multicast_routes_free(target->multicast);
		target->multicast = multicast_compute(&scope, routes, demand, &repeated);
		stuck_fit_trees(&scope, target->stuck, routes, transit, target->multicast);
	}
	target->quality.known = true;
	target->quality.sound =
		verify_tables(&scope, &(struct tables){ target->lids, routes, target->multicast, demand, NULL },
			      TABLES_INTENDED, &target->quality.verdict, &faults);
	if (!is_safe(&target->quality.verdict))
		return false;
	target->transit = transit;
	vec_each(fault, &faults.list)
		if (fault->kind == FINDING_ROUTE_UNREACHABLE)
			findings_add(findings, *fault, "%s", fault->message);
	return true;
}

uint32_t home_switch(const struct fabric *fabric)
{
	const struct port *local = fabric_port(fabric, fabric->local_port);

	return local->on_switch ? local->node : fabric_port(fabric, local->peer)->node;
}

/* The stuck switch whose table is furthest from the engine's, other than the manager's own; or NONE. */
static uint32_t worst_misfit(const struct target *target, const struct fabric *fabric, const struct routes *installed)
{
	const struct routes *ideal = target->ideal;
	uint32_t home = home_switch(fabric), worst = NONE;
	unsigned most = 0;

	for (uint32_t row = 0; row < ideal->switch_count; row++) {
		uint32_t node = ideal->switches[row];
		unsigned differences = 1;

		if (!target->stuck[node] || target->stuck[node] & STUCK_ISOLATED || node == home)
			continue;
		table_each_difference(lid, routes_table(ideal, row), routes_table(installed, row), ideal->stride)
			differences++;
		if (differences > most) {
			most = differences;
			worst = node;
		}
	}
	return worst;
}

bool fit_tables(struct target *target, const struct target_inputs *inputs, const struct routes *installed,
		struct findings *findings, GError **error)
{
	static const unsigned boldest_first[] = { TRANSIT_HOSTS | TRANSIT_SWITCHES | TRANSIT_DETOURS,
						  TRANSIT_HOSTS | TRANSIT_DETOURS, TRANSIT_HOSTS | TRANSIT_SWITCHES,
						  TRANSIT_HOSTS, 0 };
	struct routing *routing = target->routing;
	struct routes *ideal = target->ideal = routes_share(routing->routes);

	/* It speaks of the engine's own tables. */
	g_clear_pointer(&target->proof, proof_free);
	memcpy(ideal->tree_port, routing->routes->tree_port, ideal->switch_count);
	for (size_t i = 0; i < G_N_ELEMENTS(boldest_first); i++) {
		routes_take_tables(routing->routes, ideal);
		memcpy(routing->routes->tree_port, ideal->tree_port, ideal->switch_count);
		if (try_transit(target, inputs, installed, boldest_first[i], findings))
			return true;
	}
	uint32_t misfit = worst_misfit(target, inputs->fabric, installed);

	error_set(error, "no routes were found that are free of loops beside the tables of the switches that take no "
			 "new ones; restart those switches, or switch them off");
	return misfit != NONE && error_set_misfit(error, misfit);
}

bool fit_trees(const struct target *target, const struct scope *scope, const struct multicast_demand *demand,
	       struct multicast_routes *trees, GError **error)
{
	g_auto(findings_t) known = { 0 };
	struct verdict verdict;

	stuck_fit_trees(scope, target->stuck, target->routing->routes, target->transit, trees);
	verify_tables(scope, &(struct tables){ target->lids, target->routing->routes, trees, demand, NULL },
		      TABLES_INTENDED, &verdict, &known);
	return is_safe(&verdict) ||
	       error_set(error, "the new multicast trees would close a loop through a switch that takes no tables");
}
