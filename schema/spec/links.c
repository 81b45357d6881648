/* topology.links: each entry is a pattern of cables. */
#include "schema/base/text.h"
#include "schema/spec/keywords.h"
#include "schema/spec/loader.h"

enum link_pattern { PATTERN_PAIRED, PATTERN_MESH };

/* `from` or `to`: its ports, node by node. */
struct side {
	VEC(struct spec_port) ports;
	size_t nodes;
	size_t ports_per_node; /* 0 if that varies */
};

struct link_entry {
	struct side from, to;
	enum link_pattern pattern;
	struct link_rate rate;
};

static bool read_side(struct loader *loader, const struct field *field, const struct tree *value, void *target)
{
	struct side *side = target;
	struct named_ports named;

	if (!expect_text(loader, field, value) || !expand_ports(loader, value, value->text, &named))
		return false;
	g_autoptr(GPtrArray) names = named.names;
	size_t count = MAX(named.port_count, 1);

	for (guint i = 0; i < names->len; i++) {
		uint32_t node = resolve(loader, &loader->nodes, names->pdata[i], value);

		if (node == NONE)
			return false;
		if (!named.port_count && loader->spec->topology.nodes.items[node].type == NODE_SWITCH)
			return reject(loader, value->at, "%s names a switch but no port; add one, as in \"%s:1\"",
				      tree_describe(value).text, (const char *)names->pdata[i]);
		for (size_t port = 0; port < count; port++)
			vec_push(&side->ports, (struct spec_port){ node, named.port_count ? named.ports[port] : 1 });
	}
	side->ports_per_node = !side->nodes || side->ports_per_node == count ? count : 0;
	side->nodes += names->len;
	return true;
}

static const char *const patterns[] = { "paired", "mesh", NULL };
/* Indexed by enum link_speed. */
const char *const speed_keywords[] = { "any", "sdr", "ddr", "qdr", "fdr10", "fdr", "edr", "hdr", "ndr", "xdr", NULL };

#define WIDTH .parse = parse_width, .hint = "one of: any, 1x, 2x, 4x, 8x, 12x"

const struct field link_rate_fields[] = {
	{ "width", INTO(struct link_rate, lanes), WIDTH },
	{ "speed", INTO(struct link_rate, speed), KEYWORD(speed_keywords) },
	{ 0 },
};

static const struct field link_fields[] = {
	{ "from", INTO(struct link_entry, from), .read = read_side, .list = true, .required = true },
	{ "to", INTO(struct link_entry, to), .read = read_side, .list = true, .required = true },
	{ "pattern", INTO(struct link_entry, pattern), KEYWORD(patterns) },
	{ "width", INTO(struct link_entry, rate.lanes), WIDTH },
	{ "speed", INTO(struct link_entry, rate.speed), KEYWORD(speed_keywords) },
	{ 0 },
};

static bool add_cable(struct loader *loader, struct spec_link link)
{
	struct spec_topology *topology = &loader->spec->topology;

	list_add(loader->arena, &topology->links, link);
	for (size_t end = 0; end < G_N_ELEMENTS(link.ends); end++) {
		struct spec_port port = link.ends[end];
		uint64_t id = spec_port_key(port);
		uint32_t earlier = idmap_get(&loader->cabled, id);

		if (earlier != NONE)
			return reject(
				loader, link.at,
				"`%s:%u` is already cabled at %s; a port takes one cable, so correct one of the two",
				topology->nodes.items[port.node].name, port.number,
				place(loader, topology->links.items[earlier].at));
		idmap_put(&loader->cabled, id, (uint32_t)topology->links.count - 1);
	}
	return true;
}

static bool check_counts(struct loader *loader, const struct link_entry *entry, struct position at)
{
	const struct side *from = &entry->from;
	const struct side *to = &entry->to;

	if (entry->pattern == PATTERN_PAIRED)
		return from->ports.count == to->ports.count ||
		       reject(loader, at,
			      "`from` has %zu port%s but `to` has %zu; they are paired in order, so make them equal",
			      from->ports.count, text_plural(from->ports.count), to->ports.count);
	if (!from->ports_per_node || !to->ports_per_node)
		return reject(loader, at,
			      "the nodes on one side of a mesh differ in their number of ports; give each as many");
	return (from->ports.count == to->ports.count && from->ports_per_node % to->nodes == 0) ||
	       reject(loader, at,
		      "a mesh of %zu node%s to %zu needs %zu port%s on each of `from` and %zu on each of `to`, or the "
		      "same "
		      "multiple of both, but has %zu and %zu; correct the ranges",
		      from->nodes, text_plural(from->nodes), to->nodes, to->nodes, text_plural(to->nodes), from->nodes,
		      from->ports_per_node, to->ports_per_node);
}

/* In a mesh, each node's ports go to the other side's nodes in order, with parallel cables on neighbouring ports. */
static size_t far_index(const struct link_entry *entry, size_t index)
{
	if (entry->pattern == PATTERN_PAIRED)
		return index;
	size_t parallel = entry->from.ports_per_node / entry->to.nodes;
	size_t node = index / entry->from.ports_per_node;
	size_t port = index % entry->from.ports_per_node;

	return port / parallel * entry->to.ports_per_node + node * parallel + port % parallel;
}

bool read_link(struct loader *loader, const struct field *field, const struct tree *value, void *target)
{
	const struct spec_topology *topology = target;
	struct link_entry entry = { .rate = topology->rate };
	bool sound =
		read_mapping(loader, field->key, link_fields, value, &entry) && check_counts(loader, &entry, value->at);

	for (size_t i = 0; sound && i < entry.from.ports.count; i++) {
		struct spec_port far = entry.to.ports.items[far_index(&entry, i)];

		sound = add_cable(loader,
				  (struct spec_link){ { entry.from.ports.items[i], far }, entry.rate, value->at });
	}
	vec_free(&entry.from.ports);
	vec_free(&entry.to.ports);
	return sound;
}
