/*
 * A file that loads is tried on the fabric that it declares, as `--sim declared` would. It is refused with a reason,
 * or its plan applies, and then leaves nothing to do.
 */
#include "controller/fabric/sim/declared.h"
#include "controller/report/report.h"
#include "schema/base/file.h"
#include "schema/spec/load.h"
#include "tests/support/lab.h"
#include "tests/support/topologies.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Larger fabrics only slow the search. */
enum { MAX_NODES = 64 };

static struct plan *plan_afresh(struct lab *lab)
{
	g_autoptr(GError) error = NULL;

	lab_restart(lab);
	lab_update(lab);
	struct plan *plan = lab_try_plan(lab, &error);

	g_assert(!plan != !error);
	return plan;
}

static void render(const struct plan *plan)
{
	g_autoptr(report_t) report = report_of_plan(plan, NULL);
	g_autoptr(GString) out = g_string_new(NULL);

	report_render(report, &(struct report_style){ .format = FORMAT_TEXT }, out);
	g_assert(g_utf8_validate(out->str, (gssize)out->len, NULL) && !strchr(out->str, '\033'));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	g_autofree char *text = file_decode_text("fuzz.yaml", data, size, NULL);
	g_auto(diags_t) diags = { 0 };
	g_autoptr(spec_t) spec = text ? spec_load_text("fuzz.yaml", text, &diags) : NULL;

	if (!spec || spec->topology.nodes.count > MAX_NODES)
		return 0;
	struct fabric *declared = declared_fabric(spec, NULL);
	g_autoptr(lab_t) lab = lab_new(declared ? declared : topology_two_level(2, 2, 2));

	spec_unref(lab->spec);
	lab->spec = spec_ref(spec);
	g_autoptr(plan_t) plan = plan_afresh(lab);

	if (!plan)
		return 0;
	render(plan);
	g_auto(findings_t) hindrances = { 0 };

	plan_list_hindrances(plan, &hindrances);
	if (hindrances.list.count || !plan_passes_gate(plan, true, NULL) || !lab_try_apply(lab, plan, NULL))
		return 0;
	g_autoptr(plan_t) again = plan_afresh(lab);

	/* A link that was switched off takes what lay behind it out of sight, which is a new fabric to plan for. */
	g_assert(lab->memory->disabled.count || (again && !again->sets.count));
	return 0;
}
