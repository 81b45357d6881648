#include "tests/unit/tenants/events.h"

#include "controller/manager/daemon/role.h"
#include "tests/support/topologies.h"
#include "tests/unit/tenants/operator.h"
#include "tests/unit/tenants/quiet.h"

enum { STORAGE = TENANTS - 1, STORAGE_BIT = 1 << STORAGE };

static unsigned pick_host(struct episode *episode)
{
	return episode_pick(episode, HOSTS);
}

static struct sm *pick_manager(struct episode *episode)
{
	return &episode->managers->sm[episode_pick(episode, episode->managers->count)];
}

/* In a split, that of either part. NULL if there is none. */
static struct sm *pick_master(struct episode *episode)
{
	struct sm *sm = episode->is_split ? pick_manager(episode) : managers_master(episode->managers);

	return sm && sm->daemon && is_master(sm->daemon) ? sm : NULL;
}

static void give(struct episode *episode, const struct draft *revision)
{
	enum delivery delivery = episode_pick(episode, DELIVERY_COUNT + 1) % DELIVERY_COUNT;
	struct sm *master = episode->is_split || episode->trial_ms ? pick_master(episode) : NULL;

	if (master && episode->trial_ms)
		operator_apply_on_trial(episode, master, revision, episode->trial_ms);
	else if (master)
		operator_apply(episode, master, revision, &(struct change_options){ 0 });
	else
		operator_give(episode, revision, delivery, episode_pick(episode, 3));
}

/* Ordinary changes. */

/* A tenant other than the storage that has members, or that has none; TENANTS if the first try finds no such. */
static unsigned pick_tenant(struct episode *episode, bool in_use)
{
	unsigned tenant = episode_pick(episode, STORAGE);
	bool found = false;

	for (unsigned host = 0; host < HOSTS; host++)
		found |= episode->tenancy.keys[host].member >> tenant & 1;
	return found == in_use ? tenant : TENANTS;
}

static void move(struct episode *episode, struct tenancy *tenancy, unsigned host, unsigned tenant)
{
	struct keys *keys = &tenancy->keys[host];

	keys->member = (keys->member & STORAGE_BIT) | 1U << tenant;
	keys->full = (keys->full & STORAGE_BIT) | 1U << tenant;
	tenancy->chosen_by[host] = episode_pick(episode, CHOSEN_BY_COUNT);
}

static void dissolve(struct tenancy *tenancy, unsigned tenant)
{
	for (unsigned host = 0; host < HOSTS; host++) {
		tenancy->keys[host].member &= ~(1U << tenant);
		tenancy->keys[host].full &= ~(1U << tenant);
	}
}

/* Its hosts are other than those that had the P_Key. */
static void found(struct episode *episode, struct tenancy *tenancy, unsigned tenant)
{
	dissolve(tenancy, tenant);
	tenancy->founded[tenant]++;
	for (unsigned tries = 0; tries < 3; tries++) {
		unsigned host = pick_host(episode);

		if (!(episode->tenancy.keys[host].member >> tenant & 1))
			move(episode, tenancy, host, tenant);
	}
}

static bool change_to(struct episode *episode, const struct tenancy *tenancy)
{
	if (!keys_keep_tenants_apart(tenancy->keys))
		return false;
	episode->tenancy = *tenancy;
	episode->intended = episode_write(episode, (struct mistake){ 0 });
	give(episode, episode->intended);
	return true;
}

static bool move_host(struct episode *episode)
{
	struct tenancy tenancy = episode->tenancy;
	unsigned tenant = pick_tenant(episode, true);

	if (tenant == TENANTS)
		return false;
	move(episode, &tenancy, pick_host(episode), tenant);
	return change_to(episode, &tenancy);
}

static bool found_tenant(struct episode *episode, bool in_use)
{
	struct tenancy tenancy = episode->tenancy;
	unsigned tenant = pick_tenant(episode, in_use);

	if (tenant == TENANTS)
		return false;
	found(episode, &tenancy, tenant);
	return change_to(episode, &tenancy);
}

static bool add_tenant(struct episode *episode)
{
	return found_tenant(episode, false);
}

static bool reuse_pkey(struct episode *episode)
{
	return found_tenant(episode, true);
}

