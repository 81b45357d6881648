#include "controller/reconcile/plan/basis.h"

#include "policies/gate/rest.h"
#include "policies/qos_lanes.h"
#include "schema/fabric/place.h"

bool basis_is_possible(const struct plan_inputs *inputs)
{
	const struct target_inputs *target = &inputs->target;

	return inputs->kind == PLAN_ENFORCE && !inputs->routes_only && target->gate.mode == GATE_ENFORCE &&
	       !target->gate.names.count && !target->beside_manager && !target->given_sls && !target->stuck_count;
}

static GBytes *pack_demand(const struct multicast_demand *demand)
{
	VEC(uint64_t) words = { 0 };

	for (size_t g = 0; demand && g < demand->group_count; g++) {
		const struct multicast_membership *group = &demand->groups[g];

		vec_push(&words, (uint64_t)group->member_count << 16 | group->mlid);
		for (size_t m = 0; m < group->member_count; m++) {
			vec_push(&words, group->members[m].port_guid);
			vec_push(&words, group->members[m].receives);
		}
	}
	return demand ? g_bytes_new_take(words.items, words.count * sizeof *words.items) : NULL;
}

static const struct delegated *delegated_of(const struct target_inputs *inputs)
{
	return inputs->delegated ? inputs->delegated : inputs->memory->delegated;
}

struct plan_basis *basis_new(const struct plan_inputs *inputs, struct target *target)
{
	/* Another manager's path SLs go by who shares a partition. */
	if (!basis_is_possible(inputs) || target->routing->routes->lanes.sl_by_lids)
		return NULL;
	struct plan_basis *basis = g_atomic_rc_box_new0(struct plan_basis);

	basis->target = target_ref(target);
	basis->memory = memory_copy_brief(inputs->target.memory);
	memory_set_delegated(basis->memory, delegated_ref(delegated_of(&inputs->target)));
	basis->keyring = *inputs->target.keyring;
	basis->today = inputs->target.today;
	basis->moves = inputs->target.moves;
	basis->reregistration = inputs->reregistration;
	basis->demand = pack_demand(inputs->target.multicast);
	return basis;
}

struct plan_basis *basis_ref(struct plan_basis *basis)
{
	return basis ? g_atomic_rc_box_acquire(basis) : NULL;
}

static void basis_clear(void *data)
{
	struct plan_basis *basis = data;

	target_unref(basis->target);
	findings_clear(&basis->cabling);
	memory_free(basis->memory);
	g_clear_pointer(&basis->demand, g_bytes_unref);
}

void basis_unref(struct plan_basis *basis)
{
	if (basis)
		g_atomic_rc_box_release_full(basis, basis_clear);
}

/* The policies other than those of P_Keys ask two things of the partitions. */
static bool same_settings(const struct spec *a, const struct spec *b)
{
	return g_str_equal(a->settings_digest, b->settings_digest) &&
	       spec_gives_names_meaning(a) == spec_gives_names_meaning(b) && qos_class_sls(a) == qos_class_sls(b);
}

static bool same_m_keys(const struct keyring *a, const struct keyring *b)
{
	return a->manages_m_key == b->manages_m_key && a->m_keys[0].value == b->m_keys[0].value &&
	       a->m_keys[0].per_port == b->m_keys[0].per_port && a->generated.seed == b->generated.seed &&
	       a->generated.previous_seed == b->generated.previous_seed && a->generated.use == b->generated.use;
}

bool basis_keeps_names(const struct plan_inputs *inputs)
{
	const struct plan_basis *basis = inputs->basis;
	const struct target_inputs *now = &inputs->target;

	return basis && !inputs->changes->beyond_keys && now->today == basis->today &&
	       same_settings(now->spec, basis->target->spec) && memory_same_but_keys(now->memory, basis->memory) &&
	       roster_same_names(now->memory->roster, basis->memory->roster);
}

bool basis_holds(const struct plan_inputs *inputs)
{
	const struct plan_basis *basis = inputs->basis;

	return basis_is_possible(inputs) && basis_keeps_names(inputs) &&
	       inputs->reregistration == basis->reregistration &&
	       same_m_keys(inputs->target.keyring, &basis->keyring) &&
	       roster_same_names(inputs->target.memory->roster, basis->target->gate->roster);
}

static bool names_a_line(const struct findings *findings)
{
	vec_each(finding, &findings->list)
		if (finding->at.file)
			return true;
	return false;
}

bool basis_keeps_routes(const struct plan_inputs *inputs)
{
	const struct plan_basis *basis = inputs->basis;
	const struct spec *spec = basis->target->spec;
	g_autoptr(GBytes) demand = pack_demand(inputs->target.multicast);
	/* Lines may have moved in another reading of the files. */
	bool same_files = inputs->target.spec == (spec->declared ? spec->declared : spec);
	bool same_rings = inputs->target.memory->jobs == basis->memory->jobs &&
			  (spec->routing.traffic == TRAFFIC_UNIFORM ||
			   (same_files && delegated_equal(delegated_of(&inputs->target), basis->memory->delegated)));

	return !basis->writes_routes && !inputs->changes->has_trees && inputs->target.moves == basis->moves &&
	       same_rings &&
	       (demand && basis->demand ? g_bytes_equal(demand, basis->demand) : demand == basis->demand) &&
	       (same_files || (!names_a_line(&basis->target->lasting) && !names_a_line(&basis->cabling)));
}

struct shortcut basis_shortcut(struct arena *arena, const struct plan_inputs *inputs)
{
	const struct fabric *fabric = inputs->target.fabric;
	struct target *base = inputs->basis->target;
	const struct roster *roster = inputs->target.memory->roster;
	uint64_t *focus =
		arena_copy(arena, base->gate->rest->others, bitset_words(fabric->ports.count) * sizeof *focus);

	vec_each(port, &inputs->changes->ports)
		ports_add_link(focus, fabric, *port);
	roster_each_difference(at, roster, base->gate->roster) if (at < base->gate->rest->seen)
		ports_add_link(focus, fabric, fabric_find_place(fabric, roster->entries.items[at].place));
	return (struct shortcut){ base, focus, basis_keeps_routes(inputs) };
}

static bool has_lanes(const struct target *target)
{
	return target->routing->routes->lanes.vl_count > 1 || target->routing->routes->lanes.sl_count > 1;
}

bool shortcut_keeps_settings(const struct shortcut *shortcut, const struct target *target, const struct fabric *fabric)
{
	/* A switch port enforces P_Keys if it is given any. */
	fabric_each_port_in(p, fabric,
			    shortcut->focus) if (!target->pkeys[p] != !shortcut->base->pkeys[p]) return false;
	return !target->gate->severed && (shortcut->keeps_routes || (!has_lanes(target) && !has_lanes(shortcut->base)));
}
