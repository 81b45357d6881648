/* Any bytes give a spec or an error, and a spec survives being bundled. */
#include <assert.h>

#include "schema/base/file.h"
#include "schema/spec/load.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	g_autofree char *text = file_decode_text("fuzz.yaml", data, size, NULL);
	g_auto(diags_t) diags = { 0 };

	if (!text)
		return 0;
	g_autoptr(spec_t) spec = spec_load_text("fuzz.yaml", text, &diags);

	assert(!spec == (diags.errors > 0));
	if (!spec)
		return 0;
	json_t *bundle = spec_to_bundle(spec);
	g_autoptr(spec_t) again = spec_load_bundle(bundle, &diags);

	assert(again && g_str_equal(again->digest, spec->digest));
	assert(spec->partitions.items[0].pkey == PKEY_DEFAULT);
	json_decref(bundle);
	return 0;
}
