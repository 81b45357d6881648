/* Finding the port that an operator has typed. */
#include "policies/cabling/internal.h"
#include "schema/base/text.h"

enum { SUGGESTIONS = 3 };

static bool fail_unknown(const struct scope *scope, const char *name, GError **error)
{
	g_autoptr(GString) near = g_string_new(NULL);
	unsigned best = 3;
	unsigned count = 0;

	for (uint32_t n = 0; *name && n < scope->fabric->nodes.count; n++) {
		const char *other = scope->identity->name[n];
		unsigned apart = g_str_has_prefix(other, name) ? 0 : text_distance(name, other);

		if (apart < best) {
			best = apart;
			count = 0;
			g_string_truncate(near, 0);
		}
		if (apart == best && count++ < SUGGESTIONS)
			g_string_append_printf(near, "%s`%s`", near->len ? " or " : "", other);
	}
	if (near->len)
		return error_set(error, "no node is called `%s`; did you mean %s?", name, near->str);
	return error_set(error, "no node is called `%s`; give a name, a description or a GUID", name);
}

/* Leaves *node as NONE, with no error, if nothing has the name. */
static bool find_node(const struct scope *scope, const char *name, uint32_t *node, GError **error)
{
	const struct identity *identity = scope->identity;
	uint32_t declared = spec_find_node(scope->spec, name);

	if (declared != NONE) {
		*node = identity->found[declared];
		return *node != NONE || error_set(error, "`%s` is declared, but is not in the fabric", name);
	}
	*node = node_with_guid_name(scope, name);
	if (*node != NONE || !*name)
		return true;
	*node = index_find_alias(identity->index, name);
	if (*node == NONE || identity->index->next_alike[*node] == NONE)
		return true;
	return error_set(error, "several nodes describe themselves as `%s`; give a GUID, or a name such as `%s`", name,
			 identity->name[*node]);
}

static uint32_t first_endport(const struct fabric *fabric, uint32_t node)
{
	fabric_each_port(p, fabric_node(fabric, node))
		if (port_is_endport(fabric, p))
			return p;
	return fabric_node(fabric, node)->first_port;
}

bool identity_lookup(const struct scope *scope, const char *text, uint32_t *port, GError **error)
{
	const struct fabric *fabric = scope->fabric;
	const char *colon = strrchr(text, ':');
	uint32_t node = NONE;
	guint64 number = 0;

	if (!find_node(scope, text, &node, error))
		return false;
	if (node != NONE) {
		uint32_t by_guid = fabric_find_port(fabric, guid_in_name(text));

		*port = by_guid != NONE && fabric_port(fabric, by_guid)->node == node ? by_guid
										      : first_endport(fabric, node);
		return true;
	}
	if (!colon || !g_ascii_string_to_unsigned(colon + 1, 10, 0, UINT32_MAX, &number, NULL))
		return fail_unknown(scope, text, error);
	g_autofree char *name = g_strndup(text, (size_t)(colon - text));

	if (!find_node(scope, name, &node, error))
		return false;
	if (node == NONE)
		return fail_unknown(scope, name, error);
	const struct node *found = fabric_node(fabric, node);

	if (number > found->port_count || (!number && found->type != NODE_SWITCH))
		return error_set(error, "`%s` has no port %s; its ports are 1 to %u", name, colon + 1,
				 found->port_count);
	*port = found->first_port + (uint32_t)number;
	return true;
}
