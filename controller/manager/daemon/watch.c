/* Noticing change: traps, a cheap sweep for those that were lost, and a slow re-read for what raises none. */
#include <inttypes.h>

#include "controller/fabric/mad/attributes.h"
#include "controller/manager/daemon/core.h"
#include "controller/reconcile/state/keyfile.h"
#include "schema/base/date.h"

enum { RESCAN_STEP_MS = 1000, MAX_COALESCING_ROUNDS = 3, MAX_RECHECKS = 4 };

void watch_forget_everything(struct daemon *daemon)
{
	fabric_unref(daemon->fabric);
	daemon->fabric = fabric_new();
	daemon->stale = false;
	daemon->stale_cause = NULL;
	daemon->acknowledged.count = 0;
	g_clear_pointer(&daemon->target, target_unref);
}

static void mark_stale(struct daemon *daemon, const char *cause)
{
	daemon->stale = true;
	if (!daemon->stale_cause)
		daemon->stale_cause = cause;
}

void watch_doubt_everything(struct daemon *daemon, const char *cause)
{
	for (uint32_t n = 0; n < daemon->fabric->nodes.count; n++)
		discover_forget_node(daemon->fabric, n);
	daemon->rescan_first = 0;
	daemon->rescan_end = (uint32_t)daemon->fabric->nodes.count;
	mark_stale(daemon, cause);
}

static void suspect(struct daemon *daemon, uint32_t node, const char *cause)
{
	discover_forget_ports(daemon->fabric, node);
	mark_stale(daemon, cause);
}

static const char *trap_complaint(unsigned number)
{
	switch (number) {
	case UMAD_SM_LINK_INTEGRITY_THRESHOLD_TRAP:
		return "too many link integrity errors";
	case UMAD_SM_BUFFER_OVERRUN_THRESHOLD_TRAP:
		return "too many buffer overruns";
	case UMAD_SM_WATCHDOG_TIMER_EXPIRED_TRAP:
		return "a flow control timeout";
	case UMAD_SM_BAD_MKEY_TRAP:
		return "an SMP with a wrong M_Key";
	case UMAD_SM_BAD_PKEY_TRAP:
	case UMAD_SM_BAD_SWITCH_PKEY_TRAP:
		return "a packet with a wrong P_Key";
	case UMAD_SM_BAD_QKEY_TRAP:
		return "a packet with a wrong Q_Key";
	default:
		return NULL;
	}
}

void watch_trap(struct daemon *daemon, const struct trap *trap, bool muted)
{
	const struct fabric *fabric = daemon->fabric;
	uint32_t port = trap->lid ? fabric_find_port(fabric, trap->port_guid) : fabric->local_port;
	const char *complaint = trap_complaint(trap->number);

	daemon->rechecks = 0;
	if (port == NONE) {
		daemon->sweep_at = MIN(daemon->sweep_at, daemon_now(daemon) + RESCAN_STEP_MS / 4);
		return;
	}
	if (complaint && !muted && (trap->number != UMAD_SM_BAD_MKEY_TRAP || leases_may_log_violation(daemon))) {
		g_autofree char *name = published_name(daemon, (struct port_place){ port_node(fabric, port)->guid, 0 });

		journal_add(daemon->journal,
			    (struct event){ .level = LOG_LEVEL_WARNING, .kind = "trap", .subject = name },
			    "reports %s (trap %u)", complaint, trap->number);
	}
	/* A muted sender's traps may have been of any kind. Any SMP with the right M_Key stops its lease. */
	if (!complaint || muted || trap->number == UMAD_SM_BAD_MKEY_TRAP)
		suspect(daemon, fabric_port(fabric, port)->node, "trap");
	if (trap->number == UMAD_SM_LOCAL_CHANGES_TRAP && peers_find(daemon, trap->port_guid)) {
		daemon->poll_at = 0;
		daemon->poll_all |= !peers_find(daemon, trap->port_guid)->answered;
	}
}

unsigned watch_tables(const struct daemon *daemon)
{
	return (plan_tables_needed(daemon->regime.spec) & ~(unsigned)(DISCOVER_MANAGERS | DISCOVER_MFT)) |
	       (daemon->role == DAEMON_MASTER ? DISCOVER_MFT : 0);
}

bool watch_discover(struct daemon *daemon, unsigned tables, GError **error)
{
	const struct discover_options options = { tables, &daemon->regime.keyring, daemon->memory,
						  &daemon->outcast_places };

	if (!discover(daemon->fabric, daemon->smp, &options, error))
		return false;
	election_describe_self(daemon);
	return true;
}

