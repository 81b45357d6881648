#include "policies/routing/rings/descent.h"

enum { LONGEST_CHAIN = 128, ATTEMPTS = 16, MOST_ADDED_EXCESS = 3 };

/* A flow on the channel that may move; the one that came last only if there is no other. NONE if there is none. */
static uint32_t pick_flow(struct mover *mover, uint32_t channel, bool spares_latest)
{
	const struct contention *contention = mover->contention;
	uint32_t picked = NONE, count = 0;

	channel_each_passage(passage, contention, channel)
	{
		uint32_t flow = contention->passages[passage].flow;

		if (!contention->flows->items[flow].may_move)
			continue;
		if (!mover_draw(mover, count + 1))
			picked = flow;
		count += !spares_latest || passage != contention->channels[channel].latest;
	}
	return picked;
}

static bool follow_chain(struct mover *mover, uint32_t start)
{
	struct contention *contention = mover->contention;
	int64_t most = contention->excess + MOST_ADDED_EXCESS;

	contention->crowded.count = 0;
	vec_push(&contention->crowded, start);
	for (unsigned length = 0; contention->crowded.count;) {
		uint32_t channel = *vec_last(&contention->crowded);

		if (!channel_excess(&contention->channels[channel])) {
			contention->crowded.count--;
			continue;
		}
		uint32_t flow = pick_flow(mover, channel, length > 0);

		if (flow == NONE || length++ == LONGEST_CHAIN || contention->excess > most ||
		    !mover->move(mover, flow, channel - contention_channel(contention, flow, 0)))
			return false;
	}
	return true;
}

/* Rails that are cabled alike draw alike, and so end with the same pattern. Any other traffic then collides less. */
static void seed_draws(struct mover *mover, uint32_t channel, unsigned attempt)
{
	const struct contention *contention = mover->contention;

	mover->random = 0;
	channel_each_passage(passage, contention, channel)
	{
		const struct flow *flow = &contention->flows->items[contention->passages[passage].flow];

		mover->random += blob_mix(blob_mix(attempt, flow->from->row), flow->to->row);
	}
	mover->is_retry = attempt >= ATTEMPTS / 2;
}

static bool clear_channel(struct mover *mover, uint32_t channel, bool must)
{
	for (unsigned attempt = 0; channel_excess(&mover->contention->channels[channel]); attempt++) {
		if (attempt == ATTEMPTS || mover->effort < 0)
			return false;
		seed_draws(mover, channel, attempt);
		if (!follow_chain(mover, channel) || !mover->keep(mover, must && mover->is_retry))
			mover->take_back(mover);
	}
	return true;
}

/* Those in `crowded`. Unless it `must`, it stops at the first that stays crowded. */
static bool clear_channels(struct mover *mover, bool must)
{
	__auto_type channels = mover->contention->crowded;
	bool are_clear = true;

	vec_unshare(&channels);
	for (size_t i = 0; i < channels.count && (are_clear || must); i++)
		are_clear &= clear_channel(mover, channels.items[i], must);
	vec_free(&channels);
	return are_clear;
}

void descent_remove_excess(struct mover *mover)
{
	struct contention *contention = mover->contention;

	contention->crowded.count = 0;
	for (uint32_t channel = 0; contention->excess && channel < contention->flows->draft->graph->link_count;
	     channel++)
		if (channel_excess(&contention->channels[channel]))
			vec_push(&contention->crowded, channel);
	clear_channels(mover, true);
	for (uint32_t ring = 0; contention->excess && ring < contention->flows->ring_count; ring++)
		contention_set_limit(contention, ring,
				     MAX(contention->limit[ring], contention_level(contention, ring)));
}

static void lower_limit(struct mover *mover, uint32_t ring)
{
	struct contention *contention = mover->contention;
	unsigned limit = contention->limit[ring];

	contention->crowded.count = 0;
	contention_set_limit(contention, ring, limit - 1);
	/* Moves that stay after a failure spread the flows, which helps the next ring. Others are not worth a try. */
	bool has_gained =
		!(mover->conclude && contention_lacks_links(contention, ring)) && clear_channels(mover, false);

	if (!has_gained)
		contention_set_limit(contention, ring, limit);
	if (mover->conclude)
		mover->conclude(mover, has_gained);
}

void descent_lower_limits(struct mover *mover, uint32_t first, uint32_t end)
{
	struct contention *contention = mover->contention;
	unsigned level = 1;

	for (uint32_t ring = first; ring < end; ring++) {
		contention_set_limit(contention, ring, contention_level(contention, ring));
		level = MAX(level, contention->limit[ring]);
	}
	/* A ring that stays behind at a level is not tried again. */
	for (; level > 1 && mover->effort >= 0; level--)
		for (uint32_t ring = first; ring < end; ring++)
			if (contention->limit[ring] == level)
				lower_limit(mover, ring);
}
