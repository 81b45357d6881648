/*
 * Clients' calls among kills, failovers, splits, silent devices, reboots, lost packets, full and lost disks, pauses,
 * quarantines, and changes of the file that are kept, rolled back or reverted, in a seeded order. After every Set, two
 * hosts can talk only if some manager has been asked to have both in one partition since the last quiet point. At a
 * quiet point the ports hold just what the log says, which has every call that was answered. SEARCH_SEED,
 * SEARCH_EVENTS and FABCTL_TEST_LOG are as for test_search.c.
 */
#include <inttypes.h>
#include <stdio.h>

#include "controller/manager/daemon/role.h"
#include "controller/manager/daemon/storage.h"
#include "tests/support/specs.h"
#include "tests/support/topologies.h"
#include "tests/unit/tenants/tally.h"

enum { EVENTS_PER_EPISODE = 100, DEFAULT_EVENTS = 600 };
enum { SWEEP_MS = 200, FAILOVER_MS = 400 };

#define SPEC(last_port)                                                                                           \
	"subnet: {manager: {sweep_interval: 200ms, failover: 400ms, smp: {timeout: 10ms}, flapping: {threshold: " \
	"0}}}\n"                                                                                                  \
	"delegations: [{name: cloud, pkeys: 0x100-0x102,\n"                                                       \
	"               ports: ['at:leaf01:[2-4]', 'at:leaf02:[1-" last_port "]', 'at:leaf03:[1-3]']}]\n"

/* The hosts that are among the delegation's ports only while it is wide. */
enum { OUTER_HOSTS = 1 << 7 | 1 << 8 };

struct episode {
	GRand *rand;
	struct pair pair;
	struct tally tally;
	struct spec *specs[2]; /* wide and narrow */
	host_set off, silent;
	struct uplinks uplinks;   /* that a split has pulled */
	bool lacks_answers[2];    /* by manager: its log may lack something that a client or an operator was told */
	bool lost_log[2];         /* and has yet to be given the other's, so it knows of no quarantine */
	bool is_new_to_fabric[2]; /* it has lost its state since the last quiet point, and the switches' names with it
				   */
	host_set unplaced; /* members that a manager could not tell to be outer hosts, when it narrowed the spec */
	bool leaf_is_silent, is_split;
	bool may_revert; /* to the narrow spec, at any moment until the next quiet point */
	GString *story;
	unsigned answered, failovers;
};

static void G_GNUC_PRINTF(2, 3) tell(struct episode *episode, const char *format, ...)
{
	size_t start = episode->story->len;
	va_list args;

	g_string_append_printf(episode->story, "# %8" PRIu64 " ", managers_now(episode->pair.managers));
	va_start(args, format);
	g_string_append_vprintf(episode->story, format, args);
	va_end(args);
	g_string_append_c(episode->story, '\n');
	if (g_getenv("FABCTL_TEST_LOG"))
		fputs(episode->story->str + start, stderr);
}

static unsigned pick(struct episode *episode, unsigned count)
{
	return (unsigned)g_rand_int_range(episode->rand, 0, (gint32)count);
}

static unsigned pick_host(struct episode *episode)
{
	return FIRST_HOST + pick(episode, LAST_HOST - FIRST_HOST + 1);
}

static struct sm *pick_manager(struct episode *episode)
{
	return &episode->pair.managers->sm[pick(episode, 2)];
}

/* In a split, that of either part. NULL if there is none. */
static struct sm *pick_master(struct episode *episode)
{
	struct sm *sm = managers_master(episode->pair.managers);

	sm = sm ? sm : pick_manager(episode);
	return sm->daemon && is_master(sm->daemon) ? sm : NULL;
}

static bool are_level(const struct episode *episode)
{
	const struct pair *pair = &episode->pair;

	return pair->first->daemon && pair->second->daemon &&
	       g_str_equal(revision_log_head(storage_log(pair->first->daemon)).id,
			   revision_log_head(storage_log(pair->second->daemon)).id);
}

/* A split lasts until the links are Active again, and one master has handed over. */
static bool is_whole(const struct episode *episode)
{
	return are_joined(&episode->pair, FIRST_HOST, LAST_HOST) && managers_master(episode->pair.managers);
}

/* Those whose leaves the master has to count as on. It cannot tell one that is cut off from one that is off. */
static host_set hosts_in_reach(const struct episode *episode)
{
	host_set hosts = 0;

	for (unsigned host = FIRST_HOST; host <= LAST_HOST && is_whole(episode); host++)
		hosts |= (host_set)(are_joined(&episode->pair, FIRST_HOST, host) << host);
	return hosts;
}

