/* For the search among clients' calls: what the answers have promised, checked against the simulated devices. */
#pragma once

#include "tests/unit/tenants/pair.h"

enum { FIRST_HOST = 2, LAST_HOST = 11, FIRST_KEY = 0x100, KEYS = 3 };

typedef uint16_t host_set; /* a bit for each, by its number */

struct tally {
	const struct pair *pair;
	host_set may_talk[LAST_HOST + 1];
	host_set must_hold[KEYS], must_lack[KEYS]; /* by the calls that have been answered */
	host_set removed[KEYS];                    /* by a call that was reported done, and not since put in doubt */
	host_set quarantined;                      /* by a command that was reported done, and not since put in doubt */
	char *verdict;                             /* the first violation, or NULL */
};

/* It observes the simulator from now on, and must not move. */
void tally_init(struct tally *tally, const struct pair *pair);
/* From now on, these may talk to each other. */
void tally_allow(struct tally *tally, host_set members);
/* Of the hosts that a call has concerned, those that it was surely given, and surely taken from. */
void tally_note_call(struct tally *tally, unsigned key, host_set concerned, host_set added, host_set removed);
/* An operator has given up a log, or the only one that had some answer is lost. */
void tally_forget_answers(struct tally *tally);
/* The log of this manager, which runs, is to stand although it may lack removals and quarantines. */
void tally_excuse_missed(struct tally *tally, const struct sm *sm);
/*
 * With every device up and the managers agreed: checks the ports and the log, which from now on is all that counts.
 * The log may have `strays`, which are outside the delegation's ports, but they must hold no key.
 */
void tally_check_quiet(struct tally *tally, host_set strays);

const struct port *device_port(const struct pair *pair, unsigned host);
/* Whether Active links join the leaves of two hosts. */
bool are_joined(const struct pair *pair, unsigned a, unsigned b);
/* By the log of a manager that runs. */
host_set members_at(const struct pair *pair, const struct sm *sm, unsigned key);
host_set quarantined_at(const struct pair *pair, const struct sm *sm);
