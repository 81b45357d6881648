#include "controller/fabric/mad/blanking.h"

#include <glib.h>
#include <stdbool.h>
#include <string.h>

#include "schema/wire/sa.h"

enum { KEY_SIZE = 8, CLASS_NVIDIA = 0x0a, SMI_RESERVED_AT = 21, ASSOCIATION_RECORD_SIZE = 80 };

#define BYTE_OF(field) (field_offset(field) / 8)

static void blank(uint8_t *mad, size_t length, size_t at, size_t size)
{
	if (at < length)
		memset(mad + at, 0, MIN(size, length - at));
}

/* Trap 256 quotes the M_Key that was refused, which may be right for another port. */
static void blank_notice(uint8_t *notice)
{
	if (!field_get(notice, NOTICE_IS_GENERIC) || field_get(notice, NOTICE_TRAP_NUMBER) == UMAD_SM_BAD_MKEY_TRAP)
		field_set(notice, NOTICE_256_M_KEY, 0);
}

static void blank_smp(uint8_t *mad)
{
	uint8_t *data = mad + SMP_DATA_OFFSET;
	unsigned attribute = field_get(mad, MAD_ATTRIBUTE);

	field_set(mad, SMP_M_KEY, 0);
	if (attribute == UMAD_SM_ATTR_PORT_INFO)
		field_set(data, PI_M_KEY, 0);
	if (attribute == UMAD_ATTR_NOTICE)
		blank_notice(data);
	if (attribute == UMAD_SM_ATTR_SM_INFO) {
		bool is_call = field_get(data, FIELD(0, 32)) == SM_INFO_CALL_MARK;

		field_set(data, SMI_KEY, 0);
		/* Managers compare their generated keys in the reserved bytes. A call's payload begins before those. */
		blank(data, SMP_DATA_SIZE, is_call ? BYTE_OF(SMI_PRIORITY) : SMI_RESERVED_AT, SMP_DATA_SIZE);
	}
}

static void blank_sa(uint8_t *mad, size_t length)
{
	const struct {
		unsigned attribute, record_size, key_at, key_size;
	} keyed[] = {
		{ UMAD_SA_ATTR_PORT_INFO_REC, PORT_RECORD_SIZE, RECORD_ATTRIBUTE_AT + BYTE_OF(PI_M_KEY), KEY_SIZE },
		{ UMAD_SA_ATTR_SM_INFO_REC, SM_RECORD_SIZE, RECORD_ATTRIBUTE_AT + BYTE_OF(SMI_KEY), KEY_SIZE },
		{ UMAD_SA_ATTR_SERVICE_REC, SERVICE_RECORD_SIZE, SR_KEY_AT, SR_KEY_SIZE },
		{ UMAD_SA_ATTR_SERVICE_ASSOC_REC, ASSOCIATION_RECORD_SIZE, 0, SR_KEY_SIZE },
	};
	unsigned attribute = field_get(mad, MAD_ATTRIBUTE);
	size_t stride = field_get(mad, SA_RECORD_WORDS) * (size_t)8;

	field_set(mad, SA_KEY, 0);
	if (attribute == UMAD_ATTR_NOTICE)
		blank_notice(mad + SA_HEADER_SIZE);
	for (size_t i = 0; i < G_N_ELEMENTS(keyed); i++)
		for (size_t at = SA_HEADER_SIZE; keyed[i].attribute == attribute && at < length;
		     at += stride ? stride : keyed[i].record_size)
			blank(mad, length, at + keyed[i].key_at, keyed[i].key_size);
}

void mad_blank_keys(uint8_t *mad, size_t length)
{
	switch (field_get(mad, MAD_CLASS)) {
	case UMAD_CLASS_SUBN_LID_ROUTED:
	case UMAD_CLASS_SUBN_DIRECTED_ROUTE:
		blank_smp(mad);
		break;
	case UMAD_CLASS_SUBN_ADM:
		blank_sa(mad, length);
		break;
	case UMAD_CLASS_PERF_MGMT:
	case CLASS_NVIDIA:
		blank(mad, length, MAD_HEADER_SIZE, KEY_SIZE);
		break;
	default:
		blank(mad, length, MAD_HEADER_SIZE, length);
	}
}
