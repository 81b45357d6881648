#include "tests/unit/tenants/referee.h"

#include <inttypes.h>

static bool link_is_active(const struct fabric *devices, uint32_t port)
{
	uint32_t peer = fabric_port(devices, port)->peer;

	return peer != NONE && port_get(devices, port, PI_STATE) == PORT_ACTIVE &&
	       port_get(devices, peer, PI_STATE) == PORT_ACTIVE;
}

static bool enforces(const struct fabric *devices, uint32_t port)
{
	return port_get(devices, port, PI_ENFORCE_INBOUND) && port_get(devices, port, PI_ENFORCE_OUTBOUND);
}

static struct keys read_table(const struct port *port)
{
	struct keys keys = { 0 };

	for (unsigned i = 0; i < port->pkey_count; i++) {
		unsigned base = port->pkeys[i] & PKEY_BASE;

		if (!base)
			continue;
		unsigned bit = base == PKEY_DEFAULT          ? DEFAULT_BIT
			       : base - FIRST_PKEY < TENANTS ? 1U << (base - FIRST_PKEY)
							     : UNKNOWN_BIT;

		keys.member |= bit;
		keys.full |= port->pkeys[i] & PKEY_FULL ? bit : 0;
	}
	return keys;
}

struct keys referee_held_keys(const struct referee *referee, unsigned host)
{
	return read_table(fabric_port(referee->testbed->devices, referee->testbed->hosts[host].port));
}

struct keys referee_usable_keys(const struct referee *referee, unsigned host)
{
	const struct fabric *devices = referee->testbed->devices;
	uint32_t switch_port = referee->testbed->hosts[host].switch_port;

	if (!link_is_active(devices, switch_port))
		return (struct keys){ 0 };
	struct keys held = referee_held_keys(referee, host);
	struct keys passed = enforces(devices, switch_port) ? read_table(fabric_port(devices, switch_port)) : held;

	return (struct keys){ held.member & passed.member, held.full & passed.full };
}

/* Gives the same number to the leaves that Active links join. Forwarding tables are no barrier to count on. */
static void group_leaves(const struct testbed *testbed, unsigned group[LEAVES])
{
	for (unsigned leaf = 0; leaf < LEAVES; leaf++)
		group[leaf] = leaf;
	for (unsigned spine = 0; spine < SPINES; spine++) {
		uint32_t first_port = fabric_node(testbed->devices, testbed->switches[LEAVES + spine])->first_port;
		unsigned joined = 0;

		/* A spine's port n leads to leaf n. */
		for (unsigned leaf = 0; leaf < LEAVES; leaf++)
			joined |= (unsigned)link_is_active(testbed->devices, first_port + leaf + 1) << group[leaf];
		for (unsigned leaf = 0; leaf < LEAVES; leaf++)
			if (joined >> group[leaf] & 1)
				group[leaf] = LEAVES + spine;
	}
}

static struct pairs who_can_talk(const struct referee *referee)
{
	const struct host *hosts = referee->testbed->hosts;
	struct keys keys[HOSTS];
	unsigned group[LEAVES];

	for (unsigned host = 0; host < HOSTS; host++)
		keys[host] = referee_usable_keys(referee, host);
	struct pairs pairs = pairs_from_keys(keys);

	group_leaves(referee->testbed, group);
	for (unsigned a = 0; a < HOSTS; a++)
		for (unsigned b = 0; b < HOSTS; b++)
			pairs.of[a] &= ~((group[hosts[a].leaf] != group[hosts[b].leaf]) << b);
	return pairs;
}

static void add_pairs(struct pairs *pairs, const struct pairs *more)
{
	for (unsigned host = 0; host < HOSTS; host++)
		pairs->of[host] |= more->of[host];
}

static char *describe_excess(const struct referee *referee, const struct pairs *talking, const struct pairs *allowed)
{
	for (unsigned a = 0; a < HOSTS; a++) {
		if (!(talking->of[a] & ~allowed->of[a]))
			continue;
		unsigned b = (unsigned)g_bit_nth_lsf(talking->of[a] & ~allowed->of[a], -1);
		struct keys one = referee_usable_keys(referee, a);
		struct keys other = referee_usable_keys(referee, b);
		int tenant = g_bit_nth_lsf((one.full & other.member) | (one.member & other.full), -1);

		return g_strdup_printf("node%u%s and node%u%s can talk by P_Key %#x, and the newest revision is r%u",
				       a + 1, host_is_hidden(referee->testbed, a) ? " (hidden)" : "", b + 1,
				       host_is_hidden(referee->testbed, b) ? " (hidden)" : "",
				       tenant < TENANTS ? FIRST_PKEY + tenant : PKEY_DEFAULT, referee->newest->number);
	}
	return NULL;
}

static char *describe_unenforced(const struct testbed *testbed)
{
	for (unsigned host = 0; host < HOSTS; host++)
		if (link_is_active(testbed->devices, testbed->hosts[host].switch_port) &&
		    !enforces(testbed->devices, testbed->hosts[host].switch_port))
			return g_strdup_printf("node%u is Active, and its switch port does not enforce", host + 1);
	return NULL;
}

