#include "controller/manager/git/repository.h"

#include <errno.h>
#include <stdlib.h>

#include "schema/base/file.h"
#include "schema/base/process.h"
#include "schema/base/text.h"
#include "schema/spec/load.h"

enum { TIMEOUT_S = 300, ERRORS_SHOWN = 3 };

#define TIP_REF "refs/fabctl/tip"

struct repository {
	const struct git_options *options;
	const atomic_bool *cancelled;
	char *name;
	char *credentials; /* those in the URL, with their "@"; or NULL */
	char *directory, *git_dir, *work_tree;
	bool is_made;
};

/* A token may stand for the user, and a password may have an "@" or a "/" that nobody has escaped. */
static char *find_credentials(const char *url)
{
	g_autoptr(GRegex) pattern = g_regex_new("(?<=://)([^/]*:(?!\\d+/)[^/]*/.*@|[^/]*@)", 0, 0, NULL);
	g_autoptr(GMatchInfo) match = NULL;

	return g_regex_match(pattern, url, 0, &match) ? g_match_info_fetch(match, 0) : NULL;
}

/* Git and its helpers quote the credentials whole, in part, or decoded. Release with g_free(). */
static char *without_credentials(const struct repository *repository, const char *text)
{
	g_autoptr(GString) valid = g_string_new(NULL);
	g_autoptr(GRegex) user = g_regex_new("[^\\s'/]*@", 0, 0, NULL);
	g_autofree char *copy = g_utf8_make_valid(text, -1);

	if (!repository->credentials)
		return g_steal_pointer(&copy);
	g_string_replace(g_string_assign(valid, copy), repository->credentials, "", 0);
	return g_regex_replace_literal(user, valid->str, -1, 0, "", 0, NULL);
}

struct repository *repository_new(const struct git_options *options, const char *state_dir,
				  const atomic_bool *cancelled)
{
	struct repository *repository = g_new(struct repository, 1);
	g_autofree char *directory = g_build_filename(state_dir, "git", NULL);
	g_autofree char *url = g_utf8_make_valid(options->url, -1);

	*repository = (struct repository){ options, cancelled, .credentials = find_credentials(url),
					   .directory = g_canonicalize_filename(directory, NULL) };
	g_autofree char *shown = without_credentials(repository, url);

	repository->name = options->branch ? g_strdup_printf("%s of %s", options->branch, shown) : g_strdup(shown);
	text_make_inert(repository->name);
	repository->git_dir = g_build_filename(repository->directory, "objects.git", NULL);
	repository->work_tree = g_build_filename(repository->directory, "tree", NULL);
	return repository;
}

void repository_free(struct repository *repository)
{
	g_free(repository->name);
	g_free(repository->credentials);
	g_free(repository->directory);
	g_free(repository->git_dir);
	g_free(repository->work_tree);
	g_free(repository);
}

const char *repository_name(const struct repository *repository)
{
	return repository->name;
}

enum reach { LOCAL, REMOTE };

/* Only a fetch gets this machine's configuration, for its credentials and proxies: it could name filters. */
static bool run(const struct repository *repository, enum reach reach, const char *const *arguments,
		struct process *git, GError **error)
{
	enum { LOCAL_ONLY = 4 }; /* the first few of these */
	static const char *const environment[] = { "GIT_CONFIG_NOSYSTEM=1",
						   "GIT_CONFIG_GLOBAL=/dev/null",
						   "GIT_CONFIG_COUNT",
						   "GIT_CONFIG_PARAMETERS",
						   "GIT_TERMINAL_PROMPT=0",
						   "GIT_INDEX_FILE",
						   "GIT_WORK_TREE",
						   "LC_ALL=C",
						   NULL };
	const char *const common[] = { "git",
				       "--git-dir",
				       repository->git_dir,
				       "--no-replace-objects",
				       "-c",
				       "core.hooksPath=/dev/null",
				       "-c",
				       "gc.autoDetach=false",
				       NULL };
	g_autoptr(GStrvBuilder) builder = g_strv_builder_new();

