version: 1
subnet: {lmc: 1}
topology:
  switches: ["s[1-9]"]
  hosts: ["h[1-9]"]
  links:
    - {from: "s[1-9]:1", to: "h[1-9]"}
    - {from: "s[1-9]:4", to: "s[2-9,1]:5"}
    - {from: "s[1-2]:6", to: "s[5-6]:7"}
  exceptions:
    - {port: "s1:6", state: drained, reason: errors}
qos: {vls: 4}
routing: {engine: layered}
