# Distributed training with Ray Train. Editing its config runs it again.
kind: RayJob
environments: "*"
labels: {team: nlp}
image: ${{ vars.registry }}/trainer:1.4
entrypoint: python -m trainer --config /config/train.yaml --epochs ${{ vars.epochs }}
files: {/config: config/finetune}
runtimeEnv: {pip: [peft==0.17.1]}
env:
  HF_TOKEN: {secret: hf, key: token, optional: true}
volumes:
  /ckpt: {claim: checkpoints}
deadline: 12h
workers:
  gpu: {profile: a100, replicas: 4}
overrides:
  dev:
    workers: {gpu: {replicas: 1}}
