#include "controller/manager/daemon/leases.h"

#include "controller/fabric/mad/attributes.h"
#include "controller/manager/daemon/agenda.h"
#include "controller/manager/daemon/configuration.h"
#include "controller/manager/daemon/model.h"
#include "controller/manager/daemon/role.h"
#include "controller/reconcile/state/keyfile.h"
#include "policies/generated_key.h"

enum {
	RENEWAL_STEP_MS = 1000,
	RENEWALS_PER_LEASE = 3,
	VIOLATIONS_LOGGED = 5,
	VIOLATION_WINDOW_MS = 60000,
	ELECTION_RETRY_MS = 5000,
};

struct leases {
	uint64_t renewed_at;
	uint32_t cursor; /* the next port to renew */
	uint64_t window_ends;
	unsigned violations; /* in that window */
	uint64_t run_out_at; /* those that we have started */
	char *delay;         /* why the last election made us wait, or NULL */
};

struct leases *leases_new(void)
{
	return g_new0(struct leases, 1);
}

void leases_free(struct leases *leases)
{
	if (leases)
		g_free(leases->delay);
	g_free(leases);
}

static bool has_lease(const struct fabric *fabric, uint32_t port)
{
	return port_is_endport(fabric, port) && port_get(fabric, port, PI_M_KEY_PROTECTION) &&
	       port_get(fabric, port, PI_M_KEY_LEASE);
}

static void check_renewal(const struct smp_request *request, const struct smp_reply *reply)
{
	struct daemon *daemon = request->context;

	if (reply->outcome == SMP_ANSWERED)
		return;
	discover_forget_ports(model_fabric(daemon), fabric_port(model_fabric(daemon), request->subject)->node);
	model_mark_stale(daemon, NULL);
}

bool leases_renew(struct daemon *daemon, GError **error)
{
	struct leases *leases = daemon->leases;
	const struct fabric *fabric = model_fabric(daemon);
	uint64_t period = generated_key_lease(current_spec(daemon)) * UINT64_C(1000) / RENEWALS_PER_LEASE;
	uint64_t elapsed = daemon_now(daemon) - leases->renewed_at;
	struct smp_request request;

	if (elapsed < RENEWAL_STEP_MS)
		return true;
	leases->renewed_at += elapsed;
	for (uint64_t due = (fabric->ports.count * MIN(elapsed, period) + period - 1) / period; due; due--) {
		uint32_t port = leases->cursor = (leases->cursor + 1) % (uint32_t)fabric->ports.count;

		if (!has_lease(fabric, port) || !fabric_port(fabric, port)->m_key ||
		    !smp_prepare(&request, fabric, port, UMAD_SM_ATTR_NODE_INFO, 0))
			continue;
		request.done = check_renewal;
		request.context = daemon;
		smp_submit(daemon->smp, &request);
	}
	return smp_drain(daemon->smp, error);
}

bool leases_may_log_violation(struct daemon *daemon)
{
	struct leases *leases = daemon->leases;

	if (daemon_now(daemon) >= leases->window_ends) {
		leases->window_ends = daemon_now(daemon) + VIOLATION_WINDOW_MS;
		leases->violations = 0;
	}
	if (leases->violations == VIOLATIONS_LOGGED)
		journal_add(daemon->journal, (struct event){ .level = LOG_LEVEL_WARNING, .kind = "trap" },
			    "more SMPs with a wrong M_Key are reported; they are not logged for up to a minute");
	return leases->violations++ < VIOLATIONS_LOGGED;
}

/* Discovery has tried every key that we have. At a higher protection level it would not have found the port. */
static bool hides_its_key(const struct fabric *fabric, uint32_t port)
{
	return has_lease(fabric, port) && !fabric_port(fabric, port)->m_key;
}

static void note_silence(const struct smp_request *request, const struct smp_reply *reply)
{
	*(bool *)request->context = reply->outcome == SMP_SILENT;
}

