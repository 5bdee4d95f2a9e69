"""All that is wrong with one render."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache, cached_property
from pathlib import Path

from conformance.explorer.chart import checkout, manifests
from conformance.explorer.chart.admission import Admission
from conformance.explorer.chart.arrivals import Arrivals
from conformance.explorer.chart.helm import Document, Output, Render, scalars
from conformance.explorer.chart.inputs import NUMERIC, Assignment, as_assignment
from conformance.explorer.chart.manifests import dotted
from conformance.explorer.chart.routes import Mode, Routes
from conformance.explorer.values import TOKEN, Sample
from conformance.kube.api import Api
from conformance.oracles.consistency import inconsistencies
from conformance.oracles.consistency.objects import shortened
from conformance.oracles.offences import Offence
from conformance.targets.profile import TargetProfile
from conformance.targets.schemas import Field
from conformance.targets.setups import NAMESPACE
from conformance.verdicts import Level

_USERS_KINDS = ("ConfigMap", "Secret", "ServiceAccount", "RuntimeClass", "Issuer", "ClusterIssuer")


class Judge:
    def __init__(self, routes: Routes, profile: TargetProfile, api: Api | None) -> None:
        self.routes, self.arrivals, self._profile = routes, Arrivals(routes), profile
        self._target = routes.render.target
        self._admission = Admission(api) if api else None
        self._flaws = cache(lambda document: manifests.flaws(document, routes.schemas))

    def __call__(self, render: Render) -> list[Offence]:
        """One offence for each name."""
        found: dict[str, Offence] = {}
        for offence in self._offences(render):
            inputs = tuple(map(self._with_usual_names, offence.inputs))
            offence = replace(offence, subject=shortened(self._with_usual_names(offence.subject)), inputs=inputs)
            first = found.setdefault(offence.name, offence)
            found[offence.name] = replace(first, inputs=tuple(sorted({*first.inputs, *offence.inputs})))
        return list(found.values())

    def _with_usual_names(self, subject: str) -> str:
        chart = self.routes.render.name
        prefixes = rf"{TOKEN.pattern}x*-(?={chart})|{chart}-(?={TOKEN.pattern})"
        return re.sub(rf"{TOKEN.pattern}(x+-[\w]*)?(?=-)", chart, re.sub(prefixes, "", subject))

    def _offences(self, render: Render) -> Iterator[Offence]:
        mode, output = self.routes.modes[self.routes.render.setup_of(render)], self.routes.render(render)
        given = as_assignment(render.get("values", {}), self.routes.values)
        samples = {path: self._sample(path, value) for path, value in given.items()}
        # Taking a needed value away may well give something that Kubernetes refuses.
        doubtful = [path for path, sample in samples.items() if not (sample.value or sample.is_surely_valid)]
        if output.error:
            yield from self._failure(render, output, samples, doubtful)
            return
        yield from self.arrivals.offences(mode, given, output)
        for document in output.documents:
            yield from self._malformed(mode, document, samples, bool(doubtful))
        built_in = [document for document in output.documents if document.kind not in self.routes.schemas]
        if all(sort != "a wrong type" for document in built_in for _, sort, _ in self._flaws(document)):
            together = self._together(render, output, given)
            is_switched_off = any(value is False for value in given.values())  # the user may then supply the object
            for offence in (offence for offence in together if not doubtful or "residue" in offence.subject):
                yield replace(offence, level="advisory") if is_switched_off else offence
        if set(render) <= {"setup"}:
            yield from self._of_the_checkout

    def _sample(self, path: Field, given: object) -> Sample:
        value = self.routes.values.get(path)
        return value.sample_of(given) if value else Sample(given, "other", (), False)

    def _failure(
        self, render: Render, output: Output, samples: dict[Field, Sample], doubtful: list[Field]
    ) -> Iterator[Offence]:
        expected, seen = "the chart renders, or refuses with a message of its own", output.error[:400]
        if output.is_refusal:
            if set(render) <= {"setup"}:
                yield Offence("validity", f"chart refuses the setup {render.get('setup')}", "it renders", seen)
            return
        blamed = blamed_for(output, list(samples)) or doubtful or list(samples)
        values = [self.routes.values.get(path) for path in blamed]
        inputs = tuple(map(dotted, blamed))
        if removed := [path for path in blamed if path in doubtful]:
            sort = "value" if removed[0] in self.routes.values else "block"
            if "YAML parse error" not in seen:  # which is all that a chart can make of, say, an image without a tag
                yield Offence("validity", f"chart crashes without a {sort}", expected, seen, inputs=inputs)
        elif "nil pointer" in seen or not values or any(value and value.is_known for value in values):
            place = re.findall(r"templates/([\w./-]+?)\.\w+\b", output.error)
            read = re.findall(r"<[^>]*?\.Values\.([\w.]+)", output.error)
            subject = f"{place[-1] if place else 'chart'} fails {'at ' + read[-1] if read else 'to render'}"
            is_sure = all(value and value.is_sure_of(samples[value.path]) for value in values)
            yield Offence("validity", subject, expected, seen, "required" if is_sure else "advisory", inputs)

    def _malformed(
        self, mode: Mode, document: Document, samples: dict[Field, Sample], is_doubtful: bool
    ) -> Iterator[Offence]:
        numeric = {sample.value: path for path, sample in samples.items() if sample.label == NUMERIC}
        title = document.kind if document.kind in self.routes.schemas else document.title
        expected, flaws = f"the API server takes the {document.kind} as it is", self._flaws(document)
        for place, sort, problem in flaws:
            seen, field = f"{dotted(place)}: {problem}", tuple(key for key in place[1:] if isinstance(key, str))
            sources = [path for path in samples if (document.kind, field) in mode.fields.get(path, ())]
            is_guess = any(not self.routes.values[path].is_known for path in sources)
            if sort == "a wrong type" and (path := numeric.get(problem.partition(" ")[0])):
                wanted, inputs = "a name that consists of digits stays a text", (f"{dotted(path)} in {document.kind}",)
                yield Offence("validity", "chart does not quote names", wanted, seen, inputs=inputs)
            elif sort == "an invalid value" and (is_doubtful or any(not self._is_typed(path) for path in sources)):
                continue
            elif sort == "no name":
                if not is_doubtful:
                    yield Offence("validity", f"{title} of {document.template} has no name", expected, seen)
            elif not (is_guess and sort == "a wrong type"):
                is_lenient = is_doubtful or any(samples[path].label == "number" for path in sources)
                is_refused = sort in ("a wrong type", "an invalid value")
                level: Level = "required" if is_refused and not is_lenient else "advisory"
                where = dotted([key for key in field or place if not TOKEN.search(str(key))][-3:])
                yield Offence(
                    "validity", f"{title} {where} has {sort}", expected, seen, level, tuple(map(dotted, sources))
                )
        if self._admission and not flaws and document.kind not in self.routes.schemas:
            yield from self._refused(document, samples, is_doubtful)

    def _is_typed(self, path: Field) -> bool:
        return self.routes.values[path].is_typed

    def _refused(self, document: Document, samples: dict[Field, Sample], is_doubtful: bool) -> Iterator[Offence]:
        assert self._admission
        for is_refusal, complaint in self._admission.complaints(document):
            # No schema says what these values may be, so the chart is not to blame for passing one on.
            texts = [text for sample in samples.values() for text in (*sample.tokens, f'"{sample.value}"')]
            is_ours = "value: " in complaint and any(text in complaint for text in texts)
            if is_doubtful or is_ours:
                continue
            field = re.search(r'(?:unknown field "|struct field )([\w.\[\]]+)', complaint) or re.match(
                r"[\w.\[\]]*", complaint
            )
            where = ".".join(re.sub(r"\[.*?(\]|$)", "", field[field.lastindex or 0] if field else "").split(".")[-2:])
            subject = f"{document.title} {where} {'is refused' if is_refusal else 'draws a warning'}"
            level: Level = "required" if is_refusal and "unknown field" not in complaint else "advisory"
            yield Offence("validity", subject, "a strict dry run passes without a warning", complaint[:400], level)

    def _together(self, render: Render, output: Output, given: Assignment) -> list[Offence]:
        named = {text for _, text in scalars(list(given.values())) if isinstance(text, str)}
        present = {(kind, name) for name in named for kind in _USERS_KINDS}
        documents = [document for document in output.documents if document.name]
        namespaces = [render.get("namespace", NAMESPACE), *named]
        files = [file.name for file in sorted(self._target.chart.glob("crds/*.y*ml"))]
        try:
            return [
                *inconsistencies([document.content for document in documents], present),
                *manifests.misplaced(documents, namespaces, render.get("release", self.routes.render.name)),
                *manifests.early_hooks(documents),
                *manifests.forgotten_definitions(documents, files),
            ]
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            expected = "each object has the structure of its kind"
            return [Offence("validity", "an object has a wrong structure", expected, f"reading one gave {error!r}")]

    @cached_property
    def _of_the_checkout(self) -> list[Offence]:
        if not (folder := self._target.details.get("checkout")):
            return []
        roles, copies = (self._profile.chart.get(key, {}).get("files", []) for key in ("shipped_roles", "crd_copies"))
        outputs = [self.routes.render(mode.render({})) for mode in self.routes.modes.values()]
        outputs += [self.routes.render(mode.render(mode.switches)) for mode in self.routes.modes.values()]
        renders = [[document.content for document in output.documents if document.name] for output in outputs]
        found = list(checkout.differing_definitions(Path(folder), copies, self._target.documents))
        with suppress(AttributeError, KeyError, TypeError, ValueError):  # a wrong structure is reported as such
            found += checkout.ungrantable_rights(Path(folder), roles, renders)
        return found


def blamed_for(output: Output, paths: list[Field]) -> list[Field]:
    """The given values that Helm's error names, or that hold one that it names."""
    read = [tuple(name.split(".")) for name in re.findall(r"<[^>]*?\.Values\.([\w.]+)", output.error)]
    return [path for path in paths if any(name[: len(path)] == path for name in read)]
