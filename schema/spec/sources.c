#include "schema/spec/sources.h"

#include <errno.h>
#include <glob.h>
#include <sys/stat.h>

#include "schema/base/file.h"
#include "schema/base/text.h"
#include "schema/spec/bounds.h"
#include "schema/spec/include.h"
#include "schema/spec/load.h"
#include "schema/spec/loader.h"

enum { SPEC_VERSION = 1, BUNDLE_VERSION = 1 };
#define MAX_SPEC_BYTES ((size_t)MAX_SPEC_MIB << 20)

struct gathering {
	struct spec *spec;
	struct tree_reader *reader;
	const char *root; /* the real path of a directory that all paths start from and stay in; or NULL */
	const struct tree *merged;
	const struct tree *unmatched; /* a glob that found no file, or NULL */
	const struct tree *tenants;   /* the path of an entry whose `only` lists `partitions`, or NULL */
	size_t bytes;
	bool incomplete;
	/* By real path: the files read so far, each with its entry, and those whose includes are still being read. */
	GHashTable *seen, *open;
};

typedef LIST(struct include_entry) include_entries;

#define give_up(gathering, at, ...) \
	(diags_error((gathering)->reader->diags, at, __VA_ARGS__), (void)((gathering)->incomplete = true))

static void check_version(struct gathering *gathering, const struct tree *root, bool required)
{
	const struct tree *version = tree_get(root, "version");
	uint64_t number = 0;

	if (!version) {
		if (required)
			diags_error(gathering->reader->diags, root->at,
				    "`version` is missing; start with `version: 1`");
	} else if (!integer_from_text(version->text, &number) || !number) {
		diags_error(gathering->reader->diags, version->at, "`version` cannot be %s; write `version: 1`",
			    tree_describe(version).text);
	} else if (number > SPEC_VERSION) {
		give_up(gathering, version->at,
			"version %s is newer than this fabctl, which reads version %d; upgrade fabctl",
			tree_describe(version).text, SPEC_VERSION);
	}
}

/* `version` and `include` belong to one file, so are not merged. */
static const struct tree *shared_part(struct arena *arena, const struct tree *root)
{
	struct tree *rest = arena_copy(arena, root, sizeof *root);

	rest->items = arena_array(arena, const struct tree *, root->count);
	rest->count = 0;
	for (uint32_t i = 0; i < root->count; i += 2) {
		if (g_str_equal(root->items[i]->text, "version") || g_str_equal(root->items[i]->text, "include"))
			continue;
		rest->items[rest->count++] = root->items[i];
		rest->items[rest->count++] = root->items[i + 1];
	}
	return rest;
}

/* Parses and merges one file. Returns its `include`, if it has one and may. `named_by` may be NULL. */
static const struct tree *add_source(struct gathering *gathering, const char *path, const char *directory,
				     const char *text, const struct include_entry *named_by)
{
	struct spec *spec = gathering->spec;
	struct arena *arena = spec->arena;
	struct position start = { arena_strdup(arena, path), 1, 1 };

	gathering->bytes += strlen(text);
	if (gathering->bytes > MAX_SPEC_BYTES || spec->sources.count == MAX_SPEC_FILES) {
		give_up(gathering, start, "the spec passes the limit of %d MiB or of %s files; check `include`",
			MAX_SPEC_MIB, text_count(MAX_SPEC_FILES).text);
		gathering->bytes = MAX_SPEC_BYTES + 1;
		return NULL;
	}
	list_add(arena, &spec->sources,
		 (struct spec_source){ start.file, arena_strdup(arena, text), arena_strdup(arena, directory) });
	const struct tree *root = tree_parse(gathering->reader, start.file, text);

	if (!root) {
		gathering->incomplete = true;
		return NULL;
	}
	if (root->kind != TREE_MAP) {
		/* The text is not shown: this may be a key file, named by mistake. */
		give_up(gathering, root->at,
			"this is not a fabric.yaml, which holds `key: value` lines such as `version: 1`; "
			"check that it is the file you meant");
		return NULL;
	}
	check_version(gathering, root, spec->sources.count == 1);
	if (named_by)
		include_check_file(gathering->reader, named_by, root);
	gathering->merged =
		tree_merge(gathering->reader, "", gathering->merged, shared_part(gathering->reader->arena, root));
	return named_by && named_by->limit.sections ? NULL : tree_get(root, "include");
}

