#include "schema/state/jobs.h"

#include <inttypes.h>

#include "schema/base/idmap.h"
#include "schema/base/json.h"
#include "schema/base/text.h"

static void append_copy(struct jobs *jobs, const struct job *job)
{
	vec_push(&jobs->list, *job);
	vec_unshare(&vec_last(&jobs->list)->port_guids);
}

static json_t *job_to_json(const struct job *job)
{
	g_autoptr(GString) ports = g_string_new(NULL);

	vec_each(guid, &job->port_guids)
		g_string_append_printf(ports, "%s%" PRIx64, ports->len ? " " : "", *guid);
	return json_pack("{s:s, s:I, s:b, s:s}", "name", job->name, "since", (json_int_t)job->since, "moves_others",
			 job->moves_others, "ports", ports->str);
}

/* Takes over the value. */
static struct jobs *finish(struct jobs *jobs)
{
	if (!jobs->list.count) {
		jobs_unref(jobs);
		return NULL;
	}
	json_auto_t *records = json_array();
	GString *text = g_string_new(NULL);

	vec_each(job, &jobs->list)
		json_array_append_new(records, job_to_json(job));
	json_append_whole(text, records);
	jobs->text = g_string_free(text, FALSE);
	text_hash(jobs->text, jobs->hash);
	return jobs;
}

const struct job *jobs_find(const struct jobs *jobs, const char *name)
{
	jobs_each(job, jobs) if (g_str_equal(job->name, name)) return job;
	return NULL;
}

/* Returns whether any was free. */
static bool claim_ports(struct idmap *taken, const struct job *job)
{
	bool any = false;

	vec_each(guid, &job->port_guids) {
		any |= idmap_get(taken, *guid) == NONE;
		idmap_put(taken, *guid, 0);
	}
	return any;
}

struct jobs *jobs_with(const struct jobs *jobs, const struct job *job)
{
	struct jobs *next = g_atomic_rc_box_new0(struct jobs);
	size_t count = jobs ? jobs->list.count : 0;
	g_autofree bool *stays = g_new0(bool, count + 1);
	struct idmap taken = { 0 };

	claim_ports(&taken, job);
	for (size_t i = count; i--;)
		stays[i] =
			!g_str_equal(jobs->list.items[i].name, job->name) && claim_ports(&taken, &jobs->list.items[i]);
	idmap_clear(&taken);
	for (size_t i = 0; i < count; i++)
		if (stays[i])
			append_copy(next, &jobs->list.items[i]);
	append_copy(next, job);
	return finish(next);
}

struct jobs *jobs_without(const struct jobs *jobs, const char *name)
{
	struct jobs *next = g_atomic_rc_box_new0(struct jobs);

	jobs_each(job, jobs) if (!g_str_equal(job->name, name)) append_copy(next, job);
	return finish(next);
}

struct jobs *jobs_decode(const char *text)
{
	json_auto_t *records = text ? json_loads(text, 0, NULL) : NULL;
	struct jobs *jobs = g_atomic_rc_box_new0(struct jobs);

	for (size_t i = 0; i < json_array_size(records); i++) {
		const json_t *record = json_array_get(records, i);
		struct job job = { .since = (int64_t)json_count_of(record, "since"),
				   .moves_others = json_is_true(json_object_get(record, "moves_others")) };
		char *next = (char *)json_text_of(record, "ports");

		text_copy_inert(job.name, sizeof job.name, json_text_of(record, "name"));
		if (!*job.name)
			continue;
		for (uint64_t guid; (guid = g_ascii_strtoull(next, &next, 16));)
			vec_push(&job.port_guids, guid);
		vec_push(&jobs->list, job);
	}
	return finish(jobs);
}

struct jobs *jobs_ref(const struct jobs *jobs)
{
	return jobs ? g_atomic_rc_box_acquire((struct jobs *)jobs) : NULL;
}

static void jobs_clear(void *data)
{
	struct jobs *jobs = data;

	vec_each(job, &jobs->list)
		vec_free(&job->port_guids);
	vec_free(&jobs->list);
	g_free(jobs->text);
}

void jobs_unref(struct jobs *jobs)
{
	if (jobs)
		g_atomic_rc_box_release_full(jobs, jobs_clear);
}
