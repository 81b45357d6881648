/*
 * topology.conf for Slurm's tree plugin, which wants each host under one leaf. Leaves that share a host, as rails do,
 * become one switch; so do the switches of each higher tier that share a switch below.
 */
#include "controller/convert/export.h"
#include "controller/convert/netlist/fold.h"
#include "policies/cabling/description.h"
#include "schema/base/log.h"
#include "schema/base/text.h"
#include "schema/fabric/parts.h"
#include "schema/spec/ranges.h"

/* A switch of the file with none above it. */
struct top {
	const char *name;
	uint32_t node;
};

struct tree {
	const struct scope *scope;
	struct arena *arena;
	const uint32_t *nodes;
	uint32_t *joined; /* by node: another of its group, or itself */
	uint32_t *tier;   /* by node; 0 until it is reached */
	GHashTable *taken;
	GRegex *placeholder, *no_host;
	VEC(struct top) tops;
};

static uint32_t group_of(struct tree *tree, uint32_t node)
{
	while (tree->joined[node] != node)
		node = tree->joined[node] = tree->joined[tree->joined[node]];
	return node;
}

static void attach(struct tree *tree, GHashTable *parents, const char *name, uint32_t parent, uint32_t tier)
{
	uint32_t earlier = GPOINTER_TO_UINT(g_hash_table_lookup(parents, name)) - 1;

	tree->tier[parent] = tier;
	if (earlier == NONE)
		g_hash_table_insert(parents, (char *)name, GUINT_TO_POINTER(parent + 1));
	else
		tree->joined[group_of(tree, parent)] = group_of(tree, earlier);
}

#define NAME_CHARACTERS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "-_."

/* `fabctl capture` calls a host that has no name of its own after its place or its GUID, and keeps its description. */
static const char *own_name(const struct tree *tree, uint32_t node)
{
	const struct identity *identity = tree->scope->identity;
	uint32_t declared = identity->declared[node];
	const char *description =
		declared == NONE ? NULL : tree->scope->spec->topology.nodes.items[declared].description;

	return description && g_regex_match(tree->placeholder, identity->name[node], 0, NULL) ? description
											      : identity->name[node];
}

/* Drivers say "HOST mlx5_0", and so just "mlx5_0" or "(none) HCA-1" until the host has a name. */
static bool is_host_name(const struct tree *tree, const char *name)
{
	return !description_is_factory(name) && !g_regex_match(tree->no_host, name, 0, NULL);
}

/* The first word of an adapter's name. NULL, with *unnamed counted, if that is no host name. */
static const char *compute_host(struct tree *tree, uint32_t node, size_t *unnamed)
{
	const struct identity *identity = tree->scope->identity;
	const char *name = own_name(tree, node);
	size_t length = strspn(name, NAME_CHARACTERS);

	if (fabric_node(tree->scope->fabric, node)->type != NODE_ADAPTER || identity->role[node] == ROLE_STORAGE ||
	    identity->role[node] == ROLE_SERVICE ||
	    (identity->declared[node] == NONE && tree->scope->spec->topology.links.count))
		return NULL;
	if (length && (!name[length] || strchr(" @", name[length])) && is_host_name(tree, name))
		return arena_printf(tree->arena, "%.*s", (int)length, name);
	++*unnamed;
	return NULL;
}

/* The switch that a port is cabled to, or NONE. */
static uint32_t switch_at(const struct fabric *fabric, uint32_t port)
{
	uint32_t peer = fabric_port(fabric, port)->peer;

	return peer == NONE || !port_on_switch(fabric, peer) ? NONE : fabric_port(fabric, peer)->node;
}

/* A host's cable to a leaf. */
struct seat {
	const char *host;
	uint32_t leaf, part;
	uint32_t home; /* of the host's parts, the one with the most hosts */
};

typedef VEC(struct seat) seat_list;

static int by_host_and_part(const void *left, const void *right)
{
	const struct seat *a = left;
	const struct seat *b = right;

	return strcmp(a->host, b->host) ? strcmp(a->host, b->host) : COMPARE(a->part, b->part);
}

