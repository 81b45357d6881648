/* It goes in rounds, since one answer tells what else there is to ask. */
#include "controller/fabric/discover/survey.h"

#include "controller/fabric/discover/questions.h"
#include "schema/base/bitset.h"
#include "schema/wire/nvidia.h"

enum {
	SAMPLE_SIZE = 8,     /* devices of one model that are asked before any has replied */
	SAMPLE_TIMEOUTS = 2, /* that all the attempts at one of those take together */
};

/* Whether a node has an item. */
enum support { UNTRIED, BEING_TRIED, DROPPED_SAMPLE, HAS, REFUSES, DROPS };

struct model_item {
	uint8_t sampled;
	bool replied;
};

/* Devices with one vendor, device ID and revision. */
struct device_model {
	struct model_item items[VENDOR_ITEM_COUNT];
};

struct surveyed_node {
	uint32_t model;
	uint8_t support[VENDOR_ITEM_COUNT];
};

struct request {
	struct question question;
	bool is_sample;
};

struct survey {
	struct fabric *fabric;
	const struct survey_options *options;
	unsigned items; /* the topics, and what they rest on */
	struct mad_engine *engine;
	struct surveyed_node *nodes;
	VEC(struct device_model) models;
	struct idmap asked;
	bool is_last_pass, stopping;
};

static void group_models(struct survey *work)
{
	struct idmap by_identity = { 0 };

	for (uint32_t n = 0; n < work->fabric->nodes.count; n++) {
		const uint8_t *info = fabric_node(work->fabric, n)->info;
		uint64_t identity = field_get64(info, NI_VENDOR_ID) << 40 ^ field_get64(info, NI_DEVICE_ID) << 24 ^
				    field_get(info, NI_REVISION);

		if (idmap_get(&by_identity, identity) == NONE) {
			idmap_put(&by_identity, identity, (uint32_t)work->models.count);
			vec_push(&work->models, (struct device_model){ 0 });
		}
		work->nodes[n].model = idmap_get(&by_identity, identity);
	}
	idmap_clear(&by_identity);
}

static struct surveyed_node *node_of(const struct survey *work, const struct question *question)
{
	return &work->nodes[fabric_port(work->fabric, question->port)->node];
}

static struct model_item *model_item_of(const struct survey *work, const struct question *question)
{
	return &work->models.items[node_of(work, question)->model].items[question->item];
}

static uint64_t id_of(const struct survey *work, const struct question *question)
{
	bool of_node = vendor_layout(question->item)->of_node;
	uint64_t port = of_node ? port_node(work->fabric, question->port)->first_port : question->port;

	return (port * VENDOR_ITEM_COUNT + question->item) << 32 | question->index;
}

static bool encode(void *context, const void *queued, struct mad_attempt *attempt)
{
	struct survey *work = context;
	const struct request *request = queued;
	const struct survey_options *options = work->options;

	if (request->is_sample && options->limits.retries >= SAMPLE_TIMEOUTS)
		attempt->timeout_ms = MAX(attempt->timeout_ms * SAMPLE_TIMEOUTS / (options->limits.retries + 1), 1);
	work->stopping |= options->stop && options->stop(options->context);
	return !work->stopping && question_encode(work->fabric, &request->question, options->by_lid, attempt);
}

/* A refusal of the modifier or of the data leaves hope for another port. */
static bool shows_support(const struct mad_reply *reply)
{
	return reply->outcome == MAD_ANSWERED ||
	       (reply->outcome == MAD_REFUSED && reply->status == UMAD_STATUS_INVALID_ATTR_VALUE);
}

static void take_reply(void *context, const void *queued, const struct mad_reply *reply)
{
	struct survey *work = context;
	const struct request *request = queued;
	const struct question *question = &request->question;
	const uint8_t *data =
		reply->outcome == MAD_ANSWERED ? reply->mad + vendor_layout(question->item)->offset : NULL;
	uint8_t *support = &node_of(work, question)->support[question->item];

	/* One that could not be sent says nothing of its model. */
	if (request->is_sample && !reply->attempts)
		model_item_of(work, question)->sampled--;
	model_item_of(work, question)->replied |= reply->outcome != MAD_SILENT;
	if (data && question_is_answered(work->fabric, question, data))
		vendor_put(work->fabric, question->port, question->item, question->index, data);
	if (reply->outcome == MAD_SILENT && request->is_sample) {
		*support = DROPPED_SAMPLE;
		idmap_put(&work->asked, id_of(work, question), NONE);
	} else if (*support == BEING_TRIED) {
		*support = shows_support(reply) ? HAS : reply->outcome == MAD_REFUSED ? REFUSES : DROPS;
	}
}

/* What a port does not know may be passed on to the manager on it, which need not answer. So those come last. */
static bool may_be_sample(const struct survey *work, const struct question *question)
{
	unsigned sampled = model_item_of(work, question)->sampled;

	if (node_of(work, question)->support[question->item] == DROPPED_SAMPLE)
		return false;
	return port_can(work->fabric, question->port, CAP_IS_SM) ? work->is_last_pass && !sampled
								 : sampled < SAMPLE_SIZE;
}

