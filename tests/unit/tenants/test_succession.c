/* What a manager may grant after another has been master. Hosts 1 and 12 run the managers. */
#include "policies/partitions.h"
#include "tests/support/specs.h"
#include "tests/support/topologies.h"
#include "tests/unit/tenants/managers.h"

enum { RED = 0x10, BLUE = 0x20, SETTLE_MS = 12000 };

#define TENANTS(red, blue)                                                                 \
	"partitions: [{name: red, pkey: 0x10, full: ['node000[" red "] mlx5_0', /^red/]}," \
	"             {name: blue, pkey: 0x20, full: ['node000[" blue "] mlx5_0']}]\n"
#define OLD TENANTS("2-4", "5")
#define NEW TENANTS("2", "3-5")

struct pair {
	struct managers *managers;
	struct sm *first, *second;
	uint32_t ports[13]; /* by the host's number */
};

static void pair_clear(struct pair *pair)
{
	managers_free(pair->managers);
}

typedef struct pair pair_t;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(pair_t, pair_clear)

static void start(struct sm *sm)
{
	assert_true(sm_start(sm, NULL));
	managers_run(sm->managers, SETTLE_MS);
}

static void stop(struct sm *sm)
{
	sm_kill(sm);
	managers_run(sm->managers, SETTLE_MS);
}

static struct pair running_pair(const char *text)
{
	struct fabric *devices = topology_two_level(3, 2, 4);
	struct pair pair = { 0 };

	for (unsigned host = 1; host < G_N_ELEMENTS(pair.ports); host++) {
		g_autofree char *name = g_strdup_printf("node%04u mlx5_0", host);

		pair.ports[host] = topology_port(devices, name, 1);
	}
	pair.managers = managers_new(devices, (uint32_t[]){ pair.ports[1], pair.ports[12] }, 2);
	pair.first = &pair.managers->sm[0];
	pair.second = &pair.managers->sm[1];
	for (unsigned i = 0; i < 2; i++) {
		sm_write_file(&pair.managers->sm[i], text);
		start(&pair.managers->sm[i]);
	}
	return pair;
}

static bool holds(const struct pair *pair, unsigned host, uint16_t pkey)
{
	const struct port *port = fabric_port(pair->managers->devices, pair->ports[host]);

	return pkeys_find(port->pkeys, port->pkey_count, pkey) & PKEY_FULL;
}

static void power(const struct pair *pair, unsigned host, bool on)
{
	sim_power(pair->managers->sim, fabric_port(pair->managers->devices, pair->ports[host])->node, on);
	managers_run(pair->managers, SETTLE_MS);
}

static void rename_host(const struct pair *pair, unsigned host, const char *description)
{
	sim_describe(pair->managers->sim, fabric_port(pair->managers->devices, pair->ports[host])->node, description);
	managers_run(pair->managers, SETTLE_MS);
}

static bool is_holding(const struct sm *sm)
{
	g_autoptr(daemon_view_t) view = daemon_view(sm->daemon);

	assert_int_equal(view->state->role, DAEMON_MASTER);
	return view->state->partitions_held;
}

static bool has_error(const struct sm *sm, const char *subject, const char *part)
{
	g_autoptr(daemon_view_t) view = daemon_view(sm->daemon);

	vec_each(finding, &view->state->findings.list)
		if (finding->severity == SEVERITY_ERROR && strstr(finding->subject, subject) &&
		    strstr(finding->message, part))
			return true;
	return false;
}

static void apply(struct sm *sm, const char *yaml)
{
	g_autoptr(daemon_view_t) view = daemon_view(sm->daemon);
	const struct scope scope = { view->state->spec, view->state->fabric, view->state->target->identity };
	struct change_options options = { .names = gate_names_to_accept(&scope, false) };
	g_autoptr(spec_t) spec = NULL;

	spec_replace(&spec, yaml);
	assert_true(sm_apply(sm, spec, &options, NULL));
	vec_free(&options.names);
	managers_run(sm->managers, SETTLE_MS);
}

