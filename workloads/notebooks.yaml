# A shared cluster for interactive work, which shrinks to its head when idle.
kind: RayCluster
autoscaling: {idleTimeoutSeconds: 10m}
workers:
  cpu: {profile: large, minReplicas: 0, maxReplicas: 8}
  gpu: {profile: a100, minReplicas: 0, maxReplicas: 2}
