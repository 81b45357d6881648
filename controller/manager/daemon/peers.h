/* The other subnet managers: finding them, asking them, and telling them. */
#pragma once

#include "controller/manager/daemon/parts.h"

/* Which of them to ask for their SMInfo. */
enum peer_choice { PEERS_NEW, PEERS_ANSWERING, PEERS_ALL };

struct peers *peers_new(void);
void peers_free(struct peers *peers);

const peer_list *peers_list(const struct daemon *daemon);
/* Both may give NULL. */
struct peer *peers_find(const struct daemon *daemon, uint64_t port_guid);
struct peer *peers_followed(const struct daemon *daemon);
/* This daemon now stands by for that one. */
void peers_follow(struct daemon *daemon, struct peer *master);
void peers_forget(struct daemon *daemon);
/* Keeps in the memory a fabctl that could run this subnet. */
void peers_remember(struct daemon *daemon, const struct peer *peer);
/* A state directory that was copied from another manager knows this one as its peer. */
void peers_forget_self(struct daemon *daemon);

/* Brings the list in line with the ports that have IsSM, and asks the chosen ones for their SMInfo. */
bool peers_survey(struct daemon *daemon, enum peer_choice choice, GError **error);
bool peers_ask(struct daemon *daemon, struct peer *peer, GError **error);
/* Reads its port again. One that cannot be reached shows no IsSM. */
bool peers_read_is_sm(struct daemon *daemon, const struct peer *peer, bool *is_sm, GError **error);
/* Tells it that this master goes ahead with a change that it lacks, in case there is no time for its next poll. */
void peers_warn(struct daemon *daemon, struct peer *peer);
/* A Get of its SMInfo. False if there is no way to it. */
bool peers_prepare(const struct daemon *daemon, uint64_t port_guid, struct smp_request *request);
/* True if the peer accepted it. */
bool peers_control(struct daemon *daemon, uint64_t port_guid, enum sm_control control, enum sm_state own_state);
/* Sends trap 144, which makes a master look at us again. */
void peers_announce(struct daemon *daemon);
/* Asks the master for its path SLs, if the spec needs them and they have not been asked for lately. */
void peers_ask_path_sls(struct daemon *daemon);
/* Once the memory has them. Whoever is master next must be asked anew. */
void peers_forget_path_sls(struct daemon *daemon);

/* 0 if it has none. */
unsigned peer_lid(const struct daemon *daemon, const struct peer *peer);
/* By its last answer or, if it has never been seen active, by the memory. */
bool peer_is_fabctl(const struct daemon *daemon, const struct peer *peer);
bool peer_runs_other_spec(const struct daemon *daemon, const struct peer *peer);
/* Whether it is a fabctl that enforces the very spec that we have. */
bool peer_enforces_our_spec(const struct daemon *daemon, const struct peer *peer);
void peers_report(const struct daemon *daemon, struct findings *findings);
