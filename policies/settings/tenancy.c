/* The keys that say who may talk to whom, and who may change that. */
#include <arpa/inet.h>

#include "policies/delegation/bounds.h"
#include "policies/settings/keys.h"
#include "schema/spec/defaults.h"
#include "schema/spec/keywords.h"
#include "schema/spec/ranges.h"

static const struct key group_keys[] = {
	{ "members", OF(struct spec_group, members), .list = as_selectors },
	{ 0 },
};

static void list_groups(struct arena *arena G_GNUC_UNUSED, const struct spec *spec, entry_list *entries)
{
	vec_each(group, &spec->groups)
		vec_push(entries, (struct entry){ group, group->name, .at = group->at });
}

const struct section group_section = { "groups", "group", FINDING_SELECTOR, list_groups, .keys = group_keys };

#define SETTING(type, field) OF(type, settings.field), .usual = &default_group_settings.field
/* clang-format off */
#define SETTINGS_KEYS(type)                                                      \
	{ "sl", SETTING(type, sl), .read = as_number },                          \
	{ "mtu", SETTING(type, mtu), .read = as_number },                        \
	{ "rate", SETTING(type, rate_mbps), .read = as_rate },                   \
	{ "q_key", SETTING(type, q_key), .read = as_hex },                       \
	{ "scope", SETTING(type, scope), .read = as_number },                    \
	{ "traffic_class", SETTING(type, traffic_class), .read = as_number },    \
	{ "flow_label", SETTING(type, flow_label), .read = as_number }
/* clang-format on */

/* Each group with what it overrides, so that a change of the partition's settings is not said again for each. */
static void as_multicast_groups(struct value value, struct members *members)
{
	static const struct key keys[] = { SETTINGS_KEYS(struct spec_multicast_group), { 0 } };
	const struct spec_partition *partition = value.entry;
	const struct spec_multicast_group plain = { .settings = partition->settings };

	vec_each(group, &partition->multicast) {
		const char *own = values_beyond(value, keys, group, &plain);
		char mgid[INET6_ADDRSTRLEN];

		inet_ntop(AF_INET6, group->mgid, mgid, sizeof mgid);
		members_add_word(members, *own ? arena_printf(value.arena, "%s (%s)", mgid, own)
					       : arena_strdup(value.arena, mgid));
	}
}

static const char *as_class(struct value value)
{
	uint32_t class = ((const struct spec_partition *)value.entry)->qos_class;

	return class == NONE ? NULL : value.spec->qos.classes.items[class].name;
}

static const struct key partition_keys[] = {
	{ "name", OF(struct spec_partition, name), as_text, .role = KEY_LABELS },
	{ "pkey", OF(struct spec_partition, pkey), as_hex, .role = KEY_LABELS },
	{ "full", OF(struct spec_partition, full), .list = as_selectors, .grants = MEMBER_FULL },
	{ "full_except", OF(struct spec_partition, full_except), .list = as_selectors },
	{ "limited", OF(struct spec_partition, limited), .list = as_selectors, .grants = MEMBER_LIMITED },
	{ "exclusive", OF(struct spec_partition, exclusive), as_flag, .unset = "false", .weakens = is_unset,
	  .risk = "exclusivity is lifted from partition {}, so members may join other tenants too" },
	{ "index0", OF(struct spec_partition, index0), as_flag, .unset = "false" },
	{ "index0", OF(struct spec_partition, index0_ports), .list = as_selectors },
	{ "ipoib", OF(struct spec_partition, ipoib), as_flag, .unset = "false",
	  .once_set = "so it gets an IPoIB broadcast group", .once_unset = "so its IPoIB broadcast group goes" },
	{ "class", .read = as_class },
	SETTINGS_KEYS(struct spec_partition),
	{ "multicast", OF(struct spec_partition, multicast), .list = as_multicast_groups },
	{ 0 },
};

static void list_partitions(struct arena *arena, const struct spec *spec, entry_list *entries)
{
	vec_each(partition, &spec->partitions)
		vec_push(entries,
			 (struct entry){ partition, partition->name, arena_printf(arena, "(0x%04x)", partition->pkey),
					 .pkey = partition->pkey, .at = partition->at });
}

const struct section partition_section = { "partitions", "partition", FINDING_PARTITION, list_partitions,
					   .keys = partition_keys };

static const char *as_sls(struct value value)
{
	unsigned mask = delegation_sls(value.spec, value.entry);
	g_autoptr(GString) text = g_string_new(NULL);
	uint8_t sls[SL_COUNT];
	size_t count = 0;

	for (unsigned sl = 0; sl < SL_COUNT; sl++)
		if (mask >> sl & 1)
			sls[count++] = (uint8_t)sl;
	ranges_append_runs(text, sls, count, ",");
	return arena_strdup(value.arena, text->str);
}

