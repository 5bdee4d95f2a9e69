"""Clusters as people have them, after the labels and objects that NVIDIA's software writes."""

from tests.records import container, stored

NAMESPACE = "gpu-operator"
PLUGIN, EXPORTER, SANDBOX = (f"nvidia-{app}" for app in ("device-plugin-daemonset", "dcgm-exporter", "sandbox"))
GPU_TOLERATION = {"key": "nvidia.com/gpu", "operator": "Exists", "effect": "NoSchedule"}
FOR_CONTAINERS = {"gpu.deploy.device-plugin": "true", "gpu.deploy.dcgm-exporter": "true"}
RELEASE = {"app.kubernetes.io/instance": "gpu-operator"}


def prefixed(values):
    return {f"nvidia.com/{key}": str(value) for key, value in values.items()}


def node(offers=None, labels=None, name="gpu-1", capacity=None, ready=True, deploy=FOR_CONTAINERS, **spec):
    """Names of resources and labels get nvidia.com/ in front."""
    offers = {"gpu": 8} if offers is None else offers
    status = {
        "allocatable": prefixed(offers),
        "capacity": prefixed(offers | (capacity or {})),
        "conditions": [{"type": "Ready", "status": "True" if ready else "Unknown"}],
    }
    labels = prefixed({"gpu.present": "true", **deploy, **(labels or {})})
    return stored("Node", name, labels=labels, spec=spec, status=status)


def plain_node(name, **parts):
    made = node({}, name=name, **parts)
    made["metadata"]["labels"] = {}
    return made


def counted(count, replicas=1, resource="gpu", product="A100", strategy="time-slicing"):
    """Feature discovery's labels."""
    sharing = strategy if replicas > 1 else "none"
    values = {"count": count, "replicas": replicas, "product": product, "sharing-strategy": sharing}
    return {f"{resource}.{key}": value for key, value in values.items()}


def taint(key="dedicated", effect="NoSchedule"):
    return {"key": key, "value": "ml", "effect": effect}


def owned(found, kind, name):
    found["metadata"]["ownerReferences"] = [{"kind": kind, "name": name, "uid": name}]
    return found


def pod_of(workload, host="gpu-1", suffix="", phase="Running", status=None):
    name, template = workload["metadata"]["name"], workload["spec"]["template"]
    is_deployment = workload["kind"] == "Deployment"
    labels = template["metadata"]["labels"] | {"pod-template-hash" if is_deployment else "pod-template-generation": "1"}
    statuses = [status or container(template["spec"]["containers"][0]["name"], run=f"{name}-{host}{suffix}")]
    statuses[0]["image"] = f"example.com/{name}:1"
    parts = {"phase": phase} | ({"containerStatuses": statuses} if phase == "Running" else {"reason": "Evicted"})
    spec = template["spec"] | {"nodeName": host}
    made = stored("Pod", f"{name}-{host}{suffix}", NAMESPACE, labels=labels, spec=spec, status=parts)
    return owned(made, "ReplicaSet", f"{name}-1") if is_deployment else owned(made, "DaemonSet", name)


def workload(kind, name, hosts, labels=None, ready=True, box=None, **pod_spec):
    """It, then its pods."""
    selector, count = labels or {"app": name}, len(hosts)
    template = {"metadata": {"labels": selector}, "spec": {"containers": [{"name": name, **(box or {})}], **pod_spec}}
    spec = {"selector": {"matchLabels": selector}, "template": template, "replicas": count}
    status = dict.fromkeys(["desiredNumberScheduled", "updatedNumberScheduled", "replicas", "updatedReplicas"], count)
    status |= dict.fromkeys(["numberReady", "readyReplicas"], count * ready) | {"observedGeneration": 1}
    made = stored(kind, name, NAMESPACE, "apps/v1", labels=selector | RELEASE, spec=spec, status=status)
    return [made, *(pod_of(made, host, status=None if ready else crashing(name)) for host in hosts)]


def crashing(name):
    return container(name, ready=False, restarts=9) | {"state": {"waiting": {"reason": "CrashLoopBackOff"}}}


def operand(app, deploy, hosts, tolerations=(GPU_TOLERATION,), **parts):
    selector = {f"nvidia.com/gpu.deploy.{deploy}": "true"}
    made = workload("DaemonSet", app, hosts, nodeSelector=selector, tolerations=list(tolerations), **parts)
    owned(made[0], "ClusterPolicy", "cluster-policy")
    return made


def policy(name="cluster-policy", state="ready", **spec):
    conditions = [
        {"type": "Ready", "status": str(state == "ready")},
        {"type": "Error", "status": str(state == "notReady")},
    ]
    status = {"state": state, "conditions": conditions}
    return stored("ClusterPolicy", name, api_version="nvidia.com/v1", spec=spec, status=status)