static bool remove_tenant(struct episode *episode)
{
	struct tenancy tenancy = episode->tenancy;
	unsigned tenant = pick_tenant(episode, true);

	if (tenant == TENANTS)
		return false;
	dissolve(&tenancy, tenant);
	return change_to(episode, &tenancy);
}

/* A server joins a second tenant, or gets a partition in which its clients are limited members, or that ends. */
static bool share_storage(struct episode *episode)
{
	struct tenancy tenancy = episode->tenancy;
	unsigned server = pick_host(episode);
	unsigned tenant = episode_pick(episode, 2) ? pick_tenant(episode, true) : STORAGE;

	if (tenant == STORAGE || tenant == TENANTS)
		dissolve(&tenancy, STORAGE);
	for (unsigned host = 0; tenant == STORAGE && host < HOSTS; host++)
		tenancy.keys[host].member |= episode_pick(episode, 2) << STORAGE;
	if (tenant != TENANTS) {
		tenancy.keys[server].member |= 1U << tenant;
		tenancy.keys[server].full |= 1U << tenant;
	}
	return change_to(episode, &tenancy);
}

/* The host takes a new name with the operator's consent, who writes it into the spec and accepts it. */
static bool accept_name(struct episode *episode)
{
	struct sm *master = managers_master(episode->managers);
	unsigned index = pick_host(episode);
	struct host *host = &episode->testbed.hosts[index];

	if (!master || !host_is_up(&episode->testbed, index) || host_is_hidden(&episode->testbed, index))
		return false;
	struct true_name name = host_name(index, ++host->renames);

	episode_tell(episode, "  node%u is renamed \"%s\"", index + 1, name.text);
	sim_describe(episode->testbed.sim, host->node, name.text);
	operator_note_rename(episode);
	episode->intended = episode_write(episode, (struct mistake){ 0 });
	operator_wait(episode, SWEEP_MS);
	if (master->daemon)
		operator_accept_names(episode, master);
	return true;
}

static bool mend(struct episode *episode)
{
	operator_mend(episode);
	return true;
}

static bool resume(struct episode *episode)
{
	struct sm *master = managers_master(episode->managers);

	return master && (operator_choose_log(episode, master) || operator_resume(episode, master));
}

static bool change_on_trial(struct episode *episode)
{
	episode->trial_ms = 1 + episode_pick(episode, 8 * SWEEP_MS);
	bool is_changed = episode_pick(episode, 2) ? move_host(episode) : reuse_pkey(episode);

	episode->trial_ms = 0;
	return is_changed;
}

static bool confirm(struct episode *episode)
{
	struct sm *master = pick_master(episode);
	bool waits = master && sm_head(master).revert_at_ms;

	if (waits)
		operator_confirm(episode, master);
	return waits;
}

static bool roll_back(struct episode *episode)
{
	struct sm *master = pick_master(episode);

	return master && operator_roll_back(episode, master);
}

static bool quarantine(struct episode *episode)
{
	struct sm *master = pick_master(episode);
	unsigned host = pick_host(episode);

	if (!master || !(operator_read_quarantine(episode, master) >> host & 1 || !episode_pick(episode, HOSTS / 2)))
		return false;
	operator_toggle_quarantine(episode, master, host);
	return true;
}

/* Mistakes. */

static bool make_mistake(struct episode *episode, struct mistake mistake)
{
	struct draft *trial = draft_new(&episode->testbed, &episode->tenancy, mistake);
	bool fits =
		!trial->spec || (trial->forbidden ? !episode->may_lose_tenants
						  : episode->may_lose_tenants || keys_keep_tenants_apart(trial->keys));

	draft_free(trial);
	if (fits)
		give(episode, episode_write(episode, mistake));
	return fits;
}

static bool cut_file(struct episode *episode)
{
	return make_mistake(episode,
			    (struct mistake){ .is_cut = true,
					      .lines_kept = 1 + episode_pick(episode, episode->intended->lines - 1) });
}

static bool empty_file(struct episode *episode)
{
	return make_mistake(episode, (struct mistake){ .is_cut = true });
}

static bool version_alone(struct episode *episode)
{
	return make_mistake(episode, (struct mistake){ .is_cut = true, .lines_kept = 1 });
}

static bool open_default(struct episode *episode)
{
	return make_mistake(episode, (struct mistake){ .opens_default = true });
}

static bool end_enforcement(struct episode *episode)
{
	return make_mistake(episode, (struct mistake){ .ends_enforcement = true });
}

