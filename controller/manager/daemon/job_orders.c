/* `job start` and `job end`. daemon.h declares them. */
#include "controller/manager/daemon/agenda.h"
#include "controller/manager/daemon/daemon.h"
#include "controller/manager/daemon/election.h"
#include "controller/manager/daemon/interventions.h"
#include "controller/manager/daemon/model.h"
#include "controller/manager/daemon/offer.h"
#include "controller/manager/daemon/storage.h"
#include "controller/manager/daemon/watch.h"
#include "policies/cabling/summary.h"
#include "policies/verify/ring_shares.h"
#include "schema/base/json.h"
#include "schema/base/text.h"
#include "schema/spec/arguments.h"
#include "schema/state/jobs.h"

struct job_command {
	struct command command;
	struct job_order order;
};

/* A job runs without its servers that are down, or that have no adapter. */
static bool select_members(struct daemon *daemon, const struct job_order *order, struct job *job, json_t *result,
			   GError **error)
{
	g_autoptr(arena_t) arena = arena_new();
	g_autoptr(GPtrArray) missing = g_ptr_array_new();
	const struct scope scope = model_scope(daemon, arena, storage_memory(daemon));
	struct selectors selectors;
	port_list ports = { 0 };
	bool is_selected = arguments_read_selectors(arena, scope.spec, order->selectors, &selectors, error) &&
			   servers_select(&scope, &selectors, &ports, missing, error);
	char *absent = arena_strdup(arena, names_summary(arena, (const char *const *)missing->pdata, missing->len));

	text_make_inert(absent);
	if (is_selected && !ports.count)
		is_selected =
			error_set(error,
				  "`%s` selects no host that is up; give the name of a server or an adapter, a port "
				  "GUID, or another selector",
				  absent);
	if (is_selected) {
		vec_each(port, &ports)
			vec_push(&job->port_guids, fabric_port(scope.fabric, *port)->guid);
		json_object_update_new(
			result, json_pack("{s:I, s:I, s:s?}", "ports", (json_int_t)ports.count, "servers",
					  (json_int_t)ring_among(arena, &scope, ports.items, ports.count).servers,
					  "left_out", missing->len ? absent : NULL));
	}
	vec_free(&ports);
	return is_selected;
}

static bool is_repeated(const struct job *known, const struct job *job)
{
	return known && known->moves_others == job->moves_others && known->port_guids.count == job->port_guids.count &&
	       !memcmp(known->port_guids.items, job->port_guids.items, job->port_guids.count * sizeof(uint64_t));
}

/* A scheduler that has had no answer asks again, which changes nothing. */
static bool change_jobs(struct daemon *daemon, const struct job_order *order, json_t *result, GError **error)
{
	struct memory *memory = storage_memory(daemon);
	const struct job *known = jobs_find(memory->jobs, order->name);
	struct job job = { .since = daemon_time(daemon) / 1000, .moves_others = order->moves_others };

	g_strlcpy(job.name, order->name, sizeof job.name);
	if (order->selectors && !select_members(daemon, order, &job, result, error))
		return false;
	bool changes = order->selectors ? !is_repeated(known, &job) : known != NULL;

	if (changes)
		memory_set_jobs(memory, order->selectors ? jobs_with(memory->jobs, &job)
							 : jobs_without(memory->jobs, order->name));
	vec_free(&job.port_guids);
	json_object_update_new(result, json_pack("{s:s, s:b}", "job", order->name, "changed", changes));
	return true;
}

static void describe_share(struct daemon *daemon, const struct target *target, size_t ring, json_t *result)
{
	g_autoptr(arena_t) arena = arena_new();
	const struct scope scope = { target->spec, model_fabric(daemon), target->identity };
	const struct tables tables = { .lids = target->lids, .routes = target->routing->routes };
	const struct ring_share share =
		ring_shares_measure(arena, &scope, &tables, TABLES_INTENDED, target->rings)[ring];

	json_object_set_new(result, "ring_bandwidth", json_real_or_null(share.bandwidth));
	vec_each(other, &share.sharers)
		json_array_append_new(json_object_get(result, "shares_links_with"),
				      json_string(ring_title(arena, &target->rings->list.items[*other])));
}

static void describe_ring(struct daemon *daemon, const char *name, json_t *result)
{
	const struct target *target = model_target(daemon);
	const struct rings *rings = target ? target->rings : NULL;
	const char *unrouted = rings ? target->routing->unrouted_rings
				     : "the routes take no notice of jobs; for that, the file needs "
				       "`routing: {traffic: partitions}`";

	json_object_update_new(result, json_pack("{s:n, s:[], s:s?}", "ring_bandwidth", "shares_links_with", "unrouted",
						 target ? unrouted : NULL));
	for (size_t i = 0; rings && i < rings->list.count; i++)
		if (rings->list.items[i].is_job && g_str_equal(rings->list.items[i].name, name))
			describe_share(daemon, target, i, result);
}

static const char *without_prefix(const char *name)
{
	return g_str_has_prefix(name, JOB_PREFIX) ? name + strlen(JOB_PREFIX) : name;
}

static char *describe_order(const struct job_order *order, const json_t *result)
{
	const char *left_out = json_text_of(result, "left_out");

	return g_strdup_printf("%s job %s%s%s", order->selectors ? "Starts" : "Ends", order->name,
			       *left_out ? ", without " : "", left_out);
}

static bool run_job(struct daemon *daemon, struct command *command)
{
	struct job_order *order = &((struct job_command *)command)->order;
	json_auto_t *result = offer_describe(daemon);
	GError **error = &command->error;

	if (!election_require_master(daemon, error) || !watch_refresh(daemon, error))
		return true;
	/* A job's own name may begin with the prefix too. */
	if (!order->selectors && !jobs_find(storage_memory(daemon)->jobs, order->name))
		order->name = without_prefix(order->name);
	if (!change_jobs(daemon, order, result, error))
		return true;
	g_autofree char *note = describe_order(order, result);

	model_advance(daemon);
	agenda_want_pass(daemon, "job %s", order->name);
	if (!intervention_carry_out(
		    daemon, &(struct pass){ .by = record_authorship("job", order->author, note), .result = result },
		    error))
		return true;
	if (order->selectors)
		describe_ring(daemon, order->name, result);
	command->result = json_incref(result);
	return true;
}

json_t *daemon_job(struct daemon *daemon, const struct job_order *order, GError **error)
{
	struct job_command command = { { .run = run_job }, *order };
	const char *name = order->selectors ? order->name : without_prefix(order->name);
	char inert[JOB_NAME_SIZE];

	text_copy_inert(inert, sizeof inert, name);
	if (*inert && g_str_equal(inert, name))
		return commands_call(daemon, &command.command, error);
	error_set(error, "a job's name must have 1 to %d bytes, all printable", JOB_NAME_SIZE - 1);
	return NULL;
}
