/* The daemon's metrics. docs/monitoring.md lists them; alert rules and dashboards rely on their names. */
#include "controller/manager/http/pages.h"
#include "controller/report/metric.h"
#include "controller/report/report.h"

/* Only the worst links get series of their own. */
enum { LINKS_WITH_SERIES = 50, BYTES_PER_DATA_UNIT = 4 };

static void render_role(const struct daemon_state *state, GString *out)
{
	metric_sample(metric_declare(out, "info", "The release, and the digest of the file in force."), 1, "version",
		      FABCTL_VERSION, "digest", state->spec->digest, NULL);
	struct metric_family family = metric_declare(out, "role", "1 for the role that this manager has.");

	for (enum daemon_role role = DAEMON_DISCOVERING; role <= DAEMON_OBSERVER; role++)
		metric_sample(family, role == state->role, "role", daemon_role_name(role), NULL);
	family = metric_declare(out, "sync", "1 for how the fabric stands to the file.");
	for (enum sync_state sync = SYNC_UNKNOWN; sync <= SYNC_FAILING; sync++)
		metric_sample(family, sync == state->sync, "state", sync_state_name(sync), NULL);
	metric_count(out, "paused", "1 while an operator has paused enforcement.", state->paused);
	metric_count(out, "partitions_held", "1 while changes of membership wait for `fabctl resume`.",
		     state->partitions_held);
	metric_count(out, "revision", "The number of the revision in force.", daemon_state_revision(state));
	metric_count(out, "peers", "Other subnet managers.", state->peers.count);
}

static void render_revisions(const struct daemon_view *view, GString *out)
{
	const struct daemon_state *state = view->state;
	size_t diverged = findings_count(&state->standbys, SEVERITY_ERROR);

	metric_count(out, "standbys_behind", "On a master: other managers that may lack the revision.",
		     state->standbys.list.count - diverged);
	metric_count(out, "logs_diverged", "On a master: other managers whose log has diverged from its own.",
		     diverged);
	metric_count(out, "replication_rejected_total", "Messages about the log that were forged or replayed.",
		     view->counters.rejected_calls);
	metric_value(out, "confirm_deadline_timestamp_seconds", "When an unconfirmed change is reverted; else 0.",
		     (double)state->head.revert_at_ms / 1000);
	metric_count(out, "quarantined_ports", "Hosts' ports that are in quarantine.", state->quarantine.count);
	struct metric_family family =
		metric_declare(out, "git_problem", "1 for why the tip of the branch is not in force.");

	for (enum branch_problem problem = BRANCH_UNREACHABLE; problem <= BRANCH_WAITING; problem++)
		metric_sample(family, problem == state->branch_status.problem, "reason", branch_problem_name(problem),
			      NULL);
	metric_value(out, "git_last_fetch_timestamp_seconds", "When the branch was last fetched; else 0.",
		     (double)state->branch_status.fetched);
}

static void render_fabric(const struct daemon_state *state, GString *out)
{
	size_t holds[HOLD_FLAPPING + 1] = { 0 };

	metric_findings(
		metric_declare(out, "findings", "Findings by kind and severity. Those of severity error are drift."),
		&state->findings);
	metric_count(out, "drift", "1 if the fabric differs from the file.",
		     findings_count(&state->findings, SEVERITY_ERROR) > 0);
	vec_each(hold, &state->holds)
		holds[hold->cause]++;
	struct metric_family family =
		metric_declare(out, "holds", "Links and switches that the daemon keeps out of service, by cause.");

	for (enum hold_cause cause = HOLD_OPERATOR; cause <= HOLD_FLAPPING; cause++)
		metric_sample(family, (double)holds[cause], "cause", hold_cause_name(cause), NULL);
	if (!state->fabric)
		return;
	struct census census = census_take(state->fabric);

	metric_count(out, "hosts", "Host adapters that answered.", census.hosts);
	metric_count(out, "switches", "Switches that answered.", census.switches);
	metric_count(out, "links", "Links that are up.", census.links);
}

static void render_work(const struct daemon_counters *counters, GString *out)
{
	metric_value(out, "start_time_seconds", "When the daemon started.", (double)counters->started);
	metric_count(out, "reconciles_total", "Passes of the pipeline.", counters->reconciles);
	metric_count(out, "reconcile_failures_total", "Passes that failed.", counters->failed_reconciles);
	metric_value(out, "reconcile_seconds_total", "Time in passes, from the first read to the last Set.",
		     counters->reconcile_seconds);
	metric_value(out, "last_reconcile_duration_seconds", "How long the latest pass took.",
		     counters->last_reconcile_seconds);
	metric_value(out, "last_reconcile_timestamp_seconds", "When the latest pass ended.",
		     (double)counters->last_reconcile);
	metric_count(out, "multicast_updates_total", "Updates of the multicast tables alone.",
		     counters->multicast_updates);
	metric_count(out, "sweeps_total", "Sweeps for links that have changed.", counters->sweeps);
	metric_count(out, "traps_total", "Traps received.", counters->traps);
	struct metric_family family =
		metric_declare(out, "smps_total", "Subnet management packets sent, without retries.");

	metric_sample(family, (double)counters->smp.gets, "method", "get", NULL);
	metric_sample(family, (double)counters->smp.sets, "method", "set", NULL);
	metric_count(out, "smp_retries_total", "Packets sent again.", counters->smp.retries);
	metric_count(out, "smp_timeouts_total", "Packets that were never answered.", counters->smp.silent);
}

