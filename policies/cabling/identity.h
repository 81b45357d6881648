/* Which declared node each observed one is, what it is called, and whether it may be used. */
#pragma once

#include "schema/base/error.h"
#include "schema/fabric/fabric.h"
#include "schema/fabric/finding.h"
#include "schema/spec/spec.h"
#include "schema/state/roster.h"

enum identity_basis { BASIS_UNDECLARED, BASIS_GUID, BASIS_DESCRIPTION, BASIS_POSITION };

/* In rising order of restriction. Both ends of a cable have the same. A switch's port 0 is normal or isolated. */
enum port_use {
	USE_NORMAL,
	USE_DRAINED,  /* Active, but no route crosses it, except to reach a drained switch's own LIDs */
	USE_ISOLATED, /* an undeclared device's link: never activated, in no partition and no route */
	USE_DISABLED, /* to be switched off */
};

/* Why a host's description is not simply its name. */
enum name_dispute {
	DISPUTE_NONE,
	DISPUTE_RENAMED,  /* it gave another first, by which it is still known */
	DISPUTE_TAKEN,    /* another host gave it first, so this one is nameless */
	DISPUTE_SUCCEEDS, /* it is on the cable of a host of another name that has gone, and is nameless too */
	DISPUTE_SHARED,   /* others give it too, and none is known to have been first */
};

struct host_name {
	const char *text; /* stands for the node's description in all that follows */
	enum name_status status;
	enum name_dispute dispute;
	bool may_be_outdated; /* it does not give this name now, and another master may have accepted a later one */
	uint64_t rival_guid;  /* the other host, where this one is nameless */
	const char *rival_name;
};

/* Whether the name gives the host no P_Key but those that it is seen to hold. */
static inline bool host_name_needs_proof(const struct host_name *name)
{
	return name->status == NAME_CLAIMED || name->may_be_outdated;
}

struct identity {
	/* By node. */
	struct host_name *host_name; /* by the memory's roster; of a switch, just its description */
	const char **name;           /* declared, else from its description or GUID. Inert, and unique in the fabric */
	uint32_t *declared;          /* an index in topology.nodes, or NONE */
	enum identity_basis *basis;  /* how it was found */
	enum role *role;             /* as declared */
	bool *distrusted;            /* it contradicts the declared cabling or GUID, so no name or pattern selects it */
	/* By declared node. */
	uint32_t *found; /* the node, or NONE */
	/* By port. */
	uint8_t *use;      /* enum port_use: from the exceptions in force, the holds, and `unexpected: isolate` */
	bool *quarantined; /* of hosts, and the switch ports that face them or did */

	struct name_index *index; /* private */
};

/* What every policy decides from. */
struct scope {
	const struct spec *spec;
	const struct fabric *fabric;
	const struct identity *identity;
};

static inline bool port_is_quarantined(const struct scope *scope, uint32_t port)
{
	return scope->identity->quarantined[port];
}

/* If not, a host is called whatever it says. It is all that identity_resolve() asks of the partitions. */
bool spec_gives_names_meaning(const struct spec *spec);
/* `today` is YYYYMMDD. The result lives in the arena, and keeps no pointer into the fabric or the memory. */
struct identity *identity_resolve(struct arena *arena, const struct spec *spec, const struct fabric *fabric,
				  const struct memory *memory, uint32_t today, struct findings *findings);

/*
 * A port as people name it, in the arena: "leaf03:41"; just the node's name for a switch's port 0, and for an
 * adapter's only cabled port.
 */
const char *port_name(struct arena *arena, const struct scope *scope, uint32_t port);
/* The label on the front panel, such as "cage 17/1", in the arena. NULL where that is just the port number. */
const char *port_label(struct arena *arena, const struct fabric *fabric, uint32_t port);
/* The same, with the serial number of the cable if that is known: "cage 17/1, cable MT2310VS01234". */
const char *port_label_and_cable(struct arena *arena, const struct fabric *fabric, uint32_t port);

/*
 * What an operator typed: a name, description or GUID, with an optional ":PORT". Without one, *port is the node's
 * endport. The error suggests near names.
 */
bool identity_lookup(const struct scope *scope, const char *text, uint32_t *port, GError **error);

/* Whether a name in the file would mean the device behind a port that fabctl has disabled, were it in sight. */
bool disabled_peer_goes_by(const struct scope *scope, const struct memory *memory, const struct disabled_port *record,
			   const char *name);

/* A finding about a port, with its subject and place filled in. */
struct finding port_finding(struct arena *arena, const struct scope *scope, uint32_t port, enum finding_kind kind,
			    enum severity severity);
