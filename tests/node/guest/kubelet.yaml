apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
cgroupDriver: systemd
tlsCertFile: /lab/kubelet.crt
tlsPrivateKeyFile: /lab/kubelet.key
authentication:
  x509: {clientCAFile: /lab/ca.crt}
# Early, so that the kubelet evicts long before the kernel would kill.
evictionHard: {memory.available: 1Gi}
evictionPressureTransitionPeriod: 30s
