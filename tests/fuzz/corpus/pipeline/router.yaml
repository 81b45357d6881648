version: 1
topology:
  switches: [a, b]
  hosts: [x, y]
  routers: [r]
  links:
    - {from: "a:[1-2]", to: "b:[1-2]"}
    - {from: "a:[3-4]", to: ["x:1", r]}
    - {from: "b:[3-4]", to: ["x:2", y]}
  exceptions: [{port: "a:2", state: disabled}, {node: y, state: absent}]
qos:
  tables:
    host: {vlarb_low: [{vl: 0, weight: 9}], high_limit: 255}
routing: {engine: up-down}
