#include "controller/manager/daemon/model.h"

#include "controller/fabric/discover/survey.h"
#include "controller/manager/daemon/agenda.h"
#include "controller/manager/daemon/compare.h"
#include "controller/manager/daemon/configuration.h"
#include "controller/manager/daemon/role.h"
#include "controller/manager/daemon/storage.h"
#include "controller/reconcile/plan/basis.h"
#include "schema/base/date.h"

struct model {
	struct fabric *fabric;
	struct target *target;
	struct findings findings;
	struct baseline *baseline;
	struct fabric *last_fit;
	struct fabric *spare; /* the fabric of the baseline before this one, to make the next of */
	struct plan_basis *basis;
	/* Each has all the differences that there have been, even those that Sets have undone. */
	struct fabric_changes since_baseline, since_basis;
	uint64_t known_until; /* as in struct discover_options, for these tables */
	unsigned known_tables;
	uint64_t generation;
	struct left_out left_out;
	struct path_sls *given_sls;

	bool is_stale, has_changed;
	const char *stale_cause, *noticed_by;
	uint32_t doubted_first, doubted_end; /* the nodes whose tables are among the stale parts */
};

static void clear_baseline(void *data)
{
	struct baseline *baseline = data;

	fabric_unref(baseline->fabric);
	target_unref(baseline->target);
}

struct baseline *baseline_ref(struct baseline *baseline)
{
	return baseline ? g_atomic_rc_box_acquire(baseline) : NULL;
}

void baseline_unref(struct baseline *baseline)
{
	if (baseline)
		g_atomic_rc_box_release_full(baseline, clear_baseline);
}

struct model *model_new(void)
{
	struct model *model = g_new0(struct model, 1);

	model->fabric = fabric_new();
	return model;
}

void model_free(struct model *model)
{
	baseline_unref(model->baseline);
	fabric_unref(model->last_fit);
	fabric_unref(model->spare);
	basis_unref(model->basis);
	fabric_changes_clear(&model->since_baseline);
	fabric_changes_clear(&model->since_basis);
	target_unref(model->target);
	fabric_unref(model->fabric);
	findings_clear(&model->findings);
	idmap_clear(&model->left_out.set_aside);
	vec_free(&model->left_out.stuck);
	path_sls_free(model->given_sls);
	g_free(model);
}

struct fabric *model_fabric(const struct daemon *daemon)
{
	return daemon->model->fabric;
}

struct target *model_target(const struct daemon *daemon)
{
	return daemon->model->target;
}

struct findings *model_findings(const struct daemon *daemon)
{
	return &daemon->model->findings;
}

struct left_out *model_left_out(const struct daemon *daemon)
{
	return &daemon->model->left_out;
}

struct path_sls **model_given_sls(const struct daemon *daemon)
{
	return &daemon->model->given_sls;
}

struct plan_inputs model_plan_inputs(const struct daemon *daemon)
{
	const struct model *model = daemon->model;

	return (struct plan_inputs){ .target = { .spec = current_spec(daemon),
						 .fabric = model->fabric,
						 .memory = storage_memory(daemon),
						 .keyring = current_keys(daemon),
						 .today = date_today(),
						 .moves = MOVES_NEEDED,
						 .given_sls = model->given_sls,
						 .stuck = model->left_out.stuck.items,
						 .stuck_count = model->left_out.stuck.count,
						 .previous = model->target },
				     .reregistration = REREGISTER_NEW };
}

static void find_changes(const struct daemon *daemon)
{
	struct model *model = daemon->model;

	fabric_changes_find(&model->since_baseline, model_before(daemon), model->fabric, model->known_until);
	fabric_changes_add(&model->since_basis, &model->since_baseline);
	/* The full plan that is to come has more use for their memory. */
	if (model->since_basis.beyond_keys)
		basis_unref(g_steal_pointer(&model->basis));
	if (model->since_baseline.beyond_keys)
		fabric_unref(g_steal_pointer(&model->spare));
}

void model_offer_basis(const struct daemon *daemon, struct plan_inputs *inputs)
{
	find_changes(daemon);
	inputs->basis = daemon->model->basis;
	inputs->changes = &daemon->model->since_basis;
}