/* A node gets one question about an item until it has shown that it knows it. Returns whether it may get more. */
static bool ask(struct survey *work, const struct question *question, size_t *count)
{
	uint8_t *support = &node_of(work, question)->support[question->item];
	struct model_item *model = model_item_of(work, question);
	const struct request request = { *question, !model->replied };
	bool is_first = *support != HAS;

	if (*support == BEING_TRIED || *support >= REFUSES || (request.is_sample && !may_be_sample(work, question)))
		return false;
	if (idmap_get(&work->asked, id_of(work, question)) != NONE)
		return true;
	idmap_put(&work->asked, id_of(work, question), 0);
	model->sampled += request.is_sample;
	if (is_first)
		*support = BEING_TRIED;
	++*count;
	mad_engine_submit(work->engine, fabric_port(work->fabric, question->port)->node, is_first, &request);
	return !is_first;
}

static void ask_node(struct survey *work, const struct node *node, enum vendor_item item, size_t *count)
{
	fabric_each_port(wanted, node) {
		uint32_t p = vendor_layout(item)->of_node ? port_endport(work->fabric, wanted) : wanted;

		if (work->options->ports && !bitset_has(work->options->ports, wanted))
			continue;
		for (uint32_t index = question_next(work->fabric, p, item, 0); index != NONE;
		     index = question_next(work->fabric, p, item, index + 1))
			if (!ask(work, &(struct question){ p, index, item }, count))
				return;
	}
}

/* An aggregation node is a part of its switch. A device that drops the vendor's SMP would drop its class too. */
static bool is_worth_asking(const struct survey *work, uint32_t node, unsigned class)
{
	enum support general_info = work->nodes[node].support[VENDOR_FIRMWARE];

	return !node_is_aggregation(work->fabric, node) &&
	       (class != CLASS_NVIDIA || general_info == HAS || general_info == REFUSES);
}

static size_t ask_round(struct survey *work, unsigned class)
{
	size_t count = 0;

	for (enum vendor_item item = 0; item < VENDOR_ITEM_COUNT; item++) {
		if (!(work->items >> item & 1) || vendor_layout(item)->class != class)
			continue;
		for (uint32_t n = 0; n < work->fabric->nodes.count; n++)
			if (is_worth_asking(work, n, class))
				ask_node(work, fabric_node(work->fabric, n), item, &count);
	}
	return count;
}

static bool ask_class(struct survey *work, struct transport *transport, uint8_t class, GError **error)
{
	const struct spec_smp *limits = &work->options->limits;
	bool is_smp = class == UMAD_CLASS_SUBN_DIRECTED_ROUTE;
	const struct mad_client client = { .class =
						   is_smp && work->options->by_lid ? UMAD_CLASS_SUBN_LID_ROUTED : class,
					   .class_version = 1,
					   .request_size = sizeof(struct request),
					   .shortest_answer = is_smp ? SMP_DATA_OFFSET + SMP_DATA_SIZE : MAD_SIZE,
					   .busy_pause_ms = 10,
					   .silences_to_give_up = 2,
					   .encode = encode,
					   .done = take_reply };
	g_autoptr(mad_engine_t) engine = work->engine = mad_engine_new(
		transport, &client, work,
		(struct mad_limits){ limits->window, limits->window_per_node, limits->timeout_ms, limits->retries });

	for (unsigned pass = 0; pass < 2; pass++) {
		work->is_last_pass = pass;
		while (!work->stopping && ask_round(work, class))
			if (!mad_engine_drain(engine, error))
				return false;
	}
	return true;
}

bool survey(struct fabric *fabric, struct transport *transport, const struct survey_options *options, GError **error)
{
	if (!options->topics)
		return true;
	g_autofree struct surveyed_node *nodes = g_new0(struct surveyed_node, fabric->nodes.count);
	struct survey work = { fabric, options, options->topics, .nodes = nodes };

	for (enum vendor_item item = 0; item < VENDOR_ITEM_COUNT; item++)
		if (options->topics >> item & 1 && vendor_layout(item)->class == CLASS_NVIDIA)
			work.items |= 1 << VENDOR_FIRMWARE;
	vendor_forget(fabric, options->topics);
	vendor_note_asked(fabric, options->topics);
	group_models(&work);
	bool complete = ask_class(&work, transport, UMAD_CLASS_SUBN_DIRECTED_ROUTE, error);

	/* The answers to SMPs decide what these are asked. A local port with no QP1 leaves them unknown. */
	if (complete) {
		ask_class(&work, transport, CLASS_NVIDIA, NULL);
		ask_class(&work, transport, UMAD_CLASS_PERF_MGMT, NULL);
	}
	vec_free(&work.models);
	idmap_clear(&work.asked);
	return complete && (!work.stopping || error_set(error, "stopped before every device was asked"));
}