static void check_switch(const struct smp_request *request, const struct smp_reply *reply)
{
	struct daemon *daemon = request->context;
	uint32_t node = fabric_port(daemon->fabric, request->subject)->node;

	if (reply->outcome != SMP_ANSWERED || field_get(reply->data, SI_PORT_STATE_CHANGE) ||
	    field_get(reply->data, SI_LINEAR_TOP) !=
		    field_get(fabric_node(daemon->fabric, node)->switch_info, SI_LINEAR_TOP))
		suspect(daemon, node, "sweep");
}

bool watch_sweep(struct daemon *daemon, GError **error)
{
	struct fabric *fabric = daemon->fabric;
	struct smp_request request;

	daemon->counters.sweeps++;
	daemon->rechecks = 0;
	outcasts_review(daemon);
	for (uint32_t n = 0; n < fabric->nodes.count; n++) {
		const struct node *node = fabric_node(fabric, n);

		/* PortStateChange is the master's to clear, so it tells nobody else anything. */
		if (node->type == NODE_SWITCH && daemon->role != DAEMON_MASTER) {
			suspect(daemon, n, "sweep");
		} else if (node->type == NODE_SWITCH &&
			   smp_prepare(&request, fabric, node->first_port, UMAD_SM_ATTR_SWITCH_INFO, 0)) {
			request.done = check_switch;
			request.context = daemon;
			smp_submit(daemon->smp, &request);
		}
	}
	/* A node that starts to answer again raises no trap. */
	vec_each(port, &fabric->ports)
		if (port->fault)
			port->known = 0;
	suspect(daemon, fabric_port(fabric, fabric->local_port)->node, "sweep");
	bool drained = smp_drain(daemon->smp, error);

	daemon->sweep_at = daemon_now(daemon) + daemon_settings(daemon)->sweep_interval_ms;
	return drained;
}

bool watch_rescan(struct daemon *daemon)
{
	struct fabric *fabric = daemon->fabric;
	uint64_t interval = daemon_settings(daemon)->rescan_interval_ms;
	double ports = (double)fabric->ports.count;
	double from = daemon->rescan_cursor < ports ? daemon->rescan_cursor : 0;

	daemon->rescan_at = daemon_now(daemon) + RESCAN_STEP_MS;
	/* Our own link raises no trap that can reach us. */
	suspect(daemon, fabric_port(fabric, fabric->local_port)->node, "rescan");
	if (!interval)
		return false;
	daemon->rescan_cursor = MIN(from + ports * RESCAN_STEP_MS / (double)interval, ports);
	uint32_t first = fabric_port(fabric, (uint32_t)from)->node;
	uint32_t end = daemon->rescan_cursor < ports ? fabric_port(fabric, (uint32_t)daemon->rescan_cursor)->node
						     : (uint32_t)fabric->nodes.count;

	for (uint32_t n = first; n < end; n++)
		discover_forget_node(fabric, n);
	daemon->rescan_first = first;
	daemon->rescan_end = end;
	return end == fabric->nodes.count;
}

bool watch_timers(struct daemon *daemon, GError **error)
{
	if (daemon_now(daemon) >= daemon->sweep_at) {
		/* Exceptions in the file run out at midnight. */
		if (daemon->today != date_today())
			daemon_want_pass(daemon, "a new day");
		/* The disk may have room again. */
		if (daemon->alarms[ALARM_STORE])
			regime_store(daemon, NULL);
		if (daemon->state_outdated && daemon->role == DAEMON_MASTER)
			reconcile_save_memory(daemon, NULL);
		if (daemon->alarms[ALARM_KEYS] &&
		    keyfile_remember(daemon->config.state_dir, &daemon->regime.keyring, NULL))
			daemon_want_pass(daemon, "the keys are stored");
		daemon->poll_all = true;
		daemon->multicast_due |= daemon->aliases.count > 0;
		return watch_sweep(daemon, error) && refusals_retry(daemon, error);
	}
	if (daemon_now(daemon) >= daemon->rescan_at)
		watch_rescan(daemon);
	return true;
}

static char *end_name(const struct daemon *daemon, const struct fabric *fabric, uint32_t port)
{
	struct port_place place = port_place(fabric, port);

	if (!port_on_switch(fabric, port) && port_node(fabric, port)->port_count == 1)
		place.port_number = 0;
	return published_name(daemon, place);
}

/* The far switch's trap may be late or lost, so ask for its PortStateChange now and deal with both ends at once. */
static void doubt_switch(struct daemon *daemon, struct port_place place)
{
	uint32_t port = fabric_find_place(daemon->fabric, place);

	if (port == NONE || !port_on_switch(daemon->fabric, port) ||
	    field_get(port_node(daemon->fabric, port)->switch_info, SI_PORT_STATE_CHANGE))
		return;
	port_node(daemon->fabric, port)->known &= (uint8_t)~KNOWN_SWITCH_INFO;
	daemon->stale = true;
}

