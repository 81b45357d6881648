#include "controller/manager/daemon/watch.h"

#include "controller/fabric/mad/attributes.h"
#include "controller/manager/daemon/agenda.h"
#include "controller/manager/daemon/compare.h"
#include "controller/manager/daemon/configuration.h"
#include "controller/manager/daemon/drains.h"
#include "controller/manager/daemon/failed_sets.h"
#include "controller/manager/daemon/flapping.h"
#include "controller/manager/daemon/leases.h"
#include "controller/manager/daemon/misfits.h"
#include "controller/manager/daemon/model.h"
#include "controller/manager/daemon/peers.h"
#include "controller/manager/daemon/port_events.h"
#include "controller/manager/daemon/role.h"
#include "controller/manager/daemon/succession.h"
#include "schema/fabric/place.h"

enum { RESCAN_STEP_MS = 1000, MAX_COALESCING_ROUNDS = 3, MAX_RECHECKS = 4 };

/* All that its events say, since a link that comes and goes within a pass is in neither the model nor the baseline. */
struct noted_link {
	struct port_place ends[2];
	char *names[2];
	json_t *ports;
	bool is_planned, is_isl;
	bool is_lost; /* as it was last logged */
};

struct watch {
	VEC(struct noted_link) noted; /* those that this pass has logged */
	double rescan_cursor;         /* in ports */
	VEC(uint64_t) acknowledged;   /* switches whose PortStateChange was cleared after their ports were read */
	unsigned rechecks;            /* of those, since the last trap or sweep */
	bool asks_silent_peers;       /* at the next poll */
};

struct watch *watch_new(void)
{
	return g_new0(struct watch, 1);
}

static void forget_links(struct watch *watch)
{
	vec_each(link, &watch->noted) {
		g_free(link->names[0]);
		g_free(link->names[1]);
		json_decref(link->ports);
	}
	vec_free(&watch->noted);
}

