"""Writes rows as JSON, CSV and a report: one HTML file, or Markdown with its plots beside it."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import jinja2

from baklava.errors import BaklavaError
from baklava.machine import saving

from ..results import Results
from ..rows import Row, to_json
from . import method

TEMPLATES = Path(__file__).parent / "templates"
HTML, CSV, JSON = "report.html", "rows.csv", "rows.json"
# An underscore within a word is none.
MARKDOWN = re.compile(r"[\\`*\[\]<|&#$~]|(?<![^\W_])_|_(?![^\W_])")


def _render(template: str, **values: object) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(TEMPLATES),
        autoescape=template.endswith(".html"),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["plain"] = partial(MARKDOWN.sub, r"\\\g<0>")
    return environment.get_template(f"{template}.j2").render(values)


@contextmanager
def _blaming(option: str, folder: Path) -> Iterator[None]:
    try:
        yield
    except FileExistsError as error:
        raise BaklavaError(f"{option}: {folder}: Not a directory") from error
    except OSError as error:
        raise BaklavaError(f"{option}: {folder}: {error.strerror}") from error


def _check(option: str, folder: Path, names: Sequence[str]) -> None:
    """Tries the folder out, and leaves nothing behind."""
    absent: list[Path] = []
    try:
        with _blaming(option, folder):
            absent = [each for each in (folder, *folder.parents) if not each.exists()]
            folder.mkdir(parents=True, exist_ok=True)
        for name in names:
            saving.check_destinations({name: folder / name}, option)
    finally:
        for each in absent:
            with suppress(OSError):
                each.rmdir()


def write_text(option: str, path: Path, text: str) -> None:
    def write(descriptor: int) -> None:
        with open(descriptor, "w", encoding="utf-8", closefd=False) as file:
            file.write(text)

    with _blaming(option, path.parent):
        path.parent.mkdir(parents=True, exist_ok=True)
    saving.save(path, write, option)


@dataclass(frozen=True)
class Destinations:
    json: Path | None = None
    out: Path | None = None
    markdown: Path | None = None

    def check(self) -> None:
        """Refuses now what would otherwise fail when the measuring is done."""
        if self.json and self.json.parent == self.out:
            _check("--json", self.out, [self.json.name])
        elif self.json:
            saving.check_destinations({"rows": self.json}, "--json")
        if self.out:
            _check("--out", self.out, [HTML, CSV, JSON])
        if self.markdown:
            if self.markdown.suffix != ".md":
                raise BaklavaError(f"--markdown: {self.markdown} does not end in .md")
            _check("--markdown", self.markdown.parent, [self.markdown.name])
            _check("--markdown", self.markdown.with_suffix(""), [CSV])

    def write(self, rows: list[Row]) -> None:
        if self.json:
            write_text("--json", self.json, to_json(rows))
        if not self.out and not self.markdown:
            return
        from .document import sections  # Here, as Matplotlib takes a second to load.

        results = Results(rows)
        if self.out:
            write_text("--out", self.out / CSV, results.to_csv())
            write_text("--out", self.out / JSON, to_json(rows))
        parts = sections(results)
        page = partial(_render, sections=parts, origin=method.origin(results))
        plots = {f"{plot.name}.svg": plot.svg for part in parts for plot in part.plots}
        if self.out:
            for name, text in (plots | {HTML: page("report.html")}).items():
                write_text("--out", self.out / name, text)
        if self.markdown:
            folder = self.markdown.with_suffix("")
            for name, text in (plots | {CSV: results.to_csv()}).items():
                write_text("--markdown", folder / name, text)
            write_text("--markdown", self.markdown, page("report.md", folder=folder.name))
