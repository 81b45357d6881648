/* SL-to-VL maps and arbitration tables. */
#include "controller/fabric/mad/attributes.h"
#include "controller/reconcile/plan/builder.h"
#include "policies/ports.h"

/* One port's maps, by input port. */
struct maps {
	uint8_t wanted[MAX_PORT_NUMBER + 1][SL2VL_SIZE];
	unsigned count, differing;
	bool uniform; /* the same for every input */
};

static unsigned lanes_of(const struct builder *builder, uint32_t port)
{
	uint8_t wanted[SMP_DATA_SIZE];

	port_wanted(builder->plan->target, builder->scope.fabric, port, wanted);
	return vl_count(field_get(wanted, PI_OPERATIONAL_VLS));
}

static bool routes_use_lanes(const struct builder *builder)
{
	return builder->plan->target->routing->routes->lanes.vl_count > 1;
}

/* Routes that use lanes are only as safe as the maps, so a repair of the one includes the other. */
static bool is_managed(const struct builder *builder, uint32_t port)
{
	const struct port *observed = fabric_port(builder->scope.fabric, port);

	if (builder->scope.identity->use[port] >= USE_ISOLATED || (observed->number && observed->peer == NONE))
		return false;
	return !builder->inputs->routes_only || routes_use_lanes(builder) || !builder_in_service(builder, port);
}

/* Returns whether it will be sent. */
static bool write_block(struct builder *builder, struct set set, const uint8_t *table, size_t size)
{
	uint8_t data[SMP_DATA_SIZE] = { 0 };

	set.stage = STAGE_QOS;
	set.data = memcpy(data, table, size);
	if (unkept_block(&builder->known_unkept, builder->scope.fabric, &set)) {
		unkept_count(&builder->unkept, set.port, set.attribute, 0);
		return false;
	}
	set.data = builder_data(builder, data);
	builder_set(builder, set);
	return true;
}

static bool write_map(struct builder *builder, uint32_t port, uint32_t modifier, unsigned phase, const uint8_t *map)
{
	return write_block(builder,
			   (struct set){ .port = port,
					 .attribute = UMAD_SM_ATTR_SLVL_TABLE,
					 .modifier = modifier,
					 .phase = (uint16_t)phase },
			   map, SL2VL_SIZE);
}

static bool map_differs(const struct fabric *fabric, uint32_t port, unsigned in, const struct maps *maps)
{
	return memcmp(maps->wanted[in], fabric_port(fabric, port)->sl2vl[in], SL2VL_SIZE) != 0 &&
	       (!in || !port_is_absent(fabric, port_endport(fabric, port) + in));
}

/* False if the port's maps are not managed. */
static bool compute_maps(const struct builder *builder, uint32_t port, struct maps *maps)
{
	const struct fabric *fabric = builder->scope.fabric;

	if (!fabric_port(fabric, port)->sl2vl || !is_managed(builder, port))
		return false;
	unsigned lanes = lanes_of(builder, port);

	maps->count = port_sl2vl_count(fabric, port);
	maps->differing = 0;
	maps->uniform = true;
	for (unsigned in = 0; in < maps->count; in++) {
		if (!qos_sl2vl(builder->plan->target->qos, fabric, port, in, lanes, maps->wanted[in]))
			return false;
		maps->differing += map_differs(fabric, port, in, maps);
		maps->uniform &= !memcmp(maps->wanted[in], maps->wanted[0], SL2VL_SIZE);
	}
	return true;
}

static bool is_optimized(const struct node *node)
{
	return node->type == NODE_SWITCH && field_get(node->switch_info, SI_OPTIMIZED_SL2VL) & 1;
}

/* Whether packets that a switch passes on to another, now, will take another lane. */
static bool moves_lanes(const struct builder *builder, uint32_t port, const struct maps *maps)
{
	const struct fabric *fabric = builder->scope.fabric;
	const struct port *out = fabric_port(fabric, port);

	if (!routes_use_lanes(builder) || !port_is_isl(fabric, port) || !builder_in_service(builder, port))
		return false;
	for (unsigned in = 1; in < maps->count; in++)
		if (builder_in_service(builder, port - out->number + in) &&
		    memcmp(maps->wanted[in], out->sl2vl[in], SL2VL_SIZE) != 0)
			return true;
	return false;
}

static void describe(struct builder *builder, uint32_t port, const char *table, bool moves)
{
	const char *deadlock = "its traffic moves to other lanes, and can deadlock until the change is complete";

	builder_change(builder,
		       (struct change){ .disruption = moves ? deadlock : NULL,
					.action = CHANGE_MODIFY,
					.kind = FINDING_QOS,
					.severity = SEVERITY_ERROR,
					.port = port,
					.text = builder_text(builder, "gets a new %s", table),
					.summary = builder_text(builder, "get a new %s", table),
					.drift = builder_text(builder, "differs from the file in its %s", table),
					.at = builder->scope.spec->qos.at });
}

