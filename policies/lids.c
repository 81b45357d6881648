#include "policies/lids.h"

#include "policies/misfit.h"
#include "schema/base/text.h"
#include "schema/fabric/planes.h"

/* Stands for the unknown owner of a LID that is routed to a node that does not answer. */
#define UNKNOWN_OWNER UINT64_MAX

struct claimant {
	uint32_t port;
	uint8_t lmc;
	/* The order of new LIDs: a leaf's hosts are neighbours, so a failure touches few table blocks. */
	uint8_t class, switch_port;
	uint64_t switch_guid, guid;
	const struct remembered_lid *remembered;
};

struct assignment {
	const struct scope *scope;
	struct lid_map *lids;
	VEC(struct claimant) claimants; /* those not settled at first sight */
	size_t ports, lids_needed;
	uint64_t *kept_for; /* by LID: a port GUID, or 0 */
	uint64_t *pinned_for;
	unsigned limit; /* the highest LID that every switch can forward */
	VEC(const struct node *) live_switches;
	unsigned live_top; /* the highest LID that any of those forwards */
};

static const struct node *smallest_switch(const struct fabric *fabric)
{
	const struct node *smallest = NULL;

	vec_each(node, &fabric->nodes)
		if (node->type == NODE_SWITCH && (!smallest || field_get(node->switch_info, SI_LINEAR_CAP) <
								       field_get(smallest->switch_info, SI_LINEAR_CAP)))
			smallest = node;
	return smallest;
}

static unsigned lid_limit(const struct fabric *fabric)
{
	const struct node *smallest = smallest_switch(fabric);

	return smallest ? MIN(field_get(smallest->switch_info, SI_LINEAR_CAP) - 1, LID_UNICAST_MAX) : LID_UNICAST_MAX;
}

static int by_place(const void *left, const void *right)
{
	const struct claimant *a = left;
	const struct claimant *b = right;

	if (a->class != b->class)
		return COMPARE(a->class, b->class);
	if (a->switch_guid != b->switch_guid)
		return COMPARE(a->switch_guid, b->switch_guid);
	return a->switch_port == b->switch_port ? COMPARE(a->guid, b->guid) : COMPARE(a->switch_port, b->switch_port);
}

static void keep_range(uint64_t *kept_for, unsigned base, unsigned lmc, uint64_t guid)
{
	for (unsigned lid = base; lid < base + (1U << MIN(lmc, 7)) && lid <= LID_UNICAST_MAX; lid++)
		kept_for[lid] = guid;
}

static void keep_for_absentees(struct assignment *work, const struct memory *memory)
{
	const struct fabric *fabric = work->scope->fabric;

	for (uint32_t p = 0; p < fabric->ports.count; p++) {
		if (!fabric_port(fabric, p)->fault || port_get(fabric, p, PI_STATE) != PORT_ACTIVE)
			continue;
		for (unsigned lid = 1; lid <= node_lft_top(port_node(fabric, p)); lid++)
			if (node_forwards(port_node(fabric, p), lid) == fabric_port(fabric, p)->number)
				work->kept_for[lid] = UNKNOWN_OWNER;
	}
	vec_each(entry, &memory->lids)
		keep_range(work->kept_for, entry->lid, entry->lmc, entry->port_guid);
}

static bool is_for_another(const uint64_t *kept_for, unsigned base, const struct claimant *claimant)
{
	for (unsigned lid = base; lid < base + (1U << claimant->lmc); lid++)
		if (kept_for[lid] && kept_for[lid] != claimant->guid)
			return true;
	return false;
}

static bool take(struct assignment *work, const struct claimant *claimant, unsigned base, bool respect_absentees)
{
	if (work->lids->base[claimant->port] || base + (1U << claimant->lmc) - 1 > work->limit ||
	    is_for_another(work->pinned_for, base, claimant) ||
	    (respect_absentees && is_for_another(work->kept_for, base, claimant)))
		return false;
	return lid_map_claim(work->lids, claimant->port, base, claimant->lmc);
}

static bool take_pinned(struct assignment *work, GError **error)
{
	const struct scope *scope = work->scope;

	vec_each(pin, &scope->spec->subnet.lids) {
		uint32_t port = fabric_find_port(scope->fabric, pin->port_guid);
		bool present = port != NONE && port_is_endport(scope->fabric, port) &&
			       scope->identity->use[port] < USE_ISOLATED;
		unsigned lmc = present && port_on_switch(scope->fabric, port) ? 0 : scope->spec->subnet.lmc;

		if (present &&
		    (pin->lid + (1U << lmc) - 1 > work->limit || !lid_map_claim(work->lids, port, pin->lid, lmc)))
			return error_set_at(error, pin->at,
					    "%s cannot have LID %u; pin a multiple of %u, at most %u, whose range "
					    "overlaps no other pin",
					    scope->identity->name[fabric_port(scope->fabric, port)->node], pin->lid,
					    1U << lmc, work->limit + 1 - (1U << lmc));
		keep_range(work->pinned_for, pin->lid, pin->lid % (1U << lmc) ? 0 : lmc, pin->port_guid);
	}
	return true;
}

