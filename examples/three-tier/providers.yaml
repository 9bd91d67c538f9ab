kind: Provider
name: databases
types: [postgres]
sensitive: [password]
---
kind: Provider
name: east
driver: kubernetes
