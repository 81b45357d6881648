/* qos-policy.conf, as groups and path rules. Match rules come before ULP rules, and the default level last. */
#include "controller/convert/netlist/yaml.h"
#include "controller/convert/opensm/site.h"
#include "schema/base/text.h"
#include "schema/spec/load.h"
#include "schema/spec/ranges.h"

enum { MOST_LISTED = 1 << 16, MAX_QOS_CLASS = 0xfff };
enum section { SECTION_NONE, SECTION_GROUPS, SECTION_LEVELS, SECTION_RULES, SECTION_ULPS, SECTION_SETUP, SECTIONS };

static const char *const section_names[SECTIONS] = { "",         "port-groups", "qos-levels", "qos-match-rules",
						     "qos-ulps", "qos-setup" };
static const char *const block_names[SECTIONS] = { "", "port-group", "qos-level", "qos-match-rule", "", "" };

enum list { LIST_PKEYS, LIST_SOURCE, LIST_DESTINATION, LIST_SERVICES, LIST_CLASSES, LIST_MEMBERS, LISTS };

static const char *const list_keys[LISTS] = { "partitions",  "source",      "destination",
					      "service_ids", "qos_classes", "members" };

/* A port group, a level, a match rule or a ULP rule. */
struct block {
	enum section section;
	const char *name; /* of a match rule: its level's */
	GPtrArray *lists[LISTS];
	uint64_t sl, mtu, rate; /* SL_COUNT, 0 and 0 where not given */
	struct position at;
};

struct policy {
	struct site *site;
	struct position at;
	enum section section;
	struct block *block; /* the open one, or NULL */
	VEC(struct block) blocks;
	GHashTable *named[SECTIONS]; /* groups and levels, in lower case, to their index + 1 */
	size_t listed;               /* from ranges */
};

static bool discard(struct policy *policy, const char *text, const char *fault)
{
	diags_warning(policy->site->diags, policy->at,
		      "`%.60s` %s. For that, OpenSM discards the whole policy, as does the import; to get its rules, "
		      "correct it and import again",
		      text, fault);
	return false;
}

static struct block *add_block(struct policy *policy, enum section section)
{
	struct block block = { section, .sl = SL_COUNT, .at = policy->at };

	for (enum list list = 0; list < LISTS; list++)
		block.lists[list] =
			arena_adopt(policy->site->arena, g_ptr_array_new(), (GDestroyNotify)g_ptr_array_unref);
	vec_push(&policy->blocks, block);
	return vec_last(&policy->blocks);
}

static bool read_range(struct policy *policy, char *text, uint64_t max, struct id_range *range)
{
	const char *first = site_cut(&text, '-');

	if (!site_number(first, &range->first) || !site_number(text ? g_strstrip(text) : first, &range->last) ||
	    MAX(range->first, range->last) > max)
		return discard(policy, first, "is not a number, or a range of them, that fits here");
	*range = (struct id_range){ MIN(range->first, range->last), MAX(range->first, range->last) };
	return true;
}

static void add_range(struct policy *policy, GPtrArray *list, uint64_t first, uint64_t last)
{
	struct arena *arena = policy->site->arena;

	g_ptr_array_add(list, first == last ? arena_printf(arena, "%#" PRIx64, first)
					    : arena_printf(arena, "%#" PRIx64 "-%#" PRIx64, first, last));
}

static bool read_ranges(struct policy *policy, char *text, uint64_t base, uint64_t max, GPtrArray *list)
{
	for (struct id_range range; text; add_range(policy, list, base + range.first, base + range.last))
		if (!read_range(policy, site_cut(&text, ','), max, &range))
			return false;
	return true;
}

/* GUIDs and P_Keys, which fabric.yaml takes one by one. */
static bool read_each(struct policy *policy, char *text, bool pkeys, GPtrArray *list)
{
	while (text) {
		struct id_range range;

		if (!read_range(policy, site_cut(&text, ','), pkeys ? UINT16_MAX : UINT64_MAX, &range))
			return false;
		policy->listed += MIN(range.last - range.first, MOST_LISTED + 1);
		if (policy->listed > MOST_LISTED) {
			diags_error(policy->site->diags, policy->at,
				    "the ranges up to here hold over %d values; list just those that exist",
				    MOST_LISTED);
			return false;
		}
		for (uint64_t step = 0; step <= range.last - range.first; step++) {
			uint64_t value = (range.first + step) & (pkeys ? PKEY_BASE : UINT64_MAX);

			if (value)
				g_ptr_array_add(
					list, arena_printf(policy->site->arena, "0x%0*" PRIx64, pkeys ? 4 : 16, value));
		}
	}
	return list->len || discard(policy, "0", "is no GUID or P_Key");
}

