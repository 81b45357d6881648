#include "controller/observe/health/waiting.h"

#include "schema/base/text.h"

/* Fewer ticks are a few milliseconds, which an idle port can gather from one burst. */
enum { FEWEST_TICKS = 10 * 1000 * 1000, WORD_BYTES = 4 };

/*
 * What the link could have sent in one tick. NVIDIA documents 32 bytes a lane for its FDR and EDR switches, and 8 bytes
 * a port for later ones. Other devices get the smaller figure, which understates their waiting if anything.
 */
static unsigned tick_bytes(const struct fabric *fabric, uint32_t port)
{
	bool by_lane = port_on_switch(fabric, port) && port_can(fabric, port, CAP_EXTENDED_SPEEDS) &&
		       !port_can2(fabric, port, CAP2_HDR);

	return by_lane ? 32U * MAX(port_rate(fabric, port).lanes, 1) : 8;
}

struct waiting waiting_judge(const struct fabric *fabric, uint32_t port, uint64_t ticks, uint64_t words_sent)
{
	if (!ticks)
		return (struct waiting){ 0 };
	double lost = (double)ticks * tick_bytes(fabric, port);
	double share = lost / (lost + (double)words_sent * WORD_BYTES);
	double bytes_a_second = MAX(link_rate_mbps(port_rate(fabric, port)), 1) * 1e6 / 8;

	return (struct waiting){ ticks, share, lost / bytes_a_second,
				 ticks >= FEWEST_TICKS && share >= CONGESTED_SHARE };
}

const char *waiting_evidence(struct arena *arena, const struct waiting *waiting)
{
	return arena_printf(arena, "waited %.0f%% of the time that it had data to send (transmit_wait %s)",
			    waiting->share * 100, text_count(waiting->ticks).text);
}
