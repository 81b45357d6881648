version: 1
topology:
  switches: ["s[0-4]-[0-2]"]
  hosts: ["h[1-15]"]
  links:
    - {from: "s[0-4]-[0-2]:1", to: "h[1-15]"}
    - {from: "s[0-4]-[0-2]:3", to: "s[1-4,0]-[0-2]:4"}
    - {from: "s[0-4]-[0-2]:5", to: "s[0-4]-[1-2,0]:6"}
  exceptions:
    - {port: "s1-1:3", state: drained, reason: errors}
qos:
  vls: 8
  classes:
    - {name: a, sl: 0, vl: 0, weight: 192}
    - {name: b, sl: 1, vl: 1, weight: 64}
routing: {engine: torus}
