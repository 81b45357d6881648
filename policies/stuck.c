#include "policies/stuck.h"

uint8_t *stuck_restrict(struct arena *arena, const struct scope *scope, const struct stuck_switch *switches,
			size_t count)
{
	const struct fabric *fabric = scope->fabric;
	uint8_t *use = scope->identity->use, *stuck = NULL;

	for (size_t i = 0; i < count; i++) {
		uint32_t node = fabric_find_node(fabric, switches[i].guid);
		uint8_t restriction = switches[i].parts & STUCK_ISOLATED ? USE_ISOLATED : USE_DRAINED;

		if (node == NONE || fabric_node(fabric, node)->type != NODE_SWITCH)
			continue;
		if (!stuck)
			stuck = arena_array(arena, uint8_t, fabric->nodes.count);
		stuck[node] |= (uint8_t)switches[i].parts;
		fabric_each_port(p, fabric_node(fabric, node))
			if (port_is_isl(fabric, p))
				use[p] = use[fabric_port(fabric, p)->peer] = MAX(use[p], restriction);
	}
	return stuck;
}

/* The far end of a switch's port, if that is a switch's and the link may be used; else NULL. */
static const struct port *isl_end(const struct scope *scope, uint32_t node, unsigned number)
{
	const struct node *near = fabric_node(scope->fabric, node);
	uint32_t port = near->first_port + number;

	if (number > near->port_count || !port_is_isl(scope->fabric, port) || scope->identity->use[port] > USE_DRAINED)
		return NULL;
	return fabric_port(scope->fabric, fabric_port(scope->fabric, port)->peer);
}

struct fitting {
	const struct scope *scope;
	const uint8_t *stuck;
	const struct lid_map *lids;
	const struct routes *installed;
	struct routes *routes;
	unsigned transit;
};

static unsigned entry_of(const struct routes *routes, uint32_t node, unsigned lid)
{
	return routes_table(routes, routes->row[node])[lid];
}

static void set_entry(struct routes *routes, uint32_t node, unsigned lid, unsigned port_number)
{
	routes_set(routes, routes->row[node], lid, (uint8_t)port_number);
}

/* The links that a packet crosses from a switch to the LID's owner; NONE if it does not arrive. */
static uint32_t hops_from(const struct fitting *fitting, uint32_t node, unsigned lid)
{
	const struct fabric *fabric = fitting->scope->fabric;
	const struct port *far;
	uint32_t owner = fitting->lids->owner[lid], hops = 0;

	for (; (far = isl_end(fitting->scope, node, entry_of(fitting->routes, node, lid))); node = far->node)
		if (++hops > SMP_MAX_HOPS)
			return NONE;
	if (owner == NONE)
		return NONE;
	uint32_t exit = port_on_switch(fabric, owner) ? owner : fabric_port(fabric, owner)->peer;

	return exit != NONE && fabric_port(fabric, exit)->node == node &&
			       fabric_port(fabric, exit)->number == entry_of(fitting->routes, node, lid)
		       ? hops
		       : NONE;
}

static bool is_host(const struct fitting *fitting, unsigned lid)
{
	return fitting->lids->owner[lid] != NONE && !port_on_switch(fitting->scope->fabric, fitting->lids->owner[lid]);
}

static bool may_enter(const struct fitting *fitting, uint32_t node, unsigned lid)
{
	if (!fitting->stuck[node] || !isl_end(fitting->scope, node, entry_of(fitting->routes, node, lid)))
		return true;
	return fitting->transit & (is_host(fitting, lid) ? TRANSIT_HOSTS : TRANSIT_SWITCHES) &&
	       !(fitting->stuck[node] & STUCK_LANES) && hops_from(fitting, node, lid) != NONE;
}

/* Drops at the neighbours what may not enter a stuck switch. Marks the LIDs that are sent to it in vain. */
static void guard_entrances(struct fitting *fitting, uint32_t node, bool *astray)
{
	for (unsigned number = 1; number <= fabric_node(fitting->scope->fabric, node)->port_count; number++) {
		const struct port *far = isl_end(fitting->scope, node, number);

		if (!far || fitting->stuck[far->node] & STUCK_ROUTES)
			continue;
		for (unsigned lid = 1; lid <= fitting->routes->top; lid++) {
			if (entry_of(fitting->routes, far->node, lid) != far->number)
				continue;
			if (!may_enter(fitting, node, lid))
				set_entry(fitting->routes, far->node, lid, LFT_NO_ROUTE);
			astray[lid] |= hops_from(fitting, far->node, lid) == NONE;
		}
	}
}