/* Cuts a name off a list, as site_cut() would. OpenSM keeps blanks and commas only within quotes. */
static char *cut_name(struct policy *policy, char **rest)
{
	char *name = g_strstrip(*rest), *out = name, *in = name;
	bool quoted = false, joined = false;

	for (; *in && (quoted || *in != ','); in++) {
		bool is_gap = !quoted && g_ascii_isspace(*in);

		quoted ^= *in == '"';
		joined |= is_gap && !g_ascii_isspace(in[1]) && in[1] != ',';
		if (*in != '"' && !is_gap)
			*out++ = *in;
	}
	*rest = *in ? in + 1 : NULL;
	*out = '\0';
	if (joined)
		diags_warning(policy->site->diags, policy->at,
			      "OpenSM drops the blanks of a name that is not in quotes, and so looks for `%.100s`, as "
			      "does the import; to select what was meant, quote the name and import again",
			      name);
	return name;
}

static bool add_partitions(struct policy *policy, char *text, bool by_pkey, GPtrArray *members)
{
	struct site *site = policy->site;
	g_autoptr(GPtrArray) wanted = g_ptr_array_new();

	if (by_pkey && !read_each(policy, text, true, wanted))
		return false;
	while (!by_pkey && text)
		g_ptr_array_add(wanted, cut_name(policy, &text));
	for (guint i = 0; i < wanted->len; i++) {
		uint64_t pkey = 0;

		if (by_pkey)
			site_number(wanted->pdata[i], &pkey);
		else
			vec_each(partition, &site->partitions)
				if (!pkey && g_str_equal(partition->name, wanted->pdata[i]))
					pkey = partition->pkey;
		uint32_t index = idmap_get(&site->partition_by_pkey, pkey);

		if (index != NONE)
			partition_list_members(site, &site->partitions.items[index], members);
		else if (!by_pkey)
			diags_warning(site->diags, policy->at, "there is no partition `%s`, so it adds no port",
				      (char *)wanted->pdata[i]);
	}
	return true;
}

static const char *type_selector(const char *text)
{
	static const char *const types[][2] = { { "ca", "hosts" },
						{ "switch", "switches" },
						{ "router", "routers" },
						{ "all", "all" },
						{ "self", "self" } };

	for (size_t i = 0; i < G_N_ELEMENTS(types); i++)
		if (!g_ascii_strcasecmp(text, types[i][0]))
			return types[i][1];
	return NULL;
}

/* "node01 HCA-1/P1" */
static const char *name_selector(struct arena *arena, char *text)
{
	char *slash = strrchr(text, '/');
	uint64_t port = 0;

	if (!slash || slash == text || slash - text > SMP_DATA_SIZE || g_ascii_toupper(slash[1]) != 'P' ||
	    !site_number(slash + 2, &port) || !port || port > MAX_PORT_NUMBER)
		return NULL;
	*slash = '\0';
	text_make_inert(text);
	g_autofree char *literal = ranges_escape(text);
	g_autofree char *selector = selector_from_names(literal);

	return arena_printf(arena, "%s:%" PRIu64, selector, port);
}

static bool read_group_key(struct policy *policy, const char *key, char *value)
{
	GPtrArray *members = policy->block->lists[LIST_MEMBERS];
	bool by_type = g_str_equal(key, "node-type");

	if (g_str_equal(key, "port-guid"))
		return read_each(policy, value, false, members);
	if (g_str_equal(key, "partition") || g_str_equal(key, "pkey"))
		return add_partitions(policy, value, g_str_equal(key, "pkey"), members);
	if (!by_type && !g_str_equal(key, "port-name"))
		return discard(policy, key, "is not a key of a port group");
	while (value) {
		char *item = by_type ? site_cut(&value, ',') : cut_name(policy, &value);
		const char *selector = by_type ? type_selector(item) : name_selector(policy->site->arena, item);

		if (!selector)
			return discard(policy, item, by_type ? "is not a type of node" : "is not DESCRIPTION/P1");
		g_ptr_array_add(members, (char *)selector);
	}
	return true;
}

