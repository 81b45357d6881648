#include "controller/reconcile/state/record.h"

#include <inttypes.h>

#include "controller/reconcile/execute/apply.h"
#include "policies/gate/roster_update.h"
#include "policies/settings/settings.h"
#include "schema/base/date.h"
#include "schema/base/json.h"
#include "schema/base/text.h"
#include "schema/spec/load.h"
#include "schema/state/jobs.h"
#include "schema/state/revision_parts.h"

enum { KINDS_OF_CHANGE_SHOWN = 3, SETTING_WIDTH = 60 };

char *record_local_author(void)
{
	const char *named = g_getenv("FABCTL_AUTHOR");
	const char *behind_sudo = g_getenv("SUDO_USER");

	if (named && *named)
		return g_utf8_make_valid(named, -1);
	g_autofree char *author =
		g_strconcat(behind_sudo ? behind_sudo : g_get_user_name(), "@", g_get_host_name(), NULL);

	return g_utf8_make_valid(author, -1);
}

struct authorship record_authorship(const char *source, const char *author, const char *note)
{
	g_autofree char *own = record_local_author();

	return authorship_of(source, author && *author ? author : own, note);
}

struct authorship record_authorship_of_apply(const char *author, uint64_t rollback_to)
{
	g_autofree char *note = g_strdup_printf("Back to revision %" PRIu64, rollback_to);

	return record_authorship(rollback_to ? "rollback" : "apply", author, rollback_to ? note : NULL);
}

enum timer_request record_timer_of_apply(uint64_t confirm_within_ms, uint64_t rollback_to)
{
	return confirm_within_ms ? TIMER_START : rollback_to ? TIMER_END : TIMER_KEEP;
}

static char *write_files(const struct spec *spec)
{
	json_auto_t *bundle = spec_to_bundle(spec);
	GString *text = g_string_new(NULL);

	json_append_whole(text, bundle);
	return g_string_free(text, FALSE);
}

void record_hash_files(const struct spec *spec, char hash[HASH_SIZE])
{
	g_autofree char *text = write_files(spec);

	text_hash(text, hash);
}

/* Takes over the text. */
static bool part_differs(const struct revision *revision, enum revision_part part, char *text)
{
	char hash[HASH_SIZE] = "";

	if (text)
		text_hash(text, hash);
	g_free(text);
	return !g_str_equal(hash, revision->parts[part]);
}

static const struct delegated_text *delegated_part(const struct intent *intent)
{
	static const struct delegated_text none = { "" };
	const struct delegated *delegated = intent->delegated ? intent->delegated : intent->memory->delegated;

	return delegated ? delegated_encode(delegated) : &none;
}

static bool changes_digest(const struct revision *parent, const struct intent *intent)
{
	return intent->spec && !g_str_equal(intent->spec->digest, parent->digest);
}

static bool changes_spec(const struct revision *parent, const struct intent *intent)
{
	return changes_digest(parent, intent) ||
	       (intent->spec && intent->outgoing && settings_differ_beyond_digest(intent->outgoing, intent->spec) &&
		part_differs(parent, PART_SPEC, write_files(intent->spec)));
}

static bool moves_commit(const struct revision *parent, const struct intent *intent)
{
	return *intent->commit.id && !g_str_equal(intent->commit.id, parent->commit.id);
}

/* A timer needs a change to undo. */
static bool starts_timer(const struct revision *parent, const struct intent *intent)
{
	return intent->timer == TIMER_START && parent->number && (parent->revert_at_ms || changes_spec(parent, intent));
}

unsigned record_list_changes(const struct revision *parent, const struct intent *intent)
{
	unsigned changes = 0;

	if (changes_spec(parent, intent))
		changes |= g_str_equal(intent->by.source, "commit") ? CHANGES_SPEC_BY_COMMIT : CHANGES_SPEC;
	else if (intent->insists)
		changes |= CHANGES_SPEC;
	if (part_differs(parent, PART_DRAINS, part_write_drains(intent->memory)))
		changes |= CHANGES_DRAINS;
	if (part_differs(parent, PART_QUARANTINE, part_write_quarantine(intent->memory)))
		changes |= CHANGES_QUARANTINE;
	if (!g_str_equal(parent->parts[PART_DELEGATED], delegated_part(intent)->hash))
		changes |= CHANGES_DELEGATED;
	if (!g_str_equal(parent->parts[PART_JOBS], intent->memory->jobs ? intent->memory->jobs->hash : ""))
		changes |= CHANGES_JOBS;
	vec_each(name, &intent->names)
		changes |= name->was_disputed ? CHANGES_NAMES : 0;
	if (starts_timer(parent, intent) || (intent->timer == TIMER_END && parent->revert_at_ms))
		changes |= CHANGES_TIMER;
	return changes;
}

