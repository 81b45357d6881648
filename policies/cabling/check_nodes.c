/* Missing, unexpected and replaced nodes. What lies wholly behind a missing or unexpected one is part of its finding.
 */
#include <inttypes.h>

#include "policies/cabling/check.h"
#include "policies/cabling/description.h"
#include "policies/cabling/summary.h"
#include "schema/base/text.h"

enum { MOST_RENAMED_APART = 8 };

typedef VEC(const char *) name_list;

/* Missing declared nodes or unexpected observed ones, each gathered under the nearest that borders on the rest. */
struct clusters {
	const struct check *check;
	bool declared; /* which kind of node the indexes are of */
	size_t size;
	bool *member;
	uint32_t *head; /* by member; a head is its own */
	name_list *behind;
	VEC(uint32_t) queue;
	size_t next;
};

static bool is_switch(const struct clusters *c, uint32_t node)
{
	return (c->declared ? declared_node(c->check->scope, node)->type : fabric_node(c->check->fabric, node)->type) ==
	       NODE_SWITCH;
}

static unsigned port_limit(const struct clusters *c, uint32_t node)
{
	return c->declared ? cable_index_port_limit(&c->check->index->cables, node)
			   : fabric_node(c->check->fabric, node)->port_count + 1U;
}

static uint32_t neighbour(const struct clusters *c, uint32_t node, unsigned number)
{
	const struct fabric *fabric = c->check->fabric;

	if (c->declared) {
		const struct spec_port *far = cable_index_far(&c->check->index->cables, node, number);

		return far ? far->node : NONE;
	}
	uint32_t peer = fabric_port(fabric, fabric_node(fabric, node)->first_port + number)->peer;

	return peer == NONE ? NONE : fabric_port(fabric, peer)->node;
}

static bool borders(const struct clusters *c, uint32_t node)
{
	for (unsigned number = 1; number < port_limit(c, node); number++) {
		uint32_t other = neighbour(c, node, number);

		if (other == NONE || c->member[other])
			continue;
		/* Nothing can be reached through a host, so a switch does not border on one. */
		if (is_switch(c, other) || !is_switch(c, node))
			return true;
	}
	return false;
}

static void add_head(struct clusters *c, uint32_t node)
{
	c->head[node] = node;
	vec_push(&c->queue, node);
}

static void spread(struct clusters *c)
{
	for (; c->next < c->queue.count; c->next++) {
		uint32_t node = c->queue.items[c->next];

		for (unsigned number = 1; is_switch(c, node) && number < port_limit(c, node); number++) {
			uint32_t other = neighbour(c, node, number);

			if (other == NONE || !c->member[other] || c->head[other] != NONE)
				continue;
			c->head[other] = c->head[node];
			vec_push(&c->queue, other);
			vec_push(&c->behind[c->head[node]], c->declared ? declared_node(c->check->scope, other)->name
									: c->check->identity->name[other]);
		}
	}
}

static struct clusters clusters_gather(const struct check *check, bool declared)
{
	size_t size = declared ? check->topology->nodes.count : check->fabric->nodes.count;
	struct clusters c = { .check = check,
			      .declared = declared,
			      .size = size,
			      .member = arena_array(check->arena, bool, size),
			      .head = arena_array(check->arena, uint32_t, size),
			      .behind = arena_array(check->arena, name_list, size) };

	for (uint32_t n = 0; n < size; n++) {
		c.head[n] = NONE;
		c.member[n] = declared ? check->identity->found[n] == NONE
				       : check->identity->declared[n] == NONE && !node_is_built_in(check->scope, n);
	}
	for (uint32_t n = 0; n < size; n++)
		if (c.member[n] && borders(&c, n))
			add_head(&c, n);
	spread(&c);
	for (int switches = 1; switches >= 0; switches--)
		for (uint32_t n = 0; n < size; n++)
			if (c.member[n] && c.head[n] == NONE && is_switch(&c, n) == switches) {
				add_head(&c, n);
				spread(&c);
			}
	return c;
}

static void clusters_clear(struct clusters *c)
{
	vec_each(node, &c->queue)
		vec_free(&c->behind[*node]);
	vec_free(&c->queue);
}

static const char *with_those_behind(const struct clusters *c, uint32_t head)
{
	const name_list *behind = &c->behind[head];

	if (!behind->count)
		return "";
	return arena_printf(c->check->arena, "; so %s the %s node%s behind it: %s", behind->count == 1 ? "is" : "are",
			    text_count(behind->count).text, text_plural(behind->count),
			    names_summary(c->check->arena, behind->items, behind->count));
}

/* The ports of the rest of the fabric that face a cluster's head. */
struct border {
	unsigned cables, excepted, held, under_work;
	bool faulty;
	uint32_t port; /* the first with no exception */
};

