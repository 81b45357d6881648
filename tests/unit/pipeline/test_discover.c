/* Discovery on the simulator, with odd and faulty devices. */
#include "controller/fabric/mad/attributes.h"
#include "schema/fabric/place.h"
#include "tests/support/lab.h"
#include "tests/support/test.h"
#include "tests/support/topologies.h"

static uint32_t seen_port(const struct lab *lab, uint32_t device_port)
{
	uint32_t node = fabric_find_node(lab->seen, port_node(lab->devices, device_port)->guid);

	assert_int_not_equal(node, NONE);
	return fabric_node(lab->seen, node)->first_port + fabric_port(lab->devices, device_port)->number;
}

static void expect_everything_seen(const struct lab *lab)
{
	assert_int_equal(lab->seen->nodes.count, lab->devices->nodes.count);
	assert_int_equal(lab->seen->local_port, seen_port(lab, lab->devices->local_port));
	for (uint32_t p = 0; p < lab->devices->ports.count; p++) {
		const struct port *device = fabric_port(lab->devices, p);
		const struct port *seen = fabric_port(lab->seen, seen_port(lab, p));

		assert_int_equal(seen->peer, device->peer == NONE ? NONE : seen_port(lab, device->peer));
		assert_int_equal(seen->fault, FAULT_NONE);
		assert_string_equal(fabric_node(lab->seen, seen->node)->description,
				    port_node(lab->devices, p)->description);
		if (port_is_endport(lab->devices, p))
			assert_int_equal(seen->guid, device->guid);
	}
}

static size_t count_faults(const struct lab *lab, enum port_fault fault)
{
	size_t count = 0;

	vec_each(port, &lab->seen->ports)
		count += port->fault == fault;
	return count;
}

static uint32_t add_endpoint(struct fabric *fabric, uint64_t guid, enum node_type type, unsigned ports,
			     const char *name)
{
	uint32_t model = topology_node(fabric, "first");
	uint32_t node = fabric_add_node(fabric, guid, type, ports);

	node_set_description(fabric_node(fabric, node), name, strlen(name));
	field_set(fabric_node(fabric, node)->info, NI_PARTITION_CAP, 32);
	for (unsigned number = 1; number <= ports; number++) {
		uint32_t port = fabric_node(fabric, node)->first_port + number;

		memcpy(fabric_port(fabric, port)->info,
		       fabric_port(fabric, fabric_node(fabric, model)->first_port + 1)->info, SMP_DATA_SIZE);
		fabric_set_port_guid(fabric, port, guid + number);
	}
	return node;
}

/* Two switches with parallel cables and a self-loop, a dual-port adapter on both, and a router. */
static struct fabric *oddities(void)
{
	struct fabric *fabric = fabric_new();
	uint32_t first = topology_add_host(fabric, "first");
	uint32_t a = topology_add_switch(fabric, "a", 12);
	uint32_t b = topology_add_switch(fabric, "b", 12);
	uint32_t dual = add_endpoint(fabric, 0x7700, NODE_ADAPTER, 2, "dual");

	topology_cable(fabric, first, a);
	topology_cable(fabric, a, b);
	topology_cable(fabric, a, b);
	topology_cable(fabric, b, b);
	topology_cable(fabric, dual, a);
	topology_cable(fabric, dual, b);
	topology_cable(fabric, add_endpoint(fabric, 0x8800, NODE_ROUTER, 1, "router"), b);
	topology_finish(fabric);
	return fabric;
}

static void finds_odd_devices_from_a_host_or_a_switch(void **state)
{
	static const char *const origins[] = { "first", "dual", "b" };

	for (unsigned i = 0; i < G_N_ELEMENTS(origins); i++) {
		struct fabric *devices = oddities();

		devices->local_port = topology_port(devices, origins[i], i < 2 ? i + 1 : 0);
		g_autoptr(lab_t) lab = lab_new(devices);

		lab_update(lab);
		expect_everything_seen(lab);
		assert_int_equal(sim_totals(lab->sim).sets, 0);
		lab_apply(lab);
		lab_expect_settled(lab);
		assert_int_equal(lab_field(lab, "router", 1, PI_STATE), PORT_ACTIVE);
		assert_int_not_equal(lab_field(lab, "dual", 1, PI_LID), lab_field(lab, "dual", 2, PI_LID));
		assert_int_equal(sim_totals(lab->sim).refused, 0);
	}
}

