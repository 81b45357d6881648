/* The input is what lies inside the gzip. Whatever is accepted must survive being simulated and managed. */
#include "controller/fabric/discover/discover.h"
#include "controller/fabric/discover/survey.h"
#include "controller/fabric/sim/sim.h"
#include "controller/reconcile/execute/apply.h"
#include "schema/base/gzip.h"
#include "schema/fabric/snapshot.h"
#include "schema/spec/load.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void plan_and_apply(struct fabric *seen, const struct memory *saved, struct smp_pipeline *smp)
{
	g_autoptr(spec_t) spec = spec_default();
	g_autoptr(memory_t) memory = saved ? memory_copy(saved) : memory_new();
	const struct plan_inputs inputs = { .target = { spec, seen, memory, &KEYRING_DEFAULT, .today = 20260101 },
					    .kind = PLAN_REVIEW };
	g_autoptr(GError) error = NULL;
	g_autoptr(plan_t) plan = plan_build(&inputs, &error);
	g_auto(findings_t) hindrances = { 0 };
	struct apply_result result;

	g_assert(!plan != !error);
	if (plan)
		plan_list_hindrances(plan, &hindrances);
	if (!plan || hindrances.list.count || !plan_passes_gate(plan, true, NULL))
		return;
	apply_remember(plan, memory);
	apply_plan(plan, seen, memory, smp, NULL, &result, NULL);
	findings_clear(&result.findings);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const struct spec_smp limits = { .window = 8, .window_per_node = 2, .timeout_ms = 100, .retries = 1 };
	g_autoptr(GBytes) bytes = gzip_compress(data, size);
	g_auto(snapshot_t) snapshot = { 0 };

	if (!snapshot_decode("fuzz", bytes, &snapshot, NULL))
		return 0;
	g_autoptr(sim_t) sim = sim_new(g_steal_pointer(&snapshot.fabric), SIM_CLOCK_VIRTUAL);
	g_autoptr(transport_t) transport = sim_attach(sim, NONE);
	g_autoptr(smp_pipeline_t) smp = smp_pipeline_new(transport, &limits);
	g_autoptr(fabric_t) seen = fabric_new();

	if (discover(seen, smp, &(struct discover_options){ DISCOVER_EVERYTHING, .keyring = &KEYRING_DEFAULT }, NULL) &&
	    survey(seen, transport, &(struct survey_options){ TOPIC_INVENTORY | TOPIC_BIT_ERRORS, .limits = limits },
		   NULL))
		plan_and_apply(seen, snapshot.memory, smp);
	g_autoptr(GBytes) saved = snapshot_encode(sim_fabric(sim), snapshot.memory, snapshot.taken);
	g_auto(snapshot_t) again = { 0 };

	g_assert(snapshot_decode("saved", saved, &again, NULL));
	return 0;
}
