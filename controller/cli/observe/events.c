/* `fabctl events`. */
#include <inttypes.h>

#include "controller/cli/observe/commands.h"
#include "controller/cli/output.h"
#include "controller/manager/daemon/journal.h"
#include "controller/observe/archive/archive.h"
#include "controller/reconcile/state/state.h"
#include "controller/report/events.h"
#include "controller/report/json.h"
#include "schema/base/json.h"
#include "schema/base/since.h"
#include "schema/base/text.h"
#include "schema/spec/ranges.h"

enum { EVENTS_SHOWN = 50, MOST_NAMES = 100000 };

static char *since_text, **node_texts, **kind_texts;

typedef VEC(struct port_place) place_list;

/* A node's name; the name of its server, which is the first word of that; or its GUID. */
static bool node_goes_by(const json_t *node, GHashTable *names)
{
	g_autofree char *name = g_strdup(json_text_of(node, "node"));

	return g_hash_table_contains(names, name) || g_hash_table_contains(names, g_strdelimit(name, " ", '\0')) ||
	       g_hash_table_contains(names, json_text_of(node, "node_guid"));
}

/* `known` are the nodes that events name. */
static bool add_places(const char *text, const json_t *known, place_list *places, GError **error)
{
	const char *colon = strrchr(text, ':');
	guint64 port = 0, guid = 0;
	bool has_port = colon && g_ascii_string_to_unsigned(colon + 1, 10, 0, UINT8_MAX, &port, NULL);
	g_autofree char *node = has_port ? g_strndup(text, (size_t)(colon - text)) : g_strdup(text);
	g_autoptr(GPtrArray) expanded = ranges_expand(node, MOST_NAMES, error);
	g_autoptr(GHashTable) names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	size_t before = places->count;

	if (!expanded) {
		g_prefix_error(error, "--node: ");
		return false;
	}
	for (unsigned i = 0; i < expanded->len; i++)
		g_hash_table_add(names, g_strdup(expanded->pdata[i]));
	if (g_str_has_prefix(node, "0x") && g_ascii_string_to_unsigned(node + 2, 16, 1, UINT64_MAX, &guid, NULL))
		g_hash_table_add(names, g_strdup_printf("0x%016" PRIx64, guid));
	for (size_t i = 0; i < json_array_size(known); i++)
		if (node_goes_by(json_array_get(known, i), names))
			vec_push(places, (struct port_place){ event_port_place(json_array_get(known, i)).node_guid,
							      (uint8_t)port });
	if (places->count == before)
		log_info("no stored event names a node `%s`", node);
	return true;
}

static json_t *find_events(struct archive *archive, struct event_filter filter, GError **error)
{
	json_auto_t *known = node_texts ? archive_nodes(archive, error) : NULL;
	place_list places = { 0 };
	bool is_valid = known || !node_texts;

	for (char **text = node_texts; is_valid && text && *text; text++)
		is_valid = add_places(*text, known, &places, error);
	filter.places = places.items;
	filter.place_count = places.count;
	json_t *events = !is_valid                     ? NULL
			 : node_texts && !places.count ? json_array()
						       : archive_events(archive, &filter, error);

	vec_free(&places);
	return events;
}

static enum exit_status run(const struct options *options, GError **error)
{
	g_autofree char *directory = state_directory(options->state_dir);
	g_autofree char *kind_list = kind_texts ? g_strjoinv(",", kind_texts) : NULL;
	g_auto(GStrv) kinds = kind_list ? journal_parse_kinds("--kind", kind_list, error) : NULL;
	bool is_json = options->style.format == FORMAT_JSON;
	bool is_whole = is_json || since_text || options->style.verbose;
	struct event_filter filter = { .kinds = (const char *const *)kinds, .limit = is_whole ? 0 : EVENTS_SHOWN + 1 };
	g_autoptr(GString) out = g_string_new(NULL);

	if (kind_list && !kinds)
		return EXIT_ERROR;
	if (since_text && !since_parse(since_text, g_get_real_time(), &filter.since, error)) {
		g_prefix_error(error, "--since: ");
		return EXIT_ERROR;
	}
	g_autoptr(archive_t) archive = state_may_read(directory, error) ? archive_open(directory, error) : NULL;
	json_auto_t *events = archive ? find_events(archive, filter, error) : NULL;

	if (!events)
		return EXIT_ERROR;
	if (!archive_exists(archive))
		log_info("%s has no history, which only `fabctl run` keeps; --state-dir names another", directory);
	if (is_json)
		return cli_print_json(
			       json_pack("{s:i, s:O}", "format_version", REPORT_FORMAT_VERSION, "events", events),
			       error)
			       ? EXIT_FINE
			       : EXIT_ERROR;
	if (!json_array_size(events))
		g_string_append(out, "No events.\n");
	if (!is_whole && json_array_size(events) > EVENTS_SHOWN)
		g_string_append_printf(out, "The last %d events; --since or -v shows more.\n", EVENTS_SHOWN);
	events_render(events, is_whole ? SIZE_MAX : EVENTS_SHOWN, "", out);
	return cli_print(out, error) ? EXIT_FINE : EXIT_ERROR;
}

static const GOptionEntry entries[] = {
	{ "since", 0, 0, G_OPTION_ARG_FILENAME, (void *)&since_text,
	  "Only from this time on, such as 2h, 3d, tuesday or \"2027-01-15 08:30\"", "TIME" },
	{ "node", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, (void *)&node_texts,
	  "Only about this node, server or port; may be repeated", "NODE[:PORT]" },
	{ "kind", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, (void *)&kind_texts, "Only of these kinds, such as link-down",
	  "KIND,..." },
	G_OPTION_ENTRY_NULL,
};

const struct command events_command = { .name = "events",
					.summary = "List what the daemon has seen and done, whether or not it runs now",
					.option_sets = OPTIONS_STATE,
					.formats = FORMATS_TEXT_OR_JSON,
					.entries = entries,
					.run = run };
