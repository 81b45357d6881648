#include "controller/cli/change/terminal.h"

#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "schema/base/text.h"

enum {
	PIPE_PATIENCE_MS = 10000, /* a CI job's stdin may stay open and silent for ever */
	REDRAW_US = 100000,
	BAR_WIDTH = 24,
};

static const int stop_signals[] = { SIGINT, SIGTERM };
static volatile sig_atomic_t interrupted;
static int64_t last_drawn;

bool terminal_confirm(GError **error)
{
	struct pollfd input = { .fd = STDIN_FILENO, .events = POLLIN };
	bool terminal = isatty(STDIN_FILENO);
	char answer[64];

	fputs("\nApply these changes? Only `yes` goes ahead: ", stderr);
	bool answered = (terminal || poll(&input, 1, PIPE_PATIENCE_MS) > 0) && fgets(answer, sizeof answer, stdin);

	if (!terminal || !answered)
		fputc('\n', stderr);
	if (!answered)
		return error_set(error, "%s, so nothing was changed; pass --auto-approve, or apply a saved plan",
				 terminal ? "no answer" : "there is no terminal to ask on, and no answer on stdin");
	if (g_ascii_strcasecmp(g_strstrip(answer), "yes"))
		return error_set(error, "not approved, so nothing was changed");
	return true;
}

static void note_signal(G_GNUC_UNUSED int number)
{
	interrupted = 1;
}

static void draw_progress(size_t done, size_t total, const char *what, const char *doing)
{
	int64_t now = g_get_monotonic_time();

	if (total && now - last_drawn >= REDRAW_US && isatty(STDERR_FILENO)) {
		char bar[BAR_WIDTH + 1] = "";

		memset(bar, '#', MIN(done, total) * BAR_WIDTH / total);
		fprintf(stderr, "\r\033[K[%-*s] %s of %s %s%s", BAR_WIDTH, bar, text_count(done).text,
			text_count(total).text, what, doing);
		last_drawn = now;
	}
}

void terminal_clear_progress(void)
{
	if (last_drawn)
		fputs("\r\033[K", stderr);
	last_drawn = 0;
}

void terminal_show_failures(size_t done, size_t total)
{
	draw_progress(done, total, "failures", " tried");
}

static bool show_progress(G_GNUC_UNUSED void *context, enum stage stage, size_t done, size_t total)
{
	draw_progress(done, total, "Sets: ", stage_name(stage));
	return !interrupted;
}

static void handle_signals(void (*handler)(int))
{
	/* A second signal ends the process at once. */
	struct sigaction action = { .sa_handler = handler, .sa_flags = SA_RESETHAND | SA_RESTART };

	for (size_t i = 0; i < G_N_ELEMENTS(stop_signals); i++)
		sigaction(stop_signals[i], &action, NULL);
}

struct apply_options terminal_begin_apply(void)
{
	handle_signals(note_signal);
	return (struct apply_options){ .progress = show_progress };
}

bool terminal_end_apply(void)
{
	handle_signals(SIG_DFL);
	terminal_clear_progress();
	return interrupted;
}