/*
 * One Set programs a whole switch, if all its cabled ports want one map and several lack it. It may reach port 0 too,
 * so that port's own map is then written afterwards. Returns whether it has dealt with the switch.
 */
static bool program_whole_switch(struct builder *builder, const struct node *node, struct maps *maps)
{
	const struct fabric *fabric = builder->scope.fabric;
	uint8_t common[SL2VL_SIZE];
	uint32_t first = NONE;
	unsigned lacking = 0;
	bool moves = false;

	for (uint32_t p = node->first_port + 1; p <= node->first_port + node->port_count; p++) {
		if (fabric_port(fabric, p)->peer == NONE)
			continue;
		if (!compute_maps(builder, p, maps) || !maps->uniform ||
		    (first != NONE && memcmp(common, maps->wanted[0], SL2VL_SIZE) != 0))
			return false;
		memcpy(common, maps->wanted[0], SL2VL_SIZE);
		first = MIN(first, p);
		lacking += maps->differing > 0;
		moves |= moves_lanes(builder, p, maps);
	}
	bool has_own_map = compute_maps(builder, node->first_port, maps);

	if (lacking < 3 || (has_own_map ? !maps->uniform : fabric_port(fabric, node->first_port)->sl2vl != NULL))
		return false;
	if (!write_map(builder, first, sl2vl_modifier(fabric, first, 0) | SL2VL_ALL_INPUTS | SL2VL_ALL_OUTPUTS, 0,
		       common))
		return true;
	if (has_own_map && (maps->differing || memcmp(common, maps->wanted[0], SL2VL_SIZE) != 0))
		write_map(builder, node->first_port, SL2VL_ALL_INPUTS, 1, maps->wanted[0]);
	describe(builder, node->first_port, "SL-to-VL map", moves);
	return true;
}

bool lanes_are_mapped(const struct builder *builder)
{
	struct maps maps;

	for (uint32_t port = 0; routes_use_lanes(builder) && port < builder->scope.fabric->ports.count; port++)
		if (compute_maps(builder, port, &maps) && moves_lanes(builder, port, &maps))
			return false;
	return true;
}

static void diff_maps(struct builder *builder, uint32_t port, struct maps *maps)
{
	const struct fabric *fabric = builder->scope.fabric;
	bool written = false;

	if (!compute_maps(builder, port, maps) || !maps->differing)
		return;
	if (maps->differing > 1 && maps->uniform && is_optimized(port_node(fabric, port))) {
		written = write_map(builder, port, sl2vl_modifier(fabric, port, 0) | SL2VL_ALL_INPUTS, 0,
				    maps->wanted[0]);
	} else {
		for (unsigned in = 0; in < maps->count; in++)
			if (map_differs(fabric, port, in, maps))
				written |=
					write_map(builder, port, sl2vl_modifier(fabric, port, in), 0, maps->wanted[in]);
	}
	if (written)
		describe(builder, port, "SL-to-VL map", moves_lanes(builder, port, maps));
}

static void diff_arbitration(struct builder *builder, uint32_t port)
{
	const struct fabric *fabric = builder->scope.fabric;
	bool written = false;

	if (!fabric_port(fabric, port)->vlarb || !is_managed(builder, port))
		return;
	for (unsigned block = 0; block < VLARB_BLOCKS; block++) {
		const struct set set = { .port = port,
					 .attribute = UMAD_SM_ATTR_VL_ARB_TABLE,
					 .modifier = vlarb_modifier(fabric, port, block) };
		uint8_t table[SMP_DATA_SIZE];

		if (qos_vlarb(builder->plan->target->qos, fabric, port, block, lanes_of(builder, port), table) &&
		    !attribute_tables_agree(fabric, port, set.attribute, set.modifier, table,
					    fabric_port(fabric, port)->vlarb[block]))
			written |= write_block(builder, set, table, 2 * vlarb_entries(fabric, port, block));
	}
	if (written)
		describe(builder, port, "VL arbitration table", false);
}

void diff_qos(struct builder *builder)
{
	struct maps maps;

	if (!qos_manages_tables(builder->scope.spec))
		return;
	vec_each(node, &builder->scope.fabric->nodes) {
		bool maps_done = is_optimized(node) && program_whole_switch(builder, node, &maps);

		fabric_each_port(p, node) {
			if (!maps_done)
				diff_maps(builder, p, &maps);
			diff_arbitration(builder, p);
		}
	}
}