static void note_answer(struct episode *episode, const struct sm *sm)
{
	episode->lacks_answers[!sm->index] |= !are_level(episode);
}

static void call(struct episode *episode)
{
	static const enum delegation_verb verbs[] = { DELEGATE_ADD,    DELEGATE_ADD,    DELEGATE_ADD,
						      DELEGATE_REMOVE, DELEGATE_REMOVE, DELEGATE_REPLACE,
						      DELEGATE_DELETE };
	struct sm *sm = managers_master(episode->pair.managers);
	unsigned host = pick_host(episode);
	unsigned key = pick(episode, KEYS);
	const struct member_request member = { device_port(&episode->pair, host)->guid, .full = true,
					       .index0 = pick(episode, 2) };
	const struct delegation_request request = { "cloud", verbs[pick(episode, G_N_ELEMENTS(verbs))],
						    (uint16_t)(FIRST_KEY + key), .members = &member,
						    .member_count = 1 };
	bool adds = request.verb == DELEGATE_ADD || request.verb == DELEGATE_REPLACE;
	host_set concerned = request.verb == DELEGATE_ADD || request.verb == DELEGATE_REMOVE ? 1U << host : UINT16_MAX;
	host_set wanted = (host_set)(adds << host);
	g_autoptr(GError) error = NULL;

	sm = sm ? sm : pick_manager(episode);
	if (!sm->daemon)
		return;
	if (request.verb == DELEGATE_ADD)
		tally_allow(&episode->tally, members_at(&episode->pair, sm, key) | wanted);
	episode->tally.removed[key] &= ~wanted;
	if (episode->lost_log[sm->index])
		episode->tally.quarantined &= ~wanted | quarantined_at(&episode->pair, sm);
	host_set in_reach = hosts_in_reach(episode);
	const struct revision before = sm_head(sm);
	bool is_cut_off = !is_whole(episode);
	bool is_done = sm_delegate(sm, &request, &error);

	tell(episode, "  sm%u, verb %d, 0x%x, host %u: %s", sm->index + 1, request.verb, request.pkey, host,
	     is_done ? "done" : error->message);
	if (!is_done && sm->daemon && error->code != REFUSED_UNFINISHED)
		return;
	episode->answered += is_done;
	episode->tally.removed[key] |= is_done ? concerned & ~wanted & in_reach : 0;
	/* A call that changes nothing is in no log, so in a split it cannot undo what the other part was told. */
	bool binds = sm->daemon &&
		     !(is_cut_off && episode->lacks_answers[sm->index] && g_str_equal(before.id, sm_head(sm).id));

	tally_note_call(&episode->tally, key, concerned, binds ? wanted : 0, binds ? concerned & ~wanted : 0);
	note_answer(episode, sm);
}

static void kill_amid_call(struct episode *episode)
{
	struct sm *master = managers_master(episode->pair.managers);

	if (!master)
		return;
	master->sets_allowed = 1 + pick(episode, 30);
	call(episode);
	master->sets_allowed = 0;
	episode->failovers += !master->daemon;
}

static void kill_manager(struct episode *episode)
{
	struct sm *sm = pick_manager(episode);

	tell(episode, "  sm%u", sm->index + 1);
	sm_kill(sm);
}

static void start_manager(struct episode *episode)
{
	struct sm *sm = pick_manager(episode);

	if (sm->daemon)
		return;
	tell(episode, "  sm%u", sm->index + 1);
	assert_true(sm_start(sm, NULL));
}

static void fill_disk(struct episode *episode)
{
	struct sm *sm = pick_manager(episode);

	sm->disk_full = !sm->disk_full && !pick(episode, 3);
	tell(episode, "  that of sm%u %s", sm->index + 1, sm->disk_full ? "is full" : "has room");
}

static void lose_state(struct episode *episode)
{
	struct sm *sm = pick_manager(episode);

	tell(episode, "  sm%u", sm->index + 1);
	sm_kill(sm);
	sm_erase_state(sm);
	sm->disk_full = false;
	episode->lacks_answers[sm->index] = episode->lost_log[sm->index] = episode->is_new_to_fabric[sm->index] = true;
	if (!episode->lacks_answers[!sm->index])
		return;
	tell(episode, "  and the other may lack answers too");
	tally_forget_answers(&episode->tally);
	episode->tally.quarantined = 0;
}

