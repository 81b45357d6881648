/* The cables between nodes that are both declared and present. Each wrong cable is in one finding only. */
#include "policies/cabling/cabling.h"
#include "policies/cabling/check.h"
#include "schema/base/text.h"
#include "schema/fabric/vendor_facts.h"

enum { MOST_MOVES_SHOWN = 6 };

struct links {
	const struct check *check;
	uint32_t *wanted;    /* by port: where its cable should end, or NONE */
	bool *stray;         /* by port: it holds a wrong cable that no finding has explained yet */
	bool *owed;          /* by port: its declared cable is not there, and no finding has explained that yet */
	VEC(uint32_t) unmet; /* one end of each such cable: on a host, where there is one */
};

static uint32_t peer_of(const struct links *l, uint32_t port)
{
	return fabric_port(l->check->fabric, port)->peer;
}

static uint32_t node_of(const struct links *l, uint32_t port)
{
	return fabric_port(l->check->fabric, port)->node;
}

static void settle(struct links *l, uint32_t cable_end, uint32_t declared_end)
{
	l->stray[cable_end] = l->stray[peer_of(l, cable_end)] = false;
	l->owed[declared_end] = l->owed[l->wanted[declared_end]] = false;
}

static struct finding link_finding(const struct check *check, uint32_t port, enum finding_kind kind)
{
	return port_finding(check->arena, check->scope, port, kind, SEVERITY_ERROR);
}

/* The end by which a cable is named: the one on a switch, and of two the first by name. */
static uint32_t naming_end(const struct check *check, uint32_t a, uint32_t b)
{
	if (port_on_switch(check->fabric, a) != port_on_switch(check->fabric, b))
		return port_on_switch(check->fabric, a) ? a : b;
	return text_compare_natural(check_place(check, a), check_place(check, b)) <= 0 ? a : b;
}

static const char *rate_text(struct arena *arena, struct link_rate rate)
{
	if (!rate.lanes)
		return speed_name(rate.speed);
	return rate.speed ? arena_printf(arena, "%ux %s", rate.lanes, speed_name(rate.speed))
			  : arena_printf(arena, "%ux", rate.lanes);
}

static void check_rate(const struct check *check, uint32_t port, struct link_rate wanted)
{
	if (!wanted.lanes && !wanted.speed)
		return;
	uint32_t peer = fabric_port(check->fabric, port)->peer;
	struct link_rate rate = port_exact_rate(check->fabric, port);
	enum link_speed least =
		wanted.speed == SPEED_FDR10 && port_may_be_fdr10(check->fabric, port) ? SPEED_QDR : wanted.speed;

	if (!(rate.lanes && rate.lanes < wanted.lanes) && !(rate.speed && rate.speed < least))
		return;
	uint32_t first = naming_end(check, port, peer);
	struct finding finding = link_finding(check, first, FINDING_LINK_DEGRADED);

	if (!finding.at.file)
		finding.at = check->topology->at;
	findings_add(check->findings, finding, "the link from %s to %s runs at %s, not %s; reseat or replace the cable",
		     check_place(check, first), check_place(check, first == port ? peer : port),
		     rate_text(check->arena, rate), rate_text(check->arena, wanted));
}

static void report_no_such_port(const struct check *check, const struct spec_link *link, struct spec_port end)
{
	struct finding finding = check_declared_finding(check, end.node, FINDING_LINK_MISSING);
	const char *name = finding.subject;

	finding.subject = arena_printf(check->arena, "%s:%u", name, end.number);
	finding.port_number = end.number;
	finding.at = link->at;
	findings_add(check->findings, finding, "a cable is declared on %s, but %s has only %u ports", finding.subject,
		     name, fabric_node(check->fabric, check->identity->found[end.node])->port_count);
}

static bool is_explained(const struct check *check, uint32_t port)
{
	const struct port *end = fabric_port(check->fabric, port);

	return end->fault != FAULT_NONE || (check->index->port_excepted[port] && end->peer == NONE);
}

static void survey_declared(struct links *l)
{
	const struct check *check = l->check;

	vec_each(link, &check->topology->links) {
		if (check->identity->found[link->ends[0].node] == NONE ||
		    check->identity->found[link->ends[1].node] == NONE)
			continue;
		uint32_t a = port_of_declared(check->scope, link->ends[0]);
		uint32_t b = port_of_declared(check->scope, link->ends[1]);
		bool excepted = check->index->link_excepted[link - check->topology->links.items];

		if (a == NONE || b == NONE) {
			if (!excepted)
				report_no_such_port(check, link, link->ends[a != NONE]);
			continue;
		}
		l->wanted[a] = b;
		l->wanted[b] = a;
		if (excepted)
			continue;
		if (peer_of(l, a) == b) {
			check_rate(check, a, link->rate);
		} else if (!is_explained(check, a) && !is_explained(check, b)) {
			l->owed[a] = l->owed[b] = true;
			vec_push(&l->unmet,
				 port_on_switch(check->fabric, a) && !port_on_switch(check->fabric, b) ? b : a);
		}
	}
}

