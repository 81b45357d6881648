/* Reports as SARIF 2.1.0, so that a code host shows each finding at its line of the YAML. */
#include "controller/report/formats.h"
#include "controller/report/json.h"
#include "schema/base/json.h"

/* Code hosts want a path from the root of the repository, which is where CI runs. */
static json_t *uri_of(const char *path)
{
	g_autofree char *here = g_get_current_dir();
	g_autofree char *absolute = g_canonicalize_filename(path, here);
	size_t length = strlen(here);
	bool inside = g_str_has_prefix(absolute, here) && absolute[length] == '/';
	g_autofree char *escaped = g_uri_escape_string(inside ? absolute + length + 1 : absolute, "/", FALSE);

	return json_sprintf("%s%s", inside ? "" : "file://", escaped);
}

/* SARIF gives a meaning to braces and to [text](target). */
static json_t *message_of(const struct finding *finding)
{
	g_autoptr(GString) text = g_string_new(NULL);

	g_string_printf(text, "%s: %s", finding->subject, finding->message);
	g_string_replace(text, "{", "{{", 0);
	g_string_replace(text, "}", "}}", 0);
	g_string_replace(text, "](", "] (", 0);
	return json_pack("{s:s}", "text", text->str);
}

static json_t *result_of(const struct report *report, const struct finding *finding)
{
	static const char *const levels[] = { "note", "warning", "error" };
	struct position at = finding->at.file ? finding->at : (struct position){ report->file, 1, 1 };
	json_t *place =
		json_pack("{s:{s:o}, s:{s:I, s:I}}", "artifactLocation", "uri", uri_of(at.file), "region", "startLine",
			  (json_int_t)MAX(at.line, 1), "startColumn", (json_int_t)MAX(at.column, 1));

	return json_pack("{s:s, s:s, s:o, s:[{s:o, s:[{s:s}]}]}", "ruleId", report_finding_kind(report, finding),
			 "level", levels[finding->severity], "message", message_of(finding), "locations",
			 "physicalLocation", place, "logicalLocations", "name", finding->subject);
}

void render_sarif(const struct report *report, GString *out)
{
	json_t *rules = json_array();
	json_t *results = json_array();
	bool listed[FINDING_KIND_COUNT] = { false };
	g_auto(findings_t) shown = { 0 };

	findings_append(&shown, &report->findings);
	findings_append(&shown, &report->objections);
	vec_each(finding, &shown.list) {
		if (!listed[finding->kind])
			json_array_append_new(rules, json_pack("{s:s}", "id", report_finding_kind(report, finding)));
		listed[finding->kind] = true;
		json_array_append_new(results, result_of(report, finding));
	}
	json_t *run = json_pack("{s:{s:{s:s, s:s, s:o}}, s:o}", "tool", "driver", "name", "fabctl", "version",
				FABCTL_VERSION, "rules", rules, "results", results);

	json_append_to(out,
		       json_pack("{s:s, s:s, s:[o]}", "$schema", "https://json.schemastore.org/sarif-2.1.0.json",
				 "version", "2.1.0", "runs", run),
		       JSON_INDENT(2));
	g_string_append_c(out, '\n');
}
