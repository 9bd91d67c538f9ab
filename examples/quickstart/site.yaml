kind: Provider
name: files
types: [file]
---
name: site
inputs:
  pages: [home, about]
resources:
  - name: page
    type: file
    forEach: ${inputs.pages}
    spec:
      content: This is the ${item} page.
  # It reads the pages' paths, so it is written after them and removed before them.
  - name: index
    type: file
    spec:
      content: ${page.map(p, p.path).join("\n")}
outputs:
  index: ${index.path}
