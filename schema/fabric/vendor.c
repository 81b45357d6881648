#include "schema/fabric/vendor.h"

#include "schema/base/blob.h"
#include "schema/fabric/counters.h"
#include "schema/wire/nvidia.h"

struct vendor_answers {
	gatomicrefcount references; /* with more than one, it is copied before a change */
	unsigned asked;
	GHashTable *set; /* of struct vendor_answer */
};

#define SMP(ATTRIBUTE) UMAD_CLASS_SUBN_DIRECTED_ROUTE, ATTRIBUTE, .offset = SMP_DATA_OFFSET, .size = SMP_DATA_SIZE
#define REGISTER(ID, SIZE) CLASS_NVIDIA, NVIDIA_ATTR_REGISTER, ID, REGISTER_OFFSET, SIZE
#define PERFORMANCE(ATTRIBUTE, SIZE) UMAD_CLASS_PERF_MGMT, ATTRIBUTE, .offset = PERF_DATA_OFFSET, .size = (SIZE)

static const struct vendor_layout layouts[VENDOR_ITEM_COUNT] = {
	[VENDOR_FIRMWARE] = { SMP(SMP_ATTR_GENERAL_INFO), .modifier = FIRMWARE_MODIFIER, .of_node = true },
	[VENDOR_FIRMWARE_BY_LID] = { CLASS_NVIDIA, NVIDIA_ATTR_GENERAL_INFO,
				     .offset = NVIDIA_DATA_OFFSET + FIRMWARE_BLOCK_OFFSET, .size = SMP_DATA_SIZE,
				     .of_node = true },
	[VENDOR_ADAPTIVE_ROUTING] = { SMP(SMP_ATTR_ADAPTIVE_ROUTING), .of_node = true },
	[VENDOR_EXTENDED_PORT_INFO] = { SMP(SMP_ATTR_EXTENDED_PORT_INFO) },
	[VENDOR_VIRTUALIZATION] = { SMP(SMP_ATTR_VIRTUALIZATION) },
	[VENDOR_VPORT_STATES] = { SMP(SMP_ATTR_VPORT_STATE) },
	[VENDOR_VPORT_INFO] = { SMP(SMP_ATTR_VPORT_INFO) },
	[VENDOR_VNODE_INFO] = { SMP(SMP_ATTR_VNODE_INFO) },
	[VENDOR_VNODE_DESCRIPTION] = { SMP(SMP_ATTR_VNODE_DESCRIPTION) },
	[VENDOR_VPORT_PKEYS] = { SMP(SMP_ATTR_VPORT_PKEYS) },
	[VENDOR_TEMPERATURE] = { REGISTER(REGISTER_MTMP, MTMP_SIZE), .of_node = true },
	[VENDOR_MODULE] = { REGISTER(REGISTER_PDDR, MODULE_SIZE) },
	[VENDOR_ERROR_RATES] = { REGISTER(REGISTER_PPCNT, PPCNT_SIZE) },
	[VENDOR_PERFORMANCE_CLASS] = { PERFORMANCE(UMAD_ATTR_CLASS_PORT_INFO, 8), .of_node = true },
	[VENDOR_FEC_MODE] = { SMP(UMAD_SM_ATTR_PORT_INFO_EXT) },
	[VENDOR_FEC_COUNTERS] = { PERFORMANCE(PERF_ATTR_EXTENDED_SPEEDS_COUNTERS, FEC_COUNTERS_SIZE) },
};

const struct vendor_layout *vendor_layout(enum vendor_item item)
{
	return &layouts[item];
}

static uint64_t place_in_node(const struct vendor_answer *answer)
{
	return (uint64_t)answer->port_number << 40 | (uint64_t)answer->item << 32 | answer->index;
}

static guint hash_answer(const void *key)
{
	const struct vendor_answer *answer = key;

	return (guint)blob_mix(blob_mix(0, answer->node_guid), place_in_node(answer));
}

