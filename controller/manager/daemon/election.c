#include "controller/manager/daemon/election.h"

#include "controller/manager/daemon/agenda.h"
#include "controller/manager/daemon/alarms.h"
#include "controller/manager/daemon/configuration.h"
#include "controller/manager/daemon/failed_sets.h"
#include "controller/manager/daemon/leases.h"
#include "controller/manager/daemon/m_key.h"
#include "controller/manager/daemon/model.h"
#include "controller/manager/daemon/replication.h"
#include "controller/manager/daemon/role.h"
#include "controller/manager/daemon/sa_sync.h"
#include "controller/manager/daemon/succession.h"
#include "controller/manager/daemon/takeover.h"
#include "controller/manager/daemon/trust.h"
#include "controller/manager/daemon/views.h"
#include "controller/manager/daemon/watch.h"
#include "policies/managers.h"

enum { POLLS_PER_FAILOVER = 4, POLLS_PER_ANNOUNCEMENT = 8, DEVICE_RETRY_MS = 500, ARRIVAL_POLL_MS = 50 };

#define REFUSAL "a takeover would do harm"

struct election {
	uint64_t master_heard; /* when a standby last heard the master that it waits on */
	unsigned polls;
	uint64_t rival_deadline; /* how long a master waits for a lesser one to hand over; 0 if there is none */
	uint64_t lost_master;    /* the port GUID of the one whose silence has caused this election, or 0 */
};

struct election *election_new(void)
{
	return g_new0(struct election, 1);
}

void election_free(struct election *election)
{
	g_free(election);
}

static uint64_t poll_interval(const struct daemon *daemon)
{
	return MAX(current_settings(daemon)->failover_ms / POLLS_PER_FAILOVER, 1);
}

/* Whatever was planned or due in the last role is void. */
static void enter(struct daemon *daemon, enum daemon_role wanted, const char *why)
{
	uint64_t now = daemon_now(daemon);

	role_enter(daemon, wanted, why);
	enum daemon_role role = role_get(daemon);

	*daemon->election = (struct election){ .master_heard = now };
	agenda_end_pass(daemon);
	watch_end_pass(daemon);
	agenda_forget_failures(daemon);
	agenda_set(daemon, TASK_RETRY, role == DAEMON_DISCOVERING ? now : NEVER);
	agenda_set(daemon, TASK_POLL, role == DAEMON_STANDBY ? now : now + poll_interval(daemon));
	agenda_set(daemon, TASK_SWEEP, now + current_settings(daemon)->sweep_interval_ms);
	agenda_set(daemon, TASK_RESCAN, now);
	agenda_set(daemon, TASK_PUBLISH, NEVER);
	agenda_set(daemon, TASK_REBALANCE, NEVER);
	model_settle(daemon, NULL);
	m_key_announce(daemon);
	if (role == DAEMON_MASTER) {
		sa_sync_restore(daemon);
	} else if (role != DAEMON_DISCOVERING) {
		sa_sync_withdraw(daemon);
		failed_sets_forget(daemon);
	}
	if (role_watches(daemon)) {
		model_drop_baseline(daemon);
		agenda_want_pass(daemon, "became %s", daemon_role_name(role));
	}
	views_publish(daemon);
}

void election_restart(struct daemon *daemon, const char *why)
{
	enter(daemon, DAEMON_DISCOVERING, why);
}

void election_lose_fabric(struct daemon *daemon, const GError *cause)
{
	alarm_set(daemon, ALARM_DEVICE, cause->message);
	succession_lose_sight(daemon);
	election_restart(daemon, "the fabric cannot be reached");
	agenda_set(daemon, TASK_RETRY, daemon_now(daemon) + DEVICE_RETRY_MS);
}

bool election_require_master(const struct daemon *daemon, GError **error)
{
	if (is_master(daemon))
		return true;
	if (alarm_get(daemon, ALARM_TAKEOVER))
		return error_set(error, "%s", alarm_get(daemon, ALARM_TAKEOVER));
	if (role_get(daemon) == DAEMON_OBSERVER)
		return error_set(error, "this daemon only observes; set `mode: enforce` in its file, and reload it");
	const struct peer *master = peers_followed(daemon);
	bool is_known = master && master->state == SM_MASTER;

	if (is_known && !peer_is_fabctl(daemon, master))
		return error_set(error,
				 "this daemon is not the master: that is on %s, and is not fabctl; stop it first, or "
				 "give this one a higher priority",
				 master->name);
	return error_set(error, "this daemon is not the master (it is %s); run this where the master runs%s%s",
			 daemon_role_name(role_get(daemon)), is_known ? ", on " : "", is_known ? master->name : "");
}

