/*
 * Whether this manager can show that its spec is the newest. Any other master may have been given a later one, so
 * after such a master the partitions are held: until the managers and the fabric agree, or an operator confirms.
 */
#pragma once

#include "controller/manager/daemon/parts.h"

struct succession *succession_new(bool lost_its_spec);
void succession_free(struct succession *succession);

/* Notes the manager that this one would take over from. */
void succession_follow(struct daemon *daemon, const struct peer *master);
/* For a standby, whenever its master has answered: decides whether a takeover would hold the partitions. */
void succession_compare(struct daemon *daemon, const struct peer *master);
/* Whether this is a standby that gets its specs from its master's log. */
bool succession_follows_log(const struct daemon *daemon);
/* What the master has said unasked: enum wake_reason. */
void succession_take_word(struct daemon *daemon, unsigned reasons);
/* Follows the log, once another manager has written to it. */
void succession_adopt(struct daemon *daemon);
/* For a manager that is about to be master: gets the revisions that it lacks. A failover changes no spec. */
void succession_catch_up(struct daemon *daemon, bool was_handed_over);
bool succession_has_predecessor(const struct daemon *daemon);
/* Of two that have both been master, either may have had the later change. `rival` may be NULL. */
void succession_meet_rival(struct daemon *daemon, const struct peer *rival);
/* The fabric could not be reached, so anything may have happened. */
void succession_lose_sight(struct daemon *daemon);
/* An observer has shown its operator how the spec and the fabric differ. */
void succession_note_audit(struct daemon *daemon);
/* For a manager that is not to be master yet, and has read the hosts' descriptions. */
void succession_learn_names(struct daemon *daemon);
/* For a master, before it plans: holds the partitions if another has written since it last looked. */
void succession_review(struct daemon *daemon);
/* Whether the other managers, and if need be the fabric, bear this one's spec out. `gate` is of a plan under the hold.
 */
bool succession_is_agreed(const struct daemon *daemon, const struct gate *gate);
/* Ends the hold. */
void succession_end_hold(struct daemon *daemon);
/* On an operator's word: forgets the managers that are gone. */
void succession_forget_absent(struct daemon *daemon);
