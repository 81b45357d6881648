/* Clients' changes within their delegations, through the daemon. */
#include "controller/manager/daemon/model.h"
#include "controller/reconcile/driver/driver.h"
#include "controller/reconcile/driver/writes.h"
#include "policies/partitions.h"
#include "tests/support/specs.h"
#include "tests/support/topologies.h"
#include "tests/unit/tenants/pair.h"

enum { JOB = 0x100, OTHER_JOB = 0x101, CLOUD = 0x200 };

#define FILE_TENANT "partitions: [{name: red, pkey: 0x10, exclusive: true, full: ['at:leaf01:[2-3]']}]\n"
#define DELEGATIONS(slurm)                                   \
	"delegations:\n"                                     \
	"  - {name: slurm, pkeys: 0x100-0x1ff, " slurm "}\n" \
	"  - {name: cloud, pkeys: 0x200, ports: ['at:leaf02:[1-4]']}\n"
#define PORTS "ports: ['at:leaf01:[3-4]', 'at:leaf02:[1-4]']"
#define USUAL FILE_TENANT DELEGATIONS(PORTS)

static struct pair running_with(const char *yaml)
{
	g_autofree char *text = g_strconcat("version: 1\n", yaml, NULL);

	return running_pair(text);
}

static uint64_t guid_of(const struct pair *pair, unsigned host)
{
	return fabric_port(pair->managers->devices, pair->ports[host])->guid;
}

/* NULL if it is done. Release with g_error_free(). */
static GError *ask(struct sm *sm, struct delegation_request request, struct member_request member)
{
	GError *error = NULL;

	request.delegation = request.delegation ? request.delegation : request.pkey == CLOUD ? "cloud" : "slurm";
	request.members = &member;
	request.member_count = member.guid || member.host || member.selector || member.port_id;
	sm_delegate(sm, &request, &error);
	return error;
}

static GError *add(const struct pair *pair, uint16_t pkey, unsigned host)
{
	return ask(managers_master(pair->managers), (struct delegation_request){ .pkey = pkey },
		   (struct member_request){ guid_of(pair, host), .full = true });
}

static GError *take_out(const struct pair *pair, uint16_t pkey, const char *selector)
{
	return ask(managers_master(pair->managers),
		   (struct delegation_request){ .verb = DELEGATE_REMOVE, .pkey = pkey },
		   (struct member_request){ .selector = selector });
}

#define assert_done(call)                                \
	do {                                             \
		g_autoptr(GError) error_ = (call);       \
		if (error_)                              \
			fail_msg("%s", error_->message); \
	} while (0)
#define assert_refusal(call, refusal, part)              \
	do {                                             \
		g_autoptr(GError) error_ = (call);       \
		assert_non_null(error_);                 \
		assert_contains(error_->message, part);  \
		assert_int_equal(error_->code, refusal); \
	} while (0)

static struct delegated_count count(const struct sm *sm)
{
	g_autoptr(daemon_view_t) view = daemon_view(sm->daemon);

	return delegated_count(view->state->delegated, NULL);
}

static uint16_t first_key(const struct pair *pair, unsigned host)
{
	return fabric_port(pair->managers->devices, pair->ports[host])->pkeys[0] & PKEY_BASE;
}

static GError *try_apply(struct sm *sm, const char *yaml, bool allow_disruption)
{
	g_autoptr(spec_t) spec = NULL;
	GError *error = NULL;

	spec_replace(&spec, yaml);
	sm_apply(sm, spec, &(struct change_options){ .allow_disruption = allow_disruption }, &error);
	managers_run(sm->managers, SETTLE_MS);
	return error;
}

static void a_member_has_its_key_when_the_call_returns_and_a_repeat_changes_nothing(void **state)
{
	g_auto(pair_t) pair = running_with(USUAL);

	assert_done(add(&pair, JOB, 5));
	assert_true(holds(&pair, 5, JOB));
	assert_false(holds(&pair, 5, PKEY_DEFAULT));
	const struct revision made = sm_head(pair.first);

	assert_string_equal(made.by.author, "slurm");
	assert_string_equal(made.by.note, "slurm adds node0005 mlx5_0 to 0x0100");
	assert_done(add(&pair, JOB, 5));
	assert_done(take_out(&pair, JOB, "node0006"));
	assert_done(take_out(&pair, OTHER_JOB, "node0005"));
	assert_int_equal(sm_head(pair.first).number, made.number);
	assert_int_equal(managers_run(pair.managers, SETTLE_MS), 0);
	assert_done(take_out(&pair, JOB, "node0005"));
	assert_false(holds(&pair, 5, JOB));
	assert_int_equal(count(pair.first).partitions, 0);
}

