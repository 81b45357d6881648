#include "tests/unit/tenants/quiet.h"

#include "tests/unit/tenants/operator.h"

enum {
	QUIET_SWEEPS = 3,
	PATIENCE_MS = 120000, /* longer than a rescan, and than the wait before a failed Set is tried again */
};

static bool any_manager_runs(const struct managers *managers)
{
	for (unsigned i = 0; i < managers->count; i++)
		if (managers->sm[i].daemon)
			return true;
	return false;
}

static void start_a_manager(struct episode *episode)
{
	struct managers *managers = episode->managers;

	if (!any_manager_runs(managers))
		operator_reread(episode, &managers->sm[episode_pick(episode, managers->count)], BY_RESTART);
	/* It has a bad file, and nothing stored to go by. */
	if (!any_manager_runs(managers))
		operator_give(episode, episode->intended, BY_RESTART, true);
}

static bool has_error(const struct daemon_state *state, const char *part)
{
	vec_each(finding, &state->findings.list)
		if (finding->severity == SEVERITY_ERROR && strstr(finding->message, part))
			return true;
	return false;
}

/* Whether anything is silent, misnamed, held back or refused. */
static bool is_troubled(const struct episode *episode, const struct sm *master, const struct daemon_state *state)
{
	const struct machine *machine = &episode->machines[master->index];
	const struct draft *newest = episode->referee.newest;

	for (unsigned host = 0; host < HOSTS; host++) {
		unsigned renames = episode->testbed.hosts[host].renames;

		if (host_is_hidden(&episode->testbed, host) || !host_is_well_named(&episode->testbed, host) ||
		    machine->accepted[host] != renames || newest->renames[host] != renames)
			return true;
	}
	if (state->partitions_held || state->paused || master->disk_full ||
	    (machine->doubts_names && has_error(state, "accept it with `fabctl apply`")))
		return true;
	return machine->file ? machine->file->forbidden || machine->file_is_news : !draft_is(newest, state->spec);
}

static const char *first_error(const struct daemon_state *state)
{
	vec_each(finding, &state->findings.list)
		if (finding->severity == SEVERITY_ERROR)
			return finding->message;
	return NULL;
}

static char *find_host_amiss(const struct episode *episode, const struct sm *master, const struct daemon_state *state,
			     bool troubled)
{
	const struct testbed *testbed = &episode->testbed;
	const struct draft *newest = episode->referee.newest;
	host_set quarantined = operator_read_quarantine(episode, master);

	for (unsigned host = 0; host < HOSTS; host++) {
		struct keys meant = quarantined >> host & 1 ? (struct keys){ DEFAULT_BIT, 0 } : newest->keys[host];
		struct keys held = referee_held_keys(&episode->referee, host);
		struct keys usable = referee_usable_keys(&episode->referee, host);
		bool lacks = meant.member & ~usable.member || meant.full & ~usable.full;

		/* A revision from before the operator renamed a host may no longer select it. */
		if (!host_is_up(testbed, host) || host_is_hidden(testbed, host) ||
		    newest->renames[host] != testbed->hosts[host].renames)
			continue;
		/* A master can miss a key only if it knows the revision, and the host by its name. */
		if (lacks && !first_error(state) && draft_is(newest, state->spec) &&
		    episode->machines[master->index].accepted[host] == newest->renames[host])
			return g_strdup_printf("node%u lacks a key of r%u, and the master reports no error", host + 1,
					       newest->number);
		if (!troubled && (lacks || held.member != meant.member || held.full != meant.full))
			return g_strdup_printf(
				"node%u does not hold just the keys of r%u, though nothing is in the way: %s", host + 1,
				newest->number, first_error(state) ? first_error(state) : "it reports no error");
	}
	return NULL;
}

/* A timer that runs is not quiet, so by now only a manager that is away may still have one. */
static void forget_timers(struct episode *episode)
{
	for (const struct sm *sm = episode->managers->sm; sm < episode->managers->sm + episode->managers->count; sm++)
		if (!sm->daemon || sm_head(sm).revert_at_ms)
			return;
	episode->referee.fallbacks.count = 0;
}

/* What is still wrong, or NULL. It fails the episode at once if the master has no reason to do more. */
static char *examine(struct episode *episode, const struct sm *master, const struct daemon_state *state)
{
	bool held = state->partitions_held || state->paused;
	bool troubled = is_troubled(episode, master, state);
	char *fault = held ? NULL : referee_find_leftover(&episode->referee);

	if (fault && state->sync == SYNC_IN_SYNC)
		episode_fail(episode, "at a quiet point, with sm%u in-sync, %s", master->index + 1, fault);
	if (!fault && !held && !master->disk_full && state->head.revert_at_ms &&
	    !has_error(state, "cannot be reverted"))
		fault = g_strdup("a change that was not confirmed has not been reverted");
	if (!fault)
		fault = find_host_amiss(episode, master, state, troubled);
	if (!fault && !troubled && state->sync != SYNC_IN_SYNC)
		fault = g_strdup_printf("the master is %s, though nothing is in the way: %s",
					sync_state_name(state->sync),
					first_error(state) ? first_error(state) : "it reports no error");
	if (fault)
		return fault;
	episode_tell(episode, "  all is quiet: sm%u is %s%s", master->index + 1, sync_state_name(state->sync),
		     held ? ", and holds partitions back" : "");
	episode->outcomes[held       ? OUTCOME_QUIET_AND_HELD
			  : troubled ? OUTCOME_QUIET_AND_TROUBLED
				     : OUTCOME_QUIET_AND_IN_SYNC]++;
	/* A master that holds partitions back leaves an unfinished change as it found it. */
	if (!held) {
		forget_timers(episode);
		referee_forget_the_past(&episode->referee);
		operator_note_standby(episode);
	}
	return NULL;
}

void quiet_reach(struct episode *episode)
{
	uint64_t deadline = managers_now(episode->managers) + PATIENCE_MS;
	g_autofree char *fault = NULL;
	uint64_t sweep_ms = SWEEP_MS;

	sim_set_faults(episode->testbed.sim, &(struct sim_faults){ 0 });
	start_a_manager(episode);
	while (!episode->referee.verdict && managers_now(episode->managers) < deadline) {
		const struct sm *before = managers_master(episode->managers);
		uint64_t sets = operator_wait(episode, (unsigned)(sweep_ms * (before ? QUIET_SWEEPS : 1)));
		const struct sm *master = managers_master(episode->managers);

		g_free(fault);
		if (!master || master != before || sets) {
			fault = g_strdup(master ? "the Sets do not end" : "there is not exactly one master");
			continue;
		}
		g_autoptr(daemon_view_t) view = daemon_view(master->daemon);

		/* A manager with no file has the default timers. */
		if (sweep_ms < view->state->spec->subnet.manager.sweep_interval_ms) {
			sweep_ms = view->state->spec->subnet.manager.sweep_interval_ms;
			fault = g_strdup("the master has yet to sweep");
		} else if (!(fault = examine(episode, master, view->state))) {
			return;
		}
	}
	episode_fail(episode, "after %d quiet seconds, %s", PATIENCE_MS / 1000, fault);
}
