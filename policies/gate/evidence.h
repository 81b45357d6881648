/* Which P_Keys each host holds, by its own table, by the roster, or by its switch port. */
#pragma once

#include "policies/partitions.h"
#include "schema/state/roster.h"

struct tenancy {
	bool has_tenant_key, has_limited_host;
};

struct evidence {
	struct arena *arena;
	const struct fabric *fabric;
	const struct roster *roster;
	/* By node: 0, or for a switch that no Active link joins to most of the hosts a number for its part. Or NULL. */
	const uint32_t *cut_off;

	/* Where an earlier gate's findings still hold: see rest.h. Else NULL and zeros. */
	const uint64_t *focus; /* a bitset of the ports to look at. The others are at rest */
	size_t seen;           /* so many of the roster's first entries are of ports in sight */
	struct tenancy at_rest;
};

struct evidence evidence_gather(struct arena *arena, const struct fabric *fabric, const struct roster *roster);

/* Whether the port can exchange traffic with the rest now. If not, bringing it up grants all that it holds. */
bool evidence_in_service(const struct evidence *evidence, uint32_t port);
/* The port's entry, unless it has been moved since: what it held on another cable says nothing. */
const struct roster_entry *evidence_entry(const struct evidence *evidence, uint32_t port);

/* What a host's table holds and its switch port lets through. */
struct pkey_table evidence_usable(const struct evidence *evidence, uint32_t port);
/* What it can use now, or could when it was last in service. Empty if it has not been seen so. */
struct pkey_table evidence_held(const struct evidence *evidence, uint32_t port);
/* The same, or failing that what some manager has left on its cable. */
struct pkey_table evidence_last(const struct evidence *evidence, uint32_t port);

/*
 * A bitset, by base, of the tenants' P_Keys that hosts use in more than one part of the fabric. Each part may have
 * given such a key to another tenant, so the fabric alone is no reason to join them by it.
 */
const uint64_t *evidence_split_keys(const struct evidence *evidence);

/* Over every host that is in sight or on the roster. */
struct tenancy evidence_tenancy(const struct evidence *evidence);
/* Adds a host with these keys. */
void tenancy_note(struct tenancy *tenancy, struct pkey_table table);

static inline bool tenancy_has_tenants(struct tenancy tenancy)
{
	return tenancy.has_tenant_key && tenancy.has_limited_host;
}

/* At both ends: an apply that was cut short, or root on the host, can arm one end alone. */
bool link_is_past_init(const struct fabric *fabric, uint32_t port);
/* The switch port that a port is cabled to, or zeros. */
struct port_place port_cable(const struct fabric *fabric, uint32_t port);
/* A port's own table; or its table among `tables`, which is empty where that is NULL. */
struct pkey_table port_pkeys(const struct fabric *fabric, uint32_t port);
struct pkey_table port_pkeys_in(const struct fabric *fabric, const uint16_t *const *tables, uint32_t port);

/* The table's key for that partition, or 0. */
static inline uint16_t table_find(struct pkey_table table, uint16_t key)
{
	return pkeys_find(table.keys, table.count, key);
}

/* A port's place in a partition, as a key of a map. */
static inline uint64_t membership_id(uint32_t port, uint16_t pkey)
{
	return (uint64_t)port << 16 | (pkey & PKEY_BASE);
}

/* Whether `table` gives all that `part` does, at whichever indexes. */
bool table_covers(struct pkey_table table, struct pkey_table part);
bool table_same_keys(struct pkey_table a, struct pkey_table b);
/* Whether it has a key other than the default one. */
bool table_has_tenant_key(struct pkey_table table);
