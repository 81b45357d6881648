/* Which ports are out of service: by exception, by hold, or by isolation. */
#include "policies/cabling/internal.h"
#include "schema/fabric/path.h"

static void restrict_link(const struct scope *scope, uint32_t port, enum port_use use)
{
	uint8_t *uses = scope->identity->use;
	uint32_t peer = fabric_port(scope->fabric, port)->peer;

	uses[port] = MAX(uses[port], (uint8_t)use);
	if (peer != NONE)
		uses[peer] = uses[port];
}

static bool is_own_link(const struct fabric *fabric, uint32_t port)
{
	return port == fabric->local_port || fabric_port(fabric, port)->peer == fabric->local_port;
}

/* `number` 0 means every port. Returns false if it had to leave the manager's own link on. */
static bool restrict_ports(const struct scope *scope, uint32_t node, unsigned number, enum port_use use)
{
	const struct node *holder = fabric_node(scope->fabric, node);
	unsigned last = number ? MIN(number, holder->port_count) : holder->port_count;
	bool done = true;

	for (uint32_t p = holder->first_port + MAX(number, 1); p <= holder->first_port + last; p++) {
		if (use == USE_DISABLED && is_own_link(scope->fabric, p))
			done = false;
		else
			restrict_link(scope, p, use);
	}
	return done;
}

struct finding exception_finding(struct arena *arena, const struct spec_exception *exception, enum severity severity)
{
	return (struct finding){
		.kind = FINDING_EXCEPTION,
		.severity = severity,
		.subject = exception->port_number
				   ? arena_printf(arena, "%s:%u", exception->node, exception->port_number)
				   : exception->node,
		.at = exception->at,
		.port_number = exception->port_number,
	};
}

static void except_node(struct arena *arena, const struct scope *scope, const struct spec_exception *exception,
			uint32_t node, struct findings *findings)
{
	static const enum port_use uses[] = {
		[EXCEPTION_DRAINED] = USE_DRAINED, [EXCEPTION_DISABLED] = USE_DISABLED, [EXCEPTION_ABSENT] = USE_NORMAL
	};
	const struct node *holder = fabric_node(scope->fabric, node);
	bool *excepted = scope->identity->index->port_excepted;

	if (exception->port_number > holder->port_count)
		findings_add(findings, exception_finding(arena, exception, SEVERITY_WARNING),
			     "the exception has no effect: %s has only %u ports", exception->node, holder->port_count);
	fabric_each_port(p, holder) {
		const struct port *port = fabric_port(scope->fabric, p);

		if (exception->port_number && port->number != exception->port_number)
			continue;
		excepted[p] = true;
		if (port->peer != NONE)
			excepted[port->peer] = true;
	}
	if (!restrict_ports(scope, node, exception->port_number, uses[exception->state]))
		findings_add(findings, exception_finding(arena, exception, SEVERITY_WARNING),
			     "the manager's own link stays on; run fabctl from another port to disable it");
}

static void except_declared(const struct scope *scope, uint32_t declared, unsigned number)
{
	struct name_index *index = scope->identity->index;

	index->declared_excepted[declared] |= !number;
	for (unsigned n = 1; n < wiring_port_limit(&index->wiring, declared); n++) {
		uint32_t end = wiring_end(&index->wiring, declared, n);

		if (end != NONE && (!number || n == number))
			index->link_excepted[end / 2] = true;
	}
}

static void apply_exception(struct arena *arena, const struct scope *scope, const struct spec_exception *exception,
			    struct findings *findings)
{
	const struct identity *identity = scope->identity;
	uint32_t declared = spec_find_node(scope->spec, exception->node);
	uint32_t node = declared == NONE ? node_with_guid_name(scope, exception->node) : identity->found[declared];

	if (node != NONE) {
		declared = identity->declared[node];
		except_node(arena, scope, exception, node, findings);
	}
	if (declared != NONE)
		except_declared(scope, declared, exception->port_number);
	if (node != NONE || declared != NONE)
		return;
	node = index_find_alias(identity->index, exception->node);
	if (node == NONE && exception->state == EXCEPTION_DRAINED)
		findings_add(findings, exception_finding(arena, exception, SEVERITY_WARNING),
			     "the exception has no effect: no node is called `%s`", exception->node);
	for (; node != NONE; node = identity->index->next_alike[node])
		except_node(arena, scope, exception, node, findings);
}

