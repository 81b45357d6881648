/* Names the nodes so that the file finds each again, and lists the cables. */
#include <inttypes.h>

#include "controller/capture/sections.h"
#include "controller/sketch/sketch.h"
#include "policies/cabling/description.h"

struct namer {
	struct capture *capture;
	struct sketch sketch;
	uint32_t *sketched; /* by node: its index in the sketch, or NONE */
	GHashTable *uses;   /* a description or a name -> how many have it */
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
static void invent_name(struct namer *namer, const struct node *node, struct sketch_node *sketch)
{
	const struct capture *capture = namer->capture;
	uint32_t place = uplink(capture->fabric, node);

	sketch->description = node->description;
	if (place == NONE) {
		sketch->guid = node->guid;
		sketch->name = arena_printf(capture->arena, "%s-%016" PRIx64,
					    node->type == NODE_SWITCH ? "switch" : "host", node->guid);
	} else {
		const struct port *port = fabric_port(capture->fabric, place);

		sketch->name = arena_printf(capture->arena, "%s-port%02u", capture->name[port->node], port->number);
	}
	while (uses_of(namer, sketch->name))
		sketch->name = arena_printf(capture->arena, "%s_", sketch->name);
	use(namer, sketch->name);
}

static void add_nodes(struct namer *namer, bool switches, struct capture_options options)
{
	struct capture *capture = namer->capture;

	for (uint32_t n = 0; n < capture->fabric->nodes.count; n++) {
		const struct node *node = fabric_node(capture->fabric, n);

		if ((node->type == NODE_SWITCH) != switches)
			continue;
		namer->sketched[n] = NONE;
		if (node_is_aggregation(capture->fabric, n))
			continue;
		struct sketch_node sketch = { .name = alias_of(capture, n),
					      .type = node->type,
					      .guid = options.pin_guids ? node->guid : 0 };

		if (!names_itself(namer, sketch.name))
			invent_name(namer, node, &sketch);
		capture->name[n] = sketch.name;
		namer->sketched[n] = (uint32_t)namer->sketch.nodes.count;
		vec_push(&namer->sketch.nodes, sketch);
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
		struct link_rate rate = port_rate(fabric, p);
		struct link_rate far_rate = port_rate(fabric, near->peer);
		struct sketch_cable cable = {
			.ends = { { namer->sketched[near->node], near->number },
				  { namer->sketched[far->node], far->number } },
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
			vec_push(&namer->sketch.cables, cable);
	}
}

void capture_topology(struct capture *capture, struct capture_options options)
{
	g_autoptr(GHashTable) uses = g_hash_table_new(g_str_hash, g_str_equal);
	size_t count = capture->fabric->nodes.count;
	struct namer namer = { .capture = capture,
			       .sketched = arena_array(capture->arena, uint32_t, count),
			       .uses = uses };

	for (uint32_t n = 0; n < count; n++)
		use(&namer, alias_of(capture, n));
	add_nodes(&namer, true, options);
	add_nodes(&namer, false, options);
	add_cables(&namer);
	sketch_guess_roles(&namer.sketch);
	sketch_doubt_cables(&namer.sketch, capture->findings);
	sketch_format(&namer.sketch, g_string_append_c(capture->out, '\n'));
	sketch_clear(&namer.sketch);
}
