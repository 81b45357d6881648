#include "controller/fabric/discover/discover.h"
#include "controller/reconcile/plan/assess.h"
#include "controller/reconcile/plan/basis.h"
#include "policies/cabling/cabling.h"
#include "policies/firmware.h"
#include "policies/fit.h"
#include "policies/managers.h"
#include "policies/multicast/multicast.h"
#include "policies/obstacles.h"
#include "policies/takeover.h"
#include "policies/virtual_ports.h"
#include "schema/base/bitset.h"
#include "schema/fabric/vendor.h"

static struct plan *plan_new(const struct fabric *fabric)
{
	struct plan *plan = g_new0(struct plan, 1);

	plan->arena = arena_new();
	plan->fabric = fabric;
	return plan;
}

void plan_free(struct plan *plan)
{
	if (!plan)
		return;
	vec_free(&plan->sets);
	vec_free(&plan->changes);
	findings_clear(&plan->findings);
	findings_clear(&plan->installed);
	observed_routes_clear(&plan->observed);
	basis_unref(plan->basis);
	target_unref(plan->target);
	arena_free(plan->arena);
	g_free(plan);
}

static struct builder builder_for(struct plan *plan, const struct plan_inputs *inputs)
{
	size_t words = bitset_words(plan->fabric->ports.count);

	return (struct builder){ .plan = plan,
				 .inputs = inputs,
				 .scope = plan_scope(plan),
				 .known_unkept = { .memory = inputs->target.memory },
				 .disrupted = arena_array(plan->arena, uint64_t, words),
				 .isls = arena_array(plan->arena, uint64_t, words) };
}

/* LIDs above the new tables are being given up, so the way there need not protect them. */
static void drop_lids_above(struct lid_map *lids, unsigned top)
{
	for (unsigned lid = top + 1; lid <= lids->top; lid++) {
		uint32_t port = lids->owner[lid];

		if (port == NONE)
			continue;
		for (unsigned owned = lids->base[port]; lids->owner[owned] == port;
		     owned = MIN(owned + 1, LID_UNICAST_MAX))
			lids->owner[owned] = NONE;
		lids->base[port] = lids->lmc[port] = 0;
	}
	while (lids->top && lids->owner[lids->top] == NONE)
		lids->top--;
}

static bool check_fabric(const struct builder *builder, GError **error)
{
	const struct plan_inputs *inputs = builder->inputs;
	struct plan *plan = builder->plan;

	g_auto(findings_t) cabling = { 0 };

	if (builder->shortcut && builder->shortcut->keeps_routes)
		findings_append(&cabling, &inputs->basis->cabling);
	else
		cabling_check(&builder->scope, inputs->target.today, &cabling);
	findings_append(&plan->findings, &cabling);
	if (plan->basis)
		findings_append(&plan->basis->cabling, &cabling);
	if (inputs->kind != PLAN_AUDIT &&
	    ((inputs->target.beside_manager && !managers_master_is_ours(plan->fabric, inputs->target.memory)) ||
	     (takeover_is_due(plan->fabric, inputs->target.memory) &&
	      takeover_follows_stranger(plan->fabric, inputs->target.memory))))
		takeover_check(plan->fabric, &plan->findings);
	if (inputs->kind == PLAN_REVIEW)
		obstacles_find(&builder->scope, takeover_follows_stranger(plan->fabric, inputs->target.memory),
			       &plan->findings);
	obstacles_note_idle_planes(&builder->scope, &plan->findings);
	virtual_ports_check(&builder->scope, plan->target->pkeys, &plan->findings);
	if (!firmware_check(&builder->scope, &plan->findings, error))
		return false;
	/* Where an SA runs, its manager judges the others itself. */
	return inputs->reregistration != REREGISTER_NONE ||
	       managers_check(&builder->scope, inputs->target.memory, &plan->findings, error);
}

/* `with_trees` has the installed multicast trees count, if the target has any. */
static struct transition order_routes(struct plan *plan, const struct lid_map *installed_lids, bool with_trees)
{
	const struct target *target = plan->target;
	const struct scope scope = plan_scope(plan);
	g_autoptr(multicast_routes_t) trees = with_trees && target->multicast
						      ? multicast_routes_installed(plan->fabric, plan->observed.tables)
						      : NULL;
	const struct tables installed = { .lids = installed_lids, .routes = plan->observed.tables, .multicast = trees };
	const struct tables intended = { target->lids, target->routing->routes, target->multicast, NULL,
					 plan->observed.wiring };

	return transition_plan(plan->arena, &scope, &installed, &intended, target->proof);
}

static void plan_routes(struct builder *builder, const struct transition *way)
{
	if (way->pruned_trees)
		prune_multicast(builder, way->pruned_trees);
	diff_routes(builder, way);
	if (builder->plan->target->multicast)
		diff_multicast(builder, builder->plan->target->multicast);
}

