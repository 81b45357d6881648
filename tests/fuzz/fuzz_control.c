/* The control socket's requests, one to a line, against a master on a small simulated fabric. */
#include <glib/gstdio.h>

#include "controller/daemon/control.h"
#include "controller/daemon/protocol.h"
#include "controller/sim/sim.h"
#include "tests/support/topologies.h"

static struct transport *attach(void *sim, GError **error G_GNUC_UNUSED)
{
	return sim_attach(sim, NONE);
}

static void discard(enum log_level level G_GNUC_UNUSED, const char *message G_GNUC_UNUSED)
{
}

static void remove_directory(const char *directory)
{
	g_autoptr(GDir) entries = g_dir_open(directory, 0, NULL);

	for (const char *name; (name = g_dir_read_name(entries));) {
		g_autofree char *path = g_build_filename(directory, name, NULL);

		g_unlink(path);
	}
	g_rmdir(directory);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	g_autoptr(sim_t) sim = sim_new(topology_two_level(2, 2, 2), SIM_CLOCK_VIRTUAL);
	g_autofree char *directory = g_dir_make_tmp("fabctl-fuzz-XXXXXX", NULL);
	const struct daemon_config config = {
		.state_dir = directory, .priority = -1, .simulated = true, .open = attach, .context = sim
	};

	log_set_sink(discard);
	struct daemon *daemon = daemon_new(&config, NULL);

	daemon_run_for(daemon, 100);
	for (size_t at = 0, length; at < size; at += length + 1) {
		const uint8_t *end = memchr(data + at, '\n', size - at);
		g_autoptr(GError) error = NULL;

		length = end ? (size_t)(end - data) - at : size - at;
		json_auto_t *request = protocol_parse((const char *)data + at, length, &error);
		json_auto_t *result = request ? control_answer(daemon, request, &error) : NULL;

		g_assert(!result != !error);
	}
	daemon_free(daemon);
	remove_directory(directory);
	return 0;
}
