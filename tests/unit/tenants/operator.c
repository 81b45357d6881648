#include "tests/unit/tenants/operator.h"

#include <inttypes.h>

#include "controller/manager/daemon/storage.h"

enum { START_MS = 2 * FAILOVER_MS };

static struct machine *machine_of(struct episode *episode, const struct sm *sm)
{
	return &episode->machines[sm->index];
}

static void note_in_force(struct episode *episode, const struct sm *sm, const struct spec *spec)
{
	const struct draft *before = episode->referee.newest;
	struct machine *machine = machine_of(episode, sm);

	referee_report(&episode->referee, sm, spec);
	if (draft_is(episode->referee.newest, spec) && draft_is(machine->file, spec) && !sm->disk_full &&
	    sm->follows_file)
		machine->file_is_news = false;
	if (draft_is(before, episode->referee.newest->spec))
		return;
	episode->outcomes[OUTCOME_REVISION_IN_FORCE]++;
	episode_tell(episode, "  sm%u has r%u in force", sm->index + 1, episode->referee.newest->number);
}

/* Unless a command has just succeeded, a spec is in force only once a pass has run to its end. */
static void read_status(struct episode *episode, const struct sm *commanded)
{
	const struct sm *master = episode->is_split ? NULL : managers_master(episode->managers);

	if (!master)
		return;
	if (master != episode->last_master) {
		episode->outcomes[OUTCOME_FAILOVER] += episode->last_master != NULL;
		if (episode->last_master)
			machine_of(episode, master)->doubts_names |=
				machine_of(episode, episode->last_master)->doubts_names;
		episode->last_master = master;
		episode_tell(episode, "  sm%u is master", master->index + 1);
	}
	if (!episode->referee.offers.count && !episode->referee.fallbacks.count)
		return;
	g_autoptr(daemon_view_t) view = daemon_view(master->daemon);
	const struct daemon_state *state = view->state;

	if (g_str_equal(state->head.by.author, "fabctl") && g_str_equal(state->head.by.source, "rollback") &&
	    !g_str_equal(state->head.id, episode->last_revert)) {
		episode->outcomes[OUTCOME_TIMED_REVERT]++;
		g_strlcpy(episode->last_revert, state->head.id, sizeof episode->last_revert);
	}
	if (!state->partitions_held && !state->paused &&
	    (master == commanded || state->sync == SYNC_IN_SYNC || state->sync == SYNC_DRIFTED))
		note_in_force(episode, master, state->spec);
}

/* A file that has not changed asks for nothing. */
static void offer_file(struct episode *episode, const struct sm *sm)
{
	const struct machine *machine = machine_of(episode, sm);

	if (machine->file && machine->file_is_news)
		referee_offer(&episode->referee, sm, machine->file);
}

uint64_t operator_wait(struct episode *episode, unsigned milliseconds)
{
	/* A signal takes effect only now, so after any command that followed it. */
	for (unsigned i = 0; milliseconds && i < episode->managers->count; i++) {
		if (episode->machines[i].signalled && episode->managers->sm[i].daemon)
			offer_file(episode, &episode->managers->sm[i]);
		episode->machines[i].signalled = false;
	}
	uint64_t sets = managers_run(episode->managers, milliseconds);

	read_status(episode, NULL);
	return sets;
}

void operator_note_standby(struct episode *episode)
{
	for (unsigned i = 0; i < episode->managers->count; i++) {
		const struct sm *sm = &episode->managers->sm[i];
		struct machine *machine = machine_of(episode, sm);

		if (!sm->daemon || sm->disk_full || !sm->follows_file || !machine->file_is_news)
			continue;
		g_autoptr(daemon_view_t) view = daemon_view(sm->daemon);

		if (draft_is(machine->file, view->state->spec) && draft_is(episode->referee.newest, view->state->spec))
			machine->file_is_news = false;
	}
}

static void note_answer(struct episode *episode, const struct sm *sm, const GError *error)
{
	if (!error) {
		read_status(episode, sm);
		return;
	}
	episode->outcomes[OUTCOME_REFUSAL] += sm->daemon != NULL;
	episode_tell(episode, "  sm%u fails: %.200s", sm->index + 1, error->message);
}

