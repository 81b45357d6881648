/* A view as JSON. */
#include <inttypes.h>

#include "controller/manager/daemon/journal.h"
#include "controller/manager/daemon/view.h"
#include "controller/report/history.h"
#include "controller/report/json.h"
#include "schema/base/date.h"
#include "schema/base/json.h"

enum { STATUS_FORMAT_VERSION = 1 };

const char *daemon_role_name(enum daemon_role role)
{
	static const char *const names[] = { "discovering", "standby", "master", "not-active", "observer" };

	return names[role];
}

const char *sync_state_name(enum sync_state sync)
{
	static const char *const names[] = { "unknown", "converging", "in-sync", "drifted", "failing" };

	return names[sync];
}

const char *branch_problem_name(enum branch_problem problem)
{
	static const char *const names[] = { "none",    "unreachable", "rewritten", "unsigned",
					     "invalid", "refused",     "waiting" };

	return names[problem];
}

const char *hold_cause_name(enum hold_cause cause)
{
	static const char *const names[] = { "operator", "health", "flapping" };

	return names[cause];
}

char *place_name(const struct fabric *fabric, const struct target *target, struct port_place place)
{
	uint32_t node = fabric ? fabric_find_node(fabric, place.node_guid) : NONE;
	GString *name = g_string_new(node == NONE ? ""
				     : target     ? target->identity->name[node]
						  : fabric_node(fabric, node)->description);

	if (!name->len)
		g_string_printf(name, "0x%016" PRIx64, place.node_guid);
	if (place.port_number)
		g_string_append_printf(name, ":%u", place.port_number);
	return g_string_free(name, FALSE);
}

char *daemon_view_name(const struct daemon_view *view, struct port_place place)
{
	return place_name(view->state->fabric, view->state->target, place);
}

void smp_counters_add(struct smp_counters *total, const struct smp_pipeline *smp)
{
	total->gets += smp_counters(smp)->gets;
	total->sets += smp_counters(smp)->sets;
	total->retries += smp_counters(smp)->retries;
	total->silent += smp_counters(smp)->silent;
}

static json_t *time_to_json(int64_t seconds)
{
	g_autofree char *text = date_format_time(seconds * G_USEC_PER_SEC);

	return seconds ? json_string(text) : json_null();
}

/* Absolute, since the client has a working directory of its own. */
static json_t *path_to_json(const char *path)
{
	g_autofree char *absolute = path ? g_canonicalize_filename(path, NULL) : NULL;
	g_autofree char *text = path ? g_filename_display_name(absolute) : NULL;

	return path ? json_string(text) : json_null();
}

static json_t *holds_to_json(const struct daemon_view *view)
{
	json_t *list = json_array();

	vec_each(hold, &view->state->holds) {
		g_autofree char *name =
			daemon_view_name(view, (struct port_place){ hold->node_guid, hold->port_number });

		json_array_append_new(
			list, json_pack("{s:s, s:o, s:i, s:s, s:s, s:s, s:o}", "subject", name, "node_guid",
					json_guid(hold->node_guid), "port", hold->port_number, "state",
					hold->disabled ? "disabled" : "drained", "cause", hold_cause_name(hold->cause),
					"reason", hold->reason, "since", time_to_json(hold->since)));
	}
	return list;
}

static json_t *quarantine_to_json(const struct daemon_state *state)
{
	json_t *list = json_array();

	vec_each(port, &state->quarantine) {
		g_autofree char *name = g_utf8_make_valid(port->name, -1);

		json_array_append_new(list, json_pack("{s:s, s:o, s:i, s:s, s:o}", "subject", name, "node_guid",
						      json_guid(port->place.node_guid), "port", port->place.port_number,
						      "reason", port->reason, "since", time_to_json(port->since)));
	}
	return list;
}

static json_t *peers_to_json(const struct daemon_state *state)
{
	static const char *const logs[] = { NULL, "same", "behind", "diverged", "failed" };
	json_t *list = json_array();

	vec_each(peer, &state->peers)
		json_array_append_new(list,
				      json_pack("{s:s, s:o, s:s, s:o, s:s?, s:s?}", "name", peer->name, "port_guid",
						json_guid(peer->port_guid), "state",
						peer->answered ? sm_state_name(peer->state) : "silent", "priority",
						peer->answered ? json_integer(peer->priority) : json_null(), "digest",
						*peer->digest ? peer->digest : NULL, "log",
						state->role == DAEMON_MASTER ? logs[peer->log.state] : NULL));
	return list;
}