/* A manager that remembers nothing has only the fabric to learn from that there are tenants. */
static bool start_with_no_file(struct episode *episode)
{
	struct keys usable[HOSTS];

	for (unsigned host = 0; host < HOSTS; host++)
		usable[host] = referee_usable_keys(&episode->referee, host);
	if (episode->may_lose_tenants || !keys_keep_tenants_apart(usable))
		return false;
	operator_reinstall(episode, pick_manager(episode), false);
	return true;
}

static bool reload_unchanged(struct episode *episode)
{
	struct sm *sm = pick_manager(episode);

	if (sm->daemon)
		operator_reread(episode, sm, episode_pick(episode, 2) ? BY_RELOAD : BY_SIGHUP);
	return sm->daemon;
}

static bool fill_disk(struct episode *episode)
{
	struct sm *sm = pick_manager(episode);

	sm->disk_full = !sm->disk_full;
	episode_tell(episode, "  the disk of sm%u %s", sm->index + 1, sm->disk_full ? "is full" : "has room");
	return true;
}

/* Devices. */

static bool describe(struct episode *episode, unsigned host, const char *description)
{
	episode_tell(episode, "  node%u calls itself \"%s\"", host + 1, description);
	sim_describe(episode->testbed.sim, episode->testbed.hosts[host].node, description);
	operator_note_rename(episode);
	return true;
}

static bool take_anothers_name(struct episode *episode)
{
	unsigned host = pick_host(episode);
	unsigned other = pick_host(episode);

	return host != other && describe(episode, host, host_name(other, episode->testbed.hosts[other].renames).text);
}

static bool take_fitting_name(struct episode *episode)
{
	unsigned host = pick_host(episode);
	unsigned other = pick_host(episode);
	g_autofree char *name = g_strdup_printf("node%ux%u mlx5_0", other + 1, host + 1);

	return host != other && episode->tenancy.chosen_by[other] == BY_PATTERN && describe(episode, host, name);
}

static bool take_factory_name(struct episode *episode)
{
	return describe(episode, pick_host(episode), FACTORY_DESCRIPTION);
}

static bool take_true_name(struct episode *episode)
{
	unsigned host = pick_host(episode);

	return !host_is_well_named(&episode->testbed, host) &&
	       describe(episode, host, host_name(host, episode->testbed.hosts[host].renames).text);
}

/* A fault ends more readily than it begins, so that most of the fabric works most of the time. */
static bool may_toggle(struct episode *episode, bool faulty, unsigned odds)
{
	return faulty || !episode_pick(episode, odds);
}

static bool silence_host(struct episode *episode)
{
	unsigned host = pick_host(episode);
	bool silent = episode->testbed.hosts[host].silent;

	if (!may_toggle(episode, silent, HOSTS))
		return false;
	episode_tell(episode, "  node%u %s", host + 1, silent ? "answers again" : "falls silent");
	host_set_silent(&episode->testbed, host, !silent);
	referee_note_silence(&episode->referee);
	return true;
}

static bool silence_leaf(struct episode *episode)
{
	unsigned leaf = episode_pick(episode, LEAVES);
	bool silent = episode->testbed.leaf_silent[leaf];

	if (leaf_has_running_manager(&episode->testbed, leaf) || !may_toggle(episode, silent, 2))
		return false;
	episode_tell(episode, "  leaf%u %s", leaf + 1, silent ? "answers again" : "falls silent");
	leaf_set_silent(&episode->testbed, leaf, !silent);
	referee_note_silence(&episode->referee);
	return true;
}

static bool power_host(struct episode *episode)
{
	unsigned host = pick_host(episode);
	bool off = episode->testbed.hosts[host].off;

	if (!may_toggle(episode, off, HOSTS / 2))
		return false;
	episode_tell(episode, "  node%u is switched %s", host + 1, off ? "on" : "off");
	host_set_power(&episode->testbed, host, off);
	return true;
}

static bool pull_cable(struct episode *episode)
{
	unsigned host = pick_host(episode);
	bool unplugged = episode->testbed.hosts[host].unplugged;

	if (!may_toggle(episode, unplugged, HOSTS / 2))
		return false;
	episode_tell(episode, "  node%u is %s", host + 1, unplugged ? "plugged in" : "unplugged");
	host_set_cable(&episode->testbed, host, unplugged);
	return true;
}

