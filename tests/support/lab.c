#include "tests/support/lab.h"

#include "schema/spec/load.h"
#include "tests/support/specs.h"
#include "tests/support/test.h"
#include "tests/support/topologies.h"

struct lab *lab_new(struct fabric *devices)
{
	struct lab *lab = g_new0(struct lab, 1);

	lab->sim = sim_new(devices, SIM_CLOCK_VIRTUAL);
	lab->devices = sim_fabric(lab->sim);
	lab->spec = spec_default();
	lab->memory = memory_new();
	lab->keyring = KEYRING_DEFAULT;
	lab_restart(lab);
	return lab;
}

static void detach(struct lab *lab)
{
	g_clear_pointer(&lab->previous, target_unref);
	fabric_unref(lab->seen);
	smp_pipeline_free(lab->smp);
	transport_close(lab->transport);
}

void lab_free(struct lab *lab)
{
	detach(lab);
	sim_free(lab->sim);
	spec_unref(lab->spec);
	memory_free(lab->memory);
	g_free(lab);
}

void lab_declare(struct lab *lab, const char *yaml)
{
	spec_replace(&lab->spec, yaml);
}

void lab_restart(struct lab *lab)
{
	detach(lab);
	lab->transport = sim_attach(lab->sim, NONE);
	lab->smp = smp_pipeline_new(lab->transport, &lab->spec->subnet.manager.smp);
	lab->seen = fabric_new();
}

void lab_update(struct lab *lab)
{
	const struct discover_options options = { plan_tables_needed(lab->spec), &lab->keyring, .memory = lab->memory };
	g_autoptr(GError) error = NULL;

	discover(lab->seen, lab->smp, &options, &error);
	assert_no_error(error);
}

struct plan *lab_try_plan(struct lab *lab, GError **error)
{
	const struct plan_inputs inputs = {
		.target = { lab->spec, lab->seen, lab->memory, &lab->keyring, .today = 20260101,
			    .previous = lab->previous },
	};

	return plan_build(&inputs, error);
}

bool lab_try_apply(struct lab *lab, const struct plan *plan, GError **error)
{
	struct apply_result result;

	apply_remember(plan, lab->memory);
	bool applied = apply_plan(plan, lab->seen, lab->memory, lab->smp, NULL, &result, error);

	target_unref(lab->previous);
	lab->previous = target_ref(plan->target);
	findings_clear(&result.findings);
	return applied;
}

struct plan *lab_plan(struct lab *lab)
{
	g_autoptr(GError) error = NULL;

	lab_restart(lab);
	lab_update(lab);
	struct plan *plan = lab_try_plan(lab, &error);

	assert_no_error(error);
	return plan;
}

size_t lab_apply(struct lab *lab)
{
	g_autoptr(plan_t) plan = lab_plan(lab);
	g_autoptr(GError) error = NULL;

	assert_true(!plan->sets.count == !plan->changes.count);
	lab_try_apply(lab, plan, &error);
	assert_no_error(error);
	return plan->sets.count;
}

void lab_expect_refusal(struct lab *lab, const char *part)
{
	g_autoptr(GError) error = NULL;

	lab_restart(lab);
	lab_update(lab);
	assert_null(lab_try_plan(lab, &error));
	assert_contains(error->message, part);
}

void lab_expect_settled(struct lab *lab)
{
	g_autoptr(plan_t) plan = lab_plan(lab);
	g_autoptr(lid_map_t) lids = lid_map_installed(lab->seen);
	g_autoptr(routes_t) routes = routes_installed(lab->seen, plan->observed.tables->top);
	g_auto(findings_t) faults = { 0 };
	const struct scope scope = plan_scope(plan);
	struct verdict verdict;

	vec_each(change, &plan->changes)
		fail_msg("still to do: %s %s", change->subject, change->text);
	assert_int_equal(plan->sets.count, 0);
	routes->lanes = plan->target->routing->routes->lanes;
	bool sound = verify_tables(&scope, &(struct tables){ .lids = lids, .routes = routes }, TABLES_INSTALLED,
				   &verdict, &faults);

	routes->lanes = (struct lanes){ 0 };
	if (!sound)
		fail_msg("%s: %s", faults.list.items[0].subject, faults.list.items[0].message);
}

uint32_t lab_field(const struct lab *lab, const char *description, unsigned port_number, unsigned field)
{
	return port_get(lab->devices, topology_port(lab->devices, description, port_number), field);
}
