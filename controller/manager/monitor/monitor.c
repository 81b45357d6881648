#include "controller/manager/monitor/monitor.h"

#include <stdatomic.h>

#include "controller/fabric/discover/survey.h"
#include "controller/manager/daemon/journal.h"
#include "controller/manager/monitor/route_log.h"
#include "controller/observe/inventory/serials.h"
#include "policies/delegation/effective.h"
#include "policies/firmware.h"
#include "schema/base/date.h"
#include "schema/base/parallel.h"
#include "schema/fabric/place.h"

enum { GLANCE_MS = 100, POLLS_BETWEEN_ATTEMPTS = 10, MAX_ANNOUNCED = 20, MOST_DOUBLINGS = 6 };

/* A poll gives way to the loop for this long in all, so that a loop which never rests cannot starve it. */
enum { PATIENCE_MS = 20000, GIVE_WAY_MS = 5 };

/* So many ports take well under a second to read. */
enum { MOST_PORTS_POLLED_ON_DEMAND = 8192, CATCH_UP_SECONDS = 5 };

struct monitor {
	struct daemon *daemon;
	struct archiver *archiver;
	struct route_log *routes;
	bool is_served;
	GThread *thread;
	atomic_bool stopping;

	/* The thread's own. */
	struct counter_history history;
	struct serials *serials;
	char *serials_file;
	struct vendor_answers *answers; /* of the last survey */
	uint64_t surveyed_at;
	uint64_t polled_at; /* 0: poll as soon as possible */
	uint64_t waited_ms; /* for the loop, in this poll */
	char settings[65];  /* the settings_digest of the spec at the last poll */
	size_t holds;       /* how many there were */
	GHashTable *over;   /* the names of the ports on links that were over a threshold */

	GMutex lock;
	GCond wake, stepped;
	uint64_t polls_asked, polls_answered;
	struct health *health;
	struct monitor_counters counters;
};

static const struct identity *identity_of(const struct daemon_state *state, struct arena *arena)
{
	g_auto(findings_t) ignored = { 0 };
	const struct memory memory = { .holds = { state->holds.items, state->holds.count } };

	return state->target ? state->target->identity
			     : identity_resolve(arena, state->spec, state->fabric, &memory, date_today(), &ignored);
}

struct scope monitor_scope(const struct daemon_state *state, struct arena *arena)
{
	const struct spec *spec =
		arena_adopt(arena, spec_with_delegated(state->spec, state->delegated), (GDestroyNotify)spec_unref);

	if (!state->fabric)
		return (struct scope){ spec, .fabric = arena_adopt(arena, fabric_new(), (GDestroyNotify)fabric_unref) };
	return (struct scope){ spec, state->fabric, identity_of(state, arena) };
}

static uint64_t now_ms(void)
{
	return (uint64_t)g_get_monotonic_time() / 1000;
}

static bool may_write(const struct daemon_state *state)
{
	return state->role == DAEMON_MASTER && !state->paused;
}

/* Before each packet and each long computation, so that no reroute shares the device or a core with a poll. */
static bool give_way(void *context)
{
	struct monitor *monitor = context;

	for (; !monitor->stopping && monitor->waited_ms < PATIENCE_MS && daemon_is_busy(monitor->daemon);
	     monitor->waited_ms += GIVE_WAY_MS)
		g_usleep(GIVE_WAY_MS * G_TIME_SPAN_MILLISECOND);
	return monitor->stopping;
}

static bool try_hold(struct monitor *monitor, const struct spec *spec, const struct link_health *link,
		     struct port_history *record)
{
	g_autoptr(GError) error = NULL;
	struct hold hold = { .node_guid = link->ends[0].node_guid,
			     .port_number = link->ends[0].number,
			     .disabled = spec->health.action == HEALTH_DISABLE,
			     .cause = HOLD_HEALTH };

	g_strlcpy(hold.reason, link->evidence, sizeof hold.reason);
	bool held = daemon_add_hold(monitor->daemon, &hold, "fabctl", &error);

	record->retry_at = monitor->counters.polls + POLLS_BETWEEN_ATTEMPTS;
	g_free(record->refusal);
	record->refusal = error ? g_strdup(error->message) : NULL;
	record->was_held |= held;
	if (held)
		record->clean_since = monitor->polled_at;
	return held;
}

