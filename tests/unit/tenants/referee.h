/*
 * Who may talk to whom, checked after every Set against the simulated devices themselves. It shares no code with the
 * policies, and asks no daemon what is safe.
 */
#pragma once

#include "tests/unit/tenants/draft.h"

/* A revision that a manager was given, and may yet put in force. */
struct offer {
	const struct sm *sm;
	const struct draft *revision;
};

struct referee {
	const struct testbed *testbed;
	const struct draft *newest;
	VEC(struct offer) offers;            /* those made after the newest's, in order */
	VEC(const struct draft *) fallbacks; /* that a timer may bring back */
	host_set quarantined;                /* by a command that was reported done, and not since put in doubt */
	struct pairs allowed;
	struct pairs out_of_reach; /* for a hidden host: whom it could talk to when no manager could stop it */
	struct pairs talking;      /* after the last Set */
	uint64_t sets, grants;     /* all, and those that let a pair talk */
	char *verdict;             /* the first violation, or NULL */
};

/* It observes the simulator until it is cleared, and must not move. */
void referee_init(struct referee *referee, const struct testbed *testbed, const struct draft *first);
void referee_clear(struct referee *referee);

/* From now on it may be in force, unless it is forbidden. */
void referee_offer(struct referee *referee, const struct sm *sm, const struct draft *revision);
/* The same for one that may come back at any time, until the fallbacks are dropped. */
void referee_offer_fallback(struct referee *referee, const struct draft *revision);
/* A master says that this is in force. If it was offered after the newest, or is a fallback, it becomes the newest. */
void referee_report(struct referee *referee, const struct sm *sm, const struct spec *spec);
/* Call when a host or a leaf has fallen silent. */
void referee_note_silence(struct referee *referee);

/* A pair that can talk, though the newest revision has taken it back and could have reached it; or NULL. g_free() it.
 */
char *referee_find_leftover(const struct referee *referee);
/* At a quiet point with no leftover: from now on, earlier revisions allow nothing. */
void referee_forget_the_past(struct referee *referee);

/* What a host's own table holds. */
struct keys referee_held_keys(const struct referee *referee, unsigned host);
/* What it can use of those: none unless its link is Active, and no more than its switch port lets through. */
struct keys referee_usable_keys(const struct referee *referee, unsigned host);
