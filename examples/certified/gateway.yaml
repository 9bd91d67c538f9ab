name: gateway
rollout: certified
inputs:
  release: v1
  # One entry for each cluster, under its provider's name.
  ports: {east: 80, west: 80}
resources:
  - name: settings
    type: kubernetes
    forEach: ${inputs.ports}
    provider: ${key}
    spec:
      apiVersion: v1
      kind: ConfigMap
      metadata: {name: gateway, namespace: default}
      data: {release: "${inputs.release}"}

  - name: service
    type: kubernetes
    forEach: ${inputs.ports}
    provider: ${key}
    spec:
      apiVersion: v1
      kind: Service
      metadata: {name: gateway, namespace: default}
      spec:
        selector: {app: gateway, release: "${inputs.release}"}
        ports: [{name: http, port: "${item}"}]
outputs:
  release: ${inputs.release}
