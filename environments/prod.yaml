# Each cluster and job inside an AppWrapper, which Kueue admits as a whole.
namespace: ml-prod
vars: {epochs: 3}
policy:
  admission: appwrapper
  queue: research
  rules:
    # An AppWrapper cannot change size, so what autoscales is queued directly.
    - {match: {name: notebooks}, admission: kueue}
  allow: {queue: [urgent]}
  limits: {gpu: 64}
safety: {maxDisruptions: 3}