static void delegations_alone_keep_hosts_apart(void **state)
{
	g_auto(pair_t) pair = running_with(DELEGATIONS(PORTS));

	assert_false(holds(&pair, 5, PKEY_DEFAULT));
	assert_refusal(try_apply(pair.first, "", false), 0, "every host could talk");
}

static void what_is_out_of_bounds_is_refused_and_changes_nothing(void **state)
{
	g_auto(pair_t) pair = running_with(
		FILE_TENANT DELEGATIONS(PORTS ", max_members: 2, max_partitions: 1, sls: [0, 2-3], max_rate: 100"));
	const struct member_request none = { 0 };

	assert_done(add(&pair, JOB, 5));
	assert_done(add(&pair, JOB, 6));
	uint64_t revision = sm_head(pair.first).number;

	assert_refusal(add(&pair, 0x10, 7), REFUSED_OUT_OF_BOUNDS, "use 0x0100-0x01ff");
	assert_refusal(add(&pair, PKEY_DEFAULT, 7), REFUSED_OUT_OF_BOUNDS, "outside the delegation");
	assert_refusal(add(&pair, JOB, 9), REFUSED_OUT_OF_BOUNDS, "not among the ports");
	assert_refusal(add(&pair, JOB, 7), REFUSED_OUT_OF_BOUNDS, "at most 2 members");
	assert_refusal(ask(pair.first, (struct delegation_request){ .pkey = OTHER_JOB }, none), REFUSED_OUT_OF_BOUNDS,
		       "max_partitions");
	assert_refusal(ask(pair.first, (struct delegation_request){ .pkey = JOB },
			   (struct member_request){ .guid = 0x0200000000000001 }),
		       REFUSED_OUT_OF_BOUNDS, "not among the ports");
	assert_refusal(ask(pair.first, (struct delegation_request){ .pkey = JOB },
			   (struct member_request){ .selector = "node00[08-09]" }),
		       REFUSED_OUT_OF_BOUNDS, "node0009");
	assert_refusal(ask(pair.first, (struct delegation_request){ .pkey = JOB },
			   (struct member_request){ .selector = "hosts" }),
		       REFUSED_OUT_OF_BOUNDS, "not among the ports");
	assert_refusal(ask(pair.first, (struct delegation_request){ "cloud", DELEGATE_DELETE, .pkey = JOB }, none),
		       REFUSED_OUT_OF_BOUNDS, "outside the delegation");
	assert_refusal(ask(pair.first,
			   (struct delegation_request){ .pkey = JOB, .settings = { .has_sl = true, .sl = 1 } }, none),
		       REFUSED_OUT_OF_BOUNDS, "SL 1");
	assert_refusal(ask(pair.first, (struct delegation_request){ .pkey = JOB, .settings.rate_mbps = 200000 }, none),
		       REFUSED_OUT_OF_BOUNDS, "200 Gb/s");
	assert_refusal(ask(pair.first, (struct delegation_request){ .pkey = JOB, .settings.name = "a\033[2J" }, none),
		       REFUSED_INVALID, "printable");
	assert_refusal(ask(pair.second, (struct delegation_request){ .pkey = JOB }, none), REFUSED_NOT_MASTER,
		       "node0001");
	assert_int_equal(sm_head(pair.first).number, revision);
	assert_int_equal(managers_run(pair.managers, SETTLE_MS), 0);
}

static void partitions_are_exclusive_and_a_refusal_names_no_other_tenant(void **state)
{
	g_auto(pair_t) pair = running_with(USUAL);

	assert_done(add(&pair, JOB, 5));
	assert_refusal(add(&pair, OTHER_JOB, 5), REFUSED_CONFLICT, "slurm/api_pkey_0x100");
	assert_refusal(add(&pair, CLOUD, 5), REFUSED_CONFLICT, "a partition outside this delegation");
	assert_refusal(add(&pair, JOB, 3), REFUSED_CONFLICT, "a partition outside this delegation");
	assert_done(try_apply(pair.first, FILE_TENANT DELEGATIONS(PORTS ", exclusive: false"), false));
	assert_done(add(&pair, OTHER_JOB, 5));
	assert_done(add(&pair, JOB, 3));
	assert_true(holds(&pair, 5, JOB) && holds(&pair, 5, OTHER_JOB) && holds(&pair, 3, JOB));
}

