# An older cluster, where MCAD queues AppWrappers and InstaScale adds the machines.
namespace: ml-legacy
vars: {epochs: 3}
profiles:
  small: {instanceType: m5.xlarge}
  large: {instanceType: m5.4xlarge}
  a100: {instanceType: p4d.24xlarge}
policy:
  admission: mcad
  priority: 5
