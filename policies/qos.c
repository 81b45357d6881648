#include "policies/qos.h"

#include "policies/misfit.h"
#include "policies/qos_lanes.h"
#include "schema/base/text.h"

enum { UNCLASSED_WEIGHT = 16 };

struct qos_plan {
	struct port_tables types[PORT_TYPE_COUNT];
	struct port_tables isls; /* of the ports between switches, which alone carry the routing's lanes */
	const struct routes *routes;
	struct lane_shares shares;
};

enum port_type port_type_of(const struct fabric *fabric, uint32_t port)
{
	if (port_on_switch(fabric, port))
		return fabric_port(fabric, port)->number ? PORT_TYPE_SWITCH : PORT_TYPE_SWITCH_PORT0;
	return port_node(fabric, port)->type == NODE_ROUTER ? PORT_TYPE_ROUTER : PORT_TYPE_HOST;
}

static const struct port_tables *tables_of(const struct qos_plan *plan, const struct fabric *fabric, uint32_t port)
{
	return port_is_isl(fabric, port) ? &plan->isls : &plan->types[port_type_of(fabric, port)];
}

/* With `vls` alone they are read too, so that no map is left pointing at a lane that has gone. */
bool qos_manages_tables(const struct spec *spec)
{
	return spec->qos.managed || spec->qos.vls || qos_grants_lanes(spec);
}

static void serve_lanes(struct arbitration *list, const uint8_t *vls, unsigned lanes, uint8_t weight)
{
	for (unsigned lane = 0; lane < lanes && list->count < VLARB_MAX_ENTRIES; lane++)
		list->entries[list->count++] = (struct vlarb_entry){ vls[lane], weight };
}

