#include "policies/routing/rings/contention.h"

static void free_crowded(void *contention)
{
	vec_free(&((struct contention *)contention)->crowded);
}

struct contention *contention_new(struct arena *arena, struct flows *flows)
{
	struct contention *contention = arena_adopt(arena, arena_array(arena, struct contention, 1), free_crowded);
	size_t links = flows->draft->graph->link_count, count = 2 * (size_t)flows->count;
	uint32_t passages = 0;

	contention->flows = flows;
	contention->channels = arena_array(arena, struct channel, 2 * links);
	for (size_t channel = 0; channel < 2 * links; channel++)
		contention->channels[channel] = (struct channel){ NONE, 0, flows->rate[channel % links], UINT32_MAX };
	contention->first_passage = arena_array(arena, uint32_t, count);
	for (size_t flow = 0; flow < count; flow++) {
		contention->first_passage[flow] = passages;
		passages += flows->items[flow].hops;
	}
	contention->passages = arena_array(arena, struct passage, passages);
	contention->placed = arena_array(arena, uint8_t, count);
	contention->limit = arena_array(arena, uint16_t, 2 * (size_t)flows->ring_count);
	for (uint32_t ring = 0; ring < 2 * flows->ring_count; ring++)
		contention->limit[ring] = NO_LIMIT;
	return contention;
}

/* After a change to the channel's flows, or to a limit of theirs. */
static void review(struct contention *contention, uint32_t index)
{
	struct channel *channel = &contention->channels[index];
	uint32_t before = channel_excess(channel);
	unsigned limit = NO_LIMIT;

	channel->load = 0;
	channel_each_passage(passage, contention, index)
	{
		limit = MIN(limit,
			    contention->limit[contention->flows->items[contention->passages[passage].flow].ring]);
		channel->load++;
	}
	channel->room = limit == NO_LIMIT ? UINT32_MAX : channel_room_under(channel, limit);
	contention->excess += (int64_t)channel_excess(channel) - before;
	if (channel_excess(channel) > before)
		vec_push(&contention->crowded, index);
}

static void leave(struct contention *contention, uint32_t passage)
{
	uint32_t channel = contention->passages[passage].channel;
	uint32_t *pointer = &contention->channels[channel].latest;

	while (*pointer != passage)
		pointer = &contention->passages[*pointer].next;
	*pointer = contention->passages[passage].next;
	review(contention, channel);
}

void contention_place(struct contention *contention, uint32_t flow, const uint32_t *links, unsigned count)
{
	for (unsigned i = 0; i < MAX(count, contention->placed[flow]); i++) {
		uint32_t passage = contention->first_passage[flow] + i;
		uint32_t channel = i < count ? contention_channel(contention, flow, links[i]) : NONE;
		uint32_t former = i < contention->placed[flow] ? contention->passages[passage].channel : NONE;

		if (channel == former)
			continue;
		if (former != NONE)
			leave(contention, passage);
		if (channel == NONE)
			continue;
		contention->passages[passage] = (struct passage){ flow, channel, contention->channels[channel].latest };
		contention->channels[channel].latest = passage;
		review(contention, channel);
	}
	contention->placed[flow] = (uint8_t)count;
}

unsigned contention_links(const struct contention *contention, uint32_t flow, uint32_t *links)
{
	for (unsigned i = 0; i < contention->placed[flow]; i++)
		links[i] = contention->passages[contention->first_passage[flow] + i].channel -
			   contention_channel(contention, flow, 0);
	return contention->placed[flow];
}

#define ring_each_passage(passage, contention, ring)                                                                  \
	for (uint32_t flow = (contention)->flows->first[ring]; flow < (contention)->flows->first[(ring) + 1]; flow++) \
		for (const struct passage *passage = (contention)->passages + (contention)->first_passage[flow],      \
					  *end = passage + (contention)->placed[flow];                                \
		     passage < end; passage++)

unsigned contention_level(const struct contention *contention, uint32_t ring)
{
	uint32_t level = 1;

	ring_each_passage(passage, contention, ring)
	{
		const struct channel *channel = &contention->channels[passage->channel];

		level = MAX(level, (channel->load * RATE_UNIT + channel->rate - 1) / channel->rate);
	}
	return MIN(level, NO_LIMIT);
}

void contention_set_limit(struct contention *contention, uint32_t ring, unsigned limit)
{
	if (contention->limit[ring] == limit)
		return;
	contention->limit[ring] = (uint16_t)limit;
	ring_each_passage(passage, contention, ring) review(contention, passage->channel);
}

/* A flow with a limit of n needs 1/n of a usual link. `half` is any flow of the half in question. */
static bool switch_lacks_links(const struct contention *contention, uint32_t half, uint32_t row, bool inwards)
{
	const struct graph *graph = contention->flows->draft->graph;
	uint64_t needed = 0, there = 0;

	graph_each_link(link, graph, row) {
		uint32_t channel = contention_channel(contention, half, inwards ? graph->links[link].back : link);

		there += contention->channels[channel].rate;
		channel_each_passage(passage, contention, channel)
		{
			const struct flow *flow = &contention->flows->items[contention->passages[passage].flow];

			if ((inwards ? flow->to : flow->from)->row == row)
				needed += RATE_UNIT / contention->limit[flow->ring];
		}
	}
	return needed > there;
}

bool contention_lacks_links(const struct contention *contention, uint32_t ring)
{
	const struct flows *flows = contention->flows;

	for (uint32_t index = flows->first[ring]; index < flows->first[ring + 1]; index++)
		if (contention->placed[index] &&
		    (switch_lacks_links(contention, index, flows->items[index].from->row, false) ||
		     switch_lacks_links(contention, index, flows->items[index].to->row, true)))
			return true;
	return false;
}
