# Plain Ray objects, which start at once.
namespace: ml-dev
vars: {epochs: 1}
policy:
  limits: {gpu: 2}
