/* One failure: takes its links down, leaves out what that cuts off, and has the planner reroute the rest. */
#include "controller/reconcile/what_if/what_if.h"
#include "schema/fabric/devices.h"
#include "schema/fabric/parts.h"

/* The baseline's fabric with the links down. It keeps the baseline's indexes until drop_all_but_rest(). */
struct damage {
	const struct baseline *baseline;
	struct fabric *fabric;
	uint32_t *parts; /* by port */
	uint32_t rest;   /* the part that goes on, or NONE */
};

static void take_link_down(struct fabric *fabric, uint32_t port)
{
	struct port *near = fabric_port(fabric, port);

	if (near->peer != NONE)
		device_set_link(fabric, near->peer, false);
	if (near->number)
		device_set_link(fabric, port, false);
	near->fault = FAULT_NONE;
	fabric_unlink(fabric, port);
}

static void take_down(struct fabric *fabric, uint32_t place)
{
	if (fabric_port(fabric, place)->number)
		take_link_down(fabric, place);
	else
		fabric_each_port(p, port_node(fabric, place))
			take_link_down(fabric, p);
}

/* Of parts with as many hosts, the manager's goes on. */
static void find_rest(struct damage *damage)
{
	uint32_t count;

	damage->parts = fabric_find_parts(damage->fabric, &count);
	g_autofree size_t *hosts = g_new0(size_t, count + 1);

	for (uint32_t p = 0; p < damage->fabric->ports.count; p++)
		if (damage->parts[p] != NONE && baseline_is_host(damage->baseline, p))
			hosts[damage->parts[p]]++;
	damage->rest = damage->parts[damage->baseline->manager];
	for (uint32_t part = 0; part < count; part++)
		if (hosts[part] > (damage->rest == NONE ? 0 : hosts[damage->rest]))
			damage->rest = part;
}

static bool is_in_rest(const struct damage *damage, uint32_t port)
{
	return damage->rest != NONE && damage->parts[port] == damage->rest;
}

static bool has_failed(const struct failure *failure, uint32_t port)
{
	vec_each(place, &failure->places)
		if (*place == port)
			return true;
	return false;
}

static void list_cut_off(struct failure *failure, const struct damage *damage)
{
	const struct baseline *baseline = damage->baseline;

	for (uint32_t p = 0; p < damage->fabric->ports.count; p++) {
		bool is_host = baseline_is_host(baseline, p);

		if (is_in_rest(damage, p)) {
			failure->has_rest |= is_host;
		} else if (is_host) {
			vec_push(&failure->hosts, p);
			failure->own_hosts += fabric_port(damage->fabric, p)->peer == NONE;
		} else if (port_on_switch(damage->fabric, p) && baseline->plan->target->lids->base[p] &&
			   !has_failed(failure, p)) {
			vec_push(&failure->switches, p);
		}
	}
}

static void find_managers(struct failure *failure, const struct damage *damage)
{
	failure->loses_manager = !is_in_rest(damage, damage->baseline->manager);
	failure->loses_local_port = !is_in_rest(damage, damage->fabric->local_port);
	failure->standby = NONE;
	vec_each(manager, &damage->fabric->managers) {
		uint32_t port = fabric_find_port(damage->fabric, manager->port_guid);

		if (failure->loses_manager && failure->standby == NONE && manager->answered &&
		    manager->state == SM_STANDBY && port != NONE && is_in_rest(damage, port))
			failure->standby = port;
	}
}

/* Leaves what discovery would find from a port of the rest. */
static void drop_all_but_rest(struct damage *damage, uint32_t standby)
{
	struct fabric *fabric = damage->fabric;
	g_autofree bool *doomed = g_new(bool, fabric->nodes.count);

	if (!is_in_rest(damage, fabric->local_port))
		fabric->local_port =
			is_in_rest(damage, damage->baseline->manager) ? damage->baseline->manager : standby;
	memset(doomed, true, fabric->nodes.count);
	for (uint32_t p = 0; p < fabric->ports.count; p++) {
		if (!is_in_rest(damage, p)) {
			take_link_down(fabric, p);
			continue;
		}
		doomed[fabric_port(fabric, p)->node] = false;
		if (fabric->local_port == NONE && baseline_is_host(damage->baseline, p))
			fabric->local_port = p;
	}
	if (memchr(doomed, true, fabric->nodes.count))
		fabric_remove_nodes(fabric, doomed);
}