host_set operator_read_quarantine(const struct episode *episode, const struct sm *sm)
{
	g_autoptr(daemon_view_t) view = daemon_view(sm->daemon);
	host_set hosts = 0;

	vec_each(entry, &view->state->quarantine)
		for (unsigned host = 0; host < HOSTS; host++)
			hosts |= (entry->place.node_guid ==
				  fabric_node(episode->testbed.devices, episode->testbed.hosts[host].node)->guid)
				 << host;
	return hosts;
}

/* To confirm what a master holds back is to give up whatever it has missed. */
static void give_up_missed_quarantine(struct episode *episode, const struct sm *sm)
{
	g_autoptr(daemon_view_t) view = daemon_view(sm->daemon);

	if (view->state->partitions_held || view->state->sync == SYNC_CONVERGING)
		episode->referee.quarantined &= operator_read_quarantine(episode, sm);
}

static void write_file(struct episode *episode, struct sm *sm, const struct draft *revision)
{
	struct machine *machine = machine_of(episode, sm);

	episode_tell(episode, "  r%u goes into the file of sm%u", revision->number, sm->index + 1);
	machine->file_is_news |= !draft_is(machine->file, revision->spec);
	machine->file = revision;
	sm_write_file(sm, revision->text);
}

void operator_reread(struct episode *episode, struct sm *sm, enum delivery delivery)
{
	struct machine *machine = machine_of(episode, sm);
	g_autoptr(GError) error = NULL;

	if (!sm->daemon && delivery != BY_RESTART)
		return;
	machine->signalled = delivery == BY_SIGHUP;
	if (!machine->signalled)
		offer_file(episode, sm);
	if (delivery == BY_SIGHUP) {
		episode_tell(episode, "  sm%u gets SIGHUP", sm->index + 1);
		daemon_reload_soon(sm->daemon);
	} else if (delivery == BY_RESTART) {
		episode_tell(episode, "  sm%u %s", sm->index + 1, sm->daemon ? "restarts" : "starts");
		leaf_set_silent(&episode->testbed, episode->testbed.manager_leaf[sm->index], false);
		sm->follows_file = machine->file;
		sm_start(sm, &error);
		note_answer(episode, sm, error);
	} else {
		episode_tell(episode, "  sm%u reloads", sm->index + 1);
		give_up_missed_quarantine(episode, sm);
		sm_reload(sm, &(struct change_options){ 0 }, &error);
		note_answer(episode, sm, error);
	}
}

bool operator_apply(struct episode *episode, struct sm *sm, const struct draft *revision,
		    const struct change_options *options)
{
	g_autoptr(GError) error = NULL;

	episode_tell(episode, "  r%u is applied on sm%u", revision->number, sm->index + 1);
	referee_offer(&episode->referee, sm, revision);
	give_up_missed_quarantine(episode, sm);
	/* To a daemon that follows no file, any is news. */
	if (sm_apply(sm, revision->spec, options, &error) && sm->follows_file)
		machine_of(episode, sm)->file_is_news = false;
	note_answer(episode, sm, error);
	return !error;
}

static void give_to(struct episode *episode, struct sm *sm, const struct draft *revision, enum delivery delivery,
		    bool to_all)
{
	bool applies = delivery == BY_APPLY && revision->spec && sm == managers_master(episode->managers);

	if (!applies || to_all)
		write_file(episode, sm, revision);
	if (applies)
		operator_apply(episode, sm, revision, &(struct change_options){ 0 });
	else
		operator_reread(episode, sm, sm->daemon && !sm->follows_file ? BY_RESTART : delivery);
}

void operator_give(struct episode *episode, const struct draft *revision, enum delivery delivery, bool to_all)
{
	struct managers *managers = episode->managers;
	const struct sm *master = managers_master(managers);
	unsigned first = master && !to_all ? master->index : episode_pick(episode, managers->count);

	give_to(episode, &managers->sm[first], revision, delivery, to_all);
	if (!to_all || managers->count == 1)
		return;
	if (episode_pick(episode, 2))
		operator_wait(episode, episode_pick(episode, SWEEP_MS));
	give_to(episode, &managers->sm[!first], revision, delivery, to_all);
}

