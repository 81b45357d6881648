/* The file's keywords. Each list is indexed by its enum and ends with NULL; "" stands for a value with no keyword. */
#pragma once

extern const char *const engine_keywords[];
extern const char *const exception_state_keywords[];
extern const char *const counter_keywords[];