static void border_add(const struct check *check, struct border *border, uint32_t port)
{
	bool excepted = check->index->port_excepted[port];

	if (!excepted && border->cables == border->excepted)
		border->port = port;
	border->cables++;
	border->excepted += excepted;
	border->held += !excepted && check->identity->use[port] == USE_DISABLED;
	border->under_work += !excepted && check->index->port_under_work[port];
	border->faulty |= fabric_port(check->fabric, port)->fault != FAULT_NONE;
}

static const char *border_text(const struct check *check, const struct border *border, const char *preposition)
{
	if (!border->cables)
		return "";
	const char *first = check_place(check, border->port);

	if (border->cables == 1)
		return arena_printf(check->arena, " %s %s", preposition, first);
	return arena_printf(check->arena, " %s %s and %u other port%s", preposition, first, border->cables - 1,
			    text_plural(border->cables - 1));
}

static void report_missing(const struct clusters *c, uint32_t declared)
{
	const struct check *check = c->check;
	const struct cable_index *cables = &check->index->cables;
	struct finding finding = check_declared_finding(check, declared, FINDING_NODE_MISSING);
	struct border border = { 0 };
	bool any_excepted = false;

	for (unsigned number = 1; number < port_limit(c, declared); number++) {
		const struct spec_port *far = cable_index_far(cables, declared, number);
		uint32_t port = far ? port_of_declared(check->scope, *far) : NONE;

		if (port == NONE)
			continue;
		if (check->index->link_excepted[cable_index_end(cables, declared, number) / 2])
			any_excepted = true;
		else
			border_add(check, &border, port);
	}
	bool covered = border.cables ? border.excepted == border.cables : any_excepted;

	if (border.faulty || covered || check->index->declared_excepted[declared])
		return;
	bool held = border.held && border.held + border.excepted == border.cables;

	/* Whatever is lost with it was not planned. */
	bool is_planned =
		border.under_work && border.under_work + border.excepted == border.cables && !c->behind[declared].count;

	finding.severity = held || is_planned ? SEVERITY_WARNING : SEVERITY_ERROR;
	findings_add(check->findings, finding, "%s is %s%s%s", finding.subject,
		     held         ? "cut off by a hold"
		     : is_planned ? "drained, and away"
				  : "missing",
		     border_text(check, &border, held ? "on" : "from"), with_those_behind(c, declared));
}

/* Whether some device that did not answer has no place in the file, so that any node might be, or be behind, it. */
static bool has_unplaced_fault(const struct check *check)
{
	vec_each(port, &check->fabric->ports)
		if (port->fault != FAULT_NONE &&
		    !cable_index_far(&check->index->cables, check->identity->declared[port->node], port->number))
			return true;
	return false;
}

static void check_missing(const struct check *check)
{
	struct clusters c = clusters_gather(check, true);
	bool doubt = c.queue.count && has_unplaced_fault(check);
	name_list unknown = { 0 };

	vec_each(declared, &c.queue) {
		const char *name = declared_node(check->scope, *declared)->name;

		if (c.head[*declared] != *declared)
			continue;
		if (check->index->contested[*declared])
			findings_add(
				check->findings, check_declared_finding(check, *declared, FINDING_IDENTITY),
				"several nodes describe themselves as %s, so none is taken for it; declare its `guid`, "
				"or rename the others",
				name);
		else if (!doubt || port_limit(&c, *declared))
			report_missing(&c, *declared);
		else if (!check->index->declared_excepted[*declared])
			vec_push(&unknown, name);
	}
	if (unknown.count)
		findings_add(check->findings,
			     (struct finding){ .kind = FINDING_IDENTITY,
					       .severity = SEVERITY_WARNING,
					       .at = check->topology->at },
			     "not seen, and perhaps behind a port that does not answer: %s",
			     names_summary(check->arena, unknown.items, unknown.count));
	vec_free(&unknown);
	clusters_clear(&c);
}

static void report_unexpected(const struct clusters *c, uint32_t n)
{
	const struct check *check = c->check;
	const struct node *node = fabric_node(check->fabric, n);
	struct border border = { 0 };

	fabric_each_port(p, node) {
		uint32_t peer = fabric_port(check->fabric, p)->peer;

		if (peer != NONE && check->identity->declared[fabric_port(check->fabric, peer)->node] != NONE)
			border_add(check, &border, peer);
	}
	if (check->index->port_excepted[node->first_port] || (border.cables && border.excepted == border.cables))
		return;
	struct finding finding =
		port_finding(check->arena, check->scope, node->first_port, FINDING_NODE_UNEXPECTED, SEVERITY_ERROR);

	finding.at = check->topology->at;
	findings_add(check->findings, finding, "the %s %s (0x%016" PRIx64 ")%s is not declared%s%s",
		     node->type == NODE_SWITCH   ? "switch"
		     : node->type == NODE_ROUTER ? "router"
						 : "host",
		     finding.subject, node->guid, border_text(check, &border, "on"),
		     check->identity->use[node->first_port] == USE_ISOLATED ? ", and is isolated" : "",
		     with_those_behind(c, n));
}

