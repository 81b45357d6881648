/* The log between two managers: who has what, and when an operator must choose. */
#include "policies/partitions.h"
#include "tests/support/specs.h"
#include "tests/support/topologies.h"
#include "tests/unit/tenants/pair.h"

#define THIRD TENANTS("2", "3-6")

static void assert_same_log(const struct pair *pair)
{
	assert_string_equal(sm_head(pair->first).id, sm_head(pair->second).id);
}

static void assert_in_sync(const struct sm *sm)
{
	g_autoptr(daemon_view_t) view = daemon_view(sm->daemon);

	assert_false(is_holding(sm));
	assert_int_equal(view->state->sync, SYNC_IN_SYNC);
}

static bool try_apply(struct sm *sm, const char *yaml, GError **error)
{
	g_autoptr(spec_t) spec = NULL;

	spec_replace(&spec, yaml);
	return sm_apply(sm, spec, &(struct change_options){ 0 }, error);
}

static struct port_place uplink(const struct pair *pair)
{
	const struct fabric *devices = pair->managers->devices;

	return (struct port_place){ port_node(devices, topology_port(devices, "leaf02", 5))->guid, 5 };
}

static void drain(const struct pair *pair, struct sm *sm, bool disabled)
{
	const struct port_place place = uplink(pair);

	assert_true(sm_drain(sm, place,
			     &(struct hold){ place.node_guid, place.port_number, disabled, .reason = "swap" }, NULL));
}

static size_t count_holds(const struct sm *sm)
{
	g_autoptr(daemon_view_t) view = daemon_view(sm->daemon);

	return view->state->holds.count;
}

/* Cuts the second manager's leaf off. */
static struct uplinks split(const struct pair *pair)
{
	struct uplinks uplinks = cut_off_leaf(pair, "leaf03");

	managers_run(pair->managers, 2 * SETTLE_MS);
	return uplinks;
}

static void rejoin(const struct pair *pair, struct uplinks uplinks)
{
	plug_uplinks(pair, uplinks);
	managers_run(pair->managers, 2 * SETTLE_MS);
}

static void a_kill_at_any_packet_leaves_the_old_spec_or_the_new_in_sync(void **state)
{
	bool is_applied = false;
	unsigned outcomes[2] = { 0 };

	for (unsigned packets = 1; !is_applied; packets++) {
		g_auto(pair_t) pair = running_pair("version: 1\n" OLD);

		pair.first->sets_allowed = packets;
		is_applied = try_apply(pair.first, NEW, NULL);
		stop(pair.first);
		bool is_new = sm_head(pair.second).number == 2;

		outcomes[is_new]++;
		assert_true(is_new || !is_applied);
		assert_in_sync(pair.second);
		assert_true(holds(&pair, 3, is_new ? BLUE : RED) && !holds(&pair, 3, is_new ? RED : BLUE));
		/* What the master had only begun must not come back as a divergence. */
		apply(pair.second, THIRD);
		start(pair.first);
		assert_in_sync(pair.first);
		assert_same_log(&pair);
		assert_true(holds(&pair, 6, BLUE));
	}
	assert_true(outcomes[0] > 3 && outcomes[1] > 3);
}

static void drains_and_quarantines_outlast_a_failover(void **state)
{
	g_auto(pair_t) pair = running_pair("version: 1\n" OLD);
	uint32_t port = topology_port(pair.managers->devices, "leaf02", 5);

	drain(&pair, pair.first, true);
	assert_true(sm_quarantine(pair.first, "node0002 mlx5_0", "stolen", NULL));
	stop(pair.first);
	power(&pair, 2, false);
	power(&pair, 2, true);
	assert_in_sync(pair.second);
	assert_true(count_holds(pair.second) == 1 && !holds(&pair, 2, RED));

	assert_true(sm_drain(pair.second, uplink(&pair), NULL, NULL) &&
		    sm_quarantine(pair.second, "node0002 mlx5_0", NULL, NULL));
	start(pair.first);
	assert_int_equal(port_get(pair.managers->devices, port, PI_STATE), PORT_ACTIVE);
	assert_true(!count_holds(pair.first) && holds(&pair, 2, RED));
	assert_int_equal(sm_head(pair.first).number, 5);
}

