#include "policies/fit.h"
#include "policies/multicast/multicast.h"

/* The far end of a switch's port, if that is a switch's and the link may be used; else NULL. */
static const struct port *isl_end(const struct scope *scope, uint32_t node, unsigned number)
{
	const struct node *near = fabric_node(scope->fabric, node);
	uint32_t port = near->first_port + number;

	if (number > near->port_count || !port_is_isl(scope->fabric, port) || scope->identity->use[port] > USE_DRAINED)
		return NULL;
	return fabric_port(scope->fabric, fabric_port(scope->fabric, port)->peer);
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

/* Hangs each stuck switch at the edge of the spanning tree from the link that its multicast table uses. */
static void rehang(const struct scope *scope, const uint8_t *stuck, struct routes *routes)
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

/* Gives a stuck switch its installed trees, and sends it nothing that it would pass on astray. */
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

/* Unless `may_cross`, the trees take only the turns that the routes have left room for. */
static struct multicast_routes *try_trees(const struct target *target, const struct scope *scope,
					  const struct multicast_demand *demand, bool may_cross)
{
	struct routes routes = *target->routing->routes;
	g_autofree uint8_t *tree_port = routes.tree_port = g_memdup2(routes.tree_port, routes.switch_count);
	g_auto(findings_t) known = { 0 };
	struct verdict verdict;

	if (may_cross)
		rehang(scope, target->stuck, &routes);
	g_autoptr(multicast_routes_t) trees = multicast_compute(scope, &routes, demand, &known);

	for (uint32_t row = 0; trees->mlid_count && row < routes.switch_count; row++) {
		uint32_t node = routes.switches[row];

		if (target->stuck[node])
			fit_trees_at(scope, target->stuck, &routes, may_cross && !(target->stuck[node] & STUCK_LANES),
				     node, trees);
	}
	verify_tables(scope, &(struct tables){ target->lids, &routes, trees, demand, NULL }, TABLES_INTENDED, &verdict,
		      &known);
	return verdict.forwarding_loop || verdict.credit_loop ? NULL : g_steal_pointer(&trees);
}

struct multicast_routes *fit_trees(const struct target *target, const struct scope *scope,
				   const struct multicast_demand *demand, GError **error)
{
	struct multicast_routes *trees = try_trees(target, scope, demand, true);

	if (!trees)
		trees = try_trees(target, scope, demand, false);
	if (!trees)
		error_set(error, "the new multicast trees would close a loop through a switch that takes no tables");
	return trees;
}
