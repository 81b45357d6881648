/* qos-policy.conf, as groups and path rules. Match rules come before ULP rules, and the default level last. */
#include "controller/convert/opensm/policy.h"
#include "controller/convert/netlist/yaml.h"
#include "schema/base/text.h"

enum { MAX_QOS_CLASS = 0xfff };
enum section { SECTION_NONE, SECTION_GROUPS, SECTION_LEVELS, SECTION_RULES, SECTION_ULPS, SECTION_SETUP, SECTIONS };

static const char *const section_names[SECTIONS] = { "",         "port-groups", "qos-levels", "qos-match-rules",
						     "qos-ulps", "qos-setup" };
static const char *const block_names[SECTIONS] = { "", "port-group", "qos-level", "qos-match-rule", "", "" };

enum list { LIST_PKEYS, LIST_SOURCE, LIST_DESTINATION, LIST_SERVICES, LIST_CLASSES, LIST_MEMBERS, LISTS };

static const char *const list_keys[LISTS] = { "query_pkeys", "source",      "destination",
					      "service_ids", "qos_classes", "members" };

/* A port group, a level, a match rule or a ULP rule. */
struct block {
	enum section section;
	const char *name; /* of a match rule: its level's */
	GPtrArray *lists[LISTS];
	uint64_t sl, mtu, rate; /* SL_COUNT, 0 and 0 where not given */
	enum list needed; /* a list that was given, so that the rule matches nothing while it is empty; or LISTS */
	unsigned given;   /* a bit for each key that may come only once */
	struct position at;
};

struct policy {
	struct site *site;
	struct policy_line line;
	enum section section;
	size_t section_start; /* in `blocks` */
	struct block *block;  /* the open one, or NULL */
	VEC(struct block) blocks;
	GHashTable *named[SECTIONS]; /* groups and levels, in lower case, to their index + 1 */
};

static bool discard(struct policy *policy, const char *text, const char *fault)
{
	return policy_discard(&policy->line, text, fault);
}

static struct block *add_block(struct policy *policy, enum section section)
{
	struct block block = { section, .sl = SL_COUNT, .needed = LISTS, .at = policy->line.at };

	for (enum list list = 0; list < LISTS; list++)
		block.lists[list] = arena_pointers(policy->site->arena);
	vec_push(&policy->blocks, block);
	return vec_last(&policy->blocks);
}

static bool read_level_sl(struct policy *policy, const char *value)
{
	if (!site_number(value, &policy->block->sl))
		return discard(policy, value, "is not an SL");
	if (policy->block->sl >= SL_COUNT)
		diags_error(policy->site->diags, policy->line.at,
			    "`%.60s` is no SL, so OpenSM gives no path to the queries of this level; write 0 to 15",
			    value);
	return policy->block->sl < SL_COUNT;
}

static bool read_level_key(struct policy *policy, const char *key, const char *value)
{
	struct block *level = policy->block;

	if (g_str_equal(key, "sl"))
		return read_level_sl(policy, value);
	if (g_str_equal(key, "mtu-limit"))
		return (site_number(value, &level->mtu) && mtu_bytes((unsigned)MIN(level->mtu, UINT8_MAX))) ||
		       discard(policy, value, "is not an MTU code");
	if (g_str_equal(key, "rate-limit"))
		return (site_number(value, &level->rate) && rate_mbps((unsigned)MIN(level->rate, UINT8_MAX))) ||
		       discard(policy, value, "is not a rate code");
	if (!g_str_equal(key, "packet-life") && !g_str_equal(key, "path-bits") && !g_str_equal(key, "pkey"))
		return discard(policy, key, "is not a key of a level");
	diags_warning(policy->site->diags, policy->line.at, "a level's `%s` is not carried over", key);
	return true;
}

/* OpenSM keeps blanks only within quotes. */
static char *inert_name(struct policy *policy, const char *text)
{
	char *name = arena_printf(policy->site->arena, "%.200s", text), *out = name;
	bool quoted = false;

	for (const char *in = name; *in; in++) {
		quoted ^= *in == '"';
		if (*in != '"' && (quoted || !g_ascii_isspace(*in)))
			*out++ = *in;
	}
	*out = '\0';
	text_make_inert(g_strstrip(name));
	return name;
}

