/* The shape of a netlist: its tiers, and the cables that do not fit. Every judgement here is only a guess. */
#include "controller/convert/netlist/links.h"
#include "schema/base/text.h"

enum {
	RARE = 20,        /* one in this many, or fewer */
	FEWEST_PEERS = 4, /* that make a pattern of switch ports */
	FEWEST_HOSTS = 6, /* that make a pattern of names */
};

struct neighbour_port {
	uint32_t node, cable;
	uint8_t near, far; /* port numbers */
	const char *name;
};

struct neighbours {
	VEC(struct neighbour_port) switches;
	VEC(struct neighbour_port) hosts;
};

struct shape {
	struct netlist *netlist;
	size_t count;
	struct neighbours *of; /* by node; empty but for switches */
	enum role *tier;
	struct findings *findings;
};

static int by_near_port(const void *left, const void *right)
{
	return COMPARE(((const struct neighbour_port *)left)->near, ((const struct neighbour_port *)right)->near);
}

static struct shape shape_new(struct netlist *netlist)
{
	const struct netlist_node *nodes = netlist->nodes.items;
	struct shape s = { netlist, netlist->nodes.count, g_new0(struct neighbours, netlist->nodes.count),
			   g_new0(enum role, netlist->nodes.count), NULL };

	for (uint32_t end = 0; end < 2 * netlist->cables.count; end++) {
		struct spec_port near = netlist->cables.items[end / 2].ends[end % 2];
		struct spec_port far = netlist->cables.items[end / 2].ends[1 - end % 2];
		struct neighbour_port port = { far.node, end / 2, near.number, far.number, nodes[far.node].name };

		if (nodes[near.node].type != NODE_SWITCH || near.node == far.node)
			continue;
		if (nodes[far.node].type == NODE_SWITCH)
			vec_push(&s.of[near.node].switches, port);
		else
			vec_push(&s.of[near.node].hosts, port);
	}
	for (size_t n = 0; n < s.count; n++) {
		vec_sort(&s.of[n].switches, by_near_port);
		vec_sort(&s.of[n].hosts, by_near_port);
	}
	return s;
}

static void shape_clear(struct shape *s)
{
	for (size_t n = 0; n < s->count; n++) {
		vec_free(&s->of[n].switches);
		vec_free(&s->of[n].hosts);
	}
	g_free(s->of);
	g_free(s->tier);
}

static size_t cables_to_tier(const struct shape *s, size_t node, enum role tier)
{
	size_t count = 0;

	vec_each(port, &s->of[node].switches)
		count += s->tier[port->node] == tier;
	return count;
}

/* A spine may have a few hosts too, but fewer than the switches that it joins. */
static bool is_leaf(const struct shape *s, size_t node)
{
	size_t busier = 0;

	vec_each(port, &s->of[node].switches)
		busier += s->of[port->node].hosts.count > s->of[node].hosts.count;
	return s->of[node].hosts.count && 2 * busier <= s->of[node].switches.count;
}

static size_t cables_between(const struct shape *s, size_t node, size_t other)
{
	size_t count = 0;

	vec_each(port, &s->of[node].switches)
		count += port->node == other;
	return count;
}

/* Whether a switch with no hosts goes to several spines, and only to those of some leaf. */
static bool is_empty_leaf(const struct shape *s, size_t node)
{
	const struct neighbours *own = &s->of[node];
	uint32_t spine = own->switches.items->node;

	vec_each(leaf, &s->of[spine].switches) {
		bool within = s->tier[leaf->node] == ROLE_LEAF && s->of[leaf->node].hosts.count;
		bool several = false;

		for (size_t i = 0; within && i < own->switches.count; i++) {
			within = cables_between(s, leaf->node, own->switches.items[i].node) > 0;
			several |= own->switches.items[i].node != spine;
		}
		if (within && several)
			return true;
	}
	return false;
}

static void find_tiers(struct shape *s)
{
	/* The last two steps come down again, into pods whose hosts are all off. */
	static const enum role steps[] = { ROLE_LEAF, ROLE_SPINE, ROLE_CORE, ROLE_SPINE, ROLE_LEAF };

	for (size_t n = 0; n < s->count; n++)
		if (is_leaf(s, n))
			s->tier[n] = ROLE_LEAF;
	for (size_t step = 1; step < G_N_ELEMENTS(steps); step++)
		for (size_t n = 0; n < s->count; n++) {
			size_t cables = s->tier[n] ? 0 : cables_to_tier(s, n, steps[step - 1]);

			/* One cable among many may be a mistake. */
			if (cables > 1 || (cables && s->of[n].switches.count <= FEWEST_PEERS))
				s->tier[n] = steps[step] == ROLE_CORE && is_empty_leaf(s, n) ? ROLE_LEAF : steps[step];
		}
}

static bool skips_or_stays(enum role a, enum role b)
{
	return abs((int)a - (int)b) != 1;
}

