name: jobs
inputs:
  seconds: 60
resources:
  - name: inbox
    type: queue
    spec:
      visibilityTimeout: ${inputs.seconds}
outputs:
  url: ${inbox.url}
