#include "controller/manager/git/follower.h"

#include <errno.h>
#include <unistd.h>

#include "schema/base/text.h"

enum { ROLE_CHECK_US = 250000 };
/* Each holds one of the control socket's few threads, and a fetch can hang for minutes. */
enum { MOST_RELOADS = 2 };

/* A tip is put to the daemon once, until one of these changes. */
struct question {
	char tip[HASH_SIZE], base[HASH_SIZE];
	enum daemon_role role;
};

struct follower {
	const struct git_options *options;
	struct branch branch;
	struct daemon *daemon;
	GThread *thread;
	atomic_bool stopping;
	atomic_uint reloads;

	GMutex wake_lock;
	GCond wake;
	bool is_woken;

	GMutex round_lock; /* over the rest */
	struct repository *repository;
	struct question answered;
	struct branch_status answer, status;
};

static bool fetch_first(void *context, struct commit *commit, GError **error)
{
	struct follower *follower = context;
	char tip[HASH_SIZE];

	if (repository_fetch(follower->repository, tip, error) &&
	    !repository_check(follower->repository, "", tip, commit, error) &&
	    !repository_load(follower->repository, commit, error))
		return true;
	g_prefix_error(error, "there is no earlier spec to start from, and ");
	return false;
}

static void publish(struct follower *follower, struct branch_status status)
{
	const struct branch_status *before = &follower->status;
	bool is_news = status.problem != before->problem ||
		       (status.problem > BRANCH_UNREACHABLE && !g_str_equal(status.tip, before->tip));
	bool is_refusal = status.problem != BRANCH_UNREACHABLE && status.problem != BRANCH_WAITING;
	bool is_told = status.problem == follower->answer.problem && before->problem == BRANCH_UNREACHABLE;
	struct journal *journal = daemon_journal(follower->daemon);

	if (is_news && status.problem && !is_told)
		journal_add(journal,
			    (struct event){ LOG_LEVEL_WARNING, is_refusal ? "refused" : "git", .cause = "commit" },
			    "%s", status.reason);
	else if (is_news && before->problem == BRANCH_UNREACHABLE)
		journal_add(journal, (struct event){ .level = LOG_LEVEL_INFO, .kind = "git" },
			    "%s can be fetched again", follower->branch.name);
	follower->status = status;
	daemon_report_branch(follower->daemon, &status);
}

/* One look at the branch. */
struct round {
	const struct change_options *options; /* an operator's; or NULL */
	struct question question;
	json_t *result;
	GError *error;
};

/* A commit has no options to be given. */
static void advise_on_disruption(GError *refusal)
{
	GString *message = g_string_new(refusal->message);

	g_string_replace(message, GATE_IF_MEANT,
			 "; if that is meant, add a commit whose message has the line `Allow-Disruption: yes`", 0);
	g_free(refusal->message);
	refusal->message = g_string_free(message, FALSE);
}

static enum branch_problem offer(struct follower *follower, struct round *round, struct commit *commit)
{
	const struct change_options *options = round->options ? round->options : &(struct change_options){ 0 };
	enum branch_problem problem = repository_load(follower->repository, commit, &round->error);
	bool is_refused = false;

	if (problem)
		return problem;
	round->result =
		daemon_take_commit(follower->daemon, commit, options, round->options, &is_refused, &round->error);
	g_clear_pointer(&commit->spec, spec_unref);
	if (round->result)
		return BRANCH_FINE;
	advise_on_disruption(round->error);
	g_prefix_error(&round->error, "commit %.12s %s: ", commit->mark.id, is_refused ? "was refused" : "must wait");
	return is_refused ? BRANCH_REFUSED : BRANCH_WAITING;
}

static bool is_answered(const struct follower *follower, const struct question *question)
{
	const struct question *answered = &follower->answered;

	return g_str_equal(answered->tip, question->tip) && g_str_equal(answered->base, question->base) &&
	       answered->role == question->role;
}

static struct branch_status look(struct follower *follower, struct round *round)
{
	struct question *question = &round->question;
	struct branch_status status = follower->status;
	struct commit commit = { 0 };

	status.problem =
		repository_fetch(follower->repository, status.tip, &round->error) ? BRANCH_FINE : BRANCH_UNREACHABLE;
	g_strlcpy(question->tip, status.tip, sizeof question->tip);
	g_strlcpy(commit.base, question->base, sizeof commit.base);
	if (!status.problem)
		status.fetched = g_get_real_time() / G_USEC_PER_SEC;
	if (!status.problem && !round->options && is_answered(follower, question)) {
		follower->answer.fetched = status.fetched;
		return follower->answer;
	}
	if (!status.problem && (round->options || !g_str_equal(question->tip, question->base))) {
		const char *base = round->options && round->options->accept_tip ? "" : question->base;

		status.problem = repository_check(follower->repository, base, status.tip, &commit, &round->error);
		status.problem = status.problem ? status.problem : offer(follower, round, &commit);
	}
	text_copy_inert(status.reason, sizeof status.reason, round->error ? round->error->message : "");
	/* The others may pass by themselves, as when a signer is added. */
	if (status.problem == BRANCH_FINE || status.problem == BRANCH_INVALID || status.problem == BRANCH_REFUSED) {
		follower->answered = *question;
		follower->answer = status;
	}
	return status;
}

