"""Real Kubernetes clusters with mock GPU nodes, behind one small interface."""