/* A switch's port 0 may read Active from power-on, so it is its links that tell. */
static bool endport_is_live(const struct fabric *fabric, uint32_t port)
{
	return port_on_switch(fabric, port) ? node_is_live(fabric, fabric_port(fabric, port)->node)
					    : port_get(fabric, port, PI_STATE) == PORT_ACTIVE;
}

/* Most ports are using the very LIDs that we gave them, which no other can then claim before them. */
static bool settle(struct assignment *work, const struct claimant *claimant)
{
	const struct fabric *fabric = work->scope->fabric;
	unsigned lid = port_get(fabric, claimant->port, PI_LID);

	return lid <= LID_UNICAST_MAX && work->kept_for[lid] == claimant->guid &&
	       port_get(fabric, claimant->port, PI_LMC) == claimant->lmc && endport_is_live(fabric, claimant->port) &&
	       take(work, claimant, lid, true);
}

static void list_claimants(struct assignment *work, const struct memory *memory)
{
	const struct fabric *fabric = work->scope->fabric;
	struct idmap listed = { 0 };

	for (uint32_t p = 0; p < fabric->ports.count; p++) {
		if (!port_is_endport(fabric, p) || port_is_further_plane(fabric, p) ||
		    (work->scope->identity->use[p] >= USE_ISOLATED && p != fabric->local_port))
			continue;
		const struct port *port = fabric_port(fabric, p);
		struct claimant claimant = { .port = p, .guid = port->guid };

		claimant.lmc = port->on_switch ? 0 : (uint8_t)work->scope->spec->subnet.lmc;
		work->ports++;
		work->lids_needed += 1U << claimant.lmc;
		if (work->lids->base[p] || settle(work, &claimant))
			continue;
		claimant.class = port->on_switch ? 2 : node_is_aggregation(fabric, port->node);
		if (port->peer != NONE) {
			claimant.switch_guid = port_node(fabric, port->peer)->guid;
			claimant.switch_port = fabric_port(fabric, port->peer)->number;
		}
		idmap_put(&listed, port->guid, (uint32_t)work->claimants.count);
		vec_push(&work->claimants, claimant);
	}
	vec_each(entry, &memory->lids)
		if (idmap_get(&listed, entry->port_guid) != NONE)
			work->claimants.items[idmap_get(&listed, entry->port_guid)].remembered = entry;
	vec_sort(&work->claimants, by_place);
	idmap_clear(&listed);
}

static void list_live_switches(struct assignment *work)
{
	const struct fabric *fabric = work->scope->fabric;

	for (uint32_t n = 0; work->claimants.count && n < fabric->nodes.count; n++) {
		if (fabric_node(fabric, n)->type != NODE_SWITCH || !node_is_live(fabric, n))
			continue;
		vec_push(&work->live_switches, fabric_node(fabric, n));
		work->live_top = MAX(work->live_top, node_lft_top(fabric_node(fabric, n)));
	}
}

/* A port may come with a LID from its past, which a virtual port of a working host has got since. */
static bool leads_to_another_host(const struct assignment *work, const struct claimant *claimant, unsigned lid)
{
	const struct fabric *fabric = work->scope->fabric;

	vec_each(node, &work->live_switches) {
		unsigned number = node_forwards(*node, lid);
		uint32_t exit = (*node)->first_port + number;

		if (number <= (*node)->port_count && port_faces_endport(fabric, exit) &&
		    fabric_port(fabric, exit)->peer != claimant->port &&
		    port_get(fabric, exit, PI_STATE) == PORT_ACTIVE)
			return true;
	}
	return false;
}

