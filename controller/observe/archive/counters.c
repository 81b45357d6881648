/*
 * The archive's counters. A sample holds each port's running totals, so the rise over any period is the difference of
 * two samples, and thinning is dropping some. Totals wrap at 64 bits, which a difference does not mind.
 */
#include <zlib.h>

#include "controller/observe/archive/database.h"
#include "schema/base/blob.h"
#include "schema/base/idmap.h"

enum { BLOCK_PORTS = 512, MOST_PORTS = 1 << 22, PORT_NUMBERS = UINT8_MAX + 1 };

/* Samples younger than `age` are kept `step` apart. Each step is a multiple of the one before. */
static const struct {
	int64_t age, step;
} resolutions[] = {
	{ G_TIME_SPAN_MINUTE, 1 },
	{ 15 * G_TIME_SPAN_MINUTE, G_TIME_SPAN_MINUTE },
	{ 3 * G_TIME_SPAN_HOUR, 10 * G_TIME_SPAN_MINUTE },
	{ 7 * G_TIME_SPAN_DAY, G_TIME_SPAN_HOUR },
	{ 31 * G_TIME_SPAN_DAY, 6 * G_TIME_SPAN_HOUR },
	{ INT64_MAX, G_TIME_SPAN_DAY },
};

struct port_totals {
	uint64_t counters[ARCHIVE_COUNTERS];
};

struct sample {
	int64_t time, observed; /* which is a running total too */
	size_t ports;           /* that had a position by then */
};

struct totals {
	struct sample last;
	struct idmap positions[PORT_NUMBERS]; /* by port number, and then by GUID */
	VEC(struct port_totals) ports;        /* by position */
};

static void totals_free(struct totals *totals)
{
	for (unsigned number = 0; number < PORT_NUMBERS; number++)
		idmap_clear(&totals->positions[number]);
	vec_free(&totals->ports);
	g_free(totals);
}

G_STATIC_ASSERT(ARCHIVE_COUNTERS <= 16);

/* A port is a mask of its totals that are not 0, and then each of those as a length and so many bytes. */
static void encode_port(GByteArray *blob, const struct port_totals *port)
{
	unsigned mask = 0;

	for (unsigned counter = 0; counter < ARCHIVE_COUNTERS; counter++)
		mask |= (unsigned)(port->counters[counter] != 0) << counter;
	blob_put(blob, mask, 2);
	for (; mask; mask &= mask - 1) {
		uint64_t value = port->counters[__builtin_ctz(mask)];
		unsigned size = 8 - (unsigned)__builtin_clzll(value) / 8;

		blob_put(blob, size, 1);
		blob_put(blob, value, size);
	}
}

static struct port_totals decode_port(struct blob_reader *reader)
{
	struct port_totals port = { 0 };

	for (unsigned mask = blob_get(reader, 2) & ((1U << ARCHIVE_COUNTERS) - 1); mask; mask &= mask - 1)
		port.counters[__builtin_ctz(mask)] = blob_get(reader, (unsigned)blob_get(reader, 1));
	return port;
}

/* Fills in the ports of a block that the sample has. */
static void read_block(struct archive *archive, struct sample sample, size_t block, struct port_totals *ports)
{
	if (block * BLOCK_PORTS >= sample.ports)
		return;
	g_autoptr(sqlite3_stmt) row =
		archive_prepare(archive, "SELECT data, crc FROM totals WHERE time = ?1 AND block = ?2");
	struct blob_reader reader = { 0 };

	sqlite3_bind_int64(row, 1, sample.time);
	sqlite3_bind_int64(row, 2, (int64_t)block);
	if (archive_step(archive, row)) {
		reader.next = sqlite3_column_blob(row, 0);
		reader.left = (size_t)sqlite3_column_bytes(row, 0);
		reader.failed = (int64_t)crc32_z(0, reader.next, reader.left) != sqlite3_column_int64(row, 1);
	}
	for (size_t i = 0; i < MIN(BLOCK_PORTS, sample.ports - block * BLOCK_PORTS); i++)
		ports[i] = decode_port(&reader);
	if (reader.failed || reader.left)
		archive_note_damage(archive, "a sample of the counters cannot be read");
}

/* Room for `count` ports, of which those that the sample does not have are zeros. Release with g_free(). */
static struct port_totals *read_sample(struct archive *archive, struct sample sample, size_t count)
{
	struct port_totals *ports = g_new0(struct port_totals, MAX(count, sample.ports));

	for (size_t block = 0; block * BLOCK_PORTS < sample.ports; block++)
		read_block(archive, sample, block, ports + block * BLOCK_PORTS);
	return ports;
}