/* Lanes must be mapped first, and a switch that is stuck may have to lose its links. */
bool plan_can_reroute(const struct target *previous)
{
	const struct lanes *lanes = &previous->routing->routes->lanes;

	return lanes->vl_count <= 1 && lanes->sl_count <= 1 && !previous->stuck;
}

/* Whether every LID is in place, no lane has to be mapped, and every cable and switch of the routes is in service. */
static bool tables_stand_alone(const struct builder *builder, const struct lid_map *installed)
{
	const struct plan *plan = builder->plan;
	const struct lid_map *wanted = plan->target->lids;

	vec_each(set, &plan->sets)
		if (set->stage < STAGE_ROUTES)
			return false;
	for (size_t word = 0; word < bitset_words(plan->fabric->ports.count); word++)
		if (builder->isls[word])
			return false;
	return plan_can_reroute(plan->target) && !plan->target->routing->moves_path_sls &&
	       installed->top == wanted->top &&
	       !memcmp(installed->owner, wanted->owner, (wanted->top + 1U) * sizeof *wanted->owner);
}

static void plan_or_keep_routes(struct builder *builder, const struct transition *way)
{
	struct plan *plan = builder->plan;

	if (builder->shortcut && builder->shortcut->keeps_routes)
		builder->unkept = builder->inputs->basis->unkept_by_switches;
	else
		plan_routes(builder, way);
	if (!plan->basis)
		return;
	plan->basis->unkept_by_switches = builder->unkept;
	plan->basis->writes_routes = plan->sets.count || plan->changes.count;
}

/* A plan that has to change any is no basis for the next. */
static void plan_settings(struct builder *builder)
{
	struct plan *plan = builder->plan;
	size_t steps = plan->sets.count + plan->changes.count;

	unkept_report(&builder->unkept, &builder->scope, &plan->findings);
	builder->unkept = builder->shortcut ? builder->inputs->basis->unkept_by_ports : (struct unkept_tally){ 0 };
	if (!builder->shortcut) {
		diff_ports(builder);
		diff_qos(builder);
	}
	if (plan->sets.count + plan->changes.count > steps)
		basis_unref(g_steal_pointer(&plan->basis));
	if (plan->basis)
		plan->basis->unkept_by_ports = builder->unkept;
}

static bool plan_everything(struct builder *builder, const struct transition *way, GError **error)
{
	enum plan_kind kind = builder->inputs->kind;

	if (!check_fabric(builder, error))
		return false;
	if (kind != PLAN_ENFORCE) {
		g_autoptr(lid_map_t) installed_lids = lid_map_installed(builder->plan->fabric);

		assess_installed(builder, installed_lids);
	}
	if (kind == PLAN_REVIEW && !assess_intended(builder, error))
		return false;
	if (kind != PLAN_AUDIT) {
		rewrite_doubtful_tables(builder);
		plan_or_keep_routes(builder, way);
		diff_names(builder);
	}
	diff_pkeys(builder);
	plan_settings(builder);
	return true;
}

/* A plan that has its target and the order of its routes, and no Sets yet. */
struct outline {
	struct plan *plan;
	struct lid_map *installed_lids;
	enum route_moves moves;
	struct transition way;
	struct shortcut shortcut; /* without a base, unless it has taken one */
};

static void outline_clear(struct outline *outline)
{
	plan_free(outline->plan);
	lid_map_free(outline->installed_lids);
}

typedef struct outline outline_t;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(outline_t, outline_clear)

/* Leaves no trace if it does not get there, so that errors are those of a full plan. */
static void take_shortcut(struct outline *outline, const struct plan_inputs *inputs)
{
	struct plan *plan = outline->plan;
	const struct shortcut shortcut = basis_shortcut(plan->arena, inputs);

	plan->target = target_follow(&inputs->target, &shortcut, &plan->observed, &plan->findings, NULL);
	plan->is_shortcut = plan->target && shortcut_keeps_settings(&shortcut, plan->target, plan->fabric);
	if (plan->is_shortcut) {
		outline->shortcut = shortcut;
		return;
	}
	plan_free(plan);
	outline->plan = plan_new(inputs->target.fabric);
}

static bool outline_make(struct outline *outline, const struct plan_inputs *inputs, enum route_moves moves,
			 GError **error)
{
	static const enum target_parts parts[] = { [PLAN_AUDIT] = TARGET_PORTS, [PLAN_REROUTE] = TARGET_ROUTES };
	struct target_inputs target_inputs = inputs->target;

	outline->plan = plan_new(inputs->target.fabric);
	if (moves == inputs->target.moves && basis_holds(inputs))
		take_shortcut(outline, inputs);
	struct plan *plan = outline->plan;

	target_inputs.moves = outline->moves = moves;
	if (inputs->kind == PLAN_AUDIT)
		target_inputs.gate = (struct gate_request){ .mode = GATE_AUDIT };
	if (!plan->target)
		plan->target =
			target_compute(&target_inputs, parts[inputs->kind], &plan->observed, &plan->findings, error);
	if (!plan->target || inputs->kind == PLAN_AUDIT || outline->shortcut.keeps_routes)
		return plan->target;
	outline->installed_lids = lid_map_installed(plan->fabric);
	drop_lids_above(outline->installed_lids, plan->observed.tables->top);
	outline->way = order_routes(plan, outline->installed_lids, true);
	return true;
}

