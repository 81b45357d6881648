#include "controller/manager/daemon/loop.h"

#include "controller/manager/daemon/agenda.h"
#include "controller/manager/daemon/alarms.h"
#include "controller/manager/daemon/changes.h"
#include "controller/manager/daemon/commands.h"
#include "controller/manager/daemon/election.h"
#include "controller/manager/daemon/failed_sets.h"
#include "controller/manager/daemon/flapping.h"
#include "controller/manager/daemon/leases.h"
#include "controller/manager/daemon/m_key.h"
#include "controller/manager/daemon/model.h"
#include "controller/manager/daemon/reconciler.h"
#include "controller/manager/daemon/revert.h"
#include "controller/manager/daemon/role.h"
#include "controller/manager/daemon/sa_sync.h"
#include "controller/manager/daemon/storage.h"
#include "controller/manager/daemon/succession.h"
#include "controller/manager/daemon/takeover.h"
#include "controller/manager/daemon/trust.h"
#include "controller/manager/daemon/views.h"
#include "controller/manager/daemon/virtual_members.h"
#include "controller/manager/daemon/watch.h"
#include "controller/reconcile/state/keyfile.h"

enum { LONGEST_WAIT_MS = 1000 };

#define WAKES(task) (1U << TASK_##task)

static bool reopen_device(struct daemon *daemon, GError **error)
{
	if (dispatcher_check(daemon->dispatcher, NULL))
		return true;
	struct transport *device = daemon->config.open(daemon->config.context, error);

	if (!device)
		return false;
	daemon->transport->port_guid = device->port_guid;
	dispatcher_replace(daemon->dispatcher, device);
	return true;
}

/* The disk may have room again. */
static void retry_storing(struct daemon *daemon)
{
	if (alarm_get(daemon, ALARM_STORE))
		configuration_store(daemon, NULL);
	if (alarm_get(daemon, ALARM_LOG) && is_master(daemon))
		agenda_want_pass(daemon, "a revision has yet to be stored");
	if (storage_is_behind(daemon) && is_master(daemon))
		storage_save_memory(daemon, NULL);
	if (alarm_get(daemon, ALARM_KEYS) && keyfile_remember(daemon->config.state_dir, current_keys(daemon), NULL))
		agenda_want_pass(daemon, "the keys are stored");
}

/* Marks what the timers say is due to be read again. */
static bool do_routine(struct daemon *daemon, GError **error)
{
	if (!agenda_is_due(daemon, TASK_SWEEP)) {
		if (agenda_is_due(daemon, TASK_RESCAN))
			watch_rescan(daemon);
		return true;
	}
	reconciler_check_date(daemon);
	retry_storing(daemon);
	if (sa_sync_has_aliases(daemon))
		agenda_advance(daemon, TASK_MULTICAST, daemon_now(daemon));
	return watch_sweep(daemon, error) && failed_sets_retry(daemon, error);
}

/* An event comes before routine work, but a stream of them must not put off the search for lost traps for ever. */
static bool routine_has_turn(const struct daemon *daemon)
{
	return (!model_is_stale(daemon) && !reconciler_is_due(daemon)) ||
	       daemon_now(daemon) >= agenda_time(daemon, TASK_SWEEP) + current_settings(daemon)->sweep_interval_ms;
}

static bool hold_may_end(const struct daemon *daemon)
{
	return configuration_is_held(daemon) && model_target(daemon) &&
	       configuration_current(daemon)->state == SPEC_ACTIVE &&
	       succession_is_agreed(daemon, model_target(daemon)->gate);
}

