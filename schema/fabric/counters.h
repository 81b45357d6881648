/* The performance management class: its attributes, and where each port counter lies in them. */
#pragma once

#include "schema/wire/field.h"

enum {
	PERF_DATA_OFFSET = 64,
	PERF_DATA_SIZE = 192,
	PERF_ATTR_PORT_COUNTERS = 0x12,
	PERF_ATTR_PORT_COUNTERS_EXTENDED = 0x1d,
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
};

enum perf_capability2 { PERF_CAP2_ALL_EXTENDED = 1 << 1 /* PortCountersExtended has every counter */ };

/* In the order of PortCounters' select bits. */
enum port_counter {
	COUNTER_SYMBOL_ERRORS,
	COUNTER_LINK_RECOVERIES,
	COUNTER_LINK_DOWNED,
	COUNTER_RECEIVE_ERRORS,
	COUNTER_REMOTE_PHYSICAL_ERRORS,
	COUNTER_SWITCH_RELAY_ERRORS,
	COUNTER_TRANSMIT_DISCARDS,
	COUNTER_TRANSMIT_CONSTRAINT_ERRORS,
	COUNTER_RECEIVE_CONSTRAINT_ERRORS,
	COUNTER_LINK_INTEGRITY_ERRORS,
	COUNTER_BUFFER_OVERRUNS,
	COUNTER_VL15_DROPPED,
	COUNTER_TRANSMIT_DATA, /* this and the next count units of four bytes */
	COUNTER_RECEIVE_DATA,
	COUNTER_TRANSMIT_PACKETS,
	COUNTER_RECEIVE_PACKETS,
	COUNTER_TRANSMIT_WAIT,
	COUNTER_COUNT,
};

struct counter_layout {
	const char *name;      /* as perfquery prints it */
	unsigned basic;        /* its field in PortCounters, which sticks at its highest value */
	unsigned extended;     /* its 64-bit field in PortCountersExtended */
	unsigned extended_bit; /* its select bit there; from 16 they are the second mask's, and need
				  PERF_CAP2_ALL_EXTENDED */
};

const struct counter_layout *counter_layout(enum port_counter counter);
