/* A tenant is a partition other than the default one, on a fabric where hosts are not all full members of that. */
#pragma once
#include "schema/fabric/fabric.h"
#include "schema/spec/spec.h"

/* Whether it makes every host a full member of the default partition. */
bool spec_is_open(const struct spec *spec);
/* Both go by its selectors alone, so the answer does not change as hosts come and go. */
bool spec_has_tenants(const struct spec *spec);
/* By the P_Key tables of the hosts that are in service. False if those have not been read. */
bool fabric_has_tenants(const struct fabric *fabric);

/* A cabled port of a host or a router. Switches and aggregation nodes belong to no tenant. */
bool port_is_host(const struct fabric *fabric, uint32_t port);
/* Whether a switch port is checking P_Keys now, in both directions. */
bool port_is_enforcing(const struct fabric *fabric, uint32_t port);
/* What a host can use of a key that its own table holds: no more than an enforcing switch port lets through. */
uint16_t port_usable_key(const struct fabric *fabric, uint32_t port, uint16_t key);
