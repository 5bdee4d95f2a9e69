"""What a reporter might attach, made up."""

import yaml

FEATURE = "feature.node.kubernetes.io/"


def resource(kind, name, spec, **labels):
    version = "v1" if kind == "ClusterPolicy" else "v1alpha1"
    metadata = {"name": name, "labels": labels, "uid": "1"}
    return {"apiVersion": f"nvidia.com/{version}", "kind": kind, "metadata": metadata, "spec": spec}


def policy(**spec):
    image = {"repository": "registry.example/nvidia", "image": "any", "version": "5.1", "imagePullPolicy": "Always"}
    usual = {"driver": {"enabled": True, **image}, "dcgm": {"enabled": False, **image}, "mig": {"strategy": "mixed"}}
    return resource("ClusterPolicy", "cluster-policy", usual | spec, **{"app.kubernetes.io/version": "v25.10.1"})


def node(name, gpus=4, system=("ubuntu", "24.04"), labels=(), taints=(), runtime="containerd"):
    discovered = {"system-os_release.ID": system[0], "system-os_release.VERSION_ID": system[1]}
    discovered |= {"kernel-version.full": "6.8.0-1", "cpu-cpuid.AVX": "true"}
    own = {"kubernetes.io/hostname": name, "kubernetes.io/arch": "amd64"}
    if gpus:
        discovered["pci-10de.present"] = "true"
        own |= {"nvidia.com/gpu.count": str(gpus), "nvidia.com/gpu.product": "NVIDIA-H100-80GB-HBM3"}
        own |= {"nvidia.com/gpu.deploy.driver": "true", "nvidia.com/gpu.present": "true"}
    own |= {FEATURE + key: value for key, value in discovered.items()} | dict(labels)
    capacity = {"cpu": "8", "nvidia.com/gpu": str(gpus)}
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "labels": own},
        "spec": {"taints": list(taints)},
        "status": {
            "capacity": capacity,
            "allocatable": dict(capacity),
            "nodeInfo": {"containerRuntimeVersion": f"{runtime}://1.7.0"},
        },
    }


def listed(*objects):
    return yaml.safe_dump({"apiVersion": "v1", "items": list(objects), "kind": "List", "metadata": {}})


def described(found):
    """As by `kubectl describe node`."""

    def beside(title, lines):
        return f"{title + ':':<20}" + f"\n{'':<20}".join(lines or ["<none>"])

    def below(title, pairs):
        return "\n".join([f"{title}:", *(f"  {key + ':':<28}{value}" for key, value in pairs.items())])

    taints = found["spec"].get("taints", ())
    status = found["status"]
    sections = [
        beside("Name", [found["metadata"]["name"]]),
        beside("Labels", [f"{key}={value}" for key, value in found["metadata"]["labels"].items()]),
        beside("Annotations", ['example.com/note: {"kind": "x"}']),
        beside("Taints", [f"{t['key']}={t.get('value', '')}".rstrip("=") + f":{t['effect']}" for t in taints]),
        below("Capacity", status["capacity"]),
        below("Allocatable", status["allocatable"]),
        below("System Info", {"Container Runtime Version": status["nodeInfo"]["containerRuntimeVersion"]}),
        beside("Events", []),
    ]
    return "\n".join(sections) + "\n\n\n"


def must_gather(cluster_policy, drivers, nodes):
    """Its files, by name."""
    labels = [
        "\n- ".join([found["metadata"]["name"], *map("=".join, found["metadata"]["labels"].items())]) for found in nodes
    ]
    return {
        "cluster_policy.yaml": yaml.safe_dump(cluster_policy),
        **({"nvidiadrivers.yaml": listed(*drivers)} if drivers else {}),
        "gpu_nodes.labels": "\n\n\n".join(labels) + "\n",
        "gpu_nodes.descr": "".join(map(described, nodes)),
        "gpu_operator_pod.yaml": "",
        "gpu_operator_pod.log": "kind: {not YAML\n",
    }