static uint64_t count_pairs_waiting(const struct baseline *baseline, const struct fabric *fabric)
{
	const struct target_inputs *inputs = &baseline->reroute.target;
	const struct routes *earlier = baseline->plan->target->routing->routes;
	g_autoptr(arena_t) arena = arena_new();
	g_auto(findings_t) ignored = { 0 };
	g_autoptr(lid_map_t) lids = lid_map_installed(fabric);
	g_autoptr(routes_t) routes = routes_installed_like(fabric, earlier->top, earlier);
	const struct scope scope = { inputs->spec, fabric,
				     identity_resolve(arena, inputs->spec, fabric, inputs->memory, inputs->today,
						      &ignored) };

	return verify_count_unreachable(&scope, &(struct tables){ .lids = lids, .routes = routes }, TABLES_INSTALLED);
}

static struct tables intended_tables(const struct plan *plan)
{
	return (struct tables){ plan->target->lids, plan->target->routing->routes, .wiring = plan->observed.wiring };
}

static bool is_new_warning(const struct finding *finding, const struct baseline *baseline)
{
	if (finding->kind != FINDING_ROUTING || finding->severity < SEVERITY_WARNING)
		return false;
	vec_each(known, &baseline->plan->findings.list)
		if (g_str_equal(known->subject, finding->subject) && g_str_equal(known->message, finding->message))
			return false;
	return true;
}

static void reroute(struct failure *failure, const struct baseline *baseline)
{
	struct plan_inputs inputs = baseline->reroute;
	g_autoptr(GError) error = NULL;

	inputs.target.fabric = failure->fabric;
	failure->plan = plan_build(&inputs, &error);
	if (!failure->plan) {
		failure->unroutable = g_strdup(error->message);
		return;
	}
	const struct scope scope = plan_scope(failure->plan);
	const struct routing *routing = failure->plan->target->routing;
	const struct routes *routes = routing->routes, *installed = failure->plan->observed.tables;
	const struct tables intended = intended_tables(failure->plan);

	vec_each(finding, &failure->plan->findings.list)
		if (is_new_warning(finding, baseline))
			findings_add(&failure->warnings, *finding, "%s", finding->message);
	failure->engine = routing->engine;
	failure->moves_path_sls = routing->moves_path_sls;
	failure->bandwidth = verify_bandwidth(&scope, &intended, TABLES_INTENDED);
	for (uint32_t row = 0; row < routes->switch_count; row++) {
		size_t before = failure->routes_rewritten;

		table_each_difference(lid, routes_table(installed, row), routes_table(routes, row), routes->stride)
			failure->routes_rewritten++;
		failure->switches_rewritten += failure->routes_rewritten > before;
	}
}

static void work_out(struct failure *failure, const struct baseline *baseline)
{
	struct damage damage = { baseline, .fabric = failure->fabric = fabric_copy(baseline->fabric) };

	vec_each(place, &failure->places)
		take_down(damage.fabric, *place);
	find_rest(&damage);
	list_cut_off(failure, &damage);
	find_managers(failure, &damage);
	if (failure->has_rest) {
		drop_all_but_rest(&damage, failure->standby);
		failure->pairs_waiting = count_pairs_waiting(baseline, failure->fabric);
		reroute(failure, baseline);
	}
	g_free(damage.parts);
}

static void forget_plan(struct failure *failure)
{
	g_clear_pointer(&failure->plan, plan_free);
	g_clear_pointer(&failure->fabric, fabric_unref);
}

void failure_try(struct failure *failure, const struct baseline *baseline)
{
	work_out(failure, baseline);
	forget_plan(failure);
}

void failure_try_in_full(struct failure *failure, const struct baseline *baseline)
{
	g_auto(findings_t) ignored = { 0 };

	work_out(failure, baseline);
	struct plan *plan = failure->plan;

	if (!plan)
		return;
	const struct scope scope = plan_scope(plan);
	const struct tables intended = intended_tables(plan);

	target_verify(plan->target, &scope, &intended, &plan->after, &ignored, NULL);
	if (plan->target->rings)
		plan->rings.after =
			ring_shares_measure(plan->arena, &scope, &intended, TABLES_INTENDED, plan->target->rings);
}

void failure_clear(struct failure *failure)
{
	forget_plan(failure);
	vec_free(&failure->places);
	vec_free(&failure->hosts);
	vec_free(&failure->switches);
	findings_clear(&failure->warnings);
	g_free(failure->unroutable);
}
