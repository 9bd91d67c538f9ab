kind: Provider
name: cloud
types: [network, postgres, cache, server, balancer]
sensitive: [password]
---
name: shop
inputs:
  zones: [a, b, c]
resources:
  - name: network
    type: network
    spec: {cidr: 10.0.0.0/16}
  - name: db
    type: postgres
    spec: {network: "${network.id}", size: small}
  - name: cache
    type: cache
    spec: {network: "${network.id}"}
  - name: web
    type: server
    forEach: ${inputs.zones}
    spec:
      zone: ${item}
      database: postgres://shop:${db.password}@${db.host}/shop
      cache: ${cache.host}
  - name: front
    type: balancer
    spec:
      targets: ${web.map(server, server.host)}
outputs:
  url: https://${front.host}
  database: ${db.host}
  password: ${db.password}
