kind: Provider
name: queues
types: [queue]