bool record_brings_spec(const struct revision *parent, const struct intent *intent)
{
	return changes_spec(parent, intent) || (intent->spec && moves_commit(parent, intent));
}

bool record_is_news(const struct revision *parent, const struct intent *intent)
{
	return record_list_changes(parent, intent) || intent->names.count || intent->overrules ||
	       moves_commit(parent, intent);
}

static struct setting_changes compare_settings(struct arena *arena, const struct revision *parent,
					       const struct intent *intent)
{
	if (!intent->outgoing || !g_str_equal(intent->outgoing->digest, parent->digest) ||
	    !changes_spec(parent, intent))
		return (struct setting_changes){ 0 };
	return settings_compare(arena, intent->outgoing, intent->spec, intent->plan->target, intent->plan->fabric);
}

/* "2 join blue (full), 2 leave red, ~ partition red: ipoib true -> false; 8 Sets, 2 ports disrupted". */
static void summarize(const struct revision *parent, const struct intent *intent, struct revision *revision)
{
	const struct plan *plan = intent->plan;
	g_autoptr(arena_t) arena = arena_new();
	const struct setting_changes settings = compare_settings(arena, parent, intent);
	g_autoptr(GHashTable) counts = g_hash_table_new(g_str_hash, g_str_equal);
	g_autoptr(GPtrArray) kinds = g_ptr_array_new();
	g_autoptr(GString) text = g_string_new(NULL);
	size_t left = plan->changes.count + settings.list.count;

	vec_each(change, &plan->changes) {
		char *kind = (char *)(change->summary ? change->summary : change->text);

		if (g_hash_table_insert(counts, kind,
					GSIZE_TO_POINTER(GPOINTER_TO_SIZE(g_hash_table_lookup(counts, kind)) + 1)))
			g_ptr_array_add(kinds, (void *)change);
	}
	for (guint i = 0; i < MIN(kinds->len, KINDS_OF_CHANGE_SHOWN); i++) {
		const struct change *first = kinds->pdata[i];
		const char *kind = first->summary ? first->summary : first->text;
		size_t count = GPOINTER_TO_SIZE(g_hash_table_lookup(counts, kind));

		g_string_append_printf(text, "%s%s %.60s", i ? ", " : "",
				       count == 1 ? first->subject : text_count(count).text,
				       count == 1 ? first->text : kind);
		left -= count;
	}
	for (size_t i = 0; i < settings.list.count && kinds->len + i < KINDS_OF_CHANGE_SHOWN; i++, left--) {
		const struct setting_change *setting = &settings.list.items[i];
		const char *line = setting_line(arena, setting->subject, setting->text);

		g_string_append_printf(text, "%s%c %.*s%s", text->len ? ", " : "", setting->action, SETTING_WIDTH, line,
				       strlen(line) > SETTING_WIDTH ? "..." : "");
	}
	if (left)
		g_string_append_printf(text, " and %s more", text_count(left).text);
	g_string_append_printf(text, "%s%s Set%s", text->len ? "; " : "", text_count(plan->sets.count).text,
			       text_plural(plan->sets.count));
	if (plan->disrupted_ports)
		g_string_append_printf(text, ", %s port%s disrupted", text_count(plan->disrupted_ports).text,
				       text_plural(plan->disrupted_ports));
	text_copy_inert(revision->plan, sizeof revision->plan, text->str);
}

/* The next revision, and the texts of the parts that it does not take from its parent. */
struct draft {
	struct revision revision;
	GPtrArray *texts;
};

/* Takes over the text. */
static void set_part(struct draft *draft, enum revision_part part, char *text)
{
	*draft->revision.parts[part] = '\0';
	if (!text)
		return;
	text_hash(text, draft->revision.parts[part]);
	g_ptr_array_add(draft->texts, text);
}

static void set_names(struct draft *draft, struct roster *roster, struct written_names *written)
{
	char *hash = draft->revision.parts[PART_NAMES];

	if (!written || !written->roster || !g_str_equal(written->hash, hash) ||
	    !part_names_equal(written->roster, roster))
		set_part(draft, PART_NAMES, part_write_names(roster));
	if (!written)
		return;
	roster_unref(written->roster);
	written->roster = roster_ref(roster);
	g_strlcpy(written->hash, hash, sizeof written->hash);
}

