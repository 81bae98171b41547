"""The product on one real node: a kubelet, containerd and a kernel under QEMU, joined to the lab's control plane."""