static void an_apply_that_overrides_only_an_edit_must_be_stored_too(void **state)
{
	g_auto(pair_t) pair = running_pair("version: 1\n" OLD);
	g_autoptr(GError) error = NULL;

	pair.first->disk_full = true;
	assert_true(try_apply(pair.first, OLD, NULL));
	sm_write_file(pair.first, "version: 1\n" NEW);
	assert_false(try_apply(pair.first, OLD, &error));
	assert_contains(error->message, "a change that cannot be stored is not made");
	pair.first->disk_full = false;
	assert_true(try_apply(pair.first, OLD, NULL));
	start(pair.first);
	assert_true(sm_reload(pair.first, &(struct change_options){ 0 }, NULL));
	assert_true(holds(&pair, 3, RED) && !holds(&pair, 3, BLUE));
}

static const char cabled[] = "version: 1\n"
			     "topology:\n"
			     "  switches: [{name: 'leaf[01-03]'}, {name: 'spine[01-02]'}]\n"
			     "  hosts: [{name: 'node00[01-12] mlx5_0'}]\n"
			     "  links:\n"
			     "    - {from: 'leaf[01-03]:[1-4]', to: 'node00[01-12] mlx5_0:1'}\n"
			     "    - {from: 'leaf[01-03]:5', to: 'spine01:[1-3]'}\n"
			     "    - {from: 'leaf[01-03]:6', to: 'spine02:[1-3]'}\n";

static void a_drained_switch_that_is_away_is_no_drift_after_a_failover(void **state)
{
	for (unsigned has_seen_it = 0; has_seen_it < 2; has_seen_it++) {
		g_auto(pair_t) pair = running_pair(cabled);
		uint32_t spine = topology_node(pair.managers->devices, "spine01");
		const struct port_place place = { fabric_node(pair.managers->devices, spine)->guid, 0 };

		assert_true(sm_drain(pair.first, place, &(struct hold){ place.node_guid, .reason = "firmware" }, NULL));
		sim_power(pair.managers->sim, spine, false);
		managers_run(pair.managers, SETTLE_MS);
		if (!has_seen_it) {
			stop(pair.second);
			sm_erase_state(pair.second);
			start(pair.second);
		}
		stop(pair.first);
		assert_true(has_warning(pair.second, "spine01", "is drained, and away"));
		assert_in_sync(pair.second);
		start(pair.second);
		assert_true(has_warning(pair.second, "spine01", "is drained, and away"));
		assert_int_equal(sm_head(pair.second).number, 2);
		assert_true(sm_drain(pair.second, place, NULL, NULL));
		assert_true(has_error(pair.second, "spine01", "is missing"));
	}
}

static void a_new_master_passes_a_drain_on_to_the_replacement(void **state)
{
	g_auto(pair_t) pair = running_pair(cabled);
	uint32_t spine = topology_node(pair.managers->devices, "spine01");
	struct node *device = fabric_node(pair.managers->devices, spine);
	const struct port_place place = { device->guid, 0 };

	assert_true(sm_drain(pair.first, place, &(struct hold){ place.node_guid, .reason = "swap" }, NULL));
	sim_power(pair.managers->sim, spine, false);
	stop(pair.first);
	device->guid = 0x5eed;
	fabric_set_port_guid(pair.managers->devices, device->first_port, device->guid);
	field_set(device->info, NI_NODE_GUID, device->guid);
	sim_power(pair.managers->sim, spine, true);
	managers_run(pair.managers, SETTLE_MS);
	g_autoptr(daemon_view_t) view = daemon_view(pair.second->daemon);

	assert_int_equal(view->state->holds.count, 1);
	assert_int_equal(view->state->holds.items->node_guid, 0x5eed);
	assert_string_equal(view->state->holds.items->switch_name, "spine01");
}