static bool read_rule_key(struct policy *policy, const char *key, char *value)
{
	GPtrArray **lists = policy->block->lists;

	if (g_str_equal(key, "qos-class")) {
		policy->block->needed = LIST_CLASSES;
		return policy_read_ranges(&policy->line, value, MAX_QOS_CLASS, lists[LIST_CLASSES]);
	}
	if (g_str_equal(key, "service-id"))
		return policy_read_ranges(&policy->line, value, UINT64_MAX, lists[LIST_SERVICES]);
	if (g_str_equal(key, "pkey"))
		return policy_read_pkeys(&policy->line, value, false, lists[LIST_PKEYS]);
	if (!g_str_equal(key, "source") && !g_str_equal(key, "destination"))
		return discard(policy, key, "is not a key of a match rule");
	while (value)
		g_ptr_array_add(lists[*key == 's' ? LIST_SOURCE : LIST_DESTINATION],
				inert_name(policy, site_cut(&value, ',')));
	return true;
}

static bool is_repeated(struct block *block, const char *key)
{
	static const char *const single[] = { "name",      "use",        "qos-level-name", "sl",
					      "mtu-limit", "rate-limit", "packet-life" };

	for (unsigned i = 0; i < G_N_ELEMENTS(single); i++) {
		if (!g_str_equal(key, single[i]))
			continue;
		if (block->given >> i & 1)
			return true;
		block->given |= 1U << i;
	}
	return false;
}

/* OpenSM finds its keywords even in the middle of a name. */
static bool holds_keyword(const char *value)
{
	for (enum section section = SECTION_GROUPS; section < SECTIONS && !strchr(value, '"'); section++)
		if (strstr(value, *block_names[section] ? block_names[section] : section_names[section]))
			return true;
	return false;
}

static bool read_key(struct policy *policy, char *line)
{
	const char *key = site_cut(&line, ':');
	char *value = line ? g_strstrip(line) : NULL;

	if (!value || !*value)
		return discard(policy, key, "is not `KEY: VALUE`");
	if (is_repeated(policy->block, key))
		return discard(policy, key, "is given twice");
	if (g_str_equal(key, "use"))
		return true;
	if (holds_keyword(value))
		return discard(policy, value, "holds a keyword, and is not in quotes");
	if (g_str_equal(key, policy->section == SECTION_RULES ? "qos-level-name" : "name")) {
		policy->block->name = inert_name(policy, value);
		return *value == '"' || !strchr(value, ',') || discard(policy, value, "is not one name");
	}
	if (policy->section == SECTION_GROUPS)
		return policy_read_members(&policy->line, key, value, policy->block->lists[LIST_MEMBERS]);
	return policy->section == SECTION_LEVELS ? read_level_key(policy, key, value)
						 : read_rule_key(policy, key, value);
}

/* Protocols are told apart by service ID: a base, plus the port. */
static const struct {
	const char *name, *usual_ports;
	uint64_t base;
} protocols[] = { { "sdp", "0-0xffff", 0x10000 }, { "rds", "0x48ca", 0x1060000 }, { "iser", "0xcbc", 0x1060000 } };

static bool read_ulp_guids(struct policy *policy, struct block *rule, enum list list, const char *values)
{
	rule->needed = list;
	return policy_read_guids(&policy->line, arena_strdup(policy->site->arena, values), rule->lists[list]);
}

