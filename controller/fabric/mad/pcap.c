/*
 * Wireshark reads InfiniBand only from ERF records, as ibdump writes them. The kernel shows us only MADs, so the
 * headers of their packets are made up from their addresses.
 */
#include "controller/fabric/mad/pcap.h"

#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>

#include "controller/fabric/mad/blanking.h"
#include "schema/base/log.h"
#include "schema/wire/sa.h"

#define PCAP_MAGIC UINT32_C(0xa1b2c3d4)

enum { LINKTYPE_ERF = 197, ERF_INFINIBAND = 21, ERF_VARYING_LENGTH = 1 << 2 };
enum { HEADERS_SIZE = 28, ICRC_SIZE = 4, VCRC_SIZE = 2, PACKET_SIZE = HEADERS_SIZE + MAD_SIZE + ICRC_SIZE + VCRC_SIZE };
enum { NEXT_IS_BTH = 2, UD_SEND_ONLY = 0x64, MANAGEMENT_VL = 15 };
enum { SEGMENT_DATA_SIZE = MAD_SIZE - SA_HEADER_SIZE, RMPP_HEADERS_SIZE = 36, RMPP_FIRST = 2, RMPP_LAST = 4 };

enum packet_field {
	LRH_VL = FIELD(0, 4),
	LRH_SL = FIELD(8, 4),
	LRH_NEXT_HEADER = FIELD(14, 2),
	LRH_DLID = FIELD(16, 16),
	LRH_WORDS = FIELD(37, 11),
	LRH_SLID = FIELD(48, 16),
	BTH_OPCODE = FIELD(64, 8),
	BTH_PKEY = FIELD(80, 16),
	BTH_DESTINATION_QP = FIELD(104, 24),
	DETH_Q_KEY = FIELD(160, 32),
	DETH_SOURCE_QP = FIELD(200, 24),
};

enum { RMPP_SEGMENT = FIELD(224, 32), RMPP_PAYLOAD_LENGTH = FIELD(256, 32) };

/* Both are in the writer's byte order, which the magic number shows. */
struct file_header {
	uint32_t magic;
	uint16_t major, minor;
	uint32_t reserved[2], longest_packet, link_type;
};

struct packet_header {
	uint32_t seconds, microseconds, stored_size, size;
};

struct erf_header {
	uint64_t time;       /* little-endian seconds, with 32 bits of fraction */
	uint8_t type, flags; /* the low bits name an interface: here 0 for what is sent, and 1 for what is received */
	uint16_t record_size, losses, packet_size; /* big-endian */
};

struct pcap_file {
	GMutex lock;
	char *path;
	FILE *stream;
	bool failed;
};

struct tap {
	struct transport base;
	struct transport *device;
	struct pcap_file *file;
};

static bool holds_something_else(const char *path)
{
	struct stat status;
	uint32_t magic = 0;

	if (stat(path, &status) || !S_ISREG(status.st_mode) || !status.st_size)
		return false;
	FILE *stream = fopen(path, "rbe");
	bool is_pcap = stream && fread(&magic, sizeof magic, 1, stream) == 1 && magic == PCAP_MAGIC;

	if (stream)
		fclose(stream);
	return !is_pcap;
}

struct pcap_file *pcap_file_create(const char *path, GError **error)
{
	const struct file_header header = { PCAP_MAGIC, 2, 4, { 0 }, UINT16_MAX, LINKTYPE_ERF };

	if (holds_something_else(path)) {
		error_set(error, "%s exists and is not a record of packets; name another file for --pcap", path);
		return NULL;
	}
	struct pcap_file *file = g_new0(struct pcap_file, 1);

	g_mutex_init(&file->lock);
	file->path = g_strdup(path);
	file->stream = fopen(path, "wbe");
	if (file->stream && fwrite(&header, sizeof header, 1, file->stream) == 1 && !fflush(file->stream))
		return file;
	error_set(error, "cannot write %s: %s; name another file for --pcap", path, g_strerror(errno));
	pcap_file_close(file);
	return NULL;
}

void pcap_file_close(struct pcap_file *file)
{
	if (!file)
		return;
	if (file->stream)
		fclose(file->stream);
	g_mutex_clear(&file->lock);
	g_free(file->path);
	g_free(file);
}

/* At once, since the last packets before a crash matter most. */
static void write_packet(struct pcap_file *file, const uint8_t *packet, bool is_outgoing)
{
	enum { RECORD_SIZE = sizeof(struct erf_header) + PACKET_SIZE };
	int64_t now = g_get_real_time();
	const struct packet_header header = { (uint32_t)(now / G_USEC_PER_SEC), (uint32_t)(now % G_USEC_PER_SEC),
					      RECORD_SIZE, RECORD_SIZE };
	uint64_t time = (uint64_t)header.seconds << 32 | ((uint64_t)header.microseconds << 32) / G_USEC_PER_SEC;
	const struct erf_header erf = {
		htole64(time),       ERF_INFINIBAND, ERF_VARYING_LENGTH | !is_outgoing, htobe16(RECORD_SIZE), 0,
		htobe16(PACKET_SIZE)
	};

	if (file->failed)
		return;
	file->failed = fwrite(&header, sizeof header, 1, file->stream) != 1 ||
		       fwrite(&erf, sizeof erf, 1, file->stream) != 1 ||
		       fwrite(packet, PACKET_SIZE, 1, file->stream) != 1 || fflush(file->stream);
	if (file->failed)
		log_warning("cannot write %s: %s; no more packets are recorded", file->path, g_strerror(errno));
}

