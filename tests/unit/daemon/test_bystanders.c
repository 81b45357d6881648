/* What must not suffer from the handling of stuck devices: other tenants, and devices that are only unlucky. */
#include "controller/manager/daemon/exclusions.h"
#include "schema/fabric/place.h"
#include "tests/unit/daemon/ward.h"

#define RED(member) "partitions: [{name: red, pkey: 0x10, full: [/000" member "/]}]\n"

enum { RECOVERY_MS = 21 * 1000, SPINE01_UPLINK = 3 };

static void reload(struct ward *ward, const char *yaml)
{
	site_declare(ward->site, yaml);
	json_decref(daemon_reload(ward->site->daemon, &(struct change_options){ .allow_disruption = true }, NULL));
	site_run(ward->site, SETTLE_MS);
}

static uint32_t socket_of(const struct ward *ward, unsigned host_number)
{
	return fabric_port(ward->devices, ward->hosts[host_number - 1])->peer;
}

static void a_port_may_fail_one_set_while_another_is_held_back(void **state)
{
	g_autoptr(ward_t) ward = tree_ward("");

	ward_start(ward);
	afflict_named(ward, "node0003 mlx5_0", SIM_REFUSES, 0);
	reload(ward, RED("3"));
	assert_says(ward->site, "is stuck: its P_KeyTable");
	reload(ward, RED("3") "qos: {classes: [{name: a, sl: 0, vl: 0, weight: 7}]}");
	assert_says(ward->site, "is stuck: its VLArbitrationTable");
	expect_recovery(ward, RECOVERY_MS);
}

/* Root on the host could put the key back, and the switch would let it through. */
static void a_key_lingers_at_a_switch_port_whatever_its_host_shows(void **state)
{
	g_autoptr(ward_t) ward = tree_ward(RED("3"));

	ward_start(ward);
	afflict_named(ward, "leaf02", SIM_REFUSES, UMAD_SM_ATTR_PKEY_TABLE);
	reload(ward, RED("7"));
	assert_true(site_holds_pkey(ward->site, socket_of(ward, 3), 0x10));
	assert_false(site_holds_pkey(ward->site, ward->hosts[6], 0x10));
}

static void enforcement_stays_on_for_a_host_that_keeps_a_key(void **state)
{
	g_autoptr(ward_t) ward = tree_ward(RED("3"));

	ward_start(ward);
	afflict_named(ward, "node0003 mlx5_0", SIM_REFUSES, UMAD_SM_ATTR_PKEY_TABLE);
	reload(ward, RED("7"));
	assert_true(site_holds_pkey(ward->site, ward->hosts[6], 0x10));
	reload(ward, RED("7") "subnet: {enforce_partitions: false}");
	assert_int_equal(port_get(ward->devices, socket_of(ward, 4), PI_ENFORCE_INBOUND), 0);
	assert_int_equal(port_get(ward->devices, socket_of(ward, 3), PI_ENFORCE_INBOUND), 1);
	expect_recovery(ward, RECOVERY_MS);
}

static void disabling_the_link_frees_a_key_that_lingers(void **state)
{
	g_autoptr(ward_t) ward = tree_ward(RED("3"));
	uint32_t socket = socket_of(ward, 3);

	ward_start(ward);
	afflict_named(ward, "leaf02", SIM_REFUSES, UMAD_SM_ATTR_PKEY_TABLE);
	afflict_named(ward, "node0003 mlx5_0", SIM_REFUSES, UMAD_SM_ATTR_PKEY_TABLE);
	reload(ward, RED("7"));
	assert_false(site_holds_pkey(ward->site, ward->hosts[6], 0x10));
	reload(ward, RED("7") "topology: {exceptions: [{port: 'leaf02:1', state: disabled, reason: stuck}]}");
	site_run(ward->site, RECOVERY_MS);
	assert_int_equal(port_get(ward->devices, socket, PI_PHYSICAL_STATE), PHYSICAL_DISABLED);
	assert_true(site_holds_pkey(ward->site, ward->hosts[6], 0x10));
}

