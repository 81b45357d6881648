/* `fabctl run`: the daemon in the foreground, with its signals and its service manager. */
#include <glib/gstdio.h>
#include <signal.h>
#include <stdio.h>
#ifdef HAVE_SYSTEMD
#include <systemd/sd-daemon.h>
#endif

#include "controller/cli/daemon/commands.h"
#include "controller/cli/output.h"
#include "controller/cli/session.h"
#include "controller/cli/simulation.h"
#include "controller/fabric/mad/umad.h"
#include "controller/manager/control/control.h"
#include "controller/manager/http/listener.h"
#include "controller/reconcile/state/state.h"
#include "schema/fabric/snapshot.h"

enum { MAX_PRIORITY = 15, SUPERVISION_NS = 500000000 };

static int priority = G_MININT;
static char *listen_on;

/* Where the fabric is. */
struct attachment {
	char *device;
	unsigned port;
	struct sim *sim;
	struct pcap_file *pcap;
	struct snapshot snapshot;
	char *state_dir;
	bool is_scratch; /* the state directory is one made for this simulation */
};

static struct transport *open_fabric(void *context, GError **error)
{
	struct attachment *attachment = context;

	if (attachment->sim)
		return pcap_file_tap(attachment->pcap, sim_attach(attachment->sim, NONE));
	struct transport *transport = umad_transport_open(attachment->device, attachment->port, error);
	const char *port = transport ? g_strrstr(transport->name, " port ") : NULL;

	/* If this adapter goes away we must wait for it: the next one may be on another subnet. */
	if (port) {
		g_free(attachment->device);
		attachment->device = g_strndup(transport->name, (size_t)(port - transport->name));
		attachment->port = (unsigned)g_ascii_strtoull(port + strlen(" port "), NULL, 10);
	}
	return pcap_file_tap(attachment->pcap, transport);
}

static bool simulate(struct attachment *attachment, const struct options *options, GError **error)
{
	g_autoptr(spec_t) spec = NULL;

	if (simulation_is_declared(options)) {
		spec = session_load_spec(options, false, error);
		if (!spec)
			return false;
	}
	if (!sim_save_spares_inputs(options, spec, error) ||
	    !simulation_load(options, spec, &attachment->snapshot, error))
		return false;
	attachment->sim = simulation_start(options, g_steal_pointer(&attachment->snapshot.fabric), SIM_CLOCK_REAL);
	return true;
}

static bool attach(struct attachment *attachment, const struct options *options, GError **error)
{
	*attachment = (struct attachment){ g_strdup(options->device), .port = (unsigned)options->port };
	if (options->without)
		return error_set(error, "--without only asks what if; use it with `plan`");
	if (priority != G_MININT && (priority < 0 || priority > MAX_PRIORITY))
		return error_set(error, "--priority %d: give a number from 0 to %d", priority, MAX_PRIORITY);
	if (options->sim && !simulate(attachment, options, error))
		return false;
	if (options->pcap && !(attachment->pcap = pcap_file_create(options->pcap, error)))
		return false;
	/* Commands meant for the real fabric must not find a simulation listening in its place. */
	attachment->is_scratch = options->sim && !state_named_directory(options->state_dir);
	attachment->state_dir = attachment->is_scratch ? g_dir_make_tmp("fabctl-sim-XXXXXX", error)
						       : state_directory(options->state_dir);
	return attachment->state_dir;
}

static void detach(struct attachment *attachment)
{
	g_autoptr(GDir) scratch =
		attachment->is_scratch && attachment->state_dir ? g_dir_open(attachment->state_dir, 0, NULL) : NULL;

	for (const char *name; scratch && (name = g_dir_read_name(scratch));) {
		g_autofree char *path = g_build_filename(attachment->state_dir, name, NULL);

		g_unlink(path);
	}
	if (scratch)
		g_rmdir(attachment->state_dir);
	g_clear_pointer(&attachment->sim, sim_free);
	pcap_file_close(attachment->pcap);
	snapshot_clear(&attachment->snapshot);
	g_free(attachment->device);
	g_free(attachment->state_dir);
}

typedef struct attachment attachment_t;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(attachment_t, detach)

static void notify(const char *message G_GNUC_UNUSED)
{
#ifdef HAVE_SYSTEMD
	sd_notify(0, message);
#endif
}