static void brings_up_two_hosts_back_to_back(void **state)
{
	struct fabric *devices = fabric_new();
	uint32_t left = topology_add_host(devices, "left");

	topology_cable(devices, left, topology_add_host(devices, "right"));
	topology_finish(devices);
	g_autoptr(lab_t) lab = lab_new(devices);

	lab_apply(lab);
	expect_everything_seen(lab);
	assert_int_equal(lab_field(lab, "right", 1, PI_STATE), PORT_ACTIVE);
	assert_int_equal(lab_field(lab, "right", 1, PI_SM_LID), lab_field(lab, "left", 1, PI_LID));
	lab_expect_settled(lab);
}

static void keeps_within_each_window_despite_loss_and_delay(void **state)
{
	for (uint32_t seed = 1; seed <= 5; seed++) {
		g_autoptr(lab_t) lab = lab_new(topology_three_level(2, 3));

		sim_set_faults(lab->sim, &(struct sim_faults){ .seed = seed, .loss = 0.05, .max_delay_ms = 40 });
		lab_update(lab);
		expect_everything_seen(lab);
		assert_true(smp_counters(lab->smp)->retries > 0);
		assert_int_equal(sim_totals(lab->sim).overflows, 0);
	}
}

static void a_silent_node_costs_only_its_own_ports(void **state)
{
	g_autoptr(lab_t) lab = lab_new(topology_two_level(4, 2, 3));

	lab_update(lab);
	sim_silence(lab->sim, topology_node(lab->devices, "spine01"), true);
	sim_silence(lab->sim, topology_node(lab->devices, "node0007 mlx5_0"), true);
	for (uint32_t n = 0; n < lab->seen->nodes.count; n++)
		discover_forget_ports(lab->seen, n);
	/* First with routes that lead through the silent switch, then from nothing. */
	for (int round = 0; round < 2; round++) {
		lab_update(lab);
		assert_int_equal(lab->seen->nodes.count, lab->devices->nodes.count - 2);
		assert_int_equal(count_faults(lab, FAULT_SILENT), 5);
		lab_restart(lab);
	}
}

static void names_both_places_of_a_cloned_adapter(void **state)
{
	struct fabric *devices = oddities();

	topology_cable(devices, add_endpoint(devices, 0x9900, NODE_ADAPTER, 1, "twin"), topology_node(devices, "a"));
	topology_cable(devices, add_endpoint(devices, 0x9900, NODE_ADAPTER, 1, "twin"), topology_node(devices, "b"));
	topology_finish(devices);
	g_autoptr(lab_t) lab = lab_new(devices);
	g_autoptr(plan_t) plan = lab_plan(lab);
	g_autoptr(GError) error = NULL;
	g_auto(findings_t) hindrances = { 0 };

	assert_int_equal(count_faults(lab, FAULT_DUPLICATE), 1);
	plan_list_hindrances(plan, &hindrances);
	assert_false(refuse_for(&hindrances, &error));
	assert_contains(error->message, "a:5");
	assert_contains(error->message, "b:7");
}

static void notices_a_cloned_switch(void **state)
{
	struct fabric *devices = topology_two_level(4, 2, 2);
	struct node *clone = fabric_node(devices, topology_node(devices, "leaf04"));
	const struct node *original = fabric_node(devices, topology_node(devices, "leaf03"));

	clone->guid = original->guid;
	memcpy(clone->info, original->info, SMP_DATA_SIZE);
	fabric_port(devices, clone->first_port)->guid = fabric_port(devices, original->first_port)->guid;
	g_autoptr(lab_t) lab = lab_new(devices);

	lab_update(lab);
	assert_true(count_faults(lab, FAULT_DUPLICATE) > 0);
}

static void stops_at_the_longest_directed_route(void **state)
{
	struct fabric *devices = fabric_new();
	uint32_t last = topology_add_host(devices, "first");

	for (int i = 0; i < 66; i++) {
		uint32_t next = topology_add_switch(devices, "link in a chain", 2);

		topology_cable(devices, last, next);
		last = next;
	}
	topology_finish(devices);
	g_autoptr(lab_t) lab = lab_new(devices);

	lab_update(lab);
	assert_int_equal(lab->seen->nodes.count, 1 + SMP_MAX_HOPS);
	assert_int_equal(count_faults(lab, FAULT_TOO_FAR), 1);
}

static void forget_switch_of(struct lab *lab, uint32_t device_port)
{
	if (port_on_switch(lab->devices, device_port))
		discover_forget_ports(lab->seen, fabric_port(lab->seen, seen_port(lab, device_port))->node);
}

