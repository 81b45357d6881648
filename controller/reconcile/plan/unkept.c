#include "controller/reconcile/plan/unkept.h"

#include <zlib.h>

#include "schema/base/text.h"

enum { KIND_SL2VL = MANAGED_FIELD_COUNT, KIND_VLARB };

static bool is_table(unsigned attribute)
{
	return attribute != UMAD_SM_ATTR_PORT_INFO && attribute != UMAD_SM_ATTR_SWITCH_INFO;
}

static struct unkept_fields place_of(const struct fabric *fabric, uint32_t port, unsigned attribute)
{
	uint32_t peer = fabric_port(fabric, port)->peer;

	return (struct unkept_fields){ .node_guid = port_node(fabric, port)->guid,
				       .peer_guid = peer == NONE ? 0 : port_node(fabric, peer)->guid,
				       .attribute = (uint16_t)attribute,
				       .port_number = fabric_port(fabric, port)->number };
}

struct unkept_fields unkept_record(const struct fabric *fabric, const struct set *set, uint32_t fields)
{
	struct unkept_fields record = place_of(fabric, set->port, set->attribute);

	record.fields = is_table(set->attribute) ? set->modifier : fields;
	record.wanted = is_table(set->attribute) ? (uint32_t)crc32(0, set->data, SMP_DATA_SIZE)
						 : fields_checksum(fields, set->data);
	return record;
}

/* The records of one port are adjacent. Start with a NULL `record`. */
static struct unkept_fields *next_record(struct unkept_reader *reader, const struct unkept_fields *place,
					 struct unkept_fields *record)
{
	const struct memory *memory = reader->memory;

	if (!record)
		reader->latest = memory_find_unkept(memory, place->node_guid, place->port_number, reader->latest);
	for (size_t at = record ? (size_t)(record - memory->unkept.items) + 1 : reader->latest;
	     at < memory->unkept.count; at++) {
		record = &memory->unkept.items[at];
		if (record->node_guid != place->node_guid || record->port_number != place->port_number)
			break;
		if (record->attribute == place->attribute)
			return record;
	}
	return NULL;
}

uint32_t unkept_mask(struct unkept_reader *reader, const struct fabric *fabric, uint32_t port, unsigned attribute,
		     const uint8_t *wanted)
{
	const struct unkept_fields place = place_of(fabric, port, attribute);
	uint32_t mask = 0;

	for (struct unkept_fields *record = NULL; (record = next_record(reader, &place, record));)
		if (record->peer_guid == place.peer_guid && record->wanted == fields_checksum(record->fields, wanted))
			mask |= record->fields;
	return mask & ~(uint32_t)FIELDS_ESSENTIAL;
}

bool unkept_block(struct unkept_reader *reader, const struct fabric *fabric, const struct set *set)
{
	const struct unkept_fields same = unkept_record(fabric, set, 0);

	for (struct unkept_fields *record = NULL; (record = next_record(reader, &same, record));)
		if (record->peer_guid == same.peer_guid && record->fields == same.fields &&
		    record->wanted == same.wanted)
			return true;
	return false;
}

void unkept_remember(struct memory *memory, const struct unkept_fields *records, size_t count)
{
	struct unkept_reader reader = { .memory = memory };
	size_t kept = 0;

	if (!count)
		return;
	for (const struct unkept_fields *fresh = records; fresh < records + count; fresh++)
		for (struct unkept_fields *old = NULL; (old = next_record(&reader, fresh, old));)
			if (is_table(old->attribute) ? old->fields == fresh->fields
						     : (old->fields & fresh->fields) != 0)
				old->attribute = 0;
	vec_each(record, &memory->unkept)
		if (record->attribute)
			memory->unkept.items[kept++] = *record;
	memory->unkept.count = kept;
	memory_add_unkept(memory, records, count);
}

void unkept_count(struct unkept_tally *tally, uint32_t port, unsigned attribute, uint32_t fields)
{
	if (is_table(attribute))
		fields = 1U << (attribute == UMAD_SM_ATTR_SLVL_TABLE ? KIND_SL2VL : KIND_VLARB);
	for (; fields; fields &= fields - 1) {
		__auto_type kind = &tally->kinds[__builtin_ctz(fields)];

		if (!kind->ports)
			kind->example = port;
		kind->ports += !kind->ports || kind->latest != port;
		kind->latest = port;
	}
}

void unkept_report(const struct unkept_tally *tally, const struct scope *scope, struct findings *findings)
{
	g_autoptr(arena_t) arena = arena_new();
	g_autoptr(GString) list = g_string_new(NULL);
	uint32_t first = NONE;

	for (unsigned kind = 0; kind < G_N_ELEMENTS(tally->kinds); kind++) {
		size_t ports = tally->kinds[kind].ports;

		if (!ports)
			continue;
		g_autofree char *name =
			kind < MANAGED_FIELD_COUNT
				? fields_names(1U << kind)
				: g_strdup(kind == KIND_SL2VL ? "SL-to-VL map" : "VL arbitration table");

		g_string_append_printf(list, "%s%s (%s", list->len ? ", " : "", name,
				       port_name(arena, scope, tally->kinds[kind].example));
		if (ports > 1)
			g_string_append_printf(list, " and %s more", text_count(ports - 1).text);
		g_string_append_c(list, ')');
		if (first == NONE)
			first = tally->kinds[kind].example;
	}
	if (first != NONE)
		findings_add(findings, port_finding(arena, scope, first, FINDING_NOT_HONOURED, SEVERITY_WARNING),
			     "a device is sent a setting but does not keep it: %s", list->str);
}
