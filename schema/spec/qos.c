/* The `qos` section. */
#include "schema/spec/keywords.h"
#include "schema/spec/loader.h"

enum { DEFAULT_WEIGHT = 64, MAX_VLARB_ENTRIES = 64, MAX_QOS_CLASS = 0xfff };

const char *const priority_keywords[] = { "low", "high", NULL };

static const struct field class_fields[] = {
	{ "name", INTO(struct spec_class, name), .read = read_name, .required = true },
	{ "sl", INTO(struct spec_class, sl), INTEGER(0, SL_COUNT - 1), .required = true },
	{ "vl", INTO(struct spec_class, vl), INTEGER(0, VL_DROP - 1), .required = true },
	{ "weight", INTO(struct spec_class, weight), INTEGER(0, UINT8_MAX) },
	{ "priority", INTO(struct spec_class, high_priority), KEYWORD(priority_keywords) },
	{ 0 },
};

static bool read_class(struct loader *loader, const struct field *field, const struct tree *value, void *target)
{
	struct spec_qos *qos = target;
	struct spec_class class = { .sl = SL_COUNT, .weight = DEFAULT_WEIGHT, .at = value->at };
	bool sound = read_mapping(loader, field->key, class_fields, value, &class);

	if (!class.name || !declare(loader, &loader->classes, class.name, value))
		return false;
	vec_each(other, &qos->classes)
		if (sound && other->sl == class.sl)
			sound = reject(loader, tree_get(value, "sl")->at,
				       "SL %u is already that of the class `%s` at %s; give each class its own",
				       class.sl, other->name, place(loader, other->at));
	if (qos->vls && class.vl >= qos->vls)
		sound = reject(loader, tree_get(value, "vl")->at,
			       "VL %u does not exist, since `vls` is %u; use a VL from 0 to %u, or raise `vls`",
			       class.vl, qos->vls, qos->vls - 1);
	list_add(loader->arena, &qos->classes, class);
	return sound;
}

static bool read_sl2vl(struct loader *loader, const struct field *field, const struct tree *value, void *target)
{
	uint8_t *map = target;
	bool sound = true;

	if (value->kind != TREE_LIST || value->count != SL_COUNT)
		return reject(loader, value->at, "`sl2vl` cannot be %s%s; write a list of 16 VLs, one for each SL",
			      tree_describe(value).text,
			      value->kind == TREE_LIST ? arena_printf(loader->scratch, " of %u", value->count) : "");
	for (size_t sl = 0; sl < SL_COUNT; sl++) {
		uint64_t vl = 0;

		sound &= read_number(loader, &(struct field){ field->key, INTEGER(0, VL_DROP) }, value->items[sl], &vl);
		map[sl] = (uint8_t)vl;
	}
	return sound;
}

static const struct field vlarb_fields[] = {
	{ "vl", INTO(struct vlarb_entry, vl), INTEGER(0, VL_DROP - 1), .required = true },
	{ "weight", INTO(struct vlarb_entry, weight), INTEGER(0, UINT8_MAX), .required = true },
	{ 0 },
};

static bool read_vlarb(struct loader *loader, const struct field *field, const struct tree *value, void *target)
{
	struct spec_qos_tables *tables = target;
	struct vlarb_entry entry = { 0 };
	bool high = g_str_equal(field->key, "vlarb_high");

	if (!read_mapping(loader, field->key, vlarb_fields, value, &entry))
		return false;
	if (high)
		list_add(loader->arena, &tables->vlarb_high, entry);
	else
		list_add(loader->arena, &tables->vlarb_low, entry);
	return (high ? tables->vlarb_high.count : tables->vlarb_low.count) != MAX_VLARB_ENTRIES + 1 ||
	       reject(loader, value->at, "`%s` holds at most %d entries; remove the rest", field->key,
		      MAX_VLARB_ENTRIES);
}

static const struct field table_fields[] = {
	{ "sl2vl", INTO(struct spec_qos_tables, sl2vl), .read = read_sl2vl },
	{ "vlarb_high", .read = read_vlarb, .list = true },
	{ "vlarb_low", .read = read_vlarb, .list = true },
	{ "high_limit", INTO(struct spec_qos_tables, high_limit), INTEGER(0, UINT8_MAX) },
	{ 0 },
};

/* Over what the target holds already. */
static bool read_tables(struct loader *loader, const struct field *field, const struct tree *value, void *target)
{
	struct spec_qos_tables *tables = target;

	tables->at = value->at;
	tables->has_sl2vl |= tree_get(value, "sl2vl") != NULL;
	tables->has_high_limit |= tree_get(value, "high_limit") != NULL;
	if (tree_get(value, "vlarb_high")) {
		tables->has_vlarb_high = true;
		tables->vlarb_high.count = 0;
	}
	if (tree_get(value, "vlarb_low")) {
		tables->has_vlarb_low = true;
		tables->vlarb_low.count = 0;
	}
	return read_mapping(loader, field->key, table_fields, value, tables);
}

static bool read_default_tables(struct loader *loader, const struct field *field, const struct tree *value,
				void *target)
{
	struct spec_qos_tables *tables = target;
	bool sound = read_tables(loader, field, value, tables);

	for (size_t type = 1; type < PORT_TYPE_COUNT; type++)
		tables[type] = tables[0];
	return sound;
}

#define TABLES_OF(type) .offset = (type) * sizeof(struct spec_qos_tables), .read = read_tables

static const struct field port_type_fields[] = {
	{ "default", .read = read_default_tables }, { "host", TABLES_OF(PORT_TYPE_HOST) },
	{ "switch", TABLES_OF(PORT_TYPE_SWITCH) },  { "switch_port0", TABLES_OF(PORT_TYPE_SWITCH_PORT0) },
	{ "router", TABLES_OF(PORT_TYPE_ROUTER) },  { 0 },
};