static void add_file(struct gathering *gathering, const char *path, const struct include_entry *named_by);

/* Where the file of that name is. Release with g_free(). */
static char *locate(const struct gathering *gathering, const char *path)
{
	return gathering->root ? g_strconcat(gathering->root, "/", path, NULL) : g_strdup(path);
}

/* Symbolic links are followed. What does not exist, such as a pattern, is judged by its spelling. */
static bool stays_in_root(struct gathering *gathering, const char *path, const char *shown, struct position at)
{
	if (!gathering->root)
		return true;
	g_autofree char *location = locate(gathering, path);
	g_autofree char *real = realpath(location, NULL);
	g_autofree char *canonical = g_canonicalize_filename(real ? real : location, NULL);
	g_autofree char *inside = locate(gathering, "");

	if (!g_path_is_absolute(path) && g_str_has_prefix(canonical, inside))
		return true;
	give_up(gathering, at, "%s leads out of the repository; commit the file, and name it by a relative path",
		shown);
	return false;
}

/* The including file's directory, with a slash. If `for_glob`, its characters lose any special meaning. */
static GString *directory_prefix(const char *includer, const char *name, bool for_glob)
{
	GString *prefix = g_string_new(NULL);
	const char *slash = g_path_is_absolute(name) ? NULL : strrchr(includer, '/');

	for (const char *at = includer; slash && at <= slash; at++) {
		if (for_glob && strchr("*?[\\", *at))
			g_string_append_c(prefix, '\\');
		g_string_append_c(prefix, *at);
	}
	return prefix;
}

/* A directory that cannot be read must not pass for an empty one: its tenants would lose their partitions. */
static int stop_unless_absent(const char *path, int cause)
{
	(void)path;
	return cause != ENOENT && cause != ENOTDIR;
}

/* The entries of a file's `include`, which may be NULL. The spec keeps their limits. */
static include_entries read_includes(struct gathering *gathering, const struct tree *includes)
{
	struct spec *spec = gathering->spec;
	include_entries entries = { 0 };

	if (!includes || includes->kind == TREE_EMPTY)
		return entries;
	bool is_list = includes->kind == TREE_LIST;

	for (uint32_t i = 0; i < (is_list ? includes->count : 1); i++) {
		struct include_entry entry =
			include_entry_read(gathering->reader, is_list ? includes->items[i] : includes);

		list_add(gathering->reader->arena, &entries, entry);
		if (entry.path && entry.limit.sections)
			list_add(spec->arena, &spec->limited_includes,
				 (struct spec_include){ arena_strdup(spec->arena, entry.path->text),
							entry.limit.sections, entry.limit.exclusive, entry.at });
	}
	return entries;
}

