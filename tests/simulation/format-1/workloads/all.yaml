apiVersion: ray.io/v1
kind: RayJob
metadata: {name: gone, annotations: {rayform.dev/run: first}}
spec:
  entrypoint: python gone.py
  shutdownAfterJobFinishes: true
  rayClusterSpec:
    headGroupSpec: {template: {spec: {containers: [{name: ray, image: "ray:1", resources: {limits: {cpu: 500m}}}]}}}
---
apiVersion: ray.io/v1
kind: RayJob
metadata: {name: failed}
spec:
  entrypoint: python failed.py
  shutdownAfterJobFinishes: true
  rayClusterSpec:
    headGroupSpec: {template: {spec: {containers: [{name: ray, image: "ray:1", resources: {limits: {cpu: 500m}}}]}}}
---
apiVersion: ray.io/v1
kind: RayJob
metadata: {name: wrapped, annotations: {rayform.dev/admission: appwrapper}}
spec:
  entrypoint: python wrapped.py
  shutdownAfterJobFinishes: true
  rayClusterSpec:
    headGroupSpec: {template: {spec: {containers: [{name: ray, image: "ray:1", resources: {limits: {cpu: 500m}}}]}}}
---
apiVersion: ray.io/v1
kind: RayJob
metadata: {name: doubted}
spec:
  entrypoint: python doubted.py
  shutdownAfterJobFinishes: true
  rayClusterSpec:
    headGroupSpec: {template: {spec: {containers: [{name: ray, image: "ray:1", resources: {limits: {cpu: 500m}}}]}}}
---
apiVersion: ray.io/v1
kind: RayJob
metadata: {name: pinned}
spec:
  entrypoint: python pinned.py
  shutdownAfterJobFinishes: true
  rayClusterSpec:
    headGroupSpec: {template: {spec: {containers: [{name: ray, image: "ray:1", resources: {limits: {cpu: 500m}}}]}}}
---
apiVersion: ray.io/v1
kind: RayJob
metadata: {name: nightly, annotations: {rayform.dev/schedule: 0 3 * * *}}
spec:
  entrypoint: python nightly.py
  shutdownAfterJobFinishes: true
  rayClusterSpec:
    headGroupSpec: {template: {spec: {containers: [{name: ray, image: "ray:1", resources: {limits: {cpu: 500m}}}]}}}
---
apiVersion: ray.io/v1
kind: RayCluster
metadata: {name: held}
spec:
  headGroupSpec: {template: {spec: {containers: [{name: ray, image: "${{ vars.image }}"}]}}}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: settings}
data: {a: "1", b: "2"}
