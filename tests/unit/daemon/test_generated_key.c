/* The M_Key that a daemon makes for tenants, on the simulator, which checks keys. Hosts are on ports 1-2 of leaves. */
#include <sys/stat.h>
#include <unistd.h>

#include "controller/fabric/mad/attributes.h"
#include "controller/manager/daemon/parts.h"
#include "controller/reconcile/state/keyfile.h"
#include "policies/generated_key.h"
#include "tests/unit/daemon/site.h"

#define RED "partitions: [{name: red, pkey: 0x10, full: ['at:leaf03:1']}]\n"
#define WITH(settings) RED "subnet: {manager: {" settings "}}\n"
#define LISTED "allowed: ['at:leaf01:1', 'at:leaf02:1']"
#define IN_SYNC "\"sync\":\"in-sync\""
#define STANDBY "node0003 mlx5_0"
#define TENANT "node0005 mlx5_0"

enum { ENDPORTS = 11 };

static struct site *running_site(const char *yaml)
{
	struct site *site = site_new(topology_two_level(3, 2, 2), yaml);

	site_start(site);
	site_run(site, 3000);
	return site;
}

static uint32_t host(const struct site *site, const char *name)
{
	return topology_port(site->lab->devices, name, 1);
}

static struct generated_key stored_key(const char *state_dir)
{
	struct generated_key key;

	assert_true(keyfile_load_generated(state_dir, &key, NULL));
	return key;
}

/* Ports with any M_Key at all, if `seed` is 0; else those that are protected by that one's. */
static unsigned count_keyed(struct sim *sim, uint64_t seed)
{
	const struct fabric *devices = sim_fabric(sim);
	unsigned count = 0;

	sim_lock(sim);
	for (uint32_t p = 0; p < devices->ports.count; p++) {
		uint64_t key = field_get64(fabric_port(devices, p)->info, PI_M_KEY);

		count += port_is_endport(devices, p) && key &&
			 (!seed ||
			  (key == m_key_derive(seed, fabric_port(devices, p)->guid) &&
			   port_get(devices, p, PI_M_KEY_PROTECTION) == 1 && port_get(devices, p, PI_M_KEY_LEASE)));
	}
	sim_unlock(sim);
	return count;
}

static void expect_keyed(const struct site *site)
{
	assert_int_not_equal(stored_key(site->state_dir).seed, 0);
	assert_int_equal(count_keyed(site->lab->sim, stored_key(site->state_dir).seed), ENDPORTS);
}

static void reload(struct site *site, const char *yaml)
{
	site_declare(site, yaml);
	json_auto_t *result = daemon_reload(site->daemon, &(struct change_options){ 0 }, NULL);

	assert_non_null(result);
}

static json_int_t planned_key_changes(struct site *site, const char *yaml)
{
	lab_declare(site->lab, yaml);
	json_auto_t *reply = daemon_snapshot(site->daemon, site->lab->spec, NULL);

	return json_integer_value(json_object_get(reply, "m_key_changes"));
}

static void note_answer(const struct smp_request *request, const struct smp_reply *reply)
{
	*(bool *)request->context = reply->outcome == SMP_ANSWERED;
}

/* An SMP without a key, from a host to its own P_Key table. A Set makes it a full member of the default partition. */
static bool is_answered(struct site *site, const char *name, unsigned method)
{
	g_autoptr(transport_t) transport = sim_attach(site->lab->sim, host(site, name));
	g_autoptr(smp_pipeline_t) smp = smp_pipeline_new(transport, &(struct spec_smp){ 1, 1, 10, 0 });
	bool answered = false;

	smp_submit(smp, &(struct smp_request){ .method = (uint8_t)method,
					       .attribute = UMAD_SM_ATTR_PKEY_TABLE,
					       .data = { 0xff, 0xff },
					       .done = note_answer,
					       .context = &answered });
	assert_true(smp_drain(smp, NULL));
	return answered;
}