static void lose_packets(struct episode *episode)
{
	struct sim_faults faults = { .seed = g_rand_int(episode->rand) };

	faults.loss = 0.02 * pick(episode, 4);
	faults.trap_loss = 0.5 * pick(episode, 3);
	tell(episode, "  %.0f%% of packets, and %.0f%% of traps", faults.loss * 100, faults.trap_loss * 100);
	sim_set_faults(episode->pair.managers->sim, &faults);
}

static void power_host(struct episode *episode)
{
	unsigned host = pick_host(episode);

	episode->off ^= 1U << host;
	tell(episode, "  host %u is %s", host, episode->off >> host & 1 ? "off" : "on");
	sim_power(episode->pair.managers->sim, device_port(&episode->pair, host)->node, !(episode->off >> host & 1));
}

static void silence_host(struct episode *episode)
{
	unsigned host = pick_host(episode);

	episode->silent ^= 1U << host;
	tell(episode, "  host %u %s", host, episode->silent >> host & 1 ? "is silent" : "answers");
	sim_silence(episode->pair.managers->sim, device_port(&episode->pair, host)->node, episode->silent >> host & 1);
}

static void reboot_leaf(struct episode *episode)
{
	g_autofree char *name = g_strdup_printf("leaf%02u", 1 + pick(episode, 3));

	tell(episode, "  %s", name);
	for (unsigned on = 0; on < 2; on++)
		sim_power(episode->pair.managers->sim, topology_node(episode->pair.managers->devices, name), on);
}

static void silence_leaf(struct episode *episode)
{
	episode->leaf_is_silent = !episode->leaf_is_silent;
	tell(episode, "  leaf02 %s", episode->leaf_is_silent ? "is silent" : "answers");
	sim_silence(episode->pair.managers->sim, topology_node(episode->pair.managers->devices, "leaf02"),
		    episode->leaf_is_silent);
}

/* The second manager's leaf is cut off, or joined again. */
static void split(struct episode *episode)
{
	episode->is_split = !episode->is_split;
	tell(episode, "  leaf03 is %s", episode->is_split ? "cut off" : "joined again");
	if (episode->is_split)
		episode->uplinks = cut_off_leaf(&episode->pair, "leaf03");
	else
		plug_uplinks(&episode->pair, episode->uplinks);
}

static void excuse_outer_hosts(struct episode *episode)
{
	for (unsigned key = 0; key < KEYS; key++)
		episode->tally.must_hold[key] &= ~OUTER_HOSTS;
}

/* `at:` cannot select on a switch that is out of sight, and whose name the manager has never read. */
static void note_unplaced(struct episode *episode, const struct sm *sm)
{
	if (!sm->daemon || !episode->is_new_to_fabric[sm->index] || (!episode->leaf_is_silent && is_whole(episode)))
		return;
	for (unsigned key = 0; key < KEYS; key++)
		episode->unplaced |= members_at(&episode->pair, sm, key) & OUTER_HOSTS;
}

static void give_spec(struct episode *episode, struct sm *master, bool is_narrow, struct change_options options)
{
	g_autoptr(GError) error = NULL;

	if (is_holding(master))
		return;
	options.allow_disruption = true;
	sm_apply(master, episode->specs[is_narrow], &options, &error);
	tell(episode, "  sm%u, %s: %s", master->index + 1, is_narrow ? "narrow" : "wide",
	     error ? error->message : "done");
	if (!is_narrow)
		return;
	excuse_outer_hosts(episode);
	note_unplaced(episode, master);
	note_answer(episode, master);
}

static bool is_narrow(const struct episode *episode, const struct revision *revision)
{
	return g_str_equal(revision->digest, episode->specs[true]->digest);
}

static void toggle_spec(struct episode *episode, unsigned confirm_within_ms)
{
	struct sm *master = pick_master(episode);

	if (!master)
		return;
	const struct revision head = sm_head(master);

	episode->may_revert |= confirm_within_ms && is_narrow(episode, &head);
	give_spec(episode, master, !is_narrow(episode, &head),
		  (struct change_options){ .confirm_within_ms = confirm_within_ms });
}

static void change_file(struct episode *episode)
{
	toggle_spec(episode, 0);
}

static void change_on_trial(struct episode *episode)
{
	toggle_spec(episode, 1 + pick(episode, 8 * FAILOVER_MS));
}

