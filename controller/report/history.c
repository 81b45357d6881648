#include "controller/report/history.h"

#include "schema/base/date.h"
#include "schema/base/json.h"

static json_t *time_to_json(int64_t milliseconds)
{
	g_autofree char *text = date_format_time(milliseconds * 1000);

	return milliseconds ? json_string(text) : json_null();
}

json_t *revision_to_json(const struct revision *revision, bool is_last)
{
	static const char *const outcomes[] = { "applying", "applying", "incomplete", "complete" };
	bool is_interrupted = !is_last && revision->outcome <= REVISION_APPLYING;
	g_autofree char *summary = revision_summary(revision);

	return json_pack(
		"{s:I, s:o, s:s, s:s, s:s, s:s, s:o, s:s, s:s, s:s?, s:o}", "revision", (json_int_t)revision->number,
		"time", time_to_json(revision->time_ms), "author", revision->by.author, "source", revision->by.source,
		"summary", summary, "outcome", is_interrupted ? "interrupted" : outcomes[revision->outcome], "parent",
		*revision->parent ? json_integer((json_int_t)revision->number - 1) : json_null(), "id", revision->id,
		"digest", revision->digest, "commit", *revision->commit.id ? revision->commit.id : NULL, "confirm_by",
		time_to_json(revision->revert_at_ms));
}

static int width_of(const json_t *revisions, const char *key)
{
	glong width = (glong)strlen(key);

	for (size_t i = 0; i < json_array_size(revisions); i++)
		width = MAX(width, g_utf8_strlen(json_text_of(json_array_get(revisions, i), key), -1));
	return (int)width;
}

void history_render(const json_t *revisions, GString *out)
{
	static const char *const keys[] = { "source", "outcome", "author" };
	static const char *const titles[] = { "Source", "Outcome", "Author" };
	int widths[G_N_ELEMENTS(keys)];

	g_string_append_printf(out, "Revision  %-*s", SECONDS_WIDTH + 1, "Time");
	for (size_t k = 0; k < G_N_ELEMENTS(keys); k++) {
		widths[k] = width_of(revisions, keys[k]);
		g_string_append_printf(out, "  %-*s", widths[k], titles[k]);
	}
	g_string_append(out, "  Summary\n");
	for (size_t i = 0; i < json_array_size(revisions); i++) {
		const json_t *revision = json_array_get(revisions, i);

		g_string_append_printf(out, "%8" JSON_INTEGER_FORMAT "  %.*sZ",
				       json_integer_value(json_object_get(revision, "revision")), SECONDS_WIDTH,
				       json_text_of(revision, "time"));
		for (size_t k = 0; k < G_N_ELEMENTS(keys); k++) {
			const char *text = json_text_of(revision, keys[k]);

			g_string_append_printf(out, "  %s%*s", text, widths[k] - (int)g_utf8_strlen(text, -1), "");
		}
		g_string_append_printf(out, "  %s\n", json_text_of(revision, "summary"));
	}
}
