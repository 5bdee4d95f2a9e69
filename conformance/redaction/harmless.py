"""The environment variables and chart values that are known to hold no credential."""

import re
from collections.abc import Sequence

_WORDS = """
    true false yes no on off all void none auto default info debug error epoch linux Always IfNotPresent Never
    Exists Equal In NotIn NoSchedule NoExecute PreferNoSchedule RollingUpdate OnDelete ClusterIP NodePort Cluster Local
    nvidia nvidia-cdi nvidia-legacy containerd docker crio cri-o uuid index envvar cdi-annotations cdi-cri volume-mounts
    single mixed compute,utility open proprietary gpu vgpu container vm-passthrough vm-vgpu kubevirt kata all-disabled
    driver toolkit cuda plugin metrics gpu-operator nvidia.com/gpu config hook empty named Helm
"""
_IMAGE = r"(nvcr\.io|registry\.k8s\.io|gpu-conformance\.invalid)(/[a-z0-9._-]+)*(:[\w.-]+)?(@sha256:[0-9a-f]{64})?"
_CHART = r"(nvidia-)?(gpu-operator|dra-driver[a-z-]*)-v?\d[\w.+-]*"
_SYSTEM_PATH = r"/|/(run|host|etc|var|usr|dev|opt|proc|sys|home|runtime|driver-root|metrics)(/[a-z][a-z._-]*\d?s?)*/?"
_SMALL_NUMBER = r"-?\d{0,3}(ms|s|m|h|%)?"
_OF_OUR_SCENARIOS = r"(/opt/)?marker-[\w./-]+|MARKER_\d+"
_UNDER_ANY_NAME = re.compile(
    "|".join([*map(re.escape, _WORDS.split()), _IMAGE, _CHART, _SYSTEM_PATH, _SMALL_NUMBER, _OF_OUR_SCENARIOS])
)

_NAME = r"[a-z0-9]([a-z0-9./-]*[a-z0-9])?"
_PORT = r"([\w.-]*:)?-?\d{1,5}"
_NUMBER = r"-?\d{1,10}"
_VARIABLES = {  # from the names that NVIDIA's software sets to the shape of their values
    r"HEALTHCHECK_PORT|HTTP_ENDPOINT|METRICS_PORT|DCGM_EXPORTER_LISTEN|DCGM_REMOTE_HOSTENGINE_INFO": _PORT,
    r"DRIVER_CONFIG_DIGEST": _NUMBER,
    r"(CONFIG_FILE|GPU_CLIENTS|METRICS|DEFAULT_CONFIG|CONTAINERD|CRIO|RUNTIME)(_[A-Z_]+)?": r"(/[a-z0-9._-]+)+",
    r"COMPONENT|NODE_LABEL|PROCESS_TO_SIGNAL|LEADER_ELECTION_LEASE_LOCK_NAME|[A-Z_]*NAMESPACES?|DEFECTS"
    r"|NVIDIA_CONTAINER_RUNTIME_MODES?(_[A-Z_]+)?|VALIDATOR_RUNTIME_CLASS|VALIDATOR_IMAGE_PULL_SECRETS"
    r"|DEVICE_LIST_STRATEGY|CDI_ANNOTATION_PREFIX": r"[a-z./,-]+|cdi\.k8s\.io/",
    r"DEFAULT_CONFIG|DEFAULT_VGPU_CONFIG": _NAME,
    r"FEATURE_GATES": r"([A-Za-z]+=(true|false),?)+",
}

_TOP_LEVEL = """
    operator daemonsets validator driver toolkit devicePlugin dcgm dcgmExporter gfd mig migManager nodeStatusExporter
    gds gdrcopy vgpuManager vgpuDeviceManager vfioManager kataManager ccManager sandboxWorkloads sandboxDevicePlugin
    kataSandboxDevicePlugin draDriver hostPaths cdi manager upgradePolicy resources tolerations env image controller
    kubeletPlugin webhook startupProbe livenessProbe readinessProbe licensingConfig repoConfig certConfig
    kernelModuleConfig virtualTopologyConfig imagePullSecrets extraObjects
"""
_FIELDS = {  # from the end of a field's path to the shape of its values
    r"repository|image": r"[a-z0-9][a-z0-9./-]*(:\d+/[a-z0-9./-]+)?",
    r"version|tag": r"v?\d+([.-][\w.+-]+)?|sha256:[0-9a-f]{64}",
    r"imagePullSecrets(\.name)?|secretEnv|secretName|configMapName|priorityClassName|runtimeClass"
    r"|(\w*[cC]onfig|metadata)\.(name|namespace|default)|tolerations\.key": _NAME,
    r"env\.name|kind|apiVersion": r"[A-Za-z][\w./-]*",
    r"\w+Seconds|\w+Threshold|port|hostPort|maxParallelUpgrades|maxUnavailable|replicas": _NUMBER,
    r"(limits|requests)\.(cpu|memory|ephemeral-storage)": r"\d+(\.\d+)?[a-zA-Z]{0,2}",
    r"installDir|driverInstallDir|kubeletRootDir|rootFS|root|directory|nvidiaDriverRoot": r"(/[a-z0-9._-]+)+/?",
}
_FREE_FORM = re.compile(r"(?i)\w*(labels|annotations|data|selector)")


def is_harmless(text: str) -> bool:
    return bool(_UNDER_ANY_NAME.fullmatch(text))


def is_harmless_variable(name: str, value: str) -> bool:
    return is_harmless(value) or _fits(_VARIABLES, name, value)


def is_harmless_field(path: Sequence[str], value: str) -> bool:
    """The path is that of a chart value, or of a field below a resource's spec, without list indexes."""
    is_typed = not any(_FREE_FORM.fullmatch(key) and key != "metadata" for key in path[:-1])
    is_known = is_typed and (not path[1:] or path[0] in _TOP_LEVEL.split())
    return is_harmless(value) or (is_known and any(_fits(_FIELDS, ".".join(path[-size:]), value) for size in (1, 2)))


def _fits(shapes: dict[str, str], name: str, value: str) -> bool:
    return any(re.fullmatch(names, name) and re.fullmatch(shape, value) for names, shape in shapes.items())
