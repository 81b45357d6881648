#include "controller/manager/daemon/exclusions.h"

#include "controller/manager/daemon/agenda.h"
#include "controller/manager/daemon/configuration.h"
#include "controller/manager/daemon/model.h"
#include "controller/manager/daemon/port_events.h"
#include "controller/manager/daemon/role.h"
#include "controller/manager/daemon/storage.h"
#include "schema/base/text.h"

G_STATIC_ASSERT((int)BY_HEALTH == (int)HOLD_HEALTH && (int)BY_FLAPPING == (int)HOLD_FLAPPING);

static const struct {
	const char *event;
	enum log_level level;
	const char *in_log;     /* before the reason */
	const char *state;      /* after the name, as the cause of a pass */
	enum finding_kind kind; /* of its finding, if it has one */
	const char *in_finding; /* before the reason */
} effects[] = {
	[EXCLUDE_DRAIN] = { "hold", LOG_LEVEL_WARNING, "drained: ", .state = "drained" },
	[EXCLUDE_DISABLE] = { "hold", LOG_LEVEL_WARNING, "disabled: ", .state = "disabled" },
	[EXCLUDE_SET] = { "stuck", LOG_LEVEL_ERROR, "", "stuck", FINDING_PORT, "is stuck: " },
	[EXCLUDE_ISOLATE] = { "stuck", LOG_LEVEL_ERROR, "", "stuck", FINDING_PORT, "is stuck: " },
	[EXCLUDE_SET_ASIDE] = { "set-aside", LOG_LEVEL_ERROR, "", "set aside", FINDING_NODE_UNRESPONSIVE,
				"is set aside, so that the rest can be managed: " },
};

struct exclusions {
	exclusion_list rows;
	GHashTable *by_key;
};

static guint hash_key(const void *data)
{
	const struct exclusion_key *key = data;

	return g_int64_hash(&key->place.node_guid) * 8191 + key->place.port_number * 31U + key->attribute;
}

static gboolean same_key(const void *left, const void *right)
{
	const struct exclusion_key *a = left, *b = right;

	return port_place_equal(a->place, b->place) && a->cause == b->cause && a->attribute == b->attribute &&
	       a->part == b->part;
}

static void free_row(void *data)
{
	struct exclusion *row = data;

	g_free(row->name);
	g_free(row->reason);
	g_free(row->failure);
	g_free(row->warning);
	vec_free(&row->strikes);
	g_free(row);
}

static struct exclusion *get_row(struct exclusions *exclusions, struct exclusion_key key)
{
	struct exclusion *row = g_hash_table_lookup(exclusions->by_key, &key);

	if (row)
		return row;
	row = g_new0(struct exclusion, 1);
	row->key = key;
	vec_push(&exclusions->rows, row);
	g_hash_table_insert(exclusions->by_key, &row->key, row);
	return row;
}

static void add_holds(struct exclusions *exclusions, const struct memory *memory)
{
	vec_each(hold, &memory->holds) {
		struct exclusion *row =
			get_row(exclusions, (struct exclusion_key){ { hold->node_guid, hold->port_number },
								    .cause = (enum exclusion_cause)hold->cause });

		row->effect = hold->disabled ? EXCLUDE_DISABLE : EXCLUDE_DRAIN;
		g_free(row->reason);
		row->reason = g_strdup(hold->reason);
	}
}

struct exclusions *exclusions_new(const struct memory *memory)
{
	struct exclusions *exclusions = g_new0(struct exclusions, 1);

	exclusions->by_key = g_hash_table_new_full(hash_key, same_key, NULL, free_row);
	add_holds(exclusions, memory);
	return exclusions;
}

void exclusions_follow_memory(struct daemon *daemon)
{
	vec_each(row, exclusions_list(daemon))
		if (exclusion_is_drain(*row))
			(*row)->effect = EXCLUDE_NOTHING;
	add_holds(daemon->exclusions, storage_memory(daemon));
}

void exclusions_free(struct exclusions *exclusions)
{
	if (!exclusions)
		return;
	g_hash_table_unref(exclusions->by_key);
	vec_free(&exclusions->rows);
	g_free(exclusions);
}

const exclusion_list *exclusions_list(const struct daemon *daemon)
{
	return &daemon->exclusions->rows;
}

struct exclusion *exclusions_find(const struct daemon *daemon, struct exclusion_key key)
{
	return g_hash_table_lookup(daemon->exclusions->by_key, &key);
}

struct exclusion *exclusions_get(struct daemon *daemon, struct exclusion_key key)
{
	return get_row(daemon->exclusions, key);
}

void exclusions_prune(struct daemon *daemon)
{
	struct exclusions *exclusions = daemon->exclusions;
	uint64_t now = daemon_now(daemon);
	size_t kept = 0;

	vec_each(row, &exclusions->rows)
		if ((*row)->effect || now < (*row)->forget_at)
			exclusions->rows.items[kept++] = *row;
		else
			g_hash_table_remove(exclusions->by_key, &(*row)->key);
	exclusions->rows.count = kept;
}

