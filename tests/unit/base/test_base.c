/* Text, files, maps and the stored memory. */
#include "schema/base/file.h"
#include "schema/base/gzip.h"
#include "schema/base/idmap.h"
#include "schema/base/text.h"
#include "schema/state/memory.h"
#include "tests/support/test.h"

static void text_that_could_steer_a_terminal_is_made_inert(void **state)
{
	char text[] = "a\x1b[2J\n\xc2\x9b\xff\xe2\x80\x8e caf\xc3\xa9";

	text_make_inert(text);
	assert_string_equal(text, "a?[2J??????? caf\xc3\xa9");
}

static void names_sort_by_their_numbers(void **state)
{
	static const char *const order[] = { "leaf", "leaf02", "leaf2", "leaf2:9", "leaf2:10", "leaf10", "spine1" };

	for (size_t i = 0; i < G_N_ELEMENTS(order); i++)
		for (size_t j = 0; j < G_N_ELEMENTS(order); j++)
			assert_int_equal(COMPARE(text_compare_natural(order[i], order[j]), 0), COMPARE(i, j));
	assert_string_equal(text_count(1234567).text, "1,234,567");
}

static void text_reads_the_same_however_it_was_saved(void **state)
{
	static const char *const encodings[] = { "UTF-8", "UTF-16", "UTF-16BE", "UTF-16LE", "WINDOWS-1252" };

	for (size_t i = 0; i < G_N_ELEMENTS(encodings); i++) {
		gsize size = 0;
		const char *mark = g_str_has_suffix(encodings[i], "E") ? "\xef\xbb\xbf" : "";
		g_autofree char *marked = g_strconcat(mark, "caf\xc3\xa9\r\nb\rc\n", NULL);
		g_autofree char *saved = g_convert(marked, -1, encodings[i], "UTF-8", NULL, &size, NULL);
		g_autofree char *text = file_decode_text("f", saved, size, NULL);

		assert_string_equal(text, "caf\xc3\xa9\nb\nc\n");
	}
	assert_null(file_decode_text("f", "abcd\0ef", 7, NULL));
}

static void one_letter_anywhere_tells_the_encoding(void **state)
{
	static const char *const encodings[] = { "UTF-8", "UTF-16", "WINDOWS-1252" };
	g_autofree char *filler = g_strnfill(2 << 20, 'a');
	g_autofree char *late = g_strconcat(filler, "é\n", NULL);
	const char *const texts[] = {
		"a", "é\n", "name: Zürich", "# 5 µs\n", "# wait…\n", "“x” – €\n", "\x1b[0mé", late
	};

	for (size_t t = 0; t < G_N_ELEMENTS(texts); t++) {
		for (size_t i = 0; i < G_N_ELEMENTS(encodings); i++) {
			gsize size = 0;
			g_autofree char *saved = g_convert(texts[t], -1, encodings[i], "UTF-8", NULL, &size, NULL);
			g_autofree char *text = file_decode_text("f", saved, size, NULL);

			assert_non_null(text);
			assert_string_equal(text, texts[t]);
		}
	}
}

static void odd_text_is_read_right_or_refused(void **state)
{
	g_autoptr(GError) error = NULL;
	g_autofree char *text = file_decode_text("f", "\x01é\n\x1a", 5, NULL);

	assert_string_equal(text, "\x01é\n");
	assert_null(file_decode_text("f", "a\0b\0\n\0", 6, &error));
	assert_non_null(strstr(error->message, "UTF-16 without a byte order mark"));
}

static void a_map_with_turnover_stays_small(void **state)
{
	struct idmap map = { 0 };

	for (uint32_t i = 0; i < 100000; i++) {
		idmap_put(&map, (uint64_t)i << 20, i);
		if (i >= 10)
			idmap_put(&map, (uint64_t)(i - 10) << 20, NONE);
	}
	assert_int_equal(idmap_get(&map, UINT64_C(99990) << 20), 99990);
	assert_int_equal(idmap_get(&map, UINT64_C(99989) << 20), NONE);
	assert_true(map.capacity <= 64);
	idmap_clear(&map);
}

static struct memory *full_memory(void)
{
	struct memory *memory = memory_new();

	memory->revision = 7;
	g_strlcpy(memory->spec_digest, "abc", sizeof memory->spec_digest);
	memory->routing = g_bytes_new("xyz", 3);
	vec_push(&memory->lids, (struct remembered_lid){ 0x11, 5, 1, 3, 0x22 });
	vec_push(&memory->unkept, (struct unkept_fields){ 0x22, 0x11, 9, 8, 0x15, 3 });
	vec_push(&memory->neighbours, (struct neighbour){ { 0x22, 3 }, 0x11 });
	vec_push(&memory->holds, (struct hold){ 0x22, 4, true, HOLD_HEALTH, 1000, .reason = "symbol errors" });
	vec_push(&memory->disabled, (struct disabled_port){ { 0x22, 4 }, { 0x33, 1 }, "gpu1", "gpu1 mlx5_0" });
	return memory;
}

static void a_memory_comes_back_whole(void **state)
{
	g_autoptr(memory_t) memory = full_memory();
	g_autoptr(GBytes) stored = memory_encode(memory);
	g_autoptr(memory_t) loaded = memory_decode(stored, NULL, NULL);
	g_autoptr(GBytes) again = memory_encode(loaded);

	assert_true(g_bytes_equal(stored, again));
	assert_int_equal(loaded->revision, 7);
	assert_int_equal(loaded->lids.items[0].switch_guid, 0x22);
	assert_int_equal(loaded->unkept.items[0].port_number, 3);
	assert_int_equal(loaded->neighbours.items[0].port_guid, 0x11);
	assert_string_equal(loaded->holds.items[0].reason, "symbol errors");
	assert_string_equal(memory_find_disabled(loaded, 0x22, 4)->peer_description, "gpu1 mlx5_0");
}

static void a_torn_or_newer_memory_is_refused(void **state)
{
	g_autoptr(memory_t) memory = full_memory();
	g_autoptr(GBytes) stored = memory_encode(memory);
	g_autoptr(GBytes) future = gzip_compress("fabctl memory 6\n", 16);
	g_autoptr(GError) error = NULL;
	bool newer = true;

	for (size_t size = 0; size < g_bytes_get_size(stored); size++) {
		g_autoptr(GBytes) torn = g_bytes_new_from_bytes(stored, 0, size);

		assert_null(memory_decode(torn, &newer, NULL));
		assert_false(newer);
	}
	assert_null(memory_decode(future, &newer, &error));
	assert_true(newer);
	assert_contains(error->message, "version 6");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(text_that_could_steer_a_terminal_is_made_inert),
		cmocka_unit_test(names_sort_by_their_numbers),
		cmocka_unit_test(text_reads_the_same_however_it_was_saved),
		cmocka_unit_test(one_letter_anywhere_tells_the_encoding),
		cmocka_unit_test(odd_text_is_read_right_or_refused),
		cmocka_unit_test(a_map_with_turnover_stays_small),
		cmocka_unit_test(a_memory_comes_back_whole),
		cmocka_unit_test(a_torn_or_newer_memory_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
