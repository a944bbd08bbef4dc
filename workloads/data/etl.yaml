# A cluster of fixed size, and a nightly job that runs on it.
kind: RayCluster
labels: {team: data}
workers:
  cpu: {profile: large, replicas: 2}
---
kind: RayJob
name: nightly-report
environments: [prod]
labels: {team: data}
cluster: etl
schedule: "30 2 * * *"
timeZone: Europe/Berlin
entrypoint: python -c "import ray; ray.init(); print(ray.data.range(1000).sum())"
