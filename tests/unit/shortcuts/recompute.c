#include "tests/unit/shortcuts/recompute.h"

#include "controller/fabric/discover/discover.h"
#include "controller/manager/sa/view.h"
#include "controller/reconcile/execute/apply.h"
#include "controller/reconcile/plan/basis.h"
#include "controller/reconcile/state/memory_file.h"
#include "controller/reconcile/state/state.h"
#include "policies/ports.h"
#include "schema/fabric/snapshot.h"
#include "tests/support/test.h"

struct shortcut_counts shortcut_counts;

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker chooses these names. */
#define WRAPPED(name) __typeof__(name) __real_##name, __wrap_##name
WRAPPED(plan_build);
WRAPPED(basis_keeps_names);
WRAPPED(discover);
WRAPPED(fabric_changes_find);
WRAPPED(fabric_refreeze);
WRAPPED(sa_view_new);
WRAPPED(memory_file_update);

/* Takes over both. */
static void expect_same_bytes(GBytes *a, GBytes *b)
{
	assert_true(g_bytes_equal(a, b));
	g_bytes_unref(a);
	g_bytes_unref(b);
}

static void describe_findings(GString *text, const char *title, const struct findings *findings)
{
	vec_each(finding, &findings->list)
		g_string_append_printf(text, "%s %d %d %s line %u: %s\n", title, finding->kind, finding->severity,
				       finding->subject, finding->at.line, finding->message);
}

static void describe_sets(GString *text, const struct plan *plan)
{
	vec_each(set, &plan->sets) {
		g_autofree char *data = g_base64_encode(set->data, SMP_DATA_SIZE);

		g_string_append_printf(text, "Set %u.%u port %u %x %x %x %s\n", set->stage, set->phase, set->port,
				       set->attribute, set->modifier, set->fields, data);
	}
	vec_each(change, &plan->changes)
		g_string_append_printf(text, "%c %s %s, line %u\n", change->action, change->subject, change->text,
				       change->at.line);
}

static void describe_ports(GString *text, const struct plan *plan)
{
	const struct target *target = plan->target;

	for (uint32_t p = 0; p < plan->fabric->ports.count; p++) {
		uint8_t wanted[SMP_DATA_SIZE];

		port_wanted(target, plan->fabric, p, wanted);
		g_autofree char *settings = g_base64_encode(wanted, sizeof wanted);

		g_string_append_printf(text, "port %u, LID %u, %s%s", p, target->lids->base[p], settings,
				       target->pkeys[p] ? ", keys" : "");
		for (unsigned i = 0; target->pkeys[p] && i < fabric_port(plan->fabric, p)->pkey_count; i++)
			if (target->pkeys[p][i])
				g_string_append_printf(text, " %u:%x", i, target->pkeys[p][i]);
		g_string_append_c(text, '\n');
	}
}

static char *describe_plan(const struct plan *plan)
{
	const struct gate *gate = plan->target->gate;
	GString *text = g_string_new(NULL);

	g_string_printf(text, "%zu disrupted, %zu waiting, cap %u, flags %d %d %d %d\n", plan->disrupted_ports,
			gate->waiting, gate->max_disrupted_ports, gate->disputes_names, gate->is_other_fabric,
			plan->ends_takeover, plan->target->routing->may_improve);
	describe_findings(text, "objection", &gate->objections);
	describe_findings(text, "refusal", &gate->refusals);
	describe_findings(text, "finding", &plan->findings);
	describe_sets(text, plan);
	describe_ports(text, plan);
	return g_string_free(text, FALSE);
}

/* With its roster and its routing. */
static GBytes *memory_after(const struct plan *plan, const struct memory *before)
{
	g_autoptr(memory_t) memory = memory_copy(before);

	apply_remember(plan, memory);
	return memory_encode(memory);
}

struct plan *__wrap_plan_build(const struct plan_inputs *inputs, GError **error)
{
	struct plan *plan = __real_plan_build(inputs, error);
	struct plan_inputs afresh = *inputs;

	if (!plan || !plan->is_shortcut)
		return plan;
	afresh.basis = NULL;
	g_autoptr(plan_t) full = __real_plan_build(&afresh, NULL);

	assert_non_null(full);
	g_autofree char *ours = describe_plan(plan), *theirs = describe_plan(full);

	assert_string_equal(ours, theirs);
	expect_same_bytes(memory_after(plan, inputs->target.memory), memory_after(full, inputs->target.memory));
	shortcut_counts.plans++;
	shortcut_counts.plans_with_sets += plan->sets.count > 0;
	shortcut_counts.plans_with_new_routes += !plan->target->origin;
	shortcut_counts.plans_objected_to += !plan_passes_gate(plan, false, NULL);
	shortcut_counts.plans_with_ports_waiting += plan->target->gate->waiting > 0;
	return plan;
}

