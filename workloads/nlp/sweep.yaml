# One job for each combination, two at a time. Adding a value reruns none of the others.
kind: RayJob
environments: [dev, staging]
labels: {team: nlp}
matrix:
  lr: [0.1, 0.01]
  seed: [1, 2]
maxParallel: 2
image: ${{ vars.registry }}/trainer:1.4
entrypoint: python -m trainer.trial --lr ${{ matrix.lr }} --seed ${{ matrix.seed }}
workers:
  cpu: {profile: small}
