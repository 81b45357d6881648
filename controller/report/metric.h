/* Prometheus's text format. Each name gets the prefix "fabctl_". */
#pragma once

#include "schema/fabric/finding.h"

struct metric_family {
	GString *out;
	const char *name;
};

/* A counter if the name ends in "_total", else a gauge. */
struct metric_family metric_declare(GString *out, const char *name, const char *help);
/* Names and values of labels follow in turn, and then NULL. Their text is inert, so it holds no newline. */
void metric_sample(struct metric_family family, double value, ...) G_GNUC_NULL_TERMINATED;
/* A sample for every kind and severity, even where there is no such finding. */
void metric_findings(struct metric_family family, const struct findings *findings);

/* These declare a family of one sample. */
void metric_value(GString *out, const char *name, const char *help, double value);
void metric_count(GString *out, const char *name, const char *help, uint64_t value);
