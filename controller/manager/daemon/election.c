/* Who is master, by the standard's SMInfo protocol. */
#include "controller/manager/daemon/core.h"

enum { POLLS_PER_FAILOVER = 4, POLLS_PER_ANNOUNCEMENT = 8 };

enum sm_state election_state(enum daemon_role role)
{
	static const enum sm_state states[] = { [DAEMON_DISCOVERING] = SM_DISCOVERING,
						[DAEMON_STANDBY] = SM_STANDBY,
						[DAEMON_MASTER] = SM_MASTER,
						[DAEMON_NOT_ACTIVE] = SM_NOT_ACTIVE,
						[DAEMON_OBSERVER] = SM_NOT_ACTIVE };

	return states[role];
}

unsigned election_priority(const struct daemon *daemon)
{
	return daemon->config.priority >= 0 ? (unsigned)daemon->config.priority : daemon_settings(daemon)->priority;
}

struct self election_self(const struct daemon *daemon)
{
	const struct fabric *fabric = daemon->fabric;
	struct self self = { .port_guid = daemon->transport->port_guid,
			     .keyring = daemon->regime.keyring,
			     .priority = election_priority(daemon),
			     .state = election_state(daemon->role),
			     .withholds = daemon->paused || regime_holds_partitions(daemon) || !daemon->regime.proven,
			     .disputes_names = daemon->role == DAEMON_MASTER && daemon->disputes_names };

	if (fabric->local_port != NONE) {
		self.port_guid = fabric_port(fabric, fabric->local_port)->guid;
		self.m_key = field_get64(fabric_port(fabric, fabric->local_port)->info, PI_M_KEY);
		self.m_key_protection = port_get(fabric, fabric->local_port, PI_M_KEY_PROTECTION);
	} else if (self.keyring.manages_m_key) {
		/* Until the port has been read, take it to be protected. */
		self.m_key = keyring_m_key(&self.keyring, 0, self.port_guid);
	}
	self.key_print = m_key_print(daemon);
	g_strlcpy(self.digest, daemon->regime.spec->digest, sizeof self.digest);
	return self;
}

void election_describe_self(struct daemon *daemon)
{
	struct self self = election_self(daemon);

	if (!daemon->control)
		responder_set_self(daemon->responder, &self);
}

static uint64_t poll_interval(const struct daemon *daemon)
{
	return MAX(daemon_settings(daemon)->failover_ms / POLLS_PER_FAILOVER, 1);
}

void election_enter(struct daemon *daemon, enum daemon_role role, const char *why)
{
	uint64_t now = daemon_now(daemon);

	if (role != daemon->role)
		journal_add(daemon->journal, (struct event){ .level = LOG_LEVEL_INFO, .kind = "role", .cause = why },
			    "%s, was %s", daemon_role_name(role), daemon_role_name(daemon->role));
	daemon->role = role;
	daemon->retry_at = daemon->rival_deadline = 0;
	daemon->failures = daemon->polls = 0;
	daemon->master_heard = now;
	daemon->poll_at = role == DAEMON_STANDBY ? now : now + poll_interval(daemon);
	daemon->sweep_at = now + daemon_settings(daemon)->sweep_interval_ms;
	daemon->rescan_at = now;
	daemon->publish_at = NEVER;
	daemon->view_due = true;
	daemon->changed = false;
	g_clear_pointer(&daemon->cause, g_free);
	g_clear_pointer(&daemon->target, target_unref);
	findings_clear(&daemon->findings);
	election_describe_self(daemon);
	if (role == DAEMON_MASTER)
		registry_restore(daemon);
	else if (role != DAEMON_DISCOVERING)
		registry_withdraw(daemon);
	if (role != DAEMON_MASTER && role != DAEMON_DISCOVERING)
		refusals_clear(daemon);
	if (role == DAEMON_MASTER || role == DAEMON_OBSERVER) {
		publish_drop_picture(daemon);
		daemon_want_pass(daemon, "became %s", daemon_role_name(role));
	}
	publish_view(daemon);
}

static bool outranks_us(const struct daemon *daemon, const struct peer *peer)
{
	unsigned priority = election_priority(daemon);

	return peer->priority != priority
		       ? peer->priority > priority
		       : peer->port_guid < fabric_port(daemon->fabric, daemon->fabric->local_port)->guid;
}

