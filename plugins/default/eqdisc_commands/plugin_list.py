"""The `plugins` command."""

import argparse
import json
from typing import Any

import eqdisc
from eqdisc.display import text_table
from eqdisc.options import describe_options, option_fields


class Plugins:
    """List what is installed, or one plugin's options."""

    def configure(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument("name", nargs="?", help="show this one's options")
        parser.add_argument("--json", action="store_true", help="print JSON")

    def run(self, args: argparse.Namespace) -> None:
        header, rows = self._options(args.name) if args.name else self._listing()
        records = [dict(zip(header, row, strict=True)) for row in rows]
        print(json.dumps(records, indent=1) if args.json else text_table(header, rows))

    def _listing(self) -> tuple[list[str], list[list[Any]]]:
        registry, rows = eqdisc.default_registry(), []
        for catalogue in registry.catalogues.values():
            for name in catalogue:
                for cls, owner in catalogue.offers[name]:
                    about = (cls.__doc__ or name).strip().splitlines()[0]
                    if len(catalogue.offers[name]) > 1:
                        about = "UNUSABLE: two distributions offer this name"
                    elif reason := getattr(cls, "missing", lambda: None)():
                        about = f"UNUSABLE: {reason}"
                    rows.append([catalogue.kind, name, owner.name, owner.version, about])
        rows += [["BROKEN", "", o.name, o.version, why] for o, why in registry.failures.items()]
        return ["kind", "name", "distribution", "version", "about"], rows

    def _options(self, name: str) -> tuple[list[str], list[list[Any]]]:
        catalogues = list(eqdisc.default_registry().catalogues.values())
        cls = next((catalogue for catalogue in catalogues if name in catalogue), catalogues[0])[
            name
        ]
        rows = [
            [key, describe_options(field.default), field.metadata.get("help", "")]
            for key, field in option_fields(cls).items()
        ]
        return ["option", "default", "about"], rows
