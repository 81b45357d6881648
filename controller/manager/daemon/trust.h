/* Which other managers the daemon believes, and what it does about the rest. */
#pragma once

#include "controller/manager/daemon/parts.h"

struct trust *trust_new(void);
void trust_free(struct trust *trust);

/* Whether it takes part in the election: it may get a handover, and may be stood by for. */
bool peer_is_trusted(const struct peer *peer);

/* Reads the P_Key tables for an election, if there is another manager to judge by them. */
bool trust_read_tables(struct daemon *daemon, GError **error);
/* Whether the peers were last judged under another spec or key. */
bool trust_is_outdated(const struct daemon *daemon);
/* Decides what the spec permits each peer. */
void trust_judge_peers(struct daemon *daemon, const peer_list *peers, const struct scope *scope);
/* After the peers have answered: judges those that say they are master, and notes signs that one has written. */
bool trust_review_masters(struct daemon *daemon, const peer_list *peers, GError **error);
/* For a standby: this peer is the master that it waits on. */
void trust_note_master(struct daemon *daemon, struct peer *master);
/* Whether to leave the subnet to a master that is not trusted, but has configured it. */
bool trust_tolerates(const struct daemon *daemon, const struct peer *master);
/* For a master: marks the whole fabric to be read again, if another may have written to it. */
void trust_doubt_fabric(struct daemon *daemon);
void trust_report(const struct daemon *daemon, const peer_list *peers, struct findings *findings);