static void a_change_goes_ahead_without_a_standby_and_says_so(void **state)
{
	g_auto(pair_t) pair = running_pair("version: 1\n" OLD);

	assert_false(has_warning(pair.first, "node0012", "revision"));
	stop(pair.second);
	assert_true(try_apply(pair.first, NEW, NULL) && holds(&pair, 3, BLUE));
	assert_true(has_warning(pair.first, "node0012", "may lack revision 2"));
	pair.second->disk_full = true;
	start(pair.second);
	assert_true(has_warning(pair.first, "node0012", "revisions.db: cannot write it"));
	pair.second->disk_full = false;
	managers_run(pair.managers, SETTLE_MS);
	assert_false(has_warning(pair.first, "node0012", "revision"));
	assert_same_log(&pair);
	assert_int_equal(sm_head(pair.second).outcome, REVISION_COMPLETE);
}

static void fail_if_red(struct sim *sim, const struct sim_set *set, void *context)
{
	assert_false(holds(context, 3, RED));
}

static void a_manager_that_was_away_catches_up_before_it_writes(void **state)
{
	for (unsigned is_blank = 0; is_blank < 2; is_blank++) {
		g_auto(pair_t) pair = running_pair("version: 1\n" OLD);

		stop(pair.first);
		apply(pair.second, NEW);
		/* More than one shipment holds. */
		for (unsigned round = 0; round < 60; round++)
			assert_true(sm_quarantine(pair.second, "node0002 mlx5_0", "again", NULL) &&
				    sm_quarantine(pair.second, "node0002 mlx5_0", NULL, NULL));
		drain(&pair, pair.second, false);
		if (is_blank)
			sm_erase_state(pair.first);
		sim_observe(pair.managers->sim, fail_if_red, &pair);
		start(pair.first);
		sim_observe(pair.managers->sim, NULL, NULL);
		assert_in_sync(pair.first);
		assert_same_log(&pair);
		assert_true(sm_head(pair.first).number == 123 && count_holds(pair.first) == 1);
	}
}

static void a_stale_master_fetches_from_its_standby(void **state)
{
	g_auto(pair_t) pair = running_pair("version: 1\n" OLD);

	stop(pair.first);
	apply(pair.second, NEW);
	stop(pair.second);
	start(pair.first);
	assert_true(is_holding(pair.first));
	start(pair.second);
	assert_in_sync(pair.first);
	assert_true(sm_head(pair.first).number == 2 && holds(&pair, 3, BLUE));
}

static void a_master_that_cannot_store_the_newer_log_hands_over(void **state)
{
	g_auto(pair_t) pair = running_pair("version: 1\n" OLD);

	pair.second->disk_full = true;
	apply(pair.first, NEW);
	stop(pair.first);
	start(pair.first);
	assert_ptr_equal(managers_master(pair.managers), pair.first);
	assert_true(holds(&pair, 3, BLUE) && !has_error(pair.second, "daemon", "/sa: cannot write"));
	pair.second->disk_full = false;
	managers_run(pair.managers, 2 * SETTLE_MS);
	assert_in_sync(pair.first);
	assert_same_log(&pair);
}

static void what_a_master_could_not_store_is_no_error_of_the_standby(void **state)
{
	g_auto(pair_t) pair = running_pair("version: 1\n" OLD);

	stop(pair.first);
	pair.second->disk_full = true;
	assert_false(sm_quarantine(pair.second, "node0002 mlx5_0", "stolen", NULL));
	start(pair.first);
	pair.second->disk_full = false;
	apply(pair.first, NEW);
	assert_false(has_error(pair.second, "daemon", "revisions.db"));
}

