#include "policies/cabling/silent.h"

#include "policies/cabling/internal.h"
#include "schema/spec/pattern.h"

/* The declared node that belongs behind the port, or NULL. */
static const struct spec_node *seated(const struct scope *scope, uint32_t port)
{
	const struct port *near = fabric_port(scope->fabric, port);
	const struct spec_port *far =
		cable_index_far(&scope->identity->index->cables, scope->identity->declared[near->node], near->number);

	return far ? declared_node(scope, far->node) : NULL;
}

bool port_faces_silent_host(const struct scope *scope, uint32_t port)
{
	const struct fabric *fabric = scope->fabric;

	if (!port_hides_device(fabric, port) || !port_can_enforce(fabric, port))
		return false;
	const struct spec_node *seat = seated(scope, port);

	/* Managers have only the ports that face hosts enforce. */
	return seat ? seat->type != NODE_SWITCH
		    : port_get(fabric, port, PI_ENFORCE_INBOUND) || port_get(fabric, port, PI_ENFORCE_OUTBOUND);
}

/* Whether the one node that goes by this name has been seen, with all its ports. */
static bool is_accounted_for(const struct scope *scope, const char *name)
{
	const struct name_index *index = scope->identity->index;
	uint32_t declared = spec_find_node(scope->spec, name);
	uint32_t node = declared == NONE ? index_find_alias(index, name) : scope->identity->found[declared];

	if (node == NONE || (declared == NONE && index_is_anonymous(index, node)))
		return false;
	fabric_each_port(p, fabric_node(scope->fabric, node))
		if (!port_on_switch(scope->fabric, p) && fabric_port(scope->fabric, p)->number &&
		    !port_is_endport(scope->fabric, p))
			return false;
	return true;
}

static bool is_listed_place(const struct scope *scope, uint32_t port, const struct selector *selector)
{
	const struct port *near = fabric_port(scope->fabric, port);

	if (!memchr(selector->ports.items, near->number, selector->ports.count))
		return false;
	vec_each(name, &selector->names)
		if (node_goes_by(scope, near->node, *name))
			return true;
	return false;
}

static bool may_match(const struct scope *scope, uint32_t port, const struct selector *selector)
{
	const struct spec_node *seat = seated(scope, port);

	switch (selector->kind) {
	case SELECT_GROUP:
		return silent_host_may_match(scope, port, &scope->spec->groups.items[selector->group].members);
	case SELECT_SELF:
	case SELECT_SWITCHES:
		return false;
	case SELECT_GUID: {
		uint32_t owner = fabric_find_port(scope->fabric, selector->guid);

		return owner == NONE || !port_is_endport(scope->fabric, owner);
	}
	case SELECT_AT:
		return is_listed_place(scope, port, selector);
	case SELECT_NAMES:
		vec_each(name, &selector->names)
			if (seat ? g_str_equal(*name, seat->name) : !is_accounted_for(scope, *name))
				return true;
		return false;
	case SELECT_PATTERN:
		return !seat || pattern_match(selector->pattern, seat->name) != PATTERN_NO_MATCH;
	default:
		return true;
	}
}

bool silent_host_may_match(const struct scope *scope, uint32_t port, const struct selectors *selectors)
{
	vec_each(selector, selectors)
		if (may_match(scope, port, selector))
			return true;
	return false;
}

static bool must_match(const struct scope *scope, uint32_t port, const struct selector *selector)
{
	switch (selector->kind) {
	case SELECT_GROUP:
		return silent_host_must_match(scope, port, &scope->spec->groups.items[selector->group].members);
	case SELECT_ALL:
	case SELECT_AT:
		return may_match(scope, port, selector);
	case SELECT_NAMES:
	case SELECT_PATTERN:
		return seated(scope, port) && may_match(scope, port, selector);
	default:
		return false;
	}
}

bool silent_host_must_match(const struct scope *scope, uint32_t port, const struct selectors *selectors)
{
	vec_each(selector, selectors)
		if (must_match(scope, port, selector))
			return true;
	return false;
}
