/* Linear forwarding tables, and the SwitchInfo that puts them into effect. */
#include "controller/reconcile/plan/builder.h"
#include "schema/base/bitset.h"
#include "schema/base/text.h"

struct switch_writes {
	uint32_t blocks;
	bool rewrites_top_block;
};

static void write_block(struct builder *builder, const struct node *node, unsigned block, enum stage stage,
			unsigned phase, const uint8_t *entries)
{
	builder_set(builder, (struct set){ .port = node->first_port,
					   .attribute = UMAD_SM_ATTR_LINEAR_FT,
					   .modifier = block,
					   .stage = (uint8_t)stage,
					   .phase = (uint16_t)phase,
					   .data = entries });
}

static void write_switch_info(struct builder *builder, const struct node *node, enum stage stage, uint32_t fields,
			      const uint8_t *wanted)
{
	if (fields)
		builder_set(builder, (struct set){ .port = node->first_port,
						   .attribute = UMAD_SM_ATTR_SWITCH_INFO,
						   .stage = (uint8_t)stage,
						   .phase = stage == STAGE_TOP,
						   .fields = fields,
						   .data = builder_data(builder, wanted) });
}

/* Raising the top puts into effect whatever lies above it in its old block. */
static void clean_top_block(struct builder *builder, const struct node *node, const uint8_t *table,
			    struct switch_writes *writes)
{
	unsigned block = node_lft_top(node) / LFT_BLOCK_SIZE;
	unsigned above = node_lft_top(node) + 1;

	if (writes->rewrites_top_block || above >= node->lft_size ||
	    !memcmp(node->lft + above, table + above, (block + 1) * LFT_BLOCK_SIZE - above))
		return;
	write_block(builder, node, block, STAGE_ROUTES, UINT16_MAX, table + block * LFT_BLOCK_SIZE);
	writes->blocks++;
}

/* Returns whether the top rises. It rises to the end of a block, so that the next new host needs no more. */
static bool diff_switch_info(struct builder *builder, uint32_t index, unsigned top)
{
	const struct fabric *fabric = builder->scope.fabric;
	const struct node *node = fabric_node(fabric, index);
	bool is_live = node_is_live(fabric, index);
	uint8_t wanted[SMP_DATA_SIZE];

	memcpy(wanted, node->switch_info, sizeof wanted);
	if (node_lft_top(node) < top)
		field_set(wanted, SI_LINEAR_TOP, MIN(top | (LFT_BLOCK_SIZE - 1), field_get(wanted, SI_LINEAR_CAP) - 1));
	if (!is_live || !builder->inputs->routes_only)
		field_set(wanted, SI_LIFETIME, builder->scope.spec->subnet.switch_lifetime);
	uint32_t fields = fields_differing(MANAGED_LINEAR_TOP | MANAGED_LIFETIME, node->switch_info, wanted);
	uint32_t unkept = fields & unkept_mask(&builder->known_unkept, fabric, node->first_port,
					       UMAD_SM_ATTR_SWITCH_INFO, wanted);

	unkept_count(&builder->unkept, node->first_port, UMAD_SM_ATTR_SWITCH_INFO, unkept);
	fields &= ~unkept;
	write_switch_info(builder, node, is_live && fields & MANAGED_LINEAR_TOP ? STAGE_TOP : STAGE_SWITCH, fields,
			  wanted);
	if (fields & MANAGED_LIFETIME && (is_live || !(fields & MANAGED_LINEAR_TOP)))
		builder_change(builder, (struct change){ .action = CHANGE_MODIFY,
							 .kind = FINDING_PORT,
							 .severity = SEVERITY_WARNING,
							 .port = node->first_port,
							 .text = "gets a new packet lifetime",
							 .summary = "get a new packet lifetime",
							 .drift = "differs from the file in its packet lifetime",
							 .at = builder->scope.spec->subnet.at });
	return fields & MANAGED_LINEAR_TOP;
}