/* Ready once it knows its role and, as master, has been over the fabric; alive while its loop moves. */
static void report_to_service_manager(struct daemon *daemon, unsigned *last_pulse)
{
	unsigned pulse = daemon_pulse(daemon);

	if (!g_getenv("NOTIFY_SOCKET") || pulse == *last_pulse)
		return;
	g_autoptr(daemon_view_t) view = daemon_view(daemon);
	const struct daemon_state *state = view->state;
	g_autofree char *message = g_strdup_printf(
		"WATCHDOG=1\n%sSTATUS=%s, %s, spec %.12s", state->sync == SYNC_CONVERGING ? "" : "READY=1\n",
		daemon_role_name(state->role), sync_state_name(state->sync), state->spec->digest);

	*last_pulse = pulse;
	notify(message);
}

static void supervise(struct daemon *daemon, const sigset_t *signals)
{
	unsigned last_pulse = 0;

	for (;;) {
		int signal = sigtimedwait(signals, NULL, &(struct timespec){ .tv_nsec = SUPERVISION_NS });

		if (signal == SIGTERM || signal == SIGINT)
			break;
		if (signal == SIGHUP)
			daemon_reload_soon(daemon);
		report_to_service_manager(daemon, &last_pulse);
	}
	notify("STOPPING=1");
	log_info("stopping; the fabric keeps forwarding");
}

static bool serve(const struct options *options, struct attachment *attachment, const sigset_t *signals, GError **error)
{
	const struct daemon_config config = { .file = options->file,
					      .key_file = options->key_file,
					      .state_dir = attachment->state_dir,
					      .priority = MAX(priority, -1),
					      .simulated = attachment->sim,
					      .memory = attachment->snapshot.memory,
					      .open = open_fabric,
					      .context = attachment };
	g_autoptr(daemon_t) daemon = daemon_new(&config, error);
	g_autoptr(control_t) control = daemon ? control_open(daemon, attachment->state_dir, error) : NULL;

	if (!control)
		return false;
	g_autoptr(monitor_t) monitor = monitor_start(daemon, listen_on != NULL);
	g_autoptr(listener_t) listener = listen_on ? listener_start(listen_on, daemon, monitor, error) : NULL;

	if (listen_on && !listener)
		return false;
	log_info("fabctl " FABCTL_VERSION " on %s, with --state-dir %s", daemon_performance_transport(daemon)->name,
		 attachment->state_dir);
	daemon_start(daemon);
	supervise(daemon, signals);
	daemon_stop(daemon);
	return true;
}

static bool save_simulation(const struct options *options, const struct attachment *attachment, GError **error)
{
	g_auto(findings_t) ignored = { 0 };
	g_autoptr(memory_t) memory = state_load_memory(attachment->state_dir, &ignored, NULL);

	return simulation_save(options, attachment->sim, memory, error);
}

static enum exit_status run(const struct options *options, GError **error)
{
	g_auto(attachment_t) attachment = { 0 };
	sigset_t signals;

	/* Before any thread starts, so that all inherit it. */
	sigemptyset(&signals);
	sigaddset(&signals, SIGHUP);
	sigaddset(&signals, SIGINT);
	sigaddset(&signals, SIGTERM);
	pthread_sigmask(SIG_BLOCK, &signals, NULL);
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	if (!attach(&attachment, options, error))
		return EXIT_ERROR;
	log_set_sink(journal_sink);
	bool served = serve(options, &attachment, &signals, error);

	log_set_sink(NULL);
	return served && (!options->sim_save || save_simulation(options, &attachment, error)) ? EXIT_FINE : EXIT_ERROR;
}

static const GOptionEntry entries[] = {
	{ "priority", 0, 0, G_OPTION_ARG_INT, &priority,
	  "Stand for master with this priority, so that every manager can share one file", "0-15" },
	{ "listen", 0, 0, G_OPTION_ARG_FILENAME, (void *)&listen_on,
	  "Serve the map, metrics and status over HTTP; on loopback, unless an address is given", "[ADDRESS:]PORT" },
	G_OPTION_ENTRY_NULL,
};

const struct command run_command = { .name = "run",
				     .summary = "Be the subnet manager, and keep the fabric equal to the file",
				     .option_sets = OPTIONS_FILE | OPTIONS_FABRIC | OPTIONS_STATE,
				     .entries = entries,
				     .run = run };
