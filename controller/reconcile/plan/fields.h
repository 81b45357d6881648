/* The fields of PortInfo and SwitchInfo that fabctl writes, as bits of a mask. */
#pragma once

#include "schema/fabric/fabric.h"

/* The memory stores these masks: append, and never renumber. */
enum managed_field {
	MANAGED_M_KEY = 1 << 0,
	MANAGED_M_KEY_PROTECTION = 1 << 1,
	MANAGED_M_KEY_LEASE = 1 << 2,
	MANAGED_PREFIX = 1 << 3,
	MANAGED_LID = 1 << 4,
	MANAGED_LMC = 1 << 5,
	MANAGED_SM_LID = 1 << 6,
	MANAGED_SM_SL = 1 << 7,
	MANAGED_SUBNET_TIMEOUT = 1 << 8,
	MANAGED_MTU = 1 << 9,
	MANAGED_VLS = 1 << 10,
	MANAGED_HIGH_LIMIT = 1 << 11,
	MANAGED_HOQ_LIFE = 1 << 12,
	MANAGED_VL_STALL_COUNT = 1 << 13,
	MANAGED_PHYSICAL_ERRORS = 1 << 14,
	MANAGED_OVERRUN_ERRORS = 1 << 15,
	MANAGED_ENFORCE_INBOUND = 1 << 16,
	MANAGED_ENFORCE_OUTBOUND = 1 << 17,
	MANAGED_STATE = 1 << 18,
	MANAGED_PHYSICAL_STATE = 1 << 19,
	MANAGED_REREGISTER = 1 << 20,
	MANAGED_LINEAR_TOP = 1 << 21,
	MANAGED_LIFETIME = 1 << 22,
	MANAGED_MULTICAST_TOP = 1 << 23,
};

enum {
	MANAGED_FIELD_COUNT = 24,
	FIELDS_M_KEY = MANAGED_M_KEY | MANAGED_M_KEY_PROTECTION | MANAGED_M_KEY_LEASE,
	FIELDS_ADDRESS = FIELDS_M_KEY | MANAGED_PREFIX | MANAGED_LID | MANAGED_LMC | MANAGED_SM_LID | MANAGED_SM_SL |
			 MANAGED_SUBNET_TIMEOUT,
	FIELDS_ENFORCEMENT = MANAGED_ENFORCE_INBOUND | MANAGED_ENFORCE_OUTBOUND,
	FIELDS_LINK_TUNING =
		MANAGED_HOQ_LIFE | MANAGED_VL_STALL_COUNT | MANAGED_PHYSICAL_ERRORS | MANAGED_OVERRUN_ERRORS,
	FIELDS_NEEDING_BOUNCE = MANAGED_MTU | MANAGED_VLS,
	FIELDS_LINK = FIELDS_NEEDING_BOUNCE | MANAGED_HIGH_LIMIT | FIELDS_LINK_TUNING | FIELDS_ENFORCEMENT,
	/* The fabric does not work without these, so a device that does not keep one has failed. */
	FIELDS_ESSENTIAL = MANAGED_LID | MANAGED_LMC | MANAGED_SM_LID | MANAGED_STATE | MANAGED_LINEAR_TOP,
};

/* Which of these fields differ between two attributes. */
uint32_t fields_differing(uint32_t fields, const uint8_t *a, const uint8_t *b);
void fields_copy(uint32_t fields, uint8_t *to, const uint8_t *from);
/* Changes when their values do, and tells next to nothing of an M_Key. */
uint32_t fields_checksum(uint32_t fields, const uint8_t *data);
/* Their names, joined with commas. Release with g_free(). */
char *fields_names(uint32_t fields);
