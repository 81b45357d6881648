#include "schema/state/revision_parts.h"

#include <inttypes.h>

#include "schema/base/json.h"
#include "schema/base/text.h"

/* Takes over the records. */
static char *write_part(json_t *records)
{
	json_auto_t *owned = records;
	GString *text = g_string_new(NULL);

	json_append_whole(text, owned);
	return g_string_free(text, !json_array_size(owned));
}

static json_t *read_part(const char *text)
{
	return text ? json_loads(text, 0, NULL) : NULL;
}

/* "0x0002c90300a1b2c3:41". */
static json_t *place_to_json(struct port_place place)
{
	return json_sprintf("0x%016" PRIx64 ":%u", place.node_guid, place.port_number);
}

static struct port_place place_of(const json_t *record, const char *key)
{
	char *end = NULL;
	struct port_place place = { .node_guid = g_ascii_strtoull(json_text_of(record, key), &end, 16) };

	place.port_number = *end == ':' ? (uint8_t)g_ascii_strtoull(end + 1, NULL, 10) : 0;
	return place;
}

/* A name that was cut to fit may end inside a character. */
static json_t *text_to_json(const char *text)
{
	g_autofree char *inert = g_strdup(text);

	text_make_inert(inert);
	return json_string(inert);
}

#define READ_TEXT(to, record, key) text_copy_inert(to, sizeof(to), json_text_of(record, key))

char *part_write_drains(const struct memory *memory)
{
	json_t *records = json_array();

	vec_each(hold, &memory->holds)
		if (hold_is_drain(hold))
			json_array_append_new(
				records,
				json_pack("{s:o, s:b, s:b, s:I, s:o, s:o*}", "port",
					  place_to_json((struct port_place){ hold->node_guid, hold->port_number }),
					  "disabled", hold->disabled, "health", hold->cause == HOLD_HEALTH, "since",
					  (json_int_t)hold->since, "reason", text_to_json(hold->reason), "switch",
					  *hold->switch_name ? text_to_json(hold->switch_name) : NULL));
	return write_part(records);
}

hold_list part_read_drains(const char *text)
{
	json_auto_t *records = read_part(text);
	hold_list holds = { 0 };

	for (size_t i = 0; i < json_array_size(records); i++) {
		const json_t *record = json_array_get(records, i);
		struct port_place place = place_of(record, "port");
		struct hold hold = { place.node_guid, place.port_number,
				     json_is_true(json_object_get(record, "disabled")),
				     json_is_true(json_object_get(record, "health")) ? HOLD_HEALTH : HOLD_OPERATOR,
				     .since = json_integer_value(json_object_get(record, "since")) };

		READ_TEXT(hold.reason, record, "reason");
		READ_TEXT(hold.switch_name, record, "switch");
		if (place.node_guid)
			vec_push(&holds, hold);
	}
	return holds;
}

char *part_write_quarantine(const struct memory *memory)
{
	json_t *records = json_array();

	vec_each(port, &memory->quarantine)
		json_array_append_new(
			records, json_pack("{s:o, s:o, s:o, s:I, s:o}", "port", place_to_json(port->place), "cable",
					   place_to_json(port->cable), "name", text_to_json(port->name), "since",
					   (json_int_t)port->since, "reason", text_to_json(port->reason)));
	return write_part(records);
}

quarantine_list part_read_quarantine(const char *text)
{
	json_auto_t *records = read_part(text);
	quarantine_list ports = { 0 };

	for (size_t i = 0; i < json_array_size(records); i++) {
		const json_t *record = json_array_get(records, i);
		struct quarantined_port port = { place_of(record, "port"), place_of(record, "cable"),
						 .since = json_integer_value(json_object_get(record, "since")) };

		READ_TEXT(port.name, record, "name");
		READ_TEXT(port.reason, record, "reason");
		if (port.place.node_guid)
			vec_push(&ports, port);
	}
	return ports;
}

static bool has_accepted_name(const struct roster_entry *entry)
{
	return entry->node_type != NODE_SWITCH && entry->name_status == NAME_ACCEPTED;
}

char *part_write_names(const struct roster *roster)
{
	GString *text = g_string_new(NULL);

	/* One record at a time, since all of them as JSON values would take 1 kB for each host. */
	vec_each(entry, &roster->entries) {
		if (!has_accepted_name(entry))
			continue;
		json_auto_t *record =
			json_pack("{s:o, s:o, s:o, s:b, s:o}", "port", place_to_json(entry->place), "port_guid",
				  json_guid(entry->port_guid), "cable", place_to_json(entry->cable), "router",
				  entry->node_type == NODE_ROUTER, "name", text_to_json(entry->name));

		json_append_whole(g_string_append_c(text, text->len ? ',' : '['), record);
	}
	bool is_empty = !text->len;

	return g_string_free(g_string_append_c(text, ']'), is_empty);
}

static bool has_names_of(const struct roster *roster, const struct roster *other)
{
	vec_each(named, &other->entries) {
		const struct roster_entry *entry = has_accepted_name(named) ? roster_find(roster, named->place) : named;

		if (entry != named && (!entry || !has_accepted_name(entry) || entry->port_guid != named->port_guid ||
				       !port_place_equal(entry->cable, named->cable) ||
				       entry->node_type != named->node_type || !g_str_equal(entry->name, named->name)))
			return false;
	}
	return true;
}

bool part_names_equal(const struct roster *a, const struct roster *b)
{
	return roster_same_names(a, b) || (has_names_of(a, b) && has_names_of(b, a));
}

struct roster *part_read_names(const char *text)
{
	json_auto_t *records = read_part(text);
	struct roster *roster = roster_new(NULL);

	for (size_t i = 0; i < json_array_size(records); i++) {
		const json_t *record = json_array_get(records, i);
		char name[SMP_DATA_SIZE + 1];
		const struct roster_entry entry = {
			.place = place_of(record, "port"),
			.port_guid = place_of(record, "port_guid").node_guid,
			.cable = place_of(record, "cable"),
			.name = name,
			.node_type = json_is_true(json_object_get(record, "router")) ? NODE_ROUTER : NODE_ADAPTER,
			.name_status = NAME_ACCEPTED,
		};

		READ_TEXT(name, record, "name");
		if (entry.place.node_guid)
			roster_add(roster, entry);
	}
	return roster;
}

char *part_write_disabled(const disabled_list *ports)
{
	json_t *records = json_array();

	vec_each(port, ports)
		json_array_append_new(records,
				      json_pack("{s:o, s:o, s:o, s:o}", "port", place_to_json(port->place), "peer",
						place_to_json(port->peer), "peer_name", text_to_json(port->peer_name),
						"peer_description", text_to_json(port->peer_description)));
	return write_part(records);
}

disabled_list part_read_disabled(const char *text)
{
	json_auto_t *records = read_part(text);
	disabled_list ports = { 0 };

	for (size_t i = 0; i < json_array_size(records); i++) {
		const json_t *record = json_array_get(records, i);
		struct disabled_port port = { .place = place_of(record, "port"), .peer = place_of(record, "peer") };

		READ_TEXT(port.peer_name, record, "peer_name");
		READ_TEXT(port.peer_description, record, "peer_description");
		if (port.place.node_guid)
			vec_push(&ports, port);
	}
	return ports;
}
