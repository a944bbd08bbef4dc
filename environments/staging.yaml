# Ray objects with Kueue's queue label.
namespace: ml-staging
vars: {epochs: 1}
policy:
  admission: kueue
  queue: research
