/* The `what_if` member of a report. */
#include "controller/report/what_if.h"
#include "schema/base/json.h"

static json_t *names_to_json(const name_list *names)
{
	json_t *list = json_array();

	vec_each(name, names)
		json_array_append_new(list, json_string(*name));
	return list;
}

static json_t *cut_off_to_json(const struct reported_failure *failure)
{
	json_t *partitions = json_array();

	vec_each(loss, &failure->partitions)
		json_array_append_new(partitions,
				      json_pack("{s:s, s:I, s:o}", "name", loss->name, "members",
						(json_int_t)loss->members, "hosts", names_to_json(&loss->hosts)));
	return json_pack("{s:o, s:o, s:o, s:b}", "hosts", names_to_json(&failure->hosts), "switches",
			 names_to_json(&failure->switches), "partitions", partitions, "manager",
			 failure->loses_manager);
}

static json_t *failure_to_json(const struct what_if *what_if, const struct reported_failure *failure)
{
	static const char *const kinds[FAILURE_KINDS] = { "switch", "cable", "switch-with-hosts" };

	return json_pack("{s:s, s:s, s:s*, s:b, s:o, s:s?, s:I, s:s?, s:s?, s:I, s:I, s:b, s:o, s:o}", "without",
			 failure->name, "kind", what_if->tries_each ? kinds[failure->kind] : "named", "far_end",
			 failure->far_end, "splits", failure_splits(failure), "cut_off", cut_off_to_json(failure),
			 "standby", failure->standby, "pairs_until_rerouted", (json_int_t)failure->pairs_waiting,
			 "unroutable", failure->unroutable, "engine", failure->engine, "switches_rewritten",
			 (json_int_t)failure->switches_rewritten, "routes_rewritten",
			 (json_int_t)failure->routes_rewritten, "new_path_sls", failure->moves_path_sls, "bandwidth",
			 json_real_or_null(failure->bandwidth), "warnings", names_to_json(&failure->warnings));
}

json_t *what_if_to_json(const struct what_if *what_if)
{
	static const char *const baselines[] = { "installed", "planned", "cold" };
	json_t *failures = json_array();

	vec_each(failure, &what_if->failures)
		json_array_append_new(failures, failure_to_json(what_if, failure));
	return json_pack("{s:s, s:s, s:s, s:f, s:o}", "baseline", baselines[what_if->baseline], "manager",
			 what_if->manager, "engine", what_if->engine, "bandwidth", what_if->bandwidth, "failures",
			 failures);
}