/* The port with the shortest way that arrives, and of equals the installed one; or 0. */
static unsigned best_detour(const struct fitting *fitting, uint32_t node, unsigned lid)
{
	unsigned best = 0;
	uint32_t fewest = NONE;

	for (unsigned number = 1; number <= fabric_node(fitting->scope->fabric, node)->port_count; number++) {
		const struct port *far = isl_end(fitting->scope, node, number);
		uint32_t hops = far && may_enter(fitting, far->node, lid) ? hops_from(fitting, far->node, lid) : NONE;

		if (hops < fewest ||
		    (hops == fewest && hops != NONE && number == entry_of(fitting->installed, node, lid))) {
			best = number;
			fewest = hops;
		}
	}
	return best;
}

/* The switches at which the packets end come first: mending those may mend the ones that feed them. */
static void find_detours(struct fitting *fitting, unsigned lid)
{
	const struct routes *routes = fitting->routes;

	for (bool feeders_too = false, mended = true; mended || !feeders_too;) {
		feeders_too = !mended;
		mended = false;
		for (uint32_t row = 0; row < routes->switch_count; row++) {
			uint32_t node = routes->switches[row];
			const struct port *far = isl_end(fitting->scope, node, entry_of(routes, node, lid));

			if (fitting->stuck[node] & STUCK_ROUTES || hops_from(fitting, node, lid) != NONE ||
			    (!feeders_too && far && !fitting->stuck[far->node]))
				continue;
			unsigned number = best_detour(fitting, node, lid);

			if (number)
				set_entry(fitting->routes, node, lid, number);
			mended |= number != 0;
		}
	}
}

/* False if the owner's own switch is stuck without a route to it, which no detour helps. */
static bool is_delivered(const struct fitting *fitting, unsigned lid)
{
	const struct fabric *fabric = fitting->scope->fabric;
	uint32_t exit = fabric_port(fabric, fitting->lids->owner[lid])->peer;

	return exit != NONE && port_on_switch(fabric, exit) &&
	       !hops_from(fitting, fabric_port(fabric, exit)->node, lid);
}

void stuck_fit_routes(const struct scope *scope, const uint8_t *stuck, const struct lid_map *lids,
		      const struct routes *installed, unsigned transit, struct routes *routes)
{
	struct fitting fitting = { scope, stuck, lids, installed, routes, transit };
	g_autofree bool *astray = g_new0(bool, routes->stride);

	for (uint32_t row = 0; row < routes->switch_count; row++)
		if (stuck[routes->switches[row]] & STUCK_ROUTES)
			memcpy(routes_edit(routes, row), routes_table(installed, row), routes->stride);
	for (uint32_t row = 0; row < routes->switch_count; row++)
		if (stuck[routes->switches[row]])
			guard_entrances(&fitting, routes->switches[row], astray);
	for (unsigned lid = 1; transit & TRANSIT_DETOURS && lid <= routes->top; lid++)
		if (astray[lid] && is_host(&fitting, lid) && is_delivered(&fitting, lid))
			find_detours(&fitting, lid);
	routes_share_equal(routes, installed);
}

struct routes *stuck_unfit_routes(const struct routes *installed, const struct routes *fitted,
				  const struct routes *ideal)
{
	struct routes *shown = routes_share(installed);

	for (uint32_t row = 0, old = 0; row < shown->switch_count && fitted->stride == shown->stride; row++) {
		while (old < fitted->switch_count && fitted->guids[old] < shown->guids[row])
			old++;
		if (old == fitted->switch_count || fitted->guids[old] != shown->guids[row] ||
		    table_difference(routes_table(installed, row), routes_table(fitted, old), 0, shown->stride) <
			    shown->stride)
			continue;
		table_each_difference(lid, routes_table(fitted, old), routes_table(ideal, old), shown->stride)
			routes_set(shown, row, lid, routes_table(ideal, old)[lid]);
	}
	return shown;
}

static size_t mask_index(const struct node *node, unsigned mlid, unsigned port_number)
{
	return (size_t)mlid * node_mft_positions(node) + port_number / MFT_POSITION_PORTS;
}