static int compare_answers(const struct vendor_answer *a, const struct vendor_answer *b)
{
	return a->node_guid != b->node_guid ? COMPARE(a->node_guid, b->node_guid)
					    : COMPARE(place_in_node(a), place_in_node(b));
}

static gboolean same_question(const void *a, const void *b)
{
	return !compare_answers(a, b);
}

struct vendor_answers *vendor_answers_ref(struct vendor_answers *answers)
{
	if (answers)
		g_atomic_ref_count_inc(&answers->references);
	return answers;
}

void vendor_answers_unref(struct vendor_answers *answers)
{
	if (!answers || !g_atomic_ref_count_dec(&answers->references))
		return;
	g_hash_table_destroy(answers->set);
	g_free(answers);
}

static void add(struct vendor_answers *answers, const struct vendor_answer *head, const uint8_t *data)
{
	struct vendor_answer *answer = g_malloc(sizeof *answer + layouts[head->item].size);

	*answer = *head;
	memcpy(answer->data, data, layouts[head->item].size);
	g_hash_table_add(answers->set, answer);
}

static void copy_answer(void *key, void *value G_GNUC_UNUSED, void *answers)
{
	add(answers, key, ((const struct vendor_answer *)key)->data);
}

static struct vendor_answers *own_answers(struct fabric *fabric)
{
	struct vendor_answers *shared = fabric->vendor;

	if (shared && g_atomic_ref_count_compare(&shared->references, 1))
		return shared;
	struct vendor_answers *own = fabric->vendor = g_new0(struct vendor_answers, 1);

	g_atomic_ref_count_init(&own->references);
	own->set = g_hash_table_new_full(hash_answer, same_question, g_free, NULL);
	if (shared) {
		own->asked = shared->asked;
		g_hash_table_foreach(shared->set, copy_answer, own);
	}
	vendor_answers_unref(shared);
	return own;
}

static struct vendor_answer head_for(const struct fabric *fabric, uint32_t port, enum vendor_item item, uint32_t index)
{
	return (struct vendor_answer){ port_node(fabric, port)->guid, index,
				       layouts[item].of_node ? 0 : fabric_port(fabric, port)->number, (uint8_t)item };
}

const uint8_t *vendor_get(const struct fabric *fabric, uint32_t port, enum vendor_item item, uint32_t index)
{
	if (!fabric->vendor)
		return NULL;
	const struct vendor_answer head = head_for(fabric, port, item, index);
	const struct vendor_answer *answer = g_hash_table_lookup(fabric->vendor->set, &head);

	return answer ? answer->data : NULL;
}

void vendor_put(struct fabric *fabric, uint32_t port, enum vendor_item item, uint32_t index, const uint8_t *data)
{
	const struct vendor_answer head = head_for(fabric, port, item, index);

	add(own_answers(fabric), &head, data);
}

static gboolean is_about(void *key, void *value G_GNUC_UNUSED, void *topics)
{
	return *(const unsigned *)topics >> ((const struct vendor_answer *)key)->item & 1;
}

void vendor_forget(struct fabric *fabric, unsigned topics)
{
	if (!fabric->vendor)
		return;
	g_hash_table_foreach_remove(own_answers(fabric)->set, is_about, &topics);
	fabric->vendor->asked &= ~topics;
}

bool vendor_was_asked(const struct fabric *fabric, unsigned topics)
{
	return fabric->vendor && fabric->vendor->asked & topics;
}

void vendor_note_asked(struct fabric *fabric, unsigned topics)
{
	own_answers(fabric)->asked |= topics;
}

static void list_answer(void *key, void *value G_GNUC_UNUSED, void *list)
{
	g_ptr_array_add(list, key);
}

static int in_order(const void *a, const void *b)
{
	return compare_answers(*(const struct vendor_answer *const *)a, *(const struct vendor_answer *const *)b);
}

GPtrArray *vendor_list(const struct fabric *fabric)
{
	GPtrArray *list = g_ptr_array_new();

	if (fabric->vendor)
		g_hash_table_foreach(fabric->vendor->set, list_answer, list);
	g_ptr_array_sort(list, in_order);
	return list;
}