/* Only the switches that would send a trap are read again, and a swap is not taken for a duplicate GUID. */
static void follows_swapped_cables_without_reading_everything(void **state)
{
	g_autoptr(GRand) rand = g_rand_new_with_seed(7);
	g_autoptr(lab_t) lab = lab_new(topology_three_level(4, 4));
	const struct fabric *devices = lab->devices;

	lab_update(lab);
	uint64_t whole = sim_totals(lab->sim).gets;

	for (int swaps = 0; swaps < 40;) {
		uint32_t a = (uint32_t)g_rand_int_range(rand, 0, (int)devices->ports.count);
		uint32_t b = (uint32_t)g_rand_int_range(rand, 0, (int)devices->ports.count);
		const uint32_t ends[] = { a, b, fabric_port(devices, a)->peer, fabric_port(devices, b)->peer };

		if (ends[2] == NONE || ends[3] == NONE || a == b || a == ends[3] || !port_on_switch(devices, a) ||
		    !port_on_switch(devices, b) || ends[2] == devices->local_port || ends[3] == devices->local_port)
			continue;
		swaps++;
		sim_unplug(lab->sim, a);
		sim_unplug(lab->sim, b);
		sim_plug(lab->sim, a, ends[3]);
		sim_plug(lab->sim, b, ends[2]);
		smp_pause(lab->smp, 1000);
		for (unsigned i = 0; i < G_N_ELEMENTS(ends); i++)
			forget_switch_of(lab, ends[i]);
		uint64_t before = sim_totals(lab->sim).gets;

		lab_update(lab);
		expect_everything_seen(lab);
		assert_true(sim_totals(lab->sim).gets - before < whole / 3);
	}
}

/* The same cables and directed routes, whatever the order of the nodes. */
static void expect_same_model(const struct fabric *model, const struct fabric *fresh)
{
	assert_int_equal(model->nodes.count, fresh->nodes.count);
	for (uint32_t p = 0; p < fresh->ports.count; p++) {
		uint32_t port = fabric_find_place(model, port_place(fresh, p));
		uint32_t peer = fabric_port(fresh, p)->peer;
		uint32_t via = port_node(fresh, p)->via;

		assert_int_not_equal(port, NONE);
		assert_int_equal(fabric_port(model, port)->peer,
				 peer == NONE ? NONE : fabric_find_place(model, port_place(fresh, peer)));
		assert_int_equal(port_node(model, port)->via,
				 via == NONE ? NONE : fabric_find_place(model, port_place(fresh, via)));
		assert_int_equal(fabric_port(model, port)->fault, FAULT_NONE);
	}
}

/* As a trap would, or else just the one port, which only the look at every port finds. */
static void doubt_port(struct lab *lab, uint32_t device_port, bool by_trap)
{
	uint32_t port = fabric_find_place(lab->seen, port_place(lab->devices, device_port));

	if (port != NONE && by_trap)
		discover_forget_ports(lab->seen, fabric_port(lab->seen, port)->node);
	else if (port != NONE)
		fabric_port(lab->seen, port)->known = 0;
}

/* Pulls a cable, or lays one between a free switch port and any other free port. The manager's own stays. */
static void change_a_cable(struct lab *lab, GRand *rand)
{
	const struct fabric *devices = lab->devices;
	bool pull = g_rand_int_range(rand, 0, 5) < 2;

	for (int tries = 0; tries < 500; tries++) {
		uint32_t a = (uint32_t)g_rand_int_range(rand, 0, (int)devices->ports.count);
		uint32_t b = pull ? fabric_port(devices, a)->peer
				  : (uint32_t)g_rand_int_range(rand, 0, (int)devices->ports.count);

		if (b == NONE || b == a || b == devices->local_port || !port_on_switch(devices, a) ||
		    !fabric_port(devices, a)->number || !fabric_port(devices, b)->number ||
		    (!pull && (fabric_port(devices, a)->peer != NONE || fabric_port(devices, b)->peer != NONE)))
			continue;
		if (pull)
			sim_unplug(lab->sim, a);
		else
			sim_plug(lab->sim, a, b);
		doubt_port(lab, a, g_rand_int_range(rand, 0, 4));
		doubt_port(lab, b, g_rand_int_range(rand, 0, 4));
		return;
	}
}

/* Its neighbours send the traps. */
static void restart_a_node(struct lab *lab, GRand *rand)
{
	uint32_t node = (uint32_t)g_rand_int_range(rand, 0, (int)lab->devices->nodes.count);

	if (node == fabric_port(lab->devices, lab->devices->local_port)->node)
		return;
	sim_power(lab->sim, node, false);
	sim_power(lab->sim, node, true);
	fabric_each_port(p, fabric_node(lab->devices, node))
		if (fabric_port(lab->devices, p)->peer != NONE)
			doubt_port(lab, fabric_port(lab->devices, p)->peer, true);
}