static bool read_level_key(struct policy *policy, const char *key, const char *value)
{
	struct block *level = policy->block;

	if (g_str_equal(key, "sl"))
		return (site_number(value, &level->sl) && level->sl < SL_COUNT) ||
		       discard(policy, value, "is not an SL");
	if (g_str_equal(key, "mtu-limit"))
		return (site_number(value, &level->mtu) && mtu_bytes((unsigned)MIN(level->mtu, UINT8_MAX))) ||
		       discard(policy, value, "is not an MTU code");
	if (g_str_equal(key, "rate-limit"))
		return (site_number(value, &level->rate) && rate_mbps((unsigned)MIN(level->rate, UINT8_MAX))) ||
		       discard(policy, value, "is not a rate code");
	if (!g_str_equal(key, "packet-life") && !g_str_equal(key, "path-bits") && !g_str_equal(key, "pkey"))
		return discard(policy, key, "is not a key of a level");
	diags_warning(policy->site->diags, policy->at, "a level's `%s` is not carried over", key);
	return true;
}

static char *inert_name(struct policy *policy, const char *text)
{
	char *name = arena_printf(policy->site->arena, "%.200s", text + (*text == '"'));

	name = site_cut(&name, '"');
	text_make_inert(name);
	return name;
}

static bool read_rule_key(struct policy *policy, const char *key, char *value)
{
	GPtrArray **lists = policy->block->lists;

	if (g_str_equal(key, "qos-class"))
		return read_ranges(policy, value, 0, MAX_QOS_CLASS, lists[LIST_CLASSES]);
	if (g_str_equal(key, "service-id"))
		return read_ranges(policy, value, 0, UINT64_MAX, lists[LIST_SERVICES]);
	if (g_str_equal(key, "pkey"))
		return read_each(policy, value, true, lists[LIST_PKEYS]);
	if (!g_str_equal(key, "source") && !g_str_equal(key, "destination"))
		return discard(policy, key, "is not a key of a match rule");
	while (value)
		g_ptr_array_add(lists[*key == 's' ? LIST_SOURCE : LIST_DESTINATION],
				inert_name(policy, site_cut(&value, ',')));
	return true;
}

static bool read_key(struct policy *policy, char *line)
{
	const char *key = site_cut(&line, ':');
	char *value = line ? g_strstrip(line) : NULL;

	if (!value)
		return discard(policy, key, "is not `KEY: VALUE`");
	if (g_str_equal(key, "use"))
		return true;
	if (g_str_equal(key, policy->section == SECTION_RULES ? "qos-level-name" : "name")) {
		policy->block->name = inert_name(policy, value);
		return true;
	}
	if (policy->section == SECTION_GROUPS)
		return read_group_key(policy, key, value);
	return policy->section == SECTION_LEVELS ? read_level_key(policy, key, value)
						 : read_rule_key(policy, key, value);
}

/* Protocols are told apart by service ID: a base, plus the port. */
static const struct {
	const char *name;
	uint64_t base, first_port, last_port;
} protocols[] = { { "sdp", 0x10000, 0, 0xffff },
		  { "rds", 0x1060000, 0x48ca, 0x48ca },
		  { "iser", 0x1060000, 0xcbc, 0xcbc } };

static bool read_ulp_match(struct policy *policy, const char *ulp, const char *key, char *values, GPtrArray **lists)
{
	bool any = g_str_equal(ulp, "any");

	for (size_t i = 0; i < G_N_ELEMENTS(protocols); i++) {
		if (!g_str_equal(ulp, protocols[i].name))
			continue;
		if (g_str_equal(key, "port-num"))
			return read_ranges(policy, values, protocols[i].base, UINT16_MAX, lists[LIST_SERVICES]);
		add_range(policy, lists[LIST_SERVICES], protocols[i].base + protocols[i].first_port,
			  protocols[i].base + protocols[i].last_port);
		return !*key || discard(policy, key, "does not go with this protocol");
	}
	if (g_str_equal(ulp, "ipoib") && !*key)
		g_ptr_array_add(lists[LIST_PKEYS], (char *)"0x7fff");
	else if ((any || g_str_equal(ulp, "ipoib")) && g_str_equal(key, "pkey"))
		return read_each(policy, values, true, lists[LIST_PKEYS]);
	else if (any && g_str_equal(key, "service-id"))
		return read_ranges(policy, values, 0, UINT64_MAX, lists[LIST_SERVICES]);
	else if ((any || g_str_equal(ulp, "srp")) && g_str_equal(key, "target-port-guid"))
		return read_each(policy, values, false, lists[LIST_DESTINATION]);
	else if (any && g_str_equal(key, "source-port-guid"))
		return read_each(policy, values, false, lists[LIST_SOURCE]);
	else if (any && g_str_equal(key, "source-target-port-guid"))
		return read_each(policy, arena_strdup(policy->site->arena, values), false, lists[LIST_SOURCE]) &&
		       read_each(policy, values, false, lists[LIST_DESTINATION]);
	else
		return discard(policy, ulp, "does not start a ULP rule that OpenSM knows");
	return true;
}

