# This repository is also a rayform repository: try `rayform check`, or `rayform render -e prod`.
project: ml-platform

vars:
  ray: 2.52.0
  registry: registry.example.com/ml

defaults:
  image: rayproject/ray:${{ vars.ray }}
  rayVersion: ${{ vars.ray }}
  head:
    profile: small
    # The head coordinates; tasks belong on the workers.
    rayStartParams: {num-cpus: 0}

profiles:
  small: {cpu: 1, memory: 4Gi}
  large: {cpu: 8, memory: 32Gi}
  a100:
    cpu: 12
    memory: 96Gi
    gpu: 1
    image: rayproject/ray:${{ vars.ray }}-gpu
    nodeSelector: {gpu-type: a100}
    tolerations:
      - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
