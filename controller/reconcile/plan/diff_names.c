/* Names that an operator accepts are changes, like the P_Keys that may follow from them. */
#include "controller/reconcile/plan/builder.h"
#include "schema/fabric/place.h"

static void describe(struct builder *builder, const struct accepted_name *name, uint32_t port)
{
	struct port_place place = port_place(builder->scope.fabric, port);
	const struct roster_entry *before = roster_find(builder->inputs->target.memory->roster, place);
	const struct roster_entry *after = roster_find(builder->plan->target->roster, place);
	struct change change = { CHANGE_MODIFY, FINDING_IDENTITY, .port = port,
				 .summary = "are accepted under new names" };

	if (!after || after->name_status != NAME_ACCEPTED || !g_str_equal(after->name, name->name))
		return;
	change.text = before && before->name_status && !g_str_equal(before->name, after->name)
			      ? builder_text(builder, "is accepted as `%s`, and was `%s`", after->name, before->name)
			      : builder_text(builder, "is accepted as `%s`", after->name);
	builder_change(builder, change);
}

void diff_names(struct builder *builder)
{
	const struct fabric *fabric = builder->scope.fabric;

	vec_each(name, &builder->inputs->target.gate.names) {
		uint32_t node = name->was_disputed ? fabric_find_node(fabric, name->node_guid) : NONE;

		for (unsigned number = 1; node != NONE && number <= fabric_node(fabric, node)->port_count; number++)
			if (port_is_endport(fabric, fabric_node(fabric, node)->first_port + number))
				describe(builder, name, fabric_node(fabric, node)->first_port + number);
	}
}
