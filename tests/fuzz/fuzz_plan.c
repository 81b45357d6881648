/* The input is what lies inside a plan file's gzip. Whatever is accepted must render in every format, and save again.
 */
#include "controller/report/saved_plan/saved_plan.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	g_autoptr(GBytes) bytes = g_bytes_new_static(data, size);
	g_autoptr(saved_plan_t) saved = saved_plan_decode("fuzz", bytes, NULL);

	if (!saved)
		return 0;
	for (enum format format = FORMAT_TEXT; format <= FORMAT_PROMETHEUS; format++) {
		g_autoptr(GString) out = g_string_new(NULL);

		report_render(saved->report, &(struct report_style){ .format = format }, out);
		g_assert(g_utf8_validate(out->str, (gssize)out->len, NULL) && !strchr(out->str, '\033'));
		g_assert(format != FORMAT_MARKDOWN || out->len < 65536);
	}
	g_autoptr(GBytes) stored = saved_plan_encode(saved, saved->report);
	g_autoptr(saved_plan_t) again = saved_plan_decode("stored", stored, NULL);

	g_assert(again && again->writes.count == saved->writes.count);
	return 0;
}
