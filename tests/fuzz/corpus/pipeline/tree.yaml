version: 1
subnet:
  lmc: 1
  mtu: 4096
  lids: [{guid: 0x1001, lid: 16}]
  manager: {allowed: [h1]}
topology:
  unexpected: isolate
  link: {width: 4x, speed: hdr}
  switches: [{name: "l[1-3]", role: leaf}, {name: "s[1-2]", role: spine}]
  hosts: ["h[1-5]", {name: st, guid: 0x1000, role: storage}]
  links:
    - {from: "l[1-3]:[1-2]", to: ["h[1-5]", st]}
    - {from: "l[1-3]:[3-4]", to: "s[1-2]:[1-3]", pattern: mesh}
  exceptions:
    - {port: "l2:3", state: drained, reason: errors, until: 2030-01-15}
groups: [{name: g, members: ["/^h[2-3]/"]}]
partitions:
  - {name: default, ipoib: true, full: [self], limited: [all]}
  - {name: red, pkey: 0x10, index0: true, ipoib: true, class: a, full: [group:g], limited: [st]}
  - {name: blue, pkey: 0x11, full: ["at:l3:1", h4], multicast: [{mgid: "ff12:601b::1"}]}
qos:
  vls: 2
  classes: [{name: a, sl: 0, vl: 0, weight: 192}, {name: b, sl: 1, vl: 1, priority: high}]
guardrails:
  never: [{from: h2, to: h4, reason: rivals}]
  always: [{from: self, to: hosts}]
  protected: [red]
