/* `fabctl run`: the daemon in the foreground, with its signals and its service manager. */
#include <malloc.h>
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
#include "controller/manager/api/api.h"
#include "controller/manager/control/control.h"
#include "controller/manager/git/follower.h"
#include "controller/manager/hook/hook.h"
#include "controller/manager/http/listener.h"
#include "controller/reconcile/state/state.h"
#include "schema/base/file.h"
#include "schema/fabric/snapshot.h"
#include "schema/spec/arguments.h"

enum { MAX_PRIORITY = 15, SUPERVISION_NS = 500000000, DEFAULT_GIT_INTERVAL_MS = 30000, LARGE_BLOCK = 4 << 20 };

static int priority = G_MININT;
static char *listen_on, *git_url, *git_branch, *git_interval, *allowed_signers, *hook_command, *hook_events;
static struct api_options api_options;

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
	if (attachment->is_scratch && attachment->state_dir)
		file_remove_tree(attachment->state_dir);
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

static void supervise(struct daemon *daemon, struct follower *follower, const sigset_t *signals)
{
	unsigned last_pulse = 0;

	for (;;) {
		int signal = sigtimedwait(signals, NULL, &(struct timespec){ .tv_nsec = SUPERVISION_NS });

		if (signal == SIGTERM || signal == SIGINT)
			break;
		if (signal == SIGHUP)
			daemon_reload_soon(daemon);
		if (signal == SIGHUP && follower)
			follower_wake(follower);
		report_to_service_manager(daemon, &last_pulse);
	}
	notify("STOPPING=1");
	log_info("stopping; the fabric keeps forwarding");
}

static bool serve(const struct options *options, struct attachment *attachment, struct follower *follower,
		  const sigset_t *signals, GError **error)
{
	const struct daemon_config config = { .file = follower ? NULL : options->file,
					      .branch = follower ? follower_branch(follower) : NULL,
					      .key_file = options->key_file,
					      .state_dir = attachment->state_dir,
					      .priority = MAX(priority, -1),
					      .simulated = attachment->sim,
					      .memory = attachment->snapshot.memory,
					      .open = open_fabric,
					      .context = attachment };
	g_autoptr(daemon_t) daemon = daemon_new(&config, error);

	if (!daemon)
		return false;
	const char *device = daemon_performance_transport(daemon)->name;
	g_autoptr(archiver_t) archiver = archiver_start(daemon, attachment->state_dir);
	g_autoptr(hook_t) hook = hook_command
					 ? hook_start(hook_command, hook_events ? hook_events : HOOK_DEFAULT_EVENTS,
						      device, daemon_journal(daemon))
					 : NULL;

	if (follower)
		follower_start(follower, daemon);
	g_autoptr(monitor_t) monitor = monitor_start(daemon, archiver, attachment->state_dir, listen_on);
	g_autoptr(control_t) control = control_open(daemon, monitor, attachment->state_dir, error);
	struct api_counters calls = { 0 };
	g_autoptr(api_t) api = control && api_options.where ? api_start(&api_options, daemon, &calls, error) : NULL;
	bool is_ready = control && (!api_options.where || api);
	g_autoptr(listener_t) listener =
		is_ready && listen_on ? listener_start(listen_on, attachment->state_dir, daemon, monitor, &calls, error)
				      : NULL;

	is_ready &= !listen_on || listener;
	if (is_ready) {
		log_info("fabctl " FABCTL_VERSION " on %s, with --state-dir %s", device, attachment->state_dir);
		daemon_start(daemon);
		supervise(daemon, follower, signals);
	}
	daemon_stop(daemon);
	if (follower)
		follower_stop(follower);
	return is_ready;
}

