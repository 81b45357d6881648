/* Exports of nodes and cables. */
#include "controller/convert/export.h"
#include "schema/base/log.h"
#include "schema/base/text.h"
#include "schema/fabric/dump.h"

static int by_name(const void *a, const void *b, void *names)
{
	return text_compare_natural(((const char **)names)[*(const uint32_t *)a],
				    ((const char **)names)[*(const uint32_t *)b]);
}

uint32_t *export_nodes_by_name(const struct scope *scope)
{
	uint32_t *nodes = g_new(uint32_t, scope->fabric->nodes.count + 1);
	size_t count = 0;

	for (uint32_t n = 0; n < scope->fabric->nodes.count; n++)
		if (!node_is_aggregation(scope->fabric, n))
			nodes[count++] = n;
	qsort_r(nodes, count, sizeof *nodes, by_name, (void *)scope->identity->name);
	nodes[count] = NONE;
	return nodes;
}

struct cable {
	struct spec_port ends[2]; /* `node` is the fabric's */
	struct link_rate rate;
};

static GArray *declared_cables(const struct scope *scope, GArray *cables)
{
	size_t unknown = 0;

	vec_each(link, &scope->spec->topology.links) {
		struct cable cable = { { link->ends[0], link->ends[1] }, link->rate };

		for (unsigned end = 0; end < 2; end++)
			cable.ends[end].node = scope->identity->found[link->ends[end].node];
		if (cable.ends[0].node == NONE || cable.ends[1].node == NONE)
			unknown++;
		else
			g_array_append_val(cables, cable);
	}
	if (unknown)
		log_warning("left out: %zu declared cable%s to devices that are not on the fabric", unknown,
			    text_plural(unknown));
	return cables;
}

/* The cables that the file declares, or if it has none those that the fabric has. */
static GArray *list_cables(const struct scope *scope)
{
	const struct fabric *fabric = scope->fabric;
	GArray *cables = g_array_new(FALSE, FALSE, sizeof(struct cable));

	if (scope->spec->topology.links.count)
		return declared_cables(scope, cables);
	g_autofree uint32_t *nodes = export_nodes_by_name(scope);
	g_autofree bool *listed = g_new0(bool, fabric->ports.count);

	for (const uint32_t *n = nodes; *n != NONE; n++) {
		fabric_each_port(p, fabric_node(fabric, *n)) {
			const struct port *near = fabric_port(fabric, p);
			const struct port *far = near->peer == NONE ? NULL : fabric_port(fabric, near->peer);

			if (!far || listed[p] || node_is_aggregation(fabric, far->node))
				continue;
			struct cable cable = { { { *n, near->number }, { far->node, far->number } },
					       port_rate(fabric, p) };

			listed[near->peer] = true;
			g_array_append_val(cables, cable);
		}
	}
	return cables;
}

bool export_topoconfig(const struct export *export, GString *out, GError **error G_GNUC_UNUSED)
{
	g_autoptr(GArray) cables = list_cables(&export->scope);

	for (guint i = 0; i < 2 * cables->len; i++) {
		const struct spec_port *ends = g_array_index(cables, struct cable, i / 2).ends;
		const struct node *near = fabric_node(export->scope.fabric, ends[i % 2].node);

		if (near->type == NODE_SWITCH)
			g_string_append_printf(out, "0x%016" PRIx64 ",%u,0x%016" PRIx64 ",%u,Any,Active\n", near->guid,
					       ends[i % 2].number,
					       fabric_node(export->scope.fabric, ends[!(i % 2)].node)->guid,
					       ends[!(i % 2)].number);
	}
	return true;
}

bool export_name_map(const struct export *export, GString *out, GError **error G_GNUC_UNUSED)
{
	g_autofree uint32_t *nodes = export_nodes_by_name(&export->scope);

	for (const uint32_t *n = nodes; *n != NONE; n++) {
		/* Its readers take lines of 256 bytes, and end a name at either character. */
		g_autofree char *name = g_strdelimit(g_strndup(export->scope.identity->name[*n], 230), "\"#", '_');

		text_make_inert(name);
		g_string_append_printf(out, "0x%016" PRIx64 " \"%s\"\n", fabric_node(export->scope.fabric, *n)->guid,
				       name);
	}
	return true;
}

