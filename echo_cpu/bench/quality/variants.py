"""Which settings are compared."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from ...errors import InputError
from ...presets import Settings, resolve
from ..ablations import ABLATIONS, as_options

DEFAULT_PRESETS = ("fast", "clone-safe", "turbo", "quality")
QUICK_PRESETS = ("clone-safe", "quality", "fast")  # the default, the one to step up to, and the tempting one


@dataclass(frozen=True)
class Variant:
    preset: str  # or the name of an ablation
    label: str  # the same, with the user's changes
    options: dict[str, Any]  # for `Echo.say`

    def settings(self, has_voice: bool) -> Settings:
        return resolve(has_voice=has_voice, **self.options)


@dataclass(frozen=True)
class Comparison:
    """`changes` go into every preset but the one that the others are held against."""

    presets: Sequence[str] = ()
    against: str = "baseline"
    ablate: bool = False
    changes: dict[str, Any] = field(default_factory=dict)
    quick: bool = False

    def __post_init__(self) -> None:
        if self.quick and (self.against != "baseline" or self.presets or self.changes or self.ablate):
            raise InputError(
                f"--quick holds {', '.join(QUICK_PRESETS)} against baseline. To choose, use --limit in its place."
            )
        if self.ablate and (self.against != "baseline" or self.presets or self.changes):
            raise InputError(
                "--ablate tries each optimisation on top of baseline. "
                "Leave out --preset, --against and changes to the preset."
            )
        for variant in self.variants():
            variant.settings(has_voice=True)  # refuses what is unknown or out of range

    def variants(self) -> list[Variant]:
        """The first is the one that the others are held against."""
        variants = [Variant(self.against, self.against, {"preset": self.against})]
        if self.ablate:
            return variants + [Variant(name, name, as_options(settings)) for name, settings in ABLATIONS]
        changed = "".join(f" {name}={value}" for name, value in self.changes.items())
        for name in dict.fromkeys(self.presets or (QUICK_PRESETS if self.quick else DEFAULT_PRESETS)):
            if name + changed != self.against:
                variants.append(Variant(name, name + changed, {"preset": name, **self.changes}))
        return variants
