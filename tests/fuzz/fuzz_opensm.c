/*
 * OpenSM's files, in the order of enum opensm_file, with `~` between them. They are refused with a reason, or give a
 * fabric.yaml that loads.
 */
#include "controller/convert/import_opensm.h"
#include "schema/spec/load.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct opensm_inputs inputs = { .key_file = "/etc/fabctl/keys" };
	g_autoptr(GString) yaml = g_string_new(NULL);
	g_autoptr(GString) keys = g_string_new(NULL);
	g_auto(diags_t) diags = { 0 };

	for (size_t file = 0, at = 0; file < OPENSM_FILES && at < size; file++) {
		const uint8_t *end = memchr(data + at, '~', size - at);
		size_t length = end ? (size_t)(end - data) - at : size - at;

		inputs.files[file] = (struct opensm_source){ length ? "fuzz.conf" : NULL, data + at, length };
		at += length + 1;
	}
	bool imported = import_opensm(&inputs, yaml, keys, &diags);

	g_assert(imported == !diags.errors);
	g_autoptr(spec_t) spec = imported ? spec_load_text("imported.yaml", yaml->str, &diags) : NULL;

	g_assert(!imported || spec);
	return 0;
}
