/* An audit as metrics, for node_exporter's textfile collector. No label holds text from the fabric. */
#include "controller/report/formats.h"
#include "controller/report/metric.h"

void render_prometheus(const struct report *report, GString *out)
{
	const struct route_figures *routes = &report->routes[ROUTES_BEFORE];

	metric_count(out, "audit_timestamp_seconds", "When the audit ran.", (uint64_t)report->made);
	metric_count(out, "audit_drift", "1 if the fabric differs from the file.",
		     findings_count(&report->findings, SEVERITY_ERROR) > 0);
	metric_findings(metric_declare(out, "audit_findings", "Findings by kind and severity."), &report->findings);
	metric_count(out, "audit_hosts", "Host adapters that answered.", report->census.hosts);
	metric_count(out, "audit_switches", "Switches that answered.", report->census.switches);
	metric_count(out, "audit_links", "Links that are up.", report->census.links);
	if (!routes->known)
		return;
	metric_count(out, "audit_routes_sound", "1 if the installed routes join all hosts without a loop.",
		     routes->sound);
	metric_count(out, "audit_unreachable_host_pairs", "Pairs of hosts with no route.", routes->unreachable_pairs);
	metric_count(out, "audit_busiest_link_host_pairs", "The most pairs of hosts routed over one link.",
		     routes->busiest_load);
}
