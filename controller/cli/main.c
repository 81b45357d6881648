/* Picks the command, parses its options, and turns its outcome into an exit status. */
#include <locale.h>
#include <stdio.h>
#include <unistd.h>

#include "controller/cli/options.h"
#include "schema/base/log.h"

static const struct command_group *const groups[] = { &change_commands, &history_commands, &read_commands,
						      &daemon_commands, &observe_commands, &convert_commands };

static void print_usage(FILE *out)
{
	fputs("Usage: fabctl COMMAND [OPTION...]\n\nKeeps an InfiniBand fabric equal to a YAML file.\n", out);
	for (size_t g = 0; g < G_N_ELEMENTS(groups); g++) {
		fprintf(out, "\n%s:\n", groups[g]->title);
		for (const struct command *const *command = groups[g]->commands; *command; command++)
			fprintf(out, "  %-10s %s\n", (*command)->name, (*command)->summary);
	}
	fputs("\nRun `fabctl COMMAND --help` for its options.\n"
	      "Exit status: 0 fine, 1 error, 2 drift or pending changes.\n",
	      out);
}

static const struct command *find_command(const char *name)
{
	for (size_t g = 0; g < G_N_ELEMENTS(groups); g++)
		for (const struct command *const *command = groups[g]->commands; *command; command++)
			if (g_str_equal((*command)->name, name))
				return *command;
	return NULL;
}

/* Options may come before the command too, so it is the first word that names one. */
static int find_command_word(int argc, char **argv)
{
	for (int i = 1; i < argc; i++) {
		if (find_command(argv[i]))
			return i;
		if (argv[i][0] != '-' && (i == 1 || argv[i - 1][0] != '-'))
			break;
	}
	return 0;
}

static enum exit_status without_command(const char *word, const char *next)
{
	if (word && (g_str_equal(word, "--version") || g_str_equal(word, "version"))) {
		puts("fabctl " FABCTL_VERSION);
		return EXIT_FINE;
	}
	if (word && (g_str_equal(word, "--help") || g_str_equal(word, "-h") || g_str_equal(word, "help"))) {
		if (next && find_command(next))
			options_print_help(find_command(next));
		else
			print_usage(stdout);
		return EXIT_FINE;
	}
	if (word)
		log_error("`%s` is not a command; `fabctl --help` lists them", word);
	else
		print_usage(stderr);
	return EXIT_ERROR;
}

int main(int argc, char **argv)
{
	setlocale(LC_CTYPE, "");
	int word = find_command_word(argc, argv);

	if (!word)
		return (int)without_command(argv[1], argc > 2 ? argv[2] : NULL);
	const struct command *command = find_command(argv[word]);
	g_autoptr(GError) error = NULL;
	struct options options = { 0 };
	enum exit_status status = EXIT_ERROR;

	memmove((void *)&argv[word], (void *)&argv[word + 1], (size_t)(argc - word) * sizeof *argv);
	if (options_parse(&options, command, argv, &error))
		status = command->run(&options, &error);
	if (error)
		log_error("%s", error->message);
	options_clear(&options);
	return (int)status;
}