static void guardrails_bind_clients_and_count_hosts_that_are_down(void **state)
{
	g_auto(pair_t) pair = running_with(USUAL "guardrails:\n  max_disrupted_ports: 1\n"
						 "  never: [{from: 'at:leaf02:1', to: 'at:leaf02:2'}]\n");

	assert_done(add(&pair, JOB, 5));
	assert_done(add(&pair, JOB, 7));
	power(&pair, 6, false);
	assert_refusal(add(&pair, JOB, 6), REFUSED_CONFLICT, "guardrails.never");
	assert_refusal(take_out(&pair, JOB, "all"), REFUSED_CONFLICT, "max_disrupted_ports");
	assert_done(add(&pair, OTHER_JOB, 6));
	power(&pair, 6, true);
	assert_true(holds(&pair, 6, OTHER_JOB) && holds(&pair, 5, JOB));
}

static void a_full_table_and_a_second_index0_are_refused(void **state)
{
	g_auto(pair_t) pair = running_with(FILE_TENANT DELEGATIONS(PORTS ", exclusive: false"));
	const struct member_request at_index0 = { guid_of(&pair, 5), .full = true, .index0 = true };
	GError *error = NULL;
	uint16_t pkey = JOB;

	assert_done(ask(pair.first, (struct delegation_request){ .pkey = JOB }, at_index0));
	assert_done(add(&pair, JOB, 6));
	assert_int_equal(first_key(&pair, 5), JOB);
	assert_int_equal(first_key(&pair, 6), PKEY_DEFAULT);
	assert_refusal(ask(pair.first, (struct delegation_request){ .pkey = OTHER_JOB }, at_index0), REFUSED_CONFLICT,
		       "index 0");
	while (!(error = add(&pair, ++pkey, 5)))
		continue;
	assert_refusal(error, REFUSED_CONFLICT, "is full");
	assert_true(holds(&pair, 5, pkey - 1));
	assert_false(has_error(pair.first, "", ""));
}

static void members_outlast_an_apply_a_restart_and_a_failover(void **state)
{
	g_auto(pair_t) pair = running_with(USUAL);

	assert_done(add(&pair, JOB, 5));
	assert_done(try_apply(pair.first, USUAL "routing: {rebalance: manual}\n", false));
	start(pair.first);
	assert_done(add(&pair, JOB, 6));
	stop(pair.first);
	assert_false(is_holding(pair.second));
	assert_true(holds(&pair, 5, JOB) && holds(&pair, 6, JOB));
	assert_done(take_out(&pair, JOB, "node0005"));
	start(pair.first);
	assert_false(is_holding(pair.first));
	assert_true(!holds(&pair, 5, JOB) && holds(&pair, 6, JOB));
}

static void a_standby_that_missed_a_change_holds_the_partitions(void **state)
{
	g_auto(pair_t) pair = running_with(USUAL);

	assert_done(add(&pair, JOB, 5));
	stop(pair.second);
	assert_done(take_out(&pair, JOB, "node0005"));
	assert_done(add(&pair, JOB, 6));
	stop(pair.first);
	start(pair.second);
	assert_true(!holds(&pair, 5, JOB) && holds(&pair, 6, JOB));
	assert_refusal(add(&pair, JOB, 7), REFUSED_FOR_NOW, "holds");
	g_autoptr(GError) objection = NULL;

	assert_false(sm_resume(pair.second, NULL, &objection));
	assert_contains(objection->message, "node[0005-0006] mlx5_0 are not as recorded");
	assert_true(sm_resume_with(pair.second, &(struct change_options){ .adopt_members = true }, NULL));
	assert_done(add(&pair, JOB, 7));
	assert_true(!holds(&pair, 5, JOB) && holds(&pair, 6, JOB) && holds(&pair, 7, JOB));
}

