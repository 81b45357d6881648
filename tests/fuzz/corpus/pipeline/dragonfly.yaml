version: 1
topology:
  switches: ["g[1-5]-sw[1-4]"]
  hosts: ["h[1-20]"]
  links:
    - {from: "g[1-5]-sw[1-4]:1", to: "h[1-20]:1"}
    - {from: "g[1-5]-sw1:[3-5]", to: "g[1-5]-sw[2-4]:3"}
    - {from: "g[1-5]-sw2:[4-5]", to: "g[1-5]-sw[3-4]:4"}
    - {from: "g[1-5]-sw3:5", to: "g[1-5]-sw4:5"}
    - {from: "g1-sw1:6", to: "g2-sw1:6"}
    - {from: "g1-sw2:6", to: "g3-sw1:6"}
    - {from: "g1-sw3:6", to: "g4-sw1:6"}
    - {from: "g1-sw4:6", to: "g5-sw1:6"}
    - {from: "g2-sw2:6", to: "g3-sw2:6"}
    - {from: "g2-sw3:6", to: "g4-sw2:6"}
    - {from: "g2-sw4:6", to: "g5-sw2:6"}
    - {from: "g3-sw3:6", to: "g4-sw3:6"}
    - {from: "g3-sw4:6", to: "g5-sw3:6"}
    - {from: "g4-sw4:6", to: "g5-sw4:6"}
qos:
  vls: 2
routing:
  engine: dragonfly
