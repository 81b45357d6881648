#include "policies/multicast/multicast.h"

/* A switch's part in the tree of one group. */
struct branch {
	size_t group; /* one more than the index of the group that the rest is about */
	uint32_t children;
	uint32_t last_child; /* a row */
	bool has_members;
};

struct cutter {
	const struct scope *scope;
	const struct routes *routes;
	struct multicast_routes *tables;
	struct branch *branches; /* by row */
	uint32_t *excess;        /* by row: how many groups lie beyond the switch's table */
	VEC(uint32_t) tops; /* the rows at which this group's climbs ended: one, unless the spanning tree is torn */
	size_t group;
	unsigned offset; /* the group's MLID, counted from the first */
};

static const struct node *switch_at(const struct cutter *cutter, uint32_t row)
{
	return fabric_node(cutter->scope->fabric, cutter->routes->switches[row]);
}

static uint32_t row_of(const struct cutter *cutter, uint32_t port)
{
	return cutter->routes->row[fabric_port(cutter->scope->fabric, port)->node];
}

static unsigned capacity(const struct node *node)
{
	return field_get(node->switch_info, SI_MULTICAST_CAP);
}

static void forward(struct cutter *cutter, uint32_t port, bool forwarding)
{
	const struct node *node = port_node(cutter->scope->fabric, port);
	unsigned number = fabric_port(cutter->scope->fabric, port)->number;
	uint16_t *masks = cutter->tables->mft[row_of(cutter, port)] + cutter->offset * node_mft_positions(node);
	uint16_t bit = (uint16_t)(1U << number % MFT_POSITION_PORTS);

	if (forwarding && cutter->offset < capacity(node))
		masks[number / MFT_POSITION_PORTS] |= bit;
	else
		masks[number / MFT_POSITION_PORTS] &= (uint16_t)~bit;
}

/* The port towards a switch's parent, or NONE. */
static uint32_t uplink(const struct cutter *cutter, uint32_t row)
{
	const struct node *node = switch_at(cutter, row);
	unsigned number = cutter->routes->tree_port[row];

	return number && number <= node->port_count ? node->first_port + number : NONE;
}

/* Adds or removes the cable to a switch's parent, in both directions. Returns the parent's row. */
static uint32_t use_uplink(struct cutter *cutter, uint32_t port, bool used)
{
	uint32_t peer = fabric_port(cutter->scope->fabric, port)->peer;

	forward(cutter, port, used);
	forward(cutter, peer, used);
	return row_of(cutter, peer);
}

/* True if the switch was not yet in this group's tree. */
static bool enter(struct cutter *cutter, uint32_t row)
{
	if (cutter->branches[row].group == cutter->group + 1)
		return false;
	cutter->branches[row] = (struct branch){ .group = cutter->group + 1 };
	cutter->excess[row] += cutter->offset >= capacity(switch_at(cutter, row));
	return true;
}

/* Climbs from a member's switch until it meets the tree so far, or the top. */
static void add_branch(struct cutter *cutter, uint32_t row)
{
	bool fresh = enter(cutter, row);

	cutter->branches[row].has_members = true;
	while (fresh) {
		uint32_t port = uplink(cutter, row);

		if (port == NONE) {
			vec_push(&cutter->tops, row);
			return;
		}
		uint32_t parent = use_uplink(cutter, port, true);

		fresh = enter(cutter, parent);
		cutter->branches[parent].children++;
		cutter->branches[parent].last_child = row;
		row = parent;
	}
}

/* Nothing needs the switches above the first fork or member. */
static void trim_stem(struct cutter *cutter, uint32_t row)
{
	while (!cutter->branches[row].has_members && cutter->branches[row].children == 1) {
		cutter->excess[row] -= cutter->offset >= capacity(switch_at(cutter, row));
		row = cutter->branches[row].last_child;
		use_uplink(cutter, uplink(cutter, row), false);
	}
}

/* The switch port that delivers to a member, or NONE. */
static uint32_t delivery_port(const struct scope *scope, uint64_t port_guid)
{
	uint32_t port = fabric_find_port(scope->fabric, port_guid);

	if (port == NONE || scope->identity->use[port] > USE_DRAINED)
		return NONE;
	if (!port_on_switch(scope->fabric, port))
		port = fabric_port(scope->fabric, port)->peer;
	return port != NONE && port_on_switch(scope->fabric, port) ? port : NONE;
}

static void cut_tree(struct cutter *cutter, const struct multicast_membership *group)
{
	cutter->offset = group->mlid - LID_MULTICAST_BASE;
	cutter->tops.count = 0;
	for (size_t i = 0; i < group->member_count; i++) {
		uint32_t port = delivery_port(cutter->scope, group->members[i].port_guid);

		if (port == NONE)
			continue;
		if (group->members[i].receives)
			forward(cutter, port, true);
		add_branch(cutter, row_of(cutter, port));
	}
	vec_each(top, &cutter->tops)
		trim_stem(cutter, *top);
}

static unsigned mlids_covered(const struct fabric *fabric, const struct multicast_demand *demand)
{
	unsigned mlids = 0;

	vec_each(node, &fabric->nodes)
		mlids = MAX(mlids, node->mft_size);
	for (size_t i = 0; i < demand->group_count; i++)
		mlids = MAX(mlids, demand->groups[i].mlid - LID_MULTICAST_BASE + 1U);
	return mlids;
}

static void report_excess(const struct cutter *cutter, struct findings *findings)
{
	for (uint32_t row = 0; row < cutter->routes->switch_count; row++) {
		const struct node *node = switch_at(cutter, row);
		struct finding finding = { .kind = FINDING_MULTICAST,
					   .severity = SEVERITY_ERROR,
					   .subject = cutter->scope->identity->name[cutter->routes->switches[row]],
					   .node_guid = node->guid };

		if (cutter->excess[row])
			findings_add(findings, finding,
				     "holds %u multicast LIDs, so it cannot forward %u of the groups that cross it; "
				     "use fewer groups, or set subnet.manager.sa.consolidate_ipv6",
				     capacity(node), cutter->excess[row]);
	}
}

struct multicast_routes *multicast_compute(const struct scope *scope, const struct routes *routes,
					   const struct multicast_demand *demand, struct findings *findings)
{
	g_autofree struct branch *branches = g_new0(struct branch, routes->switch_count);
	g_autofree uint32_t *excess = g_new0(uint32_t, routes->switch_count);
	struct cutter cutter = { .scope = scope, .routes = routes, .branches = branches, .excess = excess };
	size_t torn = 0;

	cutter.tables = multicast_routes_new(scope->fabric, routes, mlids_covered(scope->fabric, demand));
	for (; cutter.group < demand->group_count; cutter.group++) {
		cut_tree(&cutter, &demand->groups[cutter.group]);
		torn += cutter.tops.count > 1;
	}
	vec_free(&cutter.tops);
	report_excess(&cutter, findings);
	if (torn)
		findings_add(findings,
			     (struct finding){
				     .kind = FINDING_MULTICAST, .severity = SEVERITY_WARNING, .subject = "multicast" },
			     "%zu of the groups have members that no usable links connect; undrain or repair the links",
			     torn);
	return cutter.tables;
}
