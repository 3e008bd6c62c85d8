"""Makes a model's layers, and keeps those that no adapter has changed for all its adapters to share."""

from collections.abc import Callable

from ..kernels.interface import Arithmetic, Store
from ..kernels.threads import thread_count
from ..meter import current_meter
from ..model.scope import Builder, Layer, Recipe, weight_names
from ..storage.packed import PackedStore
from ..weights.tensors import Tensors
from .placement import Mix


class Layers:
    """Its owner holds a lock around every use."""

    def __init__(self) -> None:
        self._store = PackedStore(thread_count())
        self._kept: dict[tuple[str, str, Arithmetic], Layer] = {}  # by part, name and arithmetic

    def builder(self, tensors: Tensors, mix: Mix, part: str | None = None) -> Builder:
        """Only the layers of a named `part` are kept."""

        def build(name: str, recipe: Recipe) -> Layer:
            ops, weights = mix.for_layer(name), weight_names(name)
            with current_meter().stage("load"):
                if part is None or not tensors.adapted.isdisjoint(weights):
                    return recipe(ops.storing(self.store(tensors, name, weights)))
                if (part, name, ops) not in self._kept:
                    self._kept[part, name, ops] = recipe(ops.storing(self.store(tensors, name, weights)))
                return self._kept[part, name, ops]

        return build

    def store(self, tensors: Tensors, name: str, sources: list[str]) -> Store:
        """Keeps on disk what is made from the tensors `sources`."""
        if not tensors.is_file:  # a benchmark's random weights are not worth gigabytes of disk
            return lambda layout, count, pack: pack()
        key = f"{tensors.identity_of(sources)}:{name}"
        return lambda layout, count, pack: self._store.words(f"{key}:{layout}", count, pack)

    def reusable(self, part: str, tensors: Tensors, mix: Mix) -> set[str]:
        """The names of the kept layers that `builder` would hand out again."""
        return {
            name
            for its_part, name, ops in self._kept
            if its_part == part and ops is mix.for_layer(name) and tensors.adapted.isdisjoint(weight_names(name))
        }

    def forget(self, is_unwanted: Callable[[str, str, Arithmetic], bool]) -> None:
        """`is_unwanted` gets each layer's part, name and arithmetic."""
        self._kept = {key: layer for key, layer in self._kept.items() if not is_unwanted(*key)}