static void render_sa(const struct sa_counters *sa, GString *out)
{
	metric_count(out, "sa_requests_total", "Requests to the subnet administrator.", sa->requests);
	metric_count(out, "sa_path_requests_total", "Of those, requests for paths.", sa->path_requests);
	metric_count(out, "sa_refused_total", "Requests answered with an error.", sa->refused);
	metric_count(out, "sa_malformed_total", "Requests that made no sense.", sa->malformed);
	metric_count(out, "sa_throttled_total", "Requests dropped because one host sent too many.", sa->throttled);
	metric_count(out, "sa_reports_total", "Reports sent to subscribers.", sa->reports);
	struct metric_family family = metric_declare(out, "sa_records", "What hosts have registered, by kind.");

	metric_sample(family, (double)sa->groups, "kind", "group", NULL);
	metric_sample(family, (double)sa->members, "kind", "member", NULL);
	metric_sample(family, (double)sa->services, "kind", "service", NULL);
	metric_sample(family, (double)sa->subscriptions, "kind", "subscription", NULL);
}

static void render_links(const struct health *health, GString *out)
{
	size_t shown = MIN(health->links.count, LINKS_WITH_SERIES);
	struct metric_family family = metric_declare(out, "link_over_threshold",
						     "For the worst links: 1 if a counter is over its threshold.");

	for (size_t i = 0; i < shown; i++) {
		const struct link_health *link = &health->links.items[i];
		/* Which end is the worse may change, and must not make a new series. */
		bool swap = strcmp(link->ends[0].name, link->ends[1].name) > 0;

		metric_sample(family, link->passed, "port", link->ends[swap].name, "peer", link->ends[!swap].name,
			      NULL);
	}
	family = metric_declare(out, "port_errors_total",
				"For the ports of the worst links: each counter that is not 0.");
	for (size_t i = 0; i < 2 * shown; i++) {
		const struct port_health *ends = health->links.items[i / 2].ends, *port = &ends[i % 2];

		for (enum counter counter = 0; counter < COUNTER_COUNT; counter++)
			if (port->counters[counter].total)
				metric_sample(family, (double)port->counters[counter].total, "port", port->name, "peer",
					      ends[!(i % 2)].name, "counter", counter_name(counter), NULL);
	}
}

static void render_health(const struct health *health, const struct monitor_counters *polls, GString *out)
{
	metric_count(out, "health_polls_total", "Readings of every port's counters.", polls->polls);
	metric_count(out, "history_failing", "1 while events and counters cannot be stored.", polls->history_fails);
	if (!health)
		return;
	metric_value(out, "health_last_poll_duration_seconds", "How long the latest reading took.",
		     polls->last_poll_seconds);
	metric_value(out, "health_last_poll_timestamp_seconds", "When the latest reading ended.",
		     (double)polls->last_poll);
	metric_count(out, "health_ports_read", "Ports that gave their counters.", health->ports_read);
	metric_count(out, "health_ports_silent", "Ports that gave none.", health->ports_silent);
	metric_count(out, "health_links_over_threshold", "Links with a counter over its threshold.",
		     health->passed_links);
	struct metric_family family =
		metric_declare(out, "fabric_errors_total", "The rise of each counter since the start, over all ports.");

	for (enum counter counter = 0; counter < COUNTER_COUNT; counter++)
		metric_sample(family, (double)health->sums[counter], "counter", counter_name(counter), NULL);
	metric_value(out, "fabric_transmit_bytes_total",
		     "Data sent since the start, over all ports: once for each hop.",
		     (double)health->sums[COUNTER_TRANSMIT_DATA] * BYTES_PER_DATA_UNIT);
	metric_count(out, "fabric_transmit_packets_total", "Packets sent, likewise.",
		     health->sums[COUNTER_TRANSMIT_PACKETS]);
	render_links(health, out);
}

static void render_api(const struct api_counters *api, GString *out)
{
	static const char *const results[API_RESULT_COUNT] = { "done", "unauthorized", "refused", "unavailable" };
	struct metric_family family = metric_declare(out, "api_calls_total", "Calls of the API, by result.");

	for (enum api_result result = 0; result < API_RESULT_COUNT; result++)
		metric_sample(family, (double)api->calls[result], "result", results[result], NULL);
	metric_count(out, "api_bad_file", "1 while an edit of the API's clients or certificates is refused.",
		     api->has_bad_file);
}

void metrics_render(const struct daemon_view *view, const struct health *health, const struct monitor_counters *polls,
		    const struct api_counters *api, GString *out)
{
	render_role(view->state, out);
	render_revisions(view, out);
	render_fabric(view->state, out);
	render_work(&view->counters, out);
	render_sa(&view->counters.sa, out);
	render_api(api, out);
	render_health(health, polls, out);
}
