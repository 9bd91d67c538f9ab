# Set the image, the three values in env, and the way to the role of aws.yaml.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: cairn-applier
  namespace: cairn-system
spec:
  # One holds the lease and the other stands by.
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: cairn-applier}
  template:
    metadata:
      labels: {app.kubernetes.io/name: cairn-applier}
    spec:
      serviceAccountName: cairn-applier
      # Longer than a write to the cluster may take, so that it can give up its lease.
      terminationGracePeriodSeconds: 75
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: cairn-applier}
      containers:
        - name: applier
          image: cairn-applier
          args: ["--provider=$(CAIRN_PROVIDER)", "--health=:8080", "--output=json"]
          env:
            - {name: CAIRN_STACK, value: cairn}
            - {name: CAIRN_PROVIDER, value: east}
            - {name: AWS_REGION, value: us-east-1}
            - {name: GOMEMLIMIT, value: 400MiB}
          ports:
            - {name: health, containerPort: 8080}
          livenessProbe:
            httpGet: {path: /healthz, port: health}
          readinessProbe:
            httpGet: {path: /readyz, port: health}
          resources:
            requests: {cpu: 50m, memory: 128Mi}
            limits: {memory: 512Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
