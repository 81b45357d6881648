/* Plants each kind of drift other than cabling in random fabrics. An audit must report that, and nothing else. */
#include "controller/report/drift.h"
#include "tests/support/lab.h"
#include "tests/support/test.h"
#include "tests/support/topologies.h"

enum { FABRICS = 6, TENANT = 0x10, STRANGER = 0x666 };

static const char spec_text[] = "subnet: {lmc: 1, manager: {allowed: [self]}}\n"
				"partitions: [{name: tenant, pkey: 0x10, full: [hosts]}]\n"
				"qos: {classes: [{name: a, sl: 0, vl: 0}, {name: b, sl: 1, vl: 1}]}";

/* Each changes a host's port or the switch port that faces it, and returns the one that the finding must name. */
typedef uint32_t planter(struct fabric *fabric, uint32_t host);

static uint16_t *key_slot(struct fabric *fabric, uint32_t port, uint16_t key)
{
	uint16_t *slot = fabric_port(fabric, port)->pkeys;

	while ((*slot & PKEY_BASE) != key)
		slot++;
	return slot;
}

static uint32_t set(struct fabric *fabric, uint32_t port, unsigned field, uint64_t value)
{
	field_set(fabric_port(fabric, port)->info, field, value);
	return port;
}

static uint32_t far_end(const struct fabric *fabric, uint32_t port)
{
	return fabric_port(fabric, port)->peer;
}

static uint32_t add_key(struct fabric *fabric, uint32_t host)
{
	*key_slot(fabric, host, 0) = STRANGER | PKEY_FULL;
	return host;
}

static uint32_t remove_key(struct fabric *fabric, uint32_t host)
{
	*key_slot(fabric, host, TENANT) = 0;
	return host;
}

static uint32_t limit_key(struct fabric *fabric, uint32_t host)
{
	*key_slot(fabric, host, TENANT) = TENANT;
	return host;
}

static uint32_t add_key_to_switch(struct fabric *fabric, uint32_t host)
{
	return add_key(fabric, far_end(fabric, host));
}

static uint32_t stop_enforcing(struct fabric *fabric, uint32_t host)
{
	return set(fabric, far_end(fabric, host), PI_ENFORCE_INBOUND, 0);
}

static uint32_t remap_sl(struct fabric *fabric, uint32_t host)
{
	field_set(fabric_port(fabric, host)->sl2vl[0], sl2vl_entry(1), 0);
	return host;
}

static uint32_t reweigh_vl(struct fabric *fabric, uint32_t host)
{
	fabric_port(fabric, far_end(fabric, host))->vlarb[0][1] ^= 1;
	return far_end(fabric, host);
}

static uint32_t drop_vls(struct fabric *fabric, uint32_t host)
{
	set(fabric, far_end(fabric, host), PI_OPERATIONAL_VLS, vl_code(1));
	return set(fabric, host, PI_OPERATIONAL_VLS, vl_code(1));
}

static uint32_t shrink_mtu(struct fabric *fabric, uint32_t host)
{
	return set(fabric, host, PI_NEIGHBOR_MTU, mtu_code(1024));
}

static uint32_t drop_lmc(struct fabric *fabric, uint32_t host)
{
	return set(fabric, host, PI_LMC, 0);
}

static uint32_t change_prefix(struct fabric *fabric, uint32_t host)
{
	return set(fabric, host, PI_GID_PREFIX, UINT64_C(0xfec0000000000001));
}

static uint32_t cut_route(struct fabric *fabric, uint32_t host)
{
	port_node(fabric, far_end(fabric, host))->lft[port_get(fabric, host, PI_LID)] = LFT_NO_ROUTE;
	return NONE;
}

static uint32_t start_manager(struct fabric *fabric, uint32_t host)
{
	vec_push(&fabric->managers, (struct manager){ .port_guid = fabric_port(fabric, host)->guid,
						      .answered = true,
						      .state = SM_STANDBY });
	return host;
}

static const struct {
	planter *plant;
	enum finding_kind kind;
} drifts[] = {
	{ add_key, FINDING_PARTITION },        { remove_key, FINDING_PARTITION },
	{ limit_key, FINDING_PARTITION },      { add_key_to_switch, FINDING_PARTITION },
	{ stop_enforcing, FINDING_PARTITION }, { remap_sl, FINDING_QOS },
	{ reweigh_vl, FINDING_QOS },           { drop_vls, FINDING_QOS },
	{ shrink_mtu, FINDING_MTU },           { drop_lmc, FINDING_LID },
	{ change_prefix, FINDING_LID },        { cut_route, FINDING_ROUTE_UNREACHABLE },
	{ start_manager, FINDING_MANAGER },
};

static struct findings audit(const struct lab *lab, const struct fabric *fabric)
{
	const struct plan_inputs inputs = {
		.target = { lab->spec, fabric, lab->memory, &lab->keyring, .today = 20260101 }, .kind = PLAN_AUDIT
	};
	g_autoptr(GError) error = NULL;
	g_autoptr(plan_t) plan = plan_build(&inputs, &error);
	struct findings findings = { 0 };

	assert_no_error(error);
	plan_drift(plan, &findings);
	return findings;
}

/* Errors come first. */
static const struct finding *only_error(const struct findings *findings, enum finding_kind kind)
{
	if (findings_count(findings, SEVERITY_ERROR) == 1 && findings->list.items[0].kind == kind)
		return &findings->list.items[0];
	vec_each(finding, &findings->list)
		print_error("%s %s: %s\n", finding_kind_name(finding->kind), finding->subject, finding->message);
	fail_msg("expected just one error, of kind %s", finding_kind_name(kind));
	abort();
}

