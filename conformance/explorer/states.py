"""Saves what the target has made after each step of a part, for `diff`."""

import json
from collections.abc import Sequence
from hashlib import sha256
from pathlib import Path

from conformance.config.plans import saved_steps
from conformance.explorer.player import Player
from conformance.explorer.survey import Survey
from conformance.explorer.trials import Stage
from conformance.runner.resting_states import StateSaver

_ALL_ON = "every block on"


class TrialStates:
    def __init__(self, folder: Path, stage: Stage, survey: Survey) -> None:
        self._folder, self._stage, self._survey = folder, stage, survey
        self._saver: StateSaver | None = None

    def save(self, player: Player) -> None:
        last, stage = player.observations[-1], self._stage
        if not last.is_at_rest:
            return
        self._saver = self._saver or StateSaver(player.observer.operator, self._folder)
        # Two builds with different fields switch everything on with different steps.
        all_on: Sequence[object] = saved_steps(self._survey.all_on)
        steps = [_ALL_ON if step in all_on else step for step in saved_steps(player.steps)]
        key = sha256(json.dumps([stage.setup_name, stage.awaits_pods, steps], sort_keys=True).encode()).hexdigest()
        context = f" with {_ALL_ON}" * (_ALL_ON in steps)
        title = stage.setup_name + context + f", {last.step}" * (steps[-1:] not in ([], [_ALL_ON]))
        self._saver.save((key[:16], title), (player.series.before, last.snapshot), last.requests, self._survey.noise)