static bool read_ulp_match(struct policy *policy, const char *ulp, const char *key, char *values, struct block *rule)
{
	struct policy_line *line = &policy->line;
	bool any = g_str_equal(ulp, "any"), ipoib = g_str_equal(ulp, "ipoib");

	for (size_t i = 0; i < G_N_ELEMENTS(protocols); i++)
		if (g_str_equal(ulp, protocols[i].name) && (!*key || g_str_equal(key, "port-num")))
			return policy_read_ports(
				line, *key ? values : arena_strdup(line->site->arena, protocols[i].usual_ports),
				protocols[i].base, rule->lists[LIST_SERVICES]);
	if (ipoib && !*key)
		return policy_read_pkeys(line, (char[]){ "0x7fff" }, true, rule->lists[LIST_PKEYS]);
	if ((any || ipoib) && g_str_equal(key, "pkey"))
		return policy_read_pkeys(line, values, ipoib, rule->lists[LIST_PKEYS]);
	if (any && g_str_equal(key, "service-id"))
		return policy_read_ranges(line, values, UINT64_MAX, rule->lists[LIST_SERVICES]);
	if ((any || g_str_equal(ulp, "srp")) && g_str_equal(key, "target-port-guid"))
		return read_ulp_guids(policy, rule, LIST_DESTINATION, values);
	if (any && g_str_equal(key, "source-port-guid"))
		return read_ulp_guids(policy, rule, LIST_SOURCE, values);
	if (!any || !g_str_equal(key, "source-target-port-guid"))
		return discard(policy, ulp, "does not start a ULP rule that OpenSM knows");
	rule->lists[LIST_DESTINATION] = rule->lists[LIST_SOURCE];
	return read_ulp_guids(policy, rule, LIST_SOURCE, values);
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
	if (match && (!*key || !values))
		return discard(policy, ulp, "is not followed by `, KEY VALUES`");
	if (g_str_equal(ulp, "default") && !*key)
		rule->name = ulp;
	return rule->name || read_ulp_match(policy, ulp, key, values, rule);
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

static bool close_section(struct policy *policy)
{
	enum section section = policy->section;

	policy->section = SECTION_NONE;
	return policy->blocks.count > policy->section_start || (section != SECTION_GROUPS && section != SECTION_ULPS) ||
	       discard(policy, section_names[section], "is empty");
}

#define SETUP_LINE                                                                               \
	"^(end-)?(vlarb|sl2vl)-(tables|scope)\\b|^sl2vl-table\\s*:\\s*\\w+(\\s*,\\s*\\w+){15}$|" \
	"^(group|across(-from|-to)?|from|to|vlarb-high|vlarb-low|vl-high-limit)\\s*:\\s*\\S"

static bool read_line(struct policy *policy, char *line)
{
	if (policy->block)
		return ends(line, block_names[policy->section]) ? close_block(policy) : read_key(policy, line);
	if (!policy->section) {
		for (enum section section = SECTION_GROUPS; section < SECTIONS; section++)
			if (g_str_equal(line, section_names[section]))
				policy->section = section;
		policy->section_start = policy->blocks.count;
		if (policy->section == SECTION_SETUP)
			diags_warning(
				policy->site->diags, policy->line.at,
				"OpenSM reads `qos-setup` but does not use it, so it is not imported; its tables come "
				"from opensm.conf");
		return policy->section || discard(policy, line, "does not start a section");
	}
	if (ends(line, section_names[policy->section]))
		return close_section(policy);
	if (policy->section == SECTION_ULPS)
		return read_ulp(policy, line);
	if (g_str_equal(line, block_names[policy->section]))
		policy->block = add_block(policy, policy->section);
	else if (policy->section != SECTION_SETUP || !g_regex_match_simple(SETUP_LINE, line, G_REGEX_RAW, 0))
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
	policy->line.at = rule->at;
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

/* A list may go on after a comma at the end of a line. Returns the whole, and moves *i to its last line. */
static char *join_lines(struct policy *policy, char **lines, size_t *i)
{
	GString *whole = g_string_new(lines[*i]);
	bool has_list = strpbrk(whole->str, ": \t") && !g_str_has_prefix(whole->str, "use");

	while (has_list && whole->str[whole->len - 1] == ',' && lines[*i + 1])
		g_string_append(whole, lines[++*i]);
	return arena_adopt(policy->site->arena, g_string_free(whole, FALSE), g_free);
}

/* Returns the level of paths that no rule matches, or NULL if the policy is void. */
static const struct block *read_policy(struct policy *policy)
{
	char **lines = policy->site->lines[OPENSM_POLICY];

	for (size_t i = 0; lines[i]; i++) {
		policy->line.at = site_position(policy->site, OPENSM_POLICY, i);
		for (char *piece = join_lines(policy, lines, &i), *rest = NULL; piece && *piece; piece = rest) {
			rest = cut_after_keyword(piece);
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
	if (rule->needed < LISTS && !rule->lists[rule->needed]->len)
		return;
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
	struct policy policy = { site,
				 { site, .at = site_position(site, OPENSM_POLICY, 0) },
				 .named = { [SECTION_GROUPS] = group_names, [SECTION_LEVELS] = level_names } };

	if (!site->qos) {
		if (policy.line.at.file)
			diags_warning(site->diags, policy.line.at,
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