static void a_standby_whose_trap_was_lost_asks_for_the_log(void **state)
{
	g_auto(pair_t) pair = running_pair("version: 1\n" OLD);

	stop(pair.second);
	sim_set_faults(pair.managers->sim, &(struct sim_faults){ .trap_loss = 1 });
	assert_true(sm_start(pair.second, NULL));
	managers_run(pair.managers, 1000);
	sim_set_faults(pair.managers->sim, &(struct sim_faults){ 0 });
	assert_true(try_apply(pair.first, NEW, NULL) && has_warning(pair.first, "node0012", "may lack revision 2"));
	managers_run(pair.managers, 2000);
	assert_same_log(&pair);
}

static void a_standby_whose_trap_was_lost_offers_the_log_that_its_master_waits_for(void **state)
{
	for (unsigned is_ahead = 0; is_ahead < 2; is_ahead++) {
		g_auto(pair_t) pair = running_pair("version: 1\n" OLD);

		stop(pair.first);
		if (is_ahead)
			apply(pair.second, NEW);
		stop(pair.second);
		start(pair.first);
		assert_true(is_holding(pair.first));
		sim_set_faults(pair.managers->sim, &(struct sim_faults){ .trap_loss = 1 });
		assert_true(sm_start(pair.second, NULL));
		managers_run(pair.managers, 1000);
		sim_set_faults(pair.managers->sim, &(struct sim_faults){ 0 });
		managers_run(pair.managers, SETTLE_MS);
		assert_same_log(&pair);
		assert_false(is_holding(pair.first));
	}
}

static void a_master_whose_link_was_down_reads_the_fabric_again(void **state)
{
	g_auto(pair_t) pair = running_pair("version: 1\n" OLD);
	struct fabric *devices = pair.managers->devices;
	uint32_t cable = fabric_port(devices, pair.ports[1])->peer;

	stop(pair.second);
	sim_unplug(pair.managers->sim, cable);
	/* As another master would, meanwhile. */
	fabric_port(devices, pair.ports[9])->pkeys[1] = RED | PKEY_FULL;
	sim_plug(pair.managers->sim, cable, pair.ports[1]);
	managers_run(pair.managers, 2000);
	assert_false(holds(&pair, 9, RED));
}

static void a_split_with_changes_on_one_side_heals_by_itself(void **state)
{
	for (unsigned side = 0; side < 2; side++) {
		g_auto(pair_t) pair = running_pair("version: 1\n" OLD);
		struct uplinks uplinks = split(&pair);

		apply(&pair.managers->sm[side], NEW);
		rejoin(&pair, uplinks);
		assert_in_sync(pair.first);
		assert_same_log(&pair);
		assert_true(holds(&pair, 3, BLUE) && !holds(&pair, 3, RED));
	}
}

static void the_same_change_on_both_sides_needs_no_choice(void **state)
{
	g_auto(pair_t) pair = running_pair("version: 1\n" OLD);
	struct uplinks uplinks = split(&pair);

	apply(pair.first, NEW);
	apply(pair.second, NEW);
	rejoin(&pair, uplinks);
	assert_in_sync(pair.first);
	assert_same_log(&pair);
}

static void diverged_logs_grant_nothing_until_an_operator_chooses(void **state)
{
	for (unsigned kept = 0; kept < 2; kept++) {
		g_auto(pair_t) pair = running_pair("version: 1\n" OLD);
		g_autoptr(GError) error = NULL;
		struct uplinks uplinks = split(&pair);

		power(&pair, 6, false);
		apply(pair.first, THIRD);
		apply(pair.second, TENANTS("2-4,6", "5"));
		rejoin(&pair, uplinks);
		power(&pair, 6, true);
		assert_true(is_holding(pair.first) && !holds(&pair, 6, RED) && !holds(&pair, 6, BLUE));
		assert_true(has_error(pair.first, "node0012", "diverged from this one after revision 1"));
		assert_false(sm_resume(pair.first, NULL, NULL) || try_apply(pair.first, NEW, &error));
		assert_contains(error->message, "--keep-log");
		assert_true(sm_quarantine(pair.first, "node0008 mlx5_0", "still possible", NULL));

		/* Neither a restart nor a failover makes the choice. */
		stop(pair.first);
		assert_true(is_holding(pair.second));
		start(pair.first);
		assert_true(sm_resume(managers_master(pair.managers), &pair.managers->sm[kept], NULL));
		managers_run(pair.managers, SETTLE_MS);
		assert_in_sync(pair.first);
		assert_same_log(&pair);
		assert_true(holds(&pair, 6, kept ? RED : BLUE) && holds(&pair, 3, kept ? RED : BLUE));
	}
}