/* Returns what became of the link, or NULL. An attempt costs the daemon a turn, so a failed one is not soon retried. */
static const char *act(struct monitor *monitor, const struct daemon_state *state, const struct scope *scope,
		       const struct link_health *link, struct arena *arena)
{
	const struct spec_health *settings = &state->spec->health;
	struct port_history *record = counter_history_find(&monitor->history, scope->fabric, link->ends[0].port);

	if (link->out_of_service || settings->action == HEALTH_REPORT)
		return NULL;
	if (link->by_error_rate)
		return "it stays in service, since only counters take a link out; reseat or replace the cable";
	if (!may_write(state))
		return state->paused ? "it stays in service while the daemon is paused"
				     : "it stays in service, since this daemon only observes";
	if (!port_on_switch(scope->fabric, link->ends[0].port) || !port_on_switch(scope->fabric, link->ends[1].port))
		return "it stays in service, since a host would be cut off; reseat or replace the cable";
	if (monitor->holds >= settings->max_links)
		return arena_printf(arena, "it stays in service, since health.max_links (%u) is reached",
				    settings->max_links);
	if (!monitor->stopping && (!record->refusal || monitor->counters.polls >= record->retry_at) &&
	    try_hold(monitor, state->spec, link, record)) {
		monitor->holds++;
		return HEALTH_OUT_OF_SERVICE;
	}
	if (record->refusal)
		return arena_printf(arena, "it could not be taken out of service: %s", record->refusal);
	return NULL;
}

static json_t *ports_of(const struct scope *scope, const struct finding *finding)
{
	uint32_t port =
		fabric_find_place(scope->fabric, (struct port_place){ finding->node_guid, finding->port_number });
	const uint32_t ends[] = { port, port == NONE ? NONE : fabric_port(scope->fabric, port)->peer };
	json_t *ports = json_array();

	for (size_t i = 0; i < G_N_ELEMENTS(ends) && ends[i] != NONE; i++)
		json_array_append_new(ports,
				      event_port(port_place(scope->fabric, ends[i]),
						 scope->identity->name[fabric_port(scope->fabric, ends[i])->node]));
	return ports;
}

static void announce(const struct monitor *monitor, const struct scope *scope, const struct finding *finding)
{
	const struct event event = { .level = LOG_LEVEL_WARNING,
				     .kind = finding_kind_name(finding->kind),
				     .subject = finding->subject,
				     .ports = ports_of(scope, finding) };

	journal_add(daemon_journal(monitor->daemon), event, "%s", finding->message);
}

static void announce_changed_cables(struct monitor *monitor, const struct scope *scope)
{
	g_auto(findings_t) changes = { 0 };
	g_autoptr(GError) error = NULL;

	serials_update(monitor->serials, scope, &changes);
	vec_each(change, &changes.list)
		announce(monitor, scope, change);
	if (!serials_save(monitor->serials, monitor->serials_file, &error))
		log_warning("a cable that is swapped while the daemon is stopped may go unnoticed: %s", error->message);
}

static struct serials *recall_serials(const char *path)
{
	g_autoptr(GError) error = NULL;
	struct serials *serials = g_file_test(path, G_FILE_TEST_EXISTS) ? serials_load(path, &error) : NULL;

	if (error)
		log_warning("%s cannot be read, so the cables that are plugged in now count as unchanged", path);
	return serials ? serials : serials_new();
}

