#include "policies/routing/engine.h"

#include <zlib.h>

#include "policies/qos_lanes.h"
#include "policies/routing/amendments.h"
#include "policies/routing/rings/overlay.h"

/* Each version only adds to the one before, so one reader serves them all. */
enum { MEMORY_VERSION = 5 };
enum { CHECKSUM_SIZE = 4, HEADER_SIZE = 1 + CHECKSUM_SIZE, FLAGS_AT = HEADER_SIZE + 1 };
enum { FLAG_AUTOMATIC = 1, FLAG_NARROWED = 2, FLAG_SEVERAL_SLS = 4, FLAG_CLASSED = 8 };
enum { FLAG_MAY_IMPROVE = 16, FLAG_AWAITS_REBALANCE = 32, FLAG_AMENDED = 64, FLAG_RINGS = 128 };
enum { ONLY_SL_0 = 1 };

/* In the order that `auto` tries them. */
static const struct routing_engine *const engines[] = {
	&fat_tree_engine, &torus_engine, &dragonfly_engine, &layered_engine, &up_down_engine, &min_hop_engine,
};

/* The engine in use, and how large the fabric was when it was chosen. Failures only ever make a fabric smaller. */
struct choice {
	const struct routing_engine *engine;
	bool automatic;
	uint32_t links, populated;
	uint8_t sls, vls;   /* that it could have */
	bool narrowed;      /* by a link, not by the file */
	bool several_sls;   /* its paths have */
	uint16_t class_sls; /* the set that its SLs were shared out among. Empty if that is not known */
	const char *why;
	struct blob_reader amendments; /* to the remembered routes */
	bool had_rings;
	struct blob_reader overlay; /* its record */
};

static const struct routing_engine *find_engine(uint64_t engine)
{
	for (size_t i = 0; i < G_N_ELEMENTS(engines); i++)
		if (engines[i]->engine == engine)
			return engines[i];
	return NULL;
}

/* Engines size their tables by the lanes that they are granted, and a remembered choice grants them unasked. */
static bool is_possible(const struct choice *choice)
{
	return choice->engine && choice->sls >= 1 && choice->sls <= SL_COUNT && choice->vls < SL_COUNT &&
	       choice->vls >= choice->engine->least_vls;
}

/* Leaves job->recalled at the engine's own part. A damaged memory counts as none, since the tables are the truth. */
static bool recall_choice(struct routing_job *job, struct choice *choice, GError **error)
{
	const struct memory *memory = job->request->memory;
	struct blob_reader *reader = &job->recalled;

	if (!memory || !memory->routing || job->request->moves == MOVES_ALL)
		return true;
	reader->next = g_bytes_get_data(memory->routing, &reader->left);
	uint64_t version = blob_get(reader, 1);

	if (version > MEMORY_VERSION)
		return error_set(error,
				 "the routing memory has version %u, and this fabctl reads version %u; use the release "
				 "that wrote it, or start afresh with `fabctl apply --rebalance`",
				 (unsigned)version, MEMORY_VERSION);
	uint64_t checksum = blob_get(reader, CHECKSUM_SIZE);

	reader->failed |= checksum != crc32_z(0, reader->next, reader->left);
	choice->engine = find_engine(blob_get(reader, 1));
	uint64_t flags = blob_get(reader, 1);

	choice->automatic = flags & FLAG_AUTOMATIC;
	choice->narrowed = flags & FLAG_NARROWED;
	choice->several_sls = flags & FLAG_SEVERAL_SLS;
	choice->links = (uint32_t)blob_get(reader, 4);
	choice->populated = (uint32_t)blob_get(reader, 4);
	choice->vls = (uint8_t)blob_get(reader, 1);
	choice->sls = (uint8_t)blob_get(reader, 1);
	if (flags & FLAG_CLASSED)
		choice->class_sls = (uint16_t)blob_get(reader, 2);
	else if (choice->sls == SL_COUNT)
		choice->class_sls = ONLY_SL_0;
	size_t length = blob_get(reader, 1);
	const char *why = (const char *)blob_bytes(reader, length);

	for (size_t i = 0; why && i < length; i++)
		reader->failed |= !g_ascii_isprint(why[i]);
	choice->had_rings = flags & FLAG_RINGS;
	if (choice->had_rings) {
		choice->overlay.left = blob_get(reader, 4);
		choice->overlay.next = blob_bytes(reader, choice->overlay.left);
	}
	if (flags & FLAG_AMENDED)
		choice->amendments = amendments_split(reader);
	if (reader->failed || !version || !is_possible(choice))
		choice->engine = NULL;
	if (!choice->engine) {
		choice->overlay = (struct blob_reader){ 0 };
		return true;
	}
	job->traffic_has_changed = choice->had_rings != (job->request->rings != NULL);
	choice->why = arena_printf(job->arena, "%.*s", (int)length, why);
	job->improvement_due = flags & FLAG_MAY_IMPROVE;
	job->result->awaits_rebalance = flags & FLAG_AWAITS_REBALANCE;
	return true;
}