bool __wrap_basis_keeps_names(const struct plan_inputs *inputs)
{
	const struct target_inputs *now = &inputs->target;

	if (!__real_basis_keeps_names(inputs))
		return false;
	g_autoptr(arena_t) arena = arena_new();
	const struct identity *kept = inputs->basis->target->identity;
	const struct identity *full = identity_resolve(arena, now->spec, now->fabric, now->memory, now->today, NULL);

	for (uint32_t n = 0; n < now->fabric->nodes.count; n++) {
		assert_string_equal(kept->name[n], full->name[n]);
		assert_int_equal(kept->declared[n], full->declared[n]);
		assert_int_equal(kept->host_name[n].status, full->host_name[n].status);
	}
	assert_memory_equal(kept->use, full->use, now->fabric->ports.count);
	assert_memory_equal(kept->quarantined, full->quarantined, now->fabric->ports.count);
	shortcut_counts.identities++;
	return true;
}

bool __wrap_discover(struct fabric *fabric, struct smp_pipeline *smp, const struct discover_options *options,
		     GError **error)
{
	struct discover_options everywhere = *options;

	if (!__real_discover(fabric, smp, options, error))
		return false;
	if (!options->known_until || options->tables & DISCOVER_MANAGERS)
		return true;
	uint64_t gets = smp_counters(smp)->gets;

	everywhere.known_until = 0;
	assert_true(__real_discover(fabric, smp, &everywhere, NULL));
	assert_int_equal(smp_counters(smp)->gets, gets);
	shortcut_counts.discoveries++;
	return true;
}

/* Any node that has changed has been touched. */
void __wrap_fabric_changes_find(struct fabric_changes *changes, const struct fabric *before, struct fabric *fabric,
				uint64_t known_until)
{
	g_autoptr(fabric_t) twin = fabric_freeze(fabric);
	struct fabric_changes full = { 0 };

	fabric_touch_all(twin);
	__real_fabric_changes_find(&full, before, twin, UINT64_MAX);
	__real_fabric_changes_find(changes, before, fabric, known_until);
	size_t ports = changes->ports.count;

	assert_true(changes->beyond_keys >= full.beyond_keys && changes->has_trees >= full.has_trees);
	fabric_changes_add(changes, &full);
	assert_int_equal(changes->ports.count, ports);
	for (uint32_t n = 0; before && n < fabric->nodes.count; n++)
		assert_true(node_may_differ(before, fabric, n) || !node_may_differ(before, twin, n));
	fabric_changes_clear(&full);
}

struct fabric *__wrap_fabric_refreeze(struct fabric *fabric, struct fabric *spare)
{
	struct fabric *frozen = __real_fabric_refreeze(fabric, spare);

	expect_same_bytes(snapshot_encode(frozen, NULL, 0), snapshot_encode(fabric, NULL, 0));
	for (uint32_t p = 0; p < fabric->ports.count; p++) {
		assert_true(fabric_port(frozen, p)->m_key == fabric_port(fabric, p)->m_key);
		assert_int_equal(port_node(frozen, p)->via, port_node(fabric, p)->via);
	}
	shortcut_counts.frozen_copies += frozen->replaced_ports > 0;
	return frozen;
}

struct view *__wrap_sa_view_new(struct fabric *fabric, struct target *target, uint64_t sa_key,
				enum membership_source membership, const struct view *previous)
{
	struct view *view = __real_sa_view_new(fabric, target, sa_key, membership, previous);

	if (!previous || view->keysets != previous->keysets)
		return view;
	g_autoptr(view_t) full = __real_sa_view_new(fabric_ref(fabric), target, sa_key, membership, NULL);

	for (uint32_t p = 0; p < fabric->ports.count; p++) {
		const struct view_port *ours = &view->ports[p], *theirs = &full->ports[p];

		assert_true(ours->mbps == theirs->mbps && ours->mtu == theirs->mtu &&
			    ours->rate_codes == theirs->rate_codes);
		assert_int_equal(ours->keys.count, theirs->keys.count);
		assert_memory_equal(ours->keys.keys, theirs->keys.keys, ours->keys.count * sizeof *ours->keys.keys);
	}
	assert_int_equal(view->endports.count, full->endports.count);
	assert_true(view->least_mtu == full->least_mtu && view->least_mbps == full->least_mbps &&
		    view->router == full->router && view->mlid_capacity == full->mlid_capacity);
	shortcut_counts.views++;
	return view;
}

bool __wrap_memory_file_update(struct memory_file *file, const char *directory, const struct memory *memory,
			       GError **error)
{
	size_t room = file->room;

	if (!__real_memory_file_update(file, directory, memory, error))
		return false;
	g_auto(findings_t) findings = { 0 };
	g_autoptr(GBytes) whole = memory_encode(memory);
	g_autoptr(memory_t) expected = memory_decode(whole, NULL, NULL);
	g_autoptr(memory_t) stored = state_load_memory(directory, &findings, NULL);

	expect_same_bytes(memory_encode(stored), memory_encode(expected));
	shortcut_counts.appended_memories += file->room < room;
	return true;
}
/* NOLINTEND(bugprone-reserved-identifier) */
