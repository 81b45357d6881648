/* The daemon's life: making its modules, and running its loop. */
#include "controller/manager/daemon/daemon.h"

#include <infiniband/umad_sa.h>

#include "controller/manager/daemon/agenda.h"
#include "controller/manager/daemon/alarms.h"
#include "controller/manager/daemon/background.h"
#include "controller/manager/daemon/commands.h"
#include "controller/manager/daemon/delegates.h"
#include "controller/manager/daemon/election.h"
#include "controller/manager/daemon/exclusions.h"
#include "controller/manager/daemon/leases.h"
#include "controller/manager/daemon/loop.h"
#include "controller/manager/daemon/m_key.h"
#include "controller/manager/daemon/model.h"
#include "controller/manager/daemon/port_events.h"
#include "controller/manager/daemon/reconciler.h"
#include "controller/manager/daemon/role.h"
#include "controller/manager/daemon/sa_sync.h"
#include "controller/manager/daemon/sources.h"
#include "controller/manager/daemon/storage.h"
#include "controller/manager/daemon/succession.h"
#include "controller/manager/daemon/takeover.h"
#include "controller/manager/daemon/trust.h"
#include "controller/manager/daemon/views.h"
#include "controller/manager/daemon/virtual_members.h"
#include "controller/manager/daemon/watch.h"
#include "controller/manager/replica/replica.h"

struct loop {
	GThread *thread;
	atomic_uint steps;
	atomic_bool is_busy;
	_Atomic uint64_t rejected_calls;
	uint64_t next_complaint; /* belongs to whoever reads the device */
};

enum { COMPLAINT_INTERVAL_MS = 60000 };

/* Any host can send these, so the log gets one a minute. */
static bool take_call(struct daemon *daemon, const struct mad_packet *packet)
{
	g_autoptr(GError) error = NULL;
	bool is_call = replica_receive(daemon->replica, packet, &error);

	if (!error)
		return is_call;
	daemon->loop->rejected_calls++;
	if (daemon_now(daemon) < daemon->loop->next_complaint)
		return true;
	daemon->loop->next_complaint = daemon_now(daemon) + COMPLAINT_INTERVAL_MS;
	journal_add(daemon->journal, (struct event){ .level = LOG_LEVEL_WARNING, .kind = "replication" },
		    "a message about the log was rejected, and has changed nothing: %s; check that the managers have "
		    "one key file, "
		    "and what else sends SMInfo",
		    error->message);
	return true;
}

static void on_packet(void *context, const struct mad_packet *packet)
{
	struct daemon *daemon = context;
	unsigned class = field_get(packet->data, MAD_CLASS);

	if (class == UMAD_CLASS_SUBN_ADM) {
		unsigned method = field_get(packet->data, MAD_METHOD);

		if (method == UMAD_METHOD_SET || method == UMAD_SA_METHOD_DELETE)
			sa_sync_invalidate(daemon);
		sa_receive(daemon->sa, packet);
		/* Again, in case they were being saved meanwhile. */
		if (method == UMAD_METHOD_SET || method == UMAD_SA_METHOD_DELETE)
			sa_sync_invalidate(daemon);
	} else if (class == UMAD_CLASS_SUBN_DIRECTED_ROUTE || class == UMAD_CLASS_SUBN_LID_ROUTED) {
		if (!take_call(daemon, packet) && responder_receive(daemon->responder, packet))
			sa_forward_notice(daemon->sa, packet->address.lid, packet->data + SMP_DATA_OFFSET);
	}
}

static void on_tick(void *context)
{
	sa_tick(((struct daemon *)context)->sa);
}

static void on_broken(void *context)
{
	responder_wake(((struct daemon *)context)->responder, WAKE_LOOK);
}

static void on_multicast_changed(void *context)
{
	responder_wake(((struct daemon *)context)->responder, WAKE_MULTICAST);
}

static unsigned step(struct daemon *daemon)
{
	daemon->loop->is_busy = true;
	unsigned wait = loop_step(daemon);

	daemon->loop->is_busy = !wait;
	daemon->loop->steps++;
	return wait;
}

static void *run_loop(void *context)
{
	struct daemon *daemon = context;

	while (!daemon->stopping)
		responder_wait(daemon->responder, step(daemon));
	return NULL;
}

void daemon_start(struct daemon *daemon)
{
	commands_hand_over(daemon);
	background_use_threads(daemon);
	dispatcher_start_listener(daemon->dispatcher);
	daemon->loop->thread = g_thread_new("reconcile", run_loop, daemon);
}

void daemon_run_for(struct daemon *daemon, unsigned milliseconds)
{
	uint64_t end = daemon_now(daemon) + milliseconds;

	do {
		unsigned wait = step(daemon);
		uint64_t wake = MIN(daemon_now(daemon) + wait, end);
		uint64_t now;

		while ((now = daemon_now(daemon)) < wake && !responder_wait(daemon->responder, 0))
			if (!dispatcher_read_once(daemon->dispatcher, (unsigned)(wake - now)))
				return;
	} while (daemon_now(daemon) < end);
}

unsigned daemon_pulse(struct daemon *daemon)
{
	unsigned steps = daemon->loop->steps;

	return steps ? (steps + dispatcher_activity(daemon->dispatcher)) * 2 + 1 : 0;
}

bool daemon_is_busy(struct daemon *daemon)
{
	return daemon->loop->is_busy && !daemon->stopping;
}

struct daemon_view *daemon_view(struct daemon *daemon)
{
	struct daemon_view *view = views_take(daemon);

	view->counters.rejected_calls = daemon->loop->rejected_calls;
	return view;
}