static void find_homes(seat_list *seats, uint32_t part_count)
{
	g_autofree size_t *hosts = g_new0(size_t, part_count);

	vec_sort(seats, by_host_and_part);
	vec_each(seat, seats)
		hosts[seat->part] += seat == seats->items || by_host_and_part(seat - 1, seat);
	for (size_t first = 0, end = 0; first < seats->count; first = end) {
		uint32_t home = seats->items[first].part;

		for (; end < seats->count && g_str_equal(seats->items[end].host, seats->items[first].host); end++)
			home = hosts[seats->items[end].part] > hosts[home] ? seats->items[end].part : home;
		for (size_t i = first; i < end; i++)
			seats->items[i].home = home;
	}
}

/* Hosts do not forward. So a part serves the hosts of one home only, lest a shared host join two that cannot talk. */
static void attach_hosts(struct tree *tree, GHashTable *parents, seat_list *seats, uint32_t part_count)
{
	g_autofree uint32_t *served = g_new(uint32_t, part_count);
	g_autoptr(GHashTable) shared = g_hash_table_new(g_str_hash, g_str_equal);
	const char *example = NULL;

	memset(served, 0xff, part_count * sizeof *served);
	find_homes(seats, part_count);
	vec_each(seat, seats)
		served[seat->home] = seat->home;
	vec_each(seat, seats) {
		if (served[seat->part] == NONE)
			served[seat->part] = seat->home;
		if (served[seat->part] == seat->home)
			attach(tree, parents, seat->host, seat->leaf, 1);
		else if (g_hash_table_add(shared, (char *)seat->host) && !example)
			example = seat->host;
	}
	if (example)
		log_warning("put in the largest of the unconnected fabrics that they are on: %u host%s, such as %s",
			    g_hash_table_size(shared), text_plural(g_hash_table_size(shared)), example);
}

static void seat_hosts(struct tree *tree, GHashTable *parents)
{
	const struct fabric *fabric = tree->scope->fabric;
	uint32_t part_count = 0;
	g_autofree uint32_t *parts = fabric_find_parts(fabric, &part_count);
	seat_list seats = { 0 };
	size_t unnamed = 0;

	for (const uint32_t *n = tree->nodes; *n != NONE; n++) {
		const char *host = compute_host(tree, *n, &unnamed);

		fabric_each_port(p, fabric_node(fabric, *n))
			if (host && switch_at(fabric, p) != NONE)
				vec_push(&seats, (struct seat){ host, switch_at(fabric, p), parts[p], NONE });
	}
	if (unnamed)
		log_warning("left out: %zu adapter%s with no host name; name them under topology.hosts", unnamed,
			    text_plural(unnamed));
	if (seats.count)
		attach_hosts(tree, parents, &seats, part_count);
	vec_free(&seats);
}

/* Hangs `name` from each neighbouring switch that is not in a lower tier. */
static void attach_upwards(struct tree *tree, GHashTable *parents, const char *name, uint32_t node, uint32_t tier)
{
	const struct fabric *fabric = tree->scope->fabric;

	fabric_each_port(p, fabric_node(fabric, node)) {
		uint32_t above = switch_at(fabric, p);

		if (above != NONE && (!tree->tier[above] || tree->tier[above] == tier))
			attach(tree, parents, name, above, tier);
	}
}

static const char *unique_name(struct tree *tree, const char *name)
{
	char *unique = g_strcanon(arena_strdup(tree->arena, name), NAME_CHARACTERS, '_');

	while (g_hash_table_contains(tree->taken, unique))
		unique = arena_printf(tree->arena, "%s_", unique);
	g_hash_table_add(tree->taken, unique);
	return unique;
}

static void format_switch(GString *out, const char *name, const char *key, const GPtrArray *children)
{
	g_autoptr(GPtrArray) folded = fold_names((const char *const *)children->pdata, children->len);

	g_string_append_printf(out, "SwitchName=%s %s=", name, key);
	for (guint i = 0; i < folded->len; i++) {
		/* Slurm takes no text after a range. */
		const char *expression = folded->pdata[i];
		const char *close = strchr(expression, ']');
		g_autoptr(GPtrArray) names = close && close[1] ? ranges_expand(expression, children->len, NULL) : NULL;

		for (guint n = 0; n < (names ? names->len : 1); n++)
			g_string_append_printf(out, "%s%s", i || n ? "," : "",
					       names ? (char *)names->pdata[n] : expression);
	}
	g_string_append_c(out, '\n');
}