/* Anyone can claim to be master. A stranger counts only if it has configured our own port, and is tolerated. */
static bool is_in_charge(const struct daemon *daemon, const struct peer *peer)
{
	const struct fabric *fabric = daemon->fabric;
	uint32_t port = fabric_find_port(fabric, peer->port_guid);
	unsigned sm_lid = port_get(fabric, fabric->local_port, PI_SM_LID);

	if (!peer->answered || peer->state != SM_MASTER)
		return false;
	return peer_is_trusted(peer) ||
	       (port != NONE && sm_lid && sm_lid == port_get(fabric, port, PI_LID) &&
		sm_lid != port_get(fabric, fabric->local_port, PI_LID) && trust_tolerates(daemon, peer));
}

/* The best of the trusted peers that outrank us and are in one of these states; or NULL. */
static const struct peer *find_superior(const struct daemon *daemon, enum sm_state one, enum sm_state other)
{
	const struct peer *best = NULL;

	vec_each(peer, &daemon->peers) {
		if (!peer_is_trusted(peer) || !outranks_us(daemon, peer) ||
		    (peer->state != one && peer->state != other))
			continue;
		if (!best || peer->priority > best->priority ||
		    (peer->priority == best->priority && peer->port_guid < best->port_guid))
			best = peer;
	}
	return best;
}

/* A standby plans nothing, so only a master that enforces the same spec can prove it. */
static void compare_specs(struct daemon *daemon, const struct peer *master)
{
	bool agrees = peer_enforces_our_spec(daemon, master);

	if (master->state != SM_MASTER)
		return;
	succession_follow(daemon, master);
	if (agrees || regime_is_known_good(daemon))
		regime_prove(daemon, NULL);
	/* If ours could not be stored, a takeover goes back to an older one. */
	regime_hold_partitions(daemon, *master->digest && !(agrees && daemon->regime.proven));
}

/* Of two that have both been master, either may have had the later apply. */
static void doubt_own_spec(struct daemon *daemon, const struct peer *rival)
{
	if (rival && peer_is_trusted(rival) && peer_runs_other_spec(daemon, rival))
		regime_hold_partitions(daemon, true);
}

static void stand_by(struct daemon *daemon, const struct peer *master, const char *relation)
{
	g_autofree char *why = g_strdup_printf("%s %s", relation, master->name);

	daemon->master_guid = master->port_guid;
	trust_note_master(daemon, master);
	compare_specs(daemon, master);
	succession_learn_names(daemon);
	election_enter(daemon, DAEMON_STANDBY, why);
	publish_picture(daemon);
}

/* The cabling has just been read. Only a master has a use for the tables. */
static bool become_master(struct daemon *daemon, const char *why, GError **error)
{
	election_enter(daemon, DAEMON_MASTER, why);
	return watch_discover(daemon, watch_tables(daemon) | DISCOVER_CONTINUED, error);
}

/* OpenSM hands over as soon as it sees us, and is a standby by the time that we ask. */
static bool was_told_meanwhile(struct daemon *daemon)
{
	daemon_read_inbox(daemon);
	return daemon->control;
}

bool election_run(struct daemon *daemon, GError **error)
{
	bool observes = daemon_settings(daemon)->mode == MODE_OBSERVE;

	watch_forget_everything(daemon);
	daemon->peers.count = 0;
	if (!daemon->transport->ops->serve(daemon->transport, !observes, error) || !watch_discover(daemon, 0, error) ||
	    (!observes && (!trust_read_tables(daemon, error) || !peers_survey(daemon, PEERS_ALL, error))))
		return false;
	daemon_alarm(daemon, ALARM_DEVICE, NULL);
	if (observes) {
		election_enter(daemon, DAEMON_OBSERVER, "mode: observe");
		return true;
	}
	if (was_told_meanwhile(daemon))
		return true;
	const struct peer *superior = find_superior(daemon, SM_DISCOVERING, SM_STANDBY);

	vec_each(peer, &daemon->peers) {
		if (is_in_charge(daemon, peer)) {
			stand_by(daemon, peer, "the master is on");
			return true;
		}
	}
	/* One that lacks the key gets its handover once the key is off the ports. */
	if (superior && !m_key_locks_out(daemon, superior))
		stand_by(daemon, superior, "a manager of higher rank is on");
	else if (leases_delay_takeover(daemon))
		succession_learn_names(daemon);
	else
		return become_master(daemon, "no other manager is master", error);
	return true;
}

static bool take_over(struct daemon *daemon, GError **error)
{
	/* The old master has had its hands on everything since we last looked. */
	watch_forget_everything(daemon);
	daemon->peers.count = 0;
	if (!watch_discover(daemon, 0, error) || !trust_read_tables(daemon, error) ||
	    !peers_survey(daemon, PEERS_ALL, error))
		return false;
	const struct peer *former = peers_find(daemon, daemon->controller);

	doubt_own_spec(daemon, former);
	/* OpenSM hands over before we have stood by. It has no spec that could be newer. */
	if (former && former->answered && !*former->digest)
		succession_follow(daemon, former);
	return become_master(daemon, "the master handed over", error);
}

