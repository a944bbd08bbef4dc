namespace: sim
policy:
  queue: main
  allow: {admission: [appwrapper]}