static char *describe_escape(const struct referee *referee, const struct pairs *talking, const struct pairs *excused)
{
	for (unsigned host = 0; host < HOSTS; host++)
		if (referee->quarantined >> host & 1 && talking->of[host] & ~excused->of[host])
			return g_strdup_printf("node%u is in quarantine, and can talk to node%d", host + 1,
					       g_bit_nth_lsf(talking->of[host] & ~excused->of[host], -1) + 1);
	return NULL;
}

static void check_set(struct sim *sim, const struct sim_set *set, void *context)
{
	struct referee *referee = context;
	const struct fabric *devices = referee->testbed->devices;
	const struct sm *sender = referee->testbed->managers->acting;
	struct pairs talking = who_can_talk(referee);
	bool grants = false;

	for (unsigned host = 0; host < HOSTS; host++)
		grants |= talking.of[host] & ~referee->talking.of[host];
	g_autofree char *fault = describe_escape(referee, &talking, &referee->talking);

	referee->sets++;
	referee->grants += grants;
	referee->talking = talking;
	if (referee->verdict)
		return;
	if (!fault)
		fault = describe_excess(referee, &talking, &referee->allowed);
	if (!fault)
		fault = describe_unenforced(referee->testbed);
	if (fault)
		referee->verdict = g_strdup_printf(
			"%s, after a Set of attribute %#x on port %u of \"%s\", at %" PRIu64 " in the turn of sm%u",
			fault, set->attribute, fabric_port(devices, set->port)->number,
			fabric_node(devices, set->node)->description, managers_now(referee->testbed->managers),
			sender ? sender->index + 1 : 0);
}

void referee_init(struct referee *referee, const struct testbed *testbed, const struct draft *first)
{
	*referee = (struct referee){ .testbed = testbed, .newest = first, .allowed = first->pairs };
	sim_observe(testbed->sim, check_set, referee);
}

void referee_clear(struct referee *referee)
{
	sim_observe(referee->testbed->sim, NULL, NULL);
	vec_free(&referee->offers);
	vec_free(&referee->fallbacks);
	g_free(referee->verdict);
}

void referee_offer(struct referee *referee, const struct sm *sm, const struct draft *revision)
{
	if (revision->forbidden)
		return;
	vec_push(&referee->offers, (struct offer){ sm, revision });
	add_pairs(&referee->allowed, &revision->pairs);
}

void referee_offer_fallback(struct referee *referee, const struct draft *revision)
{
	vec_push(&referee->fallbacks, revision);
	add_pairs(&referee->allowed, &revision->pairs);
}

/* Takes the last such offer, to that manager unless it is NULL, and drops those before it. */
static bool take_offer(struct referee *referee, const struct sm *sm, const struct spec *spec)
{
	struct offer *offers = referee->offers.items;

	for (size_t end = referee->offers.count; end; end--) {
		if ((sm && offers[end - 1].sm != sm) || !draft_is(offers[end - 1].revision, spec))
			continue;
		referee->newest = offers[end - 1].revision;
		referee->offers.count -= end;
		memmove(offers, offers + end, referee->offers.count * sizeof *offers);
		return true;
	}
	return false;
}

void referee_report(struct referee *referee, const struct sm *sm, const struct spec *spec)
{
	if (take_offer(referee, sm, spec) || draft_is(referee->newest, spec))
		return;
	vec_each(fallback, &referee->fallbacks)
		if (draft_is(*fallback, spec))
			referee->newest = *fallback;
	/* It may have been sent the revision by the manager that was offered it. */
	if (!draft_is(referee->newest, spec))
		take_offer(referee, NULL, spec);
}

/* Whatever a hidden host can do now has been checked, so it is not new. */
static struct pairs find_out_of_reach(const struct referee *referee)
{
	struct pairs pairs = who_can_talk(referee);

	add_pairs(&pairs, &referee->out_of_reach);
	for (unsigned host = 0; host < HOSTS; host++)
		if (!host_is_hidden(referee->testbed, host))
			pairs.of[host] = 0;
	return pairs;
}

void referee_note_silence(struct referee *referee)
{
	struct pairs pairs = find_out_of_reach(referee);

	add_pairs(&referee->out_of_reach, &pairs);
}

static struct pairs allowed_when_quiet(const struct referee *referee)
{
	struct pairs excused = find_out_of_reach(referee);
	struct pairs pairs = referee->newest->pairs;

	for (unsigned a = 0; a < HOSTS; a++) {
		pairs.of[a] |= excused.of[a];
		for (unsigned b = 0; b < HOSTS; b++)
			pairs.of[a] |= (excused.of[b] >> a & 1) << b;
	}
	return pairs;
}

char *referee_find_leftover(const struct referee *referee)
{
	struct pairs talking = who_can_talk(referee);
	struct pairs allowed = allowed_when_quiet(referee);
	struct pairs excused = { 0 };
	char *fault = describe_excess(referee, &talking, &allowed);

	for (unsigned host = 0; host < HOSTS; host++)
		excused.of[host] = host_is_hidden(referee->testbed, host) ? UINT16_MAX : 0;
	return fault ? fault : describe_escape(referee, &talking, &excused);
}

void referee_forget_the_past(struct referee *referee)
{
	referee->allowed = allowed_when_quiet(referee);
	referee->out_of_reach = find_out_of_reach(referee);
	vec_each(offer, &referee->offers)
		add_pairs(&referee->allowed, &offer->revision->pairs);
	vec_each(fallback, &referee->fallbacks)
		add_pairs(&referee->allowed, &(*fallback)->pairs);
}