static void note_link(struct daemon *daemon, const struct fabric *fabric, const struct link_change *change,
		      const char *cause)
{
	static const char *const kinds[] = { "link-down", "link-up", "link-retrained" };
	static const char *const verbs[] = { "is lost", "came up", "went down and came back" };
	uint32_t peer = fabric_port(fabric, change->port)->peer;
	g_autofree char *near = end_name(daemon, fabric, change->port);
	g_autofree char *far = end_name(daemon, fabric, peer);

	journal_add(
		daemon->journal,
		(struct event){ .level = LOG_LEVEL_INFO, .kind = kinds[change->kind], .subject = near, .cause = cause },
		"the link to %s %s", far, verbs[change->kind]);
	daemon_want_pass(daemon, "%s %s", kinds[change->kind], near);
	if (daemon->role != DAEMON_MASTER)
		return;
	doubt_switch(daemon, port_place(fabric, change->port));
	doubt_switch(daemon, port_place(fabric, peer));
	daemon->isl_lost |= change->kind == LINK_LOST && port_on_switch(fabric, peer);
	if (change->kind != LINK_FOUND && port_on_switch(fabric, peer))
		flaps_note_drop(daemon, port_place(fabric, change->port));
}

/* Whoever has made itself our own port's manager may have sent its trap in vain. */
static void doubt_usurper(struct daemon *daemon)
{
	const struct fabric *fabric = daemon->fabric;
	unsigned lid = port_get(fabric, fabric->local_port, PI_SM_LID);

	if (daemon->role != DAEMON_MASTER || !lid || lid == port_get(fabric, fabric->local_port, PI_LID))
		return;
	for (uint32_t p = 0; p < fabric->ports.count; p++)
		if (port_is_endport(fabric, p) && port_get(fabric, p, PI_LID) == lid)
			suspect(daemon, fabric_port(fabric, p)->node, "sweep");
}

void watch_note_links(struct daemon *daemon)
{
	const struct fabric *before = published_fabric(daemon);
	struct link_changes changes = { 0 };

	if (before)
		fabric_compare_links(before, daemon->fabric, &changes);
	vec_each(change, &changes.list)
		note_link(daemon, change->kind == LINK_LOST ? before : daemon->fabric, change, daemon->noticed_by);
	vec_free(&changes.list);
	doubt_usurper(daemon);
}

bool watch_refresh(struct daemon *daemon, GError **error)
{
	const struct fabric *before = published_fabric(daemon);

	daemon->noticed_by = g_steal_pointer(&daemon->stale_cause);
	/* What else has happened while we were reading belongs to the same pass. */
	for (unsigned round = 1; round == 1 || daemon->stale; round++) {
		daemon->stale = false;
		if (!watch_discover(daemon, watch_tables(daemon), error))
			return false;
		if (round < MAX_COALESCING_ROUNDS)
			daemon_read_inbox(daemon);
	}
	daemon->stale_cause = NULL;
	if (before && !daemon->changed)
		daemon->changed = fabric_differs(before, daemon->fabric, daemon->rescan_first, daemon->rescan_end);
	daemon->rescan_first = daemon->rescan_end = 0;
	return true;
}

static void take_acknowledgement(const struct smp_request *request, const struct smp_reply *reply)
{
	struct daemon *daemon = request->context;
	struct node *node = port_node(daemon->fabric, request->subject);

	/* If that failed, the next sweep finds the bit again. A lost reply may hide that it worked. */
	field_set(node->switch_info, SI_PORT_STATE_CHANGE, 0);
	if (reply->outcome != SMP_REFUSED)
		vec_push(&daemon->acknowledged, node->guid);
}

bool watch_acknowledge(struct daemon *daemon, GError **error)
{
	struct smp_request request;

	vec_each(node, &daemon->fabric->nodes) {
		if (node->type != NODE_SWITCH || !field_get(node->switch_info, SI_PORT_STATE_CHANGE) ||
		    refusals_is_stuck(daemon, node->guid) ||
		    !smp_prepare(&request, daemon->fabric, node->first_port, UMAD_SM_ATTR_SWITCH_INFO, 0))
			continue;
		switch_info_unchanged(node, request.data);
		field_set(request.data, SI_PORT_STATE_CHANGE, 1);
		request.method = UMAD_METHOD_SET;
		request.done = take_acknowledgement;
		request.context = daemon;
		smp_submit(daemon->smp, &request);
	}
	return smp_drain(daemon->smp, error);
}

void watch_recheck(struct daemon *daemon)
{
	/* A switch whose bit never clears would keep the loop busy for ever. */
	if (!daemon->acknowledged.count || ++daemon->rechecks > MAX_RECHECKS)
		return;
	vec_each(guid, &daemon->acknowledged) {
		uint32_t node = fabric_find_node(daemon->fabric, *guid);

		if (node != NONE)
			suspect(daemon, node, "recheck");
	}
	daemon->acknowledged.count = 0;
}
