/* Immutable copies of the daemon's state, for the SA and for views. */
#include <inttypes.h>

#include "controller/manager/daemon/core.h"

struct picture {
	struct fabric *fabric;
	struct target *target; /* or NULL */
};

struct published {
	struct daemon_state state; /* first, so that one converts to the other */
	struct picture *picture;
};

static void clear_picture(void *data)
{
	struct picture *picture = data;

	fabric_unref(picture->fabric);
	target_unref(picture->target);
}

static void release_picture(struct picture *picture)
{
	if (picture)
		g_atomic_rc_box_release_full(picture, clear_picture);
}

static void clear_published(void *data)
{
	struct published *published = data;

	release_picture(published->picture);
	spec_unref(published->state.spec);
	findings_clear(&published->state.findings);
	vec_free(&published->state.holds);
	vec_free(&published->state.peers);
}

static void release_published(struct published *published)
{
	if (published)
		g_atomic_rc_box_release_full(published, clear_published);
}

void publish_drop_picture(struct daemon *daemon)
{
	release_picture(g_steal_pointer(&daemon->picture));
	daemon->view_due = true;
}

void publish_picture(struct daemon *daemon)
{
	publish_drop_picture(daemon);
	daemon->picture = g_atomic_rc_box_new0(struct picture);
	daemon->picture->fabric = fabric_freeze(daemon->fabric);
	daemon->picture->target = daemon->target ? target_ref(daemon->target) : NULL;
	daemon->publish_at = NEVER;
	responder_learn_lids(daemon->responder, daemon->fabric);
}

const struct fabric *published_fabric(const struct daemon *daemon)
{
	return daemon->picture ? daemon->picture->fabric : NULL;
}

static char *name_place(const struct fabric *fabric, const struct target *target, const struct fabric *newer,
			struct port_place place)
{
	uint32_t node = fabric ? fabric_find_node(fabric, place.node_guid) : NONE;
	uint32_t recent = newer ? fabric_find_node(newer, place.node_guid) : NONE;
	GString *name = g_string_new(node != NONE && target ? target->identity->name[node]
				     : node != NONE         ? fabric_node(fabric, node)->description
				     : recent != NONE       ? fabric_node(newer, recent)->description
							    : "");

	if (!name->len)
		g_string_printf(name, "0x%016" PRIx64, place.node_guid);
	if (place.port_number)
		g_string_append_printf(name, ":%u", place.port_number);
	return g_string_free(name, FALSE);
}

char *published_name(const struct daemon *daemon, struct port_place place)
{
	return name_place(published_fabric(daemon), daemon->picture ? daemon->picture->target : NULL, daemon->fabric,
			  place);
}

char *daemon_view_name(const struct daemon_view *view, struct port_place place)
{
	return name_place(view->state->fabric, view->state->target, NULL, place);
}

static void hand_to_sa(struct daemon *daemon, struct fabric *frozen, struct target *target)
{
	sa_publish(daemon->sa, frozen, target, &daemon->regime.keyring,
		   daemon->keys_withheld ? MEMBERSHIP_OBSERVED : MEMBERSHIP_DECLARED);
	daemon->sa_published = true;
	daemon->groups_changed |= sa_take_reregister(daemon->sa);
}

void publish_to_sa(struct daemon *daemon, struct target *target)
{
	hand_to_sa(daemon, fabric_freeze(daemon->fabric), target);
}

void publish_to_all(struct daemon *daemon)
{
	publish_picture(daemon);
	hand_to_sa(daemon, fabric_ref(daemon->picture->fabric), daemon->target);
}

void daemon_report_health(struct daemon *daemon, const struct findings *findings)
{
	g_mutex_lock(&daemon->view_lock);
	findings_clear(&daemon->health);
	findings_append(&daemon->health, findings);
	daemon->health_changed = true;
	g_mutex_unlock(&daemon->view_lock);
	responder_wake(daemon->responder, WAKE_LOOK);
}

struct journal *daemon_journal(struct daemon *daemon)
{
	return daemon->journal;
}

