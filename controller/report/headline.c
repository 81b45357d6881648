#include "controller/report/headline.h"

#include "controller/report/words.h"
#include "policies/partitions.h"
#include "policies/traffic/servers.h"
#include "schema/base/bitset.h"

enum { MOST_NAMES = 4, MOST_MOVES = 3 };

struct headline {
	struct arena *arena; /* scratch */
	const struct report *report;
	const struct plan *plan;
	struct scope scope;
	const GArray **server; /* by port: all the ports of its server; NULL if it is no host's */
	uint64_t *activated;   /* endports that come up, which implies their settings */
	GString *text;
};

/* Ports whose partitions change in the same way. */
struct move {
	const char *verb, *rest;
	uint64_t *ports;
};

typedef VEC(struct move) move_list;

static uint64_t *no_ports(const struct headline *headline)
{
	return arena_array(headline->arena, uint64_t, bitset_words(headline->scope.fabric->ports.count));
}

static void add_once(GPtrArray *words, const char *word)
{
	if (!g_ptr_array_find_with_equal_func(words, word, g_str_equal, NULL))
		g_ptr_array_add(words, (gpointer)word);
}

G_GNUC_PRINTF(2, 3) static void say(struct headline *headline, const char *format, ...)
{
	va_list args;

	if (headline->text->len)
		g_string_append_c(headline->text, ' ');
	va_start(args, format);
	g_string_append_vprintf(headline->text, format, args);
	va_end(args);
}

static void find_servers(struct headline *headline)
{
	const struct fabric *fabric = headline->scope.fabric;
	g_autoptr(GList) servers = g_hash_table_get_values(servers_index(headline->arena, &headline->scope));

	headline->server = arena_array(headline->arena, const GArray *, fabric->ports.count);
	for (const GList *link = servers; link; link = link->next) {
		const GArray *ports = link->data;

		for (guint i = 0; i < ports->len; i++)
			headline->server[g_array_index(ports, uint32_t, i)] = ports;
	}
}

/* "16 servers and 2 switches". Unless each server has all of its ports among them, it counts host ports instead. */
static const char *count_endports(const struct headline *headline, const uint64_t *ports)
{
	const struct fabric *fabric = headline->scope.fabric;
	g_autofree uint32_t *met = g_new0(uint32_t, fabric->ports.count);
	GPtrArray *parts = arena_pointers(headline->arena);
	size_t switches = 0, hosts = 0, servers = 0, whole = 0;

	bitset_each(port, ports, fabric->ports.count) {
		const GArray *server = headline->server[port];

		if (port_on_switch(fabric, port))
			switches++;
		if (!server)
			continue;
		uint32_t *count = &met[g_array_index(server, uint32_t, 0)];

		hosts++;
		servers += !(*count)++;
		whole += *count == server->len;
	}
	if (hosts)
		g_ptr_array_add(parts, (gpointer)(whole == servers ? counted(headline->arena, servers, "server")
								   : counted(headline->arena, hosts, "host port")));
	if (switches)
		g_ptr_array_add(parts, (gpointer)counted(headline->arena, switches, "switch"));
	return parts->len ? listed(headline->arena, parts, MOST_NAMES)
			  : counted(headline->arena, bitset_count(ports, fabric->ports.count), "port");
}

/* The host that a switch's port serves, or else the endport of the port's own node. */
static uint32_t endport_concerned(const struct fabric *fabric, uint32_t port)
{
	return port_faces_endport(fabric, port) ? fabric_port(fabric, port)->peer : port_endport(fabric, port);
}

static bool is_about_ports(const struct reported_change *item)
{
	return !item->key && item->change.port != NONE;
}

static bool starts_or_stops(const struct change *change)
{
	return change->kind == FINDING_PORT && change->action != CHANGE_MODIFY;
}

static void tell_power(struct headline *headline)
{
	const struct fabric *fabric = headline->scope.fabric;
	size_t links = 0, stopped = 0;
	bool any = false;

	vec_each(item, &headline->report->changes) {
		uint32_t port = item->change.port;

		if (!is_about_ports(item) || !starts_or_stops(&item->change))
			continue;
		if (item->change.action == CHANGE_REMOVE) {
			stopped++;
		} else if (port_is_endport(fabric, port) || port_faces_endport(fabric, port)) {
			bitset_add(headline->activated, endport_concerned(fabric, port));
			any = true;
		} else {
			links++;
		}
	}
	if (any || links)
		say(headline, "Brings up %s.",
		    any ? count_endports(headline, headline->activated) : counted(headline->arena, links, "link"));
	if (stopped)
		say(headline, "Takes %s out of service.", counted(headline->arena, stopped, "link"));
}

static bool is_whole_partition(const struct reported_change *item)
{
	return !g_strcmp0(item->key, "partitions") && item->change.action != CHANGE_MODIFY;
}