static bool read_own_options(const struct options *options, struct git_options *git, GError **error)
{
	*git = (struct git_options){ git_url, git_branch, options->file ? options->file : "fabric.yaml",
				     allowed_signers, DEFAULT_GIT_INTERVAL_MS };
	if (!git_url && (git_branch || git_interval || allowed_signers))
		return error_set(error,
				 "--branch, --git-interval and --allowed-signers need a repository; add --git URL");
	if ((git_url && !*git_url) || (hook_command && !*hook_command))
		return error_set(error, "%s is empty; give it a value, or leave it out",
				 git_url && !*git_url ? "--git" : "--hook");
	if (git_url && simulation_is_declared(options))
		return error_set(
			error,
			"--sim declared needs a file on this machine; with --git, simulate a snapshot or a dump");
	if (hook_events && !hook_command)
		return error_set(error, "--hook-events needs a command; add --hook COMMAND");
	return api_check_options(&api_options, error) && (!hook_events || hook_check_events(hook_events, error)) &&
	       (!git_interval || arguments_read_duration("--git-interval", git_interval, &git->interval_ms, error));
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
	struct git_options git;
	sigset_t signals;

	/* Before any thread starts, so that all inherit it. */
	sigemptyset(&signals);
	sigaddset(&signals, SIGHUP);
	sigaddset(&signals, SIGINT);
	sigaddset(&signals, SIGTERM);
	pthread_sigmask(SIG_BLOCK, &signals, NULL);
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	/* Left to itself, glibc raises both until each thread's heap keeps the largest thing that it has held. */
	mallopt(M_MMAP_THRESHOLD, LARGE_BLOCK);
	mallopt(M_TRIM_THRESHOLD, 2 * LARGE_BLOCK);
	if (!read_own_options(options, &git, error) || !attach(&attachment, options, error))
		return EXIT_ERROR;
	g_autoptr(follower_t) follower = git_url ? follower_new(&git, attachment.state_dir, error) : NULL;

	if (git_url && !follower)
		return EXIT_ERROR;
	log_set_sink(journal_sink);
	bool served = serve(options, &attachment, follower, &signals, error);

	log_set_sink(NULL);
	return served && (!options->sim_save || save_simulation(options, &attachment, error)) ? EXIT_FINE : EXIT_ERROR;
}

static const GOptionEntry entries[] = {
	{ "priority", 0, 0, G_OPTION_ARG_INT, &priority,
	  "Stand for master with this priority, so that every manager can share one file", "0-15" },
	{ "listen", 0, 0, G_OPTION_ARG_FILENAME, (void *)&listen_on,
	  "Serve the map, metrics and status over HTTP; on loopback, unless an address is given", "[ADDRESS:]PORT" },
	{ "api", 0, 0, G_OPTION_ARG_FILENAME, (void *)&api_options.where,
	  "Serve UFM's REST calls to the clients of delegations; on loopback, unless an address is given",
	  "[ADDRESS:]PORT" },
	{ "api-clients", 0, 0, G_OPTION_ARG_FILENAME, (void *)&api_options.clients, "Admit the clients in this file",
	  "FILE" },
	{ "api-cert", 0, 0, G_OPTION_ARG_FILENAME, (void *)&api_options.certificate,
	  "Serve the API over TLS, with this certificate chain", "FILE" },
	{ "api-key", 0, 0, G_OPTION_ARG_FILENAME, (void *)&api_options.key, "The private key of that certificate",
	  "FILE" },
	{ "api-client-ca", 0, 0, G_OPTION_ARG_FILENAME, (void *)&api_options.client_ca,
	  "Trust clients' certificates from these authorities", "FILE" },
	{ "git", 0, 0, G_OPTION_ARG_FILENAME, (void *)&git_url,
	  "Follow a branch of this repository; -f is then within it", "URL" },
	{ "branch", 0, 0, G_OPTION_ARG_FILENAME, (void *)&git_branch, "Follow this one, not the repository's default",
	  "BRANCH" },
	{ "git-interval", 0, 0, G_OPTION_ARG_FILENAME, (void *)&git_interval, "Fetch this often, not every 30s",
	  "DURATION" },
	{ "allowed-signers", 0, 0, G_OPTION_ARG_FILENAME, (void *)&allowed_signers,
	  "Take only commits that these SSH keys have signed", "FILE" },
	{ "hook", 0, 0, G_OPTION_ARG_FILENAME, (void *)&hook_command,
	  "Run this for each chosen event, with the event as JSON on stdin", "COMMAND" },
	{ "hook-events", 0, 0, G_OPTION_ARG_FILENAME, (void *)&hook_events, "Choose these, not " HOOK_DEFAULT_EVENTS,
	  "EVENT,..." },
	G_OPTION_ENTRY_NULL,
};

const struct command run_command = { .name = "run",
				     .summary = "Be the subnet manager, and keep the fabric equal to the file",
				     .option_sets = OPTIONS_FILE | OPTIONS_FABRIC | OPTIONS_STATE,
				     .entries = entries,
				     .run = run };
