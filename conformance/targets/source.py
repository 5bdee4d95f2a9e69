"""Where the user said that the target comes from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from conformance.errors import UsageError
from conformance.images.oci import Image
from conformance.images.registries import is_archive, mirrored, obtain
from conformance.images.stand_ins import stand_in_image
from conformance.programs.architecture import Architecture
from conformance.targets import charts, checkout
from conformance.targets.reference import REFERENCE, known_defects, reference_chart, reference_image
from conformance.targets.target import OPERATOR, ROLES, Target, reference_for


@dataclass(frozen=True)
class TargetSource:
    name: str
    checkout: str
    binaries: str
    chart: str
    version: str
    images: Mapping[str, str]
    mirrors: Mapping[str, str]
    defects: Sequence[str]
    values: dict[str, Any]

    def __post_init__(self) -> None:
        if not self.name:
            raise UsageError("no target; add --target gpu-operator, or --target reference for the self-check")
        for role in self.images.keys() - set(ROLES):
            raise UsageError(f"--image names no role {role!r}; use one of {', '.join(ROLES)}")
        self._check_reference() if self.is_self_check else self._check_operator()

    @property
    def is_self_check(self) -> bool:
        return self.name == REFERENCE

    @property
    def stand_ins(self) -> list[str]:
        return [role for role in ROLES if role != OPERATOR and role not in self.images]

    def fetch(self, architecture: Architecture) -> Target:
        details: dict[str, Any]
        if self.is_self_check:
            chart, details = reference_chart(), {"defects": list(self.defects)}
        elif self.checkout:
            chart = checkout.chart_in(Path(self.checkout))
            details = {"checkout": self.checkout, "revision": checkout.revision_of(Path(self.checkout))}
        else:
            origin = self.chart or charts.PUBLISHED
            chart = charts.obtain_chart(origin, self.name, self.version, self.mirrors)
            details = {"chart": origin, "revision": charts.version_of(chart)}
        pulled = dict(self.images)
        if not (self.is_self_check or self.binaries or OPERATOR in pulled):
            pulled[OPERATOR] = charts.own_operator_image(chart)
        images = {role: self._image(role, pulled.get(role, ""), architecture) for role in ROLES}
        details["images"] = {
            role: {"source": pulled.get(role, "assembled"), "id": images[role].id}
            for role in ROLES
            if role not in self.stand_ins
        }
        values = self.values | ({"defects": list(self.defects)} if self.is_self_check else {})
        return Target(self.name, chart, images, values, details)

    def _image(self, role: str, source: str, architecture: Architecture) -> Image:
        if source:
            return obtain(
                source if is_archive(source) else mirrored(source, self.mirrors), reference_for(role), architecture
            )
        if role != OPERATOR:
            return stand_in_image(role, reference_for(role), architecture)
        if self.is_self_check:
            return reference_image(architecture)
        return checkout.operator_image(Path(self.checkout), Path(self.binaries), architecture)

    def _check_reference(self) -> None:
        if self.checkout or self.binaries or self.chart or self.version:
            raise UsageError("the reference has no checkout, binaries, chart or version; use --target gpu-operator")
        for defect in set(self.defects) - known_defects().keys():
            raise UsageError(f"the reference has no defect {defect!r}; use one of {', '.join(known_defects())}")

    def _check_operator(self) -> None:
        if self.defects:
            raise UsageError("--defect applies only to --target reference; leave it out")
        from_checkout = self.checkout and bool(self.binaries) != (OPERATOR in self.images)
        is_published = self.chart or self.version
        if not (from_checkout and not is_published) and not (is_published and not (self.checkout or self.binaries)):
            raise UsageError(
                f"--target {self.name} needs one of: --version V; --chart REF; "
                "--checkout DIR with either --binaries DIR or --image operator=REF"
            )
        if self.checkout:
            checkout.chart_in(Path(self.checkout))
