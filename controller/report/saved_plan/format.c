/* A saved plan as a file. docs/development/formats.md describes it. */
/*
 * A plan file is gzip of: a line of JSON with the version, the spec and the report; a line of JSON for each change;
 * then the writes and the hosts, as big-endian records of fixed size.
 */
#include "controller/report/json.h"
#include "controller/report/saved_plan/saved_plan.h"
#include "schema/base/blob.h"
#include "schema/base/file.h"
#include "schema/base/gzip.h"
#include "schema/base/json.h"
#include "schema/spec/load.h"

#define PLAN_MAGIC "{\"fabctl_plan\":"
#define PLAN_LIMIT ((size_t)2 << 30)

enum { PLAN_VERSION = 1 };

enum record_layout {
	WRITE_NODE = FIELD(0, 64),
	WRITE_MODIFIER = FIELD(64, 32),
	WRITE_FIELDS = FIELD(96, 32),
	WRITE_ATTRIBUTE = FIELD(128, 16),
	WRITE_PORT = FIELD(144, 8),
	WRITE_BEFORE_OFFSET = 20,
	WRITE_AFTER_OFFSET = WRITE_BEFORE_OFFSET + SMP_DATA_SIZE,
	WRITE_SIZE = WRITE_AFTER_OFFSET + SMP_DATA_SIZE,

	HOST_GUID = FIELD(0, 64),
	HOST_STANDING = FIELD(64, 64),
	HOST_SIZE = 16,
};

static void append_line(GString *out, json_t *value)
{
	json_append_to(out, value, JSON_COMPACT);
	g_string_append_c(out, '\n');
}

static void append_records(GString *out, const struct saved_plan *saved)
{
	vec_each(write, &saved->writes) {
		uint8_t record[WRITE_SIZE] = { 0 };

		field_set(record, WRITE_NODE, write->node_guid);
		field_set(record, WRITE_MODIFIER, write->modifier);
		field_set(record, WRITE_FIELDS, write->fields);
		field_set(record, WRITE_ATTRIBUTE, write->attribute);
		field_set(record, WRITE_PORT, write->port_number);
		memcpy(record + WRITE_BEFORE_OFFSET, write->before, SMP_DATA_SIZE);
		memcpy(record + WRITE_AFTER_OFFSET, write->after, SMP_DATA_SIZE);
		g_string_append_len(out, (const char *)record, sizeof record);
	}
	vec_each(host, &saved->hosts) {
		uint8_t record[HOST_SIZE] = { 0 };

		field_set(record, HOST_GUID, host->port_guid);
		field_set(record, HOST_STANDING, host->standing);
		g_string_append_len(out, (const char *)record, sizeof record);
	}
}

GBytes *saved_plan_encode(const struct saved_plan *saved, const struct report *report)
{
	g_autoptr(GString) out = g_string_new(NULL);

	append_line(out,
		    json_pack("{s:i, s:I, s:b, s:b, s:I, s:s, s:I, s:I, s:I, s:I, s:o, s:o, s:o}", "fabctl_plan",
			      PLAN_VERSION, "made", (json_int_t)report->made, "rebalance", saved->choices.rebalance,
			      "allow_disruption", saved->choices.allow_disruption, "revision",
			      (json_int_t)saved->revision, "in_force", saved->in_force_digest, "key_changes",
			      (json_int_t)saved->key_changes, "changes", (json_int_t)report->changes.count, "writes",
			      (json_int_t)saved->writes.count, "hosts", (json_int_t)saved->hosts.count, "spec",
			      spec_to_bundle(saved->spec), "report", report_head_to_json(report), "names",
			      accepted_names_to_json(&saved->names)));
	vec_each(item, &report->changes)
		append_line(out, reported_change_to_json(item));
	append_records(out, saved);
	return gzip_compress(out->str, out->len);
}

static json_t *take_line(struct blob_reader *reader)
{
	const uint8_t *end = memchr(reader->next, '\n', reader->left);
	size_t size = end ? (size_t)(end - reader->next) : 0;

	return end ? json_loadb((const char *)blob_bytes(reader, size + 1), size, 0, NULL) : NULL;
}

static bool take_changes(struct blob_reader *reader, struct report *report, json_int_t count)
{
	for (json_int_t i = 0; i < count; i++) {
		json_auto_t *line = take_line(reader);

		if (!report_add_change_from_json(report, line))
			return false;
	}
	return true;
}

