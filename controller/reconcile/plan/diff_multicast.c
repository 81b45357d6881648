/* Multicast forwarding tables. Branches between switches are cut before new ones grow, so no mixture has a cycle. */
#include "controller/fabric/mad/attributes.h"
#include "controller/reconcile/plan/builder.h"

struct switch_tables {
	const struct node *node;
	const uint16_t *wanted;
	enum stage stage;
};

/* The ports, of the 16 at this position, that lead to other switches. */
static uint16_t isl_mask(const struct fabric *fabric, const struct node *node, unsigned position)
{
	uint16_t mask = 0;

	for (unsigned bit = 0; bit < MFT_POSITION_PORTS && position * MFT_POSITION_PORTS + bit <= node->port_count;
	     bit++)
		if (port_is_isl(fabric, node->first_port + position * MFT_POSITION_PORTS + bit))
			mask |= (uint16_t)(1U << bit);
	return mask;
}

static void write_block(struct builder *builder, const struct switch_tables *tables, uint32_t modifier, unsigned phase,
			const uint8_t *data)
{
	builder_set(builder, (struct set){ .port = tables->node->first_port,
					   .attribute = UMAD_SM_ATTR_MCAST_FT,
					   .modifier = modifier,
					   .stage = (uint8_t)tables->stage,
					   .phase = (uint16_t)phase,
					   .data = builder_data(builder, data) });
}

static void diff_block(struct builder *builder, const struct switch_tables *tables, unsigned block, unsigned position)
{
	const struct node *node = tables->node;
	bool is_known = block * MFT_BLOCK_SIZE < node->mft_size;
	uint8_t wanted[SMP_DATA_SIZE] = { 0 };
	uint8_t common[SMP_DATA_SIZE] = { 0 };
	unsigned added = 0;
	unsigned removed = 0;

	for (unsigned i = 0; i < MFT_BLOCK_SIZE; i++) {
		size_t at = (block * MFT_BLOCK_SIZE + i) * node_mft_positions(node) + position;
		unsigned held = is_known ? node->mft[at] : 0;

		added |= tables->wanted[at] & ~held;
		removed |= held & ~(unsigned)tables->wanted[at];
		field_set(wanted, block_entry16(i), tables->wanted[at]);
		field_set(common, block_entry16(i), tables->wanted[at] & held);
	}
	if (is_known && !added && !removed)
		return;
	unsigned isls = tables->stage == STAGE_MULTICAST ? isl_mask(builder->scope.fabric, node, position) : 0;

	if (added & isls && removed & isls)
		write_block(builder, tables, mft_modifier(block, position), 0, common);
	write_block(builder, tables, mft_modifier(block, position), (added & isls) != 0, wanted);
}

/* A top is only ever raised: the blocks below it are known and kept right. */
static void diff_top(struct builder *builder, const struct switch_tables *tables, unsigned mlids)
{
	const struct fabric *fabric = builder->scope.fabric;
	const struct node *node = tables->node;
	unsigned top = field_get(node->switch_info, SI_MULTICAST_TOP);
	uint8_t wanted[SMP_DATA_SIZE];

	memcpy(wanted, node->switch_info, sizeof wanted);
	field_set(wanted, SI_MULTICAST_TOP, LID_UNICAST_MAX + mlids);
	if (!port_can(fabric, node->first_port, CAP_MULTICAST_TOP) || top >= LID_UNICAST_MAX + mlids)
		return;
	if (unkept_mask(&builder->known_unkept, fabric, node->first_port, UMAD_SM_ATTR_SWITCH_INFO, wanted) &
	    MANAGED_MULTICAST_TOP) {
		unkept_count(&builder->unkept, node->first_port, UMAD_SM_ATTR_SWITCH_INFO, MANAGED_MULTICAST_TOP);
		return;
	}
	builder_set(builder, (struct set){ .port = node->first_port,
					   .attribute = UMAD_SM_ATTR_SWITCH_INFO,
					   .stage = (uint8_t)tables->stage,
					   .phase = 2,
					   .fields = MANAGED_MULTICAST_TOP,
					   .data = builder_data(builder, wanted) });
}

void prune_multicast(struct builder *builder, const struct multicast_routes *pruned)
{
	const struct routes *routes = builder->plan->target->routing->routes;

	for (uint32_t row = 0; row < pruned->switch_count; row++) {
		const struct node *node = fabric_node(builder->scope.fabric, routes->switches[row]);
		const struct switch_tables tables = { node, pruned->mft[row], STAGE_PRELOAD };

		if (!node_is_live(builder->scope.fabric, routes->switches[row]) ||
		    target_is_stuck(builder->plan->target, routes->switches[row], STUCK_TREES))
			continue;
		for (unsigned block = 0; block * MFT_BLOCK_SIZE < node->mft_size; block++)
			for (unsigned position = 0; position < node_mft_positions(node); position++)
				diff_block(builder, &tables, block, position);
	}
}

void diff_multicast(struct builder *builder, const struct multicast_routes *multicast)
{
	const struct fabric *fabric = builder->scope.fabric;
	const struct routes *routes = builder->plan->target->routing->routes;

	for (uint32_t row = 0; row < multicast->switch_count; row++) {
		const struct node *node = fabric_node(fabric, routes->switches[row]);
		const struct switch_tables tables = { node, multicast->mft[row],
						      node_is_live(fabric, routes->switches[row]) ? STAGE_MULTICAST
												  : STAGE_PRELOAD };
		unsigned mlids = MIN(multicast->mlid_count, field_get(node->switch_info, SI_MULTICAST_CAP));
		size_t sets_before = builder->plan->sets.count;

		if (!builder->plan->target->lids->base[node->first_port] ||
		    target_is_stuck(builder->plan->target, routes->switches[row], STUCK_TREES))
			continue;
		for (unsigned block = 0; block * MFT_BLOCK_SIZE < mlids; block++) {
			size_t entries = MFT_BLOCK_SIZE * node_mft_positions(node);

			if (block * MFT_BLOCK_SIZE < node->mft_size &&
			    !memcmp(node->mft + block * entries, tables.wanted + block * entries,
				    entries * sizeof *node->mft))
				continue;
			for (unsigned position = 0; position < node_mft_positions(node); position++)
				diff_block(builder, &tables, block, position);
		}
		diff_top(builder, &tables, MIN(mlids, LID_PERMISSIVE - LID_MULTICAST_BASE));
		if (builder->plan->sets.count > sets_before)
			builder_change(
				builder,
				(struct change){ .action = CHANGE_MODIFY,
						 .kind = FINDING_MULTICAST,
						 .severity = SEVERITY_INFO,
						 .port = node->first_port,
						 .text = "changes its multicast trees",
						 .summary = "change their multicast trees",
						 .drift = "has multicast trees that differ from the groups' members" });
	}
}
