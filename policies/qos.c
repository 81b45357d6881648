#include "policies/qos.h"

#include "schema/base/text.h"

enum { VLARB_MAX_ENTRIES = 2 * VLARB_BLOCK_SIZE, UNCLASSED_WEIGHT = 16 };
enum priority { PRIORITY_LOW, PRIORITY_HIGH };

struct arbitration {
	bool managed;
	unsigned count;
	struct vlarb_entry entries[VLARB_MAX_ENTRIES];
};

struct port_tables {
	bool has_sl2vl, has_high_limit;
	uint8_t sl2vl[SL_COUNT];
	uint8_t high_limit;
	struct arbitration arbitration[2]; /* by enum priority */
};

struct qos_plan {
	struct port_tables types[PORT_TYPE_COUNT];
};

static enum port_type type_of(const struct fabric *fabric, uint32_t port)
{
	if (port_on_switch(fabric, port))
		return fabric_port(fabric, port)->number ? PORT_TYPE_SWITCH : PORT_TYPE_SWITCH_PORT0;
	return port_node(fabric, port)->type == NODE_ROUTER ? PORT_TYPE_ROUTER : PORT_TYPE_HOST;
}

struct lane_budget qos_lane_budget(const struct scope *scope G_GNUC_UNUSED)
{
	return (struct lane_budget){ 1, 1 };
}

bool qos_manages_tables(const struct spec *spec)
{
	return spec->qos.managed;
}

/* An SL of no class travels on VL 0, so that lane always gets a turn. */
static void compile_classes(struct port_tables *tables, const struct spec_qos *qos)
{
	bool serves_vl0 = false;

	tables->has_sl2vl = tables->has_high_limit = true;
	tables->arbitration[PRIORITY_LOW].managed = tables->arbitration[PRIORITY_HIGH].managed = true;
	tables->high_limit = qos->high_limit;
	vec_each(class, &qos->classes) {
		struct arbitration *list = &tables->arbitration[class->high_priority ? PRIORITY_HIGH : PRIORITY_LOW];

		tables->sl2vl[class->sl] = class->vl;
		list->entries[list->count++] = (struct vlarb_entry){ class->vl, class->weight };
		serves_vl0 |= class->vl == 0;
	}
	if (!serves_vl0) {
		struct arbitration *low = &tables->arbitration[PRIORITY_LOW];

		low->entries[low->count++] = (struct vlarb_entry){ 0, UNCLASSED_WEIGHT };
	}
}

static void take_arbitration(struct arbitration *list, const struct vlarb_entry *entries, size_t count)
{
	*list = (struct arbitration){ .managed = true, .count = (unsigned)MIN(count, VLARB_MAX_ENTRIES) };
	for (unsigned i = 0; i < list->count; i++)
		list->entries[i] = entries[i];
}

static void take_raw_tables(struct port_tables *tables, const struct spec_qos_tables *raw)
{
	if (raw->has_sl2vl)
		memcpy(tables->sl2vl, raw->sl2vl, SL_COUNT);
	if (raw->has_high_limit)
		tables->high_limit = raw->high_limit;
	if (raw->has_vlarb_low)
		take_arbitration(&tables->arbitration[PRIORITY_LOW], raw->vlarb_low.items, raw->vlarb_low.count);
	if (raw->has_vlarb_high)
		take_arbitration(&tables->arbitration[PRIORITY_HIGH], raw->vlarb_high.items, raw->vlarb_high.count);
	tables->has_sl2vl |= raw->has_sl2vl;
	tables->has_high_limit |= raw->has_high_limit;
}

static unsigned entries_needed(const struct arbitration *list)
{
	unsigned count = list->count;

	while (count && !list->entries[count - 1].weight)
		count--;
	return count;
}

static bool check_arbitration_fits(struct arena *arena, const struct scope *scope, const struct port_tables *tables,
				   uint32_t port, GError **error)
{
	const struct position *at = &scope->spec->qos.at;

	for (enum priority priority = PRIORITY_LOW; priority <= PRIORITY_HIGH; priority++) {
		unsigned room =
			port_get(scope->fabric, port, priority == PRIORITY_LOW ? PI_VLARB_LOW_CAP : PI_VLARB_HIGH_CAP);
		unsigned needed = entries_needed(&tables->arbitration[priority]);

		if (needed > room && fabric_port(scope->fabric, port)->vlarb)
			return error_set(
				error,
				"%s:%u:%u: the %s-priority arbitration table has %u entries, but %s holds only %u; "
				"use fewer",
				at->file, at->line, at->column, priority == PRIORITY_LOW ? "low" : "high", needed,
				port_name(arena, scope, port), room);
	}
	return true;
}