void election_obey(struct daemon *daemon)
{
	enum sm_control control = daemon->control;
	g_autoptr(GError) error = NULL;

	daemon->control = 0;
	if (control == SM_CONTROL_DISABLE) {
		election_enter(daemon, DAEMON_NOT_ACTIVE, "the master said so");
	} else if (control != SM_CONTROL_HANDOVER || daemon_settings(daemon)->mode == MODE_OBSERVE) {
		election_enter(daemon, DAEMON_DISCOVERING, "the master said so");
	} else {
		peers_control(daemon, daemon->controller, SM_CONTROL_ACKNOWLEDGE, SM_STANDBY);
		if (!take_over(daemon, &error))
			daemon_lose_fabric(daemon, error);
	}
}

bool election_poll_master(struct daemon *daemon, GError **error)
{
	struct peer *master = peers_find(daemon, daemon->master_guid);
	uint64_t began = daemon_now(daemon);

	daemon->poll_at = began + poll_interval(daemon);
	bool has_read_all = began >= daemon->rescan_at && watch_rescan(daemon);

	/* The master may have given our port a LID or a key. */
	discover_forget_ports(daemon->fabric, fabric_port(daemon->fabric, daemon->fabric->local_port)->node);
	if (!watch_discover(daemon, 0, error) || (master && !peers_ask(daemon, master, error)))
		return false;
	if (master && master->answered)
		compare_specs(daemon, master);
	if (master && master->answered && has_read_all)
		succession_learn_names(daemon);
	if (master && is_in_charge(daemon, master))
		peers_ask_path_sls(daemon);
	if (was_told_meanwhile(daemon))
		return true;
	if (master && (is_in_charge(daemon, master) || find_superior(daemon, SM_DISCOVERING, SM_STANDBY) == master)) {
		daemon->master_heard = began;
		if (master->shares_key && !outranks_us(daemon, master) && daemon->polls++ % POLLS_PER_ANNOUNCEMENT == 0)
			peers_announce(daemon);
	} else if (!master || master->answered) {
		election_enter(daemon, DAEMON_DISCOVERING, "the master has stepped down");
	} else if (daemon_now(daemon) - daemon->master_heard >= daemon_settings(daemon)->failover_ms) {
		election_enter(daemon, DAEMON_DISCOVERING, "the master has stopped answering");
	}
	return true;
}

/* Two subnets have been joined. The lesser master should hand over; until it does, writing would be a fight. */
static void await_lesser_master(struct daemon *daemon)
{
	uint32_t local = daemon->fabric->local_port;
	bool found = false;

	vec_each(peer, &daemon->peers) {
		if (peer_is_trusted(peer) && peer->state == SM_MASTER) {
			found = true;
			doubt_own_spec(daemon, peer);
		}
	}
	/* If we were silent for a while and it took over, it has stopped asking us. */
	if (found && port_get(daemon->fabric, local, PI_SM_LID) != port_get(daemon->fabric, local, PI_LID))
		peers_announce(daemon);
	if (!found)
		daemon->rival_deadline = 0;
	else if (!daemon->rival_deadline)
		daemon->rival_deadline = daemon_now(daemon) + daemon_settings(daemon)->failover_ms +
					 daemon_settings(daemon)->sweep_interval_ms;
}

bool election_check_rivals(struct daemon *daemon, enum peer_choice choice, GError **error)
{
	/* The memory has the SLs now. Whoever is master next must be asked anew. */
	if (daemon->target) {
		g_clear_pointer(&daemon->given_sls, path_sls_free);
		daemon->ask_sls_at = 0;
	}
	if (choice != PEERS_NEW)
		daemon->poll_at = daemon_now(daemon) + poll_interval(daemon);
	if (!peers_survey(daemon, choice, error))
		return false;
	const struct peer *superior = find_superior(daemon, SM_STANDBY, SM_MASTER);
	const struct peer *arriving = find_superior(daemon, SM_DISCOVERING, SM_DISCOVERING);

	/* As OpenSM does, which spares it a second discovery. A fabctl must first stand by, to compare specs with us.
	 */
	if (!superior && arriving && !*arriving->digest)
		superior = arriving;
	m_key_review(daemon);
	if (superior && !m_key_clear_for(daemon, superior, error))
		return false;
	if (superior && (peers_control(daemon, superior->port_guid, SM_CONTROL_HANDOVER, SM_MASTER) ||
			 superior->state == SM_MASTER))
		stand_by(daemon, superior, "handed over to");
	else
		await_lesser_master(daemon);
	return true;
}