void model_set_basis(struct daemon *daemon, struct plan_basis *basis)
{
	struct model *model = daemon->model;

	basis_unref(model->basis);
	model->basis = basis_ref(basis);
	fabric_changes_clear(&model->since_basis);
	fabric_changes_add(&model->since_basis, &model->since_baseline);
}

bool model_keeps_names(const struct daemon *daemon)
{
	struct plan_inputs inputs = model_plan_inputs(daemon);

	model_offer_basis(daemon, &inputs);
	return basis_keeps_names(&inputs);
}

struct scope model_scope(const struct daemon *daemon, struct arena *arena, const struct memory *memory)
{
	g_auto(findings_t) ignored = { 0 };

	if (memory == storage_memory(daemon) && model_keeps_names(daemon)) {
		const struct target *target =
			arena_adopt(arena, target_ref(daemon->model->basis->target), (GDestroyNotify)target_unref);

		return (struct scope){ current_spec(daemon), model_fabric(daemon), target->identity };
	}
	return (struct scope){ current_spec(daemon), model_fabric(daemon),
			       identity_resolve(arena, current_spec(daemon), model_fabric(daemon), memory, date_today(),
						&ignored) };
}

char *model_name(const struct daemon *daemon, struct port_place place)
{
	const struct baseline *baseline = model_baseline(daemon);

	if (baseline && fabric_find_node(baseline->fabric, place.node_guid) != NONE)
		return place_name(baseline->fabric, baseline->target, place);
	return place_name(model_fabric(daemon), NULL, place);
}

unsigned model_tables(const struct daemon *daemon)
{
	return (plan_tables_needed(current_spec(daemon)) & ~(unsigned)(DISCOVER_MANAGERS | DISCOVER_MFT)) |
	       (is_master(daemon) ? DISCOVER_MFT : 0);
}

/* SMInfo bypasses the port's own check of M_Key, so the responder must know what the port holds. */
static void tell_responder(const struct daemon *daemon)
{
	const struct fabric *fabric = model_fabric(daemon);
	struct self self = responder_self(daemon->responder);

	if (fabric->local_port == NONE)
		return;
	self.port_guid = fabric_port(fabric, fabric->local_port)->guid;
	self.m_key = field_get64(fabric_port(fabric, fabric->local_port)->info, PI_M_KEY);
	self.m_key_protection = port_get(fabric, fabric->local_port, PI_M_KEY_PROTECTION);
	responder_set_self(daemon->responder, &self);
}

static bool discover_into(const struct daemon *daemon, struct fabric *fabric, unsigned tables, uint64_t known_until,
			  GError **error)
{
	const struct discover_options options = { tables, current_keys(daemon), storage_memory(daemon),
						  &daemon->model->left_out.set_aside, known_until };

	return discover(fabric, daemon->smp, &options, error);
}

bool model_discover(struct daemon *daemon, unsigned tables, GError **error)
{
	struct model *model = daemon->model;
	uint64_t known_until = tables == model->known_tables ? model->known_until : 0;

	model->known_until = 0;
	if (!discover_into(daemon, model->fabric, tables, known_until, error))
		return false;
	model->known_until = model->fabric->clock;
	model->known_tables = tables;
	tell_responder(daemon);
	return true;
}

struct fabric *model_discover_apart(const struct daemon *daemon, unsigned tables, GError **error)
{
	g_autoptr(fabric_t) fabric = fabric_new();

	return discover_into(daemon, fabric, tables, 0, error) ? g_steal_pointer(&fabric) : NULL;
}

bool model_survey(const struct daemon *daemon, struct fabric *fabric, unsigned topics, GError **error)
{
	return survey(fabric, daemon->transport,
		      &(struct survey_options){ topics, .limits = current_settings(daemon)->smp }, error);
}

void model_replace(struct daemon *daemon, struct fabric *copy)
{
	fabric_unref(daemon->model->fabric);
	daemon->model->fabric = copy;
	daemon->model->known_until = 0;
	daemon->model->since_baseline.beyond_keys = true;
	model_advance(daemon);
}