/* An SL of no class travels on VL 0, so that lane always gets a turn. Each lane of a class has the class's weight. */
static void compile_classes(struct port_tables *tables, const struct spec_qos *qos, const struct lane_shares *shares,
			    unsigned lanes)
{
	bool serves_vl0 = false;

	tables->has_sl2vl = tables->has_high_limit = true;
	tables->arbitration[PRIORITY_LOW].managed = tables->arbitration[PRIORITY_HIGH].managed = true;
	tables->high_limit = qos->high_limit;
	memcpy(tables->sl2vl, shares->first_vl, SL_COUNT);
	vec_each(class, &qos->classes) {
		serve_lanes(&tables->arbitration[class->high_priority ? PRIORITY_HIGH : PRIORITY_LOW],
			    shares->vl[class->vl], lanes, class->weight);
		serves_vl0 |= class->vl == 0;
	}
	if (!serves_vl0)
		serve_lanes(&tables->arbitration[PRIORITY_LOW], shares->vl[0], lanes, UNCLASSED_WEIGHT);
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

struct port_tables qos_tables_of(const struct spec *spec, enum port_type type)
{
	const struct lane_shares shares =
		lane_shares_allot(&(struct scope){ .spec = spec }, &(struct lanes){ .sl_count = 1, .vl_count = 1 });
	struct port_tables tables = { 0 };

	if (spec->qos.classes.count)
		compile_classes(&tables, &spec->qos, &shares, 1);
	take_raw_tables(&tables, &spec->qos.tables[type]);
	return tables;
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
			return error_set_at(error, *at,
					    "the %s-priority arbitration table has %u entries, but %s holds only %u; "
					    "use fewer",
					    priority == PRIORITY_LOW ? "low" : "high", needed,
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
		if (!check_arbitration_fits(arena, scope, tables_of(plan, fabric, p), p, error))
			return error_set_misfit(error, fabric_port(fabric, p)->node);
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

struct qos_plan *qos_compile(struct arena *arena, const struct scope *scope, const struct routes *routes,
			     struct findings *findings, GError **error)
{
	const struct spec_qos *qos = &scope->spec->qos;
	struct qos_plan *plan = arena_array(arena, struct qos_plan, 1);

	bool has_lanes = routes->lanes.vl_count > 1 || routes->lanes.sl_count > 1;

	plan->routes = routes;
	plan->shares = lane_shares_allot(scope, &routes->lanes);
	if (!qos->managed && !has_lanes)
		return plan;
	for (enum port_type type = 0; type < PORT_TYPE_COUNT; type++) {
		if (qos->classes.count || has_lanes)
			compile_classes(&plan->types[type], qos, &plan->shares, 1);
		take_raw_tables(&plan->types[type], &qos->tables[type]);
	}
	if (qos->classes.count || has_lanes)
		compile_classes(&plan->isls, qos, &plan->shares, routes->lanes.vl_count);
	take_raw_tables(&plan->isls, &qos->tables[PORT_TYPE_SWITCH]);
	if (has_lanes)
		lane_shares_report(&plan->shares, scope->spec, &routes->lanes, findings);
	return check_ports(arena, scope, plan, findings, error) ? plan : NULL;
}

unsigned qos_service_level(const struct qos_plan *plan, unsigned class_sl, unsigned lane)
{
	return plan->shares.sl[class_sl][lane];
}

/* A lane that the link does not run would drop the packets, so it wraps round to one that it does. */
static unsigned operational(unsigned vl, unsigned vls)
{
	return vl == VL_DROP ? vl : vl % MAX(vls, 1);
}

/* A map that the file leaves alone still must not drop SL 0, as one that was made for more lanes would. */
static bool rescue_map(const struct port *port, unsigned in, unsigned vls, uint8_t table[SL2VL_SIZE])
{
	if (!port->sl2vl)
		return false;
	const uint8_t *held = port->sl2vl[in];
	unsigned first = held[0] >> 4;

	memcpy(table, held, SL2VL_SIZE);
	for (unsigned i = 0; operational(first, vls) != first && i < SL2VL_SIZE; i++)
		table[i] = (uint8_t)(operational(held[i] >> 4, vls) << 4 | operational(held[i] & 0xf, vls));
	return true;
}

bool qos_sl2vl(const struct qos_plan *plan, const struct fabric *fabric, uint32_t port, unsigned in, unsigned vls,
	       uint8_t table[SL2VL_SIZE])
{
	const struct port_tables *tables = tables_of(plan, fabric, port);
	const struct port *out = fabric_port(fabric, port);
	const struct routes *routes = plan->routes;
	uint8_t map[SL_COUNT];

	/* What comes in from outside is mapped alike for every output, as OpenSM has it. */
	if (in && !out->number && plan->types[PORT_TYPE_SWITCH].has_sl2vl)
		tables = &plan->types[PORT_TYPE_SWITCH];
	if (!tables->has_sl2vl)
		return rescue_map(out, in, vls, table);
	memcpy(map, tables->sl2vl, SL_COUNT);
	for (unsigned sl = 0; tables == &plan->isls && routes->lanes.vl_count > 1 && sl < SL_COUNT; sl++)
		map[sl] = plan->shares.vl[map[sl]]
					 [routes_vl(routes, routes->row[out->node], port_node(fabric, port)->port_count,
						    in, out->number, plan->shares.lane[sl])];
	for (unsigned sl = 0; sl < SL_COUNT; sl += 2)
		table[sl / 2] = (uint8_t)(operational(map[sl], vls) << 4 | operational(map[sl + 1], vls));
	return true;
}

bool qos_vlarb(const struct qos_plan *plan, const struct fabric *fabric, uint32_t port, unsigned block, unsigned vls,
	       uint8_t table[SMP_DATA_SIZE])
{
	const struct arbitration *list = &tables_of(plan, fabric, port)->arbitration[block / 2];

	for (unsigned i = 0; i < VLARB_BLOCK_SIZE; i++) {
		const struct vlarb_entry *entry = &list->entries[block % 2 * VLARB_BLOCK_SIZE + i];

		table[2 * i] = (uint8_t)operational(entry->vl, vls);
		table[2 * i + 1] = entry->weight;
	}
	return list->managed;
}

bool qos_high_limit(const struct qos_plan *plan, const struct fabric *fabric, uint32_t port, unsigned *limit)
{
	const struct port_tables *tables = tables_of(plan, fabric, port);

	*limit = tables->high_limit;
	return tables->has_high_limit && vl_count(port_get(fabric, port, PI_VL_CAP)) > 1;
}
