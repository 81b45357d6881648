/* Names the nodes so that the file finds each again, and lists the cables. */
#include <inttypes.h>

#include "controller/convert/capture/sections.h"
#include "controller/convert/netlist/netlist.h"
#include "policies/cabling/description.h"
#include "schema/fabric/vendor_facts.h"

struct namer {
	struct capture *capture;
	struct netlist netlist;
	uint32_t *netlisted; /* by node: its index in the netlist, or NONE */
	GHashTable *uses;    /* a description or a name -> how many have it */
};

static const char *alias_of(const struct capture *capture, uint32_t node)
{
	char buffer[SMP_DATA_SIZE + 1];

	return arena_strdup(capture->arena,
			    description_friendly(fabric_node(capture->fabric, node)->description, buffer));
}

static unsigned uses_of(const struct namer *namer, const char *text)
{
	return GPOINTER_TO_UINT(g_hash_table_lookup(namer->uses, text));
}

static const char *use(struct namer *namer, const char *text)
{
	g_hash_table_insert(namer->uses, (gpointer)text, GUINT_TO_POINTER(uses_of(namer, text) + 1));
	return text;
}

static bool names_itself(const struct namer *namer, const char *alias)
{
	char buffer[SMP_DATA_SIZE + 1];

	return uses_of(namer, alias) == 1 && !description_is_factory(alias) &&
	       description_friendly(alias, buffer) == alias;
}

/* The switch port that a host is cabled to, or NONE. */
static uint32_t uplink(const struct fabric *fabric, const struct node *node)
{
	fabric_each_port(p, node) {
		uint32_t peer = fabric_port(fabric, p)->peer;

		if (node->type != NODE_SWITCH && peer != NONE && port_on_switch(fabric, peer))
			return peer;
	}
	return NONE;
}

/* A nameless host is called after its place, and found by it. Anything else is called after its GUID, and pinned. */
static void invent_name(struct namer *namer, const struct node *node, struct netlist_node *netlist)
{
	const struct capture *capture = namer->capture;
	uint32_t place = uplink(capture->fabric, node);

	netlist->description = node->description;
	if (place == NONE) {
		netlist->guid = node->guid;
		netlist->name = arena_printf(capture->arena, "%s-%016" PRIx64,
					     node->type == NODE_SWITCH ? "switch" : "host", node->guid);
	} else {
		const struct port *port = fabric_port(capture->fabric, place);

		netlist->name = arena_printf(capture->arena, "%s-port%02u", capture->name[port->node], port->number);
	}
	while (uses_of(namer, netlist->name))
		netlist->name = arena_printf(capture->arena, "%s_", netlist->name);
	use(namer, netlist->name);
}

static void add_nodes(struct namer *namer, bool switches, struct capture_options options)
{
	struct capture *capture = namer->capture;

	for (uint32_t n = 0; n < capture->fabric->nodes.count; n++) {
		const struct node *node = fabric_node(capture->fabric, n);

		if ((node->type == NODE_SWITCH) != switches)
			continue;
		namer->netlisted[n] = NONE;
		if (node_is_aggregation(capture->fabric, n))
			continue;
		struct netlist_node netlist = { .name = alias_of(capture, n),
						.type = node->type,
						.guid = options.pin_guids ? node->guid : 0 };

		if (!names_itself(namer, netlist.name))
			invent_name(namer, node, &netlist);
		capture->name[n] = netlist.name;
		namer->netlisted[n] = (uint32_t)namer->netlist.nodes.count;
		vec_push(&namer->netlist.nodes, netlist);
	}
}

static void add_cables(struct namer *namer)
{
	const struct fabric *fabric = namer->capture->fabric;

	for (uint32_t p = 0; p < fabric->ports.count; p++) {
		const struct port *near = fabric_port(fabric, p);

		if (near->peer == NONE || near->peer < p)
			continue;
		const struct port *far = fabric_port(fabric, near->peer);
		struct link_rate rate = port_exact_rate(fabric, p);
		struct link_rate far_rate = port_exact_rate(fabric, near->peer);
		struct netlist_cable cable = {
			.ends = { { namer->netlisted[near->node], near->number },
				  { namer->netlisted[far->node], far->number } },
			.rate = { MIN(rate.lanes, far_rate.lanes), MIN(rate.speed, far_rate.speed) },
		};

		if (near == far)
			findings_add(namer->capture->findings,
				     (struct finding){ .kind = FINDING_LINK_UNEXPECTED,
						       .severity = SEVERITY_WARNING,
						       .subject = namer->capture->name[near->node] },
				     "port %u holds a loopback plug, which is left out; remove it, or add an exception",
				     near->number);
		else if (cable.ends[0].node != NONE && cable.ends[1].node != NONE)
			vec_push(&namer->netlist.cables, cable);
	}
}

void capture_topology(struct capture *capture, struct capture_options options)
{
	g_autoptr(GHashTable) uses = g_hash_table_new(g_str_hash, g_str_equal);
	size_t count = capture->fabric->nodes.count;
	struct namer namer = { .capture = capture,
			       .netlisted = arena_array(capture->arena, uint32_t, count),
			       .uses = uses };

	for (uint32_t n = 0; n < count; n++)
		use(&namer, alias_of(capture, n));
	add_nodes(&namer, true, options);
	add_nodes(&namer, false, options);
	add_cables(&namer);
	netlist_guess_roles(&namer.netlist);
	netlist_doubt_cables(&namer.netlist, capture->findings);
	netlist_format(&namer.netlist, g_string_append_c(capture->out, '\n'));
	netlist_clear(&namer.netlist);
}
