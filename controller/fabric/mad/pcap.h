/* A record of MADs for Wireshark, with their keys blanked. Safe from any thread. */
#pragma once

#include "controller/fabric/mad/transport.h"

struct pcap_file;

/* Replaces an earlier record, but no other file. A later failure to write ends the record with a warning. */
struct pcap_file *pcap_file_create(const char *path, GError **error);
/* Close its transports first. */
void pcap_file_close(struct pcap_file *file);

/* Takes over a transport, and returns one that also records. With a NULL file or transport, returns the transport. */
struct transport *pcap_file_tap(struct pcap_file *file, struct transport *transport);
