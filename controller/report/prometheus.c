/* An audit as metrics, for node_exporter's textfile collector. No label holds text from the fabric. */
#include <inttypes.h>

#include "controller/report/formats.h"

static void declare(GString *out, const char *name, const char *help)
{
	g_string_append_printf(out, "# HELP fabctl_audit_%s %s\n# TYPE fabctl_audit_%s gauge\n", name, help, name);
}

static void gauge(GString *out, const char *name, const char *help, uint64_t value)
{
	declare(out, name, help);
	g_string_append_printf(out, "fabctl_audit_%s %" PRIu64 "\n", name, value);
}

void render_prometheus(const struct report *report, GString *out)
{
	const struct route_figures *routes = &report->routes[ROUTES_BEFORE];
	size_t counts[FINDING_KIND_COUNT][SEVERITY_ERROR + 1] = { 0 };

	gauge(out, "timestamp_seconds", "When the audit ran.", (uint64_t)report->made);
	gauge(out, "drift", "1 if the fabric differs from the file.",
	      findings_count(&report->findings, SEVERITY_ERROR) > 0);
	vec_each(finding, &report->findings.list)
		counts[finding->kind][finding->severity]++;
	declare(out, "findings", "Findings by kind and severity.");
	for (enum finding_kind kind = 0; kind < FINDING_KIND_COUNT; kind++)
		for (enum severity severity = SEVERITY_INFO; severity <= SEVERITY_ERROR; severity++)
			g_string_append_printf(out, "fabctl_audit_findings{kind=\"%s\",severity=\"%s\"} %zu\n",
					       finding_kind_name(kind), severity_name(severity),
					       counts[kind][severity]);
	gauge(out, "hosts", "Host adapters that answered.", report->census.hosts);
	gauge(out, "switches", "Switches that answered.", report->census.switches);
	gauge(out, "links", "Links that are up.", report->census.links);
	if (!routes->known)
		return;
	gauge(out, "routes_sound", "1 if the installed routes join all hosts without a loop.", routes->sound);
	gauge(out, "unreachable_host_pairs", "Pairs of hosts with no route.", routes->unreachable_pairs);
	gauge(out, "busiest_link_host_pairs", "The most pairs of hosts routed over one link.", routes->busiest_load);
}