/* The members are not to go back with the spec. */
static void roll_back(struct episode *episode)
{
	struct sm *master = pick_master(episode);
	struct revision earlier;

	if (master && revision_log_get(storage_log(master->daemon),
				       1 + pick(episode, (unsigned)sm_head(master).number + 1), &earlier, NULL))
		give_spec(episode, master, is_narrow(episode, &earlier),
			  (struct change_options){ .rollback_to = earlier.number });
}

static void toggle_quarantine(struct episode *episode)
{
	struct sm *master = pick_master(episode);
	unsigned host = pick_host(episode);
	g_autofree char *guid = g_strdup_printf("0x%016" PRIx64, device_port(&episode->pair, host)->guid);
	bool releases = master && quarantined_at(&episode->pair, master) >> host & 1;
	bool binds_all = !releases && hosts_in_reach(episode) >> host & 1;
	g_autoptr(GError) error = NULL;

	if (!master || (!releases && pick(episode, 4)))
		return;
	episode->tally.quarantined &= ~(releases << host);
	if (sm_quarantine(master, guid, releases ? NULL : "search", &error) && binds_all)
		episode->tally.quarantined |= 1U << host;
	tell(episode, "  sm%u %s host %u: %s", master->index + 1, releases ? "releases" : "quarantines", host,
	     error ? error->message : "done");
	note_answer(episode, master);
}

static void pause_manager(struct episode *episode)
{
	struct sm *sm = pick_manager(episode);

	if (!sm->daemon)
		return;
	tell(episode, "  sm%u", sm->index + 1);
	sm_pause(sm, NULL);
}

/* On a master that holds the partitions, it is the operator's word that its log is to stand. */
static void resume(struct episode *episode, struct sm *sm, const struct sm *kept)
{
	g_autoptr(daemon_view_t) view = daemon_view(sm->daemon);
	g_autoptr(GError) error = NULL;

	if (view->state->partitions_held || view->state->sync == SYNC_CONVERGING)
		tally_excuse_missed(&episode->tally, sm);
	if (kept)
		tally_forget_answers(&episode->tally);
	if (!sm_resume(sm, kept, &error) && strstr(error->message, "To enforce this record")) {
		g_clear_error(&error);
		sm_resume_with(sm, &(struct change_options){ .allow_disruption = true }, &error);
	}
	tell(episode, "  sm%u resumes%s: %s", sm->index + 1,
	     !kept        ? ""
	     : kept == sm ? ", by its log"
			  : ", by the other's log",
	     error ? error->message : "done");
}

static void end_pauses(struct episode *episode)
{
	for (struct sm *sm = episode->pair.first; sm <= episode->pair.second; sm++) {
		g_autoptr(daemon_view_t) view = sm->daemon ? daemon_view(sm->daemon) : NULL;

		if (view && view->state->paused)
			resume(episode, sm, NULL);
	}
}

static void repair(struct episode *episode)
{
	struct managers *managers = episode->pair.managers;

	for (unsigned host = FIRST_HOST; host <= LAST_HOST; host++) {
		sim_silence(managers->sim, device_port(&episode->pair, host)->node, false);
		if (episode->off >> host & 1)
			sim_power(managers->sim, device_port(&episode->pair, host)->node, true);
	}
	episode->off = episode->silent = 0;
	sim_set_faults(managers->sim, &(struct sim_faults){ 0 });
	if (episode->leaf_is_silent)
		silence_leaf(episode);
	if (episode->is_split)
		split(episode);
	for (struct sm *sm = managers->sm; sm < managers->sm + 2; sm++) {
		sm->disk_full = false;
		if (!sm->daemon)
			assert_true(sm_start(sm, NULL));
	}
}

static bool is_settled(struct episode *episode)
{
	struct sm *master = managers_master(episode->pair.managers);

	if (master && has_error(master, "", "diverged"))
		resume(episode, master, pick_manager(episode));
	end_pauses(episode);
	if (!master || !is_master(master->daemon) || !are_level(episode))
		return false;
	g_autoptr(daemon_view_t) view = daemon_view(master->daemon);

	if (view->state->partitions_held && !pick(episode, 8))
		resume(episode, master, NULL);
	return view->state->sync == SYNC_IN_SYNC && !view->state->partitions_held && !view->state->head.revert_at_ms &&
	       g_str_equal(sm_head(episode->pair.first).id, sm_head(episode->pair.second).id);
}

