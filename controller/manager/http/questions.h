/*
 * The paths that take a query: /timeline, /counters and /explain. They read the stored history and the daemon's view,
 * and send no MAD. Nobody has logged in, so each does bounded work, and together they get a bounded share of the time.
 */
#pragma once

#include "controller/manager/http/pages.h"

bool question_is_known(const char *path);
struct page question_answer(struct pages *pages, const struct page_request *request);
