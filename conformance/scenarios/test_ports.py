from conformance.faults import CollidingPorts, SpecEdit
from conformance.fixtures import (
    GPU_CLUSTER,
    GpuCluster,
    Ports,
    Timeline,
    scenario,
    stays_up,
)
from conformance.scenarios.rows import REAL

UPSTREAM = "NVIDIA/gpu-operator#2979"
GPUS_HEALTH, DOMAINS_HEALTH, GPUS_METRICS, DOMAINS_METRICS = 51516, 51515, 8080, 8081  # the defaults
OFF = -1


def assert_refused(dra: GpuCluster, timeline: Timeline, ports: Ports, port: int) -> None:
    untouched = dra.plugins.keeps_its_generation() & dra.plugins.keeps_running() & dra.plugins.is_running
    crashes = dra.plugins.crashes()
    with CollidingPorts(dra, ports):
        # A rollout is left to run into its crash, which is the evidence that a maintainer wants.
        timeline.eventually(dra.refuses(mentioning=port) & dra.is_not_ready, unless=crashes)
        timeline.consistently(untouched)
    with timeline.throughout(untouched):
        timeline.eventually(dra.is_ready)


@scenario(
    "port-collision",
    setup=GPU_CLUSTER,
    cases={
        "same-port": {"ports": Ports(gpus=52000, domains=52000), "port": 52000},
        "domains-on-gpus-default": {"ports": Ports(domains=GPUS_HEALTH), "port": GPUS_HEALTH},
        "gpus-on-domains-default": {"ports": Ports(gpus=DOMAINS_HEALTH), "port": DOMAINS_HEALTH},
    },
    upstream=UPSTREAM,
    profiles=["seeds"],
)
def test_colliding_health_ports_are_refused(dra: GpuCluster, timeline: Timeline, ports: Ports, port: int) -> None:
    """A GPUCluster whose DRA plugins would share a health port MUST be refused, naming the port and leaving the
    running plugins alone, and MUST be ready again once the ports are valid."""
    assert_refused(dra, timeline, ports, port)


@scenario(
    "metrics-port-collision",
    setup=GPU_CLUSTER,
    cases={
        "gpus-on-8080": {"ports": Ports(gpus=GPUS_METRICS), "port": GPUS_METRICS},
        "gpus-on-8081": {"ports": Ports(gpus=DOMAINS_METRICS), "port": DOMAINS_METRICS},
        "domains-on-8080": {"ports": Ports(domains=GPUS_METRICS), "port": GPUS_METRICS},
        "domains-on-8081": {"ports": Ports(domains=DOMAINS_METRICS), "port": DOMAINS_METRICS},
        "gpus-alone-on-8080": {"ports": Ports(gpus=GPUS_METRICS, domains_enabled=False), "port": GPUS_METRICS},
    },
    upstream=UPSTREAM,
    profiles=["seeds"],
)
def test_health_on_a_metrics_port_is_refused(dra: GpuCluster, timeline: Timeline, ports: Ports, port: int) -> None:
    """A GPUCluster that puts a health service on a metrics port in use MUST be refused in the same way."""
    assert_refused(dra, timeline, ports, port)


@scenario(
    "port-env-collision",
    setup=GPU_CLUSTER,
    cases={
        "health": {"ports": Ports(domains_env=("HEALTHCHECK_PORT", str(GPUS_HEALTH))), "port": GPUS_HEALTH},
        "metrics": {"ports": Ports(domains_env=("HTTP_ENDPOINT", f":{GPUS_METRICS}")), "port": GPUS_METRICS},
    },
    upstream=UPSTREAM,
    level="advisory",
)
def test_collision_through_env_is_refused(dra: GpuCluster, timeline: Timeline, ports: Ports, port: int) -> None:
    """A port collision made through a plugin's environment variables SHOULD be refused in the same way."""
    assert_refused(dra, timeline, ports, port)


@scenario(
    "ports-accepted",
    setup=GPU_CLUSTER,
    cases={
        "defaults": {"ports": Ports()},
        "distinct": {"ports": Ports(gpus=52000, domains=52001)},
        "gpus-alone-equal-ports": {"ports": Ports(gpus=52000, domains=52000, domains_enabled=False)},
        "gpus-alone-on-8081": {"ports": Ports(gpus=DOMAINS_METRICS, domains_enabled=False)},
        "gpus-health-off": {"ports": Ports(gpus=OFF)},
        "domains-health-off": {"ports": Ports(domains=OFF)},
        "both-health-off": {"ports": Ports(gpus=OFF, domains=OFF)},
    },
    upstream=UPSTREAM,
    profiles=["seeds"],
    requires=REAL,
)
def test_valid_ports_roll_out(dra: GpuCluster, timeline: Timeline, ports: Ports) -> None:
    """Every valid combination of health ports MUST roll out, with probes that follow the ports and no restart."""
    rolled_out_otherwise, crashes = ~dra.plugins.keeps_its_generation(), dra.plugins.crashes()
    with SpecEdit(dra, ports.change(), f"valid ports, {ports}"):
        timeline.eventually(dra.serves_and_probes(ports), unless=rolled_out_otherwise)
        timeline.eventually(dra.plugins.is_running & dra.is_ready, timeline.deadlines.rollout, unless=crashes)
        stays_up(dra.plugins)
        timeline.eventually(dra.is_ready)
