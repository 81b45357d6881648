#include "controller/report/events.h"

#include "schema/base/date.h"
#include "schema/base/json.h"
#include "schema/base/text.h"

void events_render(const json_t *events, size_t limit, const char *indent, GString *out)
{
	size_t count = json_array_size(events);

	for (size_t i = count - MIN(count, limit); i < count; i++) {
		const json_t *event = json_array_get(events, i);
		const char *subject = json_text_of(event, "subject");
		const char *cause = json_text_of(event, "cause");
		g_autofree char *line =
			g_strdup_printf("%.*sZ  %-11s  %s%s%s%s%s%s", SECONDS_WIDTH, json_text_of(event, "time"),
					json_text_of(event, "event"), subject, *subject ? ": " : "",
					json_text_of(event, "message"), *cause ? " [" : "", cause, *cause ? "]" : "");

		text_make_inert(g_strdelimit(line, "\n", ' '));
		g_string_append_printf(out, "%s%s\n", indent, line);
	}
}
