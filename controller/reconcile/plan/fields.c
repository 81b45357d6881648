#include "controller/reconcile/plan/fields.h"

static const struct {
	unsigned field;
	const char *name;
} table[MANAGED_FIELD_COUNT] = {
	{ PI_M_KEY, "M_Key" },
	{ PI_M_KEY_PROTECTION, "M_Key protection" },
	{ PI_M_KEY_LEASE, "M_Key lease" },
	{ PI_GID_PREFIX, "subnet prefix" },
	{ PI_LID, "LID" },
	{ PI_LMC, "LMC" },
	{ PI_SM_LID, "manager LID" },
	{ PI_SM_SL, "manager SL" },
	{ PI_SUBNET_TIMEOUT, "subnet timeout" },
	{ PI_NEIGHBOR_MTU, "MTU" },
	{ PI_OPERATIONAL_VLS, "VL count" },
	{ PI_VL_HIGH_LIMIT, "high-priority limit" },
	{ PI_HOQ_LIFE, "queue lifetime" },
	{ PI_VL_STALL_COUNT, "stall count" },
	{ PI_PHYSICAL_ERRORS, "physical error threshold" },
	{ PI_OVERRUN_ERRORS, "overrun threshold" },
	{ PI_ENFORCE_INBOUND, "inbound partition enforcement" },
	{ PI_ENFORCE_OUTBOUND, "outbound partition enforcement" },
	{ PI_STATE, "port state" },
	{ PI_PHYSICAL_STATE, "physical state" },
	{ PI_CLIENT_REREGISTER, "client reregistration" },
	{ SI_LINEAR_TOP, "highest forwarded LID" },
	{ SI_LIFETIME, "packet lifetime" },
	{ SI_MULTICAST_TOP, "highest multicast LID" },
};

static unsigned lowest(uint32_t fields)
{
	return (unsigned)__builtin_ctz(fields);
}

/* This runs for every port in every plan. No field crosses a 64-bit word, so compare words. */
uint32_t fields_differing(uint32_t fields, const uint8_t *a, const uint8_t *b)
{
	uint64_t x[SMP_DATA_SIZE / 8];
	uint64_t y[SMP_DATA_SIZE / 8];
	uint32_t differing = 0;

	if (!memcmp(a, b, SMP_DATA_SIZE))
		return 0;
	memcpy(x, a, sizeof x);
	memcpy(y, b, sizeof y);
#pragma GCC unroll 32
	for (unsigned index = 0; index < MANAGED_FIELD_COUNT; index++) {
		unsigned field = table[index].field;
		uint64_t word = GUINT64_FROM_BE(x[field_offset(field) / 64] ^ y[field_offset(field) / 64]);

		differing |= (uint32_t)(word << field_offset(field) % 64 >> (64 - field_bits(field)) != 0) << index;
	}
	return differing & fields;
}

void fields_copy(uint32_t fields, uint8_t *to, const uint8_t *from)
{
	for (; fields; fields &= fields - 1)
		field_set(to, table[lowest(fields)].field, field_get64(from, table[lowest(fields)].field));
}

uint32_t fields_checksum(uint32_t fields, const uint8_t *data)
{
	uint64_t sum = 0;

	if (fields & MANAGED_M_KEY) {
		g_autofree char *digest = g_compute_checksum_for_data(G_CHECKSUM_SHA256, data, 8);

		sum = g_ascii_strtoull(digest + 60, NULL, 16);
	}
	fields &= (1U << MANAGED_FIELD_COUNT) - 1 - MANAGED_M_KEY;
	for (; fields; fields &= fields - 1)
		sum = (sum + field_get64(data, table[lowest(fields)].field) + 1) * UINT64_C(0x9e3779b97f4a7c15);
	return (uint32_t)(sum >> 32 ^ sum);
}

char *fields_names(uint32_t fields)
{
	GString *names = g_string_new(NULL);

	for (; fields; fields &= fields - 1)
		g_string_append_printf(names, "%s%s", names->len ? ", " : "", table[lowest(fields)].name);
	return g_string_free(names, FALSE);
}
