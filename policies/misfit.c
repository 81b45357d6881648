#include "policies/misfit.h"

#include "schema/base/idmap.h"

typedef struct {
	uint32_t node;
} MisfitErrorPrivate;

static void misfit_error_private_init(MisfitErrorPrivate *misfit)
{
	misfit->node = NONE;
}

static void misfit_error_private_copy(const MisfitErrorPrivate *from, MisfitErrorPrivate *to)
{
	*to = *from;
}

static void misfit_error_private_clear(MisfitErrorPrivate *misfit G_GNUC_UNUSED)
{
}

GQuark misfit_error_quark(void);
G_DEFINE_EXTENDED_ERROR(MisfitError, misfit_error)

bool error_set_misfit(GError **error, uint32_t node)
{
	if (!error)
		return false;
	g_autoptr(GError) plain = *error;

	*error = g_error_new_literal(misfit_error_quark(), 0, plain->message);
	misfit_error_get_private(*error)->node = node;
	return false;
}

uint32_t error_misfit(const GError *error)
{
	return error->domain == misfit_error_quark() ? misfit_error_get_private(error)->node : NONE;
}
