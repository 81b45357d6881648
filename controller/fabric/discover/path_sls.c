#include "controller/fabric/discover/path_sls.h"

#include "controller/fabric/mad/engine.h"
#include "schema/fabric/routes.h"
#include "schema/wire/sa.h"

enum { MOST_QUERIES = 1000000, MOST_MS = 20000, WINDOW = 16, TIMEOUT_MS = 1000, RETRIES = 1 };

struct query {
	uint16_t source, destination;
};

/* One LID of a host. */
struct end {
	uint16_t lid;
	uint16_t first; /* the lowest such LID on its switch */
};

struct survey {
	struct transport *transport;
	struct mad_engine *engine;
	struct mad_address sa;
	VEC(struct end) ends;
	struct path_sls *sls;
	uint32_t sent;
	unsigned silences; /* in a row */
	uint64_t deadline;
	bool stopped;
	bool fell_silent;
};

static uint64_t now(const struct survey *survey)
{
	return survey->transport->ops->now(survey->transport);
}

static bool encode_query(void *context, const void *request, struct mad_attempt *attempt)
{
	struct survey *survey = context;
	const struct query *query = request;

	survey->stopped |= survey->sent++ >= MOST_QUERIES || now(survey) >= survey->deadline;
	attempt->to = survey->sa;
	field_set(attempt->mad, MAD_METHOD, UMAD_METHOD_GET);
	field_set(attempt->mad, MAD_ATTRIBUTE, UMAD_SA_ATTR_PATH_REC);
	field_set(attempt->mad, SA_COMPONENTS, PR_HAS_SLID | PR_HAS_DLID);
	field_set(attempt->mad + SA_HEADER_SIZE, PR_SLID, query->source);
	field_set(attempt->mad + SA_HEADER_SIZE, PR_DLID, query->destination);
	return !survey->stopped;
}

/* A refusal is an answer too: the SA tells of no path in a partition that our port is not in. */
static void take_reply(void *context, const void *request, const struct mad_reply *reply)
{
	struct survey *survey = context;
	const struct query *query = request;

	if (reply->outcome != MAD_SILENT)
		survey->silences = 0;
	else if ((reply->attempts || !survey->stopped) && ++survey->silences >= WINDOW)
		survey->stopped = survey->fell_silent = true;
	if (reply->outcome != MAD_ANSWERED || reply->length < SA_HEADER_SIZE + PATH_RECORD_SIZE)
		return;
	const uint8_t *record = reply->mad + SA_HEADER_SIZE;

	if (field_get(record, PR_SLID) == query->source && field_get(record, PR_DLID) == query->destination)
		path_sls_set(survey->sls, query->source, query->destination, field_get(record, PR_SL));
}

static const struct mad_client path_queries = {
	.class = UMAD_CLASS_SUBN_ADM,
	.class_version = UMAD_SA_CLASS_VERSION,
	.request_size = sizeof(struct query),
	.busy_pause_ms = TIMEOUT_MS, /* which gives the SA a rest */
	.encode = encode_query,
	.done = take_reply,
};

/* The paths between switches, of whose two ends so many are not the first on their switch. */
static void ask_round(struct survey *survey, unsigned later_ends)
{
	vec_each(from, &survey->ends) {
		vec_each(to, &survey->ends)
			if (from->first != to->first &&
			    (unsigned)(from->lid != from->first) + (to->lid != to->first) == later_ends)
				mad_engine_submit(survey->engine, 0, false, &(struct query){ from->lid, to->lid });
		if (survey->stopped)
			break;
	}
	if (!mad_engine_drain(survey->engine, NULL))
		survey->stopped = true;
}

/* Whether each source was given, towards the first LID of every switch, the same SL as the first on its own. */
static bool sources_are_alike(const struct survey *survey)
{
	vec_each(from, &survey->ends)
		vec_each(to, &survey->ends) {
			unsigned sl = path_sls_get(survey->sls, from->lid, to->first);

			if (from->first != to->first &&
			    (sl == NO_SL || sl != path_sls_get(survey->sls, from->first, to->first)))
				return false;
		}
	return true;
}

static void find_ends(struct survey *survey, const struct fabric *fabric, const struct lid_map *lids)
{
	g_autofree uint16_t *first = g_new0(uint16_t, fabric->nodes.count);

	for (unsigned lid = 1; lid <= lids->top; lid++) {
		uint32_t port = lids->owner[lid];

		if (port == NONE || port_on_switch(fabric, port) || fabric_port(fabric, port)->peer == NONE ||
		    node_is_aggregation(fabric, fabric_port(fabric, port)->node))
			continue;
		uint32_t leaf = fabric_port(fabric, fabric_port(fabric, port)->peer)->node;

		if (!first[leaf])
			first[leaf] = (uint16_t)lid;
		vec_push(&survey->ends, (struct end){ (uint16_t)lid, first[leaf] });
	}
}

static struct mad_address address_of_sa(const struct fabric *fabric)
{
	const struct port *local = fabric_port(fabric, fabric->local_port);
	struct mad_address address = { .lid = (uint16_t)port_get(fabric, fabric->local_port, PI_SM_LID),
				       .qpn = 1,
				       .sl = (uint8_t)port_get(fabric, fabric->local_port, PI_SM_SL) };

	for (uint16_t i = 0; local->pkeys && i < local->pkey_count; i++)
		if ((local->pkeys[i] & PKEY_BASE) == PKEY_BASE)
			address.pkey_index = i;
	return address;
}

/* Coarse before fine, so that an answer that is cut short still covers every pair of switches. */
static void ask_all(struct survey *survey)
{
	ask_round(survey, 0);
	ask_round(survey, 1);
	if (!sources_are_alike(survey)) {
		ask_round(survey, 2);
		return;
	}
	vec_each(from, &survey->ends)
		survey->sls->from[from->lid] = survey->sls->from[from->first];
}

void discover_path_sls(const struct fabric *fabric, struct transport *transport, struct path_sls **held)
{
	struct survey survey = { .transport = transport, .sa = address_of_sa(fabric) };

	if (!survey.sa.lid)
		return;
	g_autoptr(lid_map_t) lids = lid_map_installed(fabric);

	find_ends(&survey, fabric, lids);
	g_autoptr(path_sls_t) sls = survey.sls = path_sls_new(lids->top, (unsigned)survey.ends.count);
	g_autoptr(mad_engine_t) engine = survey.engine = mad_engine_new(
		transport, &path_queries, &survey, (struct mad_limits){ WINDOW, WINDOW, TIMEOUT_MS, RETRIES });

	survey.deadline = now(&survey) + MOST_MS;
	if (sls)
		ask_all(&survey);
	vec_free(&survey.ends);
	/* A standby whose master dies while it asks needs the whole of the earlier answer. */
	if (!sls || !path_sls_span(sls) || (*held && survey.fell_silent))
		return;
	path_sls_free(*held);
	*held = path_sls_compact(sls);
}
