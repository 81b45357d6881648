/* Any text is refused with a reason, or gives a fabric that can be written out. */
#include "schema/fabric/dump.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	g_autofree char *text = g_strndup(size ? (const char *)data : "", size);
	g_autoptr(GError) error = NULL;
	g_autoptr(fabric_t) fabric = dump_parse("fuzz", text, &error);

	g_assert(!fabric != !error);
	if (!fabric)
		return 0;
	g_autoptr(GString) written = g_string_new(NULL);

	g_assert(port_is_endport(fabric, fabric->local_port));
	dump_format(fabric, written);
	g_autoptr(fabric_t) again = dump_parse("written", written->str, NULL);

	g_assert(again && again->ports.count == fabric->ports.count);
	return 0;
}