void netlist_guess_roles(struct netlist *netlist)
{
	struct shape s = shape_new(netlist);
	size_t ends = 0;
	size_t odd = 0;
	size_t switches = 0;

	find_tiers(&s);
	for (size_t n = 0; n < s.count; n++)
		vec_each(port, &s.of[n].switches) {
			ends++;
			odd += !s.tier[n] || !s.tier[port->node] || skips_or_stays(s.tier[n], s.tier[port->node]);
		}
	for (size_t n = 0; n < s.count; n++)
		switches += s.tier[n] != ROLE_NONE;
	/* Two switches are no tree. A small one is allowed one odd cable. */
	if (switches > 2 && (odd * RARE <= ends || (odd == 2 && ends > 4 * odd)))
		for (size_t n = 0; n < s.count; n++)
			if (s.tier[n])
				netlist->nodes.items[n].role = s.tier[n];
	shape_clear(&s);
}

static void doubt(const struct shape *s, uint32_t index, enum finding_kind kind, const char *why)
{
	struct netlist_cable *cable = &s->netlist->cables.items[index];
	g_autofree char *a = NULL;
	g_autofree char *b = NULL;

	if (cable->doubt)
		return;
	cable->doubt = why;
	const struct netlist_node *first = &s->netlist->nodes.items[cable->ends[0].node];
	const struct netlist_node *second = &s->netlist->nodes.items[cable->ends[1].node];

	a = g_strdup_printf("%s:%u", first->name, cable->ends[0].number);
	b = g_strdup_printf("%s:%u", second->name, cable->ends[1].number);
	bool in_order = first->type == second->type ? text_compare_natural(a, b) < 0 : first->type == NODE_SWITCH;

	findings_add(s->findings,
		     (struct finding){ .kind = kind, .severity = SEVERITY_WARNING, .subject = in_order ? a : b },
		     "check the cable from %s to %s: %s", in_order ? a : b, in_order ? b : a, why);
}

static void doubt_rates(const struct shape *s, bool between_switches)
{
	const struct netlist_node *nodes = s->netlist->nodes.items;
	size_t counts[RATE_KEYS] = { 0 };
	g_auto(netlist_t) alike = { 0 };
	g_autofree uint32_t *indexes = g_new(uint32_t, s->netlist->cables.count);

	vec_each(cable, &s->netlist->cables)
		if (between_switches == (nodes[cable->ends[0].node].type == NODE_SWITCH &&
					 nodes[cable->ends[1].node].type == NODE_SWITCH)) {
			indexes[alike.cables.count] = (uint32_t)(cable - s->netlist->cables.items);
			vec_push(&alike.cables, *cable);
			counts[rate_key(cable->rate)]++;
		}
	uint32_t usual = link_rate_mbps(netlist_usual_rate(&alike));

	for (size_t i = 0; i < alike.cables.count; i++) {
		struct link_rate rate = alike.cables.items[i].rate;
		size_t count = counts[rate_key(rate)];
		bool rare = count * RARE <= alike.cables.count || (count == 1 && alike.cables.count > FEWEST_PEERS);

		if (rare && rate.lanes && rate.speed && link_rate_mbps(rate) < usual)
			doubt(s, indexes[i], FINDING_LINK_DEGRADED, "it is slower than the others of its kind");
	}
}

/* A leaf with far fewer or more uplinks than the others, such as one for storage, has a pattern of its own. */
static bool is_of_usual_size(const struct shape *s, size_t node, uint32_t peer)
{
	size_t own = s->of[peer].switches.count;
	size_t alike = 0;
	size_t all = 0;

	vec_each(port, &s->of[node].switches) {
		size_t other = s->of[port->node].switches.count;

		if (s->tier[port->node] != s->tier[peer])
			continue;
		all++;
		alike += 3 * MIN(own, other) >= 2 * MAX(own, other);
	}
	return 2 * alike > all;
}

/* So has one that goes to each of several switches by two cables, say, where the others go by one. */
static bool has_bundles_of_its_own(const struct shape *s, size_t node, uint32_t peer)
{
	size_t bundle = cables_between(s, peer, node);
	size_t unlike = 0;

	vec_each(port, &s->of[peer].switches)
		if (s->tier[port->node] == s->tier[node] && cables_between(s, peer, port->node) != bundle)
			return false;
	vec_each(port, &s->of[node].switches)
		unlike += s->tier[port->node] == s->tier[peer] && cables_between(s, node, port->node) != bundle;
	return cables_to_tier(s, peer, s->tier[node]) > bundle && 2 * unlike > cables_to_tier(s, node, s->tier[peer]);
}

