/* The subnet managers on a fabric, against those that the file allows. */
#pragma once

#include "policies/cabling/identity.h"

/* Whether a port may run a manager that gets the subnet. */
enum manager_permit {
	MANAGER_PERMITTED,
	MANAGER_UNLISTED, /* subnet.manager.allowed does not list it */
	MANAGER_LIMITED,  /* there are tenants, and nothing sets it apart from their hosts */
};

/* What managers_permit() goes by. */
struct manager_rules {
	const struct spec *spec;
	const struct fabric *fabric;
	bool guards_tenants;  /* a manager must be a full member of the default partition */
	bool spec_is_open;    /* only the fabric has tenants, so the spec's word for that is not enough */
	uint64_t *candidates; /* the ports that are listed; or, if `guards_tenants`, that are declared full members */
};

/*
 * `self` is the port that the selector of that name means. With `has_secret_key`, whoever shares the SM_Key has proved
 * itself by that. Fails only on a runaway pattern, and then permits nobody.
 */
bool managers_read_rules(struct manager_rules *rules, struct arena *arena, const struct scope *scope, uint32_t self,
			 bool has_secret_key, struct findings *findings, GError **error);
enum manager_permit managers_permit(const struct manager_rules *rules, uint32_t port);
/* Whether a port holds the full default P_Key, and the table of its switch port has it too. */
bool managers_holds_full_key(const struct spec *spec, const struct fabric *fabric, uint32_t port);
/* The rest of a finding about a MANAGER_LIMITED, after "runs a subnet manager". */
#define MANAGER_LIMITED_ADVICE                                                                                      \
	"that is not trusted: the fabric has tenants, and the port is not a full member of the default partition. " \
	"Stop it, or, if it is yours, list it and the master in subnet.manager.allowed"

/* Adds a `manager` finding for each. Fails only on a runaway pattern. */
bool managers_check(const struct scope *scope, const struct memory *memory, struct findings *findings, GError **error);
/* Whether the fabric has one master, and the memory knows that as one of fabctl's own daemons. */
bool managers_master_is_ours(const struct fabric *fabric, const struct memory *memory);
/* How many say that they are master. */
unsigned managers_count_masters(const struct fabric *fabric);
/* Whether a port shows IsSM, which any host can, and the local port or the switch beside it names it as manager. */
bool managers_seems_to_be_master(const struct fabric *fabric, uint64_t port_guid);
/* The port of the first that does, or else the local port. */
uint32_t managers_master_port(const struct fabric *fabric);
