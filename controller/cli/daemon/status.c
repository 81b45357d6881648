/* `fabctl status`. */
#include "controller/cli/daemon/commands.h"
#include "controller/cli/output.h"
#include "controller/manager/control/protocol.h"
#include "controller/report/events.h"
#include "schema/base/date.h"
#include "schema/base/json.h"
#include "schema/base/text.h"

enum { FINDINGS_SHOWN = 20, EVENTS_SHOWN = 10 };

static struct count_text count_of(const json_t *object, const char *key)
{
	return text_count((uint64_t)json_integer_value(json_object_get(object, key)));
}

void format_findings(const json_t *findings, size_t limit, GString *out)
{
	size_t count = json_array_size(findings);

	if (count)
		g_string_append(out, "\nFindings:\n");
	for (size_t i = 0; i < MIN(count, limit); i++) {
		const json_t *finding = json_array_get(findings, i);

		g_string_append_printf(out, "  %-7s  %s  %s: %s\n", json_text_of(finding, "severity"),
				       json_text_of(finding, "kind"), json_text_of(finding, "subject"),
				       json_text_of(finding, "message"));
	}
	if (count > limit)
		g_string_append_printf(out, "  and %s more; `fabctl status -v` lists them\n",
				       text_count(count - limit).text);
}

static void format_heading(const json_t *status, GString *out)
{
	const json_t *spec = json_object_get(status, "spec");
	const json_t *fabric = json_object_get(status, "fabric");
	const json_t *counters = json_object_get(status, "counters");
	const json_t *git = json_object_get(status, "git");
	const json_t *revision = json_object_get(status, "revision");
	const char *file = *json_text_of(spec, "file") ? json_text_of(spec, "file")
			   : json_is_object(git)       ? "Git"
						       : "no file";
	const char *release = json_text_of(status, "version");
	g_autofree char *number = json_is_false(json_object_get(spec, "recorded"))
					  ? g_strdup("in no revision yet")
					  : g_strconcat("revision ", count_of(spec, "revision").text, NULL);

	g_string_append_printf(out, "Role     %s on %s (%s), priority %s\n", json_text_of(status, "role"),
			       json_text_of(status, "device"), json_text_of(status, "port_guid"),
			       count_of(status, "priority").text);
	g_string_append_printf(out, "Release  %s%s\n", *release ? release : "unknown",
			       g_str_equal(release, FABCTL_VERSION) ? "" : "; this command is " FABCTL_VERSION);
	g_string_append_printf(out, "Spec     %.12s, %s, from %s\n", json_text_of(spec, "digest"), number,
			       *json_text_of(spec, "override") ? json_text_of(spec, "override") : file);
	if (json_is_object(revision))
		g_string_append_printf(out, "Last     %s by %s at %.*sZ, %s: %s\n", json_text_of(revision, "source"),
				       json_text_of(revision, "author"), SECONDS_WIDTH, json_text_of(revision, "time"),
				       json_text_of(revision, "outcome"), json_text_of(revision, "summary"));
	if (json_is_object(git))
		g_string_append_printf(out, "Git      %s, at commit %.12s%s%s\n", json_text_of(git, "branch"),
				       *json_text_of(git, "commit") ? json_text_of(git, "commit") : "none",
				       *json_text_of(git, "problem") ? "; the tip is " : "",
				       json_text_of(git, "problem"));
	g_string_append_printf(out, "Sync     %s%s%s\n", json_text_of(status, "sync"),
			       json_is_true(json_object_get(status, "paused")) ? ", paused" : "",
			       json_is_true(json_object_get(status, "partitions_held")) ? ", partitions held" : "");
	if (json_is_object(fabric))
		g_string_append_printf(
			out, "Fabric   switches %s, hosts %s, links %s%s%s\n", count_of(fabric, "switches").text,
			count_of(fabric, "hosts").text, count_of(fabric, "links").text,
			*json_text_of(fabric, "engine") ? ", routed by " : "", json_text_of(fabric, "engine"));
	g_string_append_printf(out, "Work     since %.*sZ: reconciles %s, Sets %s, traps %s, SA requests %s\n",
			       SECONDS_WIDTH, json_text_of(status, "started"), count_of(counters, "reconciles").text,
			       count_of(counters, "sets").text, count_of(counters, "traps").text,
			       count_of(counters, "sa_requests").text);
}

static void format_lists(const json_t *status, GString *out)
{
	const json_t *item = NULL;
	size_t index;

	json_array_foreach(json_object_get(status, "managers"), index, item)
		g_string_append_printf(
			out, "%s  %s (%s): %s%s%s%s%s\n", index ? "" : "\nOther managers:\n",
			json_text_of(item, "name"), json_text_of(item, "port_guid"), json_text_of(item, "state"),
			json_is_integer(json_object_get(item, "priority")) ? ", priority " : "",
			json_is_integer(json_object_get(item, "priority")) ? count_of(item, "priority").text : "",
			*json_text_of(item, "log") ? ", log " : "", json_text_of(item, "log"));
	json_array_foreach(json_object_get(status, "holds"), index, item)
		g_string_append_printf(out, "%s  %s: %s since %.*sZ (%s): %s\n", index ? "" : "\nOut of service:\n",
				       json_text_of(item, "subject"), json_text_of(item, "state"), SECONDS_WIDTH,
				       json_text_of(item, "since"), json_text_of(item, "cause"),
				       json_text_of(item, "reason"));
	json_array_foreach(json_object_get(status, "quarantine"), index, item)
		g_string_append_printf(out, "%s  %s: since %.*sZ: %s\n", index ? "" : "\nIn quarantine:\n",
				       json_text_of(item, "subject"), SECONDS_WIDTH, json_text_of(item, "since"),
				       json_text_of(item, "reason"));
}

static enum exit_status run(const struct options *options, GError **error)
{
	json_auto_t *status = ask_daemon(options, "status", NULL, error);
	g_autoptr(GString) out = g_string_new(NULL);

	if (!status)
		return EXIT_ERROR;
	if (options->style.format == FORMAT_JSON)
		return cli_print_json(json_incref(status), error) ? EXIT_FINE : EXIT_ERROR;
	format_heading(status, out);
	format_lists(status, out);
	format_findings(json_object_get(status, "findings"), options->style.verbose ? SIZE_MAX : FINDINGS_SHOWN, out);
	if (json_array_size(json_object_get(status, "events")))
		g_string_append(out, "\nRecent events:\n");
	events_render(json_object_get(status, "events"), options->style.verbose ? SIZE_MAX : EVENTS_SHOWN, "  ", out);
	return cli_print(out, error) ? EXIT_FINE : EXIT_ERROR;
}

const struct command status_command = { .name = "status",
					.summary = "Show the daemon's role, spec, findings and recent events",
					.option_sets = OPTIONS_STATE,
					.formats = FORMATS_TEXT_OR_JSON,
					.run = run };