static unsigned vls_used_by_classes(const struct spec_qos *qos)
{
	unsigned count = 1;

	vec_each(class, &qos->classes)
		count = MAX(count, class->vl + 1U);
	return count;
}

static bool check_ports(struct arena *arena, const struct scope *scope, const struct qos_plan *plan,
			struct findings *findings, GError **error)
{
	const struct fabric *fabric = scope->fabric;
	unsigned needed = vls_used_by_classes(&scope->spec->qos);
	uint32_t example = NONE;
	size_t narrow = 0;

	for (uint32_t p = 0; p < fabric->ports.count; p++) {
		if (fabric_port(fabric, p)->peer == NONE)
			continue;
		if (!check_arbitration_fits(arena, scope, &plan->types[type_of(fabric, p)], p, error))
			return false;
		if (vl_count(port_get(fabric, p, PI_VL_CAP)) < needed &&
		    !node_is_aggregation(fabric, fabric_port(fabric, p)->node)) {
			example = MIN(example, p);
			narrow++;
		}
	}
	if (narrow)
		findings_add(
			findings, port_finding(arena, scope, example, FINDING_QOS, SEVERITY_WARNING),
			"the classes use %u VLs, which %zu port%s, this among them, cannot run; on those links some "
			"classes share a lane",
			needed, narrow, text_plural(narrow));
	return true;
}

struct qos_plan *qos_compile(struct arena *arena, const struct scope *scope, const struct routes *routes G_GNUC_UNUSED,
			     struct findings *findings, GError **error)
{
	const struct spec_qos *qos = &scope->spec->qos;
	struct qos_plan *plan = arena_array(arena, struct qos_plan, 1);

	if (!qos->managed)
		return plan;
	for (enum port_type type = 0; type < PORT_TYPE_COUNT; type++) {
		if (qos->classes.count)
			compile_classes(&plan->types[type], qos);
		take_raw_tables(&plan->types[type], &qos->tables[type]);
	}
	return check_ports(arena, scope, plan, findings, error) ? plan : NULL;
}

unsigned qos_service_level(const struct qos_plan *plan G_GNUC_UNUSED, unsigned class_sl, unsigned lane G_GNUC_UNUSED)
{
	return class_sl;
}

/* A lane that the link does not run would drop the packets, so it wraps round to one that it does. */
static unsigned operational(unsigned vl, unsigned vls)
{
	return vl == VL_DROP ? vl : vl % MAX(vls, 1);
}

bool qos_sl2vl(const struct qos_plan *plan, const struct fabric *fabric, uint32_t port, unsigned in G_GNUC_UNUSED,
	       unsigned vls, uint8_t table[SL2VL_SIZE])
{
	const struct port_tables *tables = &plan->types[type_of(fabric, port)];

	for (unsigned sl = 0; sl < SL_COUNT; sl += 2)
		table[sl / 2] =
			(uint8_t)(operational(tables->sl2vl[sl], vls) << 4 | operational(tables->sl2vl[sl + 1], vls));
	return tables->has_sl2vl;
}

bool qos_vlarb(const struct qos_plan *plan, const struct fabric *fabric, uint32_t port, unsigned block, unsigned vls,
	       uint8_t table[SMP_DATA_SIZE])
{
	const struct arbitration *list = &plan->types[type_of(fabric, port)].arbitration[block / 2];

	for (unsigned i = 0; i < VLARB_BLOCK_SIZE; i++) {
		const struct vlarb_entry *entry = &list->entries[block % 2 * VLARB_BLOCK_SIZE + i];

		table[2 * i] = (uint8_t)operational(entry->vl, vls);
		table[2 * i + 1] = entry->weight;
	}
	return list->managed;
}

bool qos_high_limit(const struct qos_plan *plan, const struct fabric *fabric, uint32_t port, unsigned *limit)
{
	const struct port_tables *tables = &plan->types[type_of(fabric, port)];

	*limit = tables->high_limit;
	return tables->has_high_limit && vl_count(port_get(fabric, port, PI_VL_CAP)) > 1;
}
