/* The file's keywords. Each list is indexed by its enum and ends with NULL; "" stands for a value with no keyword. */
#pragma once

extern const char *const engine_keywords[];
extern const char *const exception_state_keywords[];
extern const char *const counter_keywords[];
extern const char *const mode_keywords[];
extern const char *const unexpected_keywords[];
extern const char *const health_action_keywords[];
extern const char *const rebalance_keywords[];
extern const char *const traffic_keywords[];
extern const char *const priority_keywords[];
extern const char *const speed_keywords[];
extern const char *const section_keywords[];