static struct question read_question(const struct follower *follower)
{
	g_autoptr(daemon_view_t) view = daemon_view(follower->daemon);
	struct question question = { .role = view->state->role };

	g_strlcpy(question.base, view->state->commit.id, sizeof question.base);
	return question;
}

/*
 * The base is read before the fetch, so that it is never newer than the tip. If it moves meanwhile, as it does in a
 * first pass or a takeover, an objection is out of date.
 */
static json_t *run_round(struct follower *follower, const struct change_options *options, GError **error)
{
	g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&follower->round_lock);
	struct round round = { .options = options };
	struct branch_status status;

	do {
		g_clear_error(&round.error);
		round.question = read_question(follower);
		status = look(follower, &round);
	} while (status.problem > BRANCH_UNREACHABLE &&
		 !g_str_equal(round.question.base, read_question(follower).base));
	if (!follower->stopping)
		publish(follower, status);
	if (round.error)
		g_propagate_error(error, round.error);
	return round.result;
}

static json_t *fetch_now(void *context, const struct change_options *options, GError **error)
{
	struct follower *follower = context;
	json_t *result = NULL;

	if (++follower->reloads <= MOST_RELOADS)
		result = run_round(follower, options, error);
	else
		error_set(error, "earlier reloads still wait for %s; check the Git server, and try again",
			  follower->branch.name);
	follower->reloads--;
	g_prefix_error(error, "the last good revision stays in force, because ");
	return result;
}

struct follower *follower_new(const struct git_options *options, const char *state_dir, GError **error)
{
	if (g_path_is_absolute(options->path)) {
		error_set(error, "-f %s: with --git, name the file within the repository, as in -f fabric.yaml",
			  options->path);
		return NULL;
	}
	if (options->allowed_signers && access(options->allowed_signers, R_OK)) {
		error_set(error,
			  "--allowed-signers %s: %s; name a file in the form that ssh-keygen(1) gives under ALLOWED "
			  "SIGNERS",
			  options->allowed_signers, g_strerror(errno));
		return NULL;
	}
	struct follower *follower = g_new0(struct follower, 1);

	g_mutex_init(&follower->wake_lock);
	g_mutex_init(&follower->round_lock);
	g_cond_init(&follower->wake);
	follower->options = options;
	follower->repository = repository_new(options, state_dir, &follower->stopping);
	follower->branch = (struct branch){ repository_name(follower->repository), fetch_first, fetch_now, follower };
	return follower;
}

const struct branch *follower_branch(const struct follower *follower)
{
	return &follower->branch;
}

/* Returns whether it was woken. */
static bool pause_until(struct follower *follower, gint64 deadline)
{
	g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&follower->wake_lock);

	if (!follower->is_woken)
		g_cond_wait_until(&follower->wake, &follower->wake_lock, deadline);
	bool is_woken = follower->is_woken;

	follower->is_woken = false;
	return is_woken;
}

/* A manager that takes over looks at once, since its master may have died before it got to the tip. */
static void *follow(void *context)
{
	struct follower *follower = context;
	enum daemon_role last_role = DAEMON_DISCOVERING;
	gint64 due = 0;

	while (!follower->stopping) {
		enum daemon_role role = read_question(follower).role;
		gint64 now = g_get_monotonic_time();

		if (role != DAEMON_DISCOVERING && (role != last_role || now >= due)) {
			json_decref(run_round(follower, NULL, NULL));
			now = g_get_monotonic_time();
			due = now + (gint64)follower->options->interval_ms * 1000;
		}
		last_role = role;
		if (pause_until(follower,
				role == DAEMON_DISCOVERING ? now + ROLE_CHECK_US : MIN(due, now + ROLE_CHECK_US)))
			due = 0;
	}
	return NULL;
}

void follower_start(struct follower *follower, struct daemon *daemon)
{
	follower->daemon = daemon;
	follower->thread = g_thread_new("git", follow, follower);
}

void follower_wake(struct follower *follower)
{
	g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&follower->wake_lock);

	follower->is_woken = true;
	g_cond_signal(&follower->wake);
}

void follower_stop(struct follower *follower)
{
	follower->stopping = true;
	follower_wake(follower);
	if (follower->thread)
		g_thread_join(g_steal_pointer(&follower->thread));
}

void follower_free(struct follower *follower)
{
	if (!follower)
		return;
	repository_free(follower->repository);
	g_mutex_clear(&follower->wake_lock);
	g_mutex_clear(&follower->round_lock);
	g_cond_clear(&follower->wake);
	g_free(follower);
}
