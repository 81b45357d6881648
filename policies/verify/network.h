/* The fabric as the verifier sees it: switches by row, the links that carry packets, and who sends to whom. */
#pragma once

#include "policies/verify/verify.h"

/* What is attached to a switch port. A set of these says who sends to a LID. */
enum sender {
	SENDER_HOST = 1 << 0,    /* an adapter's or a router's port */
	SENDER_SERVICE = 1 << 1, /* a switch's port 0, or an aggregation node */
	SENDER_MANAGER = 1 << 2, /* the manager, if it is not on a host */
	SENDER_ANY = (1 << 3) - 1,
};

/* A number of senders: hosts in the low half, the others in the high half. Each has a LID, so neither overflows. */
enum { CROWD_HOST = 1, CROWD_SERVICE = 1 << 16, CROWD_HOSTS = CROWD_SERVICE - 1 };

/*
 * A channel is the way out of one switch port, numbered row * width + port number. The last number of each row is a
 * dead end that stands for LFT_NO_ROUTE.
 */
struct network {
	const struct scope *scope;
	const struct routes *routes; /* for its rows */
	const struct lid_map *lids;
	uint32_t rows, width, channels;
	/* By channel. */
	uint16_t *next;   /* the switch at the far end, or NO_ROW if there is none or the link carries nothing */
	uint8_t *arrival; /* the port number there */
	uint8_t *sender;  /* the enum sender attached here, or 0 */
	bool *reached;    /* by row: its senders take part */
	/* By row, then by set of senders: how many of them it has. */
	uint32_t (*crowd)[SENDER_ANY + 1];
	/* By LID: the channel that delivers it; NONE if it has no owner, or none that anybody is meant to reach. */
	uint32_t *exit;
	bool hosts_only; /* leaves out all traffic but that between hosts */
};

/* Which links carry packets, and which endports take part. */
enum network_view {
	VIEW_INTENDED = TABLES_INTENDED,   /* permitted links, and the endports that they join to the manager */
	VIEW_INSTALLED = TABLES_INSTALLED, /* Active links, and those of the same endports that are Active */
	VIEW_CHANGING, /* while tables are written: Active links that are not being isolated, and all their endports */
};

/* Lives in the arena. */
struct network *network_new(struct arena *arena, const struct scope *scope, const struct tables *tables,
			    enum network_view view);
/* Makes the cable at a switch port carry packets, both ways. */
void network_connect(struct network *network, uint32_t port);
/* The channel that delivers to an endport, or NONE if it takes no part. */
uint32_t network_exit(const struct network *network, uint32_t endport);

/* Whether intended tables may use the cable at this port. */
bool link_is_permitted(const struct scope *scope, uint32_t port);
bool link_carries(const struct scope *scope, uint32_t port, enum network_view view);

/* How many entries can be looked up one by one in about the time of a pass over all of them. */
static inline int64_t network_patience(const struct network *network)
{
	return 4096 + (int64_t)network->rows * network->routes->stride / 8;
}

static inline const struct node *network_switch(const struct network *network, uint32_t row)
{
	return fabric_node(network->scope->fabric, network->routes->switches[row]);
}

/* The channel that a table entry selects. */
static inline uint32_t network_channel(const struct network *network, uint32_t row, unsigned entry)
{
	return row * network->width + MIN(entry, network->width - 1);
}

/* The other direction of a channel that leads to a switch. */
static inline uint32_t network_reverse(const struct network *network, uint32_t channel)
{
	return network->next[channel] * network->width + network->arrival[channel];
}

/* The fabric's index for the port of a channel; it must exist. */
static inline uint32_t network_port(const struct network *network, uint32_t channel)
{
	return network_switch(network, channel / network->width)->first_port + channel % network->width;
}

/* The kind of sender that owns a LID, or 0. */
static inline unsigned network_owner(const struct network *network, unsigned lid)
{
	return network->exit[lid] == NONE ? 0 : network->sender[network->exit[lid]];
}

/* The set of senders whose packets to a LID count. Hosts go on sending to a LID that has lost its owner. */
static inline unsigned network_audience(const struct network *network, unsigned lid)
{
	unsigned owner = network_owner(network, lid);

	if (!lid || network->hosts_only)
		return owner & SENDER_HOST;
	if (!owner)
		return SENDER_HOST;
	return owner == SENDER_SERVICE ? SENDER_HOST | SENDER_MANAGER : SENDER_ANY;
}