/* As the file has it, even for a switch that no pass has seen yet. */
static void name_switch(const struct daemon *daemon, struct hold *hold)
{
	g_autoptr(arena_t) arena = arena_new();
	const struct scope scope = model_scope(daemon, arena, storage_memory(daemon));
	uint32_t node = fabric_find_node(scope.fabric, hold->node_guid);

	if (node != NONE && scope.identity->declared[node] != NONE)
		text_copy_inert(hold->switch_name, sizeof hold->switch_name, scope.identity->name[node]);
}

static void update_hold(struct daemon *daemon, const struct exclusion *row)
{
	struct memory *memory = storage_memory(daemon);
	struct hold hold = { row->key.place.node_guid, row->key.place.port_number, row->effect == EXCLUDE_DISABLE,
			     (enum hold_cause)row->key.cause, .since = daemon_time(daemon) / 1000 };
	size_t kept = 0;

	vec_each(other, &memory->holds)
		if (other->node_guid != hold.node_guid || other->port_number != hold.port_number ||
		    other->cause != hold.cause)
			memory->holds.items[kept++] = *other;
	memory->holds.count = kept;
	g_strlcpy(hold.reason, row->reason, sizeof hold.reason);
	if (row->effect && !hold.port_number)
		name_switch(daemon, &hold);
	if (row->effect)
		vec_push(&memory->holds, hold);
}

static void list_stuck_switches(const struct daemon *daemon, stuck_list *stuck)
{
	stuck->count = 0;
	vec_each(row, exclusions_list(daemon))
		if (exclusion_is_stuck(*row) && (*row)->key.part)
			vec_push(stuck,
				 (struct stuck_switch){
					 (*row)->key.place.node_guid,
					 (*row)->key.part | ((*row)->effect == EXCLUDE_ISOLATE ? STUCK_ISOLATED : 0) });
}

/* Brings what discovery and plans go by in line with the row. */
static void take_effect(struct daemon *daemon, const struct exclusion *row)
{
	struct left_out *left_out = model_left_out(daemon);

	if (row->key.cause <= BY_FLAPPING)
		update_hold(daemon, row);
	else if (!row->key.attribute)
		idmap_put(&left_out->set_aside, port_place_id(row->key.place), row->effect ? 0 : NONE);
	else if (row->key.part)
		list_stuck_switches(daemon, &left_out->stuck);
	model_advance(daemon);
	agenda_want_view(daemon);
}

void exclusion_impose(struct daemon *daemon, struct exclusion *row, enum exclusion_effect effect, const char *reason)
{
	const struct fabric *fabric = model_fabric(daemon);
	uint32_t node = fabric_find_node(fabric, row->key.place.node_guid);

	g_free(row->name);
	g_free(row->reason);
	row->name = model_name(daemon, row->key.place);
	row->reason = g_strdup(reason);
	text_make_inert(row->reason);
	row->effect = effect;
	row->was_live = node != NONE && node_is_live(fabric, node);
	g_strlcpy(row->spec_digest, current_spec(daemon)->digest, sizeof row->spec_digest);
	take_effect(daemon, row);
	journal_add(daemon->journal,
		    (struct event){ effects[effect].level, effects[effect].event, row->name,
				    .cause = exclusion_is_drain(row) ? hold_cause_name((enum hold_cause)row->key.cause)
								     : NULL,
				    .ports = event_ports_of_changed_place(daemon, row->key.place) },
		    "%s%s", effects[effect].in_log, row->reason);
	agenda_want_pass(daemon, "%s is %s", row->name, effects[effect].state);
}

void exclusion_lift(struct daemon *daemon, struct exclusion *row)
{
	if (!row->effect)
		return;
	row->effect = EXCLUDE_NOTHING;
	take_effect(daemon, row);
}

void exclusion_back_off(const struct daemon *daemon, struct exclusion *row, uint64_t least_ms, uint64_t most_ms)
{
	row->wait_ms = MIN(MAX(row->wait_ms * 2, least_ms), most_ms);
	row->retry_at = daemon_now(daemon) + row->wait_ms;
}

bool exclusion_deserves_retry(const struct daemon *daemon, const struct exclusion *row)
{
	return daemon_now(daemon) >= row->retry_at ||
	       (configuration_is_accepted(daemon) && !g_str_equal(row->spec_digest, current_spec(daemon)->digest));
}

void exclusions_report(const struct daemon *daemon, struct findings *findings)
{
	vec_each(each, exclusions_list(daemon)) {
		const struct exclusion *row = *each;
		g_autofree char *name = row->effect || row->warning ? model_name(daemon, row->key.place) : NULL;
		struct finding finding = { effects[row->effect].kind, SEVERITY_ERROR,
					   /* What is set aside is out of sight, and so is its name. */
					   row->effect == EXCLUDE_SET_ASIDE ? row->name : name,
					   .node_guid = row->key.place.node_guid,
					   .port_number = row->key.place.port_number };

		if ((row->effect || row->warning) && row->key.cause == BY_FLAPPING) {
			finding.kind = FINDING_LINK_FLAPPING;
			finding.severity = SEVERITY_WARNING;
			findings_add(findings, finding, "%s%s", row->effect ? row->reason : row->warning,
				     row->effect ? ", and is held out of routing until it is steady; check the cable"
						 : "");
		} else if (effects[row->effect].in_finding && (is_master(daemon) || !exclusion_is_stuck(row))) {
			findings_add(findings, finding, "%s%s", effects[row->effect].in_finding, row->reason);
		}
	}
}