/* Without the trees, which only the daemon knows: it must choose the same routes as a command. */
static uint64_t pairs_paused(const struct outline *outline)
{
	if (!outline->way.paused_pairs || !outline->plan->target->multicast)
		return outline->way.paused_pairs;
	return order_routes(outline->plan, outline->installed_lids, false).paused_pairs;
}

/* A better balance is not worth a pause, unless somebody asks for it. */
static void drop_disruptive_moves(struct outline *outline, const struct plan_inputs *inputs)
{
	uint64_t paused = outline->plan->target->routing->may_move_fewer ? pairs_paused(outline) : 0;
	g_auto(outline_t) other = { 0 };

	if (!paused || !outline_make(&other, inputs, MOVES_FEWEST, NULL) || pairs_paused(&other) >= paused)
		return;
	const struct outline dropped = *outline;

	*outline = other;
	other = dropped;
}

struct plan *plan_build(const struct plan_inputs *inputs, GError **error)
{
	g_auto(outline_t) outline = { 0 };

	if (!outline_make(&outline, inputs, inputs->target.moves, error))
		return NULL;
	drop_disruptive_moves(&outline, inputs);
	struct plan *plan = outline.plan;
	struct builder builder = builder_for(plan, inputs);

	builder.shortcut = plan->is_shortcut ? &outline.shortcut : NULL;
	plan->basis = outline.moves == inputs->target.moves ? basis_new(inputs, plan->target) : NULL;
	plan->after = plan->target->quality;
	if (inputs->kind == PLAN_REROUTE) {
		plan_routes(&builder, &outline.way);
		if (!tables_stand_alone(&builder, outline.installed_lids))
			plan->sets.count = plan->changes.count = 0;
	} else if (!plan_everything(&builder, &outline.way, error)) {
		return NULL;
	}
	builder_finish(&builder);
	return g_steal_pointer(&outline.plan);
}

struct plan *plan_multicast(const struct fabric *fabric, struct target *target, const struct multicast_demand *demand,
			    const struct memory *memory, GError **error)
{
	g_autoptr(plan_t) plan = plan_new(fabric);
	const struct plan_inputs inputs = { .target.memory = memory };

	plan->target = target_ref(target);
	struct builder builder = builder_for(plan, &inputs);
	g_autoptr(multicast_routes_t) multicast =
		target->stuck ? fit_trees(target, &builder.scope, demand, error)
			      : multicast_compute(&builder.scope, target->routing->routes, demand, &plan->findings);

	if (!multicast)
		return NULL;
	diff_multicast(&builder, multicast);
	const struct tables intended = { target->lids, target->routing->routes, multicast, demand, NULL };
	bool unproven = plan->sets.count && !target->stuck;
	g_autoptr(proof_t) proof = unproven ? proof_make(&builder.scope, &intended, target->proof) : NULL;

	if (unproven && !proof &&
	    !target_verify(target, &builder.scope, &intended, &plan->after, &plan->findings, error))
		return NULL;
	builder_finish(&builder);
	return g_steal_pointer(&plan);
}

unsigned plan_tables_needed(const struct spec *spec)
{
	return DISCOVER_PKEYS | DISCOVER_LFT | DISCOVER_MANAGERS | (qos_manages_tables(spec) ? DISCOVER_QOS : 0);
}

unsigned plan_topics_needed(const struct spec *spec)
{
	return TOPIC_ADAPTIVE_ROUTING | TOPIC_VIRTUAL_PORTS | TOPIC_FDR10 |
	       (spec->topology.firmware.count ? TOPIC_FIRMWARE : 0);
}

const char *stage_name(enum stage stage)
{
	static const char *const names[STAGE_COUNT] = {
		[STAGE_REVOKE] = "revoking P_Keys",
		[STAGE_GRANT] = "granting P_Keys",
		[STAGE_ADDRESS] = "assigning LIDs",
		[STAGE_REWRITE] = "writing routes again",
		[STAGE_SWITCH] = "configuring switches",
		[STAGE_LINK] = "configuring links",
		[STAGE_BOUNCE] = "restarting links",
		[STAGE_RELINK] = "configuring restarted links",
		[STAGE_QOS] = "programming QoS",
		[STAGE_PRELOAD] = "loading new switches",
		[STAGE_ARM_ISLS] = "arming switch links",
		[STAGE_ACTIVATE_ISLS] = "activating switch links",
		[STAGE_ROUTES] = "writing routes",
		[STAGE_TOP] = "extending tables",
		[STAGE_MULTICAST] = "writing multicast trees",
		[STAGE_ARM] = "arming ports",
		[STAGE_ACTIVATE] = "activating ports",
		[STAGE_POWER] = "disabling and enabling ports",
		[STAGE_REREGISTER] = "asking hosts to register",
	};

	return names[stage];
}
