#include "controller/fabric/discover/path_sls.h"

#include "schema/fabric/routes.h"
#include "schema/wire/sa.h"

enum { MOST_QUERIES = 1000000, MOST_MS = 20000, WINDOW = 16, TIMEOUT_MS = 1000, ATTEMPTS = 2 };

struct query {
	uint32_t tid; /* 0: the slot is free */
	uint16_t source, destination;
	unsigned attempts;
	uint64_t deadline;
};

/* One LID of a host. */
struct end {
	uint16_t lid;
	uint16_t first; /* the lowest such LID on its switch */
};

struct survey {
	struct transport *transport;
	struct mad_address sa;
	VEC(struct end) ends;
	struct path_sls *sls;
	struct query window[WINDOW];
	uint32_t sent;
	unsigned pending;
	unsigned silences; /* in a row */
	uint64_t deadline;
	bool stopped;
	bool fell_silent;
};

static uint64_t now(const struct survey *survey)
{
	return survey->transport->ops->now(survey->transport);
}

static void send_query(struct survey *survey, struct query *query)
{
	uint8_t mad[MAD_SIZE] = { 0 };

	query->tid = ++survey->sent;
	query->attempts++;
	query->deadline = now(survey) + TIMEOUT_MS;
	field_set(mad, MAD_BASE_VERSION, UMAD_BASE_VERSION);
	field_set(mad, MAD_CLASS, UMAD_CLASS_SUBN_ADM);
	field_set(mad, MAD_CLASS_VERSION, UMAD_SA_CLASS_VERSION);
	field_set(mad, MAD_METHOD, UMAD_METHOD_GET);
	field_set(mad, MAD_TID_LOW, query->tid);
	field_set(mad, MAD_ATTRIBUTE, UMAD_SA_ATTR_PATH_REC);
	field_set(mad, SA_COMPONENTS, PR_HAS_SLID | PR_HAS_DLID);
	field_set(mad + SA_HEADER_SIZE, PR_SLID, query->source);
	field_set(mad + SA_HEADER_SIZE, PR_DLID, query->destination);
	survey->stopped |= !survey->transport->ops->send(
		survey->transport, &(struct mad_packet){ survey->sa, mad, MAD_SIZE, false }, TIMEOUT_MS, NULL);
}

static void release(struct survey *survey, struct query *query)
{
	query->tid = 0;
	survey->pending--;
}

/* "Busy" is none: the query waits for its timeout, which gives the SA a rest. */
static bool is_answer(const struct survey *survey, const struct mad_packet *packet)
{
	return !packet->timed_out && packet->address.lid == survey->sa.lid &&
	       field_get(packet->data, MAD_CLASS) == UMAD_CLASS_SUBN_ADM &&
	       field_get(packet->data, MAD_METHOD) == UMAD_METHOD_GET_RESP &&
	       field_get(packet->data, MAD_ATTRIBUTE) == UMAD_SA_ATTR_PATH_REC &&
	       !(field_get(packet->data, MAD_STATUS) & UMAD_STATUS_BUSY);
}

/* A refusal is an answer too: the SA tells of no path in a partition that our port is not in. */
static void take_answer(struct survey *survey, const struct mad_packet *packet)
{
	const uint8_t *record = packet->data + SA_HEADER_SIZE;

	if (!is_answer(survey, packet))
		return;
	for (struct query *query = survey->window; query < survey->window + WINDOW; query++) {
		if (!query->tid || query->tid != field_get(packet->data, MAD_TID_LOW))
			continue;
		if (!field_get(packet->data, MAD_STATUS) && packet->length >= SA_HEADER_SIZE + PATH_RECORD_SIZE &&
		    field_get(record, PR_SLID) == query->source && field_get(record, PR_DLID) == query->destination)
			path_sls_set(survey->sls, query->source, query->destination, field_get(record, PR_SL));
		survey->silences = 0;
		release(survey, query);
	}
}

/* Waits for one packet, or for the oldest query to time out. */
static void await_answer(struct survey *survey)
{
	struct query *oldest = survey->window;
	struct mad_packet packet;
	uint64_t time = now(survey);

	for (struct query *query = survey->window; query < survey->window + WINDOW; query++)
		if (query->tid && (!oldest->tid || query->deadline < oldest->deadline))
			oldest = query;
	survey->stopped |= time >= survey->deadline;
	if (time < oldest->deadline) {
		enum transport_event event = survey->transport->ops->receive(survey->transport, &packet,
									     (unsigned)(oldest->deadline - time), NULL);

		survey->stopped |= event == TRANSPORT_BROKEN;
		if (event == TRANSPORT_PACKET)
			take_answer(survey, &packet);
	} else if (oldest->attempts < ATTEMPTS && !survey->stopped) {
		send_query(survey, oldest);
	} else {
		survey->fell_silent |= ++survey->silences >= WINDOW;
		survey->stopped |= survey->fell_silent;
		release(survey, oldest);
	}
}

static void ask(struct survey *survey, uint16_t source, uint16_t destination)
{
	struct query *query = survey->window;

	while (survey->pending == WINDOW && !survey->stopped)
		await_answer(survey);
	survey->stopped |= survey->sent >= MOST_QUERIES;
	if (survey->stopped)
		return;
	while (query->tid)
		query++;
	*query = (struct query){ .source = source, .destination = destination };
	survey->pending++;
	send_query(survey, query);
}

/* The paths between switches, of whose two ends so many are not the first on their switch. */
static void ask_round(struct survey *survey, unsigned later_ends)
{
	vec_each(from, &survey->ends) {
		vec_each(to, &survey->ends)
			if (from->first != to->first &&
			    (unsigned)(from->lid != from->first) + (to->lid != to->first) == later_ends)
				ask(survey, from->lid, to->lid);
		if (survey->stopped)
			break;
	}
	while (survey->pending)
		await_answer(survey);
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