static bool apply_accepting(struct episode *episode, struct sm *master, host_set hosts)
{
	struct accepted_name names[HOSTS] = { 0 };
	struct change_options options = { .names.items = names };

	for (unsigned host = 0; host < HOSTS; host++) {
		const struct host *accepted = &episode->testbed.hosts[host];
		struct accepted_name *name = &names[options.names.count];

		if (!(hosts >> host & 1))
			continue;
		name->node_guid = fabric_node(episode->testbed.devices, accepted->node)->guid;
		g_strlcpy(name->name, host_name(host, accepted->renames).text, sizeof name->name);
		episode_tell(episode, "  node%u is to be known as \"%s\"", host + 1, name->name);
		options.names.count++;
	}
	return operator_apply(episode, master, episode->intended, &options);
}

/* An operator accepts the names that the plan shows, and the daemon may have missed a trap. */
static bool is_shown_well_named(const struct testbed *testbed, const struct sm *master, unsigned host)
{
	g_autoptr(daemon_view_t) view = daemon_view(master->daemon);
	const struct node *device = fabric_node(testbed->devices, testbed->hosts[host].node);
	uint32_t seen = view->state->fabric ? fabric_find_node(view->state->fabric, device->guid) : NONE;

	return host_is_well_named(testbed, host) && host_is_up(testbed, host) && !host_is_hidden(testbed, host) &&
	       seen != NONE && g_str_equal(fabric_node(view->state->fabric, seen)->description, device->description);
}

void operator_accept_names(struct episode *episode, struct sm *master)
{
	const struct testbed *testbed = &episode->testbed;
	struct machine *machine = machine_of(episode, master);
	host_set hosts = 0;

	for (unsigned host = 0; host < HOSTS; host++)
		hosts |= is_shown_well_named(testbed, master, host) << host;
	if (!apply_accepting(episode, master, hosts))
		return;
	machine->doubts_names &= hosts != (1U << HOSTS) - 1;
	for (unsigned host = 0; host < HOSTS; host++)
		if (hosts >> host & 1)
			machine->accepted[host] = testbed->hosts[host].renames;
}

void operator_note_rename(struct episode *episode)
{
	for (unsigned i = 0; i < episode->managers->count; i++)
		episode->machines[i].doubts_names = episode->managers->count > 1;
}

static bool resume_by(struct episode *episode, struct sm *master, const struct sm *kept)
{
	g_autoptr(daemon_view_t) view = daemon_view((kept ? kept : master)->daemon);
	bool is_own = !kept || kept == master;
	const struct draft *revision =
		episode_find(episode, is_own ? view->state->spec->digest : view->state->head.digest);
	g_autoptr(GError) error = NULL;

	if (!revision)
		return false;
	episode_tell(episode, "  sm%u resumes, with r%u", master->index + 1, revision->number);
	referee_offer(&episode->referee, master, revision);
	give_up_missed_quarantine(episode, master);
	sm_resume(master, kept, &error);
	note_answer(episode, master, error);
	return true;
}

bool operator_resume(struct episode *episode, struct sm *master)
{
	return resume_by(episode, master, NULL);
}

bool operator_choose_log(struct episode *episode, struct sm *master)
{
	g_autoptr(daemon_view_t) view = daemon_view(master->daemon);
	struct sm *other = &episode->managers->sm[!master->index];

	if (!view->state->peers.count || view->state->peers.items[0].log.state != LOG_DIVERGED || !other->daemon)
		return false;
	const struct sm *kept = episode_pick(episode, 2) ? master : other;

	episode_tell(episode, "  the logs have diverged, and that of sm%u is to stand", kept->index + 1);
	episode->outcomes[OUTCOME_CHOICE_OF_LOG]++;
	/* Its acceptances of names go with a log that is given up. */
	for (unsigned i = 0; i < episode->managers->count; i++)
		for (unsigned host = 0; host < HOSTS; host++)
			if (episode->machines[i].accepted[host] != machine_of(episode, kept)->accepted[host])
				episode->machines[i].accepted[host] = NONE;
	return resume_by(episode, master, kept);
}

bool operator_apply_on_trial(struct episode *episode, struct sm *master, const struct draft *revision,
			     unsigned within_ms)
{
	const struct draft *fallback = episode_find(episode, sm_head(master).digest);

	if (!fallback)
		return false;
	episode_tell(episode, "  r%u is to come back in %u ms", fallback->number, within_ms);
	referee_offer_fallback(&episode->referee, fallback);
	operator_apply(episode, master, revision, &(struct change_options){ .confirm_within_ms = within_ms });
	return true;
}