static void a_host_reads_its_table_but_cannot_write_it(void **state)
{
	g_autoptr(site_t) site = running_site(RED);
	g_autoptr(site_t) open = running_site(WITH("generate_m_key: false"));

	expect_keyed(site);
	assert_says(site, IN_SYNC);
	assert_true(is_answered(site, TENANT, UMAD_METHOD_GET));
	assert_int_equal(sim_totals(site->lab->sim).bad_keys, 0);
	assert_false(is_answered(site, TENANT, UMAD_METHOD_SET));
	assert_int_equal(fabric_port(site->lab->devices, host(site, TENANT))->pkeys[0], PKEY_DEFAULT);
	assert_true(is_answered(open, TENANT, UMAD_METHOD_SET));
	assert_int_equal(stored_key(open->state_dir).seed, 0);
}

static void the_key_outlasts_restarts_and_reboots(void **state)
{
	g_autoptr(site_t) site = running_site(WITH("m_key_lease: 0s"));
	uint64_t seed = stored_key(site->state_dir).seed;
	uint32_t node = topology_node(site->lab->devices, TENANT);

	assert_int_equal(site_run(site, 700000), 0);
	assert_int_equal(planned_key_changes(site, RED), 0);
	site_start(site);
	assert_int_equal(site_run(site, 3000), 0);
	sim_power(site->lab->sim, node, false);
	sim_power(site->lab->sim, node, true);
	assert_int_equal(count_keyed(site->lab->sim, 0), ENDPORTS - 1);
	site_run(site, 3000);
	assert_int_equal(count_keyed(site->lab->sim, seed), ENDPORTS);
}

static void expect_key_on_disk(struct sim *sim, const struct sim_set *set, void *context)
{
	if (set->attribute == UMAD_SM_ATTR_PORT_INFO && field_get64(set->data, PI_M_KEY))
		assert_int_equal(field_get64(set->data, PI_M_KEY),
				 m_key_derive(stored_key(context).seed, fabric_port(sim_fabric(sim), set->port)->guid));
}

static void no_port_gets_it_before_it_is_stored(void **state)
{
	g_autoptr(site_t) site = site_new(topology_two_level(3, 2, 2), RED);
	g_autofree char *path = g_build_filename(site->state_dir, GENERATED_KEY_NAME, NULL);
	struct stat status;

	site_start(site);
	sim_observe(site->lab->sim, expect_key_on_disk, site->state_dir);
	assert_int_equal(mkdir(path, 0700), 0);
	site_run(site, 3000);
	assert_says(site, "the generated M_Key is not available");
	assert_int_equal(count_keyed(site->lab->sim, 0), 0);
	assert_int_equal(rmdir(path), 0);
	site_run(site, 3000);
	expect_keyed(site);
	assert_says(site, IN_SYNC);
	assert_true(!stat(path, &status) && (status.st_mode & 0777) == 0600);
}

static void removing_the_file_rotates_the_key(void **state)
{
	g_autoptr(site_t) site = running_site(RED);
	g_autofree char *path = g_build_filename(site->state_dir, GENERATED_KEY_NAME, NULL);
	uint64_t first = stored_key(site->state_dir).seed;

	assert_int_equal(unlink(path), 0);
	site_run(site, 3000);
	expect_keyed(site);
	assert_int_not_equal(stored_key(site->state_dir).seed, first);
	assert_int_equal(stored_key(site->state_dir).previous_seed, first);
}

static void only_tenants_that_have_come_into_force_bring_a_key(void **state)
{
	g_autoptr(site_t) site = running_site("");

	site_declare(site, RED "guardrails: {always: [{from: ['at:leaf03:1'], to: ['at:leaf03:2']}]}");
	assert_null(daemon_reload(site->daemon, &(struct change_options){ 0 }, NULL));
	site_run(site, 3000);
	assert_int_equal(stored_key(site->state_dir).seed, 0);
	assert_int_equal(planned_key_changes(site, RED), ENDPORTS);
	reload(site, RED);
	expect_keyed(site);

	site_declare(site, WITH("generate_m_key: false") "guardrails: {always: [{from: [/0005/], to: [/0006/]}]}");
	assert_null(daemon_reload(site->daemon, &(struct change_options){ 0 }, NULL));
	assert_int_equal(site_run(site, 3000), 0);
	expect_keyed(site);
}