static void apply_exceptions(struct arena *arena, const struct scope *scope, uint32_t today, struct findings *findings)
{
	vec_each(exception, &scope->spec->topology.exceptions) {
		uint32_t until = exception->until;

		if (!until || until >= today)
			apply_exception(arena, scope, exception, findings);
		else
			findings_add(findings, exception_finding(arena, exception, SEVERITY_WARNING),
				     "the exception (%s: %s) expired on %04u-%02u-%02u; remove it, or extend `until`",
				     exception_state_name(exception->state),
				     exception->reason ? exception->reason : "no reason given", until / 10000,
				     until / 100 % 100, until % 100);
	}
}

/* A borrowed name does not get a host in: it must also be on a declared cable, and be the declared hardware. */
static bool is_stranger(const struct scope *scope, uint32_t node)
{
	const struct identity *identity = scope->identity;

	if (identity->declared[node] == NONE)
		return !node_is_built_in(scope, node);
	if (fabric_node(scope->fabric, node)->type == NODE_SWITCH)
		return false;
	return identity->index->replaced[node] || (identity->distrusted[node] && identity_seat(scope, node) == NONE);
}

struct walk {
	const struct scope *scope;
	const bool *barred;
	uint32_t *parent;
	uint32_t nearest;
};

static void reach(struct walk *walk, uint32_t node, uint32_t parent)
{
	walk->parent[node] = parent;
	if (walk->nearest == NONE && fabric_node(walk->scope->fabric, node)->type == NODE_SWITCH &&
	    walk->scope->identity->declared[node] != NONE)
		walk->nearest = node;
}

static bool cross_cable(void *context, uint32_t port, uint32_t peer)
{
	struct walk *walk = context;
	uint32_t far = fabric_port(walk->scope->fabric, peer)->node;

	if (walk->parent[far] != NONE || (walk->barred && walk->barred[far]))
		return false;
	reach(walk, far, fabric_port(walk->scope->fabric, port)->node);
	return true;
}

/*
 * Walks outwards from the manager through the switches that are not `barred`, and fills `parent` for each node that
 * it reaches. Returns the nearest declared switch, or NONE.
 */
static uint32_t find_parents(const struct scope *scope, const bool *barred, uint32_t *parent)
{
	struct walk walk = { scope, barred, parent, NONE };
	uint32_t start = fabric_port(scope->fabric, scope->fabric->local_port)->node;

	memset(parent, 0xff, scope->fabric->nodes.count * sizeof *parent);
	reach(&walk, start, start);
	fabric_walk(scope->fabric, cross_cable, &walk);
	return walk.nearest;
}

static void isolate_strangers(const struct scope *scope)
{
	const struct fabric *fabric = scope->fabric;
	g_autofree bool *barred = g_new(bool, fabric->nodes.count);
	g_autofree uint32_t *parent = g_new(uint32_t, fabric->nodes.count);
	uint32_t nearest = find_parents(scope, NULL, parent);

	/* Where no switch is a declared one, they are all the manager's way to the declared hosts. */
	for (uint32_t n = 0; n < fabric->nodes.count; n++)
		barred[n] = is_stranger(scope, n) && (nearest != NONE || fabric_node(fabric, n)->type != NODE_SWITCH);
	for (uint32_t n = nearest; n != NONE && parent[n] != n; n = parent[n])
		barred[n] = false;
	find_parents(scope, barred, parent);
	for (uint32_t n = 0; n < fabric->nodes.count; n++)
		if (parent[n] == NONE)
			fabric_each_port(p, fabric_node(fabric, n))
				restrict_link(scope, p, USE_ISOLATED);
}

void identity_restrict(struct arena *arena, const struct scope *scope, const struct memory *memory, uint32_t today,
		       struct findings *findings)
{
	g_auto(findings_t) unwanted = { 0 };

	apply_exceptions(arena, scope, today, findings ? findings : &unwanted);
	for (size_t h = 0; memory && h < memory->holds.count; h++) {
		const struct hold *hold = &memory->holds.items[h];
		uint32_t node = fabric_find_node(scope->fabric, hold->node_guid);

		if (node != NONE)
			restrict_ports(scope, node, hold->port_number, hold->disabled ? USE_DISABLED : USE_DRAINED);
	}
	if (scope->spec->topology.unexpected == UNEXPECTED_ISOLATE && scope->fabric->local_port != NONE)
		isolate_strangers(scope);
}
