#include "controller/manager/daemon/adoption.h"

#include <inttypes.h>

#include "controller/manager/daemon/agenda.h"
#include "controller/manager/daemon/alarms.h"
#include "controller/manager/daemon/exclusions.h"
#include "controller/manager/daemon/model.h"
#include "controller/manager/daemon/role.h"
#include "controller/manager/daemon/sources.h"
#include "controller/manager/daemon/storage.h"
#include "policies/quarantine.h"
#include "schema/state/revision_parts.h"

static void keep_own_drains(struct memory *memory, const hold_list *own)
{
	vec_each(hold, own) {
		bool is_there = false;

		vec_each(other, &memory->holds)
			is_there |= other->node_guid == hold->node_guid && other->port_number == hold->port_number;
		if (!is_there)
			vec_push(&memory->holds, *hold);
	}
}

static bool is_clients_change(const struct revision *known, const struct revision *head)
{
	return revision_is_by_clients(head) && g_str_equal(head->parent, known->id) &&
	       g_str_equal(head->parts[PART_NAMES], known->parts[PART_NAMES]) &&
	       g_str_equal(head->parts[PART_DISABLED], known->parts[PART_DISABLED]);
}

/* Whether it has been given an order, as master, that is in no revision. */
static bool has_unrecorded_order(const struct daemon *daemon)
{
	const struct intent intent = { .memory = storage_memory(daemon) };

	return record_list_changes(storage_head(daemon), &intent) & (CHANGES_DRAINS | CHANGES_QUARANTINE);
}

static bool read_into_memory(struct daemon *daemon, const struct revision *head, GError **error)
{
	struct memory *memory = storage_memory(daemon);

	/* These come many a second, and the names of a large fabric take longer than that to read. */
	if (is_clients_change(storage_head(daemon), head) && !has_unrecorded_order(daemon))
		return record_read_delegated(storage_log(daemon), head, memory, error) &&
		       record_read_jobs(storage_log(daemon), head, memory, error);
	hold_list own = memory->holds;
	quarantine_list quarantined = memory->quarantine;

	vec_unshare(&own);
	vec_unshare(&quarantined);
	bool is_read = record_read_into(storage_log(daemon), head, memory, error) &&
		       record_read_disabled(storage_log(daemon), storage_head(daemon), head, memory, error);

	/* What was ordered here while there was no log is in no revision. */
	if (!storage_head(daemon)->number) {
		keep_own_drains(memory, &own);
		quarantine_merge(memory, &quarantined, &(quarantine_list){ 0 });
	}
	vec_free(&own);
	vec_free(&quarantined);
	exclusions_follow_memory(daemon);
	return is_read;
}

static bool goes_by(const struct daemon *daemon, const struct revision *head)
{
	const struct spec *in_force = configuration_in_force(daemon);

	return in_force && g_str_equal(in_force->digest, head->digest);
}

static bool adopt(struct daemon *daemon, const struct revision *head, GError **error)
{
	const struct revision *known = storage_head(daemon);
	bool is_first = !known->number;
	bool has_new_spec = head->spec_since != known->spec_since || !g_str_equal(head->digest, known->digest);
	struct loaded_spec loaded = { 0 };

	if ((has_new_spec && !sources_load_revision(daemon, head, &loaded, error)) ||
	    !read_into_memory(daemon, head, error)) {
		loaded_spec_clear(&loaded);
		return false;
	}
	storage_set_head(daemon, head);
	/* Whatever it could not do as master is void. */
	storage_note_log(daemon, NULL);
	alarm_set(daemon, ALARM_REVERT, NULL);
	/* This manager may have lost a newer log than the one that it is given. */
	if (is_first)
		configuration_hold(daemon, DOUBT_OF_FABRIC);
	if (has_new_spec)
		configuration_replace(daemon, loaded);
	configuration_follow_head(daemon);
	storage_save_memory(daemon, NULL);
	return true;
}

bool adoption_follow_log(struct daemon *daemon)
{
	const struct revision head = revision_log_head(storage_log(daemon));
	g_autoptr(GError) error = NULL;

	agenda_set(daemon, TASK_ADOPT, NEVER);
	if (!head.number)
		return !storage_head(daemon)->number;
	if (g_str_equal(head.id, storage_head(daemon)->id)) {
		if (head.outcome > storage_head(daemon)->outcome)
			storage_set_head(daemon, &head);
		return true;
	}
	bool is_adopted = adopt(daemon, &head, &error);

	alarm_set(daemon, ALARM_ADOPTION, error ? error->message : NULL);
	if (!is_adopted) {
		configuration_hold(daemon, DOUBT_OF_FABRIC);
		return false;
	}
	g_autofree char *summary = revision_summary(&head);

	journal_add(daemon->journal, (struct event){ .level = LOG_LEVEL_INFO, .kind = "replication" },
		    "revision %" PRIu64 " has arrived from another manager: %s", head.number, summary);
	model_advance(daemon);
	if (is_master(daemon)) {
		model_mark_stale(daemon, NULL);
		agenda_want_pass(daemon, "revision %" PRIu64, head.number);
	}
	return true;
}

void adoption_take_quarantine(struct daemon *daemon, const quarantine_list *ports, uint64_t fork)
{
	g_autofree char *text = NULL;
	struct revision shared;

	if (revision_log_get(storage_log(daemon), fork, &shared, NULL))
		revision_log_part(storage_log(daemon), &shared, PART_QUARANTINE, &text, NULL);
	quarantine_list before = part_read_quarantine(text);

	if (quarantine_merge(storage_memory(daemon), ports, &before)) {
		model_advance(daemon);
		if (is_master(daemon))
			agenda_want_pass(daemon, "a quarantine from another log");
	}
	vec_free(&before);
}

void adoption_drop_unrecorded(struct daemon *daemon)
{
	struct loaded_spec loaded = { 0 };

	if (!goes_by(daemon, storage_head(daemon)) &&
	    sources_load_revision(daemon, storage_head(daemon), &loaded, NULL))
		configuration_replace(daemon, loaded);
	/* Not what was ordered before there was a log, which has yet to be recorded. */
	if (alarm_get(daemon, ALARM_LOG) && storage_head(daemon)->number && has_unrecorded_order(daemon) &&
	    read_into_memory(daemon, storage_head(daemon), NULL))
		storage_save_memory(daemon, NULL);
}
