#include "policies/culprit.h"

#include "schema/base/idmap.h"

static GQuark culprit_domain(void)
{
	return g_quark_from_static_string("fabctl-culprit");
}

bool error_blame(GError **error, uint32_t node)
{
	if (error) {
		(*error)->domain = culprit_domain();
		(*error)->code = (int)node;
	}
	return false;
}

uint32_t error_culprit(const GError *error)
{
	return error->domain == culprit_domain() ? (uint32_t)error->code : NONE;
}