/* Writes the switches of a tier, and replaces `parents` with theirs. Those with none are tops. */
static void format_tier(struct tree *tree, GHashTable *parents, uint32_t tier, GString *out)
{
	size_t count = tree->scope->fabric->nodes.count;
	g_autofree GPtrArray **children = g_new0(GPtrArray *, count);
	g_autofree const char **names = g_new0(const char *, count);
	size_t first = tree->tops.count, kept = first;
	GHashTableIter each;
	gpointer name, parent;

	for (g_hash_table_iter_init(&each, parents); g_hash_table_iter_next(&each, &name, &parent);) {
		GPtrArray **list = &children[group_of(tree, GPOINTER_TO_UINT(parent) - 1)];

		if (!*list)
			*list = arena_pointers(tree->arena);
		g_ptr_array_add(*list, name);
	}
	g_hash_table_remove_all(parents);
	for (const uint32_t *n = tree->nodes; *n != NONE; n++) {
		if (tree->tier[*n] != tier)
			continue;
		uint32_t group = group_of(tree, *n);

		if (!names[group]) {
			names[group] = unique_name(tree, tree->scope->identity->name[*n]);
			vec_push(&tree->tops, (struct top){ names[group], *n });
			format_switch(out, names[group], tier == 1 ? "Nodes" : "Switches", children[group]);
		}
		attach_upwards(tree, parents, names[group], *n, tier + 1);
	}
	if (tree->tops.count == first + 1)
		g_hash_table_remove_all(parents);
	for (size_t i = first; i < tree->tops.count; i++)
		if (!g_hash_table_contains(parents, tree->tops.items[i].name))
			tree->tops.items[kept++] = tree->tops.items[i];
	tree->tops.count = kept;
}

/* A job can span only switches that have one above them all. So those that cables join get one, and no others. */
static void format_roots(struct tree *tree, GString *out)
{
	const struct fabric *fabric = tree->scope->fabric;

	for (uint32_t p = 0; p < fabric->ports.count; p++)
		if (port_is_isl(fabric, p))
			tree->joined[group_of(tree, fabric_port(fabric, p)->node)] =
				group_of(tree, fabric_port(fabric, fabric_port(fabric, p)->peer)->node);
	vec_each(top, &tree->tops) {
		g_autoptr(GPtrArray) children = g_ptr_array_new();

		for (struct top *other = top; other <= vec_last(&tree->tops); other++)
			if (other->name && group_of(tree, other->node) == group_of(tree, top->node))
				g_ptr_array_add(children, (char *)g_steal_pointer(&other->name));
		if (children->len > 1)
			format_switch(out, unique_name(tree, "fabric"), "Switches", children);
	}
}

bool export_slurm(const struct export *export, GString *out, GError **error)
{
	size_t count = export->scope.fabric->nodes.count;
	g_autoptr(arena_t) arena = arena_new();
	g_autofree uint32_t *nodes = export_nodes_by_name(&export->scope);
	g_autoptr(GHashTable) taken = g_hash_table_new(g_str_hash, g_str_equal);
	g_autoptr(GHashTable) parents = g_hash_table_new(g_str_hash, g_str_equal);
	g_autoptr(GRegex) placeholder = g_regex_new("(-port\\d+|^host-[0-9a-f]{16})_*$", G_REGEX_RAW, 0, NULL);
	g_autoptr(GRegex) no_host = g_regex_new("^0x|^(mlx\\d_\\d+|HCA-\\d+|qib\\d+|ibp\\d+s\\w+)(@|$)|^MT\\d{4,5} |"
						"^(QLogic|Intel) Infiniband",
						G_REGEX_RAW | G_REGEX_CASELESS, 0, NULL);
	struct tree tree = { &export->scope,
			     arena,
			     nodes,
			     arena_array(arena, uint32_t, count),
			     arena_array(arena, uint32_t, count),
			     taken,
			     placeholder,
			     .no_host = no_host };

	for (uint32_t n = 0; n < count; n++)
		tree.joined[n] = n;
	seat_hosts(&tree, parents);
	if (!g_hash_table_size(parents))
		return error_set(error,
				 "no named compute host is cabled to a switch; declare them under topology.hosts");
	g_string_append(
		out,
		"# Written by fabctl. Switches that serve the same hosts are merged under the first one's name.\n");
	for (uint32_t tier = 1; g_hash_table_size(parents); tier++)
		format_tier(&tree, parents, tier, out);
	format_roots(&tree, out);
	vec_free(&tree.tops);
	return true;
}
