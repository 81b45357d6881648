/* The control socket's requests, one to a line, against a master on a small simulated fabric. */
#include "controller/manager/control/control.h"
#include "controller/manager/control/protocol.h"
#include "tests/unit/daemon/site.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	g_autoptr(site_t) site = site_new(topology_two_level(2, 2, 2), "");

	site_start(site);
	site_run(site, 100);
	for (size_t at = 0, length; at < size; at += length + 1) {
		const uint8_t *end = memchr(data + at, '\n', size - at);
		g_autoptr(GError) error = NULL;

		length = end ? (size_t)(end - data) - at : size - at;
		json_auto_t *request = protocol_parse((const char *)data + at, length, &error);
		json_auto_t *result = request ? control_answer(site->daemon, request, &error) : NULL;

		g_assert(!result != !error);
	}
	return 0;
}
