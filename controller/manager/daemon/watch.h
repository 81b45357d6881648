/* Noticing change: traps, a cheap sweep for those that were lost, and a slow re-read for what raises none. */
#pragma once

#include "controller/manager/daemon/peers.h"

struct watch *watch_new(void);
void watch_free(struct watch *watch);

/* Acts on what the responder has heard. */
void watch_read_inbox(struct daemon *daemon);
/* Whom a master's next poll must ask. */
enum peer_choice watch_take_peer_choice(struct daemon *daemon);
bool watch_sweep(struct daemon *daemon, GError **error);
/* Marks the next few nodes, so that all are read once in each interval. True if that completes a round. */
bool watch_rescan(struct daemon *daemon);
/* Reads what is marked, and compares the fabric with the baseline. */
bool watch_refresh(struct daemon *daemon, GError **error);
/* Logs the links that have come and gone, each change once, and counts the drops. True if a master lost an ISL. */
bool watch_note_links(struct daemon *daemon);
/* For a master that has found a change: marks the switches and the managers whose traps it may have missed. */
void watch_follow_up(struct daemon *daemon);
/* Forgets which links have been logged, since the baseline is about to be replaced. */
void watch_end_pass(struct daemon *daemon);
/* Clears PortStateChange wherever it is set. */
bool watch_acknowledge(struct daemon *daemon, GError **error);
/* Marks those switches' ports, since a change between the reading and the clearing would go unseen. */
void watch_recheck(struct daemon *daemon);
