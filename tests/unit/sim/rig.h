/*
 * A small simulated fabric, and raw MADs to talk to it.
 *
 *   a --1[left]2----1[right]2-- b      "dual" is an adapter on ports 3 and 4 of left
 */
#pragma once

#include "controller/fabric/sim/sim.h"
#include "tests/support/test.h"
#include "tests/support/topologies.h"

/* Directed routes from a. */
#define TO_A ""
#define TO_LEFT "\1"
#define TO_RIGHT "\1\2"
#define TO_B "\1\2\2"
#define TO_DUAL "\1\3"

enum { LID_A = 1, LID_B, LID_LEFT, LID_RIGHT, TIMEOUT_MS = 100, INVALID = 0x1c, UNSUPPORTED = 0x0c, SILENT = -1 };

struct rig {
	struct sim *sim;
	struct fabric *fabric;
	struct transport *a, *b;
	uint64_t m_key;
	uint32_t tid;
	uint8_t mad[MAD_SIZE]; /* the next request, then its answer */
	uint8_t *data;         /* its attribute */
};

struct fabric *rig_fabric(void);
/* Cold, or with LIDs, routes and every link active. */
int rig_cold(void **state);
int rig_live(void **state);
int rig_free(void **state);
#define COLD(test) cmocka_unit_test_setup_teardown(test, rig_cold, rig_free)
#define LIVE(test) cmocka_unit_test_setup_teardown(test, rig_live, rig_free)

uint32_t rig_port(const struct rig *rig, const char *node, unsigned number);
unsigned rig_state(const struct rig *rig, const char *node, unsigned number);

/* These write the header, and leave the attribute as it is. */
void rig_header(struct rig *rig, unsigned class, unsigned method, unsigned attribute, uint32_t modifier);
void rig_directed(struct rig *rig, const char *route, unsigned method, unsigned attribute, uint32_t modifier);
/* To a LID, from a. */
bool rig_send(struct rig *rig, unsigned lid, GError **error);
/* The status of the answer that a gets, or SILENT. */
int rig_answer(struct rig *rig);

int rig_get(struct rig *rig, const char *route, unsigned attribute, uint32_t modifier);
int rig_set(struct rig *rig, const char *route, unsigned attribute, uint32_t modifier);
/* Reads a PortInfo, and makes of it a valid Set that changes no state. */
void rig_edit_port(struct rig *rig, const char *route, unsigned number);
int rig_set_port(struct rig *rig, const char *route, unsigned number, unsigned field, uint64_t value);
/* Lets time pass; nothing may reach a meanwhile. */
void rig_wait(struct rig *rig, unsigned milliseconds);
struct mad_packet rig_expect(struct transport *transport, unsigned method);