bool election_awaits_rival(const struct daemon *daemon)
{
	return daemon_now(daemon) < daemon->election->rival_deadline;
}

static bool outranks_us(const struct daemon *daemon, const struct peer *peer)
{
	unsigned priority = configuration_priority(daemon);

	return peer->priority != priority
		       ? peer->priority > priority
		       : peer->port_guid < fabric_port(model_fabric(daemon), model_fabric(daemon)->local_port)->guid;
}

/* Anyone can claim to be master. A stranger counts only if it has configured our own port, and is tolerated. */
static bool is_in_charge(const struct daemon *daemon, const struct peer *peer)
{
	const struct fabric *fabric = model_fabric(daemon);
	uint32_t port = fabric_find_port(fabric, peer->port_guid);
	unsigned sm_lid = port_get(fabric, fabric->local_port, PI_SM_LID);

	if (!peer->answered || peer->state != SM_MASTER)
		return false;
	return peer_is_trusted(peer) ||
	       (port != NONE && sm_lid && sm_lid == port_get(fabric, port, PI_LID) &&
		sm_lid != port_get(fabric, fabric->local_port, PI_LID) && trust_tolerates(daemon, peer));
}

static bool may_be_busy_master(const struct daemon *daemon, const struct peer *peer)
{
	return !peer->answered && peer->port_guid != daemon->election->lost_master && !peer_is_fabctl(daemon, peer) &&
	       managers_seems_to_be_master(model_fabric(daemon), peer->port_guid) &&
	       (peer->permit == MANAGER_PERMITTED || trust_tolerates(daemon, peer));
}

/* The best of the trusted peers that outrank us and are in one of these states; or NULL. */
static struct peer *find_superior(const struct daemon *daemon, enum sm_state one, enum sm_state other)
{
	struct peer *best = NULL;

	vec_each(peer, peers_list(daemon)) {
		if (!peer_is_trusted(peer) || !outranks_us(daemon, peer) ||
		    (peer->state != one && peer->state != other))
			continue;
		if (!best || peer->priority > best->priority ||
		    (peer->priority == best->priority && peer->port_guid < best->port_guid))
			best = peer;
	}
	return best;
}

static void stand_by(struct daemon *daemon, struct peer *master, const char *relation)
{
	g_autofree char *why = g_strdup_printf("%s %s", relation, master->name);

	peers_follow(daemon, master);
	succession_compare(daemon, master);
	succession_learn_names(daemon);
	enter(daemon, DAEMON_STANDBY, why);
	model_freeze(daemon);
}

/* The cabling has just been read. Only a master has a use for the tables. */
static bool become_master(struct daemon *daemon, const char *why, bool was_handed_over, GError **error)
{
	if (takeover_is_refused(daemon)) {
		enter(daemon, DAEMON_OBSERVER, REFUSAL);
		return true;
	}
	succession_catch_up(daemon, was_handed_over);
	if (was_handed_over || succession_has_predecessor(daemon))
		journal_add(daemon->journal, (struct event){ LOG_LEVEL_WARNING, "failover", .cause = why },
			    "this manager takes the subnet over");
	enter(daemon, DAEMON_MASTER, why);
	return model_discover(daemon, model_tables(daemon) | DISCOVER_CONTINUED, error);
}

/* OpenSM hands over as soon as it sees us, and is a standby by the time that we ask. */
static bool was_told_meanwhile(struct daemon *daemon)
{
	watch_read_inbox(daemon);
	return role_has_order(daemon);
}

