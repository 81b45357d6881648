#include "tests/support/specs.h"

#include "schema/spec/load.h"

void spec_replace(struct spec **spec, const char *yaml)
{
	g_autofree char *text = g_strconcat("version: 1\n", yaml, "\n", NULL);
	g_auto(diags_t) diags = { 0 };

	spec_unref(*spec);
	*spec = spec_load_text("fabric.yaml", text, &diags);
	vec_each(diag, &diags.list)
		if (diag->severity == SEVERITY_ERROR)
			g_error("%u:%u: %s\n%s", diag->line, diag->column, diag->message, text);
}
