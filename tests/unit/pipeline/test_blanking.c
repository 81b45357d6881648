/* Which bytes of each kind of MAD are secret. The offsets are the standard's, and not taken from fabctl's tables. */
#include <glib.h>

#include "controller/fabric/mad/blanking.h"
#include "schema/wire/sa.h"
#include "tests/support/test.h"

enum { LONG_MESSAGE = 600, FILL = 0xff };

struct span {
	unsigned at, size;
};

struct sample {
	unsigned class, attribute, record_words, length;
	struct span secrets[8];
};

static void expect_blanks(uint8_t *mad, const struct sample *sample)
{
	uint8_t expected[LONG_MESSAGE];

	memcpy(expected, mad, sample->length);
	for (const struct span *secret = sample->secrets; secret->size; secret++)
		memset(expected + secret->at, 0, secret->size);
	mad_blank_keys(mad, sample->length);
	assert_memory_equal(mad, expected, sample->length);
}

static uint8_t *filled(const struct sample *sample)
{
	uint8_t *mad = memset(g_malloc(sample->length), FILL, sample->length);

	field_set(mad, MAD_CLASS, sample->class);
	field_set(mad, MAD_ATTRIBUTE, sample->attribute);
	if (sample->class == UMAD_CLASS_SUBN_ADM)
		field_set(mad, SA_RECORD_WORDS, sample->record_words);
	return mad;
}

static void keys_go_and_the_rest_stays(void **state)
{
	static const struct sample samples[] = {
		{ 0x81, 0x19, 0, 256, { { 24, 8 } } },
		{ 0x81, 0x15, 0, 256, { { 24, 8 }, { 64, 8 } } },
		{ 0x01, 0x20, 0, 256, { { 24, 8 }, { 72, 8 }, { 85, 43 } } },
		{ 0x01, 0x02, 0, 256, { { 24, 8 } } },
		{ 0x03, 0x35, 8, 256, { { 36, 8 } } },
		{ 0x03, 0x12, 9, 344, { { 36, 8 }, { 60, 8 }, { 132, 8 }, { 204, 8 }, { 276, 8 } } },
		{ 0x03, 0x12, 0, 256, { { 36, 8 }, { 60, 8 }, { 132, 8 }, { 204, 8 } } },
		{ 0x03, 0x12, 0xffff, 256, { { 36, 8 }, { 60, 8 } } },
		{ 0x03, 0x18, 12, 256, { { 36, 8 }, { 68, 8 }, { 164, 8 } } },
		{ 0x03, 0x31, 22, 456, { { 36, 8 }, { 88, 16 }, { 264, 16 }, { 440, 16 } } },
		{ 0x03, 0x31, 20, 256, { { 36, 8 }, { 88, 16 }, { 248, 8 } } },
		{ 0x03, 0x3b, 10, 256, { { 36, 8 }, { 56, 16 }, { 136, 16 }, { 216, 16 } } },
		{ 0x04, 0x12, 0, 256, { { 24, 8 } } },
		{ 0x0a, 0x17, 0, 256, { { 24, 8 } } },
		{ 0x21, 0x12, 0, 256, { { 24, 232 } } },
		{ 0x30, 0x01, 0, LONG_MESSAGE, { { 24, LONG_MESSAGE - 24 } } },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(samples); i++) {
		g_autofree uint8_t *mad = filled(&samples[i]);

		expect_blanks(mad, &samples[i]);
	}
}

static void the_key_that_trap_256_quotes_goes_from_traps_and_reports(void **state)
{
	static const struct sample samples[] = {
		{ 0x01, 0x02, 0, 256, { { 24, 8 }, { 88, 8 } } },
		{ 0x03, 0x02, 10, 256, { { 36, 8 }, { 80, 8 } } },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(samples); i++) {
		g_autofree uint8_t *mad = filled(&samples[i]);

		field_set(mad + (i ? SA_HEADER_SIZE : SMP_DATA_OFFSET), NOTICE_TRAP_NUMBER, 256);
		expect_blanks(mad, &samples[i]);
	}
}

static void a_call_between_managers_keeps_neither_tag_nor_payload(void **state)
{
	static const struct sample sample = { 0x81, 0x20, 0, 256, { { 24, 8 }, { 72, 8 }, { 84, 44 } } };
	g_autofree uint8_t *mad = filled(&sample);

	field_set(mad + SMP_DATA_OFFSET, FIELD(0, 32), SM_INFO_CALL_MARK);
	expect_blanks(mad, &sample);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(keys_go_and_the_rest_stays),
		cmocka_unit_test(the_key_that_trap_256_quotes_goes_from_traps_and_reports),
		cmocka_unit_test(a_call_between_managers_keeps_neither_tag_nor_payload),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
