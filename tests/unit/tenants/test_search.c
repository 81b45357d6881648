/*
 * Operators' mistakes, renamed hosts, silent devices, reboots, kills, failovers, splits, rollbacks, timers
 * and quarantines in random order. After every Set, no
 * two hosts can talk unless a revision allows it that passed the gate, and was not taken back before the last quiet
 * point. The run is a row of episodes, each from the next seed. The environment changes it:
 *
 *   SEARCH_SEED      the first seed
 *   SEARCH_EVENTS    how many in all; 200 replay one episode
 *   SEARCH_WITHOUT   kinds of event to leave out, with commas between them
 *   FABCTL_TEST_LOG  shows the events as they happen, among the daemons' logs
 */
#include <inttypes.h>
#include <stdio.h>

#include "tests/unit/tenants/events.h"
#include "tests/unit/tenants/quiet.h"

enum { EVENTS_PER_EPISODE = 200, DEFAULT_EVENTS = 3000, FAILURES_SHOWN = 20 };

static const char *const outcome_names[OUTCOME_COUNT] = {
	[OUTCOME_SET] = "Sets",
	[OUTCOME_GRANT] = "Sets that let a pair talk",
	[OUTCOME_REVISION_IN_FORCE] = "revisions put in force",
	[OUTCOME_REFUSAL] = "refused commands",
	[OUTCOME_FAILOVER] = "failovers",
	[OUTCOME_KILL_AMID_SETS] = "kills amid Sets",
	[OUTCOME_ROLLBACK] = "rollbacks",
	[OUTCOME_TIMED_REVERT] = "changes reverted by their timers",
	[OUTCOME_TWO_MASTERS] = "splits with a master on each side",
	[OUTCOME_CHOICE_OF_LOG] = "choices between logs that had diverged",
	[OUTCOME_QUIET_AND_HELD] = "quiet points with partitions held",
	[OUTCOME_QUIET_AND_TROUBLED] = "quiet points with other trouble",
	[OUTCOME_QUIET_AND_IN_SYNC] = "quiet points with nothing in the way",
};

static unsigned setting(const char *name, unsigned otherwise)
{
	return g_getenv(name) ? (unsigned)g_ascii_strtoull(g_getenv(name), NULL, 10) : otherwise;
}

/* Stops at the first failure. Adds to the count of each kind of event, and returns how many there were. */
static unsigned play(struct episode *episode, const char *const *left_out, uint64_t *counts)
{
	unsigned played = 0;

	events_begin(episode);
	for (; played < EVENTS_PER_EPISODE && !episode->referee.verdict; played++)
		counts[events_cause_one(episode, left_out)]++;
	if (!episode->referee.verdict)
		quiet_reach(episode);
	episode->outcomes[OUTCOME_SET] = episode->referee.sets;
	episode->outcomes[OUTCOME_GRANT] = episode->referee.grants;
	return played;
}

static void no_two_tenants_ever_talk(void **state)
{
	g_auto(GStrv) names = g_strsplit(g_getenv("SEARCH_WITHOUT") ? g_getenv("SEARCH_WITHOUT") : "", ",", 0);
	const char *const *left_out = (const char *const *)names;
	g_autofree uint64_t *counts = g_new0(uint64_t, event_kind_count);
	uint64_t outcomes[OUTCOME_COUNT] = { 0 };
	unsigned events = setting("SEARCH_EVENTS", DEFAULT_EVENTS);
	uint32_t *seed = *state;
	unsigned failures = 0;

	*seed = setting("SEARCH_SEED", 1);
	for (unsigned planned = 0; planned < events && failures < FAILURES_SHOWN; planned += EVENTS_PER_EPISODE) {
		g_autoptr(episode_t) episode = episode_new(*seed);
		unsigned played = play(episode, left_out, counts);

		if (episode->referee.verdict && !failures++)
			fputs(episode->story->str, stdout);
		if (episode->referee.verdict)
			print_message("# SEARCH_SEED=%u fails at event %u: %s\n", *seed, played,
				      episode->referee.verdict);
		for (enum outcome outcome = 0; outcome < OUTCOME_COUNT; outcome++)
			outcomes[outcome] += episode->outcomes[outcome];
		++*seed;
	}
	for (unsigned kind = 0; kind < event_kind_count; kind++)
		print_message("# %10" PRIu64 " %s\n", counts[kind], event_kinds[kind].name);
	for (enum outcome outcome = 0; outcome < OUTCOME_COUNT; outcome++)
		print_message("# %10" PRIu64 " %s\n", outcomes[outcome], outcome_names[outcome]);
	assert_int_equal(failures, 0);
	/* A replay need not try everything. */
	if (events < DEFAULT_EVENTS || *left_out)
		return;
	for (unsigned kind = 0; kind < event_kind_count; kind++)
		assert_true(counts[kind] > 0);
	for (enum outcome outcome = 0; outcome < OUTCOME_COUNT; outcome++)
		assert_true(outcomes[outcome] >= events / 1000);
}

static void a_seed_replays_its_episode(void **state)
{
	static const char *const none[] = { NULL };
	g_autofree uint64_t *counts = g_new0(uint64_t, event_kind_count);
	g_autofree char *story = NULL;
	uint64_t sets = 0;

	for (unsigned run = 0; run < 2; run++) {
		g_autoptr(episode_t) episode = episode_new(2);

		play(episode, none, counts);
		if (run) {
			assert_string_equal(episode->story->str, story);
			assert_int_equal(episode->referee.sets, sets);
		} else {
			story = g_strdup(episode->story->str);
			sets = episode->referee.sets;
		}
	}
}

static uint32_t current_seed;

/* For a crash, which leaves no verdict. */
static int name_last_seed(void **state)
{
	print_message("# the search ended at seed %u\n", current_seed);
	return 0;
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_prestate_setup_teardown(no_two_tenants_ever_talk, NULL, name_last_seed, &current_seed),
		cmocka_unit_test(a_seed_replays_its_episode),
	};

	/* A replay, or a long run, wants the search alone. */
	if (g_getenv("SEARCH_SEED") || g_getenv("SEARCH_EVENTS"))
		cmocka_set_test_filter("no_two_tenants_ever_talk");
	return cmocka_run_group_tests(tests, NULL, NULL);
}
