version: 1
topology:
  switches: ["s[1-5]"]
  hosts: ["h[1-5]"]
  links:
    - {from: "s[1-5]:1", to: "h[1-5]"}
    - {from: "s[1-5]:2", to: ["s[2-5]:3", "s1:3"]}
routing: {engine: auto, rebalance: manual, vls: 2}
