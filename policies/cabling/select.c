#include "policies/cabling/select.h"

#include "policies/cabling/internal.h"
#include "policies/culprit.h"
#include "schema/base/bitset.h"
#include "schema/spec/pattern.h"

struct selection {
	const struct scope *scope;
	select_visitor *visit;
	void *context;
	struct findings *findings;
	const struct selector *chooser; /* the one in the caller's list that is being resolved */
	bool suspects;
	size_t matches;
	size_t *group_matches; /* by group: 1 + its matches once it has been walked, so that each is walked once */
};

static void offer(struct selection *s, uint32_t port)
{
	if (port == NONE || !port_is_endport(s->scope->fabric, port) || s->scope->identity->use[port] == USE_ISOLATED)
		return;
	s->matches++;
	s->visit(s->context, port, s->chooser);
}

static void offer_node(struct selection *s, uint32_t n)
{
	const struct node *node = fabric_node(s->scope->fabric, n);
	unsigned last = node->type == NODE_SWITCH ? 0 : node->port_count;

	for (unsigned number = 0; number <= last; number++)
		offer(s, node->first_port + number);
}

static bool is_of_kind(const struct fabric *fabric, uint32_t node, enum selector_kind kind)
{
	switch (fabric_node(fabric, node)->type) {
	case NODE_SWITCH:
		return kind == SELECT_SWITCHES;
	case NODE_ROUTER:
		return kind == SELECT_ROUTERS;
	default:
		return kind == SELECT_HOSTS && !node_is_aggregation(fabric, node);
	}
}

static void offer_named(struct selection *s, const struct selector *selector, uint32_t n)
{
	const struct fabric *fabric = s->scope->fabric;
	const struct identity *identity = s->scope->identity;
	const struct node *node = fabric_node(fabric, n);
	bool at = selector->kind == SELECT_AT;

	if (at && node->type != NODE_SWITCH)
		return;
	if (identity->distrusted[n] && !s->suspects && !(at && identity->basis[n] == BASIS_POSITION))
		return;
	if (!selector->ports.count && !at)
		offer_node(s, n);
	vec_each(number, &selector->ports) {
		uint32_t port = node->first_port + *number;

		if (*number <= node->port_count)
			offer(s, at ? fabric_port(fabric, port)->peer : port);
	}
}

static void warn(const struct selection *s, const struct selector *selector, const char *problem)
{
	if (s->findings)
		findings_add(s->findings,
			     (struct finding){ .kind = FINDING_SELECTOR,
					       .severity = SEVERITY_WARNING,
					       .subject = selector->text,
					       .at = selector->at },
			     "%s %s", selector->text, problem);
}

/* Returns how many nodes go by the name. */
static unsigned select_name(struct selection *s, const struct selector *selector, const char *name)
{
	const struct identity *identity = s->scope->identity;
	uint32_t declared = spec_find_node(s->scope->spec, name);
	uint32_t node = declared == NONE ? node_with_guid_name(s->scope, name) : identity->found[declared];
	unsigned count = 0;

	if (node != NONE)
		offer_named(s, selector, node);
	if (node != NONE || declared != NONE)
		return node != NONE;
	for (node = index_find_alias(identity->index, name); node != NONE; node = identity->index->next_alike[node]) {
		size_t before = s->matches;

		if (identity->declared[node] == NONE)
			offer_named(s, selector, node);
		count += s->matches > before;
	}
	return count;
}

static void select_names(struct selection *s, const struct selector *selector)
{
	bool warned = false;

	vec_each(name, &selector->names) {
		unsigned count = select_name(s, selector, *name);

		if (count > 1 && !warned) {
			g_autofree char *problem = g_strdup_printf("selects %u nodes that all describe themselves as "
								   "`%s`; declare the right one with its GUID",
								   count, *name);

			warn(s, selector, problem);
			warned = true;
		}
	}
}

static bool select_pattern(struct selection *s, const struct selector *selector, GError **error)
{
	const struct identity *identity = s->scope->identity;

	for (uint32_t n = 0; n < s->scope->fabric->nodes.count; n++) {
		if (identity->distrusted[n] && !s->suspects)
			continue;
		bool declared = identity->declared[n] != NONE;
		const char *name = declared ? identity->name[n] : identity->index->alias[n];
		const char *description = fabric_node(s->scope->fabric, n)->description;
		enum pattern_result result = pattern_match(selector->pattern, name);

		if (result == PATTERN_NO_MATCH && !declared && strcmp(name, description) != 0)
			result = pattern_match(selector->pattern, description);
		if (result == PATTERN_RUNAWAY) {
			error_set_at(error, selector->at, "the pattern %s takes too long on `%s`; simplify it",
				     selector->text, name);
			return error_blame(error, n);
		}
		if (result == PATTERN_MATCH)
			offer_node(s, n);
	}
	return true;
}