/* In a regular tree, all the switches of one tier reach a given switch by the same ports. */
static void doubt_ports(const struct shape *s, size_t node, enum role tier)
{
	unsigned uses[UINT8_MAX + 1] = { 0 };
	unsigned peers = 0;
	unsigned most = 0;

	vec_each(port, &s->of[node].switches) {
		const struct neighbour_port *earlier = s->of[node].switches.items;

		if (s->tier[port->node] != tier)
			continue;
		while (earlier->node != port->node)
			earlier++;
		peers += earlier == port;
		uses[port->far]++;
		most = MAX(most, uses[port->far]);
	}
	if (peers < FEWEST_PEERS || 4 * most < 3 * peers)
		return;
	vec_each(port, &s->of[node].switches)
		if (s->tier[port->node] == tier && uses[port->far] == 1 && is_of_usual_size(s, node, port->node) &&
		    !has_bundles_of_its_own(s, node, port->node))
			doubt(s, port->cable, FINDING_LINK_MISWIRED, "the switches beside it use other ports for this");
}

static int by_name(const void *left, const void *right)
{
	const struct neighbour_port *a = left;
	const struct neighbour_port *b = right;

	return a->node == b->node ? COMPARE(a->near, b->near) : text_compare_natural(a->name, b->name);
}

static void doubt_host_order(const struct shape *s, size_t node)
{
	const struct neighbour_port *hosts = s->of[node].hosts.items;
	size_t count = s->of[node].hosts.count;
	size_t misplaced = 0;

	if (count < FEWEST_HOSTS)
		return;
	g_autofree struct neighbour_port *sorted = g_memdup2(hosts, count * sizeof *hosts);

	qsort(sorted, count, sizeof *sorted, by_name);
	for (size_t i = 0; i < count; i++)
		misplaced += sorted[i].cable != hosts[i].cable;
	for (size_t i = 0; misplaced == 2 && i < count; i++)
		if (sorted[i].cable != hosts[i].cable)
			doubt(s, hosts[i].cable, FINDING_LINK_MISWIRED, "this switch's hosts are in order but for two");
}

/* "mlx5_0" in "gpu01 mlx5_0". */
static const char *adapter_of(const char *name)
{
	const char *space = strrchr(name, ' ');

	return space ? space + 1 : "";
}

/* The adapter that nearly all of a switch's hosts are cabled by, or NULL. */
static const char *rail_of(const struct shape *s, size_t node)
{
	const struct neighbours *own = &s->of[node];

	for (size_t i = 0; own->hosts.count >= FEWEST_HOSTS && 4 * i <= own->hosts.count; i++) {
		const char *adapter = adapter_of(own->hosts.items[i].name);
		size_t count = 0;

		vec_each(host, &own->hosts)
			count += g_str_equal(adapter_of(host->name), adapter);
		if (*adapter && 4 * count > 3 * own->hosts.count)
			return adapter;
	}
	return NULL;
}

/* An adapter on one rail's switch is out of place if its host has the rail's own adapter too. */
static void doubt_rails(const struct shape *s)
{
	g_autoptr(GHashTable) names = g_hash_table_new(g_str_hash, g_str_equal);

	vec_each(node, &s->netlist->nodes)
		g_hash_table_add(names, (gpointer)node->name);
	for (size_t n = 0; n < s->count; n++) {
		const char *rail = rail_of(s, n);

		vec_each(host, &s->of[n].hosts) {
			const char *adapter = adapter_of(host->name);

			if (!rail || !*adapter || g_str_equal(adapter, rail))
				continue;
			g_autofree char *sibling =
				g_strdup_printf("%.*s%s", (int)(adapter - host->name), host->name, rail);

			if (g_hash_table_contains(names, sibling))
				doubt(s, host->cable, FINDING_LINK_MISWIRED,
				      "the switch's other hosts are on another rail");
		}
	}
}

void netlist_doubt_cables(struct netlist *netlist, struct findings *findings)
{
	struct shape s = shape_new(netlist);

	s.findings = findings;
	for (size_t n = 0; n < s.count; n++)
		s.tier[n] = netlist->nodes.items[n].type == NODE_SWITCH ? netlist->nodes.items[n].role : ROLE_NONE;
	for (uint32_t c = 0; c < netlist->cables.count; c++) {
		uint32_t a = netlist->cables.items[c].ends[0].node;
		uint32_t b = netlist->cables.items[c].ends[1].node;

		if (a == b && netlist->nodes.items[a].type == NODE_SWITCH)
			doubt(&s, c, FINDING_LINK_MISWIRED, "it loops back to its own switch");
		else if (s.tier[a] && s.tier[b] && skips_or_stays(s.tier[a], s.tier[b]))
			doubt(&s, c, FINDING_LINK_MISWIRED, "it does not join one tier to the next");
	}
	for (size_t n = 0; n < s.count; n++)
		for (enum role tier = ROLE_LEAF; tier <= ROLE_CORE; tier++)
			doubt_ports(&s, n, tier);
	doubt_rails(&s);
	for (size_t n = 0; n < s.count; n++)
		doubt_host_order(&s, n);
	doubt_rates(&s, true);
	doubt_rates(&s, false);
	shape_clear(&s);
}