/* Where two ports hold one LID, the one that is using it keeps it, and then the one that we gave it to. */
static void take_installed(struct assignment *work)
{
	const struct fabric *fabric = work->scope->fabric;

	for (unsigned pass = 0; pass < 5; pass++) {
		vec_each(claimant, &work->claimants) {
			if (work->lids->base[claimant->port])
				continue;
			unsigned lid = port_get(fabric, claimant->port, PI_LID);
			bool same_size = port_get(fabric, claimant->port, PI_LMC) == claimant->lmc;
			bool is_ours = claimant->remembered && claimant->remembered->lid == lid;
			bool in_use = endport_is_live(fabric, claimant->port);
			const bool turn[] = { in_use && same_size && is_ours, in_use && same_size, in_use, same_size,
					      true };

			if (turn[pass] && (in_use || is_ours || !leads_to_another_host(work, claimant, lid)))
				take(work, claimant, lid, !in_use && !is_ours);
		}
	}
}

/* Then a port that we cannot see may hold it: a virtual one, or one that another manager has known. */
static bool is_still_routed(const struct assignment *work, unsigned base, unsigned lmc)
{
	for (unsigned lid = base; lid < base + (1U << lmc) && lid <= work->live_top; lid++)
		vec_each(node, &work->live_switches)
			if (node_forwards(*node, lid) != LFT_NO_ROUTE && node_forwards(*node, lid))
				return true;
	return false;
}

static bool take_unused(struct assignment *work, const struct claimant *claimant, unsigned base, bool respect_absentees)
{
	return work->lids->owner[base] == NONE && !(respect_absentees && is_still_routed(work, base, claimant->lmc)) &&
	       take(work, claimant, base, respect_absentees);
}

static bool take_fresh(struct assignment *work, bool respect_absentees)
{
	unsigned next[8] = { 0 };
	bool all = true;

	vec_each(claimant, &work->claimants) {
		unsigned *lid = &next[claimant->lmc];

		while (!work->lids->base[claimant->port] && *lid <= work->limit &&
		       !take_unused(work, claimant, *lid, respect_absentees))
			*lid += 1U << claimant->lmc;
		all = all && work->lids->base[claimant->port];
	}
	return all;
}

static bool out_of_lids(const struct assignment *work, GError **error)
{
	const struct scope *scope = work->scope;
	const struct node *smallest = smallest_switch(scope->fabric);
	bool switch_limits = work->limit < LID_UNICAST_MAX;

	error_set_at(error, scope->spec->subnet.lmc_at,
		     "with LMC %u, %s ports need %s LIDs in aligned ranges, but %s%s holds only %s; %s",
		     scope->spec->subnet.lmc, text_count(work->ports).text, text_count(work->lids_needed).text,
		     switch_limits ? "the forwarding table of switch " : "an InfiniBand subnet",
		     switch_limits ? scope->identity->name[smallest - scope->fabric->nodes.items] : "",
		     text_count(work->limit).text, scope->spec->subnet.lmc ? "lower subnet.lmc" : "split the subnet");
	return switch_limits && error_set_misfit(error, (uint32_t)(smallest - scope->fabric->nodes.items));
}

static bool assign(struct assignment *work, const struct memory *memory, GError **error)
{
	keep_for_absentees(work, memory);
	if (!take_pinned(work, error))
		return false;
	list_claimants(work, memory);
	list_live_switches(work);
	take_installed(work);
	vec_each(claimant, &work->claimants)
		if (claimant->remembered)
			take(work, claimant, claimant->remembered->lid, false);
	return take_fresh(work, true) || take_fresh(work, false) || out_of_lids(work, error);
}

struct lid_map *lids_assign(const struct scope *scope, const struct memory *memory, GError **error)
{
	g_autoptr(lid_map_t) lids = lid_map_new(scope->fabric);
	g_autofree uint64_t *kept_for = g_new0(uint64_t, LID_UNICAST_MAX + 1);
	g_autofree uint64_t *pinned_for = g_new0(uint64_t, LID_UNICAST_MAX + 1);
	struct assignment work = { scope, lids, .kept_for = kept_for, .pinned_for = pinned_for,
				   .limit = lid_limit(scope->fabric) };
	bool assigned = assign(&work, memory, error);

	vec_free(&work.claimants);
	vec_free(&work.live_switches);
	return assigned ? g_steal_pointer(&lids) : NULL;
}

unsigned lids_table_top(const struct fabric *fabric, const struct lid_map *lids, const struct memory *memory,
			unsigned hidden_top)
{
	unsigned limit = lid_limit(fabric);
	unsigned top = MAX(lids->top, MIN(hidden_top, limit));

	vec_each(entry, &memory->lids) {
		unsigned last = entry->lid + (1U << MIN(entry->lmc, 7)) - 1;

		if (last > top && last <= limit && fabric_find_port(fabric, entry->port_guid) == NONE &&
		    fabric_find_node(fabric, entry->switch_guid) != NONE)
			top = last;
	}
	return top;
}
