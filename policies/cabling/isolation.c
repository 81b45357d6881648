/* `unexpected: isolate`: the devices that the file does not declare, and all that lies only behind them. */
#include "policies/cabling/internal.h"
#include "schema/fabric/path.h"

/* A borrowed name does not get a host in: it must also be on a declared cable, and be the declared hardware. */
static bool is_stranger(const struct scope *scope, uint32_t node)
{
	const struct identity *identity = scope->identity;

	if (identity->declared[node] == NONE)
		return !node_is_built_in(scope, node);
	if (fabric_node(scope->fabric, node)->type == NODE_SWITCH)
		return false;
	return identity->index->replaced[node] || (identity->distrusted[node] && identity_seat(scope, node) == NONE);
}

struct walk {
	const struct scope *scope;
	const bool *barred;
	uint32_t *parent;
	uint32_t nearest;
};

static void reach(struct walk *walk, uint32_t node, uint32_t parent)
{
	walk->parent[node] = parent;
	if (walk->nearest == NONE && fabric_node(walk->scope->fabric, node)->type == NODE_SWITCH &&
	    walk->scope->identity->declared[node] != NONE)
		walk->nearest = node;
}

static bool cross_cable(void *context, uint32_t port, uint32_t peer)
{
	struct walk *walk = context;
	uint32_t far = fabric_port(walk->scope->fabric, peer)->node;

	if (walk->parent[far] != NONE || (walk->barred && walk->barred[far]))
		return false;
	reach(walk, far, fabric_port(walk->scope->fabric, port)->node);
	return true;
}

/*
 * Walks outwards from the manager through the switches that are not `barred`, and fills `parent` for each node that
 * it reaches. Returns the nearest declared switch, or NONE.
 */
static uint32_t find_parents(const struct scope *scope, const bool *barred, uint32_t *parent)
{
	struct walk walk = { scope, barred, parent, NONE };
	uint32_t start = fabric_port(scope->fabric, scope->fabric->local_port)->node;

	memset(parent, 0xff, scope->fabric->nodes.count * sizeof *parent);
	reach(&walk, start, start);
	fabric_walk(scope->fabric, cross_cable, &walk);
	return walk.nearest;
}

void identity_isolate(const struct scope *scope)
{
	const struct fabric *fabric = scope->fabric;

	if (scope->spec->topology.unexpected != UNEXPECTED_ISOLATE || fabric->local_port == NONE)
		return;
	g_autofree bool *barred = g_new(bool, fabric->nodes.count);
	g_autofree uint32_t *parent = g_new(uint32_t, fabric->nodes.count);
	uint32_t nearest = find_parents(scope, NULL, parent);

	/* Where no switch is a declared one, they are all the manager's way to the declared hosts. */
	for (uint32_t n = 0; n < fabric->nodes.count; n++)
		barred[n] = is_stranger(scope, n) && (nearest != NONE || fabric_node(fabric, n)->type != NODE_SWITCH);
	for (uint32_t n = nearest; n != NONE && parent[n] != n; n = parent[n])
		barred[n] = false;
	find_parents(scope, barred, parent);
	for (uint32_t n = 0; n < fabric->nodes.count; n++)
		if (parent[n] == NONE)
			fabric_each_port(p, fabric_node(fabric, n))
				identity_restrict_link(scope, p, USE_ISOLATED);
}
