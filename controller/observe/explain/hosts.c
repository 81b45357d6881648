#include "controller/observe/explain/hosts.h"

#include "policies/tenants.h"
#include "policies/traffic/rings.h"
#include "schema/base/bitset.h"
#include "schema/base/text.h"
#include "schema/spec/arguments.h"
#include "schema/state/port_names.h"

struct selection {
	struct arena *arena;
	const struct scope *scope;
	const struct jobs *jobs;
	const struct roster *roster;
	port_list ports; /* with repeats */
	GPtrArray *missing;
	int64_t started_ms;
};

enum membership port_membership(const struct port *port, uint16_t pkey)
{
	enum membership best = MEMBER_NONE;

	/* A port with no table at all is in the default partition by nature. */
	if (!port->pkeys)
		return pkey == PKEY_DEFAULT ? MEMBER_FULL : MEMBER_NONE;
	for (unsigned i = 0; i < port->pkey_count && best != MEMBER_FULL; i++)
		if ((port->pkeys[i] & PKEY_BASE) == pkey)
			best = port->pkeys[i] & PKEY_FULL ? MEMBER_FULL : MEMBER_LIMITED;
	return best;
}

static const struct spec_partition *find_partition(const struct spec *spec, const char *name)
{
	vec_each(partition, &spec->partitions)
		if (g_str_equal(partition->name, name))
			return partition;
	return NULL;
}

static bool take_partition(struct selection *s, const char *name, GError **error)
{
	const struct fabric *fabric = s->scope->fabric;
	const struct spec_partition *declared = find_partition(s->scope->spec, name);
	uint16_t pkey = declared ? declared->pkey : 0;
	size_t first = s->ports.count;

	if (!declared && !arguments_read_pkey(name, &pkey, NULL))
		return error_set(error, "no partition is called `%s`; give a name from the file, or a P_Key", name);
	for (uint32_t p = 0; p < fabric->ports.count; p++)
		if (port_is_host(fabric, p) && port_membership(fabric_port(fabric, p), pkey) != MEMBER_NONE)
			vec_push(&s->ports, p);
	if (s->ports.count == first)
		return error_set(error, "no host holds the P_Key of partition `%s`; see `fabctl plan`", name);
	ports_sort_by_name(s->scope, s->ports.items + first, s->ports.count - first);
	return true;
}

static char *former_name(struct arena *arena, const struct port_names *names, uint64_t port_guid)
{
	char *name = arena_strdup(arena, port_names_find(names, port_guid));

	if (name)
		text_make_inert(name);
	return name ? name : arena_printf(arena, "0x%016" G_GINT64_MODIFIER "x", port_guid);
}

static bool take_job(struct selection *s, const char *name, GError **error)
{
	const struct job *job = jobs_find(s->jobs, name);

	if (!job)
		return error_set(error, "no job is called `%s`; see `fabctl job list`, or name its hosts", name);
	const struct port_names *names = port_names_new(s->arena, s->roster);

	vec_each(guid, &job->port_guids) {
		uint32_t port = fabric_find_port(s->scope->fabric, *guid);

		if (port != NONE && port_is_host(s->scope->fabric, port))
			vec_push(&s->ports, port);
		else
			g_ptr_array_add(s->missing, former_name(s->arena, names, *guid));
	}
	s->started_ms = MAX(s->started_ms, job->since * 1000);
	return true;
}

/* Slurm joins lists by commas, as in "gpu[01-04,07],cpu1". Release with g_strfreev(). */
static char **split_host_list(const char *word)
{
	g_autoptr(GStrvBuilder) parts = g_strv_builder_new();
	const char *start = word;
	bool in_range = false;

	for (const char *at = word; *at && *word != '/'; at++) {
		if (*at == '\\' && at[1]) {
			at++;
		} else if (*at == '[' || *at == ']') {
			in_range = *at == '[';
		} else if (*at == ',' && !in_range) {
			g_autofree char *part = g_strndup(start, (size_t)(at - start));

			g_strv_builder_add(parts, part);
			start = at + 1;
		}
	}
	g_strv_builder_add(parts, start);
	return g_strv_builder_end(parts);
}

