"""A real control plane and the real target, on nodes whose kubelets are simulated."""