	g_strv_builder_addv(builder, (const char **)common);
	g_strv_builder_addv(builder, (const char **)arguments);
	g_auto(GStrv) words = g_strv_builder_end(builder);

	*git = (struct process){ (const char *const *)words, reach == REMOTE ? environment + LOCAL_ONLY : environment,
				 .timeout_s = TIMEOUT_S, .cancelled = repository->cancelled };
	return process_run(git, error);
}

#define WORDS(...) ((const char *const[]){ __VA_ARGS__, NULL })

/* Its output without the last newline, to be released with g_free(); or NULL. */
static char *ask(const struct repository *repository, enum reach reach, const char *const *arguments, GError **error)
{
	g_auto(process_t) git = { 0 };

	if (!run(repository, reach, arguments, &git, error))
		return NULL;
	if (!git.status)
		return g_strchomp(g_steal_pointer(&git.output));
	g_autofree char *said = without_credentials(repository, g_strstrip(g_strdelimit(git.errors, "\r\n", ' ')));

	error_set(error, "git says: %.400s", said);
	return NULL;
}

static bool tell(const struct repository *repository, enum reach reach, const char *const *arguments, GError **error)
{
	g_autofree char *output = ask(repository, reach, arguments, error);

	return output;
}

static bool make_clone(struct repository *repository, GError **error)
{
	if (repository->is_made)
		return true;
	file_remove_tree(repository->directory);
	if (g_mkdir_with_parents(repository->work_tree, 0700))
		return error_set(error, "cannot make %s: %s", repository->directory, g_strerror(errno));
	repository->is_made = tell(repository, LOCAL, WORDS("init", "--quiet", "--bare", "--template="), error);
	return repository->is_made;
}

bool repository_fetch(struct repository *repository, char tip[HASH_SIZE], GError **error)
{
	const struct git_options *options = repository->options;
	g_autofree char *refspec = options->branch ? g_strconcat("+refs/heads/", options->branch, ":" TIP_REF, NULL)
						   : g_strdup("+HEAD:" TIP_REF);
	g_autoptr(GError) cause = NULL;
	bool is_fetched =
		make_clone(repository, &cause) && tell(repository, REMOTE,
						       WORDS("fetch", "--quiet", "--no-tags", "--no-recurse-submodules",
							     "--no-write-fetch-head", "--", options->url, refspec),
						       &cause);
	g_autofree char *id =
		is_fetched ? ask(repository, LOCAL, WORDS("rev-parse", "--verify", TIP_REF "^{commit}"), &cause) : NULL;

	if (id)
		g_strlcpy(tip, id, HASH_SIZE);
	/* The clone itself may be at fault, as after a full disk. */
	repository->is_made &= id != NULL;
	return id || error_set(error, "%s cannot be fetched (%s); check the address, --branch and the credentials",
			       repository->name, cause->message);
}

static enum branch_problem check_ancestry(const struct repository *repository, const char *base, const char *tip,
					  GError **error)
{
	g_auto(process_t) git = { 0 };

	if (!run(repository, LOCAL, WORDS("merge-base", "--is-ancestor", base, tip), &git, error))
		return BRANCH_UNREACHABLE;
	if (!git.status)
		return BRANCH_FINE;
	error_set(error,
		  "the branch was rewritten: commit %.12s is no fast-forward from %.12s, which is in force; restore "
		  "the branch, or check the commit and run `fabctl reload --accept-tip` on the master",
		  tip, base);
	return BRANCH_REWRITTEN;
}

/* A key of root's own GnuPG keyring must not count. */
static enum branch_problem check_signatures(const struct repository *repository, const char *range, GError **error)
{
	g_autofree char *file = g_canonicalize_filename(repository->options->allowed_signers, NULL);
	g_autofree char *signers = g_strconcat("gpg.ssh.allowedSignersFile=", file, NULL);
	g_autofree char *list = ask(repository, LOCAL,
				    WORDS("-c", signers, "-c", "gpg.openpgp.program=false", "-c",
					  "gpg.x509.program=false", "log", "--reverse", "--format=%G? %H", range, "--"),
				    error);
	g_auto(GStrv) lines = g_strsplit(list ? list : "", "\n", -1);