static bool mft_has(const struct node *node, const uint16_t *mft, unsigned mlid, unsigned port_number)
{
	return mft[mask_index(node, mlid, port_number)] >> port_number % MFT_POSITION_PORTS & 1;
}

/* The first link to a switch of the tree that an installed multicast table uses; or 0. */
static unsigned installed_uplink(const struct scope *scope, const struct routes *routes, uint32_t index)
{
	const struct node *node = fabric_node(scope->fabric, index);

	for (unsigned mlid = 0; mlid < node->mft_size; mlid++)
		for (unsigned number = 1; number <= node->port_count; number++) {
			const struct port *far = isl_end(scope, index, number);

			if (far && far->node != index && mft_has(node, node->mft, mlid, number) &&
			    routes->tree_port[routes->row[far->node]] != LFT_NO_ROUTE)
				return number;
		}
	return 0;
}

static bool has_children(const struct scope *scope, const struct routes *routes, uint32_t node)
{
	for (unsigned number = 1; number <= fabric_node(scope->fabric, node)->port_count; number++) {
		const struct port *far = isl_end(scope, node, number);

		if (far && routes->tree_port[routes->row[far->node]] == far->number)
			return true;
	}
	return false;
}

void stuck_rehang(const struct scope *scope, const uint8_t *stuck, struct routes *routes)
{
	for (uint32_t row = 0; row < routes->switch_count; row++) {
		uint32_t node = routes->switches[row];

		if (!(stuck[node] & STUCK_TREES) || !routes->tree_port[row] || has_children(scope, routes, node))
			continue;
		unsigned number = installed_uplink(scope, routes, node);

		if (number)
			routes->tree_port[row] = (uint8_t)number;
	}
}

/* Whether a group's packets that enter a switch by one port leave it only along the intended tree, if at all. */
static bool keeps_to_tree(const struct scope *scope, uint32_t index, const uint16_t *held, const uint16_t *intended,
			  unsigned mlid, unsigned entrance)
{
	const struct node *node = fabric_node(scope->fabric, index);

	for (unsigned number = 1; number <= node->port_count; number++)
		if (number != entrance && mft_has(node, held, mlid, number) && isl_end(scope, index, number) &&
		    !(intended && mft_has(node, intended, mlid, number)))
			return false;
	return true;
}

static void fit_trees_at(const struct scope *scope, const uint8_t *stuck, const struct routes *routes, bool may_cross,
			 uint32_t index, struct multicast_routes *trees)
{
	const struct node *node = fabric_node(scope->fabric, index);
	uint16_t *held = trees->mft[routes->row[index]];
	size_t size = mask_index(node, trees->mlid_count, 0) * sizeof *held;
	g_autofree uint16_t *intended = may_cross ? g_memdup2(held, size) : NULL;

	if (stuck[index] & STUCK_TREES) {
		memset(held, 0, size);
		if (node->mft_size)
			memcpy(held, node->mft, mask_index(node, node->mft_size, 0) * sizeof *held);
	}
	for (unsigned number = 1; number <= node->port_count; number++) {
		const struct port *far = isl_end(scope, index, number);

		if (!far || stuck[far->node] & STUCK_TREES)
			continue;
		const struct node *neighbour = fabric_node(scope->fabric, far->node);
		uint16_t *mft = trees->mft[routes->row[far->node]];

		for (unsigned mlid = 0; mlid < trees->mlid_count; mlid++)
			if (mft_has(neighbour, mft, mlid, far->number) &&
			    !keeps_to_tree(scope, index, held, intended, mlid, number))
				mft[mask_index(neighbour, mlid, far->number)] &=
					(uint16_t) ~(1U << far->number % MFT_POSITION_PORTS);
	}
}

void stuck_fit_trees(const struct scope *scope, const uint8_t *stuck, const struct routes *routes, unsigned transit,
		     struct multicast_routes *trees)
{
	for (uint32_t row = 0; trees->mlid_count && row < routes->switch_count; row++) {
		uint32_t node = routes->switches[row];

		if (stuck[node])
			fit_trees_at(scope, stuck, routes, transit & TRANSIT_HOSTS && !(stuck[node] & STUCK_LANES),
				     node, trees);
	}
}