static void include(struct gathering *gathering, const char *includer, const struct include_entry *named_by)
{
	const struct tree *entry = named_by->path;

	if (!entry)
		return;
	if (include_limit_lists(named_by->limit, "partitions") || include_limit_lists(named_by->limit, "delegations"))
		gathering->tenants = entry;
	bool is_glob = strpbrk(entry->text, "*?[");
	g_autoptr(GString) path = g_string_append(directory_prefix(includer, entry->text, is_glob), entry->text);
	glob_t matches = { 0 };

	if (!is_glob) {
		add_file(gathering, path->str, named_by);
		return;
	}
	if (!stays_in_root(gathering, path->str, path->str, entry->at))
		return;
	g_autofree char *root = locate(gathering, "");
	g_autoptr(GString) pattern = g_string_append(directory_prefix(root, "", true), path->str);
	int result = glob(pattern->str, GLOB_NOSORT, stop_unless_absent, &matches);

	if (result == GLOB_NOMATCH) {
		gathering->unmatched = entry;
		diags_warning(
			gathering->reader->diags, entry->at,
			"%s matches no file; if it should, check the path, which starts from this file's directory",
			tree_describe(entry).text);
	} else if (result) {
		give_up(gathering, entry->at, "cannot list the files of %s; check the directory's permissions",
			tree_describe(entry).text);
	} else {
		qsort(matches.gl_pathv, matches.gl_pathc, sizeof *matches.gl_pathv, text_by_bytes);
		for (size_t i = 0; i < matches.gl_pathc; i++) {
			const char *match = matches.gl_pathv[i] + strlen(root);

			/* The names of this machine's files are not for a commit to learn. */
			if (!stays_in_root(gathering, match, path->str, entry->at))
				break;
			add_file(gathering, match, named_by);
		}
	}
	globfree(&matches);
}

static bool may_include(struct gathering *gathering, const char *path, const char *real,
			const struct include_entry *named_by)
{
	const struct tree *entry = named_by->path;
	const struct include_entry *earlier = g_hash_table_lookup(gathering->seen, real);
	struct stat status;

	if (g_hash_table_contains(gathering->open, real))
		give_up(gathering, entry->at, "include cycle: %s leads back to %s; remove it, or narrow the pattern",
			tree_describe(entry).text, path);
	else if (g_hash_table_size(gathering->open) == MAX_NESTING)
		give_up(gathering, entry->at, "includes nest deeper than the limit of %d; include %s from higher up",
			MAX_NESTING, tree_describe(entry).text);
	else if (stat(real, &status) == 0 && !S_ISREG(status.st_mode))
		give_up(gathering, entry->at, "%s is not a regular file; include files, as in \"tenants/*.yaml\"",
			path);
	else if (earlier && (earlier->limit.sections != named_by->limit.sections ||
			     earlier->limit.exclusive != named_by->limit.exclusive))
		give_up(gathering, entry->at,
			"%s is also included at %s:%u:%u, and the two differ in `only` or `exclusive`; include it once",
			path, earlier->at.file, earlier->at.line, earlier->at.column);
	else
		return !g_hash_table_contains(gathering->seen, real) && gathering->bytes <= MAX_SPEC_BYTES;
	return false;
}

static char *directory_of(const char *path)
{
	g_autofree char *absolute = g_canonicalize_filename(path, NULL);

	return g_path_get_dirname(absolute);
}

/* `named_by` is NULL for the first file. A file that is reached twice is read once. */
static void add_file(struct gathering *gathering, const char *path, const struct include_entry *named_by)
{
	g_autoptr(GError) error = NULL;
	g_autofree char *location = locate(gathering, path);
	g_autofree char *resolved = realpath(location, NULL);
	char *real = arena_strdup(gathering->reader->arena, resolved ? resolved : location);
	struct position at = named_by ? named_by->path->at : (struct position){ 0 };

	if (!stays_in_root(gathering, path, path, at) || (named_by && !may_include(gathering, path, real, named_by)))
		return;
	g_autofree char *text = file_read_text(location, MAX_SPEC_BYTES, &error);

	if (!text) {
		/* The error begins with the location. */
		give_up(gathering, at, "%s", error->message + strlen(location) - strlen(path));
		return;
	}
	g_autofree char *directory = gathering->root ? g_strdup(NO_DIRECTORY) : directory_of(path);
	include_entries includes = read_includes(gathering, add_source(gathering, path, directory, text, named_by));

	g_hash_table_insert(gathering->seen, real, (void *)named_by);
	g_hash_table_add(gathering->open, real);
	vec_each(entry, &includes)
		include(gathering, path, entry);
	g_hash_table_remove(gathering->open, real);
}