static json_t *branch_to_json(const struct daemon_state *state)
{
	const struct branch_status *status = &state->branch_status;

	if (!state->branch)
		return json_null();
	return json_pack("{s:s, s:s?, s:s?, s:o, s:s?, s:s?}", "branch", state->branch, "commit",
			 *state->commit.id ? state->commit.id : NULL, "tip", *status->tip ? status->tip : NULL,
			 "fetched", time_to_json(status->fetched), "problem",
			 status->problem ? branch_problem_name(status->problem) : NULL, "reason",
			 status->problem ? status->reason : NULL);
}

uint64_t daemon_state_revision(const struct daemon_state *state)
{
	return state->head.number ? state->head.number : state->revision;
}

bool daemon_state_spec_is_recorded(const struct daemon_state *state)
{
	return state->head.number ? g_str_equal(state->head.digest, state->spec->digest) : !state->partitions_held;
}

static json_t *fabric_to_json(const struct daemon_state *state)
{
	const struct fabric *fabric = state->fabric;
	json_int_t switches = 0;
	json_int_t hosts = 0;
	json_int_t ends = 0;

	if (!fabric)
		return json_null();
	for (uint32_t n = 0; n < fabric->nodes.count; n++) {
		switches += fabric_node(fabric, n)->type == NODE_SWITCH;
		hosts += fabric_node(fabric, n)->type == NODE_ADAPTER && !node_is_aggregation(fabric, n);
	}
	vec_each(port, &fabric->ports)
		ends += port->peer != NONE;
	return json_pack("{s:I, s:I, s:I, s:s?}", "switches", switches, "hosts", hosts, "links", ends / 2, "engine",
			 state->target && state->role == DAEMON_MASTER ? engine_name(state->target->routing->engine)
								       : NULL);
}

static json_t *counters_to_json(const struct daemon_counters *counters)
{
	const struct {
		const char *name;
		uint64_t value;
	} counts[] = {
		{ "reconciles", counters->reconciles },
		{ "failed_reconciles", counters->failed_reconciles },
		{ "multicast_updates", counters->multicast_updates },
		{ "sweeps", counters->sweeps },
		{ "traps", counters->traps },
		{ "gets", counters->smp.gets },
		{ "sets", counters->smp.sets },
		{ "retries", counters->smp.retries },
		{ "timeouts", counters->smp.silent },
		{ "sa_requests", counters->sa.requests },
		{ "sa_refused", counters->sa.refused },
		{ "sa_malformed", counters->sa.malformed },
		{ "sa_throttled", counters->sa.throttled },
		{ "multicast_groups", counters->sa.groups },
		{ "multicast_members", counters->sa.members },
	};
	json_t *object = json_pack("{s:f}", "last_reconcile_seconds", counters->last_reconcile_seconds);

	for (size_t i = 0; i < G_N_ELEMENTS(counts); i++)
		json_object_set_new(object, counts[i].name, json_integer((json_int_t)counts[i].value));
	return object;
}

json_t *daemon_view_status(const struct daemon_view *view)
{
	const struct daemon_state *state = view->state;
	g_autofree char *file = state->file ? g_filename_display_name(state->file) : NULL;
	const char *origin = state->override ? "apply" : state->branch ? "git" : "file";
	json_t *status = json_pack(
		"{s:i, s:s, s:s, s:b, s:b, s:s, s:o, s:i, s:o, s:o}", "format_version", STATUS_FORMAT_VERSION, "role",
		daemon_role_name(state->role), "sync", sync_state_name(state->sync), "paused", state->paused,
		"partitions_held", state->partitions_held, "device", state->device, "port_guid",
		json_guid(state->port_guid), "priority", (int)state->priority, "started",
		time_to_json(view->counters.started), "last_reconcile", time_to_json(view->counters.last_reconcile));

	json_object_set_new(status, "version", json_string(FABCTL_VERSION));
	json_object_set_new(status, "spec",
			    json_pack("{s:s, s:I, s:b, s:s, s:s?, s:s?}", "digest", state->spec->digest, "revision",
				      (json_int_t)daemon_state_revision(state), "recorded",
				      daemon_state_spec_is_recorded(state), "origin", origin, "file", file, "override",
				      state->override));
	json_object_set_new(status, "revision",
			    state->head.number ? revision_to_json(&state->head, true) : json_null());
	json_object_set_new(status, "git", branch_to_json(state));
	json_object_set_new(status, "key_file", path_to_json(state->key_file));
	json_object_set_new(status, "fabric", fabric_to_json(state));
	json_object_set_new(status, "managers", peers_to_json(state));
	json_object_set_new(status, "holds", holds_to_json(view));
	json_object_set_new(status, "quarantine", quarantine_to_json(state));
	json_object_set_new(status, "counters", counters_to_json(&view->counters));
	json_object_set_new(status, "findings", findings_to_json(&state->findings));
	json_object_set_new(status, "events", json_deep_copy(view->events));
	return status;
}
