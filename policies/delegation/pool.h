/* The ports that delegations draw on: those of every host that is known, whether or not it is up. */
#pragma once

#include "policies/delegation/bounds.h"
#include "policies/delegation/request.h"
#include "policies/gate/gate.h"

/* It lives in its arena, and is for one thread. */
struct pool {
	struct arena *arena;
	struct scope scope;    /* with the hosts of the roster put back. Ports in sight keep their indexes */
	struct scope in_sight; /* without them */
	const struct roster *roster;
	/* The port that has a GUID as an alias, or 0. It may be NULL. */
	uint64_t (*find_alias)(void *context, uint64_t guid);
	void *context;

	/* Private. */
	struct select_cache *cache;
	const uint64_t **ports; /* by delegation */
	GHashTable *servers;
};

/* For the spec of `scope`; or, unless that is NULL, for `other`. It borrows all that it is given. */
struct pool *pool_new(struct arena *arena, const struct scope *scope, const struct memory *memory,
		      const struct spec *other, uint32_t today);

/* The delegation is one of the pool's spec. `port` may be NONE. */
bool pool_has(struct pool *pool, const struct spec_delegation *delegation, uint32_t port);
uint32_t pool_find_port(const struct pool *pool, uint64_t guid);
/* Its port's name, or else the number. */
const char *pool_name_guid(const struct pool *pool, uint64_t guid);

typedef VEC(uint32_t) pool_ports;

/*
 * Appends the ports that a request's `host` or `selector` means. With `to_add`, each must be the delegation's, except
 * that a host's other ports are left out. Without, a `host` that is unknown is no error, or a client could tell which
 * names exist.
 */
bool pool_select(struct pool *pool, const struct spec_delegation *delegation, const struct member_request *member,
		 bool to_add, pool_ports *ports, GError **error);
/* The same words for a port that is another's and for one that does not exist. Returns false. */
bool pool_refuse_stranger(const struct spec_delegation *delegation, const char *name, GError **error);

/* Where a virtual function's key belongs: the port of the delegation that has its GUID, in either way. Else 0. */
uint64_t pool_find_holder(struct pool *pool, const struct spec_delegation *delegation, uint64_t guid);
