#include "controller/report/jobs.h"

#include <inttypes.h>

#include "policies/cabling/summary.h"
#include "policies/traffic/servers.h"
#include "schema/base/date.h"
#include "schema/base/json.h"
#include "schema/base/text.h"
#include "schema/state/port_names.h"

enum { SERVERS_WIDTH = 400 };

static json_t *job_to_json(struct arena *arena, const struct job *job, const struct port_names *names)
{
	g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
	g_autofree char *since = date_format_time(job->since * G_USEC_PER_SEC);
	json_t *servers = json_array(), *ports = json_array();

	vec_each(guid, &job->port_guids) {
		const char *adapter = port_names_find(names, *guid);
		char *server = adapter ? arena_printf(arena, "%.*s", (int)server_name_length(adapter), adapter)
				       : arena_printf(arena, "0x%016" PRIx64, *guid);

		text_make_inert(server);
		if (g_hash_table_add(seen, server))
			json_array_append_new(servers, json_string(server));
		json_array_append_new(ports, json_guid(*guid));
	}
	return json_pack("{s:s, s:s, s:o, s:o}", "name", job->name, "since", since, "servers", servers, "ports", ports);
}

json_t *jobs_to_json(const struct jobs *jobs, const struct roster *roster)
{
	g_autoptr(arena_t) arena = arena_new();
	const struct port_names *names = port_names_new(arena, roster);
	json_t *list = json_array();

	jobs_each(job, jobs) json_array_append_new(list, job_to_json(arena, job, names));
	return list;
}

const char *job_describe(struct arena *arena, const json_t *job)
{
	const json_t *servers = json_object_get(job, "servers");
	const char **names = arena_array(arena, const char *, json_array_size(servers));

	for (size_t i = 0; i < json_array_size(servers); i++)
		names[i] = json_string_value(json_array_get(servers, i));
	return arena_printf(arena, "%s, on %s", json_text_of(job, "name"),
			    names_summary_within(arena, names, json_array_size(servers), SERVERS_WIDTH));
}

void jobs_render(const json_t *jobs, GString *out)
{
	g_autoptr(arena_t) arena = arena_new();

	if (json_array_size(jobs))
		g_string_append_printf(out, "%-*s  Ports  Job\n", SECONDS_WIDTH + 1, "Since");
	else
		g_string_append(out, "No job is running.\n");
	for (size_t i = 0; i < json_array_size(jobs); i++) {
		const json_t *job = json_array_get(jobs, i);

		g_string_append_printf(out, "%.*sZ  %5zu  %s\n", SECONDS_WIDTH, json_text_of(job, "since"),
				       json_array_size(json_object_get(job, "ports")), job_describe(arena, job));
	}
}
