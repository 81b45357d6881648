#include "tests/unit/tenants/tally.h"

#include "policies/partitions.h"

const struct port *device_port(const struct pair *pair, unsigned host)
{
	return fabric_port(pair->managers->devices, pair->ports[host]);
}

static uint32_t leaf_of(const struct pair *pair, unsigned host)
{
	return fabric_port(pair->managers->devices, device_port(pair, host)->peer)->node;
}

static bool is_active(const struct fabric *devices, uint32_t port)
{
	uint32_t peer = fabric_port(devices, port)->peer;

	return peer != NONE && port_get(devices, port, PI_STATE) == PORT_ACTIVE &&
	       port_get(devices, peer, PI_STATE) == PORT_ACTIVE;
}

static bool can_use(const struct pair *pair, unsigned host, uint16_t pkey)
{
	const struct fabric *devices = pair->managers->devices;
	uint32_t peer = device_port(pair, host)->peer;

	return is_active(devices, pair->ports[host]) && holds(pair, host, pkey) &&
	       (!port_get(devices, peer, PI_ENFORCE_INBOUND) ||
		pkeys_find(fabric_port(devices, peer)->pkeys, fabric_port(devices, peer)->pkey_count, pkey));
}

/* A leaf's ports 5 and 6 lead to the spines. */
bool are_joined(const struct pair *pair, unsigned a, unsigned b)
{
	const struct fabric *devices = pair->managers->devices;
	bool joined = leaf_of(pair, a) == leaf_of(pair, b);

	for (unsigned uplink = 5; uplink <= 6; uplink++)
		joined |= is_active(devices, fabric_node(devices, leaf_of(pair, a))->first_port + uplink) &&
			  is_active(devices, fabric_node(devices, leaf_of(pair, b))->first_port + uplink);
	return joined;
}

static host_set users_of(const struct pair *pair, unsigned key)
{
	host_set users = 0;

	for (unsigned host = FIRST_HOST; host <= LAST_HOST; host++)
		users |= (host_set)(can_use(pair, host, (uint16_t)(FIRST_KEY + key)) << host);
	return users;
}

static void check_pairs(struct sim *sim, const struct sim_set *set, void *context)
{
	struct tally *tally = context;

	for (unsigned key = 0; key < KEYS; key++) {
		host_set users = users_of(tally->pair, key);

		for (unsigned a = FIRST_HOST; a <= LAST_HOST; a++) {
			bool is_barred = (tally->quarantined | tally->removed[key]) >> a & 1;
			host_set allowed = is_barred ? 0 : tally->may_talk[a];

			for (unsigned b = FIRST_HOST; !tally->verdict && users >> a & 1 && b <= LAST_HOST; b++)
				if (a != b && (users & ~allowed) >> b & 1 && are_joined(tally->pair, a, b))
					tally->verdict = g_strdup_printf(
						"hosts %u%s and %u talk by 0x%x", a,
						is_barred ? " (removed, or in quarantine)" : "", b, FIRST_KEY + key);
		}
	}
}

void tally_init(struct tally *tally, const struct pair *pair)
{
	*tally = (struct tally){ .pair = pair };
	sim_observe(pair->managers->sim, check_pairs, tally);
}

host_set members_at(const struct pair *pair, const struct sm *sm, unsigned key)
{
	g_autoptr(daemon_view_t) view = daemon_view(sm->daemon);
	const struct delegated_partition *partition =
		delegated_find(view->state->delegated, (uint16_t)(FIRST_KEY + key));
	host_set members = 0;

	for (unsigned host = FIRST_HOST; host <= LAST_HOST; host++)
		members |=
			(host_set)((delegated_find_member(partition, device_port(pair, host)->guid) != NULL) << host);
	return members;
}

host_set quarantined_at(const struct pair *pair, const struct sm *sm)
{
	g_autoptr(daemon_view_t) view = daemon_view(sm->daemon);
	host_set hosts = 0;

	vec_each(entry, &view->state->quarantine)
		for (unsigned host = FIRST_HOST; host <= LAST_HOST; host++)
			hosts |= (host_set)((entry->place.node_guid ==
					     port_node(pair->managers->devices, pair->ports[host])->guid)
					    << host);
	return hosts;
}

void tally_allow(struct tally *tally, host_set members)
{
	for (unsigned host = FIRST_HOST; host <= LAST_HOST; host++)
		tally->may_talk[host] |= members >> host & 1 ? members : 0;
}

void tally_note_call(struct tally *tally, unsigned key, host_set concerned, host_set added, host_set removed)
{
	tally->must_hold[key] = (tally->must_hold[key] & ~concerned) | added;
	tally->must_lack[key] = (tally->must_lack[key] & ~concerned) | removed;
}

void tally_forget_answers(struct tally *tally)
{
	for (unsigned key = 0; key < KEYS; key++)
		tally->must_hold[key] = tally->must_lack[key] = tally->removed[key] = 0;
}

void tally_excuse_missed(struct tally *tally, const struct sm *sm)
{
	tally->quarantined &= quarantined_at(tally->pair, sm);
	for (unsigned key = 0; key < KEYS; key++)
		tally->removed[key] &= ~members_at(tally->pair, sm, key);
}

void tally_check_quiet(struct tally *tally, host_set strays)
{
	const struct pair *pair = tally->pair;
	host_set quarantined = quarantined_at(pair, pair->first);

	memset(tally->may_talk, 0, sizeof tally->may_talk);
	if (!tally->verdict && tally->quarantined & ~quarantined)
		tally->verdict = g_strdup_printf("the quarantine of %#x is lost", tally->quarantined & ~quarantined);
	tally->quarantined = quarantined;
	for (unsigned key = 0; key < KEYS && !tally->verdict; key++) {
		host_set members = members_at(pair, pair->first, key);
		host_set entitled = members & ~quarantined & ~strays;

		if (users_of(pair, key) != entitled)
			tally->verdict = g_strdup_printf("0x%x is on %#x, and the log has %#x", FIRST_KEY + key,
							 users_of(pair, key), entitled);
		else if (tally->must_hold[key] & ~members || tally->must_lack[key] & members)
			tally->verdict = g_strdup_printf(
				"0x%x has %#x, which undoes a call that was answered, for %#x", FIRST_KEY + key,
				members, (tally->must_hold[key] & ~members) | (tally->must_lack[key] & members));
		tally_note_call(tally, key, UINT16_MAX, members, (host_set)~members);
		tally_allow(tally, members);
	}
}
