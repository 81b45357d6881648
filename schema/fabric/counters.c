#include "schema/fabric/counters.h"

static const struct counter_layout layouts[COUNTER_COUNT] = {
	[COUNTER_SYMBOL_ERRORS] = { "SymbolErrorCounter", FIELD(32, 16), FIELD(576, 64), 16 },
	[COUNTER_LINK_RECOVERIES] = { "LinkErrorRecoveryCounter", FIELD(48, 8), FIELD(640, 64), 17 },
	[COUNTER_LINK_DOWNED] = { "LinkDownedCounter", FIELD(56, 8), FIELD(704, 64), 18 },
	[COUNTER_RECEIVE_ERRORS] = { "PortRcvErrors", FIELD(64, 16), FIELD(768, 64), 19 },
	[COUNTER_REMOTE_PHYSICAL_ERRORS] = { "PortRcvRemotePhysicalErrors", FIELD(80, 16), FIELD(832, 64), 20 },
	[COUNTER_SWITCH_RELAY_ERRORS] = { "PortRcvSwitchRelayErrors", FIELD(96, 16), FIELD(896, 64), 21 },
	[COUNTER_TRANSMIT_DISCARDS] = { "PortXmitDiscards", FIELD(112, 16), FIELD(960, 64), 22 },
	[COUNTER_TRANSMIT_CONSTRAINT_ERRORS] = { "PortXmitConstraintErrors", FIELD(128, 8), FIELD(1024, 64), 23 },
	[COUNTER_RECEIVE_CONSTRAINT_ERRORS] = { "PortRcvConstraintErrors", FIELD(136, 8), FIELD(1088, 64), 24 },
	[COUNTER_LINK_INTEGRITY_ERRORS] = { "LocalLinkIntegrityErrors", FIELD(152, 4), FIELD(1152, 64), 25 },
	[COUNTER_BUFFER_OVERRUNS] = { "ExcessiveBufferOverrunErrors", FIELD(156, 4), FIELD(1216, 64), 26 },
	[COUNTER_VL15_DROPPED] = { "VL15Dropped", FIELD(176, 16), FIELD(1280, 64), 27 },
	[COUNTER_TRANSMIT_DATA] = { "PortXmitData", FIELD(192, 32), FIELD(64, 64), 0 },
	[COUNTER_RECEIVE_DATA] = { "PortRcvData", FIELD(224, 32), FIELD(128, 64), 1 },
	[COUNTER_TRANSMIT_PACKETS] = { "PortXmitPkts", FIELD(256, 32), FIELD(192, 64), 2 },
	[COUNTER_RECEIVE_PACKETS] = { "PortRcvPkts", FIELD(288, 32), FIELD(256, 64), 3 },
	[COUNTER_TRANSMIT_WAIT] = { "PortXmitWait", FIELD(320, 32), FIELD(1344, 64), 28 },
};

const struct counter_layout *counter_layout(enum port_counter counter)
{
	return &layouts[counter];
}