static void reboot(struct episode *episode, uint32_t node, unsigned longest_ms)
{
	unsigned off_ms = episode_pick(episode, 2) ? episode_pick(episode, longest_ms) : 0;

	episode_tell(episode, "  \"%s\" reboots, for %u ms", fabric_node(episode->testbed.devices, node)->description,
		     off_ms);
	sim_power(episode->testbed.sim, node, false);
	operator_wait(episode, off_ms);
	sim_power(episode->testbed.sim, node, true);
}

static bool reboot_host(struct episode *episode)
{
	const struct host *host = &episode->testbed.hosts[pick_host(episode)];

	if (!host->off)
		reboot(episode, host->node, 2 * SWEEP_MS);
	return !host->off;
}

/* A manager's leaf is back before a standby would take over: a split is an event of its own. */
static bool reboot_switch(struct episode *episode)
{
	unsigned index = episode_pick(episode, LEAVES + SPINES);

	reboot(episode, episode->testbed.switches[index],
	       leaf_has_running_manager(&episode->testbed, index) ? FAILOVER_MS / 8 : 2 * SWEEP_MS);
	return true;
}

static bool repair_devices(struct episode *episode)
{
	testbed_repair(&episode->testbed);
	return true;
}

static bool lose_packets(struct episode *episode)
{
	struct sim_faults faults = { .seed = g_rand_int(episode->rand) };

	faults.loss = 0.02 * episode_pick(episode, 4);
	faults.trap_loss = 0.5 * episode_pick(episode, 3);
	faults.max_delay_ms = 3 * episode_pick(episode, 2);
	episode_tell(episode, "  %.0f%% of packets and %.0f%% of traps are lost, and the rest up to %u ms late",
		     faults.loss * 100, faults.trap_loss * 100, faults.max_delay_ms);
	sim_set_faults(episode->testbed.sim, &faults);
	return true;
}

/* Managers. */

static bool kill_manager(struct episode *episode)
{
	struct sm *sm = pick_manager(episode);

	if (!sm->daemon)
		return false;
	episode_tell(episode, "  sm%u is killed", sm->index + 1);
	sm_kill(sm);
	return true;
}

static bool kill_amid_sets(struct episode *episode)
{
	static bool (*const causes[])(struct episode * episode) = { move_host,     reuse_pkey,      share_storage,
								    reboot_switch, change_on_trial, roll_back };
	struct sm *master = managers_master(episode->managers);

	if (!master)
		return false;
	master->sets_allowed = 1 + episode_pick(episode, episode_pick(episode, 2) ? 8 : 50);
	episode_tell(episode, "  sm%u is to be killed after %u Sets or packets of its log", master->index + 1,
		     master->sets_allowed);
	while (!causes[episode_pick(episode, G_N_ELEMENTS(causes))](episode))
		continue;
	operator_wait(episode, SWEEP_MS);
	episode_tell(episode, "  sm%u %s", master->index + 1,
		     master->sets_allowed ? "sent fewer, and lives" : "was killed");
	episode->outcomes[OUTCOME_KILL_AMID_SETS] += !master->sets_allowed;
	master->sets_allowed = 0;
	return true;
}

static bool start_manager(struct episode *episode)
{
	struct sm *sm = pick_manager(episode);

	if (!may_toggle(episode, !sm->daemon, 8))
		return false;
	operator_reread(episode, sm, BY_RESTART);
	return true;
}

/* The second manager's leaf is cut off for a while, and things happen on both sides. */
static bool split(struct episode *episode)
{
	static bool (*const causes[])(
		struct episode * episode) = { move_host,  reuse_pkey, share_storage, change_on_trial, roll_back,
					      quarantine, power_host, reboot_host,   kill_manager,    start_manager };
	unsigned leaf = episode->testbed.manager_leaf[1];

	if (episode->managers->count == 1 || leaf == episode->testbed.manager_leaf[0])
		return false;
	episode_tell(episode, "  leaf%u is cut off", leaf + 1);
	leaf_set_uplinks(&episode->testbed, leaf, false);
	episode->is_split = true;
	operator_wait(episode, episode_pick(episode, 4) ? 3 * FAILOVER_MS : episode_pick(episode, FAILOVER_MS));
	episode->outcomes[OUTCOME_TWO_MASTERS] +=
		episode->managers->sm[0].daemon && is_master(episode->managers->sm[0].daemon) &&
		episode->managers->sm[1].daemon && is_master(episode->managers->sm[1].daemon);
	for (unsigned left = episode_pick(episode, 7); left; left--)
		if (causes[episode_pick(episode, G_N_ELEMENTS(causes))](episode))
			operator_wait(episode, episode_pick(episode, SWEEP_MS));
	episode_tell(episode, "  leaf%u is joined again", leaf + 1);
	leaf_set_uplinks(&episode->testbed, leaf, true);
	episode->is_split = false;
	operator_wait(episode, 3 * FAILOVER_MS);
	return true;
}