static GBytes *seal(GByteArray *blob)
{
	uint32_t checksum = GUINT32_TO_LE((uint32_t)crc32_z(0, blob->data + HEADER_SIZE, blob->len - HEADER_SIZE));

	memcpy(blob->data + 1, &checksum, CHECKSUM_SIZE);
	return g_byte_array_free_to_bytes(blob);
}

static void store_overlay(const struct overlay *overlay, GByteArray *blob)
{
	gsize size = 0;
	const uint8_t *record = overlay ? g_bytes_get_data(overlay_record(overlay), &size) : NULL;

	blob_put(blob, size, 4);
	g_byte_array_append(blob, record, (unsigned)size);
}

static GBytes *store_choice(const struct choice *choice, const struct routing_job *job)
{
	const struct routing *routing = job->result;
	const GByteArray *own = job->remember;
	GByteArray *blob = g_byte_array_sized_new(own->len + 512);
	unsigned length = (unsigned)MIN(strlen(choice->why), UINT8_MAX);
	bool classed = choice->several_sls && choice->class_sls != ONLY_SL_0;
	unsigned flags = (choice->automatic ? FLAG_AUTOMATIC : 0) | (choice->narrowed ? FLAG_NARROWED : 0) |
			 (choice->several_sls ? FLAG_SEVERAL_SLS : 0) | (classed ? FLAG_CLASSED : 0) |
			 (routing->may_improve ? FLAG_MAY_IMPROVE : 0) |
			 (routing->awaits_rebalance ? FLAG_AWAITS_REBALANCE : 0) |
			 (job->request->rings ? FLAG_RINGS : 0);

	blob_put(blob, MEMORY_VERSION, 1);
	blob_put(blob, 0, CHECKSUM_SIZE);
	blob_put(blob, choice->engine->engine, 1);
	blob_put(blob, flags, 1);
	blob_put(blob, choice->links, 4);
	blob_put(blob, choice->populated, 4);
	blob_put(blob, choice->vls, 1);
	blob_put(blob, choice->sls, 1);
	if (classed)
		blob_put(blob, choice->class_sls, 2);
	blob_put(blob, length, 1);
	g_byte_array_append(blob, (const uint8_t *)choice->why, length);
	if (job->request->rings)
		store_overlay(routing->overlay, blob);
	g_byte_array_append(blob, own->data, own->len);
	return seal(blob);
}

void routing_remember_amendments(struct routing *routing, const struct routes *own)
{
	GByteArray *blob = g_bytes_unref_to_array(routing->memory);

	if (amendments_store(own, routing->routes, blob))
		blob->data[FLAGS_AT] |= FLAG_AMENDED;
	routing->memory = seal(blob);
}

static bool choose_anew(const struct routing_job *job, struct choice *choice, GError **error)
{
	enum engine wanted = job->request->scope->spec->routing.engine;
	const char *objection = NULL, *no_tree = NULL;

	choice->automatic = wanted == ENGINE_AUTO;
	for (size_t i = 0; i < G_N_ELEMENTS(engines); i++) {
		const char *why = objection;

		if (choice->automatic ? !engines[i]->automatic : engines[i]->engine != wanted)
			continue;
		if (!engines[i]->suits || engines[i]->suits(job, &why)) {
			choice->engine = engines[i];
			choice->why = choice->automatic && why ? why : "the file asks for it";
			if (objection && objection == no_tree && why == objection)
				choice->why = arena_printf(job->arena, "%s; nor is it a torus or a dragonfly", why);
			return true;
		}
		objection = why;
		if (engines[i] == &fat_tree_engine)
			no_tree = why;
	}
	return error_set(error, "routing.engine: %s cannot route this fabric: %s; use `auto` or `layered`",
			 engine_name(wanted), objection);
}

/* Lanes that come free because the switch with the fewest has failed are not taken up. Returns whether that is so. */
static bool hold_lanes(const struct routing_job *job, struct routing_request *request, const struct choice *choice)
{
	bool same_classes = request->max_sls == choice->sls || (choice->sls == 1 && choice->vls == 1);

	if (!choice->engine || !choice->narrowed || job->graph->link_count >= choice->links || !same_classes ||
	    request->max_vls <= choice->vls)
		return false;
	request->max_sls = choice->sls;
	request->max_vls = choice->vls;
	return true;
}