static bool has_more_sls(struct value before, struct value after)
{
	return delegation_sls(after.spec, after.entry) & ~delegation_sls(before.spec, before.entry);
}

#define BOUND(field) OF(struct spec_delegation, field)

static const struct key delegation_keys[] = {
	{ "pkeys", BOUND(pkeys), as_id_ranges, .weakens = has_more_ids, .risk = "delegation {} may use more P_Keys" },
	{ "ports", BOUND(ports), .list = as_selectors, .weakens = selects_more,
	  .risk = "delegation {} may put more ports in its partitions" },
	{ "exclusive", BOUND(exclusive), as_flag, .weakens = is_unset,
	  .risk = "the partitions of delegation {} are no longer exclusive, so may share ports with other tenants" },
	{ "virtual_functions", BOUND(virtual_functions), as_flag, .unset = "false", .weakens = is_raised,
	  .risk = "delegation {} may now make virtual functions members" },
	{ "max_partitions", BOUND(max_partitions), as_number, .weakens = is_raised,
	  .risk = "delegation {} may make more partitions" },
	{ "max_members", BOUND(max_members), as_number, .weakens = is_raised,
	  .risk = "delegation {} may have more members" },
	{ "sls", .read = as_sls, .weakens = has_more_sls, .risk = "delegation {} may use more SLs" },
	{ "max_mtu", BOUND(max_mtu), as_number },
	{ "max_rate", BOUND(max_rate_mbps), .read = as_rate },
	{ 0 },
};

static void list_delegations(struct arena *arena G_GNUC_UNUSED, const struct spec *spec, entry_list *entries)
{
	vec_each(delegation, &spec->delegations)
		vec_push(entries, (struct entry){ delegation, delegation->name, .at = delegation->at });
}

const struct section delegation_section = {
	"delegations",     "delegation",
	FINDING_PARTITION, list_delegations,
	delegation_keys,   .added = "delegation {} is new: its client can make partitions with no change to the file",
};

static void list_protected(struct arena *arena, const struct spec *spec, entry_list *entries)
{
	bool *is_listed = arena_array(arena, bool, spec->partitions.count);

	vec_each(guard, &spec->guardrails.protected_partitions) {
		const struct spec_partition *partition = &spec->partitions.items[guard->partition];

		if (!is_listed[guard->partition])
			vec_push(entries, (struct entry){ partition, NULL, partition->name, partition->name,
							  partition->pkey, guard->at });
		is_listed[guard->partition] = true;
	}
}

/* A partition that is deleted leaves nothing to protect, and the gate objects to what its members lose. */
static bool protection_is_kept(const struct entry *earlier, const struct entry *counterpart, const struct spec *later,
			       const entry_list *entries G_GNUC_UNUSED)
{
	if (counterpart)
		return true;
	vec_each(partition, &later->partitions)
		if (partition->pkey == earlier->pkey || g_str_equal(partition->name, earlier->label))
			return false;
	return true;
}

const struct section protected_section = {
	"guardrails.protected",
	"guardrail protected",
	FINDING_GUARDRAIL,
	list_protected,
	(const struct key[]){ { 0 } },
	.folds = true,
	.is_kept = protection_is_kept,
	.removed = "protection is lifted from partition {}, so later changes may take members away",
};

/* A rule of `never` or `always`. Its two sides can be swapped. */
struct reach {
	struct spec_reach_rule rule;
	const struct spec *spec;
	struct arena *arena;
	/* `from` and `to` of the earlier rule, or what a later one covers; zeroed until they are needed. */
	struct members *written_out;
};

static void add_reach_rule(struct arena *arena, const struct spec *spec, const struct spec_reach_rule *rule,
			   entry_list *entries)
{
	struct reach reach = { *rule, spec, arena, arena_array(arena, struct members, 2) };
	struct members from = members_new(arena);
	struct members to = members_new(arena);

	members_add_selectors(&from, spec, &rule->from);
	members_add_selectors(&to, spec, &rule->to);
	const char *sides[] = { members_identity(&from), members_identity(&to) };
	bool first = strcmp(sides[0], sides[1]) > 0;

	vec_push(entries,
		 (struct entry){ arena_copy(arena, &reach, sizeof reach),
				 .label = arena_printf(arena, "from %s to %s", members_text(&from), members_text(&to)),
				 .id = arena_printf(arena, "%s\n\n%s", sides[first], sides[!first]), .at = rule->at });
}

static void list_never(struct arena *arena, const struct spec *spec, entry_list *entries)
{
	vec_each(rule, &spec->guardrails.never)
		add_reach_rule(arena, spec, rule, entries);
}

static void list_always(struct arena *arena, const struct spec *spec, entry_list *entries)
{
	vec_each(rule, &spec->guardrails.always)
		add_reach_rule(arena, spec, rule, entries);
}

