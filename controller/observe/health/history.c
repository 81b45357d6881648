#include "controller/observe/health/history.h"

#include "policies/cabling/identity.h"
#include "schema/fabric/place.h"

enum { RISE_SPAN_MS = 5 * 60 * 1000, FORGET_AFTER_MS = 24 * HOUR_MS };

struct entry {
	struct port_place place; /* the key, so it comes first */
	struct port_history history;
};

static guint hash_place(const void *key)
{
	const struct port_place *place = key;

	return (guint)((place->node_guid * 257 + place->port_number) * UINT64_C(0x9e3779b97f4a7c15) >> 32);
}

static gboolean same_place(const void *a, const void *b)
{
	const struct port_place *x = a, *y = b;

	return x->node_guid == y->node_guid && x->port_number == y->port_number;
}

static void free_entry(void *data)
{
	struct entry *entry = data;

	vec_free(&entry->history.rises);
	g_free(entry->history.tallies);
	g_free(entry->history.refusal);
	g_free(entry);
}

struct port_history *counter_history_find(const struct counter_history *history, const struct fabric *fabric,
					  uint32_t port)
{
	struct port_place place = port_place(fabric, port);
	struct entry *entry = history->ports ? g_hash_table_lookup(history->ports, &place) : NULL;

	return entry ? &entry->history : NULL;
}

static struct port_history *find_or_add(struct counter_history *history, const struct fabric *fabric, uint32_t port)
{
	struct port_history *found = counter_history_find(history, fabric, port);

	if (found)
		return found;
	struct entry *entry = g_new0(struct entry, 1);

	if (!history->ports)
		history->ports = g_hash_table_new_full(hash_place, same_place, free_entry, NULL);
	entry->place = port_place(fabric, port);
	g_hash_table_add(history->ports, entry);
	return &entry->history;
}

/*
 * A value that has fallen was reset, unless it fell from just under the top of a large counter to just over 0. The
 * small ones never wrap, and mistaking a reset of one for a wrap would invent errors.
 */
static bool was_reset(uint64_t before, uint64_t after, uint64_t top)
{
	uint64_t margin = top / 16;

	return after < before && !(top >= UINT32_MAX && before != top && before > top - margin && after < margin);
}

static void note_rise(struct port_history *port, unsigned counter, uint64_t amount, uint64_t now)
{
	vec_each(rise, &port->rises) {
		if (rise->counter == counter && now - rise->began < RISE_SPAN_MS) {
			rise->amount = add_saturating(rise->amount, amount);
			return;
		}
	}
	vec_push(&port->rises, (struct rise){ now, amount, counter });
}

static void forget_old_rises(struct port_history *port, uint64_t now)
{
	size_t kept = 0;

	vec_each(rise, &port->rises)
		if (now - rise->began < HOUR_MS)
			port->rises.items[kept++] = *rise;
	port->rises.count = kept;
}

static unsigned tallies_before(const struct port_history *port, unsigned counter)
{
	return (unsigned)__builtin_popcount(port->tallied & ((1U << counter) - 1));
}

struct counter_tally counter_history_tally(const struct port_history *port, unsigned counter)
{
	return port->tallied >> counter & 1 ? port->tallies[tallies_before(port, counter)]
					    : (struct counter_tally){ 0 };
}

/* Adds it, if the counter has none. */
static struct counter_tally *open_tally(struct port_history *port, unsigned counter)
{
	unsigned at = tallies_before(port, counter), count = tallies_before(port, PORT_COUNTER_COUNT);

	if (!(port->tallied >> counter & 1)) {
		port->tallies = g_renew(struct counter_tally, port->tallies, count + 1);
		memmove(port->tallies + at + 1, port->tallies + at, (count - at) * sizeof *port->tallies);
		port->tallies[at] = (struct counter_tally){ 0 };
		port->tallied |= 1U << counter;
	}
	return &port->tallies[at];
}

