/* GLib would have to fork to unblock signals, and a fork of a large daemon stalls all its threads. */
#include "schema/base/process.h"

#include <errno.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
	STREAMS = 3,
	FIRST_PAUSE_US = 500,
	LONGEST_PAUSE_US = 50000,
	GRACE_US = G_USEC_PER_SEC,
	OUTPUT_LIMIT = 256 << 20
};

static char **make_environment(const char *const *additions)
{
	char **environment = g_get_environ();

	for (; additions && *additions; additions++) {
		g_auto(GStrv) pair = g_strsplit(*additions, "=", 2);

		environment = pair[1] ? g_environ_setenv(environment, pair[0], pair[1], TRUE)
				      : g_environ_unsetenv(environment, pair[0]);
	}
	return environment;
}

/* Returns an errno. */
static int spawn(const struct process *process, const int streams[STREAMS], pid_t *child)
{
	g_auto(GStrv) environment = make_environment(process->environment);
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;
	sigset_t none, all;

	sigemptyset(&none);
	sigfillset(&all);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setsigmask(&attributes, &none);
	posix_spawnattr_setsigdefault(&attributes, &all);
	/* A session of its own has no terminal to ask for a password on. */
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETSID);
	posix_spawn_file_actions_init(&actions);
	for (int stream = 0; stream < STREAMS; stream++)
		posix_spawn_file_actions_adddup2(&actions, streams[stream], stream);
	posix_spawn_file_actions_addclosefrom_np(&actions, STREAMS);
	int cause = posix_spawnp(child, process->arguments[0], &actions, &attributes, (char *const *)process->arguments,
				 environment);

	posix_spawn_file_actions_destroy(&actions);
	posix_spawnattr_destroy(&attributes);
	return cause;
}

/* A signal is pending while the thread that would take it is the one that waits here. */
static bool is_cancelled(const struct process *process)
{
	sigset_t pending;

	sigpending(&pending);
	return (process->cancelled && *process->cancelled) || sigismember(&pending, SIGTERM) ||
	       sigismember(&pending, SIGINT);
}

/* Returns whether it has ended. It is left for waitpid(), so that its id stays its own. */
static bool await(pid_t child, gint64 deadline, const struct process *cancellable)
{
	for (gulong pause = FIRST_PAUSE_US;; pause = MIN(pause + pause / 4, LONGEST_PAUSE_US)) {
		siginfo_t state = { 0 };

		if (waitid(P_PID, (id_t)child, &state, WEXITED | WNOHANG | WNOWAIT) || state.si_pid)
			return true;
		if (g_get_monotonic_time() >= deadline || (cancellable && is_cancelled(cancellable)))
			return false;
		g_usleep(pause);
	}
}

static bool finish(struct process *process, pid_t child, GError **error)
{
	bool has_ended = await(child, g_get_monotonic_time() + (gint64)process->timeout_s * G_USEC_PER_SEC, process);
	int state = 0;

	if (!has_ended) {
		kill(-child, SIGTERM);
		await(child, g_get_monotonic_time() + GRACE_US, NULL);
		kill(-child, SIGKILL);
	}
	waitpid(child, &state, 0);
	process->status = WEXITSTATUS(state);
	if (!has_ended && is_cancelled(process))
		return error_set(error, "%s was stopped, since fabctl is stopping", process->arguments[0]);
	if (!has_ended)
		return error_set(error, "%s did not finish within %u s", process->arguments[0], process->timeout_s);
	return WIFEXITED(state) ||
	       error_set(error, "%s was killed by signal %d", process->arguments[0], WTERMSIG(state));
}

static char *read_stream(int stream)
{
	size_t size = (size_t)CLAMP(lseek(stream, 0, SEEK_END), 0, OUTPUT_LIMIT);
	char *text = g_malloc(size + 1);
	ssize_t got = pread(stream, text, size, 0);

	text[MAX(got, 0)] = '\0';
	return text;
}

bool process_run(struct process *process, GError **error)
{
	const char *input = process->input ? process->input : "";
	int streams[STREAMS];
	pid_t child = 0;

	/* Files in memory, unlike pipes, never make either side wait. */
	for (int stream = 0; stream < STREAMS; stream++)
		streams[stream] = memfd_create("fabctl", MFD_CLOEXEC);
	int cause =
		pwrite(streams[STDIN_FILENO], input, strlen(input), 0) < 0 ? errno : spawn(process, streams, &child);
	bool has_run = cause ? error_set(error, "cannot run %s: %s; check that it is installed", process->arguments[0],
					 g_strerror(cause))
			     : finish(process, child, error);

	process->output = read_stream(streams[STDOUT_FILENO]);
	process->errors = read_stream(streams[STDERR_FILENO]);
	for (int stream = 0; stream < STREAMS; stream++)
		close(streams[stream]);
	return has_run;
}

void process_clear(struct process *process)
{
	g_clear_pointer(&process->output, g_free);
	g_clear_pointer(&process->errors, g_free);
}