static const char *const ways_out[] = { WITH("generate_m_key: false"), WITH("key_file: keys") };

static void opting_out_takes_it_off_the_ports(void **state)
{
	for (size_t i = 0; i < G_N_ELEMENTS(ways_out); i++) {
		g_autoptr(site_t) site = running_site(RED);

		site_write(site, "keys", "sa_key = 0x5a\n");
		assert_true(i || planned_key_changes(site, ways_out[i]) == ENDPORTS);
		reload(site, ways_out[i]);
		assert_int_equal(count_keyed(site->lab->sim, 0), 0);
		assert_int_equal(port_get(site->lab->devices, host(site, TENANT), PI_M_KEY_PROTECTION), 0);
		assert_says(site, IN_SYNC);
		reload(site, RED);
		expect_keyed(site);
	}
}

/* As a command does, with the daemon's state directory. */
static size_t apply_once(struct site *site, const char *yaml)
{
	struct lab *lab = site->lab;

	lab_declare(lab, yaml);
	assert_true(keyfile_load(NULL, site->state_dir, &lab->keyring, NULL));
	lab_restart(lab);
	lab_update(lab);
	generated_key_follow_fabric(&lab->keyring.generated, lab->spec, NULL, lab->seen);
	return lab_apply(lab);
}

static void a_one_shot_apply_keeps_it_up_or_takes_it_off(void **state)
{
	for (size_t i = 0; i < G_N_ELEMENTS(ways_out); i++) {
		g_autoptr(site_t) site = running_site(RED);
		uint32_t node = topology_node(site->lab->devices, TENANT);

		g_clear_pointer(&site->daemon, daemon_free);
		assert_int_equal(apply_once(site, RED), 0);
		sim_power(site->lab->sim, node, false);
		sim_power(site->lab->sim, node, true);
		smp_pause(site->lab->smp, 1000);
		apply_once(site, RED);
		expect_keyed(site);
		assert_int_equal(apply_once(site, ways_out[i]), ENDPORTS);
		assert_int_equal(count_keyed(site->lab->sim, 0), 0);
		assert_int_equal(apply_once(site, RED), 0);
	}
}

static void an_operators_key_replaces_it_and_is_not_replaced(void **state)
{
	g_autoptr(site_t) site = running_site(RED);

	site_write(site, "keys", "m_key = 0x1111222233334444\n");
	reload(site, WITH("key_file: keys"));
	reload(site, RED);
	assert_int_equal(count_keyed(site->lab->sim, 0), ENDPORTS);
	assert_int_equal(field_get64(fabric_port(site->lab->devices, host(site, TENANT))->info, PI_M_KEY),
			 0x1111222233334444);
}

static void violations_neither_flood_the_log_nor_end_the_protection(void **state)
{
	g_autoptr(site_t) site = running_site(RED);
	unsigned logged = 0;

	for (unsigned second = 0; second < 30; second++) {
		is_answered(site, TENANT, UMAD_METHOD_SET);
		site_run(site, 1000);
	}
	g_autoptr(daemon_view_t) view = daemon_view(site->daemon);

	for (size_t i = 0; i < json_array_size(view->events); i++)
		logged += !g_strcmp0(json_string_value(json_object_get(json_array_get(view->events, i), "event")),
				     "trap");
	assert_int_equal(logged, 6);

	sim_set_faults(site->lab->sim, &(struct sim_faults){ .trap_loss = 1 });
	for (unsigned round = 0; round < 10; round++) {
		is_answered(site, TENANT, UMAD_METHOD_SET);
		site_run(site, 65000);
		is_answered(site, TENANT, UMAD_METHOD_GET);
		expect_keyed(site);
	}
}

/* A manager that is not a fabctl, and that accepts any handover. */
static void add_opensm(struct site *site, const char *name, enum sm_state state, uint8_t priority)
{
	struct port *port = fabric_port(site->lab->devices, host(site, name));

	vec_push(&site->lab->devices->managers, (struct manager){ port->guid, true, state, priority, .sm_key = 1 });
	field_set(port->info, PI_CAPABILITIES, field_get(port->info, PI_CAPABILITIES) | CAP_IS_SM);
	sim_describe(site->lab->sim, port->node, name);
}

