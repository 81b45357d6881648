/*
 * Which flows are on which links. A ring runs at the pace of its slowest flow, so each has a limit: the most flows that
 * a usual link may carry if one of them is its own. A link with more than that has an excess.
 */
#pragma once

#include "policies/routing/rings/flows.h"

enum { NO_LIMIT = UINT16_MAX };

/* One flow on one channel. */
struct passage {
	uint32_t flow, channel;
	uint32_t next; /* on that channel, or NONE */
};

/* A link, for the flows of one half. */
struct channel {
	uint32_t latest; /* passage, or NONE */
	uint32_t load, rate;
	uint32_t room; /* under the lowest limit of its flows */
};

struct contention {
	struct flows *flows;
	struct channel *channels;
	struct passage *passages;
	uint32_t *first_passage; /* by flow */
	uint8_t *placed;         /* by flow: how many passages it has now */
	uint16_t *limit;         /* by ring */
	int64_t excess;          /* of all channels */
	VEC(uint32_t) crowded;   /* channels, as they got an excess. They may have lost it since */
};

/* With no flow and no limit. It lives in the arena. */
struct contention *contention_new(struct arena *arena, struct flows *flows);

/* Puts a flow on these links, in place of any that it was on. */
void contention_place(struct contention *contention, uint32_t flow, const uint32_t *links, unsigned count);
/* The links that it is on. Returns how many. */
unsigned contention_links(const struct contention *contention, uint32_t flow, uint32_t *links);
/* The lowest limit that the ring's flows are within. */
unsigned contention_level(const struct contention *contention, uint32_t ring);
void contention_set_limit(struct contention *contention, uint32_t ring, unsigned limit);
/* Whether a switch at an end of one of the ring's flows has too few links for the limits, however flows are moved. */
bool contention_lacks_links(const struct contention *contention, uint32_t ring);

static inline uint32_t contention_channel(const struct contention *contention, uint32_t flow, uint32_t link)
{
	return flow < contention->flows->count ? link : link + contention->flows->draft->graph->link_count;
}

static inline uint32_t channel_room_under(const struct channel *channel, unsigned limit)
{
	return (uint32_t)((uint64_t)limit * channel->rate / RATE_UNIT);
}

static inline uint32_t channel_excess(const struct channel *channel)
{
	return channel->load > channel->room ? channel->load - channel->room : 0;
}

/* How much the excess would rise if a flow that is not on the link were. */
static inline uint32_t contention_rise(const struct contention *contention, uint32_t flow, uint32_t link)
{
	const struct channel *channel = &contention->channels[contention_channel(contention, flow, link)];
	uint32_t room = channel_room_under(channel, contention->limit[contention->flows->items[flow].ring]);

	room = MIN(room, channel->room);
	return channel->load < room ? 0 : channel->load + 1 - room - channel_excess(channel);
}

#define channel_each_passage(passage, contention, index)                               \
	for (uint32_t passage = (contention)->channels[index].latest; passage != NONE; \
	     passage = (contention)->passages[passage].next)
