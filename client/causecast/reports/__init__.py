"""Pages that open offline, and that lead with the answer and how far to trust it.

Each `Reportable` class has a module here, named after it, with two functions: `compose` makes the
page, and `summarise` makes a notebook's summary without calling the server. The modules load on
first use, because matplotlib is slow to import.
"""

import html
import importlib
import re
from types import ModuleType

from causecast.channels import File
from causecast.exports import save


class Report(str):
    """A whole page of HTML."""

    def __repr__(self) -> str:
        return f"<Report of {len(self):,} characters>"

    def _repr_html_(self) -> str:
        style = "width:100%;height:48em;border:0"
        return (
            f'<iframe sandbox="allow-scripts" style="{style}" '
            f'srcdoc="{html.escape(self)}"></iframe>'
        )


class Reportable:
    def report(self, path: File | None = None) -> Report:
        """One self-contained page. It is written to `path`, if given, and shows in a notebook."""
        return self._report(path)

    def _report(self, path: File | None, **extras: object) -> Report:
        from causecast.reports.page import render

        page = Report(render("page.html", *self._report_module().compose(self, **extras)))
        if path is not None:
            save(path, page.encode())
        return page

    def _repr_html_(self) -> str:
        from causecast.reports.page import render

        return render("notebook.html", self._report_module().summarise(self))

    def _report_module(self) -> ModuleType:
        name = re.sub(r"\B(?=[A-Z])", "_", type(self).__name__).lower()
        return importlib.import_module(f"{__name__}.{name}")