void watch_free(struct watch *watch)
{
	forget_links(watch);
	vec_free(&watch->acknowledged);
	g_free(watch);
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

static void take_trap(struct daemon *daemon, const struct trap *trap, bool muted)
{
	const struct fabric *fabric = model_fabric(daemon);
	uint32_t port = trap->lid ? fabric_find_port(fabric, trap->port_guid) : fabric->local_port;
	const char *complaint = trap_complaint(trap->number);

	daemon->watch->rechecks = 0;
	if (port == NONE) {
		agenda_advance(daemon, TASK_SWEEP, daemon_now(daemon) + RESCAN_STEP_MS / 4);
		return;
	}
	if (complaint && !muted && (trap->number != UMAD_SM_BAD_MKEY_TRAP || leases_may_log_violation(daemon))) {
		const struct port_place node = { port_node(fabric, port)->guid, 0 };
		g_autofree char *name = model_name(daemon, node);

		journal_add(daemon->journal,
			    (struct event){ .level = LOG_LEVEL_WARNING,
					    .kind = "trap",
					    .subject = name,
					    .ports = event_ports_at(daemon, node) },
			    "reports %s (trap %u)", complaint, trap->number);
	}
	/* A muted sender's traps may have been of any kind. Any SMP with the right M_Key stops its lease. */
	if (!complaint || muted || trap->number == UMAD_SM_BAD_MKEY_TRAP)
		model_suspect(daemon, fabric_port(fabric, port)->node, "trap");
	if (trap->number == UMAD_SM_LOCAL_CHANGES_TRAP && peers_find(daemon, trap->port_guid)) {
		agenda_set(daemon, TASK_POLL, 0);
		daemon->watch->asks_silent_peers |= !peers_find(daemon, trap->port_guid)->answered;
	}
}

void watch_read_inbox(struct daemon *daemon)
{
	struct inbox inbox = responder_take(daemon->responder);

	if (is_master(daemon)) {
		vec_each(trap, &inbox.traps)
			take_trap(daemon, trap, false);
		vec_each(trap, &inbox.muted)
			take_trap(daemon, trap, true);
	}
	if (inbox.reasons & WAKE_MULTICAST)
		agenda_advance(daemon, TASK_MULTICAST, daemon_now(daemon));
	if (inbox.reasons & WAKE_RELOAD)
		agenda_set(daemon, TASK_RELOAD, 0);
	succession_take_word(daemon, inbox.reasons);
	if (inbox.control)
		role_note_order(daemon, (struct order){ inbox.control, inbox.controller });
	inbox_clear(&inbox);
}

enum peer_choice watch_take_peer_choice(struct daemon *daemon)
{
	bool all = daemon->watch->asks_silent_peers;

	daemon->watch->asks_silent_peers = false;
	return all ? PEERS_ALL : PEERS_ANSWERING;
}

static void check_switch(const struct smp_request *request, const struct smp_reply *reply)
{
	struct daemon *daemon = request->context;
	uint32_t node = fabric_port(model_fabric(daemon), request->subject)->node;

	if (reply->outcome != SMP_ANSWERED || field_get(reply->data, SI_PORT_STATE_CHANGE) ||
	    field_get(reply->data, SI_LINEAR_TOP) !=
		    field_get(fabric_node(model_fabric(daemon), node)->switch_info, SI_LINEAR_TOP))
		model_suspect(daemon, node, "sweep");
}

bool watch_sweep(struct daemon *daemon, GError **error)
{
	struct fabric *fabric = model_fabric(daemon);
	struct smp_request request;

	daemon->counters.sweeps++;
	daemon->watch->rechecks = 0;
	daemon->watch->asks_silent_peers = true;
	misfits_review(daemon);
	for (uint32_t n = 0; n < fabric->nodes.count; n++) {
		const struct node *node = fabric_node(fabric, n);

		/* PortStateChange is the master's to clear, so it tells nobody else anything. */
		if (node->type == NODE_SWITCH && !is_master(daemon)) {
			model_suspect(daemon, n, "sweep");
		} else if (node->type == NODE_SWITCH &&
			   smp_prepare(&request, fabric, node->first_port, UMAD_SM_ATTR_SWITCH_INFO, 0)) {
			request.done = check_switch;
			request.context = daemon;
			smp_submit(daemon->smp, &request);
		}
	}
	/* So that a sweep looks at the whole model, and rests on nobody's word for what has changed. */
	fabric_touch_all(fabric);
	/* A node that starts to answer again raises no trap. */
	vec_each(port, &fabric->ports)
		if (port->fault)
			port->known = 0;
	model_suspect(daemon, fabric_port(fabric, fabric->local_port)->node, "sweep");
	bool drained = smp_drain(daemon->smp, error);

	agenda_set(daemon, TASK_SWEEP, daemon_now(daemon) + current_settings(daemon)->sweep_interval_ms);
	return drained;
}

bool watch_rescan(struct daemon *daemon)
{
	struct fabric *fabric = model_fabric(daemon);
	uint64_t interval = current_settings(daemon)->rescan_interval_ms;
	double ports = (double)fabric->ports.count;
	double from = daemon->watch->rescan_cursor < ports ? daemon->watch->rescan_cursor : 0;

	agenda_set(daemon, TASK_RESCAN, daemon_now(daemon) + RESCAN_STEP_MS);
	/* Our own link raises no trap that can reach us. */
	model_suspect(daemon, fabric_port(fabric, fabric->local_port)->node, "rescan");
	if (!interval)
		return false;
	daemon->watch->rescan_cursor = MIN(from + ports * RESCAN_STEP_MS / (double)interval, ports);
	uint32_t first = fabric_port(fabric, (uint32_t)from)->node;
	uint32_t end = daemon->watch->rescan_cursor < ports
			       ? fabric_port(fabric, (uint32_t)daemon->watch->rescan_cursor)->node
			       : (uint32_t)fabric->nodes.count;

	model_doubt_nodes(daemon, first, end, "rescan");
	return end == fabric->nodes.count;
}

static char *end_name(const struct daemon *daemon, const struct fabric *fabric, uint32_t port)
{
	struct port_place place = port_place(fabric, port);

	if (!port_on_switch(fabric, port) && port_node(fabric, port)->port_count == 1)
		place.port_number = 0;
	return model_name(daemon, place);
}

/* The far switch's trap may be late or lost, so ask for its PortStateChange now and deal with both ends at once. */
static void doubt_switch(struct daemon *daemon, struct port_place place)
{
	uint32_t port = fabric_find_place(model_fabric(daemon), place);

	if (port == NONE || !port_on_switch(model_fabric(daemon), port) ||
	    field_get(port_node(model_fabric(daemon), port)->switch_info, SI_PORT_STATE_CHANGE))
		return;
	attribute_forget(model_fabric(daemon), port, UMAD_SM_ATTR_SWITCH_INFO);
	model_mark_stale(daemon, NULL);
}

static struct noted_link describe_link(struct daemon *daemon, const struct fabric *fabric, uint32_t port)
{
	uint32_t peer = fabric_port(fabric, port)->peer;

	return (struct noted_link){ { port_place(fabric, port), port_place(fabric, peer) },
				    { end_name(daemon, fabric, port), end_name(daemon, fabric, peer) },
				    event_ports_of_changed_link(daemon, fabric, port),
				    drains_cover_work(daemon, fabric, port),
				    .is_isl = port_on_switch(fabric, peer) };
}

/* Returns whether traffic now waits for new routes. */
static bool log_link(struct daemon *daemon, struct noted_link *link, enum link_change_kind kind)
{
	static const char *const kinds[] = { "link-down", "link-up", "link-retrained" };
	static const char *const verbs[] = { "is lost", "came up", "went down and came back" };

	link->is_lost = kind == LINK_LOST;
	journal_add(daemon->journal,
		    (struct event){ .level = LOG_LEVEL_INFO,
				    .kind = kinds[kind],
				    .subject = link->names[0],
				    .cause = model_noticed_by(daemon),
				    .planned = link->is_planned,
				    .ports = json_incref(link->ports) },
		    "the %slink to %s %s", link->is_planned ? "drained " : "", link->names[1], verbs[kind]);
	agenda_want_pass(daemon, "%s %s", kinds[kind], link->names[0]);
	if (!is_master(daemon))
		return false;
	if (kind != LINK_FOUND && !link->is_planned)
		flapping_note_drop(daemon, link->ends[0], link->is_isl ? NULL : link->names[1]);
	return link->is_lost && link->is_isl;
}

bool watch_note_links(struct daemon *daemon)
{
	const struct fabric *before = model_before(daemon), *now = model_fabric(daemon);
	struct link_changes changes = { 0 };
	struct idmap logged[2] = { 0 }; /* the first ends of the links that are up, and of those that are lost */
	bool isl_lost = false;

	vec_each(link, &daemon->watch->noted) {
		if (link->is_lost == fabric_has_link(now, link->ends[0], link->ends[1]))
			isl_lost |= log_link(daemon, link, link->is_lost ? LINK_FOUND : LINK_LOST);
		idmap_put(&logged[link->is_lost], port_place_id(link->ends[0]), 0);
	}
	if (before && model_has_changed(daemon))
		fabric_compare_links(before, now, &changes);
	vec_each(change, &changes.list) {
		bool is_lost = change->kind == LINK_LOST;
		const struct fabric *fabric = is_lost ? before : now;

		if (idmap_get(&logged[is_lost], port_place_id(port_place(fabric, change->port))) != NONE)
			continue;
		vec_push(&daemon->watch->noted, describe_link(daemon, fabric, change->port));
		isl_lost |= log_link(daemon, vec_last(&daemon->watch->noted), change->kind);
	}
	idmap_clear(&logged[false]);
	idmap_clear(&logged[true]);
	vec_free(&changes.list);
	return isl_lost;
}

void watch_end_pass(struct daemon *daemon)
{
	forget_links(daemon->watch);
}

/* Whoever has made itself our own port's manager may have sent its trap in vain. */
static void doubt_usurper(struct daemon *daemon)
{
	const struct fabric *fabric = model_fabric(daemon);
	unsigned lid = port_get(fabric, fabric->local_port, PI_SM_LID);

	if (!lid || lid == port_get(fabric, fabric->local_port, PI_LID))
		return;
	for (uint32_t p = 0; p < fabric->ports.count; p++)
		if (port_is_endport(fabric, p) && port_get(fabric, p, PI_LID) == lid)
			model_suspect(daemon, fabric_port(fabric, p)->node, "sweep");
}

void watch_follow_up(struct daemon *daemon)
{
	vec_each(link, &daemon->watch->noted) {
		doubt_switch(daemon, link->ends[0]);
		doubt_switch(daemon, link->ends[1]);
	}
	doubt_usurper(daemon);
}

static bool own_port_is_active(const struct fabric *fabric)
{
	return fabric && fabric->local_port != NONE && port_get(fabric, fabric->local_port, PI_STATE) == PORT_ACTIVE;
}

bool watch_refresh(struct daemon *daemon, GError **error)
{
	bool was_active = own_port_is_active(model_before(daemon));

	/* What else has happened while we were reading belongs to the same pass. */
	for (unsigned round = 1; round == 1 || model_is_stale(daemon); round++) {
		if (!model_read_stale(daemon, error))
			return false;
		/* While our link was down no trap reached us, and a manager that started found no master. */
		if (was_active && !own_port_is_active(model_fabric(daemon))) {
			model_doubt_nodes(daemon, 0, (uint32_t)model_fabric(daemon)->nodes.count, "sweep");
			was_active = false;
		}
		if (round < MAX_COALESCING_ROUNDS)
			watch_read_inbox(daemon);
	}
	model_compare(daemon);
	return true;
}

static void take_acknowledgement(const struct smp_request *request, const struct smp_reply *reply)
{
	struct daemon *daemon = request->context;
	struct node *node = port_node(model_fabric(daemon), request->subject);

	/* If that failed, the next sweep finds the bit again. A lost reply may hide that it worked. */
	field_set(node->switch_info, SI_PORT_STATE_CHANGE, 0);
	fabric_touch_link(model_fabric(daemon), request->subject);
	if (reply->outcome != SMP_REFUSED)
		vec_push(&daemon->watch->acknowledged, node->guid);
}

bool watch_acknowledge(struct daemon *daemon, GError **error)
{
	struct smp_request request;

	vec_each(node, &model_fabric(daemon)->nodes) {
		if (node->type != NODE_SWITCH || !field_get(node->switch_info, SI_PORT_STATE_CHANGE) ||
		    failed_sets_is_stuck(daemon, node->guid) ||
		    !smp_prepare(&request, model_fabric(daemon), node->first_port, UMAD_SM_ATTR_SWITCH_INFO, 0))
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
	if (!daemon->watch->acknowledged.count || ++daemon->watch->rechecks > MAX_RECHECKS)
		return;
	vec_each(guid, &daemon->watch->acknowledged) {
		uint32_t node = fabric_find_node(model_fabric(daemon), *guid);

		if (node != NONE)
			model_suspect(daemon, node, "recheck");
	}
	daemon->watch->acknowledged.count = 0;
}
