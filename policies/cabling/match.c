/*
 * Pairs observed nodes with declared ones, from the firmest evidence to the weakest. Root on a host can rewrite its
 * description, but not its cable or a switch's description: so switches are settled first, and a host's claim counts
 * in full only where the cable agrees with it.
 */
#include "policies/cabling/description.h"
#include "policies/cabling/internal.h"

enum {
	/* A cable from a known node outweighs one host's word, and two outweigh that of any number of hosts. */
	VOTE_UNIT = 2 * (MAX_PORT_NUMBER + 1),
	CABLE_WEIGHT = 2 * VOTE_UNIT,
	MOST_HOSTS_COUNTED = 3,
	LONGEST_ROTATION = 16,
};

struct matcher {
	const struct scope *scope;
	const struct fabric *fabric;
	struct identity *identity;
	struct name_index *index;
	uint32_t *claimants; /* by declared node: the nodes still unpaired that have its description */
};

struct nomination {
	uint32_t node, declared;
	unsigned score;
	uint64_t guid;
};

static bool is_open(const struct matcher *m, uint32_t node)
{
	return m->identity->declared[node] == NONE;
}

static bool is_switch(const struct matcher *m, uint32_t node)
{
	return fabric_node(m->fabric, node)->type == NODE_SWITCH;
}

static bool can_pair(const struct matcher *m, uint32_t node, uint32_t declared)
{
	return declared != NONE && is_open(m, node) && m->identity->found[declared] == NONE &&
	       declared_node(m->scope, declared)->type == fabric_node(m->fabric, node)->type;
}

static void pair(struct matcher *m, uint32_t node, uint32_t declared, enum identity_basis basis)
{
	m->identity->declared[node] = declared;
	m->identity->found[declared] = node;
	m->identity->basis[node] = basis;
	if (m->index->claim[node] != NONE)
		m->claimants[m->index->claim[node]]--;
}

static void unpair(struct matcher *m, uint32_t node)
{
	m->identity->found[m->identity->declared[node]] = NONE;
	m->identity->declared[node] = NONE;
	m->identity->basis[node] = BASIS_UNDECLARED;
	if (m->index->claim[node] != NONE)
		m->claimants[m->index->claim[node]]++;
}

/* The declared node that this one, and no other, says it is; or NONE. */
static uint32_t sole_claim(const struct matcher *m, uint32_t node)
{
	uint32_t claim = m->index->claim[node];

	return can_pair(m, node, claim) && m->claimants[claim] == 1 ? claim : NONE;
}

/* What the file puts at this end of a port's cable, if the far node is `far_declared`. */
static const struct spec_port *expected_here(const struct scope *scope, uint32_t port, uint32_t far_declared)
{
	uint32_t peer = fabric_port(scope->fabric, port)->peer;

	return cable_index_far(&scope->identity->index->cables, far_declared, fabric_port(scope->fabric, peer)->number);
}

static uint32_t far_node(const struct fabric *fabric, uint32_t port)
{
	uint32_t peer = fabric_port(fabric, port)->peer;

	return peer == NONE ? NONE : fabric_port(fabric, peer)->node;
}

uint32_t identity_seat(const struct scope *scope, uint32_t node)
{
	fabric_each_port(p, fabric_node(scope->fabric, node)) {
		uint32_t far = far_node(scope->fabric, p);
		const struct spec_port *here =
			far == NONE ? NULL : expected_here(scope, p, scope->identity->declared[far]);

		if (here)
			return here->node;
	}
	return NONE;
}

/* Whether a host has a cable where `declared` should. Hosts cabled back to back vouch for each other. */
static bool sits_as(const struct matcher *m, uint32_t node, uint32_t declared)
{
	fabric_each_port(p, fabric_node(m->fabric, node)) {
		uint32_t far = far_node(m->fabric, p);

		if (far == NONE)
			continue;
		bool by_claim = is_open(m, far) && !is_switch(m, far);
		const struct spec_port *here =
			expected_here(m->scope, p, by_claim ? m->index->claim[far] : m->identity->declared[far]);

		if (here && here->node == declared)
			return true;
	}
	return false;
}

struct tally {
	uint32_t declared;
	unsigned cables, hosts;
	unsigned tie_break; /* votes that get the port number right too */
};