/* Sends ports from `first` up to `end` a Set that changes nothing. Returns whether the last one dropped it. */
static bool start_leases(const struct fabric *fabric, struct smp_pipeline *smp, uint32_t first, uint32_t end)
{
	struct smp_request request;
	bool dropped = false;

	for (uint32_t p = first; p < end; p++) {
		if (!hides_its_key(fabric, p) ||
		    !smp_prepare(&request, fabric, p, UMAD_SM_ATTR_PORT_INFO, port_info_modifier(fabric, p)))
			continue;
		port_info_unchanged(fabric, p, request.data);
		request.method = UMAD_METHOD_SET;
		request.probing = true;
		request.done = note_silence;
		request.context = &dropped;
		smp_submit(smp, &request);
	}
	return smp_drain(smp, NULL) && dropped;
}

/* Our own port or its switch, so that no other host can delay a takeover. A key of 0 looks the same until a Set. */
static uint32_t find_locked_port(struct daemon *daemon)
{
	const struct fabric *fabric = model_fabric(daemon);
	uint32_t local = fabric->local_port;
	uint32_t peer = fabric_port(fabric, local)->peer;
	uint32_t port = peer == NONE || hides_its_key(fabric, local) || !port_on_switch(fabric, peer)
				? local
				: port_endport(fabric, peer);

	return start_leases(fabric, daemon->smp, port, port + 1) ? port : NONE;
}

static void begin_delay(struct daemon *daemon, unsigned lease_s)
{
	/* No answer will come, so there is little reason to wait for one. */
	const struct spec_smp hurried = { .window = 64, .window_per_node = 1, .timeout_ms = 20, .retries = 1 };
	g_autoptr(smp_pipeline_t) smp = smp_pipeline_new(daemon->transport, &hurried);
	struct leases *leases = daemon->leases;
	g_autofree char *directory = g_filename_display_name(daemon->config.state_dir);

	start_leases(model_fabric(daemon), smp, 0, (uint32_t)model_fabric(daemon)->ports.count);
	smp_counters_add(&daemon->counters.smp, smp);
	leases->run_out_at = daemon_now(daemon) + (lease_s + 1) * UINT64_C(1000);
	g_free(leases->delay);
	leases->delay = g_strdup_printf(
		"the ports have an M_Key that this daemon lacks, so it takes over when their lease of %u s has run "
		"out; to end the wait, copy `" GENERATED_KEY_NAME "` from the last master's state directory to %s, or "
		"name its key file",
		lease_s, directory);
	journal_add(daemon->journal, (struct event){ .level = LOG_LEVEL_ERROR, .kind = "m-key" }, "%s", leases->delay);
}

bool leases_delay_takeover(struct daemon *daemon)
{
	struct leases *leases = daemon->leases;
	const struct fabric *fabric = model_fabric(daemon);
	uint32_t locked = daemon_now(daemon) >= leases->run_out_at ? find_locked_port(daemon) : NONE;

	if (locked != NONE)
		begin_delay(daemon, port_get(fabric, locked, PI_M_KEY_LEASE));
	agenda_want_view(daemon);
	for (uint32_t p = 0; daemon_now(daemon) < leases->run_out_at && p < fabric->ports.count; p++) {
		if (hides_its_key(fabric, p)) {
			agenda_set(daemon, TASK_RETRY, MIN(daemon_now(daemon) + ELECTION_RETRY_MS, leases->run_out_at));
			return true;
		}
	}
	leases->run_out_at = 0;
	g_clear_pointer(&leases->delay, g_free);
	return false;
}

void leases_report(const struct daemon *daemon, struct findings *findings)
{
	if (role_get(daemon) == DAEMON_DISCOVERING && daemon_now(daemon) < daemon->leases->run_out_at)
		findings_add(findings, (struct finding){ FINDING_MANAGER, SEVERITY_ERROR, .subject = "daemon" }, "%s",
			     daemon->leases->delay);
}
