/*
 * Subnet management packets and their attributes. Classes, methods, attribute IDs and statuses are libibumad's
 * (UMAD_CLASS_*, UMAD_METHOD_*, UMAD_SM_ATTR_*, UMAD_STATUS_*).
 */
#pragma once

#include <infiniband/umad_sm.h>
#include <infiniband/umad_types.h>

#include "schema/wire/field.h"

enum {
	MAD_SIZE = 256,
	MAD_HEADER_SIZE = 24,
	SMP_DATA_OFFSET = 64,
	SMP_DATA_SIZE = 64,
	SMP_PATH_OFFSET = 128,
	SMP_RETURN_PATH_OFFSET = 192,
	SMP_MAX_HOPS = 63,

	LID_UNICAST_MAX = 0xbfff,
	LID_MULTICAST_BASE = 0xc000,
	LID_PERMISSIVE = 0xffff,

	LFT_BLOCK_SIZE = 64,
	LFT_NO_ROUTE = 0xff,
	MFT_BLOCK_SIZE = 32,
	MFT_POSITION_PORTS = 16,

	PKEY_BLOCK_SIZE = 32,
	PKEY_FULL = 0x8000,
	PKEY_BASE = 0x7fff, /* the bits that name the partition */
	PKEY_DEFAULT = 0x7fff,

	SL_COUNT = 16,
	SL2VL_SIZE = 8,
	SL2VL_ALL_OUTPUTS = 1 << 16, /* modifier bits, with optimized programming */
	SL2VL_ALL_INPUTS = 1 << 17,
	VL_DROP = 15,
	VLARB_BLOCK_SIZE = 32, /* entries of a VL byte and a weight byte */
	VLARB_BLOCKS = 4,      /* modifier blocks 1-2 are low priority, 3-4 high */
};

/* In a PortInfo modifier: the manager knows of extended speeds. Only for ports with CAP_EXTENDED_SPEEDS. */
#define PORT_INFO_EXTENDED_SPEEDS UINT32_C(0x80000000)

enum mad_field {
	MAD_BASE_VERSION = FIELD(0, 8),
	MAD_CLASS = FIELD(8, 8),
	MAD_CLASS_VERSION = FIELD(16, 8),
	MAD_METHOD = FIELD(24, 8), /* with the response bit */
	MAD_STATUS = FIELD(32, 16),
	MAD_TID = FIELD(64, 64),
	MAD_TID_LOW = FIELD(96, 32),
	MAD_ATTRIBUTE = FIELD(128, 16),
	MAD_MODIFIER = FIELD(160, 32),
	SMP_M_KEY = FIELD(192, 64),
	/* Directed routes only. */
	SMP_RETURNING = FIELD(32, 1),
	SMP_STATUS = FIELD(33, 15),
	SMP_HOP_POINTER = FIELD(48, 8),
	SMP_HOP_COUNT = FIELD(56, 8),
	SMP_DR_SLID = FIELD(256, 16),
	SMP_DR_DLID = FIELD(272, 16),
};

enum node_info_field {
	NI_BASE_VERSION = FIELD(0, 8),
	NI_CLASS_VERSION = FIELD(8, 8),
	NI_TYPE = FIELD(16, 8),
	NI_PORT_COUNT = FIELD(24, 8),
	NI_SYSTEM_GUID = FIELD(32, 64),
	NI_NODE_GUID = FIELD(96, 64),
	NI_PORT_GUID = FIELD(160, 64),
	NI_PARTITION_CAP = FIELD(224, 16),
	NI_DEVICE_ID = FIELD(240, 16),
	NI_REVISION = FIELD(256, 32),
	NI_LOCAL_PORT = FIELD(288, 8),
	NI_VENDOR_ID = FIELD(296, 24),
};

enum node_type { NODE_ADAPTER = 1, NODE_SWITCH = 2, NODE_ROUTER = 3 };

