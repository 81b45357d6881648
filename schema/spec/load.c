#include "schema/spec/load.h"

#include "schema/base/text.h"
#include "schema/spec/bounds.h"
#include "schema/spec/defaults.h"
#include "schema/spec/loader.h"
#include "schema/spec/sources.h"

/* Sections refer to each other, so read_sections() reads them in its own order. */
static const struct field top_level[] = {
	{ .key = "version" }, { .key = "include" },    { .key = "subnet" },      { .key = "topology" },
	{ .key = "groups" },  { .key = "partitions" }, { .key = "delegations" }, { .key = "qos" },
	{ .key = "routing" }, { .key = "guardrails" }, { .key = "health" },      { 0 },
};

#define read_section(loader, root, section)                                                                     \
	read_key(loader, &(struct field){ #section, INTO(struct spec, section), .read = read_##section }, root, \
		 (loader)->spec)

static void read_sections(struct loader *loader, const struct tree *root)
{
	g_autoptr(GChecksum) settings = g_checksum_new(G_CHECKSUM_SHA256);

	read_mapping(loader, "fabric.yaml", top_level, root, loader->spec);
	loader->settings_digest = settings;
	read_section(loader, root, topology);
	loader->settings_digest = NULL;
	read_groups(loader, root);
	loader->settings_digest = settings;
	read_key(loader, &(struct field){ "firmware", .read = read_firmware, .list = true }, tree_get(root, "topology"),
		 loader->spec);
	read_section(loader, root, subnet);
	read_section(loader, root, qos);
	loader->settings_digest = NULL;
	read_partitions(loader, root);
	read_delegations(loader, root);
	read_qos_rules(loader, tree_get(root, "qos"));
	loader->settings_digest = settings;
	read_section(loader, root, routing);
	loader->settings_digest = NULL;
	read_section(loader, root, guardrails);
	loader->settings_digest = settings;
	read_section(loader, root, health);
	loader->settings_digest = NULL;
	g_strlcpy(loader->spec->settings_digest, g_checksum_get_string(settings), sizeof loader->spec->settings_digest);
}

/* One load, from before the files are read. */
struct attempt {
	struct spec *spec;
	struct tree_reader reader;
	size_t earlier_errors;
};

static struct attempt begin(struct diags *diags)
{
	return (struct attempt){ spec_new(), { .arena = arena_new(), .diags = diags }, diags->errors };
}

static bool has_failed(const struct attempt *attempt)
{
	return attempt->reader.diags->errors > attempt->earlier_errors;
}

static void interpret(struct attempt *attempt, const struct tree *root)
{
	struct spec *spec = attempt->spec;
	struct arena *scratch = attempt->reader.arena;
	g_autoptr(GChecksum) digest = g_checksum_new(G_CHECKSUM_SHA256);
	struct loader loader = {
		.spec = spec,
		.arena = spec->arena,
		.scratch = scratch,
		.diags = attempt->reader.diags,
		.digest = digest,
		.nodes = { "node", "`topology.switches`, `hosts` or `routers`", .index = spec->topology.node_by_name },
		.groups = { "group", "`groups`", .index = arena_table_by_string(scratch) },
		.partitions = { "partition", "`partitions`", .index = arena_table_by_string(scratch) },
		.delegations = { "delegation", .index = arena_table_by_string(scratch) },
		.classes = { "class", "`qos.classes`", .index = arena_table_by_string(scratch) },
		.mgids = { "multicast group", .index = arena_table_by_string(scratch) },
		.patterns = arena_table_by_string(scratch),
		.excepted = arena_table_by_string(scratch),
	};

	read_sections(&loader, root);
	if (loader.errors > MAX_REPORTED_ERRORS)
		diags_error(loader.diags, ((struct position){ .file = root->at.file }),
			    "stopped after %s errors; correct these, and run again",
			    text_count(MAX_REPORTED_ERRORS).text);
	if (!has_failed(attempt))
		advise(&loader);
	g_strlcpy(spec->digest, g_checksum_get_string(digest), sizeof spec->digest);
	idmap_clear(&loader.cabled);
	idmap_clear(&loader.node_guids);
}

static struct spec *finish(struct attempt *attempt, const struct tree *root)
{
	if (root)
		interpret(attempt, root);
	arena_free(attempt->reader.arena);
	diags_sort(attempt->reader.diags);
	if (root && !has_failed(attempt))
		return attempt->spec;
	spec_unref(attempt->spec);
	return NULL;
}

struct spec *spec_load_file(const char *path, struct diags *diags)
{
	struct attempt attempt = begin(diags);

	return finish(&attempt, sources_from_file(attempt.spec, &attempt.reader, NULL, path));
}

struct spec *spec_load_within(const char *root, const char *path, struct diags *diags)
{
	struct attempt attempt = begin(diags);

	return finish(&attempt, sources_from_file(attempt.spec, &attempt.reader, root, path));
}

struct spec *spec_load_text(const char *name, const char *text, struct diags *diags)
{
	struct attempt attempt = begin(diags);

	return finish(&attempt, sources_from_text(attempt.spec, &attempt.reader, name, text));
}

struct spec *spec_load_bundle(const json_t *bundle, struct diags *diags)
{
	struct attempt attempt = begin(diags);

	return finish(&attempt, sources_from_bundle(attempt.spec, &attempt.reader, bundle));
}

struct spec *spec_default(void)
{
	g_auto(diags_t) diags = { 0 };

	return spec_load_text("defaults", "version: 1\n", &diags);
}
