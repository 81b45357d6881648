/* The key file. */
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "controller/reconcile/state/keyfile.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	int file = memfd_create("keys", 0);
	g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", file);
	g_autoptr(GError) error = NULL;
	struct keyring keyring;

	if (fchmod(file, 0600) || write(file, data, size) != (ssize_t)size)
		g_assert_not_reached();
	if (keyfile_load(path, NULL, &keyring, &error))
		g_assert(keyring.sa_key && keyring.m_key_count <= MAX_M_KEYS &&
			 keyring.m_key_count >= keyring.manages_m_key);
	else
		g_assert(error);
	close(file);
	return 0;
}
