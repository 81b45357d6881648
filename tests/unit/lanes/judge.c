#include "tests/unit/lanes/judge.h"

#include "schema/base/blob.h"
#include "tests/support/test.h"
#include "tests/support/topologies.h"

static struct plan *plan_with_multicast(struct lab *lab)
{
	g_autoptr(GError) error = NULL;

	lab_restart(lab);
	lab_update(lab);
	g_autofree struct multicast_member *members = g_new(struct multicast_member, lab->seen->nodes.count);
	struct multicast_membership group = { .mlid = LID_MULTICAST_BASE, .members = members };

	vec_each(node, &lab->seen->nodes)
		if (node->type != NODE_SWITCH)
			members[group.member_count++] =
				(struct multicast_member){ fabric_port(lab->seen, node->first_port + 1)->guid, true };
	const struct multicast_demand demand = { 1, &group };
	struct plan_inputs inputs = { .target = { lab->spec, lab->seen, lab->memory, &lab->keyring, &demand,
						  20260101 } };
	struct plan *plan = plan_build(&inputs, &error);

	assert_no_error(error);
	inputs.target.multicast = NULL;
	plan_free(plan);
	plan = plan_build(&inputs, &error);
	assert_no_error(error);
	return plan;
}

/* Fills in the real lanes, for the SLs of one class. Returns the set of those that are used between switches. */
static unsigned read_lanes(const struct plan *plan, unsigned class_sl, struct routes *routes)
{
	const struct fabric *fabric = plan->fabric;
	unsigned sl_count = routes->lanes.sl_count, used = 0;

	routes->lanes.vl = g_new(uint8_t *, routes->switch_count);
	for (uint32_t row = 0; row < routes->switch_count; row++) {
		const struct node *node = fabric_node(fabric, routes->switches[row]);
		unsigned ports = node->port_count + 1U;

		routes->lanes.vl[row] = g_malloc0(ports * ports * sl_count);
		for (unsigned cell = 0; cell < ports * ports * sl_count; cell++) {
			const struct port *out = fabric_port(fabric, node->first_port + cell / sl_count % ports);
			unsigned sl = qos_service_level(plan->target->qos, class_sl, cell % sl_count);

			if (out->peer == NONE || !port_on_switch(fabric, out->peer) || !out->sl2vl)
				continue;
			unsigned vl = field_get(out->sl2vl[cell / sl_count / ports], sl2vl_entry(sl));

			assert_true(vl < vl_count(field_get(out->info, PI_OPERATIONAL_VLS)));
			routes->lanes.vl[row][cell] = (uint8_t)vl;
			used |= 1U << vl;
		}
	}
	return used;
}

static unsigned judge_class(const struct plan *plan, unsigned class_sl)
{
	const struct routes *intended = plan->target->routing->routes;
	const struct scope scope = plan_scope(plan);
	g_autoptr(routes_t) routes = routes_installed(plan->fabric, intended->top);
	g_auto(findings_t) faults = { 0 };
	struct verdict verdict;

	routes->lanes.sl_count = intended->lanes.sl_count;
	routes->lanes.vl_count = 8;
	if (intended->lanes.path_sl)
		routes->lanes.path_sl =
			g_memdup2(intended->lanes.path_sl, (size_t)routes->switch_count * routes->stride);
	unsigned used = read_lanes(plan, class_sl, routes);

	if (!verify_tables(&scope, &(struct tables){ .lids = plan->target->lids, .routes = routes }, TABLES_INTENDED,
			   &verdict, &faults))
		fail_msg("%s: %s", faults.list.items[0].subject, faults.list.items[0].message);
	return used;
}

static void expect_symmetric_sls(const struct plan *plan)
{
	const struct routes *routes = plan->target->routing->routes;
	const struct lid_map *lids = plan->target->lids;
	g_autofree uint32_t *row = g_new(uint32_t, lids->top + 1);

	for (unsigned a = 1; a <= lids->top; a++) {
		uint32_t port = lids->owner[a];

		if (port != NONE && !port_on_switch(plan->fabric, port))
			port = fabric_port(plan->fabric, port)->peer;
		row[a] = port == NONE ? NONE : routes->row[fabric_port(plan->fabric, port)->node];
		for (unsigned b = 1; row[a] != NONE && b < a; b++)
			if (row[b] != NONE && routes_path_sl(routes, row[a], b) != routes_path_sl(routes, row[b], a))
				fail_msg("LIDs %u and %u have an SL for each direction", a, b);
	}
}