static void it_stays_off_for_a_trusted_opensm_and_on_for_any_other(void **state)
{
	g_autoptr(site_t) site = running_site(WITH(LISTED));

	add_opensm(site, TENANT, SM_STANDBY, 9);
	site_run(site, 11000);
	assert_says(site, "\"role\":\"master\"");
	expect_keyed(site);
	add_opensm(site, STANDBY, SM_STANDBY, 0);
	site_run(site, 11000);
	assert_says(site, "cannot use the generated M_Key");
	assert_int_equal(count_keyed(site->lab->sim, 0), 0);
	assert_int_equal(planned_key_changes(site, WITH(LISTED)), 0);
}

static void even_a_paused_master_takes_it_off_before_a_handover(void **state)
{
	g_autoptr(site_t) site = running_site(WITH(LISTED));

	assert_true(daemon_pause(site->daemon, NULL));
	add_opensm(site, STANDBY, SM_STANDBY, 9);
	site_run(site, 3000);
	assert_says(site, "\"role\":\"standby\"");
	assert_int_equal(count_keyed(site->lab->sim, 0), 0);
}

static void a_rebooted_host_gets_nothing_by_claiming_to_be_master(void **state)
{
	g_autoptr(site_t) site = running_site(RED);
	uint32_t node = topology_node(site->lab->devices, TENANT);

	sim_power(site->lab->sim, node, false);
	site_run(site, 3000);
	sim_power(site->lab->sim, node, true);
	add_opensm(site, TENANT, SM_MASTER, 9);
	site_run(site, 30000);
	assert_says(site, "\"role\":\"master\"");
	assert_says(site, "is not trusted");
	assert_int_equal(fabric_port(site->lab->devices, host(site, TENANT))->pkeys[0], PKEY_DEFAULT);
	expect_keyed(site);
}

/* Two daemons answer each other, so they need threads and the real clock. Each has the directory of a site. */
struct manager_host {
	struct site *site;
	struct sim *sim;
	const char *name;
};

static struct transport *attach(void *context, GError **error)
{
	const struct manager_host *self = context;

	return sim_attach(self->sim, topology_port(sim_fabric(self->sim), self->name, 1));
}

static void start(struct manager_host *self, int priority)
{
	struct site *site = self->site;

	site->daemon = daemon_new(&(struct daemon_config){ site->file, .state_dir = site->state_dir,
							   .priority = priority, .open = attach, .context = self },
				  NULL);
	assert_non_null(site->daemon);
	daemon_start(site->daemon);
}