static void set_parts(struct draft *draft, const struct revision *parent, const struct intent *intent)
{
	const struct plan *plan = intent->plan;
	bool has_new_files = record_brings_spec(parent, intent);
	disabled_list disabled = plan ? apply_list_disabled(plan, intent->memory) : intent->memory->disabled;

	if (has_new_files)
		set_part(draft, PART_SPEC, write_files(intent->spec));
	/* Names matter by what a spec makes of them, and a drain should not wait for 16,000 to be written. */
	if (has_new_files || intent->names.count)
		set_names(draft, plan ? plan->target->gate->roster : intent->memory->roster, intent->written);
	set_part(draft, PART_DRAINS, part_write_drains(intent->memory));
	set_part(draft, PART_QUARANTINE, part_write_quarantine(intent->memory));
	if (draft->revision.changes & CHANGES_DELEGATED)
		set_part(draft, PART_DELEGATED,
			 *delegated_part(intent)->hash ? g_strdup(delegated_part(intent)->text) : NULL);
	if (draft->revision.changes & CHANGES_JOBS)
		set_part(draft, PART_JOBS, intent->memory->jobs ? g_strdup(intent->memory->jobs->text) : NULL);
	set_part(draft, PART_DISABLED, part_write_disabled(&disabled));
	if (plan)
		vec_free(&disabled);
}

/* A log that begins late goes on from the memory's count. */
static uint64_t next_number(const struct revision *parent, const struct intent *intent)
{
	const struct memory *memory = intent->memory;

	if (parent->number)
		return parent->number + 1;
	return MAX(memory->revision + !g_str_equal(memory->spec_digest, intent->spec->digest), 1);
}

static struct revision follow(const struct revision *parent, const struct intent *intent)
{
	struct revision next = *parent;

	next.number = next_number(parent, intent);
	g_strlcpy(next.parent, parent->id, sizeof next.parent);
	next.time_ms = intent->now_ms;
	next.by = intent->by;
	*next.plan = '\0';
	next.changes = record_list_changes(parent, intent);
	g_strlcpy(next.overrules, intent->overrules ? intent->overrules : "", sizeof next.overrules);
	if (changes_spec(parent, intent)) {
		g_strlcpy(next.digest, intent->spec->digest, sizeof next.digest);
		g_strlcpy(next.earlier_digest, parent->digest, sizeof next.earlier_digest);
		next.earlier = parent->number;
	}
	/* To choose a log is to choose its spec, over any file that a standby was given earlier. */
	if (changes_spec(parent, intent) || intent->overrules)
		next.spec_since = next.number;
	if (*intent->commit.id)
		next.commit = intent->commit;
	if (starts_timer(parent, intent)) {
		next.revert_at_ms = intent->now_ms + (int64_t)intent->confirm_within_ms;
		next.revert_to = parent->revert_at_ms ? parent->revert_to : parent->number;
	} else if (intent->timer == TIMER_END || changes_digest(parent, intent)) {
		next.revert_at_ms = 0;
		next.revert_to = 0;
	}
	return next;
}

bool record_revision(struct revision_log *log, struct revision *parent, const struct intent *intent,
		     enum revision_outcome outcome, GError **error)
{
	g_autoptr(GPtrArray) texts = g_ptr_array_new_with_free_func(g_free);
	struct draft draft = { follow(parent, intent), texts };
	g_auto(log_batch_t) batch = { .expected_head = parent->id, .after = parent->number };

	if (intent->plan)
		summarize(parent, intent, &draft.revision);
	set_parts(&draft, parent, intent);
	g_autofree char *document = revision_encode(&draft.revision);

	vec_push(&batch.entries, (struct log_entry){ document, outcome });
	for (guint i = 0; i < texts->len; i++)
		vec_push(&batch.parts, texts->pdata[i]);
	if (!revision_log_write(log, &batch, error))
		return false;
	*parent = draft.revision;
	parent->outcome = outcome;
	return true;
}

bool record_is_beginning(const struct revision *head, const struct spec *spec, const struct memory *memory)
{
	return !head->number && spec && g_str_equal(memory->spec_digest, spec->digest);
}

bool record_beginning(struct revision_log *log, struct revision *head, const struct spec *spec, bool was_applied,
		      const struct memory *memory, int64_t now_ms, GError **error)
{
	const struct intent intent = { .spec = spec,
				       .memory = memory,
				       .by = authorship_of(was_applied ? "apply" : "reload", "unknown",
							   "In force before the log began"),
				       .now_ms = now_ms };

	return record_revision(log, head, &intent, REVISION_COMPLETE, error);
}

bool record_is_undo(const struct revision *head, const struct spec *outgoing, const struct spec *incoming)
{
	return outgoing && g_str_equal(outgoing->digest, head->digest) &&
	       g_str_equal(incoming->digest, head->earlier_digest);
}

