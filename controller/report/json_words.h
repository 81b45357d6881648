/* The words that stand for enumerations in JSON. Scripts rely on them. */
#pragma once

#include "controller/report/report.h"

static const char action_marks[] = { CHANGE_ADD, CHANGE_REMOVE, CHANGE_MODIFY, '\0' };
static const char *const action_words[] = { "add", "remove", "change" };
static const char *const origin_words[] = { "unknown", "file", "drift" };
static const char *const moment_words[ROUTE_MOMENTS] = { "before", "after", "rebalanced" };