static bool has_level_standbys(const struct episode *episode, const struct sm *master)
{
	g_autoptr(daemon_view_t) view = daemon_view(master->daemon);

	return !view->state->standbys.list.count && view->state->peers.count == episode->managers->count - 1;
}

void operator_confirm(struct episode *episode, struct sm *master)
{
	g_autoptr(GError) error = NULL;

	episode_tell(episode, "  sm%u is told to confirm", master->index + 1);
	if (sm_confirm(master, &error) && has_level_standbys(episode, master))
		episode->referee.fallbacks.count = 0;
	note_answer(episode, master, error);
}

bool operator_roll_back(struct episode *episode, struct sm *master)
{
	uint64_t last = sm_head(master).number;
	struct revision earlier = { 0 };

	revision_log_get(storage_log(master->daemon), last - MIN(last, 1 + episode_pick(episode, 4)), &earlier, NULL);
	const struct draft *revision = episode_find(episode, earlier.digest);

	if (!revision)
		return false;
	episode_tell(episode, "  it is a rollback to revision %" PRIu64, earlier.number);
	episode->outcomes[OUTCOME_ROLLBACK] +=
		operator_apply(episode, master, revision, &(struct change_options){ .rollback_to = earlier.number });
	return true;
}

void operator_toggle_quarantine(struct episode *episode, struct sm *master, unsigned host)
{
	const struct fabric *devices = episode->testbed.devices;
	g_autofree char *guid =
		g_strdup_printf("0x%016" PRIx64, fabric_port(devices, episode->testbed.hosts[host].port)->guid);
	bool releases = operator_read_quarantine(episode, master) >> host & 1;
	g_autoptr(GError) error = NULL;

	episode_tell(episode, "  sm%u is to %s node%u", master->index + 1, releases ? "release" : "quarantine",
		     host + 1);
	episode->referee.quarantined &= ~(releases << host);
	if (sm_quarantine(master, guid, releases ? NULL : "search", &error) && !releases && !episode->is_split)
		episode->referee.quarantined |= 1U << host;
	note_answer(episode, master, error);
}

void operator_reinstall(struct episode *episode, struct sm *sm, bool with_file)
{
	struct machine *machine = machine_of(episode, sm);

	episode_tell(episode, "  every device is repaired, no packet is lost, and sm%u loses its state and its file",
		     sm->index + 1);
	sim_set_faults(episode->testbed.sim, &(struct sim_faults){ 0 });
	testbed_repair(&episode->testbed);
	sm_stop(sm);
	sm_erase_state(sm);
	episode->referee.quarantined = 0;
	sm->disk_full = false;
	/* It meets hosts that are Active already, so it may dispute their names. */
	*machine = (struct machine){ .doubts_names = episode->managers->count > 1 };
	for (unsigned host = 0; host < HOSTS; host++)
		machine->accepted[host] = NONE;
	if (with_file)
		write_file(episode, sm, episode->referee.newest);
	operator_reread(episode, sm, BY_RESTART);
	operator_wait(episode, START_MS);
}

void operator_begin(struct episode *episode)
{
	episode->intended = episode_write(episode, (struct mistake){ 0 });
	referee_init(&episode->referee, &episode->testbed, episode->intended);
	operator_give(episode, episode->intended, BY_RESTART, true);
	operator_wait(episode, START_MS);
}

void operator_mend(struct episode *episode)
{
	for (unsigned i = 0; i < episode->managers->count; i++)
		episode->managers->sm[i].disk_full = false;
	struct sm *master = managers_master(episode->managers);

	if (master && operator_choose_log(episode, master))
		operator_wait(episode, SWEEP_MS);
	if ((master = managers_master(episode->managers)) && sm_head(master).revert_at_ms)
		operator_confirm(episode, master);
	operator_give(episode, episode->intended, BY_RELOAD, true);
	operator_wait(episode, SWEEP_MS);
	master = managers_master(episode->managers);
	if (!master)
		return;
	g_autoptr(daemon_view_t) view = daemon_view(master->daemon);

	if (view->state->paused)
		operator_resume(episode, master);
	/* A reload of an unchanged file confirms nothing, and accepts no name. */
	if (view->state->sync != SYNC_IN_SYNC || view->state->partitions_held ||
	    !draft_is(episode->intended, view->state->spec))
		operator_accept_names(episode, master);
}
