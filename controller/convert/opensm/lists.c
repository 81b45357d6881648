/* The files with a GUID on each line: root GUIDs, the node name map, and guid2lid. */
#include "controller/convert/netlist/netlist.h"
#include "controller/convert/opensm/site.h"
#include "policies/cabling/description.h"
#include "schema/base/text.h"
#include "schema/spec/ranges.h"

struct naming {
	struct site *site;
	struct netlist netlist;
	struct idmap listed; /* GUID -> index in the netlist */
	GHashTable *taken;   /* names */
};

/* Moves *line past its first word. */
static bool take_number(char **line, uint64_t *value)
{
	char *word = *line ? strsep(line, " \t") : NULL;

	if (*line)
		*line += strspn(*line, " \t");
	return site_number(word, value) && *value;
}

static void add_node(struct naming *naming, const char *name, uint64_t guid, enum node_type type)
{
	char *unique = arena_printf(naming->site->arena, "%.*s", MAX_NAME_LENGTH - 20, name);

	text_make_inert(unique);
	if (g_hash_table_contains(naming->taken, unique))
		unique = arena_printf(naming->site->arena, "%s-%016" PRIx64, unique, guid);
	g_hash_table_add(naming->taken, unique);
	idmap_put(&naming->listed, guid, (uint32_t)naming->netlist.nodes.count);
	vec_push(&naming->netlist.nodes, (struct netlist_node){ .name = unique, .type = type, .guid = guid });
}

static void read_roots(struct site *site)
{
	for (uint32_t i = 0; site->lines[OPENSM_ROOTS][i]; i++) {
		struct position at = site_position(site, OPENSM_ROOTS, i);
		char *line = site->lines[OPENSM_ROOTS][i];
		uint64_t guid = 0;

		if (!*line)
			continue;
		bool is_hexadecimal = !g_ascii_strncasecmp(line, "0x", 2);

		if (!take_number(&line, &guid)) {
			diags_warning(
				site->diags, at,
				"this is not a GUID, and OpenSM stops reading here, as does the import; write 0x and "
				"16 digits");
			return;
		}
		enum node_type type = site_node_type(site, guid);

		if (!is_hexadecimal)
			diags_warning(site->diags, at, "without 0x, OpenSM reads this as " GUID_FORMAT, guid);
		if (site->inputs->fabric && type != NODE_SWITCH)
			diags_warning(site->diags, at,
				      GUID_FORMAT " is no switch of this fabric, so it is no root and is left out",
				      guid);
		else if (!type || idmap_get(&site->roots, guid) == NONE)
			idmap_put(&site->roots, guid, i);
	}
}

/* A map does not say what it names. Adapters usually carry their device's name, as in "node01 HCA-1". */
static enum node_type guess_type(const char *name)
{
	static const char *const switches =
		"leaf|spine|core|sw|tor\\b|edge|isr|mqm|msb|mcs|\\bsx\\d|\\bis\\d|/[lsu]\\d";
	static const char *const hosts = "hca|mlx|qib|hfi|\\bib[ps]\\d|node|host|gpu|dgx|login|stor|compute|\\bcn\\d";

	return g_regex_match_simple(hosts, name, G_REGEX_CASELESS, 0) &&
			       !g_regex_match_simple(switches, name, G_REGEX_CASELESS, 0)
		       ? NODE_ADAPTER
		       : NODE_SWITCH;
}

static void read_names(struct naming *naming)
{
	struct site *site = naming->site;
	size_t guessed = 0;

	for (size_t i = 0; site->lines[OPENSM_NAMES][i]; i++) {
		struct position at = site_position(site, OPENSM_NAMES, i);
		char *line = site->lines[OPENSM_NAMES][i];
		uint64_t guid = 0;

		if (!*line)
			continue;
		bool readable = take_number(&line, &guid) && line;
		bool quoted = readable && *line == '"';

		if (readable)
			line += quoted;
		const char *name = readable ? site_cut(&line, '"') : "";
		enum node_type type = site_node_type(site, guid);

		if (!*name) {
			diags_warning(site->diags, at, "this line is left out; write 0xGUID \"NAME\"");
		} else if (idmap_get(&naming->listed, guid) != NONE) {
			diags_warning(site->diags, at, GUID_FORMAT " is named twice; the first name counts", guid);
		} else if (!type && site->inputs->fabric) {
			diags_warning(site->diags, at, "`%s` is not on this fabric, and is left out", name);
		} else {
			if (quoted && !line)
				diags_warning(
					site->diags, at,
					"the name is `%s`: its quote is not closed, or a # ends it even within quotes",
					name);
			guessed += !type;
			add_node(naming, name, guid, type ? type : guess_type(name));
		}
	}
	if (guessed)
		diags_warning(site->diags, site_position(site, OPENSM_NAMES, 0),
			      "the map does not say which nodes are switches, so %zu %s sorted by name alone; check "
			      "`topology`, or import with --live or --sim",
			      guessed, guessed == 1 ? "is" : "are");
}

static bool has_hosts(const struct fabric *fabric, const struct node *node)
{
	fabric_each_port(p, node)
		if (port_faces_endport(fabric, p) &&
		    !node_is_aggregation(fabric, fabric_port(fabric, fabric_port(fabric, p)->peer)->node))
			return true;
	return false;
}

