/* Preloaded, it appends a byte to $SET_LOG for each SMP Set handed to libibumad, whatever the program itself reports.
 */
#include <dlfcn.h>
#include <infiniband/umad.h>
#include <stdio.h>
#include <stdlib.h>

int umad_send(int portid, int agentid, void *umad, int length, int timeout_ms, int retries)
{
	__typeof__(umad_send) *next = (__typeof__(umad_send) *)dlsym(RTLD_NEXT, "umad_send");
	const unsigned char *mad = umad_get_mad(umad);
	FILE *log = (mad[1] & 0x7f) == 1 && mad[3] == 2 ? fopen(getenv("SET_LOG"), "ae") : NULL;

	if (log) {
		fputc(mad[17], log);
		fclose(log);
	}
	return next(portid, agentid, umad, length, timeout_ms, retries);
}