enum switch_info_field {
	SI_LINEAR_CAP = FIELD(0, 16),
	SI_MULTICAST_CAP = FIELD(32, 16),
	SI_LINEAR_TOP = FIELD(48, 16),
	SI_LIFETIME = FIELD(88, 5),
	SI_PORT_STATE_CHANGE = FIELD(93, 1), /* write 1 to clear */
	SI_OPTIMIZED_SL2VL = FIELD(94, 2),   /* the low bit offers it */
	SI_ENFORCEMENT_CAP = FIELD(112, 16),
	SI_CAN_ENFORCE_INBOUND = FIELD(128, 1),
	SI_CAN_ENFORCE_OUTBOUND = FIELD(129, 1),
	SI_ENHANCED_PORT0 = FIELD(132, 1),
	SI_MULTICAST_TOP = FIELD(144, 16),
};

enum port_info_field {
	PI_M_KEY = FIELD(0, 64),
	PI_GID_PREFIX = FIELD(64, 64),
	PI_LID = FIELD(128, 16),
	PI_SM_LID = FIELD(144, 16),
	PI_CAPABILITIES = FIELD(160, 32),
	PI_M_KEY_LEASE = FIELD(208, 16),
	PI_LOCAL_PORT = FIELD(224, 8),
	PI_WIDTH_ENABLED = FIELD(232, 8),
	PI_WIDTH_SUPPORTED = FIELD(240, 8),
	PI_WIDTH_ACTIVE = FIELD(248, 8),
	PI_SPEED_SUPPORTED = FIELD(256, 4),
	PI_STATE = FIELD(260, 4),
	PI_PHYSICAL_STATE = FIELD(264, 4),
	PI_LINK_DOWN_DEFAULT = FIELD(268, 4),
	PI_M_KEY_PROTECTION = FIELD(272, 2),
	PI_LMC = FIELD(277, 3),
	PI_SPEED_ACTIVE = FIELD(280, 4),
	PI_SPEED_ENABLED = FIELD(284, 4),
	PI_NEIGHBOR_MTU = FIELD(288, 4),
	PI_SM_SL = FIELD(292, 4),
	PI_VL_CAP = FIELD(296, 4),
	PI_VL_HIGH_LIMIT = FIELD(304, 8),
	PI_VLARB_HIGH_CAP = FIELD(312, 8),
	PI_VLARB_LOW_CAP = FIELD(320, 8),
	PI_MTU_CAP = FIELD(332, 4),
	PI_VL_STALL_COUNT = FIELD(336, 3),
	PI_HOQ_LIFE = FIELD(339, 5),
	PI_OPERATIONAL_VLS = FIELD(344, 4),
	PI_ENFORCE_INBOUND = FIELD(348, 1),
	PI_ENFORCE_OUTBOUND = FIELD(349, 1),
	PI_M_KEY_VIOLATIONS = FIELD(352, 16),
	PI_P_KEY_VIOLATIONS = FIELD(368, 16),
	PI_Q_KEY_VIOLATIONS = FIELD(384, 16),
	PI_GUID_CAP = FIELD(400, 8),
	PI_CLIENT_REREGISTER = FIELD(408, 1),
	PI_SUBNET_TIMEOUT = FIELD(411, 5),
	PI_RESPONSE_TIME = FIELD(419, 5),
	PI_PHYSICAL_ERRORS = FIELD(424, 4),
	PI_OVERRUN_ERRORS = FIELD(428, 4),
	PI_SPEED_EXT2_ACTIVE = FIELD(449, 2),
	PI_SPEED_EXT2_SUPPORTED = FIELD(451, 2),
	PI_SPEED_EXT2_ENABLED = FIELD(453, 3),
	PI_CAPABILITIES2 = FIELD(480, 16),
	PI_SPEED_EXT_ACTIVE = FIELD(496, 4),
	PI_SPEED_EXT_SUPPORTED = FIELD(500, 4),
	PI_SPEED_EXT_ENABLED = FIELD(507, 5),
};