struct journal *daemon_journal(struct daemon *daemon)
{
	return daemon->journal;
}

void daemon_report(struct daemon *daemon, enum reporter reporter, const struct findings *findings)
{
	views_set_findings(daemon, reporter, findings);
}

void daemon_report_branch(struct daemon *daemon, const struct branch_status *status)
{
	views_set_branch(daemon, status);
}

struct transport *daemon_performance_transport(struct daemon *daemon)
{
	return dispatcher_channel(daemon->dispatcher, CHANNEL_PERFORMANCE);
}

void daemon_reload_soon(struct daemon *daemon)
{
	responder_wake(daemon->responder, WAKE_RELOAD);
}

static bool open_port(struct daemon *daemon, GError **error)
{
	struct transport *device = daemon->config.open(daemon->config.context, error);

	if (!device)
		return false;
	struct self self = { .port_guid = device->port_guid, .state = role_state(daemon) };

	/* Until the port has been read, take it to be protected. */
	if (current_keys(daemon)->manages_m_key)
		self.m_key = keyring_m_key(current_keys(daemon), 0, self.port_guid);
	daemon->dispatcher =
		dispatcher_new(device, &(struct dispatcher_hooks){ on_packet, on_tick, on_broken, daemon });
	daemon->transport = dispatcher_channel(daemon->dispatcher, CHANNEL_SMP);
	daemon->responder = responder_new(daemon->transport);
	peers_forget_self(daemon);
	daemon->replica = replica_new(storage_log(daemon), daemon->transport, daemon->responder);
	daemon->sa = sa_new(daemon->transport, &(struct sa_hooks){ on_multicast_changed, daemon });
	responder_set_self(daemon->responder, &self);
	configuration_attach(daemon);
	/* OpenSM hands over as soon as it sees IsSM, and its SA answers no more. */
	peers_ask_path_sls(daemon);
	/* If another manager has this port, say so now, as an exit status. */
	return current_settings(daemon)->mode == MODE_OBSERVE || takeover_is_refused_early(daemon) ||
	       daemon->transport->ops->serve(daemon->transport, true, error);
}

struct daemon *daemon_new(const struct daemon_config *config, GError **error)
{
	g_autoptr(daemon_t) daemon = g_new(struct daemon, 1);
	bool lost_its_spec = false;

	*daemon = (struct daemon){ .config = *config,
				   .counters.started = g_get_real_time() / G_USEC_PER_SEC,
				   .journal = journal_new(),
				   .agenda = agenda_new(),
				   .alarms = alarms_new(),
				   .storage = storage_open(config, error),
				   .role = role_new(),
				   .model = model_new(),
				   .port_events = port_events_new(),
				   .trust = trust_new(),
				   .peers = peers_new(),
				   .own_key = own_key_new(),
				   .leases = leases_new(),
				   .sa_sync = sa_sync_new(),
				   .watch = watch_new(),
				   .views = views_new(),
				   .election = election_new(),
				   .background = background_new(),
				   .reconciler = reconciler_new(),
				   .commands = commands_new(),
				   .delegates = delegates_new(),
				   .virtual_members = virtual_members_new(),
				   .loop = g_new0(struct loop, 1) };
	if (!daemon->storage || !sa_sync_may_replace(daemon, error) || !sources_start(daemon, &lost_its_spec, error))
		return NULL;
	daemon->exclusions = exclusions_new(storage_memory(daemon));
	daemon->succession = succession_new(lost_its_spec);
	if (!open_port(daemon, error))
		return NULL;
	vec_each(finding, &storage_findings(daemon)->list)
		journal_add(daemon->journal,
			    (struct event){ .level = LOG_LEVEL_WARNING, .kind = "state", .subject = finding->subject },
			    "%s", finding->message);
	m_key_review(daemon);
	views_publish(daemon);
	return g_steal_pointer(&daemon);
}

void daemon_stop(struct daemon *daemon)
{
	if (atomic_exchange(&daemon->stopping, true) || !daemon->dispatcher)
		return;
	responder_wake(daemon->responder, WAKE_LOOK);
	if (daemon->loop->thread)
		g_thread_join(g_steal_pointer(&daemon->loop->thread));
	commands_close(daemon);
	dispatcher_stop_listener(daemon->dispatcher);
	if (is_master(daemon))
		sa_sync_save(daemon);
	views_publish(daemon);
}

void daemon_free(struct daemon *daemon)
{
	if (!daemon)
		return;
	daemon_stop(daemon);
	background_free(daemon->background);
	sa_free(daemon->sa);
	smp_pipeline_free(daemon->smp);
	dispatcher_free(daemon->dispatcher);
	replica_free(daemon->replica);
	responder_free(daemon->responder);
	virtual_members_free(daemon->virtual_members);
	delegates_free(daemon->delegates);
	commands_free(daemon->commands);
	reconciler_free(daemon->reconciler);
	election_free(daemon->election);
	views_free(daemon->views);
	watch_free(daemon->watch);
	sa_sync_free(daemon->sa_sync);
	leases_free(daemon->leases);
	own_key_free(daemon->own_key);
	succession_free(daemon->succession);
	peers_free(daemon->peers);
	trust_free(daemon->trust);
	exclusions_free(daemon->exclusions);
	port_events_free(daemon->port_events);
	model_free(daemon->model);
	configuration_free(daemon->configuration);
	role_free(daemon->role);
	storage_free(daemon->storage);
	alarms_free(daemon->alarms);
	agenda_free(daemon->agenda);
	journal_free(daemon->journal);
	g_free(daemon->loop);
	g_free(daemon);
}