static void survey_observed(struct links *l)
{
	const struct check *check = l->check;

	for (uint32_t p = 0; p < check->fabric->ports.count; p++) {
		uint32_t peer = peer_of(l, p);

		fabric_prefetch_peer(check->fabric, p);
		if (peer == NONE || peer < p || l->wanted[p] == peer || check->index->port_excepted[p])
			continue;
		uint32_t near = node_of(l, p);
		uint32_t far = node_of(l, peer);

		if (cabling_is_built_in(check->scope, near, far))
			continue;
		if (check->topology->links.count) {
			l->stray[p] = l->stray[peer] =
				check->identity->declared[near] != NONE && check->identity->declared[far] != NONE;
			continue;
		}
		check_rate(check, p, check->topology->rate);
		if (near == far)
			findings_add(
				check->findings,
				port_finding(check->arena, check->scope, p, FINDING_LINK_UNEXPECTED, SEVERITY_WARNING),
				"a cable loops from %s back to %s; no route uses it", check_place(check, p),
				check_place(check, peer));
	}
}

/* What a wrong cable costs the host on it. */
static const char *consequence(const struct links *l, uint32_t port)
{
	const struct check *check = l->check;
	uint32_t host = port_on_switch(check->fabric, port) ? peer_of(l, port) : port;

	if (port_on_switch(check->fabric, host) || !check->identity->distrusted[node_of(l, host)])
		return "";
	return check->identity->use[host] == USE_ISOLATED ? "; until then the host is isolated"
							  : "; a host on the wrong port joins no partition by name";
}

/* The next port round a ring in which each cable sits where the one before should: the plug at `plug` goes there. */
static uint32_t home_of(const struct links *l, uint32_t plug)
{
	return l->wanted[peer_of(l, plug)];
}

/* How many cables are in the ring through a port, or 0 if it does not close. Marks them as seen. */
static unsigned ring_length(const struct links *l, uint32_t start, bool *seen)
{
	unsigned length = 0;
	uint32_t plug = start;

	do {
		if (!l->stray[plug] || !l->owed[peer_of(l, plug)] || seen[plug])
			return 0;
		seen[plug] = true;
		plug = home_of(l, plug);
		length++;
	} while (plug != start);
	return length;
}

/* Either end of the cables can be moved. It is easiest on one node, and a host's cable is moved at the switch. */
static unsigned ease(const struct links *l, uint32_t plug)
{
	return 2U * (node_of(l, plug) == node_of(l, home_of(l, plug))) + port_on_switch(l->check->fabric, plug);
}

static void report_ring(struct links *l, uint32_t start, unsigned length)
{
	const struct check *check = l->check;
	g_autoptr(GString) moves = g_string_new(NULL);
	uint32_t other = peer_of(l, start);
	const char *cost = "";
	uint32_t plug = ease(l, other) > ease(l, start) ? other : start;

	start = plug;
	for (unsigned i = 0; i < length; i++, plug = home_of(l, plug))
		start = naming_end(check, start, plug);
	plug = start;
	for (unsigned i = 0; i < length; i++, plug = home_of(l, plug)) {
		if (i < MOST_MOVES_SHOWN)
			g_string_append_printf(moves, "%s the plug in %s, from %s, to %s", i ? ", and" : "move",
					       check_place(check, plug), check_place(check, peer_of(l, plug)),
					       check_place(check, home_of(l, plug)));
		cost = *cost ? cost : consequence(l, plug);
		settle(l, plug, peer_of(l, plug));
	}
	if (length > MOST_MOVES_SHOWN)
		g_string_append_printf(moves, ", and %u more", length - MOST_MOVES_SHOWN);
	findings_add(check->findings, link_finding(check, start, FINDING_LINK_MISWIRED), "%s: %s%s",
		     length == 2 ? "two cables are swapped"
				 : arena_printf(check->arena, "%u cables are in each other's ports", length),
		     moves->str, cost);
}

static void explain_rings(struct links *l)
{
	bool *seen = arena_array(l->check->arena, bool, l->check->fabric->ports.count);

	vec_each(end, &l->unmet) {
		unsigned length = ring_length(l, *end, seen);

		if (length)
			report_ring(l, *end, length);
	}
}

/* The missing host in whose place a host sits that is known only by its word, and so may be that one; or NULL. */
static const char *may_be_renamed(const struct check *check, uint32_t node)
{
	uint32_t seat = identity_seat(check->scope, node);

	return fabric_node(check->fabric, node)->type != NODE_SWITCH &&
			       check->identity->basis[node] == BASIS_DESCRIPTION && seat != NONE &&
			       check->identity->found[seat] == NONE
		       ? declared_node(check->scope, seat)->name
		       : NULL;
}