/* The local LID is not known here, and reads 0. */
static void fill_headers(uint8_t *packet, const struct mad_address *far, bool is_outgoing)
{
	field_set(packet, LRH_VL, far->qpn ? 0 : MANAGEMENT_VL);
	field_set(packet, LRH_SL, far->sl);
	field_set(packet, LRH_NEXT_HEADER, NEXT_IS_BTH);
	field_set(packet, LRH_WORDS, (HEADERS_SIZE + MAD_SIZE + ICRC_SIZE) / 4);
	field_set(packet, is_outgoing ? LRH_DLID : LRH_SLID, far->lid);
	field_set(packet, is_outgoing ? LRH_SLID : LRH_DLID, far->lid == LID_PERMISSIVE ? LID_PERMISSIVE : 0);
	field_set(packet, BTH_OPCODE, UD_SEND_ONLY);
	field_set(packet, BTH_PKEY, PKEY_FULL | PKEY_DEFAULT);
	field_set(packet, is_outgoing ? BTH_DESTINATION_QP : DETH_SOURCE_QP, far->qpn);
	field_set(packet, is_outgoing ? DETH_SOURCE_QP : BTH_DESTINATION_QP, far->qpn != 0);
	field_set(packet, DETH_Q_KEY, far->qpn ? UMAD_QKEY : 0);
}

/* Writes an SA message as the kernel sends it: each segment has the SA header, which its length counts. */
static void write_segments(struct pcap_file *file, uint8_t *packet, const uint8_t *message, size_t length,
			   bool is_outgoing)
{
	enum { OVERHEAD = SA_HEADER_SIZE - RMPP_HEADERS_SIZE };
	uint8_t *mad = packet + HEADERS_SIZE;
	size_t data_size = length - SA_HEADER_SIZE;
	size_t count = MAX((data_size + SEGMENT_DATA_SIZE - 1) / SEGMENT_DATA_SIZE, 1);

	for (size_t i = 0; i < count; i++) {
		size_t size = MIN(data_size - i * SEGMENT_DATA_SIZE, SEGMENT_DATA_SIZE);
		bool is_last = i + 1 == count;

		memset(mad, 0, MAD_SIZE);
		memcpy(mad, message, SA_HEADER_SIZE);
		memcpy(mad + SA_HEADER_SIZE, message + SA_HEADER_SIZE + i * SEGMENT_DATA_SIZE, size);
		field_set(mad, RMPP_FLAGS, UMAD_RMPP_FLAG_ACTIVE | (i ? 0 : RMPP_FIRST) | (is_last ? RMPP_LAST : 0));
		field_set(mad, RMPP_SEGMENT, i + 1);
		field_set(mad, RMPP_PAYLOAD_LENGTH, !i ? data_size + count * OVERHEAD : is_last ? size + OVERHEAD : 0);
		write_packet(file, packet, is_outgoing);
	}
}

static void record(struct pcap_file *file, const struct mad_packet *message, bool is_outgoing)
{
	uint8_t packet[PACKET_SIZE] = { 0 };
	size_t padded = MAX(message->length, MAD_SIZE);
	g_autofree uint8_t *mad = memcpy(g_malloc0(padded), message->data, message->length);

	mad_blank_keys(mad, padded);
	fill_headers(packet, &message->address, is_outgoing);
	memcpy(packet + HEADERS_SIZE, mad, MAD_SIZE);
	g_mutex_lock(&file->lock);
	if (field_get(mad, MAD_CLASS) == UMAD_CLASS_SUBN_ADM && field_get(mad, RMPP_FLAGS) & UMAD_RMPP_FLAG_ACTIVE)
		write_segments(file, packet, mad, MAX(message->length, SA_HEADER_SIZE), is_outgoing);
	else
		write_packet(file, packet, is_outgoing);
	g_mutex_unlock(&file->lock);
}

static struct transport *device_of(struct transport *transport)
{
	return ((struct tap *)transport)->device;
}

/* First, since another thread may read the answer before the send returns. */
static bool tap_send(struct transport *transport, const struct mad_packet *packet, unsigned timeout_ms, GError **error)
{
	record(((struct tap *)transport)->file, packet, true);
	return device_of(transport)->ops->send(device_of(transport), packet, timeout_ms, error);
}

static enum transport_event tap_receive(struct transport *transport, struct mad_packet *packet, unsigned wait_ms,
					GError **error)
{
	enum transport_event event = device_of(transport)->ops->receive(device_of(transport), packet, wait_ms, error);

	if (event == TRANSPORT_PACKET && !packet->timed_out)
		record(((struct tap *)transport)->file, packet, false);
	return event;
}

static uint64_t tap_now(struct transport *transport)
{
	return device_of(transport)->ops->now(device_of(transport));
}

static bool tap_serve(struct transport *transport, bool serving, GError **error)
{
	return device_of(transport)->ops->serve(device_of(transport), serving, error);
}

static void tap_close(struct transport *transport)
{
	transport_close(device_of(transport));
	g_free(transport);
}

struct transport *pcap_file_tap(struct pcap_file *file, struct transport *transport)
{
	static const struct transport_ops ops = { tap_send, tap_receive, tap_now, tap_serve, tap_close };

	if (!file || !transport)
		return transport;
	struct tap *tap = g_memdup2(&(struct tap){ *transport, transport, file }, sizeof *tap);

	tap->base.ops = &ops;
	return &tap->base;
}
