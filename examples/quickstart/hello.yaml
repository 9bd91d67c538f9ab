name: hello
inputs:
  who: world
resources:
  - name: greeting
    type: value
    spec:
      text: hello, ${inputs.who}
  - name: shout
    type: value
    spec:
      text: ${greeting.text.upperAscii()}!
outputs:
  text: ${shout.text}