bool export_ibsim(const struct export *export, GString *out, GError **error G_GNUC_UNUSED)
{
	dump_format(export->scope.fabric, out);
	return true;
}

bool export_dot(const struct export *export, GString *out, GError **error G_GNUC_UNUSED)
{
	g_autofree uint32_t *nodes = export_nodes_by_name(&export->scope);
	g_autofree uint32_t *rank = g_new0(uint32_t, export->scope.fabric->nodes.count);
	g_autoptr(GArray) cables = list_cables(&export->scope);
	const enum role *roles = export->scope.identity->role;

	g_string_append(out, "graph fabric {\n  rankdir=LR;\n  ranksep=2;\n");
	for (uint32_t i = 0; nodes[i] != NONE; i++) {
		bool is_switch = fabric_node(export->scope.fabric, nodes[i])->type == NODE_SWITCH;

		rank[nodes[i]] = i + 1;
		g_string_append_printf(out, "  n%u [shape=%s, label=\"", i + 1, is_switch ? "box" : "ellipse");
		for (const char *at = export->scope.identity->name[nodes[i]]; *at; at++) {
			if (*at == '"' || *at == '\\')
				g_string_append_c(out, '\\');
			g_string_append_c(out, *at);
			if (*at == '&')
				g_string_append(out, "amp;");
		}
		g_string_append(out, "\"];\n");
	}
	for (guint i = 0; i < cables->len; i++) {
		const struct spec_port *ends = g_array_index(cables, struct cable, i).ends;
		/* dot draws the first of each pair to the left: hosts, then the tiers upwards. */
		unsigned low = fabric_node(export->scope.fabric, ends[1].node)->type != NODE_SWITCH ||
			       (fabric_node(export->scope.fabric, ends[0].node)->type == NODE_SWITCH &&
				roles[ends[1].node] < roles[ends[0].node]);

		g_string_append_printf(out, "  n%u -- n%u [tooltip=\"port %u to port %u\"];\n", rank[ends[low].node],
				       rank[ends[!low].node], ends[low].number, ends[!low].number);
	}
	g_string_append(out, "}\n");
	return true;
}

/* A leading apostrophe keeps a spreadsheet from running the cell. Quotes keep it whole with any separator. */
static void add_cell(GString *out, const char *text)
{
	g_string_append(out, *text && strchr("=+-@' ", *text) ? "\"'" : "\"");
	for (const char *at = text; *at; at++) {
		if (*at == '"')
			g_string_append_c(out, '"');
		g_string_append_c(out, *at);
	}
	g_string_append(out, "\",");
}

bool export_cabling(const struct export *export, GString *out, GError **error G_GNUC_UNUSED)
{
	const struct fabric *fabric = export->scope.fabric;
	g_autoptr(GArray) cables = list_cables(&export->scope);
	g_autoptr(arena_t) arena = arena_new();

	g_string_append(out, "StartDevice,StartPort,StartLabel,EndDevice,EndPort,EndLabel,Width,Speed\n");
	for (guint i = 0; i < cables->len; i++) {
		const struct cable *cable = &g_array_index(cables, struct cable, i);

		for (const struct spec_port *end = cable->ends; end < cable->ends + 2; end++) {
			const struct node *node = fabric_node(fabric, end->node);
			const char *label = end->number <= node->port_count
						    ? port_label(arena, fabric, node->first_port + end->number)
						    : NULL;

			add_cell(out, export->scope.identity->name[end->node]);
			g_string_append_printf(out, "Port %u,%s,", end->number, label ? label : "");
		}
		if (cable->rate.lanes)
			g_string_append_printf(out, "%ux", cable->rate.lanes);
		g_string_append_printf(out, ",%s\n", cable->rate.speed ? speed_name(cable->rate.speed) : "");
	}
	return true;
}