static void tell_whole_partitions(struct headline *headline, enum change_action action, const char *verb)
{
	GPtrArray *subjects = arena_pointers(headline->arena);

	vec_each(item, &headline->report->changes)
		if (is_whole_partition(item) && item->change.action == action)
			g_ptr_array_add(subjects, (gpointer)item->change.subject);
	if (subjects->len)
		say(headline, "%s %s.", verb,
		    subjects->len > 2 ? counted(headline->arena, subjects->len, "partition")
				      : listed(headline->arena, subjects, MOST_NAMES));
}

static void note_move(const struct headline *headline, move_list *moves, uint32_t port, const char *verb,
		      const char *rest)
{
	vec_each(move, moves)
		if (g_str_equal(move->verb, verb) && g_str_equal(move->rest, rest)) {
			bitset_add(move->ports, port);
			return;
		}
	/* One more than can be told is enough to know that there are too many. */
	if (moves->count > MOST_MOVES)
		return;
	vec_push(moves, (struct move){ verb, rest, no_ports(headline) });
	bitset_add(vec_last(moves)->ports, port);
}

static bool is_membership(const struct headline *headline, const struct reported_change *item)
{
	return is_about_ports(item) && item->origin != ORIGIN_DRIFT && item->change.partition &&
	       headline->server[item->change.port];
}

/* "full" or "limited" if a port in service becomes such a member of a partition that it is in; else NULL. */
static const char *new_level(const struct headline *headline, const struct change *change)
{
	const struct port *port = fabric_port(headline->scope.fabric, change->port);
	uint16_t had = pkeys_find(port->pkeys, port->pkey_count, change->pkey);
	uint16_t has = pkeys_find(headline->plan->target->pkeys[change->port], port->pkey_count, change->pkey);

	if (!had || !has || had == has || bitset_has(headline->activated, change->port))
		return NULL;
	return has & PKEY_FULL ? "full" : "limited";
}

/* A change of index 0 alone is no move. */
static bool is_move(const struct headline *headline, const struct reported_change *item)
{
	return is_membership(headline, item) &&
	       (item->change.action != CHANGE_MODIFY || new_level(headline, &item->change));
}

/* From `first` on, a port's changes of membership lie together. Returns the next change after them. */
static const struct reported_change *note_moves_of_port(const struct headline *headline, move_list *moves,
							const struct reported_change *first)
{
	const struct reported_change *item = first, *end = vec_last(&headline->report->changes) + 1;
	g_autoptr(GPtrArray) left = g_ptr_array_new();
	g_autoptr(GPtrArray) joined = g_ptr_array_new();
	struct arena *arena = headline->arena;
	uint32_t port = first->change.port;

	for (; item < end && !item->key && item->change.port == port; item++) {
		const struct change *change = &item->change;

		if (!is_move(headline, item))
			continue;
		if (change->action != CHANGE_MODIFY)
			g_ptr_array_add(change->action == CHANGE_ADD ? joined : left, (gpointer)change->partition);
		else
			note_move(headline, moves, port, "Gives",
				  arena_printf(arena, "%s membership of %s", new_level(headline, change),
					       change->partition));
	}
	const char *from = listed(arena, left, MOST_NAMES), *to = listed(arena, joined, MOST_NAMES);

	if (left->len && joined->len)
		note_move(headline, moves, port, "Moves", arena_printf(arena, "from %s to %s", from, to));
	else if (left->len)
		note_move(headline, moves, port, "Removes", arena_printf(arena, "from %s", from));
	else if (joined->len)
		note_move(headline, moves, port, "Adds", arena_printf(arena, "to %s", to));
	return item;
}

static void tell_moves_in_all(struct headline *headline, const uint64_t *moved)
{
	uint64_t *met = arena_array(headline->arena, uint64_t, bitset_words(PKEY_BASE + 1));
	GPtrArray *names = arena_pointers(headline->arena);

	vec_each(item, &headline->report->changes) {
		if (!is_move(headline, item))
			continue;
		if (!bitset_has(met, item->change.pkey))
			g_ptr_array_add(names, (gpointer)item->change.partition);
		bitset_add(met, item->change.pkey);
	}
	say(headline, "Changes the members of %s: %s in all.", listed(headline->arena, names, MOST_NAMES),
	    count_endports(headline, moved));
}

/* Returns a bitset of the ports that it has spoken of. */
static const uint64_t *tell_moves(struct headline *headline)
{
	const struct report *report = headline->report;
	uint64_t *moved = no_ports(headline);
	move_list moves = { 0 };

	for (const struct reported_change *item = report->changes.items; item <= vec_last(&report->changes);) {
		if (is_move(headline, item)) {
			bitset_add(moved, item->change.port);
			item = note_moves_of_port(headline, &moves, item);
		} else {
			item++;
		}
	}
	if (moves.count > MOST_MOVES)
		tell_moves_in_all(headline, moved);
	else
		vec_each(move, &moves)
			say(headline, "%s %s %s.", move->verb, count_endports(headline, move->ports), move->rest);
	vec_free(&moves);
	return moved;
}