/* "ULP[, KEY VALUES] : SL" */
static bool read_ulp(struct policy *policy, char *line)
{
	char *match = site_cut(&line, ':');
	const char *ulp = arena_adopt(policy->site->arena, g_ascii_strdown(site_cut(&match, ','), -1), g_free);
	char *values = match ? g_strstrip(match) : NULL;
	const char *key = values ? strsep(&values, " \t") : "";
	struct block *rule = add_block(policy, SECTION_ULPS);

	if (!line || !site_number(g_strstrip(line), &rule->sl) || rule->sl >= SL_COUNT)
		return discard(policy, ulp, "is not followed by `: SL`");
	if (*key && !values)
		return discard(policy, key, "has no values");
	if (g_str_equal(ulp, "default") && !*key)
		rule->name = ulp;
	return rule->name || read_ulp_match(policy, ulp, key, values, rule->lists);
}

/* Letter case does not count in a name. */
static const struct block *find_named(const struct policy *policy, enum section section, const char *name)
{
	g_autofree char *folded = g_ascii_strdown(name, -1);
	size_t found = GPOINTER_TO_SIZE(g_hash_table_lookup(policy->named[section], folded));

	return found ? &policy->blocks.items[found - 1] : NULL;
}

static bool close_block(struct policy *policy)
{
	const struct block *block = g_steal_pointer(&policy->block);

	if (!block->name || !*block->name || (block->section == SECTION_LEVELS && block->sl == SL_COUNT))
		return discard(policy, block_names[block->section], "ends here without its name, level or SL");
	if (block->section != SECTION_RULES && !find_named(policy, block->section, block->name))
		g_hash_table_insert(policy->named[block->section], g_ascii_strdown(block->name, -1),
				    GSIZE_TO_POINTER(policy->blocks.count));
	return true;
}

static bool ends(const char *line, const char *name)
{
	return g_str_has_prefix(line, "end-") && g_str_equal(line + strlen("end-"), name);
}

static bool read_line(struct policy *policy, char *line)
{
	if (policy->block)
		return ends(line, block_names[policy->section]) ? close_block(policy) : read_key(policy, line);
	if (!policy->section) {
		for (enum section section = SECTION_GROUPS; section < SECTIONS; section++)
			if (g_str_equal(line, section_names[section]))
				policy->section = section;
		if (policy->section == SECTION_SETUP)
			diags_warning(
				policy->site->diags, policy->at,
				"OpenSM reads `qos-setup` but does not use it, so it is not imported; its tables come "
				"from opensm.conf");
		return policy->section || discard(policy, line, "does not start a section");
	}
	if (ends(line, section_names[policy->section]))
		policy->section = SECTION_NONE;
	else if (policy->section == SECTION_ULPS)
		return read_ulp(policy, line);
	else if (g_str_equal(line, block_names[policy->section]))
		policy->block = add_block(policy, policy->section);
	else if (policy->section != SECTION_SETUP)
		return discard(policy, line, "does not belong in this section");
	return true;
}

/* Ends the line after its first word, if that opens or closes a section or a block. Returns the rest, or NULL. */
static char *cut_after_keyword(char *line)
{
	size_t length = strcspn(line, " \t");
	g_autofree char *word = g_strndup(line, length);
	const char *name = g_str_has_prefix(word, "end-") ? word + strlen("end-") : word;

	for (enum section section = SECTION_GROUPS; section < SECTIONS && line[length] && *name; section++) {
		if (g_str_equal(name, section_names[section]) || g_str_equal(name, block_names[section])) {
			line[length] = '\0';
			return g_strchug(line + length + 1);
		}
	}
	return NULL;
}