enum port_state { PORT_NO_CHANGE, PORT_DOWN, PORT_INIT, PORT_ARMED, PORT_ACTIVE };
enum physical_state { PHYSICAL_SLEEP = 1, PHYSICAL_POLLING, PHYSICAL_DISABLED, PHYSICAL_TRAINING, PHYSICAL_LINK_UP };

enum port_capability {
	CAP_IS_SM = 1 << 1,
	CAP_TRAPS = 1 << 3,
	CAP_SL_MAPPING = 1 << 6,
	CAP_SM_DISABLED = 1 << 10,
	CAP_EXTENDED_SPEEDS = 1 << 14,
	CAP_CAPABILITIES2 = 1 << 15,
	CAP_CLIENT_REREGISTER = 1 << 25,
	CAP_MULTICAST_TOP = 1 << 30,
};

enum port_capability2 {
	CAP2_PORT_INFO_EXTENDED = 1 << 1,
	CAP2_VIRTUALIZATION = 1 << 2,
	CAP2_WIDTH_2X = 1 << 4,
	CAP2_HDR = 1 << 5,
	CAP2_NDR = 1 << 10,
	CAP2_EXTENDED_SPEEDS2 = 1 << 11,
	CAP2_XDR = 1 << 12,
};

enum sm_info_field {
	SMI_GUID = FIELD(0, 64),
	SMI_KEY = FIELD(64, 64),
	SMI_ACTIVITY = FIELD(128, 32),
	SMI_PRIORITY = FIELD(160, 4),
	SMI_STATE = FIELD(164, 4),
};

/* An SMInfo whose first word is "fabl" is a piece of a call between two fabctl managers. */
#define SM_INFO_CALL_MARK UINT32_C(0x6661626c)

enum sm_state { SM_NOT_ACTIVE, SM_DISCOVERING, SM_STANDBY, SM_MASTER };
enum sm_control {
	SM_CONTROL_HANDOVER = 1,
	SM_CONTROL_ACKNOWLEDGE,
	SM_CONTROL_DISABLE,
	SM_CONTROL_STANDBY,
	SM_CONTROL_DISCOVER
};

/* Trap numbers are libibumad's UMAD_SM_*_TRAP. */
enum notice_field {
	NOTICE_IS_GENERIC = FIELD(0, 1),
	NOTICE_TYPE = FIELD(1, 7),
	NOTICE_PRODUCER = FIELD(8, 24),
	NOTICE_TRAP_NUMBER = FIELD(32, 16),
	NOTICE_ISSUER_LID = FIELD(48, 16),
	NOTICE_128_LID = FIELD(80, 16),
	NOTICE_144_LID = FIELD(96, 16),
	NOTICE_144_LOCAL_CHANGES = FIELD(127, 1),
	NOTICE_144_CAPABILITIES = FIELD(128, 32),
	NOTICE_144_CHANGE_FLAGS = FIELD(160, 16),
};

/* An entry of a P_Key or MFT block. */
static inline unsigned block_entry16(unsigned index)
{
	return FIELD(index * 16, 16);
}

static inline unsigned sl2vl_entry(unsigned sl)
{
	return FIELD(sl * 4, 4);
}

/* Turns a Get or a Set into its response, to go back the way that it came. */
static inline void smp_make_response(uint8_t *mad, unsigned status)
{
	field_set(mad, MAD_METHOD, UMAD_METHOD_GET_RESP);
	field_set(mad, MAD_STATUS, status);
	if (field_get(mad, MAD_CLASS) == UMAD_CLASS_SUBN_DIRECTED_ROUTE)
		field_set(mad, SMP_RETURNING, 1);
}

static inline uint32_t smp_status(const uint8_t *mad)
{
	return field_get(mad, field_get(mad, MAD_CLASS) == UMAD_CLASS_SUBN_DIRECTED_ROUTE ? SMP_STATUS : MAD_STATUS);
}