/* Acts on the worst links first, and logs those that are newly over a threshold. */
static void respond(struct monitor *monitor, const struct daemon_state *state, const struct scope *scope,
		    const struct health *health)
{
	g_autoptr(arena_t) arena = arena_new();
	g_autoptr(GHashTable) before = g_steal_pointer(&monitor->over);
	g_auto(findings_t) findings = { 0 };
	unsigned announced = 0;

	monitor->over = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	monitor->holds = 0;
	vec_each(hold, &state->holds)
		monitor->holds += hold->cause == HOLD_HEALTH;
	for (size_t i = 0; i < health->passed_links; i++) {
		const struct link_health *link = &health->links.items[i];
		const char *name = link->ends[0].name;

		health_add_finding(&findings, link, act(monitor, state, scope, link, arena));
		g_hash_table_add(monitor->over, g_strdup(name));
		g_hash_table_add(monitor->over, g_strdup(link->ends[1].name));
		if (!(before && g_hash_table_contains(before, name)) && announced++ < MAX_ANNOUNCED)
			announce(monitor, scope, vec_last(&findings.list));
	}
	findings_append(&findings, &health->heat);
	vec_each(finding, &health->heat.list) {
		char *name = g_strconcat("hot ", finding->subject, NULL);

		if (!(before && g_hash_table_contains(before, name)) && announced++ < MAX_ANNOUNCED)
			announce(monitor, scope, finding);
		g_hash_table_add(monitor->over, name);
	}
	/* A runaway pattern is the loop's to report. */
	firmware_check(scope, &findings, NULL);
	health_note_gaps(&findings, health);
	daemon_report(monitor->daemon, REPORTER_MONITOR, &findings);
}

/* Takes over the judgement. NULL withdraws the last. */
static void publish(struct monitor *monitor, struct health *health)
{
	g_mutex_lock(&monitor->lock);
	health_unref(monitor->health);
	monitor->health = health;
	if (health)
		monitor->counters = (struct monitor_counters){ monitor->counters.polls + 1,
							       (double)(now_ms() - monitor->polled_at) / 1000,
							       .last_poll = g_get_real_time() / G_USEC_PER_SEC };
	g_mutex_unlock(&monitor->lock);
}

/* NVIDIA publishes no specification of its registers, so no device is asked for them every minute unbidden. */
static unsigned topics_of(const struct monitor *monitor, const struct spec *spec)
{
	if (spec->topology.firmware.count)
		return TOPIC_HEALTH | TOPIC_FIRMWARE;
	return spec->health.configured || monitor->is_served ? TOPIC_HEALTH : TOPIC_FEC;
}

/* `fabric` is a shallow copy of the state's. It borrows the answers, and the caller gets the earlier ones. */
static bool survey_devices(struct monitor *monitor, const struct spec *spec, struct fabric *fabric,
			   struct earlier_survey *earlier, GError **error)
{
	struct survey_options options = { topics_of(monitor, spec), spec->subnet.manager.smp, .by_lid = true,
					  .stop = give_way, .context = monitor };
	uint64_t began = now_ms();

	/* The loop's own SMPs need room on VL15 too. */
	options.limits.window_per_node = 1;
	fabric->vendor = NULL;
	bool complete = survey(fabric, daemon_performance_transport(monitor->daemon), &options, error);

	*earlier = (struct earlier_survey){ monitor->answers, began - monitor->surveyed_at };
	monitor->answers = fabric->vendor;
	monitor->surveyed_at = began;
	return complete;
}

/* After the history has taken the readings. Those before were taken at `previous`, or never if that is 0. */
static void store_rises(struct monitor *monitor, const struct fabric *fabric, const struct reading *readings,
			uint64_t previous)
{
	struct port_rises *ports = g_new(struct port_rises, fabric->ports.count);
	size_t count = 0;

	for (uint32_t p = 0; p < fabric->ports.count; p++) {
		if (readings[p].outcome != READING_TAKEN)
			continue;
		const struct port_history *record = counter_history_find(&monitor->history, fabric, p);
		struct port_rises *port = &ports[count++];

		port->place = port_place(fabric, p);
		for (unsigned counter = 0; counter < ARCHIVE_DEVICE_COUNTERS; counter++)
			port->counters[counter] = counter_history_tally(record, counter).latest_rise;
		port->counters[ARCHIVE_WAIT_SATURATED] =
			previous && reading_was_saturated(&readings[p], COUNTER_TRANSMIT_WAIT);
		port->counters[ARCHIVE_DATA_SATURATED] =
			previous && reading_was_saturated(&readings[p], COUNTER_TRANSMIT_DATA);
	}
	archiver_add_rises(monitor->archiver, g_get_real_time(),
			   previous ? (int64_t)(monitor->polled_at - previous) * 1000 : 0, ports, count);
}

static bool end_is_clean(const struct monitor *monitor, const struct scope *scope, uint32_t port, uint64_t spell_ms)
{
	const struct port_history *record = counter_history_find(&monitor->history, scope->fabric, port);
	struct port_signal signal = signal_read(scope->fabric, port, (struct earlier_survey){ 0 });

	return record && record->read == monitor->polled_at && record->read - record->clean_since >= spell_ms &&
	       !(signal_judge(&signal, &scope->spec->health.limits).share > 1);
}