bool election_run(struct daemon *daemon, GError **error)
{
	bool is_refused = takeover_bars_election(daemon);
	bool observes = is_refused || current_settings(daemon)->mode == MODE_OBSERVE;

	model_forget_everything(daemon);
	peers_forget(daemon);
	if (!daemon->transport->ops->serve(daemon->transport, !observes, error) || !model_discover(daemon, 0, error) ||
	    (!observes && (!trust_read_tables(daemon, error) || !peers_survey(daemon, PEERS_ALL, error))))
		return false;
	alarm_set(daemon, ALARM_DEVICE, NULL);
	if (observes) {
		enter(daemon, DAEMON_OBSERVER, is_refused ? REFUSAL : "mode: observe");
		return true;
	}
	if (was_told_meanwhile(daemon))
		return true;
	struct peer *superior = find_superior(daemon, SM_DISCOVERING, SM_STANDBY);
	struct peer *busy = NULL;

	vec_each(peer, peers_list(daemon)) {
		if (is_in_charge(daemon, peer)) {
			stand_by(daemon, peer, "the master is on");
			return true;
		}
		if (may_be_busy_master(daemon, peer))
			busy = peer;
	}
	/* One that lacks the key gets its handover once the key is off the ports. */
	if (superior && !m_key_locks_out(daemon, superior))
		stand_by(daemon, superior, "a manager of higher rank is on");
	else if (busy)
		stand_by(daemon, busy, "the master may only be busy, on");
	else if (leases_delay_takeover(daemon))
		succession_learn_names(daemon);
	else
		return become_master(daemon, "no other manager is master", false, error);
	return true;
}

static bool take_over(struct daemon *daemon, uint64_t former_guid, GError **error)
{
	/* The old master has had its hands on everything since we last looked. */
	model_forget_everything(daemon);
	peers_forget(daemon);
	if (!model_discover(daemon, 0, error) || !trust_read_tables(daemon, error) ||
	    !peers_survey(daemon, PEERS_ALL, error))
		return false;
	const struct peer *former = peers_find(daemon, former_guid);

	succession_meet_rival(daemon, former);
	/* OpenSM hands over before we have stood by. It has no spec that could be newer. */
	if (former && former->answered && !*former->digest)
		succession_follow(daemon, former);
	return become_master(daemon, "the master handed over", true, error);
}

void election_obey(struct daemon *daemon)
{
	struct order order = role_take_order(daemon);
	g_autoptr(GError) error = NULL;

	if (order.control == SM_CONTROL_DISABLE) {
		enter(daemon, DAEMON_NOT_ACTIVE, "the master said so");
	} else if (order.control != SM_CONTROL_HANDOVER || current_settings(daemon)->mode == MODE_OBSERVE) {
		election_restart(daemon, "the master said so");
	} else {
		peers_control(daemon, order.sender, SM_CONTROL_ACKNOWLEDGE, SM_STANDBY);
		if (!take_over(daemon, order.sender, &error))
			election_lose_fabric(daemon, error);
	}
}

/* OpenSM answers nothing while it routes, but IsSM shows that it still runs. A fabctl answers at any time. */
static bool bear_silence(struct daemon *daemon, const struct peer *master, GError **error)
{
	const struct spec_manager *settings = current_settings(daemon);
	uint64_t silence = daemon_now(daemon) - daemon->election->master_heard;
	bool may_be_busy = !peer_is_fabctl(daemon, master) && silence < settings->foreign_failover_ms;

	if (silence < settings->failover_ms)
		return true;
	if (may_be_busy && !peers_read_is_sm(daemon, master, &may_be_busy, error))
		return false;
	if (may_be_busy) {
		/* Questions only pile up in its queue. */
		agenda_set(daemon, TASK_POLL,
			   daemon_now(daemon) + MIN(settings->failover_ms, settings->foreign_failover_ms - silence));
	} else {
		election_restart(daemon, "the master has stopped answering");
		daemon->election->lost_master = master->port_guid;
	}
	return true;
}

/*
 * A master that owes us the subnet, has another log, or holds the partitions for want of ours may have missed the trap
 * by which our port showed IsSM.
 */
static bool may_be_overlooked(const struct daemon *daemon, const struct peer *master)
{
	bool needs_exchange = !replication_has_same_head(daemon, master) || master->doubt != DOUBT_NONE;

	return master->shares_key &&
	       (!outranks_us(daemon, master) || (replication_is_possible(daemon, master) && needs_exchange));
}

