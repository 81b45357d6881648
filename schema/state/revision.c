#include "schema/state/revision.h"

#include "schema/base/json.h"
#include "schema/base/text.h"

enum { DOCUMENT_VERSION = 3 };

static const char *const part_names[PART_COUNT] = { "spec",     "drains",    "quarantine", "names",
						    "disabled", "delegated", "jobs" };

#define COPY(to, text) text_copy_inert(to, sizeof(to), text)

struct authorship authorship_of(const char *source, const char *author, const char *note)
{
	struct authorship by = { 0 };

	COPY(by.source, source);
	COPY(by.author, author);
	COPY(by.note, note ? note : "");
	return by;
}

void text_hash(const char *text, char hash[HASH_SIZE])
{
	g_autofree char *digits = g_compute_checksum_for_string(G_CHECKSUM_SHA256, text, -1);

	g_strlcpy(hash, digits, HASH_SIZE);
}

json_t *commit_mark_to_json(const struct commit_mark *mark)
{
	if (!*mark->id)
		return json_null();
	return json_pack("{s:s, s:I, s:s}", "id", mark->id, "depth", (json_int_t)mark->depth, "files", mark->files);
}

struct commit_mark commit_mark_from_json(const json_t *json)
{
	struct commit_mark mark = { .depth = json_count_of(json, "depth") };

	/* It becomes an argument of git. */
	g_strlcpy(mark.id, json_text_of(json, "id"), sizeof mark.id);
	g_strcanon(mark.id, "0123456789abcdef", '0');
	COPY(mark.files, json_text_of(json, "files"));
	return mark;
}

/* The earliest that has all its parts, so that managers can be upgraded one by one. */
static int version_needed(const struct revision *revision)
{
	return *revision->parts[PART_JOBS] ? 3 : *revision->parts[PART_DELEGATED] ? 2 : 1;
}

char *revision_encode(struct revision *revision)
{
	GString *document = g_string_new(NULL);
	json_t *parts = json_object();

	for (enum revision_part part = 0; part < PART_COUNT; part++)
		if (*revision->parts[part])
			json_object_set_new(parts, part_names[part], json_string(revision->parts[part]));
	json_auto_t *json = json_pack(
		"{s:i, s:I, s:s, s:I, s:s, s:s, s:s, s:s, s:i, s:o, s:s, s:I, s:I, s:s, s:o, s:I, s:I, s:s}", "version",
		version_needed(revision), "number", (json_int_t)revision->number, "parent", revision->parent, "time",
		(json_int_t)revision->time_ms, "source", revision->by.source, "author", revision->by.author, "note",
		revision->by.note, "plan", revision->plan, "changes", (int)revision->changes, "parts", parts, "digest",
		revision->digest, "spec_since", (json_int_t)revision->spec_since, "earlier",
		(json_int_t)revision->earlier, "earlier_digest", revision->earlier_digest, "commit",
		commit_mark_to_json(&revision->commit), "revert_at", (json_int_t)revision->revert_at_ms, "revert_to",
		(json_int_t)revision->revert_to, "overrules", revision->overrules);

	json_append_whole(document, json);
	text_hash(document->str, revision->id);
	return g_string_free(document, FALSE);
}

bool revision_decode(const char *document, struct revision *revision, GError **error)
{
	json_auto_t *json = json_loads(document, 0, NULL);

	*revision = (struct revision){ 0 };
	if (json_count_of(json, "version") > DOCUMENT_VERSION)
		return error_set(error, "a later release of fabctl made this revision; upgrade fabctl");
	if (!json_count_of(json, "version") || !json_count_of(json, "number") ||
	    !*json_text_of(json_object_get(json, "parts"), part_names[PART_SPEC]))
		return error_set(error, "a revision is damaged");
	*revision = (struct revision){
		.number = json_count_of(json, "number"),
		.time_ms = (int64_t)json_count_of(json, "time"),
		.by = authorship_of(json_text_of(json, "source"), json_text_of(json, "author"),
				    json_text_of(json, "note")),
		.changes = (unsigned)json_count_of(json, "changes"),
		.spec_since = json_count_of(json, "spec_since"),
		.earlier = json_count_of(json, "earlier"),
		.commit = commit_mark_from_json(json_object_get(json, "commit")),
		.revert_at_ms = (int64_t)json_count_of(json, "revert_at"),
		.revert_to = json_count_of(json, "revert_to"),
	};
	text_hash(document, revision->id);
	COPY(revision->parent, json_text_of(json, "parent"));
	COPY(revision->plan, json_text_of(json, "plan"));
	COPY(revision->digest, json_text_of(json, "digest"));
	COPY(revision->earlier_digest, json_text_of(json, "earlier_digest"));
	COPY(revision->overrules, json_text_of(json, "overrules"));
	for (enum revision_part part = 0; part < PART_COUNT; part++)
		COPY(revision->parts[part], json_text_of(json_object_get(json, "parts"), part_names[part]));
	return true;
}

char *revision_summary(const struct revision *revision)
{
	const char *note = revision->by.note;

	return *note && *revision->plan ? g_strdup_printf("%s [%s]", note, revision->plan)
					: g_strdup(*note ? note : revision->plan);
}

uint32_t revision_print(const struct revision *revision)
{
	g_autofree char *start = g_strndup(revision->id, 6);

	return MAX((uint32_t)g_ascii_strtoull(start, NULL, 16), 1);
}