static bool lose_state(struct episode *episode)
{
	operator_reinstall(episode, pick_manager(episode), true);
	return true;
}

static bool fall_quiet(struct episode *episode)
{
	quiet_reach(episode);
	return true;
}

const struct event_kind event_kinds[] = {
	{ "move-host", 12, move_host },
	{ "add-tenant", 8, add_tenant },
	{ "remove-tenant", 3, remove_tenant },
	{ "reuse-pkey", 6, reuse_pkey },
	{ "share-storage", 4, share_storage },
	{ "accept-name", 1, accept_name },
	{ "mend", 8, mend },
	{ "resume", 2, resume },
	{ "on-trial", 6, change_on_trial },
	{ "confirm", 16, confirm },
	{ "rollback", 4, roll_back },
	{ "quarantine", 16, quarantine },
	{ "cut-file", 3, cut_file },
	{ "empty-file", 1, empty_file },
	{ "version-alone", 1, version_alone },
	{ "open-default", 2, open_default },
	{ "end-enforcement", 2, end_enforcement },
	{ "no-file", 1, start_with_no_file },
	{ "reload-unchanged", 4, reload_unchanged },
	{ "full-disk", 2, fill_disk },
	{ "anothers-name", 3, take_anothers_name },
	{ "fitting-name", 8, take_fitting_name },
	{ "factory-name", 2, take_factory_name },
	{ "true-name", 24, take_true_name },
	{ "silent-host", 24, silence_host },
	{ "silent-leaf", 14, silence_leaf },
	{ "host-power", 12, power_host },
	{ "host-cable", 12, pull_cable },
	{ "reboot-host", 8, reboot_host },
	{ "reboot-switch", 5, reboot_switch },
	{ "repair", 5, repair_devices },
	{ "loss", 8, lose_packets },
	{ "kill", 5, kill_manager },
	{ "kill-amid-sets", 5, kill_amid_sets },
	{ "start", 24, start_manager },
	{ "split", 16, split },
	{ "lose-state", 1, lose_state },
	{ "quiet", 20, fall_quiet },
};
const unsigned event_kind_count = G_N_ELEMENTS(event_kinds);

void events_begin(struct episode *episode)
{
	episode->tenancy.declares_default = episode_pick(episode, 2);
	while (!keys_keep_tenants_apart(episode->tenancy.keys))
		for (unsigned host = 0; host < HOSTS; host++)
			move(episode, &episode->tenancy, host, episode_pick(episode, STORAGE - 1));
	operator_begin(episode);
	quiet_reach(episode);
}

static unsigned pick_kind(struct episode *episode)
{
	unsigned total = 0;
	unsigned kind = 0;

	for (unsigned i = 0; i < event_kind_count; i++)
		total += event_kinds[i].weight;
	for (unsigned lot = episode_pick(episode, total); lot >= event_kinds[kind].weight; kind++)
		lot -= event_kinds[kind].weight;
	return kind;
}

unsigned events_cause_one(struct episode *episode, const char *const *left_out)
{
	for (;;) {
		unsigned kind = pick_kind(episode);
		size_t told = episode->story->len;

		if (g_strv_contains(left_out, event_kinds[kind].name))
			continue;
		episode_tell(episode, "%s", event_kinds[kind].name);
		if (event_kinds[kind].cause(episode)) {
			operator_wait(episode, episode_pick(episode, 3) ? episode_pick(episode, 2 * SWEEP_MS) : 0);
			return kind;
		}
		/* The log has shown its name already. */
		episode_tell(episode, "  cannot happen now");
		g_string_truncate(episode->story, told);
	}
}
