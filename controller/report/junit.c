/* Reports as JUnit XML: a failed test for each error, and a passed one for each check that found none. */
#include "controller/report/formats.h"
#include "schema/base/text.h"

static const enum finding_kind cabling_checks[] = {
	FINDING_LINK_MISSING,  FINDING_LINK_UNEXPECTED,   FINDING_LINK_MISWIRED,
	FINDING_LINK_DEGRADED, FINDING_NODE_MISSING,      FINDING_NODE_UNEXPECTED,
	FINDING_NODE_REPLACED, FINDING_NODE_UNRESPONSIVE, FINDING_GUARDRAIL,
};

static const enum finding_kind route_checks[] = { FINDING_CREDIT_LOOP, FINDING_ROUTE_UNREACHABLE };
static const enum finding_kind live_checks[] = { FINDING_MANAGER };

/* A plan reports these as changes, so only an audit can say that they passed. */
static const enum finding_kind audit_checks[] = { FINDING_PORT, FINDING_LID, FINDING_MTU, FINDING_PARTITION,
						  FINDING_QOS };

struct suite {
	GString *cases;
	size_t tests, failures;
	bool failed[FINDING_KIND_COUNT];
};

/* Every argument is escaped. */
G_GNUC_PRINTF(2, 3) static void append_xml(GString *out, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	g_autofree char *text = g_markup_vprintf_escaped(format, args);

	va_end(args);
	text_make_inert_lines(text);
	g_string_append(out, text);
}

static void add_finding(struct suite *suite, const char *kind, const struct finding *finding)
{
	/* CI systems tell tests apart by name, so two findings about one subject need different ones. */
	append_xml(suite->cases, "    <testcase classname=\"fabctl.%s\" name=\"%s: %s\"", kind, finding->subject,
		   finding->message);
	if (finding->at.file)
		append_xml(suite->cases, " file=\"%s\" line=\"%u\"", finding->at.file, finding->at.line);
	if (finding->severity == SEVERITY_ERROR)
		append_xml(suite->cases, ">\n      <failure type=\"%s\" message=\"%s\">%s: %s</failure>\n", kind,
			   finding->message, finding->subject, finding->message);
	else
		append_xml(suite->cases, ">\n      <system-out>%s: %s</system-out>\n", severity_name(finding->severity),
			   finding->message);
	g_string_append(suite->cases, "    </testcase>\n");
	suite->tests++;
	suite->failures += finding->severity == SEVERITY_ERROR;
	suite->failed[finding->kind] |= finding->severity == SEVERITY_ERROR;
}

static void add_pass(struct suite *suite, const char *kind)
{
	append_xml(suite->cases, "    <testcase classname=\"fabctl.%s\" name=\"no %s errors\"/>\n", kind, kind);
	suite->tests++;
}

static void add_passes(struct suite *suite, const enum finding_kind *kinds, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (!suite->failed[kinds[i]])
			add_pass(suite, finding_kind_name(kinds[i]));
}

void render_junit(const struct report *report, GString *out)
{
	g_autoptr(GString) cases = g_string_new(NULL);
	struct suite suite = { .cases = cases };

	vec_each(finding, &report->findings.list)
		add_finding(&suite, report_finding_kind(report, finding), finding);
	vec_each(objection, &report->objections.list)
		add_finding(&suite, report_finding_kind(report, objection), objection);
	if (report->kind != REPORT_VALIDATE)
		add_passes(&suite, cabling_checks, G_N_ELEMENTS(cabling_checks));
	else if (!suite.failures)
		add_pass(&suite, "file");
	if (!report->cabling_only && (report->routes[ROUTES_BEFORE].known || report->routes[ROUTES_AFTER].known))
		add_passes(&suite, route_checks, G_N_ELEMENTS(route_checks));
	if (report->kind != REPORT_VALIDATE && !report->cabling_only)
		add_passes(&suite, live_checks, G_N_ELEMENTS(live_checks));
	if (report->kind == REPORT_AUDIT && !report->cabling_only)
		add_passes(&suite, audit_checks, G_N_ELEMENTS(audit_checks));
	g_string_append_printf(
		out,
		"<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites tests=\"%zu\" failures=\"%zu\">\n"
		"  <testsuite name=\"fabctl %s\" tests=\"%zu\" failures=\"%zu\" errors=\"0\">\n%s"
		"  </testsuite>\n</testsuites>\n",
		suite.tests, suite.failures, report_kind_name(report->kind), suite.tests, suite.failures, cases->str);
}