/* Turns the names of its groups into selectors. */
static bool resolve_rule(struct policy *policy, const struct block *rule)
{
	policy->at = rule->at;
	if (!find_named(policy, SECTION_LEVELS, rule->name))
		return discard(policy, rule->name, "is not a level");
	for (enum list list = LIST_SOURCE; list <= LIST_DESTINATION; list++) {
		for (guint i = 0; i < rule->lists[list]->len; i++) {
			const struct block *group = find_named(policy, SECTION_GROUPS, rule->lists[list]->pdata[i]);

			if (!group)
				return discard(policy, rule->lists[list]->pdata[i], "is not a port group");
			rule->lists[list]->pdata[i] = arena_printf(policy->site->arena, "group:%s", group->name);
		}
	}
	return true;
}

/* Returns the level of paths that no rule matches, or NULL if the policy is void. */
static const struct block *read_policy(struct policy *policy)
{
	char **lines = policy->site->lines[OPENSM_POLICY];

	for (size_t i = 0; lines[i]; i++) {
		for (char *piece = lines[i], *rest = NULL; piece && *piece; piece = rest) {
			rest = cut_after_keyword(piece);
			policy->at = site_position(policy->site, OPENSM_POLICY, i);
			if (!read_line(policy, piece))
				return NULL;
		}
	}
	if (policy->section) {
		discard(policy, section_names[policy->section], "is not closed");
		return NULL;
	}
	const struct block *fallback = find_named(policy, SECTION_LEVELS, "default");

	vec_each(block, &policy->blocks) {
		if (block->section == SECTION_RULES && !resolve_rule(policy, block))
			return NULL;
		if (block->section == SECTION_ULPS && block->name && (!fallback || fallback->section == SECTION_ULPS))
			fallback = block;
	}
	if (!fallback && policy->blocks.count)
		discard(policy, "DEFAULT", "is a level that every policy must have");
	return fallback;
}

static void format_rule(const struct block *rule, const struct block *level, GString *out)
{
	g_string_append_printf(out, "    - sl: %" PRIu64 "\n", level->sl);
	if (level->mtu)
		g_string_append_printf(out, "      mtu: %u\n", mtu_bytes((unsigned)level->mtu));
	if (level->rate)
		g_string_append_printf(out, "      rate: %g\n", rate_mbps((unsigned)level->rate) / 1000.0);
	for (enum list list = 0; list < LISTS; list++)
		site_format_list(out, 6, list_keys[list], rule->lists[list]);
}

static void format_policy(const struct policy *policy, const struct block *fallback, GString *groups, GString *qos)
{
	g_string_append(qos, "  rules:\n");
	vec_each(block, &policy->blocks) {
		if (block->section == SECTION_RULES)
			format_rule(block, find_named(policy, SECTION_LEVELS, block->name), qos);
		if (block->section != SECTION_GROUPS || find_named(policy, SECTION_GROUPS, block->name) != block)
			continue;
		yaml_scalar(g_string_append(groups, "  - name: "), block->name);
		yaml_list(g_string_append(groups, "\n    members: "), block->lists[LIST_MEMBERS], 6);
		g_string_append_c(groups, '\n');
	}
	vec_each(block, &policy->blocks)
		if (block->section == SECTION_ULPS && !block->name)
			format_rule(block, block, qos);
	format_rule(fallback, fallback, qos);
}

void policy_format(struct site *site, GString *groups, GString *qos)
{
	g_autoptr(GHashTable) group_names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	g_autoptr(GHashTable) level_names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	struct policy policy = { site, site_position(site, OPENSM_POLICY, 0),
				 .named = { [SECTION_GROUPS] = group_names, [SECTION_LEVELS] = level_names } };

	if (!site->qos) {
		if (policy.at.file)
			diags_warning(site->diags, policy.at,
				      "the policy is not in force, and is not imported, since QoS is off; if OpenSM is "
				      "started with -Q, import with --qos");
		return;
	}
	const struct block *fallback = read_policy(&policy);

	vec_each(block, &policy.blocks)
		if (fallback && block->sl < SL_COUNT)
			block->sl = routing_sl_in_force(site, (unsigned)block->sl, block->at);
	if (fallback)
		format_policy(&policy, fallback, groups, qos);
	vec_free(&policy.blocks);
}
