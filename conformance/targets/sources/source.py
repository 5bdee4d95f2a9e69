"""Where the user said that the target comes from."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from conformance.errors import UsageError
from conformance.images.oci import Image, digest_of, folder_digest
from conformance.images.registries import obtain
from conformance.programs.architecture import Architecture
from conformance.targets.contracts import Version
from conformance.targets.setups import DRA_CONTROLLER, DRA_PLUGIN, VALIDATOR
from conformance.targets.sources import charts, checkout
from conformance.targets.sources.reference import REFERENCE, known_defects, reference_chart, reference_image
from conformance.targets.target import DRA_DRIVER, OLDER_TAG, OPERATOR, ROLES, Target, operand_versions, reference_for
from conformance.targets.values import values_in
from conformance.yaml_files import merged

# The links are to every device file that a driver could have, most of which the mocks do not know.
_FOR_REAL_VALIDATOR = {
    "validator": {"driver": {"env": [{"name": "DISABLE_DEV_CHAR_SYMLINK_CREATION", "value": "true"}]}}
}


@dataclass(frozen=True)
class TargetSource:
    name: str
    checkout: str
    binaries: str
    chart: str
    version: str
    dra_checkout: str
    upgrade_from: str
    images: Mapping[str, str]
    mirrors: Mapping[str, str]
    defects: Sequence[str]
    values: dict[str, Any]
    is_installed: bool = False  # on an existing cluster, where its name is found out
    objects: Sequence[dict[str, Any]] = ()
    upgrade_from_binaries: str = ""

    def __post_init__(self) -> None:
        if self.is_installed:
            return
        if not self.name:
            raise UsageError("no target; add --target gpu-operator, or --target reference for the self-check")
        for role in self.images.keys() - set(self._roles):
            raise UsageError(f"--image names no role {role!r}; use one of {', '.join(self._roles)}")
        if self.dra_checkout and not (self.binaries and self.main_role == OPERATOR):
            raise UsageError("--dra-checkout goes with --target gpu-operator and --binaries; add them, or leave it out")
        if self.upgrade_from_binaries and not (
            self.main_role == OPERATOR and Path(self.upgrade_from, "assets").is_dir()
        ):
            raise UsageError("--upgrade-from-binaries goes with a checkout of the operator in --upgrade-from; add that")
        self._check_reference() if self.is_self_check else self._check_real()

    @property
    def is_self_check(self) -> bool:
        return self.name == REFERENCE

    @property
    def main_role(self) -> str:
        return DRA_DRIVER if self.name == DRA_DRIVER else OPERATOR

    @property
    def stand_ins(self) -> list[str]:
        return [role for role in self._roles if role != OPERATOR and not (self._is_pulled(role) or self._built(role))]

    def has_real(self, program: str) -> bool:
        """Whether the validator, or that program of the DRA driver, is anything but a stand-in."""
        if program == VALIDATOR:
            return VALIDATOR not in self.stand_ins
        is_built = program in (executable.name for executable in self._built(DRA_DRIVER))
        return is_built or self._is_pulled(DRA_DRIVER) or (self.is_self_check and program == DRA_CONTROLLER)

    def fetch(self, architecture: Architecture) -> Target:
        details: dict[str, Any]
        if self.is_self_check:
            chart, details = reference_chart(), {"defects": list(self.defects)}
        elif self.checkout:
            chart = checkout.chart_in(Path(self.checkout), self.main_role)
            details = {"checkout": self.checkout, "revision": checkout.revision_of(Path(self.checkout))}
        else:
            origin = self.chart or charts.PUBLISHED[self.main_role]
            chart = charts.obtain_chart(origin, self.main_role, self.version, self.mirrors)
            details = {"chart": origin, "revision": charts.version_of(chart)}
        pulled = {
            role: self.images.get(role) or charts.own_image(chart, role)
            for role in self._roles
            if self._is_pulled(role)
        }
        versions = operand_versions(values_in(chart / "values.yaml") if (chart / "values.yaml").exists() else {})
        if self.upgrade_from:  # an older release gets the same stand-ins, so they act like the oldest
            versions = {}
        images = {
            role: self._image(role, pulled.get(role, ""), architecture, versions.get(role, ())) for role in self._roles
        }
        details["images"] = {
            role: {"source": pulled.get(role, "assembled"), "id": images[role].id}
            | ({"programs": [executable.name for executable in self._built(role)]} if self._built(role) else {})
            for role in self._roles
            if role not in self.stand_ins
        }
        details |= {"chart_digest": folder_digest(chart), **self._digests_of_builds()}
        values = self.values | ({"defects": list(self.defects)} if self.is_self_check else {})
        for_mocks = _FOR_REAL_VALIDATOR if VALIDATOR in self._roles and self.has_real(VALIDATOR) else {}
        target = Target(self.name, chart, images, merged(for_mocks, values), details, mock_values=for_mocks)
        target = replace(target, site_values=self.values, stand_ins=self.stand_ins, site_objects=self.objects)
        return self._with_older(target, architecture) if self.upgrade_from else target

    @property
    def _roles(self) -> Sequence[str]:
        return (DRA_DRIVER,) if self.main_role == DRA_DRIVER else ROLES

    def _is_pulled(self, role: str) -> bool:
        return role in self.images or (role == self.main_role and bool(self.chart or self.version))

    def _built(self, role: str) -> list[Path]:
        """The user's executables for an operand, or for the operator's hooks."""
        known = checkout.REPLACING | {OPERATOR: checkout.HOOK_PROGRAMS}
        names = known.get(role, ()) if self.binaries and role not in self.images else ()
        usable = [name for name in names if name != DRA_CONTROLLER or self._checkout_of(role)]  # for its templates
        return [file for name in usable if (file := Path(self.binaries, name)).is_file()]

    def _digests_of_builds(self) -> dict[str, dict[str, str]]:
        """The id of an assembled image also depends on the machine, so these say what went into it."""
        programs = [program for role in self._roles for program in self._built(role)]
        if self.binaries and OPERATOR in self._roles and not self._is_pulled(OPERATOR):
            programs.append(Path(self.binaries, "gpu-operator"))
        files: dict[str, str] = {}
        for role in (role for role in self._roles if role not in self.stand_ins and not self._is_pulled(role)):
            if folder := self._checkout_of(role):
                files |= checkout.digests_of_files(role, folder)
        return {"executables": {program.name: digest_of(program) for program in programs}, "checkout_files": files}

    def _checkout_of(self, role: str) -> Path | None:
        folder = self.dra_checkout if role == DRA_DRIVER and self.main_role == OPERATOR else self.checkout
        return Path(folder) if folder else None

    def _image(self, role: str, source: str, architecture: Architecture, version: Version = ()) -> Image:
        if source:
            return obtain(source, reference_for(role), architecture, self.mirrors)
        if role != OPERATOR:
            return checkout.operand_image(role, self._built(role), self._checkout_of(role), architecture, version)
        if self.is_self_check:
            return reference_image(architecture)
        return checkout.operator_image(Path(self.checkout), Path(self.binaries), architecture)

    def _with_older(self, target: Target, architecture: Architecture) -> Target:
        """A release brings its own image. Any other chart runs the target's, unless it comes with executables."""
        role, image = self.main_role, target.images[self.main_role]
        if re.fullmatch(r"v?\d+\.\d+[\w.+-]*", self.upgrade_from) and not self.upgrade_from.endswith((".tgz", ".gz")):
            is_repository = self.chart and not charts.is_local(self.chart)
            origin = self.chart if is_repository else charts.PUBLISHED[role]
            chart = charts.obtain_chart(origin, role, self.upgrade_from, self.mirrors)
            image = self._image(role, charts.own_image(chart, role), architecture)
        elif Path(self.upgrade_from, "deployments").is_dir():
            chart = checkout.chart_in(Path(self.upgrade_from), role, "--upgrade-from")
            if self.upgrade_from_binaries:
                folders = Path(self.upgrade_from), Path(self.upgrade_from_binaries)
                image = checkout.operator_image(*folders, architecture, "--upgrade-from-binaries")
        else:
            chart = charts.obtain_chart(self.upgrade_from, role, "", self.mirrors, "--upgrade-from")
        images = {role: replace(image, reference=reference_for(role, OLDER_TAG))}
        older = Target(self.name, chart, images, target.user_values, {}, tag=OLDER_TAG)
        upgrade = {"chart": self.upgrade_from, "revision": charts.version_of(chart), "image": image.id}
        upgrade["chart_digest"] = older.chart_digest
        return replace(target, older=older, details=target.details | {"upgrade_from": upgrade})

    def _check_reference(self) -> None:
        if self.checkout or self.binaries or self.chart or self.version:
            raise UsageError("the reference has no checkout, binaries, chart or version; use --target gpu-operator")
        for defect in set(self.defects) - known_defects().keys():
            raise UsageError(f"the reference has no defect {defect!r}; use one of {', '.join(known_defects())}")

    def _check_real(self) -> None:
        role = self.main_role
        if self.defects:
            raise UsageError("--defect applies only to --target reference; leave it out")
        builds = bool(self.binaries) + (role in self.images)  # without one, the DRA chart runs stand-ins
        from_checkout = self.checkout and (builds == 1 or (builds == 0 and role == DRA_DRIVER))
        is_published = self.chart or self.version
        if not (from_checkout and not is_published) and not (is_published and not (self.checkout or self.binaries)):
            raise UsageError(
                f"--target {self.name} needs one of: --version V; --chart REF; "
                f"--checkout DIR with either --binaries DIR or --image {role}=REF"
            )
        if self.checkout:
            checkout.chart_in(Path(self.checkout), role)
        if self.chart:
            charts.require_chart(self.chart)
        if self.dra_checkout:
            checkout.chart_in(Path(self.dra_checkout), DRA_DRIVER, "--dra-checkout")
        if self.binaries and (role == DRA_DRIVER or self.dra_checkout) and not self._built(DRA_DRIVER):
            raise UsageError(f"--binaries {self.binaries} has no {DRA_PLUGIN}; give the folder of the executables")