static bool step_as_master(struct daemon *daemon, GError **error)
{
	if (agenda_is_due(daemon, TASK_POLL) && !election_check_rivals(daemon, watch_take_peer_choice(daemon), error))
		return false;
	if (!is_master(daemon))
		return true;
	if (hold_may_end(daemon))
		agenda_want_pass(daemon, "the managers agree");
	revert_if_due(daemon);
	if (!is_master(daemon))
		return true;
	flapping_expire(daemon);
	if (routine_has_turn(daemon) && (!do_routine(daemon, error) || !leases_renew(daemon, error)))
		return false;
	trust_doubt_fabric(daemon);
	if (model_is_stale(daemon) && !watch_refresh(daemon, error))
		return false;
	/* A rival that has missed the trap finds us only by PortStateChange, so that stays set while we await it. */
	if (reconciler_is_due(daemon))
		reconciler_pass(daemon, &(struct pass){ 0 }, NULL);
	else if (agenda_is_due(daemon, TASK_MULTICAST))
		reconciler_update_trees(daemon);
	else if (!election_awaits_rival(daemon) && !watch_acknowledge(daemon, error))
		return false;
	else if (agenda_time(daemon, TASK_REBALANCE) != NEVER)
		reconciler_rebalance(daemon, commands_are_waiting(daemon));
	if (!is_master(daemon))
		return true;
	if (agenda_is_due(daemon, TASK_PUBLISH) && model_target(daemon) && !agenda_cause(daemon))
		reconciler_publish(daemon);
	watch_recheck(daemon);
	if (agenda_is_due(daemon, TASK_BASIS))
		reconciler_renew_basis(daemon, commands_are_waiting(daemon));
	if (agenda_is_due(daemon, TASK_SAVE_RECORDS))
		sa_sync_save(daemon);
	return true;
}

static bool step_as_observer(struct daemon *daemon, GError **error)
{
	if (alarm_get(daemon, ALARM_TAKEOVER) && agenda_is_due(daemon, TASK_SWEEP) && !takeover_is_refused(daemon)) {
		election_restart(daemon, "nothing stands in the way of a takeover");
		return true;
	}
	if (!do_routine(daemon, error) || (model_is_stale(daemon) && !watch_refresh(daemon, error)))
		return false;
	if (reconciler_is_due(daemon))
		reconciler_observe(daemon);
	return true;
}

static bool step_as_standby(struct daemon *daemon, GError **error)
{
	return !agenda_is_due(daemon, TASK_POLL) || election_poll_master(daemon, error);
}

static bool step_in_election(struct daemon *daemon, GError **error)
{
	return !agenda_is_due(daemon, TASK_RETRY) || (reopen_device(daemon, error) && election_run(daemon, error));
}

static const struct {
	bool (*step)(struct daemon *daemon, GError **error); /* or NULL */
	unsigned tasks;                                      /* that the loop wakes up for */
} by_role[] = {
	[DAEMON_DISCOVERING] = { step_in_election, WAKES(RETRY) },
	[DAEMON_STANDBY] = { step_as_standby, WAKES(POLL) },
	[DAEMON_MASTER] = { step_as_master, WAKES(RETRY) | WAKES(POLL) | WAKES(SWEEP) | WAKES(RESCAN) |
						    WAKES(MULTICAST) | WAKES(REBALANCE) | WAKES(REVERT) |
						    WAKES(BASIS) },
	[DAEMON_NOT_ACTIVE] = { NULL, 0 },
	[DAEMON_OBSERVER] = { step_as_observer, WAKES(RETRY) | WAKES(SWEEP) | WAKES(RESCAN) },
};

static bool step_in_role(struct daemon *daemon, GError **error)
{
	enum daemon_role role = role_get(daemon);

	return (role == DAEMON_DISCOVERING || dispatcher_check(daemon->dispatcher, error)) &&
	       (!by_role[role].step || by_role[role].step(daemon, error));
}

static uint64_t next_deadline(struct daemon *daemon)
{
	if (role_has_order(daemon) || (role_watches(daemon) && (model_is_stale(daemon) || agenda_cause(daemon))))
		return 0;
	return agenda_next_wake(daemon, by_role[role_get(daemon)].tasks | WAKES(RELOAD) | WAKES(ADOPT));
}

unsigned loop_step(struct daemon *daemon)
{
	g_autoptr(GError) error = NULL;

	reconciler_begin_work(daemon);
	watch_read_inbox(daemon);
	if (agenda_is_due(daemon, TASK_ADOPT))
		succession_adopt(daemon);
	if (role_has_order(daemon))
		election_obey(daemon);
	if (agenda_is_due(daemon, TASK_RELOAD))
		changes_reload(daemon);
	if (!step_in_role(daemon, &error))
		election_lose_fabric(daemon, error);
	(is_master(daemon) ? virtual_members_follow : virtual_members_forget)(daemon);
	m_key_review(daemon);
	views_publish(daemon);
	/* A command that reads the inbox may swallow the word of the next. */
	uint64_t deadline = commands_serve(daemon) ? 0 : next_deadline(daemon);
	uint64_t now = daemon_now(daemon);

	return deadline <= now ? 0 : (unsigned)MIN(deadline - now, LONGEST_WAIT_MS);
}
