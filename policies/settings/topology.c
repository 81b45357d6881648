/* The keys of `topology`. */
#include "policies/settings/keys.h"
#include "schema/base/text.h"
#include "schema/spec/keywords.h"

static bool stops_isolating(struct value before, struct value after)
{
	return before.number == UNEXPECTED_ISOLATE && after.number != UNEXPECTED_ISOLATE;
}

static const struct key topology_keys[] = {
	{ "unexpected", OF(struct spec, topology.unexpected), as_keyword, .keywords = unexpected_keywords,
	  .weakens = stops_isolating, .risk = "devices that the file does not declare are no longer isolated" },
	{ "link.width", OF(struct spec, topology.rate.lanes), as_width, .unset = "any" },
	{ "link.speed", OF(struct spec, topology.rate.speed), as_keyword, .keywords = speed_keywords },
	{ 0 },
};

const struct section topology_section = { "topology", .kind = FINDING_NODE_UNEXPECTED, .keys = topology_keys };

static const char *as_role(struct value value)
{
	return role_name((enum role)value.number);
}

static const struct key node_keys[] = {
	{ "role", OF(struct spec_node, role), as_role, .unset = "none" },
	{ "guid", OF(struct spec_node, guid), as_guid, .role = KEY_INDIVIDUAL, .unset = "none", .weakens = is_unset,
	  .risk = "the file no longer ties {} to a GUID, so another device can take the name" },
	{ "description", OF(struct spec_node, description), as_text, .role = KEY_INDIVIDUAL, .unset = "none" },
	{ 0 },
};

static void list_nodes(const struct spec *spec, enum node_type type, entry_list *entries)
{
	vec_each(node, &spec->topology.nodes)
		if (node->type == type)
			vec_push(entries, (struct entry){ node, node->name, .at = node->at });
}

static void list_switches(struct arena *arena G_GNUC_UNUSED, const struct spec *spec, entry_list *entries)
{
	list_nodes(spec, NODE_SWITCH, entries);
}

static void list_hosts(struct arena *arena G_GNUC_UNUSED, const struct spec *spec, entry_list *entries)
{
	list_nodes(spec, NODE_ADAPTER, entries);
}

static void list_routers(struct arena *arena G_GNUC_UNUSED, const struct spec *spec, entry_list *entries)
{
	list_nodes(spec, NODE_ROUTER, entries);
}

#define NODES FINDING_IDENTITY, .keys = node_keys, .folds = true, .is_cabling = true

const struct section switch_section = { "topology.switches", "switch", NODES, .list = list_switches };
const struct section host_section = { "topology.hosts", "host", NODES, .list = list_hosts };
const struct section router_section = { "topology.routers", "router", NODES, .list = list_routers };

/* A link as seen from one end. */
struct cable {
	const char *to;
	struct link_rate rate;
};

static const struct key link_keys[] = {
	{ "to", OF(struct cable, to), as_text, .role = KEY_INDIVIDUAL },
	{ "width", OF(struct cable, rate.lanes), as_width, .unset = "any" },
	{ "speed", OF(struct cable, rate.speed), as_keyword, .keywords = speed_keywords, .unset = "any" },
	{ 0 },
};

/* Which end is `from` means nothing, so a link goes by its switch's end, or by the one that sorts first. */
static void list_links(struct arena *arena, const struct spec *spec, entry_list *entries)
{
	vec_each(link, &spec->topology.links) {
		const char *ends[2];
		bool is_switch[2];

		for (size_t i = 0; i < 2; i++) {
			const struct spec_node *node = &spec->topology.nodes.items[link->ends[i].node];

			ends[i] = arena_printf(arena, "%s:%u", node->name, link->ends[i].number);
			is_switch[i] = node->type == NODE_SWITCH;
		}
		bool near = is_switch[0] != is_switch[1] ? is_switch[1] : text_compare_natural(ends[0], ends[1]) > 0;
		struct cable cable = { ends[!near], link->rate };

		vec_push(entries,
			 (struct entry){ arena_copy(arena, &cable, sizeof cable), ends[near], .at = link->at });
	}
}

const struct section link_section = {
	"topology.links",
	"link",
	FINDING_LINK_MISWIRED,
	list_links,
	link_keys,
	.folds = true,
	.is_cabling = true,
	.emptied = "the file declares no links any more, so the cabling is no longer checked",
};

static const struct key exception_keys[] = {
	{ "state", OF(struct spec_exception, state), as_keyword, .keywords = exception_state_keywords },
	{ "until", OF(struct spec_exception, until), as_date, .unset = "for ever" },
	{ "reason", OF(struct spec_exception, reason), as_text, .unset = "none" },
	{ 0 },
};

static void list_exceptions(struct arena *arena, const struct spec *spec, entry_list *entries)
{
	vec_each(exception, &spec->topology.exceptions) {
		const char *name = exception->port_number
					   ? arena_printf(arena, "%s:%u", exception->node, exception->port_number)
					   : exception->node;

		vec_push(entries, (struct entry){ exception, name, .at = exception->at });
	}
}

const struct section exception_section = {
	"topology.exceptions", "exception", FINDING_EXCEPTION, list_exceptions, exception_keys, .folds = true,
};

static void as_versions(struct value value, struct members *members)
{
	vec_each(version, &((const struct spec_firmware *)value.entry)->versions)
		members_add_word(members, *version);
}

static const struct key firmware_keys[] = {
	{ "psid", OF(struct spec_firmware, psid), as_text, .role = KEY_IDENTIFIES, .unset = "any" },
	{ "nodes", OF(struct spec_firmware, nodes), .list = as_selectors, .role = KEY_IDENTIFIES, .unset = "any" },
	{ "version", .list = as_versions },
	{ 0 },
};

static void list_firmware(struct arena *arena G_GNUC_UNUSED, const struct spec *spec, entry_list *entries)
{
	vec_each(firmware, &spec->topology.firmware)
		vec_push(entries, (struct entry){ firmware, .at = firmware->at });
}

const struct section firmware_section = {
	"topology.firmware", "firmware entry", FINDING_FIRMWARE, list_firmware, firmware_keys, .is_ordered = true,
};
