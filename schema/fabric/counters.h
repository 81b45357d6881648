/* The performance management class: its attributes, and where each port counter lies in them. */
#pragma once

#include "schema/spec/spec.h"

enum {
	PERF_DATA_OFFSET = 64,
	PERF_DATA_SIZE = 192,
	PERF_ATTR_PORT_COUNTERS = 0x12,
	PERF_ATTR_PORT_COUNTERS_EXTENDED = 0x1d,
	PERF_ATTR_EXTENDED_SPEEDS_COUNTERS = 0x1f,
};

enum perf_field {
	/* ClassPortInfo */
	PERF_BASE_VERSION = FIELD(0, 8),
	PERF_CLASS_VERSION = FIELD(8, 8),
	PERF_CAPABILITIES = FIELD(16, 16),
	PERF_CAPABILITIES2 = FIELD(32, 27),
	/* Both counter attributes. A Set clears the counters selected. */
	PERF_PORT_SELECT = FIELD(8, 8),
	PERF_COUNTER_SELECT = FIELD(16, 16),
	/* One each. */
	PERF_COUNTER_SELECT2 = FIELD(144, 8),
	PERF_EXTENDED_SELECT2 = FIELD(32, 32),
};

enum perf_capability {
	PERF_CAP_EXTENDED = 1 << 9,          /* PortCountersExtended has the traffic counters */
	PERF_CAP_EXTENDED_NO_IETF = 1 << 10, /* the same, without the unicast and multicast ones */
	PERF_CAP_TRANSMIT_WAIT = 1 << 12,
	PERF_CAP_RS_FEC = 1 << 14,
};

enum perf_capability2 { PERF_CAP2_ALL_EXTENDED = 1 << 1 /* PortCountersExtended has every counter */ };

/* These follow on from `enum counter`, which has those that a file can set a threshold on. */
enum traffic_counter {
	COUNTER_TRANSMIT_DATA = COUNTER_COUNT, /* this and the next count units of four bytes */
	COUNTER_RECEIVE_DATA,
	COUNTER_TRANSMIT_PACKETS,
	COUNTER_RECEIVE_PACKETS,
	PORT_COUNTER_COUNT,
};

/* Select bits from 16 up are those of the attribute's second mask. */
struct counter_layout {
	unsigned basic, basic_bit;       /* in PortCounters, where it sticks at its highest value */
	unsigned extended, extended_bit; /* in PortCountersExtended; all but traffic need PERF_CAP2_ALL_EXTENDED */
};

/* For an `enum counter` or an `enum traffic_counter`. */
const struct counter_layout *counter_layout(unsigned counter);