static void a_stale_manager_gives_back_only_what_it_has_seen_held(void **state)
{
	for (unsigned was_away = 0; was_away < 2; was_away++) {
		g_auto(pair_t) pair = running_pair("version: 1\n" OLD);

		if (was_away)
			stop(pair.second);
		power(&pair, 4, false);
		apply(pair.first, NEW);
		stop(pair.first);
		if (was_away)
			start(pair.second);
		assert_true(sm_reload(pair.second, &(struct change_options){ 0 }, NULL));
		for (unsigned host = 2; host <= 4; host++) {
			power(&pair, host, false);
			start(pair.second);
			power(&pair, host, true);
		}
		assert_true(is_holding(pair.second));
		assert_true(holds(&pair, 2, RED) && holds(&pair, 3, BLUE));
		assert_false(holds(&pair, 3, RED) || holds(&pair, 4, RED) || holds(&pair, 4, PKEY_DEFAULT));
		assert_true(has_error(pair.second, "node0003", "waits to join red"));
		assert_true(has_error(pair.second, "node0004", "waits to join red"));
		assert_false(has_error(pair.second, "node0002", ""));

		sm_write_file(pair.second, "version: 1\n" NEW);
		assert_true(sm_reload(pair.second, &(struct change_options){ 0 }, NULL));
		assert_true(!is_holding(pair.second) && holds(&pair, 4, BLUE));
	}
}

static void a_standby_with_the_masters_spec_holds_nothing_back(void **state)
{
	g_auto(pair_t) pair = running_pair("version: 1\n" OLD);

	power(&pair, 4, false);
	stop(pair.first);
	start(pair.second);
	power(&pair, 4, true);
	assert_true(!is_holding(pair.second) && holds(&pair, 4, RED));
}

static void after_a_power_cut_the_hold_ends_when_the_managers_agree(void **state)
{
	g_auto(pair_t) pair = running_pair("version: 1\n" OLD);

	stop(pair.second);
	stop(pair.first);
	for (uint32_t n = 0; n < 2 * pair.managers->devices->nodes.count; n++)
		sim_power(pair.managers->sim, n / 2, n % 2);
	start(pair.first);
	assert_true(is_holding(pair.first) && !holds(&pair, 2, RED));
	start(pair.second);
	assert_true(!is_holding(pair.first) && holds(&pair, 2, RED));
}

static void a_hold_that_could_not_be_stored_outlasts_a_restart(void **state)
{
	g_auto(pair_t) pair = running_pair("version: 1\n" OLD);

	pair.second->disk_full = true;
	apply(pair.first, NEW);
	stop(pair.first);
	start(pair.second);
	assert_true(is_holding(pair.second) && !holds(&pair, 3, RED));
}

static void resume_does_not_let_a_stale_spec_open_the_tenants(void **state)
{
	g_auto(pair_t) pair = running_pair("version: 1\n");
	g_autoptr(GError) error = NULL;

	apply(pair.first, OLD);
	stop(pair.first);
	power(&pair, 2, false);
	power(&pair, 2, true);
	assert_false(sm_resume(pair.second, &error));
	assert_contains(error->message, "--allow-disruption");
	assert_true(is_holding(pair.second) && holds(&pair, 2, RED) && !holds(&pair, 2, PKEY_DEFAULT));
}

static void a_failover_neither_accepts_a_name_nor_undoes_one(void **state)
{
	for (unsigned accepted = 0; accepted < 2; accepted++) {
		g_auto(pair_t) pair = running_pair("version: 1\n" OLD);

		rename_host(&pair, 5, "red5");
		if (accepted)
			apply(pair.first, OLD);
		stop(pair.first);
		power(&pair, 5, false);
		power(&pair, 5, true);
		assert_int_equal(holds(&pair, 5, RED), accepted);
		assert_int_equal(holds(&pair, 5, BLUE), !accepted);
		assert_int_equal(has_error(pair.second, "node0005", "describes itself as `red5`"), !accepted);
	}
}

static void a_name_that_was_given_up_under_another_master_gives_nothing(void **state)
{
	g_auto(pair_t) pair = running_pair("version: 1\n" OLD);

	rename_host(&pair, 5, "red5");
	apply(pair.first, OLD);
	power(&pair, 5, false);
	stop(pair.first);
	rename_host(&pair, 5, FACTORY_DESCRIPTION);
	power(&pair, 5, true);
	rename_host(&pair, 5, "red5");
	assert_false(holds(&pair, 5, BLUE));
	apply(pair.second, OLD);
	assert_true(holds(&pair, 5, RED));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_stale_manager_gives_back_only_what_it_has_seen_held),
		cmocka_unit_test(a_standby_with_the_masters_spec_holds_nothing_back),
		cmocka_unit_test(after_a_power_cut_the_hold_ends_when_the_managers_agree),
		cmocka_unit_test(a_hold_that_could_not_be_stored_outlasts_a_restart),
		cmocka_unit_test(resume_does_not_let_a_stale_spec_open_the_tenants),
		cmocka_unit_test(a_failover_neither_accepts_a_name_nor_undoes_one),
		cmocka_unit_test(a_name_that_was_given_up_under_another_master_gives_nothing),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