static const struct tree *result_of(const struct gathering *gathering)
{
	return gathering->incomplete ? NULL : gathering->merged;
}

/* Tenants' files that were not checked out, or were emptied, must not leave everybody a full member. */
static void check_partitions_remain(struct gathering *gathering)
{
	const struct tree *entry = gathering->unmatched ? gathering->unmatched : gathering->tenants;

	if (!entry || gathering->incomplete)
		return;
	const struct tree *partitions = tree_get(gathering->merged, "partitions");
	const struct tree *delegations = tree_get(gathering->merged, "delegations");

	if ((!partitions || (partitions->kind != TREE_MAP && !partitions->count)) &&
	    !(delegations && delegations->count))
		diags_error(gathering->reader->diags, entry->at,
			    "with nothing from %s no partition is declared, which would let every port talk to every "
			    "other; restore the files, or declare the `default` partition here",
			    tree_describe(entry).text);
}

const struct tree *sources_from_file(struct spec *spec, struct tree_reader *reader, const char *root, const char *path)
{
	g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
	g_autoptr(GHashTable) open = g_hash_table_new(g_str_hash, g_str_equal);
	struct gathering gathering = { .spec = spec, .reader = reader, .root = root, .seen = seen, .open = open };

	add_file(&gathering, path, NULL);
	check_partitions_remain(&gathering);
	return result_of(&gathering);
}

const struct tree *sources_from_text(struct spec *spec, struct tree_reader *reader, const char *name, const char *text)
{
	struct gathering gathering = { .spec = spec, .reader = reader };
	g_autoptr(GError) error = NULL;
	g_autofree char *clean = file_decode_text(name, text, strlen(text), &error);
	g_autofree char *directory = directory_of(name);
	const struct tree *includes = clean ? add_source(&gathering, name, directory, clean, NULL) : NULL;

	if (!clean)
		give_up(&gathering, (struct position){ 0 }, "%s", error->message);
	if (includes && (includes->count || includes->kind == TREE_SCALAR))
		give_up(&gathering, includes->at, "`include` works only in a file; save the spec, and name it with -f");
	return result_of(&gathering);
}

const struct tree *sources_from_bundle(struct spec *spec, struct tree_reader *reader, const json_t *bundle)
{
	struct gathering gathering = { .spec = spec, .reader = reader };
	json_int_t version = json_integer_value(json_object_get(bundle, "format_version"));
	const json_t *files = json_object_get(bundle, "files");
	bool sound = version == BUNDLE_VERSION && json_array_size(files);

	if (version > BUNDLE_VERSION) {
		give_up(&gathering, (struct position){ 0 },
			"the stored spec was written by a newer fabctl; upgrade fabctl");
		return NULL;
	}
	for (size_t i = 0; sound && i < json_array_size(files) && gathering.bytes <= MAX_SPEC_BYTES; i++) {
		const char *path = NULL;
		const char *directory = NULL;
		const char *text = NULL;

		sound = !json_unpack(json_array_get(files, i), "{s:s, s:s, s:s}", "path", &path, "directory",
				     &directory, "text", &text) &&
			g_path_is_absolute(directory);
		if (sound)
			read_includes(&gathering, add_source(&gathering, path, directory, text, NULL));
	}
	if (!sound)
		give_up(&gathering, (struct position){ 0 },
			"the stored spec is damaged; plan or apply again from the file");
	return result_of(&gathering);
}

json_t *spec_to_bundle(const struct spec *spec)
{
	json_t *files = json_array();

	vec_each(source, &spec->sources) {
		g_autofree char *path = g_utf8_make_valid(source->path, -1);
		g_autofree char *directory = g_utf8_make_valid(source->directory, -1);

		json_array_append_new(files, json_pack("{s:s, s:s, s:s}", "path", path, "directory", directory, "text",
						       source->text));
	}
	return json_pack("{s:i, s:o}", "format_version", BUNDLE_VERSION, "files", files);
}
