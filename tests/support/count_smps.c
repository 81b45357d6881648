/*
 * Preloaded, it counts the SMPs handed to libibumad in the file $SMP_COUNTS, whatever the program itself reports.
 * With $INTERRUPT_FIRST_SET, the program gets a SIGINT as it sends its first Set.
 * A countdown in the file has it killed in place of sending that SMInfo Get, or that Set.
 */
#include <dlfcn.h>
#include <fcntl.h>
#include <infiniband/umad.h>
#include <infiniband/umad_sm.h>
#include <infiniband/umad_types.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>

/* tests/support/ibsim.py makes the file, and reads it. */
static struct {
	_Atomic uint64_t sm_info_countdown, set_countdown, gets, last_set_ns, sets_by_attribute[256];
} * counts;

static __typeof__(umad_send) *real_send;

__attribute__((constructor)) static void start(void)
{
	const char *path = getenv("SMP_COUNTS");
	int file = path ? open(path, O_RDWR | O_CLOEXEC) : -1;

	real_send = (__typeof__(umad_send) *)dlsym(RTLD_NEXT, "umad_send");
	counts = mmap(NULL, sizeof *counts, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
	if (counts == MAP_FAILED)
		abort();
}

static void count_down(_Atomic uint64_t *countdown)
{
	if (*countdown && !--*countdown && raise(SIGKILL))
		abort();
}

int umad_send(int portid, int agentid, void *umad, int length, int timeout_ms, int retries)
{
	const struct umad_hdr *header = umad_get_mad(umad);
	bool is_smp = (header->mgmt_class & 0x7f) == UMAD_CLASS_SUBN_LID_ROUTED;
	struct timespec now;

	if (is_smp && header->method == UMAD_METHOD_GET && be16toh(header->attr_id) == UMAD_SM_ATTR_SM_INFO)
		count_down(&counts->sm_info_countdown);
	if (is_smp && header->method == UMAD_METHOD_SET)
		count_down(&counts->set_countdown);
	if (is_smp && header->method == UMAD_METHOD_GET)
		counts->gets++;
	if (is_smp && header->method == UMAD_METHOD_SET && !clock_gettime(CLOCK_MONOTONIC, &now)) {
		if (!counts->last_set_ns && getenv("INTERRUPT_FIRST_SET") && raise(SIGINT))
			abort();
		counts->sets_by_attribute[be16toh(header->attr_id) & 0xff]++;
		counts->last_set_ns = (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
	}
	return real_send(portid, agentid, umad, length, timeout_ms, retries);
}
