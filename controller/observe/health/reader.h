/* Reads port counters through the performance management class, which needs LIDs, routes and Active links. */
#pragma once

#include "controller/fabric/mad/transport.h"
#include "schema/fabric/counters.h"
#include "schema/fabric/fabric.h"

enum reading_outcome {
	READING_NOT_ASKED, /* the port has no cable, or no address that a packet could reach */
	READING_SILENT,    /* or refused */
	READING_TAKEN,
};

/* Each mask has a bit for each counter. */
struct reading {
	enum reading_outcome outcome;
	uint32_t offered;   /* the device has it */
	uint32_t wide;      /* it has 64 bits */
	uint32_t saturated; /* it is at its highest value, and counts no more */
	uint32_t cleared;   /* it was saturated, and has been set to 0 since this value was read */
	uint64_t values[PORT_COUNTER_COUNT];
};

struct reader_options {
	unsigned timeout_ms, retries;
	uint32_t clear_saturated;    /* the counters to clear where they are saturated. With 0, no Set is sent */
	bool (*stop)(void *context); /* or NULL. Asked before each packet */
	void *context;
	const uint64_t *ports; /* a bitset of those to read, or NULL for all */
};

/* Returns a reading for each port, to release with g_free(). Fails if the transport breaks, or when told to stop. */
struct reading *counters_read(const struct fabric *fabric, struct transport *transport,
			      const struct reader_options *options, GError **error);

/* Whether it stood at its top when it was read, though it may have been cleared since. */
static inline bool reading_was_saturated(const struct reading *reading, unsigned counter)
{
	return (reading->saturated | reading->cleared) >> counter & 1;
}

/* The highest value that the counter can hold in this reading. */
uint64_t reading_top(const struct reading *reading, unsigned counter);