static struct lab *running_lab(struct fabric *devices, const char *spec)
{
	struct lab *lab = lab_new(devices);

	lab_declare(lab, spec);
	lab_apply(lab);
	lab_expect_settled(lab);
	return lab;
}

static struct fabric *random_fabric(GRand *rand, unsigned seed)
{
	unsigned size = (unsigned)g_rand_int_range(rand, 4, 9);

	return seed % 2 ? topology_random(rand, size, 3, 2) : topology_two_level(size, size / 2, 3);
}

static uint32_t random_host(GRand *rand, const struct fabric *fabric)
{
	for (;;) {
		uint32_t port = (uint32_t)g_rand_int_range(rand, 0, (gint32)fabric->ports.count);

		if (!port_on_switch(fabric, port) && far_end(fabric, port) != NONE && port != fabric->local_port)
			return port;
	}
}

static void each_drift_is_one_finding(void **state)
{
	for (unsigned seed = 0; seed < FABRICS; seed++) {
		g_autoptr(GRand) rand = g_rand_new_with_seed(seed);
		g_autoptr(lab_t) lab = running_lab(random_fabric(rand, seed), spec_text);
		g_auto(findings_t) clean = audit(lab, lab->seen);

		assert_int_equal(clean.list.count, 0);
		for (size_t i = 0; i < G_N_ELEMENTS(drifts); i++) {
			g_autoptr(fabric_t) fabric = fabric_copy(lab->seen);
			uint32_t port = drifts[i].plant(fabric, random_host(rand, fabric));
			g_auto(findings_t) findings = audit(lab, fabric);
			const struct finding *finding = only_error(&findings, drifts[i].kind);

			if (port != NONE) {
				assert_int_equal(finding->node_guid, port_node(fabric, port)->guid);
				assert_int_equal(finding->port_number, fabric_port(fabric, port)->number);
			}
		}
	}
}

static void a_silent_host_is_one_finding_despite_an_exception(void **state)
{
	static const char *const specs[] = { "", "topology: {exceptions: [{port: 'leaf02:1', state: absent}]}" };

	for (size_t i = 0; i < G_N_ELEMENTS(specs); i++) {
		g_autoptr(lab_t) lab = running_lab(topology_two_level(2, 2, 3), specs[i]);
		uint32_t host = far_end(lab->devices, topology_port(lab->devices, "leaf02", 1));

		sim_silence(lab->sim, fabric_port(lab->devices, host)->node, true);
		lab_restart(lab);
		lab_update(lab);
		g_auto(findings_t) findings = audit(lab, lab->seen);

		only_error(&findings, FINDING_NODE_UNRESPONSIVE);
	}
}

/* Every pair is reachable, but all traffic goes round the same way. */
static void a_ring_routed_one_way_is_a_credit_loop(void **state)
{
	static const char *const names[] = { "a", "b", "c", "d" };
	enum { RING = G_N_ELEMENTS(names) };
	struct fabric *devices = fabric_new();
	uint8_t onward[RING];

	for (unsigned i = 0; i < RING; i++) {
		g_autofree char *name = g_strconcat("host-", names[i], NULL);
		uint32_t host = topology_add_host(devices, name);

		topology_cable(devices, topology_add_switch(devices, names[i], 8), host);
	}
	for (unsigned i = 0; i < RING; i++) {
		uint32_t port = topology_cable(devices, topology_node(devices, names[i]),
					       topology_node(devices, names[(i + 1) % RING]));

		onward[i] = fabric_port(devices, port)->number;
	}
	topology_finish(devices);
	g_autoptr(lab_t) lab = running_lab(devices, "qos: {vls: 1}");

	for (unsigned i = 0; i < RING; i++) {
		struct node *node = fabric_node(lab->seen, topology_node(lab->seen, names[i]));

		for (unsigned lid = 1; lid < node->lft_size; lid++)
			if (node->lft[lid] > 1 && node->lft[lid] != LFT_NO_ROUTE)
				node->lft[lid] = onward[i];
	}
	g_auto(findings_t) findings = audit(lab, lab->seen);

	only_error(&findings, FINDING_CREDIT_LOOP);
}

static void adaptive_routing_is_mentioned_only_beside_another_master(void **state)
{
	g_autoptr(lab_t) lab = running_lab(topology_two_level(2, 2, 2), "");
	struct fabric *fabric = lab->seen;

	vec_each(node, &fabric->nodes)
		if (node->type == NODE_SWITCH)
			field_set(node->info, NI_DEVICE_ID, 0xd2f2);
	g_auto(findings_t) alone = audit(lab, fabric);

	start_manager(fabric, fabric->local_port);
	vec_last(&fabric->managers)->state = SM_MASTER;
	g_auto(findings_t) beside = audit(lab, fabric);

	assert_int_equal(alone.list.count, 0);
	assert_int_equal(findings_count(&beside, SEVERITY_INFO), beside.list.count);
	assert_contains(beside.list.items[0].message, "adaptive routing");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_drift_is_one_finding),
		cmocka_unit_test(a_silent_host_is_one_finding_despite_an_exception),
		cmocka_unit_test(a_ring_routed_one_way_is_a_credit_loop),
		cmocka_unit_test(adaptive_routing_is_mentioned_only_beside_another_master),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