/* Some faults show only under traffic, so a link that is drained again must stay clean for twice as long. */
static void return_clean_links(struct monitor *monitor, const struct daemon_state *state, const struct scope *scope)
{
	vec_each(hold, &state->holds) {
		uint32_t port =
			fabric_find_place(scope->fabric, (struct port_place){ hold->node_guid, hold->port_number });
		uint32_t peer = port == NONE ? NONE : fabric_port(scope->fabric, port)->peer;

		if (hold->cause != HOLD_HEALTH || hold->disabled || peer == NONE)
			continue;
		/* Either end may be the one that is held the next time. */
		struct port_history *near = counter_history_find(&monitor->history, scope->fabric, port);
		struct port_history *far = counter_history_find(&monitor->history, scope->fabric, peer);
		uint64_t spell_ms = state->spec->health.return_after_ms
				    << MIN(near ? near->returns : 0, MOST_DOUBLINGS);

		if (near && far && end_is_clean(monitor, scope, port, spell_ms) &&
		    end_is_clean(monitor, scope, peer, spell_ms) &&
		    daemon_end_health_hold(monitor->daemon, port_place(scope->fabric, port), NULL))
			far->returns = ++near->returns;
	}
}

static void poll_counters(struct monitor *monitor, const struct daemon_state *state)
{
	g_autoptr(arena_t) arena = arena_new();
	g_autoptr(GError) error = NULL;
	const struct spec_smp *limits = &state->spec->subnet.manager.smp;
	uint32_t watched = health_watched(state->spec);
	/* A saturated count of errors is evidence for other tools too. One of traffic tells nobody anything. */
	uint32_t cleared = 1U << COUNTER_TRANSMIT_WAIT | 1U << COUNTER_TRANSMIT_DATA |
			   (state->spec->health.configured ? watched : 0);
	const struct reader_options options = { limits->timeout_ms, limits->retries, may_write(state) ? cleared : 0,
						give_way, .context = monitor };

	monitor->polled_at = now_ms();
	monitor->waited_ms = 0;
	g_strlcpy(monitor->settings, state->spec->settings_digest, sizeof monitor->settings);
	g_autofree struct reading *readings =
		counters_read(state->fabric, daemon_performance_transport(monitor->daemon), &options, &error);
	struct fabric surveyed = *state->fabric;
	struct earlier_survey earlier = { 0 };
	bool complete = readings && survey_devices(monitor, state->spec, &surveyed, &earlier, &error);
	g_autoptr(vendor_answers_t) last = earlier.answers;

	if (!complete) {
		if (!monitor->stopping)
			log_warning("the port counters could not be read: %s", error->message);
		return;
	}
	give_way(monitor);
	const struct scope scope = { state->spec, &surveyed, identity_of(state, arena) };
	uint64_t previous = monitor->history.added;

	counter_history_add(&monitor->history, state->fabric, readings, monitor->polled_at, watched);
	counter_history_follow_service(&monitor->history, state->fabric, readings, scope.identity->use,
				       monitor->polled_at);
	give_way(monitor);
	struct health *health = health_judge(&(struct health_inputs){
		&scope, readings, &monitor->history, JUDGE_LAST_HOUR, 0, .earlier = { last, earlier.age_ms } });

	announce_changed_cables(monitor, &scope);
	respond(monitor, state, &scope, health);
	if (state->spec->health.return_after_ms && may_write(state))
		return_clean_links(monitor, state, &scope);
	give_way(monitor);
	store_rises(monitor, state->fabric, readings, previous);
	publish(monitor, health);
}