void model_forget_everything(struct daemon *daemon)
{
	struct model *model = daemon->model;

	model_replace(daemon, fabric_new());
	model->is_stale = false;
	model->stale_cause = NULL;
	g_clear_pointer(&model->target, target_unref);
}

void model_mark_stale(struct daemon *daemon, const char *cause)
{
	daemon->model->is_stale = true;
	if (!daemon->model->stale_cause)
		daemon->model->stale_cause = cause;
}

void model_suspect(struct daemon *daemon, uint32_t node, const char *cause)
{
	discover_forget_ports(model_fabric(daemon), node);
	model_mark_stale(daemon, cause);
}

void model_doubt_nodes(struct daemon *daemon, uint32_t first, uint32_t end, const char *cause)
{
	for (uint32_t n = first; n < end; n++)
		discover_forget_node(model_fabric(daemon), n);
	daemon->model->doubted_first = first;
	daemon->model->doubted_end = end;
	model_mark_stale(daemon, cause);
}

bool model_is_stale(const struct daemon *daemon)
{
	return daemon->model->is_stale;
}

bool model_read_stale(struct daemon *daemon, GError **error)
{
	daemon->model->is_stale = false;
	return model_discover(daemon, model_tables(daemon), error);
}

void model_compare(struct daemon *daemon)
{
	struct model *model = daemon->model;

	model->noticed_by = g_steal_pointer(&model->stale_cause);
	find_changes(daemon);
	if (model->baseline && !model->has_changed)
		model->has_changed = fabric_differs(model->baseline->fabric, model->fabric, model->doubted_first,
						    model->doubted_end);
	model->doubted_first = model->doubted_end = 0;
}

bool model_has_changed(const struct daemon *daemon)
{
	return daemon->model->has_changed;
}

const char *model_noticed_by(const struct daemon *daemon)
{
	return daemon->model->noticed_by;
}

void model_settle(struct daemon *daemon, struct target *target)
{
	struct model *model = daemon->model;
	g_autoptr(target_t) earlier = model->target;

	model->target = target ? target_ref(target) : NULL;
	model->has_changed = false;
	model_set_basis(daemon, NULL);
	findings_clear(&model->findings);
	model_advance(daemon);
	tell_responder(daemon);
}

uint64_t model_generation(const struct daemon *daemon)
{
	return daemon->model->generation;
}

void model_advance(struct daemon *daemon)
{
	daemon->model->generation++;
}

void model_drop_baseline(struct daemon *daemon)
{
	baseline_unref(g_steal_pointer(&daemon->model->baseline));
	agenda_want_view(daemon);
}

void model_freeze(struct daemon *daemon)
{
	struct model *model = daemon->model;

	find_changes(daemon);
	struct fabric *spare = g_steal_pointer(&model->spare);
	bool has_changed = model->since_baseline.beyond_keys;
	fabric_changes_clear(&model->since_baseline);
	/* Changes of P_Keys come in runs, and are quick otherwise. For any other, a spare is not worth its memory. */
	if (!has_changed)
		model->spare = fabric_ref(model->baseline->fabric);
	model_drop_baseline(daemon);
	model->baseline = g_atomic_rc_box_new0(struct baseline);
	*model->baseline = (struct baseline){ fabric_refreeze(model->fabric, spare),
					      model->target ? target_ref(model->target) : NULL };
	if (model->target) {
		fabric_unref(model->last_fit);
		model->last_fit = fabric_ref(model->baseline->fabric);
	}
	agenda_set(daemon, TASK_PUBLISH, NEVER);
	if (has_changed)
		responder_learn_lids(daemon->responder, model->fabric);
}

struct baseline *model_baseline(const struct daemon *daemon)
{
	return daemon->model->baseline;
}

const struct fabric *model_before(const struct daemon *daemon)
{
	return daemon->model->baseline ? daemon->model->baseline->fabric : NULL;
}

const struct fabric *model_last_fit(const struct daemon *daemon)
{
	return daemon->model->last_fit;
}