static void the_file_comes_first_and_strands_the_members_in_its_way(void **state)
{
	static const char *const rivals[] = {
		"partitions: [{name: red, pkey: 0x10, exclusive: true, full: ['at:leaf02:1']}]\n" DELEGATIONS(PORTS),
		"partitions: [{name: red, pkey: 0x10, index0: true, full: ['at:leaf02:1']}]\n" DELEGATIONS(PORTS),
	};
	g_auto(pair_t) pair = running_with(USUAL);

	assert_done(add(&pair, JOB, 6));
	for (size_t i = 0; i < G_N_ELEMENTS(rivals); i++) {
		assert_done(ask(pair.first, (struct delegation_request){ .pkey = JOB },
				(struct member_request){ guid_of(&pair, 5), .full = true, .index0 = true }));
		assert_refusal(try_apply(pair.first, rivals[i], false), 0, "strand 1 member (node0005 mlx5_0)");
		assert_done(try_apply(pair.first, rivals[i], true));
		assert_true(holds(&pair, 5, RED) && !holds(&pair, 5, JOB) && holds(&pair, 6, JOB));
		assert_done(try_apply(pair.first, USUAL, false));
	}
}

static void a_client_cannot_stop_a_timed_revert(void **state)
{
	g_auto(pair_t) pair = running_with(USUAL);
	g_autoptr(spec_t) without_red = NULL;

	spec_replace(&without_red, DELEGATIONS(PORTS));
	assert_true(sm_apply(pair.first, without_red, &(struct change_options){ .confirm_within_ms = 5000 }, NULL));
	assert_done(add(&pair, JOB, 3));
	assert_done(add(&pair, JOB, 4));
	managers_run(pair.managers, SETTLE_MS);
	assert_true(holds(&pair, 3, RED) && !holds(&pair, 3, JOB) && holds(&pair, 4, JOB));
}

static void a_plan_stays_approved_while_clients_change_its_ports(void **state)
{
	g_auto(pair_t) pair = running_with(USUAL);
	g_autoptr(spec_t) spec = NULL;
	struct request request = { .inputs = model_plan_inputs(pair.first->daemon) };

	spec_replace(&spec, "partitions: [{name: red, pkey: 0x10, exclusive: true, full: ['at:leaf01:[2-3]']},\n"
			    "             {name: blue, pkey: 0x20, full: ['at:leaf02:1']}]\n" DELEGATIONS(PORTS));
	request.inputs.target.spec = spec;
	g_autoptr(plan_t) plan = driver_plan(&request, NULL);
	g_autofree char *approved = plan_digest(plan);

	assert_done(ask(pair.first, (struct delegation_request){ .pkey = JOB },
			(struct member_request){ guid_of(&pair, 5), .full = true, .index0 = true }));
	assert_true(sm_apply(pair.first, spec, &(struct change_options){ .approved = approved }, NULL));
	assert_true(holds(&pair, 5, BLUE) && holds(&pair, 5, JOB));
}

static void a_file_that_strands_members_needs_consent_and_then_removes_them(void **state)
{
	static const char narrower[] = FILE_TENANT DELEGATIONS("ports: ['at:leaf02:[3-4]']");
	g_auto(pair_t) pair = running_with(USUAL);

	assert_done(add(&pair, JOB, 5));
	assert_done(add(&pair, JOB, 6));
	assert_done(add(&pair, JOB, 7));
	power(&pair, 6, false);
	assert_refusal(try_apply(pair.first, narrower, false), 0, "strand 2 members (node[0005-0006] mlx5_0)");
	assert_refusal(try_apply(pair.first, FILE_TENANT, false), 0, "strand 3 members");
	assert_int_equal(count(pair.first).members, 3);
	assert_done(try_apply(pair.first, narrower, true));
	assert_done(try_apply(pair.first, USUAL, false));
	power(&pair, 6, true);
	assert_true(!holds(&pair, 5, JOB) && !holds(&pair, 6, JOB) && holds(&pair, 7, JOB));
	assert_int_equal(count(pair.second).members, 1);
}