static unsigned tally_score(const struct tally *tally)
{
	return tally->cables * CABLE_WEIGHT + MIN(tally->hosts, MOST_HOSTS_COUNTED) * VOTE_UNIT + tally->hosts +
	       tally->tie_break;
}

/* Which declared switch the neighbours take this one for, among those not paired with another. NONE on a tie. */
static struct nomination poll_neighbours(const struct matcher *m, uint32_t node, bool even_if_taken)
{
	struct tally tallies[MAX_PORT_NUMBER + 1];
	struct nomination nomination = { node, NONE, 0, fabric_node(m->fabric, node)->guid };
	unsigned count = 0;

	fabric_each_port(p, fabric_node(m->fabric, node)) {
		uint32_t far = far_node(m->fabric, p);

		if (far == NONE || far == node)
			continue;
		const struct spec_port *here =
			expected_here(m->scope, p, is_open(m, far) ? sole_claim(m, far) : m->identity->declared[far]);

		if (!here || declared_node(m->scope, here->node)->type != NODE_SWITCH)
			continue;
		unsigned t = 0;

		while (t < count && tallies[t].declared != here->node)
			t++;
		if (t == count)
			tallies[count++] = (struct tally){ .declared = here->node };
		++*(is_open(m, far) ? &tallies[t].hosts : &tallies[t].cables);
		tallies[t].tie_break += here->number == fabric_port(m->fabric, p)->number;
	}
	for (unsigned t = 0; t < count; t++) {
		unsigned score = tally_score(&tallies[t]);

		if (score >= nomination.score && (even_if_taken || m->identity->found[tallies[t].declared] == NONE)) {
			nomination.declared = score > nomination.score ? tallies[t].declared : NONE;
			nomination.score = score;
		}
	}
	return nomination;
}

static int by_score(const void *left, const void *right)
{
	const struct nomination *a = left;
	const struct nomination *b = right;

	return a->score != b->score ? COMPARE(b->score, a->score) : COMPARE(a->guid, b->guid);
}

/* Each round settles only the better supported switches, so that one wrong cable is outvoted before it is believed. */
static void spread_over_switches(struct matcher *m)
{
	VEC(struct nomination) nominations = { 0 };

	do {
		nominations.count = 0;
		for (uint32_t n = 0; n < m->fabric->nodes.count; n++) {
			if (!is_switch(m, n) || !is_open(m, n))
				continue;
			struct nomination nomination = poll_neighbours(m, n, false);

			if (nomination.declared != NONE)
				vec_push(&nominations, nomination);
		}
		vec_sort(&nominations, by_score);
		vec_each(nomination, &nominations)
			if (nomination->score * 2 > nominations.items[0].score &&
			    can_pair(m, nomination->node, nomination->declared))
				pair(m, nomination->node, nomination->declared, BASIS_POSITION);
	} while (nominations.count);
	vec_free(&nominations);
}

/* Undoes the early guesses that the whole neighbourhood, now known, votes down. */
static bool retract_outvoted(struct matcher *m)
{
	VEC(uint32_t) outvoted = { 0 };

	for (uint32_t n = 0; n < m->fabric->nodes.count; n++) {
		if (m->identity->basis[n] != BASIS_POSITION)
			continue;
		uint32_t winner = poll_neighbours(m, n, true).declared;

		if (winner != NONE && winner != m->identity->declared[n])
			vec_push(&outvoted, n);
	}
	bool any = outvoted.count;

	vec_each(node, &outvoted)
		unpair(m, *node);
	vec_free(&outvoted);
	return any;
}

static void match_switches(struct matcher *m)
{
	for (uint32_t n = 0; n < m->fabric->nodes.count; n++) {
		uint32_t claim = is_switch(m, n) ? sole_claim(m, n) : NONE;

		if (claim != NONE && !description_is_factory(m->index->alias[n]))
			pair(m, n, claim, BASIS_DESCRIPTION);
	}
	spread_over_switches(m);
	if (retract_outvoted(m))
		spread_over_switches(m);
}

/*
 * A nameless host sits in the place of one that was found elsewhere. If that one, or the one that it displaced in
 * turn, sits in the place of a host not yet found, the cables were exchanged and this is that host.
 */