/* `request` is the job's. */
static bool choose(struct routing_job *job, struct routing_request *request, struct choice *choice, GError **error)
{
	enum engine wanted = job->request->scope->spec->routing.engine;
	uint32_t populated = 0;

	if (!recall_choice(job, choice, error))
		return false;
	const struct routing_engine *before = choice->engine;
	bool held = hold_lanes(job, request, choice);

	for (uint32_t row = 0; row < job->graph->size; row++)
		populated += job->graph->switches[row].places > 0;
	/* While links are away, the shape would be misjudged. */
	job->grown = !before || job->graph->link_count > choice->links ||
		     (job->graph->link_count == choice->links && populated > choice->populated);
	/* A fat tree needs no lanes, so it is not judged again for their sake. */
	if (!job->grown && (choice->automatic ? wanted == ENGINE_AUTO : wanted == before->engine) &&
	    ((request->max_sls == choice->sls && request->max_vls == choice->vls) || before == &fat_tree_engine)) {
		job->result->continues = true;
		return true;
	}
	choice->sls = (uint8_t)request->max_sls;
	choice->vls = (uint8_t)request->max_vls;
	choice->narrowed = held || qos_link_limits_lanes(request->scope);
	choice->links = job->graph->link_count;
	choice->populated = populated;
	if (!choose_anew(job, choice, error))
		return false;
	if (choice->engine != before) {
		job->grown = true;
		job->result->moves_path_sls = before && choice->several_sls;
		job->recalled = (struct blob_reader){ 0 };
	}
	return true;
}

static bool uses_lanes(const struct routing_engine *engine)
{
	return engine == &torus_engine || engine == &dragonfly_engine || engine == &layered_engine;
}

/* In place of choose(). False if the remembered routes use one lane. */
static bool choose_as_before(struct routing_job *job, struct routing_request *request, struct choice *choice,
			     GError **error)
{
	if (!recall_choice(job, choice, error) || !choice->engine || choice->vls < 2)
		return false;
	request->max_sls = choice->sls;
	request->max_vls = choice->vls;
	job->as_before = true;
	return uses_lanes(choice->engine);
}

bool routing_would_use_lanes(const struct routing_request *request)
{
	g_autoptr(arena_t) arena = arena_new();
	g_autoptr(routing_t) routing = g_new0(struct routing, 1);
	g_auto(findings_t) ignored = { 0 };
	struct choice choice = { 0 };
	struct routing_request granted = *request;
	struct routing_job job = { .arena = arena,
				   .request = &granted,
				   .graph = routing->graph = graph_build(request, NULL, &ignored),
				   .findings = &ignored,
				   .result = routing };

	return choose(&job, &granted, &choice, NULL) && uses_lanes(choice.engine) && granted.max_vls > 1;
}

/* How another file might keep another manager's routes, which can need a lane more than they had; or NULL. */
static const char *way_to_more_lanes(const struct routing_job *job)
{
	const struct routing_request *request = job->request;
	const struct lane_budget granted = { request->max_sls, request->max_vls };
	const struct lane_budget usable = qos_unshifted_lanes(request->scope, granted);

	if (!qos_grants_lanes(request->scope->spec) || !uses_lanes(find_engine(job->engine)))
		return "a second lane may keep them: use `routing: {engine: layered, vls: 2}`, with no qos.tables";
	if (usable.sls == granted.sls && usable.vls == granted.vls)
		return NULL;
	return arena_printf(job->arena,
			    "they may use only the SLs below %u and the VLs below %u, since the file gives the next to "
			    "other traffic; higher numbers for that may keep them",
			    usable.sls, usable.vls);
}

void routing_warn_of_moves(const struct routing_job *job)
{
	const struct memory *memory = job->request->memory;
	const char *remedy = memory && memory->routing ? NULL : way_to_more_lanes(job);

	job->result->forced_moves = "some routes between hosts change in spite of `rebalance: manual`, since keeping "
				    "them all could form a credit loop";
	findings_add(job->findings,
		     (struct finding){ .kind = FINDING_ROUTING, .severity = SEVERITY_WARNING, .subject = "routing" },
		     "%s%s%s", job->result->forced_moves, remedy ? "; " : "", remedy ? remedy : "");
}

static bool any_switch_routed(const struct graph *graph)
{
	for (uint32_t row = 0; row < graph->size; row++)
		if (graph_routes(graph, row))
			return true;
	return false;
}