/* A server that is up may lack one of the adapters that the file gives it. */
static void note_lost_adapters(const struct selection *s, const struct selectors *selectors)
{
	const struct spec_topology *topology = &s->scope->spec->topology;
	g_autoptr(GHashTable) servers = g_hash_table_new(g_str_hash, g_str_equal);

	vec_each(selector, selectors)
		vec_each(name, &selector->names)
			if (selector->kind == SELECT_NAMES)
				g_hash_table_add(servers, (char *)*name);
	for (guint i = 0; i < s->missing->len; i++)
		g_hash_table_remove(servers, s->missing->pdata[i]);
	for (size_t i = 0; i < topology->nodes.count; i++) {
		const char *name = topology->nodes.items[i].name;

		if (s->scope->identity->found[i] != NONE || topology->nodes.items[i].type == NODE_SWITCH)
			continue;
		g_autofree char *server = g_strndup(name, server_name_length(name));

		if (g_hash_table_contains(servers, server))
			g_ptr_array_add(s->missing, (char *)name);
	}
}

static bool goes_by(const char *adapter, const char *name)
{
	return g_str_equal(adapter, name) ||
	       (strlen(name) == server_name_length(adapter) && g_str_has_prefix(adapter, name));
}

/* Whether the file or the roster has a host of that name, which is then down and not mistyped. */
static bool is_known(const struct selection *s, const char *name)
{
	vec_each(node, &s->scope->spec->topology.nodes)
		if (node->type != NODE_SWITCH && goes_by(node->name, name))
			return true;
	vec_each(entry, &s->roster->entries)
		if (entry->node_type != NODE_SWITCH && goes_by(entry->name, name))
			return true;
	return false;
}

static bool fail_unmatched(const struct scope *scope, const char *word, GError **error)
{
	uint32_t port = NONE;

	if (*word != '/' && !strchr(word, ':') && !identity_lookup(scope, word, &port, error))
		return false;
	return error_set(error, "`%s` selects no host; give hosts, partition:NAME or job:NAME", word);
}

static bool take_word(struct selection *s, const char *word, GError **error)
{
	size_t before = s->ports.count;
	guint missing = s->missing->len;
	struct selectors selectors;

	if (g_str_has_prefix(word, "partition:"))
		return take_partition(s, word + strlen("partition:"), error);
	if (g_str_has_prefix(word, JOB_PREFIX))
		return take_job(s, word + strlen(JOB_PREFIX), error);
	g_auto(GStrv) parts = split_host_list(word);

	if (!arguments_read_selectors(s->arena, s->scope->spec, (const char *const *)parts, &selectors, error) ||
	    !servers_select(s->scope, &selectors, &s->ports, s->missing, error))
		return false;
	if (s->ports.count == before && (jobs_find(s->jobs, word) || find_partition(s->scope->spec, word))) {
		g_ptr_array_set_size(s->missing, (gint)missing);
		return (jobs_find(s->jobs, word) ? take_job : take_partition)(s, word, error);
	}
	note_lost_adapters(s, &selectors);
	/* A name that is down means the same by itself as in a list. */
	return s->ports.count > before || selectors.items->kind == SELECT_NAMES ||
	       fail_unmatched(s->scope, word, error);
}

bool host_list_select(struct arena *arena, const struct scope *scope, const struct jobs *jobs,
		      const struct roster *roster, const char *const *words, struct host_list *hosts, GError **error)
{
	struct selection s = { arena, scope, jobs, roster, .missing = arena_pointers(arena) };
	uint64_t *taken = arena_array(arena, uint64_t, bitset_words(scope->fabric->ports.count));
	char *title = arena_adopt(arena, g_strjoinv(" ", (char **)words), g_free);
	bool fine = true;

	text_make_inert(title);
	for (; fine && *words; words++)
		fine = take_word(&s, *words, error);
	*hosts = (struct host_list){ title,
				     { arena_adopt(arena, s.ports.items, g_free), 0 },
				     { (const char **)s.missing->pdata, s.missing->len },
				     s.started_ms };
	vec_each(port, &s.ports) {
		if (!bitset_has(taken, *port))
			hosts->ports.items[hosts->ports.count++] = *port;
		bitset_add(taken, *port);
	}
	const char *first = s.missing->len ? s.missing->pdata[0] : title;

	return fine && (s.ports.count || s.started_ms || is_known(&s, first) || fail_unmatched(scope, first, error));
}
