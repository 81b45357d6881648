/* MTUs, rates and lifetimes: a query asks for each with a byte that holds a selector and a code. */
#pragma once

#include "schema/fabric/fabric.h"
#include "schema/wire/sa.h"

enum quality { QUALITY_MTU, QUALITY_RATE, QUALITY_LIFETIME, QUALITY_COUNT };

/* What a query that does not care is taken to ask for. */
enum { QUALITY_ANY = UMAD_SA_SELECTOR_LARGEST_AVAIL << UMAD_SA_SELECTOR_SHIFT };

/* The byte for a reply. */
static inline uint8_t quality_exactly(unsigned code)
{
	return umad_sa_set_rate_mtu_or_life(UMAD_SA_SELECTOR_EXACTLY, (uint8_t)code);
}

static inline unsigned quality_code(unsigned byte)
{
	return umad_sa_get_rate_mtu_or_life((uint8_t)byte);
}

/* False for a code that means nothing. */
bool quality_is_valid(enum quality quality, unsigned wanted);
bool quality_satisfies(enum quality quality, unsigned wanted, unsigned code);
/* Lowers *code as far as is needed to satisfy the query. False if that is not enough. */
bool quality_narrow(enum quality quality, unsigned wanted, unsigned *code);

/* A bit for each rate code that an endport understands. */
uint32_t quality_rate_codes(const struct fabric *fabric, uint32_t port);
/* The fastest of these codes that does not exceed `mbps`, or the slowest there is. */
unsigned quality_rate_within(uint32_t mbps, uint32_t codes);

enum { RATE_CODES_BASIC = (1 << 19) - 1 }; /* those that every port understands */
