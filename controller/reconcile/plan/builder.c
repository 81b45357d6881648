#include "controller/reconcile/plan/builder.h"

#include "schema/base/bitset.h"
#include "schema/base/text.h"

void builder_set(struct builder *builder, struct set set)
{
	vec_push(&builder->plan->sets, set);
}

uint8_t *builder_data(struct builder *builder, const uint8_t *data)
{
	return arena_copy(builder->plan->arena, data, SMP_DATA_SIZE);
}

void builder_change(struct builder *builder, struct change change)
{
	const struct fabric *fabric = builder->scope.fabric;

	change.subject = port_name(builder->plan->arena, &builder->scope, change.port);
	vec_push(&builder->plan->changes, change);
	if (!change.disruption)
		return;
	/* A host and the switch port that it hangs on count once. */
	uint32_t port = port_faces_endport(fabric, change.port) ? fabric_port(fabric, change.port)->peer : change.port;

	builder->plan->disrupted_ports += !bitset_has(builder->disrupted, port);
	bitset_add(builder->disrupted, port);
}

bool builder_in_service(const struct builder *builder, uint32_t port)
{
	const struct port *observed = fabric_port(builder->scope.fabric, port);

	return observed->number ? field_get(observed->info, PI_STATE) > PORT_INIT
				: node_is_live(builder->scope.fabric, observed->node);
}

static int by_phase(const void *left, const void *right, void *unused G_GNUC_UNUSED)
{
	return COMPARE(((const struct set *)left)->phase, ((const struct set *)right)->phase);
}

/* Stable, which keeps each part's own order within a step. A cold start's Sets are many, so first deal them by stage.
 */
static void order_sets(struct builder *builder)
{
	struct plan *plan = builder->plan;
	struct set *ordered = g_new(struct set, plan->sets.count);
	size_t next[STAGE_COUNT + 1] = { 0 };
	bool shuffled[STAGE_COUNT] = { false };
	uint16_t phase[STAGE_COUNT] = { 0 };

	vec_each(set, &plan->sets) {
		next[set->stage + 1]++;
		shuffled[set->stage] |= set->phase < phase[set->stage];
		phase[set->stage] = set->phase;
	}
	for (enum stage stage = 1; stage < STAGE_COUNT; stage++)
		next[stage] += next[stage - 1];
	vec_each(set, &plan->sets)
		ordered[next[set->stage]++] = *set;
	for (size_t stage = 0, first = 0; stage < STAGE_COUNT; first = next[stage++])
		if (shuffled[stage])
			g_qsort_with_data(ordered + first, (gint)(next[stage] - first), sizeof *ordered, by_phase,
					  NULL);
	g_free(plan->sets.items);
	plan->sets.items = ordered;
	plan->sets.capacity = plan->sets.count;
}

static int by_subject(const void *left, const void *right, void *unused G_GNUC_UNUSED)
{
	const struct change *a = left;
	const struct change *b = right;

	return a->kind == b->kind ? text_compare_natural(a->subject, b->subject) : COMPARE(a->kind, b->kind);
}

void builder_finish(struct builder *builder)
{
	struct plan *plan = builder->plan;

	order_sets(builder);
	if (plan->changes.count)
		g_qsort_with_data(plan->changes.items, (gint)plan->changes.count, sizeof(struct change), by_subject,
				  NULL);
	unkept_report(&builder->unkept, &builder->scope, &plan->findings);
	findings_sort(&plan->findings);
}