static void step(struct monitor *monitor, bool is_asked)
{
	g_autoptr(daemon_view_t) view = daemon_view(monitor->daemon);
	const struct daemon_state *state = view->state;
	bool watches = (state->role == DAEMON_MASTER || state->role == DAEMON_OBSERVER) && state->fabric &&
		       state->spec->health.interval_ms;

	if (!watches && monitor->health) {
		publish(monitor, NULL);
		daemon_report(monitor->daemon, REPORTER_MONITOR, &(struct findings){ 0 });
		monitor->polled_at = 0;
	}
	if (!watches || !node_is_live(state->fabric, fabric_port(state->fabric, state->fabric->local_port)->node))
		return;
	/* While routes change, packets are lost for no fault of a device. But a flapping link must not put polls off
	 * for ever. */
	bool settled = state->sync != SYNC_CONVERGING;
	uint64_t pause = state->spec->health.interval_ms * (settled ? 1 : 2);

	if (monitor->polled_at
		    ? now_ms() - monitor->polled_at >= pause ||
			      (settled && (is_asked || !g_str_equal(state->spec->settings_digest, monitor->settings)))
		    : settled)
		poll_counters(monitor, state);
}

static void *watch(void *context)
{
	struct monitor *monitor = context;

	thread_yield_to_the_loop();
	while (!monitor->stopping) {
		g_mutex_lock(&monitor->lock);
		uint64_t asked = monitor->polls_asked;

		g_mutex_unlock(&monitor->lock);
		route_log_update(monitor->routes);
		step(monitor, asked > monitor->polls_answered);
		g_mutex_lock(&monitor->lock);
		monitor->polls_answered = asked;
		g_cond_broadcast(&monitor->stepped);
		if (!monitor->stopping && monitor->polls_asked == asked)
			g_cond_wait_until(&monitor->wake, &monitor->lock,
					  g_get_monotonic_time() + GLANCE_MS * G_TIME_SPAN_MILLISECOND);
		g_mutex_unlock(&monitor->lock);
	}
	return NULL;
}

struct monitor *monitor_start(struct daemon *daemon, struct archiver *archiver, const char *state_dir, bool is_served)
{
	struct monitor *monitor = g_new0(struct monitor, 1);

	monitor->daemon = daemon;
	monitor->archiver = archiver;
	monitor->is_served = is_served;
	monitor->routes = route_log_new(daemon, archiver);
	monitor->serials_file = g_build_filename(state_dir, "cables.json", NULL);
	monitor->serials = recall_serials(monitor->serials_file);
	g_mutex_init(&monitor->lock);
	g_cond_init(&monitor->wake);
	g_cond_init(&monitor->stepped);
	monitor->thread = g_thread_new("counters", watch, monitor);
	return monitor;
}

struct health *monitor_health(struct monitor *monitor, struct monitor_counters *counters)
{
	g_mutex_lock(&monitor->lock);
	struct health *health = monitor->health ? health_ref(monitor->health) : NULL;

	*counters = monitor->counters;
	g_mutex_unlock(&monitor->lock);
	counters->history_fails = archiver_is_failing(monitor->archiver);
	return health;
}

void monitor_catch_up(struct monitor *monitor)
{
	int64_t until = g_get_monotonic_time() + CATCH_UP_SECONDS * G_TIME_SPAN_SECOND;

	route_log_update(monitor->routes);
	g_mutex_lock(&monitor->lock);
	bool is_quick = !monitor->health || monitor->health->ports_read <= MOST_PORTS_POLLED_ON_DEMAND;
	uint64_t asked = is_quick ? ++monitor->polls_asked : 0;

	g_cond_signal(&monitor->wake);
	while (monitor->polls_answered < asked)
		if (!g_cond_wait_until(&monitor->stepped, &monitor->lock, until))
			break;
	g_mutex_unlock(&monitor->lock);
	archiver_flush(monitor->archiver, until);
}

void monitor_free(struct monitor *monitor)
{
	if (!monitor)
		return;
	g_mutex_lock(&monitor->lock);
	monitor->stopping = true;
	g_cond_signal(&monitor->wake);
	g_mutex_unlock(&monitor->lock);
	g_thread_join(monitor->thread);
	route_log_update(monitor->routes);
	route_log_free(monitor->routes);
	counter_history_clear(&monitor->history);
	serials_free(monitor->serials);
	g_free(monitor->serials_file);
	vendor_answers_unref(monitor->answers);
	health_unref(monitor->health);
	g_clear_pointer(&monitor->over, g_hash_table_unref);
	g_mutex_clear(&monitor->lock);
	g_cond_clear(&monitor->wake);
	g_cond_clear(&monitor->stepped);
	g_free(monitor);
}
