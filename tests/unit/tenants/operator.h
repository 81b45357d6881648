/* What an operator does to the managers. Each act tells the referee what was offered, and what a master then reported.
 */
#pragma once

#include "tests/unit/tenants/episode.h"

enum delivery { BY_APPLY, BY_RELOAD, BY_SIGHUP, BY_RESTART, DELIVERY_COUNT };

/* Writes the first revision, and starts every manager on it. */
void operator_begin(struct episode *episode);
/* Lets time pass, and then reads the master's status. Returns how many Sets the devices took. */
uint64_t operator_wait(struct episode *episode, unsigned milliseconds);
/* At a quiet point: a standby that has the newest revision from its file has had time to store that. */
void operator_note_standby(struct episode *episode);

/* With no flag. With no master, "the master only" is any one manager. */
void operator_give(struct episode *episode, const struct draft *revision, enum delivery delivery, bool to_all);
/* Has a manager read its file again, as it is. One that does not run is started by a restart only. */
void operator_reread(struct episode *episode, struct sm *sm, enum delivery delivery);
/* Applies the intended revision, and accepts the true name of each host that gives it. */
void operator_accept_names(struct episode *episode, struct sm *master);
/* Makes the master's spec the newest, unless it is a forbidden one. Returns whether it tried. */
bool operator_resume(struct episode *episode, struct sm *master);
/* On a manager that is master, of the whole fabric or of its part. Returns whether it succeeded. */
bool operator_apply(struct episode *episode, struct sm *sm, const struct draft *revision,
		    const struct change_options *options);
/* With a timer. Returns whether it tried. */
bool operator_apply_on_trial(struct episode *episode, struct sm *master, const struct draft *revision,
			     unsigned within_ms);
void operator_confirm(struct episode *episode, struct sm *master);
/* To one of the last revisions. Returns whether it tried. */
bool operator_roll_back(struct episode *episode, struct sm *master);
/* Puts the host in quarantine, or if the master has it there, releases it. */
void operator_toggle_quarantine(struct episode *episode, struct sm *master, unsigned host);
/* The hosts that a manager which runs has in quarantine. */
host_set operator_read_quarantine(const struct episode *episode, const struct sm *sm);
/* Where logs have diverged, keeps either. Returns whether they had. */
bool operator_choose_log(struct episode *episode, struct sm *master);
/* Starts a manager on an empty state directory, with the newest revision or no file, and every host in its sight. */
void operator_reinstall(struct episode *episode, struct sm *sm, bool with_file);
/* Makes room on the disks, and gives every manager the intended revision. */
void operator_mend(struct episode *episode);
/* Managers do not share names, so with two, either may now need an apply to be sure of them. */
void operator_note_rename(struct episode *episode);