static bool take_writes(struct blob_reader *reader, struct saved_plan *saved, json_int_t count)
{
	for (json_int_t i = 0; i < count; i++) {
		const uint8_t *record = blob_bytes(reader, WRITE_SIZE);

		if (!record)
			return false;
		struct block_write write = { .node_guid = field_get64(record, WRITE_NODE),
					     .modifier = field_get(record, WRITE_MODIFIER),
					     .fields = field_get(record, WRITE_FIELDS),
					     .attribute = (uint16_t)field_get(record, WRITE_ATTRIBUTE),
					     .port_number = (uint8_t)field_get(record, WRITE_PORT) };

		memcpy(write.before, record + WRITE_BEFORE_OFFSET, SMP_DATA_SIZE);
		memcpy(write.after, record + WRITE_AFTER_OFFSET, SMP_DATA_SIZE);
		if (i && block_write_compare(vec_last(&saved->writes), &write) >= 0)
			return false;
		vec_push(&saved->writes, write);
	}
	return true;
}

static bool take_hosts(struct blob_reader *reader, struct saved_plan *saved, json_int_t count)
{
	for (json_int_t i = 0; i < count; i++) {
		const uint8_t *record = blob_bytes(reader, HOST_SIZE);

		if (!record)
			return false;
		vec_push(&saved->hosts,
			 (struct saved_host){ field_get64(record, HOST_GUID), field_get64(record, HOST_STANDING) });
	}
	return true;
}

static struct saved_plan *read_plan(struct blob_reader *reader)
{
	json_auto_t *head = take_line(reader);
	g_autoptr(saved_plan_t) saved = g_new0(struct saved_plan, 1);
	g_auto(diags_t) diags = { 0 };
	json_int_t made, revision, key_changes, changes, writes, hosts;
	int rebalance, allow_disruption;
	const char *in_force;
	json_t *bundle, *report;

	if (!head || json_unpack(head, "{s:I, s:b, s:b, s:I, s:s, s:I, s:I, s:I, s:I, s:o, s:o}", "made", &made,
				 "rebalance", &rebalance, "allow_disruption", &allow_disruption, "revision", &revision,
				 "in_force", &in_force, "key_changes", &key_changes, "changes", &changes, "writes",
				 &writes, "hosts", &hosts, "spec", &bundle, "report", &report))
		return NULL;
	saved->choices = (struct plan_choices){ rebalance, allow_disruption };
	saved->names = accepted_names_from_json(json_object_get(head, "names"));
	saved->revision = (uint64_t)revision;
	saved->key_changes = (size_t)key_changes;
	g_strlcpy(saved->in_force_digest, in_force, sizeof saved->in_force_digest);
	saved->spec = spec_load_bundle(bundle, &diags);
	saved->report = report_head_from_json(report);
	if (!saved->spec || !saved->report || !g_str_equal(saved->spec->digest, saved->report->digest))
		return NULL;
	saved->report->made = made;
	bool whole = take_changes(reader, saved->report, changes) && take_writes(reader, saved, writes) &&
		     take_hosts(reader, saved, hosts) && !reader->left;

	return whole ? g_steal_pointer(&saved) : NULL;
}

struct saved_plan *saved_plan_decode(const char *name, GBytes *bytes, GError **error)
{
	bool compressed = gzip_detect(bytes);
	g_autoptr(GBytes) plain = compressed ? gzip_expand(bytes, PLAN_LIMIT, NULL) : g_bytes_ref(bytes);
	struct blob_reader reader = { 0 };
	struct saved_plan *saved = NULL;
	char start[sizeof PLAN_MAGIC + 10] = "";

	if (plain)
		reader.next = g_bytes_get_data(plain, &reader.left);
	if (reader.left)
		memcpy(start, reader.next, MIN(reader.left, sizeof start - 1));
	if (plain && !g_str_has_prefix(start, PLAN_MAGIC))
		error_set(error,
			  "%s: not a saved plan; `fabctl plan --out` writes one, and a fabric.yaml is named with -f",
			  name);
	else if (plain && g_ascii_strtoull(start + strlen(PLAN_MAGIC), NULL, 10) > PLAN_VERSION)
		error_set(error, "%s: a later release of fabctl wrote it; use that release, or plan again", name);
	else if (!plain || !(saved = read_plan(&reader)))
		error_set(error, "%s: the plan is damaged or cut short; copy it again as a binary file, or plan again",
			  name);
	return saved;
}

struct saved_plan *saved_plan_load(const char *path, GError **error)
{
	g_autoptr(GBytes) bytes = file_read(path, PLAN_LIMIT, error);

	return bytes ? saved_plan_decode(path, bytes, error) : NULL;
}
