#include "controller/manager/sa/quality.h"

enum { RATE_CODE_LIMIT = 24 }; /* adapters reject the code for 1,200 Gb/s */

/* What codes are ordered by; 0 for an invalid one. */
static uint32_t magnitude(enum quality quality, unsigned code)
{
	if (quality == QUALITY_LIFETIME)
		return code + 1;
	return quality == QUALITY_MTU ? mtu_bytes(code) : rate_mbps(code);
}

static unsigned selector_of(unsigned wanted)
{
	return wanted >> UMAD_SA_SELECTOR_SHIFT;
}

bool quality_is_valid(enum quality quality, unsigned wanted)
{
	return selector_of(wanted) == UMAD_SA_SELECTOR_LARGEST_AVAIL || magnitude(quality, quality_code(wanted));
}

bool quality_satisfies(enum quality quality, unsigned wanted, unsigned code)
{
	uint32_t have = magnitude(quality, code), bound = magnitude(quality, quality_code(wanted));

	switch (selector_of(wanted)) {
	case UMAD_SA_SELECTOR_GREATER_THAN:
		return have > bound;
	case UMAD_SA_SELECTOR_LESS_THAN:
		return have < bound;
	case UMAD_SA_SELECTOR_EXACTLY:
		return have == bound;
	default:
		return true;
	}
}

bool quality_narrow(enum quality quality, unsigned wanted, unsigned *code)
{
	unsigned bound = quality_code(wanted);

	if (quality_satisfies(quality, wanted, *code))
		return true;
	if (selector_of(wanted) == UMAD_SA_SELECTOR_EXACTLY && magnitude(quality, bound) < magnitude(quality, *code))
		*code = bound;
	else if (selector_of(wanted) == UMAD_SA_SELECTOR_LESS_THAN && bound)
		*code = quality == QUALITY_RATE ? quality_rate_within(rate_mbps(bound) - 1, RATE_CODES_BASIC)
						: bound - 1;
	return magnitude(quality, *code) && quality_satisfies(quality, wanted, *code);
}

uint32_t quality_rate_codes(const struct fabric *fabric, uint32_t port)
{
	uint32_t offered = port_can(fabric, port, CAP_CAPABILITIES2) ? port_get(fabric, port, PI_CAPABILITIES2) : 0;
	struct link_rate running = port_rate(fabric, port);
	bool ndr = offered & (CAP2_NDR | CAP2_XDR) || running.speed >= SPEED_NDR;
	bool hdr = ndr || offered & CAP2_HDR || running.speed == SPEED_HDR;
	uint32_t codes = RATE_CODES_BASIC;

	if (offered & CAP2_WIDTH_2X || running.lanes == 2)
		codes |= 1U << rate_code(28000) | 1U << rate_code(50000);
	if (hdr)
		codes |= 1U << rate_code(50000) | 1U << rate_code(400000) | 1U << rate_code(600000);
	if (ndr)
		codes |= 1U << rate_code(800000);
	return codes;
}

unsigned quality_rate_within(uint32_t mbps, uint32_t codes)
{
	unsigned best = rate_code(2500);
	uint32_t best_mbps = 0;

	for (unsigned code = best; code < RATE_CODE_LIMIT && best_mbps != mbps; code++) {
		uint32_t speed = rate_mbps(code);

		if (codes >> code & 1 && speed <= mbps && speed > best_mbps) {
			best = code;
			best_mbps = speed;
		}
	}
	return best;
}