static void a_chosen_log_wins_over_a_file_that_was_edited_before(void **state)
{
	g_auto(pair_t) pair = running_pair("version: 1\n" OLD);
	struct uplinks uplinks = split(&pair);

	apply(pair.first, THIRD);
	apply(pair.second, TENANTS("2-4,6", "5"));
	rejoin(&pair, uplinks);
	sm_write_file(pair.second, "version: 1\n" TENANTS("2-4,6-7", "5"));
	assert_true(sm_reload(pair.second, &(struct change_options){ 0 }, NULL));
	assert_true(sm_resume(pair.first, pair.second, NULL));
	managers_run(pair.managers, SETTLE_MS);
	pair.first->priority = 0;
	start(pair.first);
	assert_in_sync(pair.second);
	assert_true(holds(&pair, 6, RED) && !holds(&pair, 7, RED));
}

static void no_choice_of_log_ends_a_quarantine(void **state)
{
	for (unsigned kept = 0; kept < 2; kept++) {
		g_auto(pair_t) pair = running_pair("version: 1\n" TENANTS("2-4,9", "5"));

		assert_true(sm_quarantine(pair.first, "node0004 mlx5_0", "before", NULL));
		struct uplinks uplinks = split(&pair);

		assert_true(sm_quarantine(&pair.managers->sm[kept], "node0004 mlx5_0", NULL, NULL) &&
			    sm_quarantine(pair.first, "node0002 mlx5_0", "here", NULL) &&
			    sm_quarantine(pair.second, "node0003 mlx5_0", "from the other part", NULL));
		rejoin(&pair, uplinks);
		assert_true(is_holding(pair.first) && !holds(&pair, 3, RED));
		assert_string_equal(sm_head(pair.first).by.source, "quarantine");
		assert_true(sm_resume(pair.first, &pair.managers->sm[kept], NULL));
		managers_run(pair.managers, SETTLE_MS);
		stop(pair.first);
		assert_in_sync(pair.second);
		assert_true(!holds(&pair, 2, RED) && !holds(&pair, 3, RED) && holds(&pair, 4, RED));
	}
}

static void remove_file(const struct sm *sm, const char *name)
{
	g_autofree char *path = g_build_filename(sm->state_dir, name, NULL);

	assert_int_equal(remove(path), 0);
}

static void copy_file(const struct sm *from, const struct sm *to, const char *name)
{
	g_autofree char *source = g_build_filename(from->state_dir, name, NULL);
	g_autofree char *target = g_build_filename(to->state_dir, name, NULL);
	g_autofree char *bytes = NULL;
	gsize size = 0;

	assert_true(g_file_get_contents(source, &bytes, &size, NULL) &&
		    g_file_set_contents(target, bytes, (gssize)size, NULL));
}

