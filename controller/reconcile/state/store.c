#include "controller/reconcile/state/store.h"

#include <inttypes.h>
#include <unistd.h>

#include "controller/reconcile/state/record.h"
#include "schema/base/file.h"
#include "schema/base/json.h"
#include "schema/spec/load.h"

enum { STORE_VERSION = 2, STORE_LIMIT = 512 << 20 };

static char *store_path(const char *state_dir)
{
	return g_build_filename(state_dir, "spec.json", NULL);
}

/* It changes whenever the log's spec does. */
static char *mark_log(const struct revision *head)
{
	return g_strdup_printf("%" PRIu64 " %s", head->spec_since, head->digest);
}

static void read_members(const json_t *root, struct stored_spec *stored)
{
	stored->applied = json_is_true(json_object_get(root, "applied"));
	stored->keeps_priority = json_is_true(json_object_get(root, "replicated"));
	stored->unproven = json_is_true(json_object_get(root, "unproven"));
	stored->paused = json_is_true(json_object_get(root, "paused"));
	if (json_is_true(json_object_get(root, "partitions_held")))
		stored->doubt = json_is_true(json_object_get(root, "awaits_log")) ? DOUBT_OF_LOG : DOUBT_OF_FABRIC;
	stored->commit = commit_mark_from_json(json_object_get(root, "commit"));
	g_strlcpy(stored->followed, json_text_of(root, "followed"), sizeof stored->followed);
}

/* The log is written first, and by another manager too, so it may be ahead of the file. */
static bool follow_log(struct revision_log *log, const json_t *root, struct stored_spec *stored, GError **error)
{
	const struct revision head = revision_log_head(log);
	g_autofree char *mark = mark_log(&head);
	const char *followed_to = json_string_value(json_object_get(root, "log"));

	if (!head.number)
		return true;
	if (!stored->spec || (followed_to && !g_str_equal(followed_to, mark))) {
		spec_unref(stored->spec);
		stored->spec = record_read_spec(log, &head, error);
		stored->is_from_log = true;
		stored->unproven = false;
	}
	if (stored->spec && g_str_equal(stored->spec->digest, head.digest))
		stored->commit = head.commit;
	return stored->spec;
}

bool store_load(const char *state_dir, struct revision_log *log, struct stored_spec *stored, struct findings *findings,
		GError **error)
{
	g_autofree char *path = store_path(state_dir);
	g_auto(diags_t) diags = { 0 };
	g_autofree char *text = file_read_text(path, STORE_LIMIT, NULL);
	json_auto_t *root = text ? json_loads(text, 0, NULL) : NULL;
	json_int_t version = json_integer_value(json_object_get(root, "version"));

	*stored = (struct stored_spec){ 0 };
	if (version > STORE_VERSION)
		return error_set(error, "%s: a later release of fabctl wrote it; use that release, or remove the file",
				 path);
	if (version > 0 && json_object_get(root, "spec"))
		stored->spec = spec_load_bundle(json_object_get(root, "spec"), &diags);
	stored->is_lost = !stored->spec;
	if (stored->spec)
		read_members(root, stored);
	if (!follow_log(log, root, stored, error))
		return false;
	if (stored->is_lost && !access(path, F_OK))
		findings_add(findings,
			     (struct finding){ .kind = FINDING_STATE, .severity = SEVERITY_WARNING, .subject = path },
			     "damaged or unreadable, so the spec last in force is %s; it will be written anew",
			     stored->spec ? "taken from the log" : "unknown");
	return true;
}

bool store_save(const char *state_dir, const struct stored_spec *stored, const struct revision *head, GError **error)
{
	g_autofree char *path = store_path(state_dir);
	g_autofree char *mark = mark_log(head);
	json_auto_t *root =
		json_pack("{s:i, s:b, s:b, s:s, s:o, s:s, s:b, s:b, s:b, s:b, s:o}", "version", STORE_VERSION,
			  "applied", stored->applied, "replicated", stored->keeps_priority, "followed",
			  stored->followed, "commit", commit_mark_to_json(&stored->commit), "log", mark, "unproven",
			  stored->unproven, "paused", stored->paused, "partitions_held", stored->doubt != DOUBT_NONE,
			  "awaits_log", stored->doubt == DOUBT_OF_LOG, "spec", spec_to_bundle(stored->spec));
	g_autofree char *text = json_dumps(root, JSON_COMPACT);

	if (!text)
		return error_set(error, "%s: the spec cannot be stored; give its files names in UTF-8", path);
	return file_write(path, text, strlen(text), 0600, error);
}
