# A 5x5 torus with two hosts on each switch. fabctl finds the coordinates from the cabling; the names play no part.
# Each class gets 4 SLs for the datelines, and 4 of the 8 VLs.
#
#   fabctl plan -f examples/torus/fabric.yaml --sim declared
version: 1

topology:
  switches: ["sw[0-4]-[0-4]"]
  hosts: ["node[01-50] mlx5_0"]
  links:
    - {from: "sw[0-4]-[0-4]:[1-2]", to: "node[01-50] mlx5_0:1"}
    - {from: "sw[0-3]-[0-4]:3", to: "sw[1-4]-[0-4]:4"}
    - {from: "sw4-[0-4]:3", to: "sw0-[0-4]:4"}
    - {from: "sw[0-4]-[0-3]:5", to: "sw[0-4]-[1-4]:6"}
    - {from: "sw[0-4]-4:5", to: "sw[0-4]-0:6"}

qos:
  vls: 8
  classes:
    - {name: compute, sl: 0, vl: 0, weight: 192}
    - {name: storage, sl: 1, vl: 1, weight: 64}

routing:
  engine: torus
