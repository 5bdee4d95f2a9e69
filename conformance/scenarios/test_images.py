from conformance.faults import SpecEdit
from conformance.fixtures import (
    GPU_CLUSTER,
    GpuCluster,
    Timeline,
    scenario,
)


@scenario("invalid-image-refused", setup=GPU_CLUSTER, upstream="NVIDIA/gpu-operator#2979", profiles=["seeds"])
def test_empty_image_version_is_refused(dra: GpuCluster, timeline: Timeline) -> None:
    """A GPUCluster with an empty DRA driver version MUST be refused, with the DaemonSet untouched."""
    with timeline.throughout(dra.plugins.keeps_its_generation() & dra.plugins.keeps_running()):
        with SpecEdit(dra, {"draDriver": {"version": ""}}, "the DRA driver's version is empty"):
            timeline.eventually(dra.refuses() & dra.is_not_ready)
            timeline.consistently(dra.is_not_ready)
        timeline.eventually(dra.is_ready)