bool election_poll_master(struct daemon *daemon, GError **error)
{
	struct peer *master = peers_followed(daemon);
	uint64_t began = daemon_now(daemon);

	agenda_set(daemon, TASK_POLL, began + poll_interval(daemon));
	bool has_read_all = agenda_is_due(daemon, TASK_RESCAN) && watch_rescan(daemon);

	/* The master may have given our port a LID or a key. */
	discover_forget_ports(model_fabric(daemon),
			      fabric_port(model_fabric(daemon), model_fabric(daemon)->local_port)->node);
	if (!model_discover(daemon, 0, error) || (master && !peers_ask(daemon, master, error)))
		return false;
	if (master && master->answered)
		succession_compare(daemon, master);
	if (master && master->answered && has_read_all)
		succession_learn_names(daemon);
	if (master && is_in_charge(daemon, master))
		peers_ask_path_sls(daemon);
	if (was_told_meanwhile(daemon))
		return true;
	if (master && (is_in_charge(daemon, master) || find_superior(daemon, SM_DISCOVERING, SM_STANDBY) == master)) {
		daemon->election->master_heard = began;
		if (may_be_overlooked(daemon, master) && daemon->election->polls++ % POLLS_PER_ANNOUNCEMENT == 0)
			peers_announce(daemon);
	} else if (!master || master->answered) {
		election_restart(daemon, "the master has stepped down");
	} else {
		return bear_silence(daemon, master, error);
	}
	return true;
}

/* Two subnets have been joined. The lesser master should hand over; until it does, writing would be a fight. */
static void await_lesser_master(struct daemon *daemon)
{
	uint32_t local = model_fabric(daemon)->local_port;
	bool found = false;

	vec_each(peer, peers_list(daemon)) {
		if (peer_is_trusted(peer) && peer->state == SM_MASTER) {
			found = true;
			succession_meet_rival(daemon, peer);
		}
	}
	/* If we were silent for a while and it took over, it has stopped asking us. */
	if (found && port_get(model_fabric(daemon), local, PI_SM_LID) != port_get(model_fabric(daemon), local, PI_LID))
		peers_announce(daemon);
	if (!found)
		daemon->election->rival_deadline = 0;
	else if (!daemon->election->rival_deadline)
		daemon->election->rival_deadline = daemon_now(daemon) + current_settings(daemon)->failover_ms +
						   current_settings(daemon)->sweep_interval_ms;
}

/* OpenSM answers a handover that it ignores like any other, so only its state tells. It may be too busy to say. */
static bool hand_over(struct daemon *daemon, struct peer *successor)
{
	bool accepted = peers_control(daemon, successor->port_guid, SM_CONTROL_HANDOVER, SM_MASTER);

	if (successor->state == SM_MASTER || !accepted || *successor->digest)
		return accepted || successor->state == SM_MASTER;
	return peers_ask(daemon, successor, NULL) && (!successor->answered || successor->state == SM_MASTER);
}

/* A standby that was away catches up before it writes, and a change that this master has been given goes with it. */
static bool must_wait(const struct daemon *daemon, const struct peer *standby)
{
	bool has_all = replication_is_level(daemon, standby) || replication_cannot_follow(daemon, standby);

	return replication_is_possible(daemon, standby) && (!has_all || configuration_previous(daemon));
}

bool election_check_rivals(struct daemon *daemon, enum peer_choice choice, GError **error)
{
	if (model_target(daemon))
		peers_forget_path_sls(daemon);
	if (choice != PEERS_NEW)
		agenda_set(daemon, TASK_POLL, daemon_now(daemon) + poll_interval(daemon));
	if (!peers_survey(daemon, choice, error))
		return false;
	replication_exchange(daemon, choice);
	struct peer *superior = find_superior(daemon, SM_STANDBY, SM_MASTER);

	if (superior && superior->state == SM_STANDBY && must_wait(daemon, superior))
		superior = NULL;
	/* One that is still discovering would ignore a handover, and gets it as soon as it stands by. */
	if (find_superior(daemon, SM_DISCOVERING, SM_DISCOVERING))
		agenda_advance(daemon, TASK_POLL, daemon_now(daemon) + ARRIVAL_POLL_MS);
	m_key_review(daemon);
	if (superior && !m_key_clear_for(daemon, superior, error))
		return false;
	if (superior && hand_over(daemon, superior))
		stand_by(daemon, superior, "handed over to");
	else
		await_lesser_master(daemon);
	return true;
}