/* A root is a spine if leaves hang from it, and else the core of a taller tree. */
static enum role role_of_root(const struct fabric *fabric, const struct node *root)
{
	fabric_each_port(p, root) {
		uint32_t peer = fabric_port(fabric, p)->peer;

		if (peer != NONE && port_on_switch(fabric, peer) && has_hosts(fabric, port_node(fabric, peer)))
			return ROLE_SPINE;
	}
	return ROLE_CORE;
}

static void add_root(struct naming *naming, uint64_t guid)
{
	const struct fabric *fabric = naming->site->inputs->fabric;
	uint32_t index = fabric ? fabric_find_node(fabric, guid) : NONE;
	const struct node *node = index == NONE ? NULL : fabric_node(fabric, index);
	char buffer[SMP_DATA_SIZE + 1];

	if (idmap_get(&naming->listed, guid) == NONE)
		add_node(naming,
			 node && !description_is_factory(node->description)
				 ? description_friendly(node->description, buffer)
				 : arena_printf(naming->site->arena, "root-%016" PRIx64, guid),
			 guid, NODE_SWITCH);
	naming->netlist.nodes.items[idmap_get(&naming->listed, guid)].role =
		node ? role_of_root(fabric, node) : ROLE_SPINE;
}

void lists_format_topology(struct site *site, GString *out)
{
	g_autoptr(GHashTable) taken = g_hash_table_new(g_str_hash, g_str_equal);
	struct naming naming = { site, .taken = taken };

	read_roots(site);
	read_names(&naming);
	/* Reading has cut each line down to its GUID. */
	for (uint32_t i = 0; site->lines[OPENSM_ROOTS][i]; i++) {
		uint64_t guid = 0;

		if (site_number(site->lines[OPENSM_ROOTS][i], &guid) && idmap_get(&site->roots, guid) == i)
			add_root(&naming, guid);
	}
	if (site->roots.count && !site->inputs->fabric)
		diags_add(site->diags, SEVERITY_INFO, site_position(site, OPENSM_ROOTS, 0),
			  "the roots get the role `spine`; in a tree of three tiers, make that `core`, or import with "
			  "--live or --sim");
	if (naming.netlist.nodes.count)
		netlist_format(&naming.netlist, g_string_append_c(out, '\n'));
	netlist_clear(&naming.netlist);
	idmap_clear(&naming.listed);
}

/* Why a line of guid2lid cannot be a pin; or NULL. */
static const char *lid_fault(const struct site *site, const bool *taken, uint64_t guid, uint64_t first, uint64_t last)
{
	const struct fabric *fabric = site->inputs->fabric;
	uint32_t port = fabric ? fabric_find_port(fabric, guid) : NONE;
	unsigned live = port == NONE ? 0 : port_get(fabric, port, PI_LID);
	bool is_single = first == last && site_node_type(site, guid) != NODE_ADAPTER;

	if (first > last || last > LID_UNICAST_MAX)
		return "is no range of unicast LIDs";
	if (!is_single && (first % (1U << site->lmc) || last - first + 1 < 1U << site->lmc))
		return "does not suit the LMC";
	if (memchr(taken + first, true, last - first + 1))
		return "repeats the LID of another port";
	if (live && live <= LID_UNICAST_MAX && live != first)
		return "is not the LID that the port has now";
	return NULL;
}

static int by_lid(const void *a, const void *b)
{
	return COMPARE(((const struct spec_pinned_lid *)a)->lid, ((const struct spec_pinned_lid *)b)->lid);
}

void lists_format_lids(struct site *site, GString *out)
{
	g_autofree bool *taken = g_new0(bool, LID_UNICAST_MAX + 1);
	VEC(struct spec_pinned_lid) pins = { 0 };
	struct idmap seen = { 0 };

	for (uint32_t i = 0; site->lines[OPENSM_LIDS][i]; i++) {
		char *line = site->lines[OPENSM_LIDS][i];
		uint64_t guid = 0, first = 0, last = 0;
		const char *fault = NULL;

		if (!*line)
			continue;
		if (!take_number(&line, &guid) || !take_number(&line, &first) || !take_number(&line, &last))
			fault = "is not `0xGUID 0xFIRST 0xLAST`";
		else if (idmap_get(&seen, guid) != NONE)
			fault = "repeats a GUID";
		else
			fault = lid_fault(site, taken, guid, first, last);
		if (fault) {
			diags_warning(site->diags, site_position(site, OPENSM_LIDS, i),
				      "this entry %s, and is left out", fault);
			continue;
		}
		idmap_put(&seen, guid, i);
		memset(taken + first, true, last - first + 1);
		vec_push(&pins, (struct spec_pinned_lid){ .port_guid = guid, .lid = (uint16_t)first });
	}
	vec_sort(&pins, by_lid);
	if (pins.count)
		g_string_append(out, "  lids:\n");
	vec_each(pin, &pins)
		g_string_append_printf(out, "    - {guid: " GUID_FORMAT ", lid: %u}\n", pin->port_guid, pin->lid);
	vec_free(&pins);
	idmap_clear(&seen);
}
