/* The daemon's metrics. docs/monitoring.md lists them; alert rules and dashboards rely on their names. */
#include "controller/http/pages.h"
#include "controller/report/report.h"

/* Only the worst links get series of their own. */
enum { LINKS_WITH_SERIES = 50, BYTES_PER_DATA_UNIT = 4 };

struct family {
	GString *out;
	const char *name;
};

static struct family declare(GString *out, const char *name, const char *help)
{
	g_string_append_printf(out, "# HELP fabctl_%s %s\n# TYPE fabctl_%s %s\n", name, help, name,
			       g_str_has_suffix(name, "_total") ? "counter" : "gauge");
	return (struct family){ out, name };
}

/* Names and values of labels follow in turn, and then NULL. Their text is inert, so it holds no newline. */
G_GNUC_NULL_TERMINATED static void sample(struct family family, double value, ...)
{
	char separator = '{';
	va_list labels;

	g_string_append_printf(family.out, "fabctl_%s", family.name);
	va_start(labels, value);
	for (const char *name; (name = va_arg(labels, const char *)); separator = ',') {
		g_string_append_printf(family.out, "%c%s=\"", separator, name);
		for (const char *c = va_arg(labels, const char *); *c; c++) {
			if (*c == '\\' || *c == '"')
				g_string_append_c(family.out, '\\');
			g_string_append_c(family.out, *c);
		}
		g_string_append_c(family.out, '"');
	}
	va_end(labels);
	g_string_append_printf(family.out, "%s %.15g\n", separator == ',' ? "}" : "", value);
}

static void single(GString *out, const char *name, const char *help, double value)
{
	sample(declare(out, name, help), value, NULL);
}

static void count(GString *out, const char *name, const char *help, uint64_t value)
{
	single(out, name, help, (double)value);
}

static void render_role(const struct daemon_state *state, GString *out)
{
	sample(declare(out, "info", "The release, and the digest of the file in force."), 1, "version", FABCTL_VERSION,
	       "digest", state->spec->digest, NULL);
	struct family family = declare(out, "role", "1 for the role that this manager has.");

	for (enum daemon_role role = DAEMON_DISCOVERING; role <= DAEMON_OBSERVER; role++)
		sample(family, role == state->role, "role", daemon_role_name(role), NULL);
	family = declare(out, "sync", "1 for how the fabric stands to the file.");
	for (enum sync_state sync = SYNC_UNKNOWN; sync <= SYNC_FAILING; sync++)
		sample(family, sync == state->sync, "state", sync_state_name(sync), NULL);
	count(out, "paused", "1 while an operator has paused enforcement.", state->paused);
	count(out, "partitions_held", "1 while changes of membership wait for `fabctl resume`.",
	      state->partitions_held);
	count(out, "revision", "Rises each time that a different file is applied.", state->revision);
	count(out, "peers", "Other subnet managers.", state->peers.count);
}

static void render_fabric(const struct daemon_state *state, GString *out)
{
	size_t findings[FINDING_KIND_COUNT][SEVERITY_ERROR + 1] = { 0 }, holds[HOLD_FLAPPING + 1] = { 0 };
	struct family family =
		declare(out, "findings", "Findings by kind and severity. Those of severity error are drift.");

	vec_each(finding, &state->findings.list)
		findings[finding->kind][finding->severity]++;
	for (enum finding_kind kind = 0; kind < FINDING_KIND_COUNT; kind++)
		for (enum severity severity = SEVERITY_INFO; severity <= SEVERITY_ERROR; severity++)
			sample(family, (double)findings[kind][severity], "kind", finding_kind_name(kind), "severity",
			       severity_name(severity), NULL);
	count(out, "drift", "1 if the fabric differs from the file.",
	      findings_count(&state->findings, SEVERITY_ERROR) > 0);
	vec_each(hold, &state->holds)
		holds[hold->cause]++;
	family = declare(out, "holds", "Links and switches that the daemon keeps out of service, by cause.");
	for (enum hold_cause cause = HOLD_OPERATOR; cause <= HOLD_FLAPPING; cause++)
		sample(family, (double)holds[cause], "cause", hold_cause_name(cause), NULL);
	if (!state->fabric)
		return;
	struct census census = census_take(state->fabric);

	count(out, "hosts", "Host adapters that answered.", census.hosts);
	count(out, "switches", "Switches that answered.", census.switches);
	count(out, "links", "Links that are up.", census.links);
}