/* A new master's hosts must learn of it, though they wait for a key. */
static void a_host_that_waits_for_a_key_gets_its_other_settings(void **state)
{
	g_autoptr(ward_t) ward = tree_ward(RED("3"));

	ward_start(ward);
	afflict_named(ward, "leaf02", SIM_REFUSES, UMAD_SM_ATTR_PKEY_TABLE);
	afflict_named(ward, "node0003 mlx5_0", SIM_REFUSES, UMAD_SM_ATTR_PKEY_TABLE);
	reload(ward, RED("7"));
	unsigned manager = port_get(ward->devices, ward->hosts[6], PI_SM_LID);

	field_set(fabric_port(ward->devices, ward->hosts[6])->info, PI_SM_LID, 99);
	site_start(ward->site);
	site_run(ward->site, SETTLE_MS);
	assert_false(site_holds_pkey(ward->site, ward->hosts[6], 0x10));
	assert_int_equal(port_get(ward->devices, ward->hosts[6], PI_SM_LID), manager);
}

/* One mishap, which strikes again and again in the middle of a pass. */
struct mishap {
	struct ward *ward;
	GRand *rand;
	enum { LOSS, FLAPPING_ISL, REBOOTING_SWITCH, FLAPPING_HOST, MISHAP_COUNT } kind;
	uint32_t port, peer;
	bool is_down;
};

static void toggle(struct mishap *mishap)
{
	struct sim *sim = mishap->ward->site->lab->sim;

	mishap->is_down = !mishap->is_down;
	if (mishap->kind == REBOOTING_SWITCH)
		sim_power(sim, fabric_port(mishap->ward->devices, mishap->port)->node, !mishap->is_down);
	else if (mishap->is_down)
		sim_unplug(sim, mishap->port);
	else
		sim_plug(sim, mishap->port, mishap->peer);
}

static void strike(struct sim *sim, const struct sim_set *set, void *context)
{
	struct mishap *mishap = context;

	if (set->node != fabric_port(mishap->ward->devices, mishap->port)->node &&
	    !g_rand_int_range(mishap->rand, 0, 4))
		toggle(mishap);
}

/* Whether it is an end of the flapping cable, or a part of the rebooting switch or of its cables. */
static bool is_struck(const struct mishap *mishap, struct port_place place)
{
	const struct fabric *devices = mishap->ward->devices;
	uint32_t port = fabric_find_place(devices, place);

	if (mishap->kind == REBOOTING_SWITCH)
		return port_node(devices, port) == port_node(devices, mishap->port) ||
		       place.port_number == SPINE01_UPLINK;
	return mishap->kind == FLAPPING_ISL && (port == mishap->port || port == mishap->peer);
}

static void expect_no_other_blamed(const struct mishap *mishap)
{
	const struct daemon *daemon = mishap->ward->site->daemon;

	vec_each(each, exclusions_list(daemon)) {
		const struct exclusion *row = *each;

		if (exclusion_is_stuck(row) && row->key.part)
			assert_true(is_struck(mishap, (struct port_place){ row->key.place.node_guid, 0 }));
		if (row->effect == EXCLUDE_SET_ASIDE)
			assert_true(is_struck(mishap, row->key.place));
	}
}

static void sound_devices_are_not_taken_for_stuck(void **state)
{
	for (unsigned seed = 0; seed < 24; seed++) {
		g_autoptr(ward_t) ward = tree_ward("");
		g_autoptr(GRand) rand = g_rand_new_with_seed(seed);
		struct mishap mishap = { ward, rand, .kind = seed % MISHAP_COUNT };
		struct sim *sim = ward->site->lab->sim;

		mishap.port =
			mishap.kind == FLAPPING_HOST ? ward->hosts[4] : port_of(ward, "spine01", 1 + seed / 4 % 2);
		mishap.peer = fabric_port(ward->devices, mishap.port)->peer;
		if (mishap.kind == LOSS)
			sim_set_faults(sim, &(struct sim_faults){ .seed = seed, .loss = seed & 4 ? 0.05 : 0.15 });
		ward_start(ward);
		sim_observe(sim, mishap.kind == LOSS ? NULL : strike, &mishap);
		for (unsigned step = 0; step < 40; step++) {
			toggle(&mishap);
			site_run(ward->site, (unsigned)g_rand_int_range(rand, 30, 3000));
			expect_no_other_blamed(&mishap);
		}
		sim_observe(sim, NULL, NULL);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_port_may_fail_one_set_while_another_is_held_back),
		cmocka_unit_test(a_key_lingers_at_a_switch_port_whatever_its_host_shows),
		cmocka_unit_test(enforcement_stays_on_for_a_host_that_keeps_a_key),
		cmocka_unit_test(disabling_the_link_frees_a_key_that_lingers),
		cmocka_unit_test(a_host_that_waits_for_a_key_gets_its_other_settings),
		cmocka_unit_test(sound_devices_are_not_taken_for_stuck),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