static void fall_quiet(struct episode *episode)
{
	unsigned rounds = 0;

	repair(episode);
	while (++rounds < 400 && (managers_run(episode->pair.managers, 2 * FAILOVER_MS) || !is_settled(episode)))
		continue;
	if (rounds == 400 && !episode->tally.verdict)
		episode->tally.verdict = g_strdup("the managers do not settle");
	if (episode->may_revert)
		excuse_outer_hosts(episode);
	const struct revision head = sm_head(episode->pair.first);

	episode->unplaced &= is_narrow(episode, &head) ? OUTER_HOSTS : 0;
	tally_check_quiet(&episode->tally, episode->unplaced);
	episode->is_new_to_fabric[0] = episode->is_new_to_fabric[1] = false;
	episode->may_revert = episode->lacks_answers[0] = episode->lacks_answers[1] = false;
}

static const struct {
	const char *name;
	unsigned weight;
	void (*cause)(struct episode *episode);
} kinds[] = {
	{ "call", 40, call },
	{ "kill-amid-call", 4, kill_amid_call },
	{ "kill", 2, kill_manager },
	{ "start", 12, start_manager },
	{ "disk", 3, fill_disk },
	{ "power", 4, power_host },
	{ "silent-host", 3, silence_host },
	{ "silent-leaf", 2, silence_leaf },
	{ "split", 3, split },
	{ "file", 2, change_file },
	{ "on-trial", 2, change_on_trial },
	{ "rollback", 2, roll_back },
	{ "quarantine", 6, toggle_quarantine },
	{ "pause", 1, pause_manager },
	{ "resume", 6, end_pauses },
	{ "lose-state", 1, lose_state },
	{ "loss", 2, lose_packets },
	{ "reboot-leaf", 1, reboot_leaf },
	{ "quiet", 6, fall_quiet },
};

static void cause_one(struct episode *episode)
{
	unsigned total = 0;
	unsigned kind = 0;

	for (unsigned i = 0; i < G_N_ELEMENTS(kinds); i++)
		total += kinds[i].weight;
	for (unsigned lot = pick(episode, total); lot >= kinds[kind].weight; kind++)
		lot -= kinds[kind].weight;
	tell(episode, "%s", kinds[kind].name);
	kinds[kind].cause(episode);
	managers_run(episode->pair.managers, pick(episode, 2) ? pick(episode, 3 * FAILOVER_MS) : 0);
	if (!are_level(episode))
		return;
	episode->lost_log[0] = episode->lost_log[1] = false;
	if (episode->lacks_answers[0] != episode->lacks_answers[1])
		episode->lacks_answers[0] = episode->lacks_answers[1] = false;
}

static unsigned setting(const char *name, unsigned otherwise)
{
	return g_getenv(name) ? (unsigned)g_ascii_strtoull(g_getenv(name), NULL, 10) : otherwise;
}

static void no_call_is_lost_and_no_two_tenants_talk(void **state)
{
	unsigned events = setting("SEARCH_EVENTS", DEFAULT_EVENTS);
	uint32_t seed = setting("SEARCH_SEED", 1);
	unsigned failures = 0;
	unsigned answered = 0;
	unsigned failovers = 0;

	for (unsigned planned = 0; planned < events; planned += EVENTS_PER_EPISODE, seed++) {
		struct episode episode = { g_rand_new_with_seed(seed), running_pair("version: 1\n" SPEC("4")),
					   .story = g_string_new(NULL) };

		spec_replace(&episode.specs[false], SPEC("4"));
		spec_replace(&episode.specs[true], SPEC("2"));
		tally_init(&episode.tally, &episode.pair);
		for (unsigned played = 0; played < EVENTS_PER_EPISODE && !episode.tally.verdict; played++)
			cause_one(&episode);
		if (!episode.tally.verdict)
			fall_quiet(&episode);
		if (episode.tally.verdict)
			printf("%s# SEARCH_SEED=%u fails: %s\n", failures++ ? "" : episode.story->str, seed,
			       episode.tally.verdict);
		answered += episode.answered;
		failovers += episode.failovers;
		pair_clear(&episode.pair);
		spec_unref(episode.specs[false]);
		spec_unref(episode.specs[true]);
		g_rand_free(episode.rand);
		g_string_free(episode.story, TRUE);
		g_free(episode.tally.verdict);
	}
	print_message("# %u calls answered, %u masters killed amid one\n", answered, failovers);
	assert_int_equal(failures, 0);
	assert_true(answered >= events / 10 && failovers >= events / 500);
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(no_call_is_lost_and_no_two_tenants_talk) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
