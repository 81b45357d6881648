/* Between the log and the rest: making the next revision, and reading one back into a spec and a memory. */
#pragma once

#include "controller/reconcile/plan/plan.h"
#include "controller/reconcile/state/revision_log.h"

enum timer_request { TIMER_KEEP, TIMER_END, TIMER_START };

/* What is to be in force, and who asks. */
/* The last part of names that was written, which spares writing the same again. A zeroed one knows of none. */
struct written_names {
	struct roster *roster; /* a reference */
	char hash[HASH_SIZE];
};

struct intent {
	const struct spec *spec;     /* NULL keeps the parent's */
	const struct memory *memory; /* for its drains, its quarantine and its jobs */
	const struct plan *plan;     /* that brings it about; or NULL */
	struct accepted_names names; /* that the plan accepts; borrowed */
	struct authorship by;
	const struct delegated *delegated; /* NULL for the memory's */
	struct commit_mark commit;         /* a zeroed one keeps the parent's */
	enum timer_request timer;
	uint64_t confirm_within_ms; /* for TIMER_START */
	const char *overrules;      /* or NULL */
	bool insists;               /* on its spec, though another manager may have a newer one */
	int64_t now_ms;
	struct written_names *written; /* or NULL */
	const struct spec *outgoing;   /* the spec in force; or NULL */
};

/* $FABCTL_AUTHOR, or else who runs this program, and where. Release with g_free(). */
char *record_local_author(void);
/* With no author, by that one. */
struct authorship record_authorship(const char *source, const char *author, const char *note);
/* Of an apply, or of one that rolls back to a revision other than 0. */
struct authorship record_authorship_of_apply(const char *author, uint64_t rollback_to);
enum timer_request record_timer_of_apply(uint64_t confirm_within_ms, uint64_t rollback_to);

/* What it asks for that the parent does not: enum revision_change. */
unsigned record_list_changes(const struct revision *parent, const struct intent *intent);
/* Whether it has another spec, or another commit, than the parent. */
bool record_brings_spec(const struct revision *parent, const struct intent *intent);
/* Whether a revision of it would say more than the parent does. */
bool record_is_news(const struct revision *parent, const struct intent *intent);
/* Appends the revision after `parent`, which must be the head, and makes `parent` that one. */
bool record_revision(struct revision_log *log, struct revision *parent, const struct intent *intent,
		     enum revision_outcome outcome, GError **error);
/* Whether the log is empty although this spec, which may be NULL, was the last to be applied. */
bool record_is_beginning(const struct revision *head, const struct spec *spec, const struct memory *memory);
/*
 * Begins an empty log with a spec that was in force before there was one, under the number that it had. `head` becomes
 * that revision.
 */
bool record_beginning(struct revision_log *log, struct revision *head, const struct spec *spec, bool was_applied,
		      const struct memory *memory, int64_t now_ms, GError **error);
/* Whether the step between these specs goes back on the head's last change of spec. `outgoing` may be NULL. */
bool record_is_undo(const struct revision *head, const struct spec *outgoing, const struct spec *incoming);
/* Fails while the head waits to be confirmed, unless the intent leaves its spec alone or deals with its timer. */
bool record_respects_timer(const struct revision *head, const char *digest, enum timer_request timer, GError **error);

/* The hash that the spec's files have as a part. */
void record_hash_files(const struct spec *spec, char hash[HASH_SIZE]);
struct spec *record_read_spec(struct revision_log *log, const struct revision *revision, GError **error);
/* Gives the memory the revision's drains, quarantine, delegated partitions, jobs and names. */
bool record_read_into(struct revision_log *log, const struct revision *revision, struct memory *memory, GError **error);
/* Each of these three reads one part alone. */
bool record_read_delegated(struct revision_log *log, const struct revision *revision, struct memory *memory,
			   GError **error);
bool record_read_jobs(struct revision_log *log, const struct revision *revision, struct memory *memory, GError **error);
bool record_read_names(struct revision_log *log, const struct revision *revision, struct memory *memory,
		       GError **error);
/*
 * Lets this manager enable again the ports that another has disabled. It keeps its own, which are those that the
 * revision it went by `before` has not.
 */
bool record_read_disabled(struct revision_log *log, const struct revision *before, const struct revision *revision,
			  struct memory *memory, GError **error);
/* For a memory that has just been loaded, and may be behind the log or lost. `head` may be zeroed. */
bool record_restore(struct revision_log *log, const struct revision *head, struct memory *memory, GError **error);
/* Notes in the memory that the revision's spec is being applied. */
void record_note_applied(const struct revision *revision, struct memory *memory);