static void any_recabling_leaves_the_model_that_a_fresh_discovery_gives(void **state)
{
	for (uint32_t seed = 0; seed < 12; seed++) {
		g_autoptr(GRand) rand = g_rand_new_with_seed(seed);
		g_autoptr(lab_t) lab = lab_new(topology_random(rand, 8, 3, 1));

		lab_update(lab);
		for (int step = 0; step < 40; step++) {
			g_autoptr(fabric_t) fresh = fabric_new();

			for (int changes = g_rand_int_range(rand, 1, 4); changes; changes--)
				change_a_cable(lab, rand);
			if (step % 3 == 0)
				restart_a_node(lab, rand);
			smp_pause(lab->smp, 2 * SIM_TRAINING_MS);
			lab_update(lab);
			assert_true(discover(fresh, lab->smp, &(struct discover_options){ .keyring = &lab->keyring },
					     NULL));
			fabric_find_paths(fresh);
			expect_same_model(lab->seen, fresh);
		}
	}
}

static void directed_routes_stay_unless_one_of_their_cables_goes(void **state)
{
	g_autoptr(lab_t) lab = lab_new(topology_two_level(3, 2, 1));

	lab_update(lab);
	struct node *leaf = fabric_node(lab->seen, topology_node(lab->seen, "leaf03"));
	uint32_t first_choice = leaf->via;

	/* As good a route, which a new search would not choose. */
	leaf->via = topology_port(lab->seen, "spine02", 3);
	for (int on_route = 0; on_route < 2; on_route++) {
		uint32_t port = topology_port(lab->devices, on_route ? "spine02" : "leaf02", 3);

		sim_unplug(lab->sim, port);
		forget_switch_of(lab, port);
		lab_update(lab);
		assert_int_equal(leaf->via == first_choice, on_route);
	}
}

static void a_switch_that_restarts_during_its_sets_is_read_afresh(void **state)
{
	g_autoptr(lab_t) lab = lab_new(topology_two_level(2, 2, 2));
	uint32_t port = topology_port(lab->devices, "leaf02", 0);

	lab_declare(lab, "partitions: [{name: red, pkey: 0x10, full: [switches]}]");
	lab_apply(lab);
	sim_power(lab->sim, fabric_port(lab->devices, port)->node, false);
	sim_power(lab->sim, fabric_port(lab->devices, port)->node, true);
	attribute_forget(lab->seen, seen_port(lab, port), UMAD_SM_ATTR_LINEAR_FT);
	forget_switch_of(lab, port);
	lab_update(lab);
	assert_memory_equal(fabric_port(lab->seen, seen_port(lab, port))->pkeys, fabric_port(lab->devices, port)->pkeys,
			    2 * sizeof(uint16_t));
}

static void a_host_that_is_found_restarted_has_its_keys_read_again(void **state)
{
	g_autoptr(lab_t) lab = lab_new(topology_two_level(2, 2, 2));
	uint32_t host = topology_port(lab->devices, "node0003 mlx5_0", 1);

	lab_declare(lab, "partitions: [{name: red, pkey: 0x10, full: [hosts]}]");
	lab_apply(lab);
	assert_int_equal(fabric_port(lab->seen, seen_port(lab, host))->pkeys[0], PKEY_DEFAULT);
	sim_power(lab->sim, fabric_port(lab->devices, host)->node, false);
	sim_power(lab->sim, fabric_port(lab->devices, host)->node, true);
	smp_pause(lab->smp, 1000);
	fabric_port(lab->seen, seen_port(lab, host))->known &= (uint8_t)~KNOWN_PORT_INFO;
	lab_update(lab);
	assert_int_equal(fabric_port(lab->seen, seen_port(lab, host))->pkeys[0], PKEY_DEFAULT | PKEY_FULL);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(finds_odd_devices_from_a_host_or_a_switch),
		cmocka_unit_test(brings_up_two_hosts_back_to_back),
		cmocka_unit_test(keeps_within_each_window_despite_loss_and_delay),
		cmocka_unit_test(a_silent_node_costs_only_its_own_ports),
		cmocka_unit_test(names_both_places_of_a_cloned_adapter),
		cmocka_unit_test(notices_a_cloned_switch),
		cmocka_unit_test(stops_at_the_longest_directed_route),
		cmocka_unit_test(follows_swapped_cables_without_reading_everything),
		cmocka_unit_test(any_recabling_leaves_the_model_that_a_fresh_discovery_gives),
		cmocka_unit_test(directed_routes_stay_unless_one_of_their_cables_goes),
		cmocka_unit_test(a_host_that_is_found_restarted_has_its_keys_read_again),
		cmocka_unit_test(a_switch_that_restarts_during_its_sets_is_read_afresh),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