static void a_member_that_is_cabled_out_of_bounds_loses_its_key(void **state)
{
	g_auto(pair_t) pair = running_with(USUAL);
	const struct fabric *devices = pair.managers->devices;
	uint32_t outside = fabric_port(devices, pair.ports[9])->peer;

	assert_done(add(&pair, JOB, 5));
	sim_unplug(pair.managers->sim, pair.ports[5]);
	sim_unplug(pair.managers->sim, pair.ports[9]);
	sim_plug(pair.managers->sim, pair.ports[5], outside);
	managers_run(pair.managers, SETTLE_MS);
	assert_false(holds(&pair, 5, JOB));
	assert_true(has_warning(pair.first, "node0005", "not among the `ports`"));
	assert_refusal(add(&pair, JOB, 5), REFUSED_OUT_OF_BOUNDS, "not among the ports");
	assert_done(try_apply(pair.first,
			      FILE_TENANT "delegations: [{name: slurm, pkeys: 0x100, " PORTS
					  "}, {name: cloud, pkeys: 0x200, ports: hosts}]\n",
			      false));
	assert_refusal(add(&pair, CLOUD, 5), REFUSED_CONFLICT, "still a member");
	assert_done(take_out(&pair, JOB, "node0005"));
	assert_int_equal(count(pair.first).members, 0);
}

static void a_member_that_a_manager_cannot_place_stays_on_record_with_no_key(void **state)
{
	g_auto(pair_t) pair = running_with(USUAL);
	uint32_t leaf = topology_node(pair.managers->devices, "leaf02");

	assert_done(add(&pair, JOB, 5));
	sim_silence(pair.managers->sim, leaf, true);
	stop(pair.first);
	sm_erase_state(pair.first);
	start(pair.first);
	assert_done(try_apply(pair.first, FILE_TENANT DELEGATIONS("ports: ['at:leaf02:[3-4]']"), true));
	sim_silence(pair.managers->sim, leaf, false);
	managers_run(pair.managers, 3 * SETTLE_MS);
	assert_false(holds(&pair, 5, JOB));
	assert_true(has_warning(pair.first, "node0005", "not among the `ports`"));
	assert_done(take_out(&pair, JOB, "node0005"));
	assert_int_equal(count(pair.first).members, 0);
}

static void a_host_does_not_join_a_job_by_taking_a_name(void **state)
{
	g_auto(pair_t) pair = running_with(USUAL);

	rename_host(&pair, 6, "node0005 mlx5_1");
	assert_done(ask(pair.first, (struct delegation_request){ .pkey = JOB },
			(struct member_request){ .host = "node0005", .full = true }));
	assert_true(holds(&pair, 5, JOB) && !holds(&pair, 6, JOB));
}

static void a_change_that_cannot_be_stored_or_enforced_is_not_made(void **state)
{
	g_auto(pair_t) pair = running_with(USUAL);

	pair.first->disk_full = true;
	assert_refusal(add(&pair, JOB, 5), REFUSED_FOR_NOW, "nothing was changed");
	pair.first->disk_full = false;
	assert_true(sm_quarantine(pair.first, "at:leaf02:2", "stolen", NULL));
	assert_refusal(add(&pair, JOB, 6), REFUSED_CONFLICT, "quarantine");
	assert_true(daemon_pause(pair.first->daemon, NULL));
	assert_refusal(add(&pair, JOB, 5), REFUSED_FOR_NOW, "paused");
	assert_true(sm_resume(pair.first, NULL, NULL));
	managers_run(pair.managers, SETTLE_MS);
	assert_false(holds(&pair, 5, JOB) || holds(&pair, 6, JOB));
}

static void a_key_behind_a_silent_switch_is_not_reported_gone_nor_given_again(void **state)
{
	g_auto(pair_t) pair = running_with(USUAL);
	const struct fabric *devices = pair.managers->devices;
	uint32_t leaf = fabric_port(devices, fabric_port(devices, pair.ports[5])->peer)->node;

	assert_done(add(&pair, JOB, 5));
	sim_silence(pair.managers->sim, leaf, true);
	managers_run(pair.managers, SETTLE_MS);
	assert_refusal(take_out(&pair, JOB, "node0005"), REFUSED_UNFINISHED, "cannot be reached");
	assert_refusal(ask(pair.first, (struct delegation_request){ .verb = DELEGATE_DELETE, .settings.name = "gone" },
			   (struct member_request){ 0 }),
		       REFUSED_UNFINISHED, "cannot be reached");
	assert_refusal(add(&pair, JOB, 4), REFUSED_UNFINISHED, "does not have it yet");
	assert_false(holds(&pair, 4, JOB));
	sim_silence(pair.managers->sim, leaf, false);
	managers_run(pair.managers, 3 * SETTLE_MS);
	assert_done(add(&pair, JOB, 4));
	assert_true(holds(&pair, 4, JOB) && !holds(&pair, 5, JOB));
}