static bool is_full_member_group(const struct spec *spec, uint32_t group)
{
	vec_each(partition, &spec->partitions)
		vec_each(selector, &partition->full)
			if (selector->kind == SELECT_GROUP && selector->group == group)
				return true;
	return false;
}

/* A host that leaves a partition's group has left the partition, so a rule about that group has lost nothing. */
static struct members write_out_side(const struct reach *reach, const struct selectors *side,
				     const struct spec *earlier)
{
	struct members members = members_written_out(reach->arena, reach->spec, side);

	vec_each(selector, side) {
		if (earlier == reach->spec || selector->kind != SELECT_GROUP ||
		    !is_full_member_group(reach->spec, selector->group))
			continue;
		vec_each(group, &earlier->groups)
			if (g_str_equal(group->name, reach->spec->groups.items[selector->group].name))
				members_add_written_out(&members, earlier, &group->members);
	}
	return members;
}

static const struct members *sides_of(const struct reach *reach, const struct spec *earlier)
{
	if (!reach->written_out->list) {
		reach->written_out[0] = write_out_side(reach, &reach->rule.from, earlier);
		reach->written_out[1] = write_out_side(reach, &reach->rule.to, earlier);
	}
	return reach->written_out;
}

/* Whether the rules that cover one side of an earlier rule cover its other side between them. */
static bool rules_cover(const entry_list *rules, const struct reach *was, unsigned side)
{
	const struct members *part = sides_of(was, was->spec);
	struct members rest = part[!side];

	vec_each(rule, rules) {
		const struct members *whole = sides_of(rule->data, was->spec);

		for (unsigned own = 0; own < 2; own++) {
			if (!members_cover(&whole[own], &part[side]))
				continue;
			if (members_cover(&whole[!own], &rest))
				return true;
			rest = members_without(&rest, &whole[!own]);
		}
	}
	return false;
}

static bool rule_is_kept(const struct entry *earlier, const struct entry *counterpart, const struct spec *later,
			 const entry_list *rules)
{
	const struct reach *is = counterpart ? counterpart->data : NULL;
	const struct reach *was = earlier->data;

	if (is && selectors_read_alike(later, &is->rule.from, was->spec, &was->rule.from) &&
	    selectors_read_alike(later, &is->rule.to, was->spec, &was->rule.to))
		return true;
	return rules_cover(rules, was, 0) || rules_cover(rules, was, 1);
}

static const struct key reach_keys[] = {
	{ "reason", OF(struct reach, rule.reason), .read = as_text },
	{ 0 },
};

const struct section never_section = {
	"guardrails.never",
	"guardrail never",
	FINDING_GUARDRAIL,
	list_never,
	reach_keys,
	.is_kept = rule_is_kept,
	.removed = "the guardrail that forbids traffic {} is removed or narrowed",
};

const struct section always_section = {
	"guardrails.always",
	"guardrail always",
	FINDING_GUARDRAIL,
	list_always,
	reach_keys,
	.is_kept = rule_is_kept,
	.removed = "the guardrail that demands traffic {} is removed or narrowed",
};

static const char *as_cap(struct value value)
{
	return value.number == NONE ? "no cap" : as_number(value);
}

static const struct key guardrail_keys[] = {
	{ "max_disrupted_ports", OF(struct spec, guardrails.max_disrupted_ports), as_cap, .weakens = is_raised,
	  .risk = "one change may disrupt more ports without --allow-disruption" },
	{ 0 },
};

const struct section guardrail_section = { "guardrails", .kind = FINDING_GUARDRAIL, .keys = guardrail_keys };

static void as_sections(struct value value, struct members *members)
{
	for (unsigned i = 0; section_keywords[i]; i++)
		if (value.number >> i & 1)
			members_add_word(members, section_keywords[i]);
}

static bool has_more_bits(struct value before, struct value after)
{
	return after.number & ~before.number;
}

static const struct key include_keys[] = {
	{ "only", OF(struct spec_include, sections), .list = as_sections, .weakens = has_more_bits,
	  .risk = "the included files {} may hold more sections" },
	{ "exclusive", OF(struct spec_include, exclusive), as_flag, .unset = "false", .weakens = is_unset,
	  .risk = "partitions in the included files {} no longer have to be exclusive" },
	{ 0 },
};

static void list_includes(struct arena *arena G_GNUC_UNUSED, const struct spec *spec, entry_list *entries)
{
	vec_each(include, &spec->limited_includes)
		vec_push(entries, (struct entry){ include, include->path, .at = include->at });
}

const struct section include_section = {
	"include",     "limit on",   FINDING_GUARDRAIL,
	list_includes, include_keys, .removed = "the limit on the included files {} is lifted",
};
