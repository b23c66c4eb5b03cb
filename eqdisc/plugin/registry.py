"""Finding plugins, and looking up what they offer by name."""

from collections.abc import Iterator, Mapping
from functools import cache
from importlib import metadata
from typing import Any

import attrs
import pluggy

from eqdisc.errors import PluginError, suggestion
from eqdisc.plugin import hookspecs
from eqdisc.plugin.protocols import Command, FeatureLibrary, ModelKind, Reader, Renderer, UnitSystem

DEFAULT_METHOD = "hybrid"
_HOMES = {
    "eqdisc-polysine": ("polysine", "polynomial", "identity", "terms"),
    "eqdisc-lasso": ("lasso", "ols", "stepwise"),
    "eqdisc-rvm": ("rvm",),
    "eqdisc-stlsq": ("stlsq", "sr3", "ssr", "frols"),
    "eqdisc-gplearn": ("gplearn",),
    "eqdisc-pysr": ("pysr",),
    "eqdisc-eql": ("eql",),
    "eqdisc-feynman": ("feynman",),
    "eqdisc-strech": ("strech",),
    "eqdisc-metamodel": ("metamodel",),
    "eqdisc-dynamics": ("ode",),
    "eqdisc-fields": ("field", "predict-field"),
    "eqdisc-bench": ("bench", "operon"),
}
_NEED_A_LIBRARY = ("eqdisc-lasso", "eqdisc-rvm", "eqdisc-stlsq")


class UnknownName(PluginError, KeyError):
    """No plugin offers the name."""

    __str__ = Exception.__str__


@attrs.frozen
class Owner:
    """The distribution that a plugin came from, or the name that it was registered under."""

    name: str
    version: str = ""

    def __str__(self) -> str:
        return f"{self.name} {self.version}".strip()


class Catalogue[Kind](Mapping[str, type[Kind]]):
    """The classes of one kind, by name."""

    def __init__(self, kind: str, failures: Mapping[Owner, str]) -> None:
        self.kind = kind
        self.offers: dict[str, list[tuple[type[Kind], Owner]]] = {}
        self._failures = failures

    def __getitem__(self, name: str) -> type[Kind]:
        if name not in self.offers:
            raise UnknownName(self.why_missing(name))
        if len(self.offers[name]) > 1:
            owners = " and ".join(str(owner) for _, owner in self.offers[name])
            raise PluginError(f"the {self.kind} {name!r} is offered by both {owners}; remove one")
        return self.offers[name][0][0]

    def __contains__(self, name: object) -> bool:
        return name in self.offers

    def __iter__(self) -> Iterator[str]:
        return iter(sorted(self.offers))

    def __len__(self) -> int:
        return len(self.offers)

    def owner(self, name: str) -> Owner:
        return self.offers[name][0][1]

    def build(self, choice: str | Kind) -> Kind:
        """An instance with default options for a name; an instance is returned as it is."""
        return self[choice]() if isinstance(choice, str) else choice

    def name_of(self, instance: object) -> str:
        names = (name for name, offers in self.offers.items() if offers[0][0] is type(instance))
        return next(names, type(instance).__name__)

    def why_missing(self, name: str) -> str:
        home = next((home for home, names in _HOMES.items() if name in names), None)
        for owner, reason in self._failures.items():
            if owner.name == home:
                return f"the {self.kind} {name!r} is unavailable: {owner} failed to load: {reason}"
        if home and not any(o.name == home for offers in self.offers.values() for _, o in offers):
            needed = ["eqdisc-polysine"] * (home in _NEED_A_LIBRARY) + [home]
            command = "pip install " + " ".join(f"./plugins/{package}" for package in needed)
            return f"the {self.kind} {name!r} is not installed. In eqdisc's repository: {command}"
        broken = "".join(f" ({owner} failed to load.)" for owner in self._failures)
        return f"no {self.kind} is called {name!r}.{suggestion(str(name), self)}{broken}"


