"""Which layers run in int8, by what the calibration has found and what the user has asked for."""

import functools

from ..errors import option
from ..kernels.choice import native
from ..kernels.interface import Arithmetic
from ..meter import current_meter
from ..presets import Settings
from ..weights.checkpoint import Checkpoint
from .calibration.findings import Finding, Findings
from .calibration.int8 import Arithmetics, measure_int8
from .placement import Mix, Placement


class Mixes:
    def __init__(self, checkpoint: Checkpoint, placement: Placement, findings: Findings) -> None:
        self._checkpoint, self._placement, self._findings = checkpoint, placement, findings

    def dit(self, settings: Settings) -> Mix:
        return self._mix("dit", self._placement.sampler, self._placement.int8(settings))

    def decoder(self, settings: Settings) -> Mix:
        int8 = None if settings.fp32_codec else self._placement.int8(settings)
        return self._mix("decoder", self._placement.decoder(settings), int8)

    def precision(self, settings: Settings) -> str:
        """The DiT's, as far as it is known without calibrating."""
        ops, int8 = self._placement.sampler, self._placement.int8(settings)
        finding = int8 and self._findings.known("int8", int8.description)
        return "int8" if finding and self._layers("dit", finding) else ops.precision

    def _mix(self, part: str, ops: Arithmetic, int8: Arithmetic | None) -> Mix:
        if int8 is None:
            return Mix(ops)
        with ops.running():
            arithmetics = Arithmetics(native("int16"), ops, int8)
            finding = self._findings.get(
                "int8", int8.description, functools.partial(measure_int8, self._checkpoint, arithmetics)
            )
        layers = self._layers(part, finding)
        if layers and not finding[part]["layers"]:
            current_meter().warn(
                f"With this model int8 errs {finding[part]['bf16_db'] - finding[part]['db']:.0f} dB more than "
                f"upstream's bf16. It is used only because of {option('precision', 'int8')}."
            )
        return Mix(ops, int8, layers) if layers else Mix(ops)

    def _layers(self, part: str, finding: Finding) -> frozenset[str]:
        is_ordered = part == "dit" and self._placement.requested_precision == "int8"
        return frozenset(finding[part]["layers"] or (finding[part]["candidates"] if is_ordered else ()))
