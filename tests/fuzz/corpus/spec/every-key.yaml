# Every key of fabric.yaml, with a value that is not its default. The loader's unit tests read this too.
version: 1
subnet:
  prefix: 0xfec0000000000001
  lmc: 2
  mtu: 2048
  timeout: 2.1s
  switch_lifetime: infinite
  queue_lifetime: 4us
  host_queue_lifetime: 500ms
  enforce_partitions: false
  lids: [{guid: 0x0002c90300a1b2c3, lid: 16}]
  manager:
    priority: 14
    mode: observe
    force_takeover: false
    sweep_interval: 1.5s
    rescan_interval: 1h
    failover: 750ms
    foreign_failover: 20s
    allowed: self
    key_file: secrets/keys
    m_key_protection: 1
    m_key_lease: 2min
    smp: {window: 64, window_per_node: 4, timeout: 100ms, retries: 5}
    flapping: {threshold: 2, window: 1min, hold: 5s, max_hold: 1d, max_links: 3}
    sa: {requests_per_second: 900, max_groups: 8, max_services: 7, max_subscriptions: 6, consolidate_ipv6: true}
topology:
  unexpected: isolate
  link: {width: 4x, speed: ndr}
  switches:
    - {name: "leaf[1-2]", role: leaf, description: "MF0;sw-[08-09]:MQM9700/U1"}
    - {name: "spine[1-2]", role: spine, guid: [0xa1, 0xa2]}
  hosts:
    - "gpu[01-04] mlx5_0"
    - {name: stor01, guid: 0xa088c20300112230, role: storage}
  routers: [{name: gateway, role: service}]
  links:
    - {from: "leaf[1-2]:[1-2]", to: "gpu[01-04] mlx5_0"}
    - {from: "leaf1:[3,5]", to: ["stor01:2", gateway], width: 2x, speed: hdr}
    - {from: "leaf[1-2]:[33-36]", to: "spine[1-2]:[1-4]", pattern: mesh}
  firmware:
    - {psid: MT_0000000838, nodes: [hosts], version: [28.39.1002, 28.40.1000]}
  exceptions:
    - {port: "leaf2:[35-36]", state: drained, reason: symbol errors, until: 2027-01-15}
    - {node: "0002:c903:0000:0001", state: absent}
groups:
  - {name: outer, members: [group:storage, routers]}
  - {name: storage, members: ['/^stor\d+/']}
partitions:
  - name: research
    pkey: 0x8010
    full: ["gpu[01-02] mlx5_0", "stor01:2"]
    full_except: ["at:leaf2:2"]
    limited: ["at:leaf2:[1-2]", 0xa088c20300445561, group:outer]
    exclusive: true
    index0: true
    ipoib: true
    class: storage
    mtu: 1024
    rate: 100Gb/s
    q_key: 0x80010000
    scope: 5
    traffic_class: 3
    flow_label: 77
    multicast:
      - {mgid: "ff12:601b::1", rate: 2.5}
  - {name: everyone, pkey: 0x7fff, full: all, sl: 2, index0: ["stor01:2"]}
delegations:
  - name: slurm
    pkeys: [0x100-0x1ff, 0x300]
    ports: [group:outer]
    exclusive: false
    virtual_functions: true
    max_partitions: 16
    max_members: 256
    sls: [0, 2-3]
    max_mtu: 2048
    max_rate: 200
qos:
  high_limit: 6
  classes:
    - {name: compute, sl: 0, vl: 0, weight: 192}
    - {name: storage, sl: 1, vl: 2, priority: high}
  tables:
    host:
      vlarb_low: [{vl: 2, weight: 9}]
      high_limit: 255
    default:
      sl2vl: [0, 2, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 15]
      vlarb_low: [{vl: 0, weight: 1}, {vl: 1, weight: 2}]
      vlarb_high: []
  rules:
    - {partitions: [research, 0x8020], source: hosts, destination: switches, class: storage, mtu: 512, rate: 56}
    - {service_ids: [0x1000-0x10ff, 7], qos_classes: 1-2, query_pkeys: 0x10-0x20, sl: 9}
routing: {engine: up-down, rebalance: manual, vls: 2}
guardrails:
  never: [{from: "gpu03 mlx5_0", to: "gpu04 mlx5_0", reason: rivals}]
  always: [{from: self, to: hosts}]
  protected: [everyone, research]
  max_disrupted_ports: 0
health:
  interval: 30s
  action: drain
  limits: {raw_ber: 2.5e-5, effective_ber: 1e-12, symbol_ber: 0, cable_temperature: 75, chip_temperature: 100}
  max_links: 9
  history: 14d
  return_after: 2h
  thresholds: [{counter: transmit_wait, total: 5000000000, per_hour: 3}]
