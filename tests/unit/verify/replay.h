/* Plans a transition and plays it, with the oracle judging the states on the way. */
#pragma once

#include "tests/unit/verify/rig.h"

/*
 * From what the switches hold to `intended`, which they hold afterwards, with the links that the transition asks for
 * Active. Fails the test if a promise is broken: with a disruption, only those on forwarding loops and pairs apply.
 */
struct transition replay(struct rig *rig, const struct routes *intended, GRand *rand);