/* Selects the samples from the last at or before `since` on. */
static sqlite3_stmt *select_samples(struct archive *archive, int64_t since)
{
	sqlite3_stmt *rows = archive_prepare(archive, "SELECT time, observed, ports FROM samples WHERE time >="
						      " (SELECT coalesce(max(time), 0) FROM samples WHERE time <= ?1)"
						      " ORDER BY time");

	sqlite3_bind_int64(rows, 1, since);
	return rows;
}

static bool next_sample(struct archive *archive, sqlite3_stmt *rows, struct sample *sample)
{
	if (!archive_step(archive, rows))
		return false;
	struct sample next = { sqlite3_column_int64(rows, 0), sqlite3_column_int64(rows, 1),
			       (size_t)sqlite3_column_int64(rows, 2) };

	if (next.ports > MOST_PORTS || next.observed < 0 || next.observed > INT64_MAX / 2) {
		archive_note_damage(archive, "the list of samples cannot be read");
		return false;
	}
	*sample = next;
	return true;
}

/* The last at or before that time, or else the oldest. Zeros if there is none. */
static struct sample sample_at(struct archive *archive, int64_t time)
{
	g_autoptr(sqlite3_stmt) rows = select_samples(archive, time);
	struct sample sample = { 0 };

	next_sample(archive, rows, &sample);
	return sample;
}

#define SELECT_POSITION "SELECT position FROM ports WHERE node_guid = ?1 AND port = ?2"

/* SIZE_MAX for a port that was never sampled. */
static size_t find_position(struct archive *archive, sqlite3_stmt *select, struct port_place place)
{
	sqlite3_bind_int64(select, 1, (int64_t)place.node_guid);
	sqlite3_bind_int(select, 2, place.port_number);
	size_t position = archive_step(archive, select) ? (size_t)sqlite3_column_int64(select, 0) : SIZE_MAX;

	sqlite3_reset(select);
	return position;
}

static struct archive_period period_between(struct sample first, struct sample last)
{
	return (struct archive_period){ first.time, last.time, last.observed - first.observed };
}

static void subtract(uint64_t *rises, const struct port_totals *after, const struct port_totals *before)
{
	for (unsigned counter = 0; counter < ARCHIVE_COUNTERS; counter++)
		rises[counter] = after->counters[counter] - before->counters[counter];
}

bool archive_rises(struct archive *archive, int64_t since, struct port_rises *ports, size_t count,
		   struct archive_period *period, GError **error)
{
	archive_begin(archive);
	struct sample first = sample_at(archive, since), last = sample_at(archive, INT64_MAX);
	g_autofree struct port_totals *before = read_sample(archive, first, last.ports);
	g_autofree struct port_totals *after = read_sample(archive, last, last.ports);
	g_autoptr(sqlite3_stmt) select = archive_prepare(archive, SELECT_POSITION);

	for (struct port_rises *port = ports; port && port < ports + count; port++) {
		size_t position = find_position(archive, select, port->place);

		memset(port->counters, 0, sizeof port->counters);
		if (position < last.ports)
			subtract(port->counters, &after[position], &before[position]);
	}
	*period = period_between(first, last);
	return archive_end(archive, error);
}

bool archive_series(struct archive *archive, struct port_place place, int64_t since, port_series_t *series,
		    GError **error)
{
	archive_begin(archive);
	g_autoptr(sqlite3_stmt) select = archive_prepare(archive, SELECT_POSITION);
	g_autoptr(sqlite3_stmt) rows = select_samples(archive, since);
	g_autofree struct port_totals *block = g_new0(struct port_totals, BLOCK_PORTS);
	size_t position = find_position(archive, select, place);
	struct port_totals before = { 0 };

	for (struct sample earlier = { 0 }, sample; next_sample(archive, rows, &sample); earlier = sample) {
		if (position >= sample.ports)
			continue;
		struct series_point point = { .period = period_between(earlier, sample) };

		read_block(archive, sample, position / BLOCK_PORTS, block);
		subtract(point.counters, &block[position % BLOCK_PORTS], &before);
		before = block[position % BLOCK_PORTS];
		if (earlier.time && point.period.observed > 0)
			vec_push(series, point);
	}
	return archive_end(archive, error);
}

static struct totals *recall_totals(struct archive *archive)
{
	struct totals *totals = g_new0(struct totals, 1);
	g_autoptr(sqlite3_stmt) rows = archive_prepare(archive, "SELECT node_guid, port, position FROM ports");

	totals->last = sample_at(archive, INT64_MAX);
	totals->ports.items = read_sample(archive, totals->last, 0);
	totals->ports.count = totals->ports.capacity = totals->last.ports;
	while (archive_step(archive, rows)) {
		uint64_t position = (uint64_t)sqlite3_column_int64(rows, 2);

		if (position < totals->ports.count)
			idmap_put(&totals->positions[(uint8_t)sqlite3_column_int(rows, 1)],
				  (uint64_t)sqlite3_column_int64(rows, 0), (uint32_t)position);
		else
			archive_note_damage(archive, "the list of ports cannot be read");
	}
	return totals;
}

