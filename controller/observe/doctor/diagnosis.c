/* The list of checks, and its output. */
#include "controller/observe/doctor/doctor.h"
#include "controller/report/json.h"
#include "schema/base/text.h"

struct diagnosis diagnosis_new(void)
{
	return (struct diagnosis){ .arena = arena_new() };
}

void diagnosis_clear(struct diagnosis *diagnosis)
{
	vec_free(&diagnosis->checkups);
	g_clear_pointer(&diagnosis->arena, arena_free);
}

bool diagnosis_add(struct diagnosis *diagnosis, enum severity severity, const char *check, const char *remedy,
		   const char *format, ...)
{
	va_list args;

	va_start(args, format);
	char *message = arena_vprintf(diagnosis->arena, format, args);

	va_end(args);
	text_make_inert(message);
	vec_push(&diagnosis->checkups,
		 (struct checkup){ severity, check, message, remedy ? arena_strdup(diagnosis->arena, remedy) : NULL });
	return severity != SEVERITY_ERROR;
}

size_t diagnosis_count(const struct diagnosis *diagnosis, enum severity severity)
{
	size_t count = 0;

	vec_each(checkup, &diagnosis->checkups)
		count += checkup->severity == severity;
	return count;
}

void diagnosis_render_text(const struct diagnosis *diagnosis, bool colour, GString *out)
{
	static const char *const words[] = { "ok     ", "warning", "problem" };
	static const char *const paints[] = { "\033[32m", "\033[33m", "\033[1;31m" };
	size_t problems = diagnosis_count(diagnosis, SEVERITY_ERROR),
	       warnings = diagnosis_count(diagnosis, SEVERITY_WARNING);

	vec_each(checkup, &diagnosis->checkups) {
		g_string_append_printf(out, "%s%s%s  %s\n", colour ? paints[checkup->severity] : "",
				       words[checkup->severity], colour ? "\033[0m" : "", checkup->message);
		if (checkup->remedy)
			g_string_append_printf(out, "         Remedy: %s\n", checkup->remedy);
	}
	g_string_append_printf(out, "\n%zu problem%s, %zu warning%s.\n", problems, text_plural(problems), warnings,
			       text_plural(warnings));
}

json_t *diagnosis_to_json(const struct diagnosis *diagnosis)
{
	json_t *checks = json_array();

	vec_each(checkup, &diagnosis->checkups)
		json_array_append_new(checks, json_pack("{ss ss ss ss?}", "check", checkup->check, "severity",
							severity_name(checkup->severity), "message", checkup->message,
							"remedy", checkup->remedy));
	return json_pack("{si sb so}", "format_version", REPORT_FORMAT_VERSION, "ok",
			 !diagnosis_count(diagnosis, SEVERITY_ERROR), "checks", checks);
}