static void a_disabled_link_can_be_enabled_whichever_file_knew_of_it(void **state)
{
	for (unsigned has_log = 0; has_log < 2; has_log++) {
		g_auto(pair_t) pair = running_pair("version: 1\n" OLD);
		uint32_t port = topology_port(pair.managers->devices, "leaf02", 5);

		stop(pair.second);
		drain(&pair, pair.first, true);
		stop(pair.first);
		remove_file(pair.first, has_log ? "memory" : "revisions.db");
		/* As in an upgrade, the first log that it gets is of a manager that never knew of the drain. */
		if (!has_log) {
			start(pair.second);
			assert_true(sm_resume(pair.second, NULL, NULL));
		}
		start(pair.first);
		assert_true(sm_drain(pair.first, uplink(&pair), NULL, NULL));
		managers_run(pair.managers, SETTLE_MS);
		assert_int_equal(port_get(pair.managers->devices, port, PI_STATE), PORT_ACTIVE);
	}
}

static void a_copy_of_the_masters_state_does_not_wait_for_itself(void **state)
{
	g_auto(pair_t) pair = running_pair("version: 1\n" OLD);

	stop(pair.second);
	copy_file(pair.first, pair.second, "memory");
	start(pair.second);
	stop(pair.first);
	assert_false(has_warning(pair.second, "node0012", "cannot be reached"));
	assert_true(has_warning(pair.second, "node0001", "cannot be reached"));
}

static void a_spec_that_an_operator_has_confirmed_does_not_give_way_unasked(void **state)
{
	g_auto(pair_t) pair = running_pair("version: 1\n" OLD);

	stop(pair.second);
	apply(pair.first, NEW);
	stop(pair.first);
	start(pair.second);
	pair.second->disk_full = true;
	assert_false(sm_resume(pair.second, NULL, NULL));
	pair.second->disk_full = false;
	assert_true(sm_resume(pair.second, NULL, NULL) && holds(&pair, 3, RED));
	start(pair.first);
	assert_true(holds(&pair, 3, RED));
	assert_true(has_error(managers_master(pair.managers), "node00", "diverged"));
}

static void a_failover_does_not_apply_the_standbys_own_file(void **state)
{
	g_auto(pair_t) pair = running_pair("version: 1\n" OLD);

	sm_write_file(pair.second, "version: 1\n" NEW);
	assert_true(sm_reload(pair.second, &(struct change_options){ .allow_disruption = true }, NULL));
	stop(pair.first);
	assert_true(!is_holding(pair.second) && holds(&pair, 3, RED));
	assert_true(has_error(pair.second, "daemon", "changed while this manager stood by"));
	assert_true(sm_reload(pair.second, &(struct change_options){ 0 }, NULL) && holds(&pair, 3, BLUE));
}

static void a_file_that_was_edited_for_a_restart_comes_into_force_at_the_handover(void **state)
{
	g_auto(pair_t) pair = running_pair("version: 1\n" OLD);

	stop(pair.first);
	sm_write_file(pair.first, "version: 1\n" NEW);
	start(pair.first);
	assert_in_sync(pair.first);
	assert_same_log(&pair);
	assert_true(holds(&pair, 3, BLUE));
}

static void each_manager_keeps_the_priority_of_its_own_file(void **state)
{
	g_auto(pair_t) pair = running_pair("version: 1\n" OLD);

	pair.first->priority = pair.second->priority = -1;
	sm_write_file(pair.second, "version: 1\nsubnet: {manager: {priority: 3}}\n" OLD);
	start(pair.second);
	sm_write_file(pair.first, "version: 1\nsubnet: {manager: {priority: 9}}\n" NEW);
	start(pair.first);
	for (unsigned restarts = 0; restarts < 2; restarts++) {
		g_autoptr(daemon_view_t) view = daemon_view(pair.second->daemon);

		assert_same_log(&pair);
		assert_true(view->state->role == DAEMON_STANDBY && view->state->priority == 3);
		start(pair.second);
	}
}