def operated(*nodes, hosts=None, tolerations=(GPU_TOLERATION,), **spec):
    """The operator, with operands on the `hosts`: by default on every node."""
    hosts = [found["metadata"]["name"] for found in nodes] if hosts is None else hosts
    return [
        *nodes,
        policy(**spec),
        *workload("Deployment", "gpu-operator", ["control"]),
        *operand(PLUGIN, "device-plugin", hosts, tolerations),
        *operand(EXPORTER, "dcgm-exporter", hosts, tolerations),
    ]


def for_machines(offers, config="vm-passthrough", has_plugin=True, labels=None, **parts):
    """Beside a node for containers. Without `config`, passthrough is the default."""
    deploy = {"gpu.deploy.sandbox-device-plugin": "true", "gpu.deploy.sandbox-validator": "true"}
    labels = (labels or {}) | ({"gpu.workload.config": config} if config else {})
    nodes = node(labels={"gpu.workload.config": "container"}), node(offers, labels, "vm-1", deploy=deploy, **parts)
    return [
        *operated(*nodes, hosts=["gpu-1"], sandboxWorkloads={"enabled": True, "defaultWorkload": "vm-passthrough"}),
        *operand(f"{SANDBOX}-validator", "sandbox-validator", ["vm-1"]),
        *(operand(f"{SANDBOX}-device-plugin-daemonset", "sandbox-device-plugin", ["vm-1"]) if has_plugin else []),
    ]


def device(gpu, sort="gpu", part="", effect=""):
    identity = {"parentUUID": f"GPU-{gpu}"} if sort == "mig" else {"uuid": f"{sort.upper()}-{gpu}"}
    attributes = {key: {"string": value} for key, value in {"type": sort, **identity}.items()}
    taints = [{"key": "gpu.nvidia.com/xid", "effect": effect}] if effect else []
    return {"name": f"gpu-{gpu}" + f"-{sort}-{part}" * (sort != "gpu"), "attributes": attributes, "taints": taints}


def whole(count):
    return [device(gpu) for gpu in range(count)]


def resource_slice(devices, name="a", generation=1, of=1, driver="gpu.nvidia.com", host="gpu-1", version="v1"):
    if version == "v1beta1":
        devices = [
            {"name": found["name"], "basic": {k: v for k, v in found.items() if k != "name"}} for found in devices
        ]
    pool = {"name": host, "generation": generation, "resourceSliceCount": of}
    spec = {"driver": driver, "nodeName": host, "pool": pool, "devices": devices}
    return stored("ResourceSlice", f"{host}-{driver}-{name}", api_version=f"resource.k8s.io/{version}", spec=spec)


def dra(*objects, labels=None, program="gpu-kubelet-plugin", **pod_spec):
    """The DRA driver's own chart."""
    box = {"args": [f"{program} -v 4"]}
    plugins = workload("DaemonSet", "dra-plugin", ["gpu-1"], {"component": "plugin"}, box=box, **pod_spec)
    return [node({}, labels, deploy={}), *plugins, *objects]


def domains_only(*objects):
    return dra(*objects, program="compute-domain-kubelet-plugin")


def channel():
    return resource_slice([{"name": "channel-0"}], driver="compute-domain.nvidia.com")


def litter():
    """What gathers in the namespace of a sound operator."""
    clashing = {"ports": [{"containerPort": 9100}]}
    bare = pod_of(workload("Deployment", "debug", [])[0], status=crashing("debug"))
    del bare["metadata"]["ownerReferences"]
    return [
        pod_of(workload("Deployment", "gpu-operator", [])[0], suffix="-evicted", phase="Failed"),
        pod_of(workload("DaemonSet", EXPORTER, [])[0], suffix="-shut-down", phase="Failed"),
        owned(pod_of(workload("Deployment", "gpu-operator", [])[0], suffix="-hook", phase="Succeeded"), "Job", "hook"),
        owned(pod_of(workload("Deployment", "burn-in", [])[0], phase="Pending"), "Job", "burn-in"),
        bare,
        *workload("Deployment", "nvidia-dcgm-dashboard", ["gpu-1"], {"team": "ml"}, ready=False),
        *workload("DaemonSet", "nvidia-driver-cleanup", ["gpu-1"], ready=False),
        *workload("DaemonSet", "agent", ["gpu-1"], {"team": "ml", "part": "a"}, box=clashing, hostNetwork=True),
        *workload("DaemonSet", "other-agent", ["gpu-1"], {"team": "ml", "part": "b"}, box=clashing, hostNetwork=True),
    ]


def metrics(gpus, instances=0):
    parts = [f'GPU_I_ID="{number}",' for number in range(instances)] or [""]
    return "".join(
        f'DCGM_FI_DEV_GPU_TEMP{{gpu="{gpu}",UUID="GPU-{gpu}",{part}Hostname="a"}} 40\n'
        for gpu in range(gpus)
        for part in parts
    )
