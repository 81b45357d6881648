#include "controller/reconcile/state/store.h"

#include <unistd.h>

#include "schema/base/file.h"
#include "schema/base/json.h"
#include "schema/spec/load.h"

enum { STORE_VERSION = 1, STORE_LIMIT = 512 << 20 };

static char *store_path(const char *state_dir)
{
	return g_build_filename(state_dir, "spec.json", NULL);
}

bool store_load(const char *state_dir, struct stored_spec *stored, struct findings *findings, GError **error)
{
	g_autofree char *path = store_path(state_dir);
	g_auto(diags_t) diags = { 0 };

	*stored = (struct stored_spec){ 0 };
	if (access(path, F_OK))
		return true;
	g_autofree char *text = file_read_text(path, STORE_LIMIT, NULL);
	json_auto_t *root = text ? json_loads(text, 0, NULL) : NULL;
	json_int_t version = json_integer_value(json_object_get(root, "version"));

	if (version > STORE_VERSION)
		return error_set(error, "%s: a later release of fabctl wrote it; use that release, or remove the file",
				 path);
	if (version == STORE_VERSION && json_object_get(root, "spec"))
		stored->spec = spec_load_bundle(json_object_get(root, "spec"), &diags);
	if (!stored->spec) {
		findings_add(findings,
			     (struct finding){ .kind = FINDING_STATE, .severity = SEVERITY_WARNING, .subject = path },
			     "damaged or unreadable, so the spec last in force is unknown; it will be written anew");
		return true;
	}
	stored->applied = json_is_true(json_object_get(root, "applied"));
	stored->unproven = json_is_true(json_object_get(root, "unproven"));
	stored->paused = json_is_true(json_object_get(root, "paused"));
	stored->partitions_held = json_is_true(json_object_get(root, "partitions_held"));
	g_strlcpy(stored->followed, json_text_of(root, "followed"), sizeof stored->followed);
	return true;
}

bool store_save(const char *state_dir, const struct stored_spec *stored, GError **error)
{
	g_autofree char *path = store_path(state_dir);
	json_auto_t *root =
		json_pack("{s:i, s:b, s:s, s:b, s:b, s:b, s:o}", "version", STORE_VERSION, "applied", stored->applied,
			  "followed", stored->followed, "unproven", stored->unproven, "paused", stored->paused,
			  "partitions_held", stored->partitions_held, "spec", spec_to_bundle(stored->spec));
	g_autofree char *text = json_dumps(root, JSON_COMPACT);

	if (!text)
		return error_set(error, "%s: the spec cannot be stored; give its files names in UTF-8", path);
	return file_write(path, text, strlen(text), 0600, error);
}

bool store_note_apply(const char *state_dir, struct spec *spec, GError **error)
{
	g_auto(findings_t) ignored = { 0 };
	struct stored_spec stored;

	if (!store_load(state_dir, &stored, &ignored, error))
		return false;
	g_autoptr(spec_t) previous = stored.spec;

	if (previous && !stored.partitions_held && !stored.unproven && g_str_equal(previous->digest, spec->digest))
		return true;
	stored.spec = spec;
	stored.applied = true;
	stored.partitions_held = stored.unproven = false;
	return store_save(state_dir, &stored, error);
}
