/*
 * The one exception to "a Set goes out only for a block that differs". A switch that routes adaptively need not forward
 * by its linear table, and writing that table is the only known way to bring it back into force. Each block gets what
 * it reads as, before any route changes, so that the proof of the way from there still holds.
 */
#include "controller/reconcile/plan/builder.h"
#include "policies/gate/masters.h"
#include "schema/base/text.h"
#include "schema/fabric/attribute_table.h"
#include "schema/fabric/vendor_facts.h"

static void rewrite_table(struct builder *builder, const struct node *node, bool is_on)
{
	const struct fabric *fabric = builder->scope.fabric;
	unsigned blocks = smp_attribute(UMAD_SM_ATTR_LINEAR_FT)->blocks(fabric, node->first_port);

	for (unsigned block = 0; block < blocks; block++) {
		uint8_t entries[SMP_DATA_SIZE];

		attribute_read_block(fabric, node->first_port, UMAD_SM_ATTR_LINEAR_FT, block, entries);
		builder_set(builder, (struct set){ .port = node->first_port,
						   .attribute = UMAD_SM_ATTR_LINEAR_FT,
						   .modifier = block,
						   .stage = STAGE_REWRITE,
						   .data = builder_data(builder, entries) });
	}
	builder_change(builder,
		       (struct change){ .action = CHANGE_MODIFY,
					.kind = FINDING_ROUTING,
					.severity = SEVERITY_INFO,
					.port = node->first_port,
					.text = builder_text(builder,
							     "has its routes written again (%s table block%s), since "
							     "adaptive routing %s on",
							     text_count(blocks).text, text_plural(blocks),
							     is_on ? "is" : "may be"),
					.summary = "have their routes written again, against adaptive routing",
					.at = builder->scope.spec->routing.at });
}

void rewrite_doubtful_tables(struct builder *builder)
{
	const struct fabric *fabric = builder->scope.fabric;
	const struct memory *memory = builder->inputs->target.memory;

	builder->plan->ends_takeover = true;
	if (memory->has_taken_over || !vendor_was_asked(fabric, TOPIC_ADAPTIVE_ROUTING))
		return;
	struct past_masters masters = past_masters_find(fabric, NULL, memory, 0);

	if (masters.known && !masters.stranger)
		return;
	for (uint32_t n = 0; n < fabric->nodes.count; n++) {
		const struct node *node = fabric_node(fabric, n);
		enum adaptive_routing adaptive = node_adaptive_routing(fabric, node);

		if ((adaptive == ADAPTIVE_UNKNOWN || adaptive == ADAPTIVE_ON) && node_lft_top(node) &&
		    builder->plan->target->lids->base[node->first_port] &&
		    !target_is_stuck(builder->plan->target, n, STUCK_ROUTES))
			rewrite_table(builder, node, adaptive == ADAPTIVE_ON);
	}
}