/* The cable at `kept` has its other plug in the wrong port. */
static void report_moved(struct links *l, uint32_t kept)
{
	const struct check *check = l->check;
	struct finding finding = link_finding(check, l->wanted[kept], FINDING_LINK_MISWIRED);
	const char *displaced = may_be_renamed(check, node_of(l, kept));

	if (displaced)
		findings_add(check->findings, finding,
			     "the host on %s, where %s belongs, says that it is %s, which belongs on %s; check by its "
			     "GUID which it is before any plug is moved%s",
			     check_place(check, peer_of(l, kept)), displaced, check->identity->name[node_of(l, kept)],
			     check_place(check, l->wanted[kept]), consequence(l, kept));
	else
		findings_add(check->findings, finding, "the cable from %s is in %s: move that plug to %s%s",
			     check_place(check, kept), check_place(check, peer_of(l, kept)),
			     check_place(check, l->wanted[kept]), consequence(l, kept));
	settle(l, kept, kept);
}

/* From the likeliest reading of a wrong cable to the least. */
enum move { MOVED_ON_SAME_NODE, MOVED_FROM_HOST, MOVED_ANYWHERE, MOVE_COUNT };

static bool has_moved(const struct links *l, uint32_t kept, enum move move)
{
	if (!l->owed[kept] || !l->stray[kept])
		return false;
	if (move == MOVED_ON_SAME_NODE)
		return node_of(l, peer_of(l, kept)) == node_of(l, l->wanted[kept]);
	return move == MOVED_ANYWHERE || !port_on_switch(l->check->fabric, kept);
}

static void explain_moves(struct links *l)
{
	for (enum move move = 0; move < MOVE_COUNT; move++)
		vec_each(end, &l->unmet) {
			if (has_moved(l, *end, move))
				report_moved(l, *end);
			else if (has_moved(l, l->wanted[*end], move))
				report_moved(l, l->wanted[*end]);
		}
}

static void report_unmet(struct links *l, uint32_t end)
{
	const struct check *check = l->check;
	uint32_t near = naming_end(check, end, l->wanted[end]);
	uint32_t far = l->wanted[near];
	struct finding finding = link_finding(check, near, FINDING_LINK_MISSING);

	fabric_each_port(p, port_node(check->fabric, near))
		if (l->stray[p] && node_of(l, peer_of(l, p)) == node_of(l, far)) {
			finding.kind = FINDING_LINK_MISWIRED;
			findings_add(check->findings, finding, "the cable from %s to %s belongs between %s and %s%s",
				     check_place(check, p), check_place(check, peer_of(l, p)), check_place(check, near),
				     check_place(check, far), consequence(l, p));
			settle(l, p, near);
			return;
		}
	const char *state = "is down; check the cable";

	if (check->identity->use[near] == USE_DISABLED || check->identity->use[far] == USE_DISABLED) {
		finding.severity = SEVERITY_WARNING;
		state = "is held out of service";
	} else if (port_get(check->fabric, near, PI_PHYSICAL_STATE) == PHYSICAL_DISABLED ||
		   port_get(check->fabric, far, PI_PHYSICAL_STATE) == PHYSICAL_DISABLED) {
		state = "is disabled; enable it, or declare an exception";
	} else if (peer_of(l, near) != NONE || peer_of(l, far) != NONE) {
		state = "is missing, and another cable is in its place";
	} else if (check->index->port_under_work[near] || check->index->port_under_work[far]) {
		finding.severity = SEVERITY_WARNING;
		state = "is drained, and down";
	}
	findings_add(check->findings, finding, "the link from %s to %s %s", check_place(check, near),
		     check_place(check, far), state);
}

static void report_strays(const struct links *l)
{
	const struct check *check = l->check;

	for (uint32_t p = 0; p < check->fabric->ports.count; p++) {
		if (!l->stray[p] || peer_of(l, p) < p)
			continue;
		uint32_t near = naming_end(check, p, peer_of(l, p));

		findings_add(check->findings, link_finding(check, near, FINDING_LINK_UNEXPECTED),
			     "the cable from %s %s %s is not declared; remove or declare it%s",
			     check_place(check, near), node_of(l, p) == node_of(l, peer_of(l, p)) ? "back to" : "to",
			     check_place(check, peer_of(l, near)), consequence(l, p));
	}
}

void check_links(const struct check *check)
{
	size_t ports = check->fabric->ports.count;
	struct links l = { .check = check,
			   .wanted = arena_array(check->arena, uint32_t, ports + 1),
			   .stray = arena_array(check->arena, bool, ports),
			   .owed = arena_array(check->arena, bool, ports) };

	memset(l.wanted, 0xff, ports * sizeof *l.wanted);
	survey_declared(&l);
	survey_observed(&l);
	explain_rings(&l);
	explain_moves(&l);
	vec_each(end, &l.unmet)
		if (l.owed[*end])
			report_unmet(&l, *end);
	if (check->topology->unexpected != UNEXPECTED_IGNORE)
		report_strays(&l);
	vec_free(&l.unmet);
}
