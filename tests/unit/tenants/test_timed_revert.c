/* `apply --confirm-within`, and undoing a change. */
#include "tests/support/specs.h"
#include "tests/unit/tenants/pair.h"

enum { WITHIN_MS = 60000 };

#define GUARDED "guardrails: {max_disrupted_ports: 0, protected: [blue]}\n"

static bool apply_with(struct sm *sm, const char *yaml, struct change_options options, GError **error)
{
	g_autoptr(spec_t) spec = NULL;

	spec_replace(&spec, yaml);
	return sm_apply(sm, spec, &options, error);
}

static void apply_on_trial(struct sm *sm, const char *yaml)
{
	assert_true(apply_with(sm, yaml, (struct change_options){ .confirm_within_ms = WITHIN_MS }, NULL));
}

static void run_until(const struct pair *pair, uint64_t time)
{
	managers_run(pair->managers, (unsigned)(time - managers_now(pair->managers)));
}

static void it_is_reverted_on_time_whatever_befalls_the_managers(void **state)
{
	enum { NOTHING, RESTART, FAILOVER, FAILOVER_TO_SLOW_CLOCK, MISHAPS };

	for (unsigned mishap = 0; mishap < MISHAPS; mishap++) {
		g_auto(pair_t) pair = running_pair("version: 1\n" GUARDED TENANTS("2", "5"));
		uint64_t began = managers_now(pair.managers);

		pair.second->clock_error_ms = mishap == FAILOVER_TO_SLOW_CLOCK ? -86400000 : 0;
		apply_on_trial(pair.first, GUARDED NEW);
		if (mishap)
			sm_kill(pair.first);
		if (mishap == RESTART)
			start(pair.first);
		run_until(&pair, began + WITHIN_MS - 1000);
		assert_true(holds(&pair, 3, BLUE));
		/* That one can only count from when it took over. */
		run_until(&pair, began + WITHIN_MS + (mishap == FAILOVER_TO_SLOW_CLOCK ? 5000 : 500));
		assert_false(holds(&pair, 3, BLUE));
		const struct revision head = sm_head(pair.second);

		assert_string_equal(head.by.source, "rollback");
		assert_true(head.number == 3 && !head.revert_at_ms);
	}
}

static void a_confirmation_outlasts_a_failover(void **state)
{
	g_auto(pair_t) pair = running_pair("version: 1\n" OLD);
	g_autoptr(GError) error = NULL;

	apply_on_trial(pair.first, NEW);
	assert_true(has_warning(pair.first, "daemon", "unless `fabctl confirm`"));
	assert_false(sm_confirm(pair.second, NULL));
	assert_true(sm_confirm(pair.first, NULL));
	stop(pair.first);
	managers_run(pair.managers, 2 * WITHIN_MS);
	assert_true(holds(&pair, 3, BLUE));
	assert_false(sm_confirm(pair.second, &error));
	assert_contains(error->message, "no change waits");
}

static void a_manager_that_may_have_missed_the_confirmation_waits(void **state)
{
	g_auto(pair_t) pair = running_pair("version: 1\n" OLD);

	apply_on_trial(pair.first, NEW);
	stop(pair.first);
	assert_true(sm_confirm(pair.second, NULL));
	stop(pair.second);
	start(pair.first);
	managers_run(pair.managers, 2 * WITHIN_MS);
	assert_true(holds(&pair, 3, BLUE));
	start(pair.second);
	assert_true(!is_holding(pair.first) && holds(&pair, 3, BLUE));
}

static void no_other_change_confirms_it_by_the_way(void **state)
{
	g_auto(pair_t) pair = running_pair("version: 1\n" OLD);
	g_autoptr(GError) error = NULL;

	apply_on_trial(pair.first, NEW);
	assert_false(apply_with(pair.first, TENANTS("2", "3-6"), (struct change_options){ 0 }, &error));
	assert_contains(error->message, "waits to be confirmed");
	assert_true(sm_quarantine(pair.first, "node0002 mlx5_0", "meanwhile", NULL));
	managers_run(pair.managers, WITHIN_MS / 2);

	/* Another on trial starts the time anew, and both go back together. */
	apply_on_trial(pair.first, TENANTS("2", "3-6"));
	managers_run(pair.managers, WITHIN_MS - 1000);
	assert_true(holds(&pair, 6, BLUE));
	managers_run(pair.managers, 2000);
	assert_true(holds(&pair, 3, RED) && !holds(&pair, 6, BLUE) && !holds(&pair, 2, RED));
}

/* Joining or leaving red changes a host's P_Key index 0, which disrupts it. */
#define FRONT(red, blue)                                                                         \
	"partitions: [{name: red, pkey: 0x10, index0: true, full: ['node000[" red "] mlx5_0']}," \
	"             {name: blue, pkey: 0x20, full: ['node000[" blue "] mlx5_0']}]\n"

static void force(struct sm *sm, const char *yaml)
{
	assert_true(apply_with(sm, yaml, (struct change_options){ .allow_disruption = true }, NULL));
}

static void the_cap_does_not_stop_an_undo_but_the_rest_of_the_gate_does(void **state)
{
	const char *before = GUARDED FRONT("2", "5");
	g_auto(pair_t) pair = running_pair("version: 1\n" GUARDED FRONT("2", "5"));
	g_autoptr(GError) error = NULL;

	force(pair.first, GUARDED FRONT("2-4", "5"));
	assert_false(apply_with(pair.first, GUARDED FRONT("2-3", "5"), (struct change_options){ 0 }, NULL));
	assert_true(apply_with(pair.first, before, (struct change_options){ 0 }, NULL));

	force(pair.first, GUARDED FRONT("2-3", "5"));
	force(pair.first, GUARDED FRONT("2-4", "5"));
	assert_false(apply_with(pair.first, before, (struct change_options){ 0 }, NULL));
	assert_false(apply_with(pair.first, before, (struct change_options){ .rollback_to = 2 }, NULL));
	assert_true(apply_with(pair.first, before, (struct change_options){ .rollback_to = 1 }, NULL));

	force(pair.first, GUARDED FRONT("2", "5-6"));
	assert_false(apply_with(pair.first, before, (struct change_options){ .rollback_to = 1 }, &error));
	assert_contains(error->message, "blue is protected");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(it_is_reverted_on_time_whatever_befalls_the_managers),
		cmocka_unit_test(a_confirmation_outlasts_a_failover),
		cmocka_unit_test(a_manager_that_may_have_missed_the_confirmation_waits),
		cmocka_unit_test(no_other_change_confirms_it_by_the_way),
		cmocka_unit_test(the_cap_does_not_stop_an_undo_but_the_rest_of_the_gate_does),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
