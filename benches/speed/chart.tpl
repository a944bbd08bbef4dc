{{- /* One range, with no include, tpl or toYaml: the fastest that a chart can be. */}}
{{- $image := .Values.image }}
{{- range $w := .Values.workloads }}
---
apiVersion: ray.io/v1
kind: {{ $w.kind }}
metadata:
  name: {{ $w.name }}
  namespace: ml
  labels:
    app.kubernetes.io/managed-by: rayform
    rayform.dev/environment: prod
    rayform.dev/project: bench
    team: {{ $w.team }}
spec:
{{- if eq $w.kind "RayJob" }}
  entrypoint: python train.py --seed {{ $w.seed }}
  shutdownAfterJobFinishes: true
  submitterPodTemplate:
    spec:
      restartPolicy: Never
      containers:
      - name: ray-job-submitter
        image: {{ $image }}
        resources:
          limits:
            cpu: "1"
            memory: 1Gi
          requests:
            cpu: 500m
            memory: 200Mi
  rayClusterSpec:
{{- end }}
    headGroupSpec:
      rayStartParams: {}
      template:
        spec:
          containers:
          - name: ray-head
            image: {{ $image }}
            env:
            - name: SEED
              value: run-{{ $w.seed }}
            - name: WANDB_MODE
              value: offline
            resources:
              limits:
                cpu: "2"
                memory: 8Gi
              requests:
                cpu: "2"
                memory: 8Gi
            volumeMounts:
            - name: ckpt
              mountPath: /ckpt
          volumes:
          - name: ckpt
            persistentVolumeClaim:
              claimName: checkpoints
    workerGroupSpecs:
{{- range $g := $w.groups }}
    - groupName: {{ $g.name }}
      replicas: {{ $g.replicas }}
      minReplicas: {{ $g.replicas }}
      maxReplicas: {{ $g.replicas }}
      rayStartParams: {}
      template:
        spec:
          containers:
          - name: ray-worker
            image: {{ $image }}
            env:
            - name: SEED
              value: run-{{ $w.seed }}
            - name: WANDB_MODE
              value: offline
            resources:
              limits:
                cpu: "{{ $g.cpu }}"
                memory: {{ $g.memory }}
{{- if $g.gpu }}
                nvidia.com/gpu: "{{ $g.gpu }}"
{{- end }}
              requests:
                cpu: "{{ $g.cpu }}"
                memory: {{ $g.memory }}
{{- if $g.gpu }}
                nvidia.com/gpu: "{{ $g.gpu }}"
{{- end }}
            volumeMounts:
            - name: ckpt
              mountPath: /ckpt
          volumes:
          - name: ckpt
            persistentVolumeClaim:
              claimName: checkpoints
          nodeSelector:
            pool: {{ $g.pool }}
{{- end }}
{{- end }}
