/*
 * Subnet Administration packets and records. Methods, attribute IDs, statuses and selectors are libibumad's
 * (UMAD_SA_*), and so are the component bits of an MCMemberRecord.
 */
#pragma once

#include <infiniband/umad_sa.h>
#include <infiniband/umad_sa_mcm.h>

#include "schema/wire/smp.h"

/* A bit of a component mask. */
#define COMPONENT(number) (UINT64_C(1) << (number))
#define GID_LINK_LOCAL_PREFIX UINT64_C(0xfe80000000000000)

enum {
	SA_HEADER_SIZE = 56,
	GID_SIZE = 16,
	GID_MULTICAST = 0xff, /* the first byte */
	GUID_BLOCK_SIZE = 8,
	RMPP_TYPE_DATA = 1,
	SA_TABLE_AT = 8, /* where a record that carries one block of a table has it */
};

/* Each is padded to a multiple of 8 bytes. */
enum sa_record_size {
	CLASS_PORT_INFO_SIZE = 72,
	NOTICE_SIZE = 80,
	INFORM_INFO_SIZE = 40,
	INFORM_RECORD_SIZE = 64,
	NODE_RECORD_SIZE = 112,
	PORT_RECORD_SIZE = 72,
	SL2VL_RECORD_SIZE = 16,
	SWITCH_RECORD_SIZE = 24,
	SM_RECORD_SIZE = 32,
	LINK_RECORD_SIZE = 8,
	BLOCK_RECORD_SIZE = 72, /* LFT, MFT, P_Key, VL arbitration and GUIDInfo */
	SERVICE_RECORD_SIZE = 176,
	PATH_RECORD_SIZE = 64,
	MULTIPATH_RECORD_SIZE = 24, /* and then the GIDs */
	MEMBER_RECORD_SIZE = 56,
};

enum sa_field {
	RMPP_VERSION = FIELD(192, 8),
	RMPP_TYPE = FIELD(200, 8),
	RMPP_FLAGS = FIELD(213, 3),
	SA_KEY = FIELD(288, 64),
	SA_RECORD_WORDS = FIELD(352, 16), /* AttributeOffset */
	SA_COMPONENTS = FIELD(384, 64),

	GID_PREFIX = FIELD(0, 64),
	GID_GUID = FIELD(64, 64),
	MGID_FLAGS = FIELD(8, 4),
	MGID_SCOPE = FIELD(12, 4),
	MGID_SIGNATURE = FIELD(16, 16),
	MGID_PKEY = FIELD(32, 16), /* under an IPoIB signature */
};

enum mgid_signature { MGID_IPV4 = 0x401b, MGID_IPV6 = 0x601b, MGID_ASSIGNED = 0xa01b };

enum class_port_info_field {
	CPI_BASE_VERSION = FIELD(0, 8),
	CPI_CLASS_VERSION = FIELD(8, 8),
	CPI_CAPABILITIES = FIELD(16, 16),
	CPI_CAPABILITIES2 = FIELD(32, 27),
	CPI_RESPONSE_TIME = FIELD(59, 5),
	CPI_REDIRECT_QPN = FIELD(264, 24),
	CPI_REDIRECT_Q_KEY = FIELD(288, 32),
	CPI_TRAP_Q_KEY = FIELD(544, 32),
};

/* Records that describe the fabric. Each begins with the LID of an endport, as component 0. */
enum inventory_field {
	RECORD_LID = FIELD(0, 16),
	PIR_PORT = FIELD(16, 8),
	SL2VLR_IN = FIELD(16, 8),
	SL2VLR_OUT = FIELD(24, 8),
	LFTR_BLOCK = FIELD(16, 16),
	MFTR_POSITION = FIELD(16, 4),
	MFTR_BLOCK = FIELD(23, 9),
	LR_FROM_PORT = FIELD(16, 8),
	LR_TO_PORT = FIELD(24, 8),
	LR_TO_LID = FIELD(32, 16),
	GIR_BLOCK = FIELD(16, 8),
	PKR_BLOCK = FIELD(16, 16),
	PKR_PORT = FIELD(32, 8),
	VLAR_PORT = FIELD(16, 8),
	VLAR_BLOCK = FIELD(24, 8),
};

/* Names that end in _AT are byte offsets, for what is wider than a field. */
enum {
	RECORD_ATTRIBUTE_AT = 4, /* NodeInfo, PortInfo, SwitchInfo or SMInfo */
	NR_DESCRIPTION_AT = 44,
	PR_DGID_AT = 8,
	PR_SGID_AT = 24,
	MCM_PORT_GID_AT = 16, /* the MGID comes first */
	SR_GID_AT = 8,
	SR_KEY_AT = 32,
	SR_KEY_SIZE = 16,
	SR_NAME_AT = 48,
	IIR_INFORM_AT = 24, /* the subscriber's GID comes first */
	NOTICE_GID_AT = 16, /* of traps 64 to 67 */
	NOTICE_ISSUER_GID_AT = 64,
};