static void add_reading(struct counter_history *history, struct port_history *port, const struct reading *reading,
			uint64_t now, uint32_t watched)
{
	/* Values of different widths cannot be compared. */
	uint32_t comparable = port->offered & ~(port->wide ^ reading->wide);
	bool is_clean = port->offered && port->read == history->added && !(reading->saturated & watched);

	for (unsigned counter = 0; counter < PORT_COUNTER_COUNT; counter++) {
		uint64_t value = reading->values[counter], top = reading_top(reading, counter), amount = 0;
		bool is_offered = reading->offered >> counter & 1;

		if (!(port->tallied >> counter & 1) && !(is_offered && value))
			continue;
		struct counter_tally *tally = open_tally(port, counter);

		tally->latest_rise = 0;
		if (!is_offered)
			continue;
		bool reset = comparable >> counter & 1 && was_reset(tally->last, value, top);

		if (comparable >> counter & 1)
			amount = reset ? value : (value - tally->last) & top;
		tally->last = reading->cleared >> counter & 1 ? 0 : value;
		/* A total follows a reset, which is how an operator says that the cable has been mended. */
		tally->total = port->offered >> counter & 1 && !reset ? add_saturating(tally->total, amount) : value;
		history->sums[counter] = add_saturating(history->sums[counter], amount);
		tally->latest_rise = amount;
		if (amount && watched >> counter & 1) {
			note_rise(port, counter, amount, now);
			is_clean = false;
		}
	}
	port->offered |= reading->offered;
	port->wide = reading->wide;
	port->seen = port->read = now;
	if (!is_clean)
		port->clean_since = now;
}

/* Returns whether the port has been gone for long. */
static gboolean age(void *key, void *value G_GNUC_UNUSED, void *context)
{
	struct port_history *port = &((struct entry *)key)->history;
	const uint64_t *now = context;

	forget_old_rises(port, *now);
	return *now - port->seen > FORGET_AFTER_MS;
}

void counter_history_add(struct counter_history *history, const struct fabric *fabric, const struct reading *readings,
			 uint64_t now, uint32_t watched)
{
	for (uint32_t p = 0; p < fabric->ports.count; p++)
		if (readings[p].outcome == READING_TAKEN)
			add_reading(history, find_or_add(history, fabric, p), &readings[p], now, watched);
	history->added = now;
	if (history->ports)
		g_hash_table_foreach_remove(history->ports, age, &now);
}

/* A link that goes down while it is out of service is being worked on, and the errors of that tell nothing. */
static void excuse_drop(struct port_history *port)
{
	if (!counter_history_tally(port, COUNTER_LINK_DOWNS).latest_rise)
		return;
	for (unsigned i = 0; i < tallies_before(port, COUNTER_TRANSMIT_WAIT); i++)
		port->tallies[i].latest_rise = 0;
}

static void note_hold(struct counter_history *history, const struct fabric *fabric, uint32_t port, uint64_t now)
{
	struct port_history *held = find_or_add(history, fabric, port);

	excuse_drop(held);
	held->was_held = true;
	held->seen = now;
}

static void start_afresh(struct port_history *port)
{
	excuse_drop(port);
	for (unsigned i = 0; i < tallies_before(port, PORT_COUNTER_COUNT); i++)
		port->tallies[i].total = 0;
	port->rises.count = 0;
	port->was_held = false;
}

void counter_history_follow_service(struct counter_history *history, const struct fabric *fabric,
				    const struct reading *readings, const uint8_t *use, uint64_t now)
{
	for (uint32_t p = 0; p < fabric->ports.count; p++) {
		uint32_t peer = fabric_port(fabric, p)->peer;

		if (use[p] != USE_NORMAL) {
			note_hold(history, fabric, p, now);
		} else if (readings[p].outcome == READING_TAKEN && counter_history_find(history, fabric, p)->was_held) {
			start_afresh(counter_history_find(history, fabric, p));
			/* While a link is disabled, its far end is unknown and so cannot be noted. */
			start_afresh(find_or_add(history, fabric, peer));
		}
	}
}

uint64_t counter_history_recent(const struct port_history *port, unsigned counter)
{
	uint64_t sum = 0;

	vec_each(rise, &port->rises)
		if (rise->counter == counter)
			sum = add_saturating(sum, rise->amount);
	return sum;
}

void counter_history_clear(struct counter_history *history)
{
	g_clear_pointer(&history->ports, g_hash_table_unref);
	*history = (struct counter_history){ 0 };
}
