#include "controller/report/metric.h"

struct metric_family metric_declare(GString *out, const char *name, const char *help)
{
	g_string_append_printf(out, "# HELP fabctl_%s %s\n# TYPE fabctl_%s %s\n", name, help, name,
			       g_str_has_suffix(name, "_total") ? "counter" : "gauge");
	return (struct metric_family){ out, name };
}

void metric_sample(struct metric_family family, double value, ...)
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

void metric_findings(struct metric_family family, const struct findings *findings)
{
	size_t counts[FINDING_KIND_COUNT][SEVERITY_ERROR + 1] = { 0 };

	vec_each(finding, &findings->list)
		counts[finding->kind][finding->severity]++;
	for (enum finding_kind kind = 0; kind < FINDING_KIND_COUNT; kind++)
		for (enum severity severity = SEVERITY_INFO; severity <= SEVERITY_ERROR; severity++)
			metric_sample(family, (double)counts[kind][severity], "kind", finding_kind_name(kind),
				      "severity", severity_name(severity), NULL);
}

void metric_value(GString *out, const char *name, const char *help, double value)
{
	metric_sample(metric_declare(out, name, help), value, NULL);
}

void metric_count(GString *out, const char *name, const char *help, uint64_t value)
{
	metric_value(out, name, help, (double)value);
}
