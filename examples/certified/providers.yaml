kind: Provider
name: east
driver: kubernetes
---
kind: Provider
name: west
driver: kubernetes
