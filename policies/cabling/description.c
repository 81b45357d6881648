#include "policies/cabling/description.h"

#include <string.h>

const char *description_friendly(const char *description, char buffer[SMP_DATA_SIZE + 1])
{
	if (strncmp(description, "MF", 2) != 0 || !g_ascii_isdigit(description[2]) || description[3] != ';' ||
	    strlen(description) > SMP_DATA_SIZE)
		return description;
	const char *host = description + 4;
	const char *model = strrchr(host, ':');
	const char *slot = model ? strchr(model, '/') : NULL;

	if (!slot || model == host)
		return description;
	g_snprintf(buffer, SMP_DATA_SIZE + 1, "%.*s%s", (int)(model - host), host,
		   g_str_equal(slot, "/U1") ? "" : slot);
	return buffer;
}

size_t description_chassis(const char *description)
{
	char buffer[SMP_DATA_SIZE + 1];
	const char *model = description_friendly(description, buffer) == buffer ? strrchr(description, ':') : NULL;

	return model && strchr(model, '/') != strrchr(model, '/') ? (size_t)(model - description) : 0;
}

bool description_is_factory(const char *description)
{
	return !*description || strstr(description, "Mellanox Technologies") ||
	       g_str_has_prefix(description, "localhost") || g_str_has_prefix(description, "Infiniscale");
}