static void gather_findings(struct daemon *daemon, struct findings *findings)
{
	static const enum finding_kind kinds[ALARM_COUNT] = {
		[ALARM_DEVICE] = FINDING_MANAGER,    [ALARM_FILE] = FINDING_STATE,
		[ALARM_PLAN] = FINDING_ROUTING,      [ALARM_KEYS] = FINDING_STATE,
		[ALARM_MEMORY] = FINDING_STATE,      [ALARM_STORE] = FINDING_STATE,
		[ALARM_REGISTRY] = FINDING_STATE,    [ALARM_GENERATED_KEY] = FINDING_STATE,
		[ALARM_REFUSED] = FINDING_GUARDRAIL,
	};

	for (enum alarm alarm = 0; alarm < ALARM_COUNT; alarm++) {
		g_autofree char *line = g_strdup(daemon->alarms[alarm]);

		if (line)
			findings_add(findings, (struct finding){ kinds[alarm], SEVERITY_ERROR, .subject = "daemon" },
				     "%s", g_strdelimit(line, "\n", ' '));
	}
	findings_append(findings, &daemon->state_findings);
	findings_append(findings, &daemon->findings);
	g_mutex_lock(&daemon->view_lock);
	findings_append(findings, &daemon->health);
	g_mutex_unlock(&daemon->view_lock);
	regime_report(daemon, findings);
	flaps_report(daemon, findings);
	outcasts_report(daemon, findings);
	refusals_report(daemon, findings);
	peers_report(daemon, findings);
	m_key_report(daemon, findings);
	leases_report(daemon, findings);
	findings_sort(findings);
}

static enum sync_state judge_sync(const struct daemon *daemon, const struct findings *findings)
{
	if (daemon->role != DAEMON_MASTER && daemon->role != DAEMON_OBSERVER)
		return SYNC_UNKNOWN;
	if (daemon->failures)
		return SYNC_FAILING;
	if (daemon->cause || daemon->changed || daemon->retry_at)
		return SYNC_CONVERGING;
	return findings_count(findings, SEVERITY_ERROR) ? SYNC_DRIFTED : SYNC_IN_SYNC;
}

static struct published *describe(struct daemon *daemon)
{
	struct published *published = g_atomic_rc_box_new0(struct published);
	struct daemon_state *state = &published->state;

	*state = (struct daemon_state){ .role = daemon->role,
					.paused = daemon->paused,
					.partitions_held =
						regime_holds_partitions(daemon) && daemon->role == DAEMON_MASTER,
					.port_guid = election_self(daemon).port_guid,
					.priority = election_priority(daemon),
					.spec = spec_ref(daemon->regime.spec),
					.revision = daemon->memory->revision,
					.applied = daemon->regime.applied,
					.file = daemon->config.file,
					.key_file = daemon->config.key_file };
	g_strlcpy(state->device, daemon->transport->name, sizeof state->device);
	if (daemon->picture) {
		published->picture = g_atomic_rc_box_acquire(daemon->picture);
		state->fabric = daemon->picture->fabric;
		state->target = daemon->picture->target;
	}
	vec_each(hold, &daemon->memory->holds)
		vec_push(&state->holds, *hold);
	vec_each(peer, &daemon->peers)
		vec_push(&state->peers, *peer);
	gather_findings(daemon, &state->findings);
	state->sync = judge_sync(daemon, &state->findings);
	return published;
}

void publish_view(struct daemon *daemon)
{
	g_mutex_lock(&daemon->view_lock);
	daemon->view_due |= daemon->health_changed;
	daemon->health_changed = false;
	g_mutex_unlock(&daemon->view_lock);
	struct published *other = daemon->view_due || !daemon->published ? describe(daemon) : NULL;
	struct daemon_counters counters = daemon->counters;

	daemon_add_smps(&counters.smp, daemon->smp);
	daemon->view_due = false;
	g_mutex_lock(&daemon->view_lock);
	daemon->published_counters = counters;
	if (other) {
		struct published *old = daemon->published;

		daemon->published = other;
		other = old;
	}
	g_mutex_unlock(&daemon->view_lock);
	release_published(other);
}

void publish_clear(struct daemon *daemon)
{
	publish_drop_picture(daemon);
	findings_clear(&daemon->health);
	release_published(g_steal_pointer(&daemon->published));
}

struct daemon_view *daemon_view(struct daemon *daemon)
{
	struct daemon_view *view = g_atomic_rc_box_new0(struct daemon_view);

	g_mutex_lock(&daemon->view_lock);
	view->state = &((struct published *)g_atomic_rc_box_acquire(daemon->published))->state;
	view->counters = daemon->published_counters;
	g_mutex_unlock(&daemon->view_lock);
	view->counters.sa = sa_counters(daemon->sa);
	view->counters.traps = responder_trap_count(daemon->responder);
	view->events = journal_recent(daemon->journal);
	return view;
}

struct daemon_view *daemon_view_ref(struct daemon_view *view)
{
	return g_atomic_rc_box_acquire(view);
}

static void clear_view(void *data)
{
	struct daemon_view *view = data;

	release_published((struct published *)view->state);
	json_decref(view->events);
}

void daemon_view_unref(struct daemon_view *view)
{
	if (view)
		g_atomic_rc_box_release_full(view, clear_view);
}