static void managers_that_have_lost_their_state_keep_the_members_on_the_fabric(void **state)
{
	g_auto(pair_t) pair = running_with(USUAL);

	assert_done(ask(pair.first, (struct delegation_request){ .pkey = JOB },
			(struct member_request){ guid_of(&pair, 5), .full = true, .index0 = true }));
	assert_done(add(&pair, CLOUD, 6));
	sm_kill(pair.second);
	sm_kill(pair.first);
	sm_erase_state(pair.first);
	start(pair.first);
	assert_false(is_holding(pair.first));
	assert_true(holds(&pair, 5, JOB) && holds(&pair, 6, CLOUD));
	assert_int_equal(first_key(&pair, 5), JOB);
	assert_int_equal(count(pair.first).members, 2);
}

static void a_network_outlasts_its_ports_and_a_port_is_known_by_its_id(void **state)
{
	g_auto(pair_t) pair = running_with(USUAL);
	const struct delegation_request network = { .pkey = CLOUD, .network_id = "net-1" };
	struct delegation_request removal = network;

	removal.verb = DELEGATE_REMOVE;
	assert_done(
		ask(pair.first, network, (struct member_request){ guid_of(&pair, 5), .port_id = "a", .full = true }));
	assert_done(
		ask(pair.first, network, (struct member_request){ guid_of(&pair, 6), .port_id = "a", .full = true }));
	assert_true(!holds(&pair, 5, CLOUD) && holds(&pair, 6, CLOUD));
	assert_done(ask(pair.first, removal, (struct member_request){ guid_of(&pair, 6), .port_id = "b" }));
	assert_true(holds(&pair, 6, CLOUD));
	assert_refusal(ask(pair.first, (struct delegation_request){ .pkey = CLOUD, .network_id = "net-2" },
			   (struct member_request){ 0 }),
		       REFUSED_CONFLICT, "another network's");
	start(pair.first);
	assert_done(ask(pair.first, removal, (struct member_request){ .port_id = "a" }));
	assert_false(holds(&pair, 6, CLOUD));
	assert_int_equal(count(pair.first).partitions, 1);
}

static void index0_in_the_file_takes_selectors(void **state)
{
	g_auto(pair_t) pair = running_with(
		"partitions: [{name: red, pkey: 0x10, full: ['at:leaf02:[1-2]'], index0: ['at:leaf02:[2-3]']}]\n");

	assert_int_equal(first_key(&pair, 5), PKEY_DEFAULT);
	assert_int_equal(first_key(&pair, 6), RED);
	assert_true(holds(&pair, 5, RED) && !holds(&pair, 7, RED));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_member_has_its_key_when_the_call_returns_and_a_repeat_changes_nothing),
		cmocka_unit_test(delegations_alone_keep_hosts_apart),
		cmocka_unit_test(what_is_out_of_bounds_is_refused_and_changes_nothing),
		cmocka_unit_test(partitions_are_exclusive_and_a_refusal_names_no_other_tenant),
		cmocka_unit_test(guardrails_bind_clients_and_count_hosts_that_are_down),
		cmocka_unit_test(a_full_table_and_a_second_index0_are_refused),
		cmocka_unit_test(members_outlast_an_apply_a_restart_and_a_failover),
		cmocka_unit_test(a_standby_that_missed_a_change_holds_the_partitions),
		cmocka_unit_test(the_file_comes_first_and_strands_the_members_in_its_way),
		cmocka_unit_test(a_client_cannot_stop_a_timed_revert),
		cmocka_unit_test(a_plan_stays_approved_while_clients_change_its_ports),
		cmocka_unit_test(a_file_that_strands_members_needs_consent_and_then_removes_them),
		cmocka_unit_test(a_member_that_is_cabled_out_of_bounds_loses_its_key),
		cmocka_unit_test(a_member_that_a_manager_cannot_place_stays_on_record_with_no_key),
		cmocka_unit_test(a_host_does_not_join_a_job_by_taking_a_name),
		cmocka_unit_test(a_change_that_cannot_be_stored_or_enforced_is_not_made),
		cmocka_unit_test(a_key_behind_a_silent_switch_is_not_reported_gone_nor_given_again),
		cmocka_unit_test(managers_that_have_lost_their_state_keep_the_members_on_the_fabric),
		cmocka_unit_test(a_network_outlasts_its_ports_and_a_port_is_known_by_its_id),
		cmocka_unit_test(index0_in_the_file_takes_selectors),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