/* Engines number their SLs from 0. Which real ones those are depends on the classes. */
static void note_sls(const struct routing_job *job, struct choice *choice)
{
	struct routing *routing = job->result;
	uint16_t class_sls = lane_shares_allot(job->request->scope, &(struct lanes){ 0 }).class_sls;

	if (choice->several_sls && routing->needs_sa)
		routing->moves_path_sls |=
			lane_shares_move(choice->class_sls, class_sls, routing->routes->lanes.sl_count);
	choice->several_sls = routing->needs_sa;
	choice->class_sls = class_sls;
}

static void note_waiting_moves(const struct routing_job *job)
{
	struct routing *routing = job->result;

	routing->awaits_rebalance |= job->request->moves == MOVES_FEWEST;
	routing->awaits_rebalance &= routing->rebalance != REBALANCE_MANUAL;
	if (routing->awaits_rebalance)
		findings_add(
			job->findings,
			(struct finding){ .kind = FINDING_ROUTING, .severity = SEVERITY_INFO, .subject = "routing" },
			"the routes could be better balanced, but moving them would pause some traffic; when that "
			"suits, run `fabctl apply --rebalance`");
}

static void serve_rings(struct routing_job *job, const struct choice *choice, const struct routes *installed)
{
	struct routing *routing = job->result;

	if (routing->memo && routing->memo->offers_choices) {
		overlay_lay(job, choice->overlay, installed);
		return;
	}
	if (!job->request->rings->list.count)
		return;
	routing->unrouted_rings =
		routing->awaits_rebalance
			? "the routes take no notice of tenants and jobs until `fabctl apply --rebalance`"
			: "the routes take no notice of tenants and jobs, since only the fat-tree and up-down engines "
			  "can; "
			  "choose one of those, or remove routing.traffic";
	findings_add(job->findings,
		     (struct finding){ .kind = FINDING_ROUTING, .severity = SEVERITY_WARNING, .subject = "routing" },
		     "%s", routing->unrouted_rings);
}

typedef bool chooser(struct routing_job *job, struct routing_request *request, struct choice *choice, GError **error);

static struct routing *run_engine(const struct routing_request *request, chooser *choose_engine,
				  struct findings *findings, GError **error)
{
	g_autoptr(arena_t) arena = arena_new();
	g_autoptr(routing_t) routing = g_new0(struct routing, 1);
	g_autoptr(GByteArray) remember = g_byte_array_new();
	struct choice choice = { 0 };
	struct routing_request granted = *request;
	struct routing_job job = {
		.arena = arena,
		.request = &granted,
		.graph = routing->graph =
			graph_build(request, request->previous ? request->previous->graph : NULL, findings),
		.earlier = request->previous ? request->previous->memo : NULL,
		.findings = findings,
		.result = routing,
		.remember = remember,
	};

	if (!choose_engine(&job, &granted, &choice, error))
		return NULL;
	job.engine = routing->engine = choice.engine->engine;
	routing->rebalance = request->scope->spec->routing.rebalance;
	routing->reason = g_strdup(choice.why);
	if (choice.amendments.left)
		granted.installed = arena_adopt(
			arena, amendments_undo(choice.amendments, request->scope->fabric, request->installed),
			(GDestroyNotify)routes_free);
	const struct routes *with_detours = granted.installed;

	if (choice.overlay.left)
		granted.installed =
			arena_adopt(arena,
				    overlay_lift(choice.overlay, request->previous ? request->previous->overlay : NULL,
						 request->scope->fabric, with_detours),
				    (GDestroyNotify)routes_free);
	routing->routes = routes_share(granted.installed);
	if (any_switch_routed(job.graph) && !choice.engine->route(&job, error))
		return NULL;
	if (request->rings)
		serve_rings(&job, &choice, with_detours);
	routes_share_equal(routing->routes, request->installed);
	note_sls(&job, &choice);
	note_waiting_moves(&job);
	routing->memory = store_choice(&choice, &job);
	return g_steal_pointer(&routing);
}

struct routing *routing_compute(const struct routing_request *request, struct findings *findings, GError **error)
{
	return run_engine(request, choose, findings, error);
}

struct routing *routing_recall(const struct routing_request *request)
{
	g_auto(findings_t) ignored = { 0 };

	return request->memory && request->memory->routing ? run_engine(request, choose_as_before, &ignored, NULL)
							   : NULL;
}

void routing_free(struct routing *routing)
{
	if (!routing)
		return;
	routes_free(routing->routes);
	graph_unref(routing->graph);
	memo_unref(routing->memo);
	overlay_unref(routing->overlay);
	g_free(routing->reason);
	g_bytes_unref(routing->memory);
	g_free(routing);
}
