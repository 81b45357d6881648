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
/* Logs the links that have come and gone since the last pass, and counts the drops. True if a master lost an ISL. */
bool watch_note_links(struct daemon *daemon);
/* The same for what further reads in that pass have found, such as a lost link that is back already. */
bool watch_note_later_links(struct daemon *daemon);
/* Clears PortStateChange wherever it is set. */
bool watch_acknowledge(struct daemon *daemon, GError **error);
/* Marks those switches' ports, since a change between the reading and the clearing would go unseen. */
void watch_recheck(struct daemon *daemon);