static struct port_totals *find_or_add_port(struct archive *archive, struct totals *totals, sqlite3_stmt *insert,
					    struct port_place place)
{
	uint32_t position = idmap_get(&totals->positions[place.port_number], place.node_guid);

	if (position != NONE)
		return &totals->ports.items[position];
	sqlite3_bind_int64(insert, 1, (int64_t)place.node_guid);
	sqlite3_bind_int(insert, 2, place.port_number);
	sqlite3_bind_int64(insert, 3, (int64_t)totals->ports.count);
	archive_step(archive, insert);
	idmap_put(&totals->positions[place.port_number], place.node_guid, (uint32_t)totals->ports.count);
	vec_push(&totals->ports, (struct port_totals){ 0 });
	return vec_last(&totals->ports);
}

/* Stores the totals as they are now. */
static void write_sample(struct archive *archive, struct totals *totals, int64_t time, int64_t observed)
{
	g_autoptr(sqlite3_stmt) sample = archive_prepare(archive, "INSERT INTO samples VALUES (?1, ?2, ?3)");
	g_autoptr(sqlite3_stmt) block = archive_prepare(archive, "INSERT INTO totals VALUES (?1, ?2, ?3, ?4)");

	totals->last = (struct sample){ time, totals->last.observed + observed, totals->ports.count };
	sqlite3_bind_int64(sample, 1, time);
	sqlite3_bind_int64(sample, 2, totals->last.observed);
	sqlite3_bind_int64(sample, 3, (int64_t)totals->last.ports);
	archive_step(archive, sample);
	for (size_t first = 0; first < totals->ports.count; first += BLOCK_PORTS) {
		g_autoptr(GByteArray) blob = g_byte_array_new();

		for (size_t i = first; i < MIN(first + BLOCK_PORTS, totals->ports.count); i++)
			encode_port(blob, &totals->ports.items[i]);
		sqlite3_bind_int64(block, 1, time);
		sqlite3_bind_int64(block, 2, (int64_t)(first / BLOCK_PORTS));
		sqlite3_bind_int64(block, 3, (int64_t)crc32_z(0, blob->data, blob->len));
		sqlite3_bind_blob64(block, 4, blob->data, blob->len, SQLITE_STATIC);
		archive_step(archive, block);
	}
}

bool archive_add_rises(struct archive *archive, int64_t time, int64_t observed, const struct port_rises *ports,
		       size_t count, GError **error)
{
	archive_begin(archive);
	g_autoptr(sqlite3_stmt) insert = archive_prepare(archive, "INSERT INTO ports VALUES (?1, ?2, ?3)");
	/* Read again each time, since a large fabric's are worth more memory than time. */
	struct totals *totals = recall_totals(archive);

	/* The clock may have been set back. The new totals include what these samples had. */
	archive_run(archive, "DELETE FROM samples WHERE time >= ?1", time);
	if (observed > 0 && !archive_run(archive, "SELECT count(*) FROM samples", 0))
		write_sample(archive, totals, time - observed, 0);
	for (size_t i = 0; i < count; i++) {
		struct port_totals *port = find_or_add_port(archive, totals, insert, ports[i].place);

		for (unsigned counter = 0; counter < ARCHIVE_COUNTERS; counter++)
			port->counters[counter] += ports[i].counters[counter];
	}
	write_sample(archive, totals, time, observed);
	totals_free(totals);
	return archive_end(archive, error);
}

void samples_verify(struct archive *archive)
{
	g_autoptr(sqlite3_stmt) rows = select_samples(archive, 0);

	for (struct sample sample; next_sample(archive, rows, &sample);)
		g_free(read_sample(archive, sample, 0));
}

static bool in_one_step(int64_t earlier, int64_t time, int64_t now)
{
	size_t i = 0;

	while (time <= now - resolutions[i].age && i + 1 < G_N_ELEMENTS(resolutions))
		i++;
	return earlier / resolutions[i].step == time / resolutions[i].step;
}

/* Keeps the first sample of each step. The last two stay: one has the totals, and both give the present rates. */
void samples_thin(struct archive *archive, int64_t now, int64_t keep)
{
	g_autoptr(sqlite3_stmt) rows = select_samples(archive, 0);
	VEC(int64_t) times = { 0 };
	int64_t kept = 0;

	for (struct sample sample; next_sample(archive, rows, &sample);)
		vec_push(&times, sample.time);
	for (size_t i = 0; i + 1 < times.count; i++) {
		int64_t time = times.items[i];

		if (time < now - keep || (i + 2 < times.count && in_one_step(kept, time, now)))
			archive_run(archive, "DELETE FROM samples WHERE time = ?1", time);
		else
			kept = time;
	}
	vec_free(&times);
}
