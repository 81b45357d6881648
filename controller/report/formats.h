/* The output formats behind report_render(). Each appends to `out`. */
#pragma once

#include "controller/report/report.h"

void render_text(const struct report *report, const struct report_style *style, GString *out);
void render_json(const struct report *report, GString *out);
/* For a pull request comment: under 65,536 characters, whatever the report holds. */
void render_markdown(const struct report *report, const struct report_style *style, GString *out);
void render_junit(const struct report *report, GString *out);
void render_sarif(const struct report *report, GString *out);
void render_prometheus(const struct report *report, GString *out);