static void render_work(const struct daemon_counters *counters, GString *out)
{
	single(out, "start_time_seconds", "When the daemon started.", (double)counters->started);
	count(out, "reconciles_total", "Passes of the pipeline.", counters->reconciles);
	count(out, "reconcile_failures_total", "Passes that failed.", counters->failed_reconciles);
	single(out, "reconcile_seconds_total", "Time in passes, from the first read to the last Set.",
	       counters->reconcile_seconds);
	single(out, "last_reconcile_duration_seconds", "How long the latest pass took.",
	       counters->last_reconcile_seconds);
	single(out, "last_reconcile_timestamp_seconds", "When the latest pass ended.",
	       (double)counters->last_reconcile);
	count(out, "multicast_updates_total", "Updates of the multicast tables alone.", counters->multicast_updates);
	count(out, "sweeps_total", "Sweeps for links that have changed.", counters->sweeps);
	count(out, "traps_total", "Traps received.", counters->traps);
	struct family family = declare(out, "smps_total", "Subnet management packets sent, without retries.");

	sample(family, (double)counters->smp.gets, "method", "get", NULL);
	sample(family, (double)counters->smp.sets, "method", "set", NULL);
	count(out, "smp_retries_total", "Packets sent again.", counters->smp.retries);
	count(out, "smp_timeouts_total", "Packets that were never answered.", counters->smp.silent);
}

static void render_sa(const struct sa_counters *sa, GString *out)
{
	count(out, "sa_requests_total", "Requests to the subnet administrator.", sa->requests);
	count(out, "sa_path_requests_total", "Of those, requests for paths.", sa->path_requests);
	count(out, "sa_refused_total", "Requests answered with an error.", sa->refused);
	count(out, "sa_malformed_total", "Requests that made no sense.", sa->malformed);
	count(out, "sa_throttled_total", "Requests dropped because one host sent too many.", sa->throttled);
	count(out, "sa_reports_total", "Reports sent to subscribers.", sa->reports);
	struct family family = declare(out, "sa_records", "What hosts have registered, by kind.");

	sample(family, (double)sa->groups, "kind", "group", NULL);
	sample(family, (double)sa->members, "kind", "member", NULL);
	sample(family, (double)sa->services, "kind", "service", NULL);
	sample(family, (double)sa->subscriptions, "kind", "subscription", NULL);
}

static void render_links(const struct health *health, GString *out)
{
	size_t shown = MIN(health->links.count, LINKS_WITH_SERIES);
	struct family family =
		declare(out, "link_over_threshold", "For the worst links: 1 if a counter is over its threshold.");

	for (size_t i = 0; i < shown; i++) {
		const struct link_health *link = &health->links.items[i];
		/* Which end is the worse may change, and must not make a new series. */
		bool swap = strcmp(link->ends[0].name, link->ends[1].name) > 0;

		sample(family, link->passed, "port", link->ends[swap].name, "peer", link->ends[!swap].name, NULL);
	}
	family = declare(out, "port_errors_total", "For the ports of the worst links: each counter that is not 0.");
	for (size_t i = 0; i < 2 * shown; i++) {
		const struct port_health *ends = health->links.items[i / 2].ends, *port = &ends[i % 2];

		for (enum counter counter = 0; counter < COUNTER_COUNT; counter++)
			if (port->counters[counter].total)
				sample(family, (double)port->counters[counter].total, "port", port->name, "peer",
				       ends[!(i % 2)].name, "counter", counter_name(counter), NULL);
	}
}

static void render_health(const struct health *health, const struct monitor_counters *polls, GString *out)
{
	count(out, "health_polls_total", "Readings of every port's counters.", polls->polls);
	if (!health)
		return;
	single(out, "health_last_poll_duration_seconds", "How long the latest reading took.", polls->last_poll_seconds);
	single(out, "health_last_poll_timestamp_seconds", "When the latest reading ended.", (double)polls->last_poll);
	count(out, "health_ports_read", "Ports that gave their counters.", health->ports_read);
	count(out, "health_ports_silent", "Ports that gave none.", health->ports_silent);
	count(out, "health_links_over_threshold", "Links with a counter over its threshold.", health->passed_links);
	struct family family =
		declare(out, "fabric_errors_total", "The rise of each counter since the start, over all ports.");

	for (enum counter counter = 0; counter < COUNTER_COUNT; counter++)
		sample(family, (double)health->sums[counter], "counter", counter_name(counter), NULL);
	single(out, "fabric_transmit_bytes_total", "Data sent since the start, over all ports: once for each hop.",
	       (double)health->sums[COUNTER_TRANSMIT_DATA] * BYTES_PER_DATA_UNIT);
	count(out, "fabric_transmit_packets_total", "Packets sent, likewise.", health->sums[COUNTER_TRANSMIT_PACKETS]);
	render_links(health, out);
}

void metrics_render(const struct daemon_view *view, const struct health *health, const struct monitor_counters *polls,
		    GString *out)
{
	render_role(view->state, out);
	render_fabric(view->state, out);
	render_work(&view->counters, out);
	render_sa(&view->counters.sa, out);
	render_health(health, polls, out);
}