static void check_unexpected(const struct check *check)
{
	enum unexpected_policy policy = check->topology->unexpected;

	if (policy == UNEXPECTED_IGNORE || (policy == UNEXPECTED_REPORT && !check->topology->links.count))
		return;
	struct clusters c = clusters_gather(check, false);

	vec_each(node, &c.queue)
		if (c.head[*node] == *node)
			report_unexpected(&c, *node);
	clusters_clear(&c);
}

static void report_replaced(const struct check *check, uint32_t n)
{
	uint32_t declared = check->identity->declared[n];
	const struct node *node = fabric_node(check->fabric, n);

	if (check->index->declared_excepted[declared])
		return;
	findings_add(check->findings, check_declared_finding(check, declared, FINDING_NODE_REPLACED),
		     "%s is now 0x%016" PRIx64 ", not 0x%016" PRIx64 "; %s until its `guid` is updated",
		     check->identity->name[n], node->guid, declared_node(check->scope, declared)->guid,
		     check->identity->use[node->first_port] == USE_ISOLATED ? "it is isolated"
									    : "it joins no partition by name");
}

static void report_renamed(const struct check *check, const name_list *renamed)
{
	if (renamed->count > MOST_RENAMED_APART) {
		findings_add(
			check->findings,
			(struct finding){
				.kind = FINDING_IDENTITY, .severity = SEVERITY_WARNING, .at = check->topology->at },
			"%s nodes describe themselves otherwise than the file does, and are known only by their "
			"cables: %s",
			text_count(renamed->count).text, names_summary(check->arena, renamed->items, renamed->count));
		return;
	}
	vec_each(name, renamed) {
		uint32_t declared = spec_find_node(check->scope->spec, *name);
		struct finding finding = check_declared_finding(check, declared, FINDING_IDENTITY);

		finding.severity = SEVERITY_WARNING;
		findings_add(check->findings, finding,
			     "%s is known only by its cables, and describes itself as `%s`; if that is right, set its "
			     "`description`",
			     *name, check->index->alias[check->identity->found[declared]]);
	}
}

/* Named with its cable, since the rest is the host's own word. */
static void report_dispute(const struct check *check, uint32_t n)
{
	const struct node *node = fabric_node(check->fabric, n);
	const struct host_name *name = &check->identity->host_name[n];
	const char *place = "";
	const char *problem = arena_printf(check->arena, "but was first `%s`", name->text);

	fabric_each_port(p, node)
		if (fabric_port(check->fabric, p)->peer != NONE)
			place = arena_printf(check->arena, " on %s",
					     check_place(check, fabric_port(check->fabric, p)->peer));
	if (name->dispute == DISPUTE_TAKEN)
		problem = arena_printf(check->arena, "which is the name of 0x%016" PRIx64, name->rival_guid);
	else if (name->dispute == DISPUTE_SUCCEEDS)
		problem = arena_printf(check->arena, "but that is the cable of `%s`", name->rival_name);
	findings_add(check->findings,
		     port_finding(check->arena, check->scope, node->first_port, FINDING_IDENTITY, SEVERITY_ERROR),
		     "the host%s describes itself as `%s`, %s; it gains nothing by that name. Find out why, and then "
		     "change it back, or accept it with `fabctl apply`",
		     place, node->description, problem);
}

static void check_identities(const struct check *check)
{
	const struct identity *identity = check->identity;
	name_list renamed = { 0 };

	for (uint32_t n = 0; n < check->fabric->nodes.count; n++) {
		uint32_t claim = check->index->claim[n];

		if (check->index->replaced[n])
			report_replaced(check, n);
		if (identity->host_name[n].dispute && identity->host_name[n].dispute != DISPUTE_SHARED)
			report_dispute(check, n);
		if (claim == identity->declared[n] || description_is_factory(check->index->alias[n]))
			continue;
		if (claim != NONE && !check->index->contested[claim])
			findings_add(
				check->findings,
				port_finding(check->arena, check->scope, fabric_node(check->fabric, n)->first_port,
					     FINDING_IDENTITY, SEVERITY_ERROR),
				"%s describes itself as `%s`, which is another node; it gains nothing by that name",
				identity->name[n], check->index->alias[n]);
		else if (identity->basis[n] == BASIS_POSITION && !identity->distrusted[n] &&
			 !index_is_anonymous(check->index, n))
			vec_push(&renamed, identity->name[n]);
	}
	report_renamed(check, &renamed);
	vec_free(&renamed);
}

void check_nodes(const struct check *check)
{
	check_missing(check);
	check_unexpected(check);
	check_identities(check);
}
