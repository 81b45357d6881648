#include "controller/manager/daemon/commands.h"

#include "controller/manager/daemon/m_key.h"
#include "controller/manager/daemon/reconciler.h"
#include "controller/manager/daemon/views.h"

struct commands {
	GMutex lock; /* over all the rest, and each command's `is_done` */
	GCond done;
	GQueue waiting;
	GThread *stand_in; /* or NULL */
	bool is_closed;
};

struct commands *commands_new(void)
{
	struct commands *commands = g_new0(struct commands, 1);

	g_mutex_init(&commands->lock);
	g_cond_init(&commands->done);
	commands->stand_in = g_thread_self();
	return commands;
}

void commands_free(struct commands *commands)
{
	g_mutex_clear(&commands->lock);
	g_cond_clear(&commands->done);
	g_free(commands);
}

void commands_hand_over(struct daemon *daemon)
{
	g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&daemon->commands->lock);

	daemon->commands->stand_in = NULL;
}

bool commands_are_waiting(const struct daemon *daemon)
{
	g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&daemon->commands->lock);

	return daemon->commands->waiting.length;
}

/* By the time that its caller hears of it, views show what it has done. */
static bool run(struct daemon *daemon, struct command *command)
{
	reconciler_begin_work(daemon);
	if (!command->run(daemon, command))
		return false;
	/* A spec that has just come into force may ask for the generated key, or opt out of it. */
	if (m_key_review(daemon))
		reconciler_pass(daemon, &(struct pass){ 0 }, NULL);
	views_publish(daemon);
	return true;
}

bool commands_serve(struct daemon *daemon)
{
	struct commands *commands = daemon->commands;
	bool any = false;

	g_mutex_lock(&commands->lock);
	for (unsigned left = commands->waiting.length; left; left--) {
		struct command *command = g_queue_pop_head(&commands->waiting);

		g_mutex_unlock(&commands->lock);
		bool is_done = run(daemon, command);

		g_mutex_lock(&commands->lock);
		any |= command->is_done = is_done;
		if (is_done)
			g_cond_broadcast(&commands->done);
		else
			g_queue_push_tail(&commands->waiting, command);
	}
	g_mutex_unlock(&commands->lock);
	return any;
}

void commands_close(struct daemon *daemon)
{
	struct commands *commands = daemon->commands;
	g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&commands->lock);

	commands->is_closed = true;
	g_queue_clear(&commands->waiting);
	g_cond_broadcast(&commands->done);
}

json_t *commands_call(struct daemon *daemon, struct command *command, GError **error)
{
	struct commands *commands = daemon->commands;

	g_mutex_lock(&commands->lock);
	bool stands_in = commands->stand_in == g_thread_self();

	command->loop_runs = !stands_in;
	if (!commands->is_closed)
		g_queue_push_tail(&commands->waiting, command);
	responder_wake(daemon->responder, WAKE_LOOK);
	while (!command->is_done && !commands->is_closed) {
		if (!stands_in) {
			g_cond_wait(&commands->done, &commands->lock);
			continue;
		}
		g_mutex_unlock(&commands->lock);
		commands_serve(daemon);
		g_mutex_lock(&commands->lock);
	}
	g_mutex_unlock(&commands->lock);
	if (!command->is_done) {
		g_clear_pointer(&command->result, json_decref);
		error_set(error, "the daemon is stopping, and has not finished this");
	}
	if (command->error)
		g_propagate_error(error, command->error);
	return command->result;
}

bool commands_call_for_success(struct daemon *daemon, struct command *command, GError **error)
{
	GError *cause = NULL;

	json_decref(commands_call(daemon, command, &cause));
	if (cause)
		g_propagate_error(error, cause);
	return !cause;
}
