kind: Provider
name: parameters
types: [parameter]
---
name: settings
inputs:
  level: info
resources:
  - name: logLevel
    type: parameter
    spec:
      value: ${inputs.level}
outputs:
  parameter: ${logLevel.name}
