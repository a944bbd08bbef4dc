# A model behind HTTP. A change to `serve` is applied in place; any other starts a second cluster.
kind: RayService
labels: {team: serving}
image: ${{ vars.registry }}/classifier:2.0
serve:
  applications:
    - name: classifier
      import_path: classifier:app
      route_prefix: /classify
      deployments:
        - name: Classifier
          num_replicas: 2
          ray_actor_options: {num_cpus: 0.5}
workers:
  cpu: {profile: small, replicas: 2}
