/* The daemon's life, and its loop. */
#include <infiniband/umad_sa.h>
#include <unistd.h>

#include "controller/manager/daemon/core.h"
#include "controller/reconcile/state/state.h"
#include "schema/base/date.h"

enum { DEVICE_RETRY_MS = 500, LONGEST_WAIT_MS = 1000 };

static void on_packet(void *context, const struct mad_packet *packet)
{
	struct daemon *daemon = context;
	unsigned class = field_get(packet->data, MAD_CLASS);

	if (class == UMAD_CLASS_SUBN_ADM) {
		unsigned method = field_get(packet->data, MAD_METHOD);

		if (method == UMAD_METHOD_SET || method == UMAD_SA_METHOD_DELETE)
			registry_invalidate(daemon);
		sa_receive(daemon->sa, packet);
		/* Again, in case they were being saved meanwhile. */
		if (method == UMAD_METHOD_SET || method == UMAD_SA_METHOD_DELETE)
			registry_invalidate(daemon);
	} else if (class == UMAD_CLASS_SUBN_DIRECTED_ROUTE || class == UMAD_CLASS_SUBN_LID_ROUTED) {
		if (responder_receive(daemon->responder, packet))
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

void daemon_take_turn(struct daemon *daemon)
{
	g_mutex_lock(&daemon->turn_lock);
	for (unsigned turn = daemon->next_turn++; turn != daemon->current_turn;)
		g_cond_wait(&daemon->turn_passed, &daemon->turn_lock);
	g_mutex_unlock(&daemon->turn_lock);
}

static void pass_turn(struct daemon *daemon)
{
	publish_view(daemon);
	g_mutex_lock(&daemon->turn_lock);
	daemon->current_turn++;
	g_cond_broadcast(&daemon->turn_passed);
	g_mutex_unlock(&daemon->turn_lock);
}

void daemon_end_turn(struct daemon *daemon)
{
	/* A spec that has just come into force may ask for the generated key, or opt out of it. */
	if (m_key_review(daemon))
		reconcile(daemon, &(struct pass){ 0 }, NULL);
	pass_turn(daemon);
	responder_wake(daemon->responder, WAKE_LOOK);
}

void daemon_add_smps(struct smp_counters *total, const struct smp_pipeline *smp)
{
	total->gets += smp_counters(smp)->gets;
	total->sets += smp_counters(smp)->sets;
	total->retries += smp_counters(smp)->retries;
	total->silent += smp_counters(smp)->silent;
}

void daemon_renew_pipeline(struct daemon *daemon)
{
	if (daemon->smp)
		daemon_add_smps(&daemon->counters.smp, daemon->smp);
	smp_pipeline_free(daemon->smp);
	daemon->smp = smp_pipeline_new(daemon->transport, &daemon_settings(daemon)->smp);
}

void daemon_want_pass(struct daemon *daemon, const char *format, ...)
{
	va_list args;

	if (daemon->cause)
		return;
	va_start(args, format);
	daemon->cause = g_strdup_vprintf(format, args);
	va_end(args);
}

void daemon_alarm(struct daemon *daemon, enum alarm alarm, const char *message)
{
	if (!g_strcmp0(daemon->alarms[alarm], message))
		return;
	if (message)
		journal_add(daemon->journal, (struct event){ .level = LOG_LEVEL_ERROR, .kind = "alarm" }, "%s",
			    message);
	else
		journal_add(daemon->journal, (struct event){ .level = LOG_LEVEL_INFO, .kind = "alarm-cleared" },
			    "over: %s", daemon->alarms[alarm]);
	g_free(daemon->alarms[alarm]);
	daemon->alarms[alarm] = g_strdup(message);
	if (message && (alarm == ALARM_MEMORY || alarm == ALARM_STORE))
		state_mark_outdated(daemon->config.state_dir, daemon->state_outdated = true);
	daemon->view_due = true;
}

void daemon_lose_fabric(struct daemon *daemon, const GError *cause)
{
	daemon_alarm(daemon, ALARM_DEVICE, cause->message);
	daemon->predecessor = (struct predecessor){ 0 };
	election_enter(daemon, DAEMON_DISCOVERING, "the fabric cannot be reached");
	daemon->retry_at = daemon_now(daemon) + DEVICE_RETRY_MS;
}

bool daemon_require_master(const struct daemon *daemon, GError **error)
{
	if (daemon->role == DAEMON_MASTER)
		return true;
	if (daemon->role == DAEMON_OBSERVER)
		return error_set(error, "this daemon only observes; set `mode: enforce` in its file, and reload it");
	return error_set(error, "this daemon is not the master (it is %s); run this where the master runs",
			 daemon_role_name(daemon->role));
}

struct scope daemon_scope(const struct daemon *daemon, struct arena *arena, const struct memory *memory)
{
	g_auto(findings_t) ignored = { 0 };

	return (struct scope){ daemon->regime.spec, daemon->fabric,
			       identity_resolve(arena, daemon->regime.spec, daemon->fabric, memory, date_today(),
						&ignored) };
}

void daemon_read_inbox(struct daemon *daemon)
{
	struct inbox inbox = responder_take(daemon->responder);

	if (daemon->role == DAEMON_MASTER) {
		vec_each(trap, &inbox.traps)
			watch_trap(daemon, trap, false);
		vec_each(trap, &inbox.muted)
			watch_trap(daemon, trap, true);
	}
	daemon->multicast_due |= (inbox.reasons & WAKE_MULTICAST) != 0;
	daemon->reload_due |= (inbox.reasons & WAKE_RELOAD) != 0;
	/* The master may not live until our next poll. */
	if (inbox.reasons & WAKE_NEW_SPEC && (daemon->role == DAEMON_STANDBY || daemon->predecessor.lid))
		regime_hold_partitions(daemon, true);
	if (inbox.control) {
		daemon->control = inbox.control;
		daemon->controller = inbox.controller;
	}
	inbox_clear(&inbox);
}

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

static bool pass_is_due(const struct daemon *daemon)
{
	return daemon->cause || daemon->changed || (daemon->retry_at && daemon_now(daemon) >= daemon->retry_at);
}

/* An event comes before routine work, but a stream of them must not put off the search for lost traps for ever. */
static bool routine_has_turn(const struct daemon *daemon)
{
	return (!daemon->stale && !pass_is_due(daemon)) ||
	       daemon_now(daemon) >= daemon->sweep_at + daemon_settings(daemon)->sweep_interval_ms;
}

static bool step_as_master(struct daemon *daemon, GError **error)
{
	if (daemon_now(daemon) >= daemon->poll_at) {
		enum peer_choice choice = daemon->poll_all ? PEERS_ALL : PEERS_ANSWERING;

		daemon->poll_all = false;
		if (!election_check_rivals(daemon, choice, error))
			return false;
	}
	if (daemon->role != DAEMON_MASTER)
		return true;
	if (daemon->partitions_held && daemon->target && !daemon->target->gate->contradicted &&
	    !daemon->alarms[ALARM_REFUSED] && succession_is_agreed(daemon))
		daemon_want_pass(daemon, "the managers agree");
	flaps_expire(daemon);
	if (routine_has_turn(daemon) && (!watch_timers(daemon, error) || !leases_renew(daemon, error)))
		return false;
	trust_doubt_fabric(daemon);
	if (daemon->stale && !watch_refresh(daemon, error))
		return false;
	if (pass_is_due(daemon))
		reconcile(daemon, &(struct pass){ 0 }, NULL);
	else if (daemon->multicast_due && daemon_now(daemon) >= daemon->multicast_at)
		reconcile_multicast(daemon);
	else if (!watch_acknowledge(daemon, error))
		return false;
	if (daemon->role != DAEMON_MASTER)
		return true;
	if (daemon_now(daemon) >= daemon->publish_at && daemon->target && !daemon->cause)
		publish_to_all(daemon);
	watch_recheck(daemon);
	if (daemon_now(daemon) >= daemon->registry_at)
		registry_save(daemon);
	return true;
}

static bool step_as_observer(struct daemon *daemon, GError **error)
{
	if (!watch_timers(daemon, error) || (daemon->stale && !watch_refresh(daemon, error)))
		return false;
	if (pass_is_due(daemon))
		reconcile_observe(daemon);
	return true;
}

static bool step_in_role(struct daemon *daemon, GError **error)
{
	if (daemon->role == DAEMON_DISCOVERING)
		return daemon_now(daemon) < daemon->retry_at ||
		       (reopen_device(daemon, error) && election_run(daemon, error));
	if (!dispatcher_check(daemon->dispatcher, error))
		return false;
	if (daemon->role == DAEMON_MASTER)
		return step_as_master(daemon, error);
	if (daemon->role == DAEMON_OBSERVER)
		return step_as_observer(daemon, error);
	return daemon->role != DAEMON_STANDBY || daemon_now(daemon) < daemon->poll_at ||
	       election_poll_master(daemon, error);
}

static uint64_t next_deadline(const struct daemon *daemon)
{
	bool watches = daemon->role == DAEMON_MASTER || daemon->role == DAEMON_OBSERVER;
	uint64_t deadline = watches ? MIN(daemon->sweep_at, daemon->rescan_at) : NEVER;

	if (daemon->reload_due || daemon->control || (watches && (daemon->stale || daemon->cause)))
		return 0;
	if (daemon->role == DAEMON_DISCOVERING || (watches && daemon->retry_at))
		deadline = MIN(deadline, daemon->retry_at);
	if (daemon->role == DAEMON_MASTER || daemon->role == DAEMON_STANDBY)
		deadline = MIN(deadline, daemon->poll_at);
	if (daemon->role == DAEMON_MASTER && daemon->multicast_due)
		deadline = MIN(deadline, daemon->multicast_at);
	return deadline;
}

/* Returns how long there is nothing more to do. */
static unsigned step(struct daemon *daemon)
{
	g_autoptr(GError) error = NULL;

	daemon_take_turn(daemon);
	daemon->work_began = daemon_now(daemon);
	daemon_read_inbox(daemon);
	if (daemon->control)
		election_obey(daemon);
	if (daemon->reload_due)
		json_decref(regime_reload(daemon, &(struct change_options){ 0 }, false, NULL));
	if (!step_in_role(daemon, &error))
		daemon_lose_fabric(daemon, error);
	m_key_review(daemon);
	uint64_t deadline = next_deadline(daemon);
	uint64_t now = daemon_now(daemon);

	pass_turn(daemon);
	daemon->steps++;
	return deadline <= now ? 0 : (unsigned)MIN(deadline - now, LONGEST_WAIT_MS);
}

static void *loop(void *context)
{
	struct daemon *daemon = context;

	while (!daemon->stopping)
		responder_wait(daemon->responder, step(daemon));
	return NULL;
}

void daemon_start(struct daemon *daemon)
{
	dispatcher_start_listener(daemon->dispatcher);
	daemon->thread = g_thread_new("reconcile", loop, daemon);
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
	return daemon->steps ? (daemon->steps + dispatcher_activity(daemon->dispatcher)) * 2 + 1 : 0;
}

struct transport *daemon_performance_transport(struct daemon *daemon)
{
	return dispatcher_channel(daemon->dispatcher, CHANNEL_PERFORMANCE);
}

void daemon_reload_soon(struct daemon *daemon)
{
	responder_wake(daemon->responder, WAKE_RELOAD);
}

static bool open_fabric(struct daemon *daemon, GError **error)
{
	struct transport *device = daemon->config.open(daemon->config.context, error);

	if (!device)
		return false;
	daemon->dispatcher =
		dispatcher_new(device, &(struct dispatcher_hooks){ on_packet, on_tick, on_broken, daemon });
	daemon->transport = dispatcher_channel(daemon->dispatcher, CHANNEL_SMP);
	daemon->responder = responder_new(daemon->transport);
	daemon->sa = sa_new(daemon->transport, &(struct sa_hooks){ on_multicast_changed, daemon });
	daemon_renew_pipeline(daemon);
	/* OpenSM hands over as soon as it sees IsSM, and its SA answers no more. */
	peers_ask_path_sls(daemon);
	/* If another manager has this port, say so now, as an exit status. */
	return daemon_settings(daemon)->mode == MODE_OBSERVE ||
	       daemon->transport->ops->serve(daemon->transport, true, error);
}

struct daemon *daemon_new(const struct daemon_config *config, GError **error)
{
	g_autoptr(daemon_t) daemon = g_new0(struct daemon, 1);

	g_mutex_init(&daemon->turn_lock);
	g_mutex_init(&daemon->view_lock);
	g_cond_init(&daemon->turn_passed);
	daemon->config = *config;
	daemon->journal = journal_new();
	daemon->trust = trust_new();
	daemon->own_key = own_key_new();
	daemon->leases = leases_new();
	daemon->fabric = fabric_new();
	daemon->counters.started = g_get_real_time() / G_USEC_PER_SEC;
	daemon->publish_at = NEVER;
	daemon->lock = state_lock(config->state_dir, "run", error);
	if (daemon->lock < 0)
		return NULL;
	if (!state_claim(config->state_dir, config->simulated)) {
		error_set(error, "%s belongs to a real fabric; give the simulation another --state-dir",
			  config->state_dir);
		return NULL;
	}
	daemon->state_outdated = daemon->began_outdated = state_is_outdated(config->state_dir);
	daemon->memory = config->memory && !state_has_memory(config->state_dir)
				 ? memory_copy(config->memory)
				 : state_load_memory(config->state_dir, &daemon->state_findings, error);
	if (!daemon->memory || !registry_may_replace(daemon, error) || !regime_start(daemon, error) ||
	    !open_fabric(daemon, error))
		return NULL;
	vec_each(finding, &daemon->state_findings.list)
		journal_add(daemon->journal,
			    (struct event){ .level = LOG_LEVEL_WARNING, .kind = "state", .subject = finding->subject },
			    "%s", finding->message);
	m_key_review(daemon);
	election_describe_self(daemon);
	publish_view(daemon);
	return g_steal_pointer(&daemon);
}

void daemon_stop(struct daemon *daemon)
{
	if (atomic_exchange(&daemon->stopping, true) || !daemon->dispatcher)
		return;
	responder_wake(daemon->responder, WAKE_LOOK);
	if (daemon->thread)
		g_thread_join(g_steal_pointer(&daemon->thread));
	dispatcher_stop_listener(daemon->dispatcher);
	daemon_take_turn(daemon);
	if (daemon->role == DAEMON_MASTER)
		registry_save(daemon);
	pass_turn(daemon);
}

void daemon_free(struct daemon *daemon)
{
	if (!daemon)
		return;
	daemon_stop(daemon);
	sa_free(daemon->sa);
	smp_pipeline_free(daemon->smp);
	dispatcher_free(daemon->dispatcher);
	responder_free(daemon->responder);
	publish_clear(daemon);
	flaps_clear(daemon);
	outcasts_clear(daemon);
	refusals_clear(daemon);
	regime_clear(&daemon->regime);
	regime_clear(&daemon->fallback);
	target_unref(daemon->target);
	fabric_unref(daemon->fabric);
	memory_free(daemon->memory);
	path_sls_free(daemon->given_sls);
	trust_free(daemon->trust);
	own_key_free(daemon->own_key);
	leases_free(daemon->leases);
	journal_free(daemon->journal);
	findings_clear(&daemon->findings);
	findings_clear(&daemon->state_findings);
	vec_free(&daemon->peers);
	vec_free(&daemon->acknowledged);
	vec_free(&daemon->aliases);
	for (enum alarm alarm = 0; alarm < ALARM_COUNT; alarm++)
		g_free(daemon->alarms[alarm]);
	if (daemon->lock >= 0)
		close(daemon->lock);
	g_mutex_clear(&daemon->turn_lock);
	g_mutex_clear(&daemon->view_lock);
	g_cond_clear(&daemon->turn_passed);
	g_free(daemon->cause);
	g_free(daemon);
}
