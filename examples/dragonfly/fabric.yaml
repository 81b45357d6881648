# A dragonfly of five groups of four switches. It needs two VLs and no special SL, so it is safe for applications that
# do not ask the SA for their paths.
#
#   fabctl plan -f examples/dragonfly/fabric.yaml --sim declared
version: 1

topology:
  switches: ["g[1-5]-sw[1-4]"]
  hosts: ["node[01-40] mlx5_0"]
  links:
    - {from: "g[1-5]-sw[1-4]:[1-2]", to: "node[01-40] mlx5_0:1"}
    # Within a group, each switch to each.
    - {from: "g[1-5]-sw1:[3-5]", to: "g[1-5]-sw[2-4]:3"}
    - {from: "g[1-5]-sw2:[4-5]", to: "g[1-5]-sw[3-4]:4"}
    - {from: "g[1-5]-sw3:5", to: "g[1-5]-sw4:5"}
    # One global cable for each pair of groups.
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