class Registry:
    """A set of plugins. A new one is empty; `default_registry` has the installed ones."""

    def __init__(self) -> None:
        self.failures: dict[Owner, str] = {}
        """Why each broken plugin did not load."""
        self.regressors: Catalogue[Any] = Catalogue("regressor", self.failures)
        self.libraries: Catalogue[FeatureLibrary] = Catalogue("library", self.failures)
        self.noise_models: Catalogue[Any] = Catalogue("noise model", self.failures)
        self.stages: Catalogue[Any] = Catalogue("stage", self.failures)
        self.renderers: Catalogue[Renderer] = Catalogue("renderer", self.failures)
        self.readers: Catalogue[Reader] = Catalogue("reader", self.failures)
        self.unit_systems: Catalogue[UnitSystem] = Catalogue("unit system", self.failures)
        self.commands: Catalogue[Command] = Catalogue("command", self.failures)
        self.model_kinds: Catalogue[ModelKind] = Catalogue("model kind", self.failures)

    @property
    def catalogues(self) -> dict[str, Catalogue[Any]]:
        """By the hook that fills each."""
        return {
            "eqdisc_regressors": self.regressors,
            "eqdisc_feature_libraries": self.libraries,
            "eqdisc_noise_models": self.noise_models,
            "eqdisc_stages": self.stages,
            "eqdisc_renderers": self.renderers,
            "eqdisc_readers": self.readers,
            "eqdisc_unit_systems": self.unit_systems,
            "eqdisc_commands": self.commands,
            "eqdisc_model_kinds": self.model_kinds,
        }

    @property
    def units(self) -> UnitSystem:
        return self.unit_systems.build("standard")

    def completed(self) -> Registry:
        """These regressors and libraries; and of the other kinds, the installed ones too."""
        whole, installed = Registry(), default_registry().catalogues
        whole.failures.update(self.failures)
        for hook, own in self.catalogues.items():
            is_closed = own is self.regressors or own is self.libraries
            whole.catalogues[hook].offers = (
                {} if is_closed else installed[hook].offers
            ) | own.offers
        return whole

    def register(self, plugin: object, name: str = "") -> None:
        """Add a module or object that has hooks. A plugin of the same name is replaced."""
        owner = Owner(name or getattr(plugin, "__name__", type(plugin).__name__))
        offered = self._collect(plugin)
        for catalogue, key, _ in offered:
            for _, other in catalogue.offers.get(key, ()):
                if other != owner:
                    raise PluginError(
                        f"{owner} offers the {catalogue.kind} {key!r}, which {other} already does"
                    )
        for catalogue, key, cls in offered:
            catalogue.offers[key] = [(cls, owner)]

    def load_entry_points(self) -> None:
        """Add every installed plugin. One that fails is listed in `failures` and skipped."""

        @cache
        def owner_of(distribution: metadata.Distribution) -> Owner:
            return Owner((found := distribution.metadata)["Name"], found["Version"])

        for point in sorted(metadata.entry_points(group="eqdisc"), key=lambda point: point.value):
            owner = owner_of(point.dist) if point.dist else Owner(point.name)
            try:
                offered = self._collect(point.load())
            except (Exception, SystemExit) as error:
                self.failures[owner] = " ".join(f"{type(error).__name__}: {error}".split())
                continue
            for catalogue, key, cls in offered:
                catalogue.offers.setdefault(key, []).append((cls, owner))

    def _collect(self, plugin: object) -> list[tuple[Catalogue[Any], str, type]]:
        manager = pluggy.PluginManager("eqdisc")  # one each, so that a bad plugin leaves no trace
        manager.add_hookspecs(hookspecs)
        try:
            manager.register(plugin)
            manager.check_pending()
        except pluggy.PluginValidationError as error:
            raise PluginError(str(error)) from error
        offered = []
        for hook, catalogue in self.catalogues.items():
            for classes in getattr(manager.hook, hook)():
                if not isinstance(classes, Mapping) or not all(
                    isinstance(key, str) and isinstance(cls, type) for key, cls in classes.items()
                ):
                    raise PluginError(f"{hook} must return a mapping from names to classes")
                offered += [(catalogue, key, cls) for key, cls in classes.items()]
        return offered


@cache
def default_registry() -> Registry:
    """The installed plugins, loaded on first use."""
    registry = Registry()
    registry.load_entry_points()
    return registry