bool record_respects_timer(const struct revision *head, const char *digest, enum timer_request timer, GError **error)
{
	if (!head->revert_at_ms || timer != TIMER_KEEP || g_str_equal(digest, head->digest))
		return true;
	g_autofree char *deadline = date_format_time(head->revert_at_ms * 1000);

	return error_set(error,
			 "revision %" PRIu64
			 " waits to be confirmed until %s; run `fabctl confirm` or `fabctl rollback` first",
			 head->spec_since, deadline);
}

struct spec *record_read_spec(struct revision_log *log, const struct revision *revision, GError **error)
{
	g_autofree char *text = NULL;
	g_auto(diags_t) diags = { 0 };

	if (!revision_log_part(log, revision, PART_SPEC, &text, error))
		return NULL;
	json_auto_t *bundle = text ? json_loads(text, 0, NULL) : NULL;
	struct spec *spec = spec_load_bundle(bundle, &diags);

	vec_each(diag, &diags.list) {
		if (spec || diag->severity != SEVERITY_ERROR)
			continue;
		error_set(error,
			  "the spec of revision %" PRIu64
			  " does not load, so it may need a later release of fabctl: %s",
			  revision->number, diag->message);
		break;
	}
	return spec;
}

bool record_read_names(struct revision_log *log, const struct revision *revision, struct memory *memory, GError **error)
{
	g_autofree char *text = NULL;

	if (!revision_log_part(log, revision, PART_NAMES, &text, error))
		return false;
	g_autoptr(roster_t) names = part_read_names(text);

	memory_set_roster(memory, roster_take_names(memory->roster, names));
	return true;
}

bool record_read_delegated(struct revision_log *log, const struct revision *revision, struct memory *memory,
			   GError **error)
{
	g_autofree char *text = NULL;

	if (!revision_log_part(log, revision, PART_DELEGATED, &text, error))
		return false;
	memory_set_delegated(memory, delegated_decode(text));
	return true;
}

bool record_read_jobs(struct revision_log *log, const struct revision *revision, struct memory *memory, GError **error)
{
	g_autofree char *text = NULL;

	if (memory->jobs && g_str_equal(memory->jobs->hash, revision->parts[PART_JOBS]))
		return true;
	if (!revision_log_part(log, revision, PART_JOBS, &text, error))
		return false;
	memory_set_jobs(memory, jobs_decode(text));
	return true;
}

bool record_read_into(struct revision_log *log, const struct revision *revision, struct memory *memory, GError **error)
{
	g_autofree char *drains = NULL;
	g_autofree char *quarantine = NULL;

	if (!revision_log_part(log, revision, PART_DRAINS, &drains, error) ||
	    !revision_log_part(log, revision, PART_QUARANTINE, &quarantine, error) ||
	    !record_read_delegated(log, revision, memory, error) || !record_read_jobs(log, revision, memory, error) ||
	    !record_read_names(log, revision, memory, error))
		return false;
	hold_list holds = part_read_drains(drains);

	vec_each(hold, &memory->holds)
		if (!hold_is_drain(hold))
			vec_push(&holds, *hold);
	vec_free(&memory->holds);
	memory->holds = holds;
	vec_free(&memory->quarantine);
	memory->quarantine = part_read_quarantine(quarantine);
	return true;
}

bool record_read_disabled(struct revision_log *log, const struct revision *before, const struct revision *revision,
			  struct memory *memory, GError **error)
{
	g_autofree char *text = NULL;
	g_autofree char *text_before = NULL;

	if (!revision_log_part(log, revision, PART_DISABLED, &text, error))
		return false;
	revision_log_part(log, before, PART_DISABLED, &text_before, NULL);
	struct memory shared = { .disabled = part_read_disabled(text_before) };
	disabled_list own = memory->disabled;

	memory->disabled = part_read_disabled(text);
	vec_each(port, &own)
		if (!memory_find_disabled(&shared, port->place.node_guid, port->place.port_number) &&
		    !memory_find_disabled(memory, port->place.node_guid, port->place.port_number))
			vec_push(&memory->disabled, *port);
	vec_free(&shared.disabled);
	vec_free(&own);
	return true;
}

bool record_restore(struct revision_log *log, const struct revision *head, struct memory *memory, GError **error)
{
	/* A memory that has been applied by knows better which ports are still disabled. */
	return !head->number ||
	       (record_read_into(log, head, memory, error) &&
		(*memory->spec_digest || record_read_disabled(log, &(struct revision){ 0 }, head, memory, error)));
}

void record_note_applied(const struct revision *revision, struct memory *memory)
{
	memory->revision = revision->spec_since;
	g_strlcpy(memory->spec_digest, revision->digest, sizeof memory->spec_digest);
}