static void describe(struct builder *builder, uint32_t row, unsigned blocks, const char *disruption)
{
	const struct target *target = builder->plan->target;
	const uint8_t *from = routes_table(builder->plan->observed.tables, row);
	const uint8_t *to = routes_table(target->routing->routes, row);
	const struct node *node = fabric_node(builder->scope.fabric, builder->plan->observed.tables->switches[row]);
	unsigned added = 0;
	unsigned moved = 0;

	table_each_difference(at, from, to, builder->plan->observed.tables->stride) {
		size_t first = at - at % LFT_BLOCK_SIZE;

		for (size_t lid = first; lid < first + LFT_BLOCK_SIZE; lid++) {
			added += (from[lid] != to[lid]) & (from[lid] == LFT_NO_ROUTE);
			moved += (from[lid] != to[lid]) & (from[lid] != LFT_NO_ROUTE);
		}
		at |= LFT_BLOCK_SIZE - 1;
	}
	builder->plan->moved_entries += moved;
	const char *size = builder_text(builder, "%s table block%s", text_count(blocks).text, text_plural(blocks));
	const char *text =
		moved ? builder_text(builder, "changes %s route%s (%s)", text_count(moved + added).text,
				     text_plural(moved + added), size)
		      : builder_text(builder, "gets %s route%s (%s)", text_count(added).text, text_plural(added), size);

	builder_change(builder,
		       (struct change){ .action = moved ? CHANGE_MODIFY : CHANGE_ADD,
					.kind = FINDING_ROUTING,
					.severity = SEVERITY_INFO,
					.port = node->first_port,
					.text = text,
					.summary = moved ? "change routes" : "get routes",
					.drift = "has other routes than fabctl would give it",
					.disruption = builder_in_service(builder, node->first_port) ? disruption : NULL,
					.at = builder->scope.spec->routing.at });
}

static void note_new_path_sls(struct builder *builder)
{
	builder_change(
		builder,
		(struct change){ .action = CHANGE_MODIFY,
				 .kind = FINDING_ROUTING,
				 .severity = SEVERITY_INFO,
				 .port = builder->scope.fabric->local_port,
				 .text = "hands out new path SLs",
				 .summary = "hand out new path SLs",
				 .drift = "would hand out other path SLs",
				 .disruption = "running jobs keep their old SLs, and can deadlock until they reconnect",
				 .at = builder->scope.spec->routing.at });
}

/* A block above the top of a switch that carries traffic: it must not take effect before the last phase is done. */
static bool goes_with_top(const struct builder *builder, const struct lft_write *write)
{
	const struct routes *routes = builder->plan->target->routing->routes;
	uint32_t node = routes->switches[write->row];

	return write->block > node_lft_top(fabric_node(builder->scope.fabric, node)) / LFT_BLOCK_SIZE &&
	       write->entries == routes_table(routes, write->row) + write->block * LFT_BLOCK_SIZE &&
	       node_is_live(builder->scope.fabric, node);
}

/* Queues empty in microseconds unless they are deadlocked already; waiting out their lifetimes would stall repairs. */
enum { DRAIN_MS = 2 };

void diff_routes(struct builder *builder, const struct transition *way)
{
	const struct fabric *fabric = builder->scope.fabric;
	const struct routes *routes = builder->plan->target->routing->routes;
	g_autofree struct switch_writes *writes = g_new0(struct switch_writes, routes->switch_count);

	builder->plan->drain_ms = DRAIN_MS;
	for (size_t i = 0; i < way->link_count; i++) {
		bitset_add(builder->isls, way->links[i]);
		bitset_add(builder->isls, fabric_port(fabric, way->links[i])->peer);
	}
	vec_reserve(&builder->plan->sets, builder->plan->sets.count + way->count);
	for (const struct lft_write *write = way->writes; way->count && write < way->writes + way->count; write++) {
		const struct node *node = fabric_node(fabric, routes->switches[write->row]);

		/* Its blocks above the top, which are not in effect and never will be. */
		if (target_is_stuck(builder->plan->target, routes->switches[write->row], STUCK_ROUTES))
			continue;
		if (goes_with_top(builder, write))
			write_block(builder, node, write->block, STAGE_TOP, 0, write->entries);
		else
			write_block(builder, node, write->block,
				    write->phase < way->links_phase ? STAGE_PRELOAD : STAGE_ROUTES, write->phase,
				    write->entries);
		writes[write->row].blocks++;
		writes[write->row].rewrites_top_block |= write->block == node_lft_top(node) / LFT_BLOCK_SIZE;
	}
	for (uint32_t row = 0; row < routes->switch_count; row++) {
		const struct node *node = fabric_node(fabric, routes->switches[row]);

		if ((!builder->plan->target->lids->base[node->first_port] && !writes[row].blocks) ||
		    target_is_stuck(builder->plan->target, routes->switches[row], STUCK_ROUTES))
			continue;
		bool top_rises = diff_switch_info(builder, routes->switches[row], routes->top);

		if (top_rises)
			clean_top_block(builder, node, routes_table(routes, row), &writes[row]);
		if (top_rises || writes[row].blocks)
			describe(builder, row, writes[row].blocks, way->disruption);
	}
	if (builder->plan->target->routing->moves_path_sls)
		note_new_path_sls(builder);
}