static bool means_declared(const struct scope *scope, const struct selector *selector, uint32_t declared)
{
	const char *name = declared_node(scope, declared)->name;

	if (selector->kind == SELECT_PATTERN)
		return pattern_match(selector->pattern, name) != PATTERN_NO_MATCH;
	vec_each(wanted, &selector->names)
		if (g_str_equal(*wanted, name))
			return true;
	return false;
}

/* The distrusted hosts that are cabled where a node of the selector belongs. */
static void select_usurpers(struct selection *s, const struct selector *selector)
{
	for (uint32_t n = 0; n < s->scope->fabric->nodes.count; n++) {
		bool doubtful =
			s->scope->identity->distrusted[n] && fabric_node(s->scope->fabric, n)->type != NODE_SWITCH;
		uint32_t seat = doubtful ? identity_seat(s->scope, n) : NONE;

		if (seat != NONE && means_declared(s->scope, selector, seat))
			offer_named(s, selector, n);
	}
}

static void warn_unmatched(const struct selection *s, const struct selector *selector)
{
	const struct fabric *fabric = s->scope->fabric;
	uint32_t node = selector->kind == SELECT_GUID ? fabric_find_node(fabric, selector->guid) : NONE;

	if (node != NONE && fabric_find_port(fabric, selector->guid) == NONE) {
		g_autofree char *problem =
			g_strdup_printf("matches no port: it is the node GUID of %s; give one of its port GUIDs",
					s->scope->identity->name[node]);

		warn(s, selector, problem);
	} else {
		warn(s, selector, "matches no port");
	}
}

static bool select_one(struct selection *s, const struct selector *selector, GError **error);

static bool select_group(struct selection *s, uint32_t group, GError **error)
{
	size_t before = s->matches;

	if (!s->group_matches)
		s->group_matches = g_new0(size_t, s->scope->spec->groups.count);
	if (s->group_matches[group]) {
		s->matches += s->group_matches[group] > 1;
		return true;
	}
	vec_each(member, &s->scope->spec->groups.items[group].members)
		if (!select_one(s, member, error))
			return false;
	s->group_matches[group] = 1 + s->matches - before;
	return true;
}

static bool select_one(struct selection *s, const struct selector *selector, GError **error)
{
	const struct fabric *fabric = s->scope->fabric;
	size_t before = s->matches;

	switch (selector->kind) {
	case SELECT_GROUP:
		/* Its members speak for themselves. */
		return select_group(s, selector->group, error);
	case SELECT_SELF:
		offer(s, fabric->local_port);
		break;
	case SELECT_GUID:
		offer(s, fabric_find_port(fabric, selector->guid));
		break;
	case SELECT_NAMES:
	case SELECT_AT:
		select_names(s, selector);
		break;
	case SELECT_PATTERN:
		if (!select_pattern(s, selector, error))
			return false;
		break;
	default:
		for (uint32_t n = 0; n < fabric->nodes.count; n++)
			if (selector->kind == SELECT_ALL || is_of_kind(fabric, n, selector->kind))
				offer_node(s, n);
	}
	if (s->suspects && (selector->kind == SELECT_NAMES || selector->kind == SELECT_PATTERN))
		select_usurpers(s, selector);
	if (s->matches == before)
		warn_unmatched(s, selector);
	return true;
}

static bool select_list(struct selection selection, const struct selectors *selectors, GError **error)
{
	bool fine = true;

	for (size_t i = 0; fine && i < selectors->count; i++) {
		selection.chooser = &selectors->items[i];
		fine = select_one(&selection, selection.chooser, error);
	}
	g_free(selection.group_matches);
	return fine;
}

bool select_each(const struct scope *scope, const struct selectors *selectors, select_visitor *visit, void *context,
		 struct findings *findings, GError **error)
{
	return select_list((struct selection){ scope, visit, context, findings, .suspects = false }, selectors, error);
}

bool select_each_suspect(const struct scope *scope, const struct selectors *selectors, select_visitor *visit,
			 void *context, struct findings *findings, GError **error)
{
	return select_list((struct selection){ scope, visit, context, findings, .suspects = true }, selectors, error);
}

static void add_to_set(void *ports, uint32_t port, G_GNUC_UNUSED const struct selector *selector)
{
	bitset_add(ports, port);
}

bool select_ports(const struct scope *scope, const struct selectors *selectors, uint64_t *ports,
		  struct findings *findings, GError **error)
{
	return select_each(scope, selectors, add_to_set, ports, findings, error);
}