static struct outcome summarize(const struct plan *plan)
{
	const struct routing *routing = plan->target->routing;
	const struct routes *old = plan->observed.tables, *new = routing->routes;
	struct outcome outcome = {
		.engine = routing->engine,
		.lanes = { .sl_count = new->lanes.sl_count, .vl_count = new->lanes.vl_count },
		.needs_sa = routing->needs_sa,
		.moves_path_sls = routing->moves_path_sls,
		.sets = plan->sets.count,
	};
	const struct scope scope = plan_scope(plan);
	g_auto(findings_t) faults = { 0 };

	assert_true(verify_tables(&scope, &(struct tables){ .lids = plan->target->lids, .routes = new },
				  TABLES_INTENDED, &outcome.verdict, &faults));
	g_strlcpy(outcome.said, routing->reason, sizeof outcome.said);
	vec_each(finding, &plan->findings.list) {
		g_strlcat(outcome.said, "\n", sizeof outcome.said);
		g_strlcat(outcome.said, finding->message, sizeof outcome.said);
	}
	vec_each(change, &plan->changes)
		if (change->disruption && !outcome.disruptive) {
			outcome.disruptive = true;
			g_strlcat(outcome.said, "\n", sizeof outcome.said);
			g_strlcat(outcome.said, change->disruption, sizeof outcome.said);
		}
	for (uint32_t row = 0; row < new->switch_count; row++)
		for (unsigned lid = 1; lid <= plan->target->lids->top; lid++)
			if (plan->target->lids->owner[lid] != NONE)
				outcome.path_sls = blob_mix(outcome.path_sls + 1, routes_path_sl(new, row, lid));
	vec_each(set, &plan->sets)
		outcome.map_sets += set->attribute == UMAD_SM_ATTR_SLVL_TABLE;
	for (uint32_t row = 0; row < old->switch_count; row++)
		table_each_difference(lid, routes_table(old, row), routes_table(new, row), old->stride)
			outcome.moved_entries +=
				routes_table(old, row)[lid] != LFT_NO_ROUTE && plan->target->lids->owner[lid] != NONE;
	return outcome;
}

struct outcome apply_and_judge(struct lab *lab)
{
	g_autoptr(plan_t) plan = plan_with_multicast(lab);
	g_autoptr(GError) error = NULL;
	struct outcome outcome = summarize(plan);
	unsigned used = 0;

	expect_symmetric_sls(plan);
	lab_try_apply(lab, plan, &error);
	assert_no_error(error);
	g_autoptr(plan_t) second = lab_plan(lab);

	vec_each(change, &second->changes)
		fail_msg("still to do: %s %s", change->subject, change->text);
	assert_int_equal(second->sets.count, 0);
	if (!lab->spec->qos.classes.count)
		judge_class(second, 0);
	vec_each(class, &lab->spec->qos.classes) {
		unsigned own = judge_class(second, class->sl);

		assert_int_equal(used & own, 0);
		used |= own;
	}
	return outcome;
}

static uint32_t add_switch(struct fabric *fabric, unsigned number, unsigned ports, bool with_host)
{
	g_autofree char *name = g_strdup_printf("sw%u", number), *host = g_strdup_printf("node%04u mlx5_0", number + 1);
	uint32_t node = topology_add_switch(fabric, name, ports + 1);

	if (with_host)
		topology_cable(fabric, node, topology_add_host(fabric, host));
	return node;
}

struct fabric *topology_dragonfly_plus(unsigned groups, unsigned leaves, unsigned spines)
{
	struct fabric *fabric = fabric_new();
	unsigned size = leaves + spines;
	g_autofree uint32_t *nodes = g_new(uint32_t, groups * size);

	for (unsigned i = 0; i < groups * size; i++) {
		bool is_leaf = i % size < leaves;

		nodes[i] = add_switch(fabric, i, is_leaf ? spines : leaves + groups, is_leaf);
		for (unsigned leaf = 0; !is_leaf && leaf < leaves; leaf++)
			topology_cable(fabric, nodes[i], nodes[i - i % size + leaf]);
		for (unsigned other = i % size; !is_leaf && other < i; other += size)
			topology_cable(fabric, nodes[i], nodes[other]);
	}
	topology_finish(fabric);
	return fabric;
}

struct fabric *topology_mesh(const unsigned *sizes)
{
	struct fabric *fabric = fabric_new();
	unsigned count = 1, dimensions = 0;

	while (sizes[dimensions])
		count *= sizes[dimensions++];
	g_autofree uint32_t *nodes = g_new(uint32_t, count);

	for (unsigned i = 0; i < count; i++) {
		nodes[i] = add_switch(fabric, i, 2 * dimensions, true);
		for (unsigned d = 0, step = 1; d < dimensions; step *= sizes[d++])
			if (i / step % sizes[d])
				topology_cable(fabric, nodes[i], nodes[i - step]);
	}
	topology_finish(fabric);
	return fabric;
}