static const struct field qos_fields[] = {
	{ "vls", INTO(struct spec_qos, vls), .parse = parse_vls, .hint = "a number of lanes: 1, 2, 4, 8 or 15" },
	{ "high_limit", INTO(struct spec_qos, high_limit), INTEGER(0, UINT8_MAX) },
	{ "classes", .read = read_class, .list = true },
	{ "tables", INTO(struct spec_qos, tables), .fields = port_type_fields },
	{ .key = "rules" },
	{ 0 },
};

bool read_qos(struct loader *loader, const struct field *field, const struct tree *value, void *target)
{
	struct spec_qos *qos = target;
	bool sound = read_mapping(loader, field->key, qos_fields, value, qos);

	qos->at = value->at;
	qos->managed = qos->classes.count;
	for (const struct spec_qos_tables *tables = qos->tables; tables < qos->tables + PORT_TYPE_COUNT; tables++)
		qos->managed |=
			tables->has_sl2vl || tables->has_vlarb_high || tables->has_vlarb_low || tables->has_high_limit;
	if (!qos->vls)
		vec_each(class, &qos->classes)
			while (qos->vls <= class->vl || !vl_code(qos->vls))
				qos->vls++;
	return sound;
}

static bool read_rule_partition(struct loader *loader, const struct field *field, const struct tree *value,
				void *target)
{
	struct spec_qos_rule *rule = target;
	uint64_t pkey = 0;
	uint32_t index = NONE;

	if (g_ascii_isdigit(*value->text) && declared_index(&loader->partitions, value->text) == NONE) {
		if (!read_number(loader, &(struct field){ field->key, PKEY }, value, &pkey))
			return false;
	} else if (read_reference(loader, field, &loader->partitions, value, &index)) {
		pkey = loader->spec->partitions.items[index].pkey;
	}
	list_add(loader->arena, &rule->pkeys, (uint16_t)pkey);
	return pkey;
}

/* "N" or "N-M", up to the field's `max`. */
bool read_id_range(struct loader *loader, const struct field *field, const struct tree *value, struct id_range *range)
{
	g_auto(GStrv) ends = g_strsplit(value->text, "-", 2);

	if (!ends[0] || !parse_integer(field, g_strstrip(ends[0]), &range->first) ||
	    !parse_integer(field, g_strstrip(ends[ends[1] ? 1 : 0]), &range->last) || range->first > range->last)
		return reject(loader, value->at,
			      "`%s` cannot hold %s; write a number up to 0x%" G_GINT64_MODIFIER
			      "x, or a range such as 0x10-0x1f",
			      field->key, tree_describe(value).text, field->max);
	digest_number(loader, range->first);
	digest_number(loader, range->last);
	return true;
}

static bool read_rule_ids(struct loader *loader, const struct field *field, const struct tree *value, void *target)
{
	struct spec_qos_rule *rule = target;
	struct id_range range = { 0 };

	if (!read_id_range(loader, field, value, &range))
		return false;
	if (g_str_equal(field->key, "service_ids"))
		list_add(loader->arena, &rule->service_ids, range);
	else if (g_str_equal(field->key, "query_pkeys"))
		list_add(loader->arena, &rule->query_pkeys, range);
	else
		list_add(loader->arena, &rule->qos_classes, range);
	return true;
}

static bool read_rule_class(struct loader *loader, const struct field *field, const struct tree *value, void *target)
{
	uint32_t index = NONE;

	if (!read_reference(loader, field, &loader->classes, value, &index))
		return false;
	*(uint8_t *)target = loader->spec->qos.classes.items[index].sl;
	return true;
}

static const struct field rule_fields[] = {
	{ "partitions", .read = read_rule_partition, .list = true },
	{ "source", INTO(struct spec_qos_rule, source), SELECTORS },
	{ "destination", INTO(struct spec_qos_rule, destination), SELECTORS },
	{ "service_ids", .read = read_rule_ids, .list = true, .max = UINT64_MAX },
	{ "qos_classes", .read = read_rule_ids, .list = true, .max = MAX_QOS_CLASS },
	{ "query_pkeys", .read = read_rule_ids, .list = true, .max = PKEY_BASE },
	{ "class", INTO(struct spec_qos_rule, sl), .read = read_rule_class },
	{ "sl", INTO(struct spec_qos_rule, sl), INTEGER(0, SL_COUNT - 1) },
	{ "mtu", INTO(struct spec_qos_rule, mtu), MTU },
	{ "rate", INTO(struct spec_qos_rule, rate_mbps), RATE },
	{ 0 },
};

static bool read_rule(struct loader *loader, const struct field *field, const struct tree *value, void *target)
{
	struct spec_qos *qos = target;
	struct spec_qos_rule rule = { .at = value->at };

	if (!read_mapping(loader, field->key, rule_fields, value, &rule))
		return false;
	if (!tree_get(value, "class") == !tree_get(value, "sl"))
		return reject(loader, value->at, "a rule needs either `class` or `sl`; give exactly one of them");
	if (rule.pkeys.count && rule.query_pkeys.count)
		return reject(loader, value->at, "a rule has both `partitions` and `query_pkeys`; keep one of them");
	list_add(loader->arena, &qos->rules, rule);
	return true;
}

void read_qos_rules(struct loader *loader, const struct tree *qos)
{
	static const struct field field = { "rules", .read = read_rule, .list = true };

	read_key(loader, &field, qos, &loader->spec->qos);
}
