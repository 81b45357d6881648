/*
 * NVIDIA's attributes and registers, and the two standard attributes for FEC. They come from openly licensed code and
 * not from a specification: docs/development/hardware.md says how sure each is.
 */
#pragma once

#include "schema/wire/smp.h"

/* Bits [high:low] of the 32-bit word at this byte, which is how the sources give most fields. */
#define WORD_FIELD(byte, high, low) FIELD((byte)*8 + 31 - (high), (high) - (low) + 1)
#define BYTES_FIELD(byte, size) FIELD((byte)*8, (size)*8)

enum {
	VENDOR_ID_NVIDIA = 0x2c9,

	/* On QP1. A key of eight bytes follows the header. */
	CLASS_NVIDIA = 0x0a,
	NVIDIA_DATA_OFFSET = 32,
	NVIDIA_ATTR_GENERAL_INFO = 0x17,
	NVIDIA_ATTR_REGISTER = 0x51, /* its modifier names the register */
	NVIDIA_STATUS_NO_REGISTER = 0x14,

	SMP_ATTR_GENERAL_INFO = 0xff17,
	SMP_ATTR_ADAPTIVE_ROUTING = 0xff20,
	SMP_ATTR_EXTENDED_PORT_INFO = 0xff90,
	SMP_ATTR_VIRTUALIZATION = 0xffb0,
	SMP_ATTR_VPORT_INFO = 0xffb1,
	SMP_ATTR_VNODE_INFO = 0xffb2,
	SMP_ATTR_VPORT_STATE = 0xffb3,
	SMP_ATTR_VNODE_DESCRIPTION = 0xffb4,
	SMP_ATTR_VPORT_PKEYS = 0xffb6,

	REGISTER_PPCNT = 0x5008,
	REGISTER_PDDR = 0x5031,
	REGISTER_MTMP = 0x900a,

	NVIDIA_TEXT_SIZE = 16,
};

#define FIRMWARE_VERSION_FORMAT "%u.%u.%04u"

/* The firmware block of GeneralInfo. */
enum firmware_field {
	FIRMWARE_MODIFIER = 1,      /* in the SMP */
	FIRMWARE_BLOCK_OFFSET = 32, /* in the data of CLASS_NVIDIA */
	FIRMWARE_PSID_OFFSET = 16,
	HW_DEVICE_ID = BYTES_FIELD(2, 2), /* in the block before it */
	FW_SHORT_MAJOR = BYTES_FIELD(1, 1),
	FW_SHORT_MINOR = BYTES_FIELD(2, 1),
	FW_SHORT_SUBMINOR = BYTES_FIELD(3, 1),
	FW_MAJOR = BYTES_FIELD(36, 4),
	FW_MINOR = BYTES_FIELD(40, 4),
	FW_SUBMINOR = BYTES_FIELD(44, 4),
};

enum adaptive_routing_field {
	AR_ENABLED = FIELD(31, 1),
	AR_HASHING_ENABLED = FIELD(176, 2), /* hash-based forwarding, plain and weighted */
};

enum extended_port_info_field { EPI_SPEED_ACTIVE = BYTES_FIELD(15, 1), EPI_SPEED_FDR10 = 1 };

enum virtual_port_field {
	VPORT_INDEX_SHIFT = 16, /* in a modifier. This is inferred, so each reading checks it */
	VPORT_STATES_PER_BLOCK = 128,
	VIRTUALIZATION_TOP = BYTES_FIELD(2, 2),
	VIRTUALIZATION_ENABLED = FIELD(32, 1),
	VPORT_GUID = BYTES_FIELD(12, 8),
	VNODE_PARTITION_CAP = BYTES_FIELD(0, 2),
};

static inline unsigned vport_state_entry(unsigned index)
{
	return FIELD(index % VPORT_STATES_PER_BLOCK * 4, 4);
}

/* PortInfoExtended, and the RS-FEC form of PortExtendedSpeedsCounters. */
enum fec_field {
	PIE_HAS_FEC_MODE = WORD_FIELD(0, 0, 0),
	PIE_FEC_MODE = BYTES_FIELD(4, 2),
	FEC_MODE_RS = 2,
	FEC_MODE_RS_544 = 4,
	FEC_CORRECTED_BLOCKS = BYTES_FIELD(140, 4),
	FEC_UNCORRECTABLE_BLOCKS = BYTES_FIELD(144, 4),
	FEC_CORRECTED_SYMBOLS = BYTES_FIELD(148, 4),
	FEC_COUNTERS_SIZE = 152,
};

/* A register comes in blocks, each after a word that gives its number. The first holds all that fabctl reads. */
enum register_field {
	REGISTER_BLOCK = BYTES_FIELD(0, 2),
	REGISTER_OFFSET = NVIDIA_DATA_OFFSET + 4,
	/* PDDR and PPCNT */
	REGISTER_PORT = WORD_FIELD(0, 23, 16),
	REGISTER_NUMBERING = WORD_FIELD(0, 15, 14),
	NUMBERING_INFINIBAND = 1,

	MTMP_SENSOR = WORD_FIELD(0, 11, 0),      /* 0 is the chip */
	MTMP_TEMPERATURE = WORD_FIELD(4, 15, 0), /* signed, in eighths of a degree */
	MTMP_SIZE = 32,

	PPCNT_GROUP = WORD_FIELD(0, 5, 0),
	PPCNT_GROUP_STATISTICS = 0x16,
	PPCNT_CLEAR = WORD_FIELD(4, 31, 31),
	/* The byte of a word that holds a BER_COEFFICIENT and a BER_MAGNITUDE. */
	PPCNT_RAW_BER = 8 + 0x60,
	PPCNT_EFFECTIVE_BER = 8 + 0x64,
	PPCNT_SYMBOL_BER = 8 + 0x68,
	PPCNT_SIZE = 8 + 0x6c,
	BER_COEFFICIENT = WORD_FIELD(0, 3, 0),
	BER_MAGNITUDE = WORD_FIELD(0, 15, 8),
};

/* PDDR's page about a port's module. */
enum module_field {
	PDDR_PAGE = WORD_FIELD(4, 7, 0),
	PDDR_PAGE_MODULE = 3,
	PDDR_POWER_UNIT = WORD_FIELD(4, 30, 29),
	POWER_IN_MICROWATTS = 1,
	MODULE_TYPE = WORD_FIELD(8 + 0x04, 31, 28),
	MODULE_LENGTH = WORD_FIELD(8 + 0x04, 23, 16),
	MODULE_IDENTIFIER = WORD_FIELD(8 + 0x04, 15, 8),
	MODULE_VENDOR_OFFSET = 8 + 0x14,
	MODULE_PART_OFFSET = 8 + 0x24,
	MODULE_SERIAL_OFFSET = 8 + 0x3c,
	MODULE_TEMPERATURE = BYTES_FIELD(8 + 0x4c, 2), /* signed, in 256ths of a degree */
	MODULE_RECEIVED_OFFSET = 8 + 0x50,             /* 16 bits for each lane */
	MODULE_SENT_OFFSET = 8 + 0x60,
	MODULE_SIZE = 8 + 0x70,
	MODULE_LANES = 8,
	/* A mask of the identifiers whose length has a multiplier. */
	MODULES_WITH_CMIS = 1 << 5 | 1 << 6 | 1 << 7 | 1 << 8 | 1 << 10,
};

enum module_type { MODULE_UNIDENTIFIED, MODULE_ACTIVE, MODULE_OPTICAL, MODULE_PASSIVE, MODULE_UNPLUGGED };
