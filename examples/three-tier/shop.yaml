name: shop
inputs:
  replicas: 2
  # Stand-ins for your own images.
  images: {api: "nginx:1.28", web: "nginx:1.28"}
resources:
  - name: db
    type: postgres
    spec: {database: shop}

  # Every object in this namespace waits for it, without saying so.
  - name: space
    type: kubernetes
    spec:
      apiVersion: v1
      kind: Namespace
      metadata: {name: "${run.name}"}

  - name: credentials
    type: kubernetes
    spec:
      apiVersion: v1
      kind: Secret
      metadata: {name: database, namespace: "${run.name}"}
      stringData:
        DATABASE_URL: postgres://app:${db.password}@${db.host}:${db.port}/${db.database}

  - name: api
    type: kubernetes
    spec:
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: api, namespace: "${run.name}"}
      spec:
        replicas: ${inputs.replicas}
        selector: {matchLabels: {tier: api}}
        template:
          metadata: {labels: {tier: api}}
          spec:
            containers:
              - name: api
                image: ${inputs.images.api}
                envFrom: [{secretRef: {name: "${credentials.metadata.name}"}}]

  # Reading the Deployment makes this wait until it has rolled out.
  - name: apiService
    type: kubernetes
    spec:
      apiVersion: v1
      kind: Service
      metadata: {name: api, namespace: "${run.name}"}
      spec:
        selector: ${api.spec.selector.matchLabels}
        ports: [{port: 80}]

  - name: web
    type: kubernetes
    spec:
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: web, namespace: "${run.name}"}
      spec:
        replicas: ${inputs.replicas}
        selector: {matchLabels: {tier: web}}
        template:
          metadata: {labels: {tier: web}}
          spec:
            containers:
              - name: web
                image: ${inputs.images.web}
                env: [{name: API_URL, value: "http://${apiService.spec.clusterIP}"}]

  - name: webService
    type: kubernetes
    spec:
      apiVersion: v1
      kind: Service
      metadata: {name: web, namespace: "${run.name}"}
      spec:
        selector: ${web.spec.selector.matchLabels}
        ports: [{port: 80}]
outputs:
  url: http://${webService.metadata.name}.${run.name}.svc
  database: ${db.host}
  password: ${db.password}