static uint32_t displaced_as(const struct matcher *m, uint32_t node)
{
	uint32_t seat = identity_seat(m->scope, node);

	for (unsigned step = 0; step < LONGEST_ROTATION && seat != NONE && m->identity->found[seat] != NONE; step++)
		seat = identity_seat(m->scope, m->identity->found[seat]);
	return can_pair(m, node, seat) && !declared_node(m->scope, seat)->guid ? seat : NONE;
}

enum host_pass { PASS_CONFIRMED, PASS_MOVED, PASS_SEATED, PASS_DISPLACED, PASS_LEFT_OVER, PASS_COUNT };

static uint32_t candidate(const struct matcher *m, uint32_t node, enum host_pass pass)
{
	uint32_t claim = m->index->claim[node];

	if (is_switch(m, node) && pass != PASS_LEFT_OVER)
		return NONE;
	switch (pass) {
	case PASS_CONFIRMED:
		return claim != NONE && sits_as(m, node, claim) ? claim : NONE;
	case PASS_MOVED:
		if (claim == NONE || declared_node(m->scope, claim)->guid ||
		    description_is_factory(m->index->alias[node]))
			return NONE;
		return sole_claim(m, node);
	case PASS_SEATED:
		return identity_seat(m->scope, node);
	case PASS_DISPLACED:
		return index_is_anonymous(m->index, node) ? displaced_as(m, node) : NONE;
	default:
		return sole_claim(m, node);
	}
}

static void match_hosts(struct matcher *m)
{
	for (enum host_pass pass = 0; pass < PASS_COUNT; pass++)
		for (uint32_t n = 0; n < m->fabric->nodes.count; n++) {
			uint32_t declared = is_open(m, n) ? candidate(m, n, pass) : NONE;
			bool by_position = pass == PASS_SEATED || pass == PASS_DISPLACED;

			if (can_pair(m, n, declared))
				pair(m, n, declared, by_position ? BASIS_POSITION : BASIS_DESCRIPTION);
		}
}

static bool contradicts_file(const struct matcher *m, uint32_t node)
{
	uint32_t declared = m->identity->declared[node];

	if (declared == NONE)
		return (m->index->claim[node] != NONE && !description_is_factory(m->index->alias[node])) ||
		       spec_find_node(m->scope->spec, m->index->alias[node]) != NONE ||
		       (!is_switch(m, node) && identity_seat(m->scope, node) != NONE);
	if (m->identity->basis[node] == BASIS_GUID || is_switch(m, node) || sits_as(m, node, declared))
		return false;
	return cable_index_port_limit(&m->index->cables, declared) || identity_seat(m->scope, node) != NONE;
}

static void conclude(struct matcher *m)
{
	struct identity *identity = m->identity;

	for (uint32_t n = 0; n < m->fabric->nodes.count; n++) {
		uint32_t declared = identity->declared[n];

		if (declared != NONE) {
			identity->role[n] = declared_node(m->scope, declared)->role;
			m->index->replaced[n] =
				declared_node(m->scope, declared)->guid && identity->basis[n] != BASIS_GUID;
		} else if (m->index->claim[n] != NONE && identity->found[m->index->claim[n]] == NONE) {
			m->index->contested[m->index->claim[n]] = !description_is_factory(m->index->alias[n]);
		}
		identity->distrusted[n] = m->index->replaced[n] || contradicts_file(m, n);
		/* The cables vouch for a new switch, so that the ports of the old one keep their meaning. */
		if (m->index->replaced[n] && is_switch(m, n) && poll_neighbours(m, n, true).declared == declared)
			identity->basis[n] = BASIS_POSITION;
	}
}

void identity_match(const struct scope *scope, struct identity *identity)
{
	const struct spec_topology *topology = &scope->spec->topology;

	if (!topology->nodes.count)
		return;
	g_autofree uint32_t *claimants = g_new0(uint32_t, topology->nodes.count);
	struct matcher m = { scope, scope->fabric, identity, identity->index, claimants };

	for (uint32_t n = 0; n < m.fabric->nodes.count; n++)
		if (m.index->claim[n] != NONE)
			claimants[m.index->claim[n]]++;
	for (uint32_t d = 0; d < topology->nodes.count; d++) {
		uint64_t guid = topology->nodes.items[d].guid;
		uint32_t node = guid ? node_with_guid(m.fabric, guid) : NONE;

		if (node != NONE && can_pair(&m, node, d))
			pair(&m, node, d, BASIS_GUID);
	}
	match_switches(&m);
	match_hosts(&m);
	conclude(&m);
}