/* An MTU, a rate or a lifetime is a byte that holds a selector and a code. */
enum path_field {
	PR_SERVICE_ID = FIELD(0, 64),
	PR_DLID = FIELD(320, 16),
	PR_SLID = FIELD(336, 16),
	PR_FLOW_LABEL = FIELD(356, 20),
	PR_HOP_LIMIT = FIELD(376, 8),
	PR_TRAFFIC_CLASS = FIELD(384, 8),
	PR_REVERSIBLE = FIELD(392, 1),
	PR_PATH_COUNT = FIELD(393, 7),
	PR_PKEY = FIELD(400, 16),
	PR_QOS_CLASS = FIELD(416, 12),
	PR_SL = FIELD(428, 4),
	PR_MTU = FIELD(432, 8),
	PR_RATE = FIELD(440, 8),
	PR_LIFETIME = FIELD(448, 8),
	PR_PREFERENCE = FIELD(456, 8),

	/* A MultiPathRecord begins like a PathRecord's part from RawTraffic to PacketLifeTime. */
	MPR_SERVICE_ID_HIGH = FIELD(104, 8),
	MPR_SOURCE_COUNT = FIELD(120, 8),
	MPR_DESTINATION_COUNT = FIELD(128, 8),
	MPR_SERVICE_ID_LOW = FIELD(136, 56),
};

enum { PR_SHARED_AT = 44, PR_SHARED_SIZE = 13, PR_SHARED_COMPONENT = 6, PR_SHARED_COMPONENTS = 16 };

enum path_component {
	PR_HAS_SERVICE_ID = 3 << 0,
	PR_HAS_DGID = 1 << 2,
	PR_HAS_SGID = 1 << 3,
	PR_HAS_DLID = 1 << 4,
	PR_HAS_SLID = 1 << 5,
	PR_HAS_RAW_TRAFFIC = 1 << 6,
	PR_HAS_FLOW_LABEL = 1 << 8,
	PR_HAS_TRAFFIC_CLASS = 1 << 10,
	PR_HAS_REVERSIBLE = 1 << 11,
	PR_HAS_PATH_COUNT = 1 << 12,
	PR_HAS_PKEY = 1 << 13,
	PR_HAS_QOS_CLASS = 1 << 14,
	PR_HAS_SL = 1 << 15,
	PR_HAS_MTU = 3 << 16,
	PR_HAS_RATE = 3 << 18,
	PR_HAS_LIFETIME = 3 << 20,

	MPR_HAS_SERVICE_ID = 1 << 16 | 1 << 21,
	MPR_HAS_COUNTS = 3 << 19,
};

enum member_field {
	MCM_Q_KEY = FIELD(256, 32),
	MCM_MLID = FIELD(288, 16),
	MCM_MTU = FIELD(304, 8),
	MCM_TRAFFIC_CLASS = FIELD(312, 8),
	MCM_PKEY = FIELD(320, 16),
	MCM_RATE = FIELD(336, 8),
	MCM_LIFETIME = FIELD(344, 8),
	MCM_SL = FIELD(352, 4),
	MCM_FLOW_LABEL = FIELD(356, 20),
	MCM_HOP_LIMIT = FIELD(376, 8),
	MCM_SCOPE = FIELD(384, 4),
	MCM_JOIN_STATE = FIELD(388, 4),
};

enum service_field {
	SR_ID = FIELD(0, 64),
	SR_PKEY = FIELD(192, 16),
	SR_LEASE = FIELD(224, 32),
};

/* The GID that it is about comes first. */
enum inform_field {
	INFORM_FIRST_LID = FIELD(128, 16),
	INFORM_LAST_LID = FIELD(144, 16),
	INFORM_IS_GENERIC = FIELD(176, 8),
	INFORM_SUBSCRIBE = FIELD(184, 8),
	INFORM_TYPE = FIELD(192, 16),
	INFORM_TRAP_NUMBER = FIELD(208, 16),
	INFORM_QPN = FIELD(224, 24),
	INFORM_RESPONSE_TIME = FIELD(251, 5),
	INFORM_PRODUCER = FIELD(264, 24),

	IIR_ENUM = FIELD(128, 16),
	NOTICE_256_M_KEY = FIELD(192, 64),
};

static inline unsigned guid_entry(unsigned index)
{
	return FIELD(index * 64, 64);
}

static inline void gid_set(uint8_t *gid, uint64_t prefix, uint64_t guid)
{
	field_set(gid, GID_PREFIX, prefix);
	field_set(gid, GID_GUID, guid);
}

static inline int gid_is_zero(const uint8_t *gid)
{
	return !field_get64(gid, GID_PREFIX) && !field_get64(gid, GID_GUID);
}