/* The words for a key's section, which are its name unless that is no noun. */
static const char *section_of(struct arena *arena, const char *key)
{
	static const struct {
		const char *section, *words;
	} sections[] = {
		{ "subnet", "subnet settings" },
		{ "topology", "the declared topology" },
		{ "qos", "QoS" },
		{ "routing", "the routing policy" },
		{ "health", "health checks" },
		{ "include", "the limits on included files" },
	};
	const char *section = arena_printf(arena, "%.*s", (int)strcspn(key, "."), key);

	for (size_t i = 0; i < G_N_ELEMENTS(sections); i++)
		if (g_str_equal(section, sections[i].section))
			return sections[i].words;
	return section;
}

static bool is_about_members(const char *key)
{
	static const char *const keys[] = {
		"groups", "groups.members", "partitions.full", "partitions.full_except", "partitions.limited", NULL
	};

	return g_strv_contains(keys, key);
}

/* Lists of members go unsaid if hosts move, and so does a section that is among the topics of the ports. */
static void tell_settings(struct headline *headline, bool hosts_move, GPtrArray *topics)
{
	g_autoptr(GHashTable) partitions = g_hash_table_new(g_str_hash, g_str_equal);
	GPtrArray *parts = arena_pointers(headline->arena);
	const char *partition = NULL, *key = NULL;
	size_t count = 0;

	vec_each(item, &headline->report->changes) {
		if (!item->key || is_whole_partition(item) || (hosts_move && is_about_members(item->key)))
			continue;
		const char *section = section_of(headline->arena, item->key);

		key = g_str_equal(item->key, item->change.subject) ? item->key : NULL;
		count++;
		if (g_str_equal(section, "partitions"))
			g_hash_table_add(partitions, (gpointer)(partition = item->change.subject));
		else if (!g_ptr_array_find_with_equal_func(topics, section, g_str_equal, NULL))
			add_once(parts, section);
	}
	if (g_hash_table_size(partitions) > 1)
		partition = counted(headline->arena, g_hash_table_size(partitions), "partition");
	if (partition)
		g_ptr_array_add(parts, (gpointer)arena_printf(headline->arena, "the settings of %s", partition));
	/* A single setting is named. */
	if (parts->len)
		say(headline, "Changes %s.", count == 1 && key ? key : listed(headline->arena, parts, parts->len));
}

static const char *topic_of(const struct change *change)
{
	static const char *const topics[FINDING_KIND_COUNT] = {
		[FINDING_IDENTITY] = "names",
		[FINDING_MTU] = "the MTU",
		[FINDING_PARTITION] = "P_Key settings",
		[FINDING_QOS] = "QoS",
		[FINDING_LID] = "addresses",
		[FINDING_ROUTING] = "routes",
		[FINDING_MULTICAST] = "multicast trees",
		[FINDING_MANAGER] = "management settings",
	};

	return topics[change->kind] ? topics[change->kind] : "port settings";
}

/* The file's changes that have not been told, and then the drift. */
static void tell_the_rest(struct headline *headline, const uint64_t *moved)
{
	uint64_t *changed = no_ports(headline), *drifted = no_ports(headline);
	GPtrArray *topics = arena_pointers(headline->arena);
	bool has_drift = false;

	vec_each(item, &headline->report->changes) {
		const struct change *change = &item->change;

		if (!item->key && change->port == NONE)
			say(headline, "%c%s %s.", g_ascii_toupper(*change->subject), change->subject + 1, change->text);
		if (!is_about_ports(item) || starts_or_stops(change))
			continue;
		uint32_t port = endport_concerned(headline->scope.fabric, change->port);

		if (bitset_has(headline->activated, port))
			continue;
		if (item->origin == ORIGIN_DRIFT) {
			bitset_add(drifted, port);
			has_drift = true;
		} else if (change->kind != FINDING_PARTITION || !bitset_has(moved, port)) {
			bitset_add(changed, port);
			add_once(topics, topic_of(change));
		}
	}
	tell_settings(headline, bitset_count(moved, headline->scope.fabric->ports.count), topics);
	if (topics->len)
		say(headline, "Changes %s on %s.", listed(headline->arena, topics, MOST_NAMES),
		    count_endports(headline, changed));
	if (has_drift)
		say(headline, "Undoes drift on %s.", count_endports(headline, drifted));
}

void headline_add_to_report(struct report *report, const struct plan *plan)
{
	if (!report->changes.count)
		return;
	g_autoptr(arena_t) arena = arena_new();
	g_autoptr(GString) text = g_string_new(NULL);
	struct headline headline = { arena, report, plan, plan_scope(plan), .text = text };

	headline.activated = no_ports(&headline);
	find_servers(&headline);
	tell_power(&headline);
	tell_whole_partitions(&headline, CHANGE_ADD, "Creates");
	const uint64_t *moved = tell_moves(&headline);

	tell_whole_partitions(&headline, CHANGE_REMOVE, "Deletes");
	tell_the_rest(&headline, moved);
	report->headline = report_keep(report, text->str);
}