#define await(condition)                                           \
	for (unsigned tries_ = 0; !(condition); g_usleep(10000)) { \
		if (++tries_ == 6000)                              \
			fail_msg("never true: " #condition);       \
	}

struct pair {
	struct manager_host master, standby;
};

/* With the master running, and the standby yet to start. */
static void pair_start(struct pair *pair, const char *yaml)
{
	struct sim *sim = sim_new(topology_two_level(3, 2, 2), SIM_CLOCK_REAL);

	pair->master = (struct manager_host){ site_new(topology_two_level(1, 1, 1), yaml), sim, "node0001 mlx5_0" };
	pair->standby = (struct manager_host){ site_new(topology_two_level(1, 1, 1), yaml), sim, STANDBY };
	start(&pair->master, 5);
	await(count_keyed(sim, 0) == ENDPORTS);
}

static void pair_free(struct pair *pair)
{
	site_free(pair->master.site);
	site_free(pair->standby.site);
	sim_free(pair->master.sim);
}

static void copy_key(const struct pair *pair)
{
	g_autofree char *path = g_build_filename(pair->master.site->state_dir, GENERATED_KEY_NAME, NULL);
	g_autofree char *text = NULL;

	assert_true(g_file_get_contents(path, &text, NULL, NULL));
	site_write(pair->standby.site, "state/" GENERATED_KEY_NAME, text);
}

#define QUICK "failover: 1s, sweep_interval: 1s, m_key_lease: 2s, "

static void a_trusted_standby_is_not_locked_out_and_one_copy_mends_it(void **state)
{
	struct pair pair;

	pair_start(&pair, WITH(QUICK LISTED));
	uint64_t seed = stored_key(pair.master.site->state_dir).seed;

	start(&pair.standby, 1);
	await(site_says(pair.master.site, "on that standby, run `scp -p "));
	await(site_says(pair.standby.site, "keeps that off the ports; here, run `scp -p node0001:"));
	await(count_keyed(pair.master.sim, 0) == 0);
	assert_int_equal(stored_key(pair.standby.site->state_dir).seed, 0);
	copy_key(&pair);
	await(count_keyed(pair.master.sim, seed) == ENDPORTS);
	await(site_says(pair.master.site, IN_SYNC) && site_says(pair.standby.site, "\"findings\":[]"));
	g_clear_pointer(&pair.master.site->daemon, daemon_free);
	await(site_says(pair.standby.site, "\"role\":\"master\"," IN_SYNC));
	assert_int_equal(count_keyed(pair.master.sim, seed), ENDPORTS);
	assert_int_equal(sim_totals(pair.master.sim).bad_keys, 0);
	pair_free(&pair);
}

static void a_better_manager_without_the_key_gets_open_ports(void **state)
{
	struct pair pair;

	pair_start(&pair, WITH(QUICK LISTED));
	start(&pair.standby, 9);
	await(site_says(pair.standby.site, "lacks the generated M_Key") && site_says(pair.standby.site, "\"drifted\""));
	await(site_says(pair.master.site, "this standby lacks"));
	assert_int_equal(count_keyed(pair.master.sim, 0), 0);
	assert_int_equal(sim_totals(pair.master.sim).bad_keys, 0);
	pair_free(&pair);
}

static void an_untrusted_standby_takes_over_when_the_lease_has_run_out(void **state)
{
	struct pair pair;

	pair_start(&pair, WITH(QUICK));
	start(&pair.standby, 9);
	await(site_says(pair.standby.site, "a takeover must wait for the key's lease"));
	await(site_says(pair.master.site, "is not trusted"));
	assert_int_equal(count_keyed(pair.master.sim, stored_key(pair.master.site->state_dir).seed), ENDPORTS);
	g_clear_pointer(&pair.master.site->daemon, daemon_free);
	await(site_says(pair.standby.site, "takes over when their lease of 2 s has run out"));
	await(site_says(pair.standby.site, "\"role\":\"master\"," IN_SYNC));
	assert_int_not_equal(stored_key(pair.standby.site->state_dir).seed, 0);
	assert_int_equal(count_keyed(pair.master.sim, stored_key(pair.standby.site->state_dir).seed), ENDPORTS);
	assert_says(pair.standby.site, "\"failed_reconciles\":0");
	pair_free(&pair);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_host_reads_its_table_but_cannot_write_it),
		cmocka_unit_test(the_key_outlasts_restarts_and_reboots),
		cmocka_unit_test(no_port_gets_it_before_it_is_stored),
		cmocka_unit_test(removing_the_file_rotates_the_key),
		cmocka_unit_test(only_tenants_that_have_come_into_force_bring_a_key),
		cmocka_unit_test(opting_out_takes_it_off_the_ports),
		cmocka_unit_test(a_one_shot_apply_keeps_it_up_or_takes_it_off),
		cmocka_unit_test(an_operators_key_replaces_it_and_is_not_replaced),
		cmocka_unit_test(violations_neither_flood_the_log_nor_end_the_protection),
		cmocka_unit_test(it_stays_off_for_a_trusted_opensm_and_on_for_any_other),
		cmocka_unit_test(even_a_paused_master_takes_it_off_before_a_handover),
		cmocka_unit_test(a_rebooted_host_gets_nothing_by_claiming_to_be_master),
		cmocka_unit_test(a_trusted_standby_is_not_locked_out_and_one_copy_mends_it),
		cmocka_unit_test(a_better_manager_without_the_key_gets_open_ports),
		cmocka_unit_test(an_untrusted_standby_takes_over_when_the_lease_has_run_out),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
