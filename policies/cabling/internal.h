/* What the files of this directory share. */
#pragma once

#include "policies/cabling/cable_index.h"
#include "policies/cabling/identity.h"

/* A description that several declared nodes have, so that it points at none of them. */
#define CLAIM_SHARED (NONE - 1)

struct name_index {
	struct cable_index cables;
	GHashTable *by_alias; /* alias -> 1 + the first node that has it */

	/* By node. An alias is a description in its friendly form. */
	const char **alias;
	uint32_t *first_alike, *next_alike; /* the list of the nodes that share an alias */
	uint32_t *claim;                    /* the declared node that has this description and type, or NONE */
	bool *replaced;                     /* it stands in for a declared node whose GUID is absent */
	uint32_t *chassis; /* of a blade whose backplane the file leaves out: one node of that chassis; else NONE */

	/* By declared node. */
	bool *contested; /* not found, because several nodes claim to be it */

	/* What the exceptions in force cover. */
	bool *port_excepted, *declared_excepted, *link_excepted;
	/* By port: an operator has drained its link, or the switch behind it, so an outage there is planned work. */
	bool *port_under_work;
};

static inline const struct spec_node *declared_node(const struct scope *scope, uint32_t declared)
{
	return &scope->spec->topology.nodes.items[declared];
}

/* The first node with this description, in either form, or NONE. `next_alike` leads to the rest. */
uint32_t index_find_alias(const struct name_index *index, const char *description);
/* Whether a node's description could be that of any number of devices. */
bool index_is_anonymous(const struct name_index *index, uint32_t node);
/* Whether a node is part of a declared switch: an aggregation node, or a blade that no outside cable reaches. */
bool node_is_built_in(const struct scope *scope, uint32_t node);
/* The node with this node or port GUID, or NONE. */
uint32_t node_with_guid(const struct fabric *fabric, uint64_t guid);
/* The GUID in "0x<digits>", in 16 bare digits or in "text@<16 digits>"; else 0. */
uint64_t guid_in_name(const char *name);
/* The node that "0x<GUID>" or "description@<GUID>" names, or NONE. */
uint32_t node_with_guid_name(const struct scope *scope, const char *name);
/* Whether a name in the file means this node. */
bool node_goes_by(const struct scope *scope, uint32_t node, const char *name);
/* The observed port for a declared one, or NONE. */
uint32_t port_of_declared(const struct scope *scope, struct spec_port port);

/* The steps of identity_resolve(), in order. `scope` holds `identity`. */
struct host_name *identity_name_hosts(struct arena *arena, const struct spec *spec, const struct fabric *fabric,
				      const struct roster *roster);
void identity_match(const struct scope *scope, struct identity *identity);
/* Ends the dispute where the file gives that very description to the host on that cable, or of that GUID. */
void identity_accept_declared_names(struct arena *arena, const struct scope *scope, struct identity *identity);
void identity_find_chassis(const struct scope *scope);
void identity_name(struct arena *arena, const struct scope *scope, struct identity *identity);
void identity_restrict(struct arena *arena, const struct scope *scope, const struct memory *memory, uint32_t today,
		       struct findings *findings);
void identity_isolate(const struct scope *scope);
void identity_isolate_planes(const struct scope *scope);

/* Raises the restriction on both ends of a port's cable to at least this. */
void identity_restrict_link(const struct scope *scope, uint32_t port, enum port_use use);

/* The declared node that the file puts where this one is cabled, or NONE. Where ports disagree, the first counts. */
uint32_t identity_seat(const struct scope *scope, uint32_t node);

struct finding exception_finding(struct arena *arena, const struct spec_exception *exception, enum severity severity);
