/* Answers SMInfo and represses traps without waiting for the reconcile loop, and leaves word for it. Any thread. */
#pragma once

#include "controller/fabric/mad/transport.h"
#include "schema/fabric/fabric.h"
#include "schema/state/keyring.h"

/*
 * SMInfo leaves most of its bytes reserved. A fabctl that asks puts a mark there, and only then does one that answers
 * add the start of its spec's digest, and whether it enforces that spec; other managers see the standard attribute.
 * In a question, the bit says that the asker is a master, and goes ahead with a change that this manager lacks.
 */
enum { SMI_WITHHOLDS = FIELD(255, 1), SMI_MARK = FIELD(256, 64), SMI_DIGEST_OFFSET = 40, SMI_DIGEST_SIZE = 24 };
enum { SMI_KEY_PRINT = FIELD(192, 32) }; /* in such an answer: generated_key_print() */
enum { SMI_DISPUTES_NAMES = FIELD(254, 1) };
enum { SMI_HEAD_NUMBER = FIELD(168, 24), SMI_HEAD_PRINT = FIELD(224, 24) };
enum { SMI_DOUBT = FIELD(252, 2), SMI_MANAGERS = FIELD(248, 4), SMI_MOST_MANAGERS = 15 };
enum { DOUBT_UNDECIDED = 3 }; /* beside enum spec_doubt: a new master that has yet to look at the fabric */
#define SMI_MARK_ASKING UINT64_C(0x66616263746c013f)    /* "fabctl", version 1, "?" */
#define SMI_MARK_ANSWERING UINT64_C(0x66616263746c0121) /* and "!" */

/* The revision that a manager goes by, in as many bits as SMInfo has room for. */
struct head_mark {
	uint32_t number, print; /* the print is 0 if it exchanges no revisions */
};

/* This manager, as others see it. */
struct self {
	uint64_t port_guid; /* 0 until it is known: then nothing is answered */
	uint64_t m_key;     /* what the port holds */
	unsigned m_key_protection;
	struct keyring keyring;
	unsigned priority;
	enum sm_state state;
	char digest[65];
	uint32_t key_print;
	bool withholds; /* it is paused, holds partitions back, or has yet to prove its spec */
	struct head_mark head;
	unsigned doubt;      /* enum spec_doubt, of that revision */
	unsigned managers;   /* how many others it remembers */
	bool has_reviewed;   /* since it became master */
	bool disputes_names; /* some host gives a name that it does not accept */
};

struct trap {
	uint64_t port_guid; /* the sender, or 0 if its LID is not known */
	uint16_t lid, number;
};

enum wake_reason {
	WAKE_LOOK = 1 << 0, /* nothing in particular */
	WAKE_MULTICAST = 1 << 1,
	WAKE_RELOAD = 1 << 2,
	WAKE_LOG = 1 << 3, /* another manager has written to it */
	/* Of these two, the later replaces the other. */
	WAKE_MISSED_REVISION = 1 << 4,
	WAKE_VOUCHED = 1 << 5, /* the master says that the log is the newest */
};

/* A zeroed one is empty. */
struct inbox {
	unsigned reasons;        /* enum wake_reason */
	VEC(struct trap) traps;  /* within their senders' rate limits */
	VEC(struct trap) muted;  /* one for each sender that is beyond it */
	enum sm_control control; /* the last SMInfo Set that was accepted, or 0 */
	uint64_t controller;     /* the port that sent it */
};

struct responder;

struct responder *responder_new(struct transport *transport);
void responder_free(struct responder *responder);

/* Each of the daemon's modules keeps its own part of this up to date. */
struct self responder_self(struct responder *responder);
void responder_set_self(struct responder *responder, const struct self *self);
/* Learns whose each LID is, and the M_Key that its traps must be repressed with. */
void responder_learn_lids(struct responder *responder, const struct fabric *fabric);
/* Fills SMInfo, with the SM_Key. */
void self_encode(const struct self *self, uint8_t info[SMP_DATA_SIZE]);

/* Takes any SMP that is not a response. True for a trap that subscribers should hear of. */
bool responder_receive(struct responder *responder, const struct mad_packet *packet);
uint64_t responder_trap_count(struct responder *responder);
/* SMInfo's ActCount. */
uint32_t responder_activity(struct responder *responder);

/* `reasons`: enum wake_reason. */
void responder_wake(struct responder *responder, unsigned reasons);
/* True if there is word in the inbox. Waits that long for some, on the real clock. */
bool responder_wait(struct responder *responder, unsigned wait_ms);
/* Empties the inbox. Muted senders are handed over only once a second. */
struct inbox responder_take(struct responder *responder);
void inbox_clear(struct inbox *inbox);
