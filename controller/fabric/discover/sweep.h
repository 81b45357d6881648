/*
 * One run of discovery, shared by its parts. It goes in rounds: each asks for all that is unknown and can be reached,
 * and waits for the answers. So nodes are found by shortest routes, and a failure just leaves something unknown.
 */
#pragma once

#include "controller/fabric/discover/discover.h"

struct port_notes {
	bool fresh;  /* its PortInfo was read in this run */
	bool probed; /* its peer was checked in this run */
	uint8_t probes;
	uint8_t rechecks;
	uint8_t silences;
	uint8_t refused; /* enum port_known: the tables that it has refused to give */
};

struct node_notes {
	uint8_t strikes; /* times that it failed although the way to it was good */
	bool listed;     /* in the sweep's `pending` */
	bool suspect;    /* it failed, and the way to it is being checked */
	uint8_t fault;   /* enum port_fault, once it has been given up */
};

struct sweep {
	struct fabric *fabric;
	struct smp_pipeline *smp;
	const struct discover_options *options;
	VEC(struct port_notes) ports;
	VEC(struct node_notes) nodes;
	VEC(uint32_t) pending;   /* the nodes that may have something unknown */
	VEC(uint32_t) clashes;   /* the ports that have met a GUID twice */
	bool relinked;           /* cables have changed in this run */
	bool paths_stale;        /* and so may the directed routes have, since they were last found */
	struct idmap neighbours; /* indexes in memory->neighbours, filled when first needed */
	unsigned mft_blocks;     /* to read on a switch that has no MulticastFDBTop */
	bool busy;               /* this round has asked for something */
	bool local_failed;
};

/* sweep.c */
void sweep_cover_new_nodes(struct sweep *sweep);
/* Has the next round look at a port's node. */
void sweep_revisit(struct sweep *sweep, uint32_t port);
/* Marks these parts of a port, enum port_known, as unknown. */
void sweep_doubt(struct sweep *sweep, uint32_t port, unsigned parts);
/* Submits a Get for a port, or leaves it unknown for a later round. `done` finds the sweep in the request's context. */
void sweep_get(struct sweep *sweep, uint32_t port, unsigned attribute, uint32_t modifier, smp_callback *done);
void sweep_submit(struct sweep *sweep, struct smp_request *request, smp_callback *done);
/* False while there is no way to the port, or its last link is in doubt. */
bool sweep_can_reach(const struct sweep *sweep, uint32_t port);
/*
 * Whether each link on the way to a port has been probed in this run; if not, has that done. A route through a cable
 * that has moved would get its answer from the wrong node.
 */
bool sweep_check_way(struct sweep *sweep, uint32_t port);
/* Handles a reply that is no answer. Returns true if it is one. */
bool sweep_answered(struct sweep *sweep, const struct smp_request *request, const struct smp_reply *reply);
/* Cuts a node out of the fabric, and leaves the fault on the ports that faced it. */
void sweep_give_up(struct sweep *sweep, uint32_t node, enum port_fault fault);
/* Removes a port's cable, and has the far end looked at again. */
void sweep_unlink(struct sweep *sweep, uint32_t port);
/* The M_Key to try, in order, on a port with this GUID. False once there are no more. */
bool sweep_m_key(const struct sweep *sweep, uint64_t port_guid, unsigned attempt, uint64_t *key);

/* links.c: who is at the other end. */
void links_probe_local(struct sweep *sweep);
void links_probe(struct sweep *sweep, uint32_t port);
/* For when all else is known: a GUID that seemed to be in two places may just have moved. */
void links_recheck_clashes(struct sweep *sweep);

/* nodes.c: descriptions, SwitchInfo and PortInfo; and probes, for the ports that need them. */
bool nodes_unknown(const struct sweep *sweep, const struct node *node);
void nodes_read(struct sweep *sweep, uint32_t node);

/* tables.c */
bool tables_unknown(const struct sweep *sweep, const struct node *node);
void tables_read(struct sweep *sweep, uint32_t index);
/* Spreads a switch's sampled SL-to-VL maps over all its inputs, or marks them unknown if they depend on the input. */
void tables_settle_samples(struct fabric *fabric, const struct node *node);
void tables_read_managers(struct sweep *sweep);