	if (!list)
		return BRANCH_UNSIGNED;
	for (char **line = lines; *line; line++) {
		if (g_str_has_prefix(*line, "G "))
			continue;
		error_set(error,
			  "commit %.12s is not signed with a key in %s; sign it or take it off the branch, or check it "
			  "and run `fabctl reload --accept-tip` on the master once a signed commit follows",
			  strlen(*line) > 2 ? *line + 2 : "", repository->options->allowed_signers);
		return BRANCH_UNSIGNED;
	}
	return BRANCH_FINE;
}

static bool describe(const struct repository *repository, const char *range, struct commit *commit, GError **error)
{
	const char *tip = commit->mark.id;
	g_autofree char *messages = ask(repository, LOCAL, WORDS("log", "--format=%B", range, "--"), error);
	g_autofree char *depth =
		messages ? ask(repository, LOCAL, WORDS("rev-list", "--count", tip, "--"), error) : NULL;
	g_autofree char *heading =
		depth ? ask(repository, LOCAL,
			    WORDS("log", "-1", "--abbrev=12", "--format=%an <%ae>%n%h %s", tip, "--"), error)
		      : NULL;

	if (!heading)
		return false;
	g_auto(GStrv) lines = g_strsplit(heading, "\n", 2);
	g_autofree char *text = g_utf8_make_valid(messages, -1);

	commit->mark.depth = g_ascii_strtoull(depth, NULL, 10);
	commit->by = authorship_of("commit", lines[0], lines[1]);
	commit->allows_disruption =
		g_regex_match_simple("^Allow-Disruption: yes\\s*$", text, G_REGEX_CASELESS | G_REGEX_MULTILINE, 0);
	return true;
}

enum branch_problem repository_check(struct repository *repository, const char *base, const char *tip,
				     struct commit *commit, GError **error)
{
	g_autofree char *range = *base ? g_strconcat(base, "..", tip, NULL) : g_strconcat(tip, "^!", NULL);
	enum branch_problem problem = *base ? check_ancestry(repository, base, tip, error) : BRANCH_FINE;

	g_strlcpy(commit->mark.id, tip, sizeof commit->mark.id);
	if (!problem && repository->options->allowed_signers)
		problem = check_signatures(repository, range, error);
	return problem || describe(repository, range, commit, error) ? problem : BRANCH_UNREACHABLE;
}

static void report_invalid(const char *id, struct diags *diags, GError **error)
{
	g_autoptr(GString) text = g_string_new(NULL);
	size_t shown = 0;

	vec_each(diag, &diags->list) {
		if (diag->severity != SEVERITY_ERROR || shown++ >= ERRORS_SHOWN)
			continue;
		g_string_append(text, text->len ? " | " : "");
		if (diag->file)
			g_string_append_printf(text, "%s:%u:%u: ", diag->file, diag->line, diag->column);
		g_string_append(text, diag->message);
	}
	error_set(error, "commit %.12s does not load, with %zu error%s: %s", id, diags->errors,
		  text_plural(diags->errors), text->str);
}

enum branch_problem repository_load(struct repository *repository, struct commit *commit, GError **error)
{
	g_auto(diags_t) diags = { 0 };

	if (!tell(repository, LOCAL,
		  WORDS("--work-tree", repository->work_tree, "read-tree", "--reset", "-u", commit->mark.id), error)) {
		repository->is_made = false;
		g_prefix_error(error, "commit %.12s cannot be checked out: ", commit->mark.id);
		return BRANCH_UNREACHABLE;
	}
	g_autofree char *root = realpath(repository->work_tree, NULL);

	commit->spec = spec_load_within(root ? root : repository->work_tree, repository->options->path, &diags);
	if (!commit->spec) {
		report_invalid(commit->mark.id, &diags, error);
		return BRANCH_INVALID;
	}
	record_hash_files(commit->spec, commit->mark.files);
	return BRANCH_FINE;
}
