/* What differs between two revisions, by diff(1). */
#include <glib/gstdio.h>
#include <inttypes.h>

#include "controller/report/delegated.h"
#include "controller/report/history.h"
#include "controller/report/jobs.h"
#include "schema/base/file.h"
#include "schema/base/json.h"
#include "schema/base/process.h"
#include "schema/base/text.h"
#include "schema/state/revision_parts.h"

enum { TIMEOUT_S = 120 };

/* The first file may have been anywhere, and had any name, so the others are known by their way from it. */
static void list_files(const char *text, json_t *files)
{
	json_auto_t *bundle = json_loads(text, 0, NULL);
	const json_t *sources = json_object_get(bundle, "files");
	const char *first = json_text_of(json_array_get(sources, 0), "path");
	size_t directory = strrchr(first, '/') ? (size_t)(strrchr(first, '/') - first) + 1 : 0;

	for (size_t i = 0; i < json_array_size(sources); i++) {
		const json_t *source = json_array_get(sources, i);
		const char *path = json_text_of(source, "path");
		const char *name = strncmp(path, first, directory) ? path : path + directory;

		json_object_set_new(files, i ? name : "",
				    json_pack("{s:s, s:s}", "name", name, "text", json_text_of(source, "text")));
	}
}

/* Takes over the lines. */
static void add_list(json_t *files, const char *name, GPtrArray *lines)
{
	g_autoptr(GString) text = g_string_new(NULL);

	g_ptr_array_sort(lines, text_by_bytes);
	for (guint i = 0; i < lines->len; i++)
		g_string_append_printf(text, "%s\n", (const char *)lines->pdata[i]);
	json_object_set_new(files, name, json_pack("{s:s, s:s}", "name", name, "text", text->str));
	g_ptr_array_unref(lines);
}

static GPtrArray *list_drains(const char *text, const struct roster *roster)
{
	GPtrArray *lines = g_ptr_array_new_with_free_func(g_free);
	hold_list holds = part_read_drains(text);

	vec_each(hold, &holds) {
		const struct roster_entry *known = roster_find(roster, (struct port_place){ hold->node_guid, 0 });
		g_autofree char *port =
			hold->port_number ? g_strdup_printf(" port %u", hold->port_number) : g_strdup("");
		char *line =
			g_strdup_printf("%s%s0x%016" PRIx64 "%s is %s: %s", known ? known->name : "", known ? " " : "",
					hold->node_guid, port, hold->disabled ? "disabled" : "drained", hold->reason);

		text_make_inert(line);
		g_ptr_array_add(lines, line);
	}
	vec_free(&holds);
	return lines;
}

static GPtrArray *list_quarantine(const char *text)
{
	GPtrArray *lines = g_ptr_array_new_with_free_func(g_free);
	quarantine_list ports = part_read_quarantine(text);

	vec_each(port, &ports)
		g_ptr_array_add(lines, g_strdup_printf("%s: %s", port->name, port->reason));
	vec_free(&ports);
	return lines;
}

static GPtrArray *list_names(const char *text)
{
	GPtrArray *lines = g_ptr_array_new_with_free_func(g_free);
	g_autoptr(roster_t) roster = part_read_names(text);

	vec_each(entry, &roster->entries)
		g_ptr_array_add(lines, g_strdup_printf("0x%016" PRIx64 " is %s", entry->port_guid, entry->name));
	return lines;
}

static GPtrArray *list_jobs(const char *text, const struct roster *roster)
{
	GPtrArray *lines = g_ptr_array_new_with_free_func(g_free);
	g_autoptr(arena_t) arena = arena_new();
	g_autoptr(jobs_t) jobs = jobs_decode(text);
	json_auto_t *list = jobs_to_json(jobs, roster);

	for (size_t i = 0; i < json_array_size(list); i++)
		g_ptr_array_add(lines, g_strdup(job_describe(arena, json_array_get(list, i))));
	return lines;
}

/* {key: {name, text}} */
static json_t *read_files(struct revision_log *log, const struct revision *revision, const struct roster *roster,
			  GError **error)
{
	g_autoptr(GPtrArray) owned = g_ptr_array_new_with_free_func(g_free);
	char *parts[PART_COUNT] = { 0 };

	for (enum revision_part part = 0; part < PART_COUNT; part++) {
		if (!revision_log_part(log, revision, part, &parts[part], error))
			return NULL;
		g_ptr_array_add(owned, parts[part]);
	}
	json_t *files = json_object();
	g_autoptr(delegated_t) delegated = delegated_decode(parts[PART_DELEGATED]);

	list_files(parts[PART_SPEC], files);
	add_list(files, "(drains)", list_drains(parts[PART_DRAINS], roster));
	add_list(files, "(quarantine)", list_quarantine(parts[PART_QUARANTINE]));
	add_list(files, "(delegated)", delegated_list_lines(delegated, roster));
	add_list(files, "(jobs)", list_jobs(parts[PART_JOBS], roster));
	add_list(files, "(names)", list_names(parts[PART_NAMES]));
	return files;
}

static char *label(const struct revision *revision, const json_t *file)
{
	return file ? g_strdup_printf("%" PRIu64 "/%s", revision->number, json_text_of(file, "name"))
		    : g_strdup("/dev/null");
}

/* Either file may be NULL. Release the result with g_free(). */
static char *run_diff(const struct revision *from, const json_t *before, const struct revision *to, const json_t *after,
		      GError **error)
{
	g_autofree char *directory = g_dir_make_tmp("fabctl-diff-XXXXXX", error);

	if (!directory)
		return NULL;
	g_autofree char *path = g_build_filename(directory, "before", NULL);
	g_autofree char *first = label(from, before);
	g_autofree char *second = label(to, after);
	g_auto(process_t) diff = { (const char *const[]){ "diff", "-a", "-u", "--label", first, "--label", second, path,
							  "-", NULL },
				   .input = json_text_of(after, "text"), .timeout_s = TIMEOUT_S };
	bool has_run = g_file_set_contents(path, json_text_of(before, "text"), -1, error) &&
		       process_run(&diff, error) &&
		       (diff.status <= 1 || error_set(error, "diff has failed: %s", g_strstrip(diff.errors)));

	file_remove_tree(directory);
	return has_run ? g_steal_pointer(&diff.output) : NULL;
}

json_t *history_diff(struct revision_log *log, const struct revision *from, const struct revision *to,
		     const struct roster *roster, GError **error)
{
	json_auto_t *old_files = read_files(log, from, roster, error);
	json_auto_t *new_files = old_files ? read_files(log, to, roster, error) : NULL;
	json_auto_t *all = json_copy(new_files);
	json_auto_t *diffs = json_array();
	const char *key = NULL;
	json_t *file = NULL;

	if (!new_files)
		return NULL;
	json_object_update_missing(all, old_files);
	json_object_foreach(all, key, file)
	{
		const json_t *before = json_object_get(old_files, key);
		const json_t *after = json_object_get(new_files, key);

		if (g_str_equal(json_text_of(before, "text"), json_text_of(after, "text")))
			continue;
		g_autofree char *text = run_diff(from, before, to, after, error);
		g_autofree char *path = g_strdup(json_text_of(file, "name"));

		if (!text)
			return NULL;
		text_make_inert_lines(text);
		text_make_inert(path);
		json_array_append_new(diffs, json_pack("{s:s, s:s}", "path", path, "diff", text));
	}
	return json_incref(diffs);
}
