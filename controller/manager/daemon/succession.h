/*
 * Whether this manager can show that its spec is the newest. Any other master may have been given a later one, so
 * after such a master the partitions are held: until the managers and the fabric agree, or an operator confirms.
 */
#pragma once

#include "controller/manager/daemon/parts.h"

struct succession *succession_new(bool lost_its_spec);
void succession_free(struct succession *succession);

/* For a standby, whenever its master has answered. */
void succession_follow(struct daemon *daemon, const struct peer *master);
/* That master says that it is about to change its spec. */
void succession_note_new_spec(struct daemon *daemon);
/* The fabric could not be reached, so anything may have happened. */
void succession_lose_sight(struct daemon *daemon);
/* An observer has shown its operator how the spec and the fabric differ. */
void succession_note_audit(struct daemon *daemon);
/* For a manager that is not to be master yet, and has read the hosts' descriptions. */
void succession_learn_names(struct daemon *daemon);
/* For a master, before it plans: holds the partitions if another has written since it last looked. */
void succession_review(struct daemon *daemon);
/* Whether every manager that it remembers is there, and has the same spec. */
bool succession_is_agreed(const struct daemon *daemon);
/* Ends the hold on an operator's word, and forgets the managers that are gone. */
void succession_confirm(struct daemon *daemon);