static void a_rollback_brings_no_priority(void **state)
{
	g_auto(pair_t) pair = running_pair("version: 1\n" OLD);
	g_autoptr(spec_t) earlier = NULL;
	g_autoptr(GError) error = NULL;

	pair.first->priority = -1;
	sm_write_file(pair.first, "version: 1\nsubnet: {manager: {priority: 15}}\n" NEW);
	start(pair.first);
	spec_replace(&earlier, OLD);
	assert_true(sm_apply(pair.first, earlier, &(struct change_options){ .rollback_to = 1 }, NULL));
	for (unsigned restarts = 0; restarts < 2; restarts++) {
		g_autoptr(daemon_view_t) view = daemon_view(pair.first->daemon);

		assert_true(view->state->priority == 15 && holds(&pair, 3, RED));
		start(pair.first);
	}
	assert_false(sm_confirm(pair.second, &error));
	assert_contains(error->message, "where the master runs, on node0001");
}

static void a_manager_with_other_keys_gets_nothing_and_gives_nothing(void **state)
{
	g_auto(pair_t) pair = running_pair("version: 1\n" OLD);
	g_autofree char *keys = g_build_filename(pair.managers->directory, "other-keys", NULL);

	assert_true(g_file_set_contents_full(keys, "sm_key = 0x5eed0001\nsa_key = 0xbad\n", -1,
					     G_FILE_SET_CONTENTS_NONE, 0600, NULL));
	pair.second->key_file = keys;
	start(pair.second);
	apply(pair.first, NEW);
	assert_true(has_warning(pair.first, "node0012", "does not accept this manager's keys"));
	g_autoptr(daemon_view_t) view = daemon_view(pair.second->daemon);

	assert_true(view->state->head.number == 1 && view->counters.rejected_calls);
	stop(pair.first);
	assert_true(is_holding(pair.second) && !holds(&pair, 3, RED));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_kill_at_any_packet_leaves_the_old_spec_or_the_new_in_sync),
		cmocka_unit_test(drains_and_quarantines_outlast_a_failover),
		cmocka_unit_test(an_apply_that_overrides_only_an_edit_must_be_stored_too),
		cmocka_unit_test(a_drained_switch_that_is_away_is_no_drift_after_a_failover),
		cmocka_unit_test(a_new_master_passes_a_drain_on_to_the_replacement),
		cmocka_unit_test(a_change_goes_ahead_without_a_standby_and_says_so),
		cmocka_unit_test(a_manager_that_was_away_catches_up_before_it_writes),
		cmocka_unit_test(a_stale_master_fetches_from_its_standby),
		cmocka_unit_test(a_master_that_cannot_store_the_newer_log_hands_over),
		cmocka_unit_test(what_a_master_could_not_store_is_no_error_of_the_standby),
		cmocka_unit_test(a_standby_whose_trap_was_lost_asks_for_the_log),
		cmocka_unit_test(a_standby_whose_trap_was_lost_offers_the_log_that_its_master_waits_for),
		cmocka_unit_test(a_master_whose_link_was_down_reads_the_fabric_again),
		cmocka_unit_test(a_split_with_changes_on_one_side_heals_by_itself),
		cmocka_unit_test(the_same_change_on_both_sides_needs_no_choice),
		cmocka_unit_test(diverged_logs_grant_nothing_until_an_operator_chooses),
		cmocka_unit_test(a_chosen_log_wins_over_a_file_that_was_edited_before),
		cmocka_unit_test(no_choice_of_log_ends_a_quarantine),
		cmocka_unit_test(a_disabled_link_can_be_enabled_whichever_file_knew_of_it),
		cmocka_unit_test(a_copy_of_the_masters_state_does_not_wait_for_itself),
		cmocka_unit_test(a_rollback_brings_no_priority),
		cmocka_unit_test(a_spec_that_an_operator_has_confirmed_does_not_give_way_unasked),
		cmocka_unit_test(a_failover_does_not_apply_the_standbys_own_file),
		cmocka_unit_test(a_file_that_was_edited_for_a_restart_comes_into_force_at_the_handover),
		cmocka_unit_test(each_manager_keeps_the_priority_of_its_own_file),
		cmocka_unit_test(a_manager_with_other_keys_gets_nothing_and_gives_nothing),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
